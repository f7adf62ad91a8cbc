"""Training metrics: progress output, history.jsonl in MODEL, and the HTML report of learning curves."""

import json
import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fairseq_indic.evaluation.charts import write_curves
from fairseq_indic.io.progress import ProgressBar

if TYPE_CHECKING:  # reading curves must not import torch
    from fairseq_indic.optim.budget_schedule import Budget
    from fairseq_indic.training.stage import Stage

HISTORY_FILE, REPORT_FILE = "history.jsonl", "report.html"
_CURVE_LABELS = {
    "accuracy": "Token accuracy",
    "ppl": "Perplexity",
    "nll_loss": "Cross-entropy (bits)",
    "chrf": "chrF++",
}
RECORDED_METRICS = (*_CURVE_LABELS, "reward", "wps")
_METRIC_FORMATS = {
    "chrf": "chrF++ {:.1f}",
    "reward": "reward {:.1f}",
    "accuracy": "accuracy {:.1f}%",
    "ppl": "perplexity {:.1f}",
    "wps": "{:,.0f} tokens/s",
}


@dataclass(frozen=True)
class MetricsEvent:
    """The metrics of one log interval or one validation."""

    split: Literal["train", "valid"]
    update: int  # counted over all stages
    metrics: dict[str, float]  # keys from RECORDED_METRICS and, in training, "epoch": the fractional number completed
    text: str  # one-line summary


type MetricsCallback = Callable[[MetricsEvent], None]


class MetricsReporter(logging.Handler):
    """Records a stage's metrics and displays its progress. As a log handler, it prints warnings above the bar.

    Args:
        stage: The running stage. Every event is appended to history.jsonl in its model directory.
        budget: The stage's limits, for the estimate of the remaining time.
        on_metrics: Called with every event.
    """

    def __init__(self, stage: "Stage", budget: "Budget", on_metrics: MetricsCallback | None) -> None:
        super().__init__(logging.WARNING)
        self._path, self._budget, self._on_metrics = stage.model_directory / HISTORY_FILE, budget, on_metrics
        self._start_time, self._update_offset = time.monotonic() - stage.elapsed_seconds, stage.update_offset
        self._progress_bar = ProgressBar(1 if any(budget) else None, log_interval=30)
        self._progress_bar.start()

    def close(self) -> None:
        self._progress_bar.close()
        super().close()

    def emit(self, record: logging.LogRecord) -> None:
        self._progress_bar.print_line(record.getMessage())

    def report_training(self, stage_update: int, epoch: int, epoch_fraction: float, metrics: dict[str, float]) -> None:
        """Record a log interval. `epoch` is 1-based, and `epoch_fraction` is the completed part of it."""
        update, elapsed_seconds = self._update_offset + stage_update, time.monotonic() - self._start_time
        epochs = epoch - 1 + epoch_fraction
        fraction = min(1, self._budget.compute_fraction_used(stage_update, epochs, elapsed_seconds))
        remaining = "until validation stops improving"
        if fraction:
            remaining = f"{_format_duration(elapsed_seconds * (1 / fraction - 1))} left"
        text = f"Update {update:,}, epoch {epoch}: {_format_metrics(metrics, 'reward', 'ppl', 'wps')}, {remaining}"
        self._record_event(MetricsEvent("train", update, {**metrics, "epoch": round(epochs, 4)}, text))
        self._progress_bar.set_status(fraction, text)

    def report_validation(self, stage_update: int, metrics: dict[str, float]) -> None:
        update = self._update_offset + stage_update
        text = f"Update {update:,}, validation: {_format_metrics(metrics, 'chrf', 'accuracy', 'ppl')}"
        self._record_event(MetricsEvent("valid", update, metrics, text))
        self._progress_bar.print_line(text)

    def _record_event(self, event: MetricsEvent) -> None:
        finite_metrics = {name: value for name, value in event.metrics.items() if math.isfinite(value)}
        with self._path.open("a", encoding="utf-8") as file:
            print(json.dumps({"split": event.split, "update": event.update, **finite_metrics}), file=file)
        if self._on_metrics:
            self._on_metrics(event)


def _format_metrics(metrics: Mapping[str, float], *names: str) -> str:
    return ", ".join(_METRIC_FORMATS[name].format(metrics[name]) for name in names if name in metrics)


def _format_duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def read_history(model_directory: Path) -> list[dict[str, Any]]:
    """Return the entries of history.jsonl in update order. Of updates repeated after a kill, the last entry is used."""
    entries, path = {}, model_directory / HISTORY_FILE
    for line in path.read_text(encoding="utf-8").splitlines() if path.exists() else ():
        if line.startswith("{") and line.endswith("}") and line.count("{") == 1:  # a kill may truncate a line
            entry = json.loads(line)
            entries[entry["update"], entry["split"]] = entry
    return [entries[key] for key in sorted(entries)]


def read_curves(model_directory: Path, split: str) -> dict[str, list[tuple[float, float]]]:
    """Return the (update, value) points of each metric of `split`, keyed by the metric's label."""
    entries = [entry for entry in read_history(model_directory) if entry["split"] == split]
    curves = {
        label: [(entry["update"], entry[name]) for entry in entries if name in entry]
        for name, label in _CURVE_LABELS.items()
    }
    return {label: points for label, points in curves.items() if points}


def write_training_report(model_directory: Path, title: str) -> None:
    """Write the learning curves in history.jsonl to report.html."""
    curves = {"Training": read_curves(model_directory, "train"), "Validation": read_curves(model_directory, "valid")}
    write_curves(model_directory / REPORT_FILE, title, curves)
