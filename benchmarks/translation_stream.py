"""Latency of the first output line of `translate`, and its peak memory by input size.

python -m benchmarks.translation_stream DATA_DIRECTORY/massive/train.en MODEL [LINES]

The lines are nearly all distinct: each joins the start of one sentence to the end of another.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from benchmarks.harness import FAIRSEQ_INDIC, measure_command, publish_results
from fairseq_indic.io.files import read_lines


def write_lines(path: Path, sentences: list[list[str]], line_count: int) -> None:
    rng = Random(1)
    with path.open("w", encoding="utf-8") as file:
        for _ in range(line_count):
            first, second = rng.choices(sentences, k=2)
            print(*first[: len(first) // 2 + 1], *second[len(second) // 2 :], file=file)


def measure_first_line_latency(command: list[str]) -> float:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        if not (process.stdout and process.stdout.readline()):
            sys.exit(f"{' '.join(command)} wrote nothing.")
        seconds = time.perf_counter() - start
        process.kill()
    return seconds


def main(corpus: Path, model: str, max_line_count: int) -> None:
    sentences = [line.split() for line in read_lines(corpus)]
    rows = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        source, output = Path(temporary_directory) / "source", Path(temporary_directory) / "output"
        command = [*FAIRSEQ_INDIC, "translate", model, "-i", str(source)]
        for line_count in (1, max_line_count // 5, max_line_count):
            write_lines(source, sentences, line_count)
            latency = measure_first_line_latency(command)
            run = measure_command([*command, "-o", output])
            if sum(1 for _ in read_lines(output)) != line_count:
                sys.exit(f"The translation of {line_count} lines has a different line count.")
            rows.append(
                {
                    "Lines": line_count,
                    "First translation, s": round(latency, 2),
                    "Whole run, s": round(run.wall_seconds, 1),
                    "Cores busy": round(run.cpu_seconds / run.wall_seconds, 1),
                    "Peak memory, MB": round(run.peak_megabytes),
                }
            )
    publish_results("translation-stream", rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]) if len(sys.argv) > 3 else 1_000_000)
