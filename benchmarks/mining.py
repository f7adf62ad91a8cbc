"""Precision and recall of `mine` beside NLTK's Gale-Church aligner, its scaling, and training on its output.

python -m benchmarks.mining DATA_DIRECTORY [--model MODEL] [--only accuracy|scale|training]
"""

import argparse
import json
import random
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import FAIRSEQ_INDIC, Measurement, measure_command, publish_results
from benchmarks.parallel_data import read_split
from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.sentences import split_sentences

DELETION_RATE = 0.1  # on each side
MERGE_RATE = 0.03  # on each side
CORPORA = (("flores", "dev", "hi"), ("flores", "dev", "ta"), ("bible", "test", "hi"), ("bible", "test", "ml"))

type Bead = tuple[tuple[int, ...], tuple[int, ...]]  # 1-based source and target sentence numbers


@dataclass(frozen=True)
class Books:
    language: str
    sides: tuple[list[str], list[str]]
    beads: set[Bead]


def read_sentence_pairs(data: Path, corpus: str, split: str, language: str, limit: int) -> list[tuple[str, str]]:
    """Return the first `limit` pairs that are one sentence a side, so that the true alignment is known."""
    pairs = []
    for pair in zip(*(read_split(data, corpus, split, code) for code in ("en", language)), strict=True):
        source, target = map(normalize, pair)
        if len(split_sentences(source)) == len(split_sentences(target)) == 1:
            pairs.append((source, target))
            if len(pairs) == limit:
                break
    return pairs


def create_books(pairs: list[tuple[str, str]], language: str) -> Books:
    """Delete sentences, and join pairs of sentences, independently on each side."""
    generator, books, pending = random.Random(1), Books(language, ([], []), set()), pairs[::-1]
    while pending:
        sides = [[text] for text in pending.pop()]
        if pending and generator.random() < 2 * MERGE_RATE:
            sides = [[*texts, text] for texts, text in zip(sides, pending.pop(), strict=True)]
            texts = generator.choice(sides)
            if len(split_sentences(joined := f"{texts[0].rstrip('.।?!')}, {texts[1]}")) == 1:
                texts[:] = [joined]
        numbers = []
        for book, texts in zip(books.sides, sides, strict=True):
            kept = texts if generator.random() >= DELETION_RATE else []
            numbers.append(tuple(range(len(book) + 1, len(book) + len(kept) + 1)))
            book += kept
        if all(numbers):
            is_parallel = len(numbers[0]) == len(numbers[1])
            books.beads.update([((i,), (j,)) for i, j in zip(*numbers, strict=True)] if is_parallel else [(*numbers,)])
    return books


def run_mine(books: Books, directory: Path, *flags: object) -> tuple[set[Bead], Measurement]:
    paths = [directory / f"book.{code}" for code in ("en", books.language)]
    for path, sentences in zip(paths, books.sides, strict=True):
        path.write_text("\n".join(sentences), encoding="utf-8")
    command = [*FAIRSEQ_INDIC, "mine", "-s", "en", "-t", books.language, *paths, "--out", directory / "mined"]
    measurement = measure_command([*command, "--force", *flags])
    rows = [line.split("\t") for line in (directory / "mined.scores.tsv").read_text("utf-8").splitlines()[1:]]
    return {(tuple(map(int, row[2].split())), tuple(map(int, row[4].split()))) for row in rows}, measurement


def run_gale_church(books: Books) -> set[Bead]:
    """Run NLTK's aligner, with the books' own ratio of lengths."""
    from nltk.translate import gale_church

    lengths = [list(map(len, side)) for side in books.sides]

    class Parameters(gale_church.LanguageIndependent):
        AVERAGE_CHARACTERS = sum(lengths[1]) / sum(lengths[0])

    groups: list[tuple[set[int], set[int]]] = []
    for i, j in sorted(gale_church.align_blocks(*lengths, Parameters)):
        if not groups or not (i + 1 in groups[-1][0] or j + 1 in groups[-1][1]):
            groups.append((set(), set()))
        groups[-1][0].add(i + 1)
        groups[-1][1].add(j + 1)
    return {(tuple(sorted(sources)), tuple(sorted(targets))) for sources, targets in groups}


def score_beads(beads: set[Bead], books: Books) -> dict[str, object]:
    correct = len(beads & books.beads)
    return {
        "Precision": round(100 * correct / max(len(beads), 1), 1),
        "Recall": round(100 * correct / len(books.beads), 1),
        "Errors": len(beads ^ books.beads),
    }


def measure_accuracy(data: Path, directory: Path, model: Path | None) -> None:
    rows = []
    for corpus, split, language in CORPORA:
        books = create_books(read_sentence_pairs(data, corpus, split, language, 600), language)
        start = time.process_time()
        results = {"Gale-Church": (run_gale_church(books), time.process_time() - start)}
        for name, flags in (("`mine`", []), ("`mine --model`", ["--model", model]))[
            : 1 + (language == "hi" and bool(model))
        ]:
            beads, measurement = run_mine(books, directory, *flags)
            results[name] = beads, measurement.cpu_seconds
        for name, (beads, seconds) in results.items():
            text = f"{corpus} en-{language}, {len(books.beads)} pairs"
            rows.append({"Text": text, "Aligner": name, **score_beads(beads, books), "CPU s": round(seconds, 1)})
    publish_results("mining", rows)


def measure_scale(data: Path, directory: Path) -> None:
    rows, pairs = [], read_sentence_pairs(data, "open", "aquifer.en-hi", "hi", 34_500)
    for count in (len(pairs) // 10, len(pairs)):
        books = create_books(pairs[:count], "hi")
        beads, measurement = run_mine(books, directory)
        costs = {"CPU s": round(measurement.cpu_seconds, 1), "Peak MB": round(measurement.peak_megabytes)}
        rows.append({"Sentences a side": len(books.sides[0]), **score_beads(beads, books), **costs})
    publish_results("mining-scale", rows)


def measure_training(data: Path, directory: Path) -> None:
    books, rows = create_books(read_sentence_pairs(data, "bible", "train", "hi", 6000), "hi"), []
    run_mine(books, directory)
    for index, code in enumerate(("en", "hi")):
        lines = (" ".join(books.sides[index][number - 1] for number in bead[index]) for bead in sorted(books.beads))
        (directory / f"true.{code}").write_text("\n".join(lines), encoding="utf-8")
    for name in ("true", "mined"):
        prepared, model, output = (directory / f"{name}-{suffix}" for suffix in ("data", "model", "output"))
        corpora = ["--train", directory / name, "--valid", data / "bible/dev", "--test", data / "bible/test"]
        measure_command([*FAIRSEQ_INDIC, "prepare", "-s", "en", "-t", "hi", *corpora, "--out", prepared])
        measure_command([*FAIRSEQ_INDIC, "train", prepared, "--out", model, "--preset", "bayes"])
        measure_command([*FAIRSEQ_INDIC, "translate", model, "-i", prepared / "test.en", "-o", output])
        result = measure_command([*FAIRSEQ_INDIC, "score", "-t", "hi", "--ref", prepared / "test.hi", output, "--json"])
        rows.append({"Training pairs": name, "Test chrF++": round(json.loads(result.output)[0]["chrf++"], 1)})
    publish_results("mining-training", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, help="an English-Hindi MODEL")
    parser.add_argument("--only", choices=("accuracy", "scale", "training"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if arguments.only in (None, "accuracy"):
            measure_accuracy(arguments.data, Path(name), arguments.model)
        if arguments.only in (None, "scale"):
            measure_scale(arguments.data, Path(name))
        if arguments.only in (None, "training"):
            measure_training(arguments.data, Path(name))


if __name__ == "__main__":
    main()
