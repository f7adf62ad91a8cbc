import csv
import json
import shlex
import signal
import statistics
import subprocess
import sys
import time
from functools import partial

import pytest

from fairseq_indic import Translator, corpus_score, experiment, train
from fairseq_indic.cli.main import build_app
from fairseq_indic.errors import UserError
from fairseq_indic.experiments.results import format_results
from fairseq_indic.io.files import read_lines

BAYES_TABLE = "[train]\npreset = 'bayes'\n"
TINY_MODEL_TABLE = """
[fairseq]
max-update = 60
max-tokens = 300
encoder-layers = 1
decoder-layers = 1
embed-dim = 32
ffn-dim = 32
attention-heads = 2
chrf-sentences = 0
log-interval = 5
"""


class InProcessPool:
    """A WorkerPool stub that avoids the start-up time of a worker."""

    thread_count, is_closed = None, False

    def run(self, function, log_path=None, **arguments):
        try:
            function(**arguments)
        except UserError as error:
            return str(error)

    def close(self):
        pass


@pytest.fixture(autouse=True)
def use_in_process_pool(monkeypatch):
    monkeypatch.setattr("fairseq_indic.experiments.experiment.WorkerPool", lambda _: InProcessPool())


def read_line_list(path):
    return list(read_lines(path))


def write_first_pairs(directory, split, name, count):
    for language in ("en", "hi"):
        kept = read_line_list(directory / f"{split}.{language}")[:count]
        (directory / f"{name}.{language}").write_text("\n".join([*kept, ""]), encoding="utf-8")


def train_without_time_budget(train, data, out, settings, **options):
    if settings.minutes:
        raise UserError("No time.")
    train(data, out, settings, **options)


def test_results_match_output_files_and_failures_are_isolated(write_spec, tmp_path, monkeypatch):
    spec = write_spec(
        f"""metrics = ["wer", "chrf++"]
        {{data}}{BAYES_TABLE}
        [variants]
        "=1+1 <b>/../few" = {{ prepare.train = "few" }}
        broken = {{ prepare.max-words = 1, prepare.max-characters = 1 }}
        rejected = {{ prepare.train = "few", train.minutes = 9 }}
        all = {{}}"""
    )
    write_first_pairs(spec.parent, "train", "few", 30)
    out = tmp_path / "out"
    monkeypatch.setattr("fairseq_indic.training.train.train", partial(train_without_time_budget, train))
    results = experiment(spec, out)
    subset, _, _, full = results.variants
    assert results.failures["rejected"].startswith("No time. See ")
    assert results.best == [full] and "removed every training pair" in results.failures["broken"]

    translations = Translator.load(out / "variants/all/model").translate(read_line_list(spec.parent / "test.en"))
    assert read_line_list(out / "variants/all/test.txt") == translations
    chrf = corpus_score("chrf++", translations, [read_line_list(spec.parent / "test.hi")], "hi")
    assert full.mean("test", "chrf++") == chrf > subset.mean("test", "chrf++")
    assert f"| {chrf:.2f}*" in format_results(results)
    assert json.loads((out / "results.json").read_bytes())[3]["runs"][0]["test"]["chrf++"] == chrf
    rows = list(csv.DictReader(read_line_list(out / "results.csv")))
    assert [(row["variant"], row["status"]) for row in rows] == [
        ("'=1+1 <b>/../few", ""),
        ("broken", "failed"),
        ("rejected", "failed"),
        ("all", "best"),
    ]
    assert "<b>" not in (out / "report.html").read_text("utf-8")
    assert sorted(path.name for path in (out / "variants").iterdir()) == ["=1+1_b_.._few", "all"]

    monkeypatch.chdir(tmp_path)
    for command in full.commands:
        build_app()(shlex.split(command)[1:], standalone_mode=False)
    assert Translator.load("model").translate(read_line_list(spec.parent / "test.en")) == translations

    # The selection ignores the test set.
    full_path, subset_path = (variant.run_results[0].run.directory / "valid.txt" for variant in (full, subset))
    subset_path.write_bytes((spec.parent / "valid.hi").read_bytes())
    full_path.write_text("x\n" * len(read_line_list(subset_path)), encoding="utf-8")
    assert [variant.name for variant in experiment(spec, out).best] == [subset.name]


def test_random_split_is_shared_by_variants_and_excluded_from_training(write_spec, tmp_path):
    spec = write_spec(
        f"""seeds = 2
        [prepare]
        source = "en"
        target = "hi"
        train = "some"
        split = "80:20"
        {BAYES_TABLE}
        [variants]
        plain = {{}}
        cleaned = {{ prepare.remove-punctuation = true, prepare.max-words = 6, prepare.train = ["some", "valid"] }}"""
    )
    write_first_pairs(spec.parent, "train", "some", 150)
    partial_results = experiment(spec, tmp_path / "out", only=["plain"])
    assert not partial_results.best and "not run" in format_results(partial_results)
    plain, cleaned = experiment(spec, tmp_path / "out").variants
    assert plain.run_results[0].seconds == partial_results.variants[0].run_results[0].seconds
    sets = [[list(run.prepare_job.read_pairs("test")) for run in variant.runs] for variant in (plain, cleaned)]
    assert sets[0] == sets[1] and sets[0][0] != sets[0][1] and len(sets[0][0]) == 30
    for run in (*plain.runs, *cleaned.runs):
        assert not set(read_line_list(run.data_directory / "train.en")) & set(
            read_line_list(run.data_directory / "test.en")
        )
    assert plain.compute_stdev("test", "bleu") == statistics.stdev(plain.get_scores("test", "bleu")) > 0


def test_unrelated_output_directory_and_unknown_variant_are_rejected(write_spec):
    spec = write_spec("{data}" + BAYES_TABLE)
    with pytest.raises(UserError, match="exists and is not"):
        experiment(spec, spec.parent)
    with pytest.raises(UserError, match=r"matches no variant\. The variants are: base"):
        experiment(spec, spec.parent / "out", only=["other"])


def test_killed_experiment_resumes_from_checkpoint(write_spec, tmp_path):
    spec, out = write_spec("{data}" + TINY_MODEL_TABLE + "[grid]\nfairseq.lr = [0.01, 0.02]"), tmp_path / "out"
    for split in ("valid", "test"):
        write_first_pairs(spec.parent, split, split, 10)
    command = [sys.executable, "-m", "fairseq_indic", "experiment", spec, "--out", out]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
        assert any(line.startswith("[2/2] Update") for line in process.stderr)
        process.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 120
    while any(out.glob("runs/*/.model.lock")):  # the orphaned worker saves a checkpoint and exits
        assert time.monotonic() < deadline
        time.sleep(0.05)
    (record,) = out.glob("runs/*/run.json")
    modification_time = record.stat().st_mtime_ns
    assert len(list(out.glob("runs/*/model/checkpoints/checkpoint_last.pt"))) == 2

    with pytest.raises(UserError, match=r"fairseq\.drpout is not a flag"):
        experiment(spec, tmp_path / "typo", changes=["fairseq.drpout=0.1"])
    assert not (tmp_path / "typo").exists()
    first, second = experiment(spec, out).variants
    assert record.stat().st_mtime_ns == modification_time and first.run_results[0].seconds
    assert second.run_results[0].seconds is None
    assert (out / "report.html").read_text("utf-8").count("<polyline") >= 8

    # The model depends neither on the interruption nor on the worker's earlier jobs.
    uninterrupted = experiment(spec, tmp_path / "again", only=["lr=0.02"]).variants[1]
    weights = [
        next(variant.runs[0].directory.glob("model/*/model.bin")).read_bytes() for variant in (second, uninterrupted)
    ]
    assert weights[0] == weights[1]
