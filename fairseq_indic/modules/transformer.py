"""The encoder and decoder of a pre-norm Transformer over packed sequences."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from fairseq.data import Dictionary
from fairseq.models import FairseqEncoder, FairseqIncrementalDecoder
from torch import Tensor, nn

from fairseq_indic.formats.model_directory import MAX_POSITIONS
from fairseq_indic.modules.attention import CrossAttention, SelfAttention
from fairseq_indic.modules.embedding import FactoredEmbedding, build_sinusoidal_table
from fairseq_indic.modules.layers import DropoutAddLayerNorm, Linear, PackedLayout, get_compute_dtype, linear

_COPY_GAIN, _RESIDUAL_BRANCH_GAIN = 1.4, 0.1


@dataclass(frozen=True)
class TransformerLayerConfig:
    embed_dim: int
    ffn_dim: int
    num_heads: int
    head_dim: int
    rotary: bool
    dropout: float
    word_dropout: float


class TransformerEncoderOut(NamedTuple):
    states: Tensor  # [tokens, embed_dim]
    layout: PackedLayout
    sentence_indices: Tensor  # [hypotheses]: the source sentence of each hypothesis. Beam search reorders only this.


class OutputSubset(NamedTuple):
    """The part of the target vocabulary to compute logits for."""

    token_ids: Tensor
    bias: Tensor  # added to their logits


@dataclass
class KeyValueCache:
    self_attn_kv: Tensor  # [steps, hypotheses, 2 * inner_dim]
    encoder_attn_kv: list[Tensor]  # keys, values and token mask, with one row for each unfinished sentence


class TransformerLayer(nn.Module):
    """An encoder or decoder layer.

    It takes and returns `(residual, x)`, where `x` is the output of the last sublayer. The next `DropoutAddLayerNorm`
    adds `x` to `residual`.
    """

    def __init__(self, config: TransformerLayerConfig, is_decoder: bool) -> None:
        super().__init__()
        # The order of these assignments is the order of the optimizer state in checkpoints.
        self.self_attn_layer_norm = DropoutAddLayerNorm(config.embed_dim, config.dropout)
        self.self_attn = SelfAttention(config.embed_dim, config.num_heads, config.head_dim, config.rotary, is_decoder)
        if is_decoder:
            self.encoder_attn_layer_norm = DropoutAddLayerNorm(config.embed_dim, config.dropout)
            self.encoder_attn = CrossAttention(config.embed_dim, config.num_heads, config.head_dim)
        self.ffn_layer_norm = DropoutAddLayerNorm(config.embed_dim, config.dropout)
        self.fc1 = Linear(config.embed_dim, config.ffn_dim)
        self.fc2 = Linear(config.ffn_dim, config.embed_dim)

    def forward(
        self, residual: Tensor, x: Tensor, layout: PackedLayout, encoder_out: TransformerEncoderOut | None
    ) -> tuple[Tensor, Tensor]:
        residual, x = self.self_attn_layer_norm(residual, x)
        x = self.self_attn(x, layout)
        if encoder_out is not None:
            residual, x = self.encoder_attn_layer_norm(residual, x)
            x = self.encoder_attn(x, layout, encoder_out.states, encoder_out.layout)
        return self._apply_ffn(residual, x)

    def decode_step(
        self, residual: Tensor, x: Tensor, cache: KeyValueCache, beam_indices: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Run one incremental step and update `cache`. Also returns the cross-attention weights."""
        residual, x = self.self_attn_layer_norm(residual, x)
        x, cache.self_attn_kv = self.self_attn.decode_step(x, cache.self_attn_kv, beam_indices)
        residual, x = self.encoder_attn_layer_norm(residual, x)
        x, attn = self.encoder_attn.decode_step(x, *cache.encoder_attn_kv)
        return *self._apply_ffn(residual, x), attn

    def _apply_ffn(self, residual: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        residual, x = self.ffn_layer_norm(residual, x)
        return residual, self.fc2(self.fc1(x).relu_())


class TransformerStack(nn.Module):
    """The embedding, the layers and the final layer norm of an encoder or a decoder."""

    def __init__(
        self, embedding: FactoredEmbedding, config: TransformerLayerConfig, num_layers: int, is_decoder: bool
    ) -> None:
        super().__init__()
        self.config, self.embedding = config, embedding
        self.layers: Any = nn.ModuleList(TransformerLayer(config, is_decoder) for _ in range(num_layers))
        self.layer_norm = DropoutAddLayerNorm(config.embed_dim, config.dropout)

    def forward_embedding(self, ids: Tensor, positions: Tensor | int) -> tuple[Tensor, Tensor]:
        """Return `(residual, x)` for the first layer, each [tokens, embed_dim]."""
        x = self.embedding.embed_scaled(ids)
        if self.training and self.config.word_dropout:
            x = x * (torch.rand(len(x), 1, device=x.device) >= self.config.word_dropout)
        if not self.config.rotary:
            x += build_sinusoidal_table(self.config.embed_dim, x.device)[positions]
        return torch.zeros_like(x), x.to(get_compute_dtype(x))

    def forward(self, ids: Tensor, layout: PackedLayout, encoder_out: TransformerEncoderOut | None = None) -> Tensor:
        residual, x = self.forward_embedding(layout.pack(ids), layout.positions)
        for layer in self.layers:
            residual, x = layer(residual, x, layout, encoder_out)
        return self.layer_norm(residual, x)[1]  # [tokens, embed_dim]


@torch.no_grad()
def initialize_copy_path(encoder: TransformerStack, decoder: TransformerStack) -> None:
    """Initialize the weights so that the output layer receives the embedding of the source token that it attends to.

    With lexical embeddings, that token's translations are then likely from the first update, and attention has a
    gradient to learn from. The last cross-attention is a multiple of the identity, and other sublayers start small.
    """
    for layer in (*encoder.layers, *decoder.layers):
        layer.self_attn.out_proj.weight *= _RESIDUAL_BRANCH_GAIN
        layer.fc2.weight *= _RESIDUAL_BRANCH_GAIN
    attention = decoder.layers[-1].encoder_attn
    value_weight = nn.init.orthogonal_(attention.kv_proj.weight[attention.inner_dim :], _COPY_GAIN)
    attention.out_proj.weight.copy_(value_weight.T)


class TransformerEncoder(FairseqEncoder):
    def __init__(self, dictionary: Dictionary, stack: TransformerStack) -> None:
        super().__init__(dictionary)
        self.stack = stack

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None) -> TransformerEncoderOut:
        layout = PackedLayout(src_tokens != self.dictionary.pad())
        sentence_indices = torch.arange(len(src_tokens), device=src_tokens.device)
        return TransformerEncoderOut(self.stack(src_tokens, layout), layout, sentence_indices)

    def reorder_encoder_out(self, encoder_out: TransformerEncoderOut, new_order: Tensor) -> TransformerEncoderOut:
        return encoder_out._replace(sentence_indices=encoder_out.sentence_indices[new_order])

    def max_positions(self) -> int:
        return MAX_POSITIONS


class TransformerDecoder(FairseqIncrementalDecoder):
    def __init__(self, dictionary: Dictionary, stack: TransformerStack) -> None:
        super().__init__(dictionary)
        self.stack = stack

    def forward_packed(
        self,
        prev_output_tokens: Tensor,
        layout: PackedLayout,
        encoder_out: TransformerEncoderOut,
        output_subset: OutputSubset | None = None,
    ) -> Tensor:
        features = self.stack(prev_output_tokens, layout, encoder_out)
        if output_subset is None:
            return self.output_layer(features)  # [tokens, vocab_size]
        weight = self.stack.embedding.tokens.weight.index_select(0, output_subset.token_ids)
        return nn.functional.linear(features, weight, output_subset.bias.to(weight.dtype))

    def output_layer(self, features: Tensor) -> Tensor:
        return linear(features, self.stack.embedding.tokens.weight)

    def forward(
        self,
        prev_output_tokens: Tensor,
        encoder_out: TransformerEncoderOut,
        incremental_state: dict[str, Any] | None = None,
    ) -> tuple[Tensor, dict[str, Any]]:
        if incremental_state is None:
            layout = PackedLayout(prev_output_tokens != self.dictionary.pad())
            return layout.unpack(self.forward_packed(prev_output_tokens, layout, encoder_out)), {"attn": [None]}
        state, position = incremental_state, prev_output_tokens.size(1) - 1
        self._update_encoder_cache(state, encoder_out)
        stride = 1 if position else state["beam_size"]  # at the first step, the hypotheses of a sentence are identical
        residual, x = self.stack.forward_embedding(prev_output_tokens[::stride, -1], position)
        for layer, cache in zip(self.stack.layers, state["caches"], strict=True):
            residual, x, attn = layer.decode_step(residual, x, cache, state["beam_indices"])
        logits = self.output_layer(self.stack.layer_norm(residual, x)[1])
        state["beam_indices"] = beam_indices = torch.arange(len(prev_output_tokens), device=x.device) // stride
        if stride > 1:
            logits, attn = logits[beam_indices], attn[beam_indices]
        return logits[:, None], {"attn": [attn[:, None]]}

    def _update_encoder_cache(self, state: dict[str, Any], encoder_out: TransformerEncoderOut) -> None:
        """Cache the cross-attention keys and values once per unfinished sentence, not once per hypothesis."""
        states, layout, sentence_indices = encoder_out
        if not state:
            beam_size = len(sentence_indices) // len(layout.token_mask)
            state.update(beam_size=beam_size, sentence_indices=sentence_indices.unique(), beam_indices=None)
            state["caches"] = [
                KeyValueCache(torch.empty(0), [keys.contiguous(), values.contiguous(), layout.token_mask])
                for keys, values in (
                    layer.encoder_attn.project_key_value(states, layout) for layer in self.stack.layers
                )
            ]
        unfinished = sentence_indices[:: state["beam_size"]].contiguous()
        if len(unfinished) < len(state["sentence_indices"]):
            rows, state["sentence_indices"] = torch.searchsorted(state["sentence_indices"], unfinished), unfinished
            for cache in state["caches"]:
                cache.encoder_attn_kv = [tensor.index_select(0, rows) for tensor in cache.encoder_attn_kv]

    def reorder_incremental_state_scripting(self, incremental_state: dict[str, Any], new_order: Tensor) -> None:
        incremental_state["beam_indices"] = incremental_state["beam_indices"][new_order]

    def max_positions(self) -> int:
        return MAX_POSITIONS
