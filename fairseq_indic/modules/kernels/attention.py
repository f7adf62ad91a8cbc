"""The attention kernel for packed sequences. It processes one sentence at a time, which fits in the CPU cache."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import prange, types
from numba.core import cgutils
from numba.extending import intrinsic

from fairseq_indic.modules.kernels.primitives import exp, f32, load_float, parallel_kernel, serial_kernel, store_float

TILE_ROWS, TILE_COLUMNS = 4, 16


@intrinsic
def _multiply_tile(_: Any, output: Any, left: Any, right: Any, row: Any, column: Any, inner_dim: Any) -> Any:
    """Compute one tile of `left @ right` in vector registers. LLVM does not generate this from plain loops."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), TILE_COLUMNS)
        first_row, first_column, step_count = arguments[3:]
        rows = [builder.add(first_row, first_row.type(offset)) for offset in range(TILE_ROWS)]

        def get_pointer(argument_index: int, *indices: Any) -> Any:
            array_type = signature.args[argument_index]
            matrix = context.make_array(array_type)(context, builder, arguments[argument_index])
            return cgutils.get_item_pointer(context, builder, array_type, matrix, indices)

        def get_vector_pointer(argument_index: int, row: Any) -> Any:
            return builder.bitcast(get_pointer(argument_index, row, first_column), vector.as_pointer())

        accumulators = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        broadcast = ir.VectorType(ir.IntType(32), TILE_COLUMNS)(None)  # shuffle mask that selects lane 0
        with cgutils.for_range(builder, step_count) as step:
            lanes = builder.load(get_vector_pointer(2, step.index), align=4)
            for row, accumulator in zip(rows, accumulators, strict=True):
                factor = builder.load(get_pointer(1, row, step.index))
                factor = builder.insert_element(vector(None), factor, ir.IntType(32)(0))
                product = builder.fmul(builder.shuffle_vector(factor, factor, broadcast), lanes, flags=["contract"])
                builder.store(builder.fadd(builder.load(accumulator), product, flags=["contract"]), accumulator)
        for row, accumulator in zip(rows, accumulators, strict=True):
            builder.store(builder.load(accumulator), get_vector_pointer(0, row), align=4)

    return types.void(output, left, right, types.intp, types.intp, types.intp), generate_code


@serial_kernel
def _matmul(output: np.ndarray, left: np.ndarray, right: np.ndarray, m: int, n: int, k: int) -> None:
    """output[:m, :n] = left[:m, :k] @ right[:k, :n], in float32. At sentence size, BLAS call overhead would dominate.

    Whole tiles are read and written, so the matrices must be padded to them. `output` and `right` are row-contiguous.
    """
    for row in range(0, m, TILE_ROWS):
        for column in range(0, n, TILE_COLUMNS):
            _multiply_tile(output, left, right, row, column, k)  # type: ignore[call-arg]  # numba adds a context


@serial_kernel
def _matmul_transposed(
    output: np.ndarray, left: np.ndarray, right: np.ndarray, m: int, n: int, scratch: np.ndarray
) -> None:
    """output = left[:m] @ right[:n].T"""
    for row in range(n):
        for column in range(right.shape[1]):
            scratch[column, row] = right[row, column]
    _matmul(output, left, scratch, m, n, right.shape[1])


@serial_kernel
def _round_up_to_tile(size: int) -> int:
    return -(-size // TILE_COLUMNS) * TILE_COLUMNS


@serial_kernel
def _load_sentence(
    packed: np.ndarray, start: int, length: int, column: int, rotary_table: np.ndarray, sentence: np.ndarray
) -> None:
    """Copy `length` rows of `packed`, from [start, column], to `sentence`, rotated unless `rotary_table` is empty."""
    dim = sentence.shape[1]
    for position in range(length):
        source, target = packed[start + position, column:], sentence[position]
        if len(rotary_table):
            factors = rotary_table[position]  # cos, sin, cos, ...
            for pair in range(dim // 2):
                x, y = load_float(source, 2 * pair), load_float(source, 2 * pair + 1)
                cos, sin = factors[2 * pair], factors[2 * pair + 1]
                target[2 * pair], target[2 * pair + 1] = x * cos - y * sin, x * sin + y * cos
        else:
            for index in range(dim):
                target[index] = load_float(source, index)


@serial_kernel
def _store_sentence(
    packed: np.ndarray, start: int, length: int, column: int, rotary_table: np.ndarray, sentence: np.ndarray
) -> None:
    """Copy `sentence` to `packed` with the inverse rotation: the adjoint of `_load_sentence`."""
    dim = sentence.shape[1]
    for position in range(length):
        source, target = sentence[position], packed[start + position, column:]
        if len(rotary_table):
            factors = rotary_table[position]
            for pair in range(dim // 2):
                x, y, cos, sin = source[2 * pair], source[2 * pair + 1], factors[2 * pair], factors[2 * pair + 1]
                store_float(target, 2 * pair, x * cos + y * sin)
                store_float(target, 2 * pair + 1, y * cos - x * sin)
        else:
            for index in range(dim):
                store_float(target, index, source[index])


@serial_kernel
def _apply_softmax(
    scores: np.ndarray, key_count: int, query_count: int, scale: np.float32, causal: bool, scratch: np.ndarray
) -> None:
    """Normalize each column of `scores`, [keys, queries], in place. In this layout the inner loops are contiguous."""
    max_scores, exp_sums = scratch[0], scratch[1]
    column_count = scores.shape[1]
    for query in range(column_count):
        max_scores[query], exp_sums[query] = scores[0, query], 0
    for key in range(key_count):
        for query in range(column_count):
            is_masked = (causal & (key > query)) | (query >= query_count)
            score = f32(-1e30) if is_masked else scores[key, query]
            scores[key, query], max_scores[query] = score, max(max_scores[query], score)
    for key in range(key_count):
        for query in range(column_count):
            weight = exp((scores[key, query] - max_scores[query]) * scale)
            scores[key, query] = weight
            exp_sums[query] += weight
    for key in range(key_count):
        for query in range(column_count):
            scores[key, query] /= exp_sums[query]


@serial_kernel
def _backpropagate_softmax(
    grad: np.ndarray, weights: np.ndarray, key_count: int, scale: np.float32, scratch: np.ndarray
) -> None:
    mean = scratch[0]
    mean[:] = 0
    for key in range(key_count):
        for query in range(grad.shape[1]):
            mean[query] += grad[key, query] * weights[key, query]
    for key in range(key_count):
        for query in range(grad.shape[1]):
            grad[key, query] = (grad[key, query] - mean[query]) * weights[key, query] * scale


@serial_kernel
def _run_attention_shard(tensors: tuple, layout: tuple, backward: bool, thread: np.intp, thread_count: int) -> None:
    queries, memory, output, grad_queries, grad_memory = tensors
    query_offsets, key_offsets, rotary_table, num_heads, causal, max_length = layout
    dim, capacity, no_rotation = output.shape[1], _round_up_to_tile(max_length), rotary_table[:0]
    head_dim, key_column, value_column = dim // num_heads, memory.shape[1] - 2 * dim, memory.shape[1] - dim
    scale = f32(head_dim**-0.5)
    rows, score_buffers = np.zeros((7, capacity, dim), f32), np.zeros((2, capacity * capacity), f32)
    q, k, v, out, grad_q, grad_k, grad_v = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6]
    scratch = np.zeros((head_dim, capacity), f32)
    for sentence in range(thread, len(query_offsets) - 1, thread_count):
        query_start, key_start = query_offsets[sentence], key_offsets[sentence]
        query_count, key_count = query_offsets[sentence + 1] - query_start, key_offsets[sentence + 1] - key_start
        _load_sentence(queries, query_start, query_count, 0, rotary_table, q)
        _load_sentence(memory, key_start, key_count, key_column, rotary_table, k)
        _load_sentence(memory, key_start, key_count, value_column, no_rotation, v)
        if backward:
            _load_sentence(output, query_start, query_count, 0, no_rotation, out)
        shape = (_round_up_to_tile(key_count), _round_up_to_tile(query_count))
        weights = score_buffers[0, : shape[0] * shape[1]].reshape(shape)
        grad = score_buffers[1, : shape[0] * shape[1]].reshape(shape)
        for head_start in range(0, dim, head_dim):
            head = slice(head_start, head_start + head_dim)
            _matmul_transposed(weights, k[:, head], q[:, head], key_count, query_count, scratch)
            _apply_softmax(weights, key_count, query_count, scale, causal, scratch)
            if not backward:
                _matmul(out[:, head], weights.T, v[:, head], query_count, head_dim, key_count)
                continue
            _matmul(grad_v[:, head], weights, out[:, head], key_count, head_dim, query_count)
            _matmul_transposed(grad, v[:, head], out[:, head], key_count, query_count, scratch)
            _backpropagate_softmax(grad, weights, key_count, scale, scratch)
            _matmul(grad_k[:, head], grad, q[:, head], key_count, head_dim, query_count)
            _matmul(grad_q[:, head], grad.T, k[:, head], query_count, head_dim, key_count)
        if backward:
            _store_sentence(grad_queries, query_start, query_count, 0, rotary_table, grad_q)
            _store_sentence(grad_memory, key_start, key_count, key_column, rotary_table, grad_k)
            _store_sentence(grad_memory, key_start, key_count, value_column, no_rotation, grad_v)
        else:
            _store_sentence(output, query_start, query_count, 0, no_rotation, out)


@parallel_kernel
def run_attention(tensors: tuple, layout: tuple, backward: bool, thread_count: int) -> None:
    """Run the forward or the backward pass. The backward pass recomputes the attention weights.

    Args:
        tensors: queries (in the first columns), memory (keys, then values, in the last columns), output, and the
            gradients of queries and memory.
        layout: Query offsets, key offsets, rotary table, number of heads, causal flag and maximum sentence length.
        backward: If false, write output. If true, output contains its own gradient; write the other two gradients.
        thread_count: Number of threads over which the sentences are sharded.
    """
    for thread in prange(thread_count):
        _run_attention_shard(tensors, layout, backward, np.intp(thread), thread_count)
