"""The reader for TMX translation memories."""

import codecs
import logging
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from xml.parsers import expat

from fairseq_indic.corpus.readers.base import (
    ColumnsError,
    ReadContext,
    TextPair,
    TextPairBlock,
    group_pairs,
    parse_language_label,
)
from fairseq_indic.corpus.settings import MAX_SENTENCE_CHARACTERS
from fairseq_indic.errors import UserError
from fairseq_indic.io.files import MAX_LINE_CHARACTERS, read_blocks, read_chunks
from fairseq_indic.languages import find_script_subtag
from fairseq_indic.text.markup import BLOCK_ELEMENTS, INLINE_ELEMENTS, find_tag_names
from fairseq_indic.text.sentences import TERMINATORS

logger = logging.getLogger(__name__)

_MAX_TAG_BYTES = 20_000_000
_UTF16_ENCODINGS = {b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16", b"<\0": "utf-16-le", b"\0<": "utf-16-be"}
# XML forbids these, even as character references, but translation tools export them.
_CONTROL_BYTES = bytes(code for code in range(32) if code not in b"\t\n\r")
_CONTROL_SPACES = bytes.maketrans(b"\x0b\x0c\x1c\x1d\x1e\x1f", b" " * 6)
_CONTROL_REFERENCE = re.compile(rb"&#(?:x0*(1?[0-9A-Fa-f])|0*([12]?[0-9]|3[01]));")
_MAX_REFERENCE_BYTES = 16
_INLINE_CODE_ELEMENTS = {"bpt", "ept", "it", "ph", "ut"}  # their content is the original document's markup
_SEPARATOR = "\0"  # marks an inline code that separates words; this character cannot occur in XML
_SEPARATORS_BETWEEN_WORDS = re.compile(
    rf"(?<=[^\s(\[{_SEPARATOR}]){_SEPARATOR}+(?=[^\s)\],;:{TERMINATORS}{_SEPARATOR}])"
)
_ESCAPED_BREAK = re.compile(r"\\(?:line|par|tab|[nrt])\b|&nbsp;")


def _separates_words(element: str, inline_code: str) -> bool:
    """Breaks and placeholders separate words. Style markup may occur inside a word."""
    tag_names = find_tag_names(inline_code)
    if not BLOCK_ELEMENTS.isdisjoint(tag_names) or _ESCAPED_BREAK.search(inline_code):
        return True
    return element == "ph" and not (tag_names and INLINE_ELEMENTS.issuperset(tag_names))


class _TmxHandler:
    """Expat event handlers that append a TextPair to `pairs` for each translation unit."""

    def __init__(self, path: Path, context: ReadContext, encoding: str | None) -> None:
        self.has_segments = False
        self._character_count = 0  # of the current segment
        self.pairs: list[TextPair] = []
        self.code_by_language_tag: dict[str, str | None] = {}
        self._path, self._context = path, context
        self._segments: dict[str | None, str] = {}
        self._coded_segments: dict[str | None, str] = {}
        self._text_fragments: list[str] | None = None
        self._coded_fragments: list[str] = []  # the text with the content of its inline codes
        self._inline_code = ""
        self._language: str | None = None
        self._line_number = self._inline_code_depth = 0
        self.parser = expat.ParserCreate(encoding)
        self.parser.buffer_text = True
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start_element, self._end_element
        self.parser.CharacterDataHandler = self._add_text
        self.parser.EntityDeclHandler = self.parser.SkippedEntityHandler = self._reject_entity

    def _start_element(self, element: str, attributes: dict[str, str]) -> None:
        if element == "tu":
            self._line_number, self._segments, self._coded_segments = self.parser.CurrentLineNumber, {}, {}
        elif element == "tuv":
            tag = attributes.get("xml:lang") or attributes.get("lang", "")
            if tag not in self.code_by_language_tag:
                self.code_by_language_tag[tag] = parse_language_label(
                    f"{tag.partition('-')[0]} {find_script_subtag(tag) or ''}", self._context
                )
            self._language = self.code_by_language_tag[tag]
        elif element == "seg":
            self._text_fragments, self._coded_fragments = [], []
            self.has_segments, self._character_count = True, 0
        elif element in _INLINE_CODE_ELEMENTS:
            self._inline_code_depth += 1

    def _add_text(self, text: str) -> None:
        if self._text_fragments is None:
            return
        self._character_count += len(text)
        if self._character_count > MAX_LINE_CHARACTERS:
            raise UserError(
                f"{self._path}, line {self._line_number}, has a segment of over {MAX_LINE_CHARACTERS:,} characters. "
                "Remove that unit."
            )
        if self._character_count - len(text) > MAX_SENTENCE_CHARACTERS:  # it is overlong whatever follows
            return
        if self._context.keeps_inline_codes:
            self._coded_fragments.append(text)
        if self._inline_code_depth:
            self._inline_code += text
        else:
            self._text_fragments.append(text)

    def _end_element(self, element: str) -> None:
        if element == "seg":
            text = "".join(self._text_fragments or ())
            if _SEPARATOR in text:
                text = _SEPARATORS_BETWEEN_WORDS.sub(" ", text).replace(_SEPARATOR, "")
            if self._character_count > MAX_SENTENCE_CHARACTERS:  # its text may be incomplete, so it must be removed
                text = text.ljust(MAX_SENTENCE_CHARACTERS + 1)
            self._segments.setdefault(self._language, text)
            if self._coded_fragments:
                self._coded_segments.setdefault(self._language, "".join(self._coded_fragments))
            self._text_fragments = None
        elif element == "tu":
            source, target = self._context.direction
            segments, coded_segments = self._segments, self._coded_segments
            self.pairs.append(TextPair(self._line_number, segments.get(source, ""), segments.get(target, "")))
            if source in coded_segments and coded_segments[source] != segments[source]:
                self.pairs.append(TextPair(self._line_number, coded_segments[source], coded_segments.get(target, "")))
        elif element in _INLINE_CODE_ELEMENTS:
            self._inline_code_depth -= 1
            if not self._inline_code_depth:
                if self._text_fragments is not None and _separates_words(element, self._inline_code):
                    self._text_fragments.append(_SEPARATOR)
                self._inline_code = ""

    def _reject_entity(self, name: str, *_: object) -> None:
        raise UserError(
            f"{self._path}, line {self.parser.CurrentLineNumber}, has the XML entity {name!r}, which TMX does not "
            "allow. Replace it with its text."
        )


def read_tmx(path: Path, context: ReadContext) -> Iterator[TextPairBlock]:
    """Read one pair per translation unit of `path`. A missing segment is an empty string."""
    return group_pairs(_parse_tmx(path, context))


def _read_xml_chunks(path: Path, context: ReadContext) -> tuple[Iterator[bytes], str | None]:
    """Return the content in an ASCII-compatible encoding, and its name if that overrides the XML declaration."""
    if (encoding := context.settings.encoding) != "utf-8":
        blocks = read_blocks(path, encoding, context.on_progress)
        return ("\n".join([*lines, ""]).encode() for lines in blocks), "utf-8"
    chunks = read_chunks(path, context.on_progress)
    first_chunk = next(chunks, b"")
    chunks = chain([first_chunk], chunks)
    if utf16_encoding := _UTF16_ENCODINGS.get(first_chunk[:2]):
        return map(str.encode, codecs.iterdecode(chunks, utf16_encoding)), "utf-8"
    return chunks, None


def _remove_control_characters(chunks: Iterator[bytes], path: Path) -> Iterator[bytes]:
    """Delete them, or replace them with spaces, as normalization does."""

    def resolve_reference(match: re.Match[bytes]) -> bytes:
        code = int(match[1], 16) if match[1] else int(match[2])
        return bytes([code]) if code in _CONTROL_BYTES else match[0]

    remainder, control_count = b"", 0
    for chunk in chunks:
        chunk = _CONTROL_REFERENCE.sub(resolve_reference, remainder + chunk)
        if count := len(chunk) - len(chunk.translate(None, _CONTROL_BYTES)):
            chunk = chunk.translate(_CONTROL_SPACES).translate(None, _CONTROL_BYTES)
            control_count += count
        end = chunk.rfind(b"&", -_MAX_REFERENCE_BYTES)  # a reference may continue in the next chunk
        chunk, remainder = (chunk, b"") if end < 0 else (chunk[:end], chunk[end:])
        yield chunk
    yield remainder
    if control_count:
        logger.warning("%s: control characters, which XML forbids, are removed: %d.", path, control_count)


def _parse_tmx(path: Path, context: ReadContext) -> Iterator[TextPair]:
    chunks, encoding = _read_xml_chunks(path, context)
    handler, byte_count = _TmxHandler(path, context, encoding), 0
    try:
        for chunk in _remove_control_characters(chunks, path):
            handler.parser.Parse(chunk, False)
            if (byte_count := byte_count + len(chunk)) - handler.parser.CurrentByteIndex > _MAX_TAG_BYTES:
                raise ValueError(f"line {handler.parser.CurrentLineNumber} has a tag of over {_MAX_TAG_BYTES:,} bytes")
            yield from handler.pairs
            handler.pairs.clear()
        handler.parser.Parse(b"", True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise UserError(
            f"{path} is not well-formed XML: {error}. Export it again, or name its actual encoding with --encoding."
        ) from error
    yield from handler.pairs
    if handler.code_by_language_tag and not handler.has_segments:
        raise UserError(f"{path} has no <seg> elements, which contain the text in TMX. Export it again.")
    for language in context.languages:
        if language.code not in handler.code_by_language_tag.values() and not context.is_multilingual:
            tags = ", ".join(map(repr, handler.code_by_language_tag)) or "none"
            raise ColumnsError(f"{path} has no {language.name} segments. Its languages are: {tags}. Check -s and -t.")
