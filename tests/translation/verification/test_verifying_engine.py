import re

import pytest

from fairseq_indic.errors import UserError
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.text.negation import get_negation_detector
from fairseq_indic.text.negation_grammar import NEGATION_GRAMMARS
from fairseq_indic.text.spans import PLACEHOLDERS
from fairseq_indic.translation.engines.base import Hypothesis
from fairseq_indic.translation.output import write_translations
from fairseq_indic.translation.verification.checks import DirectionChecks
from fairseq_indic.translation.verification.confidence import NEURAL_CALIBRATION

FIRST, SECOND = PLACEHOLDERS[:2]
DICTIONARY = {"call": "बुलाओ", "weather": "मौसम", "in": "में", "india": "भारत", "light": "बत्ती", "open": "खोलो"}
DICTIONARY |= {"door": "दरवाज़ा", "sun": "सूरज", "tea": "चाय", "sugar": "चीनी", "at": "बजे", "the": "वह", "play": "चलाओ"}
LEXICON = Lexicon(
    {word: {translation: 50} for word, translation in DICTIONARY.items()},
    dict.fromkeys([*DICTIONARY, "do", "and"], 50),
    dict.fromkeys(DICTIONARY.values(), 50),
)


@pytest.fixture
def make_translator(make_stub_translator):
    def make(output, **options):
        checks = DirectionChecks("en", "hi", None, LEXICON, NEURAL_CALIBRATION)
        return make_stub_translator(output if callable(output) else lambda _: output, checks=checks, **options)

    return make


def translate_one(translator, text, **options):
    return translator.translate_with_details([text], **options)[0]


def test_sound_translation_is_decoded_once_and_has_no_warning(make_translator):
    translator = make_translator("दरवाज़ा खोलो")
    result = translate_one(translator, "open door")
    assert (result.text, result.warnings, result.origin) == ("दरवाज़ा खोलो", (), "model")
    assert result.confidence > 0.9
    assert translator.engine.inputs == ["open door"]


def test_confidence_is_that_of_worst_sentence(make_translator):
    outputs = {"open door.": "दरवाज़ा खोलो।", "call india.": [Hypothesis("भारत चाय चीनी।", -3, None, -3)]}
    translator = make_translator(lambda sentence: outputs[sentence.lower()])
    worst = translate_one(translator, "call india.")
    assert worst.confidence < 0.1
    result = translate_one(translator, "Open door.\nCall india.")
    assert (result.confidence, result.warnings) == (worst.confidence, ("low-confidence",))


def test_lost_negation_is_recovered_by_reranking(make_translator):
    nbest = [Hypothesis("दरवाज़ा खोलो"), Hypothesis("दरवाज़ा नहीं है"), Hypothesis("दरवाज़ा मत खोलो")]
    result = translate_one(make_translator(nbest), "do not open door")
    assert (result.text, result.warnings) == ("दरवाज़ा मत खोलो", ())


@pytest.mark.parametrize("untranslated", ["", "the door is not open"])
@pytest.mark.parametrize("n_best", [1, 2])
def test_untranslated_hypothesis_does_not_win_reranking(make_stub_translator, untranslated, n_best):
    translator = make_stub_translator(lambda _: [Hypothesis("दरवाज़ा खुला है"), Hypothesis(untranslated)])
    [results] = translator.alternatives(["the door is not open"], n_best=n_best)
    assert [result.text for result in results] == ["दरवाज़ा खुला नहीं है"]


def test_pretrained_paraphrase_of_negation_is_flagged_but_not_reversed(make_stub_translator):
    checks = DirectionChecks("en", "hi", is_pretrained=True)
    result = translate_one(make_stub_translator(lambda _: "वह बच गया।", checks=checks), "He was not hurt.")
    assert (result.text, result.warnings) == ("वह बच गया।", ("negation",))


def test_removing_invented_negation_is_flagged(make_translator):
    result = translate_one(make_translator([Hypothesis("दरवाज़ा मत खोलो"), Hypothesis("दरवाज़ा खोलो")]), "open door")
    assert (result.text, result.warnings) == ("दरवाज़ा खोलो", ("negation",))


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("open door and do not play light.", "दरवाज़ा खोलो और बत्ती चलाओ।", "दरवाज़ा खोलो और बत्ती मत चलाओ।"),
        ("do not open door and play light.", "दरवाज़ा खोलो और बत्ती चलाओ।", "दरवाज़ा मत खोलो और बत्ती चलाओ।"),
        ("tea without sugar", "चीनी चाय", "चीनी के बिना चाय"),
        ("tea without sugar", "चीनी के साथ चाय", "चीनी के बिना चाय"),
    ],
)
def test_negation_is_inserted_in_aligned_clause(make_translator, source, output, expected):
    result = translate_one(make_translator(output), source)
    assert result.text == expected
    assert "negation" in result.warnings


@pytest.mark.parametrize(
    ("direction", "source", "output", "expected"),
    [
        ("en-hi", "It is not raining.", "बारिश हो रही है।", "बारिश नहीं हो रही है।"),
        ("en-hi", "He doesn't sing.", "वह गाता है।", "वह नहीं गाता है।"),
        ("en-bn", "Don't come.", "আসুন।", "আসবেন না।"),
        ("en-te", "Don't do it.", "అది చేయండి.", "అది చేయకండి."),
        ("en-ml", "Don't do it.", "അത് ചെയ്യുക.", "അത് ചെയ്യരുത്."),
        ("en-ta", "There is no water.", "தண்ணீர் உள்ளது.", "தண்ணீர் இல்லை."),
        ("hi-en", "दरवाज़ा मत खोलो।", "Open the door.", "Do not open the door."),
        ("hi-en", "वह नहीं गाता।", "He sings.", "He does not sing."),
        ("hi-en", "यह ठीक नहीं है।", "This is right.", "This is not right."),
    ],
)
def test_inserted_negation_follows_target_grammar(make_stub_translator, direction, source, output, expected):
    assert make_stub_translator(lambda _: output, *direction.split("-")).translate([source]) == [expected]


@pytest.mark.parametrize("language", sorted(set(NEGATION_GRAMMARS) - {"en"}))
@pytest.mark.parametrize("source", ["do not go", "it is not here"])
def test_fallback_negation_is_recognized_in_every_language(language, source):
    text = DirectionChecks("en", language).negation.insert_negations(source, Hypothesis("xx yy")).text
    assert get_negation_detector(language).find_negation(text.split()).negative_count == 1


@pytest.mark.parametrize(
    ("source", "output", "pattern"),
    [
        ("call Sunita Verma", "सूरज को बुलाओ", r"स.न\S+ व\S+ को बुलाओ"),  # replaced
        ("weather in Gorakhpur.", "में मौसम।", r"गोर\S+ में मौसम।"),  # dropped
        ("weather in India", "चाय में मौसम", "भारत में मौसम"),  # known, with a translation of its own
        ("weather in gorakhpur", "चाय में मौसम", r"गोर\S+ में मौसम"),  # masked, and the placeholder replaced
    ],
)
def test_missing_name_is_restored_and_flagged(make_translator, source, output, pattern):
    translator = make_translator(output)
    result = translate_one(translator, source)
    assert re.fullmatch(pattern, result.text)
    assert "name" in result.warnings
    assert len(translator.engine.inputs) == 1


def test_restored_identifier_keeps_its_capitals(make_stub_translator):
    lexicon = Lexicon(
        {**LEXICON.links, "mcdonald": {"mcdonald": 2}},
        {**LEXICON.source_counts, "mcdonald": 2},
        {**LEXICON.target_counts, "mcdonald": 2},
    )
    translator = make_stub_translator(lambda _: "सूरज को बुलाओ", checks=DirectionChecks("en", "hi", None, lexicon))
    assert translator.translate(["call McDonald"]) == ["McDonald को बुलाओ"]


@pytest.mark.parametrize(("is_word_based", "expected"), [(False, "दरवाज़ा मत खोलो"), (True, "दरवाज़ा खोलो")])
def test_invented_negation_is_deleted_only_for_word_based_model(make_stub_translator, is_word_based, expected):
    checks = DirectionChecks("en", "hi", is_word_based=is_word_based)
    result = translate_one(make_stub_translator(lambda _: "दरवाज़ा मत खोलो", checks=checks), "open door")
    assert (result.text, result.warnings) == (expected, ("negation",))


def test_clitic_after_modifier_apostrophe_is_no_unseen_word(make_translator):
    translator = make_translator("सूरज बत्ती")
    translator.translate(["the sunʼs light"])
    assert translator.engine.inputs == ["the sunʼs light"]


def test_model_spelling_of_name_is_kept(make_translator):
    result = translate_one(make_translator("गोरखपूर में मौसम"), "weather in Gorakhpur")
    assert (result.text, "name" in result.warnings) == ("गोरखपूर में मौसम", False)


def test_unseen_words_are_masked_beside_spans_and_stay_aligned(make_translator):
    attention = [{3: 1.0}, {2: 1.0}, {1: 1.0}, {0: 1.0}]
    translator = make_translator([Hypothesis(f"{SECOND} बजे {FIRST} बुलाओ", 0, attention)])
    result = translate_one(translator, "call sunita verma at 7", alignments=True)
    assert translator.engine.inputs == [f"call {FIRST} at {SECOND}"]
    assert re.fullmatch(r"7 बजे स.न\S+ व\S+ बुलाओ", result.text)
    assert result.alignment == ((0, 4), (1, 2), (2, 3), (3, 1), (4, 0))


def test_pivot_verifies_both_steps(make_stub_translator):
    first = make_stub_translator(lambda _: "open the door", "hi", "en")
    second = make_stub_translator(lambda _: "দরজা খুলুন", "en", "bn")
    result = translate_one(first.via(second), "दरवाज़ा मत खोलो")
    assert second.engine.inputs[0] == "do not open the door"
    assert (result.text, result.warnings) == ("দরজা খুলবেন না", ("negation",))


@pytest.mark.parametrize(
    ("source", "output"),
    [("open door", ""), ("Open the door", "open the door"), ("Open door. दरवाज़ा खोलो।", "दरवाज़ा खोलो।")],
)
def test_untranslated_sentence_is_flagged(make_stub_translator, source, output):
    result = translate_one(make_stub_translator(lambda _: output), source)
    assert (result.confidence, result.warnings) == (0, ("low-confidence", "untranslated"))


def test_repetition_is_flagged(make_translator):
    assert "repetition" in translate_one(make_translator("चाय चलाओ और चाय चलाओ या चाय चलाओ"), "play tea").warnings


@pytest.mark.parametrize(
    ("source", "target", "line", "message"),
    [
        ("en", "hi", "आज मौसम बहुत अच्छा है और हम बाहर जा रहे हैं", "in Hindi.*opposite direction"),
        ("en", "hi", "இன்று வானிலை நன்றாக உள்ளது", "in Tamil"),
        ("hi", "en", "The weather is very good today, and we are going out.", "in English"),
        ("hi", "en", "आज हवामान खूप छान आहे आणि आम्ही सगळे मित्रांसोबत बाहेर फिरायला जाणार आहोत", "in Marathi"),
    ],
)
def test_file_in_wrong_language_is_refused(make_stub_translator, tmp_path, source, target, line, message):
    translator, path = make_stub_translator(source=source, target=target), tmp_path / "out.txt"
    with pytest.raises(UserError, match=message):
        write_translations(translator, [[line, "", line]], path)
    assert not path.exists()
    write_translations(translator, [[line]], path, check_language=False)
    assert path.exists()


@pytest.mark.parametrize(
    "lines", [[], ["", "42", "https://example.org/a"], ["Sunita Verma"], ["Open the door.", "खोलो"]]
)
def test_input_without_evidence_of_another_language_is_accepted(make_stub_translator, lines):
    assert make_stub_translator().check_source_language(lines) is None


def test_summary_counts_doubtful_lines(make_translator, tmp_path, caplog):
    with caplog.at_level("INFO", "fairseq_indic"):
        write_translations(make_translator("दरवाज़ा खोलो"), [["open door", "do not open door"]], tmp_path / "out")
    assert caplog.messages == ["Doubtful: 1 of 2 lines (1 negation). Add --jsonl to list the warnings of each line."]
