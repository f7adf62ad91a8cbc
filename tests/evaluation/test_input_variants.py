"""Ordinary variations in the files given to `score`."""

import json
from unicodedata import normalize

import pytest
from typer.testing import CliRunner

from fairseq_indic import UserError
from fairseq_indic.cli.main import build_app

APP = build_app()


@pytest.fixture
def run_score(tmp_path):
    def run_command(language, reference, *hypotheses, human=None):
        for name, text in {"ref": reference, "human": human or "", **dict(zip("ab", hypotheses, strict=False))}.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        command = ["score", "-t", language, "--json", "--ref", tmp_path / "ref"]
        command += [tmp_path / name for name in "ab"[: len(hypotheses)]] + ["--human", tmp_path / "human"] * bool(human)
        return json.loads(CliRunner().invoke(APP, list(map(str, command)), catch_exceptions=False).stdout)

    return run_command


@pytest.mark.parametrize(("language", "text"), [("ur", "آپ آئے اور گئے"), ("en", "a café in São Paulo")])
def test_unicode_composition_does_not_affect_scores(run_score, language, text):
    assert normalize("NFD", text) != text
    assert run_score(language, text, normalize("NFD", text))[0]["chrf++"] == 100


@pytest.mark.parametrize(
    "human",
    ["3,5;1\n2;4,25\n", "system;sentence;score\na;1;3,5\nb;1;1\na;2;2\nb;2;4,25\n"],
)
def test_human_scores_may_have_semicolons_and_decimal_commas(run_score, human):
    texts = "en", "one two three\nfour five six\n", "one two three\nfour\n", "one\nfour five\n"
    assert run_score(*texts, human=human) == run_score(*texts, human="3.5\t1\n2\t4.25\n")


def test_giant_line_is_rejected(run_score):
    with pytest.raises(UserError, match=r"a: sentence 2 has 60,000 characters, and the limit is 50,000"):
        run_score("en", "one\ntwo\n", "one\n" + "a " * 30_000)
