# ruff: noqa: SIM905
import pytest

from fairseq_indic.text.spans import find_spans

SPANS = {
    "number": [
        *"7 560001 4.375 .5 -40 2,45,000.50 ₹500 $9.99 500/- 18% 37°C 10:30 12/03/2024 2024-03-12 5–7 ½".split(),
        *"२,४५,००० ১২.৫ ௧௨ ۱۲٫۵ 192.168.0.1".split(),
        *["+91 98765 43210", "(080) 2345 6789", "1800 123 4567", "₹ 500"],
    ],
    "code": "7pm US$30 60km/h 10:30am 21st mp3 COVID-19 A4 SBIN0001234 12-Jan-2024 MH-12-AB-1234 v2.0.1".split(),
    "address": [
        *"asha@example.org o'neil+x@mail.example.co.in asha@okbank आशा@डाटा.भारत @asha_k #भारत".split(),
        *"https://example.org/a?b=1&c=2#d www.example.org example.gov.in/a report_v2.pdf".split(),
        *["https://example.org/wiki/Agra_(city)", "https://example.org/भारत", "/usr/bin/env", r"C:\Users\asha"],
    ],
    "variable": r"{name} {} {0:.2f} {{user}} ${HOME} %d %s %1$s %(n)s %.2f %@ %1 $USER &amp; `ls` a_b".split(),
    "tag": ["<b>", "</b>", "<br/>", '<a href="https://example.org/?a=1>2" hidden>', "<!-- x -->", "[b]", "<0>", r"\n"],
    "symbol": ["🙂", "👩🏽‍💻", "🇮🇳", "❤️", "1️⃣", "🎉🎉", "©", "=", "-----", ":)", "\ufdd0", "￨", "▁", "\x1b[32m"],
}


@pytest.mark.parametrize(("kind", "span"), [(kind, span) for kind, spans in SPANS.items() for span in spans])
def test_find_spans_excludes_surrounding_punctuation(kind, span):
    templates = ["{}", "see {} now", "यह {} है"] + (["see {}.", "see ({}), now", "यह {}।"] if kind != "symbol" else [])
    for template in templates:
        assert [match.text for match in find_spans(template.format(span))] == [span]
    if span != "37°C":
        assert find_spans(span)[0].kind == kind


@pytest.mark.parametrize(
    "span",
    [
        *r"%1$S %#@n@ %,d &brand.name; ###B2### @@n@@ [[a]] [NAME] $t(a.b) :id \(x\) $x^2$ \frac{a}{b} \times".split(),
        *r"""{\an8} \N \r\n ![](a.png) https://example.org/a[1] –40 ~5 18+ 6′2″ 5'6" 10ः30 E=mc² 20%-30%""".split(),
        *["<%= a %>", "2x + 3 = 7", "5 mg/kg", "-5 °F", "Rs. 20", "INR 2,000", "रु. 500", "5 - 10", "2 - 3 kg"],
    ],
)
def test_find_spans_keeps_expression_whole(span):
    for template in ("{}", "now see {} here.", "यह {} है"):
        assert [match.text for match in find_spans(template.format(span))] == [span]


def test_find_spans_separates_amounts_from_words():
    assert [span.text for span in find_spans("pay $5 or $10 for 2 large or 3 in all")] == ["$5", "$10", "2", "3"]


def test_sindhi_words_are_not_symbols():
    assert find_spans("گهر ۾ ۽ ٻاهر") == []


@pytest.mark.parametrize("text", ["It's a well-known (old) story: he left...", "and/or", "ok.fine.", "ఫోన్\u200cలో చూడు"])
def test_find_spans_ignores_prose(text):
    assert find_spans(text) == []


@pytest.mark.parametrize("text", ["x <5 and y> 3", "if a<b or c>d", "<18 years old, or>", "x <y और z> 3", "<5 kg>"])
def test_find_spans_treats_comparison_as_symbols(text):
    assert [span.text[0] for span in find_spans(text) if "<" in span.text or ">" in span.text] == ["<", ">"]


def test_find_spans_excludes_case_suffix_from_number():
    assert [span.text for span in find_spans("10వ తేదీ 2020ൽ 5वीं 5-year-old")] == ["10", "2020", "5", "5"]


def test_find_spans_protects_overlong_word():
    assert [span.text for span in find_spans(f"key {'ab' * 60} 5")] == ["ab" * 60, "5"]


@pytest.mark.parametrize(
    "unit", ["a", "a.", "a-", "a'", "a_", "1,", "{", "{ {}", "<a ", '<a b="', "[", "%", "/a", "a@"]
)
def test_find_spans_runs_in_linear_time(unit):
    text = "- " + unit * 15_000  # a quadratic pattern would need minutes
    assert all(text[span.start : span.end] == span.text for span in find_spans(text))
