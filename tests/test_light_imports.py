"""Importing torch takes seconds, so only training may. Each command runs in a subprocess that logs its imports."""

import re

import pytest

from fairseq_indic.demo.phrasebook import write_phrasebook


@pytest.fixture
def run_without_torch(cli, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")  # child processes log theirs too

    def run(*arguments, stdin=""):
        result = cli(*arguments, stdin=stdin)
        packages = set(re.findall(r"^import time:.*\| +(\w+)", result.stderr, re.MULTILINE))
        assert "fairseq_indic" in packages
        assert not packages & {"torch", "fairseq", "fairseq_cli"}
        assert result.stdout.strip()
        return packages

    return run


def test_help_loads_no_numerical_library(run_without_torch):
    heavy_packages = {"numpy", "numba", "scipy", "polars", "ctranslate2", "sentencepiece", "fastapi", "pydantic"}
    assert not run_without_torch("--help") & heavy_packages


def test_summarize_without_model_loads_no_translation_library(run_without_torch):
    packages = run_without_torch("summarize", "-", "-l", "en", stdin="The girls read books.\n")
    assert "numpy" in packages  # lazy imports are logged too
    assert not packages & {"numba", "ctranslate2", "sentencepiece"}


def test_prepare_does_not_import_torch(run_without_torch, tmp_path):
    write_phrasebook(tmp_path)
    run_without_torch("prepare", "-s", "en", "-t", "hi", "--train", tmp_path / "test", "--out", tmp_path / "data")


def test_tagger_does_not_import_torch(run_without_torch):
    run_without_torch("tagger", "tag", "-l", "en", stdin="The girls read.\n")


def test_score_does_not_import_torch(run_without_torch, tmp_path):
    text = tmp_path / "text"
    text.write_text("यह मेरी किताब है।\n", encoding="utf-8")
    run_without_torch("score", "-t", "hi", "--ref", text, text, "--metrics", "all", "--html", tmp_path / "page.html")
