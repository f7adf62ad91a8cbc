"""Reading published weights without running code, and converting each family's to `TransformerWeights`."""

import argparse
import math
import pickle
import re
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from fairseq_indic.errors import UserError
from fairseq_indic.formats.model_directory import MAX_POSITIONS
from fairseq_indic.formats.transformer_weights import STACKS, Architecture, TransformerWeights

type Tensors = dict[str, np.ndarray]

_ACTIVATIONS = {
    "relu": "relu", "gelu": "gelu", "swish": "swish", "silu": "swish",
    **dict.fromkeys(("gelu_new", "gelu_accurate", "gelu_fast", "gelu_pytorch_tanh"), "gelu_tanh"),
}  # fmt: skip
_FAIRSEQ_POSITION_OFFSET = 2
_UNUSED_TENSOR = re.compile(r"\.version$|_float_tensor$|embed_positions\.weights$|EncDecAttention\.relative")
# Applied in order to the names of transformers' tensors. Those of fairseq's are unchanged.
_RENAMING_RULES = (
    (r"^model\.", ""),
    (r"^lm_head\.", "decoder.output_projection."),
    (r"^final_logits_bias", "decoder.output_projection.bias"),
    (r"^(encoder|decoder)\.final_layer_norm", r"\1.layer_norm"),
    (r"block\.0\.layer\.0\.SelfAttention\.(?=relative_attention_bias)", ""),
    (r"layer\.0\.layer_norm", "self_attn_layer_norm"),
    (r"^(decoder\..*)layer\.1\.layer_norm", r"\1encoder_attn_layer_norm"),
    (r"layer\.\d\.layer_norm", "final_layer_norm"),
    (r"layer\.0\.SelfAttention\.(\w)\.", r"self_attn.\1_proj."),
    (r"layer\.1\.EncDecAttention\.(\w)\.", r"encoder_attn.\1_proj."),
    (r"\.o_proj", ".out_proj"),
    (r"layer\.\d\.DenseReluDense\.wi_1", "fc1_linear"),
    (r"layer\.\d\.DenseReluDense\.wi(_0)?", "fc1"),
    (r"layer\.\d\.DenseReluDense\.wo", "fc2"),
    (r"\.block\.", ".layers."),
)


class _IgnoredObject:
    """Replaces the NumPy values among a checkpoint's training statistics, which `weights_only` would reject."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


_IGNORED_GLOBALS = ["numpy.dtype", "numpy.ndarray"] + [
    f"numpy.{module}.multiarray.{name}" for module in ("core", "_core") for name in ("scalar", "_reconstruct")
]


def load_weight_file(path: Path) -> dict[str, Any]:
    """Return the content of a safetensors file, or of a PyTorch file that holds only data."""
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        # `safe_globals` removes its entries on exit, even one that the plugin had added for its own checkpoints.
        torch.serialization.add_safe_globals([argparse.Namespace])
        with torch.serialization.safe_globals([(_IgnoredObject, name) for name in _IGNORED_GLOBALS]):
            return dict(torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path)))
    except pickle.UnpicklingError as error:
        raise UserError(
            f"{path} is corrupt, or contains Python objects that could run code when loaded. Get a copy that "
            "`torch.load(path, weights_only=True)` accepts, or one in safetensors."
        ) from error
    except (SafetensorError, RuntimeError, EOFError, LookupError, ValueError, TypeError) as error:
        raise UserError(f"{path} is corrupt, or is not a file of weights. Download it again.") from error


def convert_tensors(state_dicts: Iterable[Mapping[str, Any]]) -> Tensors:
    """Return the parameters in `state_dicts` as float32 arrays with fairseq's names."""
    tensors = {}
    for state_dict in state_dicts:
        for name, tensor in state_dict.items():
            if _UNUSED_TENSOR.search(name):
                continue
            if not isinstance(tensor, torch.Tensor) or not tensor.is_floating_point():
                raise UserError(f"{name} is not a floating-point tensor. Import a model that is not quantized.")
            for pattern, replacement in _RENAMING_RULES:
                name = re.sub(pattern, replacement, name)
            tensors[name] = tensor.detach().float().numpy()
    # Tied embeddings are stored under any one of their names.
    names = [f"{stack}.embed_tokens.weight" for stack in STACKS]
    candidates = [tensors.pop("shared.weight", None), *map(tensors.get, [*names, "decoder.output_projection.weight"])]
    if (shared := next((tensor for tensor in candidates if tensor is not None), None)) is not None:
        tensors = dict.fromkeys(names, shared) | tensors
    return tensors


def build_weights(family: str, config: Mapping[str, Any], tensors: Tensors) -> TransformerWeights:
    """Derive the architecture from the shapes of `tensors`, and from `config` where the shapes do not determine it.

    Args:
        family: "t5", "marian", or any other for fairseq's Transformer.
        config: transformers' config.json, or fairseq's model arguments.
        tensors: From `convert_tensors`.

    Raises:
        KeyError: If a required tensor or setting is missing.
    """
    tensors = dict(tensors)
    target_embeddings, head_count = tensors["decoder.embed_tokens.weight"], _get_head_count(config)
    embed_dim = target_embeddings.shape[1]
    head_dim = len(tensors["encoder.layers.0.self_attn.q_proj.weight"]) // head_count
    if np.array_equal(tensors.get("decoder.output_projection.weight", target_embeddings), target_embeddings):
        tensors.pop("decoder.output_projection.weight", None)
    if "decoder.output_projection.bias" in tensors:
        tensors["decoder.output_projection.bias"] = tensors["decoder.output_projection.bias"].ravel()
    if family == "t5":
        activation = config.get("feed_forward_proj", "relu").replace("gated-gelu", "gelu_new").removeprefix("gated-")
        is_scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
        options: dict[str, Any] = {
            "embed_scale": 1.0,
            "attention_scale": 1.0,
            "output_scale": embed_dim**-0.5 if is_scaled and config["model_type"] != "mt5" else 1.0,
            "rms_norm": True,
            "bias": False,
            "layer_norm_eps": config.get("layer_norm_epsilon", 1e-6),
            "relative_buckets": len(tensors["encoder.relative_attention_bias.weight"]),
            "relative_max_distance": config.get("relative_attention_max_distance", 128),
        }
    else:
        activation = config.get("activation_function") or config.get("activation_fn") or "relu"
        is_scaled = config.get("scale_embedding", family != "marian" and not config.get("no_scale_embedding"))
        options = {"embed_scale": math.sqrt(embed_dim) if is_scaled else 1.0, "attention_scale": head_dim**-0.5}
        for name in (f"{stack}.embed_positions.weight" for stack in STACKS):
            if name in tensors and family != "marian":  # learned
                tensors[name] = tensors[name][_FAIRSEQ_POSITION_OFFSET:][:MAX_POSITIONS]
            else:
                tensors[name] = _build_sinusoids(embed_dim, family)
    if activation not in _ACTIVATIONS:
        raise UserError(f"The activation function {activation!r} is unsupported. Import another model.")
    for stack in STACKS:
        options[f"{stack}_layers"] = sum(name.startswith(stack) and name.endswith("fc2.weight") for name in tensors)
        options[f"{stack}_ffn_dim"] = len(tensors[f"{stack}.layers.0.fc1.weight"])
    architecture = Architecture(
        embed_dim=embed_dim,
        attention_heads=head_count,
        head_dim=head_dim,
        activation=_ACTIVATIONS[activation],
        gated_ffn="encoder.layers.0.fc1_linear.weight" in tensors,
        normalize_before="encoder.layer_norm.weight" in tensors,
        layernorm_embedding="encoder.layernorm_embedding.weight" in tensors,
        share_decoder_input_output_embed="decoder.output_projection.weight" not in tensors,
        output_bias="decoder.output_projection.bias" in tensors,
        **options,
    )
    _check_tensors(architecture, tensors, config)
    return TransformerWeights(architecture, tensors)


def _get_head_count(config: Mapping[str, Any]) -> int:
    counts = {config.get("num_heads") or config[f"{stack}_attention_heads"] for stack in STACKS}
    if len(counts) > 1:
        raise UserError("The encoder and the decoder have different numbers of attention heads, which is unsupported.")
    return int(counts.pop())


def _build_sinusoids(embed_dim: int, family: str) -> np.ndarray:
    half_dim, is_marian = embed_dim // 2, family == "marian"
    positions = np.arange(MAX_POSITIONS) + (0 if is_marian else _FAIRSEQ_POSITION_OFFSET)
    angles = np.outer(positions, 10_000.0 ** (-np.arange(half_dim) / (half_dim if is_marian else half_dim - 1)))
    return np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32)


def _check_tensors(architecture: Architecture, tensors: Tensors, config: Mapping[str, Any]) -> None:
    """Reject a variant whose additional parameters or settings the conversion would silently ignore."""
    dim, inner_dim = architecture.embed_dim, architecture.attention_heads * architecture.head_dim
    modules: dict[str, tuple[int, ...]] = {}
    for stack in STACKS:
        ffn_dim = getattr(architecture, f"{stack}_ffn_dim")
        layer_modules = {"fc1": (ffn_dim, dim), "fc2": (dim, ffn_dim), "final_layer_norm": (dim,)}
        layer_modules |= {"fc1_linear": (ffn_dim, dim)} if architecture.gated_ffn else {}
        for attention in ["self_attn", "encoder_attn"][: 1 + (stack == "decoder")]:
            layer_modules |= {f"{attention}.{name}_proj": (inner_dim, dim) for name in "qkv"}
            layer_modules |= {f"{attention}.out_proj": (dim, inner_dim), f"{attention}_layer_norm": (dim,)}
        for index in range(getattr(architecture, f"{stack}_layers")):
            modules |= {f"{stack}.layers.{index}.{name}": shape for name, shape in layer_modules.items()}
        modules |= {f"{stack}.layer_norm": (dim,)} if architecture.normalize_before else {}
        modules |= {f"{stack}.layernorm_embedding": (dim,)} if architecture.layernorm_embedding else {}
    expected = {f"{name}.weight": shape for name, shape in modules.items()}
    expected |= {f"{name}.bias": shape[:1] for name, shape in modules.items() if architecture.bias}
    table_name = re.compile(r"\w+\.(embed_tokens|embed_positions|relative_attention_bias|output_projection)\.\w+")
    actual = {name: tensor.shape for name, tensor in tensors.items() if not table_name.fullmatch(name)}
    setting_name = re.compile(r"rope|rotary|alibi|no_token_positional|cross_self_attention|no_decoder_final_norm")
    differences = sorted(name for name, _ in expected.items() ^ actual.items())
    differences += [name for name, value in config.items() if value and setting_name.search(name)]
    if differences:
        raise UserError(
            f"The model is incomplete, or is an unsupported variant of the Transformer: see its {differences[0]}. "
            "Import another model."
        )
    if broken_name := next((name for name, tensor in tensors.items() if not np.isfinite(tensor.sum())), None):
        raise UserError(f"The tensor {broken_name} contains NaN or infinity. Import another checkpoint.")
