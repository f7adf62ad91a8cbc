from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic.errors import UserError
from fairseq_indic.io.tables import DelimitedTable, escape_formula, fold_labels, parse_tsv


def make_table(text):
    return DelimitedTable(Path("table"), text.split("\n"), is_header=lambda cells: "score" in fold_labels(cells))


@pytest.mark.parametrize(
    ("text", "delimiter"),
    [("a, b\tc", "\t"), ("a, b;c", ";"), ("a, b;c;", ";"), ('"a; b",c', ","), ("sep=|\na,b|c", "|"), ("a", "\t")],
)
def test_table_infers_delimiter_without_header(text, delimiter):
    table = make_table(text)
    assert (table.delimiter, table.header) == (delimiter, None)


@pytest.mark.parametrize("delimiter", "\t,;|")
def test_read_records_skips_title_blank_rows_and_repeated_header(delimiter):
    table = make_table("Title\n\nID/ Score\n1/2.5 \n/\n\ufeffid/score\n2".replace("/", delimiter))
    assert list(table.read_records()) == [(4, {"id": "1", "score": "2.5"}), (7, {"id": "2", "score": ""})]


def test_read_records_rejects_extra_cells():
    with pytest.raises(UserError, match="line 2, has more cells than the header"):
        list(make_table("id,score\n1,2,5").read_records())


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2", "@me", " =1+1", "\t=1", "\r\n@me"])
def test_escape_formula_prefixes_formula_even_after_white_space(text):
    assert escape_formula(text) == f"'{text}"


@pytest.mark.parametrize("text", ["", " ", "-", " +", "a=b"])
def test_escape_formula_preserves_plain_text(text):
    assert escape_formula(text) == text


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.text('a" ', max_size=4)] * 2), max_size=6))
def test_parse_tsv_never_merges_rows_at_quotation_marks(rows):
    parsed_rows = list(parse_tsv(map("\t".join, rows), 2, is_fully_quoted=False))
    assert [(line, [cell.replace('"', "") for cell in cells]) for line, cells in parsed_rows] == [
        (line, [cell.replace('"', "") for cell in row]) for line, row in enumerate(rows, 1)
    ]
