"""A block of sentences as indices into its word types, so that each type is processed once and then gathered."""

__lazy_modules__ = ["fairseq_indic.pipeline.kernels"]  # imports numba

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Self

import numpy as np

from fairseq_indic.pipeline.kernels import index_word_types
from fairseq_indic.ragged import compute_offsets, expand_ranges

SENTENCE_END = "\0"  # normalized text never contains it
MIN_KERNEL_CHARACTERS = 4_000_000  # a smaller block is indexed in less time than numba takes to load


@dataclass(frozen=True)
class IndexedWords:
    types: list[str]  # SENTENCE_END, then the words in order of first occurrence
    type_indices: np.ndarray  # [word] into `types`, with SENTENCE_END after each sentence

    @classmethod
    def from_sentences(cls, sentences: Sequence[str]) -> Self:
        """Index normalized `sentences`, in which only spaces separate words."""
        text = f" {SENTENCE_END} ".join(["", *sentences, ""])
        if len(text) >= MIN_KERNEL_CHARACTERS:
            types, type_indices = index_word_types(text)
            return cls(types, type_indices[1:])
        index_by_type: dict[str, int] = defaultdict(count().__next__)
        type_indices = np.fromiter(map(index_by_type.__getitem__, text.split()), np.int64)
        return cls(list(index_by_type), type_indices[1:])

    def gather_values(self, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return the values of the running words, given the types' concatenated `values` and their `lengths`."""
        starts = compute_offsets(lengths).take(self.type_indices)
        return values.take(expand_ranges(starts, lengths.take(self.type_indices))[1])

    def gather_packed_ids(self, packed_ids: list[bytes], eos_id: int) -> np.ndarray:
        """Return the ids of the running words, given each of `types[1:]` as packed int32. Sentences end in `eos_id`."""
        records = [np.int32(eos_id).tobytes(), *packed_ids]
        ids = np.frombuffer(b"".join(records), np.int32)
        return self.gather_values(ids, np.fromiter(map(len, records), np.int64) // ids.itemsize)
