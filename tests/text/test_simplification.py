import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic.text.simplification import Simplification, Simplifier

ENGLISH = "The  fare isn't ₹3.50, Ravi—it is #1 🙂!"


@pytest.mark.parametrize(
    ("option", "language", "text", "expected"),
    [
        ("lowercase", "en", ENGLISH, "the fare isn't ₹3.50, ravi—it is #1 🙂!"),
        ("remove_symbols", "en", ENGLISH, "The fare isn't 3.50, Ravi—it is 1 !"),
        ("remove_punctuation", "en", ENGLISH, "The fare isn't ₹3.50 Ravi it is 1 🙂"),
        ("remove_stop_words", "en", "The cat is not in a box.", "cat not box."),
        ("remove_punctuation", "te", "ఫోన్\u200cలో, చూడు.", "ఫోన్\u200cలో చూడు"),
        ("remove_stop_words", "hi", "राम की किताब मेज पर नहीं है", "राम किताब मेज नहीं"),
        ("remove_stop_words", "su", "Abdi angkat ka pasar", "angkat pasar"),
    ],
)
def test_simplifier_applies_option(option, language, text, expected):
    assert Simplifier(Simplification(**{option: True}), language).simplify_lines([text]) == [expected]


def test_simplifier_warns_without_stop_word_list(caplog):
    assert Simplifier(Simplification(remove_stop_words=True), "fr").simplify_lines(["le chat"]) == ["le chat"]
    assert "no list of stop words for fr" in caplog.text


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.builds(Simplification, *[st.booleans()] * 4), st.text("It's a-n.1,İ$क् "))
def test_simplifier_is_idempotent(simplification, text):
    simplifier = Simplifier(simplification, "en")
    simplified = simplifier.simplify_lines([text])
    assert simplifier.simplify_lines(simplified) == simplified
