"""Binarization of cleaned text into indexed datasets, and the token text that stock fairseq reads and writes."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import numpy as np

from fairseq_indic.errors import UserError
from fairseq_indic.formats.data_directory import CorpusPartition, DataDirectory
from fairseq_indic.formats.indexed_dataset import select_token_dtype, write_indexed_dataset
from fairseq_indic.io.files import ProgressCallback, read_blocks, split_into_blocks
from fairseq_indic.io.progress import track_progress
from fairseq_indic.languages import find_language
from fairseq_indic.pipeline.text_pipeline import TextPipeline

_BLOCK_CHARACTERS = 6_000_000  # encoding is per word type in a block, so larger blocks trade memory for speed


def read_partition_blocks(
    data: DataDirectory, split: str, side_name: str, on_progress: ProgressCallback
) -> Iterator[tuple[CorpusPartition, list[str]]]:
    """Yield the sentences of the text file SPLIT.SIDE_NAME in large blocks, none of which spans two partitions."""
    chunks = read_blocks(data.get_text_path(split, side_name), on_progress=on_progress)
    buffered_lines: list[str] = []

    def read_line_chunks(line_count: int) -> Iterator[list[str]]:
        nonlocal buffered_lines
        while line_count and (lines := buffered_lines or next(chunks, [])):
            lines, buffered_lines = lines[:line_count], lines[line_count:]
            line_count -= len(lines)
            yield lines

    for partition in data.get_partitions(split):
        partition_chunks = read_line_chunks(partition.pairs)
        for block in split_into_blocks(partition_chunks, _BLOCK_CHARACTERS, _count_characters):
            yield partition, list(chain.from_iterable(block))


def _count_characters(lines: list[str]) -> int:
    return sum(map(len, lines)) + len(lines)


def binarize_dataset(data: DataDirectory, pipeline: TextPipeline) -> None:
    """Encode each text file of `data` with `pipeline`, and write it as an indexed dataset."""
    sides = [(split, name) for split in data.splits for name in (data.source_language, data.target_language)]
    sides = [side for side in sides if data.get_text_path(*side).exists()]
    with track_progress("Encoding", sum(data.get_text_path(*side).stat().st_size for side in sides)) as advance:
        for split, side_name in sides:
            _binarize_side(data, pipeline, split, side_name, advance)


def _binarize_side(
    data: DataDirectory, pipeline: TextPipeline, split: str, side_name: str, on_progress: ProgressCallback
) -> None:
    is_source = side_name == data.source_language
    factors = pipeline.settings.factors if is_source else "none"
    vocab_size = len(pipeline.source_symbols if is_source else pipeline.target_symbols)
    dtype = select_token_dtype(vocab_size) if factors == "none" else np.dtype(np.int64)
    with ExitStack() as stack:
        token_writer = stack.enter_context(write_indexed_dataset(data.get_dataset_prefix(split, side_name), dtype))
        if factors == "morphology":
            lemma_writer = stack.enter_context(write_indexed_dataset(data.get_lemmas_prefix(split), np.int64))
        for partition, sentences in read_partition_blocks(data, split, side_name, on_progress):
            encoder = pipeline.select_directions([partition.direction])
            if is_source:
                tokens, lemmas = encoder.encode_source_block(sentences, partition.synthetic)
            else:
                tokens, lemmas = encoder.encode_target_block(sentences), None
            token_writer.add(tokens.tokens, tokens.sizes)
            if lemmas is not None:
                lemma_writer.add(lemmas.tokens, lemmas.sizes)


class TokenTextCodec:
    """Converts between sentences and space-separated dictionary symbols.

    Args:
        directory: A DATA or MODEL directory.
        language: One of its languages.
    """

    def __init__(self, directory: Path, language: str) -> None:
        pipeline, code = TextPipeline.load(directory), find_language(language).code
        sources, targets = pipeline.settings.source_languages, pipeline.settings.target_languages
        if code not in sources + targets:
            raise UserError(f"{directory} is for {','.join(sources)} to {','.join(targets)}. Give one of them with -l.")
        if code in sources and pipeline.settings.factors != "none":
            raise UserError(f"{directory} has source factors, which token text cannot represent. Use `prepare --like`.")
        if code in sources and len(targets) > 1:
            raise UserError(f"{directory} has several targets, so a source needs a language tag. Use `prepare --like`.")
        direction = next(direction for direction in pipeline.directions if code in direction)
        pipeline, self._directory = pipeline.select_directions([direction]), directory
        self._vocabulary, self._encode, self._decode = (
            (pipeline.source, pipeline.encode_source, pipeline.decode_source)
            if code in sources
            else (pipeline.target, pipeline.encode_target, pipeline.decode_target)
        )

    def encode(self, sentences: list[str]) -> list[str]:
        return [" ".join(map(self._vocabulary.symbols.__getitem__, ids)) for ids in self._encode(sentences)]

    def decode(self, lines: list[str]) -> list[str]:
        try:
            return [self._decode([self._vocabulary.ids[symbol] for symbol in line.split()]) for line in lines]
        except KeyError as error:
            raise UserError(
                f"{error} is not a symbol of this language in {self._directory}. Give text that was encoded with it."
            ) from error
