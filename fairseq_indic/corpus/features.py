"""Fixed-size sentence features for the filters, compact enough for ten million pairs to fit in memory.

The text rules are evaluated once per distinct code point. A block of sentences then takes a few array operations.
"""

import sys
import zlib
from functools import cache

import numpy as np

from fairseq_indic.corpus.settings import MAX_SENTENCE_CHARACTERS
from fairseq_indic.languages import Language
from fairseq_indic.text.scripts import get_script
from fairseq_indic.text.sentences import NUMBER_PREFIX_CHARACTERS, NUMBER_PREFIX_PATTERN, compute_duplicate_key

FEATURE_DTYPE = np.dtype(
    [
        ("key", np.uint64),  # a hash of the duplicate key; 0 if the key is empty
        ("characters", np.uint16),
        ("words", np.uint16),
        ("has_letters", np.bool_),
        ("wrong_script", np.bool_),
    ]
)

_MAX_WRONG_SCRIPT_FRACTION = 0.8
_NATIVE, _LATIN, _FOREIGN, _SPACE = range(4)  # 16-bit counters packed in one uint64, so one reduction sums all four
_UNSEEN, _IGNORED, _DIGIT_FLAG = 0, 1, 1 << 31  # a coefficient is _UNSEEN, _IGNORED, or a hash with an optional flag
_HASH_BASE = 0x9E3779B97F4A7C15
_NUMBER_PREFIX_CODE_POINTS = list(map(ord, NUMBER_PREFIX_CHARACTERS))


def compute_sentence_features(sentences: list[str], language: Language) -> np.ndarray:
    """Return a FEATURE_DTYPE record for each sentence.

    Args:
        sentences: Normalized text. The counts are exact for sentences of up to 65,535 characters.
        language: Determines which scripts are expected.
    """
    table = _get_character_table(language.scripts)
    text = " ".join([*sentences, ""])
    code_points = np.frombuffer(text.encode("utf-32-le"), "<u4").astype(np.intp)
    lengths = np.fromiter(map(len, sentences), np.intp, len(sentences))
    offsets = np.cumsum(lengths + 1) - lengths - 1
    coefficients = table.get_coefficients(text, code_points)
    packed_counts = np.add.reduceat(table.packed_counters.take(code_points), offsets)
    counts = packed_counts.astype("<u8").view("<u2").reshape(-1, 4).astype(int)
    native_counts, foreign_counts = counts[:, _NATIVE], counts[:, _FOREIGN]

    features = np.empty(len(sentences), FEATURE_DTYPE)
    features["key"] = _hash_sentences(coefficients, offsets)
    features["characters"] = np.minimum(lengths, 0xFFFF)
    features["words"] = counts[:, _SPACE]
    features["has_letters"] = has_letters = native_counts + foreign_counts + counts[:, _LATIN] > 0
    # Indian languages can be code-mixed with any amount of English, so Latin letters never count as foreign.
    features["wrong_script"] = has_letters & ((native_counts == 0) | (foreign_counts > 3 * native_counts))
    return features


def is_mostly_wrong_script(wrong_count: int, total_count: int) -> bool:
    """Return whether `wrong_count` wrong-script sentences out of `total_count` indicate a file in another language."""
    return wrong_count > _MAX_WRONG_SCRIPT_FRACTION * total_count


def truncate_long_lines(sides: list[list[str]]) -> np.ndarray:
    """Truncate lines to MAX_SENTENCE_CHARACTERS in place, to bound later work. Return a mask of the affected rows."""
    truncated_mask = np.zeros(len(sides[0]), bool)
    for lines in sides:
        if max(map(len, lines)) > MAX_SENTENCE_CHARACTERS:
            truncated_mask |= [len(line) > MAX_SENTENCE_CHARACTERS for line in lines]
            lines[:] = [line[:MAX_SENTENCE_CHARACTERS] for line in lines]
    return truncated_mask


class _CharacterTable:
    """Each code point's hash coefficient and counter increments, computed on first occurrence."""

    def __init__(self, scripts: tuple[str, ...]) -> None:
        self._scripts = scripts
        self.packed_counters = np.zeros(sys.maxunicode + 1, np.uint64)
        self._coefficients = np.zeros(sys.maxunicode + 1, np.uint32)
        self._numeric_coefficients = np.zeros(sys.maxunicode + 1, np.uint32)  # for a character inside a number

    def get_coefficients(self, text: str, code_points: np.ndarray) -> np.ndarray:
        coefficients = self._coefficients.take(code_points)
        if not coefficients.all():
            for code_point in set(code_points[coefficients == _UNSEEN].tolist()):
                self._add_code_point(code_point)
            coefficients = self._coefficients.take(code_points)
        digit_indices = np.flatnonzero(coefficients >= _DIGIT_FLAG)
        separator_indices = digit_indices[:-1][np.diff(digit_indices) == 2] + 1
        candidates = np.maximum(np.concatenate([digit_indices - 1, digit_indices - 2]), 0)
        candidates = candidates[
            np.isin(code_points[candidates], _NUMBER_PREFIX_CODE_POINTS) & (coefficients[candidates - 1] < _DIGIT_FLAG)
        ]
        prefix_indices = [index for index in candidates.tolist() if NUMBER_PREFIX_PATTERN.match(text, index)]
        numeric_indices = np.concatenate([separator_indices, np.array(prefix_indices, np.intp)])
        coefficients[numeric_indices] = self._numeric_coefficients[code_points[numeric_indices]]
        return coefficients

    def _add_code_point(self, code_point: int) -> None:
        character = chr(code_point)
        if script := get_script(character):
            is_native = script in self._scripts or not self._scripts
            counter = _NATIVE if is_native else _LATIN if script == "Latn" else _FOREIGN
            self.packed_counters[code_point] = 1 << 16 * counter
        elif character == " ":
            self.packed_counters[code_point] = 1 << 16 * _SPACE
        self._numeric_coefficients[code_point] = _hash_character(compute_duplicate_key(f"1{character}1")[1:-1])
        digit_flag = _DIGIT_FLAG * character.isdecimal()
        self._coefficients[code_point] = _hash_character(compute_duplicate_key(character)) | digit_flag


_get_character_table = cache(_CharacterTable)


def _hash_character(duplicate_key: str) -> int:
    if len(duplicate_key) == 1:
        return ord(duplicate_key) + 2
    return zlib.crc32(duplicate_key.encode()) >> 1 | 1 << 30 if duplicate_key else _IGNORED


def _hash_sentences(coefficients: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Compute each sentence's polynomial hash in _HASH_BASE, modulo 2**64, skipping _IGNORED coefficients."""
    indices = np.flatnonzero(coefficients != _IGNORED)
    term_offsets = np.searchsorted(indices, offsets)
    powers, inverse_powers = _compute_powers(len(indices).bit_length())
    terms = np.zeros(len(indices) + 1, np.uint64)  # the extra term keeps a final empty sentence's offset in range
    np.multiply(coefficients.take(indices), powers[: len(indices)], out=terms[:-1])
    hashes = np.add.reduceat(terms, term_offsets) * inverse_powers[term_offsets]
    hashes[np.diff(term_offsets, append=len(indices)) == 0] = 0
    return hashes


@cache
def _compute_powers(bit_count: int) -> list[np.ndarray]:
    return [np.full(1 << bit_count, base, np.uint64).cumprod() for base in (_HASH_BASE, pow(_HASH_BASE, -1, 1 << 64))]
