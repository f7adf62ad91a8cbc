"""The emission model: P(word, case | state), by Bayes' rule from P(state | word, case), which is easier to smooth."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from fairseq_indic.ragged import compute_offsets, expand_ranges, find_unique, index_words, sum_by_cell
from fairseq_indic.tagging.counts import TaggerCounts
from fairseq_indic.tagging.unknown_words import UnknownWordModel
from fairseq_indic.tagging.viterbi import Candidates
from fairseq_indic.tagging.word_features import CASES, NEUTRAL, compute_lexicon_key, has_letters

_MAX_RARE_FREQUENCY = 20  # words up to this frequency train the unknown-word model
_MIN_OPEN_FRACTION = 0.0005  # a state is open to unknown words if it has this fraction of the rare words
_UNSEEN_STATE_WEIGHT = 0.8  # for states in which a known word was never observed
_INFLECTION_PSEUDO_COUNT = 2.0  # for the states that an inflection table assigns to a word
_MIN_RARE_NONALPHABETIC = 100
_CASE_SMOOTHING = 4.0  # the pseudo-count of the estimate that pools a word's cases
_PRUNING_RATIO = 0.015  # states below this fraction of the word's best probability are pruned
_UNKNOWN_PRUNING_RATIO = 0.04  # likewise for an unknown word, which has many more states
_UNKNOWN_BATCH_SIZE = 2048

type _StateLists = tuple[np.ndarray, np.ndarray, np.ndarray]  # ragged: row sizes, states, unnormalized probabilities


class EmissionModel:
    """The candidate states of each word and their emission scores, estimated from `counts`."""

    def __init__(self, counts: TaggerCounts) -> None:
        self._state_count = state_count = len(counts.states)
        self._tags = counts.compute_tag_ids()
        self._log_state_counts = np.log(np.bincount(counts.trigrams[:, 2], counts.trigrams[:, 3])[:state_count])
        forms, form_ids, _ = index_words([counts.forms])
        keys, key_ids, _ = index_words([list(map(compute_lexicon_key, forms))])
        # Surface forms are indexed as well as keys, so that most lookups need no folding.
        self._ids = dict(zip([*forms, *keys], [*key_ids.tolist(), *range(len(keys))], strict=True))

        # From here on, a row is an observed pair of a word and a state.
        cases, states, entry_counts = counts.entries.T
        pairs, rows = np.unique(key_ids[form_ids] * state_count + states, return_inverse=True)
        words, states = np.divmod(pairs, state_count)
        case_counts = sum_by_cell(rows, cases, entry_counts, (len(pairs), len(CASES)))
        pair_counts = case_counts.sum(1)
        case_counts[:, NEUTRAL] = 0
        self._case_probabilities = self._estimate_case_probabilities(states, case_counts)

        frequencies = np.bincount(words, pair_counts)[words]
        is_rare = _select_rare_rows(counts, keys, words, states, frequencies, pair_counts > 0)
        self._open_states, columns = find_unique(states[is_rare], state_count)
        rare_words, rows = find_unique(words[is_rare], len(keys))
        distributions = sum_by_cell(rows, columns, pair_counts[is_rare], (len(rare_words), len(self._open_states)))
        distributions /= distributions.sum(1, keepdims=True)
        open_states = [counts.states[state] for state in self._open_states]
        self._unknown_model = UnknownWordModel([keys[word] for word in rare_words.tolist()], distributions, open_states)

        parts = [
            (pairs, np.where(pair_counts > 0, pair_counts, _INFLECTION_PSEUDO_COUNT / np.bincount(words)[words])),
            self._estimate_unseen_states(words[is_rare], columns, pair_counts[is_rare], frequencies[is_rare]),
        ]
        # A form that an inflection table lists as a verb may also be a noun, so it also gets the unknown-word states.
        for batch in _split_into_batches(np.unique(words[frequencies == 0])):
            batch_keys = [keys[word] for word in batch.tolist()]
            sizes, states, mass = self._predict_unknown(batch_keys, np.full(len(batch), NEUTRAL))
            parts.append((batch.repeat(sizes) * state_count + states, mass))
        pairs, mass = map(np.concatenate, zip(*parts, strict=True))
        pairs, rows = np.unique(pairs, return_inverse=True)
        self._states, self._offsets = pairs % state_count, compute_offsets(np.bincount(pairs // state_count))
        self._mass = np.bincount(rows, mass)
        self._case_counts = np.zeros((len(pairs), len(CASES)), np.float32)
        self._case_counts[rows[: len(pair_counts)]] = case_counts

    def _estimate_case_probabilities(self, states: np.ndarray, case_counts: np.ndarray) -> np.ndarray:
        """Return P(case | state) as [case, state]. It counts word types, because it matters most for rare words."""
        fractions = case_counts / np.maximum(case_counts.sum(1, keepdims=True), 1)
        by_state = np.array([np.bincount(states, column, self._state_count) for column in fractions.T], np.float32)
        by_tag = np.array([np.bincount(self._tags, row) + 0.5 for row in by_state])
        by_state += 2 * (by_tag / by_tag.sum(0))[:, self._tags]
        by_state /= by_state.sum(0)
        by_state[NEUTRAL] = 1
        return by_state

    def _estimate_unseen_states(
        self, words: np.ndarray, columns: np.ndarray, counts: np.ndarray, frequencies: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (word, state) keys and pseudo-counts for the unobserved states of rare words: a noun may be a verb.

        P(new state | observed state) is a leave-one-out estimate over the pairs that occur once.
        """
        size, offsets = len(self._open_states), compute_offsets(np.bincount(words))
        singletons = np.flatnonzero(counts == 1)
        indices, siblings = expand_ranges(offsets[words[singletons]], np.diff(offsets)[words[singletons]])
        held_out = singletons[indices]
        held_out, siblings = held_out[held_out != siblings], siblings[held_out != siblings]
        weights = counts[siblings] / (frequencies[siblings] - 1)
        novelty = sum_by_cell(columns[siblings], columns[held_out], weights, (size, size))  # [observed, new]
        trials = np.bincount(columns, (frequencies > 1) * counts / frequencies, size)
        same_tag = self._unknown_model.prior * (self._tags[self._open_states] == self._tags[self._open_states, None])
        novelty += same_tag / same_tag.sum(1, keepdims=True)
        novelty *= _UNSEEN_STATE_WEIGHT / (trials[:, None] + 4)

        observed, new = (novelty >= _PRUNING_RATIO).nonzero()
        starts = observed.searchsorted(np.arange(size + 1))
        rows, entries = expand_ranges(starts[columns], np.diff(starts)[columns])
        pseudo_counts = novelty[observed, new][entries] * (counts / frequencies)[rows]
        return words[rows] * self._state_count + self._open_states[new[entries]], pseudo_counts

    def is_known(self, word: str) -> bool:
        return word in self._ids or compute_lexicon_key(word) in self._ids

    def get_candidates(self, words: Sequence[str], word_ids: np.ndarray, cases: np.ndarray) -> Candidates:
        """Return the unpruned states of every observation `i`, which is `words[word_ids[i]]` in `cases[i]`."""
        ids = self._look_up_ids(words)
        keys = np.empty(len(words), object)
        misses = np.flatnonzero(ids < 0)
        keys[misses] = missed_keys = [compute_lexicon_key(words[index]) for index in misses.tolist()]
        ids[misses] = self._look_up_ids(missed_keys)

        known, unknown = np.flatnonzero(ids[word_ids] >= 0), np.flatnonzero(ids[word_ids] < 0)
        parts = [self._predict_known(ids[word_ids[known]], cases[known])]
        for batch in _split_into_batches(unknown):
            parts.append(self._predict_unknown(keys[word_ids[batch]].tolist(), cases[batch]))
        sizes, states, mass = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(np.append(known, unknown), kind="stable")
        scores = (np.log(mass) - self._log_state_counts[states]).astype(np.float32)
        return Candidates(compute_offsets(sizes)[order], sizes[order], states, scores)

    def _look_up_ids(self, words: Sequence[str]) -> np.ndarray:
        return np.fromiter(map(self._ids.get, words, repeat(-1)), np.int64, len(words))

    def _predict_known(self, ids: np.ndarray, cases: np.ndarray) -> _StateLists:
        sizes = self._offsets[ids + 1] - self._offsets[ids]
        observations, rows = expand_ranges(self._offsets[ids], sizes)
        states, cases = self._states[rows], cases[observations]
        mass = self._mass[rows] * self._case_probabilities[cases, states]
        mass = self._case_counts[rows, cases] + _CASE_SMOOTHING * mass / np.bincount(observations, mass)[observations]
        mask = mass >= _PRUNING_RATIO * np.maximum.reduceat(mass, sizes.cumsum() - sizes)[observations]
        return np.bincount(observations[mask]), states[mask], mass[mask]

    def _predict_unknown(self, keys: list[str], cases: np.ndarray) -> _StateLists:
        mass = self._unknown_model.predict(keys) * self._case_probabilities[:, self._open_states].take(cases, 0)
        unpruned = np.flatnonzero(mass >= _UNKNOWN_PRUNING_RATIO * mass.max(1, keepdims=True))
        observations, columns = np.divmod(unpruned, mass.shape[1])
        return np.bincount(observations), self._open_states[columns], mass.take(unpruned)


def _select_rare_rows(
    counts: TaggerCounts,
    keys: list[str],
    words: np.ndarray,
    states: np.ndarray,
    frequencies: np.ndarray,
    is_observed: np.ndarray,
) -> np.ndarray:
    """Return a mask of the rows that train the unknown-word model: rare words, in states with several rare words."""
    is_unlexicalized = np.array([not state.word for state in counts.states])[states]
    mask = is_observed & (frequencies <= _MAX_RARE_FREQUENCY) & is_unlexicalized
    mask = mask if mask.any() else is_observed
    mask = mask & (np.bincount(states, mask)[states] >= min(_MIN_OPEN_FRACTION * mask.sum(), 3))
    # A small treebank has too few rare numbers and punctuation marks, so its frequent ones are included.
    is_nonalphabetic = is_observed & np.array([not (key.isalpha() or has_letters(key)) for key in keys])[words]
    return mask if (is_nonalphabetic & mask).sum() > _MIN_RARE_NONALPHABETIC else mask | is_nonalphabetic


def _split_into_batches(indices: np.ndarray) -> list[np.ndarray]:
    return [indices[start : start + _UNKNOWN_BATCH_SIZE] for start in range(0, len(indices), _UNKNOWN_BATCH_SIZE)]
