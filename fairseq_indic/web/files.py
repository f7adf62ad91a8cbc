"""Translating an uploaded document: its format and language, progress, corrections, and a report of its segments."""

import re
from collections import Counter
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import PureWindowsPath

from starlette.exceptions import HTTPException

from fairseq_indic.documents.api import parse_bytes
from fairseq_indic.documents.base import Document
from fairseq_indic.documents.registry import FORMATS
from fairseq_indic.documents.settings import DocumentSettings
from fairseq_indic.errors import UserError
from fairseq_indic.io.archives import open_archive
from fairseq_indic.io.files import split_into_blocks
from fairseq_indic.languages import ROMANIZED_SUFFIX, find_language
from fairseq_indic.translation.result import Translation
from fairseq_indic.web import schemas
from fairseq_indic.web.dispatch import ApiError
from fairseq_indic.web.language_runs import NO_LANGUAGE, LanguageRun, check_language_served
from fairseq_indic.web.routing import build_direction_error
from fairseq_indic.web.scheduling import RequestTimeSlicer
from fairseq_indic.web.texts import AUTO, TextResult, TextTranslator

FILE_SUFFIXES = list(dict.fromkeys(suffix for entry in FORMATS.values() for suffix in entry.suffixes))

_MAX_EXPANSION = 25  # of an archive's content, relative to the limit on a request body
_MAX_STEM_LENGTH = 100
_MIN_BLOCK_CHARACTERS, _MAX_BLOCK_CHARACTERS = 2_000, 100_000  # between two updates of the progress
_PROGRESS_STEP_COUNT = 20
_COMMAND_LINE_OPTION = re.compile(r"--(column|encoding|format)\b")


class FileTranslation:
    """One request to /translate_file. Another thread may read its progress while it runs.

    Args:
        translator: Has the request's languages.
        request: The file and its options.
        max_body_bytes: The server's limit on a request.

    Attributes:
        output_name: The name of the translated file.
        completed_count: The number of distinct segments that are translated.
        total_count: The number of distinct segments, or None until the file is parsed.
    """

    def __init__(self, translator: TextTranslator, request: schemas.TranslateFileRequest, max_body_bytes: int) -> None:
        self._translator, self._request = translator, request
        self._max_content_bytes = _MAX_EXPANSION * max_body_bytes
        path = PureWindowsPath("".join(filter(str.isprintable, request.file.name)))  # it has both separators
        self._name, suffix = path.name or "The file", path.suffix.lower()
        if suffix not in FILE_SUFFIXES and not request.format:
            raise UserError(f"{self._name} is not in a supported format. Send one of {', '.join(FILE_SUFFIXES)}.")
        if request.format not in (None, *FORMATS):
            raise UserError(f"Invalid request: format must be one of {', '.join(FORMATS)}.")
        self._settings = DocumentSettings(request.format, tuple(request.column), request.encoding)
        output_suffix = ".po" if suffix == ".pot" else path.suffix[:_MAX_STEM_LENGTH]
        self.output_name = f"{path.stem[:_MAX_STEM_LENGTH] or 'file'}.{translator.target}{output_suffix}"
        self.completed_count = 0
        self.total_count: int | None = None
        self._detection = NO_LANGUAGE

    def run(self, slicer: RequestTimeSlicer) -> tuple[bytes, schemas.FileReport]:
        """Return the translated file and its report. An error in the file is status 400."""
        try:
            self._check_expansion()
            document, runs = self._parse_detected() if self._translator.source == AUTO else self._parse_given()
            results = self._translate_segments(runs, slicer)
            for passage in document.passages:
                for segment in passage.segments:
                    text, confidence, warnings, origin, *_ = results[segment.source]
                    segment.set_translation(Translation(text, None, None, confidence, warnings, origin))
            return document.render(), self._build_report(runs, results)
        except UserError as error:  # its advice is for the command line
            message = str(error).replace("add --no-language-check", "set check_language to false")
            message = _COMMAND_LINE_OPTION.sub(r"the field `\1`", message.replace("add -s", "set the source to"))
            raise HTTPException(400, message) from None

    def _check_expansion(self) -> None:
        if (data := self._request.file.data).startswith(b"PK\x03\x04"):
            with open_archive(data, self._name) as archive:
                if sum(member.file_size for member in archive.infolist()) > self._max_content_bytes:
                    limit = f"{self._max_content_bytes:,}"
                    raise HTTPException(413, f"{self._name} expands to more than {limit} bytes. Split it.")

    def _parse(self, source: str) -> tuple[Document, list[str]]:
        """Return the document as one in the language `source`, and its distinct segments."""
        model = self._translator.router.get_translator(source, self._translator.target)
        document = parse_bytes(model, self._request.file.data, self._name, self._settings)
        sources = (segment.source for passage in document.passages for segment in passage.segments)
        return document, list(dict.fromkeys(sources))

    def _find_runs(self, sources: list[str]) -> dict[str, list[LanguageRun]]:
        return dict(zip(sources, self._translator.find_runs([sources])[0], strict=True))

    def _parse_given(self) -> tuple[Document, dict[str, list[LanguageRun]]]:
        translator = self._translator
        if translator.source.removesuffix(ROMANIZED_SUFFIX) == translator.target:
            raise UserError(f"The source and the target are both {find_language(translator.target).name}.")
        document, sources = self._parse(translator.source)
        if sources and self._request.check_language:
            translator.router.get_translator(translator.source, translator.target).check_source_language(sources)
        return document, self._find_runs(sources)

    def _parse_detected(self) -> tuple[Document, dict[str, list[LanguageRun]]]:
        """Try each source language, because it selects a table's column, and must match what a file declares."""
        router, target = self._translator.router, self._translator.target
        errors = []
        for language in router.get_sources(target):
            try:
                document, sources = self._parse(language)
            except UserError as error:
                errors.append(error)
                continue
            if self._request.check_language:
                check_language_served("\n".join(sources), router.input_tags)
            runs = self._find_runs(sources)
            self._detection = self._translator.select_language([run for group in runs.values() for run in group])
            if self._detection.language == target:
                fields = {"detectedLanguage": schemas.format_detection(self._detection)}
                raise ApiError(400, f"{self._name} is already in {find_language(target).name}.", fields)
            if (detected := self._detection.language) != language and (detected, target) in router.pivots:
                document, sources = self._parse(detected)
                runs = self._find_runs(sources)
            return document, runs
        raise errors[0] if errors else build_direction_error(None, target)

    def _translate_segments(
        self, runs: dict[str, list[LanguageRun]], slicer: RequestTimeSlicer
    ) -> dict[str, TextResult]:
        translator, corrections = replace(self._translator, slicer=slicer), dict(self._request.corrections)
        results = {source: TextResult(corrections[source], origin="memory") for source in runs if source in corrections}
        self.completed_count, self.total_count = len(results), len(runs)
        sources = [source for source in runs if source not in results]
        step = sum(map(len, sources)) // _PROGRESS_STEP_COUNT
        for block in split_into_blocks(sources, min(max(step, _MIN_BLOCK_CHARACTERS), _MAX_BLOCK_CHARACTERS)):
            if slicer.cancelled.is_set():
                raise CancelledError
            results.update(
                zip(block, translator.translate_runs(block, [runs[source] for source in block]), strict=True)
            )
            self.completed_count = len(results)
        return results

    def _build_report(self, runs: dict[str, list[LanguageRun]], results: dict[str, TextResult]) -> schemas.FileReport:
        report: schemas.FileReport = {
            "fileName": self.output_name,
            "segmentCount": len(results),
            "doubtfulCount": sum(bool(result.warnings) for result in results.values()),
        }
        if self._translator.source == AUTO:
            report["detectedLanguage"] = schemas.format_detection(self._detection)
        if self._request.segments:
            report["segments"] = [self._format_segment(source, runs[source], results[source]) for source in runs]
        return report

    def _format_segment(self, source: str, runs: list[LanguageRun], result: TextResult) -> schemas.FileSegment:
        """Summarize the sentences of a segment. Its language is that of most of the text that was not copied."""
        lengths = Counter[str]()
        for text, (language, _) in runs:
            lengths[language] += len(text) * (language != self._translator.target)
        origins = {sentence["origin"] for sentence in result.segments}
        segment: schemas.FileSegment = {
            "source": source,
            "target": result.text,
            "language": max(lengths, key=lengths.__getitem__, default=NO_LANGUAGE.language),
            "confidence": round(result.confidence, 4),
            "warnings": list(result.warnings),
            "origin": origins.pop() if len(origins) == 1 else result.origin,
            "terms": [term for sentence in result.segments for term in sentence["terms"]],
        }
        if romanized := [sentence for sentence in result.segments if "nativeSource" in sentence]:
            segment["nativeSource"] = source
            for sentence in reversed(romanized):
                (start, end), text = sentence["source"], segment["nativeSource"]
                segment["nativeSource"] = text[:start] + sentence["nativeSource"] + text[end:]
        return segment
