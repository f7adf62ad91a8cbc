"""Resolving a corpus path to its files, its reader and its synthetic-corpus metadata."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from fairseq_indic.corpus.layouts import choose_language_file, find_layout, list_corpus_files
from fairseq_indic.corpus.readers.base import ColumnsError, ReadContext, TextPairBlock, parse_language_label
from fairseq_indic.corpus.readers.line_files import read_line_files
from fairseq_indic.corpus.readers.markup import extract_segments, unescape_moses_entities
from fairseq_indic.corpus.readers.records import join_records, read_json_lines, read_parquet
from fairseq_indic.corpus.readers.tables import lacks_header, read_cells, read_table_pairs
from fairseq_indic.corpus.readers.tmx import read_tmx
from fairseq_indic.errors import UserError
from fairseq_indic.formats.manifest import write_json
from fairseq_indic.io.archives import is_archive
from fairseq_indic.io.files import StrPath, get_format_suffix, get_uncompressed_name, read_blocks, split_into_blocks
from fairseq_indic.io.tables import WORKBOOK_SUFFIXES, is_workbook
from fairseq_indic.languages import LANGUAGES, Language, find_script_subtag

_BLOCK_CHARACTERS = 500_000
_FORMAT_NAMES = "TSV, CSV, XLSX, ODS, JSON Lines, Parquet or TMX"
_DELIMITERS = {".tsv": "\t,;", ".tab": "\t", ".txt": "\t", ".csv": ",;\t|"}  # Excel saves TSV as .txt
_DOCUMENT_SUFFIXES = (".docx", ".html", ".htm", ".srt", ".vtt")
_MAX_ATTACHED_DOCUMENTS = 10  # such as the paper that describes a corpus
_RECORD_SUFFIXES = (".jsonl", ".ndjson", ".json", ".parquet")
_READERS: dict[str, Callable[[Path, ReadContext], Iterator[TextPairBlock]]] = {
    **{suffix: partial(read_table_pairs, delimiters=delimiters) for suffix, delimiters in _DELIMITERS.items()},
    **dict.fromkeys(WORKBOOK_SUFFIXES, partial(read_table_pairs, delimiters="")),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json_lines),
    ".parquet": read_parquet,
    ".tmx": read_tmx,
}


@dataclass(frozen=True)
class Corpus:
    """A parallel corpus on disk.

    Args:
        name: A file that contains both languages, or the prefix of line-aligned files.
        files: The files to read.
        ignores_column_selection: Whether --columns applies only to other corpora.
        parts: If `name` is a directory, an archive or a prefix of shards, the corpora that it concatenates.
    """

    name: Path
    files: tuple[Path, ...]
    ignores_column_selection: bool = False
    parts: tuple["Corpus", ...] = ()

    @property
    def byte_count(self) -> int:
        return sum(path.stat().st_size for path in self.files)

    @property
    def is_single_file(self) -> bool:
        return self.files == (self.name,)

    @property
    def has_columns(self) -> bool:
        corpus = self.parts[0] if self.parts else self
        return corpus.is_single_file and get_format_suffix(corpus.name) != ".tmx"

    @property
    def delimiters(self) -> str:
        """The candidate delimiters of a TSV or CSV file; empty for other formats."""
        return _DELIMITERS.get(get_format_suffix(self.name), "")

    def read_pairs(self, context: ReadContext) -> Iterator[TextPairBlock]:
        for block in self._read_raw_pairs(self._adapt_context(context)):
            if not context.keeps_inline_codes:
                block.sources = unescape_moses_entities(block.sources)
                block.targets = block.targets and unescape_moses_entities(block.targets)
            yield block

    def _read_raw_pairs(self, context: ReadContext) -> Iterator[TextPairBlock]:
        if self.parts:
            return self._read_parts(context)
        if self.is_single_file:
            return _READERS[get_format_suffix(self.name)](self.name, context)
        has_records = get_format_suffix(self.files[0]) in _RECORD_SUFFIXES
        return (join_records if has_records else read_line_files)(self.files, context)

    def _read_parts(self, context: ReadContext) -> Iterator[TextPairBlock]:
        """Number the lines as in the concatenation of the parts."""
        last_line = 0
        for part in self.parts:
            offset = last_line
            for block in part._read_raw_pairs(context):
                block.line_numbers = [number + offset for number in block.line_numbers]
                last_line = block.line_numbers[-1]
                yield block

    def is_headerless_table(self, context: ReadContext) -> bool:
        is_table_file = bool(self.delimiters) and self.name.is_file()  # a pipe can be read only once
        return is_table_file and lacks_header(self.name, self._adapt_context(context), self.delimiters)

    def lacks_columns(self, context: ReadContext) -> bool:
        try:
            first_block = next(self.read_pairs(context), None)
        except ColumnsError:
            return True
        return first_block is not None and first_block.is_all_malformed

    def _adapt_context(self, context: ReadContext) -> ReadContext:
        return context.clear_columns() if self.ignores_column_selection else context


def resolve_column_selection(corpora: list[Corpus], context: ReadContext) -> list[Corpus]:
    """Restrict --columns to the `corpora` that have those columns. If none does, reading them reports the error."""
    tables = [corpus for corpus in corpora if corpus.has_columns]
    if not context.settings.columns or len(tables) < 2:
        return corpora
    unmatched_tables = [table for table in tables if table.files[0].is_file() and table.lacks_columns(context)]
    if unmatched_tables == tables:
        return corpora
    return [replace(corpus, ignores_column_selection=corpus in unmatched_tables) for corpus in corpora]


def read_candidate_sentences(path: Path, encoding: str) -> Iterator[list[str]]:
    """Yield blocks of every line of a file of unknown layout and, if it may be a table, of every cell."""
    if is_workbook(path):
        yield from read_cells(path, encoding, "")
        return
    markup_lines: list[str] = []
    for index, lines in enumerate(read_blocks(path, encoding)):
        if markup_lines or (index == 0 and "".join(lines[:100]).lstrip().startswith("<")):
            markup_lines += lines
        yield lines + [cell for line in lines if "\t" in line for cell in line.split("\t")]
    yield from split_into_blocks(extract_segments("\n".join(markup_lines)), _BLOCK_CHARACTERS)
    if get_format_suffix(path) in _DELIMITERS and path.is_file():
        yield from read_cells(path, encoding, _DELIMITERS[get_format_suffix(path)])


def is_single_file_corpus(path: Path) -> bool:
    """Return whether `path` is a file or pipe in a format that contains both languages."""
    return get_format_suffix(path) in _READERS and path.exists() and not path.is_dir()


def find_corpus(name: StrPath, context: ReadContext) -> Corpus:
    """Resolve `name` to a single-file corpus, to the files NAME.SOURCE and NAME.TARGET, or to a published layout."""
    name = Path(name)
    if is_single_file_corpus(name):
        return Corpus(name, (name,))
    if corpus := find_line_files(name, context):
        return corpus
    source, target = (find_language_file(name, language, context) for language in context.languages)
    if source and context.target_optional:
        return Corpus(name, (source,))
    if not (source or target):
        _check_not_documents(name, context, _MAX_ATTACHED_DOCUMENTS)
        if corpus := find_layout_corpus(name, context):
            return corpus
        _check_not_documents(name, context, 0)

    expected_paths = [f"{name}.{code}" for code in context.direction]
    if source or target:
        missing_path = expected_paths[bool(source)]
        raise UserError(f"{missing_path} is missing, though {source or target} exists. Check -s and -t.")
    if name.is_dir() or is_archive(name):
        raise ColumnsError(
            f"{name} has no files for {context.source.name} and {context.target.name}, such as "
            f"train.{context.source.code} and train.{context.target.code}, or tables with both. Check -s and -t."
        )
    if name.is_file():
        if parse_language_label(get_format_suffix(name), context) in context.direction:
            prefix = name.with_name(Path(get_uncompressed_name(name)).stem)
            raise UserError(f"{name} is one side of a corpus. Give the prefix of both sides: {prefix}.")
        raise UserError(f"{name} is not in a corpus format. Save it as {_FORMAT_NAMES}.")
    if get_format_suffix(name) in _READERS:
        raise UserError(f"{name} does not exist. Check the path.")
    raise UserError(
        f"{' and '.join(expected_paths)} do not exist. Give the prefix of two such files, or one {_FORMAT_NAMES} file."
    )


def _check_not_documents(name: Path, context: ReadContext, max_count: int) -> None:
    """Raise UserError if most files of `name`, and more than `max_count`, are documents."""
    paths = list_corpus_files(name)[1] or [name] * name.is_file()
    documents = [path for path in paths if get_format_suffix(path) in _DOCUMENT_SUFFIXES]
    if len(documents) > max(len(paths) / 2, max_count):
        raise UserError(
            f"{name} has documents, such as {documents[0].name}, and not sentence pairs. Align them first with "
            f"`fairseq-indic mine -s {context.source.code} -t {context.target.code}`."
        )


def find_layout_corpus(name: Path, context: ReadContext) -> Corpus | None:
    """Find the files of the direction in the directory or ZIP archive `name`, or among the shards NAME-*."""
    groups = find_layout(name, context, _READERS)
    parts = tuple(Corpus(group.paths[0] if group.is_bilingual else name, group.paths) for group in groups)
    return Corpus(name, tuple(path for part in parts for path in part.files), parts=parts) if parts else None


def find_line_files(prefix: Path, context: ReadContext) -> Corpus | None:
    """Find PREFIX.en and PREFIX.hi, else the same suffixes after PREFIX.en-hi or PREFIX.hi-en."""
    source_code, target_code = context.direction
    for name in (prefix, Path(f"{prefix}.{source_code}-{target_code}"), Path(f"{prefix}.{target_code}-{source_code}")):
        source, target = (find_language_file(name, language, context) for language in context.languages)
        if source and target:
            return Corpus(name, (source, target))
    return None


def find_language_file(prefix: Path, language: Language, context: ReadContext) -> Path | None:
    """Find PREFIX.hi, else a variant such as PREFIX.hi.gz, PREFIX.hin_Deva or PREFIX.Hindi.txt."""
    matches = []
    for path in sorted(prefix.parent.iterdir()) if prefix.parent.is_dir() else ():
        stem, _, label = get_uncompressed_name(path).removesuffix(".txt").rpartition(".")
        if stem == prefix.name and parse_language_label(label, context) == language.code:
            matches.append((label, path))
    requested_matches = [match for match in matches if (find_script_subtag(match[0]),) == language.scripts]
    if requested_matches and language != LANGUAGES.get(language.code):
        return choose_language_file(requested_matches, language)
    if (default_path := Path(f"{prefix}.{language.code}")).exists():
        return default_path
    return choose_language_file(matches, language) if matches else None


def shorten_paths(paths: Sequence[Path]) -> list[str]:
    """Return the shortest suffixes that distinguish `paths`, because stored output contains no absolute paths."""
    path_components = [path.absolute().parts[1:] for path in paths]
    depth = 1
    while len({components[-depth:] for components in path_components}) < len(set(path_components)):
        depth += 1
    return ["/".join(components[-depth:]).encode(errors="replace").decode() for components in path_components]


def get_synthetic_metadata_path(prefix: StrPath) -> Path:
    """Return the path of the sidecar file that marks the corpus at `prefix` as synthetic."""
    return Path(f"{prefix}.synthetic.json")


def write_synthetic_metadata(prefix: StrPath, fields: dict[str, Any]) -> None:
    """Mark the corpus at `prefix` as synthetic. `fields` give its origin; "real_pairs" counts leading real pairs."""
    write_json(get_synthetic_metadata_path(prefix), fields)


def read_real_pair_count(prefix: Path) -> int | None:
    """Return the number of real pairs before the synthetic ones, or None if the corpus is not marked as synthetic."""
    path = get_synthetic_metadata_path(prefix)
    if not path.exists():
        return None
    try:
        return int(json.loads(path.read_bytes()).get("real_pairs", 0))
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is corrupt. Restore it, or delete it and give the corpus with --synthetic.") from error
