"""Masking one line: finding its sentences, replacing protected spans with placeholders, and extracting inline tags."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple
from unicodedata import category

import regex

from fairseq_indic.text.markup import TagPair, match_tags
from fairseq_indic.text.sentences import CLOSING_PUNCTUATION, FOOTNOTE_PATTERN, TERMINATORS, find_sentence_ranges
from fairseq_indic.text.spans import PLACEHOLDERS, Span


class VerbatimText(NamedTuple):
    """Text that is copied to the output unchanged."""

    text: str
    start: int  # offset in the source text


class ApprovedText(VerbatimText):
    """A translation from a translation memory. Its words are not aligned to the source."""


class InlineElement(NamedTuple):
    """A pair of tags that is removed from a sentence, and reinserted around the translation of its content."""

    opening_tag: str
    closing_tag: str
    word_indices: range  # its content, in the masked sentence
    parent_index: int  # of the enclosing element, or -1
    includes_punctuation: bool  # whether its content ends with punctuation


class Segment(NamedTuple):
    """A sentence as the engine receives it."""

    text: str  # with placeholders, without tags
    start: int
    word_starts: Sequence[int] = ()  # offsets in the source text; empty if `text` occurs there unchanged
    spans: Sequence[Span] = ()  # in placeholder order
    elements: Sequence[InlineElement] = ()
    prefix: str = ""  # punctuation that the model was not trained on, to be added around the translation
    suffix: str = ""

    def get_word_starts(self) -> Sequence[int]:
        """Return the offset in the source text of each word."""
        return self.word_starts or [self.start + match.start() for match in _WORD.finditer(self.text)]


type Piece = VerbatimText | Segment
type Range = tuple[int, int]

SYMBOL_MASK = "\u2003"  # white space that is distinguishable from the mask of a tag
_MASK_BY_KIND = {"tag": " ", "symbol": SYMBOL_MASK, "number": "0"}
_LIST_LABEL = r"(?:\d{1,3}[a-z]?|\p{L}\p{M}?|[ivx]{2,5}|الف)"
# A letter with a period is an initial if another one follows.
_BULLETS = regex.compile(
    rf"(?i)\s*(?:(?:[-–—*•‣▪·>]|#{{1,6}}|\[(?: |{_LIST_LABEL})\]|\(?{_LIST_LABEL}\)|\d{{1,3}}[.।۔]"
    r"|\d{1,2}(?:\.\d{1,2}){1,4}\.|\d{1,2}(?:\.\d){2,4}|(?:\p{L}|[ivx]{2,5})\.(?! \w{1,3}\.)) +){1,6}"
)
_WORD = re.compile(r"\S+")
_TRAILING_FOOTNOTES = re.compile(
    rf"[{TERMINATORS}][{re.escape(CLOSING_PUNCTUATION)}]{{0,4}}({FOOTNOTE_PATTERN}{{1,20}})$"
)
_FINAL_PARENTHESIS = regex.compile(rf"(?<=\w) ++(\((?=[^()]*?(?!一)\p{{L}}\w)[^()]++\)[ {TERMINATORS}]*+)$")
_TEXT_RUN = re.compile(r"\S(?:[^\n]*\S)?")
_SPAN_SEPARATOR = re.compile(r"[ ,.:;/-]{0,3}")
_DIGIT_GROUPS = re.compile(r"\d\s\d")
# Where a space is inserted to make a placeholder a separate word, apart from adjacent brackets and punctuation.
_PLACEHOLDER_BOUNDARY = re.compile(rf"(?<=[^\s(\[\"'“‘])(?=[{PLACEHOLDERS}])|(?<=[{PLACEHOLDERS}])(?=\w)")
_BRACKET_PAIRS = ("()", "[]", '""', "''", "“”", "‘’", "«»")


class MaskedLine:
    """A line whose sentences are found in `masked_text`, which has the same length and these substitutions:

    - line feeds for a tab, a bullet, or a tag that ends a sentence;
    - white space for other tags and for symbols, which excludes those at the edge of a sentence from it;
    - zeros for a number, and a caseless letter for any other span.

    Args:
        text: The line.
        offset: Its start in the source text.
        spans: Its protected spans, sorted. The list is modified.
        max_placeholders: A sentence with more spans than this is split.
    """

    def __init__(self, text: str, offset: int, spans: list[Span], max_placeholders: int) -> None:
        self.text, self._offset, self._spans, self._max_placeholders = text, offset, spans, max_placeholders
        self._span_starts = [span.start for span in spans]
        self._tag_pairs: list[TagPair] = []
        self._pair_by_tag: dict[Span, TagPair] = {}
        boundaries: list[Span] = []
        if tags := [span for span in spans if span.kind == "tag"]:
            self._tag_pairs, boundaries, standalone_tags = match_tags(text, tags)
            for tag in standalone_tags:
                spans[bisect_left(self._span_starts, tag.start)] = tag._replace(kind="variable")
        masked_text = mask_spans(text, ((span, _MASK_BY_KIND.get(span.kind, "一")) for span in spans))
        self.masked_text = mask_spans(masked_text, ((tag, "\n") for tag in sorted(boundaries))).replace("\t", "\n")
        if (match := _BULLETS.match(text)) and all(span.end <= match.end() for span in self._get_spans(0, match.end())):
            self.masked_text = "\n" * match.end() + self.masked_text[match.end() :]

    def find_sentences(self, split_sentences: bool, ignore_case: bool, split_parentheses: bool = False) -> list[Range]:
        """Return the sentence ranges. Afterwards, each tag pair is either within one sentence or a boundary.

        Args:
            split_sentences: False splits only at tabs and boundary tags.
            ignore_case: Whether capitalization is no evidence of a sentence start.
            split_parentheses: Whether a parenthesis at the end of a sentence is a sentence of its own.
        """
        text = self.masked_text
        ranges = find_sentence_ranges(text, ignore_case) if split_sentences else self._find_text_runs(0, len(text))
        if "]" in text:
            ranges = [
                (start, match.start(1) if (match := _TRAILING_FOOTNOTES.search(text, start, end)) else end)
                for start, end in ranges
            ]
        if split_parentheses and "(" in text:
            ranges = [part for sentence in ranges for part in self._split_final_parenthesis(*sentence)]
        if len(self._spans) > self._max_placeholders:
            ranges = [part for sentence in ranges for part in self._split_at_placeholder_limit(*sentence)]
        if not self._tag_pairs:
            return ranges
        starts, ends = [start for start, _ in ranges], [end for _, end in ranges]
        boundaries: list[Span] = []
        for pair in self._tag_pairs:
            start, end = pair.opening.start, pair.closing.start
            first, last = bisect_right(ends, start), bisect_left(starts, end) - 1
            if first == last and not (text[start : starts[first]] + text[ends[first] : end]).strip(" "):
                self._pair_by_tag |= dict.fromkeys(pair, pair)
            else:
                boundaries += pair
        self.masked_text = mask_spans(text, ((tag, "\n") for tag in sorted(boundaries)))
        return [run for sentence in ranges for run in self._find_text_runs(*sentence)]

    def extend_to_tag_pairs(self, start: int, end: int) -> Range:
        """Extend a sentence's range to include both tags of every pair that has a tag in it."""
        pairs = [self._pair_by_tag[span] for span in self._get_spans(start, end) if span in self._pair_by_tag]
        starts, ends = (pair.opening.start for pair in pairs), (pair.closing.end for pair in pairs)
        return min([start, *starts]), max([end, *ends])

    def build_verbatim_pieces(self, start: int, end: int) -> list[VerbatimText]:
        """Return the range as verbatim pieces, with each span's output text."""
        pieces = []
        for span in self._get_spans(start, end):
            pieces.append(VerbatimText(self.text[start : span.start], self._offset + start))
            pieces.append(VerbatimText(span.text, self._offset + span.start))
            start = span.end
        return [piece for piece in (*pieces, VerbatimText(self.text[start:end], self._offset + start)) if piece.text]

    def strip_tags(self, start: int, end: int, transform: Callable[[str], str]) -> str:
        """Return the text of the range without tags, with `transform` applied to the text between spans."""
        parts = []
        for span in self._get_spans(start, end):
            parts += [transform(self.text[start : span.start]), "" if span.kind == "tag" else span.text]
            start = span.end
        return "".join([*parts, transform(self.text[start:end])])

    def build_segment(self, text_range: Range, tag_range: Range) -> Segment:
        """Return the masked sentence for `text_range`, with the inline elements of the enclosing `tag_range`."""
        start, end = text_range
        if not self._get_spans(*tag_range) and (text := self.text[start:end]) == " ".join(text.split()):
            return Segment(text, self._offset + start)
        masked_spans: list[Span] = []
        chunks: list[str] = []
        positions: list[int] = []  # in the line, of each output character that is not white space
        for span in (*self._merge_spans(start, end), Span(end, end, "tag", "")):
            chunks.append(self.text[start : span.start])
            positions += [position for position in range(start, span.start) if not self.text[position].isspace()]
            if span.kind != "tag":
                chunks.append(PLACEHOLDERS[len(masked_spans)])
                positions.append(span.start)
                masked_spans.append(span)
            elif self.text[span.end : span.end + 1] not in TERMINATORS + ",;:)]،<":
                chunks.append(" ")
            start = span.end
        words = _PLACEHOLDER_BOUNDARY.sub(" ", "".join(chunks)).split()
        word_starts = [positions[index] for index in accumulate(map(len, words), initial=0) if index < len(positions)]
        elements = self._build_elements(tag_range, word_starts)
        word_starts = [self._offset + position for position in word_starts]
        return Segment(" ".join(words), self._offset + text_range[0], word_starts, masked_spans, elements)

    def _merge_spans(self, start: int, end: int) -> list[Span]:
        """Merge adjacent spans that form one expression, as in `%d/%d`, `5 + 3` and `1 000 000`."""
        merged: list[Span] = []
        previous = None
        for span in self._get_spans(start, end):
            if previous and "tag" not in (previous.kind, span.kind):
                gap = self.text[previous.end : span.start]
                is_joined = _SPAN_SEPARATOR.fullmatch(gap) and (
                    " " not in gap or "symbol" in (previous.kind, span.kind)
                )
                if is_joined or _DIGIT_GROUPS.fullmatch(self.text, previous.end - 1, span.start + 1):
                    merged[-1] = Span(merged[-1].start, span.end, "code", merged[-1].text + gap + span.text)
                    previous = span
                    continue
            merged.append(previous := span)
        for index, span in enumerate(merged):
            min_start = merged[index - 1].end if index else start
            max_end = merged[index + 1].start if index + 1 < len(merged) else end
            if span.kind != "tag":
                left_context = self.text[max(min_start, span.start - 2) : span.start]
                merged[index] = _extend_span(span, left_context, self.text[span.end : min(max_end, span.end + 2)])
        return merged

    def _build_elements(self, tag_range: Range, word_starts: list[int]) -> list[InlineElement]:
        elements: list[InlineElement] = []
        parent_stack = [-1]
        for tag in self._get_spans(*tag_range):
            if pair := self._pair_by_tag.get(tag):
                if tag == pair.closing:
                    parent_stack.pop()
                    continue
                indices = range(bisect_left(word_starts, tag.end), bisect_left(word_starts, pair.closing.start))
                is_punctuated = self.masked_text[pair.closing.start - 1] in ",;:" + TERMINATORS + CLOSING_PUNCTUATION
                elements.append(InlineElement(tag.text, pair.closing.text, indices, parent_stack[-1], is_punctuated))
                parent_stack.append(len(elements) - 1)
        return elements

    def _get_spans(self, start: int, end: int) -> list[Span]:
        return self._spans[bisect_left(self._span_starts, start) : bisect_left(self._span_starts, end)]

    def _find_text_runs(self, start: int, end: int) -> list[Range]:
        return [match.span() for match in _TEXT_RUN.finditer(self.masked_text, start, end)]

    def _split_final_parenthesis(self, start: int, end: int) -> list[Range]:
        match = _FINAL_PARENTHESIS.search(self.masked_text, start, end)
        return [(start, match.start()), (match.start(1), end)] if match and match.start() > start else [(start, end)]

    def _split_at_placeholder_limit(self, start: int, end: int) -> list[Range]:
        spans = [span for span in self._merge_spans(start, end) if span.kind != "tag"]
        split_positions = [span.start for span in spans[self._max_placeholders :: self._max_placeholders]]
        return [run for part in pairwise([start, *split_positions, end]) for run in self._find_text_runs(*part)]


def edit_segment(segment: Segment, edits: Iterable[tuple[int, int, str]]) -> tuple[Segment, list[int | None]]:
    """Replace ranges of `segment.text`, and update its word offsets and inline elements.

    Args:
        segment: A masked sentence.
        edits: The start, end and new text of each range, sorted. A new text is empty or one character.

    Returns:
        The new segment, and the new word index of each old character: None for white space and deleted characters.
    """
    text = segment.text
    characters = list(text)
    owners = list(range(len(text)))  # the character that stands for each
    for start, end, replacement in edits:
        characters[start:end] = [replacement, *[""] * (end - start - 1)]
        owners[start:end] = [start] * (end - start)
    old_ranges = [match.span() for match in _WORD.finditer(text)]
    old_starts, old_offsets = segment.get_word_starts(), [start for start, _ in old_ranges]
    words: list[str] = []
    word_starts: list[int] = []
    word_indices: list[int | None] = [None] * len(text)
    is_in_word = False
    for offset, character in enumerate(characters):
        if character.isspace():
            is_in_word = False
        elif character:
            if not is_in_word or _PLACEHOLDER_BOUNDARY.match(words[-1][-1] + character, 1):
                words.append("")
                word_starts.append(old_starts[bisect_right(old_offsets, offset) - 1])
            words[-1] += character
            word_indices[offset], is_in_word = len(words) - 1, True
    word_indices = [word_indices[owner] for owner in owners]
    elements = []
    for element in segment.elements:
        content = element.word_indices
        start, end = (old_ranges[content[0]][0], old_ranges[content[-1]][1]) if content else (0, 0)
        elements.append(element._replace(word_indices=get_word_range(word_indices[start:end])))
    return segment._replace(text=" ".join(words), word_starts=word_starts, elements=elements), word_indices


def get_word_range(word_indices: Iterable[int | None]) -> range:
    """Return the range of words that covers a slice of the `word_indices` of `edit_segment`."""
    indices = [index for index in word_indices if index is not None]
    return range(indices[0], indices[-1] + 1) if indices else range(0)


def mask_ranges(segment: Segment, replacements: Sequence[tuple[int, int, str, str]]) -> Segment:
    """Replace ranges of `segment.text` with placeholders, and renumber all placeholders from left to right.

    Args:
        segment: A masked sentence with enough unused placeholders.
        replacements: The start, end, span kind and output text of each range. A range may contain placeholders.
    """
    spans = [Span(*replacement) for replacement in replacements]
    for placeholder, span in zip(PLACEHOLDERS, segment.spans, strict=False):
        offset = segment.text.index(placeholder)
        if not any(start <= offset < end for start, end, *_ in replacements):
            spans.append(span._replace(start=offset, end=offset + 1))
    spans.sort()
    edits = [(span.start, span.end, PLACEHOLDERS[index]) for index, span in enumerate(spans)]
    return edit_segment(segment, edits)[0]._replace(spans=spans)


def _extend_span(span: Span, left_context: str, right_context: str) -> Span:
    """Include enclosing brackets in `span`, or else consume a hyphen that joins it to a word, as in `5-year`."""
    if left_context[-1:] + right_context[:1] in _BRACKET_PAIRS:
        return Span(span.start - 1, span.end + 1, "code", left_context[-1] + span.text + right_context[0])
    start = span.start - (left_context[1:] == "-" and category(left_context[0])[0] in "LM")
    return span._replace(start=start, end=span.end + (right_context[:1] == "-" and right_context[1:].isalpha()))


def mask_spans(text: str, masks: Iterable[tuple[Span, str]]) -> str:
    """Return `text` with each of the sorted spans in `masks` overwritten by copies of its character."""
    parts, position = [], 0
    for span, character in masks:
        parts += [text[position : span.start], character * (span.end - span.start)]
        position = span.end
    return "".join([*parts, text[position:]])
