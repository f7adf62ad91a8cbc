"""Document reading: plain text, or the visible text of an HTML page in its declared character set."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import webencodings

from fairseq_indic.errors import UserError
from fairseq_indic.io.files import check_text_signature, find_encoding, get_format_suffix, read_chunks
from fairseq_indic.text.markup import BLOCK_ELEMENTS, TokenKind, decode_entities, tokenize_html

HTML_SUFFIXES = (".html", ".htm", ".xhtml")
MAX_DOCUMENT_BYTES = 200_000_000

_HTML_START = re.compile(r"\s*(<\?xml[^>]*>\s*)?<(!doctype\s+html|html[\s>])", re.IGNORECASE)
_BODY_TAG = re.compile(rb"<body[\s>]", re.IGNORECASE)
_CHARSET = re.compile(r"""(?:charset|encoding)\s*=\s*["']?\s*([^\s"';?]+)""", re.IGNORECASE)
_HIDDEN_ELEMENTS = frozenset({"script", "style", "template", "title"})
_BOILERPLATE_ELEMENTS = frozenset({"nav", "aside", "footer", "dialog", "noscript"})
_CONTENT_ELEMENTS = frozenset({"main", "article"})
_LINE_BREAK_ELEMENTS = (BLOCK_ELEMENTS | {"text"}) - _HIDDEN_ELEMENTS  # <text> is a label in SVG


@dataclass(frozen=True)
class Document:
    """The decoded text of a file."""

    text: str  # lines end in LF; each block element of an HTML page is one line
    title: str = ""


def read_document(path: Path | None, encoding: str = "utf-8", content_only: bool = False) -> Document:
    """Read a text or HTML file.

    Args:
        path: The file, optionally compressed, or None for standard input.
        encoding: Used unless there is a byte-order mark or, failing that, an HTML character set declaration.
        content_only: Omit a page's boilerplate: menus, banners, sidebars and footers.
    """
    return parse_document(read_document_bytes(path), str(path or "Standard input"), encoding, content_only)


def read_document_bytes(path: Path | None) -> bytes:
    """Return the decompressed content of `path`, or of standard input, if it is at most MAX_DOCUMENT_BYTES."""
    name = str(path or "Standard input")
    data = bytearray()
    for chunk in read_chunks(path):
        data += chunk
        if len(data) > MAX_DOCUMENT_BYTES:
            raise UserError(f"{name} exceeds {MAX_DOCUMENT_BYTES:,} bytes. Split it into several documents.")
    return bytes(data)


def parse_document(data: bytes, name: str, encoding: str = "utf-8", content_only: bool = False) -> Document:
    """Decode `data`, as HTML if the file `name` or the first tag indicates it. See `read_document` for the options."""
    is_html = get_format_suffix(Path(name)) in HTML_SUFFIXES or _HTML_START.match(data[:1000].decode("ascii", "ignore"))
    text = decode_document(data, name, encoding, bool(is_html)).replace("\r\n", "\n").replace("\r", "\n")
    return _extract_visible_text(text, content_only) if is_html or _HTML_START.match(text) else Document(text)


def decode_document(data: bytes, name: str, encoding: str, is_markup: bool) -> str:
    """Decode the file `name` by its byte-order mark, its HTML or XML declaration if `is_markup`, or `encoding`."""
    check_text_signature(data, name)
    declared_codec = _find_declared_encoding(data, name) if is_markup else None
    codec = declared_codec or find_encoding(encoding)
    try:
        text, _ = webencodings.decode(data, codec, "strict")
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        fix = "Correct the character set that it declares" if declared_codec else "Set its encoding with --encoding"
        raise UserError(f"{name}, line {line_number}, is not {codec.name}. {fix}, or save it as UTF-8.") from error
    if "\0" in text:
        raise UserError(f"{name} is not plain text or HTML. Save it as UTF-8 text.")
    return text


def _find_declared_encoding(data: bytes, name: str) -> webencodings.Encoding | None:
    labels: list[str] = []
    for token in tokenize_html(_BODY_TAG.split(data, 1)[0].decode("latin-1")):
        if not token.source.endswith(">"):  # text, or a tag that the end of the file truncates
            continue
        if token.kind is TokenKind.COMMENT and token.source.startswith("<?xml "):
            labels += _CHARSET.findall(token.source)
        elif token.name == "meta":
            attributes = token.parse_attributes()
            if attributes.get("charset", "").strip():
                labels.append(attributes["charset"])
            elif attributes.get("http-equiv", "").lower() == "content-type":
                labels += _CHARSET.findall(attributes.get("content", ""))
    if not labels:
        return None
    codec = webencodings.lookup(labels[0])
    if codec is None or codec.name in ("replacement", "x-user-defined"):
        raise UserError(f"{name} declares the unsupported character set {labels[0]!r}. Save it as UTF-8.")
    # A declaration that is readable as ASCII is not in UTF-16, and the HTML standard interprets it as UTF-8.
    return webencodings.UTF8 if codec.name.startswith("utf-16") else codec


def _extract_visible_text(page: str, content_only: bool) -> Document:
    title: list[str] = []
    visible: list[str] = []
    non_boilerplate: list[str] = []  # a subset of `visible`
    content: list[str] = []  # a subset of `non_boilerplate`
    open_elements = Counter[str]()  # nesting depth by name; only positive depths are stored
    for kind, name, source in tokenize_html(page):
        if kind is TokenKind.TEXT:
            text = decode_entities(source)
            if "title" in open_elements and "svg" not in open_elements:
                title.append(text)
            elif open_elements.keys().isdisjoint(_HIDDEN_ELEMENTS):
                visible.append(text if "pre" in open_elements else text.replace("\n", " "))
                if open_elements.keys().isdisjoint(_BOILERPLATE_ELEMENTS):
                    non_boilerplate.append(visible[-1])
                    if not open_elements.keys().isdisjoint(_CONTENT_ELEMENTS):
                        content.append(visible[-1])
        elif kind is TokenKind.START_TAG:
            open_elements[name] += 1
        elif kind is TokenKind.END_TAG:
            open_elements[name] -= 1
            if open_elements[name] <= 0:
                del open_elements[name]
        if name in _LINE_BREAK_ELEMENTS:
            for parts in (visible, non_boilerplate, content):
                parts.append("\n")
    if content_only and (word_count := len("".join(non_boilerplate).split())):
        # An <article> with under a quarter of the words is a teaser for another page.
        visible = content if 4 * len("".join(content).split()) >= word_count else non_boilerplate
    lines = (" ".join(line.split()) for line in "".join(visible).split("\n"))
    return Document("\n".join(filter(None, lines)), " ".join("".join(title).split()))
