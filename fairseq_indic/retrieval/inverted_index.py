"""The inverted index of the documents in one language: texts, terms, BM25 postings and a phonetic index.

An INDEX has one for the original documents, and a second if their translations are indexed.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from fairseq_indic.errors import UserError
from fairseq_indic.extras import require_extra
from fairseq_indic.languages import find_language
from fairseq_indic.retrieval.index_format import StringTable, StringTableWriter, open_array, save_arrays
from fairseq_indic.retrieval.phonetics import PhoneticIndex, write_phonetic_index
from fairseq_indic.text.scripts import find_dominant_script, get_script
from fairseq_indic.text.terms import WORD_PATTERN, stem_word
from fairseq_indic.text.word_cache import WordCache

BM25_K1, BM25_B = 1.2, 0.75


@dataclass(frozen=True)
class QueryWord:
    """A query word, expanded to weighted alternatives among the terms of an index."""

    word: str  # as written in the query; empty if it occurs only in the query's translations
    term_weights: dict[int, float]  # by term id, in descending order of weight
    spellings: dict[int, str]  # by term id: display forms that override the index's
    weight: float = 1.0


class InvertedIndexWriter:
    """Writes the subdirectory `language` of an INDEX."""

    def __init__(self, index_directory: Path, language: str) -> None:
        self._directory, self._language = index_directory / language, language
        self._titles, self._texts = (StringTableWriter(self._directory, name) for name in ("titles", "texts"))
        self._term_ids: dict[str, int] = {}  # in order of first occurrence
        self._spellings: list[str] = []  # by term id: the first word with that term
        self._term_by_word: dict[str, str] = {}
        self._chunk_cache = WordCache(self._encode_chunk, capacity=2_000_000)
        self._documents: list[list[int]] = []

    def add_documents(self, titles: Sequence[str], texts: Sequence[str]) -> None:
        """Add a block of documents, whose `titles` and `texts` are already normalized."""
        self._titles.extend(titles)
        self._texts.extend(texts)
        for title, text in zip(titles, texts, strict=True):
            chunks = f"{title} {text}".split()
            self._documents.append(list(chain.from_iterable(map(self._chunk_cache.__getitem__, chunks))))

    def _encode_chunk(self, chunk: str) -> tuple[int, ...]:
        """Return the term ids of the words in a whitespace-delimited `chunk`, adding new terms."""
        term_ids = []
        for word in (match[1] for match in WORD_PATTERN.finditer(chunk)):
            if (term := self._term_by_word.get(word)) is None:
                term = self._term_by_word[word] = stem_word(word, self._language)
                if term not in self._term_ids:
                    self._term_ids[term] = len(self._term_ids)
                    self._spellings.append(word)
            if term:
                term_ids.append(self._term_ids[term])
        return tuple(term_ids)

    def find_dominant_script(self) -> str | None:
        """Return the most frequent script among the distinct words."""
        return find_dominant_script(word[0] for word in self._term_by_word)

    def close(self) -> None:
        """Write the remaining files. A stored term id is the term's index in sorted order."""
        if not any(self._documents):
            raise UserError("The documents have no words to index. Check that they contain text.")
        self._chunk_cache.clear()
        terms = sorted(self._term_ids)
        order = [self._term_ids[term] for term in terms]
        self._titles.close()
        self._texts.close()
        StringTableWriter(self._directory, "terms").extend(terms).close()
        StringTableWriter(self._directory, "spellings").extend(map(self._spellings.__getitem__, order)).close()
        _write_postings(self._directory / "postings", self._documents, np.array(order))
        self._documents.clear()
        stored_ids = {term: index for index, term in enumerate(terms)}
        word_terms = {word: (term, stored_ids[term]) for word, term in self._term_by_word.items() if term}
        write_phonetic_index(self._directory / "sounds", word_terms)


def _write_postings(directory: Path, documents: Sequence[list[int]], order: np.ndarray) -> None:
    """Write the BM25 weights of `documents` (lists of term ids) as a CSC matrix whose column n is term `order[n]`."""
    with require_extra("search"):
        import bm25s
        from scipy.sparse import csc_array

    scorer = bm25s.BM25(k1=BM25_K1, b=BM25_B, method="lucene", csc_backend="scipy", auto_compile=False)
    arrays = scorer.build_index_from_ids(list(range(len(order))), documents, show_progress=False)
    matrix = csc_array((arrays["data"], arrays["indices"], arrays["indptr"]), (len(documents), len(order)))[:, order]
    save_arrays(directory, weights=matrix.data, documents=matrix.indices.astype(np.int32), starts=matrix.indptr)


class InvertedIndex:
    """Reads the subdirectory `language` of an INDEX."""

    def __init__(self, index_directory: Path, language: str) -> None:
        directory = index_directory / language
        self.language = language
        self.titles, self.texts, self.terms, self._spellings = (
            StringTable(directory, name) for name in ("titles", "texts", "terms", "spellings")
        )
        self._posting_weights, self._posting_documents, self._posting_offsets = (
            open_array(directory / "postings", name) for name in ("weights", "documents", "starts")
        )
        self.phonetic_index = PhoneticIndex(directory / "sounds")
        self._document_count = len(self.texts)
        self._scripts = find_language(language).scripts

    def is_native_script(self, word: str) -> bool:
        """Return whether `word` is a number, or is in a script of the documents' language."""
        return not self._scripts or get_script(word[0]) in (None, *self._scripts)

    def find_term_id(self, term: str) -> int | None:
        """Return the id of `term`, or None if no document contains it."""
        index = bisect_left(self.terms, term)
        return index if term and index < len(self.terms) and self.terms[index] == term else None

    def compute_idf(self, term_weights: Mapping[int, float]) -> float:
        """Return the IDF of a word whose document frequency is the weighted sum of its terms' frequencies."""
        offsets = self._posting_offsets
        frequency = sum(weight * int(offsets[i + 1] - offsets[i]) for i, weight in term_weights.items())
        frequency = min(max(frequency, 1), self._document_count)
        return float(np.log1p((self._document_count - frequency + 0.5) / (frequency + 0.5)))

    def score_word(self, term_weights: Mapping[int, float]) -> np.ndarray:
        """Return each document's BM25 score for a word whose term frequency is the weighted sum over `term_weights`.

        This is the probabilistic structured query of Darwish and Oard (2003). A stored weight is idf * x / (1 + x),
        where x is the length-normalized term frequency, so x can be recovered and summed.
        """
        frequencies = np.zeros(self._document_count, np.float32)
        for term_id, weight in term_weights.items():
            postings = self._get_postings(term_id)
            saturated = self._posting_weights[postings] / self.compute_idf({term_id: 1})
            frequencies[self._posting_documents[postings]] += weight * saturated / np.maximum(1 - saturated, 1e-6)
        return self.compute_idf(term_weights) * frequencies / (1 + frequencies)

    def score_documents(self, query_words: Sequence[QueryWord]) -> np.ndarray:
        """Return each document's BM25 score for the whole query."""
        scores = np.zeros(self._document_count, np.float32)
        for word in query_words:
            if list(word.term_weights.values()) == [1]:  # the stored weights are then the scores
                postings = self._get_postings(*word.term_weights)
                weights = self._posting_weights[postings]
                np.add.at(scores, self._posting_documents[postings], weights * np.float32(word.weight))
            elif word.term_weights:
                scores += word.weight * self.score_word(word.term_weights)
        return scores

    def _get_postings(self, term_id: int) -> slice:
        return slice(self._posting_offsets[term_id], self._posting_offsets[term_id + 1])

    def get_display_weights(self, word: QueryWord) -> dict[str, float]:
        """Return the weights of `word`'s alternatives, keyed by surface form instead of term id."""
        weights = word.term_weights
        return {word.spellings.get(i) or self._spellings[i]: weights[i] * word.weight for i in weights}
