"""Formatting a comparison as text, JSON records or TSV."""

import csv
import io
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from fairseq_indic.evaluation.comparison import Comparison, System
from fairseq_indic.evaluation.human_scores import Correlation
from fairseq_indic.evaluation.scores import BOOTSTRAP_SEED, RESAMPLE_COUNT, SIGNIFICANCE_LEVEL
from fairseq_indic.io.tables import escape_formula


def format_comparison(comparison: Comparison) -> str:
    """Return the default output of `score`: each system's scores, and then the footnotes."""
    blocks = ["\n".join([system.name, *_format_scores(system)]) for system in comparison.systems]
    return "\n\n".join([*blocks, "\n".join(format_footnotes(comparison))])


def format_footnotes(comparison: Comparison) -> Iterator[str]:
    """Yield the signatures and the bootstrap parameters."""
    baseline = comparison.systems[0]
    yield from (score.signature for score in baseline.scores.values())
    if baseline.uncertainty:
        yield f"95% intervals from {RESAMPLE_COUNT:,} bootstrap resamples of the sentences, seed {BOOTSTRAP_SEED}."
    if len(comparison.systems) > 1:
        yield f"p: paired bootstrap test against {baseline.name}; * marks p < {SIGNIFICANCE_LEVEL}."


def format_correlation(correlation: Correlation) -> str:
    """Return both coefficients and the item count."""
    items = f"{correlation.count:,} {correlation.level}s"
    if correlation.pearson is None:
        return f"no correlation is defined over {items}"
    return f"Pearson {correlation.pearson:.3f}, Kendall {correlation.kendall:.3f} over {items}"


def format_p_value(p_value: float) -> str:
    """Return `p_value`, with an asterisk if it is significant."""
    return f"p = {p_value:.3f}{'*' if p_value < SIGNIFICANCE_LEVEL else ''}"


def _format_scores(system: System) -> Iterator[str]:
    label_width = max(len(score.metric.label) for score in system.scores.values())
    for name, score in system.scores.items():
        format_value = score.metric.format_value
        cells = [f"  {score.metric.label:<{label_width}}", f"{format_value(score.value):>6}"]
        if result := system.uncertainty.get(name):
            cells.append(f"[{format_value(result.low):>6}, {format_value(result.high):>6}]")
            if result.p_value is not None:
                cells.append(f"{format_p_value(result.p_value):<10}")
        if name in system.correlation:
            cells.append(format_correlation(system.correlation[name]))
        yield "  ".join(cells).rstrip()


def build_json_records(comparison: Comparison, level: str | None = None) -> list[dict[str, Any]]:
    """Return one record of unrounded scores per system. A `level` adds the scores of each sentence or document."""
    records = []
    for system in comparison.systems:
        record: dict[str, Any] = {"system": system.name} | {name: score.value for name, score in system.scores.items()}
        record["signatures"] = {name: score.signature for name, score in system.scores.items()}
        if system.uncertainty:
            record["uncertainty"] = {name: asdict(result) for name, result in system.uncertainty.items()}
        if system.correlation:
            record["correlation"] = {name: asdict(result) for name, result in system.correlation.items()}
        if level:
            record[f"{level}s"] = list(build_level_rows(comparison, system, level))
        records.append(record)
    return records


def build_level_rows(comparison: Comparison, system: System, level: str) -> Iterator[dict[str, Any]]:
    """Yield the scores of `system` for each item of `level`: `sentence` (numbered from 1) or `document`."""
    columns = {name: comparison.compute_level_scores(score, level).tolist() for name, score in system.scores.items()}
    items = comparison.documents if level == "document" else range(1, len(system.sentences) + 1)
    for item, *values in zip(items, *columns.values(), strict=True):
        yield {level: item} | dict(zip(columns, values, strict=True))


def format_tsv(comparison: Comparison, level: str) -> str:
    """Return a header and one row per system and item of `level`, `sentence` or `document`."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter="\t", lineterminator="\n")
    writer.writerow(["system", level, *comparison.systems[0].scores])
    for system in comparison.systems:
        for row in build_level_rows(comparison, system, level):
            labels = [escape_formula(str(label)) for label in (system.name, row[level])]
            writer.writerow(labels + [score.metric.format_value(row[name]) for name, score in system.scores.items()])
    return buffer.getvalue().removesuffix("\n")
