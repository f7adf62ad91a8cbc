"""The sentence aligner's inner loops.

They run on a band of the lattice. Node (i, j) has consumed i source and j target sentences, and row i has the nodes
`starts[i] <= j < stops[i]`, stored from `offsets[i]`. Both bounds are nondecreasing.
"""

import numpy as np

from fairseq_indic.jit import compile_kernel

BEAD_SIZES = np.array([(1, 1), (2, 1), (1, 2), (1, 0), (0, 1)])  # source and target sentences; the first 3 are pairs
_IMPOSSIBLE = -1e30

_compile = compile_kernel(nogil=True, error_model="numpy")


@_compile
def score_band(
    starts: np.ndarray,
    stops: np.ndarray,
    input_tokens: np.ndarray,
    input_offsets: np.ndarray,
    output_tokens: np.ndarray,
    output_offsets: np.ndarray,
    weights: tuple[np.ndarray, np.ndarray, np.ndarray],
    null_weights: np.ndarray,
) -> np.ndarray:
    """Return [node, 2] the log-likelihood ratio of output sentence j - 1, given the last one and two inputs.

    `weights` has the CSR arrays (indptr, indices, data) of a `TermModel`.
    """
    indptr, indices, data = weights
    scores = np.zeros(((stops - starts).sum(), 2), np.float32)
    sums = np.zeros((len(null_weights), 2), np.float32)  # column i % 2 sums the weights of input sentence i - 1
    node = stops[0] - starts[0]
    for i in range(1, len(starts)):
        column = i % 2
        if i > 2:
            for term in input_tokens[input_offsets[i - 3] : input_offsets[i - 2]]:
                for entry in range(indptr[term], indptr[term + 1]):
                    sums[indices[entry], column] = 0
        for term in input_tokens[input_offsets[i - 1] : input_offsets[i]]:
            for entry in range(indptr[term], indptr[term + 1]):
                sums[indices[entry], column] += data[entry]
        single_scale = 1 / max(input_offsets[i] - input_offsets[i - 1], 1)
        double_scale = 1 / max(input_offsets[i] - input_offsets[max(i - 2, 0)], 1)
        for j in range(starts[i], stops[i]):
            single = double = 1.0
            for index in range(output_offsets[max(j - 1, 0)], output_offsets[j]):
                term = output_tokens[index]
                single *= null_weights[term] + sums[term, column] * single_scale
                double *= null_weights[term] + (sums[term, 0] + sums[term, 1]) * double_scale
            scores[node, 0], scores[node, 1] = np.log(min(single, 1e300)), np.log(min(double, 1e300))
            node += 1
    return scores


@_compile
def _add_log_probabilities(first: float, second: float) -> float:
    high, low = max(first, second), min(first, second)
    return high if low < high - 15 else high + np.log1p(np.exp(low - high))


@_compile
def compute_posteriors(
    starts: np.ndarray, stops: np.ndarray, offsets: np.ndarray, scores: np.ndarray, gap_scores: np.ndarray
) -> np.ndarray:
    """Run the forward-backward algorithm.

    Args:
        starts: [row] see the module's docstring.
        stops: Likewise.
        offsets: Likewise.
        scores: [node, 3] the log weight of the 1-1, 2-1 and 1-2 bead that ends at the node.
        gap_scores: The log weights of a 1-0 and a 0-1 bead.

    Returns:
        [node, 3] the posterior probability of each of those beads.
    """
    forward, backward = np.full(len(scores), _IMPOSSIBLE), np.full(len(scores), _IMPOSSIBLE)
    forward[0] = backward[-1] = 0
    posteriors = np.zeros(scores.shape, np.float32)
    for is_backward in (False, True):
        for step in range(len(starts)):
            i = len(starts) - 1 - step if is_backward else step
            for position in range(stops[i] - starts[i]):
                j = stops[i] - 1 - position if is_backward else starts[i] + position
                node = offsets[i] + j - starts[i]
                for kind in range(len(BEAD_SIZES)):
                    row, column = i - BEAD_SIZES[kind, 0], j - BEAD_SIZES[kind, 1]
                    if row < 0 or not starts[row] <= column < stops[row]:
                        continue
                    previous = offsets[row] + column - starts[row]
                    score = scores[node, kind] if kind < 3 else gap_scores[kind - 3]
                    if not is_backward:
                        forward[node] = _add_log_probabilities(forward[node], forward[previous] + score)
                        continue
                    backward[previous] = _add_log_probabilities(backward[previous], backward[node] + score)
                    log_posterior = forward[previous] + score + backward[node] - forward[-1]
                    if kind < 3 and log_posterior > -10:
                        posteriors[node, kind] = np.exp(log_posterior)
    return posteriors
