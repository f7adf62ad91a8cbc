"""Basic layers with fast CPU paths: the packed token layout, linear projection, dropout and residual layer norm."""

from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_indic.modules.kernels import rowwise
from fairseq_indic.modules.kernels.primitives import sample_dropout_seed, supports_cpu_kernels, to_numpy


class PackedLayout:
    """Converts between padded [batch, length, ...] and packed [tokens, ...] tensors, so that padding costs no compute.

    Args:
        token_mask: [batch, length], false at padding: the negation of fairseq's `padding_mask`. Padding may be on
            either side.
    """

    def __init__(self, token_mask: Tensor) -> None:
        self.token_mask = token_mask
        self.indices = token_mask.flatten().nonzero().squeeze(1)  # [tokens]
        self.token_count = len(self.indices)
        # oneDNN compiles and caches a kernel for each matmul shape. Aligning the row count saves time and memory, for
        # about 2% of extra rows, whose gradient is zero.
        multiple = max(32, 1 << self.token_count.bit_length() >> 5)
        extra_row_count = -self.token_count % multiple if token_mask.is_cpu and torch.is_grad_enabled() else 0
        self._aligned_indices = torch.cat([self.indices, self.indices[:1].expand(extra_row_count)])

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self._aligned_indices)

    def unpack(self, packed: Tensor) -> Tensor:
        padded = packed.new_zeros(self.token_mask.numel(), *packed.shape[1:])
        return padded.index_copy_(0, self.indices, self.strip_alignment_rows(packed)).unflatten(
            0, self.token_mask.shape
        )

    def strip_alignment_rows(self, packed: Tensor) -> Tensor:
        return packed if len(packed) == self.token_count else packed[: self.token_count]

    @cached_property
    def positions(self) -> Tensor:
        """[tokens]: the position of each token in its sentence."""
        return self.pack(self.token_mask.cumsum(1) - 1)

    @cached_property
    def offsets(self) -> np.ndarray:
        """[batch + 1]: the first packed row of each sentence, then `token_count`."""
        return F.pad(self.token_mask.sum(1).cumsum(0), (1, 0)).numpy()


@cache
def has_fast_bfloat16(device: torch.device) -> bool:
    """Return whether `device` supports bfloat16 in hardware. oneDNN's emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return (
        device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def get_compute_dtype(tensor: Tensor) -> torch.dtype:
    """Return the result dtype of a matmul with `tensor`, taking autocast into account."""
    device_type = tensor.device.type
    return torch.get_autocast_dtype(device_type) if torch.is_autocast_enabled(device_type) else tensor.dtype


def _prefers_onednn(weight: Tensor) -> bool:
    """torch dispatches float32 to MKL, which does not use AVX-512 on AMD. oneDNN does, but has no backward pass."""
    return weight.is_cpu and get_compute_dtype(weight) == torch.float32 and has_fast_bfloat16(weight.device)


def linear(x: Tensor, weight: Tensor, prepacked_weight: Tensor | None = None) -> Tensor:
    """Return `x @ weight.T`. `prepacked_weight` is an optional copy of `weight` in oneDNN's memory layout."""
    if not torch.is_grad_enabled() and _prefers_onednn(weight):
        weight = weight if prepacked_weight is None else prepacked_weight
        return torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], "")
    return F.linear(x, weight)


class Linear(nn.Module):
    """A linear projection without a bias, which would cost a pass over the activations in each direction.

    Args:
        in_features: Input dimension.
        out_features: Total output dimension.
        projection_count: Number of projections fused into the weight matrix. Each is initialized separately.
        gain: Gain of the Xavier initialization.
    """

    def __init__(self, in_features: int, out_features: int, projection_count: int = 1, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(out_features, in_features))
        self.prepacked_weight: Tensor | None = None
        for projection in self.weight.data.chunk(projection_count):
            nn.init.xavier_uniform_(projection, gain)

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.prepacked_weight)

    def make_generation_fast_(self, **_: object) -> None:
        """Prepack the weight, which oneDNN otherwise reorders for every matmul. fairseq calls this before inference."""
        if _prefers_onednn(self.weight):
            self.prepacked_weight = torch.ops.mkldnn._reorder_linear_weight(self.weight.detach(), 256)


class _NumbaDropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float, seed: int) -> Tensor:
        rows = x.contiguous().flatten(0, -2)
        output = torch.empty(x.shape, dtype=x.dtype)
        rowwise.apply_dropout(to_numpy(rows), to_numpy(output.view_as(rows)), np.float32(rate), seed)
        ctx.rate_and_seed = rate, seed
        return output

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _NumbaDropout.apply(grad, *ctx.rate_and_seed), None, None


class Dropout(nn.Dropout):
    """Dropout in a single pass over its input on a CPU."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p):
            return x
        return (
            _NumbaDropout.apply(x, self.p, sample_dropout_seed()) if supports_cpu_kernels(x) else F.dropout(x, self.p)
        )


class _NumbaDropoutAddLayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, residual: Tensor, x: Tensor, rate: float) -> tuple:
        total, normalized = torch.empty_like(residual), torch.empty_like(x)
        ctx.rate_and_seed = np.float32(rate), sample_dropout_seed()
        tensors = weight, bias, residual, x, total, normalized
        rowwise.run_layer_norm_forward(tuple(map(to_numpy, tensors)), *ctx.rate_and_seed)
        ctx.save_for_backward(weight, total)
        return total, normalized

    @staticmethod
    def backward(ctx: Any, grad_total: Tensor, grad_normalized: Tensor) -> tuple[Tensor | None, ...]:
        weight, total = ctx.saved_tensors
        grad_total, grad_normalized = grad_total.contiguous(), grad_normalized.contiguous()
        grad_residual, grad_x = torch.empty_like(grad_total), torch.empty_like(grad_normalized)
        grad_parameters = torch.zeros(-(-len(total) // rowwise.ROWS_PER_BLOCK), 2, len(weight))
        tensors = weight, total, grad_total, grad_normalized, grad_residual, grad_x, grad_parameters
        rowwise.run_layer_norm_backward(tuple(map(to_numpy, tensors)), *ctx.rate_and_seed)
        return *grad_parameters.sum(0), grad_residual, grad_x, None


class DropoutAddLayerNorm(nn.LayerNorm):
    """The fused operation between two pre-norm sublayers: dropout, residual connection and layer normalization.

    The residual keeps the precision of the weights while the sublayers compute in bfloat16.
    """

    def __init__(self, embed_dim: int, dropout: float) -> None:
        super().__init__(embed_dim, eps=rowwise.LAYER_NORM_EPSILON)
        self.dropout = dropout

    def forward(self, residual: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        """Return `residual + dropout(x)` and its layer normalization. `x` is the previous sublayer's output."""
        rate = self.dropout if self.training else 0.0
        if torch.is_grad_enabled() and supports_cpu_kernels(x) and residual.dtype == torch.float32:
            return _NumbaDropoutAddLayerNorm.apply(self.weight, self.bias, residual, x, rate)
        total = residual + F.dropout(x, rate)
        return total, super().forward(total).to(x.dtype)
