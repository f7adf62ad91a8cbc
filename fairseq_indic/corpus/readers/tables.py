"""The reader for TSV, CSV and workbook corpora: title rows, sheet and column selection and malformed rows."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, takewhile
from pathlib import Path

from fairseq_indic.corpus.readers.base import (
    ColumnIndices,
    ColumnsError,
    ReadContext,
    TextPair,
    TextPairBlock,
    find_columns,
    find_numbered_columns,
    group_pairs,
    is_in_script,
    make_columns_error,
    make_empty_file_error,
    parse_language_label,
    require_columns,
)
from fairseq_indic.errors import UserError
from fairseq_indic.io.files import split_into_blocks
from fairseq_indic.io.tables import MAX_TITLE_ROWS, Row, Table, fold_labels, read_tables
from fairseq_indic.languages import LANGUAGES, LANGUAGES_BY_NAME
from fairseq_indic.text.scripts import find_dominant_script, get_script
from fairseq_indic.text.sentences import CLOSING_PUNCTUATION, TERMINATORS

logger = logging.getLogger(__name__)

_MIN_DELIMITED_FRACTION = 0.8
_CELL_BLOCK_CHARACTERS = 500_000
_FORMULA_ERRORS = {"#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#ERROR!"}
_REVIEW_LABELS = frozenset(("confidence", "warnings", "origin"))
_NUMBERED_TAG = re.compile(r"</?\d+(/)?>")
_REPLACED_CHARACTERS = re.compile(r"\?\? \?\?|(?<![^\t,;])\?{2,}(?![^\t,;])")


@dataclass(frozen=True)
class _TableLayout:
    column_count: int
    columns: ColumnIndices
    title_rows: list[Row]
    labels: list[str] | None = None  # of the header, if there is one


def read_table_pairs(path: Path, context: ReadContext, delimiters: str) -> Iterator[TextPairBlock]:
    """Read the workbook `path`, or the table whose delimiter is one of `delimiters`, most likely first."""
    tables = _open_tables(path, context, delimiters)
    for table in tables if len(tables) == 1 else _select_sheets(tables, context):
        if not any(map(str.strip, table.sample_lines)):
            continue
        check_letters_not_replaced(table)
        layout = _detect_layout(table, context)
        if layout.labels and layout.column_count > 2 and not context.is_multilingual:
            names = (repr(layout.labels[index].strip()) for index in layout.columns if index is not None)
            logger.info("%s: reading %s.", table.name, " and ".join(names))
        log_title_rows(table, layout.title_rows)
        pairs = _extract_pairs(table, layout)
        if _REVIEW_LABELS.issubset(fold_labels(layout.labels or ())):
            pairs = _remove_numbered_tags(pairs, context.keeps_inline_codes)
        yield from group_pairs(pairs)


def check_letters_not_replaced(table: Table) -> None:
    """Raise UserError if `table` was saved in an encoding that lacks its script."""
    if 2 * sum(bool(_REPLACED_CHARACTERS.search(line)) for line in table.sample_lines) > len(table.sample_lines):
        raise UserError(
            f"{table.name} has question marks instead of letters, as written by Excel's non-Unicode CSV and text "
            'formats. Use the original workbook, or save its sheet as "CSV UTF-8".'
        )


def log_title_rows(table: Table, title_rows: list[Row]) -> None:
    for line_number, cells in title_rows:
        logger.warning(
            "%s, is skipped as a title: %r", table.format_location(line_number), " ".join(cells).strip()[:60]
        )


def lacks_header(path: Path, context: ReadContext, delimiters: str) -> bool:
    """Return whether the TSV or CSV file `path` has text, but no header that selects among several columns."""
    try:
        [table] = _open_tables(path, context, delimiters)
        if not any(map(str.strip, table.sample_lines)):
            return False
        layout = _detect_layout(table, context)
    except UserError:
        return True
    return layout.labels is None or layout.column_count == 1


def read_cells(path: Path, encoding: str, delimiters: str) -> Iterator[list[str]]:
    """Yield all cells of `path` in blocks; none if the delimiter is rare enough to be ordinary punctuation."""
    for table in read_tables(path, encoding, delimiters):
        rows = table.sample_rows[_count_title_rows(table.sample_rows) :]
        if table.sheet_name or sum(len(cells) > 1 for _, cells in rows) > _MIN_DELIMITED_FRACTION * len(rows):
            all_cells = chain.from_iterable(cells for _, cells in table.read_rows(_infer_column_count(rows)))
            yield from split_into_blocks(all_cells, _CELL_BLOCK_CHARACTERS, lambda cell: len(cell) + 20)


def is_sheet_for_other_language(table: Table, context: ReadContext) -> bool:
    """Return whether the sheet is named after a language outside the direction, as "Marathi" or "English-Tamil" is."""
    languages = (LANGUAGES_BY_NAME.get(word) for word in re.split(r"[\s_-]+", table.sheet_name.lower()))
    return any(language and language.code not in context.direction for language in languages)


def _open_tables(path: Path, context: ReadContext, delimiters: str) -> list[Table]:
    return read_tables(
        path,
        context.settings.encoding,
        delimiters,
        is_header=lambda cells: find_columns(cells, context, path),
        on_progress=context.on_progress,
    )


def _select_sheets(tables: list[Table], context: ReadContext) -> list[Table]:
    """Return the visible sheets that have the direction. Others contain instructions, or other languages."""
    selected = [table for table in tables if not table.is_hidden and _has_direction(table, context)]
    languages = f"{context.source.name} and {context.target.name}"
    if not selected:
        names = ", ".join(repr(table.sheet_name) for table in tables[:12])
        raise ColumnsError(
            f"No visible sheet of {tables[0].path} ({names}) has columns for {languages}. "
            "Check -s and -t, or name the languages in a header row."
        )
    for table in tables:
        if table not in selected and not context.is_multilingual:
            reason = "is hidden" if table.is_hidden else f"has no columns for {languages}"
            logger.warning("%s, is skipped: it %s.", table.name, reason)
    return selected


def _has_direction(table: Table, context: ReadContext) -> bool:
    """Unless its header names both languages, a sheet is judged by its name and the scripts of its columns."""
    try:
        layout = _detect_layout(table, context)
    except ColumnsError:
        return False
    if {parse_language_label(label, context) for label in layout.labels or ()} >= set(context.direction):
        return True
    rows = [cells for _, cells in table.sample_rows[len(layout.title_rows) + bool(layout.labels) :][:100]]
    return not is_sheet_for_other_language(table, context) and all(
        index is None or is_in_script(language, (cells[index] for cells in rows))
        for index, language in zip(layout.columns, context.languages, strict=True)
    )


def _detect_layout(table: Table, context: ReadContext) -> _TableLayout:
    path, rows = table.path, table.sample_rows
    if table.header:
        labels = table.header[1]
        columns = require_columns(labels, context, path)
        title_count = _count_title_rows_above_header(rows, rows.index(table.header), columns)
        return _TableLayout(len(labels), columns, rows[:title_count], labels)

    if not rows:
        next(table.read_rows(), None)  # raises the parse error, if any, at which the sample ends
        raise make_empty_file_error(path)
    title_rows = rows[: _count_title_rows(rows)]
    column_count = _infer_column_count(rows[len(title_rows) :])
    regular_rows = [cells for _, cells in rows[len(title_rows) :] if len(cells) == column_count]
    first_row, selection = regular_rows[0], context.settings.columns
    if numbered_columns := find_numbered_columns(context, column_count):
        return _TableLayout(column_count, numbered_columns, title_rows)
    nonblank_columns = [index for index in range(column_count) if any(cells[index].strip() for cells in regular_rows)]
    if context.target_optional and not selection:
        with suppress(UserError):
            return _TableLayout(column_count, require_columns(first_row, context, path), title_rows, first_row)
        if len(nonblank_columns) == 1 and not context.is_multilingual:
            return _TableLayout(column_count, (nonblank_columns[0], None), title_rows)
    if len(nonblank_columns) == 1:
        raise ColumnsError(f"{path} has one column. Separate source from target with a tab, a comma or a semicolon.")
    if len(nonblank_columns) != 2 or selection or context.is_multilingual or _is_language_header(first_row, context):
        names = selection or (context.source.name, context.target.name)
        raise make_columns_error(first_row, path, f"are not named {names[0]} and {names[1]}")
    return _TableLayout(column_count, (nonblank_columns[0], nonblank_columns[1]), title_rows)


def _infer_column_count(rows: list[Row]) -> int:
    return Counter(len(cells) for _, cells in rows).most_common(1)[0][0]


def _is_language_header(cells: list[str], context: ReadContext) -> bool:
    """Return whether `cells` name distinct languages, though not necessarily the requested ones."""
    codes = [parse_language_label(cell, context) for cell in cells if cell.strip()]
    return len(set(codes)) == len(codes) > 1 and all(code in LANGUAGES for code in codes)


def _count_title_rows(rows: list[Row]) -> int:
    """Count the leading rows with text in their first cell only, provided that most other rows have several cells."""
    title_count = len(list(takewhile(_is_title_row, (cells for _, cells in rows))))
    multi_cell_count = sum(_count_nonblank(cells) > 1 for _, cells in rows)
    return title_count if title_count <= MAX_TITLE_ROWS and 2 * multi_cell_count > len(rows) - title_count else 0


def _count_title_rows_above_header(rows: list[Row], header_index: int, columns: ColumnIndices) -> int:
    """All rows above the header are title rows, unless one has the scripts of a pair, as in concatenated files."""
    if not header_index:
        return 0
    other_rows = [cells for _, cells in rows[:header_index] + rows[header_index + 1 : 100]]
    scripts = {
        find_dominant_script("".join(cells[index][:100] for cells in other_rows if index < len(cells)))
        for index in columns
        if index is not None
    }
    for cells in other_rows[:header_index]:
        if _count_nonblank(cells) > 1 and scripts <= set(map(get_script, set("".join(cells)))):
            return _count_title_rows(rows)
    return header_index


def _is_title_row(cells: list[str]) -> bool:
    """A spreadsheet pads a title with empty cells. A padded full sentence is a pair with a missing translation."""
    is_sentence = "".join(cells).rstrip(CLOSING_PUNCTUATION + " ").endswith(tuple(TERMINATORS))
    return len(cells) == 1 or not (_count_nonblank(cells[1:]) or is_sentence)


def _count_nonblank(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _extract_pairs(table: Table, layout: _TableLayout) -> Iterator[TextPair]:
    (source_index, target_index), column_count = layout.columns, layout.column_count
    last_title_line = layout.title_rows[-1][0] if layout.title_rows else 0
    labels = fold_labels(layout.labels or [])
    max_label_length = max(map(len, layout.labels or []), default=-1)
    for line_number, cells in table.read_rows(column_count):
        if line_number <= last_title_line:
            continue
        if len(cells[0]) <= max_label_length and sorted(new_labels := fold_labels(cells)) == sorted(labels):
            if new_labels != labels:  # the header of a concatenated file, with reordered columns
                source_index = new_labels.index(labels[source_index])
                target_index = None if target_index is None else new_labels.index(labels[target_index])
                labels = new_labels
        elif len(cells) > column_count and any(map(str.strip, cells[column_count:])):
            error = f"has {len(cells)} cells where the table has {column_count}"
            yield TextPair(line_number, table.delimiter.join(cells), None if target_index is None else "", error)
        else:
            cells += [""] * (column_count - len(cells))
            target = None if target_index is None else _clear_formula_error(cells[target_index])
            yield TextPair(line_number, _clear_formula_error(cells[source_index]), target)


def _remove_numbered_tags(pairs: Iterator[TextPair], keeps_original: bool) -> Iterator[TextPair]:
    """In a review file, they stand for a document's formatting, which the model never sees."""
    for pair in pairs:
        source, target = (_NUMBERED_TAG.sub(lambda tag: " " * bool(tag[1]), text or "") for text in pair[1:3])
        yield pair._replace(source=source, target=pair.target and target)
        if keeps_original and source != pair.source:
            yield pair


def _clear_formula_error(cell: str) -> str:
    return "" if cell in _FORMULA_ERRORS else cell
