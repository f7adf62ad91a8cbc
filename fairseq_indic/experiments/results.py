"""Scoring finished runs, selecting the best variant on validation, and writing text, CSV, JSON and HTML results."""

import csv
import json
import logging
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from fairseq_indic.errors import UserError
from fairseq_indic.evaluation.charts import Point, write_curves
from fairseq_indic.evaluation.metrics import Metric
from fairseq_indic.evaluation.scores import SIGNIFICANCE_LEVEL, Score, Scorer, run_paired_bootstrap
from fairseq_indic.experiments.planning import EvaluationSets, Run
from fairseq_indic.experiments.spec import Spec, format_arguments, select_section
from fairseq_indic.experiments.worker import MODEL_DIRECTORY, RUN_RECORD_FILE
from fairseq_indic.io.atomic import write_atomically
from fairseq_indic.io.files import read_lines
from fairseq_indic.io.tables import escape_formula
from fairseq_indic.training.history import read_curves

logger = logging.getLogger(__name__)

_MAX_PLOTTED_VARIANTS = 14  # more lines are indistinguishable


@dataclass(frozen=True)
class RunResult:
    """The scores and the cost of a finished run."""

    run: Run
    scores: dict[str, dict[str, Score]]  # by split, then by metric name
    pair_count: int  # in the training set
    seconds: float | None  # training wall time; None for a resumed run


@dataclass
class VariantResult:
    """The results of one variant over all seeds."""

    name: str
    runs: list[Run] = field(default_factory=list)  # one per seed
    run_results: list[RunResult] = field(default_factory=list)  # of the finished runs
    failure: str | None = None
    is_best: bool = False
    baseline: str | None = None  # the first variant with the same test set
    p_values: dict[str, float | None] = field(default_factory=dict)  # by metric, against the baseline

    def get_scores(self, split: str, metric: str) -> list[float]:
        """Return each finished seed's score on `split` (`valid` or `test`) in the metric named `metric`."""
        return [result.scores[split][metric].value for result in self.run_results]

    def mean(self, split: str, metric: str) -> float:
        """Return the mean of `get_scores(split, metric)`."""
        return fmean(self.get_scores(split, metric))

    def compute_stdev(self, split: str, metric: str) -> float | None:
        """Return the sample standard deviation of `get_scores(split, metric)`, or None for fewer than two seeds."""
        return stdev(self.get_scores(split, metric)) if len(self.run_results) > 1 else None

    @property
    def status(self) -> str:
        """The value of the Status column."""
        finished_count = len(self.run_results)
        if self.failure or finished_count == len(self.runs):
            return "failed" if self.failure else "best" * self.is_best
        return f"{finished_count} of {len(self.runs)} seeds" if finished_count else "not run"

    @property
    def commands(self) -> list[str]:
        """The `prepare` and `train` commands that reproduce the first seed's model."""
        run = self.runs[0]
        fairseq_flags = ["--", *run.settings.fairseq_flags] if run.settings.fairseq_flags else []
        train_flags = [*format_arguments(select_section(run.options, "train")), "--seed", str(run.seed)]
        return [
            shlex.join(["fairseq-indic", "prepare", *format_arguments(run.prepare_job.options), "--out", "data"]),
            shlex.join(["fairseq-indic", "train", "data", "--out", "model", *train_flags, *fairseq_flags]),
        ]


@dataclass(frozen=True)
class ExperimentResults:
    """The results of every variant, in the order of the spec."""

    title: str
    metrics: list[Metric]
    variants: list[VariantResult]

    @property
    def best(self) -> list[VariantResult]:
        """The best variant on each validation set that has several finished variants."""
        return [variant for variant in self.variants if variant.is_best]

    @property
    def failures(self) -> dict[str, str]:
        """The error messages by variant name."""
        return {variant.name: variant.failure for variant in self.variants if variant.failure}


def collect_results(
    spec: Spec, runs: Sequence[Run], evaluation_sets: dict[str, EvaluationSets], errors: dict[Path, str]
) -> ExperimentResults:
    """Score the finished runs, and compare the variants that have the same evaluation sets.

    Args:
        spec: The experiment's spec.
        runs: All its runs.
        evaluation_sets: The sentence pairs by `Run.evaluation_key`.
        errors: The error messages by run directory.
    """
    variants = {variant.name: VariantResult(variant.name) for variant in spec.variants}
    for run in runs:
        variant = variants[run.variant]
        variant.runs.append(run)
        variant.failure = variant.failure or errors.get(run.directory)
        if run.is_finished:
            variant.run_results.append(_score_run(run, evaluation_sets[run.evaluation_key], spec.metrics))
    groups: dict[tuple[str, ...], list[VariantResult]] = {}
    for variant in variants.values():
        if len(variant.run_results) == len(variant.runs):
            groups.setdefault(tuple(run.evaluation_key for run in variant.runs), []).append(variant)
    for comparable_variants in groups.values():
        if len(comparable_variants) > 1:
            _compare_variants(comparable_variants, spec.metrics[0])
    return ExperimentResults(spec.title, spec.metrics, list(variants.values()))


def _score_run(run: Run, evaluation_sets: EvaluationSets, metrics: list[Metric]) -> RunResult:
    scores = {}
    for split, pairs in evaluation_sets.items():
        scorer = Scorer([[target for _, target in pairs]], run.prepare_job.target)
        path = run.directory / f"{split}.txt"
        if len(translations := list(read_lines(path))) != len(pairs):
            raise UserError(f"{path} is corrupt. Delete {RUN_RECORD_FILE} beside it, and run the same command again.")
        scores[split] = scorer.score(translations, [metric.name for metric in metrics])
    record = json.loads((run.directory / RUN_RECORD_FILE).read_bytes())
    return RunResult(run, scores, record["pairs"], record["seconds"])


def _rank_variants(variants: list[VariantResult], metric: Metric) -> list[VariantResult]:
    """Sort `variants` by mean validation score, best first."""
    return sorted(variants, key=lambda variant: variant.mean("valid", metric.name), reverse=not metric.lower_is_better)


def _compare_variants(variants: list[VariantResult], metric: Metric) -> None:
    _rank_variants(variants, metric)[0].is_best = True
    # With several seeds, the variance across seeds is more informative than resampling sentences.
    if len(variants[0].run_results) == 1:
        bootstrap_results = run_paired_bootstrap([variant.run_results[0].scores["test"] for variant in variants])
        for variant, results in zip(variants[1:], bootstrap_results[1:], strict=True):
            variant.baseline = variants[0].name
            variant.p_values = {name: result.p_value for name, result in results.items()}


def format_results(results: ExperimentResults) -> str:
    """Return the Markdown table of `results`, its footnotes, the commands of the best variants, and the failures."""
    rows = _build_table(results)
    widths = {column: max(len(column), *(len(row[column]) for row in rows)) for column in rows[0]}
    cells = [widths, ["-" * width for width in widths.values()], *(row.values() for row in rows)]
    table = [f"| {' | '.join(map(str.ljust, line, widths.values()))} |" for line in cells]
    blocks = [[results.title], table, list(_format_footnotes(results))]
    blocks += [[f"Best on validation: {variant.name}", *variant.commands] for variant in results.best]
    blocks += [[f"Failed: {name}. {message}"] for name, message in results.failures.items()]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _get_score_columns(results: ExperimentResults) -> list[tuple[str, Metric]]:
    return [("valid", results.metrics[0]), *(("test", metric) for metric in results.metrics)]


def _compute_mean_costs(variant: VariantResult) -> dict[str, int | None]:
    columns = {
        "Pairs": [float(result.pair_count) for result in variant.run_results],
        "Seconds": [result.seconds for result in variant.run_results if result.seconds is not None],
    }
    return {column: round(fmean(values)) if values else None for column, values in columns.items()}


def _build_table(results: ExperimentResults) -> list[dict[str, str]]:
    rows = []
    for variant in results.variants:
        row = {"Variant": variant.name}
        for split, metric in _get_score_columns(results):
            cell = metric.format_value(variant.mean(split, metric.name)) if variant.run_results else ""
            if (deviation := variant.compute_stdev(split, metric.name)) is not None:
                cell += f" ± {metric.format_value(deviation)}"
            if split == "test" and (variant.p_values.get(metric.name) or 1) < SIGNIFICANCE_LEVEL:
                cell += "*"
            row[f"{split.capitalize()} {metric.label}"] = cell
        costs = {name: "" if value is None else f"{value:,}" for name, value in _compute_mean_costs(variant).items()}
        rows.append(row | costs | {"Status": variant.status})
    return rows


def _format_footnotes(results: ExperimentResults) -> Iterator[str]:
    if (seed_count := len(results.variants[0].runs)) > 1:
        yield f"Mean ± standard deviation over {seed_count} seeds."
    if baselines := dict.fromkeys(variant.baseline for variant in results.variants if variant.baseline):
        yield f"* p < {SIGNIFICANCE_LEVEL} in a paired bootstrap test against {' or '.join(baselines)}."


def write_results(results: ExperimentResults, output_directory: Path) -> None:
    """Write results.json, results.csv, report.html and the symbolic links in variants/ to `output_directory`."""
    records = [_build_json_record(variant, output_directory) for variant in results.variants]
    with write_atomically(output_directory / "results.json") as path:
        path.write_text(json.dumps(records, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")
    rows = [_build_csv_row(variant, results) for variant in results.variants]
    csv_path = output_directory / "results.csv"
    with write_atomically(csv_path) as path, path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    curves, footnotes = _read_best_curves(results), list(_format_footnotes(results))
    write_curves(output_directory / "report.html", results.title, curves, _build_table(results), notes=footnotes)
    try:
        _link_variants(results, output_directory / "variants")
    except OSError as error:
        logger.warning("Cannot create links in %s (%s). results.json lists the directories.", output_directory, error)


def _build_csv_row(variant: VariantResult, results: ExperimentResults) -> dict[str, object]:
    row: dict[str, object] = {"variant": escape_formula(variant.name), "status": variant.status}
    for split, metric in _get_score_columns(results):
        mean = variant.mean(split, metric.name) if variant.run_results else None
        values = {"": mean, " sd": variant.compute_stdev(split, metric.name)}
        values |= {" p": variant.p_values.get(metric.name)} if split == "test" else {}
        row |= {f"{split} {metric.name}{suffix}": value and round(value, 4) for suffix, value in values.items()}
    costs = {column.lower(): value for column, value in _compute_mean_costs(variant).items()}
    return row | {"seeds": len(variant.run_results)} | costs


def _build_json_record(variant: VariantResult, output_directory: Path) -> dict[str, Any]:
    runs = [
        {
            "seed": result.run.seed,
            "folder": result.run.directory.relative_to(output_directory).as_posix(),
            "data": result.run.data_directory.relative_to(output_directory).as_posix(),
            "pairs": result.pair_count,
            "seconds": result.seconds,
            **{split: {name: score.value for name, score in scores.items()} for split, scores in result.scores.items()},
            "signatures": {name: score.signature for name, score in result.scores["test"].items()},
        }
        for result in variant.run_results
    ]
    comparison = {"baseline": variant.baseline, "p_values": variant.p_values}
    return {"variant": variant.name, "status": variant.status, **comparison, "runs": runs}


def _read_best_curves(results: ExperimentResults) -> dict[str, dict[str, list[Point]]]:
    """Return the learning curves of the `_MAX_PLOTTED_VARIANTS` best variants, in the order of the spec."""
    finished_variants = [variant for variant in results.variants if variant.run_results]
    best_variants = _rank_variants(finished_variants, results.metrics[0])[:_MAX_PLOTTED_VARIANTS]
    curves = {variant.name: _read_mean_curves(variant) for variant in best_variants}
    return {variant.name: curves[variant.name] for variant in finished_variants if curves.get(variant.name)}


def _read_mean_curves(variant: VariantResult) -> dict[str, list[Point]]:
    """Average each curve at each update, over the seeds that logged that update."""
    curves: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    for split, title in (("valid", "validation"), ("train", "training")):
        for result in variant.run_results:
            for metric_name, points in read_curves(result.run.directory / MODEL_DIRECTORY, split).items():
                for update, value in points:
                    curves[f"{metric_name}, {title}"][update].append(value)
    return {name: [(update, fmean(curve[update])) for update in sorted(curve)] for name, curve in curves.items()}


def _link_variants(results: ExperimentResults, link_directory: Path) -> None:
    """Link each finished run into `link_directory` by variant name, and its DATA into the run's directory."""
    link_directory.mkdir(exist_ok=True)
    for path in link_directory.iterdir():
        if path.is_symlink():
            path.unlink()
    for variant in results.variants:
        name = re.sub(r"""[\s\0/\\:,*?"<>|]+""", "_", variant.name).lstrip(".")[:60] or "_"
        for run in (result.run for result in variant.run_results):
            link = link_directory / (name if run is variant.runs[0] else f"{name}.seed{run.seed}")
            if os.path.lexists(link):  # two variant names are equal after sanitizing
                link = link.with_name(f"{link.name}.{run.directory.name}")
            for path, target in ((link, run.directory), (run.directory / "data", run.data_directory)):
                if not os.path.lexists(path):
                    path.symlink_to(os.path.relpath(target, path.parent), target_is_directory=True)
