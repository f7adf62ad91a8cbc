"""The Transformer that an `Architecture` describes, over packed sequences, with the names of `TransformerWeights`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from fairseq.data import Dictionary
from fairseq.models import FairseqEncoder, FairseqIncrementalDecoder
from torch import Tensor, nn

from fairseq_indic.errors import UserError
from fairseq_indic.formats.transformer_weights import Architecture
from fairseq_indic.modules.layers import Dropout, PackedLayout

type KeyValue = tuple[Tensor, ...]  # keys and values, each [batch, heads, length, head_dim]
type LayerCache = dict[str, KeyValue]  # keyed by the name of the attention module

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "swish": F.silu,
}


class EncoderOut(NamedTuple):
    states: Tensor  # [tokens, embed_dim]
    layout: PackedLayout
    sentence_indices: Tensor  # [hypotheses], rows of `layout`


def _build_norm(architecture: Architecture) -> nn.Module:
    return (nn.RMSNorm if architecture.rms_norm else nn.LayerNorm)(architecture.embed_dim, architecture.layer_norm_eps)


def compute_relative_buckets(distances: Tensor, architecture: Architecture, bidirectional: bool) -> Tensor:
    """Map `distances` (key position minus query position) to T5's buckets: exact when near, then logarithmic."""
    bucket_count = architecture.relative_buckets // 2 if bidirectional else architecture.relative_buckets
    offsets = (distances > 0) * bucket_count if bidirectional else 0
    distances = distances.abs() if bidirectional else (-distances).clamp_min(0)
    exact_count = bucket_count // 2
    log_ratios = torch.log(distances.float() / exact_count) / math.log(architecture.relative_max_distance / exact_count)
    far_buckets = (exact_count + (log_ratios * (bucket_count - exact_count)).long()).clamp_max(bucket_count - 1)
    return offsets + torch.where(distances < exact_count, distances, far_buckets)


class Attention(nn.Module):
    """Multi-head attention. The projections are packed, and only the attention itself is padded."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.head_dim, self.scale = architecture.head_dim, architecture.attention_scale
        embed_dim, inner_dim = architecture.embed_dim, architecture.attention_heads * architecture.head_dim
        self.q_proj, self.k_proj, self.v_proj = (nn.Linear(embed_dim, inner_dim, architecture.bias) for _ in range(3))
        self.out_proj = nn.Linear(inner_dim, embed_dim, architecture.bias)

    def project_key_value(self, states: Tensor, layout: PackedLayout) -> KeyValue:
        return self._split_heads(self.k_proj(states), layout), self._split_heads(self.v_proj(states), layout)

    def forward(self, x: Tensor, layout: PackedLayout, key_value: KeyValue, mask: Tensor) -> Tensor:
        queries, (keys, values) = self._split_heads(self.q_proj(x), layout), key_value
        output = F.scaled_dot_product_attention(queries, keys, values, mask, scale=self.scale)
        return self.out_proj(layout.pack(output.transpose(1, 2).flatten(2)))

    def _split_heads(self, packed: Tensor, layout: PackedLayout) -> Tensor:
        return layout.unpack(packed).unflatten(2, (-1, self.head_dim)).transpose(1, 2)


class Layer(nn.Module):
    """An encoder or decoder layer, pre-norm or post-norm."""

    def __init__(self, architecture: Architecture, dropout: float, is_decoder: bool) -> None:
        super().__init__()
        self.architecture, self.dropout = architecture, Dropout(dropout)
        self.self_attn, self.self_attn_layer_norm = Attention(architecture), _build_norm(architecture)
        if is_decoder:
            self.encoder_attn, self.encoder_attn_layer_norm = Attention(architecture), _build_norm(architecture)
        ffn_dim = architecture.decoder_ffn_dim if is_decoder else architecture.encoder_ffn_dim
        self.fc1 = nn.Linear(architecture.embed_dim, ffn_dim, architecture.bias)
        if architecture.gated_ffn:
            self.fc1_linear = nn.Linear(architecture.embed_dim, ffn_dim, architecture.bias)
        self.fc2 = nn.Linear(ffn_dim, architecture.embed_dim, architecture.bias)
        self.final_layer_norm = _build_norm(architecture)

    def forward(
        self, x: Tensor, layout: PackedLayout, mask: Tensor, encoder_out: EncoderOut | None, cache: LayerCache | None
    ) -> Tensor:
        x = self._add_sublayer(x, self.self_attn_layer_norm, self._attend_to_self, layout, mask, cache)
        if encoder_out is not None:
            x = self._add_sublayer(x, self.encoder_attn_layer_norm, self._attend_to_source, layout, encoder_out, cache)
        return self._add_sublayer(x, self.final_layer_norm, self._apply_ffn)

    def _add_sublayer(self, x: Tensor, norm: nn.Module, sublayer: Callable[..., Tensor], *arguments: Any) -> Tensor:
        if self.architecture.normalize_before:
            return x + self.dropout(sublayer(norm(x), *arguments))
        return norm(x + self.dropout(sublayer(x, *arguments)))

    def _attend_to_self(self, x: Tensor, layout: PackedLayout, mask: Tensor, cache: LayerCache | None) -> Tensor:
        key_value = self.self_attn.project_key_value(x, layout)
        if cache is not None:
            if "self_attn" in cache:
                key_value = tuple(torch.cat(pair, 2) for pair in zip(cache["self_attn"], key_value, strict=True))
            cache["self_attn"] = key_value
        return self.self_attn(x, layout, key_value, mask)

    def _attend_to_source(
        self, x: Tensor, layout: PackedLayout, encoder_out: EncoderOut, cache: LayerCache | None
    ) -> Tensor:
        states, encoder_layout, sentence_indices = encoder_out
        if cache is None:
            key_value = self.encoder_attn.project_key_value(states, encoder_layout)
        elif not (key_value := cache.get("encoder_attn", ())):
            projections = self.encoder_attn.project_key_value(states, encoder_layout)
            key_value = cache["encoder_attn"] = tuple(tensor[sentence_indices] for tensor in projections)
        return self.encoder_attn(x, layout, key_value, encoder_layout.token_mask[sentence_indices, None, None])

    def _apply_ffn(self, x: Tensor) -> Tensor:
        hidden = _ACTIVATIONS[self.architecture.activation](self.fc1(x))
        return self.fc2(hidden * self.fc1_linear(x) if self.architecture.gated_ffn else hidden)


class _Stack(nn.Module):
    """The embeddings, layers and final normalization that the encoder and the decoder both have."""

    dictionary: Dictionary

    def __init__(self, dictionary: Dictionary, architecture: Architecture, max_length: int, dropout: float) -> None:
        super().__init__(dictionary)  # the next base class is fairseq's encoder or decoder
        self.architecture, self.max_length, self.dropout = architecture, max_length, Dropout(dropout)
        self.is_decoder = isinstance(self, FairseqIncrementalDecoder)
        self.embed_tokens: Any = nn.Embedding(len(dictionary), architecture.embed_dim)
        if architecture.relative_buckets:
            self.relative_attention_bias = nn.Embedding(architecture.relative_buckets, architecture.attention_heads)
            self.relative_attention_bias.requires_grad_(False)  # its gradient would exclude the fused attention kernels
        else:
            self.embed_positions = nn.Embedding(max_length, architecture.embed_dim).requires_grad_(False)
        self.layernorm_embedding = _build_norm(architecture) if architecture.layernorm_embedding else nn.Identity()
        layer_count = architecture.decoder_layers if self.is_decoder else architecture.encoder_layers
        self.layers = nn.ModuleList(Layer(architecture, dropout, self.is_decoder) for _ in range(layer_count))
        self.layer_norm = _build_norm(architecture) if architecture.normalize_before else nn.Identity()

    def max_positions(self) -> int:
        return self.max_length

    def _compute_states(
        self,
        ids: Tensor,
        layout: PackedLayout,
        encoder_out: EncoderOut | None = None,
        caches: dict[int, LayerCache] | None = None,
        start: int = 0,
    ) -> Tensor:
        """Return the final [tokens, embed_dim] states of `ids`, whose first column is at position `start`."""
        x = self.embed_tokens(layout.pack(ids)) * self.architecture.embed_scale
        if not self.architecture.relative_buckets:
            x = x + self.embed_positions(layout.positions + start)
        x, mask = self.dropout(self.layernorm_embedding(x)), self._build_self_attention_mask(layout, start)
        for index, layer in enumerate(self.layers):
            x = layer(x, layout, mask, encoder_out, None if caches is None else caches.setdefault(index, {}))
        return self.layer_norm(x)

    def _build_self_attention_mask(self, layout: PackedLayout, start: int) -> Tensor:
        """Return a mask that broadcasts to [batch, heads, queries, keys]: additive if there is a relative bias."""
        key_positions = torch.arange(start + layout.token_mask.size(1), device=layout.token_mask.device)
        distances = key_positions - key_positions[start:, None]
        # Targets are right-padded, so the causal mask already excludes their padding.
        is_visible = (distances <= 0)[None, None] if self.is_decoder else layout.token_mask[:, None, None]
        if not self.architecture.relative_buckets:
            return is_visible
        buckets = compute_relative_buckets(distances, self.architecture, bidirectional=not self.is_decoder)
        return self.relative_attention_bias(buckets).permute(2, 0, 1).where(is_visible, -torch.inf).contiguous()


class PretrainedEncoder(_Stack, FairseqEncoder):
    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None) -> EncoderOut:
        layout = PackedLayout(src_tokens != self.dictionary.pad())
        sentence_indices = torch.arange(len(src_tokens), device=src_tokens.device)
        return EncoderOut(self._compute_states(src_tokens, layout), layout, sentence_indices)

    def reorder_encoder_out(self, encoder_out: EncoderOut, new_order: Tensor) -> EncoderOut:
        return encoder_out._replace(sentence_indices=encoder_out.sentence_indices[new_order])


class PretrainedDecoder(_Stack, FairseqIncrementalDecoder):
    # The tokens that generation must start with, such as NLLB's language tag. None if they depend on the direction.
    prefix_ids: tuple[int, ...] | None = ()

    def __init__(self, dictionary: Dictionary, architecture: Architecture, max_length: int, dropout: float) -> None:
        super().__init__(dictionary, architecture, max_length, dropout)
        self.output_projection = nn.Linear(architecture.embed_dim, len(dictionary), architecture.output_bias)
        if architecture.share_decoder_input_output_embed:
            self.output_projection.register_parameter("weight", None)

    def forward_packed(self, prev_output_tokens: Tensor, layout: PackedLayout, encoder_out: EncoderOut) -> Tensor:
        """Return [tokens, vocab_size] logits."""
        return self.output_layer(self._compute_states(self._set_start_token(prev_output_tokens), layout, encoder_out))

    def output_layer(self, features: Tensor) -> Tensor:
        module = self.embed_tokens if self.architecture.share_decoder_input_output_embed else self.output_projection
        return F.linear(features * self.architecture.output_scale, module.weight, self.output_projection.bias)

    def forward(
        self,
        prev_output_tokens: Tensor,
        encoder_out: EncoderOut,
        incremental_state: dict[int, LayerCache] | None = None,
    ) -> tuple[Tensor, dict[str, Any]]:
        if incremental_state is None:
            layout = PackedLayout(prev_output_tokens != self.dictionary.pad())
            return layout.unpack(self.forward_packed(prev_output_tokens, layout, encoder_out)), {"attn": [None]}
        if self.prefix_ids is None:
            raise UserError("This model generates one target language at a time. Choose it with --target-lang.")
        step, ids = prev_output_tokens.size(1) - 1, self._set_start_token(prev_output_tokens)[:, -1:]
        layout = PackedLayout(torch.ones_like(ids, dtype=torch.bool))
        logits = self.output_layer(self._compute_states(ids, layout, encoder_out, incremental_state, step))
        if step < len(self.prefix_ids):
            logits = torch.full_like(logits, -torch.inf)
            logits[:, self.prefix_ids[step]] = 0
        return layout.unpack(logits), {"attn": [None]}

    def reorder_incremental_state_scripting(self, incremental_state: dict[int, LayerCache], new_order: Tensor) -> None:
        for cache in incremental_state.values():
            for name, key_value in cache.items():
                cache[name] = tuple(tensor.index_select(0, new_order) for tensor in key_value)

    def _set_start_token(self, prev_output_tokens: Tensor) -> Tensor:
        """Replace the EOS that fairseq starts every decoder input with."""
        return F.pad(prev_output_tokens[:, 1:], (1, 0), value=self.architecture.decoder_start_id)
