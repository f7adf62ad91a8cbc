"""The readers for JSON Lines and Parquet: flat records, or the nested `translation` field of Hugging Face datasets."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairseq_indic.corpus.readers.base import (
    ColumnIndices,
    ReadContext,
    TextPair,
    TextPairBlock,
    group_pairs,
    parse_language_label,
    require_columns,
)
from fairseq_indic.errors import UserError
from fairseq_indic.io.archives import ArchiveMember
from fairseq_indic.io.files import DECOMPRESSORS, get_format_suffix, read_chunks, read_nonblank_lines

if TYPE_CHECKING:
    import polars

logger = logging.getLogger(__name__)

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_PARQUET_BATCH_ROWS = 4000
_TEXT_KEYS = ("text", "sentence", "utt")


def read_json_lines(path: Path, context: ReadContext) -> Iterator[TextPairBlock]:
    """Read one JSON object per line of `path`."""
    return group_pairs(_parse_json_lines(path, context))


def _parse_json_lines(path: Path, context: ReadContext) -> Iterator[TextPair]:
    get_columns = lru_cache(1000)(partial(_find_record_columns, context=context, path=path))
    decode = json.JSONDecoder(strict=False, parse_int=str, parse_float=str, parse_constant=lambda _: None).decode
    missing_target = None if context.target_optional else ""
    columns_error: UserError | None = None
    has_valid_record = False
    lines = read_nonblank_lines(path, context.settings.encoding, context.on_progress)
    for index, (line_number, line) in enumerate(lines):
        if index == 0 and re.match(r"\s*\[\s*(\{|$)", line):
            raise UserError(f"{path} is one JSON array. Save it as JSON Lines, with one object on each line.")
        try:
            keys, values = _flatten_record(decode(line))
            source, target = "", missing_target
            if columns := get_columns(keys):
                source = _to_text(values[columns[0]])
                target = None if columns[1] is None else _to_text(values[columns[1]])
            if _SURROGATE_ESCAPE.search(line):
                f"{source}{target}".encode()
        except UserError as error:
            columns_error = columns_error or error
            yield TextPair(line_number, line, missing_target, "lacks one of the languages")
        except UnicodeEncodeError:
            yield TextPair(line_number, line, missing_target, "has an unpaired surrogate")
        except (ValueError, TypeError, RecursionError):
            yield TextPair(line_number, line, missing_target, "is not one JSON object with a string for each language")
        else:
            has_valid_record = True
            yield TextPair(line_number, source, target)
    if columns_error and not has_valid_record:
        raise columns_error


def _find_record_columns(keys: tuple[str, ...], context: ReadContext, path: Path) -> ColumnIndices | None:
    """Return None for a record of another direction in a multilingual file."""
    try:
        return require_columns(keys, context, path)
    except UserError:
        codes = [code for key in keys if (code := parse_language_label(key, context))]
        if context.is_multilingual and len(set(codes)) == len(codes) > 1:
            return None
        raise


def _flatten_record(record: Any) -> tuple[tuple[str, ...], list[Any]]:
    if not isinstance(record, dict):
        raise TypeError
    for key, value in record.items():
        if isinstance(value, dict) and key.lower() == "translation":
            return tuple(value), list(value.values())
    return tuple(record), list(record.values())


def _to_text(value: Any) -> str:
    if value is not None and not isinstance(value, str):
        raise TypeError
    return value or ""


def read_parquet(path: Path, context: ReadContext) -> Iterator[TextPairBlock]:
    """Read the Parquet file `path`. The line numbers are 1-based row numbers."""
    import polars as pl

    with _scan_parquet(path) as frame:
        for name, dtype in frame.collect_schema().items():
            if name.lower() == "translation" and isinstance(dtype, pl.Struct):
                frame = frame.select(name).unnest(name)
        columns = require_columns(frame.collect_schema().names(), context, path)
        bytes_per_row = path.stat().st_size // max(1, frame.select(pl.len()).collect().item())
        frame = frame.select(pl.nth([index for index in columns if index is not None]).cast(pl.String).fill_null(""))
        row_number = 1
        for batch in frame.collect_batches(chunk_size=_PARQUET_BATCH_ROWS):
            sources, *targets = (column.to_list() for column in batch)
            row_numbers = range(row_number, row_number + len(batch))
            yield TextPairBlock(row_numbers, sources, targets[0] if targets else None, {})
            row_number = row_numbers.stop
            if context.on_progress:
                context.on_progress(bytes_per_row * len(batch))


def join_records(paths: tuple[Path, ...], context: ReadContext) -> Iterator[TextPairBlock]:
    """Pair the JSON Lines or Parquet files `paths`, one for each language, by `id`, as FLORES+ needs."""
    sources, *others = (_read_texts_by_id(path, context) for path in paths)
    keys = sorted(key for key in sources if all(key in texts for texts in others))
    if not keys:
        raise UserError(f"{' and '.join(map(str, paths))} have no id in common. Check that they are of one split.")
    for path, texts in zip(paths, (sources, *others), strict=True):
        if len(texts) > len(keys):
            logger.warning(
                "%s: records whose id the other language lacks are skipped: %d.", path, len(texts) - len(keys)
            )
    yield from group_pairs(
        TextPair(number, sources[key], others[0][key] if others else None) for number, key in enumerate(keys, 1)
    )


def _read_texts_by_id(path: Path, context: ReadContext) -> dict[tuple[str, str], str]:
    """Key the texts by split and id, padded so that numeric ids sort by value."""
    texts: dict[tuple[str, str], str] = {}
    for number, record in _read_records(path, context):
        text_key = next((key for key in _TEXT_KEYS if key in record), None) if isinstance(record, dict) else None
        if not text_key or record.get("id") is None or not isinstance(record[text_key] or "", str):
            raise UserError(f"{path}, line {number}, is not an object with an id and a text. Correct it.")
        key = str(record.get("split", "")), str(record["id"]).removesuffix(".0").zfill(20)  # pandas writes 1.0
        if key in texts:
            raise UserError(f"{path}, line {number}, repeats the id {record['id']}. Make the ids unique.")
        texts[key] = (record[text_key] or "").encode(errors="replace").decode()
    return texts


def _read_records(path: Path, context: ReadContext) -> Iterator[tuple[int, Any]]:
    """Yield each row's number and object, or None for invalid JSON."""
    if get_format_suffix(path) == ".parquet":
        with _scan_parquet(path) as frame:
            yield from enumerate(frame.collect().iter_rows(named=True), 1)
        return
    for number, line in read_nonblank_lines(path, context.settings.encoding, context.on_progress):
        try:
            yield number, json.loads(line, strict=False)
        except (ValueError, RecursionError):
            yield number, None


@contextmanager
def _scan_parquet(path: Path) -> "Iterator[polars.LazyFrame]":
    import polars as pl

    is_compressed = path.suffix.lower() in DECOMPRESSORS or isinstance(path, ArchiveMember)
    try:
        yield pl.scan_parquet(
            b"".join(read_chunks(path)) if is_compressed else path.resolve(), glob=False, low_memory=True
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise UserError(
            f"Cannot read {path} as Parquet with a column of text for each language: {str(error).splitlines()[0]}"
        ) from error
