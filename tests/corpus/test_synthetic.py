import json

import numpy as np
import pytest

from fairseq_indic.corpus.clean import clean
from fairseq_indic.corpus.prepare import prepare
from fairseq_indic.corpus.reading import get_synthetic_metadata_path, write_synthetic_metadata
from fairseq_indic.corpus.settings import CleanSettings, SplitSettings
from fairseq_indic.errors import UserError
from fairseq_indic.formats.data_directory import CorpusPartition, DataDirectory
from fairseq_indic.formats.indexed_dataset import read_indexed_dataset
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.pipeline.vocabulary import SYNTHETIC_TAG

SETTINGS = PipelineSettings("en", "hi")


def test_synthetic_corpus_is_tagged_and_follows_real_pairs(tmp_path, phrases, write_corpus, read_pairs):
    synthetic, real = write_corpus(phrases[100:], "generated"), write_corpus(phrases[:100], "real")
    write_synthetic_metadata(synthetic, {"method": "beam"})
    report = prepare(SETTINGS, [synthetic, real], tmp_path / "data")
    data, pipeline = DataDirectory.open(tmp_path / "data"), TextPipeline.load(tmp_path / "data")
    assert data.get_partitions("train") == [
        CorpusPartition("en", "hi", False, 95),
        CorpusPartition("en", "hi", True, 200),
    ]
    assert set(read_pairs(data.path / "valid")) <= set(phrases[:100])
    assert report.synthetic == {"read": 200, "kept": 200, "removed": 0}

    tokens, sizes = read_indexed_dataset(data.get_dataset_prefix("train", "en"))
    untagged_ids = pipeline.encode_source(source for source, _ in read_pairs(data.path / "train"))
    expected = [
        [pipeline.source.ids[SYNTHETIC_TAG]] * (row >= 95) + ids + [pipeline.special_ids.eos]
        for row, ids in enumerate(untagged_ids)
    ]
    assert [ids.tolist() for ids in np.split(tokens, np.cumsum(sizes)[:-1])] == expected
    assert json.loads((data.path / "data.json").read_bytes())["version"] == 2  # version 1 has no synthetic partitions


@pytest.mark.parametrize("rule", ["pairs", "first", "drop"])
def test_deduplication_prefers_real_pairs(tmp_path, phrases, write_corpus, read_pairs, rule):
    conflicting_pairs = [phrases[0], (phrases[50][0], phrases[1][1]), (phrases[2][0], phrases[51][1])]
    synthetic, real = (
        write_corpus([*conflicting_pairs, *phrases[20:30]], "generated"),
        write_corpus(phrases[:20], "real"),
    )
    write_synthetic_metadata(synthetic, {})
    report = clean("en", "hi", [synthetic, real], tmp_path / "out", cleaning=CleanSettings(rule, max_ratio=99))
    assert read_pairs(tmp_path / "out" / "train") == phrases[:30]
    assert report.reasons == {"replica": 3}


def test_synthetic_overlap_is_removed_despite_keep(tmp_path, phrases, write_corpus, read_pairs):
    real, test = phrases[:100], phrases[100:110]
    overlapping_pairs = [(source + " again", target) for source, target in real + test]
    overlapping_pairs += [(source, target + " फिर") for source, target in real + test]
    prepare(
        SETTINGS,
        write_corpus(real, "real"),
        tmp_path / "data",
        synthetic=write_corpus(overlapping_pairs, "generated"),
        test=write_corpus(test, "test"),
        cleaning=CleanSettings("keep", keep=("overlap",)),
    )
    train, valid = (read_pairs(tmp_path / "data" / split) for split in ("train", "valid"))
    assert (len(train), len(valid)) == (3 * 95, 5)
    assert not {side for pair in train for side in pair} & {side for pair in valid + test for side in pair}


def test_prepare_after_clean_gives_identical_data(tmp_path, phrases, write_corpus):
    real, synthetic = write_corpus(phrases[:100], "real"), write_corpus(phrases[90:], "generated")
    clean("en", "hi", real, tmp_path / "clean", synthetic=synthetic)
    prepare(SETTINGS, tmp_path / "clean" / "train", tmp_path / "second")
    prepare(SETTINGS, real, tmp_path / "first", synthetic=synthetic)
    for name in ("data.json", "train.en-hi.en.bin", "train.en-hi.hi.bin"):
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "second" / name).read_bytes()


def test_source_profile_ignores_synthetic_sources(tmp_path, phrases, write_corpus):
    spoken = [(source.lower().rstrip(".?!"), target) for source, target in phrases[:50]]
    written = [(source.capitalize() + ".", target) for source, target in phrases[50:]]
    prepare(SETTINGS, write_corpus(spoken, "real"), tmp_path / "data", synthetic=write_corpus(written, "generated"))
    assert TextPipeline.load(tmp_path / "data").clean_source(["Come here."]) == ["come here"]


def test_synthetic_only_corpus_requires_validation_set(tmp_path, phrases, write_corpus):
    synthetic, valid = write_corpus(phrases[10:], "generated"), write_corpus(phrases[:10], "valid")
    for options in ({}, {"valid": valid, "splitting": SplitSettings("9:1")}):
        with pytest.raises(UserError, match="Synthetic pairs are never held out"):
            prepare(SETTINGS, (), tmp_path / "data", synthetic=synthetic, **options)
    assert prepare(SETTINGS, (), tmp_path / "data", synthetic=synthetic, valid=valid).splits == {
        "train": 290,
        "valid": 10,
    }


def test_clean_reports_corrupt_synthetic_metadata(tmp_path, phrases, write_corpus):
    get_synthetic_metadata_path(synthetic := write_corpus(phrases)).write_text('{"meth')
    with pytest.raises(UserError, match=r"corpus\.synthetic\.json is corrupt"):
        clean("en", "hi", synthetic, tmp_path / "out")
