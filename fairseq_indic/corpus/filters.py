"""Corpus filtering: one FilterReason for each input pair. The filters are vectorized over sentence features."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from fairseq_indic.corpus.deduplication import ExcludedSentenceIndex, SentenceIds
from fairseq_indic.corpus.drift import find_shifted_ranges
from fairseq_indic.corpus.scanning import PairSpool
from fairseq_indic.corpus.settings import CleanSettings, SplitSettings
from fairseq_indic.corpus.splitting import assign_splits
from fairseq_indic.errors import UserError
from fairseq_indic.io.progress import track_progress
from fairseq_indic.languages import Direction, format_language_names

logger = logging.getLogger(__name__)

_LENGTH_SMOOTHING = 8  # added to both lengths, because a short phrase often has a much longer correct translation
_BATCH_PAIRS = 20_000
_ALIGNMENT_SAMPLE_PAIRS = 200_000
_CONSECUTIVE_SAMPLE_PAIRS = 50  # the misalignment filter takes its negative examples from adjacent pairs
_MIN_DETECTION_CONFIDENCE = 0.9
_MIN_DETECTION_WORDS = 3  # a name or a single term is valid in many languages


class FilterReason(IntEnum):
    """Why a pair is removed. Cleaning applies the filters in this order, and records the first match."""

    NONE = 0
    MALFORMED = 1
    EMPTY = 2
    OVERLONG = 3
    UNTRANSLATED = 4
    WRONG_SCRIPT = 5
    LENGTH_RATIO = 6
    OVERLAP = 7
    DUPLICATE = 8
    WRONG_LANGUAGE = 9
    MISALIGNED = 10
    REPLICA = 11
    # Only for model output, in back-translation.
    EMPTY_OUTPUT = 12
    OVERLONG_OUTPUT = 13
    WRONG_SCRIPT_OUTPUT = 14
    REPETITION = 15
    ROUND_TRIP = 16
    FAILED_CHECK = 17

    @property
    def label(self) -> str:
        """The name in removed.tsv, in reports and in --keep."""
        return self.name.lower().replace("_", "-")


def select_filter_reasons(masks: dict[FilterReason, np.ndarray], keep: Collection[str]) -> np.ndarray:
    """Return, for each row, the first reason in `masks` that matches. `keep` has the labels of disabled filters."""
    enabled = {reason: mask for reason, mask in masks.items() if reason.label.removesuffix("-output") not in keep}
    return np.select(list(enabled.values()), list(map(np.uint8, enabled)), np.uint8(FilterReason.NONE))


def count_filter_reasons(reasons: np.ndarray, order: Iterable[FilterReason] = FilterReason) -> dict[str, int]:
    """Return the nonzero counts of removed rows in `reasons`, by label and in `order`."""
    counts = np.bincount(reasons, minlength=len(FilterReason)).tolist()
    return {reason.label: counts[reason] for reason in order if reason and counts[reason]}


def is_empty(features: np.ndarray) -> np.ndarray:
    """Mask the sentences that have only white space and punctuation."""
    return features["key"] == 0


def is_overlong(features: np.ndarray, settings: CleanSettings) -> np.ndarray:
    """Mask the sentences that exceed `settings.max_words` or `settings.max_characters`."""
    return (features["words"] > settings.max_words) | (features["characters"] > settings.max_characters)


def is_untranslated(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Mask the pairs with identical sides, except for numbers and for single words in a script of both languages."""
    is_shared_word = (source["words"] == 1) & ~source["wrong_script"] & ~target["wrong_script"]
    return (source["key"] == target["key"]) & source["has_letters"] & ~is_shared_word


def exceeds_length_ratio(
    source: np.ndarray, target: np.ndarray, reference_mask: np.ndarray, max_ratio: float
) -> np.ndarray:
    """Mask the pairs whose character length ratio exceeds `max_ratio`, relative to the median in `reference_mask`."""
    if not reference_mask.any():
        return np.zeros(len(source), bool)
    source_lengths, target_lengths = (features["characters"].astype(np.float32) for features in (source, target))
    scale = np.exp(np.median(np.log(target_lengths[reference_mask] / source_lengths[reference_mask])) / 2)
    ratios = (target_lengths / scale + _LENGTH_SMOOTHING) / (source_lengths * scale + _LENGTH_SMOOTHING)
    return (ratios > max_ratio) | (ratios < 1 / max_ratio)


def find_misaligned(spool: PairSpool, mask: np.ndarray) -> np.ndarray:
    """Train the misalignment filter on a sample of the pairs in `mask`, then classify each of them in batches."""
    from fairseq_indic.alignment.misalignment import MisalignmentFilter

    indices = np.flatnonzero(mask)
    if not len(indices):
        return np.zeros(0, bool)
    sample_mask = np.zeros(len(mask), bool)
    sample_mask[indices[sample_consecutive_indices(len(indices))]] = True
    classifier = MisalignmentFilter.learn(*next(spool.read_sentences(sample_mask, _ALIGNMENT_SAMPLE_PAIRS)))
    predictions = []
    with track_progress("Aligning", len(indices)) as advance:
        for sources, targets in spool.read_sentences(mask, _BATCH_PAIRS):
            predictions.append(classifier.find_misaligned(sources, targets))
            advance(len(sources))
    return np.concatenate(predictions)


def sample_consecutive_indices(pair_count: int) -> np.ndarray:
    """Return all indices below `pair_count` or, if they exceed the sample size, evenly spaced runs of them."""
    if pair_count <= _ALIGNMENT_SAMPLE_PAIRS:
        return np.arange(pair_count)
    run_count = _ALIGNMENT_SAMPLE_PAIRS // _CONSECUTIVE_SAMPLE_PAIRS
    return np.add.outer(np.arange(run_count) * pair_count // run_count, np.arange(_CONSECUTIVE_SAMPLE_PAIRS)).ravel()


def find_wrong_language(spool: PairSpool, mask: np.ndarray, direction: Direction) -> np.ndarray:
    """Return, for each pair in `mask`, whether a side is confidently detected as another language.

    This catches languages that share a script, such as Marathi in a Hindi corpus.
    """
    from fairseq_indic.detection.detector import detect, detectable_languages

    sides = [side for side in (0, 1) if direction[side] in detectable_languages()]
    if unsupported_codes := [code for code in direction if code not in detectable_languages()]:
        names = format_language_names(unsupported_codes)
        logger.warning("--remove-wrong-language cannot recognise %s, which is left unchecked.", names)
    wrong_mask = np.zeros(np.count_nonzero(mask), bool)
    wrong_counts: list[Counter[str]] = [Counter(), Counter()]
    offset = 0
    with track_progress("Checking languages", len(wrong_mask)) as advance:
        for batch in spool.read_sentences(mask, _BATCH_PAIRS):
            for side in sides:
                for index, (language, confidence) in enumerate(detect(batch[side])):
                    is_mismatch = language != direction[side] and confidence >= _MIN_DETECTION_CONFIDENCE
                    if is_mismatch and batch[side][index].count(" ") + 1 >= _MIN_DETECTION_WORDS:
                        wrong_mask[offset + index] = True
                        wrong_counts[side][language] += 1
            offset += len(batch[0])
            advance(len(batch[0]))
    for code, counts in zip(direction, wrong_counts, strict=True):
        if 2 * counts.total() > len(wrong_mask):
            detected_name = format_language_names([counts.most_common(1)[0][0]])
            raise UserError(
                f"Most of the {format_language_names([code])} side looks like {detected_name}. "
                "Check -s and -t, or omit --remove-wrong-language."
            )
    return wrong_mask


@dataclass(frozen=True)
class PairProvenance:
    """The corpus, direction and type of each spooled pair."""

    corpus_names: list[str]
    corpus_rows: list[slice]
    directions: list[Direction]
    direction_indices: np.ndarray  # [pair], into `directions`
    synthetic_mask: np.ndarray  # [pair]

    def get_direction_mask(self, direction: Direction) -> np.ndarray:
        return self.direction_indices == self.directions.index(direction)


class CorpusFilter:
    """Fills `reasons`. Call `apply_feature_filters`, then `deduplicate_pairs`, then optionally `hold_out_pairs`."""

    def __init__(self, spool: PairSpool, provenance: PairProvenance, settings: CleanSettings) -> None:
        self._spool, self._provenance, self._settings = spool, provenance, settings
        self.reasons = np.zeros(spool.pair_count, np.uint8)
        self.ambiguous_sentence_counts = np.zeros(2, int)  # sources and targets with several translations

    @property
    def kept_mask(self) -> np.ndarray:
        return self.reasons == FilterReason.NONE

    def remove_pairs(self, reason: FilterReason, mask: np.ndarray) -> None:
        """Assign `reason` to the remaining pairs in `mask`, unless --keep disables that filter."""
        if reason.label not in self._settings.keep:
            self.reasons[mask & self.kept_mask] = reason

    def _remove_subset(self, reason: FilterReason, candidate_mask: np.ndarray, subset_mask: np.ndarray) -> None:
        """`subset_mask` has an element for each pair in `candidate_mask`. --keep does not apply."""
        self.reasons[np.flatnonzero(candidate_mask)[subset_mask]] = reason

    def remove_shifted_ranges(self, source: np.ndarray, target: np.ndarray) -> None:
        """Remove and report the ranges in which the `source` and `target` features show that the sides are shifted."""
        if FilterReason.MISALIGNED.label in self._settings.keep:
            return
        mask = np.zeros(len(self.reasons), bool)
        for name, rows in zip(self._provenance.corpus_names, self._provenance.corpus_rows, strict=True):
            if ranges := find_shifted_ranges(source["characters"][rows], target["characters"][rows]):
                for shifted in ranges:
                    mask[rows][shifted.start : shifted.stop] = True
                lines = self._spool.get_line_numbers()[rows]
                logger.warning(
                    "%s loses its alignment at about lines %s: each is paired with another line's translation. Those "
                    "%s pairs are removed. Correct the first missing or extra line, or realign the two sides with "
                    "`fairseq-indic mine`.",
                    name,
                    ", ".join(f"{lines[shifted[0]]:,} to {lines[shifted[-1]]:,}" for shifted in ranges[:10]),
                    f"{mask[rows].sum():,}",
                )
        self.remove_pairs(FilterReason.MISALIGNED, mask)

    def apply_feature_filters(self, source: np.ndarray, target: np.ndarray, excluded: ExcludedSentenceIndex) -> None:
        """Filter by the `source` and `target` features, and by overlap with the `excluded` sentences."""
        settings, provenance = self._settings, self._provenance
        self.remove_pairs(FilterReason.EMPTY, is_empty(source) | is_empty(target))
        self.remove_pairs(FilterReason.OVERLONG, is_overlong(source, settings) | is_overlong(target, settings))
        self.remove_pairs(FilterReason.UNTRANSLATED, is_untranslated(source, target))
        self.remove_pairs(FilterReason.WRONG_SCRIPT, source["wrong_script"] | target["wrong_script"])
        kept_mask = self.kept_mask
        ratio_masks = [
            exceeds_length_ratio(source[rows], target[rows], kept_mask[rows], settings.max_ratio)
            for rows in provenance.corpus_rows
        ]
        self.remove_pairs(FilterReason.LENGTH_RATIO, np.concatenate(ratio_masks))
        overlap_mask = excluded.contains_keys(source["key"], 0) | excluded.contains_keys(target["key"], 1)
        self.remove_pairs(FilterReason.OVERLAP, overlap_mask)
        # Even with --keep overlap, because monolingual text often contains benchmark sentences.
        self.reasons[overlap_mask & self.kept_mask & provenance.synthetic_mask] = FilterReason.OVERLAP

    def deduplicate_pairs(self, ids: SentenceIds, direction: Direction) -> None:
        """Apply --replicas and the opt-in filters within `direction`: other languages' translations are no replicas."""
        rule, direction_mask = self._settings.replicas, self._provenance.get_direction_mask(direction)
        synthetic_mask = direction_mask & self._provenance.synthetic_mask
        real_mask = direction_mask & ~synthetic_mask
        if rule != "keep":
            for mask in (real_mask & self.kept_mask, synthetic_mask & self.kept_mask):
                self._remove_subset(FilterReason.DUPLICATE, mask, ids[mask].find_duplicates())
        # These two filters run first, so that a rule that keeps one translation does not select a wrong one.
        if self._settings.remove_wrong_language:
            mask = direction_mask & self.kept_mask
            self._remove_subset(FilterReason.WRONG_LANGUAGE, mask, find_wrong_language(self._spool, mask, direction))
        if self._settings.remove_misaligned:
            mask = direction_mask & self.kept_mask
            self._remove_subset(FilterReason.MISALIGNED, mask, find_misaligned(self._spool, mask))
        if rule != "keep" and synthetic_mask.any():
            mask = synthetic_mask & self.kept_mask
            self._remove_subset(FilterReason.REPLICA, mask, ids[mask].overlaps_with(ids[real_mask & self.kept_mask]))
        mask = direction_mask & self.kept_mask
        kept_ids = ids[mask]
        self.ambiguous_sentence_counts += kept_ids.count_ambiguous_sentences()
        if rule == "first":
            self._remove_subset(FilterReason.REPLICA, mask, kept_ids.find_later_replicas())
        elif rule == "drop":
            self._remove_subset(FilterReason.REPLICA, mask, kept_ids.find_replicas())

    def hold_out_pairs(
        self, ids: SentenceIds, settings: SplitSettings, supplied_splits: Collection[str], trained_mask: np.ndarray
    ) -> np.ndarray:
        """Return each pair's index in SPLITS. Only real pairs are held out; overlapping synthetic pairs are removed.

        Nor are the pairs in `trained_mask`, which a base model was trained on, unless a direction has no others.
        """
        provenance = self._provenance
        synthetic_mask = self.kept_mask & provenance.synthetic_mask
        real_mask = self.kept_mask & ~synthetic_mask
        if not real_mask.any() and (settings.ratio or "valid" not in supplied_splits):
            raise UserError("Synthetic pairs are never held out. Add real pairs with --train, or give --valid.")
        splits = np.zeros(len(real_mask), np.uint8)
        if (trained_mask & real_mask).any():
            real_mask = self._exclude_trained_groups(ids, real_mask, trained_mask)
        direction_indices = provenance.direction_indices[real_mask]
        splits[real_mask] = assign_splits(ids[real_mask], settings, supplied_splits, direction_indices)
        if synthetic_mask.any():
            overlap_mask = ids[synthetic_mask].overlaps_with(ids[splits > 0], across_sides=True)
            self._remove_subset(FilterReason.OVERLAP, synthetic_mask, overlap_mask)
        return splits

    def _exclude_trained_groups(self, ids: SentenceIds, mask: np.ndarray, trained_mask: np.ndarray) -> np.ndarray:
        """Narrow `mask` to the pairs that no shared sentences connect to `trained_mask`, if enough of them remain."""
        groups, directions = ids[mask].find_connected_components(), self._provenance.direction_indices[mask]
        is_new = ~np.isin(groups, groups[trained_mask[mask]])
        if any(len(np.unique(groups[is_new & (directions == index)])) < 2 for index in np.unique(directions)):
            return mask
        new_mask = mask.copy()
        new_mask[mask] = is_new
        return new_mask
