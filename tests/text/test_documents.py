import gzip

import pytest

from fairseq_indic import UserError
from fairseq_indic.text.documents import Document, parse_document, read_document


def test_parse_document_extracts_visible_text():
    page = """<!DOCTYPE html><title>Tea &amp;\n rice</title><style>p {}</style><script>"<p>no"</script>
        <h1>किता<b>ब</b></h1><!-- no --><p>One\nline<br>two<svg><title>no</title></svg>
        <table><tr><td>a<td>b</table><template><p>no</template><pre>c\nd</pre>"""
    assert parse_document(page.encode(), "saved") == Document("किताब\nOne line\ntwo\na\nb\nc\nd", "Tea & rice")


@pytest.mark.parametrize(
    ("head", "encoding"),
    [
        ("<meta charset=windows-1252>", "cp1252"),
        ("<META HTTP-EQUIV='Content-Type' CONTENT='text/html; charset=ISO-8859-1'>", "cp1252"),
        ('<?xml version="1.0" encoding="latin1"?>', "cp1252"),
        ("<!-- <meta charset=latin1> --><meta name=x content='charset=latin1'>", "utf-8"),
        ("<meta charset=utf-16>", "utf-8"),
        ("<meta charset=latin1>", "utf-8-sig"),
        ("<meta charset=utf-8>", "utf-16"),
    ],
)
def test_parse_document_uses_declared_charset(head, encoding):
    assert parse_document(f"{head}<p>“café”".encode(encoding), "a.html").text == "“café”"


def test_read_document_keeps_markup_in_plain_text(tmp_path):
    path = tmp_path / "a.txt.gz"
    path.write_bytes(gzip.compress("a <b> &amp;\r\nचाय\r".encode("utf-16")))
    assert read_document(path) == Document("a <b> &amp;\nचाय\n")


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (b"a\ncaf\xe9", "a.txt", "line 2, is not utf-8.*--encoding"),
        ("tea".encode("utf-16-le"), "a.txt", "not plain text"),
        (b"%PDF-1.4", "a", "not plain text"),
        (b"<meta charset=x-iscii-de>", "a.htm", "x-iscii-de"),
        ("<meta charset=latin1>हिन्दी".encode(), "a.html", "character set that it declares"),
    ],
)
def test_parse_document_rejects_undecodable_input(data, name, cause):
    with pytest.raises(UserError, match=f"{name}.*{cause}"):
        parse_document(data, name)


@pytest.mark.parametrize(
    ("page", "content"),
    [
        ("<div>Cookies</div><main>One<aside>Advert</aside><p>two</main><footer>Rights</footer>", "One\ntwo"),
        ("<nav>Home</nav><div>one two three four</div><article>Teaser</article>", "one two three four\nTeaser"),
        ("<nav>Left open<p>Story", "Left open\nStory"),
    ],
)
def test_parse_document_content_only_omits_boilerplate(page, content):
    assert parse_document(page.encode(), "a.html", content_only=True).text == content


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<label>Name</label><label>Age</label>", "Name\nAge"),
        ("one<!-- x -->two <svg><title>no</title></svg>three", "onetwo three"),
        ("<svg><text>a</text><text>b</text></svg>", "a\nb"),
        ("<iframe><p>No frames</p></iframe>", "No frames"),
        ("a<![if x]>b<a href='c", "ab"),
    ],
)
def test_parse_document_breaks_lines_at_block_elements(page, expected):
    assert parse_document(page.encode(), "a.html").text == expected
