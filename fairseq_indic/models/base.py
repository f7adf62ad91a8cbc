"""The base class of the models, architecture registration, and the interface for export to an inference engine."""

import re
from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Protocol, runtime_checkable

from fairseq.dataclass.utils import gen_parser_from_dataclass
from fairseq.models import FairseqEncoderDecoderModel, register_model_architecture
from torch import Tensor

from fairseq_indic.errors import UserError
from fairseq_indic.modules.layers import PackedLayout


@runtime_checkable
class ExportableModel(Protocol):
    """A model that an inference engine other than fairseq can run."""

    engine: str  # its name in the MODEL manifest

    def export_engine(self, directory: Path, pipeline: Any, quantization: str) -> None:
        """Write the engine's files.

        Args:
            directory: The directory to create. It must not exist.
            pipeline: The text pipeline that the model was trained with.
            quantization: The weight type, such as "int8" or "float32".
        """


class PackedModel(FairseqEncoderDecoderModel):
    """An encoder-decoder model that can compute logits for non-padding tokens only, with `decoder.forward_packed`."""

    settings_class: Any
    bfloat16_devices: tuple[str, ...] = ("cpu", "cuda")
    # Components of state-dict keys in checkpoints of earlier releases, and their current names.
    renamed_keys: ClassVar[Mapping[str, str]]

    @classmethod
    def add_args(cls, parser: Any) -> None:
        # An omitted flag must be absent from the namespace, or its default would override the architecture's value.
        gen_parser_from_dataclass(parser, cls.settings_class(), delete_default=True)

    @classmethod
    def read_settings(cls, cfg: Any) -> Any:
        """Return an instance of `settings_class` from `cfg`, which is a Namespace or a Hydra configuration."""
        names = [field.name for field in fields(cls.settings_class) if field.name != "_name"]
        return cls.settings_class(**{name: getattr(cfg, name) for name in names if hasattr(cfg, name)})

    def forward(
        self,
        src_tokens: Tensor,
        src_lengths: Tensor,
        prev_output_tokens: Tensor,
        layout: PackedLayout | None = None,
        **decoder_options: Any,
    ) -> Any:
        """Return fairseq's `(logits, extra)` or, given the target `layout`, only the logits as [tokens, vocab_size]."""
        encoder_out = self.encoder(src_tokens, src_lengths)
        if layout is None:
            return self.decoder(prev_output_tokens, encoder_out)
        return self.decoder.forward_packed(prev_output_tokens, layout, encoder_out, **decoder_options)

    def upgrade_state_dict_named(self, state_dict: dict[str, Tensor], name: str) -> None:
        """Apply `renamed_keys` to `state_dict`, in place."""
        pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, self.renamed_keys))})\b")
        for key in list(state_dict):
            state_dict[pattern.sub(lambda match: self.renamed_keys[match[0]], key)] = state_dict.pop(key)

    def set_num_updates(self, num_updates: int) -> None:
        """Skip fairseq's traversal of all submodules at each update: none of them uses the update count."""


def is_packed_model(model: Any) -> bool:
    """Return whether `model` is a `PackedModel` or its class. Distributed wrappers forward this attribute."""
    return hasattr(model, "settings_class")


def check_model_settings(settings: Any, sizes: tuple[str, ...], dropouts: tuple[str, ...]) -> None:
    """Raise UserError unless the fields named in `sizes` are at least 1, and those in `dropouts` are in [0, 1)."""
    for name in (*sizes, *dropouts):
        value = getattr(settings, name)
        is_valid, expected = (value >= 1, "at least 1") if name in sizes else (0 <= value < 1, "in [0, 1)")
        if not is_valid:
            raise UserError(f"--{name.replace('_', '-')} must be {expected}, but is {value:g}.")


def register_architectures(model_name: str, settings_class: Any, architectures: Mapping[str, Mapping]) -> None:
    """Register named architectures. The precedence is flag, architecture, default; checkpoints store all values.

    Args:
        model_name: The registered name of the model.
        settings_class: The model's dataclass of flags.
        architectures: For each architecture name, the fields that differ from their defaults.
    """

    def apply_defaults(overrides: Mapping[str, Any], cfg: Any) -> None:
        for name, value in vars(settings_class(**overrides)).items():
            if name != "_name" and getattr(cfg, name, None) is None:
                setattr(cfg, name, value)

    for architecture, overrides in architectures.items():
        register_model_architecture(model_name, architecture)(partial(apply_defaults, overrides))
