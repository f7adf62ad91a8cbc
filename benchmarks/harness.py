"""Shared benchmark utilities: timing a command, and publishing results as JSON and as a table in the docs."""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FAIRSEQ_INDIC = [sys.executable, "-m", "fairseq_indic"]


@dataclass(frozen=True)
class Measurement:
    wall_seconds: float
    cpu_seconds: float  # user and system, child processes included
    peak_megabytes: float  # of the largest process
    output: str  # standard output
    log: str  # standard error


def measure_command(command: Sequence[object], environment: Mapping[str, str] | None = None) -> Measurement:
    """Run `command` with the additional `environment` variables, and exit if it fails."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=log, env={**os.environ, **(environment or {})}
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall_seconds = time.perf_counter() - start
        output.seek(0)
        log.seek(0)
        if status:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{log.read().decode()[-4000:]}")
        return Measurement(
            wall_seconds,
            usage.ru_utime + usage.ru_stime,
            usage.ru_maxrss / 1024,
            output.read().decode(),
            log.read().decode(errors="replace"),
        )


def _read_cpuinfo() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.read_text() if cpuinfo.exists() else ""


def has_bf16() -> bool:
    return "bf16" in _read_cpuinfo()


def describe_processor() -> str:
    name = re.search(r"model name\s*: (.*)", _read_cpuinfo())
    return f"{name[1] if name else platform.processor()} {'with' if has_bf16() else 'without'} bf16"


def publish_results(name: str, rows: Sequence[Mapping[str, object]], hardware: str | None = None) -> None:
    """Write results/NAME.json, and put the table between `<!-- NAME -->` and `<!-- /NAME -->` in the docs."""
    hardware = hardware or describe_processor()
    results_directory = ROOT / "benchmarks" / "results"
    results_directory.mkdir(exist_ok=True)
    record = json.dumps({"hardware": hardware, "rows": rows}, ensure_ascii=False, indent=1)
    (results_directory / f"{name}.json").write_text(record + "\n", encoding="utf-8")

    columns = list(rows[0])
    cells = [columns, ["---"] * len(columns), *([_format_cell(row[column]) for column in columns] for row in rows)]
    table = "".join(f"| {' | '.join(line)} |\n" for line in cells) + f"\nMeasured on: {hardware}.\n"
    print(table)
    table_pattern = re.compile(f"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
    for page in (ROOT / "docs").glob("*.md"):
        text, match_count = table_pattern.subn(
            lambda match: match[1] + table + match[2], page.read_text(encoding="utf-8")
        )
        if match_count:
            page.write_text(text, encoding="utf-8")


def _format_cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int | float) else str(value)
