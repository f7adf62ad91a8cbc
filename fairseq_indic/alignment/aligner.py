"""The word aligner: two HMMs, one for each direction, trained jointly by EM to agree with each other.

A link's weight is the lexical weight of its two words times the distortion weight of the target position, conditioned
on the source position and tag. There is no diagonal prior: positions and jumps are initialized uniformly.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fairseq_indic.alignment.kernels import MAX_JUMP, POSITION_BUCKETS, locate_cells, run_expectation_step
from fairseq_indic.ragged import RaggedTokens, compute_offsets

SMALL_CORPUS_CELLS = 8_000_000  # up to here EM runs five iterations; a larger corpus gains almost nothing after three
LEXICALIZED_TAGS = 63  # without source tags, each of this many most frequent words is a tag, and the rest share one
MAX_BLOCK_CELLS = 48_000_000
MAX_TABLE_ENTRIES = 30_000_000
LEXICAL_SMOOTHING = np.float32(0.05)  # the lexical weight of two words that were never linked

type Links = tuple[np.ndarray, np.ndarray]  # parallel indices into `source.tokens` and `target.tokens`


@dataclass(frozen=True)
class Alignment:
    """Each token's most probable link: a position in the other sentence, or -1, and its posterior probability."""

    source: RaggedTokens
    target: RaggedTokens
    forward_positions: np.ndarray  # [target token] source positions
    forward_posteriors: np.ndarray
    reverse_positions: np.ndarray  # [source token] target positions
    reverse_posteriors: np.ndarray
    log_likelihood_ratios: np.ndarray  # [pair] of its sentences being translations against being independent

    def get_forward_links(self, threshold: float = 0.5) -> Links:
        """Return each target token's best link, if its posterior exceeds `threshold`."""
        targets = np.flatnonzero(self.forward_posteriors > threshold)
        return self.source.offsets[self.target.get_row_indices()[targets]] + self.forward_positions[targets], targets

    def get_reverse_links(self, threshold: float = 0.5) -> Links:
        """Return each source token's best link, if its posterior exceeds `threshold`."""
        sources = np.flatnonzero(self.reverse_posteriors > threshold)
        return sources, self.target.offsets[self.source.get_row_indices()[sources]] + self.reverse_positions[sources]

    def intersect_links(self, threshold: float = 0.5) -> Links:
        """Return the one-to-one links whose posteriors exceed `threshold` in both directions, in target order."""
        sources, targets = self.get_forward_links(threshold)
        positions = targets - self.target.offsets[self.target.get_row_indices()[targets]]
        is_mutual = (self.reverse_positions[sources] == positions) & (self.reverse_posteriors[sources] > threshold)
        return sources[is_mutual], targets[is_mutual]


@dataclass(frozen=True)
class Aligner:
    table: sparse.csr_array  # [source id, target id] lexical weights: P(link) relative to chance
    distortion: np.ndarray  # [tag, source bucket, target bucket] P(target bucket | the others) relative to chance
    jumps: np.ndarray  # [direction, jump]
    word_tags: np.ndarray  # [source id] the tags that are used without `source_tags`

    def align(self, source: RaggedTokens, target: RaggedTokens, source_tags: np.ndarray | None = None) -> Alignment:
        """Align sentence pairs. The arguments are as for `train_aligner`, and may have ids unseen in training."""
        blocks = _generate_blocks(self.table, source, target, source_tags)
        return Alignment(source, target, *_compute_expectations(self, blocks)[0])


class _Block(NamedTuple):
    """Consecutive sentence pairs, and the table entry of each of their cells."""

    source: RaggedTokens
    target: RaggedTokens
    source_tags: np.ndarray | None
    cell_entries: np.ndarray


def train_aligner(
    source: RaggedTokens, target: RaggedTokens, source_tags: np.ndarray | None = None
) -> tuple[Aligner, Alignment]:
    """Train an aligner by EM. The time for a pair is proportional to the product of its lengths.

    Args:
        source: The source sentences, with int32 tokens and int64 sizes.
        target: Their translations, likewise.
        source_tags: [source token] small integers, such as part-of-speech ids, that condition the distortion model.

    Returns:
        The aligner, and the alignment of the training pairs.
    """
    source_counts, target_counts = (np.bincount(side.tokens, minlength=1) for side in (source, target))
    word_tags = np.zeros(len(source_counts), np.int32)
    most_frequent = np.argsort(-source_counts, kind="stable")[:LEXICALIZED_TAGS]
    word_tags[most_frequent] = 1 + np.arange(len(most_frequent))
    tag_count = LEXICALIZED_TAGS + 1 if source_tags is None else int(source_tags.max(initial=0)) + 1
    table = _initialize_table(source, target, len(source_counts), len(target_counts))
    jumps = np.zeros((2, 2 * MAX_JUMP + 2), np.float32)
    jumps[:, -1] = 1  # uniform
    aligner = Aligner(table, np.ones((tag_count, POSITION_BUCKETS, POSITION_BUCKETS), np.float32), jumps, word_tags)

    # The table's sparsity pattern is fixed, so the cells of a single-block corpus are located only once.
    cell_count = source.sizes @ target.sizes
    cached_blocks = [*_generate_blocks(table, source, target, source_tags)] if cell_count <= MAX_BLOCK_CELLS else []
    scale = np.float32(np.sqrt(len(source.tokens) * len(target.tokens)))
    for _ in range(5 if cell_count <= SMALL_CORPUS_CELLS else 3):
        alignment = arrays = counts = None  # free the previous iteration's arrays first
        blocks = cached_blocks or _generate_blocks(table, source, target, source_tags)
        arrays, counts, distortion_counts = _compute_expectations(aligner, blocks)
        alignment = Alignment(source, target, *arrays)
        table.data[:] = counts
        # The smoothing stops rare or rarely linked words from becoming garbage collectors for unexplained words.
        source_normalizers, target_normalizers = (
            (1 / (0.9 * table.sum(axis) + 0.1 * word_counts + 2)).astype(np.float32)
            for axis, word_counts in ((1, source_counts), (0, target_counts))
        )
        table.data *= np.repeat(source_normalizers * scale, np.diff(table.indptr))
        table.data *= target_normalizers[table.indices]
        forward = _estimate_jumps(alignment.forward_positions, alignment.forward_posteriors, target)
        reverse = _estimate_jumps(alignment.reverse_positions, alignment.reverse_posteriors, source)
        aligner = Aligner(table, _estimate_distortion(distortion_counts), np.stack([forward, reverse]), word_tags)
    table.data[table.data < LEXICAL_SMOOTHING] = 0
    table.eliminate_zeros()
    assert alignment is not None
    return aligner, alignment


def _initialize_table(
    source: RaggedTokens, target: RaggedTokens, source_vocab_size: int, target_vocab_size: int
) -> sparse.csr_array:
    """Return initial lexical weights from sentence-level co-occurrence counts, pruned to MAX_TABLE_ENTRIES."""
    source_incidence = _build_incidence_matrix(source, source_vocab_size).T.tocsr()
    target_incidence = _build_incidence_matrix(target, target_vocab_size)
    source_counts = np.diff(source_incidence.indptr).astype(np.float32)
    target_counts = np.bincount(target_incidence.indices, minlength=target_vocab_size).astype(np.float32)
    max_row_sizes = np.minimum(source_incidence @ target.sizes.astype(np.float32), target_vocab_size).astype(np.int64)
    boundaries = _partition_by_size(max_row_sizes, MAX_TABLE_ENTRIES // 4)
    parts, max_entries = [], MAX_TABLE_ENTRIES // (len(boundaries) - 1)
    for start, stop in pairwise(boundaries):
        part = source_incidence[start:stop] @ target_incidence
        row_counts = np.repeat(source_counts[start:stop], np.diff(part.indptr))
        column_counts = target_counts[part.indices]
        overlap = part.data / (np.minimum(row_counts, column_counts) + 1)
        part.data *= part.data * np.float32(1000) / ((row_counts + 1) * (column_counts + 1))
        part.data[overlap < 0.04] = 0
        if np.count_nonzero(part.data) > max_entries:
            part.data[part.data <= np.partition(part.data, -max_entries)[-max_entries]] = 0
        part.eliminate_zeros()
        parts.append(part.copy())  # the copy releases the unpruned buffers
    return sparse.csr_array(sparse.vstack(parts, format="csr"), dtype=np.float32)


def count_tokens(sentences: RaggedTokens, vocab_size: int) -> sparse.csr_array:
    """Return the matrix [sentence, token id] of occurrence counts."""
    arrays = np.ones(len(sentences.tokens), np.float32), sentences.tokens, sentences.offsets.astype(np.int32)
    matrix = sparse.csr_array(arrays, shape=(len(sentences), vocab_size)).tocsc()  # sorts in linear time
    matrix.sum_duplicates()
    return matrix.tocsr()


def _build_incidence_matrix(sentences: RaggedTokens, vocab_size: int) -> sparse.csr_array:
    """Return a matrix [sentence, word] that is 1 where the sentence contains the word."""
    matrix = count_tokens(sentences, vocab_size)
    matrix.data[:] = 1
    return matrix


def _partition_by_size(sizes: np.ndarray, limit: int) -> list[int]:
    """Return the boundaries of consecutive ranges whose `sizes` sum to about `limit`."""
    range_indices = np.cumsum(sizes) // (limit + 1)
    return [0, *(np.flatnonzero(np.diff(range_indices)) + 1).tolist(), len(sizes)]


def _generate_blocks(
    table: sparse.csr_array, source: RaggedTokens, target: RaggedTokens, source_tags: np.ndarray | None
) -> Iterator[_Block]:
    source_vocab_size, target_vocab_size = table.shape
    row_offsets = np.append(table.indptr, table.nnz).astype(np.int64)  # with an empty row for unknown words
    columns = table.indices.astype(np.int32, copy=False)
    for start, stop in pairwise(_partition_by_size(source.sizes * target.sizes, MAX_BLOCK_CELLS)):
        sources, targets = source.slice_rows(start, stop), target.slice_rows(start, stop)
        cell_offsets = compute_offsets(np.repeat(targets.sizes, sources.sizes))
        occurrences = sparse.csr_array(
            (cell_offsets[:-1], np.minimum(sources.tokens, source_vocab_size), sources.offsets),
            shape=(len(sources), source_vocab_size + 1),
        ).tocsc()
        cell_entries = np.empty(cell_offsets[-1], np.uint32)
        locate_cells(
            occurrences.indptr.astype(np.int64),
            occurrences.indices.astype(np.int64),
            occurrences.data,
            np.minimum(targets.tokens, target_vocab_size, dtype=np.int32),
            targets.offsets,
            row_offsets,
            columns,
            np.zeros(target_vocab_size + 1, np.uint32),
            cell_entries,
        )
        tags = None if source_tags is None else source_tags[source.offsets[start] : source.offsets[stop]]
        yield _Block(sources, targets, tags, cell_entries)


def _compute_expectations(
    aligner: Aligner, blocks: Iterable[_Block]
) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Return the arrays of the `Alignment`, and the expected link counts for `table.data` and for `distortion`."""
    lexical_weights = np.concatenate([np.zeros(1, np.float32), aligner.table.data])
    lexical_weights += LEXICAL_SMOOTHING
    distortion = aligner.distortion.reshape(-1, POSITION_BUCKETS)
    model = lexical_weights, distortion, aligner.jumps
    counts = np.zeros_like(lexical_weights), np.zeros(distortion.shape)
    word_tags = np.append(aligner.word_tags, 0)
    parts = []
    for source, target, source_tags, cell_entries in blocks:
        tags = word_tags.take(source.tokens, mode="clip") if source_tags is None else source_tags
        tags = np.where(tags < len(aligner.distortion), tags, 0).astype(np.int32)
        outputs = (
            np.full(len(target.tokens), -1, np.int32),
            np.zeros(len(target.tokens), np.float32),
            np.full(len(source.tokens), -1, np.int32),
            np.zeros(len(source.tokens), np.float32),
            np.zeros(len(source), np.float32),
        )
        max_length = max(source.sizes.max(initial=0), target.sizes.max(initial=0))
        scratch = (
            np.empty((4, (source.sizes * target.sizes).max(initial=0)), np.float32),
            np.empty((3, max_length + 2 * MAX_JUMP), np.float32),
            np.empty(max_length, np.uint32),
        )
        run_expectation_step(cell_entries, source.offsets, target.offsets, tags, *model, *counts, *outputs, *scratch)
        parts.append(outputs)
    arrays = list(map(np.concatenate, zip(*parts, strict=True)))
    return arrays, counts[0][1:], counts[1].reshape(aligner.distortion.shape)


def _estimate_distortion(counts: np.ndarray) -> np.ndarray:
    """Smooth each tag's distribution towards that of all tags, and that towards the marginal over target buckets."""
    pooled = counts.sum(0)
    marginal = (pooled.sum(0) + 1) / (pooled.sum() + POSITION_BUCKETS)
    pooled = (pooled + 50 * marginal) / (pooled.sum(1, keepdims=True) + 50)
    by_tag = (counts + 50 * pooled) / (counts.sum(2, keepdims=True) + 50)
    # The square root, because both directions apply the weight and their posteriors are multiplied.
    return ((by_tag / marginal) ** 0.5).astype(np.float32)


def _estimate_jumps(positions: np.ndarray, posteriors: np.ndarray, sentences: RaggedTokens) -> np.ndarray:
    """Return the distribution of the difference between the `positions` of consecutive linked tokens.

    Half of the mass goes to the uniform jump. Otherwise the two directions would reinforce each other's early errors.
    """
    linked = np.flatnonzero(posteriors[:1_000_000] > 0.5)
    jumps = np.diff(positions[linked])[np.diff(sentences.get_row_indices()[linked]) == 0]
    short_counts = np.bincount(jumps[np.abs(jumps) <= MAX_JUMP] + MAX_JUMP, minlength=2 * MAX_JUMP + 1)
    counts = np.append(short_counts + 1, 2 * len(jumps) - short_counts.sum() + 20)
    return (counts / counts.sum()).astype(np.float32)
