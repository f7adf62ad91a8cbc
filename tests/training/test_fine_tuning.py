import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from fairseq_indic import TextPipeline, TrainSettings, Translator, prepare, train
from fairseq_indic.conversion.engine_weights import restore_transformer
from fairseq_indic.corpus.trained_sources import TrainedSources, hash_split_sources
from fairseq_indic.errors import UserError
from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.formats.model_directory import ModelManifest
from fairseq_indic.formats.transformer_weights import Architecture, TransformerWeights
from fairseq_indic.io.files import read_lines
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.tasks.loading import load_checkpoints, setup_task
from fairseq_indic.training import model_selection
from fairseq_indic.training.fine_tuning import ModelFootprint, build_imported_recipe
from fairseq_indic.training.fine_tuning_data import prepare_fine_tuning_data, translate_until
from fairseq_indic.training.model_selection import select_interpolation
from fairseq_indic.training.recipes import TrainingContext
from fairseq_indic.training.run_directory import InitialModel, TrainingJob

SAMPLES = Path(__file__).parents[1] / "stored" / "samples"
NEW_PAIRS = [(f"zebra number {number} runs", f"ज़ेबरा संख्या {number} दौड़ता है") for number in range(40)]


def read_pairs(directory, split):
    return list(zip(*(read_lines(directory / f"{split}.{code}") for code in ("en", "hi")), strict=True))


def write_corpus(path, pairs):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in [("en", "hi"), *pairs]), encoding="utf-8")
    return path


def prepare_like(model, directory, train_pairs, valid_pairs=None, **options):
    valid = valid_pairs and write_corpus(directory / "valid.tsv", valid_pairs)
    corpus = write_corpus(directory / "train.tsv", train_pairs)
    prepare(TextPipeline.load(model), corpus, directory / "data", valid=valid, force=True, **options)
    return directory / "data"


def make_settings(base, updates, *flags, **settings):
    flags = ("--max-update", str(updates), "--warmup-updates", "1", "--chrf-sentences", "0", *flags)
    return TrainSettings(init=str(base), fairseq_flags=flags, **settings)


def make_job(data, base, directory, **settings):
    pipeline, settings = TextPipeline.load(data), make_settings(base, 1, **settings)
    return TrainingJob(DataDirectory.open(data), pipeline, directory, settings, InitialModel.open(base, pipeline), 0)


@pytest.fixture
def base(tmp_path):
    """An exported `fast` model without checkpoints, which has memorized the stored DATA."""
    shutil.copytree(SAMPLES / "transformer", tmp_path / "base")
    return shutil.copytree(SAMPLES / "trained-sources", tmp_path / "base", dirs_exist_ok=True)


@pytest.mark.parametrize("factors", ["none", "morphology"])
def test_restored_model_matches_its_checkpoint(trained, factors):
    data, directory = trained(factors)
    (expected,), task = load_checkpoints([directory / "checkpoints/checkpoint_best.pt"], data)
    task.load_dataset("valid")
    net_input = task.dataset("valid").collater(range(8))["net_input"]
    with torch.no_grad():
        logits = [model(**net_input)[0] for model in (restore_transformer(directory, task)[0], expected)]
    assert (logits[0] - logits[1]).norm() < 0.03 * logits[1].norm()  # the quantization error


def test_truncated_engine_is_reported(base):
    path = base / "ctranslate2/model.bin"
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(UserError, match=r"model\.bin is missing or corrupt"):
        restore_transformer(base, setup_task(base))


@pytest.mark.parametrize("lora_rank", [None, 4])
def test_fine_tuning_without_checkpoints_merges_with_the_base(base, tmp_path, monkeypatch, lora_rank):
    monkeypatch.setattr(model_selection, "select_interpolation", lambda *_: 0.6)
    replace(ModelManifest.load(base), max_source_tokens=90).save(base)
    data, out = prepare_like(base, tmp_path, NEW_PAIRS[:30], NEW_PAIRS[30:]), tmp_path / "out"
    train(data, out, make_settings(base, 3, "--lr", "0.01", lora_rank=lora_rank))

    manifest, lexicon, base_lexicon = (
        ModelManifest.load(out),
        Lexicon.load(out / "lexicon"),
        Lexicon.load(base / "lexicon"),
    )
    assert manifest.max_source_tokens == 90
    assert lexicon.source_counts.keys() >= {"zebra", *base_lexicon.source_counts}
    assert all(lexicon.links[word].keys() >= links.keys() for word, links in base_lexicon.links.items())
    for corpus in (SAMPLES / "data", data):
        assert TrainedSources.load(out).contains(hash_split_sources(DataDirectory.open(corpus), "train")).all()
    embeddings = [
        restore_transformer(path, setup_task(path))[0].decoder.stack.embedding.tokens.weight for path in (base, out)
    ]
    assert torch.allclose(*embeddings, atol=1e-5) == bool(lora_rank)


def test_worse_model_is_not_exported(base, tmp_path, caplog):
    pairs = read_pairs(SAMPLES / "data", "train")
    shifted_pairs = [(source, pairs[index - 7][1]) for index, (source, _) in enumerate(pairs[:60])]
    data, out = prepare_like(base, tmp_path, shifted_pairs, read_pairs(SAMPLES / "data", "valid")), tmp_path / "out"
    train(data, out, make_settings(base, 5, "--lr", "0.2"))
    assert "has the base model's weights" in caplog.text
    assert (out / "ctranslate2/model.bin").read_bytes() == (base / "ctranslate2/model.bin").read_bytes()
    sources = [source for source, _ in pairs[:10]]
    assert Translator.load(out).translate(sources) == Translator.load(base).translate(sources)


@pytest.mark.parametrize("lora_rank", [0, 2])
def test_imported_model_is_interpolated_with_its_base(tmp_path, monkeypatch, lora_rank):
    base, scores = SAMPLES / "imported", iter([10, 20, 10, 20])
    monkeypatch.setattr(model_selection._Validator, "score_model", lambda *_: next(scores))
    pairs = read_pairs(SAMPLES / "data", "train")
    data, changes = prepare_like(base, tmp_path, pairs[:40], pairs[40:42]), []
    name = "decoder.layers.0.fc1.weight"
    for interpolation in (1, 0.25):
        out = tmp_path / f"out-{interpolation}"
        train(data, out, make_settings(base, 2, "--lr", "0.01", lora_rank=lora_rank, interpolation=interpolation))
        changes.append(TransformerWeights.load(out).tensors[name] - TransformerWeights.load(base).tensors[name])
    assert np.abs(changes[0]).max() > 1e-3
    np.testing.assert_allclose(changes[1], 0.25 * changes[0], atol=1e-6)
    manifest, base_manifest = ModelManifest.load(out), ModelManifest.load(base)
    assert (manifest.decoding, manifest.max_source_tokens) == (base_manifest.decoding, base_manifest.max_source_tokens)
    assert not (out / "lexicon").exists()
    assert manifest.training["imported"] == base_manifest.training["imported"]


def test_imported_model_without_weights_is_rejected(tmp_path):
    base = shutil.copytree(SAMPLES / "imported", tmp_path / "base", ignore=shutil.ignore_patterns("weights"))
    with pytest.raises(UserError, match="has no weights directory"):
        InitialModel.open(base, TextPipeline.load(base))


def test_prepare_holds_out_only_unseen_pairs(base, tmp_path):
    data = prepare_like(base, tmp_path, read_pairs(SAMPLES / "data", "train") + NEW_PAIRS, base_model=base)
    assert len(valid_pairs := read_pairs(data, "valid")) == 2
    assert {*valid_pairs} <= {*NEW_PAIRS}


def test_validation_ignores_pairs_that_the_base_trained_on(base, tmp_path):
    old_pairs = read_pairs(SAMPLES / "data", "train")[:3]
    data = prepare_like(base, tmp_path, NEW_PAIRS[2:], [NEW_PAIRS[0], *old_pairs, NEW_PAIRS[1]])
    job = make_job(data, base, tmp_path / "out")
    corpus = prepare_fine_tuning_data(job, job.initial_model)
    assert (read_pairs(corpus.path, "train"), read_pairs(corpus.path, "valid")) == (NEW_PAIRS[2:], NEW_PAIRS[:2])
    assert len(setup_task(corpus.path).read_pairs("valid").source) == 2

    with pytest.raises(UserError, match="was trained on all 3 validation pairs"):
        train(prepare_like(base, tmp_path, NEW_PAIRS, old_pairs), tmp_path / "other", make_settings(base, 1))
    assert not (tmp_path / "other").exists()


def test_replay_adds_one_translated_line_for_each_pair(base, tmp_path):
    old_pairs, path = read_pairs(SAMPLES / "data", "train"), tmp_path / "general.en"
    data = prepare_like(base, tmp_path, NEW_PAIRS[:5], NEW_PAIRS[5:7])
    sources = [source for source, _ in old_pairs[:8]]
    path.write_text("\n".join(["", NEW_PAIRS[5][0], old_pairs[0][1], sources[0], *sources]), encoding="utf-8")
    job = make_job(data, base, tmp_path / "out", replay=str(path))
    expected = list(zip(sources[:5], Translator.load(base).translate(sources[:5]), strict=True))
    assert read_pairs(prepare_fine_tuning_data(job, job.initial_model).path, "train") == expected + NEW_PAIRS[:5]

    path.write_text(old_pairs[0][1], encoding="utf-8")
    with pytest.raises(UserError, match="has no new English sentences"):
        prepare_fine_tuning_data(replace(job, model_directory=tmp_path / "other"), job.initial_model)


def test_replay_is_not_translated_into_a_language_that_was_only_added(base, tmp_path):
    replace(ModelManifest.load(base), training={"untrained_languages": ["hi"]}).save(base)
    job = make_job(SAMPLES / "data", base, tmp_path / "out", replay=str(SAMPLES / "data" / "train.en"))
    with pytest.raises(UserError, match="--replay requires"):
        prepare_fine_tuning_data(job, job.initial_model)


def test_translation_without_time_still_covers_a_sample(base):
    assert len(translate_until(Translator.load(base), ["I run."] * 80, seconds=0)) == 50


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ({1: 54, 0.6: 53.5}, 0.6),
        ({1: 54, 0.6: 52.5}, 1),  # gives up more than a quarter of the gain
        ({1: 80, 0.6: 77}, 1),  # gives up more than two points
        ({1: 45, 0.6: 51}, 0.6),
        ({1: 45, 0.6: 49.9}, 0),
    ],
)
def test_interpolation_is_selected_against_a_base_score_of_50(scores, expected):
    assert select_interpolation(scores, 50) == expected


def test_recipe_fits_a_billion_parameters_in_memory():
    architecture = Architecture(18, 18, 1024, 16, 64, 8192, 8192, "gelu", True, 32, 0.125, False)
    footprint = ModelFootprint(architecture, 1_100_000_000, 950_000_000, 122_000)
    context = TrainingContext(10**6, 10**4, 200, 122_000, 12e12, uses_gpu=True)
    small, large = (build_imported_recipe(footprint, context, None, size * 10**9).options for size in (16, 80))
    assert (small["lora-rank"], large["lora-rank"]) == (16, 0)
    assert small["max-tokens"] * footprint.estimate_token_bytes() + footprint.estimate_fixed_bytes(True) < 16e9
    assert small["max-tokens"] * small["update-freq"] == pytest.approx(8192, rel=0.01)
    assert build_imported_recipe(footprint, context, 0, 16 * 10**9).options["lora-rank"] == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lora_rank": 8}, "Add --init"),
        ({"init": "model", "lora_rank": -1}, "--lora-rank must be"),
        ({"init": "model", "interpolation": float("nan")}, "--interpolation must be"),
    ],
)
def test_invalid_settings_are_rejected(settings, message):
    with pytest.raises(UserError, match=message):
        TrainSettings(**settings)


def test_recurrent_model_is_fine_tuned_whole_only(tmp_path):
    base = SAMPLES / "recurrent"
    data = prepare_like(base, tmp_path, NEW_PAIRS[:30], NEW_PAIRS[30:32])
    with pytest.raises(UserError, match="requires a Transformer"):
        train(data, tmp_path / "out", make_settings(base, 1, lora_rank=2))
    train(data, tmp_path / "out", make_settings(base, 1, interpolation=0.5))
    assert Translator.load(tmp_path / "out").translate(["I run."]) != [""]


def test_one_validation_pair_does_not_discard_fine_tuning(base, tmp_path, monkeypatch):
    scores = iter([50, 10, 10])
    monkeypatch.setattr(model_selection._Validator, "score_model", lambda *_: next(scores))
    train(prepare_like(base, tmp_path, NEW_PAIRS[:20], NEW_PAIRS[20:21]), tmp_path / "out", make_settings(base, 1))
    assert ModelManifest.load(tmp_path / "out").training["interpolation"] == 0.6
