"""Retrieving the stored sentences that are most likely to resemble a query, by their rarest shared word bigrams."""

import string
from collections.abc import Iterable, Sequence

import numpy as np

MAX_CANDIDATES = 10  # for each query
_POSTING_BUDGET = 500  # for each query, so that its cost does not grow with the index
_MAX_POSTINGS_PER_BIGRAM = 100
_BOUNDARY = b"\0"
_FOLDING_TABLE = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation)).lower()
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class BigramIndex:
    """An inverted index in one sorted array. Each posting has a bigram's hash above the index of a text.

    Args:
        blocks: The texts, in blocks.
        text_count: Their total number.
    """

    def __init__(self, blocks: Iterable[Sequence[str]], text_count: int) -> None:
        self._index_mask = np.uint64((1 << text_count.bit_length()) - 1)
        postings, offset = [np.zeros(0, np.uint64)], 0
        for texts in blocks:
            hashes, text_indices = _hash_bigrams(texts)
            postings.append(hashes & ~self._index_mask | (text_indices + offset).astype(np.uint64))
            offset += len(texts)
        self._postings = np.concatenate(postings)
        self._postings.sort()

    def find_candidates(self, queries: Sequence[str]) -> tuple[list[int], list[int]]:
        """Return parallel lists of query indices and text indices, with up to MAX_CANDIDATES texts for a query."""
        hashes, query_indices = _hash_bigrams(queries)
        order = hashes.argsort()  # sorted keys are found several times faster
        hashes, query_indices = hashes[order], query_indices[order]
        ends = self._postings.searchsorted(hashes | self._index_mask, "right")
        frequencies = ends - self._postings.searchsorted(hashes & ~self._index_mask)

        order = _sort_within_groups(query_indices, frequencies)
        query_indices, ends = query_indices[order], ends[order]
        counts = np.minimum(frequencies[order], _MAX_POSTINGS_PER_BIGRAM)
        preceding_counts = counts.cumsum() - counts
        counts[preceding_counts - preceding_counts[query_indices.searchsorted(query_indices)] >= _POSTING_BUDGET] = 0
        positions = np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum())
        text_indices = (self._postings[positions] & self._index_mask).astype(np.int64)

        pairs, shared_counts = np.unique(np.repeat(query_indices, counts) << 32 | text_indices, return_counts=True)
        pairs, shared_counts = pairs[::-1], shared_counts[::-1]  # a later text wins a tie
        pairs = pairs[_sort_within_groups(pairs >> 32, shared_counts.max(initial=0) - shared_counts)]
        query_indices = pairs >> 32
        is_top = np.arange(len(pairs)) - query_indices.searchsorted(query_indices) < MAX_CANDIDATES
        return query_indices[is_top].tolist(), (pairs[is_top] & 0xFFFFFFFF).tolist()


def _sort_within_groups(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the stable order by group, then by value. Both are in [0, 2**31)."""
    return (groups << 32 | values).argsort(kind="stable")


def _hash_bigrams(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return each bigram's hash and text index, ignoring case and punctuation. A text's boundaries count as words."""
    joined = " \0 ".join(["", *(text.replace("\0", " ") for text in texts), ""])
    words = joined.replace("।", " ").replace("۔", " ").encode(errors="replace").translate(_FOLDING_TABLE).split()
    hashes = np.fromiter(map(hash, words), np.int64, len(words))
    text_indices = (hashes[:-1] == hash(_BOUNDARY)).cumsum() - 1
    word_hashes = hashes.view(np.uint64)
    return word_hashes[:-1] * _HASH_MULTIPLIER + word_hashes[1:], text_indices
