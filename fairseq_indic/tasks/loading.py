"""Load checkpoints from Python."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils

from fairseq_indic.errors import UserError
from fairseq_indic.tasks.translation import IndicMultilingualTask, IndicTranslationTask, MultilingualSettings

_ERRORS = (AssertionError, RuntimeError, LookupError, EOFError, OSError, ValueError, TypeError, pickle.UnpicklingError)


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Return the contents of the checkpoint at `path`, with its tensors memory-mapped."""
    with _report_load_errors(path, "a checkpoint"):
        return torch.load(path, "cpu", weights_only=True, mmap=True)


def load_checkpoints(
    paths: Sequence[Path], data_directory: Path, overrides: dict[str, Any] | None = None
) -> tuple[list[Any], IndicTranslationTask]:
    """Load models for inference.

    Args:
        paths: Checkpoint files.
        data_directory: The DATA that they were trained on, or their MODEL.
        overrides: Replacements for stored flags, as in fairseq's `--model-overrides`.

    Returns:
        One model in evaluation mode for each path, and their task.
    """
    task = setup_task(data_directory)
    return [_load_model(path, task, overrides)[0] for path in paths], task


def load_checkpoint(path: Path, data_directory: Path) -> tuple[Any, Any]:
    """Return the model in one checkpoint, as `load_checkpoints` does, and the FairseqConfig stored with it."""
    return _load_model(path, setup_task(data_directory))


def setup_task(data_directory: Path) -> IndicTranslationTask:
    """Return a task with default flags and the dictionaries of a DATA or MODEL directory."""
    return IndicMultilingualTask.setup_task(MultilingualSettings(data=str(data_directory)))  # also reads bilingual DATA


def _load_model(path: Path, task: IndicTranslationTask, overrides: dict[str, Any] | None = None) -> tuple[Any, Any]:
    with _report_load_errors(path, f"a checkpoint trained on {task.directory}"):
        (model,), cfg = checkpoint_utils.load_model_ensemble([str(path)], overrides, task=task)
    return model.eval(), cfg


@contextmanager
def _report_load_errors(path: Path, expected: str) -> Iterator[None]:
    if not path.is_file():
        raise UserError(f"{path} does not exist.")
    try:
        yield
    except _ERRORS as error:
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"{path} is corrupt, or is not {expected}: {cause}") from error
