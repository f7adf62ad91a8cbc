"""Detecting a run that its budget stopped far from convergence, and estimating the budget that it needs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from fairseq_indic.training.settings import TrainSettings

# The rate decays to zero in every run, so the final slope of a learning curve does not show how much is left to gain.
# The amount of training does. A run is far from convergence below half of either target.
_TARGET_EPOCHS, _TARGET_UPDATES = 20, 1000
_MIN_COMPLETED_FRACTION = 0.5


def describe_missing_training(
    history: Sequence[Mapping[str, Any]], settings: TrainSettings, updates: int, elapsed_seconds: float
) -> str | None:
    """Return a warning with the budget to continue with, or None if the run is near convergence or overfits.

    Args:
        history: The entries of history.jsonl, in update order.
        settings: The settings of the run.
        updates: Number of updates of the likelihood stage.
        elapsed_seconds: Its training time.
    """
    history, overrides = [entry for entry in history if entry["update"] <= updates], settings.overrides
    losses = [entry["nll_loss"] for entry in history if entry["split"] == "valid" and "nll_loss" in entry]
    if not updates or (losses and losses[-1] > min(losses)):
        return None
    progress = f"{updates:,} updates"
    factor, updates_per_epoch = _TARGET_UPDATES / updates, math.inf
    if entry := next((entry for entry in reversed(history) if entry.get("epoch")), None):
        updates_per_epoch = entry["update"] / entry["epoch"]
        progress += f" ({updates / updates_per_epoch:.1f} epochs)"
        factor = max(factor, _TARGET_EPOCHS * updates_per_epoch / updates)
    if factor * _MIN_COMPLETED_FRACTION <= 1:
        return None
    seconds = factor * elapsed_seconds
    # Startup and export take the part of --minutes that was not training time.
    minutes = _round_up(max(seconds - elapsed_seconds, 0) / 60 + max(settings.minutes or 0, elapsed_seconds / 60))
    limits = {
        f"--minutes {minutes}": settings.minutes,
        f"--max-update {_round_up(factor * updates)}": overrides.max_update,
        f"--max-epoch {_round_up(factor * overrides.max_epoch)}": overrides.max_epoch,
        f"--stop-time-hours {seconds / 3600:.2g}": overrides.stop_time_hours,
    }
    if not (flags := [flag for flag, is_set in limits.items() if is_set]):
        return None  # early stopping ended the run
    return (
        f"Training stopped far from convergence, after {progress}, so a longer run should translate better. "
        f"It needs about {_round_up(factor * updates):,} updates, or {minutes:,} min at this speed. "
        f"To continue this model, repeat the command without --force and with {' and '.join(flags)}."
    )


def _round_up(value: float) -> int:
    """Round up to an integer with at most two significant digits."""
    unit = 10 ** max(0, len(str(int(value))) - 2)
    return unit * math.ceil(round(value / unit, 6))
