import random
from dataclasses import replace

import pytest
import torch

from fairseq_indic.corpus.prepare import prepare
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.training import runner
from fairseq_indic.training.presets import PAPER_PRESETS, build_preset_recipe
from fairseq_indic.training.recipes import TrainingContext
from fairseq_indic.training.settings import PRESETS, TrainSettings
from fairseq_indic.training.train import train
from fairseq_indic.translation.translator import Translator

WORDS = dict(
    zip(["cow", "goat", "milk", "rice", "tree", "well"], ["गाय", "बकरी", "दूध", "चावल", "पेड़", "कुआँ"], strict=True)
)
TINY_TRANSFORMER_FLAGS = (
    "--encoder-layers 1 --decoder-layers 1 --embed-dim 64 --ffn-dim 64 --attention-heads 2 --head-dim 32 --dropout 0"
)
TINY_RECURRENT_FLAGS = "--embed-dim 32 --hidden-size 64 --encoder-dropout 0 --decoder-dropout 0"
# For the presets that learn the reversal task in fewer than 600 updates.
REVERSAL_UPDATES = {"default": 250, "fast": 250, "bilstm-cbow": 250, "rnn-2x500": 300, "sun-tran": 300, "indtrl": 350}


@pytest.fixture(scope="module")
def reversal_task(tmp_path_factory):
    """DATA whose targets are the word-by-word translations in reverse order, and held-out pairs."""
    directory, rng = tmp_path_factory.mktemp("reversal"), random.Random(0)
    sentences = list(dict.fromkeys(tuple(rng.choices(list(WORDS), k=rng.randint(3, 4))) for _ in range(1500)))
    rng.shuffle(sentences)
    pairs = [(" ".join(words), " ".join(WORDS[word] for word in reversed(words))) for words in sentences]
    for name, split_pairs in (("test", pairs[:40]), ("valid", pairs[40:70]), ("train", pairs[70:])):
        (directory / f"{name}.tsv").write_text("".join(f"{en}\t{hi}\n" for en, hi in split_pairs), encoding="utf-8")
    prepare(
        PipelineSettings("en", "hi", units="word"),
        directory / "train.tsv",
        directory / "data",
        valid=directory / "valid.tsv",
    )
    return directory / "data", pairs[:40]


@pytest.mark.parametrize("preset", PRESETS)
def test_preset_learns_word_reversal_with_a_tiny_model(reversal_task, tmp_path, preset):
    data, pairs = reversal_task
    flags = f"--max-update {REVERSAL_UPDATES.get(preset, 600)} "
    flags += "--warmup-updates 20 --max-tokens 300 --span-rate 0 --save-interval-updates 600 "
    flags += "--lr 0.003 " if preset in ("indtrl", "rnn-2x500") else "--lr 0.01 "
    flags += TINY_TRANSFORMER_FLAGS if preset in ("default", "fast", "indtrl") else TINY_RECURRENT_FLAGS
    train(
        data, tmp_path / "model", TrainSettings(preset, fairseq_flags=() if preset == "bayes" else tuple(flags.split()))
    )
    translator, sources = Translator.load(tmp_path / "model"), [source for source, _ in pairs]
    translations = translator.translate(sources)
    assert sum(translation == target for translation, (_, target) in zip(translations, pairs, strict=True)) >= 34
    assert [translator.translate([source])[0] for source in sources[:5]] == translations[:5]


@pytest.mark.parametrize(
    ("preset", "optimizer", "lr", "expected_model"),
    [
        ("default", "muon", 0.0075, {"arch": "indic_transformer_small", "embed_dim": 128, "lexical_embeddings": True}),
        ("fast", "muon", 0.0075, {"arch": "indic_transformer_small", "decoder_layers": 1}),
        ("indtrl", "adam", 0.001, {"encoder_layers": 8, "decoder_layers": 8, "ffn_dim": 2048, "head_dim": 64}),
        ("rnn-2x500", "adam", 0.001, {"arch": "rnn_2x500", "hidden_size": 500}),
        ("lstm-2x500", "adam", 0.002, {"arch": "lstm_2x500", "hidden_size": 500}),
        ("luong", "adam", 0.004, {"arch": "luong"}),
        ("luong-no-attention", "adam", 0.004, {"arch": "luong_no_attention"}),
        ("bilstm-cbow", "adam", 0.01, {"arch": "bilstm_cbow"}),
        ("sun-tran", "adam", 0.002, {"arch": "sun_tran"}),
    ],
)
def test_preset_trains_with_unmodified_hyperparameters(
    reversal_task, tmp_path, monkeypatch, preset, optimizer, lr, expected_model
):
    monkeypatch.setattr(runner, "write_model_directory", lambda *_, **__: None)  # decoding would dominate the time
    settings = TrainSettings(preset, fairseq_flags=("--max-update", "1", "--chrf-sentences", "0"))
    train(reversal_task[0], tmp_path / "model", settings)
    checkpoint = torch.load(tmp_path / "model/checkpoints/checkpoint_best.pt")
    cfg, model_config = checkpoint["cfg"], {**checkpoint["cfg"]["model"], "arch": checkpoint["cfg"]["model"]["_name"]}
    assert (cfg["optimizer"]["_name"], cfg["optimization"]["lr"]) == (optimizer, [lr])
    assert {name: model_config[name] for name in expected_model} == expected_model
    assert all(tensor.isfinite().all() for tensor in checkpoint["model"].values())


def test_paper_preset_describes_data_mismatch():
    assert PAPER_PRESETS["indtrl"].describe_data_mismatch(PipelineSettings("en", "ta", factors="morphology")) is None
    message = PAPER_PRESETS["sun-tran"].describe_data_mismatch(PipelineSettings("su", "en", units="word"))
    assert "lowercase: yes, not no" in message and "units:" not in message
    assert message.endswith("--units word --factors none --lowercase --remove-punctuation --remove-stop-words")


def test_default_preset_scales_size_and_dropout_with_corpus_and_budget():
    laptop = TrainingContext(125_000, 20_000, 80, 2048, flops_per_second=560e9, time_budget_seconds=300)
    tiny = replace(laptop, train_token_count=5000)
    one_pass = replace(laptop, train_token_count=125_000_000, target_vocab_size=32_000)
    cluster = replace(one_pass, time_budget_seconds=None, uses_gpu=True, flops_per_second=40e12)
    laptop, tiny, one_pass, cluster = (
        build_preset_recipe("default", context).options for context in (laptop, tiny, one_pass, cluster)
    )
    assert one_pass["embed-dim"] < laptop["embed-dim"] < cluster["embed-dim"]
    assert one_pass["dropout"] == one_pass["recombination-rate"] == 0 < min(laptop["dropout"], tiny["dropout"])
    assert 0 < cluster["recombination-rate"] <= laptop["recombination-rate"] <= tiny["recombination-rate"] < 1
    assert one_pass["softmax-samples"] and not (laptop["softmax-samples"] or cluster["softmax-samples"])
    assert tiny["max-update"] and not laptop["max-update"]
    assert tiny["max-tokens"] < laptop["max-tokens"] < cluster["max-tokens"]


@pytest.mark.parametrize("field", ["is_multilingual", "is_fine_tuning"])
def test_word_dropout_replaces_recombination(field):
    context = TrainingContext(125_000, 20_000, 80, 2048, 560e9, time_budget_seconds=300, **{field: True})
    options = build_preset_recipe("default", context).options
    assert "recombination-rate" not in options and options["dropout"] > options["word-dropout"] > 0
