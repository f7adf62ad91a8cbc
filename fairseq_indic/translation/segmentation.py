"""Splitting a text into segments for the engine and verbatim text, given the source scripts and target orthography."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import regex

from fairseq_indic.languages import find_language
from fairseq_indic.pipeline.text_pipeline import PlaceholderStrategy, SourceTextProfile
from fairseq_indic.text.icu import find_icu_spans, has_icu_argument, hoist_icu_arguments
from fairseq_indic.text.normalization import STANDARD_SPELLINGS
from fairseq_indic.text.scripts import BRAHMIC_BLOCK_STARTS, OTHER_SCRIPT, get_script
from fairseq_indic.text.sentences import CLOSING_PUNCTUATION, TERMINATORS, ends_in_abbreviation, normalize_dandas
from fairseq_indic.text.spans import NATIVE_RUPEE_PATTERN, VISARGAS, Span, add_pattern_spans, find_spans
from fairseq_indic.text.word_cache import MAX_WORD_LENGTH
from fairseq_indic.translation.brackets import extract_brackets, find_mark_pairs
from fairseq_indic.translation.masking import (
    SYMBOL_MASK,
    MaskedLine,
    Piece,
    Range,
    Segment,
    VerbatimText,
    edit_segment,
    mask_spans,
)
from fairseq_indic.translation.settings import TranslationOptions

_ZERO_BY_SCRIPT = {script: chr(start + 0x66) for script, start in BRAHMIC_BLOCK_STARTS.items()}
_ZERO_BY_SCRIPT |= {"Arab": "۰", "Mtei": "꯰", "Olck": "᱐"}
_FULL_STOP_BY_SCRIPT = {"Arab": "۔", "Beng": "।", "Deva": "।", "Guru": "।", "Mtei": "꯫", "Olck": "᱾", "Orya": "।"}
_ASCII_FULL_STOP_LANGUAGES = ("mr", "kok", "sd")
_DIGIT = re.compile(r"\d")
_FULL_STOP = re.compile(r"(?<!\.)\.(?!\.)|[।॥۔᱾᱿꯫]+")  # not part of an ellipsis

_OTHER_LINE_BREAK = re.compile("\r(?!\n)|[\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")  # some programs split lines at these
_LETTER = regex.compile(r"\p{L}")
_OPENING_PUNCTUATION = re.compile(r"[\"'“‘«(\[\s]*")
_SINGLE_TERMINATORS = frozenset(TERMINATORS)
_NATIVE_STOP = re.compile(r"(?<![।॥۔])[।۔᱾꯫؟](?=\W*$)")
_SPACE_BEFORE_PUNCTUATION = re.compile(rf"(?<![{TERMINATORS} ]) ++(?=[{TERMINATORS},;:])")
_NATIVE_RUPEE = re.compile(NATIVE_RUPEE_PATTERN)
_VISARGA_TO_COLON = str.maketrans(dict.fromkeys(VISARGAS, ":"))
# Invisible characters that would split a word or a span. A joiner is spelling only beside an Indic letter or an emoji.
_INVISIBLE = re.compile(
    r"(?<=\S)[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]{1,8}+(?=\S)"
    r"|(?<=[!-~\d])[\u200c\u200d]++(?=[!-~\d])"
)
# Not the joiner of a legacy letter, which normalization composes.
_LEGACY_LETTERS = "|".join(variant for variant in STANDARD_SPELLINGS if variant.endswith("\u200d"))
_JOINER = re.compile(rf"[\u200c\u200d](?<!{_LEGACY_LETTERS})")
_OPTIONAL_JOINER_LANGUAGES = ("doi", "en", "gu", "hi", "mai", "pa", "sa", "ta")  # where joiners change only the glyph
_MIN_SCRIPT_LETTERS = 20  # distinct letters in the training text, for a script to count as supported


def detect_target_script(language: str, symbols: Sequence[str]) -> str | None:
    """Return the first script of `language` that over a fifth of `symbols` have. They may include source symbols."""
    counts = Counter(filter(None, (get_script(symbol[-1]) for symbol in symbols)))
    return next((script for script in find_language(language).scripts if 5 * counts[script] > counts.total()), None)


@dataclass(frozen=True)
class TargetOrthography:
    """The digits and sentence-final punctuation of the target language."""

    zero: str  # the script's digit zero
    full_stop: str
    question_mark: str
    native_digits: bool
    language: str
    script: str

    @classmethod
    def from_language(cls, language: str, script: str | None = None, native_digits: bool = False) -> Self:
        """Build the orthography of `language` in `script`, which defaults to its primary script."""
        script = script or next(iter(find_language(language).scripts), "Latn")
        full_stop = "." if language in _ASCII_FULL_STOP_LANGUAGES else _FULL_STOP_BY_SCRIPT.get(script, ".")
        question_mark = "؟" if script == "Arab" else "?"
        return cls(_ZERO_BY_SCRIPT.get(script, "0"), full_stop, question_mark, native_digits, language, script)

    def convert_number(self, text: str) -> str:
        """Convert the digits of a number span, a visarga typed for its colon, and a rupee sign of another script."""
        if (match := _NATIVE_RUPEE.search(text)) and get_script(match[0][0]) != self.script:
            text = text.replace(match[0], "Rs. ")
        return self.convert_digits(text).translate(_VISARGA_TO_COLON)

    def convert_digits(self, text: str) -> str:
        """Convert the digits of other scripts to ASCII or, with `native_digits`, all digits to the target script."""
        return _DIGIT.sub(self._convert_digit, text)

    def convert_punctuation(self, text: str) -> str:
        """Convert the full stops and question marks in `text` to those of the target."""
        return _FULL_STOP.sub(self.full_stop, text).replace("؟", "?").replace("?", self.question_mark)

    def _convert_digit(self, match: re.Match[str]) -> str:
        value = unicodedata.decimal(match[0])
        native_digit = chr(ord(self.zero) + value)
        return native_digit if self.native_digits or match[0] == native_digit else str(value)


class SourceScriptPatterns:
    """Patterns for the scripts that a model supports, compiled once from the `profile` of its training text.

    Attributes:
        plain_text: Matches text that needs no segmentation: only supported words, spaces and commas.
        foreign_text: Matches a run of words in unsupported scripts, or with letters that the model cannot read.
        removes_joiners: Whether zero-width joiners would only make a known word unknown to the model.
    """

    def __init__(self, language: str, profile: SourceTextProfile) -> None:
        self.profile = profile
        letter_counts = Counter(map(get_script, profile.characters))
        supported_scripts = {
            script for script, count in letter_counts.items() if script and count >= _MIN_SCRIPT_LETTERS
        }
        language_scripts = find_language(language).scripts
        primary_scripts = [script for script in language_scripts if letter_counts[script]] or language_scripts
        letter = r"\p{L}"
        if primary_scripts and OTHER_SCRIPT not in supported_scripts:
            letter = "".join(rf"\p{{Script={script}}}" for script in sorted({*primary_scripts, *supported_scripts}))
        unknown = profile.unknown_letters
        known = rf"[[{letter}\p{{Inherited}}]--[{unknown}]]" if unknown else rf"[{letter}\p{{Inherited}}]"
        has_joiners = not profile.characters or "\u200c" in profile.characters or "\u200d" in profile.characters
        self.removes_joiners = language in _OPTIONAL_JOINER_LANGUAGES or not has_joiners
        joiners = "" if self.removes_joiners else r"\u200c\u200d"
        word = rf"[{known}&&[\p{{L}}\p{{M}}{joiners}]]{{1,{MAX_WORD_LENGTH // 3}}}+"
        word = rf"{word}(?:['-]{word})?+"
        self.plain_text = regex.compile(rf"(?V1)(?=\p{{L}}){word}(?:,? {word})*+")
        foreign_word = rf"[\p{{L}}--[{letter}\p{{Common}}]][[\p{{L}}--[{letter}]]\p{{M}}\u200c\u200d]*+"
        if unknown:
            known_run = rf"[[\p{{L}}\p{{M}}]--[{unknown}]]*+"
            foreign_word = rf"(?:{foreign_word}|(?<![\p{{L}}\p{{M}}]){known_run}[{unknown}][\p{{L}}\p{{M}}]*+)"
        self.foreign_text = regex.compile(rf"(?V1){foreign_word}(?:[ '’-]{foreign_word})*+")


class Segmenter:
    """Splits the texts of one Translator call. The languages in `options` are the codes of its direction."""

    def __init__(
        self,
        patterns: SourceScriptPatterns,
        placeholder_strategy: PlaceholderStrategy,
        orthography: TargetOrthography,
        options: TranslationOptions,
    ) -> None:
        self._patterns, self._profile, self.strategy = patterns, patterns.profile, placeholder_strategy
        self._orthography, self._options = orthography, options
        direction = options.source_language or "", options.target_language or ""
        self._terms = options.glossary.get_index(direction) if options.glossary else None

    def split_text(self, text: str) -> list[Piece]:
        """Return consecutive pieces that cover `text`."""
        if self._options.glossary is None and (match := self._patterns.plain_text.match(text)):
            if not (rest := text[match.end() :]):
                return [Segment(text, 0)]
            if rest in _SINGLE_TERMINATORS:
                if self._profile.has_final_punctuation:
                    return [Segment(text, 0)]
                return [Segment(match[0], 0, suffix=self._orthography.convert_punctuation(rest))]
        text, source_offsets = _rewrite_text(_OTHER_LINE_BREAK.sub(" ", text))
        icu_spans = find_icu_spans(text) if has_icu_argument(text) else []
        pieces: list[Piece] = []
        offset = 0
        for line in text.split("\n"):
            if offset:
                pieces.append(VerbatimText("\n", offset - 1))
            line_spans = icu_spans and _clip_spans(icu_spans, line, offset)
            pieces += self._split_line(normalize_dandas(line), offset, line_spans)
            offset += len(line) + 1
        return [_map_offsets(piece, source_offsets) for piece in pieces] if source_offsets else pieces

    def find_terms(self, line: str) -> list[Span]:
        """Return the glossary terms of `line`, each with its translation as its text."""
        return [span for span in self._find_protected_spans(line, []) if span.kind == "term"] if self._terms else []

    def _split_line(self, text: str, offset: int, icu_spans: list[Span]) -> list[Piece]:
        line = MaskedLine(text, offset, self._find_protected_spans(text, icu_spans), len(self.strategy.surface_forms))
        pieces: list[Piece] = []
        position, previous_end = 0, -1
        # A model that has seen no brackets translates a parenthesis better alone.
        splits_parentheses = self._options.split_sentences and not self._profile.has_final_punctuation
        for sentence_range in line.find_sentences(
            self._options.split_sentences, not self._profile.has_capitals, splits_parentheses
        ):
            start, end = line.extend_to_tag_pairs(*sentence_range)
            segment = self._build_segment(line, sentence_range, (start, end))
            if start == previous_end and text[start - 1] in TERMINATORS:  # no space follows the previous sentence
                pieces.append(VerbatimText(" ", offset + start))
            if _LETTER.search(segment.text):
                pieces += [*line.build_verbatim_pieces(position, start), segment]
                position = previous_end = end
            elif stop := _NATIVE_STOP.search(line.masked_text, max(sentence_range[0], end - 4), end):
                converted_stop = VerbatimText(self._orthography.convert_punctuation(stop[0]), offset + stop.start())
                pieces += [*line.build_verbatim_pieces(position, stop.start()), converted_stop]
                position = previous_end = stop.end()
        return pieces + line.build_verbatim_pieces(position, len(text))

    def _find_protected_spans(self, line: str, icu_spans: list[Span]) -> list[Span]:
        if icu_spans:
            line = mask_spans(line, ((span, " ") for span in icu_spans))
        spans = find_spans(line)
        if "&" in self._profile.characters:  # the model has seen it as a word
            spans = [span for span in spans if span.text != "&"]
        if self._terms:
            spans = self._terms.add_term_spans(spans, line)
        if self._patterns.foreign_text.search(line):
            spans = add_pattern_spans(spans, line, self._patterns.foreign_text)
        spans = [
            span._replace(text=self._orthography.convert_number(span.text)) if span.kind == "number" else span
            for span in spans
            if span.kind not in self.strategy.unmasked_kinds
        ]
        if icu_spans:  # no other span may contain one
            starts = [span.start for span in icu_spans]
            spans = [span for span in spans if bisect_left(starts, span.start) == bisect_left(starts, span.end)]
            return sorted(spans + icu_spans)
        return spans

    def _build_segment(self, line: MaskedLine, sentence_range: Range, tag_range: Range) -> Piece:
        if self._profile.has_final_punctuation:
            segment = line.build_segment(sentence_range, tag_range)
        else:
            segment = self._build_unpunctuated_segment(line, sentence_range, tag_range)
        if self._patterns.removes_joiners and (joiners := [(*m.span(), "") for m in _JOINER.finditer(segment.text)]):
            return edit_segment(segment, joiners)[0]
        return segment

    def _build_unpunctuated_segment(self, line: MaskedLine, sentence_range: Range, tag_range: Range) -> Segment:
        """Move the outer punctuation into the segment's prefix and suffix, and inner brackets into its elements."""
        start, end = sentence_range
        masked_text = line.masked_text[start:end]
        leading = _OPENING_PUNCTUATION.match(masked_text)[0]  # type: ignore[index]
        body = masked_text[len(leading) :].rstrip(TERMINATORS + CLOSING_PUNCTUATION + ",;: " + SYMBOL_MASK)
        next_character = masked_text[len(leading) + len(body) :][:1]
        if (next_character == "." and ends_in_abbreviation(body + ".")) or (next_character in "'’" and not leading):
            body += next_character
        body_start, body_end = len(leading), len(leading) + len(body)
        for opening, closing in find_mark_pairs(masked_text):  # inner pairs first
            if opening is None or closing is None:
                continue
            if (body_start <= opening < body_end) != (body_start <= closing < body_end):  # keep the pair together
                body_start, body_end = min(body_start, opening), max(body_end, closing + 1)
        prefix = line.strip_tags(start, start + body_start, str)
        suffix = line.strip_tags(start + body_end, end, self._convert_suffix)
        segment = line.build_segment((start + body_start, start + body_end), tag_range)
        segment = extract_brackets(segment, self._orthography.convert_punctuation)
        return segment._replace(prefix=prefix.lstrip(), suffix=suffix.rstrip())

    def _convert_suffix(self, text: str) -> str:
        return self._orthography.convert_punctuation(_SPACE_BEFORE_PUNCTUATION.sub("", text))


def _rewrite_text(text: str) -> tuple[str, list[int]]:
    """Delete invisible characters inside words, and hoist ICU arguments.

    Returns:
        The new text, and the offset in `text` of each of its characters, or no offsets if nothing can have changed.
    """
    deleted = set() if text.isascii() else {i for match in _INVISIBLE.finditer(text) for i in range(*match.span())}
    if not deleted and not has_icu_argument(text):
        return text, []
    kept_offsets = [offset for offset in range(len(text)) if offset not in deleted]
    offsets, start = [], 0
    for line in "".join(map(text.__getitem__, kept_offsets)).split("\n"):
        offsets += [kept_offsets[start + index] for index in hoist_icu_arguments(line)]
        offsets += kept_offsets[start + len(line) : start + len(line) + 1]
        start += len(line) + 1
    return "".join(map(text.__getitem__, offsets)), offsets


def _map_offsets(piece: Piece, source_offsets: list[int]) -> Piece:
    if isinstance(piece, VerbatimText):
        return piece._replace(start=source_offsets[piece.start])
    word_starts = [source_offsets[start] for start in piece.get_word_starts()]
    return piece._replace(start=source_offsets[piece.start], word_starts=word_starts)


def _clip_spans(spans: list[Span], line: str, offset: int) -> list[Span]:
    """Return the parts of the sorted `spans` of a text that are in `line`, which starts at `offset`."""
    first = bisect_right(spans, offset, key=lambda span: span.end)
    last = bisect_left(spans, offset + len(line), key=lambda span: span.start)
    ranges = ((max(span.start - offset, 0), min(span.end - offset, len(line)), span.kind) for span in spans[first:last])
    return [Span(start, end, kind, line[start:end]) for start, end, kind in ranges if start < end]
