import pytest

from fairseq_indic.text.icu import find_icu_spans, hoist_icu_arguments


def test_find_icu_spans_returns_syntax_and_number_signs():
    text = "#1 {n, plural, offset:1 =0 {no {name}} other {# cats}} {g, select, other {#2}} {n, plural, broken}"
    assert [span.text for span in find_icu_spans(text)] == [
        *["{n, plural, offset:1 =0 {", "} other {", "#", "}}"],
        *["{g, select, other {", "}}"],
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (" Feed {n, plural, one {it} other {#}} now ", " {n, plural, one {Feed it now} other {Feed # now}} "),
        (
            "a {g, select, x {b {n, plural, other {c}}} other {d}}",
            "{g, select, x {{n, plural, other {a b c}}} other {a d}}",
        ),
        ("Item #1 has {n, plural, other {#}}", None),
        ("{a, plural, other {#}} and {b, plural, other {#}}", None),
        ('"key": "Feed {n, plural, other {#}}",', None),
    ],
)
def test_hoist_icu_arguments(line, expected):
    assert "".join(line[offset] for offset in hoist_icu_arguments(line)) == (expected or line)
