"""Layout, sentences and punctuation, with a stub engine that converts to upper case."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic import Translator
from fairseq_indic.pipeline.text_pipeline import SourceTextProfile
from fairseq_indic.text.spans import PLACEHOLDERS
from fairseq_indic.translation.segmentation import TargetOrthography, detect_target_script

PARTS = ["go", "Home", "Dr.", ".", "?", ",", '"', "(", ")", "- ", "1. ", "5", "🙂", "\n", "\r\n", "\t", " ", " ", "  "]


def test_blank_lines_are_copied_verbatim(make_stub_translator):
    translator = make_stub_translator()
    assert translator.translate(["good morning", "", "   ", "***", "12.5"]) == [
        "GOOD MORNING",
        "",
        "   ",
        "***",
        "12.5",
    ]
    assert translator.engine.inputs == ["good morning"]


def test_document_is_split_into_sentences_and_keeps_layout(make_stub_translator):
    translator = make_stub_translator()
    document = "# Notes\r\n\n    Ask Dr. Rao.  Then go.\n\t- buy milk\n2) name\tage \n"
    assert translator.translate([document]) == [document.upper()]
    assert translator.engine.inputs == ["Notes", "Ask Dr. Rao.", "Then go.", "buy milk", "name", "age"]


@pytest.mark.parametrize("spoken", [False, True])
def test_trailing_footnotes_are_copied_verbatim(make_stub_translator, spoken):
    translator = make_stub_translator(target="en", spoken=spoken)
    assert translator.translate(["It rained.[12] We left.[3][note 1]"]) == ["IT RAINED.[12] WE LEFT.[3][note 1]"]
    assert [sentence.rstrip(".") for sentence in translator.engine.inputs] == ["It rained", "We left"]


def test_split_sentences_false_keeps_lines_whole(make_stub_translator):
    translator = make_stub_translator()
    translator.translate(["Come. Sit.\nGo."], split_sentences=False)
    assert translator.engine.inputs == ["Come. Sit.", "Go."]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PARTS)).map("".join), st.booleans())
def test_segmentation_preserves_lines_indentation_and_characters(make_stub_translator, text, spoken):
    (translation,) = make_stub_translator(str, target="en", spoken=spoken).translate([text])
    for before, after in zip(text.split("\n"), translation.split("\n"), strict=True):
        assert before[: len(before) - len(before.lstrip())] == after[: len(after) - len(after.lstrip())]
        assert before[len(before.rstrip()) :] == after[len(after.rstrip()) :]
        for old, new in zip(before.split("\t"), after.split("\t"), strict=True):
            ignored = ' "().,?' if spoken else " "
            assert [c for c in old if c not in ignored] == [c for c in new if c not in ignored]


def test_other_line_breaks_become_spaces(make_stub_translator):
    assert make_stub_translator().translate(["one\u2028two\x85three\rfour"]) == ["ONE TWO THREE FOUR"]


@pytest.mark.parametrize(
    ("target", "text", "expected"),
    [
        ("hi", 'Come here. "Why not?" Dear Sir,', 'COME HERE। "WHY NOT?" DEAR SIR,'),
        ("ur", "Come here. Why?", "COME HERE۔ WHY؟"),
        ("mr", "Come here. Wait...", "COME HERE. WAIT..."),
        ("hi", "At five a. m.", "AT FIVE A. M."),
        ("hi", "So do I. Take vitamin C.", "SO DO I। TAKE VITAMIN C।"),
        ("hi", "Great 🎉!", "GREAT 🎉!"),
    ],
)
def test_unpunctuated_model_output_gets_target_punctuation(make_stub_translator, target, text, expected):
    translator = make_stub_translator(target=target, spoken=True)
    assert translator.translate([text]) == [expected]
    assert not any(sentence.endswith(("?", "!", ",", '"', "e.")) for sentence in translator.engine.inputs)


@pytest.mark.parametrize(
    ("source", "text", "expected", "sentence_count"),
    [
        ("hi", "वह आया| वह गया|", "वह आया. वह गया.", 2),
        ("bn", "সে এল\u09f7 সে গেল\u09f7", "সে এল. সে গেল.", 2),
        ("hi", "| नाम | उम्र |", "| नाम | उम्र |", 1),
        ("hi", "वह {एक|दो} लाया|", "वह {एक|दो} लाया.", 1),
        ("hi", "घर | खेल", "घर | खेल", 1),
    ],
)
def test_ascii_danda_ends_sentence_and_other_bars_are_kept(
    make_stub_translator, source, text, expected, sentence_count
):
    translator = make_stub_translator(str, source=source, target="en", spoken=True)
    assert translator.translate([text]) == [expected]
    assert len(translator.engine.inputs) == sentence_count


def test_source_script_follows_training_text(make_stub_translator):
    engine = make_stub_translator().engine
    assert Translator(engine, "sat", "en", SourceTextProfile(characters="ᱟᱢᱫᱚ")).translate(["ᱟᱢ hello"]) == ["ᱟᱢ hello"]


@pytest.mark.parametrize(
    ("language", "symbols", "zero", "full_stop"),
    [
        ("mni", ["<0x80>", "▁ꯑꯩ", "ꯆ"], "꯰", "꯫"),
        ("mni", ["▁the", "▁ঐ", "চ"], "০", "।"),
        ("ks", ["▁the", "▁क", "म"], "०", "।"),
        ("pa", ["▁ک", "م"], "۰", "۔"),
        ("hi", ["▁ghar"], "०", "।"),
    ],
)
def test_orthography_follows_target_symbols(language, symbols, zero, full_stop):
    orthography = TargetOrthography.from_language(language, detect_target_script(language, symbols))
    assert (orthography.zero, orthography.full_stop) == (zero, full_stop)


def test_unsupported_script_is_masked(make_stub_translator):
    translator = make_stub_translator()
    assert translator.translate(["play तुम ही हो in a café"]) == ["PLAY तुम ही हो IN A CAFÉ"]
    assert translator.engine.inputs == [f"play {PLACEHOLDERS[0]} in a café"]


def test_native_digits_apply_to_numbers_only(make_stub_translator):
    translator = make_stub_translator(lambda sentence: sentence.replace("ten", "10"), target="bn")
    text = "1. pay 2,500.75 or ten at example.org/4 by A4 %2d"
    assert translator.translate([text], native_digits=True) == ["১. pay ২,৫০০.৭৫ or ১০ at example.org/4 by A4 %2d"]


def test_foreign_digits_become_ascii(make_stub_translator):
    assert make_stub_translator(source="hi", target="en").translate(["कुल २,५००"]) == ["कुल 2,500"]
    assert make_stub_translator(source="hi", target="mr").translate(["कुल २,५००"]) == ["कुल २,५००"]


@pytest.mark.parametrize(
    ("characters", "expected_input"), [("", f"salt {PLACEHOLDERS[0]} pepper"), ("&", "salt & pepper")]
)
def test_ampersand_is_masked_unless_in_training_text(make_stub_translator, characters, expected_input):
    engine = make_stub_translator().engine
    assert Translator(engine, "en", "hi", SourceTextProfile(characters=characters)).translate(["salt & pepper"]) == [
        "SALT & PEPPER"
    ]
    assert engine.inputs == [expected_input]


@pytest.mark.parametrize(
    ("text", "expected", "inputs"),
    [
        (r"come\nsit\Ngo", r"COME\nSIT\NGO", ["come", "sit", "go"]),
        (r"{\an8}{\i1}come{\i0} here", r"{\an8}{\i1}COME{\i0} HERE", ["come here"]),
        ("![a cat](cat.png) and *dogs*", "![A CAT](cat.png) AND *DOGS*", ["a cat and dogs"]),
        ("Go home.Sit down", "GO HOME. SIT DOWN", ["Go home.", "Sit down"]),
        ("b. come\n(iv) sit\n1.2.3 go", "b. COME\n(iv) SIT\n1.2.3 GO", ["come", "sit", "go"]),
        ("at 1\u200b1:45 or ho\xadme", "AT 11:45 OR HOME", ["at {0} or home"]),
        (
            "feed {n, plural, one {a cat} other {# cats}}",
            "{n, plural, one {FEED A CAT} other {FEED # CATS}}",
            ["feed a cat", "feed {0} cats"],
        ),
        ("{n, select,\n a {come}\n other {go}\n}", "{n, select,\n a {COME}\n other {GO}\n}", ["come", "go"]),
    ],
)
def test_syntax_is_kept_from_engine(make_stub_translator, text, expected, inputs):
    translator = make_stub_translator(target="en")
    assert translator.translate([text]) == [expected]
    assert sorted(translator.engine.inputs) == sorted(sentence.format(*PLACEHOLDERS) for sentence in inputs)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("घर आओ।घर जाओ ।", "घर आओ. घर जाओ."),
        ("घर आओ|घर जाओ|", "घर आओ. घर जाओ."),
        ("a@example.org।घर आओ", "a@example.org. घर आओ"),
        ("२। घर ९ः१५ पर", "2. घर 9:15 पर"),
        ("रु. ५० का पत्\u200dता", "Rs. 50 का पत्ता"),
    ],
)
def test_indic_punctuation_becomes_english(make_stub_translator, text, expected):
    assert make_stub_translator(str, source="hi", target="en", spoken=True).translate([text]) == [expected]


def test_joiner_is_kept_where_it_is_spelling(make_stub_translator):
    translator = make_stub_translator(str, source="te", target="en")
    translator.translate(["కార్\u200cలో 5"])
    assert translator.engine.inputs == [f"కార్\u200cలో {PLACEHOLDERS[0]}"]
