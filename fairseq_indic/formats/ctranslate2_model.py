"""Writing `TransformerWeights` as a CTranslate2 model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import Activation, TransformerDecoderSpec, TransformerEncoderSpec, TransformerSpec

from fairseq_indic.formats.transformer_weights import TransformerWeights

_ACTIVATIONS = {
    "relu": Activation.RELU,
    "gelu": Activation.GELU,
    "gelu_tanh": Activation.GELUTanh,
    "swish": Activation.SWISH,
}


def write_ctranslate2_model(
    weights: TransformerWeights,
    source_symbols: Sequence[str],
    target_symbols: Sequence[str],
    directory: Path,
    quantization: str = "int8",
) -> None:
    """Write the files that `ctranslate2.Translator` loads.

    Args:
        weights: The model. Quantization rescales its matrices in place, so save it first.
        source_symbols: The token of each row of the encoder's embeddings.
        target_symbols: Likewise for the decoder.
        directory: The output directory, which is created if necessary.
        quantization: "int8" or "float32".
    """
    architecture, tensors = weights.architecture, weights.tensors
    options = {
        "num_heads": architecture.attention_heads,
        "head_dim": architecture.head_dim,
        "pre_norm": architecture.normalize_before,
        "activation": _ACTIVATIONS[architecture.activation],
        "layernorm_embedding": architecture.layernorm_embedding,
        "relative_attention_bias": architecture.relative_buckets > 0,
        "ffn_glu": architecture.gated_ffn,
        "rms_norm": architecture.rms_norm,
    }
    encoder = TransformerEncoderSpec(architecture.encoder_layers, **options)
    # Word alignments come from the mean over the heads of the penultimate layer (Garg et al. 2019).
    alignment = {"alignment_layer": max(architecture.decoder_layers - 2, 0), "alignment_heads": 0}
    decoder = TransformerDecoderSpec(architecture.decoder_layers, **options, **alignment)
    encoder.embeddings[0].weight = tensors["encoder.embed_tokens.weight"]
    decoder.embeddings.weight = tensors["decoder.embed_tokens.weight"]
    decoder.projection.weight = tensors.get("decoder.output_projection.weight", decoder.embeddings.weight)
    if architecture.output_bias:
        decoder.projection.bias = tensors["decoder.output_projection.bias"]
    if architecture.output_scale != 1:
        decoder.scale_outputs = float(architecture.output_scale)
    _set_stack(encoder, weights, "encoder")
    _set_stack(decoder, weights, "decoder")

    spec = TransformerSpec(encoder, decoder)
    spec.register_source_vocabulary(list(source_symbols))
    spec.register_target_vocabulary(list(target_symbols))
    spec.config.decoder_start_token = target_symbols[architecture.decoder_start_id]
    spec.config.layer_norm_epsilon = architecture.layer_norm_eps
    if architecture.relative_buckets:  # T5's residuals overflow float16
        spec.config.add_attribute("requires_float32_activations", True)
    spec.validate()
    spec.optimize(quantization)
    directory.mkdir(parents=True, exist_ok=True)
    spec.save(str(directory))


def _set_stack(spec: Any, weights: TransformerWeights, stack: str) -> None:
    architecture, tensors = weights.architecture, weights.tensors

    def set_norm(norm_spec: Any, name: str) -> None:
        norm_spec.gamma = tensors[f"{name}.weight"]
        if not architecture.rms_norm:
            norm_spec.beta = tensors[f"{name}.bias"]

    def set_linear(linear_spec: Any, *names: str) -> None:
        for parameter in ("weight", "bias") if architecture.bias else ("weight",):
            arrays = [tensors[f"{name}.{parameter}"] for name in names]
            setattr(linear_spec, parameter, np.concatenate(arrays) if len(arrays) > 1 else arrays[0])

    def set_attention(attention_spec: Any, name: str, fused_projections: list[list[str]]) -> None:
        attention_spec.queries_scale = float(architecture.attention_scale)
        set_norm(attention_spec.layer_norm, f"{name}_layer_norm")
        for linear_spec, projections in zip(attention_spec.linear, fused_projections, strict=True):
            set_linear(linear_spec, *(f"{name}.{projection}_proj" for projection in projections))

    spec.scale_embeddings = float(architecture.embed_scale) if architecture.embed_scale != 1 else False
    if not architecture.relative_buckets:
        spec.position_encodings.encodings = tensors[f"{stack}.embed_positions.weight"]
    if architecture.normalize_before:
        set_norm(spec.layer_norm, f"{stack}.layer_norm")
    if architecture.layernorm_embedding:
        set_norm(spec.layernorm_embedding, f"{stack}.layernorm_embedding")
    for index, layer_spec in enumerate(spec.layer):
        layer = f"{stack}.layers.{index}"
        set_attention(layer_spec.self_attention, f"{layer}.self_attn", [["q", "k", "v"], ["out"]])
        if architecture.relative_buckets:
            layer_spec.self_attention.relative_attention_bias = tensors[f"{stack}.relative_attention_bias.weight"]
            layer_spec.self_attention.relative_attention_max_distance = np.int32(architecture.relative_max_distance)
        if stack == "decoder":
            set_attention(layer_spec.attention, f"{layer}.encoder_attn", [["q"], ["k", "v"], ["out"]])
        set_norm(layer_spec.ffn.layer_norm, f"{layer}.final_layer_norm")
        set_linear(layer_spec.ffn.linear_0, f"{layer}.fc1")
        set_linear(layer_spec.ffn.linear_1, f"{layer}.fc2")
        if architecture.gated_ffn:
            set_linear(layer_spec.ffn.linear_0_noact, f"{layer}.fc1_linear")
