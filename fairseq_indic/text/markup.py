"""The markup parser: HTML tokenization, element classes, and matching of the tags that occur in plain text."""

import html
import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

import regex

from fairseq_indic.text.spans import Span

_BLOCK_NAMES = """address article aside blockquote body br button caption center dd details div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 head header hr html label legend li main nav ol option p pre section
    summary table tbody td textarea tfoot th thead title tr ul"""
_INLINE_NAMES = "a abbr b bdi big cite code del em font i ins kbd mark q s small span strong sub sup u ** * ~~ c v"
_VOID_NAMES = "area base br col embed hr img input link meta source track wbr"
BLOCK_ELEMENTS = frozenset(_BLOCK_NAMES.split())  # no sentence crosses their tags
INLINE_ELEMENTS = frozenset(_INLINE_NAMES.split())  # with Markdown's emphasis, and the color and voice of subtitles
_VOID_ELEMENTS = frozenset(_VOID_NAMES.split())
_MAX_NESTING_DEPTH = 32  # match_tags treats the outer tags of a deeper stack as unmatched

# As in a browser, an unterminated construct extends to the end of the input. No match fails, so time is linear.
_MARKUP = re.compile(
    r"""(?s)</?(?P<name>[A-Za-z][^\s/>]*+)(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^>])*+>?"""
    r"|<!--(?:-?>|.*?(?:--!?>|\Z))|<!\[CDATA\[.*?(?:\]\]>|\Z)|<[!?/][^>]*+>?"
)
# The content of these elements is text, even where it looks like a tag.
_RAW_TEXT_ENDS = {name: re.compile(rf"(?i)</{name}[\s/>]|\Z") for name in ("script", "style", "textarea", "title")}
_SELF_CLOSING = regex.compile(r"""(?r)(?<!=[^\s"']*)/>\Z""")  # the slash of <a href=/news/> belongs to the URL
_ATTRIBUTE = re.compile(r"""([^\s/>=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]*+)))?""")
_TAG_NAME = re.compile(r"[<\[]/?([\w:.-]+)")  # HTML, XML or BBCode
_SUBTITLE_STYLE = re.compile(r"\{\\(?P<name>[bius]|1?c)(?P<value>\d*|&H\w+&?)\}")  # {\i1} to {\i0}
_DECIMAL_REFERENCE = re.compile("&#0*([0-9]{1,8})[0-9]*")


class TokenKind(Enum):
    """The syntactic class of a `MarkupToken`."""

    TEXT = auto()
    START_TAG = auto()
    END_TAG = auto()
    EMPTY_TAG = auto()  # self-closing, or a void element
    COMMENT = auto()  # also a doctype, a processing instruction or a CDATA section


class MarkupToken(NamedTuple):
    """A tag, a comment or the text between them."""

    kind: TokenKind
    name: str  # the element's name in lower case; empty for text and comments
    source: str  # the exact input, with character references undecoded

    def parse_attributes(self) -> dict[str, str]:
        """Return a tag's decoded attribute values by lower-case name. The first of repeated attributes is used."""
        matches = _ATTRIBUTE.findall(self.source, 1 + len(self.name))
        return {name.lower(): decode_entities("".join(values)) for name, *values in reversed(matches)}

    def replace_attributes(self, values: dict[str, str]) -> str:
        """Return a tag's source with the attributes in `values` replaced or appended, and the rest unchanged."""
        remaining = {name: f'{name}="{html.escape(value)}"' for name, value in values.items()}
        start = 1 + len(self.name)
        end = len(self.source) - (2 if _SELF_CLOSING.search(self.source) else self.source.endswith(">"))
        attributes = _ATTRIBUTE.sub(lambda match: remaining.pop(match[1].lower(), match[0]), self.source[start:end])
        return self.source[:start] + " ".join([attributes, *remaining.values()]) + self.source[end:]


class TagPair(NamedTuple):
    """The start and end tag of one inline element."""

    opening: Span
    closing: Span


class MatchedTags(NamedTuple):
    """The tags of a line, by their effect on translation."""

    pairs: list[TagPair]  # well nested, in order of their opening tags
    boundaries: list[Span]  # end a sentence: block tags, comments, and unmatched formatting tags
    standalone: list[Span]  # act as a word: <name>, <img src=x>, <x/>


def tokenize_html(page: str) -> Iterator[MarkupToken]:
    """Yield the tokens of the HTML text `page`. Their `source` fields concatenate to `page`."""
    position = search_start = 0
    while match := _MARKUP.search(page, search_start):
        if position < match.start():
            yield MarkupToken(TokenKind.TEXT, "", page[position : match.start()])
        name = (match["name"] or "").lower()
        kind = _classify_tag(name, match[0])
        position = search_start = match.end()
        if kind is TokenKind.START_TAG:
            if name in _VOID_ELEMENTS:
                kind = TokenKind.EMPTY_TAG
            elif name in _RAW_TEXT_ENDS:
                search_start = next(_RAW_TEXT_ENDS[name].finditer(page, position)).start()
        yield MarkupToken(kind, name, match[0])
    if position < len(page):
        yield MarkupToken(TokenKind.TEXT, "", page[position:])


def decode_entities(text: str) -> str:
    """Replace the character references in `text`."""
    # Eight digits already exceed the Unicode range, and `int` raises ValueError on thousands.
    return html.unescape(_DECIMAL_REFERENCE.sub(r"&#\1", text)) if "&" in text else text


def find_tag_names(text: str) -> list[str]:
    """Return the lower-case name of every HTML, XML or BBCode tag in `text`, even of an incomplete one."""
    return [name.lower() for name in _TAG_NAME.findall(text)]


def match_tags(line: str, tags: Iterable[Span]) -> MatchedTags:
    """Pair the start and end tags in a line of plain text.

    The line may contain XML, in which `<link>` and `<source>` have content, so HTML's void elements are not special.

    Args:
        line: The text that contains the tags.
        tags: Its spans of kind "tag", from left to right.
    """
    matched = MatchedTags([], [], [])
    stack: list[tuple[str, Span]] = []

    def add_unmatched(name: str, tag: Span) -> None:
        (matched.boundaries if name in INLINE_ELEMENTS else matched.standalone).append(tag)

    for tag in tags:
        name, kind = _parse_tag(line, tag)
        if kind is TokenKind.COMMENT or name in BLOCK_ELEMENTS:
            matched.boundaries.append(tag)
        elif kind is TokenKind.EMPTY_TAG:
            matched.standalone.append(tag)
        elif kind is TokenKind.START_TAG:
            stack.append((name, tag))
            if len(stack) > _MAX_NESTING_DEPTH:
                add_unmatched(*stack.pop(0))
        elif any(name == open_name for open_name, _ in stack):
            while (top := stack.pop())[0] != name:
                add_unmatched(*top)
            matched.pairs.append(TagPair(top[1], tag))
        else:
            matched.boundaries.append(tag)
    for name, tag in stack:
        add_unmatched(name, tag)
    matched.pairs.sort()
    return matched


def _parse_tag(line: str, tag: Span) -> tuple[str, TokenKind]:
    """Return the name and kind of a tag span. Markdown's emphasis is named by its delimiter, and its link "["."""
    if tag.text in ("**", "*", "~~"):
        is_end = line[tag.start - 1 : tag.start].strip() and not line[tag.end : tag.end + 1].isalnum()
        return tag.text, TokenKind.END_TAG if is_end else TokenKind.START_TAG
    if tag.text in ("[", "![") or tag.text.startswith("]"):
        return "[", TokenKind.END_TAG if tag.text[0] == "]" else TokenKind.START_TAG
    if match := _SUBTITLE_STYLE.fullmatch(tag.text):
        return match["name"][-1], TokenKind.END_TAG if match["value"] in ("", "0") else TokenKind.START_TAG
    name = match[1].lower() if (match := _TAG_NAME.match(tag.text)) else ""
    return ("c" if name.startswith("c.") else name), _classify_tag(name, tag.text)  # WebVTT's <c.red> ends with </c>


def _classify_tag(name: str, source: str) -> TokenKind:
    if not name:
        return TokenKind.COMMENT
    if source[1] == "/":
        return TokenKind.END_TAG
    return TokenKind.EMPTY_TAG if source.endswith("/>") and _SELF_CLOSING.search(source) else TokenKind.START_TAG
