import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic.text.tokenization import tokenize


@pytest.mark.parametrize(
    "spaced",
    [
        "क्या सत्य है+? हाँ+।",
        "வணக்கம்+, நண்பர்+.",
        "ఫోన్\u200cలో চন্দ্র+॥ ᱥᱟᱱᱛᱟᱲᱤ+᱾",
        "یہ کتاب ہے+۔ کیا+؟",
        "“+Do+n't+,+” Ravi+’s",
        "God+ʼs priests+ʼ बरʼनि",
        "ca+n't I+'m o'clock dogs+' बर'नि",
        "₹+2,45,000.50+, at 6:30 p.m. on 1/2/24+. १२.५",
        "well+-+known wait+... a+--+b",
        "(+https://example.org/a?b=1&c=2+)+. asha@example.org+,",
        "👩\u200d🌾+🇮🇳+👍🏽",
    ],
)
def test_tokenize_splits_at_expected_boundaries(spaced):
    assert tokenize(spaced.replace("+", "")) == spaced.replace("+", " ").split()


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text() | st.text("an't.s@w:/1,-्क\u200d "))
def test_tokenize_is_lossless_and_context_free(text):
    assert "".join(tokenize(text)) == "".join(text.split())
    assert tokenize(text) == [token for word in text.split() for token in tokenize(word)]


@pytest.mark.parametrize("unit", ["-", "a.", "a", "1,", "a@", "www.", "a'", "http://."])
def test_tokenize_runs_in_linear_time(unit):
    word = unit * 20_000 + "a"
    assert "".join(tokenize(word)) == word
