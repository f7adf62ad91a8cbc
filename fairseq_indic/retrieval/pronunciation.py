"""Approximate grapheme-to-phoneme conversion for English, the Brahmic scripts, Arabic, Ol Chiki and Meetei Mayek.

All scripts map to one ASCII phoneme alphabet:

    a e i o u   vowels          @  the inherent vowel, which may be silent     ?  a short vowel that Urdu omits
    t d         dental          T D  retroflex, as which English t and d are perceived
    c           as in church    S  as in ship      H  aspiration      N  a homorganic nasal

The other capitals are letters with several pronunciations: see `phonetics.AMBIGUOUS_PHONEMES`.
An INDEX stores these pronunciations, so a change here requires a new version of that format.
"""

import re
from collections.abc import Iterable

from fairseq_indic.text.scripts import BRAHMIC_BLOCK_STARTS

_CONSONANTS = "k kH g gH N c cH j jH n T TH D DH n t tH d dH n n p f b bH m y r r l l l v S S s h"  # from 0x15
_VOWELS = "a i i u u ri li e e e E o o o O"  # from 0x06
_VOWEL_SIGNS = "a i i u u ri ri e e e E o o o O"  # from 0x3E
_VOWEL_DELETION = "-"  # precedes a vowel sign, and represents the virama: deletes the preceding inherent vowel
_LETTER_OVERRIDES = """
    ব=B@ য=J@ ৎ=t ৰ=r@ ৱ=v@ ং=Ng ବ=B@ ଯ=j@ ୟ=y@ ୱ=v@ ੰ=N ੜ=D@ ॲ=e
    க=K@ ச=Z@ ட=X@ த=Q@ ப=P@ ஃ= ൺ=n ൻ=n ർ=r ൽ=l ൾ=l ൿ=k ക=K@ ട=X@ ം=m ൗ=-O ం=M ಂ=M
    ا=A آ=a أ=A ع=A ء= ئ=i ؤ=u و=W ی=Y ے=e ۓ=e ې=e ۍ=e ێ=e ۆ=o ۄ=o ۇ=u ؠ=y ٲ=a ہ=F ۃ=t ة=t ھ=H ح=h? ں=N
    ب=b? ٻ=b? ڀ=bH? پ=p? ت=t? ٿ=tH? ط=t? ٹ=T? ٽ=T? ٺ=TH? ث=s? س=s? ص=s? ش=S? ج=j? ڄ=j? چ=c? ڇ=cH? خ=kH? د=d? ڌ=dH?
    ڈ=D? ڊ=D? ڏ=D? ڍ=DH? ڑ=D? ڙ=D? ذ=z? ز=z? ض=z? ظ=z? ژ=z? ۯ=r? ر=r? غ=g? گ=g? ڳ=g? ف=f? ڦ=f? ق=k? ک=k? ڪ=k?
    ل=l? م=m? ن=n? ڻ=n? ڱ=N ڃ=n?
    ᱚ=o ᱛ=t ᱜ=g ᱝ=N ᱞ=l ᱟ=a ᱠ=k ᱡ=j ᱢ=m ᱣ=v ᱤ=i ᱥ=s ᱦ=h ᱧ=n ᱨ=r ᱩ=u ᱪ=c ᱫ=d ᱬ=n ᱭ=y ᱮ=e ᱯ=p ᱰ=D ᱱ=n ᱲ=D ᱳ=o
    ᱴ=T ᱵ=b ᱶ=v ᱷ=H ᱸ=N ᱺ=N
    ꯀ=k@ ꯁ=s@ ꯂ=l@ ꯃ=m@ ꯄ=p@ ꯅ=n@ ꯆ=c@ ꯇ=T@ ꯈ=kH@ ꯉ=N@ ꯊ=tH@ ꯋ=v@ ꯌ=y@ ꯍ=h@ ꯎ=u ꯏ=i ꯐ=f@ ꯑ=@ ꯒ=g@ ꯓ=jH@
    ꯔ=r@ ꯕ=b@ ꯖ=j@ ꯗ=D@ ꯘ=gH@ ꯙ=dH@ ꯚ=bH@ ꯛ=k ꯜ=l ꯝ=m ꯞ=p ꯟ=n ꯠ=T ꯡ=Ng ꯢ=i
    ꯣ=-o ꯤ=-i ꯥ=-a ꯦ=-e ꯧ=-O ꯨ=-u ꯩ=-E ꯪ=N ꯭=-
"""
_CLUSTERS = {"റ്റ": "ट", "ന്റ": "न्ट", "ൻറ": "न्ट", "ஃப": "फ", "ஃஜ": "ज", "ற்ற": "ट्र", "ङ्ङ": "ङ्ग", "্যা": "ৈ", "्ञ": "्य"}

# Applied in order. The underscore marks the phoneme c, so that a later rule does not match it as the letter c.
_ENGLISH_RULES = [
    (r"[^a-z\n]", ""),
    (r"^[kg](?=n)|^p(?=[sn])|^w(?=r)|(?<=m)[bn]$|(?<=[aeiou])gh(?=t|$)|(?<=[aeiou])g(?=ns?$)|(?<=[gq])ue$", ""),
    (r"(?:ss|[tsc])i(?=[oa][nlu])", "S"),
    (r"t?ch", "C"),
    (r"sh|sC(?![oe])", "S"),
    (r"ph", "f"),
    (r"t(?=ur[ea])", "c_"),
    (r"(?<=[bdgjkt])h", "H"),
    (r"s?c(?=[eiy])", "s"),
    (r"ck|c(?!_)|q(?!u)", "k"),
    (r"qu", "kv"),
    (r"^x", "z"),
    (r"x", "ks"),
    (r"d?g(?=[eiy])", "G"),
    (r"t(?!H)", "T"),
    (r"d(?!H)", "D"),
    (r"ee|ea|ie", "i"),
    (r"oo", "u"),
    (r"oa", "o"),
    (r"a[iy](?![aeiou])", "E"),
    (r"(?:[ao]u|[ao]w(?![aeiouy]))", "O"),
    (r"wh?", "v"),
    (r"(?<=[^aeiou\n])y(?![aou])|ey$", "i"),
    (r"(?<=\w[^aeiou\n])e(?=[sD]?$)", "@"),
    (r"i(?=[^aeiou\n][@T]|nD$)", "I"),
]
_ENGLISH_PATTERNS = [(re.compile(pattern, re.MULTILINE), phonemes) for pattern, phonemes in _ENGLISH_RULES]
_LETTER_NAMES = "e bi si Di i ef ji ec ai je ke el em en o pi kyu ar es Ti yu vi Dablyu eks vai zeD"
_LETTER_NAME_TABLE = dict(enumerate(_LETTER_NAMES.split(), ord("a")))

_SILENT_PATTERN = re.compile(r"@?-|[^A-Za-z@?\n]")
_REPEAT_PATTERN = re.compile(r"(.)\1+")
_REDUNDANT_VOWEL_PATTERN = re.compile(r"\?(?=[HAae])")


def _build_letter_table() -> dict[int, str]:
    """Return the phonemes of each non-Latin code point. The Brahmic blocks share one layout."""
    by_offset = {0x01: "N", 0x02: "N", 0x05: "@", 0x4D: _VOWEL_DELETION}
    by_offset |= {offset: f"{phonemes}@" for offset, phonemes in enumerate(_CONSONANTS.split(), 0x15)}
    by_offset |= dict(enumerate(_VOWELS.split(), 0x06))
    by_offset |= {offset: _VOWEL_DELETION + phonemes for offset, phonemes in enumerate(_VOWEL_SIGNS.split(), 0x3E)}
    table = {start + offset: by_offset[offset] for start in BRAHMIC_BLOCK_STARTS.values() for offset in by_offset}
    return table | {ord(rule[0]): rule[2:] for rule in _LETTER_OVERRIDES.split()}


_LETTER_TABLE = _build_letter_table()


def pronounce_words(words: Iterable[str]) -> list[str]:
    """Return the phonemes of each of `words`, which are outputs of `fold_spelling`. Unsupported scripts give ""."""
    words = list(words)
    english = "\n".join(word for word in words if _is_latin(word))
    for pattern, phonemes in _ENGLISH_PATTERNS:
        english = pattern.sub(phonemes, english)
    indic = "\n".join(word for word in words if not _is_latin(word))
    for cluster, replacement in _CLUSTERS.items():
        indic = indic.replace(cluster, replacement)
    indic = _REDUNDANT_VOWEL_PATTERN.sub("", indic.translate(_LETTER_TABLE))
    results = [iter(_REPEAT_PATTERN.sub(r"\1", _SILENT_PATTERN.sub("", text)).split("\n")) for text in (indic, english)]
    return [next(results[_is_latin(word)]) for word in words]


def _is_latin(word: str) -> bool:
    return word < "\u0250"


def pronounce_initialism(word: str) -> str | None:
    """Return the phonemes of the letter names if `word` is in Latin capitals, else None. Hindi writes BBC as बीबीसी."""
    letters = word.replace(".", "")
    if 2 <= len(letters) <= 6 and letters.isascii() and letters.isalpha() and letters.isupper():
        return _REPEAT_PATTERN.sub(r"\1", letters.lower().translate(_LETTER_NAME_TABLE))
    return None
