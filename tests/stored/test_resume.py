"""Unfinished outputs of an earlier release open, and back-translation resumes. README.md describes the samples."""

import json
import shutil
from pathlib import Path

from fairseq_indic import BacktranslationSettings, Translator, backtranslate, experiment

SAMPLES = Path(__file__).parent / "samples"


def test_backtranslation_resumes_to_uninterrupted_output(tmp_path, monkeypatch):
    directory = shutil.copytree(SAMPLES / "backtranslation", tmp_path / "backtranslation")
    submitted_chunks, start = [], Translator.start_with_warnings

    def record_chunk(translator, lines, **options):
        submitted_chunks.append(lines)
        return start(translator, lines, **options)

    monkeypatch.setattr(Translator, "start_with_warnings", record_chunk)
    settings = BacktranslationSettings("noised-beam")
    arguments = SAMPLES / "transformer", directory / "monolingual.en.gz", directory / "synthetic", settings
    report = backtranslate(*arguments, shard="50/99", threads=1)

    assert len(submitted_chunks) == 1  # the second of the shard's two chunks
    for suffix in ("en", "hi", "removed.tsv", "synthetic.json"):
        assert (directory / f"synthetic.{suffix}").read_bytes() == (directory / f"expected.{suffix}").read_bytes()
    assert not (directory / "synthetic.unfinished").exists()
    assert backtranslate(*arguments, shard="50/99", threads=1) == report
    assert len(submitted_chunks) == 1


def test_experiment_of_earlier_release_is_kept_and_not_reused(tmp_path):
    directory = shutil.copytree(SAMPLES / "experiment", tmp_path / "experiment")
    out = directory / "out"
    modification_times = {path: path.stat().st_mtime_ns for path in out.glob("*/*/**/*") if path.is_file()}

    results = experiment(directory / "spec.toml", out, data=SAMPLES / "data", only=["bayes"])

    assert not results.failures
    variants = json.loads((out / "results.json").read_bytes())
    assert [(variant["variant"], len(variant["runs"])) for variant in variants] == [("transformer", 0), ("bayes", 1)]
    assert {path: path.stat().st_mtime_ns for path in modification_times} == modification_times
    assert [len(list((out / name).iterdir())) for name in ("held-out", "data", "runs")] == [2, 2, 2]
