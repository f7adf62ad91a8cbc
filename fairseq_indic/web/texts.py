"""Translating the texts of requests: plain or HTML, in a given language or in detected ones, with their sentences."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from fairseq_indic.detection.detector import Detection
from fairseq_indic.documents.html import HtmlFragment
from fairseq_indic.languages import ROMANIZED_SUFFIX, UNDETERMINED, find_language
from fairseq_indic.text.scripts import OTHER_SCRIPT, get_script
from fairseq_indic.text.sentences import find_sentence_ranges
from fairseq_indic.translation.engines.base import TimeSlicer
from fairseq_indic.translation.result import Origin, SentenceRange, Translation, WarningCode, sort_warnings
from fairseq_indic.translation.sentence_ranges import map_source_ranges
from fairseq_indic.transliteration.transliterator import load_transliterator
from fairseq_indic.web import schemas
from fairseq_indic.web.language_runs import (
    NO_LANGUAGE,
    LanguageRun,
    build_unserved_error,
    find_language_runs,
    rank_run_languages,
)
from fairseq_indic.web.routing import DirectionRouter, build_direction_error

AUTO = "auto"
_UNTRANSLATED: tuple[WarningCode, ...] = ("low-confidence", "untranslated")


class TextResult(NamedTuple):
    """The result for one text. Its confidence, warnings and origin summarize its sentences, as in `Translation`."""

    text: str
    confidence: float = 1.0
    warnings: tuple[WarningCode, ...] = ()
    origin: Origin = "model"
    alternatives: Sequence[str] = ()
    segments: Sequence[schemas.Segment] = ()
    detection: Detection = NO_LANGUAGE


@dataclass(frozen=True, eq=False)
class TextTranslator:
    """A BatchFunction. Requests with equal options use one instance, and so share batches.

    Attributes:
        router: The models.
        source: A language tag that `router` can convert into `target`, or AUTO.
        target: A language code.
        alternative_count: The maximum number of alternatives for each text.
        is_html: Whether the texts are HTML.
        has_segments: Whether to describe each sentence.
        slicer: Schedules the decoding of a long request.
    """

    router: DirectionRouter
    source: str
    target: str
    alternative_count: int = 0
    is_html: bool = False
    has_segments: bool = False
    slicer: TimeSlicer | None = None

    def __call__(self, texts: list[str]) -> list[TextResult]:
        if self.is_html:
            return self._translate_pages(texts)
        if self.source != AUTO:
            return self._convert_texts(texts, self.source)
        runs = [document[0] for document in self.find_runs([[text] for text in texts])]
        detections = list(map(self.select_language, runs))
        results = self.translate_runs(texts, runs)
        return [result._replace(detection=detection) for result, detection in zip(results, detections, strict=True)]

    def find_runs(self, documents: Sequence[Sequence[str]]) -> list[list[list[LanguageRun]]]:
        """Return the runs of each text of each document. With a given source language, a text is one run."""
        if self.source == AUTO:
            return find_language_runs(documents, self.router.input_tags)
        return [[[LanguageRun(text, Detection(self.source, 1.0))] for text in texts] for texts in documents]

    def select_language(self, runs: Sequence[LanguageRun]) -> Detection:
        """Return the main language to translate `runs` from, or else the target. Raise UserError if it is unserved."""
        if not (detections := rank_run_languages(runs)):
            return NO_LANGUAGE
        if (dominant := detections[0].language) == UNDETERMINED:
            raise build_unserved_error(dominant)
        if not self.router.can_convert(dominant, self.target):
            raise build_direction_error(dominant, self.target)
        convertible = [item for item in detections if self.router.can_convert(item.language, self.target)]
        return next((item for item in convertible if item.language != self.target), detections[0])

    def translate_runs(self, texts: Sequence[str], runs: Sequence[Sequence[LanguageRun]]) -> list[TextResult]:
        """Translate each of `texts` from its `runs`, in one batch for each language."""
        sources = defaultdict(list)
        for text_runs in runs:
            for run in text_runs:
                sources[run.detection.language].append(run.text)
        results = {language: iter(self._convert_texts(group, language)) for language, group in sources.items()}
        return [
            _join_runs(text_runs, [next(results[run.detection.language]) for run in text_runs])
            if text_runs
            else TextResult(text)
            for text, text_runs in zip(texts, runs, strict=True)
        ]

    def _convert_texts(self, texts: list[str], source: str) -> list[TextResult]:
        if not self.router.can_convert(source, self.target):
            return [self._build_plain_result(text, text, source) for text in texts]
        if source.removesuffix(ROMANIZED_SUFFIX) == self.target:
            outputs = texts if source == self.target else load_transliterator(source, self.target).transliterate(texts)
            return [self._build_plain_result(*pair, source) for pair in zip(texts, outputs, strict=True)]
        translator = self.router.get_translator(source, self.target)
        if self.slicer:
            translator = translator.with_time_slicing(self.slicer)
        translations = translator.translate_with_details(texts, sentences=self.has_segments)
        results = [_build_result(translation, source) for translation in translations]
        if not self.alternative_count or self.is_html:
            return results
        # A separate search, because the wider beam could change the best translation.
        n_best_lists = translator.alternatives(texts, n_best=self.alternative_count + 1, confidence=False)
        return [
            best._replace(
                alternatives=[item.text for item in n_best if item.text != best.text][: self.alternative_count]
            )
            for best, n_best in zip(results, n_best_lists, strict=True)
        ]

    def _build_plain_result(self, text: str, output: str, source: str) -> TextResult:
        """Return the result for an `output` that is a copy or a transliteration of `text`."""

        def assess_part(part: str) -> tuple[float, tuple[WarningCode, ...]]:
            is_untranslated = not is_convertible or (self.source == AUTO and _has_foreign_script(part, self.target))
            return (0.0, _UNTRANSLATED) if is_untranslated else (1.0, ())

        is_convertible = self.router.can_convert(source, self.target)
        ranges = find_sentence_ranges(output) if self.has_segments else []
        sentences = [
            SentenceRange((start, end), (start, end), *assess_part(output[start:end]), "model", ())
            for start, end in ranges
            if any(map(str.isalpha, output[start:end]))
        ]
        if is_transliterated := source == self.target + ROMANIZED_SUFFIX and bool(sentences):
            sentences = map_source_ranges(sentences, output, text)
        origin: schemas.SegmentOrigin = "transliteration" if is_transliterated else "source"
        segments = [_format_segment(sentence, source, origin) for sentence in sentences]
        return TextResult(output, *assess_part(output), segments=segments)

    def _translate_pages(self, pages: list[str]) -> list[TextResult]:
        """Translate the segments of all HTML `pages` in one batch. A page gets the warnings of all of its segments."""
        fragments = list(map(HtmlFragment, pages))
        segments = [[item for passage in fragment.passages for item in passage.segments] for fragment in fragments]
        runs = self.find_runs([[segment.source for segment in page_segments] for page_segments in segments])
        detections = [self.select_language([run for text_runs in page for run in text_runs]) for page in runs]
        sources = [segment.source for page_segments in segments for segment in page_segments]
        remaining = iter(self.translate_runs(sources, [text_runs for page in runs for text_runs in page]))
        results = []
        for fragment, page_segments, detection in zip(fragments, segments, detections, strict=True):
            parts = list(islice(remaining, len(page_segments)))
            for segment, part in zip(page_segments, parts, strict=True):
                segment.set_translation(Translation(part.text))
            results.append(_summarize_parts(fragment.render(), parts)._replace(detection=detection))
        return results


def _has_foreign_script(text: str, language: str) -> bool:
    """Return whether `text` has letters of an Indian script that `language` doesn't use, as code-mixed text does."""
    scripts = find_language(language).scripts
    return bool(scripts) and not set(map(get_script, set(text))) <= {*scripts, "Latn", OTHER_SCRIPT, None}


def _build_result(translation: Translation, language: str) -> TextResult:
    segments = [_format_segment(sentence, language, sentence.origin) for sentence in translation.sentences or ()]
    return TextResult(translation.text, translation.confidence, translation.warnings, translation.origin, (), segments)


def _format_segment(sentence: SentenceRange, language: str, origin: schemas.SegmentOrigin) -> schemas.Segment:
    segment: schemas.Segment = {
        "source": sentence.source,
        "target": sentence.target,
        "language": language,
        "confidence": round(sentence.confidence, 4),
        "warnings": list(sentence.warnings),
        "origin": origin,
        "terms": [{"source": term.source, "target": term.target} for term in sentence.terms],
    }
    if sentence.native_source is not None:
        segment["nativeSource"] = sentence.native_source
    return segment


def _summarize_parts(text: str, parts: Sequence[TextResult]) -> TextResult:
    confidence = min((part.confidence for part in parts), default=1.0)
    origin: Origin = "memory" if {part.origin for part in parts} == {"memory"} else "model"
    return TextResult(text, confidence, sort_warnings(code for part in parts for code in part.warnings), origin)


def _join_runs(runs: Sequence[LanguageRun], parts: Sequence[TextResult]) -> TextResult:
    """Concatenate the results of the `runs` of one text. Alternatives are combined by rank."""
    if len(parts) == 1:
        return parts[0]
    source_offset = target_offset = 0
    for run, part in zip(runs, parts, strict=True):
        _shift_offsets(part.segments, source_offset, target_offset)
        source_offset, target_offset = source_offset + len(run.text), target_offset + len(part.text)
    alternatives = [
        "".join(part.alternatives[rank] if rank < len(part.alternatives) else part.text for part in parts)
        for rank in range(max(len(part.alternatives) for part in parts))
    ]
    result = _summarize_parts("".join(part.text for part in parts), parts)
    return result._replace(alternatives=alternatives, segments=[item for part in parts for item in part.segments])


def _shift_offsets(segments: Iterable[schemas.Segment], source_offset: int, target_offset: int) -> None:
    for segment in segments:
        for item in (segment, *segment["terms"]):
            item["source"] = item["source"][0] + source_offset, item["source"][1] + source_offset
            item["target"] = item["target"][0] + target_offset, item["target"][1] + target_offset
