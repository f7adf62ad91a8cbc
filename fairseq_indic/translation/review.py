"""The review file: a workbook of translated segments, doubtful ones first, which is also a corpus once corrected."""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BytesIO
from itertools import batched
from pathlib import Path

from xlsxwriter import Workbook

from fairseq_indic.errors import UserError
from fairseq_indic.io.atomic import write_atomically
from fairseq_indic.io.workbooks import format_cell, read_custom_properties, read_sheets
from fairseq_indic.languages import LANGUAGES, Direction, find_language
from fairseq_indic.text.scripts import find_dominant_script
from fairseq_indic.translation.memory import NearMatch, TranslationMemory
from fairseq_indic.translation.result import Translation

logger = logging.getLogger(__name__)

MAX_CELL_CHARACTERS = 32_767  # Excel's limit
MAX_SHEET_ROWS = 1_048_575  # Excel's limit, less the header
_NEAR_MATCH_BATCH_ROWS = 4000
_CHECKSUM_PROPERTY = "fairseq-indic checksum"  # of the cells as written, to tell whether they were edited
_TEXT_WIDTH = 60
_DOUBTFUL_COLOR = "#FFF2CC"


@dataclass(slots=True)
class _Row:
    source: str
    translation: Translation
    file: str
    number: int  # of its first occurrence among the file's lines or segments, from 1
    count: int = 1


class ReviewFile:
    """Collects one row for each distinct source, so that a correction cannot conflict with an uncorrected copy.

    Args:
        direction: The source and target language codes, which the header names.
        memory: If given, its near matches get columns.
    """

    def __init__(self, direction: Direction, memory: TranslationMemory | None = None) -> None:
        self._direction, self._memory = direction, memory
        self._rows: dict[str, _Row] = {}
        self._file, self._number = "", 0

    def add(self, source: str, translation: Translation, file: str = "") -> None:
        """Add the next segment of the input `file`. One without letters only advances the numbering."""
        self._file, self._number = file, self._number + 1 if file == self._file else 1
        if row := self._rows.get(source := source.strip()):
            row.count += 1
        elif any(map(str.isalpha, source)):
            self._rows[source] = _Row(source, translation, file, self._number)

    def write_workbook(self, path: Path) -> None:
        """Write the rows to `path`: those with warnings first, by rising confidence, then the others in order."""
        rows = sorted(
            self._rows.values(), key=lambda row: row.translation.confidence if row.translation.warnings else 2
        )
        content, digest = BytesIO(), hashlib.sha256()
        # Spool files would outlive a kill, and XlsxWriter leaves them open when the disk is full.
        with Workbook(content, {"in_memory": True, "use_zip64": True}) as workbook:
            for index, sheet_rows in enumerate(batched(rows, MAX_SHEET_ROWS) if rows else [()]):
                for cells in self._write_sheet(workbook, f"Review {index + 1}" if index else "Review", sheet_rows):
                    digest.update(_encode_cells(cells))
            workbook.set_custom_property(_CHECKSUM_PROPERTY, digest.hexdigest(), "text")
        path.write_bytes(content.getvalue())

    def _write_sheet(self, workbook: Workbook, name: str, rows: tuple[_Row, ...]) -> Iterator[Iterable[str | float]]:
        """Write a sheet, and yield the cells of each row."""
        source_name, target_name = (find_language(code).name if code in LANGUAGES else code for code in self._direction)
        widths = {f"Source ({source_name})": _TEXT_WIDTH, f"Translation ({target_name})": _TEXT_WIDTH}
        widths |= {"Confidence": 13, "Warnings": 22, "Origin": 10, "Position": 11, "Count": 9}
        if has_files := len({row.file for row in rows}) > 1:
            widths["File"] = 30
        if self._memory:
            widths |= {"Similarity": 12, "Near match": _TEXT_WIDTH, "Near match's translation": _TEXT_WIDTH}
        sheet = workbook.add_worksheet(name)
        # The text format keeps a correction that starts with "=" or "-" from becoming a formula.
        text_style = {"text_wrap": True, "valign": "top", "num_format": "@"}
        formats = {
            (is_doubtful, is_right_to_left): workbook.add_format(
                text_style
                | {"reading_order": 1 + is_right_to_left}
                | ({"bg_color": _DOUBTFUL_COLOR} if is_doubtful else {})
            )
            for is_doubtful in (False, True)
            for is_right_to_left in (False, True)
        }
        number_format, header_format = workbook.add_format({"valign": "top"}), workbook.add_format({"bold": True})
        for column, (label, width) in enumerate(widths.items()):
            sheet.set_column(column, column, width)
            sheet.write_string(0, column, label, header_format)
        yield widths.keys()
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(rows), len(widths) - 1)
        for row_index, (row, matches) in enumerate(zip(rows, self._find_near_matches(rows), strict=True), 1):
            yield (cells := _build_cells(row, has_files, matches))
            for column, value in enumerate(cells):
                if not isinstance(value, str):
                    sheet.write_number(row_index, column, value, number_format)
                elif value or column == 1:
                    is_right_to_left = not value.isascii() and find_dominant_script(value[:40]) == "Arab"
                    cell_format = formats[bool(row.translation.warnings) and column == 1, is_right_to_left]
                    sheet.write_string(row_index, column, value[:MAX_CELL_CHARACTERS], cell_format)

    def _find_near_matches(self, rows: tuple[_Row, ...]) -> Iterator[list[NearMatch]]:
        for batch in batched(rows, _NEAR_MATCH_BATCH_ROWS):
            sources = [row.source for row in batch]
            yield from self._memory.find_near_matches(sources, *self._direction) if self._memory else [[]] * len(batch)


def _build_cells(row: _Row, has_file: bool, matches: list[NearMatch]) -> list[str | float]:
    translation = row.translation
    text = translation.text.strip()
    if max(len(row.source), len(text)) > MAX_CELL_CHARACTERS:  # a truncated pair must not be reused
        logger.warning("Segment %d is too long for a cell, so the review file lacks its translation.", row.number)
        text = ""
    cells: list[str | float] = [row.source, text, round(translation.confidence, 2), ", ".join(translation.warnings)]
    cells += [translation.origin, row.number, row.count, *[row.file] * has_file]
    if matches:
        sources, translations, similarities = zip(*matches, strict=True)
        cells += [max(similarities), "\n".join(sources), "\n".join(translations)]
    return cells


def _encode_cells(cells: Iterable[str | float]) -> bytes:
    texts = (format_cell(cell)[:MAX_CELL_CHARACTERS] for cell in cells)
    return ascii(list(filter(None, texts))).encode()


def _is_unedited(path: Path) -> bool:
    with suppress(UserError):
        if checksum := read_custom_properties(path).get(_CHECKSUM_PROPERTY):
            digest = hashlib.sha256()
            for sheet in read_sheets(path):
                for _, cells in sheet.rows:
                    digest.update(_encode_cells(cells))
            return digest.hexdigest() == checksum
    return False


@contextmanager
def open_review(
    path: Path | str, direction: Direction, memory: TranslationMemory | None = None
) -> Iterator[ReviewFile]:
    """Yield a ReviewFile, and write it atomically if the block succeeds.

    Args:
        path: The XLSX file. Only a review file that nobody has edited is replaced.
        direction: The source and target language codes.
        memory: If given, its near matches get columns.
    """
    path = Path(path)
    if path.suffix.lower() != ".xlsx":
        raise UserError(f"--review writes a workbook, so its name must end in .xlsx, but is {path}.")
    if path.exists() and not _is_unedited(path):
        raise UserError(f"{path} exists, and has edits that would be lost. Choose another --review, or delete it.")
    with write_atomically(path) as staging_path:
        yield (review := ReviewFile(direction, memory))
        review.write_workbook(staging_path)
