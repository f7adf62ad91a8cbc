"""Markdown, HTML and hard-wrapped text."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.documents.conftest import translate_document

ROOT = Path(__file__).parents[2]


def reverse_words(sentence):
    return " ".join(reversed(sentence.upper().split()))


@pytest.mark.parametrize(
    "template",
    [
        "---\ntitle: kept\n---\n# «red» #\n\n«blue»\n===\n",
        "```sh\nkept\n```\n\n    kept\n\n> 1. «red»\n>    * [x] «blue»\n",
        "| «red» | «blue» |\n|:--|--:|\n| `a\\|b` «green» | 5 |\n\n> «pink» | «grey»\n> -|-\n",
        '«see» [«the» *«guide»*](a_(b).md "kept") «or» <https://example.org> «now»\n',
        "[![«a nurse»](a.png)](b.md) «and» [«this»][kept]\n\n[kept]: https://example.org\n",
        "«use» <kbd>ctrl</kbd> «and» $a_1 + b_1$ «with» {{ site.name }} «here».[^note]\n\n[^note]: «a note»\n",
        "> [!NOTE]\n> «red»\n\n:::tip\n«blue»\n:::\n\n!!! note\n    «green»\n\n## «pink» {#kept}\n",
        '<details>\n<summary>«red»</summary>\n<img src="a.png" alt="«blue»">\n\n«green»\n</details>\n',
        "- «First line»  \n  «Second line»\n",
        "«see» https://example.org/_a_b «and» snake_case «now»\n",
        "\ufeff# «red»\r\n\r\n«blue»\r\n",
    ],
)
def test_markdown_changes_only_text(template):
    assert translate_document("a.md", re.sub("[«»]", "", template)) == mark_upper(template)


def mark_upper(template):
    return re.sub("«(.*?)»", lambda match: match[1].upper(), template)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("> red blue\ngreen\n> pink\n", "> RED BLUE GREEN PINK\n"),
        ("see [guide] and [guide][]\n\n[guide]: a", "SEE [GUIDE][guide] AND [GUIDE][guide]\n\n[guide]: a"),
        ("# Set up\n# Other\n[go](#set-up)", '# <a id="set-up"></a>SET UP\n# OTHER\n[GO](#set-up)'),
    ],
)
def test_markdown_joins_lines_and_keeps_links_working(source, expected):
    assert translate_document("a.md", source) == expected


def test_markdown_is_right_to_left_except_for_code():
    opening = '<div dir="rtl" markdown="1">\n\n'
    assert translate_document("a.md", "red\n\n```\nx\n```\nblue", target="ur") == (
        f"{opening}RED\n\n\n</div>\n\n```\nx\n```\n{opening}BLUE\n\n</div>\n"
    )


def get_structure(page):
    """Return the block tokens in order, and each block's links, images and code."""
    return [
        (token.type, token.content if token.type in ("fence", "code_block") else "", get_inline_markup(token))
        for token in MarkdownIt("commonmark").enable("table").parse(page)
    ]


def get_inline_markup(token):
    children = [child for child in token.children or [] if child.type in ("link_open", "image", "code_inline")]
    return sorted(str(child.attrs.get("href") or child.attrs.get("src") or child.content) for child in children)


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md", "docs/documents.md", "docs/translating.md"])
def test_own_docs_keep_links_tables_and_code(name):
    page = (ROOT / name).read_text(encoding="utf-8")
    translation = translate_document(name, page, reverse_words)
    assert translation != page
    assert get_structure(translation) == get_structure(page)


@pytest.mark.parametrize(
    ("page", "sources"),
    [
        ("<p>red\n   blue</p><p>green</p>", ["red blue", "green"]),
        ('see <a\nhref="x>y">this</a> now', ["see <1>this</1> now"]),
        ("don&#39;t &lt;b&gt; &amp; a < b", ["don't <b> & a < b"]),
        ("run <code>ls <b>-l</b></code> or <img src=x> now", ["run <1/> or <2/> now"]),
        ("<span translate=no>a <span>b</span> c</span> d", ["<1/> d"]),
        ('<div class="x notranslate">a</div>b<p lang="ta">c</p>', ["b"]),
        ("<style>p > a {}</style><SCRIPT>a = '<p>b'</SCRIPT><!-- <p>c --><pre>d</pre>e", ["e"]),
        ("<p translate=no>a<p>b", ["b"]),
        ("<ul><li translate=no>a<ol><li>b<li>c</ol><li>d<li translate=no>e</ul>f", ["d", "f"]),
        ("<a href=/news/>News</a>\n<a href=/>Home</a>", ["News", "Home"]),
        ("a<script>b", ["a"]),
        ('<script src="a"/>b<style>c</style x>d<textarea>e</textarea>', ["b", "d"]),
        ("<title>a <b> c</title>", ["a <b> c"]),
        ('<p title="notranslate translate=no">a</p>', ["notranslate translate=no", "a"]),
        ("you should <b>not go<br>\nto</b> work", ["you should <1>not go to</1> work"]),
        ("<input type=submit value=Send><input value=kept><meta name=description content=Help>", ["Send", "Help"]),
        pytest.param(f"&#{'0' * 5000}65;&#{'9' * 5000};", ["A\ufffd"], id="long character numbers"),
    ],
)
def test_html_sources(get_sources, page, sources):
    assert get_sources("a.html", page) == sources


@pytest.mark.parametrize(
    "template",
    [
        "<ul>\n  <li class=a>«red» <a href='?a=1&b'>«blue»</a >\n  <li><code>ls</code>\n</ul>",
        "«play» <b>«some»<br>«music»</b> «now»",
        '<p>\n  «red» H<sub>2</sub>O <img src=a.png\n alt="«blue»"/>\n</p>',
    ],
)
def test_html_changes_only_text(template):
    assert translate_document("a.html", re.sub("[«»]", "", template)) == mark_upper(template)


def test_html_declares_language_direction_and_character_set():
    page = '<html lang=en><head><meta charset="windows-1252"></head><body><img alt=café>'.encode("cp1252")
    assert translate_document("a.html", page, lambda _: '"کیفے" <b>', "ur").decode() == (
        '<html lang="ur" dir="rtl"><head><meta charset="utf-8"></head><body><img alt="&quot;کیفے&quot; &lt;b&gt;">'
    )
    assert translate_document("a.html", "<html><head></head>river", lambda _: "नदी") == (
        '<html lang="hi"><head><meta charset="utf-8"/></head>नदी'
    )


@pytest.mark.parametrize("opening", ["<a ", "<!--", '<a b="', "<script>", "<code>", "<!", "<a b= ", "<b>"])
def test_unterminated_html_extends_to_end(opening):
    assert translate_document("a.html", "x " + opening * 3000) == "X " + opening * 3000


def test_paragraphs_join_wrapped_lines_only(get_sources):
    text = (
        "Notice\n======\n\nIf you have a fever, call the clinic in\nDelhi on the same day. Do not go to\nwork.\n\n"
        "  - wash your hands with soap and\n    water\n  - wear a mask\n\nAsha Rao\nPark Road\n"
    )
    assert get_sources("a.txt", text, format="paragraphs") == [
        "Notice",
        "If you have a fever, call the clinic in Delhi on the same day. Do not go to work.",
        "wash your hands with soap and water",
        "wear a mask",
        "Asha Rao",
        "Park Road",
    ]
    assert translate_document("a.txt", text, format="paragraphs") == text.upper()


@pytest.mark.parametrize(("opening", "closing"), [("{% if a > 1 %}", "{% endif %}"), ("{{#if a}}", "{{/if}}")])
def test_html_text_stays_inside_template_block(opening, closing):
    output = translate_document("a.html", f"<p>red {opening}blue green{closing}. pink</p>", reverse_words)
    assert output == f"<p>RED {opening}GREEN BLUE{closing}. PINK</p>"
