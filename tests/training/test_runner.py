import json
import shutil
from dataclasses import replace

import pytest
import torch

from fairseq_indic.corpus.prepare import prepare
from fairseq_indic.errors import UserError
from fairseq_indic.evaluation.scores import corpus_score
from fairseq_indic.io.files import read_lines
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.training import model_selection, recipes, runner
from fairseq_indic.training.settings import TrainSettings
from fairseq_indic.training.stage import CheckpointState
from fairseq_indic.training.train import train
from fairseq_indic.translation.translator import Translator


def make_train_settings(updates, **settings):
    return TrainSettings(fairseq_flags=("--max-update", str(updates), "--chrf-sentences", "20"), **settings)


def read_checkpoint(model, name="best"):
    return torch.load(model / "checkpoints" / f"checkpoint_{name}.pt")


def test_fine_tuning_learns_a_new_prefix_and_keeps_quality(trained, phrasebook, tmp_path):
    data, model = trained()
    for split in ("train", "valid"):
        shutil.copy(phrasebook / f"{split}.en", tmp_path)
        lines = (f"कल {line}\n" for line in read_lines(phrasebook / f"{split}.hi"))
        (tmp_path / f"{split}.hi").write_text("".join(lines), encoding="utf-8")
    prepare(TextPipeline.load(model), tmp_path / "train", tmp_path / "data", valid=tmp_path / "valid")
    train(tmp_path / "data", tmp_path / "tuned", make_train_settings(120, init=str(model)))

    translations = Translator.load(tmp_path / "tuned").translate(read_lines(data / "test.en"))
    assert sum(line.startswith("कल ") for line in translations) > 0.9 * len(translations)
    assert corpus_score("chrf++", translations, [list(read_lines(data / "test.hi"))], "hi") > 70
    assert str(model.parent) not in (tmp_path / "tuned/model.json").read_text(encoding="utf-8")
    assert not (tmp_path / "tuned/checkpoints/initial.pt").exists()


def test_fine_tuning_time_budget_excludes_the_initial_run(trained, tmp_path):
    data, model = trained()
    initial_model = shutil.copytree(model, tmp_path / "initial")
    state = read_checkpoint(initial_model)
    state["extra_state"]["previous_training_time"] = 10**6
    torch.save(state, initial_model / "checkpoints/checkpoint_best.pt")
    train(data, tmp_path / "tuned", make_train_settings(5, init=str(initial_model), minutes=60))
    assert read_checkpoint(tmp_path / "tuned", "last")["optimizer_history"][-1]["num_updates"] == 5


def test_fine_tuning_rejects_a_different_vocabulary(trained, prepared, tmp_path):
    _, model = trained()
    with pytest.raises(UserError, match="--like"):
        train(prepared(subword_model="unigram"), tmp_path / "out", make_train_settings(1, init=str(model)))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("lr_scale", "baseline_score", "expected_stage"), [(0.03, 0.0, "minimum risk"), (300, None, "likelihood")]
)
def test_minimum_risk_stage_resumes_and_is_promoted_only_if_better(
    trained, tmp_path, monkeypatch, lr_scale, baseline_score, expected_stage
):
    """The initial model is near chrF++ 100, so the promotion case lowers the likelihood stage's reported score."""
    data, model = trained()
    out, settings = tmp_path / "model", make_train_settings(2, init=str(model), reward="chrf++")
    load_state = CheckpointState.load

    def load_state_with_baseline(directory):
        state = load_state(directory)
        return replace(state, best_score=baseline_score) if directory.name == "checkpoints" else state

    monkeypatch.setattr(recipes, "MINIMUM_RISK_LR_SCALE", lr_scale)
    if baseline_score is not None:
        monkeypatch.setattr(CheckpointState, "load", load_state_with_baseline)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(runner, "export_fine_tuned_model", lambda *_, **__: 1 / 0)
        train(data, out, settings)
    stages = {
        "likelihood": read_checkpoint(out, "last"),
        "minimum risk": torch.load(out / "checkpoints/reward/checkpoint_best.pt"),
    }
    assert stages["minimum risk"]["optimizer_history"][-1]["criterion_name"] == "MinimumRisk"
    before, after = (state["model"] for state in stages.values())
    assert not all(torch.equal(before[name], after[name]) for name in before)

    monkeypatch.setattr(model_selection, "select_interpolation", lambda *_: 1)
    train(data, out, settings)
    torch.testing.assert_close(read_checkpoint(out)["model"], stages[expected_stage]["model"], rtol=0, atol=0)
    entries = map(json.loads, read_lines(out / "history.jsonl"))
    assert [entry["update"] for entry in entries if entry["split"] == "valid"] == [2, 3]


def test_negated_flag_disables_a_preset_option(prepared, tmp_path):
    flags = ("--no-lexical-embeddings", "--max-update", "1", "--chrf-sentences", "0")
    train(prepared(factors="none"), tmp_path / "model", TrainSettings(fairseq_flags=flags))
    assert not read_checkpoint(tmp_path / "model")["cfg"]["model"]["lexical_embeddings"]
