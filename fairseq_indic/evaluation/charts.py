"""Bar and line charts, and the self-contained HTML pages that render them as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import jinja2

from fairseq_indic import __version__
from fairseq_indic.io.atomic import open_output

type Point = tuple[float, float]
_MAX_TICK_INTERVALS = 5
_MAX_LINEAR_RATIO = 100  # an axis is logarithmic if max / min exceeds this


@dataclass(frozen=True)
class Axis:
    """The tick values and the scale of one axis."""

    ticks: list[float]
    logarithmic: bool = False

    @classmethod
    def from_values(cls, values: Sequence[float], allow_logarithmic: bool = False) -> Self:
        """Choose round ticks that cover `values`."""
        low, high = min(values), max(values)
        if allow_logarithmic and low >= 1 and high > _MAX_LINEAR_RATIO * low:
            first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
            step = math.ceil((last - first) / _MAX_TICK_INTERVALS)
            return cls([10.0**power for power in range(first, last + step, step)], logarithmic=True)
        span = high - low or abs(high) or 1
        unit = 10.0 ** math.floor(math.log10(span / _MAX_TICK_INTERVALS))
        tick_step = next(unit * factor for factor in (1, 2, 5, 10, 20) if span / (unit * factor) <= _MAX_TICK_INTERVALS)
        first = math.floor(low / tick_step)
        return cls([tick_step * tick for tick in range(first, max(math.ceil(high / tick_step), first + 1) + 1)])

    def normalize_value(self, value: float) -> float:
        """Map `value` to [0, 1], from the first tick to the last."""
        low, scaled_value, high = map(math.log if self.logarithmic else float, (self.ticks[0], value, self.ticks[-1]))
        return (scaled_value - low) / (high - low)


@dataclass(frozen=True)
class BarChart:
    """Grouped bars: one group per category, and one bar per system."""

    title: str
    x_label: str
    categories: Sequence[str]
    values: Sequence[Sequence[float]]  # [system][category]

    @property
    def y_axis(self) -> Axis:
        return Axis.from_values([0, *(value for row in self.values for value in row)])


@dataclass(frozen=True)
class LineChart:
    """Overlaid lines on shared axes."""

    title: str
    x_label: str
    lines: Sequence[Sequence[Point]]  # one per run; may be empty

    @property
    def x_axis(self) -> Axis:
        return Axis.from_values([0, *(x for line in self.lines for x, _ in line)])

    @property
    def y_axis(self) -> Axis:
        return Axis.from_values([y for line in self.lines for _, y in line], allow_logarithmic=True)


def write_curves(
    path: Path,
    title: str,
    runs: Mapping[str, Mapping[str, Sequence[Point]]],
    table: Sequence[Mapping[str, object]] = (),
    x_label: str = "Updates",
    notes: Sequence[str] = (),
) -> None:
    """Write an HTML page with a table and one line chart per series name, in which the runs are overlaid.

    Args:
        path: The output path.
        title: The page title.
        runs: The (x, y) points by run name and series name. Non-finite points are omitted.
        table: One mapping from column name to value per row.
        x_label: The label of every x axis.
        notes: The footnotes of the table.
    """
    charts = []
    for name in dict.fromkeys(name for series in runs.values() for name in series):
        lines = [
            [point for point in series.get(name, ()) if all(map(math.isfinite, point))] for series in runs.values()
        ]
        if any(lines):
            charts.append(LineChart(name, x_label, lines))
    columns = list(dict.fromkeys(column for row in table for column in row))
    rows = [[_format_value(row.get(column)) for column in columns] for row in table]
    context = {"names": list(runs), "charts": charts, "columns": columns, "rows": rows, "notes": notes}
    write_page(path, "curves.html", title=title, **context)


def write_page(path: Path, template: str, **context: object) -> None:
    """Render the Jinja `template` with the variables in `context`, HTML-escaped, and write it to `path`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("resources")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _format_value
    page = environment.get_template(template).render(version=__version__, **context)
    with open_output(path) as file:
        file.write(page.encode(errors="replace"))


def _format_value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.4g}"
    return "" if value is None else str(value)
