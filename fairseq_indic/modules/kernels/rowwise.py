"""Kernels that process each token's row independently: dropout, residual layer normalization and cross-entropy."""

import numpy as np
from numba import prange

from fairseq_indic.modules.kernels.primitives import (
    compute_dropout_scale,
    exp,
    f32,
    load_float,
    parallel_kernel,
    serial_kernel,
    store_float,
)

LAYER_NORM_EPSILON = 1e-5
ROWS_PER_BLOCK = 32  # parameter gradients are summed per block, which makes them independent of the thread count


@serial_kernel
def _apply_dropout_to_row(values: np.ndarray, output: np.ndarray, offset: int, rate: np.float32, seed: int) -> None:
    for column in range(len(values)):
        store_float(output, column, load_float(values, column) * compute_dropout_scale(seed, offset + column, rate))


@parallel_kernel
def apply_dropout(values: np.ndarray, output: np.ndarray, rate: np.float32, seed: int) -> None:
    """Write dropout(`values`) to `output`, without a mask. Sampling torch's mask is slower than the layer's matmul."""
    for row in prange(len(values)):
        _apply_dropout_to_row(values[row], output[row], np.intp(row) * values.shape[1], rate, seed)


@serial_kernel
def _compute_moments(row: np.ndarray) -> tuple[np.float32, np.float32]:
    """Return the mean and the reciprocal of the standard deviation."""
    total = squared_error = f32(0)
    for column in range(len(row)):
        total += row[column]
    mean = total / f32(len(row))
    for column in range(len(row)):
        squared_error += (row[column] - mean) * (row[column] - mean)
    return mean, f32(1) / np.sqrt(squared_error / f32(len(row)) + f32(LAYER_NORM_EPSILON))


@serial_kernel
def _add_and_normalize_row(tensors: tuple, row: int, rate: np.float32, seed: int) -> None:
    weight, bias = tensors[:2]
    residual, x, total, normalized = tensors[2][row], tensors[3][row], tensors[4][row], tensors[5][row]
    dim = len(residual)
    for column in range(dim):
        total[column] = residual[column] + load_float(x, column) * compute_dropout_scale(seed, row * dim + column, rate)
    mean, inverse_std = _compute_moments(total)
    for column in range(dim):
        store_float(normalized, column, (total[column] - mean) * inverse_std * weight[column] + bias[column])


@parallel_kernel
def run_layer_norm_forward(tensors: tuple, rate: np.float32, seed: int) -> None:
    """Compute total = residual + dropout(x) and normalized = layer_norm(total).

    Args:
        tensors: The inputs weight, bias, residual and x, then the outputs total and normalized.
        rate: Dropout probability.
        seed: Determines the dropout mask.
    """
    for row in prange(len(tensors[2])):
        _add_and_normalize_row(tensors, np.intp(row), rate, seed)


@serial_kernel
def _backpropagate_block(tensors: tuple, block: int, rate: np.float32, seed: int) -> None:
    weight, totals, grad_totals, grad_outputs, grad_residuals, grad_inputs, grad_parameters = tensors
    grad_weight, grad_bias, dim = grad_parameters[block, 0], grad_parameters[block, 1], len(weight)
    for row in range(block * ROWS_PER_BLOCK, min((block + 1) * ROWS_PER_BLOCK, len(totals))):
        total, grad_total, grad_output = totals[row], grad_totals[row], grad_outputs[row]
        grad_residual, grad_x = grad_residuals[row], grad_inputs[row]
        mean, inverse_std = _compute_moments(total)
        mean_term = variance_term = f32(0)
        for column in range(dim):
            grad, standardized = load_float(grad_output, column), (total[column] - mean) * inverse_std
            grad_weight[column] += grad * standardized
            grad_bias[column] += grad
            mean_term += grad * weight[column]
            variance_term += grad * weight[column] * standardized
        mean_term, variance_term = mean_term / f32(dim), variance_term / f32(dim) * inverse_std
        for column in range(dim):
            grad = load_float(grad_output, column) * weight[column] - mean_term - (total[column] - mean) * variance_term
            grad_residual[column] = grad_total[column] + grad * inverse_std
        for column in range(dim):
            store_float(grad_x, column, grad_residual[column] * compute_dropout_scale(seed, row * dim + column, rate))


@parallel_kernel
def run_layer_norm_backward(tensors: tuple, rate: np.float32, seed: int) -> None:
    """Compute the gradients of `run_layer_norm_forward`, given the same `rate` and `seed`.

    Args:
        tensors: The inputs weight, total, and the gradients of total and normalized. Then the outputs: the gradients
            of residual and x, and those of weight and bias as a zeroed [blocks, 2, dim] array.
    """
    for block in prange(len(tensors[6])):
        _backpropagate_block(tensors, np.intp(block), rate, seed)


@serial_kernel
def _to_sort_key(value: np.float32) -> np.int32:
    """Map float bits to an integer of the same order; its own inverse. Only an integer maximum is vectorized."""
    bits = f32(value).view(np.int32)
    return np.int32(bits ^ np.int32(np.int32(bits >> 31) & np.int32(0x7FFFFFFF)))


@serial_kernel
def _compute_row_loss(logits: np.ndarray, target: int, smoothing: np.float32, result: np.ndarray) -> None:
    vocab_size = len(logits)
    max_key, logit_sum, exp_sum = _to_sort_key(load_float(logits, 0)), f32(0), f32(0)
    for column in range(vocab_size):
        max_key = max(max_key, _to_sort_key(load_float(logits, column)))
        logit_sum += load_float(logits, column)
    max_logit = np.int32(_to_sort_key(np.int32(max_key).view(f32))).view(f32)
    for column in range(vocab_size):
        exp_sum += exp(load_float(logits, column) - max_logit)
    log_sum_exp, target_logit = max_logit + np.log(exp_sum), load_float(logits, target)
    epsilon = smoothing / f32(vocab_size - 1)  # the smoothed probability of each non-target token
    result[0] = (1 - smoothing - epsilon) * (log_sum_exp - target_logit) + epsilon * (
        vocab_size * log_sum_exp - logit_sum
    )
    result[1] = log_sum_exp - target_logit
    result[2] = target_logit == max_logit
    for column in range(vocab_size):
        store_float(logits, column, exp(load_float(logits, column) - log_sum_exp) - epsilon)
    store_float(logits, target, exp(target_logit - log_sum_exp) - (f32(1) - smoothing))


@parallel_kernel
def compute_loss_and_gradient(
    logits: np.ndarray, targets: np.ndarray, smoothing: np.float32, results: np.ndarray
) -> None:
    """Compute label-smoothed cross-entropy without storing the probabilities.

    Args:
        logits: [tokens, vocab_size]. Overwritten by the gradient of the loss.
        targets: [tokens] target ids.
        smoothing: Label smoothing mass.
        results: [tokens, 3]. Receives the loss, the negative log-likelihood, and 1 if the target has the top logit.
    """
    for row in prange(len(logits)):
        _compute_row_loss(logits[row], targets[row], smoothing, results[row])
