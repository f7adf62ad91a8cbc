from itertools import accumulate

import pytest
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from fairseq_indic.errors import UserError
from fairseq_indic.pipeline.learning import SuppliedFiles
from fairseq_indic.pipeline.settings import compute_default_vocab_size
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.pipeline.vocabulary import PLACEHOLDER_TOKENS


@pytest.fixture
def train_model(sentences, tmp_path):
    def train(**flags):
        SentencePieceTrainer.train(
            sentence_iterator=iter(sentences[0]),
            model_prefix=str(tmp_path / "external"),
            model_type="bpe",
            vocab_size=120,
            minloglevel=2,
            **flags,
        )
        return tmp_path / "external.model"

    return train


def test_external_vocabulary_keeps_pieces_and_ids(make_pipeline, train_model, sentences, tmp_path):
    model = train_model(user_defined_symbols=["<2hi>"])
    processor = SentencePieceProcessor(model_file=str(model))
    symbols = sorted({piece for pieces in processor.encode_as_pieces(sentences[0]) for piece in pieces})
    (tmp_path / "external.txt").write_bytes(
        "\ufeff{}\r\n".format("".join(f"{symbol} 7\r\n" for symbol in symbols)).encode()
    )
    make_pipeline(supplied=SuppliedFiles(model, None, tmp_path / "external.txt")).save(tmp_path / "data")
    pipeline = TextPipeline.load(tmp_path / "data")

    expected = [[4 + symbols.index(piece) for piece in pieces] for pieces in processor.encode_as_pieces(sentences[0])]
    assert pipeline.encode_source(sentences[0]) == expected
    unseen = f"Zoë {PLACEHOLDER_TOKENS[0]}₹x boo <2hi> ▁क"
    [ids] = pipeline.encode_source([unseen])
    assert pipeline.decode_source(ids) == unseen
    assert not {pipeline.special_ids.unk, pipeline.get_language_tag_id("hi")} & set(ids)


def test_external_model_supports_joint_vocabulary(make_pipeline, train_model):
    pipeline = make_pipeline(supplied=SuppliedFiles(target_sentencepiece=train_model()), joint_vocabulary=True)
    assert pipeline.source_symbols == pipeline.target_symbols
    assert pipeline.decode_target(pipeline.encode_target(["The किताब"])[0]) == "The किताब"


def test_external_dictionary_supports_word_units(make_pipeline, tmp_path):
    (tmp_path / "words").write_text("book 5\n. 4\na\uffe8b 2\nA 1\n", encoding="utf-8")
    pipeline = make_pipeline(supplied=SuppliedFiles(source_dictionary=tmp_path / "words"), units="word")
    assert pipeline.encode_source(["A book ."]) == [[7, 4, 5]]
    assert pipeline.decode_source(pipeline.encode_source(["A book."])[0]) == "A book."
    assert "\uffe8" not in "".join(pipeline.source_symbols)


@pytest.mark.parametrize(
    ("dictionary", "message"),
    [
        ("▁a\t-1.5\n", "line 1, is not `SYMBOL COUNT`"),
        ("▁a 1\n▁a 1\n", "line 2, repeats the symbol ▁a"),
        ("", "has no symbols"),
        ("▁किताब 1\n", "contains no word-initial piece"),
    ],
)
def test_external_dictionary_rejects_invalid_content(make_pipeline, train_model, tmp_path, dictionary, message):
    (tmp_path / "external.txt").write_text(dictionary, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        make_pipeline(supplied=SuppliedFiles(train_model(), None, tmp_path / "external.txt"))


@pytest.mark.parametrize(
    "flags", [{"split_by_whitespace": False}, {"add_dummy_prefix": False}, {"treat_whitespace_as_suffix": True}]
)
def test_external_model_requires_word_level_segmentation(make_pipeline, train_model, flags):
    with pytest.raises(UserError, match="word by word"):
        make_pipeline(supplied=SuppliedFiles(train_model(**flags)))


def test_supplied_files_must_match_settings(make_pipeline, train_model, tmp_path):
    model = train_model()
    for supplied, settings, message in [
        (SuppliedFiles(tmp_path / "external.vocab"), {}, "not a SentencePiece model"),
        (SuppliedFiles(model), {"units": "word"}, "omit --units word"),
        (SuppliedFiles(source_dictionary=tmp_path / "external.vocab"), {}, "SentencePiece model too"),
        (SuppliedFiles(model, tmp_path / "other.model"), {"joint_vocabulary": True}, "only one of them"),
        (SuppliedFiles(tagger=tmp_path), {}, "Add --factors"),
    ]:
        with pytest.raises(UserError, match=message):
            make_pipeline(supplied=supplied, **settings)


def test_stored_model_matches_sentencepiece(make_pipeline, sentences, tmp_path):
    pipeline = make_pipeline(vocab_size=300)
    pipeline.save(tmp_path)
    processor = SentencePieceProcessor(model_file=str(tmp_path / "sentencepiece.hi.model"))
    lines = [*sentences[1], "नया ₹5 (x) ఫోన్\u200cలో"]
    pieces = [[pipeline.target_symbols[index] for index in ids] for ids in pipeline.encode_target(lines)]
    assert pieces == processor.encode_as_pieces(lines)
    assert len(pipeline.source_symbols) == len(pipeline.target_symbols) == 300


@pytest.mark.parametrize("model", ["bpe", "unigram"])
@pytest.mark.parametrize("size", [None, 1, 10**10])
@pytest.mark.parametrize(
    "corpus", [[], ["a"], ["▁"], ["x" * 5000], ["ab cd"], [" ".join(map(chr, range(0x4E00, 0x5A00)))]], ids=len
)
def test_learn_pipeline_accepts_degenerate_corpora(make_pipeline, model, size, corpus):
    pipeline = make_pipeline(corpus, corpus, subword_model=model, vocab_size=size)
    assert pipeline.decode_target(pipeline.encode_target(["A new 字"])[0]) == "A new 字"


def test_joint_vocabulary_shares_one_dictionary(make_pipeline):
    pipeline = make_pipeline(joint_vocabulary=True)
    assert pipeline.source_symbols == pipeline.target_symbols
    assert {"▁book", "▁किताब"} <= set(pipeline.source_symbols)


def test_default_vocab_size_grows_up_to_limit():
    sizes = [compute_default_vocab_size(10**power, "subword") for power in range(11)]
    assert sizes == list(accumulate(sizes, max))
    assert sizes[0] < sizes[6] < sizes[-1] == 32_000
