"""A compact back-off n-gram model over integer symbols, with vectorized scoring and Kneser-Ney estimation."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fairseq_indic.ragged import RaggedTokens, compute_offsets

BOUNDARY = 0  # the symbol before the first and after the last of a sequence
START_STATE = 1 + BOUNDARY
_STEPS_PER_NAT = 4  # of the quantized costs
_DISCOUNT = 0.95


class NgramModel:
    """A trie in breadth-first order: node 0 is the empty context, and node 1 + s is the unigram of symbol s.

    Every prefix and suffix of an n-gram is also a node. So an n-gram's last symbol is stored as the rank of its
    suffix among that node's siblings, which is a small number and gives the back-off link without a search.

    Args:
        arrays: By node, `child_counts`, `suffix_ranks`, and the quantized `costs` and `back_off_costs`.
    """

    ARRAY_NAMES = ("child_counts", "suffix_ranks", "costs", "back_off_costs")

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays = {name: arrays[name] for name in self.ARRAY_NAMES}
        child_counts, suffix_ranks, costs, back_off_costs = self.arrays.values()
        self._symbol_count = int(child_counts[0])
        first_children = 1 + compute_offsets(child_counts)
        nodes = np.arange(len(child_counts))
        parents = np.append(0, np.repeat(nodes, child_counts))
        symbols, self._suffixes = nodes - 1, np.zeros_like(nodes)
        self._next_states = np.where(child_counts > 0, nodes, 0)
        start = 1 + self._symbol_count
        while start < len(nodes):  # one order in each iteration
            level = slice(start, start := first_children[start])
            suffixes = self._suffixes[level] = first_children[self._suffixes[parents[level]]] + suffix_ranks[level]
            symbols[level] = symbols[suffixes]
            self._next_states[level] = np.where(child_counts[level] > 0, nodes[level], self._next_states[suffixes])
        self._keys = parents * self._symbol_count + symbols  # ascending
        self._log_probabilities = costs / np.float32(-_STEPS_PER_NAT)
        self._log_back_offs = back_off_costs / np.float32(-_STEPS_PER_NAT)

    def score(self, states: np.ndarray, symbols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the log-probability of each of `symbols` in its state, and the state after it."""
        nodes, log_back_offs = np.empty(len(states), np.int64), np.zeros(len(states), np.float32)
        pending = np.arange(len(states))
        while len(pending):
            keys = states * self._symbol_count + symbols
            nodes[pending] = matches = self._keys.searchsorted(keys)
            misses = np.flatnonzero(self._keys.take(matches, mode="clip") != keys)
            pending, states, symbols = pending[misses], states[misses], symbols[misses]
            log_back_offs[pending] += self._log_back_offs[states]
            states = self._suffixes[states]
        return log_back_offs + self._log_probabilities[nodes], self._next_states[nodes]


class _Level(NamedTuple):
    """The distinct n-grams of one order, in trie order. `prefixes` and `suffixes` index the previous level."""

    prefixes: np.ndarray
    suffixes: np.ndarray
    counts: np.ndarray


def estimate_ngram_model(sequences: RaggedTokens, weights: np.ndarray, order: int, max_ngrams: int) -> NgramModel:
    """Estimate an interpolated Kneser-Ney model, and prune the n-grams that add least to the likelihood.

    Args:
        sequences: Symbols from 1 upwards, each of which occurs.
        weights: The count of each sequence, which may be fractional.
        order: The length of the longest n-grams.
        max_ngrams: The approximate size of the model. Unigrams are never pruned.
    """
    levels = _count_ngrams(sequences, weights, order)
    masks = [np.ones(len(level.counts), bool) for level in levels]
    probabilities, back_offs = _estimate_probabilities(levels, masks)
    gains = [np.full(len(levels[0].counts), np.inf)]
    for index, level in enumerate(levels[1:], 1):
        gains.append(level.counts * np.abs(np.log(probabilities[index] / probabilities[index - 1][level.suffixes])))
    for index in range(order - 1, 0, -1):  # a retained n-gram retains its prefix and suffix
        np.maximum.at(gains[index - 1], levels[index].prefixes, gains[index])
        np.maximum.at(gains[index - 1], levels[index].suffixes, gains[index])
    threshold = np.sort(np.concatenate(gains))[-max_ngrams:][0]
    masks = [level_gains >= threshold for level_gains in gains]
    probabilities, back_offs = _estimate_probabilities(levels, masks)

    child_counts, suffix_ranks, ranks = [], [np.zeros(1 + len(masks[0]))], np.arange(len(masks[0]))
    for level, mask, parent_mask in zip(levels[1:], masks[1:], masks, strict=False):
        counts = np.bincount(level.prefixes[mask], minlength=len(parent_mask))
        child_counts.append(counts[parent_mask])
        suffix_ranks.append(ranks[level.suffixes[mask]])
        ranks = mask.cumsum() - 1 - compute_offsets(counts)[level.prefixes]

    def quantize(values: list[np.ndarray]) -> np.ndarray:
        retained = np.concatenate([[1], *(array[mask] for array, mask in zip(values, masks, strict=True))])
        return np.round(-np.log(retained) * _STEPS_PER_NAT).clip(0, 255).astype(np.uint8)

    def narrow(parts: list[np.ndarray]) -> np.ndarray:
        values = np.concatenate(parts)
        return values.astype(np.min_scalar_type(int(values.max())))

    arrays = (
        narrow([np.array([len(masks[0])]), *child_counts, np.zeros(masks[-1].sum())]),
        narrow(suffix_ranks),
        quantize(probabilities),
        quantize(back_offs),
    )
    return NgramModel(dict(zip(NgramModel.ARRAY_NAMES, arrays, strict=True)))


def _count_ngrams(sequences: RaggedTokens, weights: np.ndarray, order: int) -> list[_Level]:
    symbols = np.insert(sequences.tokens.astype(np.int64), sequences.offsets, BOUNDARY)
    symbol_weights = np.append(0, np.repeat(weights, sequences.sizes + 1))
    symbol_count = int(symbols.max()) + 1
    root = np.zeros(symbol_count, np.int64)
    levels = [_Level(root, root, np.bincount(symbols, symbol_weights))]
    nodes = symbols  # the n-gram that ends at each position, or -1
    is_context = np.ones(len(symbols), bool)
    for _ in range(1, order):
        positions = np.flatnonzero(is_context[:-1]) + 1
        keys, first_indices, inverse = np.unique(
            nodes[positions - 1] * symbol_count + symbols[positions], return_index=True, return_inverse=True
        )
        counts = np.bincount(inverse, symbol_weights[positions])
        levels.append(_Level(keys // symbol_count, nodes[positions[first_indices]], counts))
        nodes = np.full(len(symbols), -1)
        nodes[positions] = inverse
        is_context = (nodes >= 0) & (symbols != BOUNDARY)
    return levels


def _estimate_probabilities(levels: list[_Level], masks: list[np.ndarray]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return each level's probabilities and back-off weights, if only the n-grams in `masks` are retained."""
    counts = [level.counts for level in levels]
    for index in range(len(levels) - 1, 0, -1):
        # A retained n-gram adds at most 1 to the count of its suffix, and a pruned one adds its whole count.
        level = levels[index]
        passed_counts = np.where(masks[index], np.minimum(counts[index], 1), counts[index])
        removed_counts = np.bincount(level.suffixes, level.counts - passed_counts, len(counts[index - 1]))
        counts[index - 1] = counts[index - 1] - removed_counts
    probabilities, back_offs = [counts[0] / counts[0].sum()], []
    for level, level_counts, mask in zip(levels[1:], counts[1:], masks[1:], strict=True):
        discounted = np.where(mask, level_counts - _DISCOUNT * np.minimum(level_counts, 1), 0)
        totals = np.bincount(level.prefixes, level_counts, len(probabilities[-1])).clip(1e-9)
        back_offs.append(1 - np.bincount(level.prefixes, discounted, len(totals)) / totals)
        backed_off = back_offs[-1][level.prefixes] * probabilities[-1][level.suffixes]
        probabilities.append(discounted / totals[level.prefixes] + backed_off)
    return probabilities, [*back_offs, np.ones(len(masks[-1]))]
