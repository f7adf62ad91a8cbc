"""A quarter of MASSIVE, for the benchmarks of low-resource methods."""

import argparse
from pathlib import Path

from benchmarks.harness import FAIRSEQ_INDIC, measure_command
from benchmarks.parallel_data import read_split
from fairseq_indic.formats.model_directory import MODEL_FORMAT, ModelManifest


def write_quarter(arguments: argparse.Namespace, language: str) -> None:
    """Write every fourth training line to WORK/real.LANGUAGE, and the rest to WORK/mono.LANGUAGE."""
    lines = read_split(arguments.data, "massive", "train", language)
    arguments.work.mkdir(parents=True, exist_ok=True)
    for name, selected_lines in (
        ("real", lines[::4]),
        ("mono", [line for index, line in enumerate(lines) if index % 4]),
    ):
        (arguments.work / f"{name}.{language}").write_text("\n".join([*selected_lines, ""]), encoding="utf-8")


def train_or_reuse_model(
    arguments: argparse.Namespace, name: str, direction: str, corpora: list[str], *flags: object
) -> Path:
    """Return WORK/NAME, after training it on `corpora` in WORK unless it is already a finished MODEL."""
    model, data, massive = arguments.work / name, arguments.work / f"{name}.data", arguments.data / "massive"
    if not (MODEL_FORMAT.matches_directory(model) and ModelManifest.load(model).engine):
        source, target = direction.split("-")
        split_flags = [argument for corpus in corpora for argument in ("--train", arguments.work / corpus)]
        split_flags += ["--valid", massive / "dev", "--test", massive / "test"]
        measure_command([*FAIRSEQ_INDIC, "prepare", "-s", source, "-t", target, *split_flags, "--out", data, "--force"])
        measure_command([*FAIRSEQ_INDIC, "train", data, "--out", model, "--force", *flags])
    return model
