import json
import math
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch

from fairseq_indic.corpus.prepare import prepare
from fairseq_indic.errors import UserError
from fairseq_indic.evaluation.scores import corpus_score
from fairseq_indic.formats.model_directory import ModelManifest
from fairseq_indic.io.files import read_lines
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.training import runner
from fairseq_indic.training.recipes import Recipe
from fairseq_indic.training.run_directory import open_run_directory
from fairseq_indic.training.settings import TrainSettings
from fairseq_indic.training.train import train
from fairseq_indic.translation.translator import Translator

TINY_MODEL_FLAGS = (
    "--encoder-layers 1 --decoder-layers 1 --embed-dim 32 --ffn-dim 32 --attention-heads 2 --max-tokens 2000"
)


def make_train_settings(*flags, **settings):
    return TrainSettings(fairseq_flags=(*TINY_MODEL_FLAGS.split(), *map(str, flags)), **settings)


def read_weights(model, name="last"):
    return torch.load(model / "checkpoints" / f"checkpoint_{name}.pt", weights_only=True)["model"]


def read_last_checkpoint(model):
    return torch.load(model / "checkpoints/checkpoint_last.pt")


def read_validation_updates(model):
    entries = map(json.loads, read_lines(model / "history.jsonl"))
    return [entry["update"] for entry in entries if entry["split"] == "valid"]


def wait_for_update(process, history, update, timeout=300):
    deadline = time.monotonic() + timeout
    while process.poll() is None and not (history.exists() and f'"update": {update},' in history.read_text()):
        if time.monotonic() > deadline:
            process.kill()
            pytest.fail(f"{history} has no update {update} after {timeout} s.")
        time.sleep(0.01)


@pytest.mark.parametrize("factors", ["none", "morphology"])
def test_moved_model_translates_without_checkpoints(trained, tmp_path, factors):
    data, model = trained(factors)
    shutil.copytree(model, tmp_path / "moved", ignore=shutil.ignore_patterns("checkpoints"))
    translations = Translator.load(tmp_path / "moved").translate(read_lines(data / "test.en"))
    assert corpus_score("chrf++", translations, [list(read_lines(data / "test.hi"))], "hi") > 80
    assert not any(str(model.parent).encode() in path.read_bytes() for path in (tmp_path / "moved").rglob("*.*"))
    assert "Perplexity" in (model / "report.html").read_text(encoding="utf-8")


def test_resume_after_sigint_and_sigkill_matches_an_uninterrupted_run(prepared, cli, tmp_path):
    data, history = prepared(factors="morphology"), tmp_path / "interrupted" / "history.jsonl"
    flags = "--max-update 90 --save-interval-updates 7 --log-interval 1 --linguistic-dropout 0.5 --chrf-sentences 5"
    settings = make_train_settings(*flags.split())
    arguments = ["train", data, "--out", tmp_path / "interrupted", "--", *settings.fairseq_flags]
    for update, signal_number, status in ((10, signal.SIGINT, 130), (35, signal.SIGKILL, -signal.SIGKILL)):
        process = subprocess.Popen([sys.executable, "-m", "fairseq_indic", *arguments], stderr=subprocess.DEVNULL)
        wait_for_update(process, history, update)
        process.send_signal(signal_number)
        assert process.wait(timeout=300) == status
    assert "has not finished" in cli("translate", tmp_path / "interrupted", status=2).stderr
    assert "other data or settings" in cli(*arguments, "--lr", 1, status=2).stderr
    log = cli(*arguments)
    assert "Resuming" in log.stderr and "--user-dir fairseq_indic" in log.stderr and not log.stdout

    train(data, tmp_path / "uninterrupted", settings)
    torch.testing.assert_close(
        read_weights(tmp_path / "interrupted"), read_weights(tmp_path / "uninterrupted"), rtol=0, atol=0
    )


def test_open_ended_run_decays_the_learning_rate_after_early_stopping(prepared, tmp_path):
    train(
        prepared(factors="none"),
        tmp_path / "model",
        make_train_settings(
            "--lr", 1e-9, "--save-interval-updates", 7, "--validate-interval-updates", 7, "--chrf-sentences", 5
        ),
    )
    flags = ModelManifest.load(tmp_path / "model").training["flags"]
    max_update, updates = int(flags[flags.index("--max-update") + 1]), read_validation_updates(tmp_path / "model")
    early_stop_update = math.floor(max_update * (1 - runner.COOLDOWN_FRACTION))
    assert early_stop_update in updates[1:-1] and updates[-1] == max_update
    assert updates == sorted(set(updates)) and all(update % 7 == 0 for update in updates[:-1])
    optimizer_state = read_last_checkpoint(tmp_path / "model")["last_optimizer_state"]
    assert optimizer_state["param_groups"][0]["lr"] < 1e-11


def test_single_batch_corpus_is_validated_and_terminates(phrasebook, tmp_path, monkeypatch):
    prepare(PipelineSettings("en", "hi"), phrasebook / "valid", tmp_path / "data")
    monkeypatch.setattr(Recipe, "estimate_validation_seconds", lambda *_: 0)  # for the shortest interval
    train(
        tmp_path / "data", tmp_path / "model", make_train_settings("--lr", 1e-9, "--patience", 1, "--chrf-sentences", 0)
    )
    updates = read_validation_updates(tmp_path / "model")
    assert 3 <= len(updates) <= 5 and updates == sorted(set(updates))  # not after every one-batch epoch
    assert updates[-1] == read_last_checkpoint(tmp_path / "model")["optimizer_history"][-1]["num_updates"]


def test_on_metrics_receives_the_events_of_the_history_file(prepared, tmp_path):
    events, settings = [], make_train_settings("--max-update", 4, "--log-interval", 2, "--chrf-sentences", 5)
    train(prepared(factors="none"), tmp_path / "model", settings, on_metrics=events.append)
    assert [(event.split, event.update) for event in events] == [("train", 2), ("train", 4), ("valid", 4)]
    assert "chrf" in events[-1].metrics and events[-1].text.startswith("Update 4, validation: chrF++ ")
    entries = list(map(json.loads, read_lines(tmp_path / "model" / "history.jsonl")))
    assert entries == [{"split": event.split, "update": event.update, **event.metrics} for event in events]


def test_max_epoch_saves_the_last_update(prepared, tmp_path):
    train(prepared(factors="none"), tmp_path / "model", make_train_settings("--max-epoch", 2, "--chrf-sentences", 5))
    iterator_state = read_last_checkpoint(tmp_path / "model")["extra_state"]["train_iterator"]
    assert (iterator_state["epoch"], iterator_state["iterations_in_epoch"]) == (3, 0)


def test_overridden_components_replace_preset_flags_and_minimize_loss(prepared, tmp_path):
    flags = "--arch luong --hidden-size 16 --embed-dim 16 --criterion cross_entropy --optimizer adam --max-update 8"
    flags += " --best-checkpoint-metric loss --save-interval-updates 4 --chrf-sentences 5"
    train(prepared(factors="none"), tmp_path / "model", TrainSettings(fairseq_flags=tuple(flags.split())))
    torch.testing.assert_close(read_weights(tmp_path / "model", "best"), read_weights(tmp_path / "model"))


def test_finetune_from_model_rejects_a_different_vocabulary(trained, prepared, tmp_path):
    settings = make_train_settings("--finetune-from-model", trained()[1] / "checkpoints/checkpoint_best.pt")
    with pytest.raises(UserError, match="another vocabulary"):
        train(prepared(subword_model="unigram"), tmp_path / "model", settings)


def test_prepare_force_preserves_a_nested_model(trained, phrasebook, tmp_path):
    data, model = trained()
    shutil.copytree(model, shutil.copytree(data, tmp_path / "data") / "runs" / "first")
    with pytest.raises(UserError, match=r"would delete .*first"):
        prepare(PipelineSettings("en", "hi"), phrasebook / "valid", tmp_path / "data", force=True)


def test_force_keeps_the_finished_model_until_it_is_replaced(trained, tmp_path, monkeypatch):
    data, model = trained()
    out, settings = (
        shutil.copytree(model, tmp_path / "model"),
        make_train_settings("--max-update", 2, "--chrf-sentences", 5),
    )
    with pytest.raises(UserError, match="--force"):
        train(data, out, settings)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(runner, "write_model_directory", lambda *_, **__: 1 / 0)
        train(data, out, settings, force=True)
    torch.testing.assert_close(read_weights(out), read_weights(model))
    unexported = read_weights(tmp_path / "model.unfinished")

    train(data, out, settings, force=True)
    torch.testing.assert_close(read_weights(out), unexported, rtol=0, atol=0)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--no-such-flag"], "--no-such-flag"),
        (["--arch", "luong"], "unrecognized arguments: .*--ffn-dim"),  # a Transformer flag in TINY_MODEL_FLAGS
        (["--attention-heads", 5], "multiple of"),
        (["--dropout", 1], r"\[0, 1\)"),
        (["--no-save"], "does not support --no-save"),
        (["--max-update", "x"], "invalid int"),
        (["--lr", 1e30], "diverged"),
    ],
)
def test_invalid_flag_leaves_no_output(prepared, tmp_path, flags, message):
    with pytest.raises(UserError, match=message):
        train(prepared(factors="none"), tmp_path / "model", make_train_settings(*flags))
    assert not list(tmp_path.iterdir())


def test_train_rejects_an_unrelated_or_locked_directory(prepared, tmp_path):
    (tmp_path / "thesis.txt").write_text("unrelated")
    with pytest.raises(UserError, match="is not a MODEL"):
        train(prepared(factors="none"), tmp_path, force=True)
    with open_run_directory(tmp_path / "model", {}, force=False), pytest.raises(UserError, match="Another run"):
        train(prepared(factors="none"), tmp_path / "model", force=True)
