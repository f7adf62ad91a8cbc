"""The words that language identification reads.

A word is a run of letters in one script, outside addresses, markup and alphanumeric codes.
"""

__lazy_modules__ = ["fairseq_indic.detection.kernels"]  # imports numba

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairseq_indic.detection.kernels import find_word_bounds, index_types
from fairseq_indic.ragged import compute_offsets
from fairseq_indic.text.scripts import OTHER_SCRIPT, SCRIPTS, get_script
from fairseq_indic.text.spans import find_spans
from fairseq_indic.text.word_cache import MAX_WORD_LENGTH

ALL_SCRIPTS = (*SCRIPTS, OTHER_SCRIPT)
LATIN = ALL_SCRIPTS.index("Latn")

# A character's class is the index of its script, or one of these.
_SEPARATOR, _DIGIT, _INHERITED, _UNCLASSIFIED = range(len(ALL_SCRIPTS), len(ALL_SCRIPTS) + 4)
_CHARACTER_CLASSES = np.full(0x110000, _UNCLASSIFIED, np.uint8)
# Accents, Arabic and Vedic signs, joiners and the soft hyphen take the script of the letter before them.
_INHERITS_SCRIPT = re.compile("[\xad\u0300-\u036f\u0640\u064b-\u0655\u0670\u0951-\u0954\u200c\u200d]")
_IS_SPAN_PREFIX = np.zeros(128, bool)
_IS_SPAN_PREFIX[list(b"<[{@#\\_%$&`:\x1b")] = True


@dataclass(frozen=True)
class WordTable:
    """The words of several texts, in order. A type is a distinct word."""

    text: str  # the texts, with a space before each and after the last
    code_points: np.ndarray  # of `text`
    starts: np.ndarray  # [word]: offsets in `text`
    ends: np.ndarray
    script_indices: np.ndarray  # [word]: into `ALL_SCRIPTS`
    text_indices: np.ndarray  # [word]
    type_indices: np.ndarray  # [word]
    type_words: np.ndarray  # [type]: the index of one occurrence

    def get_strings(self, word_indices: np.ndarray) -> list[str]:
        """Return the words at `word_indices`."""
        starts, ends = self.starts[word_indices].tolist(), self.ends[word_indices].tolist()
        return [self.text[start:end] for start, end in zip(starts, ends, strict=True)]


def to_code_points(text: str) -> np.ndarray:
    """Return `text` as a read-only uint32 array."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def find_words(texts: Sequence[str], use_kernels: bool = False) -> WordTable:
    """Extract the words of all `texts`. With `use_kernels` it is faster, but imports numba."""
    joined = " ".join(["", *texts, ""])
    code_points = to_code_points(joined)
    text_starts = compute_offsets(np.fromiter(map(len, texts), np.int64, len(texts)) + 1) + 1
    classes = _classify_characters(code_points)
    _mask_spans(texts, text_starts, code_points, classes)
    inherited = np.flatnonzero(classes == _INHERITED)
    base_positions = np.maximum.accumulate(np.where(classes[inherited - 1] != _INHERITED, inherited - 1, 0))
    classes[inherited] = classes[base_positions]

    if use_kernels:
        starts, ends = find_word_bounds(classes, _SEPARATOR, LATIN, _DIGIT)
    else:
        starts, ends = _find_word_bounds(classes)
    np.minimum(ends, starts + MAX_WORD_LENGTH, out=ends)
    text_indices = np.repeat(np.arange(len(texts)), np.diff(starts.searchsorted(text_starts)))
    type_indices, type_words = (index_types if use_kernels else _index_types)(code_points, starts, ends)
    return WordTable(joined, code_points, starts, ends, classes.take(starts), text_indices, type_indices, type_words)


def _find_word_bounds(classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    edges = np.flatnonzero(classes[1:] != classes[:-1]) + 1
    is_word = classes[edges[:-1]] < _SEPARATOR
    starts, ends = edges[:-1][is_word], edges[1:][is_word]
    # Drop the letters of codes such as 4G, mp3 and 10km.
    mask = (classes[starts] != LATIN) | ((classes[starts - 1] != _DIGIT) & (classes[ends] != _DIGIT))
    return starts[mask], ends[mask]


def _index_types(code_points: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return every word's type index, and a word of every type. Words are compared by a 64-bit polynomial hash."""
    powers = np.full(len(code_points), 0x9E3779B97F4A7C15, np.uint64).cumprod()
    sums = (code_points * powers).cumsum()
    hashes = (sums[ends - 1] - sums[starts - 1]) * powers[::-1][starts]  # independent of the word's position
    unique_hashes, type_indices = np.unique(hashes, return_inverse=True)
    type_words = np.empty(len(unique_hashes), np.intp)
    type_words[type_indices] = np.arange(len(starts))
    return type_indices, type_words


def _classify_characters(code_points: np.ndarray) -> np.ndarray:
    classes = _CHARACTER_CLASSES.take(code_points)
    unclassified = code_points[classes == _UNCLASSIFIED]
    if not len(unclassified):
        return classes
    for code_point in np.flatnonzero(np.bincount(unclassified)):
        _CHARACTER_CLASSES[code_point] = _classify_character(chr(code_point))
    return _CHARACTER_CLASSES.take(code_points)


def _classify_character(character: str) -> int:
    if script := get_script(character):
        return ALL_SCRIPTS.index(script)
    return _INHERITED if _INHERITS_SCRIPT.match(character) else _DIGIT if character.isdigit() else _SEPARATOR


def _mask_spans(texts: Sequence[str], text_starts: np.ndarray, code_points: np.ndarray, classes: np.ndarray) -> None:
    """Mark protected spans as separators. `find_spans` is slow, so it runs only on texts that may have one."""
    is_latin = classes == LATIN
    before_latin = np.flatnonzero(is_latin[1:] & (classes[:-1] == _SEPARATOR))
    prefixes = np.minimum(code_points[before_latin], 127)
    dots, slashes = before_latin[prefixes == ord(".")], np.flatnonzero(code_points == ord("/"))
    candidates = [
        before_latin[_IS_SPAN_PREFIX[prefixes]],
        dots[is_latin[dots + 2]],  # a domain or a file suffix, unlike in U.S.
        slashes[(classes[slashes - 1] == _SEPARATOR) & (code_points[slashes + 1] != ord(" "))],  # unlike in km/h
        np.flatnonzero(code_points == ord("{")),
    ]
    for index in np.unique(np.searchsorted(text_starts, np.concatenate(candidates), "right") - 1):
        for span in find_spans(texts[index]):
            if span.kind in ("tag", "address", "variable", "symbol"):
                classes[text_starts[index] + span.start : text_starts[index] + span.end] = _SEPARATOR
