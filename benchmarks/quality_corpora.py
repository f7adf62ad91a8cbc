"""The corpora of the quality benchmark. Those without published splits are divided here, in a fixed way."""

import random
from collections.abc import Sequence
from pathlib import Path

from benchmarks.parallel_data import read_split

GENERAL_CORPORA = (
    *("open/aquifer.en-hi", "open/courses.en-hi", "open/tatoeba.en-hi", "massive/train"),
    *("libreoffice/train.en-hi", "stories/pages.en-hi", "lexicons/gatitos.en-hi.tsv"),
)
CORPUS_NAMES = ("massive", "bible", "general", "aquifer", "stories", "joshua")


def write_splits(data: Path, work: Path, corpus: str, target: str) -> dict[str, list[Path]]:
    """Return the corpora for `prepare`'s --train, --valid and --test, and write those that `data` lacks to `work`."""
    if corpus in ("massive", "bible"):
        return {
            flag: [data / corpus / split] for flag, split in (("train", "train"), ("valid", "dev"), ("test", "test"))
        }
    sides, splits = _divide_corpus(data, corpus, target)
    for split, indices in splits.items():
        for language, lines in sides.items():
            text = "".join(f"{lines[index]}\n" for index in indices)
            (work / f"{corpus}-{split}.{language}").write_text(text, encoding="utf-8")
    return {"train": [data / name for name in GENERAL_CORPORA]} | {
        split: [work / f"{corpus}-{split}"] for split in splits
    }


def _divide_corpus(data: Path, corpus: str, target: str) -> tuple[dict[str, list[str]], dict[str, Sequence[int]]]:
    """Return the lines of each language, and the indices of each split."""

    def read_sides(directory: str, stem: str) -> dict[str, list[str]]:
        return {language: read_split(data, directory, stem, language) for language in ("en", target)}

    if corpus == "general":  # FLORES's even lines, counted from 1, are for validation
        sides = read_sides("flores", "dev")
        return sides, {"valid": range(1, len(sides["en"]), 2), "test": range(0, len(sides["en"]), 2)}
    if corpus == "aquifer":
        sides = read_sides("open", f"aquifer.en-{target}")
        indices = list(range(len(sides["en"])))
        random.Random(0).shuffle(indices)
        return sides, {"valid": indices[:400], "test": indices[400:900], "train": indices[900:3400]}
    if corpus == "joshua":  # the first crowd translation, where there is one
        stem = f"dev.{target}-en"
        sides = {"en": read_split(data, "joshua", stem, "en.0"), target: read_split(data, "joshua", stem, target)}
        indices = [index for index, line in enumerate(sides["en"]) if line.strip()]
        return sides, {"valid": indices[:100], "test": indices[100:200], "train": indices[200:]}
    story_ids = read_split(data, "stories", f"pages.en-{target}", "ids")
    stories = sorted(set(story_ids))
    random.Random(0).shuffle(stories)
    count = len(stories) // 14
    groups = {"valid": stories[:count], "test": stories[count : 2 * count], "train": stories[2 * count :]}
    splits = {split: [i for i, story in enumerate(story_ids) if story in group] for split, group in groups.items()}
    return read_sides("stories", f"pages.en-{target}"), dict(splits)
