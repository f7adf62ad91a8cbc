"""Replacing words of a sentence by placeholders, and those placeholders in its translation by other text."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple
from unicodedata import category

from fairseq_indic.text.spans import PLACEHOLDERS, Span
from fairseq_indic.translation.engines.base import PLACEHOLDER_PATTERN, Attention, Hypothesis
from fairseq_indic.translation.masking import Range, Segment
from fairseq_indic.translation.restoration import restore_placeholders

_PADDING = "\ufdef"  # a noncharacter, which segmentation never leaves in a sentence
_ADJACENT_HYPHEN = re.compile(rf"(?<=[{PLACEHOLDERS}{_PADDING}])-(?=\w)|(?<=\w)-(?=[{PLACEHOLDERS}])")
_WORD = re.compile(r"\S+")


class MaskedSentence(NamedTuple):
    """A sentence, and the form in which the model receives it.

    Attributes:
        source: The sentence, with the placeholders of its protected spans.
        text: The model's input. All of its placeholders are numbered from left to right, as in training.
        ranges: What each placeholder of `text` replaces in `source`.
    """

    source: str
    text: str
    ranges: Sequence[Range]


def mask_words(sentence: str, word_ranges: Iterable[Range], max_placeholders: int) -> MaskedSentence | None:
    """Replace each run of adjacent `word_ranges` by a placeholder, up to `max_placeholders`. None if there is none."""
    runs: list[Range] = []
    for start, end in word_ranges:
        if runs and sentence[runs[-1][1] : start] in (" ", "-"):
            start = runs.pop()[0]
        runs.append((start, end))
    span_ranges = [match.span() for match in PLACEHOLDER_PATTERN.finditer(sentence)]
    if not (runs := runs[: max(max_placeholders - len(span_ranges), 0)]):
        return None
    ranges = sorted(span_ranges + runs)
    return MaskedSentence(sentence, _pad_placeholders(sentence, ranges).replace(_PADDING, ""), ranges)


def list_visible_words(masked: MaskedSentence) -> list[str]:
    """Return the white-space-delimited words of `masked.source`, with "" for each that the model does not see whole."""
    words = masked.source.split()
    for start, end in masked.ranges:
        if masked.source[start] not in PLACEHOLDERS:
            first, last = (len(masked.source[:offset].split()) - 1 for offset in (start + 1, end))
            words[first : last + 1] = [""] * (last + 1 - first)
    return words


def unmask_words(masked: MaskedSentence, hypothesis: Hypothesis, translate_run: Callable[[str], str]) -> Hypothesis:
    """Convert a translation of `masked.text` to one of `masked.source`. A repeated run of words is kept once.

    Args:
        masked: The sentence.
        hypothesis: The model's output.
        translate_run: Returns the text for a run of masked words.
    """
    contents = dict(zip(PLACEHOLDERS, [masked.source[start:end] for start, end in masked.ranges], strict=False))

    def replace_placeholder(match: re.Match[str]) -> str:
        if (content := contents.get(match[0], "")) in PLACEHOLDERS:  # a protected span, or no placeholder of the source
            return content
        del contents[match[0]]
        is_attached = match.start() and not category(match.string[match.start() - 1]).startswith("P")
        return " " * bool(is_attached) + translate_run(content)

    parts = [PLACEHOLDER_PATTERN.sub(replace_placeholder, word).split() for word in hypothesis.text.split()]
    attention = hypothesis.attention
    if attention is not None:
        attention = _expand_attention(masked, [row for row, part in zip(attention, parts, strict=True) for _ in part])
    return hypothesis._replace(text=" ".join(chain.from_iterable(parts)), attention=attention)


def repair_placeholders(sentence: str, hypothesis: Hypothesis) -> Hypothesis:
    """Return `hypothesis` with each placeholder of `sentence` exactly once, positioned by its attention."""
    count = max(map(PLACEHOLDERS.index, PLACEHOLDER_PATTERN.findall(sentence)), default=-1) + 1
    spans = [Span(0, 0, "number", placeholder) for placeholder in PLACEHOLDERS[:count]]
    words = restore_placeholders(Segment(sentence, 0, spans=spans), hypothesis)
    attention = [weights for text, weights in words for _ in text.split()] if hypothesis.attention else None
    return hypothesis._replace(text=" ".join([text for text, _ in words]), attention=attention)


def _pad_placeholders(sentence: str, ranges: Sequence[Range]) -> str:
    """Return the masked sentence, padded so that its offsets are those of `sentence`."""
    parts, position = [], 0
    for placeholder, (start, end) in zip(PLACEHOLDERS, ranges, strict=False):
        parts += [sentence[position:start], placeholder.ljust(end - start, _PADDING)]
        position = end
    return _ADJACENT_HYPHEN.sub(" ", "".join([*parts, sentence[position:]]))


def _expand_attention(masked: MaskedSentence, attention: Attention) -> Attention:
    """Convert the word indices of `masked.text` to those of `masked.source`."""
    starts = [match.start() for match in _WORD.finditer(masked.source)]
    index_ranges = [
        range(bisect_right(starts, match.start()) - 1, bisect_right(starts, match.end() - 1))
        for match in _WORD.finditer(_pad_placeholders(masked.source, masked.ranges))
    ]
    expanded, previous_row, repeat_count = [], None, 0
    for row in attention:
        # The words of one run share a row, and correspond in order.
        previous_row, repeat_count = row, repeat_count + 1 if row is previous_row else 0
        expanded_row: dict[int, float] = {}
        for masked_index, weight in row.items():
            indices = index_ranges[masked_index]
            index = indices[min(repeat_count, len(indices) - 1)]
            expanded_row[index] = expanded_row.get(index, 0.0) + weight
        expanded.append(expanded_row)
    return expanded
