"""RIBES (Isozaki et al. 2010) as NTT's scorer 1.03.1 computes it, vectorized over sentences.

That scorer aligns a word by the shortest n-gram, ending or starting at it, that occurs once in each sentence. Trying
each n in turn takes cubic time on repetitive text. A suffix array gives the same alignment directly: the n-gram exists
exactly where a hypothesis suffix and a reference suffix share a longer prefix with each other than with any third.
"""

import numpy as np

from fairseq_indic.evaluation.ngrams import (
    Batch,
    ParallelTokens,
    compute_brevity_penalty,
    divide_or_zero,
    sort_into_groups,
)

RIBES_ALPHA, RIBES_BETA = 0.25, 0.10
_NO_UNIQUE_NGRAM = np.iinfo(np.int64).max


def compute_ribes_statistics(batch: Batch) -> np.ndarray:
    """Return each sentence's score against its best reference, and whether it has a reference."""
    lengths = batch.tokens.lengths
    hypotheses, *references = np.split(batch.tokens.ids, lengths.sum(1).cumsum()[:-1])
    scores = [
        _compute_sentence_ribes(ParallelTokens(np.concatenate([hypotheses, reference]), lengths[[0, text_index]]))
        for text_index, reference in enumerate(references, 1)
    ]
    return np.column_stack([np.max(scores, axis=0), batch.has_reference])


def _compute_sentence_ribes(tokens: ParallelTokens) -> np.ndarray:
    """Score each hypothesis against the single reference set in `tokens`."""
    hypothesis_lengths, reference_lengths = tokens.lengths
    sentence_indices, positions = _align_words(tokens)
    aligned_counts = np.bincount(sentence_indices, minlength=len(hypothesis_lengths))
    concordant_counts = _count_concordant_pairs(sentence_indices, positions, len(hypothesis_lengths))
    normalized_tau = divide_or_zero(concordant_counts, aligned_counts * (aligned_counts - 1) / 2)
    normalized_tau[(aligned_counts == 1) & (reference_lengths == 1)] = 1
    precision = divide_or_zero(aligned_counts, hypothesis_lengths)
    brevity_penalty = compute_brevity_penalty(hypothesis_lengths, reference_lengths)
    return normalized_tau * precision**RIBES_ALPHA * brevity_penalty**RIBES_BETA


def _align_words(tokens: ParallelTokens) -> tuple[np.ndarray, np.ndarray]:
    """Return the sentence index and the reference position of each aligned hypothesis word, in hypothesis order."""
    text_indices, sentence_indices, remaining_counts = tokens.locate_tokens()
    positions = tokens.lengths[text_indices, sentence_indices] - 1 - remaining_counts
    # No two sentence pairs share a word id.
    word_ids = _rank_keys(sentence_indices * (tokens.ids.max(initial=0) + 1) + tokens.ids)[0]
    right_orders, right_matches = _find_shortest_unique_ngrams(word_ids, text_indices, remaining_counts)
    left_orders, left_matches = _find_shortest_unique_ngrams(word_ids[::-1], text_indices[::-1], positions[::-1])
    left_orders, left_matches = left_orders[::-1], len(word_ids) - 1 - left_matches[::-1]
    matches = np.where(left_orders <= right_orders, left_matches, right_matches)
    is_aligned = (text_indices == 0) & (np.minimum(left_orders, right_orders) < _NO_UNIQUE_NGRAM)
    return sentence_indices[is_aligned], positions[matches[is_aligned]]


def _rank_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the 1-based dense rank of each key, and the stable argsort of `keys`."""
    order, groups = sort_into_groups(keys)
    ranks = np.empty_like(groups)
    ranks[order] = groups + 1
    return ranks, order


def _find_shortest_unique_ngrams(
    word_ids: np.ndarray, text_indices: np.ndarray, remaining_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find the shortest n-gram that starts at each token and occurs once in each text.

    Returns:
        For each token, n (or `_NO_UNIQUE_NGRAM`) and the index of the occurrence in the other text.
    """
    suffix_array, lcp = _build_suffix_array(word_ids, remaining_counts)
    padded_lcp = np.concatenate([[0], lcp, [0]])
    neighbor_lcp = np.maximum(padded_lcp[:-2], padded_lcp[2:])
    first, second = suffix_array[:-1], suffix_array[1:]
    unique_pairs = np.flatnonzero((lcp > neighbor_lcp) & (text_indices[first] != text_indices[second]))
    first, second = first[unique_pairs], second[unique_pairs]
    orders, matches = np.full(len(word_ids), _NO_UNIQUE_NGRAM), np.zeros(len(word_ids), np.int64)
    orders[first] = orders[second] = neighbor_lcp[unique_pairs] + 1
    matches[first], matches[second] = second, first
    return orders, matches


def _build_suffix_array(word_ids: np.ndarray, remaining_counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort the sentences' suffixes by prefix doubling. Return the suffix array and its longest common prefix array."""
    levels = [word_ids]  # level k ranks the first 2 ** k words of each suffix
    suffix_array = np.arange(0)
    for step in (1 << k for k in range(max(int(remaining_counts.max(initial=0)).bit_length(), 1))):
        shifted_ranks = np.where(remaining_counts >= step, np.roll(levels[-1], -step), 0)
        ranks, suffix_array = _rank_keys(levels[-1] * (len(word_ids) + 1) + shifted_ranks)
        levels.append(ranks)
    first, second = suffix_array[:-1], suffix_array[1:]
    lcp = np.zeros(len(first), np.int64)
    for k, ranks in reversed(list(enumerate(levels))):
        lcp += (ranks.take(first + lcp, mode="clip") == ranks.take(second + lcp, mode="clip")) << k
    return suffix_array, np.minimum(lcp, np.minimum(remaining_counts[first], remaining_counts[second]) + 1)


def _count_concordant_pairs(sentence_indices: np.ndarray, positions: np.ndarray, sentence_count: int) -> np.ndarray:
    """Count each sentence's ascending pairs of `positions`. A pair is counted at the highest bit that differs."""
    pair_counts = np.zeros(sentence_count)
    bit_count = int(positions.max(initial=0)).bit_length()
    for bit in range(bit_count):
        order, groups = sort_into_groups(sentence_indices << bit_count | positions >> (bit + 1))
        is_zero = ~positions[order] >> bit & 1
        zeros_before = is_zero.cumsum() - is_zero
        zeros_before -= zeros_before[np.flatnonzero(np.diff(groups, prepend=-1))][groups]
        pair_counts += np.bincount(sentence_indices, zeros_before * (1 - is_zero), sentence_count)
    return pair_counts
