"""Preparing, training and scoring through the command line, for the benchmarks that need models."""

import argparse
import os
from pathlib import Path

from benchmarks.harness import FAIRSEQ_INDIC, Measurement, describe_processor, measure_command
from benchmarks.parallel_data import read_split
from fairseq_indic import Translator
from fairseq_indic.evaluation.scores import corpus_score


def build_argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the directory that contains massive/, bible/ and flores/")
    parser.add_argument("work", type=Path, help="a directory for DATA and models, which are kept")
    return parser


def describe_hardware() -> str:
    core_count = len(os.sched_getaffinity(0))
    return f"{describe_processor()}, {core_count} core{'s' * (core_count > 1)}"


def prepare_data(arguments: argparse.Namespace, corpus: str, source: str, target: str, *flags: str) -> Path:
    directory = arguments.data / corpus
    data = arguments.work / "-".join([corpus, source, target, *flags[1::2]])
    splits = ["--train", directory / "train", "--valid", directory / "dev", "--test", directory / "test"]
    measure_command([*FAIRSEQ_INDIC, "prepare", "-s", source, "-t", target, *splits, "--out", data, "--force", *flags])
    return data


def train_model(data: Path, name: str, minutes: float, *flags: object) -> tuple[Path, Measurement]:
    model = data.with_name(f"{data.name}.{name}")
    command = [*FAIRSEQ_INDIC, "train", data, "--out", model, "--force", "--minutes", minutes, *flags]
    return model, measure_command(command)


def compute_score(translations: list[str], references: list[str], language: str, metric: str = "chrf++") -> float:
    return round(corpus_score(metric, translations, [references], language), 1)


def translate_and_score(translator: Translator, data: Path, corpus: str, split: str = "test") -> float:
    source, target = translator.source_language, translator.target_language
    translations = translator.translate(read_split(data, corpus, split, source))
    return compute_score(translations, read_split(data, corpus, split, target), target)
