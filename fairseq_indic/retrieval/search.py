"""`Searcher`: ranks the documents of an INDEX for a query in any language."""

# `--help` imports this module for SearchSettings.
__lazy_modules__ = [
    "fairseq_indic.detection.detector",
    "fairseq_indic.languages",
    "fairseq_indic.retrieval.dense",
    "fairseq_indic.retrieval.index_format",
    "fairseq_indic.retrieval.inverted_index",
    "fairseq_indic.retrieval.query",
    "fairseq_indic.retrieval.snippets",
    "fairseq_indic.text.normalization",
    "fairseq_indic.text.scripts",
    "fairseq_indic.text.terms",
    "fairseq_indic.translation.translator",
    "numpy",
]

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from fairseq_indic.detection.detector import detect
from fairseq_indic.errors import UserError
from fairseq_indic.languages import UNDETERMINED, Direction, find_language, format_directions
from fairseq_indic.retrieval.dense import DenseIndex
from fairseq_indic.retrieval.index_format import INDEX_FORMAT, StringTable, build_corruption_error
from fairseq_indic.retrieval.inverted_index import InvertedIndex, QueryWord
from fairseq_indic.retrieval.query import QueryExpander, TermLexicon
from fairseq_indic.retrieval.snippets import SnippetExtractor
from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.scripts import get_script
from fairseq_indic.text.terms import extract_words
from fairseq_indic.translation.translator import Translator, TranslatorOrPath, load_translator

logger = logging.getLogger(__name__)

MAX_QUERY_CHARACTERS = 10_000
TRANSLATED_DOCUMENT_WEIGHT = 0.25  # of a match in a document's translation, if a model also translates the query
BM25_SCALE = 2.0  # scales BM25 / sqrt(query length) to the range of the dense z-scores
_MIN_POSITIVE_SCORE = 1e-30
_QUERY_BATCH_SIZE = 256  # queries translated and encoded together

_get_cached_script = lru_cache(4096)(lambda character: get_script(character))  # the lambda keeps the import lazy

type Models = TranslatorOrPath | Sequence[TranslatorOrPath] | None


@dataclass(frozen=True)
class SearchSettings:
    """The components of the score. All are enabled by default; disable one for an ablation."""

    n_best: int = 4  # number of translations of the whole query; 0 disables them
    lexicon: bool = True
    sounds: bool = True  # phonetic matching
    dense_weight: float = 0.5  # interpolation weight of the dense score, if the index has vectors; 0 skips loading them

    def __post_init__(self) -> None:
        if not 0 <= self.n_best <= 50:
            raise UserError(f"--n-best must be in [0, 50], but is {self.n_best}.")
        if not 0 <= self.dense_weight <= 1:
            raise UserError(f"--dense-weight must be in [0, 1], but is {self.dense_weight}.")


@dataclass(frozen=True)
class Hit:
    id: str
    title: str
    score: float
    snippet: str = ""
    highlights: tuple[tuple[int, int], ...] = ()  # the start and end of each matching word in `snippet`
    translated_snippet: str | None = None  # in the query's language, if a model or the index provides it


@dataclass(frozen=True)
class Alternatives:
    word: str  # a query word; empty if it occurs only in the query's translations
    weights: dict[str, float]  # by matching document word, in descending order; empty if nothing matches


@dataclass(frozen=True)
class Results:
    query_language: str
    translated_query: str  # the top alternative of each word, or the query itself if no word changed
    alternatives: list[Alternatives]
    hits: list[Hit]


class Searcher:
    """Searches one INDEX. Thread-safe. Create it with `load`."""

    def __init__(self, directory: Path, model: Models, settings: SearchSettings, device: str) -> None:
        manifest = INDEX_FORMAT.read_manifest(directory)
        try:
            (self.language, *translated_languages), has_vectors = manifest["languages"], manifest["dense"]
        except (KeyError, ValueError, TypeError) as error:
            raise build_corruption_error(directory / INDEX_FORMAT.manifest_name) from error
        self._settings, self._ids = settings, StringTable(directory, "ids")
        self._index = InvertedIndex(directory, self.language)
        self._translated_indexes = {code: InvertedIndex(directory, code) for code in translated_languages}
        self._translators = _load_translators(model, self.language, device)
        self._dense_index = DenseIndex(directory / "dense", device) if has_vectors and settings.dense_weight else None
        # A query in any other language is matched only phonetically.
        self.query_languages = sorted({*manifest["languages"], *(code for pair in self._translators for code in pair)})
        self._exclusive_script = _find_exclusive_script(self.language, {*self.query_languages, "en"})
        self._get_expander = cache(self._build_expander)

    @classmethod
    def load(cls, index: Path | str, model: Models = None, device: str = "cpu", **settings: Any) -> Self:
        """Open an INDEX.

        Args:
            index: The INDEX directory.
            model: One or more MODEL directories or `Translator`s, into or out of the documents' language.
            device: The device for the translation models and the dense encoder.
            **settings: Fields of `SearchSettings`.
        """
        return cls(Path(index), model, SearchSettings(**settings), device)

    def __len__(self) -> int:
        return len(self._ids)

    def search(self, query: str, top: int = 10, language: str | None = None, snippets: bool = True) -> Results:
        """Rank the documents for one query.

        Args:
            query: The query text.
            top: The maximum number of hits.
            language: The query's language. Detected if None.
            snippets: Whether to extract a snippet for each hit, which takes longer than the ranking.
        """
        return next(self.search_all([query], top, language, snippets))

    def search_all(
        self, queries: Sequence[str], top: int = 10, language: str | None = None, snippets: bool = True
    ) -> Iterator[Results]:
        """Yield the results of `search` for each query. Faster, because queries are translated in batches.

        Args:
            queries: The query texts.
            top: The maximum number of hits per query.
            language: The queries' language. Detected for each query if None.
            snippets: Whether to extract a snippet for each hit.
        """
        if isinstance(queries, str):
            raise UserError("queries must be a list of strings, but is one string. For one query, use search().")
        if top < 1:
            raise UserError(f"top must be at least 1, but is {top}.")
        if (max_length := max(map(len, queries), default=0)) > MAX_QUERY_CHARACTERS:
            raise UserError(f"A query has {max_length:,} characters. Shorten it to {MAX_QUERY_CHARACTERS:,} or fewer.")
        for start in range(0, len(queries), _QUERY_BATCH_SIZE):
            batch = list(map(normalize, queries[start : start + _QUERY_BATCH_SIZE]))
            languages = [find_language(language).code] * len(batch) if language else self._detect_languages(batch)
            vectors = self._dense_index.encode_queries(batch) if self._dense_index else [None] * len(batch)
            for arguments in zip(batch, languages, self._translate_queries(batch, languages), vectors, strict=True):
                yield self._run_query(*arguments, top, snippets)

    def _detect_languages(self, queries: list[str]) -> list[str]:
        """Detect among `query_languages` and English, then among all languages, then assume the documents'."""
        if self._exclusive_script and {*map(_get_cached_script, "".join(queries))} <= {self._exclusive_script, None}:
            return [self.language] * len(queries)
        codes = [detection.language for detection in detect(queries, {*self.query_languages, "en"})]
        for index, query in enumerate(queries):
            if codes[index] == UNDETERMINED:
                codes[index] = detect([query])[0].language
        return [self.language if code == UNDETERMINED else code for code in codes]

    def _translate_queries(self, queries: list[str], languages: list[str]) -> list[list[str]]:
        """Return each query's n-best translations, which are empty if no model has its direction."""
        translations: list[list[str]] = [[] for _ in queries]
        indices_by_language = defaultdict(list)
        for index, language in enumerate(languages):
            if self._settings.n_best and (language, self.language) in self._translators:
                indices_by_language[language].append(index)
        for language, indices in indices_by_language.items():
            translator = self._translators[language, self.language]
            n_best_lists = translator.alternatives([queries[index] for index in indices], n_best=self._settings.n_best)
            for index, hypotheses in zip(indices, n_best_lists, strict=True):
                translations[index] = [hypothesis.text for hypothesis in hypotheses]
        return translations

    def _build_expander(self, language: str) -> QueryExpander:
        lexicon = None
        if self._settings.lexicon:
            forward, backward = map(self._translators.get, [(language, self.language), (self.language, language)])
            lexicon = (forward and forward.lexicon) or (backward and backward.lexicon and backward.lexicon.reverse)
        if language not in self.query_languages and not self._dense_index:
            names = find_language(language).name, find_language(self.language).name
            logger.warning("Without a --model between %s and %s, words are matched only phonetically.", *names)
        term_lexicon = TermLexicon(lexicon, language, self.language) if lexicon else None
        return QueryExpander(self._index, language, term_lexicon, self._settings.sounds)

    def _expand_query(self, query: str, language: str, translations: list[str]) -> list[QueryWord]:
        """In a mixed-script query, the words outside the documents' script determine the language to translate from."""
        if language == self.language and len(self.query_languages) > 1:
            foreign_text = " ".join(word for word in extract_words(query) if not self._index.is_native_script(word))
            language = self._detect_languages([foreign_text])[0] if foreign_text else language
        return self._get_expander(language).expand_query(query, translations)

    def _run_query(
        self, query: str, language: str, translations: list[str], vector: np.ndarray | None, top: int, snippets: bool
    ) -> Results:
        index, dense_index = self._index, self._dense_index
        query_words = self._expand_query(query, language, translations)
        scores = index.score_documents(query_words)
        translated_index, direct_words = self._translated_indexes.get(language), []
        if translated_index:
            direct_words = QueryExpander(translated_index, language, None, self._settings.sounds).expand_query(query)
            has_model = any(language in direction for direction in self._translators)
            scores += (TRANSLATED_DOCUMENT_WEIGHT if has_model else 1) * translated_index.score_documents(direct_words)
        min_score = _MIN_POSITIVE_SCORE
        if dense_index and vector is not None and query:
            weight, word_count = self._settings.dense_weight, sum(bool(word.word) for word in query_words) or 1
            scores = (1 - weight) * BM25_SCALE * scores / word_count**0.5 + weight * dense_index.score_documents(vector)
            min_score = -np.inf
        ranking = _select_top_documents(scores, min_score, top)

        hits = [Hit(self._ids[document], index.titles[document], float(scores[document])) for document in ranking]
        if snippets:
            extractor = SnippetExtractor.from_query(index, query_words)
            for rank, document in enumerate(ranking):
                start = dense_index.find_passage_start(vector, document) if dense_index and vector is not None else 0
                text, highlights = extractor.extract_snippet(index.texts[document], start)
                hits[rank] = replace(hits[rank], snippet=text, highlights=highlights)
            if translated_index:
                extractor = SnippetExtractor.from_query(translated_index, direct_words)
                texts = [extractor.extract_snippet(translated_index.texts[document]).text for document in ranking]
                hits = _add_translated_snippets(hits, texts)
            elif translator := self._translators.get((self.language, language)):
                hits = _add_translated_snippets(hits, translator.translate([hit.snippet.strip("… ") for hit in hits]))
        alternatives = [Alternatives(word.word, index.get_display_weights(word)) for word in query_words]
        top_matches = {item.word: next(iter(item.weights), item.word) for item in alternatives if item.word}
        is_unchanged = language == self.language and all(word == match for word, match in top_matches.items())
        return Results(language, query if is_unchanged else " ".join(top_matches.values()), alternatives, hits)


def _find_exclusive_script(language: str, candidates: set[str]) -> str | None:
    """Return the primary script of `language` if none of the other `candidates` uses it."""
    other_scripts = {script for code in candidates - {language} for script in find_language(code).scripts}
    return next((script for script in find_language(language).scripts[:1] if script not in other_scripts), None)


def _load_translators(models: Models, language: str, device: str) -> dict[Direction, Translator]:
    """Return a translator for each direction into or out of `language`. The first of `models` takes precedence.

    A model with no such direction is an error, unless it is a loaded `Translator` in a list, which may have other uses.
    """
    translators: dict[Direction, Translator] = {}
    for model in [] if models is None else [models] if isinstance(models, Translator | Path | str) else models:
        translator = load_translator(model, device)
        directions = [direction for direction in translator.directions if direction.count(language) == 1]
        if not directions and (model is models or model is not translator):
            name = find_language(language).name
            raise UserError(
                f"The documents are in {name}, but the model translates {format_directions(translator.directions)}. "
                f"Specify a --model into or out of {name}."
            )
        translators |= {pair: translator.between(*pair) for pair in directions if pair not in translators}
    return translators


def _select_top_documents(scores: np.ndarray, min_score: float, top: int) -> list[int]:
    """Return the `top` documents that score at least `min_score`, by descending score. Ties keep document order."""
    # The maxima of disjoint groups give a lower bound for the last hit's score, without partitioning all scores.
    group_count = max(1024, 4 * top)
    if len(scores) >= group_count:
        maxima = scores[: len(scores) // group_count * group_count].reshape(-1, group_count).max(axis=0)
        min_score = max(min_score, np.partition(maxima, -top)[-top])
    candidates = np.flatnonzero(scores >= min_score)
    return list(map(int, candidates[np.argsort(-scores[candidates], kind="stable")[:top]]))


def _add_translated_snippets(hits: list[Hit], texts: list[str]) -> list[Hit]:
    return [replace(hit, translated_snippet=text) for hit, text in zip(hits, texts, strict=True)]
