"""A recipe: the `fairseq-train` options of one preset, for a given corpus, time budget and hardware."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import torch
from fairseq.models import ARCH_MODEL_REGISTRY

from fairseq_indic.data.augmentation import MAX_ALIGNED_TOKENS
from fairseq_indic.errors import UserError
from fairseq_indic.formats.indexed_dataset import read_indexed_dataset
from fairseq_indic.formats.model_directory import MAX_POSITIONS, DecodingSettings
from fairseq_indic.models.base import is_packed_model
from fairseq_indic.modules.layers import has_fast_bfloat16
from fairseq_indic.training.run_directory import TrainingJob
from fairseq_indic.training.settings import FairseqOverrides

type Options = dict[str, Any]  # flag names without dashes; True is a flag without a value, and False an omitted flag

FLOPS_PER_PARAMETER = 8.5  # per token: 6 in the forward and backward matmuls, the rest in attention and the optimizer
EARLY_STOPPING_PATIENCE = 4  # validations
MINIMUM_RISK_TIME_FRACTION = 0.2
MINIMUM_RISK_LR_SCALE = 0.03  # relative to the likelihood stage
_MINIMUM_RISK_UPDATE_COST = 4  # in likelihood updates, for a quarter of the batch size
_FINE_TUNING_LR_SCALE = 0.3  # relative to training from scratch
_MAX_VALIDATION_TOKENS = 50_000
_GUIDANCE_TIME_FRACTION, _MAX_GUIDANCE_SECONDS = 0.02, 30
# Nominal effective FLOP/s rather than measurements, so that a command always selects the same hyperparameters.
_CORE_BF16_FLOPS, _CORE_FP32_FLOPS = 300e9, 80e9
_GPU_BF16_FLOPS, _GPU_FP16_FLOPS = 40e12, 12e12  # a GPU without bf16 is typically a T4


@dataclass(frozen=True)
class TrainingContext:
    """The corpus statistics, time budget and hardware that a recipe is derived from."""

    train_token_count: int  # mean of the source and target sides
    valid_token_count: int
    max_sentence_length: int  # in the training set, capped at MAX_POSITIONS
    target_vocab_size: int
    flops_per_second: float  # summed over all devices
    joint_vocabulary: bool = False
    is_multilingual: bool = False
    time_budget_seconds: float | None = None  # None: train until validation stops improving
    overrides: FairseqOverrides = field(default_factory=FairseqOverrides)
    world_size: int = 1
    uses_gpu: bool = False
    max_valid_length: int = 0  # in the validation set, capped at MAX_POSITIONS
    is_fine_tuning: bool = False

    @classmethod
    def from_job(cls, job: TrainingJob, world_size: int) -> Self:
        corpus, pipeline, settings = job.corpus, job.pipeline, job.settings
        languages = corpus.source_language, corpus.target_language
        train_sizes, valid_sizes = (
            [read_indexed_dataset(corpus.get_dataset_prefix(split, language))[1] for language in languages]
            for split in ("train", "valid")
        )
        uses_gpu = torch.cuda.is_available() and not settings.overrides.cpu
        core_flops = _CORE_BF16_FLOPS if has_fast_bfloat16(torch.device("cpu")) else _CORE_FP32_FLOPS
        cpu_flops = world_size * core_flops * torch.get_num_threads() ** 0.9
        gpu_flops = _GPU_BF16_FLOPS if uses_gpu and has_fast_bfloat16(torch.device("cuda")) else _GPU_FP16_FLOPS
        return cls(
            train_token_count=sum(int(sizes.sum()) for sizes in train_sizes) // 2,
            valid_token_count=sum(int(sizes.sum()) for sizes in valid_sizes) // 2,
            max_sentence_length=min(max(int(sizes.max()) for sizes in train_sizes), MAX_POSITIONS),
            target_vocab_size=len(pipeline.target_symbols),
            flops_per_second=world_size * gpu_flops if uses_gpu else cpu_flops,
            joint_vocabulary=pipeline.source_symbols == pipeline.target_symbols,
            is_multilingual=pipeline.settings.is_multilingual,
            time_budget_seconds=None if settings.minutes is None else 60 * settings.minutes,
            overrides=settings.overrides,
            world_size=world_size,
            uses_gpu=uses_gpu,
            max_valid_length=min(max(int(sizes.max()) for sizes in valid_sizes), MAX_POSITIONS),
            is_fine_tuning=job.initial_model is not None,
        )

    @property
    def is_open_ended(self) -> bool:
        """Whether neither `--minutes` nor a fairseq flag limits the run."""
        return self.time_budget_seconds is None and not self.overrides.has_stopping_criterion


@dataclass(frozen=True)
class Recipe:
    """The model and optimization options of a preset, and the decoding settings of the exported model."""

    options: Options
    parameter_count: int  # of the matrices that each token is multiplied by
    decoding: DecodingSettings = field(default_factory=DecodingSettings)

    def estimate_validation_seconds(self, context: TrainingContext) -> float:
        """Estimate the time to compute the validation loss, translate a sample and save a checkpoint."""
        token_count = 2 * min(context.valid_token_count, _MAX_VALIDATION_TOKENS) + 40_000
        return 0.3 + token_count * self.parameter_count / context.flops_per_second + self.parameter_count * 4e-8

    def estimate_overhead_seconds(self, context: TrainingContext) -> float:
        """Estimate the time outside fairseq's timer: startup, alignment, the final validation and the export."""
        alignment_seconds = 2e-6 * min(context.train_token_count, MAX_ALIGNED_TOKENS)
        export_seconds = self.parameter_count * 2e-7
        if self.decoding.coverage_weight:  # the guided search of the validation sample, which stops at the deadline
            export_seconds += min(_GUIDANCE_TIME_FRACTION * (context.time_budget_seconds or 0), _MAX_GUIDANCE_SECONDS)
        return 3.5 + alignment_seconds + self.estimate_validation_seconds(context) + export_seconds

    def build_options(self, context: TrainingContext) -> Options:
        """Return `options` with the task, validation, checkpointing and logging options added."""
        overrides, batch_tokens = context.overrides, self.options["max-tokens"] * context.world_size
        update_seconds = max(0.02, FLOPS_PER_PARAMETER * self.parameter_count * batch_tokens / context.flops_per_second)
        if context.time_budget_seconds is None:  # --patience counts these intervals
            interval_seconds = min(2 * context.train_token_count / batch_tokens * update_seconds, 600)
        else:
            interval_seconds = min(context.time_budget_seconds / 6, 300)
        interval_seconds = max(interval_seconds, 20 * self.estimate_validation_seconds(context))
        interval_updates = int(max(50, round(interval_seconds / update_seconds, -1)))
        return {
            "task": "indic_multilingual" if context.is_multilingual else "indic_translation",
            **self.options,
            "max-tokens-valid": 8192,
            "validation-tokens": _MAX_VALIDATION_TOKENS,
            "skip-invalid-size-inputs-valid-test": True,
            "best-checkpoint-metric": overrides.validation_metric,
            "maximize-best-checkpoint-metric": overrides.validation_metric in ("chrf", "accuracy"),
            "patience": EARLY_STOPPING_PATIENCE
            if context.is_open_ended and not self.options.get("max-update")
            else False,
            # Save and validate by update count only: an epoch may take a second or a day.
            "save-interval-updates": interval_updates,
            "validate-interval-updates": interval_updates,
            # fairseq saves after the last epoch only if that epoch is a multiple of the interval.
            "save-interval": overrides.max_epoch or 1_000_000,
            "validate-interval": overrides.max_epoch or 1_000_000,
            "keep-interval-updates": 1,
            "no-epoch-checkpoints": True,
            "ddp-backend": "legacy_ddp" if context.world_size > 1 else False,
            "log-format": "json",
            "log-interval": 10 if update_seconds > 0.05 else 50,
        }


def build_fine_tuning_recipe(recipe: Recipe, model_config: Mapping[str, Any]) -> Recipe:
    """Adapt `recipe` to the architecture in a checkpoint's `model_config`, with a lower learning rate.

    The recipe's dropout is kept, because it was derived from the new corpus.
    """
    arch = model_config["_name"]
    model_class = ARCH_MODEL_REGISTRY[arch]
    if not is_packed_model(model_class):
        raise UserError(f"--init requires an architecture of this plugin, but the model is {arch}. Use fairseq-train.")
    model_options = {
        setting.name.replace("_", "-"): model_config.get(setting.name, setting.default)
        for setting in fields(model_class.settings_class)
        if setting.name != "_name" and "dropout" not in setting.name
    }
    lr = round(_FINE_TUNING_LR_SCALE * recipe.options["lr"], 6)
    return replace(recipe, options={**recipe.options, "arch": arch, **model_options, "lr": lr})


def build_minimum_risk_options(cfg: Any, reward: str, likelihood_updates: int, seconds: float | None) -> Options:
    """Return the options that turn a likelihood stage into a minimum-risk stage.

    Args:
        cfg: fairseq configuration of the likelihood stage.
        reward: The sentence-level metric to maximize.
        likelihood_updates: Number of updates in the likelihood stage.
        seconds: Time budget, or None to derive an update limit from `likelihood_updates`.
    """
    fraction = MINIMUM_RISK_TIME_FRACTION
    max_update = max(1, round(likelihood_updates * fraction / (1 - fraction) / _MINIMUM_RISK_UPDATE_COST))
    interval_updates = max(10, min(max_update // 3, cfg.checkpoint.save_interval_updates // 3))
    return {
        "criterion": "indic_minimum_risk",
        "reward": reward,
        "recombination-rate": 0,
        "lr": float(f"{MINIMUM_RISK_LR_SCALE * cfg.optimization.lr[0]:.3g}"),
        "max-tokens": max(512, cfg.dataset.max_tokens // 4),  # each source is repeated for every candidate
        "lr-scheduler": "budget",
        "warmup-updates": min(10, max_update // 10),
        "cooldown": 1,
        "max-update": max_update if seconds is None else 0,
        "stop-time-hours": 0 if seconds is None else round(max(seconds, 1) / 3600, 5),
        "max-epoch": 0,
        "patience": 0,
        "save-interval-updates": interval_updates,
        "validate-interval-updates": interval_updates,
        "log-interval": 10,
    }


def apply_negated_flags(options: Options, flags: Sequence[str]) -> tuple[Options, list[str]]:
    """Remove each boolean option that a `--no-NAME` in `flags` negates. Returns the remaining options and flags."""
    negations = {f"--no-{name}" for name, value in options.items() if value is True} & {*flags}
    remaining_options = {name: value for name, value in options.items() if f"--no-{name}" not in negations}
    return remaining_options, [flag for flag in flags if flag not in negations]


def format_flags(options: Options) -> list[str]:
    """Convert `options` to command-line arguments."""
    arguments = []
    for name, value in options.items():
        if value is not False:
            arguments += [f"--{name}"] if value is True else [f"--{name}", str(value)]
    return arguments
