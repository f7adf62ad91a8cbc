import pytest

from fairseq_indic import Glossary, Translator, UserError
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.text.scripts import get_script


@pytest.fixture(scope="module")
def one_to_many(make_model):
    directory = make_model("en", "hi,ta")
    Lexicon({"book": {"புத்தகம்": 3}}, {"book": 3}, {"புத்தகம்": 3}).save(directory / "lexicon" / "en-ta")
    return directory


@pytest.fixture(scope="module")
def many_to_one(make_model):
    return make_model("hi,ta", "en")


def get_scripts(texts):
    return set(map(get_script, "".join(texts))) - {None, "Latn"}


def test_multilingual_output_uses_target_script(one_to_many, make_sentences):
    translator, sources = Translator.load(one_to_many), make_sentences(20)
    assert translator.directions == [("en", "hi"), ("en", "ta")]
    tamil = translator.translate(sources, target_language="Tamil")
    assert tamil == translator.between("en", "ta").translate(sources)
    assert get_scripts(tamil) == {"Taml"}
    assert get_scripts(translator.translate(sources, target_language="hi")) == {"Deva"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "into Hindi and Tamil. Choose the target language: -t hi or ta"),
        ({"target_language": "te"}, "into Hindi and Tamil, not Telugu"),
        ({"source_language": "hi", "target_language": "ta"}, "from English, not Hindi"),
    ],
)
def test_invalid_language_error_lists_choices(one_to_many, options, message):
    with pytest.raises(UserError, match=message):
        Translator.load(one_to_many).translate(["book"], **options)


def test_language_tag_preserves_spans_terms_and_alignments(one_to_many):
    tamil, source = Translator.load(one_to_many).between(None, "ta"), "Asha has 25 books at a@b.in"
    options = {"glossary": Glossary({"Asha": "ஆஷா"}), "native_digits": True, "alignments": True, "n_best": 2}
    for translation in tamil.alternatives([source], **options)[0]:
        assert all(span in translation.text for span in ("ஆஷா", "௨௫", "a@b.in"))
        assert translation.alignment
        assert all(0 <= s < 6 and 0 <= t < len(translation.text.split()) for s, t in translation.alignment)
    pipeline = TextPipeline.load(one_to_many).between(None, "ta")
    indices = pipeline.get_source_word_indices("two words")
    assert (indices[:2], indices[-1], len(indices)) == ([-1, 0], 1, len(pipeline.encode_source(["two words"])[0]))


def test_lexicon_is_per_direction(one_to_many):
    translator = Translator.load(one_to_many)
    assert translator.between(None, "ta").lexicon.translations("book")[0].word == "புத்தகம்"
    assert translator.between(None, "hi").lexicon is None


def test_multilingual_input_uses_source_script(many_to_one, make_sentences):
    translator, tamil = Translator.load(many_to_one), make_sentences(5, "ta")
    assert not get_scripts(translator.translate(tamil, source_language="ta"))
    assert translator.translate(tamil, source_language="hi") == tamil  # a foreign script is passed through
    with pytest.raises(UserError, match="-s hi or ta"):
        translator.translate(tamil)


def test_via_finds_shared_pivot_language(many_to_one, one_to_many, make_sentences):
    to_english, from_english, hindi = (
        Translator.load(many_to_one),
        Translator.load(one_to_many),
        make_sentences(3, "hi"),
    )
    expected = to_english.between("hi", "en").via(from_english.between("en", "ta")).translate(hindi)
    assert to_english.via(from_english).translate(hindi, source_language="hi", target_language="ta") == expected
    assert get_scripts(expected) == {"Taml"}
    with pytest.raises(UserError, match=r"Hindi and Tamil in common\. Choose one with --pivot"):
        from_english.via(to_english)
    assert from_english.via(to_english, "ta").directions == [("en", "en")]


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ("a string", {}, "list of texts"),
        ([None], {}, "must be a string"),
        (["go"], {"alignments": True}, "no attention"),
        ([], {"beam": 0}, "beam"),
        ([], {"n_best": 0}, "n-best"),
        ([], {"top_k": 5}, "--sample"),
        ([], {"sample": True, "beam": 4}, "no beam"),
        ([], {"sample": True, "temperature": float("nan")}, "temperature"),
        ([], {"target_language": "tam"}, "into Hindi, not Tamil"),
    ],
)
def test_translate_rejects_invalid_arguments(make_stub_translator, texts, options, message):
    with pytest.raises(UserError, match=message):
        make_stub_translator().translate(texts, **options)


def test_romanized_target_is_rejected(make_stub_translator):
    with pytest.raises(UserError, match=r"cannot be hi-Latn\. Translate into hi"):
        make_stub_translator().translate(["hello"], target_language="hi-Latn")
