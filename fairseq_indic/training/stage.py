"""One stage of training: parsing the arguments of `fairseq-train` and running fairseq's trainer.

The trainer runs in this process, so fairseq is imported once and a killed run leaves no orphan process.
"""

import logging
import math
import signal
import threading
import warnings
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, Self

from fairseq import checkpoint_utils, options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.logging import progress_bar

from fairseq_indic.errors import UserError
from fairseq_indic.optim.budget_schedule import Budget
from fairseq_indic.root_logger import preserve_root_logger
from fairseq_indic.tasks.batch_runner import is_allocation_error
from fairseq_indic.tasks.loading import read_checkpoint
from fairseq_indic.training.history import RECORDED_METRICS, MetricsCallback, MetricsReporter

with preserve_root_logger():  # the import calls logging.basicConfig
    from fairseq_cli import train as fairseq_train


class DivergedError(UserError):
    """The gradients are not finite. Every rank raises it at the same update."""


@dataclass(frozen=True)
class Stage:
    """One invocation of fairseq's trainer. Rank 0 broadcasts it to the other ranks."""

    arguments: tuple[str, ...]  # of `fairseq-train`
    model_directory: Path
    elapsed_seconds: float  # training time before a resume
    update_offset: int  # number of updates in the preceding stages


@dataclass(frozen=True)
class CheckpointState:
    """The training progress stored in a stage's last checkpoint."""

    updates: int = 0
    elapsed_seconds: float = 0.0
    best_score: float = math.nan  # of the validation metric
    completed_epochs: int = 0
    stale_validations: int = 0  # consecutive validations without improvement, which --patience limits

    @classmethod
    def load(cls, save_directory: Path) -> Self:
        """Read checkpoint_last.pt in `save_directory`. Returns the initial state if there is none."""
        if not (path := save_directory / "checkpoint_last.pt").exists():
            return cls()
        try:
            state = read_checkpoint(path)
        except UserError as error:
            raise UserError(f"{path} is corrupt. Copy checkpoint_best.pt over it, or delete it to restart.") from error
        extra_state, updates = state["extra_state"], state["optimizer_history"][-1]["num_updates"]
        return cls(
            updates,
            float(extra_state["previous_training_time"]),  # a tensor in a distributed run
            best_score=extra_state.get("best", math.nan),
            completed_epochs=extra_state.get("train_iterator", {}).get("epoch", 1) - 1,
            stale_validations=extra_state.get("early_stopping", {}).get("num_runs", 0),
        )


def parse_flags(arguments: Sequence[str]) -> Any:
    """Parse the arguments of `fairseq-train` into fairseq's configuration."""
    with warnings.catch_warnings(action="ignore"):  # Hydra warns about how fairseq calls it
        return convert_namespace_to_omegaconf(options.parse_args_and_arch(_build_parser(), list(arguments)))


def get_model_config(cfg: Any) -> Mapping[str, Any]:
    """Return the model's settings in fairseq's configuration. A stock model stores them in a Namespace."""
    return cfg.model if isinstance(cfg.model, Mapping) else vars(cfg.model)


def remove_unknown_flags(data_directory: Path, flags: Sequence[str], overriding_flags: Sequence[str]) -> list[str]:
    """Return `flags` without those of replaced components, such as one model's flags after another's `--arch`.

    Args:
        data_directory: The positional argument of `fairseq-train`.
        flags: Arguments from a recipe or an earlier stage.
        overriding_flags: Arguments that follow `flags`. An invalid or unknown one raises UserError.
    """
    parser, arguments = _build_parser(), [str(data_directory), *flags, *overriding_flags]
    _, unknown_arguments = options.parse_args_and_arch(parser, arguments, parse_known=True)
    known_flags: list[str] = []
    removed_flags: list[str] = []
    is_known = True
    for argument in flags:
        if argument.startswith("--"):
            is_known = argument not in unknown_arguments
        (known_flags if is_known else removed_flags).append(argument)
    if unrecognized := Counter(unknown_arguments) - Counter(removed_flags):
        parser.error(f"unrecognized arguments: {' '.join(unrecognized.elements())}")
    return known_flags


def _build_parser() -> ArgumentParser:
    def raise_user_error(message: str) -> NoReturn:
        raise UserError(f"fairseq-train rejects the flags after `--`: {message[:300]}")

    parser = options.get_training_parser()
    parser.error = raise_user_error
    return parser


def run_trainer(stage: Stage, cfg: Any, on_metrics: MetricsCallback | None = None) -> None:
    """Run fairseq's trainer until `cfg` stops it. Ctrl-C saves a checkpoint and then raises KeyboardInterrupt.

    Args:
        stage: The stage to run.
        cfg: The parsed `stage.arguments`, with this process's rank and world size.
        on_metrics: Called on rank 0 at each log interval and validation.
    """
    # fairseq stores the best score and the early-stopping count as function attributes, which would outlive a stage.
    for function in (checkpoint_utils.save_checkpoint, fairseq_train.should_stop_early):
        vars(function).clear()
    with ExitStack() as stack:
        handler: logging.Handler = logging.NullHandler()
        if cfg.distributed_training.distributed_rank == 0:
            budget = Budget.from_config(cfg.optimization)
            handler = reporter = stack.enter_context(closing(MetricsReporter(stage, budget, on_metrics)))
            stack.enter_context(_forward_metrics(reporter))
            stack.callback(_close_tensorboard_writers)
        for fairseq_logger in map(logging.getLogger, ("fairseq", "fairseq_cli")):
            fairseq_logger.setLevel(logging.INFO)  # for --log-file
            fairseq_logger.propagate = False
            fairseq_logger.addHandler(handler)
            stack.callback(fairseq_logger.removeHandler, handler)
        stack.enter_context(_save_on_interrupt(cfg))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="torch|fairseq[._]cli|fairseq[.]")  # a user cannot act on them
        try:
            fairseq_train.main(cfg)
        except FloatingPointError as error:
            raise DivergedError(
                f"Training diverged with --lr {cfg.optimization.lr[0]:g}. "
                "Restart with --force and a lower learning rate: `-- --lr RATE`."
            ) from error
        except RuntimeError as error:
            if not is_allocation_error(error):
                raise
            raise UserError(
                "The model and its optimizer state do not fit in the device's memory. Stop other programs that use "
                "it, choose a smaller model, or train on the CPU with `-- --cpu`."
            ) from error


def _close_tensorboard_writers() -> None:
    """fairseq caches its writers by tag, so the next run in this process would write to this run's directory."""
    progress_bar._close_writers()
    progress_bar._tensorboard_writers.clear()


@contextmanager
def _forward_metrics(reporter: MetricsReporter) -> Iterator[None]:
    """Pass the statistics of `--log-format json` to `reporter`. fairseq has no callback, so its class is replaced."""

    def select_metrics(stats: Mapping[str, Any]) -> dict[str, float]:
        return {name: float(progress_bar.format_stat(stats[name])) for name in RECORDED_METRICS if name in stats}

    class ForwardingProgressBar(progress_bar.JsonProgressBar):
        def log(self, stats: Mapping[str, Any], tag: str, step: int) -> None:
            super().log(stats, tag, step)
            reporter.report_training(step, self.epoch, (self.i + 1) / self.size, select_metrics(stats))

        def print(self, stats: Mapping[str, Any], tag: str, step: int) -> None:
            super().print(stats, tag, step)
            if tag == "valid":
                reporter.report_validation(step, select_metrics(stats))

    original_class, progress_bar.JsonProgressBar = progress_bar.JsonProgressBar, ForwardingProgressBar
    try:
        yield
    finally:
        progress_bar.JsonProgressBar = original_class


@contextmanager
def _save_on_interrupt(cfg: Any) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread() or cfg.distributed_training.distributed_world_size > 1:
        yield
        return
    previous_handler, interrupted = signal.getsignal(signal.SIGINT), threading.Event()

    validate_and_save = fairseq_train.validate_and_save  # the trainer calls it after each update

    def request_stop(*_: Any) -> None:
        signal.signal(signal.SIGINT, previous_handler)
        interrupted.set()

    def save_if_interrupted(*arguments: Any) -> tuple[list[float | None], bool]:
        scores, should_stop = validate_and_save(*arguments)  # a scheduled validation counts towards early stopping
        if should_stop or not interrupted.is_set():
            return scores, should_stop
        cfg.dataset.disable_validation = True  # an unscheduled validation could change which checkpoint is best
        cfg.optimization.max_update = 1  # the trainer saves before it stops
        return validate_and_save(*arguments)

    signal.signal(signal.SIGINT, request_stop)
    fairseq_train.validate_and_save = save_if_interrupted
    try:
        yield
    finally:
        fairseq_train.validate_and_save = validate_and_save
        signal.signal(signal.SIGINT, previous_handler)
    if interrupted.is_set():
        raise KeyboardInterrupt
