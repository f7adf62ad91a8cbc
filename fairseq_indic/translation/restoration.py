"""Placeholder restoration, tag projection, and the assembly of translated segments into the output text."""

import re
from bisect import bisect_right
from collections.abc import Sequence

import regex

from fairseq_indic.errors import UserError
from fairseq_indic.text.sentences import CLOSING_PUNCTUATION, TERMINATORS, ends_in_abbreviation
from fairseq_indic.text.spans import PLACEHOLDERS
from fairseq_indic.text.terms import is_stop_word
from fairseq_indic.translation.engines.base import PLACEHOLDER_PATTERN, Attention, Hypothesis, compute_mean_score
from fairseq_indic.translation.masking import ApprovedText, InlineElement, Piece, Segment, VerbatimText
from fairseq_indic.translation.result import Translation, sort_warnings
from fairseq_indic.translation.segmentation import TargetOrthography
from fairseq_indic.translation.settings import GenerationOptions

type AlignedWord = tuple[str, dict[int, float]]  # a target word, and its weight on each source word index
type Chunk = tuple[str, int | None]  # output text, and the offset in the source text to which it is aligned

_WORD = re.compile(r"\S+")
_TRAILING_PUNCTUATION = TERMINATORS + CLOSING_PUNCTUATION + ",;:،"
# A format specifier that takes the next argument, so that it must keep its order: `%s` or `{}`, but not `%1$s`.
_SEQUENTIAL_SPECIFIER = re.compile(
    r"(?<!%)%(?![A-Z][A-Z_0-9]|\w\w+%|#@)[-+#',*\d.]*+(?:ll?|hh?|[zjL])?[a-zA-Z@]|(?<!\{)\{(?:[:!][^{}]*)?\}"
)
_DASHES = frozenset("-–—")
_PREPOSITIONAL_LANGUAGES = ("en", "su")
_MAX_PROJECTION_DISTANCE = 32  # target words between an inline element and those that attend to its content
_PREFIXED_PLACEHOLDER = regex.compile(rf"([\"'“‘«(\[]*+[{PLACEHOLDERS}])")
# Suffixes that may be attached to a span: punctuation and, on a number, a case suffix in a non-Latin script.
_PUNCTUATION_SUFFIX = regex.compile(rf"(?:['’]s)?[{regex.escape(_TRAILING_PUNCTUATION)}]*")
_CASE_SUFFIX = regex.compile(
    rf"-?(?=\p{{L}})(?:(?!\p{{Latin}})[\p{{L}}\p{{M}}\u200c\u200d])+[{regex.escape(_TRAILING_PUNCTUATION)}]*"
)


def assemble_translation(
    source: str,
    pieces: list[Piece],
    hypotheses: list[Hypothesis],
    orthography: TargetOrthography,
    options: GenerationOptions,
) -> Translation:
    """Build the translation of a whole text.

    Args:
        source: The source text.
        pieces: Its segments and verbatim text.
        hypotheses: One hypothesis for each segment among `pieces`.
        orthography: Determines the digits of the output.
        options: Whether to compute the score and the alignment.
    """
    chunks: list[Chunk] = []
    remaining_hypotheses = iter(hypotheses)
    for piece in pieces:
        if isinstance(piece, VerbatimText):
            chunks.append((piece.text, None) if type(piece) is ApprovedText else piece)
            continue
        hypothesis = next(remaining_hypotheses)
        if options.alignments and hypothesis.text and hypothesis.attention is None:
            raise UserError(
                "--alignments is unavailable: the model has no attention and no lexicon. "
                "Run `fairseq-indic align` on its output."
            )
        hypothesis = hypothesis._replace(text=orthography.convert_digits(hypothesis.text))
        words = restore_placeholders(piece, hypothesis, orthography.language)
        if options.alignments:
            starts = piece.get_word_starts()
            for text, weights in words:
                chunks += [(text, starts[max(weights, key=weights.__getitem__)] if weights else None), (" ", None)]
            chunks.pop()
        else:
            chunks.append((" ".join([text for text, _ in words]), None))
    text = "".join([text for text, _ in chunks])
    return Translation(
        text,
        compute_mean_score(hypotheses) if options.scores else None,
        _compute_alignment(source, text, chunks) if options.alignments else None,
        min([hypothesis.confidence for hypothesis in hypotheses], default=1.0),
        sort_warnings(code for hypothesis in hypotheses for code in hypothesis.warnings),
        "memory" if not hypotheses and ApprovedText in map(type, pieces) else "model",
    )


def restore_placeholders(segment: Segment, hypothesis: Hypothesis, language: str = "en") -> list[AlignedWord]:
    """Return the words of `hypothesis` with each span of `segment` exactly once, and with its tags and punctuation.

    Args:
        segment: The masked source sentence.
        hypothesis: Its translation.
        language: The target language code, whose adpositions move with a format specifier that must be reordered.
    """
    source_words, target_words = segment.text.split(), hypothesis.text.split()
    has_content = PLACEHOLDER_PATTERN.sub("", hypothesis.text).strip(_TRAILING_PUNCTUATION + " ")
    if not has_content and not (target_words and segment.spans):
        target_words, hypothesis = source_words, Hypothesis(segment.text)  # copy the source rather than drop it
    attention = hypothesis.attention or _build_diagonal_attention(len(target_words), len(source_words))
    words = list(zip(target_words, attention, strict=True))
    if segment.spans or PLACEHOLDER_PATTERN.search(hypothesis.text):
        words = _repair_placeholders(_separate_placeholders(words, segment), source_words)
    if len(segment.spans) > 1:
        if _DASHES.isdisjoint(segment.text):  # an invented dash could turn two numbers into a range
            words = [word for word in words if word[0] not in _DASHES]
        words = _reorder_specifiers(words, segment, language)
    if segment.suffix.strip(CLOSING_PUNCTUATION + " "):
        words[-1] = _strip_final_punctuation(words), words[-1][1]
    if segment.elements:
        words = _insert_tags(words, segment)
    elif segment.spans:
        words = [(_substitute_spans(text, segment), weights) for text, weights in words]
    words[0] = segment.prefix + words[0][0], words[0][1]
    suffix = segment.suffix.removeprefix(".") if words[-1][0].endswith(".") else segment.suffix
    words[-1] = words[-1][0] + suffix, words[-1][1]
    return words


def _build_diagonal_attention(target_length: int, source_length: int) -> Attention:
    return [{(2 * position + 1) * source_length // (2 * target_length): 1.0} for position in range(target_length)]


def _separate_placeholders(words: list[AlignedWord], segment: Segment) -> list[AlignedWord]:
    """Split words so that no span is concatenated with its neighbor: 5 next to 6 must not become 56 or 5.6."""
    numbers = [PLACEHOLDERS[index] for index, span in enumerate(segment.spans) if span.kind in ("number", "quantity")]
    separated: list[AlignedWord] = []
    for text, weights in words:
        leading_text, *groups = _PREFIXED_PLACEHOLDER.split(text)
        parts = [leading_text]
        for placeholder, suffix in zip(groups[::2], groups[1::2], strict=True):
            if _PUNCTUATION_SUFFIX.fullmatch(suffix) or (placeholder[-1] in numbers and _CASE_SUFFIX.fullmatch(suffix)):
                parts.append(placeholder + suffix)
            else:
                parts += [placeholder, suffix]
        separated += [(part, weights) for part in parts if part]
    return separated


def _repair_placeholders(words: list[AlignedWord], source_words: list[str]) -> list[AlignedWord]:
    """Keep the copy of each placeholder that attends most to its source, and insert missing ones where that peaks."""
    source_indices = {
        placeholder: index
        for index, word in enumerate(source_words)
        for placeholder in PLACEHOLDER_PATTERN.findall(word)
    }
    best_positions: dict[str, int] = {}
    for position, (text, weights) in enumerate(words):
        for placeholder in PLACEHOLDER_PATTERN.findall(text):
            if (index := source_indices.get(placeholder)) is not None:
                best_position = best_positions.setdefault(placeholder, position)
                if weights.get(index, 0) > words[best_position][1].get(index, 0):
                    best_positions[placeholder] = position

    insertions: dict[int, list[AlignedWord]] = {}
    for placeholder, index in source_indices.items():
        if placeholder not in best_positions:
            position = max(range(len(words)), key=lambda position: words[position][1].get(index, 0.0))
            if not words[position][1].get(index):
                position = round(index * len(words) / max(len(source_words) - 1, 1))
            insertions.setdefault(position, []).append((placeholder, {index: 1.0}))

    repaired: list[AlignedWord] = []
    for position, (text, weights) in enumerate(words):
        repaired += insertions.get(position, [])
        if not (match := PLACEHOLDER_PATTERN.search(text)):
            repaired.append((text, weights))
        elif best_positions.get(match[0]) == position:
            repaired.append((text, {source_indices[match[0]]: 1.0}))
    if appended := insertions.get(len(words)):
        if repaired and (stripped := _strip_final_punctuation(repaired)) != repaired[-1][0]:  # move it to the end
            appended[-1] = appended[-1][0] + repaired[-1][0][len(stripped) :], appended[-1][1]
            repaired[-1] = stripped, repaired[-1][1]
        repaired += appended
    return repaired or [("", {})]


def _reorder_specifiers(words: list[AlignedWord], segment: Segment, language: str) -> list[AlignedWord]:
    """Put the sequential format specifiers in their source order, by moving the phrase around each."""
    ranks = {
        PLACEHOLDERS[index]: index
        for index, span in enumerate(segment.spans)
        if span.kind in ("variable", "code", "quantity") and _SEQUENTIAL_SPECIFIER.search(span.text)
    }
    anchors = [(ranks[character], i) for i, (text, _) in enumerate(words) for character in text if character in ranks]
    if anchors == sorted(anchors):
        return words
    last_word = _strip_final_punctuation(words)
    punctuation, words = words[-1][0][len(last_word) :], [*words[:-1], (last_word, words[-1][1])]
    is_adposition = [is_stop_word(text.rstrip(","), language) for text, _ in words]
    starts, end = [position for _, position in anchors], len(words)
    if language in _PREPOSITIONAL_LANGUAGES:
        starts = [start - (start > 0 and is_adposition[start - 1]) for start in starts]
    else:  # the verb stays last: the last phrase ends with its postposition, or else with the noun that it counts
        rank, end = anchors[-1][0], starts[-1] + 1
        end += end + 1 < len(words) and not is_adposition[end] and segment.spans[rank].text[-1] in "diu"
        while end + 1 < len(words) and is_adposition[end]:
            end += 1
    phrases = sorted(zip((rank for rank, _ in anchors), starts, [*starts[1:], end], strict=True))
    words[starts[0] : end] = [word for _, start, stop in phrases for word in words[start:stop]]
    words[-1] = words[-1][0] + punctuation, words[-1][1]
    return words


def _strip_final_punctuation(words: list[AlignedWord]) -> str:
    """Return the last word without its final punctuation, unless that ends an abbreviation."""
    last_word = words[-1][0]
    if ends_in_abbreviation(" ".join(text for text, _ in words[-2:])):
        return last_word
    return last_word.rstrip(TERMINATORS + ",;:") or last_word


def _substitute_spans(word: str, segment: Segment) -> str:
    return PLACEHOLDER_PATTERN.sub(lambda match: segment.spans[PLACEHOLDERS.index(match[0])].text, word)


def _insert_tags(words: list[AlignedWord], segment: Segment) -> list[AlignedWord]:
    target_ranges = _project_elements(segment.elements, [weights for _, weights in words])
    # Inner closing tags precede a word's trailing punctuation, and outer ones follow it.
    opening_tags, inner_tags, outer_tags = ([""] * len(words) for _ in range(3))
    empty_elements = ""
    for element, target_range in zip(segment.elements, target_ranges, strict=True):
        if not target_range:
            empty_elements += element.opening_tag + element.closing_tag
            continue
        first, last = target_range[0], target_range[-1]
        opening_tags[first] += element.opening_tag
        closing_tags = outer_tags if element.includes_punctuation and not inner_tags[last] else inner_tags
        closing_tags[last] = element.closing_tag + closing_tags[last]
    outer_tags[-1] += empty_elements
    tagged = []
    for (text, weights), opening, inner, outer in zip(words, opening_tags, inner_tags, outer_tags, strict=True):
        stripped = text.rstrip(TERMINATORS + ",;:،") or text
        tagged.append((opening + _substitute_spans(stripped, segment) + inner + text[len(stripped) :] + outer, weights))
    return tagged


def _project_elements(elements: Sequence[InlineElement], attention: Attention) -> list[range]:
    """Return, for each element, the range of target words that attends most to its content (maximum subarray).

    Outer elements come first, and the ranges nest as the elements do, so the markup stays well formed. A range is
    empty if no word is available for it. The search is local, so that the time is linear in the number of elements.
    """
    element_indices = [-1] * len(attention)  # the innermost element of each target word
    attending_ranges: dict[int, tuple[int, int]] = {}  # the first and last target word for each source word
    for position, row in enumerate(attention):
        for index in row:
            attending_ranges[index] = attending_ranges.get(index, (position,))[0], position
    target_ranges: list[range] = []
    for element_index, element in enumerate(elements):
        best_range, best_gain = range(0), -float("inf")
        positions = [position for index in element.word_indices for position in attending_ranges.get(index, ())]
        if element.word_indices and not positions:
            positions = [min(element.word_indices[0], len(attention))]
        start = max(min(positions, default=0) - _MAX_PROJECTION_DISTANCE, 0)
        end = min(max(positions) + _MAX_PROJECTION_DISTANCE, len(attention)) if positions else 0
        gain = 0.0
        for position, row in enumerate(attention[start:end], start):
            if element_indices[position] != element.parent_index:
                start, gain = position + 1, 0.0
                continue
            if gain <= 0:
                start, gain = position, 0.0
            inside = sum(weight for index, weight in row.items() if index in element.word_indices)
            outside = max((weight for index, weight in row.items() if index not in element.word_indices), default=0.0)
            gain += inside - outside
            if gain > best_gain:
                best_range, best_gain = range(start, position + 1), gain
        element_indices[best_range.start : best_range.stop] = [element_index] * len(best_range)
        target_ranges.append(best_range)
    return target_ranges


def _compute_alignment(source: str, target: str, chunks: list[Chunk]) -> tuple[tuple[int, int], ...]:
    source_starts, target_starts = ([match.start() for match in _WORD.finditer(text)] for text in (source, target))
    source_by_target: dict[int, int] = {}
    target_offset = 0
    for text, source_offset in chunks:
        if source_offset is not None:
            is_copied = source.startswith(text, source_offset)
            for match in _WORD.finditer(text):
                source_index = bisect_right(source_starts, source_offset + is_copied * match.start()) - 1
                target_index = bisect_right(target_starts, target_offset + match.start()) - 1
                source_by_target.setdefault(target_index, source_index)
        target_offset += len(text)
    return tuple(sorted((source_index, target_index) for target_index, source_index in source_by_target.items()))
