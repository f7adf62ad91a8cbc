"""What a second `train` into the same MODEL does, and what a MODEL records of the first."""

import json
import shutil
import signal
from pathlib import Path

import pytest
import torch
from fairseq.logging import progress_bar
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fairseq_indic.corpus.prepare import prepare
from fairseq_indic.criterions.cross_entropy import CrossEntropy
from fairseq_indic.errors import UserError
from fairseq_indic.io.files import read_lines
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.training import runner
from fairseq_indic.training.history import read_history
from fairseq_indic.training.settings import TrainSettings
from fairseq_indic.training.stage import CheckpointState
from fairseq_indic.training.train import train
from fairseq_indic.translation.translator import Translator

DATA = Path(__file__).parent.parent / "stored" / "samples" / "data"
FLAGS = "--encoder-layers 1 --decoder-layers 1 --embed-dim 16 --ffn-dim 16 --attention-heads 1 --chrf-sentences 0 "
FLAGS += "--log-interval 1 --span-rate 0 --no-lexical-embeddings"


def make_settings(*flags, **settings):
    return TrainSettings(fairseq_flags=(*FLAGS.split(), *map(str, flags)), **settings)


def read_updates(model, split):
    entries = map(json.loads, read_lines(model / "history.jsonl"))
    return [entry["update"] for entry in entries if entry["split"] == split]


def train_until_interrupt(data, out, settings, update):
    def interrupt(event):
        if (event.split, event.update) == ("train", update):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        train(data, out, settings, on_metrics=interrupt)


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    """A MODEL of four updates, its TensorBoard directory, and its flags."""
    directory = tmp_path_factory.mktemp("finished")
    flags = (f"--tensorboard-logdir={directory / 'logs'}", "--log-file", directory / "log.txt")
    train(DATA.resolve(), directory / "model", make_settings(*flags, "--max-update", 4))
    return directory / "model", directory / "logs", flags


def test_model_contains_no_absolute_path(finished_run):
    model = finished_run[0]
    paths = [path for path in model.rglob("*") if path.is_file()]
    assert model / "checkpoints/checkpoint_best.pt" in paths
    for directory in (model.parent, DATA.resolve().parent):
        assert [path for path in paths if str(directory).encode() in path.read_bytes()] == []


def test_tensorboard_has_the_metrics_of_the_history(finished_run):
    model, logs, _ = finished_run
    for split, tag in (("train", "train_inner"), ("valid", "valid")):
        events = EventAccumulator(str(logs / tag)).Reload().Scalars("ppl")
        expected = {entry["update"]: entry["ppl"] for entry in read_history(model) if entry["split"] == split}
        assert {event.step: event.value for event in events if event.step <= 4} == pytest.approx(expected)
    assert not progress_bar._tensorboard_writers  # the next run opens its own directory


def test_tensorboard_flag_requires_the_extra(tmp_path, monkeypatch):
    monkeypatch.setattr(progress_bar, "SummaryWriter", None)
    with pytest.raises(UserError, match=r"\[tensorboard\]"):
        train(DATA, tmp_path / "model", make_settings("--tensorboard-logdir", tmp_path / "logs", "--max-update", 1))


def test_larger_budget_continues_a_finished_model(finished_run, tmp_path, caplog):
    model, flags = shutil.copytree(finished_run[0], tmp_path / "model"), finished_run[2]
    settings = make_settings(*flags, "--max-update", 9)
    train_until_interrupt(DATA, model, settings, update=6)
    assert read_updates(model, "valid") == [4] and Translator.load(model).translate(["Good morning."])
    train(DATA, model, settings)
    assert read_updates(model, "train") == list(range(1, 10))
    first, second = (entry["nll_loss"] for entry in read_history(model) if entry["split"] == "valid")
    assert second < first and [path.name for path in tmp_path.iterdir()] == ["model"]
    assert "far from convergence, after 9 updates" in caplog.text and "--max-update 1000." in caplog.text


@pytest.mark.parametrize(
    ("flags", "settings", "message"),
    [
        (("--max-update", 4), {}, "increase --minutes or --max-update"),
        (("--max-update=3",), {}, "has trained for 4 updates"),
        (("--max-update", 9), {"seed": 2}, "--seed was 1"),
    ],
)
def test_finished_model_is_kept_unless_only_the_budget_grows(finished_run, flags, settings, message):
    with pytest.raises(UserError, match=f"{message}.*--force"):
        train(DATA, finished_run[0], make_settings(*finished_run[2], *flags, **settings))
    assert not finished_run[0].with_name("model.unfinished").exists()


@pytest.mark.parametrize(("split", "name"), [("train", "training"), ("valid", "validation")])
def test_resume_rejects_changed_data_of_equal_size_and_vocabulary(tmp_path, split, name):
    def prepare_data():
        prepare(TextPipeline.load(DATA), text / "train", tmp_path / "data", valid=text / "valid", force=True)

    text, settings = shutil.copytree(DATA, tmp_path / "text"), make_settings("--max-update", 3)
    prepare_data()
    train_until_interrupt(tmp_path / "data", tmp_path / "model", settings, update=1)
    (text / f"{split}.hi").write_text("कल " + (text / f"{split}.hi").read_text("utf-8"), "utf-8")
    prepare_data()
    with pytest.raises(UserError, match=rf"\(DATA's {name} set has changed\)"):
        train(tmp_path / "data", tmp_path / "model", settings)


def test_early_stopping_count_survives_interruptions(tmp_path, monkeypatch):
    """The loss is constant, so validation 1 is the best, and validation 4, at update 8, exhausts the patience."""
    monkeypatch.setattr(runner, "write_model_directory", lambda *_, **__: None)
    settings = make_settings(
        "--lr", 1e-12, "--patience", 3, "--save-interval-updates", 2, "--validate-interval-updates", 2
    )
    for update in (4, 5, 8):
        train_until_interrupt(DATA, tmp_path / "model", settings, update)
    assert CheckpointState.load(tmp_path / "model/checkpoints").stale_validations == 3
    train(DATA, tmp_path / "model", settings)
    assert read_updates(tmp_path / "model", "valid") == [2, 4, 6, 8, 10, 12]  # the cooldown ends at 8 / 0.7


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--max-tokens", 3), r"--max-tokens must be at least 8 .*, but is 3"),
        (("--max-tokens-valid", 3), "--max-tokens-valid must be at least"),
        (("--max-source-positions", 1), "--max-source-positions .* at least"),
        (("--update-freq", 0), "--update-freq must be at least 1"),
        (("--lr", 0), "--lr must be"),
    ],
)
def test_value_below_minimum_is_a_user_error(tmp_path, flags, message):
    with pytest.raises(UserError, match=message):
        train(DATA, tmp_path / "model", make_settings(*flags, "--max-update", 1))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("max_sentences", [20, 0])
def test_run_that_exceeds_memory_trains_or_fails(tmp_path, monkeypatch, max_sentences):
    compute_loss = CrossEntropy.forward

    def limit_memory(criterion, model, sample):
        if sample["nsentences"] > max_sentences:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return compute_loss(criterion, model, sample)

    monkeypatch.setattr(CrossEntropy, "forward", limit_memory)
    settings = make_settings("--max-update", 3, minutes=60)
    if max_sentences:
        train(DATA, tmp_path / "model", settings)
        assert read_updates(tmp_path / "model", "train") == [1, 2, 3]
    else:
        with pytest.raises(UserError, match="too little free memory"):
            train(DATA, tmp_path / "model", settings)
        assert not list(tmp_path.iterdir())
