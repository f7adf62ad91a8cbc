"""The settings of `train`. All other hyperparameters are derived from them, the corpus and the device."""

import math
from argparse import ArgumentError, ArgumentParser
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

from fairseq_indic.errors import UserError

PRESETS = (
    "default",
    "fast",
    "indtrl",
    "rnn-2x500",
    "lstm-2x500",
    "luong",
    "luong-no-attention",
    "bilstm-cbow",
    "sun-tran",
    "bayes",
)
STUDENT_PRESET = "fast"  # the default of `distill`
REWARDS = ("chrf++", "bleu")
_MAX_LORA_RANK = 1024
_UNSUPPORTED_FLAGS = {
    "--save-dir": "Checkpoints are saved in MODEL/checkpoints: set --out.",
    "--user-dir": "The plugin is already loaded.",
    **dict.fromkeys(("--no-save", "--no-last-checkpoints"), "It exports and resumes from checkpoints."),
    "--disable-validation": "It selects the best checkpoint by validation.",
    **dict.fromkeys(("--fp16", "--bf16", "--amp"), "It uses bf16 or fp16 where that is faster: see --precision."),
}


@dataclass(frozen=True)
class FairseqOverrides:
    """The flags after `--` that a recipe depends on. The defaults mean that a flag is absent."""

    max_update: int = 0
    max_epoch: int = 0
    stop_time_hours: float = 0.0
    best_checkpoint_metric: str = ""
    chrf_sentences: int = -1
    distributed_world_size: int = 0
    cpu: bool = False

    @classmethod
    def from_flags(cls, flags: Sequence[str]) -> Self:
        """Parse `flags` without importing fairseq. Raises UserError for a flag that `train` does not support."""
        for flag in flags:
            if reason := _UNSUPPORTED_FLAGS.get(flag.partition("=")[0]):
                raise UserError(f"`train` does not support {flag}. {reason} For full control, run fairseq-train.")
        parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
        for field in fields(cls):
            options: dict[str, Any] = {"action": "store_true"} if field.type is bool else {"type": field.type}
            parser.add_argument(f"--{field.name.replace('_', '-')}", default=field.default, **options)
        try:
            return cls(**vars(parser.parse_known_args(flags)[0]))
        except ArgumentError as error:
            raise UserError(f"Invalid flag after `--`: {error}.") from error

    @property
    def has_stopping_criterion(self) -> bool:
        return bool(self.max_update or self.max_epoch or self.stop_time_hours)

    @property
    def validation_metric(self) -> str:
        return self.best_checkpoint_metric or ("chrf" if self.chrf_sentences else "loss")


@dataclass(frozen=True)
class TrainSettings:
    """Settings of a training run.

    Attributes:
        preset: One of `PRESETS`.
        minutes: Wall-time budget for the whole run. None trains until validation stops improving.
        seed: Seed of the initial weights, the batch order and dropout.
        fairseq_flags: Flags for `fairseq-train`, which override the preset's.
        source_text: Monolingual source-language file for the word vectors of `bilstm-cbow`.
        target_text: The same for the target language.
        init: MODEL directory to fine-tune.
        reward: One of `REWARDS`: the sentence-level metric that a final minimum-risk stage maximizes.
        reorder: Fraction of the source sentences whose phrases are reordered in each epoch.
        lora_rank: With `init`, train LoRA adapters of this rank; 0 trains all weights. None is 0 if that fits memory.
        interpolation: With `init`, the fraction of the change in the weights to keep. None selects it by validation.
        replay: With `init`, a file of general source-language text, which the base model translates for training.
    """

    preset: str = "default"
    minutes: float | None = None
    seed: int = 1
    fairseq_flags: tuple[str, ...] = ()
    source_text: str | None = None
    target_text: str | None = None
    init: str | None = None
    reward: str | None = None
    reorder: float | None = None
    lora_rank: int | None = None
    interpolation: float | None = None
    replay: str | None = None

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise UserError(f"{self.preset!r} is not a preset. Choose from {', '.join(PRESETS)}.")
        if (self.source_text or self.target_text) and self.preset != "bilstm-cbow":
            raise UserError(f"--source-text and --target-text require --preset bilstm-cbow, but it is {self.preset}.")
        if self.preset == "bayes" and (self.init or self.reward or self.reorder):
            raise UserError("--init, --reward and --reorder require a neural --preset, but bayes is statistical.")
        if not self.init and (self.lora_rank, self.interpolation, self.replay) != (None, None, None):
            raise UserError("--lora-rank, --interpolation and --replay apply to fine-tuning. Add --init MODEL.")
        if self.lora_rank is not None and not 0 <= self.lora_rank <= _MAX_LORA_RANK:
            raise UserError(f"--lora-rank must be in [0, {_MAX_LORA_RANK}], but is {self.lora_rank}.")
        if self.interpolation is not None and not 0 < self.interpolation <= 1:
            raise UserError(f"--interpolation must be in (0, 1], but is {self.interpolation:g}.")
        if self.reward not in (None, *REWARDS):
            raise UserError(f"--reward must be {' or '.join(REWARDS)}, but is {self.reward!r}.")
        if self.reorder is not None and not 0 <= self.reorder <= 1:
            raise UserError(f"--reorder must be in [0, 1], but is {self.reorder:g}.")
        if self.minutes is not None and not 0 < self.minutes < math.inf:
            raise UserError(f"--minutes must be positive and finite, but is {self.minutes:g}.")
        _ = self.overrides  # validates fairseq_flags
        if not 0 <= self.seed < 2**31:
            raise UserError(f"--seed must be in [0, {2**31 - 1}], but is {self.seed}.")

    @cached_property
    def overrides(self) -> FairseqOverrides:
        return FairseqOverrides.from_flags(self.fairseq_flags)
