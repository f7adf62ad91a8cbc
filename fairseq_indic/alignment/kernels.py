"""The aligner's numba kernels. A cell is one (source token, target token) combination of a sentence pair.

Inner-loop indices are unsigned, because numba's check for negative indices prevents vectorization.
"""

import numpy as np

from fairseq_indic.jit import compile_kernel

POSITION_BUCKETS = 8  # relative positions are quantized to eighths of the sentence
MAX_JUMP = 2  # each jump up to this distance has its own probability, and longer jumps share one
NULL_PROBABILITY = np.float32(0.2)  # that a word is unaligned

_compile = compile_kernel(fastmath=True, nogil=True, error_model="numpy")
_u64 = np.uint64
_ZERO, _ONE = np.float32(0), np.float32(1)


@_compile
def locate_cells(
    occurrence_offsets: np.ndarray,
    occurrence_pairs: np.ndarray,
    occurrence_cells: np.ndarray,
    target_tokens: np.ndarray,
    target_offsets: np.ndarray,
    row_offsets: np.ndarray,
    columns: np.ndarray,
    dense_row: np.ndarray,
    cell_entries: np.ndarray,
) -> None:
    """Write each cell's 1-based index in the CSR table into `cell_entries`, or 0 if the table has no such entry.

    The outer loop is over source words: a word's row is scattered once into the zeroed `dense_row`, so that no cell
    needs a search or a hash.
    """
    for word in range(len(occurrence_offsets) - 1):
        if occurrence_offsets[word] == occurrence_offsets[word + 1]:
            continue
        for entry in range(row_offsets[word], row_offsets[word + 1]):
            dense_row[columns[entry]] = entry + 1
        for occurrence in range(occurrence_offsets[word], occurrence_offsets[word + 1]):
            pair = occurrence_pairs[occurrence]
            cell, start = _u64(occurrence_cells[occurrence]), _u64(target_offsets[pair])
            for j in range(_u64(target_offsets[pair + 1]) - start):
                cell_entries[cell + j] = dense_row[np.uint32(target_tokens[start + j])]
        for entry in range(row_offsets[word], row_offsets[word + 1]):
            dense_row[columns[entry]] = 0


@_compile
def run_forward_backward(
    weights: np.ndarray, step_count: int, state_count: int, jumps: np.ndarray, work: np.ndarray, posteriors: np.ndarray
) -> float:
    """Compute the posteriors of an HMM whose states are positions. A NULL-aligned step keeps the previous state.

    Args:
        weights: [step * state] emission weights.
        step_count: The length of the generated sentence.
        state_count: The length of the other sentence.
        jumps: The probabilities of the jumps -MAX_JUMP ... MAX_JUMP, then that of a uniform jump.
        work: [3, max length + 2 * MAX_JUMP] scratch space.
        posteriors: [step * state] the output.

    Returns:
        The logarithm of the total weight of all paths.
    """
    left2, left1, stay, right1, right2 = jumps[0], jumps[1], jumps[2], jumps[3], jumps[4]
    uniform = jumps[5] / np.float32(state_count)
    padded, beta, scales = work[0], work[1], work[2]  # `padded` has MAX_JUMP zeros on either side
    size, one, two, three, four = _u64(state_count), _u64(1), _u64(2), _u64(3), _u64(4)
    for k in range(state_count + 2 * MAX_JUMP):
        padded[k] = _ONE / np.float32(state_count) if MAX_JUMP <= k < state_count + MAX_JUMP else _ZERO
    log_total = 0.0
    for step in range(step_count):  # forward: `padded` is alpha
        row, total = _u64(step * state_count), _ZERO
        for k in range(size):
            incoming = uniform + right2 * padded[k] + right1 * padded[k + one] + stay * padded[k + two]
            incoming += left1 * padded[k + three] + left2 * padded[k + four]
            posteriors[row + k] = (_ONE - NULL_PROBABILITY) * incoming * weights[row + k]
            total += posteriors[row + k]
        scale = scales[step] = _ONE / (total + NULL_PROBABILITY)
        log_total -= np.log(scale)
        for k in range(size):
            padded[k + two] = (posteriors[row + k] + NULL_PROBABILITY * padded[k + two]) * scale
    for k in range(size):
        beta[k] = _ONE
    for step in range(step_count - 1, -1, -1):  # backward: `padded` is beta times the emission weight
        row, total, scale = _u64(step * state_count), _ZERO, scales[step]
        for k in range(size):
            posteriors[row + k] *= beta[k] * scale
            padded[k + two] = weights[row + k] * beta[k]
            total += padded[k + two]
        for k in range(size):
            outgoing = uniform * total + left2 * padded[k] + left1 * padded[k + one] + stay * padded[k + two]
            outgoing += right1 * padded[k + three] + right2 * padded[k + four]
            beta[k] = ((_ONE - NULL_PROBABILITY) * outgoing + NULL_PROBABILITY * beta[k]) * scale
    return log_total


@_compile
def run_expectation_step(
    cell_entries: np.ndarray,
    source_offsets: np.ndarray,
    target_offsets: np.ndarray,
    tags: np.ndarray,
    lexical_weights: np.ndarray,
    distortion: np.ndarray,
    jumps: np.ndarray,
    lexical_counts: np.ndarray,
    distortion_counts: np.ndarray,
    forward_positions: np.ndarray,
    forward_posteriors: np.ndarray,
    reverse_positions: np.ndarray,
    reverse_posteriors: np.ndarray,
    log_likelihood_ratios: np.ndarray,
    matrices: np.ndarray,
    work: np.ndarray,
    buckets: np.ndarray,
) -> None:
    """Run the E-step in both directions. A link's expected count is the product of its two posteriors.

    Adds to the two `*_counts`, and fills the five arrays after them, which are the fields of `Alignment`.
    `matrices`, `work` and `buckets` are scratch space.
    """
    source_major, target_major, reverse_matrix, forward_matrix = matrices[0], matrices[1], matrices[2], matrices[3]
    cell = _u64(0)
    for pair in range(len(source_offsets) - 1):
        source_start, target_start = source_offsets[pair], target_offsets[pair]
        source_size, target_size = source_offsets[pair + 1] - source_start, target_offsets[pair + 1] - target_start
        if source_size == 0 or target_size == 0:
            continue
        row_count, column_count = _u64(source_size), _u64(target_size)
        for j in range(target_size):
            buckets[j] = (2 * j + 1) * POSITION_BUCKETS // (2 * target_size)
        for i in range(row_count):
            bucket = (2 * np.int64(i) + 1) * POSITION_BUCKETS // (2 * source_size)
            context = _u64(tags[source_start + np.int64(i)] * POSITION_BUCKETS + bucket)
            for j in range(column_count):
                weight = lexical_weights[cell_entries[cell + i * column_count + j]] * distortion[context, buckets[j]]
                source_major[i * column_count + j] = weight
                target_major[j * row_count + i] = weight
        log_ratio = run_forward_backward(target_major, target_size, source_size, jumps[0], work, forward_matrix)
        log_likelihood_ratios[pair] = log_ratio
        log_ratio = run_forward_backward(source_major, source_size, target_size, jumps[1], work, reverse_matrix)
        log_likelihood_ratios[pair] += log_ratio
        for i in range(row_count):
            source = source_start + np.int64(i)
            bucket = (2 * np.int64(i) + 1) * POSITION_BUCKETS // (2 * source_size)
            context = _u64(tags[source] * POSITION_BUCKETS + bucket)
            for j in range(column_count):
                forward, reverse = forward_matrix[j * row_count + i], reverse_matrix[i * column_count + j]
                if forward + reverse > np.float32(0.02):
                    lexical_counts[cell_entries[cell + i * column_count + j]] += forward * reverse
                    distortion_counts[context, buckets[j]] += forward * reverse
                    target = target_start + np.int64(j)
                    if forward > forward_posteriors[target]:
                        forward_posteriors[target], forward_positions[target] = forward, i
                    if reverse > reverse_posteriors[source]:
                        reverse_posteriors[source], reverse_positions[source] = reverse, j
        cell += row_count * column_count
