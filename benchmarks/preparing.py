"""`prepare` and `clean` against peers: `python -m benchmarks.preparing DATA_DIRECTORY --opusfilter COMMAND`."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import FAIRSEQ_INDIC, Measurement, measure_command, publish_results
from fairseq_indic.io.files import read_lines
from fairseq_indic.pipeline.settings import compute_default_vocab_size


def make_corpus(data: Path, prefix: Path, pairs: int) -> None:
    """Run in a subprocess, because a child's peak memory starts from its parent's."""
    measure_command([sys.executable, "-m", "benchmarks.growing_corpus", data / "bible", prefix, pairs])


def run_command(command: str, corpus: Path, output_directory: Path, *options: str) -> Measurement:
    return measure_command(
        [*FAIRSEQ_INDIC, command, "-s", "en", "-t", "hi", "--train", corpus, "--out", output_directory, *options]
    )


def run_baseline(corpus: Path, directory: Path) -> list[Measurement]:
    words = sum(line.count(" ") + 1 for line in read_lines(corpus.with_suffix(".hi")))
    vocab_size = compute_default_vocab_size(words, "subword")
    subwords = directory / "subwords"
    options = ["-s", "en", "-t", "hi", "--trainpref", subwords, "--destdir", directory / "peer"]
    return [
        measure_command([sys.executable, "-m", "benchmarks.preparing_peer", corpus, subwords, vocab_size]),
        measure_command([sys.executable, "-m", "fairseq_cli.preprocess", *options]),
    ]


def run_opusfilter(command: str, corpus: Path, directory: Path) -> Measurement:
    """Use the fastest form of each filter: exact deduplication only, and no normalization."""
    filters = [
        {"LengthFilter": {"min_length": 1, "max_length": 250}},
        {"LengthRatioFilter": {"threshold": 3, "unit": "char"}},
        {"CharacterScoreFilter": {"scripts": ["Latin", "Devanagari"], "thresholds": [0.25, 0.25]}},
    ]
    raw, unique, kept = ([f"{name}.en", f"{name}.hi"] for name in (corpus, "unique", "kept"))
    steps = [
        {"type": "remove_duplicates", "parameters": {"inputs": raw, "outputs": unique}},
        {"type": "filter", "parameters": {"inputs": unique, "outputs": kept, "filters": filters}},
    ]
    configuration = directory / "opusfilter.yaml"
    configuration.write_text(
        json.dumps({"common": {"output_directory": str(directory / "opusfilter")}, "steps": steps})
    )
    return measure_command([command, configuration])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pairs", type=int, default=500_000)
    parser.add_argument("--opusfilter", default="opusfilter", help="its command, which may be in another environment")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        directory, corpus = Path(name), Path(name) / "corpus"
        make_corpus(arguments.data, corpus, arguments.pairs)
        opusfilter = run_opusfilter(arguments.opusfilter, corpus, directory)
        baseline = run_baseline(corpus, directory)
        make_corpus(arguments.data, directory / "small", 35_000)
        run_command(
            "prepare", directory / "small", directory / "warm", "--factors", "pos"
        )  # fills numba's on-disk cache
        prepare_runs = {
            factors: run_command("prepare", corpus, directory / factors, "--factors", factors)
            for factors in ("none", "pos", "morphology")
        }
        cleaning = run_command("clean", corpus, directory / "clean")

    def make_row(label: str, runs: list[Measurement], peer: list[Measurement]) -> dict[str, object]:
        seconds = sum(run.cpu_seconds for run in runs)
        return {
            f"{arguments.pairs:,} pairs": label,
            "CPU-seconds": round(seconds, 1),
            "Pairs a CPU-second": round(arguments.pairs / seconds),
            "Times the peer": round(sum(run.cpu_seconds for run in peer) / seconds, 1),
            "Peak MB": round(max(run.peak_megabytes for run in runs)),
        }

    rows = [
        make_row("sacremoses + indic-nlp + SentencePiece + `fairseq-preprocess`", baseline, baseline),
        *(make_row(f"`prepare --factors {factors}`", [run], baseline) for factors, run in prepare_runs.items()),
        make_row("OpusFilter", [opusfilter], [opusfilter]),
        make_row("`clean`", [cleaning], [opusfilter]),
    ]
    publish_results("preparing", rows)


if __name__ == "__main__":
    main()
