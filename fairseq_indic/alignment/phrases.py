"""Phrase extraction (Koehn et al. 2003): the pairs of word ranges that are linked to each other and to nothing else."""

import numpy as np

from fairseq_indic.alignment.aligner import Alignment
from fairseq_indic.jit import compile_kernel

_MIN_POSTERIOR = 0.4  # of a link, in either direction


def extract_phrase_pairs(alignment: Alignment, max_source_words: int) -> np.ndarray:
    """Return the consistent phrase pairs whose end words are linked, as are at least half of the words of each side.

    Returns:
        An array [phrase, (source start, source end, target start, target end)] of indices into the tokens of
        `alignment`, in ascending order of the source range. Ends are exclusive.
    """
    links = alignment.get_forward_links(_MIN_POSTERIOR), alignment.get_reverse_links(_MIN_POSTERIOR)
    sources, targets = map(np.concatenate, zip(*links, strict=True))
    source_extents = _compute_link_extents(sources, targets, len(alignment.source.tokens))
    target_extents = _compute_link_extents(targets, sources, len(alignment.target.tokens))
    phrases = _find_consistent_ranges(alignment.source.offsets, source_extents, target_extents, max_source_words)
    return np.array(phrases, np.int64).reshape(-1, 4)


def _compute_link_extents(words: np.ndarray, linked_words: np.ndarray, word_count: int) -> np.ndarray:
    """Return [word, (first, last)], the extremes of the words that each is linked to. `last` is -1 without a link."""
    extents = np.tile([np.iinfo(np.int64).max, -1], (word_count, 1))
    np.minimum.at(extents[:, 0], words, linked_words)
    np.maximum.at(extents[:, 1], words, linked_words)
    return extents


@compile_kernel()
def _find_consistent_ranges(
    offsets: np.ndarray, source_extents: np.ndarray, target_extents: np.ndarray, max_source_words: int
) -> list[int]:
    bounds = []
    for sentence in range(len(offsets) - 1):
        for start in range(offsets[sentence], offsets[sentence + 1]):
            first_target, last_target, linked_sources = source_extents[start, 0], source_extents[start, 1], 0
            if last_target < 0:
                continue
            for last in range(start, min(start + max_source_words, offsets[sentence + 1])):
                if source_extents[last, 1] < 0:
                    continue
                linked_sources += 1
                first_target = min(first_target, source_extents[last, 0])
                last_target = max(last_target, source_extents[last, 1])
                linked_targets, is_consistent = 0, True
                for target in range(first_target, last_target + 1):
                    linked_targets += target_extents[target, 1] >= 0
                    is_consistent &= start <= target_extents[target, 0] and target_extents[target, 1] <= last
                is_dense = 2 * linked_sources > last - start and 2 * linked_targets > last_target - first_target
                if is_consistent and is_dense:
                    bounds.extend([start, last + 1, first_target, last_target + 1])
    return bounds
