"""Segmentation with a translation memory: stored texts, lines and sentences never reach the engine."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from fairseq_indic.pipeline.text_pipeline import PlaceholderStrategy
from fairseq_indic.text.sentences import find_sentence_ranges
from fairseq_indic.text.spans import PLACEHOLDERS, Span
from fairseq_indic.translation.engines.base import Hypothesis
from fairseq_indic.translation.masking import ApprovedText, MaskedLine, Piece, Range, Segment, VerbatimText
from fairseq_indic.translation.restoration import restore_placeholders
from fairseq_indic.translation.segmentation import Segmenter, SourceScriptPatterns, TargetOrthography
from fairseq_indic.translation.settings import TranslationOptions

if TYPE_CHECKING:
    from fairseq_indic.translation.memory import MemoryIndex

type Aligner = Callable[[str, list[Hypothesis]], list[Hypothesis]]  # adds attention on the words of a sentence


class MemorySegmenter(Segmenter):
    """Looks up each whole text, then each line, then each sentence, so that the longest stored unit is used.

    Args:
        memory: The pairs of this direction.
        align: Positions the inline tags of a sentence that is stored without them. None positions them by offset.
    """

    def __init__(
        self,
        patterns: SourceScriptPatterns,
        placeholder_strategy: PlaceholderStrategy,
        orthography: TargetOrthography,
        options: TranslationOptions,
        memory: "MemoryIndex",
        align: Aligner | None,
    ) -> None:
        super().__init__(patterns, placeholder_strategy, orthography, options)
        self._memory, self._align = memory, align
        self._last_miss = ""  # a text is usually also its only line and sentence

    def split_text(self, text: str) -> list[Piece]:
        return self._match_text(text, 0) or super().split_text(text)

    def _split_line(self, text: str, offset: int, icu_spans: list[Span]) -> list[Piece]:
        if icu_spans:
            return super()._split_line(text, offset, icu_spans)
        if pieces := self._match_text(text, offset):
            return pieces
        position = 0
        if "(" in text and "<" not in text:  # the base class may split a sentence at its parentheses
            for start, end in find_sentence_ranges(text):
                if "(" in text[start:end] and (approved := self._match_text(text[start:end], offset + start)):
                    pieces += [*super()._split_line(text[position:start], offset + position, []), *approved]
                    position = end
        return pieces + super()._split_line(text[position:], offset + position, [])

    def _build_segment(self, line: MaskedLine, sentence_range: Range, tag_range: Range) -> Piece:
        piece = super()._build_segment(line, sentence_range, tag_range)
        translation = self._find_translation(text := line.text[slice(*tag_range)])
        if not translation and isinstance(piece, Segment) and piece.elements:  # it may be stored without its tags
            segment = line.build_segment(sentence_range, tag_range)
            for element in segment.elements:
                text = text.replace(element.opening_tag, "", 1).replace(element.closing_tag, "", 1)
            if translation := self._find_translation(text):
                translation = self._insert_tags(translation, segment)
        return ApprovedText(translation, piece.start) if translation else piece

    def _match_text(self, text: str, offset: int) -> list[Piece]:
        """Return the approved translation between the outer white space of `text`, or no pieces."""
        if not (translation := self._find_translation(stripped := text.strip())):
            return []
        start = len(text) - len(text.lstrip())
        end = start + len(stripped)
        pieces = (
            VerbatimText(text[:start], offset),
            ApprovedText(translation, offset + start),
            VerbatimText(text[end:], offset + end),
        )
        return [piece for piece in pieces if piece.text]

    def _find_translation(self, text: str) -> str | None:
        if text == self._last_miss:
            return None
        if not (translation := self._memory.find_translation(text)):
            self._last_miss = text
        return translation

    def _insert_tags(self, translation: str, segment: Segment) -> str:
        hypothesis = Hypothesis(translation)
        if self._align:
            span_words = {
                ord(PLACEHOLDERS[index]): "".join(span.text.split()) for index, span in enumerate(segment.spans)
            }
            [hypothesis] = self._align(segment.text.translate(span_words), [hypothesis])
        words = restore_placeholders(Segment(segment.text, 0, elements=segment.elements), hypothesis)
        return " ".join(word for word, _ in words)
