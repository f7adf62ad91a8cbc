"""Brackets and quotation marks that a model would drop: they are removed from its input and restored like tags."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from fairseq_indic.text.sentences import TERMINATORS
from fairseq_indic.translation.masking import InlineElement, Segment, edit_segment, get_word_range

_OPENING_BY_CLOSING = {")": "(", "]": "[", "”": "“", "’": "‘", "»": "«", '"': '"', "'": "'"}
_OPENING_MARKS = frozenset(_OPENING_BY_CLOSING.values())
_APOSTROPHES = "'‘’"
_MARK = re.compile(r"""[()\[\]“”«»"]|(?<![^\s(\[“"])['‘](?=\S)|(?<=\S)['’](?![^\s.,;:!?।۔)\]”"])""")
_MARK_CLASSES = {"(": "(", ")": ")", "[": "[", "]": "]"} | dict.fromkeys('"“”«»', '"')
_COUNTED_MARK = re.compile(r'[()\[\]"“”«»]')
_MAX_NESTING_DEPTH = 16

type MarkPair = tuple[int | None, int | None]  # offsets; None if that mark is in another sentence


def find_mark_pairs(text: str) -> list[MarkPair]:
    """Return the well-nested brackets and quotation marks of `text`. An unpaired apostrophe is not one."""
    pairs: list[MarkPair] = []
    stack: list[int] = []
    for match in _MARK.finditer(text):
        index, mark = match.start(), match[0]
        follows_word = index > 0 and not text[index - 1].isspace() and text[index - 1] not in "([“‘«"
        opening = _OPENING_BY_CLOSING.get(mark) if follows_word or mark not in _OPENING_MARKS else None
        if opening and any(text[start] == opening for start in stack):
            while text[start := stack.pop()] != opening:
                pass
            pairs.append((start, index))
        elif opening and (mark != '"' or not text[index + 1 : index + 2].isalpha()):
            if not stack and mark not in _APOSTROPHES:
                pairs.append((None, index))
        elif len(stack) < _MAX_NESTING_DEPTH:
            stack.append(index)
    return pairs + [(start, None) for start in stack if text[start] not in _APOSTROPHES]


def has_brackets(text: str) -> bool:
    """Return whether `text` has a bracket or a double quotation mark."""
    return _COUNTED_MARK.search(text) is not None


def keeps_brackets(source: str, hypothesis: str) -> bool:
    """Return whether `hypothesis` has as many brackets and double quotation marks as `source`, if that has any."""
    if not (source_marks := _COUNTED_MARK.findall(source)):
        return True
    marks = _COUNTED_MARK.findall(hypothesis)
    return Counter(map(_MARK_CLASSES.get, source_marks)) == Counter(map(_MARK_CLASSES.get, marks))


def extract_brackets(segment: Segment, convert_punctuation: Callable[[str], str]) -> Segment:
    """Return `segment` with its brackets and quotation marks as inline elements.

    Args:
        segment: A masked sentence.
        convert_punctuation: Gives the target's form of the punctuation that precedes a closing mark.
    """
    text = segment.text
    if not (pairs := find_mark_pairs(text)):
        return segment
    removed, tags = set(), []
    for start, end in pairs:
        content_end = len(text) if end is None else end
        while end is not None and content_end > 0 and text[content_end - 1] in TERMINATORS + ",;:":
            content_end -= 1
        opening_tag = "" if start is None else text[start]
        closing_tag = "" if end is None else convert_punctuation(text[content_end : end + 1])
        removed |= {*([] if start is None else [start]), *range(content_end, content_end if end is None else end + 1)}
        tags.append((opening_tag, closing_tag, 0 if start is None else start + 1, content_end))
    # A mark between two words, as in "file(s)", separates them.
    edits = [(index, index + 1, " " * text[index + 1 : index + 2].isalnum()) for index in sorted(removed)]
    edited, word_indices = edit_segment(segment, edits)
    if not edited.text:
        return segment
    elements = list(edited.elements)
    for opening_tag, closing_tag, start, end in reversed(tags):  # an outer pair closes later
        elements.append(InlineElement(opening_tag, closing_tag, get_word_range(word_indices[start:end]), -1, False))
    return edited._replace(elements=_nest_elements(elements))


def _nest_elements(elements: Sequence[InlineElement]) -> list[InlineElement]:
    """Sort `elements` with the outer ones first, and set their parents. One that overlaps its parent is clipped."""
    nested: list[InlineElement] = []
    stack: list[int] = []
    for element in sorted(elements, key=lambda element: (element.word_indices.start, -element.word_indices.stop)):
        content = element.word_indices
        while stack and nested[stack[-1]].word_indices.stop <= content.start:
            stack.pop()
        if stack:
            content = range(content.start, min(content.stop, nested[stack[-1]].word_indices.stop))
        nested.append(element._replace(word_indices=content, parent_index=stack[-1] if stack else -1))
        stack.append(len(nested) - 1)
    return nested
