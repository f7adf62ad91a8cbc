"""Unicode normalization: one encoding for text that has several. The rendered text does not change.

The rules depend on the script and not the language, so they also apply to the other script of a code-mixed line.
"""

__lazy_modules__ = ["numpy"]

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np

from fairseq_indic.text.word_cache import WordCache

# Variants that NFC does not compose, as VARIANT=STANDARD in hexadecimal code points.
# Vowels typed in parts: the common cases of Unicode's DoNotEmit.txt, and their equivalents for vowel signs.
_DECOMPOSED_VOWELS = """
    0905+0946=0904 0905+093E=0906 0909+0941=090A 090F+0945=090D 090F+0946=090E 090F+0947=0910 0905+0949=0911
    0906+0945=0911 0905+094A=0912 0906+0946=0912 0905+094B=0913 0906+0947=0913 0905+094C=0914 0906+0948=0914
    0905+0945=0972 093E+0945=0949 093E+0947=094B 093E+0948=094C
    0985+09BE=0986 098B+09C3=09E0 098C+09E2=09E1
    0A05+0A3E=0A06 0A72+0A3F=0A07 0A72+0A40=0A08 0A73+0A41=0A09 0A73+0A42=0A0A 0A72+0A47=0A0F 0A05+0A48=0A10
    0A73+0A4B=0A13 0A05+0A4C=0A14
    0A85+0ABE=0A86 0A85+0AC5=0A8D 0A85+0AC7=0A8F 0A85+0AC8=0A90 0A85+0AC9=0A91 0A86+0AC5=0A91 0A85+0ACB=0A93
    0A86+0AC7=0A93 0A85+0ACC=0A94 0A86+0AC8=0A94 0ABE+0AC5=0AC9 0ABE+0AC7=0ACB 0ABE+0AC8=0ACC 0AC5+0ABE=0AC9
    0B05+0B3E=0B06 0B0F+0B57=0B10 0B13+0B57=0B14
    0B85+0BC2=0B86
    0C12+0C55=0C13 0C12+0C4C=0C14 0C3F+0C55=0C40 0C46+0C55=0C47 0C4A+0C55=0C4B
    0C89+0CBE=0C8A 0C92+0CCC=0C94 0C8B+0CBE=0CE0
    0D07+0D57=0D08 0D09+0D57=0D0A 0D0E+0D46=0D10 0D12+0D3E=0D13 0D12+0D57=0D14 0D46+0D46=0D48
"""
# Consonant, virama and joiner, from before Bengali's khanda ta and Malayalam's chillus had code points.
_LEGACY_DEAD_CONSONANTS = """
    09A4+09CD+200D=09CE
    0D23+0D4D+200D=0D7A 0D28+0D4D+200D=0D7B 0D30+0D4D+200D=0D7C 0D32+0D4D+200D=0D7D 0D33+0D4D+200D=0D7E
    0D15+0D4D+200D=0D7F
"""
# Latin ligatures and the positional forms of Arabic letters, which occur in text copied from a PDF.
_PRESENTATION_FORMS = (*range(0xFB00, 0xFB07), *range(0xFB50, 0xFC5E), *range(0xFE80, 0xFEFD))


def _decode_code_points(code_points: str) -> str:
    return "".join(chr(int(code_point, 16)) for code_point in code_points.split("+"))


def _build_standard_spellings() -> dict[str, str]:
    rules = (rule.split("=") for rule in (_DECOMPOSED_VOWELS + _LEGACY_DEAD_CONSONANTS).split())
    forms = {form: unicodedata.normalize("NFKC", form) for form in map(chr, _PRESENTATION_FORMS)}
    return {
        **{_decode_code_points(variant): _decode_code_points(standard) for variant, standard in rules},
        **{form: letters for form, letters in forms.items() if letters != form},
    }


STANDARD_SPELLINGS = _build_standard_spellings()
_VARIANT_CHARACTERS = "".join(variant for variant in STANDARD_SPELLINGS if len(variant) == 1)
_VARIANT_SEQUENCES = [variant for variant in STANDARD_SPELLINGS if len(variant) > 1]
_VARIANT = re.compile("|".join([f"[{_VARIANT_CHARACTERS}]", *_VARIANT_SEQUENCES]))
# Controls, the soft hyphen, zero-width spaces, direction marks and the byte-order mark. Joiners are part of spelling.
_INVISIBLE = "\x00-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff"
_INVISIBLE_OR_SURROGATE = re.compile(f"[{_INVISIBLE}\ud800-\udfff]")
_REPAIR_FLAG = "\0"  # prefixed to a word that cannot be normalized without its neighbors

# Old versions of the Moses tokenizer treat viramas, nuktas and joiners as punctuation, and detach them from the word.
_VIRAMAS = "\u094d\u09cd\u0a4d\u0acd\u0b4d\u0bcd\u0c4d\u0ccd\u0d4d"
NUKTAS = "\u093c\u09bc\u0a3c\u0abc\u0b3c\u0c3c\u0cbc"
_DETACHABLE_SIGNS = frozenset(_VIRAMAS + NUKTAS)
_DETACHED = re.compile(f"(?<=([\u0900-\u0d7f])) ([{_VIRAMAS}{NUKTAS}](?: ?[{_VIRAMAS}\u200c\u200d])*)( ?)(?=(.?))")
# Tamil and Malayalam words often end in a key and a virama. Inside a word, only the listed consonants follow them.
_CLUSTERS = {
    "ம": "மபன",
    "ன": "னறட",
    "ல": "லக",
    "ள": "ள",
    "ക": "കടതയരലഷസ",
    "ച": "ചഛയ",
    "ട": "ടയര",
    "ണ": "ടഠഡണമയ",
    "ത": "തഥമയരറവസ",
    "ന": "തഥദധനമയറ",
    "റ": "റയ",
}

_MIN_PREFILTER_LINES = 200
_PREFILTER_BLOCK_LINES = 500  # so that the arrays fit in the CPU cache
_INDEX_BITS = 12  # per character of a bigram
_UNCOVERED_INDEX = (1 << _INDEX_BITS) - 1
_UNTESTED, _FAILED, _PASSED = range(3)


def normalize(text: str) -> str:
    """Return `text` in standard spelling, with one space between words and no other white space."""
    text = " ".join(map(_NORMALIZED_WORDS.__getitem__, text.split()))
    return _repair_line(text.replace(_REPAIR_FLAG, "")) if _REPAIR_FLAG in text else text


def normalize_lines(lines: Iterable[str]) -> list[str]:
    """Apply `normalize` to all `lines`. On a large block this is several times faster than a loop."""
    normalized = list(lines)
    is_large = len(normalized) >= _MIN_PREFILTER_LINES
    for index in _get_prefilter().find_failing_lines(normalized) if is_large else range(len(normalized)):
        normalized[index] = normalize(normalized[index])
    return normalized


def _normalize_word(word: str) -> str:
    if not word.isprintable():
        word = _INVISIBLE_OR_SURROGATE.sub(lambda match: "\ufffd" * (unicodedata.category(match[0]) == "Cs"), word)
    replacement_count = 1
    while replacement_count:  # one replacement can complete another variant, as in a letter typed in three parts
        word = unicodedata.normalize("NFC", word)
        word, replacement_count = _VARIANT.subn(lambda match: STANDARD_SPELLINGS[match[0]], word)
    return word


def _normalize_or_flag_word(word: str) -> str:
    word = _normalize_word(word)
    return word if word and word[0] not in _DETACHABLE_SIGNS else _REPAIR_FLAG + word


_NORMALIZED_WORDS = WordCache(_normalize_or_flag_word)


def _repair_line(line: str) -> str:
    """Collapse the spaces around deleted words, and reattach detached signs."""
    previous = None
    while line != previous:
        previous = line
        line = " ".join(map(_normalize_word, _DETACHED.sub(_reattach_signs, " ".join(line.split())).split()))
    return line


def _reattach_signs(match: re.Match[str]) -> str:
    """Attach signs to the preceding letter, and delete the space after them if the word appears to continue."""
    letter, signs, space, next_character = match.groups()
    return signs.replace(" ", "") + ("" if next_character and _continues_word(letter, next_character) else space)


def _continues_word(letter: str, next_character: str) -> bool:
    if ord(next_character) >> 7 != ord(letter) >> 7:  # each script has a block of 128 code points, in the same layout
        return False
    if unicodedata.category(next_character).startswith("M"):
        return True
    is_consonant = 0x15 <= ord(next_character) & 0x7F <= 0x39
    return is_consonant and next_character in _CLUSTERS.get(letter, next_character)


class _BigramPrefilter:
    """A vectorized search for lines with a character bigram that fails `predicate`, which runs once per bigram."""

    def __init__(self, predicate: Callable[[str], bool]) -> None:
        self._predicate = predicate
        # Latin to Sinhala, Ol Chiki, punctuation and currencies, and Meetei Mayek. Any other character fails.
        self._code_points = np.r_[0:0xE00, 0x1C50:0x1C80, 0x2000:0x20D0, 0xABC0:0xAC00]
        self._character_indices = np.full(1 << 16, _UNCOVERED_INDEX, np.uint32)
        self._character_indices[self._code_points] = np.arange(len(self._code_points))
        self._results = np.zeros(1 << 2 * _INDEX_BITS, np.uint8)  # untouched pages take no memory

    def find_failing_lines(self, lines: Sequence[str]) -> list[int]:
        """Return indices into `lines`. Every line is tested with a space at both ends."""
        indices = []
        for start in range(0, len(lines), _PREFILTER_BLOCK_LINES):
            indices += (start + self._filter_block(lines[start : start + _PREFILTER_BLOCK_LINES])).tolist()
        return indices

    def _filter_block(self, lines: Sequence[str]) -> np.ndarray:
        code_points = np.frombuffer(" ".join(["", *lines, ""]).encode("utf-32-le", "surrogatepass"), np.uint32)
        indices = self._character_indices.take(code_points, mode="clip")
        bigrams = indices[:-1] << _INDEX_BITS | indices[1:]
        positions = np.flatnonzero(self._results.take(bigrams) != _PASSED)
        for bigram in set(bigrams[positions[self._results[bigrams[positions]] == _UNTESTED]].tolist()):
            pair = list(divmod(bigram, 1 << _INDEX_BITS))
            passed = _UNCOVERED_INDEX not in pair and self._predicate("".join(map(chr, self._code_points[pair])))
            self._results[bigram] = _PASSED if passed else _FAILED
        positions = positions[self._results[bigrams[positions]] != _PASSED]
        line_ends = np.fromiter(map(len, lines), np.int64, len(lines)).cumsum() + np.arange(1, len(lines) + 1)
        return np.flatnonzero(np.bincount(line_ends.searchsorted(positions, side="right")))


@cache
def _get_prefilter() -> _BigramPrefilter:
    return _BigramPrefilter(_is_stable_bigram)


def _is_stable_bigram(bigram: str) -> bool:
    """Return whether `normalize` leaves the two characters unchanged in every context."""
    # The rules that span three characters end in a joiner, or reach across one combining mark to another.
    if bigram[1] == "\u200d" or all(map(unicodedata.combining, bigram)):
        return False
    return normalize(f"\u0915{bigram}.") == f"\u0915{bigram}."
