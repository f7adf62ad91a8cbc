"""Quantities and brackets survive a model that loses them. In the templates, {0} and {1} are placeholders."""

import pytest

from fairseq_indic.languages import LANGUAGES
from fairseq_indic.text.spans import PLACEHOLDERS
from fairseq_indic.translation.engines.base import Hypothesis
from fairseq_indic.translation.quantities import has_number_mismatch


def make_table_model(table):
    translations = {source.format(*PLACEHOLDERS): target.format(*PLACEHOLDERS) for source, target in table.items()}
    return translations.__getitem__


@pytest.mark.parametrize(
    ("source", "hypothesis", "target", "expected"),
    [
        ("wait eighty seconds", "अस्सी सेकंड रुको", "hi", False),
        ("wait eighty seconds", "80 सेकंड रुको", "hi", False),
        ("wait eighty seconds", "अठारह सेकंड रुको", "hi", True),
        ("wait eighty seconds", "अस्सी मिनट रुको", "hi", True),
        ("wait two hours", "घंटे रुकने दो", "hi", True),
        ("two million people", "बीस लाख लोग", "hi", False),
        ("{0} million people", "{0} लाख लोग", "hi", True),
        ("in nineteen eighty", "1980 में", "hi", False),
        ("at four thirty", "साढ़े चार बजे", "hi", False),
        ("give me a pen", "मुझे एक कलम दो", "hi", False),
        ("take it twice", "इसे लो", "hi", True),
        ("at {0}", "{0} आठ बजे", "hi", True),
        ("at {0}", "सुबह {0} बजे", "hi", True),
        ("at {0} pm", "सुबह {0} बजे", "hi", True),
        ("at {0} p.m.", "शाम {0} बजे", "hi", False),
        ("{0} drops every {1} hours", "हर {0} घंटे {1} बूंदें", "hi", True),
        ("{0} to {1} days", "{1} से {0} दिन", "hi", True),
        ("in five minutes", "ஐந்து நிமிடங்களில்", "ta", False),
        ("at five pm", "বিকাল পাঁচটায়", "bn", False),
    ],
)
def test_has_number_mismatch(source, hypothesis, target, expected):
    texts = source.format(*PLACEHOLDERS), hypothesis.format(*PLACEHOLDERS)
    assert has_number_mismatch(*texts, "en", target) is expected


@pytest.mark.parametrize(
    ("direction", "text", "expected"),
    [
        ("en-hi", "x 7 lakh rupees", "7 लाख रुपये"),
        ("en-hi", "x eighty seconds", "अस्सी सेकंड"),
        ("en-hi", "x a hundred dollars", "एक सौ डॉलर"),
        ("en-hi", "x 9:15 p.m.", "रात 9:15 बजे"),
        ("en-hi", "x 3 to 4 weeks", "3 से 4 सप्ताह"),
        ("en-hi", "x 1 tablet", "1 गोली"),
        ("en-kok", "x 2 million", "2 million"),
        ("en-mr", "x 4 hours", "4 तास"),
        ("en-ta", "x 7 am", "காலை 7 மணி"),
        ("en-ur", "x 2 crore", "2 کروڑ"),
        ("hi-en", "क शाम ७ बजे", "7 pm"),
        ("hi-en", "क १ मिनट", "1 minute"),
        ("te-en", "క తొంభై నిమిషాలు", "ninety minutes"),
    ],
)
def test_lost_quantity_is_generated_from_tables(make_stub_translator, direction, text, expected):
    filler = "word" if direction.endswith("en") else "शब्द"

    def keep_placeholders(sentence):
        return " ".join([filler, *(character for character in sentence if character in PLACEHOLDERS)])

    (result,) = make_stub_translator(keep_placeholders, *direction.split("-")).translate_with_details([text])
    assert result.text == f"{filler} {expected}"
    assert "number" not in result.warnings


@pytest.mark.parametrize("language", [code for code in LANGUAGES if code != "en"])
def test_lost_scale_word_is_detected_in_every_language(language):
    assert has_number_mismatch(f"{PLACEHOLDERS[0]} million", PLACEHOLDERS[0], "en", language)
    assert not has_number_mismatch(PLACEHOLDERS[0], PLACEHOLDERS[0], language, "en")


def test_correct_quantity_is_decoded_once(make_stub_translator):
    translator = make_stub_translator(make_table_model({"in {0} days": "{0} दिनों में"}))
    assert translator.translate(["in 3 days"]) == ["3 दिनों में"]
    assert len(translator.engine.inputs) == 1


@pytest.mark.parametrize(
    ("text", "table", "expected"),
    [
        ("come at 7", {"come at {0}": "{0} सुबह आठ बजे आओ"}, "7 बजे आओ"),
        ("come at 7 pm", {"come at {0} pm": "{0} बजे आओ", "come at {0}": "सुबह {0} बजे आओ"}, "शाम 7 बजे आओ"),
        ("take 5 ml", {"take {0}": "{0} बजे लो"}, "5 ml लो"),
    ],
)
def test_invented_words_are_deleted(make_stub_translator, text, table, expected):
    assert make_stub_translator(make_table_model(table)).translate([text]) == [expected]


def test_invented_number_word_is_flagged(make_stub_translator):
    (result,) = make_stub_translator(lambda sentence: "आठ बजे आओ").translate_with_details(["come early"])
    assert "number" in result.warnings


def test_fallback_keeps_tags_and_alignments(make_stub_translator):
    def translate_sentence(sentence):
        words = sentence.replace("wait", "रुको").replace("hours", "फिर").split()
        return [Hypothesis(" ".join(words), 0, [{index: 1.0} for index in range(len(words))])]

    ((best,),) = make_stub_translator(translate_sentence).alternatives(["wait <b>4 hours</b> @a"], alignments=True)
    assert best.text == "रुको <b>4 घंटे</b> @a"
    assert best.alignment == ((0, 0), (1, 1), (1, 2), (3, 3))


@pytest.mark.parametrize("spoken", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "ask (my aunt) now",
        'say "go home" and [stay] here',
        'ask "is it (very) late?" now',
        "open <b>the (new) box</b> now",
        "“come here” she said",
        'he said "go',
        "read this (the red book).",
    ],
)
def test_brackets_survive_model_that_drops_them(make_stub_translator, text, spoken):
    def drop_brackets(sentence):
        return sentence.translate(dict.fromkeys(map(ord, '()[]"“”')))

    assert make_stub_translator(drop_brackets, target="en", spoken=spoken).translate([text]) == [text]
