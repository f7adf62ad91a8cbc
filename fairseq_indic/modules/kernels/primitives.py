"""Shared parts of the numba kernels: compiler options, vectorizable scalar functions, and torch interoperability."""

from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from numba import types
from numba.extending import overload
from torch import Tensor

from fairseq_indic.jit import compile_kernel

# Excludes "nnan" and "ninf": a diverging run must propagate its NaNs.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
serial_kernel = compile_kernel(fastmath=FAST_MATH, error_model="numpy")
parallel_kernel = compile_kernel(fastmath=FAST_MATH, error_model="numpy", parallel=True)

f32, u32 = np.float32, np.uint32


def supports_cpu_kernels(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype in (torch.float32, torch.bfloat16)


def to_numpy(tensor: Tensor) -> np.ndarray:
    """Return a NumPy view of `tensor` for a kernel. NumPy has no bfloat16, which is therefore viewed as uint16."""
    _set_thread_count(torch.get_num_threads())
    tensor = tensor.detach()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def sample_dropout_seed() -> int:
    """Use torch's generator, which fairseq seeds for each update, so that a resumed run has the same dropout masks."""
    return int(torch.randint(2**31, ()))


@cache
def _set_thread_count(thread_count: int) -> None:
    numba.set_num_threads(min(thread_count, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    torch.set_num_threads(thread_count)  # numba's initialization resets the OpenMP pool that it shares with torch


def load_float(row: np.ndarray, column: int) -> np.float32:
    """Read `row[column]`, where `row` is float32, or bfloat16 viewed as uint16."""
    raise TypeError("load_float can only be called from a numba kernel")


def store_float(row: np.ndarray, column: int, value: np.float32) -> None:
    """Write `value` to `row[column]`, rounding to nearest if `row` is bfloat16."""
    raise TypeError("store_float can only be called from a numba kernel")


@overload(load_float)
def _overload_load_float(row: Any, column: Any) -> Any:
    def load_float32(row: Any, column: Any) -> Any:
        return row[column]

    def load_bfloat16(row: Any, column: Any) -> Any:
        return u32(u32(row[column]) << u32(16)).view(f32)

    return load_float32 if row.dtype == types.float32 else load_bfloat16


@overload(store_float)
def _overload_store_float(row: Any, column: Any, value: Any) -> Any:
    def store_float32(row: Any, column: Any, value: Any) -> Any:
        row[column] = value

    def store_bfloat16(row: Any, column: Any, value: Any) -> Any:
        row[column] = u32(f32(value).view(u32) + u32(0x8000)) >> u32(16)

    return store_float32 if row.dtype == types.float32 else store_bfloat16


@serial_kernel
def exp(x: np.float32) -> np.float32:
    """Approximate e ** x for x <= 0, to 6 digits. A call to libm's exp would prevent vectorization."""
    power = (f32(-80) if x < f32(-80) else x) * f32(1.4426950408889634)
    exponent = np.rint(power)
    remainder = (power - exponent) * f32(0.6931471805599453)
    series = f32(1 / 24) + remainder * (f32(1 / 120) + remainder * f32(1 / 720))
    series = f32(1) + remainder * (f32(1) + remainder * (f32(1 / 2) + remainder * (f32(1 / 6) + remainder * series)))
    return series * u32(u32(np.int32(exponent) + np.int32(127)) << u32(23)).view(f32)


@serial_kernel
def compute_dropout_scale(seed: int, index: int, rate: np.float32) -> np.float32:
    """Return 0 or 1 / (1 - rate), from a hash of `seed` and `index`, so that the backward pass needs no stored mask."""
    bits = u32(u32(u32(index) * u32(0x9E3779B1)) ^ u32(seed))
    bits = u32(u32(bits ^ u32(bits >> u32(16))) * u32(0x85EBCA6B))
    bits = u32(u32(bits ^ u32(bits >> u32(13))) * u32(0xC2B2AE35))
    return f32(1) / (f32(1) - rate) if bits >= u32(rate * f32(2**32)) else f32(0)
