"""MODEL/weights: the float weights of an imported Transformer, in one layout for every model family.

The tensors have fairseq's names, and the special tokens have fairseq's ids. Two tensors differ from fairseq's:
`embed_positions.weight` starts at the first token's position, and `relative_attention_bias.weight` is T5's.
"""

__lazy_modules__ = ["safetensors", "safetensors.numpy"]

import errno
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from fairseq_indic.errors import UserError
from fairseq_indic.formats.manifest import DirectoryFormat
from fairseq_indic.io.filesystem import make_os_error

WEIGHTS_FORMAT = DirectoryFormat("WEIGHTS", "weights.json", version=1, creator_command="fairseq-indic import")
WEIGHTS_DIRECTORY = "weights"
STACKS = ("encoder", "decoder")
_TENSOR_FILE = "model.safetensors"
_SOURCE_EMBEDDINGS, _TARGET_EMBEDDINGS = (f"{stack}.embed_tokens.weight" for stack in STACKS)


@dataclass(frozen=True)
class Architecture:
    """An encoder-decoder Transformer. The field names are stored in weights.json.

    Attributes:
        activation: "relu", "gelu", "gelu_tanh" or "swish".
        gated_ffn: Whether the feed-forward block is `fc2(activation(fc1(x)) * fc1_linear(x))`.
        normalize_before: Pre-norm, with a final `layer_norm` in each stack. Otherwise post-norm, without one.
        rms_norm: Whether normalization is RMSNorm, which has no bias.
        layernorm_embedding: Whether the sum of token and position embeddings is normalized.
        bias: Whether the linear layers inside the stacks have biases.
        embed_scale: Multiplies the token embeddings.
        attention_scale: Multiplies the queries.
        output_scale: Multiplies the input of the output projection.
        relative_buckets: If positive, self-attention has T5's relative bias, and there are no position embeddings.
        relative_max_distance: The distance from which relative positions share the last bucket.
        decoder_start_id: The decoder's first input token.
    """

    encoder_layers: int
    decoder_layers: int
    embed_dim: int
    attention_heads: int
    head_dim: int
    encoder_ffn_dim: int
    decoder_ffn_dim: int
    activation: str
    normalize_before: bool
    embed_scale: float
    attention_scale: float
    share_decoder_input_output_embed: bool
    gated_ffn: bool = False
    rms_norm: bool = False
    layer_norm_eps: float = 1e-5
    layernorm_embedding: bool = False
    bias: bool = True
    output_scale: float = 1.0
    relative_buckets: int = 0
    relative_max_distance: int = 0
    output_bias: bool = False
    decoder_start_id: int = 2


@dataclass(frozen=True)
class TransformerWeights:
    """A Transformer's parameters.

    Attributes:
        architecture: Its hyperparameters.
        tensors: float32 arrays, keyed by name.
        origin: The name, revision, license and family of the published model.
    """

    architecture: Architecture
    tensors: dict[str, np.ndarray]
    origin: dict[str, str | None] = field(default_factory=dict)

    @classmethod
    def load(cls, model_directory: Path) -> Self:
        """Read the weights of the MODEL at `model_directory`. Equal source and target embeddings are one array."""
        directory = model_directory / WEIGHTS_DIRECTORY
        fields = WEIGHTS_FORMAT.read_manifest(directory)
        try:
            tensors = load_file(directory / _TENSOR_FILE)
            tensors.setdefault(_TARGET_EMBEDDINGS, tensors[_SOURCE_EMBEDDINGS])
            return cls(Architecture(**fields["architecture"]), tensors, fields["origin"])
        except (KeyError, TypeError, SafetensorError) as error:
            name = _TENSOR_FILE if isinstance(error, SafetensorError) else WEIGHTS_FORMAT.manifest_name
            raise UserError(f"{directory / name} is corrupt ({error}). Restore it from a backup.") from error

    def save(self, model_directory: Path) -> None:
        """Write the weights into the MODEL at `model_directory`."""
        directory = model_directory / WEIGHTS_DIRECTORY
        directory.mkdir(parents=True, exist_ok=True)
        tensor_path, manifest_path = directory / _TENSOR_FILE, directory / WEIGHTS_FORMAT.manifest_name
        tensors = {name: np.ascontiguousarray(tensor) for name, tensor in self.tensors.items()}
        if np.array_equal(tensors[_SOURCE_EMBEDDINGS], tensors[_TARGET_EMBEDDINGS]):
            del tensors[_TARGET_EMBEDDINGS]
        try:
            save_file(tensors, tensor_path)
        except SafetensorError as error:  # only its message has the errno
            code = re.search(r"\(os error (\d+)\)", str(error))
            raise make_os_error(int(code[1]) if code else errno.EIO, tensor_path) from error
        WEIGHTS_FORMAT.write_manifest(directory, {"origin": self.origin, "architecture": asdict(self.architecture)})
        tensor_path.chmod(manifest_path.stat().st_mode)  # safetensors ignores the umask


def has_weights(model_directory: Path) -> bool:
    """Return whether the MODEL at `model_directory` stores `TransformerWeights`."""
    return WEIGHTS_FORMAT.matches_directory(model_directory / WEIGHTS_DIRECTORY)
