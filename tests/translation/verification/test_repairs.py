import re

import pytest

from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.text.spans import PLACEHOLDERS
from fairseq_indic.translation.engines.base import Hypothesis
from fairseq_indic.translation.verification.checks import DirectionChecks
from fairseq_indic.translation.verification.confidence import Calibration, Features
from fairseq_indic.translation.verification.sounds import is_similar_sound

FIRST = PLACEHOLDERS[0]
WORDS = "call=बुलाओ weather=मौसम in=में open=खोलो door=दरवाजा play=चलाओ song=गाना and=और for=लिए ticket=टिकट my=मेरी"
WORDS += " seconds=सेकंड mother=माँ milk=दूध buy=खरीदो today=आज new=नया bill=हिसाब make=करो"
LINKS = {source: {target: 50} for source, target in (entry.split("=") for entry in WORDS.split())}
# A corpus that localizes names. Only India and Facebook keep theirs.
LINKS |= {"john": {"राम": 6, "जॉन": 2}, "mary": {"सीता": 3, "राम": 2}, "trump": {"मोदी": 12}, "boise": {"गोरखपुर": 1}}
LINKS |= {"london": {"दिल्ली": 8}, "york": {"दिल्ली": 14, "मुंबई": 13}, "paris": {"दिल्ली": 9}, "peter": {"राम": 5}}
LINKS |= {"india": {"भारत": 20}, "facebook": {"फेसबुक": 20}, "martha": {"मार्था": 4}}
CONFIDENT = Calibration(Features(bias=5.0))


def count_links(links):
    counts = {word: sum(row.values()) for word, row in links.items()}
    return dict(sorted(counts.items(), key=lambda item: -item[1]))


@pytest.fixture
def translate(make_stub_translator):
    lexicon = Lexicon(LINKS, count_links(LINKS), {})
    lexicon = Lexicon(LINKS, count_links(LINKS) | {"the": 50, "do": 50}, count_links(lexicon.reverse.links))

    def translate_text(text, outputs, direction="en-hi", has_lexicon=True, is_word_based=False, **options):
        """`outputs` has the model's translation of each input that it may receive."""
        own_lexicon = (lexicon if direction == "en-hi" else lexicon.reverse) if has_lexicon else None
        checks = DirectionChecks(*direction.split("-"), None, own_lexicon, CONFIDENT, is_word_based=is_word_based)
        translator = make_stub_translator(outputs.__getitem__, *direction.split("-"), checks=checks)
        return translator.translate_with_details([text], **options)[0]

    return translate_text


@pytest.mark.parametrize(
    ("name", "pattern"),
    [("john", "जॉन"), ("John", "जॉन"), ("london", "लंदन"), ("trump", "ट्र.+प"), ("new york", r"न्यू \S+"), ("Bill", "बिल")],
)
def test_name_that_corpus_localizes_is_transliterated(translate, name, pattern):
    result = translate(f"call {name}", {f"call {FIRST}": f"{FIRST} को बुलाओ"})
    assert re.fullmatch(f"{pattern} को बुलाओ", result.text)
    assert result.warnings == ()


@pytest.mark.parametrize(
    ("name", "expected"), [("दिल्ली", "Delhi"), ("गोरखपुर", "Gorakhpur"), ("राम", "Ram"), ("मेरठ", "Meerut")]
)
def test_localized_or_misaligned_name_is_transliterated_into_english(translate, name, expected):
    assert (
        translate(f"{name} में मौसम", {f"{FIRST} में मौसम": f"weather in {FIRST}"}, "hi-en").text
        == f"weather in {expected}"
    )


@pytest.mark.parametrize(
    ("source", "output"),
    [("weather in india", "भारत में मौसम"), ("open facebook", "फेसबुक खोलो"), ("buy bill", "हिसाब खरीदो")],
)
def test_faithful_name_and_common_word_are_left_to_model(translate, source, output):
    result = translate(source, {source: output})
    assert (result.text, result.warnings) == (output, ())


def test_generated_quantity_is_not_taken_for_copied_text(translate):
    result = translate("play ninety seconds", {"play ninety seconds": "चलाओ", f"play {FIRST}": f"{FIRST} चलाओ"})
    assert (result.text, result.warnings) == ("नब्बे सेकंड चलाओ", ())


def test_invented_name_is_flagged(translate):
    assert translate("play song", {"play song": "राम का गाना चलाओ"}).warnings == ("name",)


def test_name_is_not_inserted_inside_compound_postposition(translate):
    result = translate("buy ticket for john", {f"buy ticket for {FIRST}": "टिकट के लिए खरीदो"})
    assert (result.text, result.warnings) == ("टिकट जॉन के लिए खरीदो", ("name",))


def test_restored_common_word_gets_no_name_warning(translate):
    result = translate("buy milk and biscuits today", {f"buy milk and {FIRST} today": "आज दूध और खरीदो"})
    assert re.search("बिस", result.text)
    assert result.warnings == ()


def test_several_transliterated_common_words_are_flagged(translate):
    outputs = {f"buy {FIRST} and {PLACEHOLDERS[1]} today": f"आज {FIRST} और {PLACEHOLDERS[1]} खरीदो"}
    assert translate("buy spinach and turnips today", outputs).warnings == ("omission",)


def test_common_word_transliterated_into_english_is_flagged(translate):
    assert translate("खिड़की खोलो", {f"{FIRST} खोलो": f"open {FIRST}"}, "hi-en").warnings == ("omission",)


@pytest.mark.parametrize(
    ("direction", "source", "output", "warnings"),
    [
        ("en-hi", "Sunita lives in New York.", "सुनीता न्यूयॉर्क में रहती है।", ()),
        ("en-hi", "Sunita lives in Egypt.", "सुनीता मिस्र में रहती है।", ()),
        ("en-ta", "We saw Boston.", "பாஸ்டனைப் பார்த்தோம்.", ()),
        ("en-hi", "She lives in Gorakhpur.", "वह दिल्ली में रहती है।", ("name",)),
        ("hi-en", "वह पटना में रहती है।", "She lives in Chicago.", ("name",)),
    ],
)
def test_names_are_checked_without_lexicon(translate, direction, source, output, warnings):
    result = translate(source, {source: output}, direction, has_lexicon=False)
    assert (result.text, result.warnings) == (output, warnings)


@pytest.mark.parametrize(
    ("name", "word", "expected"),
    [("george", "जॉर्ज", True), ("chennai", "చెన్నై", True), ("lahore", "لاہور", True), ("john", "राम", False)],
)
def test_sounds_are_compared_across_scripts(name, word, expected):
    assert is_similar_sound(name, word) is expected


@pytest.mark.parametrize(
    ("source", "output", "expected", "warnings"),
    [
        ("buy my mother milk today", "आज मेरी माँ खरीदो", r".*दूध.* खरीदो", ()),
        ("buy my mother milk today", "आज मेरी माँ खरीदो करो", r".*दूध.*", ()),  # a light verb is no synonym
        ("buy my mother milk today", "मेरी माँ खरीदो", r"(?=.*आज)(?=.*दूध).*", ("omission",)),
        ("buy my mother milk today", "आज मेरी माँ दूध", "आज मेरी माँ दूध", ("omission",)),  # a verb is not inserted
        ("buy my mother milk today", "आज मेरी माँ दूध टिकट", "आज मेरी माँ दूध टिकट", ()),  # it may be a synonym
    ],
)
def test_dropped_word_is_restored_or_flagged(translate, source, output, expected, warnings):
    result = translate(source, {source: output})
    assert re.fullmatch(expected, result.text)
    assert result.warnings == warnings


def test_dropped_clause_is_translated_separately_and_stays_aligned(translate):
    outputs = {"open door and play song.": "दरवाजा खोलो।"}
    outputs["open door"] = [Hypothesis("दरवाजा खोलो।", attention=[{1: 1.0}, {0: 1.0}])]
    outputs["play song."] = [Hypothesis("गाना चलाओ।", attention=[{1: 1.0}, {0: 1.0}])]
    result = translate("open door and play song.", outputs, alignments=True)
    assert (result.text, result.warnings) == ("दरवाजा खोलो और गाना चलाओ।", ("omission",))
    assert result.alignment == ((0, 1), (1, 0), (2, 2), (3, 4), (4, 3))


@pytest.mark.parametrize(
    ("direction", "source", "output", "affirmative", "affirmative_output", "expected"),
    [
        ("en-hi", "do not cancel it", "इसे रद्द नहीं", "cancel it", "इसे रद्द करें", "इसे रद्द मत करें"),
        ("en-hi", "I don't want tea", "मुझे चाय चाहिए नहीं है", "I want tea", "मुझे चाय चाहिए", "मुझे चाय नहीं चाहिए"),
        ("en-hi", "never sing", "गाओ", "sing", "गाना गाओ", "गाना कभी मत गाओ"),
        (
            *("en-hi", "do not call or write", "कॉल करो या मत लिखिए", "call or write", "कॉल करो या लिखिए"),
            "कॉल मत करो और मत लिखिए",
        ),
        ("hi-en", "इसे बंद मत करो", "close it do not", "इसे बंद करो", "close it", "do not close it"),
        ("hi-en", "मैं नहीं जानता", "i know this is not", "मैं जानता", "i know", "i do not know"),
    ],
)
def test_ungrammatical_negation_is_rebuilt_from_affirmative(
    translate, direction, source, output, affirmative, affirmative_output, expected
):
    result = translate(source, {source: output, affirmative: affirmative_output}, direction, has_lexicon=False)
    assert (result.text, result.warnings) == (expected, ("negation",))


@pytest.mark.parametrize(
    ("direction", "source", "output"),
    [
        ("en-hi", "do not worry", "चिंता की ज़रूरत नहीं है"),
        ("en-hi", "do not kill", "हत्या न करना"),
        ("en-hi", "do not buy tea or milk", "चाय या दूध मत खरीदो"),
        ("en-hi", "not only tea but also milk", "न केवल चाय बल्कि दूध भी"),
        ("hi-en", "मत डरो", "you must not be afraid"),
        ("hi-en", "ठंड है, है ना?", "it is cold, isn't it?"),
    ],
)
def test_grammatical_negation_and_translated_idiom_are_kept(translate, direction, source, output):
    result = translate(source, {source: output}, direction, has_lexicon=False)
    assert (result.text, result.warnings) == (output, ())


@pytest.mark.parametrize(
    ("direction", "source", "output", "paraphrase"),
    [
        ("en-hi", "not only tea but also milk", "केवल चाय नहीं है", "tea and also milk"),
        ("en-hi", "it is cold, isn't it?", "ठंड नहीं है?", "it is cold?"),
        ("hi-en", "आज बारिश होगी ना?", "led zeppelin will it rain?", "आज बारिश होगी?"),
        ("hi-en", "न केवल चाय बल्कि दूध भी", "only tea milk", "चाय और दूध भी"),
    ],
)
def test_idiom_that_model_does_not_know_is_paraphrased(translate, direction, source, output, paraphrase):
    expected = "ठीक है" if direction == "en-hi" else "all right"
    result = translate(source, {source: output, paraphrase: expected}, direction, has_lexicon=False)
    assert (result.text, result.warnings) == (expected, ())


def test_word_based_model_gets_its_negation_by_rule(translate):
    outputs = {"बारिश नहीं होगी": "it will rain not today", "बारिश होगी": "it will rain"}
    assert (
        translate("बारिश नहीं होगी", outputs, "hi-en", has_lexicon=False, is_word_based=True).text == "it will not rain"
    )
