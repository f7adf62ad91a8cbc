"""Evenly spaced samples of DATA's cleaned text, for the steps that need words rather than token ids."""

import os
from collections import Counter
from itertools import islice
from pathlib import Path

from fairseq_indic.errors import UserError
from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.io.files import read_lines
from fairseq_indic.languages import Direction

type TextSample = tuple[list[str], list[str]]  # source sentences and their targets


def sample_text(corpus: DataDirectory, split: str, max_bytes: int) -> TextSample:
    """Sample about `max_bytes` of source text, synthetic pairs included, from DATA with one direction."""
    return next(iter(sample_directions(corpus, split, max_bytes, synthetic=True).values()), ([], []))


def sample_directions(
    corpus: DataDirectory, split: str, max_bytes: int, synthetic: bool
) -> dict[Direction, TextSample]:
    """Sample evenly spaced pairs of each direction. Returns no samples if DATA has no text for `split`.

    Args:
        corpus: The DATA directory.
        split: "train", "valid" or "test".
        max_bytes: Approximate limit on the source text, divided equally among the directions.
        synthetic: Include the synthetic pairs of directions that also have real pairs.
    """
    paths = [corpus.get_text_path(split, language) for language in (corpus.source_language, corpus.target_language)]
    partitions = corpus.get_partitions(split)
    if not partitions or not all(path.exists() for path in paths):
        return {}
    real_directions = {partition.direction for partition in partitions if not partition.synthetic}
    excluded = [partition for partition in partitions if partition.synthetic and partition.direction in real_directions]
    selected = [partition for partition in partitions if synthetic or partition not in excluded]
    pair_counts: Counter[Direction] = Counter()
    for partition in selected:
        pair_counts[partition.direction] += partition.pairs
    scaled_bytes, total_pairs = paths[0].stat().st_size * len(pair_counts), corpus.splits[split]

    samples: dict[Direction, TextSample] = {direction: ([], []) for direction in pair_counts}
    for side, path in enumerate(paths):
        lines, line_count = enumerate(read_lines(path), 1), 0
        for partition in partitions:
            stride = 1 + scaled_bytes * pair_counts[partition.direction] // (total_pairs * max_bytes)
            is_selected = partition in selected
            for index, (line_count, line) in enumerate(islice(lines, partition.pairs)):  # noqa: B007
                if is_selected and index % stride == 0:
                    samples[partition.direction][side].append(line)
        if line_count != total_pairs or next(lines, None) or not _ends_with_newline(path):
            raise UserError(f"{path} was truncated or edited after `prepare` wrote it. Copy or prepare DATA again.")
    return samples


def _ends_with_newline(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() == b"\n"
