"""Checks of the values of fairseq's flags, which fairseq would report with a traceback or not at all."""

import math
from typing import Any

from fairseq.logging import progress_bar

from fairseq_indic.errors import UserError
from fairseq_indic.extras import require_extra
from fairseq_indic.training.recipes import TrainingContext

# By configuration group, then by field. A field that is None is unset.
_MINIMUM_VALUES = {
    "common": {"log_interval": 1, "seed": 0},
    "dataset": {"batch_size": 1, "batch_size_valid": 1, "validate_interval": 1, "validate_interval_updates": 0},
    "optimization": {"update_freq": 1, "max_update": 0, "max_epoch": 0, "stop_time_hours": 0, "clip_norm": 0},
    "checkpoint": {"save_interval": 1, "save_interval_updates": 0},
}


def check_flag_values(cfg: Any, context: TrainingContext) -> None:
    """Raise UserError, naming the flag and its minimum, for a value in the FairseqConfig `cfg` that cannot train."""
    for group, minimums in _MINIMUM_VALUES.items():
        for name, minimum in minimums.items():
            value = cfg[group][name]
            _check_minimum(name, min(value) if name == "update_freq" else value, minimum)
    # fairseq skips a longer training sentence, and fails on a longer validation sentence.
    reason = " (the tokens in the longest {} sentence)"
    _check_minimum("max_tokens", cfg.dataset.max_tokens, context.max_sentence_length, reason.format("training"))
    _check_minimum(
        "max_tokens_valid", cfg.dataset.max_tokens_valid, context.max_valid_length, reason.format("validation")
    )
    if not max(cfg.optimization.stop_min_lr, 0) < (lr := cfg.optimization.lr[0]) < math.inf:
        raise UserError(f"--lr must be finite, and above 0 and --stop-min-lr, but is {lr:g}.")
    if cfg.common.tensorboard_logdir and progress_bar.SummaryWriter is None:  # fairseq would only log a warning
        with require_extra("tensorboard"):
            raise ModuleNotFoundError(name="tensorboard")


def _check_minimum(name: str, value: float | None, minimum: int, reason: str = "") -> None:
    if value is not None and not value >= minimum:
        raise UserError(f"--{name.replace('_', '-')} must be at least {minimum}{reason}, but is {value:g}.")
