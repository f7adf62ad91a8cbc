import openpyxl
import pytest

from fairseq_indic import TranslationMemory, UserError, clean, open_review
from fairseq_indic.translation.result import Translation

DIRECTION = ("en", "hi")


def write_review(path, rows):
    with open_review(path, DIRECTION) as review:
        for source, translation in rows:
            review.add(source, translation)


def correct_cell(path, cell, text):
    workbook = openpyxl.load_workbook(path)
    workbook.active[cell] = text
    workbook.save(path)


def test_review_lists_distinct_segments_with_doubtful_ones_first(tmp_path):
    rows = [
        ("good", Translation("अच्छा", origin="memory")),
        ("", Translation("")),
        ("bad", Translation("बुरा", confidence=0.4, warnings=("negation", "name"))),
        ("=A1 worse", Translation("=A1 बदतर", confidence=0.123, warnings=("low-confidence",))),
        (" good", Translation(" अच्छा", origin="memory")),
    ]
    write_review(tmp_path / "review.xlsx", rows)
    sheet = openpyxl.load_workbook(tmp_path / "review.xlsx").active
    assert list(sheet.values) == [
        ("Source (English)", "Translation (Hindi)", "Confidence", "Warnings", "Origin", "Position", "Count"),
        ("=A1 worse", "=A1 बदतर", 0.12, "low-confidence", "model", 4, 1),
        ("bad", "बुरा", 0.4, "negation, name", "model", 3, 1),
        ("good", "अच्छा", 1, None, "memory", 1, 2),
    ]
    assert sheet["B2"].data_type == "s"


def test_corrected_review_is_a_memory_and_a_corpus(make_stub_translator, tmp_path, monkeypatch):
    monkeypatch.setattr("fairseq_indic.translation.review.MAX_SHEET_ROWS", 2)
    path, sources = tmp_path / "review.xlsx", ["Do <1>not</1> go.", "Come here.", "Sit down."]
    write_review(path, zip(sources, map(Translation, ["गलत", "यहाँ आओ।", "बैठो।"]), strict=True))
    correct_cell(path, "B2", "<1>मत</1> जाओ।")
    assert make_stub_translator().translate([*sources, "Do not go."], memory=TranslationMemory.read(path)) == [
        "<1>मत</1> जाओ।",
        "यहाँ आओ।",
        "बैठो।",
        "मत जाओ।",
    ]
    clean(*DIRECTION, path, tmp_path / "out")
    assert (tmp_path / "out" / "train.hi").read_text(encoding="utf-8") == "मत जाओ।\nयहाँ आओ।\nबैठो।\n"


def test_only_an_unedited_review_is_replaced(tmp_path):
    path = tmp_path / "review.xlsx"
    rows = [("a\x01 _x000D_\r\nb", Translation("क", confidence=0.5)), ("long " * 7000, Translation("ख"))]
    write_review(path, rows)
    write_review(path, rows[:1])
    correct_cell(path, "H2", "a note")
    content = path.read_bytes()
    with pytest.raises(UserError, match="has edits that would be lost"):
        write_review(path, rows)
    assert path.read_bytes() == content


def test_translate_command_reuses_its_corrected_review(cli, model, tmp_path):
    path, stdin = tmp_path / "review.xlsx", "wake me at 5\n"
    cli("translate", model, "--review", path, stdin=stdin)
    correct_cell(path, "B2", "मुझे 5 बजे जगाओ")
    assert cli("translate", model, "--memory", path, stdin=stdin.replace("5", "7")).stdout == "मुझे 7 बजे जगाओ\n"
