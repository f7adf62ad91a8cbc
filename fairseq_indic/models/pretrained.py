"""The model `indic_pretrained`: an imported Transformer of any family, fine-tuned whole or with LoRA."""

__lazy_modules__ = ["fairseq_indic.formats.ctranslate2_model"]

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import torch
from fairseq.data import Dictionary
from fairseq.dataclass import FairseqDataclass
from fairseq.models import register_model
from torch import Tensor

from fairseq_indic.errors import UserError
from fairseq_indic.formats.ctranslate2_model import write_ctranslate2_model
from fairseq_indic.formats.model_directory import MAX_POSITIONS
from fairseq_indic.formats.transformer_weights import STACKS, TransformerWeights, has_weights
from fairseq_indic.models.base import PackedModel, check_model_settings
from fairseq_indic.modules.lora import LoraEmbedding, add_lora_adapters, is_adapter_parameter, merge_adapters
from fairseq_indic.modules.pretrained import PretrainedDecoder, PretrainedEncoder
from fairseq_indic.pipeline.text_pipeline import TextPipeline


@dataclass
class PretrainedSettings(FairseqDataclass):
    base_model: str = field(default="", metadata={"help": "MODEL directory from `fairseq-indic import`"})
    lora_rank: int = field(default=0, metadata={"help": "rank of the LoRA adapters; 0 trains all weights"})
    dropout: float = field(default=0.1, metadata={"help": "dropout probability for embeddings and sublayer outputs"})


@register_model("indic_pretrained", dataclass=PretrainedSettings)
class PretrainedTransformer(PackedModel):
    """Its checkpoints contain only the trainable parameters. The frozen ones are read from `--base-model`."""

    settings_class = PretrainedSettings
    engine = "ctranslate2"
    base_directory: Path
    base_weights: TransformerWeights  # without its tensors

    @property
    def supports_float16(self) -> bool:
        return not self.base_weights.architecture.relative_buckets  # T5's residuals overflow

    @classmethod
    def build_model(cls, cfg: Any, task: Any) -> Self:
        settings = cls.read_settings(cfg)
        check_model_settings(settings, sizes=(), dropouts=("dropout",))
        directory = Path(settings.base_model)
        if not has_weights(directory):
            raise UserError(
                f"--base-model must be a MODEL from `fairseq-indic import`, but is {settings.base_model!r}. "
                "For a checkpoint, set it with --model-overrides \"{'base_model': 'MODEL'}\"."
            )
        base_pipeline, pipeline = TextPipeline.load(directory), getattr(task, "pipeline", None)
        if pipeline is None or pipeline.fingerprint != base_pipeline.fingerprint:
            raise UserError(f"DATA does not have the vocabulary of {directory}. Prepare it with --like {directory}.")
        weights = TransformerWeights.load(directory)
        model = cls.from_weights(weights, task.source_dictionary, task.target_dictionary, settings.dropout)
        model.base_directory = directory
        target_prefixes = list_prefixes(pipeline, "target_prefix_ids")
        model.decoder.prefix_ids = target_prefixes[0] if len(target_prefixes) == 1 else None
        add_lora_adapters(model, settings.lora_rank)
        # A tag that was copied from a related language's must be trainable, or the two stay indistinguishable.
        for stack, attribute in ((model.encoder, "source_prefix_ids"), (model.decoder, "target_prefix_ids")):
            prefixes = list(map(set, list_prefixes(base_pipeline, attribute)))
            if settings.lora_rank and (tag_ids := set.union(*prefixes) - set.intersection(*prefixes)):
                stack.embed_tokens = LoraEmbedding(stack.embed_tokens.weight, sorted(tag_ids))
        return model

    @classmethod
    def from_weights(
        cls, weights: TransformerWeights, source_dictionary: Dictionary, target_dictionary: Dictionary, dropout: float
    ) -> Self:
        """Build a model whose parameters share their memory with `weights.tensors`."""
        position_tables = [weights.tensors.get(f"{stack}.embed_positions.weight") for stack in STACKS]
        source_length, target_length = (MAX_POSITIONS if table is None else len(table) for table in position_tables)
        with torch.device("meta"):
            encoder = PretrainedEncoder(source_dictionary, weights.architecture, source_length, dropout)
            decoder = PretrainedDecoder(target_dictionary, weights.architecture, target_length, dropout)
        model = cls(encoder, decoder)
        tensors = {name: torch.from_numpy(array) for name, array in weights.tensors.items()}
        torch.nn.Module.load_state_dict(model, tensors, assign=True)
        model.base_weights = replace(weights, tensors={})
        return model

    def to_weights(self) -> TransformerWeights:
        """Merge any adapters, and return the parameters in the stored layout."""
        merge_adapters(self)
        tensors = {
            name: parameter.detach().float().cpu().numpy()
            for name, parameter in self.named_parameters()
            if not is_adapter_parameter(name)
        }
        return replace(self.base_weights, tensors=tensors)

    def export_engine(self, directory: Path, pipeline: Any, quantization: str) -> None:
        """Convert to CTranslate2. See `ExportableModel`."""
        symbols = pipeline.source_symbols, pipeline.target_symbols
        write_ctranslate2_model(self.to_weights(), *symbols, directory, quantization)

    def state_dict(self, *args: Any, prefix: str = "", **kwargs: Any) -> dict[str, Tensor]:
        state = super().state_dict(*args, prefix=prefix, **kwargs)
        for name in self._get_frozen_parameters():
            del state[prefix + name]
        return state

    def upgrade_state_dict_named(self, state_dict: dict[str, Tensor], name: str) -> None:
        """Add the parameters that `state_dict` omits. fairseq calls this before it loads a checkpoint."""
        state_dict.update(self._get_frozen_parameters())

    def _get_frozen_parameters(self) -> dict[str, Tensor]:
        return {name: tensor.detach() for name, tensor in self.named_parameters() if not tensor.requires_grad}


def list_prefixes(pipeline: TextPipeline, attribute: str) -> list[tuple[int, ...]]:
    """Return the distinct values of `attribute`, a property with prefix ids, over the directions of `pipeline`."""
    return list({tuple(getattr(pipeline.between(*direction), attribute)) for direction in pipeline.directions})
