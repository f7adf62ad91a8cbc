"""Input in Latin letters for a model that reads another script."""

import json

import pytest

from fairseq_indic import Translator, UserError
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.translation.romanized import build_input_transliterator

LINKS = {"अलार्म": {"alarm": 9}, "मौसम": {"weather": 9}, "सुबह": {"morning": 5}, "कॉफ़ी": {"coffee": 3}, "का": {"of": 9}}


@pytest.fixture(scope="module")
def transliterator():
    counts = {word: sum(row.values()) for word, row in LINKS.items()}
    target_counts = {word: count for row in LINKS.values() for word, count in row.items()}
    return build_input_transliterator(("hi", "en"), "कab", Lexicon(LINKS, counts, target_counts))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("subah ka alarm", "सुबह का अलार्म"),
        ("Subah ka kofi", "सुबह का कॉफ़ी"),
        ("coffee ka", "कॉफ़ी का"),
        ("subah ka weather", "सुबह का मौसम"),
        ("Sunita ka password", "Sunita का password"),
        ("ghar ka मौसम", "घर का मौसम"),
    ],
)
def test_vocabulary_selects_spellings_and_keeps_english_words(transliterator, text, expected):
    assert transliterator.transliterate([text]) == [expected]


def test_model_script_selects_the_transliterator():
    assert build_input_transliterator(("kok", "en"), "abc", None) is None
    assert build_input_transliterator(("sd", "en"), "कख", None).target.script == "Deva"
    assert build_input_transliterator(("sd", "en"), "", None).target.script == "Arab"


def test_translator_transliterates_only_romanized_source(make_stub_translator):
    engine = make_stub_translator(lambda sentence: "today").engine
    translator = Translator(engine, "hi", "en")
    assert translator.translate(["aaj mausam kaisa hai\n\n"], source_language="hi-Latn") == ["today\n\n"]
    assert engine.inputs[0] == "आज मौसम कैसा है"
    assert translator.between("hin_Latn", "en").translate(["aaj ghar"]) == ["today"]
    assert translator.translate(["aaj ghar"]) == ["aaj ghar"]
    pivot = translator.via(Translator(make_stub_translator(lambda sentence: "இன்று").engine, "en", "ta"))
    assert pivot.translate(["aaj ghar"], source_language="hi-Latn") == ["இன்று"]
    with pytest.raises(UserError, match="not Tamil"):
        translator.between("ta-Latn", None)


def test_translate_command_gives_the_result_of_devanagari_input(cli, make_model):
    model = make_model("hi", "en")
    [expected] = Translator.load(model).alternatives(["आज घर में पानी है"])
    output = cli("translate", model, "-s", "hi-Latn", "--jsonl", "--scores", stdin="aaj ghar mein pani hai\n").stdout
    assert json.loads(output)["score"] == pytest.approx(expected[0].score, abs=1e-3)
