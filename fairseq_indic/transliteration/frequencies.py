"""Frequency scores of words and word pairs, stored by hash in about two bytes each."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Self
from zlib import crc32

import numpy as np

_SLOTS_PER_KEY = 2048  # so one absent key in this many gets another key's score
_STEPS_PER_NAT = 2


def compute_frequency_score(relative_frequency: float) -> float:
    """Return the score of a word that is `relative_frequency` times as frequent as the first word outside a table."""
    return 1 + 0.8 * math.log(relative_frequency)


class HashedScores:
    """A read-only map from strings to scores, in which an absent string has the score 0.

    Args:
        arrays: `gaps`, the differences of the sorted hashes, and `scores`, quantized, in the same order.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays = dict(arrays)
        self._hashes = self.arrays["gaps"].cumsum(dtype=np.int64)
        self._scores = self.arrays["scores"] / _STEPS_PER_NAT

    @classmethod
    def from_scores(cls, scores: Mapping[str, float]) -> Self:
        """Build a table of the nonempty `scores`, which are in nats."""
        hashes, values = _compute_hashes(list(scores), len(scores)), np.array(list(scores.values()))
        order = np.lexsort((-values, hashes))  # in a collision, the highest score is found
        gaps = np.diff(hashes[order], prepend=0).astype(np.uint16)
        return cls({"gaps": gaps, "scores": np.round(values[order] * _STEPS_PER_NAT).astype(np.int8)})

    def get_scores(self, keys: Sequence[str]) -> list[float]:
        """Return the score of each of `keys`."""
        hashes = _compute_hashes(keys, len(self._hashes))
        indices = self._hashes.searchsorted(hashes).clip(max=len(self._hashes) - 1)
        return list(np.where(self._hashes[indices] == hashes, self._scores[indices], 0).tolist())

    def get_score(self, key: str) -> float:
        """Return the score of one `key`, without the overhead of an array operation."""
        hashes, key_hash = self._hashes.data, crc32(key.encode()) % (len(self._hashes) * _SLOTS_PER_KEY)
        index = bisect_left(hashes, key_hash, hi=len(hashes) - 1)
        return self._scores.data[index] if hashes[index] == key_hash else 0


def _compute_hashes(keys: Sequence[str], key_count: int) -> np.ndarray:
    return np.fromiter(map(crc32, map(str.encode, keys)), np.int64, len(keys)) % (key_count * _SLOTS_PER_KEY)
