"""Publish the results of the papers' examples, after running their run.sh scripts in WORK_DIRECTORY.

python -m benchmarks.papers WORK_DIRECTORY
"""

import argparse
import csv
from pathlib import Path

from benchmarks.harness import describe_processor, publish_results
from fairseq_indic.evaluation.metrics import METRICS
from fairseq_indic.io.files import read_lines

EXPERIMENTS = (
    "replicas",
    "indtrl/shape",
    "indtrl/backtranslation",
    "indtrl/languages",
    "attention",
    "hindi-tamil/systems",
    "sun-tran",
)


def format_row(result: dict[str, str]) -> dict[str, object]:
    row: dict[str, object] = {"Variant": result["variant"], "Training pairs": int(result["pairs"])}
    for column in result:
        if metric := METRICS.get(column.removeprefix("test ")):
            digits = metric.decimals - 1
            deviation, p_value = result[f"{column} sd"], result[f"{column} p"]
            cell = f"{float(result[column]):.{digits}f}"
            cell += f" ± {float(deviation):.{digits}f}" if deviation else ""
            row[metric.label] = cell + (f" (p = {float(p_value):.3f})" if p_value else "")
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work_directory = parser.parse_args().work
    for name in EXPERIMENTS:
        if (path := work_directory / name / "results.csv").exists():
            rows = [format_row(result) for result in csv.DictReader(read_lines(path)) if result["pairs"]]
            publish_results(f"papers-{name.replace('/', '-')}", rows, describe_processor())


if __name__ == "__main__":
    main()
