"""Deduplication: repeated pairs, pairs that share a sentence (replicas), and overlap with evaluation sets."""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO, Self

import numpy as np

from fairseq_indic.corpus.features import compute_sentence_features, truncate_long_lines
from fairseq_indic.corpus.inputs import CorpusInputs
from fairseq_indic.corpus.readers.base import ColumnsError, ReadContext
from fairseq_indic.corpus.readers.markup import unescape_moses_entities
from fairseq_indic.corpus.reading import Corpus, read_candidate_sentences
from fairseq_indic.corpus.scanning import CorpusScanner, ScannedBlock
from fairseq_indic.languages import Language
from fairseq_indic.text.simplification import Simplifier


@dataclass(frozen=True)
class SentenceIds:
    """A source id and a target id for each pair. Sentences with equal duplicate keys have equal ids."""

    sources: np.ndarray
    targets: np.ndarray
    has_joint_ids: bool = False  # both sides share one id space, which is required if a language occurs on both

    @classmethod
    def from_keys(cls, source_keys: np.ndarray, target_keys: np.ndarray, has_joint_ids: bool = False) -> Self:
        if has_joint_ids:
            sources, targets = np.split(_assign_ids(np.concatenate([source_keys, target_keys])), 2)
            return cls(sources, targets, has_joint_ids)
        return cls(_assign_ids(source_keys), _assign_ids(target_keys))

    def __getitem__(self, mask: np.ndarray) -> Self:
        return replace(self, sources=self.sources[mask], targets=self.targets[mask])

    def overlaps_with(self, other: Self, across_sides: bool = False) -> np.ndarray:
        """Mask the pairs with a sentence that `other` has on the same side or, with `across_sides`, on either."""
        sources, targets = other.sources, other.targets
        if across_sides and self.has_joint_ids:
            sources = targets = np.concatenate([sources, targets])
        return np.isin(self.sources, sources) | np.isin(self.targets, targets)

    def find_duplicates(self) -> np.ndarray:
        """Mask the pairs that repeat an earlier pair."""
        candidates = np.flatnonzero(_is_repeated(self.sources) & _is_repeated(self.targets))
        pair_ids = self.sources[candidates].astype(np.int64) << 32 | self.targets[candidates]
        mask = np.zeros(len(self.sources), bool)
        mask[np.delete(candidates, np.unique(pair_ids, return_index=True)[1])] = True
        return mask

    def count_ambiguous_sentences(self) -> tuple[int, int]:
        """Count the sources, and the targets, that have more than one distinct translation."""
        unique = self[~self.find_duplicates()]
        return int((np.bincount(unique.sources) > 1).sum()), int((np.bincount(unique.targets) > 1).sum())

    def find_replicas(self) -> np.ndarray:
        """Mask the pairs that share their source or their target with another pair."""
        return _is_repeated(self.sources) | _is_repeated(self.targets)

    def find_later_replicas(self) -> np.ndarray:
        """Mask the pairs that a greedy pass removes, if it keeps a pair only when no kept pair has either sentence."""
        mask = self.find_replicas()
        indices = np.flatnonzero(mask)
        used_sources, used_targets = (bytearray(ids.max(initial=0) + 1) for ids in (self.sources, self.targets))
        for index, source, target in zip(
            indices.data, self.sources[indices].data, self.targets[indices].data, strict=True
        ):
            if not used_sources[source] and not used_targets[target]:
                used_sources[source] = used_targets[target] = 1
                mask[index] = False
        return mask

    def find_connected_components(self) -> np.ndarray:
        """Label each pair with the index of the first pair that shared sentences transitively connect it to."""
        labels = np.arange(len(self.sources), dtype=np.int32)
        indices = np.flatnonzero(self.find_replicas() | self.has_joint_ids)
        if len(indices):
            from scipy.sparse import coo_array
            from scipy.sparse.csgraph import connected_components

            target_offset = 0 if self.has_joint_ids else self.sources.max() + 1
            sources, targets = self.sources[indices], self.targets[indices] + target_offset
            node_count = max(sources.max(), targets.max()) + 1
            graph = coo_array((np.ones(len(indices), bool), (sources, targets)), shape=(node_count, node_count))
            components = connected_components(graph, directed=False)[1][sources]
            _, first_indices, inverse = np.unique(components, return_index=True, return_inverse=True)
            labels[indices] = indices[first_indices][inverse]
        return labels


def _assign_ids(keys: np.ndarray) -> np.ndarray:
    return np.unique(keys, return_inverse=True)[1].astype(np.int32)


def _is_repeated(ids: np.ndarray) -> np.ndarray:
    return (np.bincount(ids) > 1)[ids]


def mark_duplicate_keys(
    key_file: IO[bytes], reasons: np.ndarray, duplicate_code: int, block_size: int = 1 << 20
) -> None:
    """Deduplicate in external memory. Each pass over the keys sorts one hash range, small enough to fit in memory.

    Args:
        key_file: A uint64 key for each line; 0 for a line to skip.
        reasons: A code for each line. It is set to 0 at a key's first occurrence, and to `duplicate_code` at others.
        duplicate_code: The code for a duplicate.
        block_size: The number of keys per read, and the expected number per hash range.
    """
    pass_count = math.ceil(len(reasons) / block_size)
    for pass_index in range(pass_count):
        key_file.seek(0)
        line_indices, unique_keys = [], []
        for offset in range(0, len(reasons), block_size):
            keys = np.frombuffer(key_file.read(8 * block_size), np.uint64)
            indices = np.flatnonzero((keys >> 32) * pass_count >> 32 == pass_index)
            indices = indices[keys[indices] > 0]
            reasons[offset + indices] = duplicate_code
            block_keys, first_indices = np.unique(keys[indices], return_index=True)  # one line may dominate a crawl
            unique_keys.append(block_keys)
            line_indices.append(offset + indices[first_indices])
        reasons[np.concatenate(line_indices)[np.unique(np.concatenate(unique_keys), return_index=True)[1]]] = 0


class ExcludedSentenceIndex:
    """The duplicate keys of the validation, test and --exclude sentences, which must not occur in training.

    Keys are indexed by language, not by direction, so that a test sentence cannot leak through another direction.
    """

    def __init__(self, inputs: CorpusInputs, scanner: CorpusScanner) -> None:
        self._inputs, self._scanner = inputs, scanner
        self._keys: dict[str, list[np.ndarray]] = defaultdict(list)

    def add_block(self, block: ScannedBlock, context: ReadContext) -> None:
        for code, features in zip(context.direction, block.features, strict=False):
            self._keys[code].append(features["key"])

    def add_excluded_inputs(self) -> None:
        """Read and index the --exclude arguments."""
        inputs = self._inputs
        for corpus in dict.fromkeys(entry.corpus for entry in inputs.excluded_corpora):
            self._add_corpus(corpus, [entry.context for entry in inputs.excluded_corpora if entry.corpus == corpus])
        languages = {language for context in inputs.contexts for language in context.languages}
        for path in inputs.excluded_texts:
            for sentences in read_candidate_sentences(path, inputs.contexts[0].settings.encoding):
                for language in languages:
                    self._add_sentences(sentences, language)

    def contains_keys(self, keys: np.ndarray, side: int) -> np.ndarray:
        """Mask the `keys` that are indexed for any language on `side`: 0 for source, 1 for target."""
        codes = {direction[side] for direction in self._inputs.directions}
        key_blocks = [block for code in codes for block in self._keys[code]]
        excluded_keys = np.sort(np.concatenate([np.zeros(0, np.uint64), *key_blocks]))
        if not len(excluded_keys):
            return np.zeros(len(keys), bool)
        return excluded_keys.take(np.searchsorted(excluded_keys, keys), mode="clip") == keys

    def _add_corpus(self, corpus: Corpus, contexts: list[ReadContext]) -> None:
        reversed_contexts = [context.reverse_direction() for context in contexts]
        scanner = self._scanner
        if len(contexts) > 1:
            if sum(self._add_source_column(corpus, context) for context in contexts + reversed_contexts):
                return
            scanner = replace(scanner, check_scripts=False)
        try:
            for block in scanner.scan_corpus(corpus, contexts[0]):
                self.add_block(block, contexts[0])
        except ColumnsError:  # it may contain only the target language
            for block in scanner.scan_corpus(corpus, reversed_contexts[0]):
                self.add_block(block, reversed_contexts[0])

    def _add_source_column(self, corpus: Corpus, context: ReadContext) -> int:
        """Index every sentence labelled with the source language, even in rows without a target. Return the count."""
        sentence_count = 0
        with suppress(ColumnsError):
            for block in corpus.read_pairs(replace(context, is_multilingual=True)):
                sentence_count += self._add_sentences(block.sources, context.source) - len(block.errors)
        return max(0, sentence_count)

    def _add_sentences(self, sentences: list[str], language: Language) -> int:
        """Index raw `sentences`, and return how many are nonempty."""
        truncate_long_lines([sentences])
        sentences = unescape_moses_entities(sentences)
        sentences = Simplifier(self._scanner.simplification, language.code).simplify_lines(sentences)
        keys = compute_sentence_features(sentences, language)["key"]
        self._keys[language.code].append(keys)
        return int(np.count_nonzero(keys))
