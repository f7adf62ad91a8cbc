"""The worker processes of an experiment, and the jobs that they run.

A worker runs jobs in sequence, so it imports torch once. The jobs import their dependencies when called, because the
thread limits must be set before NumPy and torch load.
"""

import _thread
import json
import logging
import math
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from multiprocessing.context import SpawnContext, SpawnProcess
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

from fairseq_indic.errors import UserError
from fairseq_indic.io.atomic import write_atomically
from fairseq_indic.io.filesystem import format_os_error

if TYPE_CHECKING:
    from fairseq_indic.training.history import MetricsEvent
    from fairseq_indic.training.settings import TrainSettings

# A worker forwards this logger's records to the parent process. All its other output goes to the job's log file.
progress_logger = logging.getLogger("fairseq_indic.experiments.progress")

RUN_RECORD_FILE, MODEL_DIRECTORY = "run.json", "model"
_PROGRESS_INTERVAL_SECONDS = 30
_job_lock = threading.Lock()  # in a worker, held while a job runs


class WorkerPool:
    """Runs jobs in worker processes, for up to `size` calling threads at once.

    Each worker has its own executor, because a crash or an out-of-memory kill fails every job of an executor.
    A worker starts on demand, and is not reused after a failed job.
    """

    def __init__(self, size: int) -> None:
        self.thread_count = max(1, (os.process_cpu_count() or 1) // size) if size > 1 else None  # per worker
        self.is_closed = False
        self._busy_workers: list[_Worker] = []
        self._idle_workers: list[_Worker] = []
        self._lock = threading.Lock()

    def run(self, function: Callable[..., None], log_path: Path | None = None, **arguments: Any) -> str | None:
        """Call `function(**arguments)` in a worker, and append its output to `log_path`.

        Returns:
            None on success, otherwise the error message.
        """
        with self._lock:
            if self.is_closed:
                return "Interrupted."
            worker = self._idle_workers.pop() if self._idle_workers else _Worker(self.thread_count)
            self._busy_workers.append(worker)
        error_message = worker.run_job(function, log_path, arguments)
        with self._lock:
            if not self.is_closed:  # otherwise `close` stops it
                self._busy_workers.remove(worker)
                if error_message is None:
                    self._idle_workers.append(worker)
                else:
                    _stop_workers([worker])
        return error_message

    def close(self) -> None:
        """Stop all workers, and wait until those that are training have saved a checkpoint."""
        with self._lock:
            self.is_closed = True
        _stop_workers(self._busy_workers + self._idle_workers)


class _Worker(SpawnContext):
    """One process behind a `ProcessPoolExecutor`. It is the executor's context too, to obtain the exit status."""

    def __init__(self, thread_count: int | None) -> None:
        # Log records go to the parent. A message to the worker, or the parent's death, stops the worker.
        self.connection, self._worker_connection = self.Pipe()
        self.executor = ProcessPoolExecutor(1, self, _initialize_worker, (self._worker_connection, thread_count))
        # spawn would import __main__ again, and so rerun a script that calls `experiment` at the top level.
        main_module, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            self.executor.submit(os.getpid)  # starts the process
        finally:
            sys.modules["__main__"] = main_module

    def Process(self, **arguments: Any) -> SpawnProcess:  # type: ignore[override]
        self.process = SpawnProcess(**arguments)
        return self.process

    def run_job(self, function: Callable[..., None], log_path: Path | None, arguments: dict[str, Any]) -> str | None:
        try:
            future = self.executor.submit(_run_job, function, log_path, arguments)
            while not future.done() or self.connection.poll():
                if self.connection.poll(0.02):
                    progress_logger.info(self.connection.recv().message)
            return future.result()
        except BrokenExecutor:
            self.executor.shutdown()  # waits until the process is reaped
            status = self.process.exitcode
            return f"The worker process exited with status {status}{', possibly out of memory' * (status == -9)}."


def _stop_workers(workers: Sequence[_Worker]) -> None:
    for worker in workers:
        worker.connection.send(None)
    for worker in workers:
        worker.executor.shutdown()


def _initialize_worker(connection: Connection, thread_count: int | None) -> None:
    if hasattr(os, "setpgrp"):
        os.setpgrp()  # otherwise Ctrl-C arrives twice, which tells training not to save a checkpoint
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if thread_count:
        os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), str(thread_count))
    multiprocessing.set_start_method(None, force=True)  # data loaders use the platform's default, not spawn
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    logging.basicConfig(format="%(message)s")
    logging.getLogger("fairseq_indic").setLevel(logging.INFO)
    progress_logger.addHandler(QueueHandler(SimpleNamespace(put_nowait=connection.send)))
    progress_logger.propagate = False
    threading.Thread(target=_exit_on_stop_request, args=(connection,), daemon=True).start()


def _exit_on_stop_request(connection: Connection) -> None:
    connection.poll(None)
    progress_logger.disabled = True  # the parent may be dead
    if not _job_lock.acquire(blocking=False):
        _thread.interrupt_main()  # training saves a checkpoint on KeyboardInterrupt
        _job_lock.acquire()
    os._exit(0)


def _run_job(function: Callable[..., None], log_path: Path | None, arguments: dict[str, Any]) -> str | None:
    with _job_lock:
        try:
            with (log_path or Path(os.devnull)).open("ab") as log_file:
                os.dup2(log_file.fileno(), 1)
                os.dup2(log_file.fileno(), 2)
            function(**arguments)
        except KeyboardInterrupt:
            return "Interrupted."
        except UserError as error:
            return str(error)
        except OSError as error:
            return format_os_error(error)
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            return f"{type(error).__name__}: {error}"
    return None


def check_fairseq_flags(preset: str, flags: Sequence[str], disabled_flags: Sequence[str]) -> None:
    """Run `check_preset_flags`. As a job, it keeps torch out of the parent process."""
    from fairseq_indic.training.planning import check_preset_flags

    check_preset_flags(preset, flags, disabled_flags)


def train_and_translate(
    data_directory: Path,
    run_directory: Path,
    settings: "TrainSettings",
    sources: dict[str, list[str]],
    thread_count: int | None,
    progress_prefix: str,
) -> None:
    """Train or resume one run, translate its evaluation sets, and finally write the record that marks it finished.

    Args:
        data_directory: The DATA to train on.
        run_directory: Receives the MODEL, SPLIT.txt and the record.
        settings: The training settings.
        sources: The source sentences by split.
        thread_count: The number of threads for translation. None uses all cores.
        progress_prefix: The prefix of progress messages.
    """
    from fairseq_indic.formats.data_directory import DataDirectory
    from fairseq_indic.formats.model_directory import MODEL_FORMAT, ModelManifest
    from fairseq_indic.training.train import train
    from fairseq_indic.translation.translator import Translator

    if settings.preset != "bayes":
        import fairseq_indic.training.runner  # noqa: F401  # so that importing torch does not count against `minutes`

    last_progress_time = -math.inf

    def log_progress(event: "MetricsEvent") -> None:
        nonlocal last_progress_time
        if event.split == "valid" or time.monotonic() - last_progress_time >= _PROGRESS_INTERVAL_SECONDS:
            last_progress_time = time.monotonic()
            progress_logger.info("%s %s", progress_prefix, event.text)

    model_directory = run_directory / MODEL_DIRECTORY
    is_resumed, start_time = MODEL_FORMAT.matches_directory(model_directory), time.monotonic()
    if not is_resumed or ModelManifest.load(model_directory).engine is None:
        train(data_directory, model_directory, settings, force=True, on_metrics=log_progress)
    seconds = None if is_resumed else time.monotonic() - start_time
    translator = Translator.load(model_directory, threads=thread_count)
    record = {"seconds": seconds, "pairs": DataDirectory.open(data_directory).splits["train"]}
    outputs = {f"{split}.txt": "\n".join([*translator.translate(lines), ""]) for split, lines in sources.items()}
    for name, text in (*outputs.items(), (RUN_RECORD_FILE, json.dumps(record))):
        with write_atomically(run_directory / name) as temporary_path:
            temporary_path.write_text(text, encoding="utf-8")
