import datetime
import zipfile

import pytest
from xlsxwriter import Workbook

from fairseq_indic import ReadSettings, UserError, clean
from fairseq_indic.io.tables import read_table

PAIRS = [("come here", "यहाँ आओ"), ("go home", "घर जाओ"), ("sit down", "बैठ जाओ")]


@pytest.fixture
def write_workbook(tmp_path):
    def write_sheets(sheets, name="book.xlsx", origin=(0, 0)):
        with Workbook(tmp_path / name, {"default_date_format": "dd/mm/yyyy"}) as workbook:
            for sheet_name, rows in sheets.items():
                sheet = workbook.add_worksheet(sheet_name)
                for index, row in enumerate(rows):
                    sheet.write_row(origin[0] + index, origin[1], row)
                if sheet_name == "Hidden":
                    sheet.hide()
        return tmp_path / name

    return write_sheets


@pytest.fixture
def clean_pairs(tmp_path, read_pairs):
    def run_clean(path, **options):
        clean("en", "hi", path, tmp_path / "out", **options)
        return read_pairs(tmp_path / "out" / "train")

    return run_clean


def test_cells_are_read_as_text_with_their_row_and_column(write_workbook):
    row = [5, 0.1 + 0.2, True, datetime.date(2024, 3, 1), datetime.datetime(2024, 3, 1, 9, 30), "a\nb"]
    table = read_table(write_workbook({"Sheet": [row]}, origin=(2, 1)))
    assert list(table.read_rows()) == [(3, ["", "5", "0.3", "TRUE", "2024-03-01", "2024-03-01 09:30", "a\nb"])]


def test_every_visible_sheet_of_the_direction_is_read(write_workbook, clean_pairs, caplog):
    sheets = {
        "Instructions": [["Owner", "Asha"], ["Deadline", "Friday"]],
        "January": [["Phrase list"], [], ["No.", "Hindi", "English"], [1, *PAIRS[0][::-1]]],
        "Hidden": [["English", "Hindi"], ["a draft", "एक मसौदा"]],
        "Marathi": [["Source", "Target"], ["drink water", "पाणी प्या"]],
        "Continued": PAIRS[1:],
        "Blank": [],
    }
    assert clean_pairs(write_workbook(sheets)) == PAIRS
    assert all(f"sheet {name!r}, is skipped" in caplog.text for name in ("Instructions", "Hidden", "Marathi"))


def test_column_numbers_count_from_column_a(write_workbook, clean_pairs):
    path = write_workbook({"Sheet": [["x", *pair] for pair in PAIRS]}, origin=(1, 1))
    assert clean_pairs(path, reading=ReadSettings(columns=("3", "4"))) == PAIRS


def test_exclude_takes_every_cell_of_a_workbook(write_workbook, write_corpus, clean_pairs):
    path = write_workbook({"Test": [["come here"]], "Hidden": [["other", "बैठ जाओ"]]})
    assert clean_pairs(write_corpus(PAIRS), exclude=path) == PAIRS[1:2]


def test_ods_is_read(tmp_path, clean_pairs):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    rows = "".join(f"<table:table-row>{cell(source)}{cell(target)}</table:table-row>" for source, target in PAIRS)
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<office:body><table:table table:name="A">{rows}</table:table></office:body>')
    assert clean_pairs(tmp_path / "book.ods") == PAIRS


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"A": []}, "is empty"),
        ({"A": [["English", "Tamil"], ["come", "வா"]], "B": [["notes"]]}, r"No visible sheet .* \('A', 'B'\)"),
    ],
)
def test_workbook_without_pairs_is_rejected(write_workbook, clean_pairs, sheets, message):
    with pytest.raises(UserError, match=message):
        clean_pairs(write_workbook(sheets))


def test_zip_bomb_is_rejected_without_decompressing_it(write_workbook, monkeypatch):
    monkeypatch.setattr("fairseq_indic.io.archives.MIN_BYTES_FOR_RATIO_CHECK", 1 << 20)
    path = write_workbook({"A": PAIRS})
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * (8 << 20))
    with pytest.raises(UserError, match="expands to 8 MB"):
        read_table(path)


def test_distant_cell_and_corrupt_part_are_rejected(write_workbook, tmp_path):
    with Workbook(tmp_path / "sparse.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "first")
        sheet.write("XFD1048576", "last")
    with zipfile.ZipFile(tmp_path / "other.xlsx", "w") as archive:
        archive.writestr("README", "not a workbook")
    for name in ("sparse.xlsx", "other.xlsx"):
        with pytest.raises(UserError, match=f"Cannot read .*{name} as a workbook"):
            read_table(tmp_path / name)
