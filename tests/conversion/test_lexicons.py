import pytest

from fairseq_indic.conversion.lexicons import write_lexicons
from fairseq_indic.conversion.text_samples import sample_directions
from fairseq_indic.corpus.prepare import prepare
from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.pipeline.text_pipeline import TextPipeline

ROWS = [("water", "पानी", "నీరు"), ("fire", "आग", "నిప్పు"), ("milk", "दूध", "పాలు"), ("house", "घर", "ఇల్లు")]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Every sequence of three words. Hindi has 16 of them as real pairs and the others as synthetic ones."""
    directory = tmp_path_factory.mktemp("lexicons")
    rows = [list(map(" ".join, zip(a, b, c, strict=True))) for a in ROWS for b in ROWS for c in ROWS]
    for name, codes, corpus_rows in (
        ("real", "en hi", rows[1:17]),
        ("synthetic", "en hi", rows[17:]),
        ("te", "en te", rows[1:]),
        ("valid", "en hi", rows[:1]),
    ):
        for code in codes.split():
            lines = (row[("en", "hi", "te").index(code)] + "\n" for row in corpus_rows)
            (directory / f"{name}.{code}").write_text("".join(lines), "utf-8")
    splits = {"synthetic": directory / "synthetic", "valid": directory / "valid"}
    prepare(
        PipelineSettings("en", "hi,te", units="word"),
        [directory / "real", directory / "te"],
        directory / "data",
        **splits,
    )
    return DataDirectory.open(directory / "data")


def test_sample_directions_separates_directions_and_excludes_synthetic_pairs(corpus):
    def count_pairs(max_bytes, synthetic):
        return [len(sources) for sources, _ in sample_directions(corpus, "train", max_bytes, synthetic).values()]

    assert (count_pairs(10**6, True), count_pairs(10**6, False)) == ([63, 63], [16, 63])
    assert count_pairs(800, False) == [16, 21]  # a pair has about 17 bytes, and each direction 400


def test_write_lexicons_uses_each_target_script(corpus, tmp_path):
    write_lexicons(corpus, TextPipeline.load(corpus.path), tmp_path)
    lexicons = (Lexicon.load(tmp_path / "lexicon" / name) for name in ("en-hi", "en-te"))
    assert [lexicon.translations("milk")[0].word for lexicon in lexicons] == ["दूध", "పాలు"]
