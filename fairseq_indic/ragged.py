"""Ragged arrays: rows of unequal length, stored as one flat array, and the index arithmetic on them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from typing import Self

import numpy as np
from numpy.typing import DTypeLike


@dataclass(frozen=True)
class RaggedTokens:
    """Token sequences in one flat array: row `i` is `tokens[offsets[i]:offsets[i + 1]]`, and may be empty.

    Attributes:
        tokens: [token] all rows, concatenated. May be memory-mapped.
        sizes: [row] the number of tokens in each row. Every method preserves its dtype.
    """

    tokens: np.ndarray
    sizes: np.ndarray

    @classmethod
    def from_sequences(cls, rows: Sequence[Sequence[int]]) -> Self:
        """Concatenate `rows` into int64 tokens with int32 sizes."""
        tokens = np.concatenate([np.zeros(0, np.int64), *(row for row in rows if len(row))])
        return cls(tokens, np.fromiter(map(len, rows), np.int32, len(rows)))

    @classmethod
    def from_offsets(cls, tokens: np.ndarray, offsets: np.ndarray) -> Self:
        """Split `tokens` at `offsets`, which start with 0 and end with `len(tokens)`."""
        return cls(tokens, np.diff(offsets))

    @classmethod
    def from_terminated(cls, tokens: np.ndarray, eos_id: int) -> Self:
        """Split `tokens` after every `eos_id`. The sizes are int32."""
        return cls(tokens, np.diff(np.flatnonzero(tokens == eos_id), prepend=-1).astype(np.int32))

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, row: int) -> np.ndarray:
        return self.tokens[self.offsets[row] : self.offsets[row + 1]]

    @cached_property
    def offsets(self) -> np.ndarray:
        """[row + 1] the index of each row's first token, followed by the token count."""
        return compute_offsets(self.sizes)

    def get_row_indices(self, dtype: DTypeLike = np.int32) -> np.ndarray:
        """Return each token's row."""
        return np.arange(len(self), dtype=dtype).repeat(self.sizes)

    def get_positions(self) -> np.ndarray:
        """Return each token's 0-based position in its row."""
        return np.arange(len(self.tokens)) - self.offsets[:-1].repeat(self.sizes)

    def take(self, indices: np.ndarray, dtype: DTypeLike | None = None) -> Self:
        """Gather the rows at `indices`, and cast their tokens to `dtype` unless it is None."""
        sizes = self.sizes[indices]
        token_indices = (self.offsets[indices] + sizes - sizes.cumsum()).repeat(sizes)
        token_indices += np.arange(len(token_indices))
        return type(self)(np.asarray(np.asarray(self.tokens)[token_indices], dtype), sizes)

    def slice_rows(self, start: int, stop: int) -> Self:
        """Return a view of the rows in `range(start, stop)`."""
        return type(self)(self.tokens[self.offsets[start] : self.offsets[stop]], self.sizes[start:stop])

    def filter_tokens(self, mask: np.ndarray) -> Self:
        """Keep the tokens where the boolean `mask` is true. The number of rows does not change."""
        indices = mask.nonzero()[0]
        offsets = indices.searchsorted(self.offsets)
        return type(self)(self.tokens[indices], (offsets[1:] - offsets[:-1]).astype(self.sizes.dtype))

    def prepend(self, prefix_ids: Sequence[int]) -> Self:
        """Insert `prefix_ids` at the start of every row."""
        tokens = np.insert(self.tokens, self.offsets[:-1].repeat(len(prefix_ids)), np.tile(prefix_ids, len(self)))
        return type(self)(tokens, self.sizes + len(prefix_ids))

    def to_padded(self, pad_id: int) -> np.ndarray:
        """Return an int64 matrix [row, max size], right-padded with `pad_id`."""
        matrix = np.full((len(self), self.sizes.max()), pad_id, np.int64)
        matrix[np.arange(matrix.shape[1]) < self.sizes[:, None]] = self.tokens
        return matrix


def compute_offsets(sizes: np.ndarray) -> np.ndarray:
    """Return the int64 cumulative sum of `sizes`, with a leading 0."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=offsets[1:])
    return offsets


def expand_ranges(starts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Concatenate `range(starts[i], starts[i] + sizes[i])` for every `i`.

    Returns:
        For each element of the concatenation, its `i` and its value.
    """
    range_indices = np.arange(len(starts)).repeat(sizes)
    values = (starts + sizes - sizes.cumsum()).take(range_indices)
    values += np.arange(len(range_indices))
    return range_indices, values


def compute_row_positions(rows: np.ndarray) -> np.ndarray:
    """Return each element's 0-based position in its row. `rows` has each element's row index, in ascending order."""
    return np.arange(len(rows)) - rows.searchsorted(rows)


def select_most_frequent(counts: np.ndarray, max_count: int) -> np.ndarray:
    """Return up to `max_count` indices of nonzero `counts`, in descending order of count."""
    return np.argsort(-counts, kind="stable")[: min(max_count, np.count_nonzero(counts))]


def select_evenly_spaced(size: int, max_count: int) -> np.ndarray:
    """Return up to `max_count` evenly spaced indices in `range(size)`."""
    return np.arange(min(size, max_count)) * size // max(min(size, max_count), 1)


def index_words(sentences: Sequence[Sequence[str]]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Number the word types of `sentences` in order of first occurrence.

    Returns:
        The word types, each token's index among them, and the sentence offsets.
    """
    ids: defaultdict[str, int] = defaultdict(count().__next__)
    offsets = compute_offsets(np.fromiter(map(len, sentences), np.int64, len(sentences)))
    tokens = np.fromiter(map(ids.__getitem__, chain.from_iterable(sentences)), np.int64, offsets[-1])
    return list(ids), tokens, offsets


def find_unique(keys: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Compute `np.unique(keys, return_inverse=True)` in linear time, for `keys` in `range(limit)`."""
    is_present = np.zeros(limit, bool)
    is_present[keys] = True
    return is_present.nonzero()[0], (is_present.cumsum() - 1)[keys]


def sum_by_cell(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Scatter-add `weights` at (`rows`, `columns`) into a float32 matrix of `shape`."""
    return np.bincount(rows * shape[1] + columns, weights, shape[0] * shape[1]).reshape(shape).astype(np.float32)
