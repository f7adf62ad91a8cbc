"""Treebank readers: CoNLL-U, or one sentence per line as `word/TAG` or `word\\TAG`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from fairseq_indic.errors import UserError
from fairseq_indic.io.files import read_blocks

_SHARD_LINES = 50_000
_WORD_AND_TAG_PATTERN = re.compile(r"(.+)[/\\]([^/\\]+)")
_CUSTOM_COLUMNS_PATTERN = re.compile(r"# *global\.columns *=(?!\s*ID FORM LEMMA UPOS XPOS FEATS)")  # CoNLL-U Plus


class Word(NamedTuple):
    form: str
    upos: str
    features: tuple[str, ...] = ()
    lemma: str | None = None


class MultiwordToken(NamedTuple):
    """One surface form, such as "don't", for the syntactic words `words[start:stop]`."""

    form: str
    start: int
    stop: int


class Sentence(NamedTuple):
    words: list[Word]
    multiword_tokens: tuple[MultiwordToken, ...] = ()


@dataclass(frozen=True)
class Shard:
    """An iterable of consecutive sentences of a file. They stay unparsed, so that pickling a shard is cheap."""

    path: Path
    first_line_number: int
    content: bytes  # a third of the memory of a list of lines
    is_conllu: bool

    def __iter__(self) -> Iterator[Sentence]:
        lines = self.content.decode().split("\n")
        return self._parse_conllu(lines) if self.is_conllu else self._parse_word_tag_lines(lines)

    def _parse_conllu(self, lines: list[str]) -> Iterator[Sentence]:
        words: list[Word] = []
        multiword_tokens: list[MultiwordToken] = []
        word_cache: dict[tuple[str, str, str, str], Word] = {}
        for line_number, line in enumerate([*lines, ""], self.first_line_number):
            if line[:1] == "#":
                if _CUSTOM_COLUMNS_PATTERN.match(line):
                    raise self._make_error(line_number, "declares non-standard columns. Save the file as plain CoNLL-U")
                continue
            columns = line.split("\t", 6)
            index = columns[0].strip()
            # A sentence also ends where the ids restart, as in files concatenated without a blank line.
            if words and (index in ("", "1") or index[:2] == "1-"):
                yield Sentence(words, tuple(token for token in multiword_tokens if token.stop <= len(words)))
                words, multiword_tokens = [], []
            if index.isdecimal() and len(columns) >= 6:
                if (word := word_cache.get(key := (columns[1], columns[2], columns[3], columns[5]))) is None:
                    word = word_cache[key] = self._parse_word(columns, line_number)
                words.append(word)
            elif span := re.fullmatch(r"(\d{1,9})-(\d{1,9})", index) if len(columns) > 1 else None:
                if (length := int(span[2]) - int(span[1]) + 1) > 1:
                    multiword_tokens.append(MultiwordToken(columns[1].strip(), len(words), len(words) + length))
            elif line.strip() and not re.fullmatch(r"\d+\.\d+", index):  # an empty node has no word
                raise self._make_error(line_number, "is not CoNLL-U: expected an id and 9 more tab-separated columns")

    def _parse_word(self, columns: list[str], line_number: int) -> Word:
        form, lemma, upos = columns[1].strip(), columns[2].strip(), columns[3].strip()
        if not form or upos in ("_", ""):
            raise self._make_error(line_number, "has no FORM or UPOS. Fill in columns 2 and 4, or remove the sentence")
        return Word(form, upos, _parse_features(columns[5]), None if lemma in ("_", "") and form != "_" else lemma)

    def _parse_word_tag_lines(self, lines: list[str]) -> Iterator[Sentence]:
        for line_number, line in enumerate(lines, self.first_line_number):
            words = []
            for token in line.split():
                if not (match := _WORD_AND_TAG_PATTERN.fullmatch(token)):
                    problem = f"has {token[:40]!r} with no tag. Use word/TAG, word\\TAG or tab-separated CoNLL-U"
                    raise self._make_error(line_number, problem)
                words.append(Word(match[1], match[2]))
            if words:
                yield Sentence(words)

    def _make_error(self, line_number: int, problem: str) -> UserError:
        return UserError(f"{self.path}, line {line_number}, {problem}.")


@lru_cache(maxsize=4096)
def _parse_features(column: str) -> tuple[str, ...]:
    return tuple(sorted({feature.strip() for feature in column.split("|")} - {"_", ""}, key=str.lower))


def read_shards(path: Path, encoding: str = "utf-8") -> Iterator[Shard]:
    """Split the treebank at `path` into shards at sentence boundaries. The format is detected from the content."""
    line_number, is_conllu = 1, None
    lines: list[str] = []
    for block in read_blocks(path, encoding):
        lines += [line.lstrip("\ufeff") for line in block]  # concatenated files have one byte-order mark per file
        while len(lines) > _SHARD_LINES:
            is_conllu = _is_conllu(lines) if is_conllu is None else is_conllu
            boundaries = (end for end in range(_SHARD_LINES, len(lines)) if not is_conllu or not lines[end].strip())
            if (boundary := next(boundaries, None)) is None:
                break
            yield Shard(path, line_number, "\n".join(lines[:boundary]).encode(), is_conllu)
            line_number, lines = line_number + boundary, lines[boundary:]
    yield Shard(path, line_number, "\n".join(lines).encode(), _is_conllu(lines) if is_conllu is None else is_conllu)


def _is_conllu(lines: list[str]) -> bool:
    first_line = next((line for line in lines if line.strip() and not line.startswith("#")), "")
    return re.match(r"\s*[\d.-]+ *\t", first_line) is not None


def read_tagged_sentences(path: Path, encoding: str = "utf-8") -> Iterator[list[Word]]:
    """Yield the syntactic words of each sentence of the treebank at `path`: multiword tokens are expanded."""
    return (sentence.words for shard in read_shards(path, encoding) for sentence in shard)
