"""Words of a script, and rule-based conversion between alphabets: the Brahmic scripts, and variants of one script."""

import re
import unicodedata
from functools import cache
from itertools import islice, product
from typing import NamedTuple, Self

import regex

from fairseq_indic.languages import find_language, find_script_subtag
from fairseq_indic.text.normalization import normalize, normalize_lines
from fairseq_indic.text.scripts import BRAHMIC_BLOCK_STARTS, get_transliterator

LATIN = "Latn"

# A rule is PATTERN>REPLACEMENT, applied in order to one word.
# From a script's image in Devanagari to standard Devanagari. U+0900 is Gurmukhi's addak, which doubles a consonant.
_TO_DEVANAGARI_RULES = {
    "Beng": "य़>य",
    "Guru": r"ऀख>क्ख ऀघ>ग्घ ऀछ>च्छ ऀझ>ज्झ ऀठ>ट्ठ ऀढ>ड्ढ ऀथ>त्थ ऀध>द्ध ऀफ>प्फ ऀभ>ब्भ ऀ([क-ह])>\1्\1 ऀ> "
    r"ं([नम])>\1्\1 स़>श ल़>ळ ँ>ं",
    "Mlym": "ऱ्ऱ>ट्ट न्ऱ>न्ट ं$>म्",
    "Orya": "य़>य",
    "Taml": "ःप>फ़ ःज>ज़",
}
_FROM_DEVANAGARI_RULES = {
    "Beng": "ं(?=[च-झ])>ञ् ं(?=[ट-ध])>न् ं(?=[प-भ])>म् (?<![डढ])़> (?<=[^्])य>य़",
    "Gujr": "़>",
    "Guru": r"ड़>ੜ ढ़>ੜ्ह क्ख>ऀख ग्घ>ऀघ च्छ>ऀछ ज्झ>ऀझ ट्ठ>ऀठ त्थ>ऀथ द्ध>ऀध ([नम])्(?=\1)>ं ([क-ह])्\1>ऀ\1 ्(?![रवह])> "
    "ँ>ं (?<=[आईउऊएऐओऔाीेैोौ])ं>ँ",
    "Knda": "़>",
    "Mlym": "़> ण्$>ൺ न्$>ൻ र्$>ർ ल्$>ൽ ळ्$>ൾ ं(?=[क-घ])>ङ् ं(?=[च-झ])>ञ् ं(?=[ट-ढ])>ण् ं(?=[त-ध])>न् ं(?=प)>म्",
    "Orya": "(?<![डढ])़> (?<=.)य>ୟ",
    "Taml": "फ़>ःप ़> श>ष [ँं](?=[क-घ])>ङ् [ँं](?=[च-झ])>ञ् [ँं](?=[ट-ढ])>ण् [ँं](?=[त-ध])>न् (?<=.)न(?!्[त-ध])>ऩ",
    "Telu": "़>",
}
# From Devanagari. The first alternative is the regular one, and the others occur in Arabic and Persian loanwords.
_URDU_RULES = r"""
    ळ>ल पुर$>पूर [ऍॲ]>ए
    ([क-ह])्\1>\1 च्छ>छ त्थ>थ द्ध>ध ट्ठ>ठ क्ख>ख ज्ञ>ग्य ं$>ں ँ$>ں ं(?=[पब])>ن|م [ँंङञणन]>ن
    ^[अइउ]>ا|ع ^आ>آ|عا|اع|ع ^[ईएऐ]>ای|عی ^[ऊओऔ]>او|عو ^ऑ>آ ऋ>ر ृ>ر ि(?=[एओ])>ی ि$>ی ु$>و [ेै]$>ے ए$>ئے ा$>ا|ہ|ع
    [इई]>ئی|ئ [एऐ]>ئی|ئ [उऊओऔ]>ؤ|و [आऑ]>ا|ع अ>ا|ع ा>ا|ع|عا ॉ>ا [ीेैॅ]>ی [ूोौ]>و
    क़>ق ख़>خ ग़>غ ज़>ز|ذ|ض|ظ फ़>ف ड़>ڑ ढ़>ڑھ क>ک|ق ख>کھ|خ ग>گ|غ घ>گھ च>چ छ>چھ ज>ج|ز|ض|ظ|ذ झ>جھ ट>ٹ ठ>ٹھ ड>ڈ ढ>ڈھ
    त>ت|ط थ>تھ द>د ध>دھ प>پ फ>پھ|ف ब>ب भ>بھ म>م य>ی|ئ र>ر ल>ل व>و [शष]>ش स>س|ص|ث ह>ہ|ح|ھ [िु़्ः]>
"""
_MAX_URDU_SPELLINGS = 64
# A language that uses another's model: the rules from its alphabet to that model's, and the rules back.
_ALPHABET_RULES = {
    ("as", "Beng"): ("ৰ>র ৱ>ভ", "র>ৰ"),
    ("mni", "Beng"): ("ৱ>ভ", ""),
    ("sd", "Arab"): (
        "ک>کھ ڪ>ک ٽ>ٹ ٺ>ٹھ ٿ>تھ ڀ>بھ ٻ>ب ڄ>ج ڃ>ن ڇ>چھ ڌ>دھ [ڊڏ]>ڈ ڍ>ڈھ ڙ>ڑ ڦ>پھ ڳ>گ ڱ>نگ ڻ>ن",
        "ک(?!ھ)>ڪ کھ>ک ٹھ>ٺ ٹ>ٽ تھ>ٿ بھ>ڀ چھ>ڇ دھ>ڌ ڈھ>ڍ ڈ>ڊ ڑ>ڙ پھ>ڦ [یے]>ي ہ>ه ں>ن",
    ),
}
# Letters that a model may lack, and their nearest equivalents.
_FOLDING_RULES = {
    "Arab": "[يىېۍێؠ]>ی ك>ک [هۂۃةۀ]>ہ ۓ>ئے [أإٲٳٱ]>ا [ۆۄۇۅ]>و ۯ>ر",
    "Latn": "ß>ss æ>ae œ>oe ø>o ł>l [đð]>d þ>th ı>i [śṣš]>sh ṃ>m",
}
_VIRAMAS, _VOWEL_SIGNS, _VOWELS, _OTHER_SIGNS = (
    "".join(f"{chr(start + first)}-{chr(start + last)}" for start in BRAHMIC_BLOCK_STARTS.values())
    for first, last in ((0x4D, 0x4D), (0x3E, 0x4C), (0x05, 0x14), (0x01, 0x02))
)
_SIGNS = _VIRAMAS + _VOWEL_SIGNS
# Signs that lack a consonant to attach to, and a virama before another sign, in words that each follow a newline.
_MISPLACED_SIGNS = re.compile(
    f"[{_SIGNS}{_OTHER_SIGNS}](?:(?<=\\n.)[{_SIGNS}{_OTHER_SIGNS}]*|(?<=[{_VIRAMAS}])(?=[{_SIGNS}])"
    f"|(?<=[{_VOWEL_SIGNS}{_VOWELS}][{_SIGNS}]))"
)


class WritingSystem(NamedTuple):
    """A language in one script."""

    language: str  # an ISO 639 code
    script: str  # an ISO 15924 code, or "" if it is unknown

    @classmethod
    def parse(cls, name: str) -> Self:
        """Parse a language name with an optional script, such as `hi-Latn`. The default is the primary script."""
        language = find_language(name)
        return cls(language.code, find_script_subtag(name) or next(iter(language.scripts), ""))


@cache
def compile_word_pattern(script: str) -> "regex.Pattern[str]":
    """Return the pattern of a word in `script`: a letter, then letters, signs and joiners."""
    letter = rf"[\p{{Script={script}}}&&[\p{{L}}\p{{M}}]]"
    return regex.compile(rf"({letter}[{letter}\p{{Script=Inherited}}\u0640]*+)", regex.VERSION1)


def find_words(text: str, script: str) -> list[str]:
    """Return the words of `text` that are in `script`, without joiners."""
    return compile_word_pattern(script).findall(text.replace("\u200c", "").replace("\u200d", ""))


@cache
def compile_rules(rules: str) -> list[tuple[re.Pattern[str], str]]:
    """Parse `rules`, each of which is PATTERN>REPLACEMENT, separated by white space."""
    parts = (rule.rpartition(">") for rule in unicodedata.normalize("NFC", rules).split())
    return [(re.compile(pattern), replacement) for pattern, _, replacement in parts]


def _apply_rules(rules: str, word: str) -> str:
    for pattern, replacement in compile_rules(rules):
        word = pattern.sub(replacement, word)
    return word


def convert_script(word: str, source: WritingSystem, target: WritingSystem) -> str:
    """Convert the normalized `word` between Brahmic scripts."""
    devanagari = unicodedata.normalize("NFC", get_transliterator(*source).to_devanagari(word))
    devanagari = _apply_rules(_TO_DEVANAGARI_RULES.get(source.script, ""), devanagari.replace("्\u200d", "्"))
    devanagari = _apply_rules(_FROM_DEVANAGARI_RULES.get(target.script, ""), devanagari)
    return get_transliterator(*target).to_native_script(devanagari)


def generate_urdu_spellings(hindi_word: str) -> list[str]:
    """Return the possible Urdu spellings of the normalized `hindi_word`, the regular one first."""
    for pattern, replacement in compile_rules(_URDU_RULES):
        hindi_word = pattern.sub(f" {replacement} " if "|" in replacement else replacement, hindi_word)
    spellings = product(*(part.split("|") for part in hindi_word.split()))
    return list(map("".join, islice(spellings, _MAX_URDU_SPELLINGS)))


def convert_to_model_alphabet(word: str, system: WritingSystem, letters: str) -> str:
    """Return the lower-case `word` with only `letters`. Other letters become their nearest equivalent, or nothing."""
    word = normalize(word).lower()
    if system in _ALPHABET_RULES:
        word = _apply_rules(_ALPHABET_RULES[system][0], word)
    if not word.strip(letters):
        return word
    word = _apply_rules(_FOLDING_RULES.get(system.script, ""), word)
    parts = (letter if letter in letters else unicodedata.normalize("NFKD", letter) for letter in word)
    return "".join(letter for letter in "".join(parts) if letter in letters)


def convert_from_model_alphabet(words: list[str], system: WritingSystem) -> list[str]:
    """Return the model outputs `words` in the normalized spelling of `system`, without misplaced signs."""
    if system in _ALPHABET_RULES:
        words = [_apply_rules(_ALPHABET_RULES[system][1], word) for word in words]
    return normalize_lines(_MISPLACED_SIGNS.sub("", "\n".join(["", *words])).split("\n")[1:])
