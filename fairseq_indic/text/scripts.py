"""Script identification, and transliteration between the Brahmic scripts of India and Devanagari.

Multilingual models write related languages in Devanagari so that they share subwords. Unicode gives these scripts the
same layout, so most letters move by a fixed offset. A letter that only one script has is unchanged.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

import regex

from fairseq_indic.languages import LANGUAGES
from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.word_cache import WordCache

OTHER_SCRIPT = "Zzzz"
SCRIPTS = tuple(sorted({script for language in LANGUAGES.values() for script in language.scripts}))
# The first code point of each script's Unicode block.
BRAHMIC_BLOCK_STARTS = {
    "Deva": 0x900, "Beng": 0x980, "Guru": 0xA00, "Gujr": 0xA80, "Orya": 0xB00,
    "Taml": 0xB80, "Telu": 0xC00, "Knda": 0xC80, "Mlym": 0xD00,
}  # fmt: skip

_SCRIPT_PATTERN = regex.compile("|".join(rf"(?P<{script}>\p{{Script={script}}})" for script in SCRIPTS))
_LETTER = regex.compile(r"(?![\p{Script=Common}\p{Script=Inherited}])[\p{L}\p{M}]")


@cache
def get_script(character: str) -> str | None:
    """Return the ISO 15924 code of a letter or vowel sign, or None for digits, punctuation and joiners.

    A script that no language in `LANGUAGES` uses is `OTHER_SCRIPT`.
    """
    if not _LETTER.match(character):
        return None
    match = _SCRIPT_PATTERN.match(character)
    return str(match.lastgroup) if match else OTHER_SCRIPT


def find_dominant_script(characters: Iterable[str]) -> str | None:
    """Return the most frequent script among `characters`, or None if there is no letter."""
    counts = Counter(filter(None, map(get_script, characters)))
    return max(counts, key=counts.__getitem__, default=None)


# Without the dandas, which all scripts share.
_DEVANAGARI = [chr(code_point) for code_point in range(0x900, 0x980) if chr(code_point) not in "।॥"]
# Devanagari letters that are foreign to the language are escaped as private-use code points, so the map is invertible.
_ESCAPES = {letter: chr(0xF0000 + ord(letter)) for letter in _DEVANAGARI}
_PARALLEL_OFFSETS = (*range(1, 4), *range(5, 0x3A), *range(0x3C, 0x4E), 0x50, *range(0x60, 0x64), *range(0x66, 0x70))

# Keyed by script or language. Normalized text never contains the joiner sequences, and `normalize` reverts them.
_EXCEPTIONS = {
    "Beng": {"ৎ": "त्\u200d"},
    # Tippi, the two bindis, and addak.
    "Guru": {"\u0a70": "\u0902", "\u0a02": "\u0901", "\u0a01": "\u0a01", "\u0a71": "\u0900", "ੜ": "\u095c"},
    "Orya": {"ୱ": "व", "ଵ": "ଵ", "ୟ": "\u095f"},
    "Taml": {"\u0b82": "\u0b82"},  # an anusvara that Tamil does not use
    "Mlym": {
        **{chillu: f"{letter}्\u200d" for chillu, letter in zip("ൺൻർൽൾൿ", "णनरलळक", strict=True)},
        "\u0d57": "\u094c",  # the modern sign for au
        "\u0d4c": "\u0d4c",
        "\u0d3c": "\u0d3c",  # a virama, where the others have their nukta
    },
    "as": {"ৰ": "र", "র": "র", "ৱ": "व"},
    "mni": {"ৱ": "व"},
}
# Devanagari letters for the sounds of other languages. They are escaped in the languages that don't use them.
_DRAVIDIAN = "\u0900ऎऒ\u0946\u094aऩऴ"
_UNUSED_LETTERS = dict.fromkeys(("mr", "ne"), _DRAVIDIAN) | dict.fromkeys(("hi", "sa"), _DRAVIDIAN + "ऱ")
# LETTER>FALLBACK, applied recursively, for a letter in model output that the native script lacks.
_FALLBACK_RULES = """
    ख>क ग>क घ>ग छ>च झ>ज ठ>ट ड>ट ढ>ड थ>त द>त ध>द फ>प ब>प भ>ब व>ब ष>श श>स ऩ>न ऱ>र ळ>ल ऴ>ळ
    ऄ>अ ॲ>अ ऎ>ए ऍ>ए ऒ>ओ ऑ>ओ ऋ>रि ॠ>री ऌ>लि ॡ>ली ॐ>ओं ँ>ं ं>म्
    ॆ>े ॅ>े ॊ>ो ॉ>ो ृ>्रि ॄ>्री ॢ>्लि ॣ>्ली
"""
_FALLBACKS = dict(rule.split(">") for rule in _FALLBACK_RULES.split())
_SIGNS = "".join(letter for letter in _DEVANAGARI if unicodedata.category(letter).startswith("M"))
_WORD_INITIAL_SIGN = re.compile(rf"(?<!\S)[{_SIGNS}]")
_ASSIGNED = regex.compile(r"\P{Cn}")


class DevanagariTransliterator:
    """Converts one language's text between `script` and Devanagari, losslessly for normalized text."""

    def __init__(self, language: str, script: str) -> None:
        letters = _build_letter_map(language, script)
        inverse = {devanagari: native for native, devanagari in letters.items() if _ASSIGNED.match(native)}
        self._forward = {ord(old): new for old, new in (_ESCAPES | letters).items() if old != new}
        backward = {chr(code_point): "" for code_point in range(0x980, 0xD80) if not _ASSIGNED.match(chr(code_point))}
        backward |= {letter: _find_native_spelling(letter, inverse) for letter in _DEVANAGARI}
        backward |= {escape: letter for letter, escape in _ESCAPES.items()}
        self._backward = {ord(devanagari): native for devanagari, native in backward.items()}
        # A sign without a base letter is dropped from model output, so in input text it must be escaped or left native.
        native_signs = {sign: inverse.get(sign, "") for sign in _SIGNS}
        self._initial_signs = native_signs | {sign: _ESCAPES[sign] for sign in _SIGNS if native_signs[sign] == sign}
        self._native_words = WordCache(lambda word: normalize(word.lstrip(_SIGNS).translate(self._backward)))

    def to_devanagari(self, text: str) -> str:
        """Convert the normalized `text`. Stored models depend on this mapping, so it must never change."""
        return _WORD_INITIAL_SIGN.sub(lambda sign: self._initial_signs[sign[0]], text.translate(self._forward))

    def to_native_script(self, text: str) -> str:
        """Convert the model output `text` to normalized text that has only letters of the native script."""
        return " ".join(filter(None, map(self._native_words.__getitem__, text.split())))


get_transliterator = cache(DevanagariTransliterator)


def _build_letter_map(language: str, script: str) -> dict[str, str]:
    """Map the language's native letters to Devanagari."""
    if script == "Deva" or script not in BRAHMIC_BLOCK_STARTS:
        return {letter: letter for letter in _DEVANAGARI if letter not in _UNUSED_LETTERS.get(language, "")}
    letters = {chr(BRAHMIC_BLOCK_STARTS[script] + offset): chr(0x900 + offset) for offset in _PARALLEL_OFFSETS}
    return letters | _EXCEPTIONS.get(script, {}) | (_EXCEPTIONS.get(language, {}) if script == "Beng" else {})


def _find_native_spelling(letter: str, inverse: dict[str, str]) -> str:
    """Return the closest native spelling of a Devanagari `letter`, or "" for a sign that has no equivalent."""
    if letter in inverse:
        return inverse[letter]
    fallback = _FALLBACKS.get(letter) or unicodedata.normalize("NFD", letter)
    return "" if fallback == letter else "".join(_find_native_spelling(part, inverse) for part in fallback)
