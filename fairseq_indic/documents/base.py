"""The interface of a document format, and the base class of formats that are edited as text."""

import codecs
import pkgutil
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fairseq_indic.documents.passages import Passage
from fairseq_indic.documents.registry import FORMATS
from fairseq_indic.documents.segments import Part
from fairseq_indic.documents.settings import DocumentSettings
from fairseq_indic.errors import UserError
from fairseq_indic.extras import require_extra
from fairseq_indic.languages import find_language, format_language_names
from fairseq_indic.text.documents import decode_document
from fairseq_indic.text.markup import TokenKind, tokenize_html

RIGHT_TO_LEFT_MARK = "\u200f"
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_FORMAT_BY_XML_ROOT = {"resources": "android", "xliff": "xliff", "dataset": "wmt", "mteval": "wmt", "html": "html"}


class UnsupportedDocumentError(UserError):
    """A file is not malformed, but is not one to translate. In a directory, it is copied."""


@dataclass(frozen=True)
class DocumentContext:
    """What a format needs besides the bytes of a file.

    Attributes:
        name: The file, for error messages.
        source_language: The source language code.
        target_language: The target language code, or "" if the document is only read.
        is_right_to_left: Whether the target script is.
        settings: The user's options.
        linked_fragments: The URL fragments that the documents of one run link to. Readers add to it.
    """

    name: str
    source_language: str
    target_language: str = ""
    is_right_to_left: bool = False
    settings: DocumentSettings = field(default_factory=DocumentSettings)
    linked_fragments: set[str] = field(default_factory=set)

    def make_error(self, line_number: int | None, problem: str) -> UserError:
        """Return the error for a malformed file. `problem` is a predicate, followed by the fix."""
        return UserError(f"{self.name}, line {line_number}, {problem}" if line_number else f"{self.name} {problem}")

    def check_language(self, tag: str | None, side: str) -> None:
        """Raise UserError if the file's language `tag` for `side`, "source" or "target", is not the model's."""
        expected = self.source_language if side == "source" else self.target_language
        if tag and expected and not matches_language(tag, expected):
            raise UserError(
                f"{self.name} declares the {side} language {tag!r}, but the model's is "
                f"{format_language_names([expected])}. Correct the file, or choose another model."
            )


class Document(ABC):
    """A parsed file. Its constructor takes the file's bytes and a context, and raises UserError if it is malformed.

    Attributes:
        passages: The text to translate, in reading order.
    """

    def __init__(self, context: DocumentContext) -> None:
        self.context = context
        self.passages: list[Passage] = []

    def add_passage(self, parts: Sequence[Part]) -> Passage:
        """Append a passage to `passages`, and return it."""
        self.passages.append(passage := Passage(parts))
        return passage

    @abstractmethod
    def render(self) -> bytes:
        """Return the file with its passages translated. Call it once."""


class TextDocument(Document):
    """A text file in which ranges are replaced, so that everything else is preserved. The output is UTF-8.

    Attributes:
        text: The decoded file, in which LF ends every line. `encode` restores CRLF and the byte-order mark.
    """

    def __init__(self, data: bytes, context: DocumentContext, is_markup: bool = False) -> None:
        super().__init__(context)
        self.original_text = decode_document(data, context.name, context.settings.encoding, is_markup)
        self.text = self.original_text.replace("\r\n", "\n").replace("\r", "\n")
        first_newline = re.search("\r\n?|\n", self.original_text)
        self.newline = first_newline[0] if first_newline else "\n"
        self.byte_order_mark = codecs.BOM_UTF8 if data.startswith(_BYTE_ORDER_MARKS) else b""
        self._edits: list[tuple[int, int, Callable[[], str | None]]] = []

    def add_edit(self, start: int, end: int, get_replacement: Callable[[], str | None]) -> None:
        """Replace `text[start:end]` after translation, unless `get_replacement` returns None."""
        self._edits.append((start, end, get_replacement))

    def make_error(self, offset: int, problem: str) -> UserError:
        """Return the error for a malformed file, with the line of `text[offset]`."""
        return self.context.make_error(self.text.count("\n", 0, offset) + 1, problem)

    def render(self) -> bytes:
        chunks, position = [], 0
        for start, end, get_replacement in sorted(self._edits, key=lambda edit: edit[:2]):
            if (replacement := get_replacement()) is not None:
                chunks += [self.text[position:start], replacement]
                position = end
        return self.encode("".join([*chunks, self.text[position:]]))

    def encode(self, text: str) -> bytes:
        """Encode `text` as UTF-8, with the line terminator and the byte-order mark of the input."""
        return self.byte_order_mark + text.replace("\n", self.newline).encode(errors="backslashreplace")


def parse_document(data: bytes, format_name: str, context: DocumentContext) -> Document:
    """Parse `data` as `format_name`, a key of `FORMATS`."""
    with require_extra("documents"):
        reader = pkgutil.resolve_name(f"fairseq_indic.documents.{FORMATS[format_name].reader}")
    return reader(data, context)


def read_xml_document(data: bytes, context: DocumentContext) -> Document:
    """Parse `data` in the format that its root element selects."""
    tokens = tokenize_html(decode_document(data, context.name, context.settings.encoding, True))
    root = next((token.name for token in tokens if token.kind in (TokenKind.START_TAG, TokenKind.EMPTY_TAG)), "")
    if format_name := _FORMAT_BY_XML_ROOT.get(root.rpartition(":")[2]):
        return parse_document(data, format_name, context)
    raise UnsupportedDocumentError(
        f"{context.name} has {f'the root element <{root[:40]}>' if root else 'no XML element'}, so it is not Android "
        "resources, XLIFF, XHTML or a WMT test set. Choose a format with --format."
    )


def matches_language(tag: str, code: str) -> bool:
    """Return whether `tag`, such as `hi-IN` or `ks@devanagari`, names the language `code`."""
    try:
        return find_language(re.split("[@.]", tag)[0]).code == code
    except UserError:
        return False
