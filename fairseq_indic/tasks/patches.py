"""Patches to fairseq's checkpoints, fp16 optimizer and distributed start-up, applied on import: it has no hooks."""

import argparse
import shutil
import sys
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils
from fairseq.distributed import utils as distributed_utils
from fairseq.file_io import PathManager
from fairseq.optim.fp16_optimizer import FP16Optimizer
from fairseq.trainer import Trainer

from fairseq_indic.formats.model_directory import MODEL_FORMAT
from fairseq_indic.formats.portability import make_checkpoint_portable
from fairseq_indic.io.atomic import write_atomically
from fairseq_indic.tasks.translation import IndicTranslationTask
from fairseq_indic.torchrun import read_torchrun_environment

_original_load_checkpoint = Trainer.load_checkpoint
_original_save_checkpoint = Trainer.save_checkpoint
_original_build_fp32_params = FP16Optimizer.build_fp32_params
_original_save = checkpoint_utils.torch_persistent_save
_original_call_main = distributed_utils.call_main


class _AtomicPathManager(PathManager):
    """fairseq writes a checkpoint atomically under its first name only, and copies it over the others in place."""

    @staticmethod
    def copy(src_path: str, dst_path: str, overwrite: bool = False) -> bool:
        with write_atomically(Path(dst_path)) as temporary_path:
            shutil.copyfile(src_path, temporary_path)
        return True


def _save_without_retry(state: Any, filename: str, async_write: bool = False) -> None:
    """On a full disk, fairseq retries by appending to the partial file, and then does not delete it."""
    if any(map(MODEL_FORMAT.matches_directory, Path(filename).parents[1:3])):  # checkpoints/ or a stage inside it
        state = make_checkpoint_portable(state)
    if async_write or not PathManager.supports_rename(filename):
        _original_save(state, filename, async_write)
        return
    with write_atomically(Path(filename)) as temporary_path, temporary_path.open("wb") as file:
        torch.save(state, file)


def _load_checkpoint_with_task_state(trainer: Trainer, filename: str, *args: Any, **kwargs: Any) -> Any:
    """fairseq's trainer saves the task state but never loads it, so it would not detect a vocabulary mismatch."""
    if isinstance(trainer.task, IndicTranslationTask) and Path(filename).is_file():
        trainer.task.load_state_dict(torch.load(filename, "cpu", weights_only=True, mmap=True).get("task_state", {}))
    extra_state = _original_load_checkpoint(trainer, filename, *args, **kwargs)
    if kwargs.get("reset_meters"):  # in fine-tuning, --stop-time-hours must not count the previous run's time
        trainer._previous_training_time = 0
    elif extra_state and not any(args[:1]):  # `reset_optimizer`, with which fairseq also resets the best score
        _get_early_stopping_state().update(extra_state.get("early_stopping", {}))
    return extra_state


def _save_checkpoint_with_early_stopping(trainer: Trainer, filename: str, extra_state: dict[str, Any]) -> Any:
    """fairseq does not save the count of validations without improvement, so it would restart at each resume."""
    return _original_save_checkpoint(
        trainer, filename, {**extra_state, "early_stopping": {**_get_early_stopping_state()}}
    )


def _get_early_stopping_state() -> dict[str, Any]:
    """Return the attributes `best` and `num_runs` of fairseq's `should_stop_early`, as a mutable mapping."""
    module = sys.modules.get("fairseq_cli.train", sys.modules["__main__"])  # importing it would configure logging
    return vars(module.should_stop_early) if hasattr(module, "should_stop_early") else {}


def _build_marked_fp32_params(args: Any, params: list[torch.Tensor], flatten: bool = True) -> Any:
    """Copy `is_lookup_table` to the float32 master weights of --fp16, or Muon would orthogonalize the embeddings."""
    fp32_params = _original_build_fp32_params(args, params, flatten)
    for weight, fp32_weight in () if flatten else zip(params, fp32_params, strict=True):
        if hasattr(weight, "is_lookup_table"):
            fp32_weight.is_lookup_table = True
    return fp32_params


def configure_distributed_rank(cfg: Any, rank: int, world_size: int, device_id: int) -> None:
    """Configure fairseq to run as one rank of processes that an external launcher has started.

    Args:
        cfg: The FairseqConfig, which is modified in place.
        rank: This process's global rank.
        world_size: Total number of processes.
        device_id: Index of this process's GPU. Unused on a CPU.
    """
    settings = cfg.distributed_training
    settings.distributed_rank, settings.distributed_world_size, settings.device_id = rank, world_size, device_id
    settings.distributed_init_method, settings.distributed_no_spawn = "env://", True
    cfg.checkpoint.load_checkpoint_on_all_dp_ranks = True  # fairseq's checkpoint broadcast fails on a CPU
    if cfg.common.cpu or not torch.cuda.is_available():
        settings.distributed_backend, settings.ddp_backend = "gloo", "legacy_ddp"


def _call_main_under_torchrun(cfg: Any, main: Any, **kwargs: Any) -> None:
    """With at most one GPU per node, fairseq ignores torchrun and trains independent models into the same files."""
    environment = read_torchrun_environment()
    if environment and environment.world_size > 1 and cfg.distributed_training.distributed_init_method is None:
        device_id = environment.local_rank % max(1, torch.cuda.device_count())
        configure_distributed_rank(cfg, environment.rank, environment.world_size, device_id)
    _original_call_main(cfg, main, **kwargs)


checkpoint_utils.PathManager = _AtomicPathManager
checkpoint_utils.torch_persistent_save = _save_without_retry
Trainer.load_checkpoint = _load_checkpoint_with_task_state
Trainer.save_checkpoint = _save_checkpoint_with_early_stopping
FP16Optimizer.build_fp32_params = staticmethod(_build_marked_fp32_params)
distributed_utils.call_main = _call_main_under_torchrun
# `weights_only=True` rejects these classes, which occur in a checkpoint and in its broadcast to other ranks.
torch.serialization.add_safe_globals([argparse.Namespace, distributed_utils._TensorPlaceholder])
