"""Rebuilding an `indic_transformer` from its CTranslate2 files, for a MODEL that has no checkpoints."""

import re
import struct
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fairseq_indic.errors import UserError
from fairseq_indic.formats.ctranslate2_weights import read_ctranslate2_variables
from fairseq_indic.formats.model_directory import CTRANSLATE2_DIRECTORY
from fairseq_indic.models.transformer import IndicTransformer, TransformerSettings

# From a state-dict key to the variable that `IndicTransformer.export_engine` stores it in, applied in order.
_RENAMING_RULES = (
    (r"\.stack\.layers\.", ".layer_"),
    (r"\.stack\.", "."),
    (r"encoder\.embedding\.tokens", "encoder.embeddings_0"),
    (r"decoder\.embedding\.tokens", "decoder.embeddings"),
    (r"_layer_norm", ".layer_norm"),
    (r"layer_norm\.weight", "layer_norm.gamma"),
    (r"layer_norm\.bias", "layer_norm.beta"),
    (r"encoder_attn\.out_proj", "attention.linear_2"),
    (r"\b(qkv|q)_proj", "linear_0"),
    (r"\b(kv|out)_proj", "linear_1"),
    (r"self_attn", "self_attention"),
    (r"encoder_attn", "attention"),
    (r"fc1", "ffn.linear_0"),
    (r"fc2", "ffn.linear_1"),
    (r"\.", "/"),
)


def restore_transformer(model_directory: Path, task: Any) -> tuple[IndicTransformer, dict[str, Any]]:
    """Return the model that was exported to `model_directory`, up to quantization, and its configuration.

    Lexical and shared embeddings become plain ones, which compute the same function.

    Args:
        model_directory: A MODEL that `train` or `export` wrote.
        task: A task with that model's dictionaries.
    """
    path = model_directory / CTRANSLATE2_DIRECTORY / "model.bin"
    try:
        variables = read_ctranslate2_variables(path.read_bytes())
        config = asdict(_infer_settings(variables)) | {"_name": "indic_transformer_small"}
        model = task.build_model(Namespace(**config, arch=config["_name"]), from_checkpoint=True)
        if (embedding := model.encoder.stack.embedding).features is not None:  # each bundle's sum is stored
            bundles = variables["encoder/embeddings_1/weight"]
            variables["encoder/embedding/features/weight"] = np.linalg.lstsq(embedding.membership.numpy(), bundles)[0]
        model.load_state_dict({key: torch.tensor(variables[_get_variable_name(key)]) for key in model.state_dict()})
    except (OSError, struct.error, ValueError, LookupError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"{path} is missing or corrupt ({cause}). Restore it from a backup.") from error
    return model.eval(), config


def _infer_settings(variables: dict[str, np.ndarray]) -> TransformerSettings:
    layer_counts = [
        sum(bool(re.fullmatch(rf"{stack}/layer_\d+/ffn/linear_0/weight", name)) for name in variables)
        for stack in ("encoder", "decoder")
    ]
    ffn_dim, embed_dim = variables["encoder/layer_0/ffn/linear_0/weight"].shape
    head_count = int(variables["encoder/num_heads"])
    inner_dim = variables["encoder/layer_0/self_attention/linear_1/weight"].shape[1]
    return TransformerSettings(
        encoder_layers=layer_counts[0],
        decoder_layers=layer_counts[1],
        embed_dim=embed_dim,
        ffn_dim=ffn_dim,
        attention_heads=head_count,
        head_dim=inner_dim // head_count,
        positions="rotary" if "encoder/layer_0/self_attention/rotary_dim" in variables else "sinusoidal",
    )


def _get_variable_name(state_dict_key: str) -> str:
    for pattern, replacement in _RENAMING_RULES:
        state_dict_key = re.sub(pattern, replacement, state_dict_key)
    return state_dict_key
