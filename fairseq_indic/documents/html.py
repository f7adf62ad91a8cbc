"""HTML. Markup is restored byte for byte, except for translated attributes, the language and the character set."""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from fairseq_indic.documents.base import DocumentContext, TextDocument, matches_language
from fairseq_indic.documents.passages import Passage, merge_text
from fairseq_indic.documents.segments import Kind, Markup, Part
from fairseq_indic.text.markup import BLOCK_ELEMENTS, MarkupToken, TokenKind, decode_entities, tokenize_html
from fairseq_indic.translation.result import Translation

VERBATIM_ELEMENTS = frozenset({"code", "kbd", "math", "pre", "samp", "script", "style", "svg", "textarea", "var"})
_SCRIPT_ELEMENTS = frozenset({"sub", "sup"})
_OTHER_BOUNDARY_NAMES = """audio base canvas col colgroup datalist dialog hgroup iframe legend link menu meta noscript
    object optgroup script search select style template video"""
_BOUNDARY_ELEMENTS = BLOCK_ELEMENTS | frozenset(_OTHER_BOUNDARY_NAMES.split())
_OBJECT_ELEMENTS = _SCRIPT_ELEMENTS | {"img", "input", "svg"}
_OPTIONAL_END_TAG_ELEMENTS = frozenset({"dd", "dt", "li", "option", "p", "td", "th", "tr"})
_CONTAINER_ELEMENTS = ("dl", "ol", "table", "ul")
_TEXT_ATTRIBUTES = ("alt", "title", "placeholder", "aria-label", "aria-description", "label")
_TEXT_METADATA = re.compile(r"(?i)(?:(?:og|twitter):)?(?:description|title|image:alt)|keywords")
_RELEVANT_ATTRIBUTE = re.compile(r"(?i)alt|title|placeholder|label|aria-|content|value|lang|translate|charset|dir")
_CHARSET = re.compile(r"""(?i)((?:charset|encoding)\s*=\s*["']?)[\w:.-]+""")
# As in Jinja, Liquid and Handlebars. Words must not move into or out of a conditional block.
# Trailing punctuation is included, so that the next segment does not start with it.
_TEMPLATE_STATEMENT = re.compile(r"(?s)((?:\{%.{1,500}?%\}|\{\{(?:[#/^]|else\b)[^{}]{0,500}\}\})[.,;:!?]*)")
_WHITE_SPACE = re.compile("[ \t\r\n\f]+")


class HtmlFragment:
    """The passages of an HTML text: the content of each block element, and the attributes that people read.

    Args:
        source: The HTML.
        context: If given, the language, direction and character set attributes are updated.
    """

    def __init__(self, source: str, context: DocumentContext | None = None) -> None:
        self.passages: list[Passage] = []
        self._context = context
        self._chunks: list[Callable[[], str]] = []
        parts: list[Part] = []  # whose text is not decoded yet
        for token, content in self._collapse_verbatim_elements(list(tokenize_html(source))):
            if token.kind is TokenKind.TEXT:
                parts += _split_template_statements(token.source)
            elif (markup := self.convert_tag(token, content)).kind is Kind.BOUNDARY:
                self._add_block(parts)
                self._chunks.append(markup.value)
                parts = []
            else:
                parts.append(markup)
        self._add_block(parts)

    def get_plain_text(self) -> str:
        """Return the translatable text without markup, one segment per line."""
        return "\n".join(segment.get_plain_text() for passage in self.passages for segment in passage.segments)

    def render(self) -> str:
        """Return the HTML with its passages translated."""
        return "".join([get_chunk() for get_chunk in self._chunks])

    def convert_tag(self, tag: MarkupToken, content: str | None = None) -> Markup:
        """Return markup whose value is a function that renders `tag`, and the verbatim rest of its element if any."""
        if tag.name == "br":
            kind = Kind.LINE_BREAK
        elif tag.name in _BOUNDARY_ELEMENTS:
            kind = Kind.BOUNDARY
        elif tag.kind is TokenKind.COMMENT:
            kind = Kind.WORD if tag.source.startswith("<?php") else Kind.BOUNDARY
        elif tag.kind is TokenKind.EMPTY_TAG or content is not None:
            kind = Kind.ANCHOR if tag.name == "wbr" else Kind.OBJECT if tag.name in _OBJECT_ELEMENTS else Kind.WORD
        else:
            kind = Kind.OPENING if tag.kind is TokenKind.START_TAG else Kind.CLOSING
        if tag.name == "html" or (tag.name and "=" in tag.source and _RELEVANT_ATTRIBUTE.search(tag.source)):
            values = {} if tag.kind is TokenKind.END_TAG else self._find_new_attributes(tag)
            if values:
                return Markup(kind, lambda: _format_tag(tag, values) + (content or ""), tag.name)
        source = tag.source + (content or "")
        if self._context and source.startswith("<?xml "):
            source = _CHARSET.sub(r"\1utf-8", source)
        return Markup(kind, lambda: source, tag.name)

    def _find_new_attributes(self, tag: MarkupToken) -> dict[str, str | Passage]:
        attributes = tag.parse_attributes()
        names = [name for name in _TEXT_ATTRIBUTES if name in attributes and tag.name not in ("link", "style")]
        if tag.name == "meta" and _TEXT_METADATA.fullmatch(attributes.get("name") or attributes.get("property", "")):
            names.append("content")
        elif tag.name == "input" and attributes.get("type") in ("button", "reset", "submit"):
            names += ["value"] * ("name" not in attributes)  # a named button submits its value
        values: dict[str, str | Passage] = {}
        is_verbatim = self._is_marked_verbatim(tag)
        for name in () if is_verbatim else names:
            values[name] = passage = Passage([_WHITE_SPACE.sub(" ", attributes.get(name, ""))])
            self.passages.append(passage)
        if not (context := self._context):
            return values
        if tag.name == "html" or not is_verbatim:
            values |= {name: context.target_language for name in ("lang", "xml:lang") if attributes.get(name)}
            if attributes.get("dir", "").lower() == ("ltr" if context.is_right_to_left else "rtl"):
                is_root = tag.name in ("html", "body") or not context.is_right_to_left
                values |= {"dir": "rtl" if context.is_right_to_left else "ltr"} if is_root else {}
        if tag.name == "html":
            values |= {"lang": context.target_language} | ({"dir": "rtl"} if context.is_right_to_left else {})
        elif tag.name == "meta" and attributes.get("charset", "utf-8").lower() != "utf-8":
            values["charset"] = "utf-8"
        elif tag.name == "meta" and attributes.get("http-equiv", "").lower() == "content-type":
            values["content"] = _CHARSET.sub(r"\1utf-8", attributes.get("content", ""))
        return values

    def _add_block(self, parts: list[Part]) -> None:
        if any(isinstance(part, str) for part in parts):
            decoded = [
                _WHITE_SPACE.sub(" ", decode_entities(part)) if isinstance(part, str) else part for part in parts
            ]
            self.passages.append(passage := Passage(decoded))
            self._chunks.append(partial(_format_block, passage, parts))
        else:
            self._chunks += [part.value for part in parts if isinstance(part, Markup)]

    def _is_marked_verbatim(self, tag: MarkupToken) -> bool:
        """Return whether `tag` disables translation, or declares that its content is in another language."""
        if "=" not in tag.source or not _RELEVANT_ATTRIBUTE.search(tag.source):
            return False
        attributes = tag.parse_attributes()
        if attributes.get("translate", "").lower() == "no" or "notranslate" in attributes.get("class", "").split():
            return tag.name != "html"  # there, it addresses the browser's own translator
        language = attributes.get("lang") if tag.name not in ("html", "body") else None
        return bool(self._context and language and not matches_language(language, self._context.source_language))

    def _collapse_verbatim_elements(self, tokens: list[MarkupToken]) -> Iterator[tuple[MarkupToken, str | None]]:
        """Yield each token, with the rest of its element if that must not be translated."""
        index = 0
        while index < len(tokens):
            token, end, content = tokens[index], index + 1, None
            if token.kind is TokenKind.START_TAG and (
                token.name in VERBATIM_ELEMENTS
                or self._is_marked_verbatim(token)
                or (token.name in _SCRIPT_ELEMENTS and _has_short_content(tokens, index))
            ):
                end = _find_element_end(tokens, index)
                content = "".join(part.source for part in tokens[index + 1 : end])
            yield token, content
            index = end


def convert_fragments(sources: Sequence[str], convert: Callable[[list[str]], list[str]]) -> list[str]:
    """Return each HTML text with its segments converted, by one call of `convert` for all of them."""
    fragments = list(map(HtmlFragment, sources))
    segments = [segment for fragment in fragments for passage in fragment.passages for segment in passage.segments]
    for segment, text in zip(segments, convert([segment.source for segment in segments]), strict=True):
        segment.set_translation(Translation(text))
    return [fragment.render() for fragment in fragments]


class HtmlDocument(TextDocument):
    """A page, or a fragment of one. As in a browser, no input is malformed."""

    def __init__(self, data: bytes, context: DocumentContext) -> None:
        super().__init__(data, context, is_markup=True)
        self._fragment = HtmlFragment(self.text, context)
        self.passages = self._fragment.passages

    def render(self) -> bytes:
        page = self._fragment.render()
        offset, root_ends = 0, dict[str, int]()
        has_charset = page.isascii() or bool(self.byte_order_mark)
        for token in tokenize_html(page):
            offset += len(token.source)
            has_charset |= token.name == "meta" and bool(_CHARSET.search(token.source))
            if token.name in ("html", "head", "body") or token.source[:9].lower() == "<!doctype":
                root_ends.setdefault(token.name, offset)
            if token.name == "body":
                break
        head_start = root_ends.get("head") or root_ends.get("html") or root_ends.get("") or 0
        head, body = page[:head_start], page[head_start:]
        if self.context.is_right_to_left and "html" not in root_ends:
            body = f'<html dir="rtl">{body}' if root_ends else f'<div dir="rtl">{body}</div>'
        return self.encode(head + '<meta charset="utf-8"/>' * bool(root_ends and not has_charset) + body)


def _format_block(passage: Passage, originals: list[Part]) -> str:
    if not passage.is_changed:
        return "".join([part if isinstance(part, str) else part.value() for part in originals])
    parts = passage.get_target()
    return "".join([html.escape(part, quote=False) if isinstance(part, str) else part.value() for part in parts])


def _split_template_statements(text: str) -> Iterator[Part]:
    for index, chunk in enumerate(_TEMPLATE_STATEMENT.split(text)):
        yield from [Markup(Kind.BOUNDARY, partial(str, chunk))] if index % 2 else _split_indentation(chunk)


def _split_indentation(text: str) -> list[Part]:
    """Separate the line breaks at the edges of `text`, so that the layout of the tags around it is preserved."""
    start = len(text) - len(text.lstrip(" \t\n"))
    end = max(start, len(text.rstrip(" \t\n")))
    before, after = (
        Markup(Kind.SOFT_BREAK, partial(str, space)) if "\n" in space else space for space in (text[:start], text[end:])
    )
    return merge_text([before, text[start:end], after])


def _format_tag(tag: MarkupToken, values: dict[str, str | Passage]) -> str:
    return tag.replace_attributes(
        {
            name: value if isinstance(value, str) else value.get_target_text()
            for name, value in values.items()
            if isinstance(value, str) or value.is_changed
        }
    )


def _has_short_content(tokens: list[MarkupToken], start: int) -> bool:
    """Return whether the element at `start` holds at most one word, as an exponent or a footnote reference does."""
    following = tokens[start + 1 : start + 9]
    end = next((index for index, token in enumerate(following) if token.name == tokens[start].name), None)
    text = "".join(token.source for token in following[:end] if token.kind is TokenKind.TEXT)
    return end is not None and following[end].kind is TokenKind.END_TAG and len(text.split()) <= 1


def _find_element_end(tokens: list[MarkupToken], start: int) -> int:
    """Return the index after the element at `start`. If its end tag is optional, a sibling or the parent ends it."""
    name, depths = tokens[start].name, Counter[str]()
    is_end_tag_optional = name in _OPTIONAL_END_TAG_ELEMENTS
    for index in range(start + 1, len(tokens)):
        token = tokens[index]
        if token.kind is TokenKind.START_TAG:
            if is_end_tag_optional and token.name == name and not any(map(depths.get, _CONTAINER_ELEMENTS)):
                return index
            depths[token.name] += 1
        elif token.kind is TokenKind.END_TAG:
            if depths[token.name]:
                depths[token.name] -= 1
            elif token.name == name:
                return index + 1
            elif is_end_tag_optional:
                return index
    return len(tokens)
