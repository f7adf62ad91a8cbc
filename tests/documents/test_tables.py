import io
from zipfile import ZipFile

import openpyxl
import pytest
from openpyxl.styles import Font

from fairseq_indic import UserError
from tests.documents.conftest import translate_document
from tests.documents.samples import save_to_bytes, write_table


@pytest.mark.parametrize(
    ("source", "columns", "expected"),
    [
        ("id,English,Hindi\n007, a,\n\n2,b,kept\n", (), "id,English,Hindi\n007, a,A\n\n2,b,kept\n"),
        ("English survey\nid;en\n1;a", (), "English survey\nid;en;hi\n1;a;A"),
        ('en,hi\r\n"a,\nB",\r\n', (), 'en,hi\r\n"a,\nB","A,\nB"\r\n'),
        ('\ufeff"id","Question"\n"1","a"\n', ("question",), '\ufeff"id","Question","Question (Hindi)"\n"1","a","A"\n'),
        ("Question,हिन्दी\na\n", ("Question",), "Question,हिन्दी\na,A\n"),
        ("x,y,z\na,b,\n", ("y=z",), "x,y,z\na,b,B\n"),
        ("1,a\n2,b\n", ("2",), "1,a,A\n2,b,B\n"),
        ("English\na\n", ("en",), "English,Hindi\na,A\n"),
        (
            "label::English (en),hint::English (en),hint::Hindi (hi)\na,b,\n",
            (),
            "label::English (en),hint::English (en),hint::Hindi (hi),label::Hindi (hi)\na,b,B,A\n",
        ),
    ],
)
def test_csv_fills_target_column(source, columns, expected):
    assert translate_document("a.csv", source, columns=columns) == expected


@pytest.mark.parametrize(
    ("source", "columns", "message"),
    [
        ("id,text\n1,a\n", (), "no column named English. It starts with 'id', 'text'"),
        ("id,text\n1,a\n", ("text", "9"), "no column"),
        ("id,en\n1,a, b\n", (), "line 2, has more cells than the header"),
        ('id,en\n1,"a\n', (), "line 2, has a quotation mark"),
        ("id,en\n1,a\n", ("en=en",), "is in use"),
    ],
)
def test_csv_without_usable_column_is_refused(source, columns, message):
    with pytest.raises(UserError, match=message):
        translate_document("a.csv", source, columns=columns)


def test_tsv_has_another_delimiter_only_if_its_header_does():
    assert translate_document("a.tsv", "id,English\n1,a\n") == "id,English,Hindi\n1,a,A\n"
    assert translate_document("a.tsv", "English\na, b\nc, d\n") == "English\tHindi\na, b\tA, B\nc, d\tC, D\n"


def test_xlsx_changes_only_empty_target_cells():
    workbook = openpyxl.Workbook()
    rows = [["Survey"], ["English", "Urdu", "Count"], ["red", None, "=1+1"], ["blue", "kept"], [5], ["teal", "=A6"]]
    for row in rows:
        workbook.active.append(row)
    workbook.active["A3"].font = Font(bold=True)
    workbook.create_sheet("Notes").append(["kept"])
    data = save_to_bytes(workbook)
    output = translate_document("a.xlsx", data, target="ur")

    sheet = openpyxl.load_workbook(io.BytesIO(output)).active
    assert [cell.value for cell in sheet["B"]] == [None, "Urdu", "RED", "kept", None, "=A6"]
    assert (sheet["B3"].font.bold, sheet["B3"].alignment.readingOrder, sheet["C3"].value) == (True, 2, "=1+1")
    before, after = ZipFile(io.BytesIO(data)), ZipFile(io.BytesIO(output))
    changed_parts = {name for name in before.namelist() if before.read(name) != after.read(name)}
    assert changed_parts == {"xl/worksheets/sheet1.xml", "xl/styles.xml"}


def test_csv_formula_is_not_translated(get_sources):
    formulas = ["=SUM(A1:A9)", '=IF(B2>0,"Paid in full","Due")', "='Price list'!B2 * 2", "+SUM(A1)", "#N/A", "=Total"]
    texts = ["= means equal", "=> Next page", "- Wash hands", "+ Add(new) row", "@home", "= Summary ="]
    assert get_sources("a.csv", write_table(formulas + texts, ",")) == texts
