"""The API's handlers for translation, detection, summarization and search."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, Request
from starlette.exceptions import HTTPException

from fairseq_indic.detection.detector import detect
from fairseq_indic.documents.html import HtmlFragment
from fairseq_indic.errors import UserError
from fairseq_indic.languages import UNDETERMINED, check_native_target, find_input_tag, find_language
from fairseq_indic.summarization.summarizer import detect_document_language, summarize
from fairseq_indic.translation.settings import GenerationOptions
from fairseq_indic.web import schemas
from fairseq_indic.web.dispatch import MULTIPART
from fairseq_indic.web.downloads import DownloadStore, build_download_url
from fairseq_indic.web.files import FileTranslation
from fairseq_indic.web.language_runs import check_language_served, rank_languages
from fairseq_indic.web.routing import DirectionRouter, build_direction_error
from fairseq_indic.web.scheduling import BatchFunction, DynamicBatcher, LongRequestExecutor, RequestTimeSlicer
from fairseq_indic.web.settings import ServerSettings
from fairseq_indic.web.texts import AUTO, TextResult, TextTranslator

_MAX_SHORT_REQUEST_CHARACTERS = 500  # over all texts of a request
_TRANSLATOR_CACHE_SIZE = 1024
_PROGRESS_SECONDS = 0.25
_NO_INDEX_MESSAGE = "This server has no index. Start it with --index INDEX."


@dataclass(frozen=True)
class _LanguageCheck:
    """A BatchFunction that raises UserError for a text that is not in one of `served_tags`."""

    served_tags: tuple[str, ...]
    is_html: bool

    def __call__(self, texts: list[str]) -> list[None]:
        for text in texts:
            check_language_served(HtmlFragment(text).get_plain_text() if self.is_html else text, self.served_tags)
        return [None] * len(texts)


class ApiService:
    """The POST handlers. Their names are the paths, and their docstrings are published in /openapi.json."""

    def __init__(
        self,
        router: DirectionRouter,
        index: Path | str | None,
        settings: ServerSettings,
        device: str,
        threads: int | None,
    ) -> None:
        self.router, self._settings = router, settings
        self.downloads = DownloadStore(settings.max_download_bytes, settings.download_seconds)
        self._batcher = DynamicBatcher(threads or os.process_cpu_count() or 1)
        self._long_requests = LongRequestExecutor((settings.max_queue + 1) // 2, self._batcher)
        self._search_executor = ThreadPoolExecutor(2, "searches")
        self._get_translator = lru_cache(_TRANSLATOR_CACHE_SIZE)(self._build_translator)
        self.searcher = None
        self._documents = None
        if index is not None:
            from fairseq_indic.retrieval.lookup import DocumentLookup  # these require the `search` extra
            from fairseq_indic.retrieval.search import Searcher

            translators = [self.router.get_translator(*direction) for direction in self.router.pivots]
            self.searcher = Searcher.load(index, translators, device)
            self._documents = DocumentLookup(Path(index), self.searcher.language)
        # Warm up, so that the first request does not pay for lazy loading.
        for model in router.models:
            self.router.get_translator(*model.directions[0]).engine.translate_async(["a"], GenerationOptions())()
        detect(["a", "क", "ক", "ک"])

    async def translate(self, request: schemas.TranslateRequest) -> schemas.Translated:
        """Translate a text, or a list of texts, keeping its lines, numbers and addresses."""
        texts = [request.q] if isinstance(request.q, str) else request.q
        is_html = request.format == "html"
        if is_html and request.segments:
            raise UserError("Invalid request: segments requires the format `text`.")
        translator = self._get_translator(
            request.source, request.target, request.alternatives, is_html, request.segments
        )
        if translator.source == AUTO:
            await self._run_one(_LanguageCheck(self.router.input_tags, is_html), "\n".join(texts))
        results = await self._translate_texts(translator, texts)
        selector = slice(None) if isinstance(request.q, list) else 0
        response: schemas.Translated = {
            "translatedText": [result.text for result in results][selector],
            "confidence": [round(result.confidence, 4) for result in results][selector],
            "warnings": [list(result.warnings) for result in results][selector],
            "origin": [result.origin for result in results][selector],
        }
        if translator.source == AUTO:
            response["detectedLanguage"] = [schemas.format_detection(result.detection) for result in results][selector]
        if request.alternatives:
            response["alternatives"] = [list(result.alternatives) for result in results][selector]
        if request.segments:
            response["segments"] = [list(result.segments) for result in results][selector]
        return response

    async def translate_file(
        self, request: Annotated[schemas.TranslateFileRequest, Body(media_type=MULTIPART)], connection: Request
    ) -> schemas.TranslatedFile:
        """Translate a document, keeping its format, and return an address from which to download it."""
        translator = self._get_translator(request.source, request.target, 0, False, request.segments)
        translation = FileTranslation(translator, request, self._settings.max_body_bytes)
        self.downloads.reclaim_space(len(request.file.data))  # so that a full store fails before the translation

        async def translate_and_store() -> schemas.TranslatedFile:
            data, report = await self._long_requests.run(translation.run)
            token = self.downloads.add(translation.output_name, data)
            return {"translatedFileUrl": build_download_url(connection, token, translation.output_name), **report}

        if request.progress:
            return _stream_progress(translate_and_store, translation)  # type: ignore[return-value]
        return await translate_and_store()

    async def detect(self, request: schemas.DetectRequest) -> list[schemas.DetectedLanguage]:
        """List the candidate languages of a text, most probable first, whether or not a model for them is loaded."""
        return list(map(schemas.format_detection, await self._run_one(rank_languages, request.q)))

    async def summarize(self, request: schemas.SummarizeRequest) -> schemas.Summarized:
        """Extract a document's main sentences and keywords, and translate them if there is a target."""
        if request.source != AUTO:
            source = find_language(request.source).code
        elif (source := await self._run_one(_detect_document_languages, request.q)) == UNDETERMINED and request.target:
            raise UserError("The document's language can't be detected. Set the source language to translate it.")
        target = find_language(request.target or source).code
        translator = self.router.get_translator(source, target) if target != source else None

        def build_summary(slicer: RequestTimeSlicer) -> schemas.Summarized:
            sliced_translator = translator.with_time_slicing(slicer) if translator else None
            summary = summarize(request.q, source, request.sentences, request.keywords, sliced_translator)
            response = schemas.Summarized(language=source, sentences=summary.sentences, keywords=summary.keywords)
            if translator:
                response["translatedSentences"] = summary.translated_sentences or []
                response["translatedKeywords"] = summary.translated_keywords or []
            return response

        return await self._long_requests.run(build_summary)

    async def search(self, request: schemas.SearchRequest) -> schemas.SearchResults:
        """Search the index, in its language or one that a model translates into it. 404 without an index."""
        if self.searcher is None:
            raise HTTPException(404, _NO_INDEX_MESSAGE)
        language = None if request.source == AUTO else find_language(request.source).code
        results = await asyncio.wrap_future(
            self._search_executor.submit(self.searcher.search, request.q, top=request.top, language=language)
        )
        hits: list[schemas.Hit] = [
            {
                "id": hit.id,
                "title": hit.title,
                "score": hit.score,
                "snippet": hit.snippet,
                "highlights": list(hit.highlights),
                "translatedSnippet": hit.translated_snippet,
            }
            for hit in results.hits
        ]
        return {"queryLanguage": results.query_language, "translatedQuery": results.translated_query, "hits": hits}

    async def document(self, request: schemas.DocumentRequest) -> schemas.IndexedDocument:
        """Return the whole text of a search hit. 404 for an unknown id, or without an index."""
        if self._documents is None:
            raise HTTPException(404, _NO_INDEX_MESSAGE)
        record = await asyncio.wrap_future(self._search_executor.submit(self._documents.find_document, request.id))
        if record is None:
            raise HTTPException(404, "The index has no document with that id.")
        return {"id": record.id, "title": record.title, "text": record.text, "language": self._documents.language}

    def _build_translator(
        self, source: str, target: str, alternative_count: int, is_html: bool, has_segments: bool
    ) -> TextTranslator:
        """Return the TextTranslator for a request's fields. Raise UserError if its languages are not served."""
        check_native_target(target)
        target = find_language(target).code
        if source == AUTO:
            if target not in self.router.languages:
                raise build_direction_error(None, target)
        elif not self.router.can_convert(source := find_input_tag(source), target):
            raise build_direction_error(source, target)
        return TextTranslator(self.router, source, target, alternative_count, is_html, has_segments)

    async def _run_one[Result](self, function: BatchFunction[Result], text: str) -> Result:
        if _is_short_request([text]):
            return await self._batcher.submit(function, text)
        return await self._long_requests.run(lambda _: function([text])[0])

    async def _translate_texts(self, translator: TextTranslator, texts: list[str]) -> list[TextResult]:
        if not _is_short_request(texts):
            return await self._long_requests.run(lambda slicer: replace(translator, slicer=slicer)(texts))
        futures = [self._batcher.submit(translator, text) for text in texts]
        return [await futures[0]] if len(futures) == 1 else await asyncio.gather(*futures)


async def _stream_progress(
    run: Callable[[], Coroutine[Any, Any, object]], translation: FileTranslation
) -> AsyncIterator[object]:
    """Call the coroutine function `run`, and yield the progress of `translation` at intervals, and then the result."""
    task = asyncio.create_task(run())
    try:
        await asyncio.sleep(0)
        if task.done() and getattr(task.exception(), "status_code", None) == 429:  # before the stream starts
            task.result()
        while True:
            yield {"completed": translation.completed_count, "total": translation.total_count}
            await asyncio.wait([task], timeout=_PROGRESS_SECONDS)
            if task.done():
                break
        yield task.result()
    finally:
        task.cancel()


def _detect_document_languages(texts: list[str]) -> list[str]:
    return list(map(detect_document_language, texts))


def _is_short_request(texts: list[str]) -> bool:
    return sum(map(len, texts)) + 10 * len(texts) <= _MAX_SHORT_REQUEST_CHARACTERS
