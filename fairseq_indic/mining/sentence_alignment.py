"""Monotonic sentence alignment of two documents, by sentence length and lexical evidence.

As in Moore (2002), beads are scored by IBM model 1 and selected by their posterior probability. The search is
limited to a band around a chain of anchors, so time and memory are linear in the documents' length.
"""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from fairseq_indic.alignment.aligner import count_tokens
from fairseq_indic.mining.kernels import BEAD_SIZES, compute_posteriors, score_band
from fairseq_indic.mining.lexicon import TermCorpus, TermModel
from fairseq_indic.ragged import RaggedTokens, compute_offsets, expand_ranges

BEAD_DTYPE = np.dtype([("source", np.int64), ("target", np.int64), ("kind", np.int8), ("probability", np.float32)])
MIN_BAND_RADIUS = 20
MAX_BAND_RADIUS = 300
_MAX_ANCHOR_COUNT = 20  # occurrences of a term that may place an anchor
_LEXICAL_WEIGHT = 0.5  # the mean of the two directions
_LENGTH_SMOOTHING = 8  # characters
_DENSITY_WINDOW = 20  # beads
_MIN_DENSITY = 0.55
_BEAD_PRIORS = np.array([0.7, 0.02, 0.02, 0.13, 0.13])  # in the order of BEAD_SIZES


@dataclass(frozen=True)
class LengthModel:
    """The logarithm of the length ratio: Student's t for translations, and normal for unrelated sentences."""

    mean: float
    scale: float
    unrelated_scale: float

    @classmethod
    def from_pairs(cls, source: TermCorpus, target: TermCorpus, pairs: np.ndarray) -> Self:
        """Fit to the sentence `pairs` of an earlier pass, or to the whole text if there are few."""
        source_logs, target_logs = (np.log(side.lengths + _LENGTH_SMOOTHING) for side in (source, target))
        unrelated_scale = max(float(np.sqrt(source_logs.var() + target_logs.var())), 0.4)
        if len(pairs) < 30:
            return cls(float(target_logs.mean() - source_logs.mean()), 0.16, unrelated_scale)
        ratios = target_logs[pairs[:, 1]] - source_logs[pairs[:, 0]]
        mean = float(np.median(ratios))
        return cls(mean, max(1.4 * float(np.median(np.abs(ratios - mean))), 0.07), unrelated_scale)

    def score_lengths(self, source_lengths: np.ndarray, target_lengths: np.ndarray, kind: int) -> np.ndarray:
        """Return the log-likelihood ratios of beads of `BEAD_SIZES[kind]` with these total lengths."""
        deviations = np.log((target_lengths + _LENGTH_SMOOTHING) / (source_lengths + _LENGTH_SMOOTHING)) - self.mean
        unrelated = (deviations - (0.0, -0.65, 0.65)[kind]) / self.unrelated_scale  # two sentences are twice as long
        translated = -2.5 * np.log1p((deviations / self.scale) ** 2 / 4)  # 4 degrees of freedom
        return translated + 0.5 * np.minimum(unrelated**2, 4) + float(np.log(0.94 * self.unrelated_scale / self.scale))


@dataclass(frozen=True)
class SentenceAligner:
    source: TermCorpus
    target: TermCorpus
    forward: TermModel
    reverse: TermModel
    lengths: LengthModel
    anchor_weights: sparse.csr_array  # [source term, target term] for rare terms only

    @classmethod
    def from_links(cls, source: TermCorpus, target: TermCorpus, links: sparse.csr_array, pairs: np.ndarray) -> Self:
        """Build the models from the term `links` and from the sentence `pairs` of an earlier pass."""
        source_counts, target_counts = source.counts, target.counts
        forward = TermModel.from_links(links, source_counts, target_counts)
        reverse = TermModel.from_links(sparse.csr_array(links.T), target_counts, source_counts)
        source_scales, target_scales = (
            sparse.diags_array((counts <= _MAX_ANCHOR_COUNT) / np.sqrt(counts))
            for counts in (source_counts, target_counts)
        )
        anchor_weights = sparse.csr_array(source_scales @ links @ target_scales)
        return cls(source, target, forward, reverse, LengthModel.from_pairs(source, target, pairs), anchor_weights)

    def align(self, source_rows: range, target_rows: range) -> np.ndarray:
        """Align two documents, given as ranges of sentence indices.

        Returns:
            The beads with a posterior above 0.5, which cannot conflict, in order. Each has the index of its first
            source and target sentence, and its `kind`, an index into `BEAD_SIZES`.
        """
        sources = self.source.sentences.slice_rows(source_rows.start, source_rows.stop)
        targets = self.target.sentences.slice_rows(target_rows.start, target_rows.stop)
        starts, stops = _compute_band(self._find_anchors(sources, targets), len(sources), len(targets))
        rows, columns = expand_ranges(starts, stops - starts)
        scores = _LEXICAL_WEIGHT * self._score_terms(sources, targets, starts, stops, rows, columns)
        source_ends = compute_offsets(self.source.lengths[source_rows.start : source_rows.stop]).astype(np.float64)
        target_ends = compute_offsets(self.target.lengths[target_rows.start : target_rows.stop]).astype(np.float64)
        log_priors = np.log(_BEAD_PRIORS)
        for kind, (source_size, target_size) in enumerate(BEAD_SIZES[:3]):
            source_lengths = _sum_windows(source_ends, source_size)[rows]
            target_lengths = _sum_windows(target_ends, target_size)[columns]
            scores[:, kind] += self.lengths.score_lengths(source_lengths, target_lengths, kind) + log_priors[kind]
        posteriors = compute_posteriors(starts, stops, compute_offsets(stops - starts), scores, log_priors[3:])

        nodes, kinds = np.nonzero(posteriors > 0.5)
        beads = np.empty(len(nodes), BEAD_DTYPE)
        beads["source"] = source_rows.start + rows[nodes] - BEAD_SIZES[kinds, 0]
        beads["target"] = target_rows.start + columns[nodes] - BEAD_SIZES[kinds, 1]
        beads["kind"], beads["probability"] = kinds, np.minimum(posteriors[nodes, kinds], 1)
        return beads

    def _score_terms(
        self,
        sources: RaggedTokens,
        targets: RaggedTokens,
        starts: np.ndarray,
        stops: np.ndarray,
        rows: np.ndarray,
        columns: np.ndarray,
    ) -> np.ndarray:
        """Return [node, 3] the sum of both directions' log-likelihood ratios for each bead that ends at a node."""
        all_columns = np.arange(len(targets) + 1)
        transposed_band = stops.searchsorted(all_columns, "right"), starts.searchsorted(all_columns, "right")
        forward = _score_direction(self.forward, sources, targets, starts, stops)
        transposed = _score_direction(self.reverse, targets, sources, *transposed_band)
        transposed_offsets = compute_offsets(transposed_band[1] - transposed_band[0])
        transposed_nodes = (transposed_offsets[:-1] - transposed_band[0])[columns] + rows
        reverse = transposed[transposed_nodes]
        # A bead that leaves the band reads a wrong predecessor here, but `compute_posteriors` never uses its score.
        previous_source, previous_target = transposed[transposed_nodes - 1, 0], np.roll(forward[:, 0], 1)
        one_to_one = forward[:, 0] + reverse[:, 0]
        two_to_one = forward[:, 1] + reverse[:, 0] + previous_source
        one_to_two = forward[:, 0] + previous_target + reverse[:, 1]
        return np.stack([one_to_one, two_to_one, one_to_two], axis=1)

    def _find_anchors(self, sources: RaggedTokens, targets: RaggedTokens) -> np.ndarray:
        """Return [anchor, 2] the longest increasing chain of sentence pairs that share rare terms."""
        if min(len(sources), len(targets)) <= 2 * MIN_BAND_RADIUS:
            return np.empty((0, 2), np.int64)
        source_matrix = count_tokens(sources, len(self.source.terms))
        similarities = source_matrix @ self.anchor_weights @ count_tokens(targets, len(self.target.terms)).T
        rows = np.flatnonzero(similarities.max(axis=1).toarray() > 0.3)
        columns = similarities.argmax(axis=1)[rows]
        chain = _find_increasing_subsequence(columns.tolist())
        anchors = np.stack([rows[chain], columns[chain]], axis=1)
        # A chance match can join the chain wherever true anchors are absent, but not on the diagonal of a neighbor.
        steps = np.diff(anchors, axis=0)
        is_consistent = np.abs(steps[:, 0] - steps[:, 1]) <= 1 + np.sqrt(steps.min(1, initial=10_000))
        return anchors[1:-1][is_consistent[:-1] & is_consistent[1:]]


def remove_chance_beads(beads: np.ndarray, source_rows: range, target_rows: range) -> np.ndarray:
    """Return the `beads` of two documents that are in a densely aligned region."""
    beads = beads[_compute_densities(beads, source_rows, target_rows) >= _MIN_DENSITY]
    # Between long unrelated documents, sentence lengths match by chance over a window or two.
    return beads if len(beads) >= min(len(source_rows) / 4, len(target_rows) / 4, 4 * _DENSITY_WINDOW) else beads[:0]


def _compute_densities(beads: np.ndarray, source_rows: range, target_rows: range) -> np.ndarray:
    """Return the expected share of aligned sentences around each bead, on the side of it where that is higher.

    Even unrelated text has a best alignment, but it is sparse and uncertain.
    """
    sizes = BEAD_SIZES[beads["kind"]].sum(1)
    starts = beads["source"] + beads["target"]  # counting the sentences of both sides
    expected_counts = np.cumsum(np.r_[0, sizes * beads["probability"]])
    indices, densities = np.arange(len(beads)), []
    if len(beads) < _DENSITY_WINDOW:
        return np.full(len(beads), expected_counts[-1] / (2 * min(len(source_rows), len(target_rows))))
    for offset in (0, 1 - _DENSITY_WINDOW):
        first = (indices + offset).clip(0, len(beads) - _DENSITY_WINDOW)
        stop = first + _DENSITY_WINDOW
        spans = starts[stop - 1] + sizes[stop - 1] - starts[first]
        densities.append((expected_counts[stop] - expected_counts[first]) / spans)
    return np.maximum(*densities)


def _score_direction(
    model: TermModel, inputs: RaggedTokens, outputs: RaggedTokens, starts: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    weights = model.weights.indptr, model.weights.indices, model.weights.data
    arrays = inputs.tokens, inputs.offsets, outputs.tokens, outputs.offsets
    return score_band(starts, stops, *arrays, weights, model.null_weights)


def _sum_windows(cumulative_sums: np.ndarray, size: int) -> np.ndarray:
    """Return the sum of the `size` values that precede each position."""
    previous = cumulative_sums[np.maximum(np.arange(len(cumulative_sums)) - size, 0)]
    return (cumulative_sums - previous).astype(np.float32)


def _compute_band(anchors: np.ndarray, source_count: int, target_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's first and past-the-last column. The band is wider where `anchors` are far apart."""
    points = np.concatenate([[(0, 0)], anchors + 1, [(source_count + 1, target_count)]])
    steps = np.diff(points, axis=0)
    radii = MIN_BAND_RADIUS + np.abs(steps[:, 0] - steps[:, 1]) + 2 * np.sqrt(steps.max(1))
    row_radii = np.minimum(radii, MAX_BAND_RADIUS).repeat(steps[:, 0])
    centers = np.interp(np.arange(source_count + 2), points[:, 0], points[:, 1])
    starts = np.minimum.accumulate((centers[:-1] - row_radii)[::-1])[::-1]
    stops = np.maximum.accumulate(centers[1:] + row_radii)
    return starts.clip(0).astype(np.int64), stops.clip(max=target_count).astype(np.int64) + 1


def _find_increasing_subsequence(values: list[int]) -> list[int]:
    """Return the indices of a longest strictly increasing subsequence of `values`."""
    tail_values: list[int] = []
    tail_indices: list[int] = [-1]
    predecessors = []
    for index, value in enumerate(values):
        length = bisect_left(tail_values, value)
        predecessors.append(tail_indices[length])
        tail_values[length : length + 1], tail_indices[length + 1 : length + 2] = [value], [index]
    chain, index = [], tail_indices[-1]
    while index >= 0:
        chain.append(index)
        index = predecessors[index]
    return chain[::-1]
