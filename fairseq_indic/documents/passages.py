"""The step that all formats share: from text with inline markup to the Translator's input, and back.

A reader turns each paragraph, cell or message into a `Passage` of decoded text and opaque `Markup`. The Translator
sees only numbered tags, as in `Do <1>not</1> press <2/>`. The writer gets the same `Markup` objects back, each exactly
once and nested as before, and escapes every string, so a translation can never add markup.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import regex

from fairseq_indic.documents.segments import BREAK_KINDS, Kind, Markup, Part, Segment, ends_sentence
from fairseq_indic.text.sentences import TERMINATORS

_LITERAL = "#text"  # the name of markup that protects text, and is rendered as its `value`
_MAX_NESTING_DEPTH = 16
_EDGE_KINDS = (Kind.OBJECT, Kind.ANCHOR, *BREAK_KINDS)
_PROTECTED_TEXT = re.compile(r"(\n|</?[0-9]+/?>)")
_LETTER = regex.compile(r"\p{L}")
_SENTENCE_CONTENT = regex.compile(rf"[\p{{L}}{TERMINATORS}]")
_CONTINUATION = regex.compile(r"(?:(?P<cased>\p{Ll})|\p{Lo})(?!\S*:)")


class Passage:
    """A paragraph, a cell or a message.

    Args:
        parts: Its decoded text and its markup. A line feed in the text acts as a LINE_BREAK.

    Attributes:
        segments: Its texts for the Translator; none if it has no letters.
    """

    __slots__ = ("_items", "segments")

    def __init__(self, parts: Sequence[Part]) -> None:
        self._items: list[Part | Segment] = []
        self.segments: list[Segment] = []
        if len(parts) == 1 and isinstance(parts[0], str) and not _PROTECTED_TEXT.search(parts[0]):
            self._add_segment([parts[0]], frozenset())
            return
        parts = list(_protect_text(parts))
        self._add_runs(parts, _find_boundaries(parts))

    @property
    def is_changed(self) -> bool:
        """Whether the translation differs from the source. If not, a writer keeps the original bytes."""
        return any(segment.target is not segment.parts for segment in self.segments)

    @property
    def needs_review(self) -> bool:
        """Whether any of the translation came from the model, and not from a translation memory."""
        return any(segment.translation and segment.translation.origin != "memory" for segment in self.segments)

    def get_target(self) -> list[Part]:
        """Return the translation, in which no two strings are adjacent."""
        parts = (part for item in self._items for part in (item.target if isinstance(item, Segment) else [item]))
        return merge_text(part.value if isinstance(part, Markup) and part.name == _LITERAL else part for part in parts)

    def get_target_text(self) -> str:
        """Return the translation without its markup."""
        return "".join([part for part in self.get_target() if isinstance(part, str)])

    def _add_runs(self, parts: list[Part], boundaries: Iterable[int]) -> None:
        start = 0
        for index in sorted(boundaries):
            self._add_run(parts[start:index])
            self._items.append(parts[index])
            start = index + 1
        self._add_run(parts[start:])

    def _add_run(self, parts: list[Part]) -> None:
        """Add parts without a BOUNDARY. Unmatched tags split them, as do elements that no sentence surrounds."""
        if not any(isinstance(part, str) and _LETTER.search(part) for part in parts):
            self._items += parts
            return
        pairs, unmatched = _match_pairs(parts)
        if boundaries := unmatched or _find_enclosing_tags(parts, pairs):
            return self._add_runs(parts, boundaries)
        empty_pairs = [parts[start : end + 1] for start, end in pairs if end == start + 1]
        self._add_segment(parts, frozenset(tag for pair in empty_pairs for tag in pair if isinstance(tag, Markup)))

    def _add_segment(self, parts: list[Part], anchors: frozenset[Markup]) -> None:
        """Add parts as one segment, except for the white space and the markup at their edges."""
        if len(parts) == 1 and not (isinstance(parts[0], str) and _LETTER.search(parts[0])):
            self._items += parts
            return
        indices = [
            index
            for index, part in enumerate(parts)
            if (not part.isspace() if isinstance(part, str) else part.kind not in _EDGE_KINDS and part not in anchors)
        ]
        before, body, after = parts[: indices[0]], parts[indices[0] : indices[-1] + 1], parts[indices[-1] + 1 :]
        if isinstance(first := body[0], str) and first[0].isspace():
            body[0] = first.lstrip()
            before.append(first[: -len(first.lstrip())])
        if isinstance(last := body[-1], str) and last[-1].isspace():
            body[-1] = last.rstrip()
            after.insert(0, last[len(last.rstrip()) :])
        self.segments.append(Segment(body, anchors))
        self._items += [*before, self.segments[-1], *after]


def protect_text(text: str, kind: Kind = Kind.WORD) -> Markup:
    """Return markup that hides `text` from the Translator. `Passage.get_target` returns it as a string."""
    return Markup(kind, text, _LITERAL)


def merge_text(parts: Iterable[Part]) -> list[Part]:
    """Return `parts` with adjacent strings joined, and without empty ones."""
    merged: list[Part] = []
    for is_text, group in groupby(filter(None, parts), lambda part: isinstance(part, str)):
        run = list(group)
        merged += ["".join(map(str, run))] if is_text else run
    return merged


def _protect_text(parts: Iterable[Part]) -> Iterator[Part]:
    """Replace line feeds, and text that looks like a numbered tag, with markup."""
    for part in merge_text(parts):
        if isinstance(part, Markup):
            yield part
            continue
        for index, chunk in enumerate(_PROTECTED_TEXT.split(part)):
            if index % 2:
                yield protect_text(chunk, Kind.LINE_BREAK if chunk == "\n" else Kind.WORD)
            elif chunk:
                yield chunk


def _find_boundaries(parts: list[Part]) -> list[int]:
    """Return the indices of the markup that ends a sentence."""
    boundaries: list[int] = []
    lines: list[list[str]] = [[]]
    line_ends: list[tuple[int, Kind]] = []
    for index, part in enumerate(parts):
        if isinstance(part, str):
            lines[-1].append(part)
        elif part.kind in (Kind.LINE_BREAK, Kind.BOUNDARY):
            lines.append([])
            line_ends.append((index, part.kind))
        elif part.kind is Kind.OBJECT and lines[-1] and ends_sentence(lines[-1][-1]):
            boundaries.append(index)
    texts = list(map("".join, lines))
    brace_depth = 0  # an ICU message may be formatted over several lines
    for (index, kind), before, after in zip(line_ends, texts, texts[1:], strict=False):
        brace_depth += before.count("{") - before.count("}")
        if kind is Kind.BOUNDARY or not (brace_depth > 0 or _continues_sentence(before, after)):
            boundaries.append(index)
    return boundaries


def _continues_sentence(line: str, next_line: str) -> bool:
    """Distinguish a wrapped sentence from a list or an address. Without letter case, only length is evidence."""
    match = _CONTINUATION.match(next_line.removeprefix(" "))
    if not match or ends_sentence(line) or line.rstrip().endswith(":"):
        return False
    return len(line.split()) >= (3 if match["cased"] else 6)


def _match_pairs(parts: list[Part]) -> tuple[list[tuple[int, int]], list[int]]:
    """Return the indices of the well-nested pairs, and those of the other tags, which no such pair contains."""
    pairs: list[tuple[int, int]] = []
    unmatched: list[int] = []
    stack: list[tuple[int, str]] = []
    for index, part in enumerate(parts):
        if isinstance(part, str):
            continue
        if part.kind is Kind.OPENING:
            stack.append((index, part.name))
            if len(stack) > _MAX_NESTING_DEPTH:
                unmatched.append(stack.pop(0)[0])
        elif part.kind is Kind.CLOSING and stack and stack[-1][1] == part.name:
            pairs.append((stack.pop()[0], index))
        elif part.kind is Kind.CLOSING:
            unmatched += [*(start for start, _ in stack), index]
            stack.clear()
    return pairs, unmatched + [start for start, _ in stack]


def _find_enclosing_tags(parts: list[Part], pairs: list[tuple[int, int]]) -> list[int]:
    """Return the indices of the outermost tags if no sentence surrounds them, as in a heading or a row of links."""
    indices: list[int] = []
    position = 0
    for start, end in [*sorted(pairs), (len(parts), len(parts))]:
        if start < position:
            continue
        for part in parts[position:start]:
            if _SENTENCE_CONTENT.search(part) if isinstance(part, str) else part.kind is Kind.WORD:
                return []
        if indices and next((part for part in parts[start:end] if isinstance(part, str)), "").lstrip()[:1].islower():
            return []
        indices += [start, end]
        position = end + 1
    return indices[:-2]
