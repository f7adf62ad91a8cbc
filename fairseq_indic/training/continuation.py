"""Continuing a finished MODEL with a larger budget, which like fairseq's limits includes the earlier training."""

__lazy_modules__ = [
    "fairseq_indic.optim.budget_schedule",
    "fairseq_indic.tasks.loading",
    "fairseq_indic.training.stage",
    "torch",
]

import logging
import shutil
from dataclasses import replace
from pathlib import Path

import torch

from fairseq_indic.errors import UserError
from fairseq_indic.formats.model_directory import BEST_CHECKPOINT, MODEL_FORMAT, ModelManifest
from fairseq_indic.formats.portability import make_checkpoint_portable
from fairseq_indic.optim.budget_schedule import Budget
from fairseq_indic.tasks.loading import read_checkpoint
from fairseq_indic.training.request import Request, describe_changes, remove_budget
from fairseq_indic.training.settings import FairseqOverrides
from fairseq_indic.training.stage import CheckpointState

logger = logging.getLogger(__name__)

_LAST_CHECKPOINT = BEST_CHECKPOINT.with_name("checkpoint_last.pt")


def check_continuable(model_directory: Path, request: Request) -> None:
    """Raise UserError unless `request` is that of the finished MODEL, except for a larger budget."""
    if reason := _find_obstacle(model_directory, request):
        raise UserError(
            f"{model_directory} already contains a MODEL. {reason} "
            "Choose another --out, or add --force to replace it with a new run."
        )


def _find_obstacle(model_directory: Path, request: Request) -> str | None:
    training = ModelManifest.load(model_directory).training
    if not (training.get("flags") and (stored := training.get("request"))):
        return "Only a neural model from `train` can be continued."
    if changes := describe_changes(remove_budget(stored), remove_budget(request)):
        return f"Its run cannot continue with other data or settings: {changes}. To fine-tune it, use --init."
    if missing := [path for path in (BEST_CHECKPOINT, _LAST_CHECKPOINT) if not (model_directory / path).is_file()]:
        return f"Its run cannot continue without {missing[0]}."
    hint = "To train it for longer, increase --minutes or --max-update, which include the earlier training."
    if not describe_changes(stored, request) or 0 < (request["minutes"] or 0) < (stored["minutes"] or 0):
        return hint
    if "last_optimizer_state" not in read_checkpoint(model_directory / _LAST_CHECKPOINT):
        return "Its checkpoint has no optimizer state to continue from. To fine-tune it, use --init."
    overrides = FairseqOverrides.from_flags(request["fairseq_flags"])
    seconds = 3600 * overrides.stop_time_hours or 60 * (request["minutes"] or 0)
    state = CheckpointState.load(model_directory / _LAST_CHECKPOINT.parent)
    budget = Budget(overrides.max_update, overrides.max_epoch, seconds)
    if budget.compute_fraction_used(state.updates, state.completed_epochs, state.elapsed_seconds) >= 1:
        return f"It has trained for {state.updates:,} updates in {state.elapsed_seconds / 60:.1f} min. {hint}"
    return None


def copy_finished_run(model_directory: Path, destination: Path, request: Request, ignored_path: Path) -> None:
    """Fill `destination` with an unfinished copy of a MODEL, for `request`.

    Args:
        model_directory: The finished MODEL, which is not modified.
        destination: An empty directory.
        request: The request with the larger budget.
        ignored_path: The final path of `destination`, which may be inside `model_directory`.
    """
    checkpoints = [model_directory / path for path in (BEST_CHECKPOINT, _LAST_CHECKPOINT)]
    skipped_paths = {ignored_path, destination, model_directory / MODEL_FORMAT.manifest_name, *checkpoints}
    shutil.copytree(
        model_directory,
        destination,
        ignore=lambda parent, names: [n for n in names if n.startswith(".") or Path(parent, n) in skipped_paths],
        dirs_exist_ok=True,
    )
    for path in checkpoints:
        state = make_checkpoint_portable(read_checkpoint(path))
        # Scores at the higher learning rate must not be compared with those after the earlier decay.
        state["extra_state"].pop("early_stopping", None)
        with (destination / path.relative_to(model_directory)).open("wb") as file:
            torch.save(state, file)
    manifest = ModelManifest.load(model_directory)
    training = {"request": dict(request), "previous_flags": manifest.training["flags"]}
    replace(manifest, engine=None, training=training).save(destination)
    logger.info("Continuing the finished run in %s with a larger budget.", model_directory)
