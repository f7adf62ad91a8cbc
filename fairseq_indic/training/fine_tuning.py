"""The start of `train --init`: the base model's weights, and the recipe for an imported model."""

import logging
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch

from fairseq_indic.conversion.engine_weights import restore_transformer
from fairseq_indic.errors import UserError
from fairseq_indic.formats.model_directory import ModelManifest
from fairseq_indic.formats.transformer_weights import STACKS, Architecture, TransformerWeights
from fairseq_indic.models.pretrained import list_prefixes
from fairseq_indic.models.transformer import IndicTransformer
from fairseq_indic.modules.lora import is_adapter_parameter, merge_adapters
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.tasks.loading import load_checkpoint, setup_task
from fairseq_indic.training.presets import ModelSize, build_preset_recipe
from fairseq_indic.training.recipes import (
    FLOPS_PER_PARAMETER,
    Options,
    Recipe,
    TrainingContext,
    build_fine_tuning_recipe,
)
from fairseq_indic.training.run_directory import InitialModel, TrainingJob
from fairseq_indic.training.stage import get_model_config

logger = logging.getLogger(__name__)

INITIAL_MODEL_PLACEHOLDER = "{INIT}"  # in stored flags, for the directory that --init names
DEFAULT_LORA_RANK = 16
SELECTION_TIME_FRACTION = 0.12  # of --minutes, for comparing the fine-tuned model with its base
_MIN_UPDATES = 200  # a short run uses smaller batches to make this many
_MAX_MEMORY_FRACTION = 0.75
_NATIVE_LORA_OPTIONS: Options = {"optimizer": "adam", "lr": 0.001, "weight-decay": 0, "clip-norm": 1}


def load_native_model(initial_model: InitialModel, data_directory: Path) -> tuple[Any, Mapping[str, Any]]:
    """Return a model that this package trained, with any adapters merged, and its configuration."""
    if not initial_model.checkpoint.is_file():
        return restore_transformer(initial_model.directory, setup_task(data_directory))
    model, cfg = load_checkpoint(initial_model.checkpoint, data_directory)
    merge_adapters(model)
    return model, get_model_config(cfg)


def write_initial_checkpoint(job: TrainingJob, initial_model: InitialModel, path: Path) -> None:
    """Write the weights of `initial_model`, in the least that fairseq's `--finetune-from-model` accepts."""
    model, _ = load_native_model(initial_model, job.corpus.path)
    state = {
        "model": {name: tensor for name, tensor in model.state_dict().items() if not is_adapter_parameter(name)},
        "task_state": {"directions": TextPipeline.load(initial_model.directory).directions},
        "optimizer_history": [{"lr_scheduler_state": {}}],
        "extra_state": {},
    }
    with path.open("wb") as file:  # with a path, torch hides a write's errno
        torch.save(state, file)


def select_fine_tuning_recipe(job: TrainingJob, initial_model: InitialModel, context: TrainingContext) -> Recipe:
    """Return the recipe that continues from `initial_model`, on the corpus and the hardware in `context`."""
    lora_rank = job.settings.lora_rank
    if initial_model.is_imported:
        if job.settings.reward and len(list_prefixes(job.pipeline, "target_prefix_ids")) > 1:
            raise UserError(f"--reward requires one target language, but {initial_model.directory} has several.")
        footprint = ModelFootprint.from_weights(TransformerWeights.load(initial_model.directory))
        recipe = build_imported_recipe(footprint, context, lora_rank, _get_memory_bytes(context))
        return replace(recipe, decoding=ModelManifest.load(initial_model.directory).decoding)
    model, config = load_native_model(initial_model, job.corpus.path)
    recipe = build_preset_recipe(job.preset, context, ModelSize.from_model_config(config))
    recipe = build_fine_tuning_recipe(recipe, {**config, "lora_rank": lora_rank or 0})
    if lora_rank and not isinstance(model, IndicTransformer):
        raise UserError(f"--lora-rank requires a Transformer, but {initial_model.directory} is recurrent. Omit it.")
    return replace(recipe, options=recipe.options | _NATIVE_LORA_OPTIONS) if lora_rank else recipe


@dataclass(frozen=True)
class ModelFootprint:
    """The sizes that determine the memory and the time of a training step."""

    architecture: Architecture
    parameter_count: int
    matmul_parameter_count: int  # of the matrices that each token is multiplied by
    target_vocab_size: int

    @classmethod
    def from_weights(cls, weights: TransformerWeights) -> Self:
        sizes = {name: tensor.size for name, tensor in weights.tensors.items()}
        layer_size = sum(size for name, size in sizes.items() if ".layers." in name)
        embeddings = weights.tensors["decoder.embed_tokens.weight"]
        return cls(weights.architecture, sum(sizes.values()), layer_size + embeddings.size, len(embeddings))

    def estimate_fixed_bytes(self, uses_lora: bool) -> int:
        """Estimate the memory of the weights and their 16-bit copies and, unless frozen, gradients and Adam's state."""
        return self.parameter_count * (6 if uses_lora else 18)

    def estimate_token_bytes(self) -> int:
        """Estimate the activations that one source token and one target token keep for the backward pass."""
        architecture, value_count = self.architecture, 3 * self.target_vocab_size
        ffn_copies = 4 if architecture.gated_ffn else 2
        for stack, embed_copies in zip(STACKS, (12, 22), strict=True):
            layer_values = embed_copies * architecture.embed_dim + ffn_copies * getattr(
                architecture, f"{stack}_ffn_dim"
            )
            value_count += getattr(architecture, f"{stack}_layers") * layer_values
        return 4 * value_count


@dataclass(frozen=True)
class _ImportedRecipe(Recipe):
    """Validates by the loss on a small sample: decoding a large model in fairseq would take most of a short run."""

    validation_tokens: int = 0

    def estimate_validation_seconds(self, context: TrainingContext) -> float:
        return 0.5 + self.parameter_count * (2.5 * self.validation_tokens / context.flops_per_second + 2e-8)

    def build_options(self, context: TrainingContext) -> Options:
        if context.overrides.chrf_sentences < 0 and context.overrides.best_checkpoint_metric != "chrf":
            context = replace(context, overrides=replace(context.overrides, chrf_sentences=0))
        return super().build_options(context) | {
            "chrf-sentences": 0 if context.overrides.chrf_sentences == 0 else False,
            "validation-tokens": self.validation_tokens,
            "max-tokens-valid": max(self.options["max-tokens"], 1024),
        }


def build_imported_recipe(
    footprint: ModelFootprint, context: TrainingContext, lora_rank: int | None, memory_bytes: int
) -> Recipe:
    """Build the recipe for an imported model.

    Args:
        footprint: The model's sizes.
        context: Corpus statistics, time budget and hardware.
        lora_rank: 0 trains all weights. None does too if they fit in memory, and otherwise uses `DEFAULT_LORA_RANK`.
        memory_bytes: The memory of one device.
    """

    def count_fitting_tokens(uses_lora: bool) -> int:
        free_bytes = _MAX_MEMORY_FRACTION * memory_bytes - footprint.estimate_fixed_bytes(uses_lora)
        return int(free_bytes / footprint.estimate_token_bytes())

    if lora_rank is None and count_fitting_tokens(False) < max(context.max_sentence_length, 512):
        lora_rank = DEFAULT_LORA_RANK
        logger.info(
            "Training all weights would not fit in %.0f GB. Using --lora-rank %d.", memory_bytes / 1e9, lora_rank
        )
    seconds = 3600 * context.overrides.stop_time_hours or context.time_budget_seconds or math.inf
    token_budget = seconds * context.flops_per_second / (FLOPS_PER_PARAMETER * footprint.matmul_parameter_count)
    max_batch_tokens = min(context.train_token_count / 16, 8192 if context.uses_gpu else 2048)
    batch_tokens = max(384, min(token_budget / _MIN_UPDATES, max_batch_tokens)) / context.world_size
    update_freq = math.ceil(batch_tokens / max(count_fitting_tokens(bool(lora_rank)), context.max_sentence_length))
    updates = min(context.overrides.max_update or math.inf, token_budget / batch_tokens / context.world_size)
    is_t5 = footprint.architecture.relative_buckets > 0  # its weights are larger, and it had no label smoothing
    options = {
        "arch": "indic_pretrained",
        "base-model": INITIAL_MODEL_PLACEHOLDER,
        "lora-rank": lora_rank or 0,
        "dropout": 0.1,
        "criterion": "indic_cross_entropy",
        "label-smoothing": 0 if is_t5 else 0.1,
        "optimizer": "adam",
        "adam-betas": "(0.9,0.98)",
        "lr": round((1e-4 if is_t5 else 3e-5) * (7 if lora_rank else 1), 6),
        "clip-norm": 1,
        "lr-scheduler": "budget",
        "warmup-updates": math.ceil(min(updates / 10, max(20, context.train_token_count / batch_tokens / 10), 500)),
        "max-tokens": max(round(batch_tokens / update_freq), context.max_sentence_length),
        "update-freq": update_freq,
        "mixed-lengths": not context.uses_gpu,
    }
    validation_tokens = min(context.valid_token_count, max(1000, min(token_budget / 20, 20_000)))
    return _ImportedRecipe(options, footprint.matmul_parameter_count, validation_tokens=max(1, int(validation_tokens)))


def _get_memory_bytes(context: TrainingContext) -> int:
    if context.uses_gpu:
        return torch.cuda.get_device_properties().total_memory
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
