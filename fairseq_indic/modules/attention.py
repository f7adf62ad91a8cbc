"""Multi-head self-attention and cross-attention, for packed sequences and for incremental decoding."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from fairseq_indic.modules.embedding import apply_rotary_embedding, build_rotary_table
from fairseq_indic.modules.kernels.attention import TILE_COLUMNS, run_attention
from fairseq_indic.modules.kernels.primitives import supports_cpu_kernels, to_numpy
from fairseq_indic.modules.layers import Linear, PackedLayout

_QKV_INIT_GAIN = 0.5**0.5  # as in fairseq's MultiheadAttention
# cuDNN is excluded because it compiles a plan for each input shape, and nearly every batch has a new shape.
_SDPA_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class _NumbaAttention(torch.autograd.Function):
    """`memory` is None for self-attention, where `queries` also contains the keys and values."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, memory: Tensor | None, inner_dim: int, layout: tuple) -> Tensor:
        output = queries.new_empty(len(queries), inner_dim)
        output[layout[0][-1] :] = 0  # the kernel does not write the alignment rows
        inputs = to_numpy(queries), to_numpy(queries if memory is None else memory)
        run_attention((*inputs, to_numpy(output), *inputs), layout, False, torch.get_num_threads())
        ctx.save_for_backward(queries, memory)
        ctx.layout = layout
        return output

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, Tensor | None, None, None]:
        queries, memory = ctx.saved_tensors
        grad_queries = torch.empty_like(queries)
        grad_memory = None if memory is None else torch.empty_like(memory)
        inputs = (queries, queries if memory is None else memory, grad_output.contiguous())
        grads = (grad_queries, grad_queries if grad_memory is None else grad_memory)
        for grad, offsets in zip(grads, ctx.layout, strict=False):
            grad[offsets[-1] :] = 0
        run_attention(tuple(map(to_numpy, inputs + grads)), ctx.layout, True, torch.get_num_threads())
        return grad_queries, grad_memory, None, None


class _MultiheadAttention(nn.Module):
    """Unlike in fairseq, `head_dim` is independent of `embed_dim / num_heads`."""

    rotary = causal = False

    def __init__(self, embed_dim: int, num_heads: int, head_dim: int) -> None:
        super().__init__()
        self.num_heads, self.head_dim, self.inner_dim = num_heads, head_dim, num_heads * head_dim
        self.out_proj = Linear(self.inner_dim, embed_dim)

    def _uses_numba(self, queries: Tensor) -> bool:
        # JIT compilation takes seconds, which training amortizes and the translation of a few lines does not.
        return torch.is_grad_enabled() and supports_cpu_kernels(queries) and self.head_dim % TILE_COLUMNS == 0

    def _attend_packed(
        self, queries: Tensor, memory: Tensor | None, query_layout: PackedLayout, key_layout: PackedLayout
    ) -> Tensor:
        table = torch.empty(0, 0)
        if self.rotary:
            table = torch.view_as_real(build_rotary_table(self.num_heads, self.head_dim, queries.device)).flatten(1)
        max_length = max(query_layout.token_mask.size(1), key_layout.token_mask.size(1))
        layout = (query_layout.offsets, key_layout.offsets, table.numpy(), self.num_heads, self.causal, max_length)
        return _NumbaAttention.apply(queries, memory, self.inner_dim, layout)

    def _attend_padded(
        self, queries: Tensor, keys: Tensor, values: Tensor, key_mask: Tensor | None = None, causal: bool = False
    ) -> Tensor:
        mask = None if key_mask is None else key_mask[:, None, None]
        with sdpa_kernel(_SDPA_BACKENDS):
            output = F.scaled_dot_product_attention(queries, keys, values, mask, is_causal=causal)
        return output.transpose(1, 2).flatten(2)  # [batch, length, inner_dim]

    def _split_heads(self, padded: Tensor) -> tuple[Tensor, ...]:
        """Split [batch, length, n * inner_dim] into n tensors of [batch, num_heads, length, head_dim]."""
        return padded.unflatten(2, (-1, self.num_heads, self.head_dim)).permute(2, 0, 3, 1, 4).unbind()


class SelfAttention(_MultiheadAttention):
    def __init__(self, embed_dim: int, num_heads: int, head_dim: int, rotary: bool, causal: bool) -> None:
        super().__init__(embed_dim, num_heads, head_dim)
        self.rotary, self.causal = rotary, causal
        self.qkv_proj = Linear(embed_dim, 3 * self.inner_dim, projection_count=3, gain=_QKV_INIT_GAIN)

    def forward(self, x: Tensor, layout: PackedLayout) -> Tensor:
        qkv = self.qkv_proj(x)  # [tokens, 3 * inner_dim]
        if self._uses_numba(qkv):
            return self.out_proj(self._attend_packed(qkv, None, layout, layout))
        queries, keys, values = self._split_heads(layout.unpack(self._apply_rotary(qkv, layout.positions)))
        # Targets are right-padded, so the causal mask already excludes their padding.
        output = self._attend_padded(queries, keys, values, None if self.causal else layout.token_mask, self.causal)
        return self.out_proj(layout.pack(output))

    def decode_step(self, x: Tensor, past_kv: Tensor, beam_indices: Tensor) -> tuple[Tensor, Tensor]:
        """Attend from the last token of each hypothesis. One copy both reorders and extends the cache.

        Args:
            x: [hypotheses, embed_dim].
            past_kv: [steps, previous hypotheses, 2 * inner_dim], the cached keys and values.
            beam_indices: [hypotheses], the column of each hypothesis in `past_kv`.

        Returns:
            The output, and the cache including this step.
        """
        qkv = self._apply_rotary(self.qkv_proj(x), len(past_kv))
        kv = qkv.new_empty(len(past_kv) + 1, len(x), 2 * self.inner_dim)
        if len(past_kv):
            torch.index_select(past_kv, 1, beam_indices, out=kv[:-1])
        kv[-1] = qkv[:, self.inner_dim :]
        (queries,) = self._split_heads(qkv[:, None, : self.inner_dim])
        keys, values = self._split_heads(kv.transpose(0, 1))
        return self.out_proj(self._attend_padded(queries, keys, values)[:, 0]), kv

    def _apply_rotary(self, qkv: Tensor, positions: Tensor | int) -> Tensor:
        if not self.rotary:
            return qkv
        rotary_factors = build_rotary_table(2 * self.num_heads, self.head_dim, qkv.device)[positions]
        queries_and_keys, values = qkv.split(2 * self.inner_dim, 1)
        return torch.cat([apply_rotary_embedding(queries_and_keys, rotary_factors), values], 1)


class CrossAttention(_MultiheadAttention):
    """Encoder-decoder attention: fairseq's `encoder_attn`."""

    def __init__(self, embed_dim: int, num_heads: int, head_dim: int) -> None:
        super().__init__(embed_dim, num_heads, head_dim)
        self.q_proj = Linear(embed_dim, self.inner_dim, gain=_QKV_INIT_GAIN)
        self.kv_proj = Linear(embed_dim, 2 * self.inner_dim, projection_count=2, gain=_QKV_INIT_GAIN)

    def forward(self, x: Tensor, layout: PackedLayout, encoder_states: Tensor, encoder_layout: PackedLayout) -> Tensor:
        queries = self.q_proj(x)
        if self._uses_numba(queries):
            return self.out_proj(self._attend_packed(queries, self.kv_proj(encoder_states), layout, encoder_layout))
        (queries,) = self._split_heads(layout.unpack(queries))
        keys, values = self.project_key_value(encoder_states, encoder_layout)
        return self.out_proj(layout.pack(self._attend_padded(queries, keys, values, encoder_layout.token_mask)))

    def project_key_value(self, encoder_states: Tensor, encoder_layout: PackedLayout) -> tuple[Tensor, ...]:
        """Return the keys and the values, each [batch, num_heads, source length, head_dim]."""
        return self._split_heads(encoder_layout.unpack(self.kv_proj(encoder_states)))

    def decode_step(self, x: Tensor, keys: Tensor, values: Tensor, key_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the output, and the attention weights averaged over the heads.

        Args:
            x: [batch * beam, embed_dim]. The hypotheses of a sentence are adjacent, and share its keys and values.
            keys, values: From `project_key_value`.
            key_mask: [batch, source length], false at padding.
        """
        (queries,) = self._split_heads(self.q_proj(x).unflatten(0, (len(keys), -1)))  # [batch, heads, beam, head_dim]
        scores = queries @ keys.mT * self.head_dim**-0.5
        weights = scores.masked_fill_(~key_mask[:, None, None], -torch.inf).softmax(-1)
        output = (weights @ values).transpose(1, 2).reshape(len(x), self.inner_dim)
        return self.out_proj(output), weights.mean(1).flatten(0, 1)
