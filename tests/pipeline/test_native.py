import random
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.pipeline.vocabulary import PLACEHOLDER_TOKENS, SYNTHETIC_TAG
from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.simplification import Simplification

RESERVED = ["<unk>", "</s>", "<pad>", "<glue>", "<2hi>", "<synthetic>", "<0x41>", "▁", "\uffe8", "@@", "\ufdef"]


any_text = st.text() | st.lists(
    st.sampled_from([*RESERVED, *PLACEHOLDER_TOKENS[:2], " ", "book", "(", "है", "\u200c"])
).map("".join)


@pytest.fixture(
    scope="module",
    params=[{}, {"subword_model": "unigram"}, {"units": "character"}, {"joint_vocabulary": True}],
    ids=str,
)
def pipeline(request, make_pipeline, tmp_path_factory):
    directory = tmp_path_factory.mktemp("pipeline")
    learned = make_pipeline(**request.param)
    learned.save(directory)
    loaded = TextPipeline.load(directory)
    assert (loaded.fingerprint, loaded.settings) == (learned.fingerprint, learned.settings)
    return loaded


@settings(derandomize=True, max_examples=150, deadline=None)
@given(text=any_text)
def test_encoding_round_trips_without_special_tokens(pipeline, text):
    [source], [target] = pipeline.encode_source([text]), pipeline.encode_target([text])
    assert pipeline.decode_source(source) == pipeline.decode_target(target) == normalize(text)
    assert not {
        0,
        1,
        pipeline.special_ids.eos,
        pipeline.special_ids.unk,
        pipeline.source.ids[SYNTHETIC_TAG],
        pipeline.get_language_tag_id("hi"),
    } & set(source)


def test_block_encoding_matches_sentence_encoding(pipeline, sentences):
    lines = ["", *sentences[1], "", "नया ₹"]
    expected = [[*ids, pipeline.special_ids.eos] for ids in pipeline.encode_target(lines)]
    encoded = pipeline.encode_target_block(lines)
    assert encoded.tokens.tolist() == [index for ids in expected for index in ids]
    assert encoded.sizes.tolist() == list(map(len, expected))
    assert pipeline.encode_source_block([])[0].sizes.tolist() == []


def test_placeholder_encodes_as_one_id(pipeline):
    assert (
        pipeline.encode_source([" ".join(PLACEHOLDER_TOKENS)])
        == [pipeline.source.placeholder_ids]
        == [list(range(4, 20))]
    )


def test_decode_target_returns_one_clean_line(pipeline):
    rng = random.Random(0)
    for _ in range(300):
        text = pipeline.decode_target(rng.choices(range(len(pipeline.target_symbols)), k=12))
        assert text == " ".join(text.split())
        assert not any(token in text for token in ("\0", "<unk>", "<glue>", "<0x", "</s>", "\ufffd"))


def test_word_units_join_punctuation_and_drop_unknown_words(make_pipeline):
    pipeline = make_pipeline(["Go, Ravi.", "(Ravi) isn't"], ["जाओ"], units="word")
    [ids] = pipeline.encode_source(["(Go) Ravi, Sita."])
    assert [pipeline.source_symbols[index] for index in ids] == ["▁(", "<glue>", "▁Go", ")", "▁Ravi", ",", "<unk>", "."]
    assert pipeline.decode_source(ids) == "(Go) Ravi, ."
    assert len(make_pipeline(units="word", vocab_size=30).target_symbols) == 30


def test_simplification_is_stored_and_applied(make_pipeline, tmp_path):
    make_pipeline(simplification=Simplification(lowercase=True, remove_stop_words=True)).save(tmp_path)
    pipeline = TextPipeline.load(tmp_path)
    assert pipeline.decode_source(pipeline.encode_source(["The Boy reads"])[0]) == "boy reads"


class TestSourceProfile:
    @pytest.fixture(scope="class")
    @staticmethod
    def spoken(make_pipeline, sentences):
        return make_pipeline([line.lower().rstrip(".") for line in sentences[0]] + ["ravi reads at 5 p. m."])

    @pytest.mark.parametrize(
        ("text", "expected"),
        [
            ("RAVI Reads books?!", "ravi reads books"),
            ("“Ravi, the boy,” doesn’t read (books) ।", "ravi the boy doesn't read books"),
            ("Pay 2,000 at 6:30: 5% & more.", "pay 2,000 at 6:30 5% & more"),
            ("at 5 P. M?", "at 5 p. m."),
            ("at 5 p. m.", "at 5 p. m."),
            ("?", "?"),
        ],
    )
    def test_source_profile_applies_to_sentences_and_blocks(self, spoken, text, expected):
        [ids] = spoken.encode_source([text])
        assert spoken.decode_source(ids) == expected
        assert spoken.encode_source_block([text])[0].tokens.tolist() == [*ids, spoken.special_ids.eos]

    def test_source_word_indices_refer_to_raw_sentence(self, spoken):
        assert spoken.get_source_word_indices("Ravi , reads,books — the ?") == [0, 2, 2, 4]

    def test_source_profile_does_not_apply_to_target(self, spoken):
        assert spoken.decode_target(spoken.encode_target(["BBC है।"])[0]) == "BBC है।"


def test_word_indices_cover_subwords_bytes_and_placeholders(pipeline):
    words = ["किताबें", "₹5", f"({PLACEHOLDER_TOKENS[0]})", PLACEHOLDER_TOKENS[1], "है।"]
    expected = [index for index, ids in enumerate(pipeline.encode_target(words)) for _ in ids]
    assert pipeline.get_target_word_indices(pipeline.encode_target([" ".join(words)])[0]) == expected
    expected = [index for index, ids in enumerate(pipeline.encode_source(words)) for _ in ids]
    assert pipeline.get_source_word_indices(" ".join(words)) == expected


def test_load_and_encode_import_no_heavy_modules(make_pipeline, tmp_path):
    make_pipeline(factors="morphology").save(tmp_path)
    program = f"""
import sys
from fairseq_indic.pipeline.text_pipeline import TextPipeline
TextPipeline.load({str(tmp_path)!r}).encode_source(["A book."])
print(sorted({{"torch", "polars", "numba", "iso639"}} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
