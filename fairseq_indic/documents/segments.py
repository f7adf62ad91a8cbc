"""A text for the Translator, with its markup as numbered tags, and the way from its translation back to markup."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import regex

from fairseq_indic.text.sentences import CLOSING_PUNCTUATION, TERMINATORS
from fairseq_indic.translation.result import Translation


class Kind(Enum):
    """The effect of a piece of markup on the sentence around it."""

    OPENING = auto()
    CLOSING = auto()
    WORD = auto()  # is part of the sentence: inline code, a variable
    OBJECT = auto()  # is a word only in the middle of a sentence: an image, a footnote reference
    ANCHOR = auto()  # is invisible, and keeps its relative position: a bookmark
    SOFT_BREAK = auto()  # replaces a space, and keeps its relative position
    LINE_BREAK = auto()  # a SOFT_BREAK if the sentence continues after it, else a BOUNDARY
    BOUNDARY = auto()  # ends a sentence


@dataclass(eq=False, slots=True)
class Markup:
    """Anything in a passage that is not text."""

    kind: Kind
    value: Any  # whatever the format's writer needs
    name: str = ""  # equal in the two halves of a pair


type Part = str | Markup


BREAK_KINDS = (Kind.SOFT_BREAK, Kind.LINE_BREAK)
_COMMAS = (",", "،")
_TAG = re.compile(r"(</?[0-9]+/?>)")
_SPLIT_WORD = regex.compile(r"(?<![\pL\pM])[\pL\pM]++(?:(?:(?:<[0-9]+>)++|(?:</[0-9]+>)++)(?!\p{Lu})[\pL\pM]++)++")
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0a-\x1f\x85\u2028\u2029\ufffe\uffff]+")


class Segment:
    """One text for the Translator: whole sentences, with well-nested tags.

    Args:
        parts: Its text and markup.
        anchors: The halves of empty pairs, which the Translator doesn't see.
    """

    __slots__ = ("_floating", "_markup_by_tag", "parts", "source", "target", "translation")

    def __init__(self, parts: list[Part], anchors: frozenset[Markup] = frozenset()) -> None:
        self.parts = self.target = parts
        self.translation: Translation | None = None
        self._markup_by_tag: dict[str, Markup] = {}
        self._floating: list[tuple[int, Markup]] = []  # with the number of source words before each
        if len(parts) == 1 and isinstance(parts[0], str):
            self.source = parts[0]
            return
        chunks: list[str] = []
        open_numbers: list[int] = []
        tag_count = word_count = 0
        for part in parts:
            if isinstance(part, str):
                chunk = part
            elif part.kind in BREAK_KINDS or part.kind is Kind.ANCHOR or part in anchors:
                self._floating.append((word_count, part))
                chunk = " " if part.kind in BREAK_KINDS else ""
            elif part.kind is Kind.CLOSING:
                self._markup_by_tag[chunk := f"</{open_numbers.pop()}>"] = part
            else:
                tag_count += 1
                open_numbers += [tag_count] * (part.kind is Kind.OPENING)
                self._markup_by_tag[chunk := f"<{tag_count}{'' if part.kind is Kind.OPENING else '/'}>"] = part
            if chunks and chunks[-1][-1].isspace():
                chunk = chunk.lstrip(" ")
            if chunk:
                word_count += len(chunk.split()) - bool(chunks and not (chunks[-1][-1].isspace() or chunk[0].isspace()))
                chunks.append(chunk)
        self.source = "".join(chunks)
        if self._markup_by_tag:
            self.source = _SPLIT_WORD.sub(_move_tags_out_of_word, self.source)

    def get_plain_text(self) -> str:
        """Return the source without tags."""
        return " ".join(_TAG.sub(lambda tag: " " * tag[0].endswith("/>"), self.source).split())

    def set_translation(self, translation: Translation) -> None:
        """Set `target` from the translation of `source`. Tags that are missing or misnested are placed by position."""
        self.translation = translation
        text = _CONTROL_CHARACTERS.sub(" ", translation.text).strip()
        if text == self.source or not text:
            return
        floating = self._floating
        if self._markup_by_tag and not self._has_valid_tags(text):
            text, floating = " ".join(_TAG.sub("", text).split()), self._get_tag_positions()
            return self._set_target(text, floating, {})
        self._set_target(self._attach_objects(text) if "/>" in text else text, floating, self._markup_by_tag)

    def _attach_objects(self, text: str) -> str:
        """Remove the spaces that the Translator added around an object that touches a word, as in "m²"."""
        contexts = {
            tag[1]: (self.source[tag.start(1) - 1 : tag.start(1)], self.source[tag.end() : tag.end() + 1])
            for tag in _TAG.finditer(self.source)
            if tag[1] in self._markup_by_tag and self._markup_by_tag[tag[1]].kind is Kind.OBJECT
        }
        chunks = _TAG.split(text)
        for index in range(1, len(chunks), 2):
            before, after = contexts.get(chunks[index], ("", ""))
            chunks[index - 1] = chunks[index - 1].removesuffix(" " if before.strip() else "")
            chunks[index + 1] = chunks[index + 1].removeprefix(" " if after.isalnum() else "")
        return "".join(chunks)

    def _set_target(self, text: str, floating: list[tuple[int, Markup]], markup_by_tag: dict[str, Markup]) -> None:
        pieces = _insert_floating_markup(self.source.split(), text.split(" "), floating) if floating else [text]
        self.target = []
        for piece in pieces:
            if isinstance(piece, str) and markup_by_tag:
                self.target += [markup_by_tag.get(chunk, chunk) for chunk in _TAG.split(piece) if chunk]
            else:
                self.target.append(piece)

    def _has_valid_tags(self, text: str) -> bool:
        tags = [tag for tag in _TAG.findall(text) if tag in self._markup_by_tag]
        if not len(tags) == len(set(tags)) == len(self._markup_by_tag):
            return False
        return _find_parent_tags(tags) == _find_parent_tags(self._markup_by_tag)

    def _get_tag_positions(self) -> list[tuple[int, Markup]]:
        positions = [
            (index + tag.startswith("</"), self._markup_by_tag[tag])
            for index, word in enumerate(self.source.split())
            for tag in _TAG.findall(word)
        ]
        order = {part: index for index, part in enumerate(self.parts) if isinstance(part, Markup)}
        return sorted(positions + self._floating, key=lambda item: order[item[1]])


def ends_sentence(text: str) -> bool:
    """Return whether `text` ends with a sentence terminator, before any closing quotation marks and white space."""
    return text.rstrip().rstrip(CLOSING_PUNCTUATION).endswith(tuple(TERMINATORS))


def _move_tags_out_of_word(word: regex.Match[str]) -> str:
    tags = _TAG.findall(word[0])
    count = next((index for index, tag in enumerate(tags) if tag.startswith("</")), len(tags))
    return "".join([*tags[:count], _TAG.sub("", word[0]), *tags[count:]])


def _find_parent_tags(tags: Iterable[str]) -> dict[str, str]:
    """Return the innermost open tag at each closing and opening tag. It is equal for equally nested sequences."""
    parents, stack = {}, [""]
    for tag in tags:
        if tag.startswith("</"):
            parents[tag] = stack.pop() if len(stack) > 1 else ""
        elif not tag.endswith("/>"):
            parents[tag] = stack[-1]
            stack.append(tag)
    return parents


def _insert_floating_markup(source: list[str], target: list[str], floating: list[tuple[int, Markup]]) -> list[Part]:
    """Join the words of `target`, with each markup at the same fraction of the same sentence as in `source`."""
    source_ends, target_ends = (
        [0, *(index for index, word in enumerate(words[:-1], 1) if ends_sentence(_TAG.sub("", word))), len(words)]
        for words in (source, target)
    )
    if len(source_ends) != len(target_ends):
        source_ends, target_ends = [0, len(source)], [0, len(target)]
    parts: list[Part] = []
    position, has_break = 0, True  # whether a break or the start of the text precedes `target[position]`
    remaining_breaks = sum(markup.kind in BREAK_KINDS for _, markup in floating)
    for word_count, markup in floating:
        index = min(max(bisect_left(source_ends, word_count), 1), len(source_ends) - 1)
        fraction = (word_count - source_ends[index - 1]) / (source_ends[index] - source_ends[index - 1])
        end = target_ends[index - 1] + round(fraction * (target_ends[index] - target_ends[index - 1]))
        is_break = markup.kind in BREAK_KINDS
        if is_break and source[word_count - 1].endswith(_COMMAS):  # so break after a comma, if one is adjacent
            candidates = (index for index in (end, end + 1, end - 1) if 0 < index <= len(target))
            end = next((index for index in candidates if target[index - 1].endswith(_COMMAS)), end)
        # Every line gets a word, if there are enough.
        end = min(max(min(end, len(target) - remaining_breaks), position + (is_break and has_break)), len(target))
        if end > position:
            parts.append(("" if has_break else " ") + " ".join(target[position:end]))
            position, has_break = end, False
        if markup.kind in (Kind.OPENING, Kind.WORD) and not has_break:
            parts.append(" ")
        parts.append(markup)
        has_break = is_break or markup.kind is Kind.OPENING or (has_break and markup.kind is not Kind.WORD)
        remaining_breaks -= is_break
    if position < len(target):
        parts.append(("" if has_break else " ") + " ".join(target[position:]))
    return parts
