"""Scheduling one Translator call: pipelined windows of texts and a sentence cache."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import regex

from fairseq_indic.errors import UserError
from fairseq_indic.text.spans import PLACEHOLDERS
from fairseq_indic.translation.engines.base import Engine, Hypothesis, combine_nbest_lists
from fairseq_indic.translation.masking import Piece, Segment
from fairseq_indic.translation.repair import SegmentRepairer
from fairseq_indic.translation.restoration import assemble_translation
from fairseq_indic.translation.result import SentenceRange, Translation, sort_warnings
from fairseq_indic.translation.segmentation import Segmenter, TargetOrthography
from fairseq_indic.translation.sentence_ranges import locate_sentences, map_source_ranges
from fairseq_indic.translation.settings import TranslationOptions
from fairseq_indic.translation.verification.language import has_copied_sentence

FIRST_WINDOW_CHARACTERS = 1 << 9  # small, to minimize the latency of the first translation
WINDOW_CHARACTERS = 1 << 18  # large, so that there are many sentences of each length to batch
CACHE_CHARACTERS = 1 << 20  # in each of two cache generations

_NEEDS_RESTORATION = re.compile(rf"[\d{PLACEHOLDERS}]|^\W*$")

type CacheEntry = list[Hypothesis]  # a sentence's n-best list; empty until its window is decoded
type Request = tuple[str, CacheEntry]
type WindowResults = list[list[Translation]]  # for each text, best first


class TranslationScheduler:
    """Sends each distinct sentence to the engine once, as long as it stays in the cache."""

    def __init__(
        self,
        engine: Engine,
        segmenter: Segmenter,
        orthography: TargetOrthography,
        options: TranslationOptions,
        foreign_text: "regex.Pattern[str]",
        repairer: SegmentRepairer,
        transliterate: Callable[[Sequence[str]], list[str]] | None = None,
    ) -> None:
        self._foreign_text = foreign_text  # which the segmenter protects from the model
        self._repairer = repairer
        self._transliterate = transliterate  # converts romanized input to the model's script
        self._engine, self._segmenter, self._orthography, self._options = engine, segmenter, orthography, options
        # Combinations of n-best lists are ranked by score.
        self._engine_options = replace(options, scores=True) if options.n_best > 1 else options
        self._cache: dict[tuple[str, bool], CacheEntry] = {}
        self._previous_cache: dict[tuple[str, bool], CacheEntry] = {}
        self._cache_size = 0

    def translate_blocks(
        self, blocks: Iterable[Sequence[str]], first_window_characters: int = WINDOW_CHARACTERS
    ) -> Iterator[WindowResults]:
        """Yield results by window. While one window is decoded, the previous is assembled and the next segmented."""
        window_characters = first_window_characters
        for block in blocks:
            pending = None
            start = 0
            while start < len(block):
                end = _find_window_end(block, start, window_characters)
                next_pending = self.translate_window_async(block[start:end])
                if pending:
                    yield pending()
                pending, start = next_pending, end
                if window_characters < WINDOW_CHARACTERS:
                    yield pending()
                    pending, window_characters = None, WINDOW_CHARACTERS
            if pending:  # an interactive caller sends the next block only after receiving these results
                yield pending()

    def translate_window_async(self, texts: Sequence[str]) -> Callable[[], WindowResults]:
        """Start translating `texts` as one window, and return a function that waits for the results."""
        if self._cache_size > CACHE_CHARACTERS:
            self._previous_cache, self._cache, self._cache_size = self._cache, {}, 0
        original_texts = texts
        if self._transliterate:
            texts = self._transliterate(texts)
        documents = list(map(self._segmenter.split_text, texts))
        misses: dict[bool, list[Request]] = {False: [], True: []}  # keyed by whether attention is needed
        entries = [
            [self._get_entry(piece, misses) for piece in pieces if type(piece) is Segment] for pieces in documents
        ]
        pending_calls = []
        for needs_attention, requests in misses.items():
            if requests:
                options = replace(self._engine_options, alignments=needs_attention)
                pending_calls.append((requests, self._engine.translate_async([text for text, _ in requests], options)))

        def wait_for_results() -> WindowResults:
            strategy = self._segmenter.strategy
            for requests, pending in pending_calls:
                for (_, entry), hypotheses in zip(requests, pending(), strict=True):
                    if strategy.numeral_forms:
                        hypotheses = [item._replace(text=strategy.revert_numerals(item.text)) for item in hypotheses]
                    entry += hypotheses
            self._repairer.repair_documents(documents, entries, self._engine, self._engine_options)
            results = list(map(self._assemble_translations, texts, documents, entries))
            if self._options.sentences:
                for index, translations in enumerate(results):
                    sentences = self._locate_sentences(texts[index], documents[index], entries[index])
                    if self._transliterate:
                        sentences = tuple(map_source_ranges(sentences, texts[index], original_texts[index]))
                    translations[0] = replace(translations[0], sentences=sentences)
            return results

        return wait_for_results

    def _get_entry(self, segment: Segment, misses: dict[bool, list[Request]]) -> CacheEntry:
        """Return the cache entry of `segment`. A new entry is also appended to `misses`."""
        needs_attention = self._options.alignments or bool(segment.elements)
        text, strategy = segment.text, self._segmenter.strategy
        if strategy.numeral_forms:
            text = strategy.select_numerals(text, segment.spans)
        key = text, needs_attention
        entry = self._cache.get(key)
        if entry is None:
            entry = self._previous_cache.get(key)
            if entry is None:
                entry = []
                misses[needs_attention].append((text, entry))
            if not self._options.sample:  # each occurrence of a sentence is sampled independently
                self._cache[key] = entry
                self._cache_size += (len(segment.text) + 20) * self._options.n_best * (20 if needs_attention else 1)
        return entry

    def _locate_sentences(self, text: str, pieces: list[Piece], entries: list[CacheEntry]) -> tuple[SentenceRange, ...]:
        remaining_entries = iter(entries)

        def assemble_part(source: str, part: list[Piece]) -> Translation:
            part_entries = [next(remaining_entries) for piece in part if type(piece) is Segment]
            return self._assemble_translations(source, part, part_entries)[0]

        return locate_sentences(text, pieces, assemble_part, self._segmenter.find_terms)

    def _assemble_translations(self, text: str, pieces: list[Piece], entries: list[CacheEntry]) -> list[Translation]:
        options = self._options
        if (
            options.n_best == 1
            and not options.alignments
            and len(pieces) == 1 == len(entries)
            and pieces[0].text is text
        ):
            best = entries[0][0]
            if not _NEEDS_RESTORATION.search(best.text):
                score = best.score if options.scores else None
                return [Translation(best.text, score, None, best.confidence, best.warnings)]
        translations = [
            assemble_translation(text, pieces, hypotheses, self._orthography, options)
            for hypotheses in combine_nbest_lists(entries, options)
        ]
        if has_copied_sentence(text, pieces, self._foreign_text):
            translations = list(map(_mark_untranslated, translations))
        if options.sample:
            return translations
        unique: dict[str, Translation] = {}
        for translation in translations:
            unique.setdefault(translation.text, translation)
        return list(unique.values())


def _mark_untranslated(translation: Translation) -> Translation:
    warnings = sort_warnings([*translation.warnings, "low-confidence", "untranslated"])
    return replace(translation, confidence=0.0, warnings=warnings)


def _find_window_end(texts: Sequence[str], start: int, remaining_characters: int) -> int:
    for index in range(start, len(texts)):
        if not isinstance(texts[index], str):
            raise UserError(f"Each item of `texts` must be a string, but one is {texts[index]!r}.")
        remaining_characters -= len(texts[index]) + 1
        if remaining_characters <= 0:
            return index + 1
    return len(texts)
