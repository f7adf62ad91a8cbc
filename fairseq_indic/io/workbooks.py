"""Reading the sheets of XLSX and ODS workbooks as rows of text."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fairseq_indic.errors import UserError
from fairseq_indic.io.archives import open_archive
from fairseq_indic.io.files import ProgressCallback, read_chunks


class Sheet(NamedTuple):
    name: str
    is_hidden: bool
    rows: Iterator[tuple[int, list[str]]]  # the 1-based number and the cells of each nonblank row


def read_sheets(path: Path, on_progress: ProgressCallback | None = None) -> Iterator[Sheet]:
    """Yield the worksheets of `path`. A formula is read as its stored result, and an error value as an empty cell."""
    with _open_workbook(path, on_progress) as workbook:
        for index, metadata in enumerate(workbook.sheets_metadata):
            if metadata.typ == SheetTypeEnum.WorkSheet:
                rows = _read_rows(workbook.get_sheet_by_index(index, load_merged_cells=False))
                yield Sheet(metadata.name, metadata.visible != SheetVisibleEnum.Visible, rows)


def read_custom_properties(path: Path) -> dict[str, str]:
    """Return the custom document properties of the workbook `path`."""
    with _open_workbook(path, None) as workbook:
        return workbook.workbook_properties.custom_properties


@contextmanager
def _open_workbook(path: Path, on_progress: ProgressCallback | None) -> Iterator[CalamineWorkbook]:
    data = b"".join(read_chunks(path, on_progress))
    open_archive(data, str(path)).close()
    try:
        with CalamineWorkbook.from_filelike(BytesIO(data)) as workbook:
            yield workbook
    except (CalamineError, OSError) as error:
        raise UserError(
            f"Cannot read {path} as a workbook: {error}. Copy its table into a new workbook without a password."
        ) from error


def _read_rows(sheet: CalamineSheet) -> Iterator[tuple[int, list[str]]]:
    if sheet.start is None:
        return
    leading_cells = [""] * sheet.start[1]  # calamine omits the empty columns on the left
    for row_number, values in enumerate(sheet.iter_rows(), 1):
        if values.count("") < len(values):
            cells = [value if type(value) is str else format_cell(value) for value in values]
            if any(map(str.strip, cells)):
                yield row_number, leading_cells + cells


def format_cell(value: object) -> str:
    """Return the text of a cell's `value`, without the cell's number format."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # a spreadsheet's precision
    if isinstance(value, datetime | time) and not value.second:
        return value.isoformat(timespec="minutes").replace("T", " ")
    return str(value)
