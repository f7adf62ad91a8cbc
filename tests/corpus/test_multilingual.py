import json

import numpy as np
import pytest

from fairseq_indic.corpus.clean import clean
from fairseq_indic.corpus.prepare import choose_pipeline, prepare
from fairseq_indic.corpus.settings import CleanSettings, SplitSettings
from fairseq_indic.errors import UserError
from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.formats.indexed_dataset import read_indexed_dataset
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.text.scripts import get_transliterator

LANGUAGE_CODES = ("en", "hi", "te")


@pytest.fixture(scope="module")
def rows(phrases):
    """The third language is Hindi in Telugu letters."""
    return [(source, target, get_transliterator("te", "Telu").to_native_script(target)) for source, target in phrases]


def select_telugu_pairs(rows):
    return [(row[0], row[2]) for row in rows]


def read_pairs_by_direction(directory, split):
    data = DataDirectory.open(directory)
    texts = (
        data.get_text_path(split, side).read_text("utf-8") for side in (data.source_language, data.target_language)
    )
    pairs = list(zip(*map(str.splitlines, texts), strict=True))
    return {
        "-".join(partition.direction): pairs[row_range.start : row_range.stop]
        for partition, row_range in data.get_row_ranges(split).items()
    }


def format_tsv(rows):
    return "".join(
        "\t".join(row) + "\n" for row in [("id", "English", "hin_Deva", "te"), *(("7", *row) for row in rows)]
    )


def format_json_lines(rows):
    records = (
        {"en": row[0], code: text}
        for row in rows
        for code, text in zip(LANGUAGE_CODES[1:], row[1:], strict=True)
        if text
    )
    return "".join(json.dumps({"translation": record}) + "\n" for record in records)


def format_tmx(rows):
    def format_unit(row):
        return "".join(
            f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>'
            for code, text in zip(LANGUAGE_CODES, row, strict=True)
            if text
        )

    return "<tmx><body>" + "".join(f"<tu>{format_unit(row)}</tu>\n" for row in rows) + "</body></tmx>"


FORMATTERS = {"tsv": format_tsv, "jsonl": format_json_lines, "tmx": format_tmx}


@pytest.mark.parametrize("layout", [*FORMATTERS, "named prefixes", "two prefixes", "headerless tables"])
def test_clean_finds_same_directions_in_every_layout(tmp_path, rows, write_corpus, read_pairs, layout):
    hindi, small = [row[:2] for row in rows[:60]], select_telugu_pairs(rows[40:70])
    if layout in FORMATTERS:
        train = tmp_path / f"all.{layout}"
        sparse = [(en, hi * (index < 60), te * (index >= 40)) for index, (en, hi, te) in enumerate(rows[:70])]
        train.write_text(FORMATTERS[layout](sparse), "utf-8")
    elif layout == "named prefixes":
        write_corpus(hindi, "train.en-hi")
        write_corpus(small, "train.te-en", ("en", "te"))
        train = tmp_path / "train"
    elif layout == "two prefixes":
        train = [write_corpus(small, "small", ("en", "te")), write_corpus(hindi, "large")]
    else:
        train = [tmp_path / "a.tsv", tmp_path / "b.tsv"]
        for path, pairs in zip(train, (small, [("source", "target"), *hindi]), strict=True):
            path.write_text("".join("\t".join(pair) + "\n" for pair in pairs), "utf-8")
    report = clean("en", "hi,Telugu", train, tmp_path / "out")
    assert read_pairs(tmp_path / "out" / "train.en-hi") == hindi
    assert read_pairs(tmp_path / "out" / "train.en-te", ("en", "te")) == small
    assert (report.read, report.removed) == (90, 0)
    assert report.directions == {"en-hi": {"train": 60}, "en-te": {"train": 30}}


def test_headerless_table_with_ambiguous_script_is_resolved_by_file_name(tmp_path, rows, write_corpus):
    hindi = write_corpus(rows[:20])
    for name in ("more.tsv", "more.en-mr.tsv"):
        (tmp_path / name).write_text("".join(f"{en}\t{hi}\n" for en, hi, _ in rows[20:30]), "utf-8")
    with pytest.raises(UserError, match="could be en-hi or en-mr"):
        clean("en", "hi,mr", [hindi, tmp_path / "more.tsv"], tmp_path / "out")
    report = clean("en", "hi,mr", [hindi, tmp_path / "more.en-mr.tsv"], tmp_path / "out")
    assert report.directions["en-mr"] == {"train": 10}


@pytest.mark.parametrize("layout", FORMATTERS)
def test_clean_rejects_language_without_pairs(tmp_path, rows, write_corpus, layout):
    (path := tmp_path / f"all.{layout}").write_text(FORMATTERS[layout](rows[:30]), "utf-8")
    with pytest.raises(UserError, match="no training pairs for Tamil"):
        clean("en", "hi,ta", path, tmp_path / "out")
    others = [
        write_corpus(
            [(en, get_transliterator(*language_script).to_native_script(hi)) for en, hi, _ in rows],
            language_script[0],
            ("en", language_script[0]),
        )
        for language_script in (("ta", "Taml"), ("kn", "Knda"))
    ]
    with pytest.raises(UserError, match=f"all.{layout}"):
        clean("en", "kn,ta", [*others, path], tmp_path / "out")


def test_deduplication_is_per_direction(tmp_path, rows, write_corpus):
    report = clean(
        "en", "hi,te", write_corpus(rows, languages=LANGUAGE_CODES), tmp_path / "out", cleaning=CleanSettings("drop")
    )
    assert report.kept == 2 * len(rows)


@pytest.mark.parametrize("argument", ["test", "exclude", *FORMATTERS])
def test_overlap_filter_applies_across_directions(tmp_path, rows, write_corpus, argument):
    benchmark = write_corpus(rows[:10], "benchmark")  # English and Hindi only
    if argument in FORMATTERS:
        benchmark = tmp_path / f"benchmark.{argument}"
        benchmark.write_text(FORMATTERS[argument]([(en, hi, "") for en, hi, _ in rows[:10]]), "utf-8")
    option = {"test" if argument == "test" else "exclude": benchmark}
    report = clean("en", "hi,te", write_corpus(rows, languages=LANGUAGE_CODES), tmp_path / "out", **option)
    assert report.reasons == {"overlap": 20}


@pytest.mark.parametrize("languages", [("en", "hi,te"), ("hi,te", "en"), ("en,hi,te", "en,hi")])
def test_splits_are_disjoint_and_cover_every_direction(tmp_path, rows, write_corpus, languages):
    train = [write_corpus(rows[:40], "small", LANGUAGE_CODES), write_corpus(rows[40:], "large")]
    prepare(PipelineSettings(*languages), train, tmp_path / "data", splitting=SplitSettings("80:10:10"))
    splits = [read_pairs_by_direction(tmp_path / "data", split) for split in ("train", "valid", "test")]
    for direction in splits[0]:
        assert [len(split[direction]) for split in splits] == ([32, 4, 4] if "te" in direction else [240, 30, 30])
    sentences = [{side for pairs in split.values() for pair in pairs for side in pair} for split in splits]
    assert sum(map(len, sentences)) == len(set.union(*sentences))


@pytest.mark.parametrize(
    "settings",
    [
        PipelineSettings("en", "hi,te"),
        PipelineSettings("en", "hi,te", factors="morphology"),
        PipelineSettings("hi,te", "en", units="word"),
        PipelineSettings("en,te", "en,hi", joint_vocabulary=True),
    ],
)
def test_binarized_dataset_round_trips_in_every_direction(tmp_path, rows, write_corpus, settings):
    prepare(settings, write_corpus(rows, languages=LANGUAGE_CODES), tmp_path / "data")
    data, multilingual_pipeline = DataDirectory.open(tmp_path / "data"), TextPipeline.load(tmp_path / "data")
    assert json.loads((data.path / "pipeline.json").read_bytes())["version"] == 3
    assert multilingual_pipeline.settings == settings
    sides = (
        read_indexed_dataset(data.get_dataset_prefix("train", side))
        for side in (data.source_language, data.target_language)
    )
    sources, targets = (np.split(tokens, np.cumsum(sizes)[:-1]) for tokens, sizes in sides)
    for (partition, row_range), pairs in zip(
        data.get_row_ranges("train").items(), read_pairs_by_direction(data.path, "train").values(), strict=True
    ):
        pipeline = multilingual_pipeline.between(*partition.direction)
        assert pipeline.source_prefix_ids == [multilingual_pipeline.get_language_tag_id(partition.target_language)] * (
            len(settings.target_languages) > 1
        )
        for row, (source, target) in zip(row_range, pairs, strict=True):
            assert pipeline.decode_target(targets[row].tolist()) == target
            assert pipeline.decode_source(sources[row].tolist()) == source
            assert sources[row][: len(pipeline.source_prefix_ids)].tolist() == pipeline.source_prefix_ids
            if settings.factors == "none":
                assert sources[row].tolist() == [*pipeline.encode_source([source])[0], pipeline.special_ids.eos]


def test_multilingual_vocabulary_shares_subwords_across_scripts(tmp_path, rows, write_corpus):
    prepare(PipelineSettings("en", "hi,te"), write_corpus(rows, languages=LANGUAGE_CODES), tmp_path / "data")
    pipeline = TextPipeline.load(tmp_path / "data")
    assert pipeline.between(None, "te").encode_target(["కితాబ"]) == pipeline.between(None, "hi").encode_target(["किताब"])
    with pytest.raises(UserError, match="-t hi or te"):
        pipeline.encode_source(["book"])


def test_like_selects_subset_of_directions(tmp_path, rows, write_corpus):
    corpus = write_corpus(rows, languages=LANGUAGE_CODES)
    prepare(PipelineSettings("en", "hi,te"), corpus, tmp_path / "data")
    prepare(choose_pipeline(None, "te", tmp_path / "data", {}), corpus, tmp_path / "telugu")
    assert list(read_pairs_by_direction(tmp_path / "telugu", "train")) == ["en-te"]
    assert (tmp_path / "telugu" / "pipeline.json").read_bytes() == (tmp_path / "data" / "pipeline.json").read_bytes()
    with pytest.raises(UserError, match="is for en to hi,te"):
        choose_pipeline(None, "te,ta", tmp_path / "data", {})

    sources = write_corpus(rows[:5], "sources", ("en",))
    report = prepare(choose_pipeline(None, None, tmp_path / "data", {}), (), tmp_path / "test", test=sources)
    assert report.directions == {"en-hi": {"test": 5}, "en-te": {"test": 5}}


def test_factors_require_single_source_language():
    with pytest.raises(UserError, match="--factors needs one source language"):
        PipelineSettings("hi,te", "en", factors="pos")


def test_wrong_language_filter_removes_marathi_from_hindi(tmp_path, phrases, write_corpus):
    marathi = ("I am going to school with my friend.", "मी माझ्या मित्राबरोबर शाळेत जात आहे.")
    corpus, cleaning = write_corpus([*phrases[:40], marathi]), CleanSettings(remove_wrong_language=True)
    assert clean("en", "hi", corpus, tmp_path / "default").reasons == {}
    assert clean("en", "hi", corpus, tmp_path / "out", cleaning=cleaning).reasons == {"wrong-language": 1}
    with pytest.raises(UserError, match="Most of the Marathi side looks like Hindi"):
        clean("en", "mr", write_corpus(phrases, languages=("en", "mr")), tmp_path / "mr", cleaning=cleaning)


def test_clean_rejects_language_with_two_columns(tmp_path, rows, write_corpus):
    lines = [("en", "hi", "te", "Hindi"), *((*row, row[1]) for row in rows[:20])]
    (tmp_path / "all.tsv").write_text("".join("\t".join(line) + "\n" for line in lines), "utf-8")
    with pytest.raises(UserError, match="could be paired in several ways"):
        clean("en", "hi,te", [write_corpus(rows), tmp_path / "all.tsv"], tmp_path / "out")


def test_clean_reports_missing_source_file(tmp_path, rows, write_corpus):
    target_only = write_corpus([row[2:] for row in rows], "small", ("te",))
    with pytest.raises(UserError, match=r"small\.en is missing, though .*small\.te exists"):
        clean("en", "hi,te", [write_corpus(rows), target_only], tmp_path / "out")
