"""Reading documents and queries from a directory or a JSON Lines file."""

import json
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_indic.errors import UserError
from fairseq_indic.io.files import get_format_suffix, read_nonblank_lines
from fairseq_indic.io.progress import track_progress
from fairseq_indic.languages import LANGUAGES
from fairseq_indic.retrieval.index_format import INDEX_FORMAT
from fairseq_indic.text.documents import HTML_SUFFIXES, read_document

logger = logging.getLogger(__name__)

_DOCUMENT_SUFFIXES = {".txt", ".text", ".md", ".rst", *HTML_SUFFIXES, "", *(f".{code}" for code in LANGUAGES)}
_MAX_REPORTED_ITEMS = 10  # errors or file names in one message


@dataclass(frozen=True)
class Record:
    """A document or a query. `id` is unique within its collection."""

    id: str
    text: str
    title: str = ""

    @property
    def full_text(self) -> str:
        return f"{self.title} {self.text}".strip()


class UnreadableRecordsError(UserError):
    """Some records could not be read. The others may be valid."""


def read_records(path: Path, encoding: str = "utf-8", skip_unreadable: bool = False) -> Iterator[Record]:
    """Yield the records of a collection.

    Args:
        path: A directory of text and HTML files, or a JSON Lines file.
        encoding: The encoding of files that declare none.
        skip_unreadable: Log a warning for each unreadable record, instead of raising one `UnreadableRecordsError`
            that lists them at the end.
    """
    errors: list[str] = []
    for record_or_error in _read_directory(path, encoding) if path.is_dir() else _read_json_lines(path, encoding):
        if isinstance(record_or_error, Record):
            if not errors:
                yield record_or_error
        elif skip_unreadable:
            logger.warning("Skipped: %s", record_or_error)
        else:
            errors.append(record_or_error)
    if len(errors) > _MAX_REPORTED_ITEMS:
        errors[_MAX_REPORTED_ITEMS:] = [f"... and {len(errors) - _MAX_REPORTED_ITEMS:,} more."]
    if errors:
        raise UnreadableRecordsError("\n".join(errors))


def _read_directory(root: Path, encoding: str) -> Iterator[Record | str]:
    """Yield a record, or an error message, for each document. Its id is its path relative to `root`."""
    paths: list[Path] = []
    skipped_paths: list[Path] = []
    walk_errors: list[OSError] = []
    is_index = INDEX_FORMAT.matches_directory
    for parent, subdirectories, file_names in os.walk(root, onerror=walk_errors.append):
        subdirectories[:] = [name for name in subdirectories if name[0] != "." and not is_index(Path(parent, name))]
        skipped_paths += [Path(parent, name) for name in subdirectories if Path(parent, name).is_symlink()]
        for path in (Path(parent, name) for name in file_names if not name.startswith(".")):
            is_document = get_format_suffix(path) in _DOCUMENT_SUFFIXES and (path.is_file() or not path.exists())
            (paths if is_document else skipped_paths).append(path)
    yield from (f"Cannot read {error.filename}: {error.strerror}." for error in walk_errors)
    if skipped_paths:
        names = ", ".join(repr(str(path.relative_to(root))) for path in sorted(skipped_paths)[:_MAX_REPORTED_ITEMS])
        logger.warning("Skipped as not text or HTML files (%s in total): %s", f"{len(skipped_paths):,}", names)
    with track_progress("Indexing", len(paths)) as advance:
        for path in sorted(paths):
            try:
                record_id = path.relative_to(root).as_posix()
                record_id.encode()
                document = read_document(path, encoding)
                yield Record(record_id, document.text, document.title)
            except UnicodeEncodeError:
                yield f"The name of {str(path)!a} is not UTF-8. Rename the file."
            except UserError as error:
                yield str(error)
            advance(1)


def _read_json_lines(path: Path, encoding: str) -> Iterator[Record | str]:
    """Yield a record, or an error message, for each nonblank line."""
    decode = json.JSONDecoder(strict=False, parse_int=str, parse_float=str).decode
    with track_progress("Reading", path.stat().st_size if path.is_file() else 0) as advance:
        for index, (line_number, line) in enumerate(read_nonblank_lines(path, encoding, advance)):
            line = line.strip()
            if index == 0 and (line == "{" or not line.startswith("{")):
                raise UserError(
                    f'{path} is not a directory or JSON Lines. Write one object per line: {{"id": "1", "text": "..."}}.'
                )
            try:
                yield _parse_record(decode(line))
            except UnicodeEncodeError:
                yield f"{path}, line {line_number}, has an unpaired surrogate in its id. Correct the id."
            except (ValueError, TypeError, RecursionError):
                yield f'{path}, line {line_number}, is not one JSON object with "id" and "text". Correct that line.'


def _parse_record(fields: Any) -> Record:
    """`_id` and `contents` are the keys that BEIR and Pyserini use."""
    if not isinstance(fields, dict):
        raise TypeError
    fields = {key.strip().lower(): value for key, value in fields.items()}
    record_id, text = fields.get("id", fields.get("_id")), fields.get("text", fields.get("contents"))
    title = fields.get("title") or ""
    if not (isinstance(record_id, str) and record_id.strip() and isinstance(text, str) and isinstance(title, str)):
        raise TypeError
    record_id.encode()
    return Record(record_id, text, title)
