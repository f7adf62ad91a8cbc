import shutil

import numpy as np
import pytest

from fairseq_indic import UserError, prepare
from fairseq_indic.corpus import binarization
from fairseq_indic.corpus.prepare import choose_pipeline
from fairseq_indic.corpus.settings import SplitSettings
from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.formats.indexed_dataset import read_indexed_dataset
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.pipeline.text_pipeline import TextPipeline

ENGLISH_HINDI = PipelineSettings("en", "hi")


def read_token_ids(prefix):
    tokens, sizes = read_indexed_dataset(prefix)
    return [ids.tolist() for ids in np.split(tokens, np.cumsum(sizes)[:-1])]


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "settings",
    [
        ENGLISH_HINDI,
        PipelineSettings("hi", "en", subword_model="unigram", joint_vocabulary=True),
        PipelineSettings("en", "hi", units="word"),
        PipelineSettings("en", "hi", units="character"),
        PipelineSettings("en", "hi", factors="pos"),
        PipelineSettings("en", "hi", factors="morphology"),
    ],
)
def test_binarized_ids_match_pipeline_encoding(write_corpus, phrases, tmp_path, monkeypatch, settings):
    monkeypatch.setattr("fairseq_indic.io.files._CHUNK_BYTES", 3000)
    monkeypatch.setattr(binarization, "_BLOCK_CHARACTERS", 3000)
    test = write_corpus([("", ""), ("A quiz 🙂", ""), ("A quiz 🙂", "प्रश्न ₹5")], "test")
    prepare(settings, write_corpus(phrases), tmp_path / "original", test=test)
    data = DataDirectory.open(shutil.move(tmp_path / "original", tmp_path / "moved"))
    pipeline = TextPipeline.load(data.path)
    assert data.splits == {"train": 285, "valid": 15, "test": 3}
    for split in data.splits:
        sides = {data.source_language: pipeline.encode_source, data.target_language: pipeline.encode_target}
        for language, encode in sides.items():
            stored = read_token_ids(data.get_dataset_prefix(split, language))
            if settings.factors == "morphology" and language == "en":
                stored = [
                    [lemma or piece for piece, lemma in zip(pieces, lemmas, strict=True) if lemma >= 0]
                    for pieces, lemmas in zip(stored, read_token_ids(data.get_lemmas_prefix(split)), strict=True)
                ]
            text = data.get_text_path(split, language).read_text(encoding="utf-8").splitlines()
            assert stored == [[*ids, pipeline.special_ids.eos] for ids in encode(text)]
    assert not any(str(tmp_path).encode() in content for content in read_files(data.path).values())


def test_ratio_split_is_a_deterministic_partition(write_corpus, read_pairs, phrases, tmp_path):
    for name in ("first", "second"):
        report = prepare(ENGLISH_HINDI, write_corpus(phrases), tmp_path / name, splitting=SplitSettings("80:10:10"))
    assert (report.kept, report.held_out) == (300, {"valid": 30, "test": 30})
    written = [pair for split in report.splits for pair in read_pairs(tmp_path / "first" / split)]
    assert sorted(written) == sorted(phrases)
    assert read_files(tmp_path / "first") == read_files(tmp_path / "second")


@pytest.mark.parametrize(("units", "unknown_symbol_rate"), [("subword", 0), ("word", 2 / 5)])
def test_coverage_matches_expected_rates(write_corpus, tmp_path, units, unknown_symbol_rate):
    train, valid = write_corpus([("a red hen", "लाल मुर्गी")]), write_corpus([("a fox a red fox", "लोमड़ी")], "dev")
    coverage = prepare(PipelineSettings("en", "hi", units), train, tmp_path / "data", valid=valid).coverage["en"]
    assert (coverage.word_coverage, coverage.unknown_word_rate, coverage.unknown_symbol_rate) == pytest.approx(
        (2 / 3, 2 / 5, unknown_symbol_rate)
    )


def test_like_encodes_source_only_test_set_with_same_vocabulary(write_corpus, phrases, tmp_path):
    prepare(ENGLISH_HINDI, write_corpus(phrases), tmp_path / "data")
    pipeline = choose_pipeline("English", None, tmp_path / "data", {"units": "subword"})
    prepare(pipeline, (), tmp_path / "new", test=write_corpus([("Zebras run.",), ("",), ("Hi",)], "new", ("en",)))
    data = DataDirectory.open(tmp_path / "new")
    assert data.splits == {"test": 3}
    assert TextPipeline.load(data.path).fingerprint == pipeline.fingerprint
    assert list(map(pipeline.decode_source, read_token_ids(data.get_dataset_prefix("test", "en")))) == [
        "Zebras run.",
        "",
        "Hi",
    ]
    with pytest.raises(UserError, match="is for en to hi"):
        choose_pipeline("en", "ta", data.path, {})
    with pytest.raises(UserError, match="differ in --vocab-size, --lowercase"):
        choose_pipeline(None, None, data.path, {"vocab_size": 99, "lowercase": True})


def test_prepare_rejects_split_from_both_ratio_and_file(write_corpus, phrases, tmp_path):
    corpus = write_corpus(phrases)
    with pytest.raises(UserError, match="Both --split 80:20 and --test"):
        prepare(ENGLISH_HINDI, corpus, tmp_path / "data", test=corpus, splitting=SplitSettings("80:20"))
