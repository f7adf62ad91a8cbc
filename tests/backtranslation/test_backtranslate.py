import gzip
import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from fairseq_indic import BacktranslationSettings as Settings
from fairseq_indic import Translator, UserError, backtranslate, corpus_score, prepare, train
from fairseq_indic.backtranslation import monolingual
from fairseq_indic.backtranslation.backtranslate import ResumableCorpusWriter
from fairseq_indic.demo.phrasebook import make_pairs
from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.training.settings import TrainSettings
from fairseq_indic.translation.engines.base import Engine, Hypothesis

HINDI = list(dict.fromkeys(hindi for _, hindi in make_pairs(150, seed=5)))


class BatchDependentEngine(Engine):
    """Maps Hindi to Latin letters, with a suffix that depends on the whole batch. `overrides` has fixed outputs."""

    def __init__(self):
        self.overrides, self.overrides_sampling_only, self.inputs = {}, False, []

    def translate_async(self, sentences, options):
        self.inputs += sentences
        suffix = chr(ord("a") + sum(map(len, sentences)) % 26)

        def translate_sentence(sentence):
            if sentence in self.overrides and (options.sample or not self.overrides_sampling_only):
                return self.overrides[sentence]
            return (
                "".join(letter if letter == " " else chr(ord("a") + ord(letter) % 26) for letter in sentence) + suffix
            )

        return lambda: [[Hypothesis(translate_sentence(sentence))] for sentence in sentences]


@pytest.fixture(scope="module")
def bayes_models(phrasebook, tmp_path_factory):
    directory = tmp_path_factory.mktemp("bayes")
    for source, target in (("hi", "en"), ("en", "hi")):
        prepare(PipelineSettings(source, target), phrasebook / "valid", directory / f"{source}.data")
        train(directory / f"{source}.data", directory / source, TrainSettings("bayes"))
    return directory


@pytest.fixture
def engine(monkeypatch):
    engine = BatchDependentEngine()
    monkeypatch.setattr(Translator, "load", lambda *_: Translator(engine, "hi", "en"))
    monkeypatch.setattr(monolingual, "CHUNK_CHARACTERS", 400)
    monkeypatch.setattr(monolingual, "BLOCK_LINES", 32)
    return engine


@pytest.fixture
def input_path(tmp_path):
    """A monolingual file with blank lines, and duplicates far from their first occurrence."""
    path = tmp_path / "mono.hi"
    path.write_text("\n".join(["", *HINDI, "", *random.Random(1).sample(HINDI, 40), ""]), "utf-8")
    return path


@pytest.fixture
def run_backtranslate(bayes_models, input_path, tmp_path):
    def run_backtranslate(name="out", settings=None, **options):
        return backtranslate(bayes_models / "hi", options.pop("text", input_path), tmp_path / name, settings, **options)

    return run_backtranslate


@pytest.fixture
def read_outputs(tmp_path):
    """Return a function that reads the sources, targets and removed rows of several outputs, concatenated."""

    def read_outputs(*names):
        sides = [b"".join((tmp_path / f"{name}.{side}").read_bytes() for name in names) for side in ("en", "hi")]
        return *sides, b"".join((tmp_path / f"{name}.removed.tsv").read_bytes().split(b"\n", 1)[1] for name in names)

    return read_outputs


def inject_interrupt(monkeypatch, owner, name, call_count):
    """Make `owner.name` raise KeyboardInterrupt once, after `call_count` successful calls."""
    original, calls = getattr(owner, name), iter(range(10_000))

    def interrupt_once(*arguments):
        if next(calls) == call_count:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(owner, name, interrupt_once)


@pytest.mark.parametrize(("method", "count"), [("beam", 2), ("noised-beam", 7)])
def test_shards_concatenate_to_unsharded_output(engine, run_backtranslate, read_outputs, method, count):
    expected = run_backtranslate("expected", Settings(method))
    reports = [run_backtranslate(f"part{k}", Settings(method), shard=f"{k}/{count}") for k in range(1, count + 1)]
    assert read_outputs(*(f"part{k}" for k in range(1, count + 1))) == read_outputs("expected")
    assert (expected.written, expected.reasons) == (len(HINDI), {"empty": 2, "duplicate": 40})
    assert {report.written for report in reports} <= {len(HINDI) // count, len(HINDI) // count + 1}
    assert read_outputs("expected")[1].decode().splitlines() == HINDI


def test_shard_count_may_exceed_line_count(engine, run_backtranslate, read_outputs, input_path):
    input_path.write_text(f"\n{HINDI[0]}\n{HINDI[0]}\n{HINDI[1]}\n\n", "utf-8")
    run_backtranslate("expected")
    assert [run_backtranslate(f"part{k}", shard=f"{k}/4").written for k in range(1, 5)] == [0, 1, 0, 1]
    assert read_outputs("part1", "part2", "part3", "part4") == read_outputs("expected")


@pytest.mark.parametrize("call_count", [0, 1, 5, 13])
def test_resumed_run_is_byte_identical(engine, run_backtranslate, read_outputs, tmp_path, monkeypatch, call_count):
    settings = Settings("noised-beam")
    expected = run_backtranslate("expected", settings, shard="2/2")
    inject_interrupt(monkeypatch, os, "fsync", call_count)  # between the writes of one chunk's files
    with pytest.raises(KeyboardInterrupt):
        run_backtranslate("out", settings, shard="2/2")
    assert {path.name for path in tmp_path.glob("out.*")} <= {"out.unfinished"}
    engine.inputs.clear()
    assert run_backtranslate("out", settings, shard="2/2") == expected
    assert read_outputs("out") == read_outputs("expected")
    assert call_count < 13 or len(engine.inputs) < expected.written
    assert not (tmp_path / "out.unfinished").exists()


@pytest.mark.parametrize("rename_count", range(3))
def test_interrupted_overwrite_never_mixes_two_runs(
    engine, run_backtranslate, read_outputs, tmp_path, monkeypatch, rename_count
):
    run_backtranslate("expected", Settings("noised-beam"))
    run_backtranslate("out")
    replace, parts = Path.replace, iter(range(9))

    def interrupt_once(path, destination):
        if path.suffix == ".part" and next(parts) == rename_count:
            raise KeyboardInterrupt
        return replace(path, destination)

    monkeypatch.setattr(Path, "replace", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        run_backtranslate("out", Settings("noised-beam"), force=True)
    assert not (tmp_path / "out.en").exists()
    run_backtranslate("out", Settings("noised-beam"))
    assert read_outputs("out") == read_outputs("expected")


def test_changed_request_does_not_resume(engine, run_backtranslate, bayes_models, input_path, tmp_path, monkeypatch):
    inject_interrupt(monkeypatch, ResumableCorpusWriter, "append_chunk", 2)
    with pytest.raises(KeyboardInterrupt):
        run_backtranslate()
    (tmp_path / "other.hi").write_text(input_path.read_text("utf-8") + "नई पंक्ति\n", "utf-8")
    attempts = {
        "other input": lambda: run_backtranslate(text=tmp_path / "other.hi"),
        "another model": lambda: backtranslate(bayes_models / "en", input_path, tmp_path / "out"),
        "other settings": lambda: run_backtranslate(settings=Settings(beam=2)),
        "another shard": lambda: run_backtranslate(shard="1/2"),
    }
    for cause, attempt in attempts.items():
        with pytest.raises(UserError, match=f"unfinished run with {cause}\\."):
            attempt()
    assert run_backtranslate(text=tmp_path / "other.hi", force=True).written == len(HINDI) + 1


def test_finished_corpus_and_unrelated_files_are_preserved(engine, run_backtranslate, tmp_path):
    report = run_backtranslate()
    engine.inputs.clear()
    assert run_backtranslate() == report
    assert not engine.inputs
    with pytest.raises(UserError, match="--force"):
        run_backtranslate(settings=Settings("noised-beam"))
    with pytest.raises(UserError, match="would replace the input file"):
        run_backtranslate("mono", force=True)
    (tmp_path / "real.en").write_text("unrelated")
    with pytest.raises(UserError, match="not a back-translation"):
        run_backtranslate("real", force=True)
    assert not list(tmp_path.glob("*.unfinished"))


@pytest.mark.parametrize(
    "record", [{"real_pairs": 5}, {"source_language": "te", "target_language": "hi", "model": ["1f"]}, [], "corrupt"]
)
def test_unrelated_metadata_does_not_permit_overwrite(engine, run_backtranslate, tmp_path, record):
    (tmp_path / "out.synthetic.json").write_text(json.dumps(record))
    (tmp_path / "out.en").write_text("unrelated")
    with pytest.raises(UserError, match="not a back-translation between these languages"):
        run_backtranslate(force=True)
    assert (tmp_path / "out.en").read_text() == "unrelated"


def test_concurrent_run_on_same_output_is_rejected(engine, run_backtranslate, tmp_path):
    with (
        ResumableCorpusWriter(tmp_path / "out", ("en", "hi"), False).lock_directory(),
        pytest.raises(UserError, match="Another run"),
    ):
        run_backtranslate()


def test_input_change_between_passes_is_rejected(engine, run_backtranslate, input_path, tmp_path, monkeypatch):
    start_or_resume = ResumableCorpusWriter.start_or_resume
    monkeypatch.setattr(
        ResumableCorpusWriter,
        "start_or_resume",
        lambda *arguments: input_path.write_text(HINDI[0], "utf-8") and start_or_resume(*arguments),
    )
    with pytest.raises(UserError, match="input changed"):
        run_backtranslate()
    assert not (tmp_path / "out.en").exists()


def test_every_filter_reason_is_listed_in_removed_tsv(engine, run_backtranslate, read_outputs, input_path, tmp_path):
    engine.overrides |= {
        "पहला वाक्य": "-",
        "दूसरा वाक्य": "दूसरा वाक्य",
        "तीसरा वाक्य": "कुछ और ही",
        "चौथा वाक्य": "a very long answer that goes far beyond what such a short line could mean",
        "यह पाँचवाँ वाक्य कुछ लंबा है": "go to it go to me go to it go to",
        "छठा वाक्य": "a " * 251,
    }
    lines = [*HINDI[:4], *engine.overrides, "...", "शब्द " * 251, "=only English", HINDI[0].replace(" ", "  ") + "!"]
    input_path.write_text("\n".join(lines[:7]), "utf-8")
    (tmp_path / "more.gz").write_bytes(gzip.compress("\r\n".join(lines[7:]).encode("utf-16")))
    report = run_backtranslate(text=[input_path, tmp_path / "more.gz"])
    rows = [row.split("\t") for row in read_outputs("out")[2].decode().splitlines()]
    assert [tuple(row[:3]) for row in rows] == [
        ("mono.hi", "5", "empty-output"),
        ("mono.hi", "6", "untranslated"),
        ("mono.hi", "7", "wrong-script-output"),
        ("more.gz", "1", "length-ratio"),
        ("more.gz", "2", "repetition"),
        ("more.gz", "3", "overlong-output"),
        ("more.gz", "4", "empty"),
        ("more.gz", "5", "overlong"),
        ("more.gz", "6", "wrong-script"),
        ("more.gz", "7", "duplicate"),
    ]
    assert rows[8][4] == "'=only English"
    assert (report.read, report.written, report.reasons) == (14, 4, {row[2]: 1 for row in rows})
    assert (
        run_backtranslate(
            "kept", Settings(keep=("repetition", "wrong-script")), text=[input_path, tmp_path / "more.gz"]
        ).written
        == 6
    )


def test_sampling_retries_filtered_translations(engine, run_backtranslate, read_outputs):
    engine.overrides, engine.overrides_sampling_only = dict.fromkeys(HINDI[::3], ""), True
    for k in (1, 2, 3):
        run_backtranslate(f"part{k}", Settings("sampling"), shard=f"{k}/3")
    sources, targets, _ = read_outputs("part1", "part2", "part3")
    assert targets.decode().splitlines() == HINDI
    assert all(sources.decode().splitlines())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n…\n", "is empty"),
        ("This is English.\n", "Use the reverse model"),
        ("क " * 300, "too long"),
    ],
)
def test_unusable_input_is_rejected_without_output(run_backtranslate, input_path, tmp_path, content, message):
    input_path.write_text(content, "utf-8")
    with pytest.raises(UserError, match=message):
        run_backtranslate()
    assert list(tmp_path.iterdir()) == [input_path]


@pytest.mark.parametrize("shard", ["0/4", "5/4", "3", "1/0", "a/b"])
def test_invalid_shard_is_rejected(run_backtranslate, shard):
    with pytest.raises(UserError, match="K from 1 to N"):
        run_backtranslate(shard=shard)


def test_round_trip_filter_removes_low_chrf_pairs(run_backtranslate, bayes_models, read_outputs):
    plain = run_backtranslate("plain")
    strict = run_backtranslate("strict", Settings(min_round_trip=60), round_trip=bayes_models / "en")
    assert 0 < strict.written == plain.written - strict.reasons["round-trip"]
    sources, targets = (side.decode().splitlines() for side in read_outputs("plain")[:2])
    round_trips = Translator.load(bayes_models / "en").translate(sources)
    expected = [
        line
        for line, round_trip in zip(targets, round_trips, strict=True)
        if corpus_score("chrf++", [round_trip], [[line]], "hi") >= 60
    ]
    assert read_outputs("strict")[1].decode().splitlines() == expected


def test_prepare_marks_output_as_synthetic(run_backtranslate, phrasebook, tmp_path):
    run_backtranslate()
    assert json.loads((tmp_path / "out.synthetic.json").read_bytes())["settings"]["method"] == "beam"
    prepare(PipelineSettings("en", "hi"), [phrasebook / "valid", tmp_path / "out"], tmp_path / "data")
    assert [part.synthetic for part in DataDirectory.open(tmp_path / "data").get_partitions("train")] == [False, True]


KILL_IN_THIRD_CHUNK_SCRIPT = """
import itertools, os, signal
from fairseq_indic.cli.main import main
from fairseq_indic.backtranslation import monolingual
monolingual.CHUNK_CHARACTERS, calls = 400, itertools.count()
os.fsync = lambda _: next(calls) == 7 and os.kill(os.getpid(), signal.SIGKILL)
main()
"""


def test_killed_transformer_run_resumes_with_other_thread_count_without_torch(
    trained, read_outputs, tmp_path, monkeypatch, cli
):
    model, input_path = trained()[1], tmp_path / "mono.en"
    input_path.write_text("\n".join(english for english, _ in make_pairs(120, seed=5)))
    arguments = ["backtranslate", model, "-i", input_path, "--method", "noised-beam", "--out", tmp_path / "out"]
    command = [sys.executable, "-X", "importtime", "-c", KILL_IN_THIRD_CHUNK_SCRIPT, *arguments, "--threads", "1"]
    killed_process = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert killed_process.returncode == -signal.SIGKILL
    assert " ctranslate2\n" in killed_process.stderr
    assert " torch\n" not in killed_process.stderr

    monkeypatch.setattr(monolingual, "CHUNK_CHARACTERS", 400)
    for name in ("out", "expected"):
        report = backtranslate(model, input_path, tmp_path / name, Settings("noised-beam"), threads=3)
    assert read_outputs("out") == read_outputs("expected")
    assert report.written > 100
    assert f"wrote {report.written} pairs" in cli(*arguments).stdout


@pytest.mark.parametrize(("rejected_warnings", "reasons"), [((), {}), (("negation",), {"failed-check": 1})])
def test_rejected_warnings_remove_their_lines(engine, run_backtranslate, tmp_path, rejected_warnings, reasons):
    engine.translate_async = lambda sentences, _: lambda: [[Hypothesis("open the door")] for _ in sentences]
    (tmp_path / "commands").write_text("दरवाज़ा खोलो\nदरवाज़ा मत खोलो\n", "utf-8")
    report = run_backtranslate(text=tmp_path / "commands", rejected_warnings=rejected_warnings)
    assert (report.written, report.reasons) == (2 - len(reasons), reasons)
