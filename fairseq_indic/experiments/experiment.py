"""The `experiment` command: plan the runs of a spec, execute the unfinished ones, and report on all of them."""

import logging
import shutil
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from fairseq_indic.errors import UserError
from fairseq_indic.experiments.planning import (
    EVALUATION_SPLITS,
    EvaluationSets,
    Run,
    plan_runs,
    prefix_errors_with_variant,
)
from fairseq_indic.experiments.results import ExperimentResults, collect_results, write_results
from fairseq_indic.experiments.spec import read_spec, select_section
from fairseq_indic.experiments.worker import WorkerPool, check_fairseq_flags, train_and_translate
from fairseq_indic.formats.manifest import DirectoryFormat
from fairseq_indic.io.atomic import lock_output, write_atomically
from fairseq_indic.io.files import StrPath

logger = logging.getLogger(__name__)

EXPERIMENT_FORMAT = DirectoryFormat("EXPERIMENT", "experiment.json", 1, "fairseq-indic experiment")


def experiment(
    spec: StrPath,
    out: StrPath,
    *,
    data: StrPath | None = None,
    changes: Sequence[str] = (),
    only: Collection[str] = (),
    jobs: int = 1,
) -> ExperimentResults:
    """Prepare, train and score the variants of a spec, reusing finished work.

    Args:
        spec: The TOML file.
        out: The directory for DATA, models and results.
        data: The base directory of the spec's relative paths. The default is the spec's directory.
        changes: `KEY=VALUE` overrides of the spec.
        only: If not empty, train only the variants that have one of these names or name components.
        jobs: The number of concurrent runs, which divide the CPU cores.

    Returns:
        The results of all variants. A failed variant does not stop the others, and is listed in `failures`.
    """
    if jobs < 1:
        raise UserError(f"--jobs must be at least 1, but is {jobs}.")
    out, parsed_spec = Path(out), read_spec(Path(spec), changes, Path(data) if data else None)
    runs = plan_runs(parsed_spec, out)
    pending_runs = list({run.directory: run for run in _select_runs(runs, only) if not run.is_finished}.values())
    pending_runs.sort(key=lambda run: parsed_spec.seeds.index(run.seed))  # every variant's first seed comes first
    EXPERIMENT_FORMAT.check_writable(out, force=True)
    with closing(WorkerPool(min(jobs, len(pending_runs)))) as pool:
        _check_flags(pending_runs, pool)
        with lock_output(out):
            _open_or_create_directory(out)
            logger.info("Runs: %d finished, %d pending.", sum(run.is_finished for run in runs), len(pending_runs))
            errors = _prepare_data(pending_runs)
            # Read these before training, so that editing a corpus meanwhile cannot misalign sources and references.
            scored_runs = {run.evaluation_key: run for run in runs if run.is_finished or run.data_directory.exists()}
            evaluation_sets = {key: _read_evaluation_sets(run) for key, run in scored_runs.items()}
            prepared_runs = [run for run in pending_runs if run.directory not in errors]
            errors |= _execute_runs(prepared_runs, evaluation_sets, pool, jobs)
            results = collect_results(parsed_spec, runs, evaluation_sets, errors)
            write_results(results, out)
    return results


def _select_runs(runs: list[Run], only: Collection[str]) -> list[Run]:
    labels = {run.variant: {run.variant, *run.variant.split(", ")} for run in runs}
    if unknown_labels := set(only).difference(*labels.values()):
        raise UserError(f"--only {min(unknown_labels)!r} matches no variant. The variants are: {'; '.join(labels)}.")
    return [run for run in runs if not only or labels[run.variant].intersection(only)]


def _open_or_create_directory(output_directory: Path) -> None:
    if EXPERIMENT_FORMAT.matches_directory(output_directory):
        EXPERIMENT_FORMAT.read_manifest(output_directory)  # raises for a newer format version
    else:
        with EXPERIMENT_FORMAT.create_locked_directory(output_directory, force=False) as temporary_directory:
            EXPERIMENT_FORMAT.write_manifest(temporary_directory, {})


def _check_flags(runs: list[Run], pool: WorkerPool) -> None:
    """Validate the fairseq flags of all `runs` before any training. Runs that differ only in numbers share a check."""
    checked_signatures = set()
    for run in runs:
        options, preset, flags = select_section(run.options, "fairseq"), run.settings.preset, run.settings.fairseq_flags
        items = ((key, value if isinstance(value, str | bool) else type(value)) for key, value in options.items())
        if options and (signature := (preset, *items)) not in checked_signatures:
            checked_signatures.add(signature)
            disabled_flags = [f"--{key.partition('.')[2]}" for key, value in options.items() if value is False]
            if message := pool.run(check_fairseq_flags, preset=preset, flags=flags, disabled_flags=disabled_flags):
                with prefix_errors_with_variant(run.variant):
                    raise UserError(message)


def _prepare_data(runs: list[Run]) -> dict[Path, str]:
    """Write every DATA before any training, to detect invalid corpora early. Return error messages by run directory."""
    errors: dict[Path, str] = {}
    for run in {run.data_directory: run for run in runs if not run.data_directory.exists()}.values():
        logger.info("Preparing %s for %s.", run.data_directory, run.variant)
        try:
            _write_held_out_sets(run)
            run.prepare_job.write_data(run.data_directory)
        except UserError as error:
            errors[run.data_directory] = str(error)
            logger.warning("%s failed: %s", run.variant, error)
    return {run.directory: errors[run.data_directory] for run in runs if run.data_directory in errors}


def _write_held_out_sets(run: Run) -> None:
    if run.held_out and not run.held_out[1].exists():
        job, directory = run.held_out
        with write_atomically(directory) as temporary_directory:
            job.write_data(temporary_directory / "data")
            for name in (f"{split}.{language}" for split in EVALUATION_SPLITS for language in (job.source, job.target)):
                (temporary_directory / "data" / name).rename(temporary_directory / name)
            shutil.rmtree(temporary_directory / "data")


def _read_evaluation_sets(run: Run) -> EvaluationSets:
    _write_held_out_sets(run)
    return {split: list(run.prepare_job.read_pairs(split)) for split in EVALUATION_SPLITS}


def _execute_runs(
    runs: list[Run], evaluation_sets: dict[str, EvaluationSets], pool: WorkerPool, jobs: int
) -> dict[Path, str]:
    """Execute `runs`, `jobs` at a time. Return error messages by run directory."""

    def execute_run(run_number: int, run: Run) -> str | None:
        progress_prefix, log_path = f"[{run_number}/{len(runs)}]", run.directory / "log.txt"
        label, start_time = f"{progress_prefix} {run.variant}, seed {run.seed}", time.monotonic()
        logger.info("%s: training in %s", label, run.directory)
        run.directory.mkdir(parents=True, exist_ok=True)
        message = pool.run(
            train_and_translate,
            log_path,
            data_directory=run.data_directory,
            run_directory=run.directory,
            settings=run.settings,
            sources={
                split: [pair[0] for pair in pairs] for split, pairs in evaluation_sets[run.evaluation_key].items()
            },
            thread_count=pool.thread_count,
            progress_prefix=progress_prefix,
        )
        if message is None:
            logger.info("%s: done in %.0f s.", label, time.monotonic() - start_time)
        elif not pool.is_closed:
            logger.warning("%s failed: %s", label, message)
        return message and f"{message} See {log_path}."

    with ThreadPoolExecutor(jobs) as executor:
        try:
            messages = list(executor.map(execute_run, range(1, len(runs) + 1), runs))
        except BaseException:
            logger.info("Stopping. Run the same command to resume.")
            executor.shutdown(wait=False, cancel_futures=True)
            pool.close()
            raise
    return {run.directory: message for run, message in zip(runs, messages, strict=True) if message}
