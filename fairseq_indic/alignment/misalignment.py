"""The filter for sentence pairs that are not translations of each other.

An aligner finds links in any pair that it was trained on, so pairs are scored by cross-validation. Synthetic negatives
give the score distribution of misaligned pairs, and from it their fraction of the corpus and the threshold. There are
two kinds: shuffled pairs, and pairs shifted by one line, which score higher because neighbours share a topic.
"""

import logging
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import nnls

from fairseq_indic.alignment.aligner import Aligner, train_aligner
from fairseq_indic.alignment.tokenized_text import TokenizedText, tokenize_pairs
from fairseq_indic.ragged import RaggedTokens, select_evenly_spaced

logger = logging.getLogger(__name__)

STEM_LENGTH = 5  # in characters, so that the inflected forms of a word share their counts
MIN_PAIRS = 200
MAX_MISALIGNED_FRACTION = 0.6
_CALIBRATION_PAIRS = 20_000


@dataclass(frozen=True)
class _FoldScorer:
    aligner: Aligner
    source_known_mask: np.ndarray  # [stem id] whether the aligner was trained on the stem
    target_known_mask: np.ndarray

    def score(self, source: RaggedTokens, target: RaggedTokens) -> np.ndarray:
        """Return each pair's length-normalized log-likelihood ratio over known stems, or NaN if a side has none."""
        source = source.filter_tokens(self.source_known_mask[source.tokens])
        target = target.filter_tokens(self.target_known_mask[target.tokens])
        ratios = self.aligner.align(source, target).log_likelihood_ratios
        scores = ratios / np.sqrt(np.maximum(source.sizes + target.sizes, 1))
        return np.where(np.minimum(source.sizes, target.sizes) > 0, scores, np.nan)


@dataclass(frozen=True)
class MisalignmentFilter:
    source_stem_ids: dict[str, int]
    target_stem_ids: dict[str, int]
    scorers: list[_FoldScorer]  # scorer k was trained without fold k
    threshold: float

    @classmethod
    def learn(cls, sources: Sequence[str], targets: Sequence[str]) -> Self:
        """Train on the raw `sources` and `targets` to be filtered, or on a sample, ideally of consecutive pairs."""
        texts = tokenize_pairs(sources, targets)
        stem_ids = [_build_stem_ids(text) for text in texts]
        source, target = map(_encode_stems, texts, stem_ids)
        fold_count = 2 if len(sources) > 20_000 else 5
        folds = _assign_folds(sources, fold_count)
        scorers, scores = [], []
        for fold in range(fold_count):
            train_rows = np.flatnonzero(folds != fold)
            sides = source.take(train_rows), target.take(train_rows)
            known_masks = (
                np.bincount(side.tokens, minlength=len(ids) + 1) > 0 for side, ids in zip(sides, stem_ids, strict=True)
            )
            scorers.append(scorer := _FoldScorer(train_aligner(*sides)[0], *known_masks))
            held_out = np.flatnonzero(folds == fold)
            held_out = held_out[select_evenly_spaced(len(held_out), _CALIBRATION_PAIRS // fold_count)]
            held_out = np.random.default_rng(fold).permutation(held_out)
            target_rows = held_out, np.roll(held_out, 1), (held_out + 1) % max(len(target), 1)
            scores.append([scorer.score(source.take(held_out), target.take(rows)) for rows in target_rows])
        return cls(stem_ids[0], stem_ids[1], scorers, _estimate_threshold(*np.concatenate(scores, axis=1)))

    def score_pairs(self, sources: Sequence[str], targets: Sequence[str]) -> np.ndarray:
        """Return scores that are higher for true translations, and NaN if a side is overlong or has no known word."""
        texts = tokenize_pairs(sources, targets)
        source, target = map(_encode_stems, texts, (self.source_stem_ids, self.target_stem_ids))
        folds = _assign_folds(sources, len(self.scorers))
        scores = np.empty(len(sources))
        for fold, scorer in enumerate(self.scorers):
            rows = np.flatnonzero(folds == fold)
            scores[rows] = scorer.score(source.take(rows), target.take(rows))
        return scores

    def find_misaligned(self, sources: Sequence[str], targets: Sequence[str]) -> np.ndarray:
        """Return a mask of the pairs of `sources` and `targets` to remove. A pair whose score is NaN is kept."""
        return self.score_pairs(sources, targets) <= self.threshold


def _build_stem_ids(text: TokenizedText) -> dict[str, int]:
    return {stem: index for index, stem in enumerate(dict.fromkeys(word[:STEM_LENGTH] for word in text.vocabulary))}


def _encode_stems(text: TokenizedText, stem_ids: dict[str, int]) -> RaggedTokens:
    ids = np.array([stem_ids.get(word[:STEM_LENGTH], len(stem_ids)) for word in text.vocabulary], np.int32)
    return replace(text.sentences, tokens=ids[text.sentences.tokens])


def _assign_folds(sources: Sequence[str], fold_count: int) -> np.ndarray:
    """Assign folds by content hash, so that duplicates of a pair cannot leak into its training data."""
    return np.array([zlib.crc32(source.encode(errors="replace")) % fold_count for source in sources], np.int64)


def _estimate_threshold(actual: np.ndarray, shuffled: np.ndarray, shifted: np.ndarray) -> float:
    """Return the score below which a corpus pair is more probably misaligned than not, or -inf to keep all pairs."""
    actual, shuffled, shifted = (np.sort(scores[~np.isnan(scores)]) for scores in (actual, shuffled, shifted))
    if min(len(actual), len(shuffled), len(shifted)) < MIN_PAIRS:
        logger.warning("Kept every pair: finding misaligned ones needs %d pairs that have words in common.", MIN_PAIRS)
        return -math.inf
    # Shifted pairs are no negatives if the next line is often as good as the right one, as among sorted paraphrases.
    negatives = [shuffled, shifted] if _compute_cdf(actual, np.median(shifted)) < 0.3 else [shuffled]
    low_scores = np.quantile(negatives[-1], np.linspace(0.02, 0.3, 20))  # almost no true pair scores this low
    negative_cdfs = np.stack([_compute_cdf(scores, low_scores) for scores in negatives], 1)
    actual_cdf = _compute_cdf(actual, low_scores)
    fractions, residual = nnls(negative_cdfs, actual_cdf)
    # The shifted component removes more true pairs, so it must fit much better than the shuffled one alone.
    if (shuffled_fit := nnls(negative_cdfs[:, :1], actual_cdf))[1] < 2 * residual:
        fractions, negatives = shuffled_fit[0], negatives[:1]
    if fractions.sum() > MAX_MISALIGNED_FRACTION:
        logger.warning(
            "Kept every pair: most score no better than random pairs, so the misaligned ones cannot be identified. "
            "Check that the two sides are not shifted by a line."
        )
        return -math.inf
    true_positives = fractions @ [_compute_cdf(scores, actual) for scores in negatives]
    gain = true_positives - (_compute_cdf(actual, actual) - true_positives)
    return float(actual[gain.argmax()]) if gain.max() > 0 else -math.inf


def _compute_cdf(sorted_scores: np.ndarray, points: np.ndarray) -> np.ndarray:
    return sorted_scores.searchsorted(points, side="right") / len(sorted_scores)
