import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic.errors import UserError
from fairseq_indic.pipeline import counts
from fairseq_indic.pipeline.learning import SuppliedFiles
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.pipeline.vocabulary import PLACEHOLDER_TOKENS
from fairseq_indic.tagging.tagger import Tagger
from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.tokenization import BUNDLE_SHIFT, TOKEN_MASK, tokenize

TREEBANK = """\
1\tMeuli\tbeuli\tVERB\t_\tVoice=Act\t0\troot\t_\t_
2\tbuku\tbuku\tNOUN\t_\t_\t1\tobj\t_\t_

"""


def describe_tokens(pipeline, ids):
    """Return the symbol and the feature names of each packed id."""
    return [
        (
            pipeline.source_symbols[packed & TOKEN_MASK],
            {pipeline.feature_names[index] for index in pipeline.feature_bundles[packed >> BUNDLE_SHIFT]},
        )
        for packed in ids
    ]


@pytest.fixture(scope="module")
def pos(make_pipeline):
    return make_pipeline(factors="pos")


@pytest.fixture(scope="module")
def morphology(make_pipeline):
    return make_pipeline(factors="morphology")


def test_pos_factors_annotate_every_subword(pos):
    assert describe_tokens(pos, pos.encode_source([f"The BBC sells {PLACEHOLDER_TOKENS[0]} bookes."])[0]) == [
        ("▁the", {"POS=DET", "Letters=Title"}),
        ("▁bbc", {"POS=PROPN", "Letters=Upper"}),
        ("▁sells", {"POS=VERB"}),
        (PLACEHOLDER_TOKENS[0], set()),
        *((pos.source_symbols[index], {"POS=NOUN"}) for index in pos.source.encode("bookes")),
        (".", {"POS=PUNCT"}),
    ]


def test_morphology_factors_encode_word_as_one_lemma(morphology):
    positions = describe_tokens(morphology, morphology.encode_source(["The boy wanted books."])[0])
    assert [symbol for symbol, _ in positions] == ["▁the", "▁boy", "▁want", "▁book", "."]
    assert {"POS=DET", "Letters=Title"} <= positions[0][1]
    assert {"POS=VERB", "Tense=Past"} <= positions[2][1]
    assert positions[3][1] == {"POS=NOUN", "Number=Plur"}
    assert positions[4][1] == set()


def test_lemma_threshold_counts_all_inflections(make_pipeline):
    def learn_lemmas(threshold):  # "book" and "books" occur 16 count each
        return make_pipeline(factors="morphology", lemma_threshold=threshold).factor_encoder.inventory.lemmas

    assert "book" in learn_lemmas(32)
    assert "book" not in learn_lemmas(33)


def test_lemma_counts_cover_corpus_beyond_sample(make_pipeline, monkeypatch):
    monkeypatch.setattr(counts, "SAMPLE_SIZE", 1)
    assert {"book", "letter", "paper"} <= set(make_pipeline(factors="morphology").factor_encoder.inventory.lemmas)


def test_encode_source_block_aligns_lemmas_with_subwords(make_pipeline):
    pipeline = make_pipeline(factors="morphology", units="character")
    encoded, lemmas = pipeline.encode_source_block(["books 2", "", "Zoo"])
    pieces = describe_tokens(pipeline, encoded.tokens.tolist())
    assert "".join(symbol for symbol, _ in pieces[:8]) == "▁books▁2"
    assert encoded.sizes.tolist() == [9, 1, 5]
    assert lemmas.tokens[1:].tolist() == [-1] * 5 + [0] * 9
    assert describe_tokens(pipeline, lemmas.tokens[:1].tolist())[0][0] == "▁book"
    assert [features for _, features in pieces] == [set()] * 10 + [{"Letters=Title"}] * 4 + [set()]


def test_encode_source_block_matches_per_sentence_tagging(morphology):
    lines = ["They book the book.", "He reads books and books a boy.", "The reads wanted a sell."]
    lemmas = morphology.factor_encoder.inventory.lemmas
    _, lemma_ids = morphology.encode_source_block(lines)
    actual = describe_tokens(morphology, lemma_ids.tokens[lemma_ids.tokens > 0].tolist())
    analyses = [analysis for line in lines for analysis in Tagger.shipped("en").tag([tokenize(line)])[0]]
    expected = [analysis for analysis in analyses if analysis.lemma in lemmas]
    assert [symbol for symbol, _ in actual] == [f"▁{analysis.lemma}" for analysis in expected]
    assert all(f"POS={analysis.upos}" in features for (_, features), analysis in zip(actual, expected, strict=True))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.text() | st.lists(st.sampled_from([*" .(▁'", "books", PLACEHOLDER_TOKENS[0]])).map("".join), max_size=3)
)
def test_factor_encoder_preserves_characters_and_sentence_boundaries(pos, morphology, lines):
    lines = list(map(normalize, lines))
    for pipeline in (pos, morphology):
        encoded, _ = pipeline.encode_source_block(lines)
        ends = encoded.sizes.cumsum()
        for line, end, size in zip(lines, ends, encoded.sizes, strict=True):
            *ids, last = encoded.tokens[end - size : end].tolist()
            assert (pipeline.source.decode(ids).casefold(), last) == (line.casefold(), pipeline.special_ids.eos)
        batched = pipeline.encode_source(lines)
        assert batched == [pipeline.encode_source([line])[0] for line in lines]
        assert [len(pipeline.get_source_word_indices(line)) for line in lines] == list(map(len, batched))


def test_decode_source_restores_letter_case(pos):
    text = "“The USA's iPhone,” said Anglo-Indian O'Brien. DON'T Go"
    assert pos.decode_source(pos.encode_source([text])[0]) == text


def test_source_word_indices_follow_lemmas(morphology):
    assert morphology.get_source_word_indices("Ravi wanted books.") == [0, 1, 2, 2]


def test_joint_vocabulary_includes_lemmas_on_both_sides(make_pipeline):
    pipeline = make_pipeline(factors="morphology", joint_vocabulary=True, vocab_size=320)
    assert pipeline.source_symbols == pipeline.target_symbols


def test_factors_are_disabled_with_warning_without_tagger(make_pipeline, caplog):
    pipeline = make_pipeline(["Meuli buku"], ["Buy books"], languages=("su", "en"), factors="pos")
    assert (pipeline.settings.factors, pipeline.feature_bundles) == ("none", ((),))
    assert "no tagger for su" in caplog.text


def test_external_tagger_is_stored_with_pipeline(make_pipeline, tmp_path):
    (tmp_path / "su.conllu").write_text(TREEBANK * 3, encoding="utf-8")
    arguments = {"languages": ("su", "en"), "factors": "morphology", "lemma_threshold": 1}
    learned = make_pipeline(["Meuli buku"], ["Buy books"], SuppliedFiles(tagger=tmp_path / "su.conllu"), **arguments)
    learned.save(tmp_path / "data")
    (tmp_path / "su.conllu").unlink()
    pipeline = TextPipeline.load(shutil.move(tmp_path / "data", tmp_path / "moved"))
    assert pipeline.fingerprint == learned.fingerprint
    assert describe_tokens(pipeline, pipeline.encode_source(["Meuli buku"])[0]) == [
        ("▁beuli", {"POS=VERB", "Voice=Act", "Letters=Title"}),
        ("▁buku", {"POS=NOUN"}),
    ]

    tagger = SuppliedFiles(tagger=tmp_path / "moved" / "tagger")
    assert make_pipeline(["Meuli buku"], ["Buy books"], tagger, **arguments).fingerprint == learned.fingerprint
    with pytest.raises(UserError, match=r"tags Sundanese\. Give a tagger for English"):
        make_pipeline(supplied=tagger, factors="pos")
