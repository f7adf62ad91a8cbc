"""Markdown: CommonMark with tables, front matter, footnotes, math and admonitions. Only inline content is rewritten."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate, groupby
from typing import Any
from urllib.parse import unquote

import regex
from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.footnote import footnote_plugin

from fairseq_indic.documents.base import DocumentContext, TextDocument
from fairseq_indic.documents.html import VERBATIM_ELEMENTS, HtmlFragment
from fairseq_indic.documents.passages import Passage, merge_text
from fairseq_indic.documents.segments import Kind, Markup, Part, ends_sentence
from fairseq_indic.text.markup import TokenKind, tokenize_html

type InlineRule = Callable[[StateInline, bool], bool]

_FRONT_MATTER = re.compile(r"(?s)(---|\+\+\+)[ \t]*\n(?!\n[^\n:=]*\n)(?:.*?\n)??(?:\1|\.\.\.)[ \t]*(?:\n|\Z)")
# Common extensions, which CommonMark reads as text. Each group is named after a Kind.
_EXTENSION = regex.compile(
    r"""(?xm)(?P<BOUNDARY>
        ^(?: \[![A-Za-z]+\] | \[[\ xX]\](?=\ ) | \[TOC\]$ | :::.* | :(?=\ ) | \{\{[<%][^{}]{1,500}\}\}$ )
        | \{[\#.:][^{}\n]{1,200}\}$ | \{%[^%]{1,500}%\} )
    | (?P<OBJECT> \[\^[^\]\s]{1,100}\] | (?<!\w):[a-z][a-z0-9_+-]{0,40}:(?!\w) )
    | (?P<WORD> \$\$[^$]{1,5000}\$\$ | (?<![\w$])\$(?!\s)[^$`\n]{1,500}(?<!\s)\$(?!\w) | \{\{[^{}]{1,500}\}\}
        | \[\[[^\[\]\n]{1,200}\]\] )"""
)
_CELL = re.compile(r"(?:\\\||[^|])*+")
_INLINE_SYNTAX = re.compile(r"[\n!$&*:<\[\\_`{~]")
_SPECIAL_CHARACTER = regex.compile(
    r"(?P<url>\b(?:https?://|www\.)[^\s*<>\[\]`\\|]++)"
    r"|[\\`*\[\]|~]|<(?!\s)|&(?=#?\w+;)|(?<![\p{L}\p{N}\p{M}])_|_(?![\p{L}\p{N}\p{M}])|\$(?=[^$]*+\$)|\{(?=[{%#])"
)
_BLOCK_START = re.compile(r" *(?:[0-9]{1,9}(?=[.)](?: |$))|(?=[>]|[#+=:-]+(?: |$)|[-=:]{2}|!!!|\?\?\?))")
_EMPHASIS_TYPES = ("em_open", "strong_open", "s_open", "em_close", "strong_close", "s_close")
_CODE_TYPES = ("fence", "code_block")
_RTL_START, _RTL_END = '<div dir="rtl" markdown="1">\n\n', "\n</div>\n\n"


class MarkdownDocument(TextDocument):
    """A wrapped paragraph becomes one line. A heading that a link points to keeps its anchor."""

    def __init__(self, data: bytes, context: DocumentContext) -> None:
        super().__init__(data, context)
        front_matter = _FRONT_MATTER.match(self.text)
        body_start = front_matter.end() if front_matter else 0
        self._lines = self.text[body_start:].split("\n")
        self._offsets = list(accumulate((len(line) + 1 for line in self._lines), initial=body_start))
        self._environment: dict[str, Any] = {}
        self._slug_counts = Counter[str]()
        self._inline_html = HtmlFragment("")
        self._inline_html.passages = self.passages
        tokens = _build_parser().parse(self.text[body_start:], self._environment)
        for reference in self._environment.get("references", {}).values():
            self._add_link(reference["href"])
        for index, token in enumerate(tokens):
            if not token.map:
                continue
            if token.type == "tr_open":
                self._add_row(token.map[0], tokens[index + 2].content)
            elif token.type == "html_block":
                self._add_html_block(token, *token.map)
            elif token.type == "inline" and token.content and _is_prose(tokens[index - 1]):
                self._add_block(token, token.map[0], tokens[index - 1].type == "heading_open")
        if context.is_right_to_left:
            self._mark_right_to_left(tokens)

    def _add_block(self, token: Token, first_line: int, is_heading: bool) -> None:
        lines = token.content.split("\n")
        last_line = first_line + len(lines) - 1
        start = self._lines[first_line].rfind(lines[0].strip())
        end = self._lines[last_line].rfind(lines[-1].strip()) + len(lines[-1].strip())
        indentation = self._lines[first_line + 1].rpartition(lines[1].strip() or "\n")[0] if len(lines) > 1 else ""
        start, end = self._offsets[first_line] + start, self._offsets[last_line] + end
        self._add_inline(start, end, token.content, indentation, is_heading)

    def _add_row(self, line_index: int, first_cell: str) -> None:
        line = self._lines[line_index]
        position = 0
        if not line.lstrip(" \t>").startswith("|"):  # skip the markers of enclosing blocks
            position = max(line.find(first_cell.partition("|")[0], 0, line.find("|") % (len(line) + 1)), 0)
        else:
            position = line.index("|") + 1
        for cell in _CELL.finditer(line, position):
            if content := cell[0].strip():
                start = self._offsets[line_index] + cell.start() + cell[0].index(content)
                self._add_inline(start, start + len(content), content, None, False)

    def _add_html_block(self, token: Token, first_line: int, end_line: int) -> None:
        source = token.content.strip()
        start = self.text.find(source, self._offsets[first_line], self._offsets[end_line])
        if start >= 0:  # otherwise the markers of an enclosing block interrupt it
            fragment = HtmlFragment(source)
            self.passages += fragment.passages
            self.add_edit(start, start + len(source), fragment.render)
        for url in re.findall(r"""href=["']([^"']*+)""", source):
            self._add_link(url)

    def _add_inline(self, start: int, end: int, content: str, indentation: str | None, is_heading: bool) -> None:
        """Add `text[start:end]`. Each line after the first starts with `indentation`, which is None in a table."""
        tokens = self._parse_inline(content)
        passage_count = len(self.passages)
        passage = self.add_passage(self._convert_tokens(tokens))
        passages = self.passages[passage_count:]  # with those of images and attributes
        slug = self._create_slug(tokens) if is_heading else None

        def format_block() -> str | None:
            if not any(passage.is_changed for passage in passages):
                return None
            text = self._format_passage(passage, indentation is not None)
            if is_heading:
                text = re.sub(r"(?<= )#(?=#*$)", r"\\#", text)
                text = f'<a id="{slug}"></a>{text}' if slug in self.context.linked_fragments else text
            return text.replace("\n", f"\n{indentation or ''}")

        self.add_edit(start, end, format_block)

    def _parse_inline(self, content: str) -> list[Token]:
        if not _INLINE_SYNTAX.search(content):
            return [Token("text", "", 0, content=content)]
        parser = _build_parser()
        return parser.inline.parse(content, parser, self._environment, [])

    def _convert_tokens(self, tokens: Sequence[Token]) -> list[Part]:
        """Convert inline tokens. The value of each markup is its source, a function that renders it, or its token."""
        parts: list[Part] = []
        for index, token in enumerate(tokens):
            if token.type in ("text", "text_special"):
                parts.append(token.content)
            elif token.type == "softbreak":
                before, after = tokens[index - 1], tokens[min(index + 1, len(tokens) - 1)]
                is_kept = "BOUNDARY" in (before.info, after.info) or (
                    after.type == "image" and ends_sentence(before.content)
                )
                parts.append(Markup(Kind.BOUNDARY, "\n") if is_kept else " ")
            elif token.type == "hardbreak":
                parts.append(Markup(Kind.LINE_BREAK, "  \n"))
            elif token.type in _EMPHASIS_TYPES:
                parts.append(Markup(Kind.OPENING if token.nesting > 0 else Kind.CLOSING, token, token.tag))
            elif token.type == "link_open":
                self._add_link(str(token.attrs["href"]))
                parts.append(Markup(Kind.OPENING, "[", "link"))
            elif token.type == "link_close":
                parts.append(Markup(Kind.CLOSING, token.meta["source"], "link"))
            elif token.type == "image":
                description = self.add_passage(self._convert_tokens(token.children or []))
                parts.append(Markup(Kind.OBJECT, partial(self._format_image, description, token.meta["source"])))
            elif token.type == "html_inline":
                tag = next(tokenize_html(token.content))
                parts.append(self._inline_html.convert_tag(tag, token.meta["source"][len(tag.source) :] or None))
            elif token.type == "code_inline":  # a line break in it is a space, and could start a fence
                parts.append(Markup(Kind.WORD, token.meta["source"].replace("\n", " ")))
            else:
                parts.append(Markup(Kind[token.info or "WORD"], token.meta["source"]))
        return parts

    def _format_image(self, description: Passage, destination: str) -> str:
        return f"![{self._format_passage(description, False)}{destination}"

    def _format_passage(self, passage: Passage, starts_line: bool) -> str:
        parts = _remove_empty_emphasis(passage.get_target())
        text = "".join(_format_parts(parts, starts_line, False))
        expected = [part.value.type for part in parts if isinstance(part, Markup) and isinstance(part.value, Token)]
        # Delimiters depend on the adjacent characters. Where they would not be parsed, HTML tags replace them.
        if expected and expected != [token.type for token in self._parse_inline(text) if token.type in _EMPHASIS_TYPES]:
            return "".join(_format_parts(parts, starts_line, True))
        return text

    def _add_link(self, url: str) -> None:
        if fragment := url.partition("#")[2]:
            self.context.linked_fragments.add(unquote(fragment))

    def _create_slug(self, tokens: list[Token]) -> str:
        """Return the anchor that GitHub generates for a heading."""
        text = "".join(token.content for token in tokens if token.type in ("text", "text_special", "code_inline"))
        slug = regex.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
        self._slug_counts[slug] += 1
        return f"{slug}-{self._slug_counts[slug] - 1}" if self._slug_counts[slug] > 1 else slug

    def _mark_right_to_left(self, tokens: list[Token]) -> None:
        """Enclose the top-level blocks in `div` elements, except for code."""
        blocks = [(token.type in _CODE_TYPES, token.map[0]) for token in tokens if token.level == 0 and token.map]
        is_open = False
        for is_code, group in groupby(blocks, lambda block: block[0]):
            offset = self._offsets[next(group)[1]]
            self.add_edit(offset, offset, partial(str, _RTL_END * is_open if is_code else _RTL_START))
            is_open = not is_code
        if is_open:
            self.add_edit(len(self.text), len(self.text), partial(str, "\n" * (self.text[-1] != "\n") + _RTL_END[:-1]))


@cache
def _build_parser() -> MarkdownIt:
    """Return a parser whose `parse` stops at blocks, and whose inline tokens have their source in `meta`."""
    parser = MarkdownIt("commonmark", {"maxNesting": 50}).enable(["table", "strikethrough"])
    parser.use(admon_plugin).use(footnote_plugin, inline=False, move_to_end=False)
    parser.core.ruler.disable(["inline", "text_join"])
    parser.inline.ruler.disable("footnote_ref")
    parser.inline.ruler.before("link", "extension", _parse_extension)
    rules = {"backticks": rules_inline.backtick, "autolink": _parse_autolink, "html_inline": _parse_html}
    for name, rule in (rules | {"link": rules_inline.link, "image": rules_inline.image}).items():
        parser.inline.ruler.at(name, _record_source(rule))
    return parser


def _is_prose(opening: Token) -> bool:
    return opening.type in ("paragraph_open", "heading_open") and opening.attrs.get("class") != "admonition-title"


def _record_source(rule: InlineRule) -> InlineRule:
    """Make `rule` store its source in its last token. For a link or an image, that is the part after the label."""

    def run_rule(state: StateInline, silent: bool) -> bool:
        start, token_count = state.pos, len(state.tokens)
        if not rule(state, silent):
            return False
        if len(state.tokens) > token_count:
            token, source = state.tokens[-1], state.src[start : state.pos]
            if token.type in ("link_close", "image"):
                start += token.type == "image"
                label_end = state.md.helpers.parseLinkLabel(state, start)
                source = state.src[label_end : state.pos]
                if source in ("]", "][]"):  # the label is also the reference, which must not be translated
                    source = f"][{state.src[start + 1 : label_end]}]"
            token.meta["source"] = source
        return True

    return run_rule


def _parse_autolink(state: StateInline, silent: bool) -> bool:
    is_autolink = rules_inline.autolink(state, True)
    if is_autolink and not silent:
        state.push("autolink", "", 0)
    return is_autolink


def _parse_html(state: StateInline, silent: bool) -> bool:
    """Parse a tag, and also the rest of its element if that must not be translated."""
    start = state.pos
    if not rules_inline.html_inline(state, silent):
        return False
    tag = next(tokenize_html(state.src[start : state.pos]))
    is_verbatim = tag.name in VERBATIM_ELEMENTS or tag.parse_attributes().get("translate") == "no"
    if tag.kind is TokenKind.START_TAG and is_verbatim:
        end = state.src.find(f"</{tag.name}>", state.pos, min(state.posMax, state.pos + 5000))
        state.pos = end + len(tag.name) + 3 if end >= 0 else state.pos
    return True


def _parse_extension(state: StateInline, silent: bool) -> bool:
    # In silent mode, the caller is looking for the end of a link label, and would take `[` for a nested link.
    if (
        silent
        or state.src[state.pos] not in "[:{$"
        or not (match := _EXTENSION.match(state.src, state.pos, state.posMax))
    ):
        return False
    if match[0].endswith("]") and state.src.startswith("(", match.end()):
        return False
    token = state.push("extension", "", 0)
    token.info, token.meta["source"], state.pos = match.lastgroup or "", match[0], match.end()
    return True


def _remove_empty_emphasis(parts: list[Part]) -> list[Part]:
    kept: list[Part] = []
    for part in parts:
        previous = kept[-1] if kept else ""
        is_closing = isinstance(part, Markup) and part.kind is Kind.CLOSING and isinstance(part.value, Token)
        if (
            is_closing
            and isinstance(previous, Markup)
            and isinstance(previous.value, Token)
            and previous.value.nesting > 0
        ):
            kept.pop()
        else:
            kept.append(part)
    return merge_text(kept)


def _format_parts(parts: list[Part], starts_line: bool, uses_html: bool) -> Iterator[str]:
    for index, part in enumerate(parts):
        if isinstance(part, str):
            text = _SPECIAL_CHARACTER.sub(lambda match: match["url"] or f"\\{match[0]}", part)
            if starts_line and (match := _BLOCK_START.match(text)):
                text = f"{match[0]}\\{text[match.end() :]}"
            if text.endswith("!") and index + 1 < len(parts):  # before a link, it would make an image
                text = f"{text[:-1]}\\!" if getattr(parts[index + 1], "value", "") == "[" else text
            text = text.replace("\n", "&#10;")
        elif isinstance(token := part.value, Token):
            text = f"<{'/' * (token.nesting < 0)}{token.tag}>" if uses_html else token.markup
        elif starts_line and part.value == "  \n":  # a line of spaces would end the paragraph
            text = "\\\n"
        else:
            text = part.value() if callable(part.value) else part.value
        starts_line = text.endswith("\n")
        yield text
