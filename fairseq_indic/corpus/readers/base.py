"""The reader interface, and the selection of the source and target columns of a table or record."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple, Self

from fairseq_indic.corpus.settings import ReadSettings
from fairseq_indic.errors import UserError
from fairseq_indic.io.files import ProgressCallback, split_into_blocks
from fairseq_indic.io.tables import fold_labels
from fairseq_indic.languages import LANGUAGES, LANGUAGES_BY_NAME, Direction, Language, find_language
from fairseq_indic.text.scripts import SCRIPTS, find_dominant_script

type ColumnIndices = tuple[int, int | None]  # source and target; the target is None in a source-only corpus

_BLOCK_CHARACTERS = 500_000
_SOURCE_WORDS = {"source", "src", "input", "original"}
_TARGET_WORDS = {"target", "tgt", "trg", "output", "translation", "translated", "reference"}
_GENERIC_WORDS = {
    "text",
    "txt",
    "sentence",
    "sentences",
    "sent",
    "sents",
    "word",
    "words",
    "phrase",
    "term",
    "terms",
    "segment",
    "string",
    "line",
}
_METADATA_WORDS = {"id", "ids", "url", "no", "len", "lang", "code", "file", "name", "type", "size", "tags"}


@dataclass(frozen=True)
class ReadContext:
    """The direction to read from a corpus, and the reader's options.

    Args:
        source: The source language.
        target: The target language.
        settings: The encoding and the column selection.
        on_progress: Receives the numbers of bytes read.
        target_optional: Whether a source-only corpus is accepted. Its blocks have `targets=None`.
        is_multilingual: Whether the file may contain other directions too. Columns are then matched by language
            only, and a row may lack this direction.
        keeps_inline_codes: Whether a TMX unit or review row with inline codes gives a second pair that has them.
            Entities are then kept too.
        split: "train", "valid" or "test": which to read from a directory that has several. None reads all.
    """

    source: Language
    target: Language
    settings: ReadSettings
    on_progress: ProgressCallback | None = None
    target_optional: bool = False
    is_multilingual: bool = False
    keeps_inline_codes: bool = False
    split: str | None = None

    @property
    def languages(self) -> tuple[Language, Language]:
        return self.source, self.target

    @property
    def direction(self) -> Direction:
        return self.source.code, self.target.code

    def reverse_direction(self) -> Self:
        return replace(self, source=self.target, target=self.source)

    def clear_columns(self) -> Self:
        """Return a copy without the --columns selection."""
        return replace(self, settings=replace(self.settings, columns=()))


class TextPair(NamedTuple):
    line_number: int  # 1-based, of its first line
    source: str
    target: str | None
    error: str = ""  # why the row is malformed; `source` is then the whole row


@dataclass
class TextPairBlock:
    line_numbers: Sequence[int]
    sources: list[str]
    targets: list[str] | None
    errors: dict[int, str]  # by index in this block

    @classmethod
    def from_pairs(cls, pairs: list[TextPair]) -> Self:
        line_numbers, sources, targets, errors = zip(*pairs, strict=True)
        errors_by_index = {index: error for index, error in enumerate(errors) if error}
        return cls(line_numbers, list(sources), None if None in targets else list(targets), errors_by_index)

    @property
    def sides(self) -> list[list[str]]:
        """The sources, then the targets if there are any."""
        return [self.sources] if self.targets is None else [self.sources, self.targets]

    @property
    def is_all_malformed(self) -> bool:
        return len(self.errors) == len(self.line_numbers)


class ColumnsError(UserError):
    """A file lacks the requested columns."""


def make_empty_file_error(path: Path) -> UserError:
    return UserError(f"{path} is empty: it contains no sentences. Check the path.")


def make_columns_error(labels: Sequence[str], path: Path, problem: str) -> ColumnsError:
    label_list = ", ".join(repr(label[:30]) for label in labels[:12])
    return ColumnsError(
        f"The columns of {path} ({label_list}) {problem}. Check -s and -t, or choose two with --columns SOURCE,TARGET."
    )


def group_pairs(pairs: Iterable[TextPair]) -> Iterator[TextPairBlock]:
    """Group `pairs` into blocks of bounded size."""
    blocks = split_into_blocks(pairs, _BLOCK_CHARACTERS, lambda pair: len(pair.source) + len(pair.target or "") + 20)
    return map(TextPairBlock.from_pairs, blocks)


def is_in_script(language: Language, texts: Iterable[str]) -> bool:
    """Return whether `texts` can be in `language`. Names and acronyms stay in Latin letters in any language."""
    samples = (text[:100] for text in texts)
    scripts = [
        script
        for sample in samples
        if (script := find_dominant_script(filterfalse(str.isascii, sample)) or find_dominant_script(sample))
    ]
    native_scripts = [script for script in scripts if script != "Latn"]
    if 4 * len(native_scripts) >= len(scripts) and "Latn" not in language.scripts:
        scripts = native_scripts
    return 2 * sum(script in language.scripts or not language.scripts for script in scripts) >= max(len(scripts), 1)


def parse_language_label(label: str, context: ReadContext) -> str | None:
    """Return the language code for a `label` such as `en`, `hin_Deva`, `English (US)` or `hindi_sentence`."""
    if language := LANGUAGES_BY_NAME.get(label.strip()):
        return language.code
    words = [word for word in _split_label(label) if word not in _GENERIC_WORDS | _SOURCE_WORDS | _TARGET_WORDS]
    if not words or any(len(word) > 4 or word in _METADATA_WORDS for word in words[1:]):
        return None  # only a script or region subtag may follow the language
    if words[0] not in LANGUAGES_BY_NAME and set(context.direction) <= LANGUAGES.keys():
        return None  # avoids loading the ISO 639 tables
    try:
        code = find_language(words[0]).code
    except UserError:
        return None
    for language in context.languages:  # `kas_Arab` is not the requested `kas_Deva`
        is_narrowed = language.code == code and language != LANGUAGES.get(code, language)
        if is_narrowed and any(word.title() in SCRIPTS and word.title() not in language.scripts for word in words[1:]):
            return None
    return code


def is_role_word(word: str) -> bool:
    """Return whether `word` only says which side a label is, or that it is text, as "src" and "sentences" do."""
    return word.lower() in _GENERIC_WORDS | _SOURCE_WORDS | _TARGET_WORDS | {"ref"}


def find_columns(labels: Sequence[str], context: ReadContext, path: Path) -> ColumnIndices | None:
    """Return the column indices if `labels` is a header that matches --columns, the languages or their roles."""
    if selection := context.settings.columns:
        folded_labels, names = fold_labels(labels), fold_labels(selection)
        if all(name in folded_labels for name in names):
            return folded_labels.index(names[0]), folded_labels.index(names[1])
        if columns := find_numbered_columns(context, len(labels)):
            meanings = {parse_language_label(labels[index], context) or _parse_role(labels[index]) for index in columns}
            if meanings in (set(context.direction), {"source", "target"}):
                return columns
        return None

    codes = [parse_language_label(label, context) for label in labels]
    roles = [None if context.is_multilingual else _parse_role(label) for label in labels]
    if not context.is_multilingual and "source" not in roles and context.source.code not in codes:
        roles = [  # as in "Sentence, Translation"
            "source" if label.strip().lower() in _GENERIC_WORDS else role
            for label, role in zip(labels, roles, strict=True)
        ]
    for source_keys, source_key, target_keys, target_key in (
        (codes, context.source.code, codes, context.target.code),
        (roles, "source", roles, "target"),
        (codes, context.source.code, roles, "target"),
        (roles, "source", codes, context.target.code),
    ):
        if source_key in source_keys and target_key in target_keys:
            if source_keys.count(source_key) > 1 or target_keys.count(target_key) > 1:
                error = make_columns_error(labels, path, "could be paired in several ways")
                # In a multilingual file, callers treat a ColumnsError as an absent direction.
                raise UserError(str(error)) if context.is_multilingual else error
            return source_keys.index(source_key), target_keys.index(target_key)
    return None


def require_columns(labels: Sequence[str], context: ReadContext, path: Path) -> ColumnIndices:
    """Like `find_columns`, for `labels` that are known to be a header. Raises ColumnsError if nothing matches."""
    if columns := find_columns(labels, context, path) or find_numbered_columns(context, len(labels)):
        return columns
    if context.target_optional and not context.settings.columns:
        for index, label in enumerate(labels):
            has_source_role = _parse_role(label) == "source" and not context.is_multilingual
            if has_source_role or parse_language_label(label, context) == context.source.code:
                return index, None
    names = context.settings.columns or (context.source.name, context.target.name)
    raise make_columns_error(labels, path, f"do not include both {names[0]} and {names[1]}")


def find_numbered_columns(context: ReadContext, column_count: int) -> tuple[int, int] | None:
    """Return the 0-based indices if --columns has two numbers in [1, column_count]."""
    selection = context.settings.columns
    if selection and all(name.isdecimal() and 0 < int(name) <= column_count for name in selection):
        return int(selection[0]) - 1, int(selection[1]) - 1
    return None


def _split_label(label: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", label).lower()) if len(label) < 50 else []


def _parse_role(label: str) -> str | None:
    words = set(_split_label(label)) - _GENERIC_WORDS
    if words and words <= _SOURCE_WORDS:
        return "source"
    return "target" if words and words <= _TARGET_WORDS else None
