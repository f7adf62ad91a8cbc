"""Tables: selecting the source and target columns, and filling the target column of CSV and TSV files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fairseq_indic.documents.base import DocumentContext, TextDocument, UnsupportedDocumentError
from fairseq_indic.documents.passages import Passage
from fairseq_indic.errors import UserError
from fairseq_indic.io.tables import MAX_TITLE_ROWS, DelimitedTable, escape_formula, fold_labels, is_formula
from fairseq_indic.languages import AMBIGUOUS_CODES, LANGUAGES_BY_NAME, find_language

_LABEL_WORD = re.compile(r"[^\s_:()\[\]./,-]+")
_GENERIC_WORDS = {"text", "sentence", "source", "original", "target", "translation", "translated"}
_SUBTAGS = {"in", "us", "gb", "uk", "pk", "bd", "latn", "deva", "arab"}


class ColumnPair(NamedTuple):
    source: int  # 0-based
    target: int
    new_label: str  # the header to write, if the target column is appended


class TableLayout(NamedTuple):
    header_index: int  # among the given rows, or -1 if there is no header
    columns: list[ColumnPair]


def find_layout(rows: Sequence[Sequence[str]], column_count: int, context: DocumentContext) -> TableLayout | None:
    """Find the header and the columns to translate, or return None if the table has none of them.

    Args:
        rows: The table's first nonblank rows.
        column_count: The width of its widest row. New columns are appended after it.
        context: Gives the languages and `--column`.
    """
    rows = rows[: MAX_TITLE_ROWS + 1]
    # A title such as "English survey" may name the language too, so the widest match is the header.
    candidates = [(index, row) for index, row in enumerate(rows) if is_header(row, context)]
    header_index, labels = max(candidates, key=lambda item: min(sum(map(bool, item[1])), 2), default=(-1, []))
    selection = [_split_selection(name, labels) for name in context.settings.columns]
    pairs = [(_find_column(source, labels, context), target) for source, target in selection]
    if not selection:
        pairs = [(index, "") for index, label in enumerate(labels) if _names_source(label, context)]
    sources = {source: target for source, target in pairs if source is not None and source < column_count}
    if not sources or any(source not in sources for source, _ in pairs):
        return None
    columns: list[ColumnPair] = []
    for source, target_name in sources.items():
        label = labels[source] if source < len(labels) else ""
        new_label = target_name or _create_target_label(label, context)
        target = _find_column(new_label, labels, context) if context.target_language else None
        if target is None and not target_name:
            target = _find_target_column(label, labels, context)
        if target in sources or target in [column.target for column in columns]:
            raise UserError(f"{context.name}: the target column {new_label!r} is in use. Give --column SOURCE=TARGET.")
        if target is None:
            columns.append(ColumnPair(source, column_count, new_label))
            column_count += 1
        else:
            columns.append(ColumnPair(source, target, ""))
    return TableLayout(header_index, columns)


def is_header(cells: Sequence[str], context: DocumentContext) -> bool:
    """Return whether `cells` has every column that `--column` names, or else one that names the source language."""
    sources = [_split_selection(name, cells)[0] for name in context.settings.columns]
    if names := [name for name in sources if not name.isdecimal()]:
        return all(_find_column(name, cells, context) is not None for name in names)
    return any(_names_source(cell, context) for cell in cells)


def make_columns_error(rows: Sequence[Sequence[str]], context: DocumentContext) -> UserError:
    """Return the error for a table without the columns to translate, given its first `rows`."""
    labels = next((row for row in rows if sum(map(bool, row)) > 1), rows[0] if rows else [])
    first_labels = ", ".join(repr(label[:30]) for label in labels[:12] if label) or "no cells"
    missing = (
        " and ".join(map(repr, context.settings.columns)) or f"named {find_language(context.source_language).name}"
    )
    fix = "Give --column a header or a 1-based index, or translate whole lines with --format lines."
    return UnsupportedDocumentError(
        f"{context.name} has no column {missing}. It starts with {first_labels}. "
        f"{fix if context.target_language else 'Name the language in the header.'}"
    )


def _split_selection(name: str, labels: Sequence[str]) -> tuple[str, str]:
    source, _, target = (name, "", "") if name.strip().casefold() in fold_labels(labels) else name.partition("=")
    return source.strip(), target.strip()


def _find_column(name: str, labels: Sequence[str], context: DocumentContext) -> int | None:
    folded_labels, folded_name = fold_labels(labels), name.strip().casefold()
    if folded_name in folded_labels:
        return folded_labels.index(folded_name)
    if name.isdecimal() and len(name) <= 4 and int(name):
        return int(name) - 1
    if language := LANGUAGES_BY_NAME.get(folded_name):  # `--column en` finds "English"
        return next((i for i, label in enumerate(labels) if _parse_label(label) == (language.code, [])), None)
    return None


def _parse_label(label: str) -> tuple[str, list[str]]:
    """Return the one language that `label` names, or "", and its other significant words."""
    words = _LABEL_WORD.findall(label.casefold())
    names = [word for word in words if word in LANGUAGES_BY_NAME and (len(words) == 1 or word not in AMBIGUOUS_CODES)]
    codes = {LANGUAGES_BY_NAME[name].code for name in names}
    other_words = [word for word in words if word not in (*names, *_GENERIC_WORDS, *(_SUBTAGS if names else ()))]
    return codes.pop() if len(codes) == 1 else "", other_words


def _names_source(label: str, context: DocumentContext) -> bool:
    code, other_words = _parse_label(label)
    is_role = label.strip().casefold() in ("source", "source text")
    return (code == context.source_language and len(other_words) <= 1 and not label.endswith((".", "?"))) or is_role


def _find_target_column(source_label: str, labels: Sequence[str], context: DocumentContext) -> int | None:
    """Find the column that pairs with `source_label`: "question_hi" with "question_en", "Hindi" with "Question"."""
    source_words = _parse_label(source_label)[1]
    candidates = [(context.target_language, source_words)]
    if len(context.settings.columns) == 1 or not source_words:
        candidates.append((context.target_language, []))
    parsed_labels = list(map(_parse_label, labels))
    for candidate in candidates if context.target_language else ():
        if candidate in parsed_labels:
            return parsed_labels.index(candidate)
    roles = ("target", "target text", "translation") if len(context.settings.columns) <= 1 and not source_words else ()
    return next((index for index, label in enumerate(fold_labels(labels)) if label in roles), None)


def _create_target_label(source_label: str, context: DocumentContext) -> str:
    """Return "label::Hindi (hi)" for "label::English (en)", and "Question (Hindi)" for "Question"."""
    source, target = map(find_language, (context.source_language, context.target_language or context.source_language))

    def replace_language(word: re.Match[str]) -> str:
        if LANGUAGES_BY_NAME.get(word[0].casefold()) != source:
            return word[0]
        name = target.code if len(word[0]) <= 3 else target.name
        return name.upper() if word[0].isupper() else name.lower() if word[0].islower() else name

    label = _LABEL_WORD.sub(replace_language, source_label.strip())
    if _SUBTAGS.intersection(_LABEL_WORD.findall(label.casefold())) and not _parse_label(label)[1]:
        return target.name
    return label if label != source_label.strip() else f"{label} ({target.name})".lstrip()


class CsvDocument(TextDocument):
    """Empty target cells are filled. Every other cell keeps its characters and its quoting."""

    delimiters = ",;\t|"

    def __init__(self, data: bytes, context: DocumentContext) -> None:
        super().__init__(data, context)
        lines = self.text.split("\n")
        table = DelimitedTable(
            Path(context.name), lines, self.delimiters, lambda row: len(row) > 1 and is_header(row, context)
        )
        if not table.header and self.delimiters[0] == "\t":  # only a header shows that a TSV file has another delimiter
            table = DelimitedTable(Path(context.name), lines, "\t")
        rows = list(table.read_rows())
        self._delimiter = table.delimiter
        self._cell_pattern = re.compile(rf'(?s) *"(?:[^"]|"")*+"(?=[{self._delimiter}]|\Z)|[^{self._delimiter}]*')
        first_rows = [cells for _, cells in rows[: MAX_TITLE_ROWS + 1]]
        column_count = max((len(cells) for _, cells in rows), default=0)
        if not (layout := find_layout(first_rows, column_count, context)):
            raise make_columns_error(first_rows, context)
        self._changes: list[tuple[int, int, int, dict[int, Passage | str]]] = []
        header = first_rows[layout.header_index] if layout.header_index >= 0 else None
        for line_number, cells in rows[max(layout.header_index, 0) :]:
            if header and any(map(str.strip, cells[len(header) :])):
                raise context.make_error(
                    line_number, f"has more cells than the header. Quote each cell that contains {self._delimiter!r}."
                )
            values: dict[int, Passage | str] = {}
            for source, target, new_label in layout.columns:
                if cells == header:
                    values |= {target: new_label} if new_label else {}
                elif not "".join(cells[target : target + 1]).strip():
                    text = "".join(cells[source : source + 1]).strip()
                    values[target] = "" if is_formula(text) else self.add_passage([text])
            line_count = 1 + sum(cell.count("\n") for cell in cells)
            self._changes += [(line_number - 1, line_count, len(cells), values)] if values else []

    def render(self) -> bytes:
        # Line terminators are kept one by one: Excel ends rows with CRLF, and lines within a cell with LF.
        chunks = re.split("(\r\n?|\n)", self.original_text)
        for line_index, line_count, cell_count, values in self._changes:
            start, end = 2 * line_index, 2 * (line_index + line_count) - 1
            cells = self._split_row("".join(chunks[start:end]), cell_count)
            cells += [""] * (max(values) + 1 - len(cells))
            is_quoted = all(cell.startswith('"') for cell in cells if cell)
            for index, value in values.items():
                cells[index] = self._format_cell(
                    value if isinstance(value, str) else value.get_target_text(), is_quoted
                )
            chunks[start:end] = [self._delimiter.join(cells), *[""] * (end - start - 1)]
        return self.byte_order_mark + "".join(chunks).encode(errors="replace")

    def _split_row(self, row: str, cell_count: int) -> list[str]:
        if len(cells := row.split(self._delimiter)) == cell_count:
            return cells
        cells, position = [], 0
        while position <= len(row) and (cell := self._cell_pattern.match(row, position)):
            cells.append(cell[0])
            position = cell.end() + 1
        return cells

    def _format_cell(self, text: str, is_quoted: bool) -> str:
        text = escape_formula(text)
        has_quote = text.startswith('"') if self._delimiter == "\t" else '"' in text
        if is_quoted or has_quote or self._delimiter in text or "\n" in text:
            return '"' + text.replace('"', '""') + '"'
        return text


class TsvDocument(CsvDocument):
    """A table whose cells are separated by tabs."""

    delimiters = "\t,;|"
