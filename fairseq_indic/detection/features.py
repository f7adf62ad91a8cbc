"""Features for language identification: the character n-grams of words, and their log-probabilities."""

__lazy_modules__ = ["fairseq_indic.detection.kernels"]  # imports numba

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Self

import numpy as np

from fairseq_indic.detection.kernels import MAX_LANE_TERMS, add_rows, fold_words, pack_table, sum_ngram_weights
from fairseq_indic.detection.words import WordTable, to_code_points
from fairseq_indic.ragged import find_unique

_MAX_ORDER = 5
_FEATURE_ORDERS = (2, 3, _MAX_ORDER)  # the n-gram orders whose log-probabilities are features
STEPS_PER_NAT = 8  # weights are quantized to int8
_MULTIPLIER = np.uint32(0x9E3779B1)
_BUCKET_SHIFT = 14  # a key's remaining 18 bits select its bucket
_IGNORED_CHARACTERS = "\xad\u0640\u200c\u200d"
_PAIR_LIMIT = 0xA00  # the code points below it include the Latin, Arabic, Devanagari and Bengali letters
_UNFOLDABLE = 1


def _fold_strings(words: Sequence[str]) -> str:
    """Return `words` in lowercase NFKC, with a newline before each and after the last."""
    text = "\n".join(["", *map(partial(unicodedata.normalize, "NFKC"), words), ""]).lower()
    for character in _IGNORED_CHARACTERS:
        text = text.replace(character, "")
    return text


@cache
def _get_fold_table() -> np.ndarray:
    """Return the table of `_fold_character` results by code point pair, which `_fold_in_bulk` fills on demand."""
    return np.zeros((_PAIR_LIMIT + 1, _PAIR_LIMIT + 1), np.uint16)


def _fold_character(previous: str, character: str) -> int:
    """Return the code point that `_fold_strings` writes for `character`, or `_UNFOLDABLE` if it needs the word."""
    is_foldable = (
        ord(character) < _PAIR_LIMIT
        and len(character.lower()) == 1
        and character not in _IGNORED_CHARACTERS
        and unicodedata.is_normalized("NFKC", previous + character)
        and not (unicodedata.combining(previous) and unicodedata.combining(character))  # may compose across `previous`
    )
    return ord(character.lower()) if is_foldable else _UNFOLDABLE


def _fold_in_bulk(words: WordTable, word_indices: np.ndarray) -> np.ndarray:
    """Return the code points of `_fold_strings`, without creating strings. Some may be `_UNFOLDABLE`."""
    table = _get_fold_table()
    arguments = (words.code_points, words.starts[word_indices], words.ends[word_indices], table)
    code_points, missing_pairs = fold_words(*arguments)
    if not len(missing_pairs):
        return code_points
    for first, second in np.unique(missing_pairs.view(np.uint32)).view(np.uint16).reshape(-1, 2).tolist():
        table[first, second] = _fold_character(chr(first), chr(second))
    return fold_words(*arguments)[0]


@dataclass(frozen=True)
class NgramKeys:
    """Hashes of the n-grams that end at every character of a word sequence. No n-gram crosses a word boundary."""

    keys: np.ndarray  # [order, character]: a hash, or 0 where there is no such n-gram
    word_starts: np.ndarray  # the first character of each word; its last is the separator after it

    @classmethod
    def from_words(cls, words: Sequence[str]) -> Self:
        """Hash the n-grams of `words`, after NFKC normalization and lowercasing."""
        code_points = to_code_points(_fold_strings(words))
        is_letter = code_points != ord("\n")
        keys = np.zeros((_MAX_ORDER, len(code_points)), np.uint32)
        keys[0] = code_points * _MULTIPLIER
        for order in range(1, _MAX_ORDER):
            shorter = keys[order - 1, :-1]
            longer = ((shorter ^ (shorter >> 15)) + code_points[1:]) * _MULTIPLIER
            keys[order, 1:] = longer if order == 1 else longer * (is_letter[:-1] & (shorter != 0))
        return cls(keys, np.flatnonzero(~is_letter)[:-1] + 1)


@dataclass(frozen=True)
class NgramProfiles:
    """A back-off character model per language. A word's log-probability is the sum of its n-grams' weights."""

    keys: np.ndarray  # ascending
    weights: np.ndarray  # [key, profile]

    def compute_evidence(self, words: Sequence[str]) -> np.ndarray:
        """Return [word, 1 + order × profile]: the length, then log-probabilities. A text is the sum of its rows."""
        ngrams = NgramKeys.from_words(words)
        total = np.zeros((ngrams.keys.shape[1], self.weights.shape[1]), np.int16)
        columns = [np.diff(ngrams.word_starts, append=len(total))[:, None] * STEPS_PER_NAT]
        for order, keys in enumerate(ngrams.keys, 1):
            total += self._padded_weights.take(self._find_rows(keys), axis=0)
            if order in _FEATURE_ORDERS:
                columns.append(np.add.reduceat(total, ngrams.word_starts, dtype=np.int32))
        return np.hstack(columns).astype(np.float32) / STEPS_PER_NAT

    def sum_evidence(
        self, words: WordTable, word_indices: np.ndarray, group_indices: np.ndarray, use_kernels: bool
    ) -> np.ndarray:
        """Return the sum of the `compute_evidence` rows of each group's words.

        Args:
            words: The table that `word_indices` refers to.
            word_indices: The words to score.
            group_indices: The group of each of those words: ascending from 0, without gaps.
            use_kernels: Whether to use numba, which is faster but slow to import.
        """
        types, rows = find_unique(words.type_indices.take(word_indices), len(words.type_words))
        type_words = words.type_words[types]
        if not use_kernels:
            evidence = self.compute_evidence(words.get_strings(type_words))
            return np.add.reduceat(evidence.take(rows, axis=0), np.flatnonzero(np.diff(group_indices, prepend=-1)))
        evidence = self._compute_evidence_with_kernels(words, type_words)
        totals = np.zeros((group_indices[-1] + 1, evidence.shape[1]), np.float32)
        add_rows(evidence, rows, group_indices, totals)
        return totals

    def _compute_evidence_with_kernels(self, words: WordTable, word_indices: np.ndarray) -> np.ndarray:
        """Only the words that normalization changes are converted to strings."""
        code_points = _fold_in_bulk(words, word_indices)
        evidence = self._sum_ngram_weights(code_points)
        word_ends = evidence[:, 0].cumsum(dtype=np.int64)
        if len(unfolded := np.unique(word_ends.searchsorted(np.flatnonzero(code_points == _UNFOLDABLE)))):
            text = _fold_strings(words.get_strings(word_indices[unfolded]))
            evidence[unfolded] = self._sum_ngram_weights(to_code_points(text).copy())
        if len(overflowed := np.flatnonzero(evidence[:, 0] > MAX_LANE_TERMS // _MAX_ORDER)):
            evidence[overflowed] = self.compute_evidence(words.get_strings(word_indices[overflowed]))
        return evidence

    def _sum_ngram_weights(self, code_points: np.ndarray) -> np.ndarray:
        word_bounds = np.flatnonzero(code_points == ord("\n")) + 1
        evidence = np.empty((len(word_bounds) - 1, 1 + len(_FEATURE_ORDERS) * self.weights.shape[1]), np.float32)
        evidence[:, 0] = np.diff(word_bounds)
        constants = (_FEATURE_ORDERS, _MULTIPLIER, np.uint32(_BUCKET_SHIFT), np.float32(1 / STEPS_PER_NAT))
        sum_ngram_weights(code_points, word_bounds, self._first_rows, self._packed_table, *constants, evidence)
        return evidence

    def _find_rows(self, keys: np.ndarray) -> np.ndarray:
        """Return the row of every key, or the padding row. Hashes are uniform, so the top bits start a short scan."""
        rows = self._first_rows.take(keys >> _BUCKET_SHIFT)
        pending = np.flatnonzero(self._padded_keys.take(rows) < keys)
        while len(pending):
            rows[pending] += 1
            pending = pending[self._padded_keys.take(rows[pending]) < keys[pending]]
        return np.where(self._padded_keys.take(rows) == keys, rows, len(self.keys))

    @cached_property
    def _first_rows(self) -> np.ndarray:
        return np.bincount((self.keys >> _BUCKET_SHIFT) + 1, minlength=1 << 32 - _BUCKET_SHIFT).cumsum(dtype=np.int32)

    @cached_property
    def _padded_keys(self) -> np.ndarray:
        return np.append(self.keys, np.uint32(0xFFFFFFFF))

    @cached_property
    def _padded_weights(self) -> np.ndarray:
        return np.vstack([self.weights, np.zeros_like(self.weights[:1])]).astype(np.int16)

    @cached_property
    def _packed_table(self) -> np.ndarray:
        return pack_table(self._padded_keys, self._padded_weights)


def compute_features(evidence: np.ndarray) -> np.ndarray:
    """Return [text, feature]: length, best log-probability per letter, and every profile's margin over the others."""
    columns = np.ascontiguousarray(evidence.T)  # NumPy is slow to reduce a short last axis
    length, scores = columns[:1], columns[1:].reshape(len(_FEATURE_ORDERS), -1, len(evidence))
    best = scores.max(axis=1, keepdims=True)
    is_best = scores == best
    is_tie = is_best.sum(axis=1, keepdims=True, dtype=np.uint8) > 1
    second = np.where(is_tie, best, np.where(is_best, -np.inf, scores).max(axis=1, keepdims=True))
    margins = scores - np.where(is_best, second, best)
    # Saturate at the length of the longest training examples, so that longer text does not change the prediction.
    squashed = np.arcsinh(np.clip(margins, -150, 150) / 4).reshape(-1, len(evidence))
    features = np.vstack([np.log(np.minimum(length, 200) / 30), best[-1] / length - 6, squashed])
    return np.ascontiguousarray(features.T, np.float32)
