"""Excel workbooks. Cells are added to the sheets' XML, so formulas, charts, comments and macros are preserved."""

import copy
import re
from functools import cache

from lxml import etree

from fairseq_indic.documents.base import DocumentContext
from fairseq_indic.documents.office import OfficeDocument
from fairseq_indic.documents.passages import Passage
from fairseq_indic.documents.tables import TableLayout, find_layout, make_columns_error
from fairseq_indic.documents.xml import XML_SPACE, Element, get_namespace_prefix
from fairseq_indic.io.tables import MAX_TITLE_ROWS

_CELL_REFERENCE = re.compile(r"([A-Z]{1,3})[0-9]+")
_ESCAPE = re.compile(r"_x((?![Dd][89A-Fa-f])[0-9A-Fa-f]{4})_")
_NEEDS_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)|[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_MAX_CELL_CHARACTERS = 32_767
_RIGHT_TO_LEFT_ORDER = "2"

type _Row = tuple[Element, dict[int, Element]]  # and its cells, by 0-based column


class XlsxDocument(OfficeDocument):
    """Empty target cells are filled with text, in every sheet that has the source column."""

    def __init__(self, data: bytes, context: DocumentContext) -> None:
        super().__init__(data, context, "workbook")
        self._prefix = get_namespace_prefix(self.parse_part(self.main_part, is_modified=False))
        self._shared_strings = [
            self._get_string(item)
            for name in self.find_related_parts("sharedStrings")
            for item in self.parse_part(name, is_modified=False).iterchildren(f"{self._prefix}si")
        ]
        self._changes: list[tuple[_Row, int, int, Passage | str]] = []  # with the source and target columns
        self._right_to_left_styles: dict[str, str] = {}
        first_rows_by_sheet, has_columns = [], False
        for name in self.find_related_parts("worksheet"):
            sheet = self.parse_part(name, is_modified=False)
            rows = self._read_rows(sheet, name)
            first_rows = [
                [self._get_text(cells.get(column)) for column in range(max(cells) + 1)]
                for _, cells in rows[: MAX_TITLE_ROWS + 1]
            ]
            first_rows_by_sheet.append(first_rows)
            column_count = max((max(i for i, cell in cells.items() if len(cell)) + 1 for _, cells in rows), default=0)
            if layout := find_layout(first_rows, column_count, context):
                self._add_sheet(self.parse_part(name), rows, layout)
                has_columns = True
        if not has_columns:
            raise make_columns_error(next(filter(None, first_rows_by_sheet), []), context)

    def _read_rows(self, sheet: Element, name: str) -> list[_Row]:
        """Return the rows that have a value. Cells and rows without a reference are given one."""
        rows, row_number = [], 0
        for row in sheet.iterfind(f"{self._prefix}sheetData/{self._prefix}row"):
            row_number = int(row.get("r")) if row.get("r", "").isdecimal() else row_number + 1
            row.set("r", str(row_number))
            cells, column = {}, -1
            for cell in row.iterchildren(f"{self._prefix}c"):
                if "r" not in cell.attrib:
                    cell.set("r", f"{_format_column(column + 1)}{row_number}")
                if not (reference := _CELL_REFERENCE.fullmatch(cell.get("r"))):
                    raise self.make_part_error(name, f"has the invalid cell reference {cell.get('r')!r}")
                cells[column := _parse_column(reference[1])] = cell
            if any(map(len, cells.values())):
                rows.append((row, cells))
        return rows

    def _add_sheet(self, sheet: Element, rows: list[_Row], layout: TableLayout) -> None:
        for source, target, new_label in layout.columns:
            if new_label and layout.header_index >= 0:
                self._changes.append((rows[layout.header_index], source, target, new_label))
        for row in rows[layout.header_index + 1 :]:
            for source, target, _ in layout.columns:
                cell, target_cell = row[1].get(source), row[1].get(target)
                is_filled = target_cell is not None and (
                    target_cell.find(f"{self._prefix}f") is not None or self._get_text(target_cell).strip()
                )
                if cell is not None and cell.get("t") in ("s", "str", "inlineStr") and not is_filled:
                    self._changes.append((row, source, target, self.add_passage([self._get_text(cell).strip()])))
        for dimension in sheet.iterchildren(f"{self._prefix}dimension"):
            start, _, end = dimension.get("ref", "A1").partition(":")
            if reference := _CELL_REFERENCE.fullmatch(end or start):
                last_column = max(_parse_column(reference[1]), *(column.target for column in layout.columns))
                dimension.set("ref", f"{start}:{_format_column(last_column)}{reference[0][len(reference[1]) :]}")

    def _get_text(self, cell: Element | None) -> str:
        if cell is None:
            return ""
        if cell.get("t") == "inlineStr":
            return "".join(map(self._get_string, cell.iterchildren(f"{self._prefix}is")))
        value = cell.findtext(f"{self._prefix}v") or ""
        if cell.get("t") != "s" or not value:
            return value
        if not value.isdecimal() or int(value[:12]) >= len(self._shared_strings):
            raise self.make_part_error("sharedStrings", f"has no string {value[:12]}, which cell {cell.get('r')} uses")
        return self._shared_strings[int(value)]

    def _get_string(self, item: Element) -> str:
        """Return the text of a plain or rich string, without its phonetic guide."""
        nodes = [node for node in item.iter(f"{self._prefix}t") if not node.getparent().tag.endswith("rPh")]
        text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), "".join([node.text or "" for node in nodes]))
        return text.replace("\r\n", "\n")

    def render(self) -> bytes:
        for (row, cells), source, target, value in self._changes:
            if not (text := value if isinstance(value, str) else value.get_target_text()):
                continue
            reference = f"{_format_column(target)}{row.get('r')}"
            if len(text) > _MAX_CELL_CHARACTERS:
                problem = f"would have {len(text):,} characters in {reference}, over Excel's {_MAX_CELL_CHARACTERS:,}."
                raise self.context.make_error(None, f"{problem} Split the source cell.")
            if (cell := cells.get(target)) is None:
                cell = etree.SubElement(row, f"{self._prefix}c", r=reference)
                if source in cells and (style_index := cells[source].get("s")):
                    cell.set("s", style_index)
                row.insert(sum(column < target for column in cells), cell)
                row.attrib.pop("spans", None)
                cells[target] = cell
            del cell[:]
            cell.set("t", "inlineStr")  # which is never evaluated as a formula
            node = etree.SubElement(etree.SubElement(cell, f"{self._prefix}is"), f"{self._prefix}t")
            node.text = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
            node.set(XML_SPACE, "preserve")
            if self.context.is_right_to_left and isinstance(value, Passage):
                cell.set("s", self._get_right_to_left_style(cell.get("s", "0")))
        return super().render()

    def _get_right_to_left_style(self, style_index: str) -> str:
        """Return the index of a copy of a cell style with right-to-left reading order, which is added on first use."""
        for name in self.find_related_parts("styles") if style_index not in self._right_to_left_styles else ():
            styles = self.parse_part(name).find(f"{self._prefix}cellXfs")
            if styles is not None and style_index.isdecimal() and int(style_index) < len(styles):
                styles.append(style := copy.deepcopy(styles[int(style_index)]))
                if (alignment := style.find(f"{self._prefix}alignment")) is None:
                    style.insert(0, alignment := etree.SubElement(style, f"{self._prefix}alignment"))
                alignment.set("readingOrder", _RIGHT_TO_LEFT_ORDER)
                style.set("applyAlignment", "1")
                styles.set("count", str(len(styles)))
                self._right_to_left_styles[style_index] = str(len(styles) - 1)
        return self._right_to_left_styles.setdefault(style_index, style_index)


@cache
def _parse_column(letters: str) -> int:
    return sum(26**power * (ord(letter) - ord("A") + 1) for power, letter in enumerate(reversed(letters))) - 1


@cache
def _format_column(index: int) -> str:
    return (_format_column(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
