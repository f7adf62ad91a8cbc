"""The shipped transliterator, on model-written words and sentences."""

import math
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic import UserError, transliterate
from fairseq_indic.languages import LANGUAGES
from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.scripts import get_script
from fairseq_indic.transliteration.model import SHIPPED_MODEL_DIRECTORY
from fairseq_indic.transliteration.transliterator import can_transliterate, load_transliterator

NATIVE_LANGUAGES = [code for code, language in LANGUAGES.items() if language.scripts[0] != "Latn"]


@pytest.mark.parametrize(
    ("source", "target", "text", "expected"),
    [
        ("en", "hi", "Gorakhpur, Sunita Verma, Boston, London", "गोरखपुर, सुनीता वर्मा, बोस्टन, लंदन"),
        ("en", "hi", "BBC alarm", "बीबीसी अलार्म"),
        ("en", "ur", "BBC", "بی بی سی"),
        ("en", "ta", "Boston", "போஸ்டன்"),
        ("hi", "en", "गोरखपुर, सुनीता, बोस्टन, दिल्ली", "gorakhpur, sunita, boston, delhi"),
        ("hi", "hi-Latn", "भारत एक बड़ा देश है।", "bharat ek bada desh hai."),
        ("hi-Latn", "hi", "aaj mausam kaisa hai?", "आज मौसम कैसा है?"),
        ("hin_Latn", "Hindi", "AAJ BAHUT GARMI HAI", "आज बहुत गर्मी है"),
        ("hi-Latn", "hi", "main ghar mein tha", "मैं घर में था"),
        ("hi-Latn", "hi", "mujhe lagta hai ki kaam kam h", "मुझे लगता है कि काम कम है"),
        ("mr-Latn", "mr", "tumhi kase aahat", "तुम्ही कसे आहात"),
        ("te-Latn", "te", "meeru ela unnaru", "మీరు ఎలా ఉన్నారు"),
        ("ur-Latn", "ur", "aaj mausam kaisa hai", "آج موسم کیسا ہے"),
        ("hi", "te", "कमल फ़ोन", "కమల ఫోన"),
        ("hi", "ta", "पंजाब नयन", "பஞ்ஜாப நயன"),
        ("hi", "bn", "हिंदी गया", "হিন্দী গয়া"),
        ("hi", "pa", "पक्का बड़ा हिंदी अन्न", "ਪੱਕਾ ਬੜਾ ਹਿੰਦੀ ਅੰਨ"),
        ("pa", "hi", "ਪੱਕਾ ਬੜਾ ਹਿੰਦੀ ਅੰਨ", "पक्का बड़ा हिंदी अन्न"),
        ("ml", "hi", "അവൻ", "अवन्"),
        ("hi", "as", "भारत", "ভাৰত"),
        ("hi", "ur", "साहब ज़रूर", "صاحب ضرور"),
        ("ur", "hi", "بھارت", "भारत"),
    ],
)
def test_transliterate_spells_words(source, target, text, expected):
    assert transliterate([text], source, target) == [normalize(expected)]


def test_transliterate_keeps_layout_spans_and_other_scripts():
    template = " <b>{}</b>\t5 {}\r\n\nhttps://example.org/ghar ghar@example.org %s {{ghar}} 😀 நன்றி "
    assert transliterate([template.format("ghar", "baje"), ""], "hi-Latn", "hi") == [template.format("घर", "बजे"), ""]
    assert transliterate(["a" * 5000], "en", "hi") == ["a" * 5000]


@pytest.mark.parametrize("language", NATIVE_LANGUAGES)
def test_every_language_round_trips_a_name_in_its_own_script(language):
    [native] = transliterate(["Kamal"], "en", language)
    assert set(map(get_script, native)) - {None} == {LANGUAGES[language].scripts[0]}
    [latin] = transliterate([native], language, "en")
    assert [letter for letter in latin if letter not in "aeiou"] in (["k", "m", "l"], ["c", "m", "l"])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.text("abhnrtyzAÉßǂ-' 5कि्ंळ॑کیھَ\u200d", min_size=1, max_size=8), max_size=4))
def test_generate_candidates_returns_a_distribution_for_any_word(words):
    for direction in ("en", "hi"), ("ta-Latn", "ta"), ("en", "sd"), ("hi", "en"), ("ur", "bn"), ("hi", "ur"):
        candidate_lists = load_transliterator(*direction).generate_candidates(words)
        assert len(candidate_lists) == len(words)
        for candidates in candidate_lists:
            texts, scores = zip(*candidates, strict=True)
            assert all(texts) and len(set(texts)) == len(texts) <= 8
            assert list(scores) == sorted(scores, reverse=True) and sum(map(math.exp, scores)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("hi", "mr", "hi and mr have the same script, Deva"),
        ("en", "hi-Latn", "the same script, Latn"),
        ("en", "mni-Mtei", "no model for the script Mtei"),
        ("ru", "hi", "no model for Russian's script"),
    ],
)
def test_transliterate_rejects_unsupported_directions(source, target, message):
    assert not can_transliterate(source, target)
    with pytest.raises(UserError, match=message):
        transliterate(["a"], source, target)


def test_transliterate_rejects_a_single_string():
    with pytest.raises(UserError, match="list of texts"):
        transliterate("ghar", "hi-Latn", "hi")


def test_transliterate_command_imports_no_compiler():
    command = [sys.executable, "-X", "importtime", "-m", "fairseq_indic", "transliterate", "-s", "hi-Latn", "-t", "hi"]
    result = subprocess.run(command, input="aaj mausam\n\nghar\n", capture_output=True, encoding="utf-8", check=True)
    assert result.stdout == "आज मौसम\n\nघर\n"
    assert " numba" not in result.stderr


def test_shipped_models_total_under_one_megabyte():
    assert sum(path.stat().st_size for path in SHIPPED_MODEL_DIRECTORY.glob("*.npz")) < 1_000_000
