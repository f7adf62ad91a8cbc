"""Time and memory of `prepare` as the corpus grows: `python -m benchmarks.preparing_scale DATA_DIRECTORY`.

Ten million pairs need 15 GB of free disk.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.harness import publish_results
from benchmarks.preparing import make_corpus, run_command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pairs", type=int, nargs="+", default=[1_000, 1_000_000, 10_000_000])
    parser.add_argument("--out", type=Path, help="keep the last DATA here")
    arguments = parser.parse_args()

    rows = []
    for pairs in arguments.pairs:
        with tempfile.TemporaryDirectory() as name:
            corpus = Path(name) / "corpus"
            make_corpus(arguments.data, corpus, pairs)
            run = run_command("prepare", corpus, arguments.out or Path(name) / "data", "--force")
        rows.append(
            {
                "Pairs": pairs,
                "CPU-seconds": round(run.cpu_seconds, 1),
                "Pairs a CPU-second": round(pairs / run.cpu_seconds),
                "Peak MB": round(run.peak_megabytes),
            }
        )
    publish_results("preparing_scale", rows)


if __name__ == "__main__":
    main()
