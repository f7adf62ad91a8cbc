"""Rules that make synthetic training pairs for the transliterator, in languages without a romanization lexicon.

A rule is PATTERN>REPLACEMENT, and `|` separates alternative replacements. The tables are model-written.
"""

import random
import re
import unicodedata
from functools import cache

from fairseq_indic.languages import LANGUAGES
from fairseq_indic.text.scripts import BRAHMIC_BLOCK_STARTS, get_transliterator
from fairseq_indic.transliteration.alphabets import compile_rules

# In a pattern, C is a consonant and V a vowel. @ is the inherent vowel, which is made explicit first.
_CLASSES = {"C": "[क-ह]़?", "V": "[@अ-औा-ौ][ँं]?"}
_SCHWA_DELETION = r"(V(?:C्)*C)(?<!्[यरव])@$>\1 (VC)@(?=CV)>\1|\1|\1a"
_DRAVIDIAN = "त्त>tt|tth|thth त>t|th|th द्द>dd|ddh ी>ee|i|i ू>oo|u|u ं$>m"
_ROMANIZATION_RULES = {
    "bn": rf"^य़>y य़>y य(?<!्य)>j ्या>ya|a ्ब>w|b क्ष>kkh|ksh {_SCHWA_DELETION} [@अ]>o|o|a ं>ng स>s|s|sh भ>bh|bh|v ी>i",
    "gu": f"{_SCHWA_DELETION} ुं$>u",
    "hi": _SCHWA_DELETION,
    "kn": f"{_DRAVIDIAN} थ>th",
    "ml": f"ऱ्ऱ>tt न्ऱ>nt ङ्ङ>ng|ngng ञ्ञ>nj|njnj ञ्च>nch|nj ञ>nj ण्ट>nd|nt (V)ट(?=V)>\\1d|\\1t ्$>u|u| {_DRAVIDIAN}",
    "mr": rf"{_SCHWA_DELETION} ज्ञ>dny|dny|gy झ>z|jh ं$>",
    "or": "ं$>ng य़>y य(?<!्य)>j ऋ>ru ृ>ru ी>i",
    "pa": rf"स़>श [ँं]$>n| ऀ(C)>\1्\1|\1 {_SCHWA_DELETION} ड़>r|d|rh",
    "sat": "ᱸ>n ᱺ>n",
    "ta": r"ःप>f ऱ्ऱ>tr|ttr न्ऱ>ndr ऩ्ऱ>ndr|nr ङ्क>ng ञ्च>nj च्च>ch|cch ञ>gn|nj (V|[यरलळऴऩ]्)क(?=V)>\1g|\1g|\1k|\1h "
    r"(V|ण्)ट(?=V)>\1d|\1d|\1t (V|न्)त(?=V)>\1dh|\1th|\1d (V|म्|ऩ्)प(?=V)>\1b|\1b|\1p च(?=V)>s|s|ch "
    rf"^प(?=V)>p|p|p|b ^क(?=V)>k|k|k|g {_DRAVIDIAN}",
    "te": _DRAVIDIAN,
}
_LATIN_LETTERS = """
    ज्ञ>gy|gn|jn च्छ>cch|chchh|chh च्च>cch|chch|ch ं(?=[पफबभम])>m ज़>z फ़>f ड़>d|r ढ़>dh|rh ा$>a|a|a|a|aa ी$>i|i|i|i|ee
    क>k ख>kh ग>g घ>gh ङ>n च>ch छ>chh|ch ज>j झ>jh ञ>n ट>t ठ>th ड>d ढ>dh ण>n त>t थ>th द>d ध>dh [नऩ]>n प>p फ>ph|f
    ब>b भ>bh म>m य>y [रऱ]>r [लळ]>l ऴ>zh|zh|l व>v|v|v|w श>sh|sh|s ष>sh स>s ह>h
    [@अ]>a [आा]>a|a|aa [इि]>i [ईी]>i|i|ee [उु]>u [ऊू]>u|u|oo [ऋृ]>ri|ru [ऍऎएॅॆे]>e [ऐै]>ai [ऑऒओॉॊो]>o [औौ]>au|ou
    [ँं]>n ः>h [़्ऀ\u200c\u200d]>
    ᱚ>o|o|a ᱛ>t ᱜ>g ᱝ>ng ᱞ>l ᱟ>a ᱠ>k ᱡ>j ᱢ>m ᱣ>w|v ᱤ>i ᱥ>s ᱦ>h ᱧ>ny|n ᱨ>r ᱩ>u ᱪ>ch ᱫ>d ᱬ>n ᱭ>y ᱮ>e ᱯ>p ᱰ>d ᱱ>n
    ᱲ>r ᱳ>o ᱴ>t ᱵ>b ᱶ>w ᱷ>h [ᱹᱻᱼᱽ]>
"""


@cache
def _compile_alternatives(rules: str) -> list[tuple[re.Pattern[str], list[str]]]:
    expanded_rules = compile_rules(rules.translate(str.maketrans(_CLASSES)))
    return [(pattern, replacements.split("|")) for pattern, replacements in expanded_rules]


def sample_romanization(word: str, language: str, rng: random.Random) -> str:
    """Return one way in which the normalized `word` of `language` is typed on a Latin keyboard."""
    if (script := LANGUAGES[language].scripts[0]) in BRAHMIC_BLOCK_STARTS:
        word = unicodedata.normalize("NFC", get_transliterator(language, script).to_devanagari(word))
        word = re.sub("([क-ह]़?+)(?![ा-्])", r"\1@", word)
    for pattern, replacements in _compile_alternatives(_ROMANIZATION_RULES[language] + _LATIN_LETTERS):
        if pattern.search(word):
            word = pattern.sub(rng.choice(replacements), word)
    return word
