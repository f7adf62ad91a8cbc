"""TSV, CSV and workbook tables: delimiter and header detection, row parsing, and spreadsheet formula escaping."""

__lazy_modules__ = ["fairseq_indic.io.workbooks"]

import csv
import re
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from fairseq_indic.errors import UserError
from fairseq_indic.io.files import MAX_LINE_CHARACTERS, ProgressCallback, get_format_suffix, read_lines
from fairseq_indic.io.workbooks import Sheet, read_sheets

type Row = tuple[int, list[str]]  # the 1-based number of the row's first line, and its cells
type HeaderPredicate = Callable[[list[str]], object]

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".ods")
MAX_TITLE_ROWS = 19  # nonblank rows above the header
_DEFAULT_DELIMITERS = "\t,;|"
_SAMPLE_LINES = 500
_MAX_SAMPLE_LINE_CHARACTERS = 50_000
_MAX_CSV_LINE_CHARACTERS = 5_000_000
_MAX_LINES_PER_CELL = 50
_QUOTED_CELL = re.compile(r'"[^"]*(?:""[^"]*)*"')
_TSV_CELL = re.compile(rf"({_QUOTED_CELL.pattern}|[^\t\n]*)(?:\t|\Z)")
_FORMULA_START = re.compile(r"""=\s*[-+($@'"{]*[\w\[]|=".|[-+@][A-Z][A-Z.]*\(""")
_FORMULA_LITERAL = re.compile(r"""(?:"[^"]*")+|'[^']*'|\[[^\[\]]*\]""")  # a string, sheet name or column name
_PROSE = re.compile(r"[\w.)]\s+\w|[^\w)%]\Z")  # adjacent operands, or final punctuation
_ERROR_VALUE = re.compile(r"#(?:N/A|NAME\?|(?:VALUE|REF|DIV/0|NUM|NULL|SPILL|ERROR)!)")


class Table(ABC):
    """A single-pass table reader.

    Attributes:
        path: The file.
        name: The file and, in a workbook, the sheet, for messages.
        header: The first of the top rows that passed the header test, if any.
        sample_rows: The first nonblank rows.
    """

    path: Path
    name: str
    header: Row | None
    sample_rows: list[Row]
    sample_lines: list[str]
    delimiter = "\t"
    sheet_name = ""
    is_hidden = False

    @abstractmethod
    def read_rows(self, column_count: int | None = None) -> Iterator[Row]:
        """Yield every nonblank row, including any title and header.

        Args:
            column_count: Disambiguates quotation marks in TSV. By default the header's, else the most frequent.
        """

    def read_records(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield the line number and the stripped cells, by case-folded label, of each row below the header.

        Missing cells are empty. Repeated headers, as in concatenated files, are skipped.
        """
        assert self.header
        header_line_number, labels = self.header[0], fold_labels(self.header[1])
        for line_number, cells in self.read_rows():
            if line_number <= header_line_number:
                continue
            if any(map(str.strip, cells[len(labels) :])):
                raise UserError(
                    f"{self.format_location(line_number)}, has more cells than the header ({len(cells)}, expected "
                    f"{len(labels)}). Put quotation marks around a cell that contains {self.delimiter!r}."
                )
            values = [cell.strip() for cell in (cells + [""] * len(labels))[: len(labels)]]
            if fold_labels(values) != labels:
                yield line_number, dict(zip(labels, values, strict=True))

    def format_location(self, line_number: int) -> str:
        """Name the row at `line_number` for a message."""
        return f"{self.name}, {'row' if self.sheet_name else 'line'} {line_number}"


class SheetTable(Table):
    """One `sheet` of the workbook at `path`. The first row that passes `is_header` is the header."""

    def __init__(self, path: Path, sheet: "Sheet", is_header: HeaderPredicate | None = None) -> None:
        self.path, self.name = path, f"{path}, sheet {sheet.name!r}"
        self.sheet_name, self.is_hidden = sheet.name, sheet.is_hidden
        self.sample_rows = list(islice(sheet.rows, _SAMPLE_LINES))
        self.sample_lines = ["\t".join(cells) for _, cells in self.sample_rows]
        self._rows = chain(self.sample_rows, sheet.rows)
        self.header = _find_header(self.sample_rows, is_header)

    def read_rows(self, column_count: int | None = None) -> Iterator[Row]:
        return self._rows


class DelimitedTable(Table):
    """A TSV or CSV table. The delimiter and the header are detected in a sample of the first lines.

    Args:
        path: The file, for error messages.
        lines: Its lines, without terminators.
        delimiters: The candidate delimiters, most likely first.
        is_header: Tests a row's cells. The first row that passes, under any delimiter, is the header.
    """

    def __init__(
        self,
        path: Path,
        lines: Iterable[str],
        delimiters: str = _DEFAULT_DELIMITERS,
        is_header: HeaderPredicate | None = None,
    ) -> None:
        self.path, self.name = path, str(path)
        lines = (line.removeprefix("\ufeff") for line in lines)  # concatenated files may each have a byte-order mark
        initial_lines = list(islice(lines, _SAMPLE_LINES))
        if initial_lines and re.fullmatch('"?sep=."?', initial_lines[0]):  # Excel's delimiter declaration
            delimiters, initial_lines[0] = initial_lines[0].strip('"')[-1], ""
        self._lines = chain(initial_lines, lines)
        self.sample_lines = [line[:_MAX_SAMPLE_LINE_CHARACTERS] for line in initial_lines]
        self._is_fully_quoted = _is_fully_quoted(self.sample_lines)
        tab_counts = Counter(line.count("\t") for line in self.sample_lines if "\t" in line)
        self._tsv_column_count = max(tab_counts, key=tab_counts.__getitem__, default=0) + 1
        rows_by_delimiter = {delimiter: self._parse_sample(delimiter) for delimiter in delimiters}
        headers = (
            (delimiter, row) for delimiter, rows in rows_by_delimiter.items() if (row := _find_header(rows, is_header))
        )
        self.delimiter, self.header = next(headers, None) or (_infer_delimiter(rows_by_delimiter), None)
        self.sample_rows = rows_by_delimiter[self.delimiter]

    def read_rows(self, column_count: int | None = None) -> Iterator[Row]:
        column_count = column_count or (len(self.header[1]) if self.header else self._tsv_column_count)
        return self._parse_rows(self._lines, self.delimiter, column_count)

    def _parse_rows(self, lines: Iterable[str], delimiter: str, column_count: int) -> Iterator[Row]:
        if delimiter == "\t":
            rows = parse_tsv(lines, column_count, self._is_fully_quoted)
        else:
            rows = _parse_csv(lines, delimiter, self.path)
        return (row for row in rows if any(map(str.strip, row[1])))

    def _parse_sample(self, delimiter: str) -> list[Row]:
        rows: list[Row] = []
        with suppress(UserError):  # the delimiter may be wrong, or the sample may end inside a cell
            rows += self._parse_rows(self.sample_lines, delimiter, self._tsv_column_count)
        return rows


def read_table(
    path: Path,
    encoding: str = "utf-8",
    delimiters: str = _DEFAULT_DELIMITERS,
    *,
    is_header: HeaderPredicate | None = None,
    on_progress: ProgressCallback | None = None,
) -> Table:
    """Open a TSV or CSV file, or a workbook's first visible sheet with a header, or else its first nonblank one."""
    tables = read_tables(path, encoding, delimiters, is_header=is_header, on_progress=on_progress)
    return min(tables, key=lambda table: (table.is_hidden, table.header is None))


def read_tables(
    path: Path,
    encoding: str = "utf-8",
    delimiters: str = _DEFAULT_DELIMITERS,
    *,
    is_header: HeaderPredicate | None = None,
    on_progress: ProgressCallback | None = None,
) -> list[Table]:
    """Open a TSV or CSV file, or the nonblank sheets of a workbook. There is at least one table, which may be empty.

    See `DelimitedTable` and `read_lines` for the arguments.
    """
    if not is_workbook(path):
        return [DelimitedTable(path, read_lines(path, encoding, on_progress), delimiters, is_header)]
    tables = [SheetTable(path, sheet, is_header) for sheet in read_sheets(path, on_progress)]
    return [table for table in tables if table.sample_rows] or [DelimitedTable(path, [])]


def is_workbook(path: Path) -> bool:
    return get_format_suffix(path) in WORKBOOK_SUFFIXES


def fold_labels(labels: Iterable[str]) -> list[str]:
    """Strip and case-fold column `labels` for comparison."""
    return [label.strip().casefold() for label in labels]


def is_formula(text: str) -> bool:
    """Return whether the cell `text` is a formula or an error value, unlike "= means equal" or "- item"."""
    if not _FORMULA_START.match(text):
        return bool(_ERROR_VALUE.fullmatch(text))
    return not _PROSE.search(_FORMULA_LITERAL.sub("0", text))


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it, even after leading white space."""
    stripped = text.lstrip()
    return f"'{text}" if len(stripped) > 1 and stripped[0] in "=+-@" else text


def _find_header(rows: list[Row], is_header: HeaderPredicate | None) -> Row | None:
    return next((row for row in rows[: MAX_TITLE_ROWS + 1] if is_header and is_header(row[1])), None)


def _infer_delimiter(rows_by_delimiter: dict[str, list[Row]]) -> str:
    """Among the delimiters that split most rows, prefer a tab, then the most regular table, then not a comma.

    Sentences often contain commas, seldom semicolons and never tabs.
    """

    def rank_delimiter(delimiter: str) -> tuple[bool, int, int, bool]:
        rows = [cells for _, cells in rows_by_delimiter[delimiter] if len(cells) > 1]
        two_column_count = sum(not any(cells[2:]) for cells in rows)
        return delimiter == "\t", max(Counter(map(len, rows)).values()), two_column_count, delimiter != ","

    candidates = [
        delimiter
        for delimiter, rows in rows_by_delimiter.items()
        if 2 * sum(len(cells) > 1 for _, cells in rows) > len(rows)
    ]
    return max(candidates, key=rank_delimiter, default=next(iter(rows_by_delimiter)))


def _parse_csv(lines: Iterable[str], delimiter: str, path: Path) -> Iterator[Row]:
    def sanitize_lines() -> Iterator[str]:
        for line_number, line in enumerate(lines, 1):
            if len(line) > _MAX_CSV_LINE_CHARACTERS:  # truncating it could leave a quoted cell open
                raise UserError(
                    f"{path}, line {line_number}, has over {_MAX_CSV_LINE_CHARACTERS:,} characters. Remove or split it."
                )
            yield line.replace("\r", " ").replace("\0", "") + "\n"  # csv treats a bare CR as a row terminator

    csv.field_size_limit(MAX_LINE_CHARACTERS)
    reader = csv.reader(sanitize_lines(), delimiter=delimiter, strict=True, skipinitialspace=True)
    start_line = 1
    try:
        for cells in reader:
            yield start_line, cells
            start_line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {start_line}, has a quotation mark that is not closed at the end of its cell. "
            'Put quotation marks around the whole cell and double those inside (""), or save the file as TSV.'
        ) from error


def parse_tsv(lines: Iterable[str], column_count: int, is_fully_quoted: bool) -> Iterator[Row]:
    """Parse TSV. Quotation marks are literal unless only spreadsheet quoting explains them, and never merge rows.

    Args:
        lines: The lines, without terminators.
        column_count: The expected number of cells in a row.
        is_fully_quoted: Whether the writer quoted every text cell.
    """
    remaining_lines = iter(lines)
    lookahead: deque[str] = deque()
    line_number = 0
    while (line := lookahead.popleft() if lookahead else next(remaining_lines, None)) is not None:
        line_number += 1
        start_line, cells = line_number, line.split("\t")
        if '"' in line:
            if len(cells) > column_count:
                cells = _parse_quoted_row(line, column_count) or cells
            elif cells[-1].startswith('"') and cells[-1].count('"') % 2:
                lookahead.extend(islice(remaining_lines, _MAX_LINES_PER_CELL - len(lookahead)))
                for consumed_count, next_line in enumerate(lookahead, 1):
                    line += "\n" + next_line
                    if line.count("\t") >= column_count:
                        break
                    if quoted_cells := _parse_quoted_row(line, column_count):
                        cells, line_number = quoted_cells, line_number + consumed_count
                        lookahead = deque(islice(lookahead, consumed_count, None))
                        break
            cells = [_unquote_cell(cell, is_fully_quoted) for cell in cells]
        yield start_line, cells


def _is_fully_quoted(lines: list[str]) -> bool:
    """Return whether every text cell in TSV `lines` is quoted, as R writes them."""
    cells = [cell for line in lines if "\t" in line for cell in line.split("\t") if any(map(str.isalpha, cell[:100]))]
    return bool(cells) and all(cell[0] == '"' or cell[-1] == '"' for cell in cells)


def _parse_quoted_row(text: str, column_count: int) -> list[str] | None:
    cells: list[str] = []
    position = 0
    while len(cells) < column_count and (match := _TSV_CELL.match(text, position)):
        cells.append(match[1])
        position = match.end()
        if position == match.end(1):
            return cells if len(cells) == column_count else None
    return None


def _unquote_cell(cell: str, is_fully_quoted: bool) -> str:
    if _QUOTED_CELL.fullmatch(cell) and (is_fully_quoted or any(special in cell[1:-1] for special in '"\t\n')):
        return cell[1:-1].replace('""', '"')
    return cell
