import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic.text.markup import TokenKind, decode_entities, find_tag_names, match_tags, tokenize_html
from fairseq_indic.text.spans import find_spans

FRAGMENTS = [*"<>/!?=\"' a-", "<a", "<!--", "-->", "<script>", "</script", "<title/>", "<![CDATA[", "]]>", "&#1"]


def match_line_tags(line):
    pairs, boundaries, standalone = match_tags(line, [span for span in find_spans(line) if span.kind == "tag"])
    return (
        [pair.opening.text + pair.closing.text for pair in pairs],
        [tag.text for tag in boundaries],
        [tag.text for tag in standalone],
    )


@pytest.mark.parametrize(
    "tokens",
    [
        [("START_TAG", '<a b="x>y">'), ("TEXT", "1 < 2"), ("END_TAG", "</a >")],
        [("START_TAG", "<a href=/news/>"), ("EMPTY_TAG", "<x y='z'/>"), ("EMPTY_TAG", "<IMG src=x>")],
        [("START_TAG", "<script>"), ("TEXT", "a<b></scripts>"), ("END_TAG", "</SCRIPT x>"), ("TEXT", "c")],
        [("EMPTY_TAG", '<script src="a"/>'), ("START_TAG", "<p>")],
        [("START_TAG", "<title>"), ("TEXT", "a <b> c"), ("END_TAG", "</title>")],
        [("START_TAG", "<textarea>"), ("TEXT", "<p>unterminated")],
        [("COMMENT", "<!-->"), ("TEXT", "a"), ("COMMENT", "<!-- <p> --!>"), ("TEXT", "b")],
        [("COMMENT", "<![CDATA[ a > b ]]>"), ("COMMENT", "<?xml x?>"), ("COMMENT", "</3>"), ("TEXT", "c")],
    ],
)
def test_tokenize_html_classifies_tokens(tokens):
    page = "".join(source for _, source in tokens)
    assert [(token.kind.name, token.source) for token in tokenize_html(page)] == tokens


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(FRAGMENTS)).map("".join))
def test_tokenize_html_is_lossless(page):
    assert "".join(token.source for token in tokenize_html(page)) == page


@pytest.mark.parametrize("unit", ["<a ", '<a b="', "<a b='>", "<!--", "<![CDATA[", "<title>", "</", "<", "<a/"])
def test_tokenize_html_runs_in_linear_time(unit):
    page = unit * 50_000  # a quadratic pattern would need minutes
    assert sum(len(token.source) for token in tokenize_html(page)) == len(page)


def test_parse_attributes_decodes_values_and_keeps_first_duplicate():
    (tag,) = tokenize_html("""<a HREF=/x/ title = "b='c' &amp; d" hidden title='e'>""")
    assert tag.parse_attributes() == {"href": "/x/", "title": "b='c' & d", "hidden": ""}


def test_decode_entities_accepts_overlong_references():
    assert decode_entities(f"&lt;&#{'0' * 5000}65;&#{'9' * 5000};") == "<A\ufffd"


def test_find_tag_names_reads_html_and_bbcode():
    assert find_tag_names("<B>[/i]<w:br") == ["b", "i", "w:br"]


@pytest.mark.parametrize(
    ("line", "pairs", "boundaries", "standalone"),
    [
        ("<b>a <i>b</i></b>", ["<b></b>", "<i></i>"], [], []),
        ("<b>a <i>b</b> c</i>", ["<b></b>"], ["<i>", "</i>"], []),
        ("**a** [x](c) [u]d[/u]", ["****", "[](c)", "[u][/u]"], [], []),
        ("<link>a</link> <0>b</0>", ["<link></link>", "<0></0>"], [], []),
        ("<p>a<!-- b --><textarea>c</textarea>", [], ["<p>", "<!-- b -->", "<textarea>", "</textarea>"], []),
        ("enter <x/> <text> <img src=x>", [], [], ["<x/>", "<text>", "<img src=x>"]),
    ],
)
def test_match_tags_classifies_tags(line, pairs, boundaries, standalone):
    assert match_line_tags(line) == (pairs, boundaries, standalone)


def test_match_tags_agrees_with_tokenize_html_on_slash_in_unquoted_url():
    line = "<a href=/news/>a</a>"
    assert next(tokenize_html(line)).kind is TokenKind.START_TAG
    assert match_line_tags(line) == (["<a href=/news/></a>"], [], [])
