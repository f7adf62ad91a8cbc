"""The second-order transition model, and batched Viterbi decoding with beam pruning."""

from typing import NamedTuple

import numpy as np

from fairseq_indic.ragged import expand_ranges, find_unique, sum_by_cell
from fairseq_indic.tagging.counts import TaggerCounts

# Witten-Bell smoothing: the back-off estimate's pseudo-count for each unique outcome of a context.
_TAG_SMOOTHING = 8.0
_STATE_SMOOTHING = 5.0

BEAM_THRESHOLD = 5.0  # paths this far below the best log-probability are pruned
# Paths that end in the same state differ only in predicting one more tag, so they get this fraction of the threshold.
_SAME_STATE_BEAM_FRACTION = 0.2
MAX_SENTENCE_LENGTH = 1000  # longer sentences are decoded as independent segments
_BATCH_SIZE = 2048  # sentences; small enough for one step's arrays to stay in the CPU cache


class TransitionModel:
    """P(state | two previous states), factored as P(tag | two previous states) * P(state | tag, previous state).

    A full table over a thousand states would be too large to build at load time and too sparse to estimate. Each
    factor has Witten-Bell smoothing, and backs off to contexts whose states are replaced by their tags.
    """

    def __init__(self, counts: TaggerCounts) -> None:
        self.boundary = len(counts.states)  # the state before a sentence's first word and after its last
        self.state_count = self.boundary + 1
        tags = counts.compute_tag_ids()
        self._tags = np.append(tags, tags[-1] + 1)
        rows, tag_probabilities = _estimate_tag_probabilities(counts.trigrams, self._tags)
        self._row_starts = rows.ravel() * tag_probabilities.shape[1]
        self._tag_scores = np.log(tag_probabilities).ravel()
        self._state_scores = np.log(_estimate_state_probabilities(counts.trigrams, self._tags)).ravel()

    def score(self, first: np.ndarray, second: np.ndarray, contexts: np.ndarray, third: np.ndarray) -> np.ndarray:
        """Return log P(third[i] | first[contexts[i]], second[contexts[i]]) for every `i`."""
        row_starts = self._row_starts.take(first * self.state_count + second)
        scores = self._tag_scores.take(row_starts.take(contexts) + self._tags.take(third))
        scores += self._state_scores.take((second * self.state_count).take(contexts) + third)
        return scores


def _estimate_tag_probabilities(trigrams: np.ndarray, tags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the row of the most specific observed context of each [first, second state], and P as [row, next tag]."""
    first, second, third, counts = trigrams.T
    state_count, tag_count = len(tags), int(tags[-1]) + 1

    def interpolate(contexts: np.ndarray, backoff: np.ndarray) -> np.ndarray:
        table = sum_by_cell(contexts, tags[third], counts, backoff.shape)
        weight = _TAG_SMOOTHING * np.sign(table).sum(1, keepdims=True).clip(1)
        return (table + weight * backoff) / (table.sum(1, keepdims=True) + weight)

    unigrams = np.bincount(tags[third], counts).astype(np.float32)
    by_tag = interpolate(tags[second], np.tile(unigrams / unigrams.sum(), (tag_count, 1)))
    by_state = interpolate(second, by_tag[tags])
    tag_pairs, contexts = find_unique(tags[first] * tag_count + tags[second], tag_count**2)
    by_tags = interpolate(contexts, by_tag[tag_pairs % tag_count])

    # A (tag, state) context has two back-offs, the state alone and the two tags. Multiply their ratios to `by_tag`.
    mixed_pairs, contexts = find_unique(tags[first] * state_count + second, tag_count * state_count)
    tag, state = np.divmod(mixed_pairs, state_count)
    product = by_state[state] * by_tags[tag_pairs.searchsorted(tag * tag_count + tags[state])] / by_tag[tags[state]]
    table = np.concatenate([by_state, interpolate(contexts, product / product.sum(1, keepdims=True))])
    rows = np.tile(np.arange(state_count), (tag_count, 1))
    rows.flat[mixed_pairs] = state_count + np.arange(len(mixed_pairs))

    rows = rows[tags]
    state_pairs, contexts = find_unique(first * state_count + second, state_count**2)
    by_states = interpolate(contexts, table[rows.flat[state_pairs]])
    rows.flat[state_pairs] = len(table) + np.arange(len(state_pairs))
    return rows, np.concatenate([table, by_states])


def _estimate_state_probabilities(trigrams: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """Return P(state | its tag, previous state) as [previous state, state]."""
    _, second, third, counts = trigrams.T
    tag_starts = tags.searchsorted(np.arange(tags[-1] + 1))

    def sum_per_tag(table: np.ndarray) -> np.ndarray:
        return np.add.reduceat(table, tag_starts, -1).take(tags, -1)

    def interpolate(contexts: np.ndarray, backoff: np.ndarray) -> np.ndarray:
        table = sum_by_cell(contexts, third, counts, backoff.shape)
        weight = _STATE_SMOOTHING * sum_per_tag(np.sign(table)).clip(1)
        return (table + weight * backoff) / (sum_per_tag(table) + weight)

    unigrams = np.bincount(third, counts).astype(np.float32)
    by_tag = interpolate(tags[second], np.tile(unigrams / sum_per_tag(unigrams), (len(tag_starts), 1)))
    return interpolate(second, by_tag[tags])


class Candidates(NamedTuple):
    """The candidate states of the observations: observation `i` has `sizes[i]` >= 1 of them, from `starts[i]`."""

    starts: np.ndarray
    sizes: np.ndarray
    states: np.ndarray
    scores: np.ndarray  # log P(observation | state), up to a constant for each observation


def decode_viterbi(
    transitions: TransitionModel,
    candidates: Candidates,
    observations: np.ndarray,
    offsets: np.ndarray,
    beam_threshold: float = BEAM_THRESHOLD,
) -> np.ndarray:
    """Return the index of each token's candidate on the most probable path.

    Args:
        transitions: The transition model.
        candidates: The states and emission scores of each observation.
        observations: [token] observation ids.
        offsets: [sentence + 1] the sentence boundaries in `observations`.
        beam_threshold: The pruning margin, in natural logarithms. Infinity makes the search exact.
    """
    output = np.empty(len(observations), np.int64)
    lengths = np.diff(offsets)
    if lengths.max() > MAX_SENTENCE_LENGTH:
        sentences, segments = expand_ranges(np.zeros_like(lengths), -(-lengths // MAX_SENTENCE_LENGTH))
        offsets = np.append(offsets[sentences] + segments * MAX_SENTENCE_LENGTH, offsets[-1])
        lengths = np.diff(offsets)
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    for start in range(0, len(order), _BATCH_SIZE):
        batch = order[start : start + _BATCH_SIZE]
        _decode_batch(transitions, candidates, observations, offsets[batch], lengths[batch], beam_threshold, output)
    return output


def _decode_batch(
    transitions: TransitionModel,
    candidates: Candidates,
    observations: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    beam_threshold: float,
    output: np.ndarray,
) -> None:
    """Advance all sentences by one token per step, and write their best candidates into `output`."""
    # `lengths` is descending, so the sentences that reach a position are the first `active_counts[position]`.
    active_counts = np.searchsorted(-lengths, -np.arange(lengths[0] + 1)).tolist()
    # A path is its sentence, last two states and score. Paths stay sorted by sentence, then by last state.
    sentences = np.arange(len(starts))
    previous = last = np.full(len(starts), transitions.boundary)
    scores = np.zeros(len(starts), np.float32)
    backpointers, finished = [], []

    for position, active_count in enumerate(active_counts[:-1]):
        current = observations.take(starts[:active_count] + position)
        # A node is one candidate of one sentence at this position. Extend every path to every node of its sentence.
        node_sentences, node_candidates = expand_ranges(candidates.starts.take(current), candidates.sizes.take(current))
        path_counts = np.bincount(sentences)
        path_starts = path_counts.cumsum() - path_counts
        nodes, parents = expand_ranges(path_starts.take(node_sentences), path_counts.take(node_sentences))
        states = candidates.states.take(node_candidates).take(nodes)
        scores = scores.take(parents)
        scores += transitions.score(previous, last, parents, states)
        scores += candidates.scores.take(node_candidates).take(nodes)
        node_maxima = _compute_group_maxima(scores, nodes, len(node_candidates))
        sentence_maxima = _compute_group_maxima(node_maxima, node_sentences, active_count).take(node_sentences)
        cutoffs = np.maximum(sentence_maxima - beam_threshold, node_maxima - beam_threshold * _SAME_STATE_BEAM_FRACTION)

        kept = (scores >= cutoffs.take(nodes)).nonzero()[0]
        parents, nodes, states = parents.take(kept), nodes.take(kept), states.take(kept)
        scores = scores.take(kept) - sentence_maxima.take(nodes)  # relative to the best path, to preserve precision
        # Recombination: paths that end in the same two states are adjacent, and only the best one can win.
        previous = last.take(parents)
        keys = nodes * transitions.state_count + previous
        groups = np.zeros(len(kept), np.int64)
        (keys[1:] != keys[:-1]).cumsum(out=groups[1:])
        if groups[-1] + 1 < len(kept):
            kept = _find_group_argmax(scores, groups)
            parents, nodes, states = parents.take(kept), nodes.take(kept), states.take(kept)
            scores, previous = scores.take(kept), previous.take(kept)
        sentences, last = node_sentences.take(nodes), states
        backpointers.append((node_candidates.take(nodes), parents))

        if active_counts[position + 1] < active_count:
            end = sentences.searchsorted(active_counts[position + 1])
            finished.append((np.arange(end, len(kept)), sentences[end:], scores[end:], previous[end:], last[end:]))

    indices, sentences, scores, previous, last = map(np.concatenate, zip(*reversed(finished), strict=True))
    scores += transitions.score(previous, last, np.arange(len(last)), np.array(transitions.boundary))
    paths = indices[_find_group_argmax(scores, sentences)]  # into the backpointers of each sentence's last position
    for position in reversed(range(len(backpointers))):
        active_count, (path_candidates, parents) = active_counts[position], backpointers[position]
        output[starts[:active_count] + position] = path_candidates.take(paths[:active_count])
        paths[:active_count] = parents.take(paths[:active_count])


def _compute_group_maxima(values: np.ndarray, groups: np.ndarray, group_count: int) -> np.ndarray:
    maxima = np.full(group_count, -np.inf, values.dtype)
    np.maximum.at(maxima, groups, values)
    return maxima


def _find_group_argmax(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the index of the first maximum of each group. `groups` is ascending from 0, without gaps."""
    group_count = groups[-1] + 1
    indices = (values == _compute_group_maxima(values, groups, group_count).take(groups)).nonzero()[0]
    return indices if len(indices) == group_count else indices[groups[indices].searchsorted(np.arange(group_count))]
