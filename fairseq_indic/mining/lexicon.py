"""The lexical evidence for mining: sentences as term ids, and association weights between the two sides' terms."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from fairseq_indic.alignment.aligner import train_aligner
from fairseq_indic.ragged import RaggedTokens, index_words, select_evenly_spaced
from fairseq_indic.retrieval.phonetics import compute_phonetic_keys, encode_pronunciations
from fairseq_indic.retrieval.pronunciation import pronounce_words
from fairseq_indic.text.terms import extract_words, stem_word

MAX_TERM_LENGTH = 4  # longer stems are truncated, which merges the inflections that the stemmer misses
MAX_SENTENCE_TERMS = 150  # the rest of a longer sentence is no evidence
MAX_TRAINING_PAIRS = 30_000
MAX_LINK_RATE = 0.85  # of a term's occurrences that the other side is assumed to explain
_MIN_KEY_CONSONANTS = 2
_COGNATE_LINK_RATE = 0.5
_MODEL_LINK_RATE = 0.6
_PUNCTUATION = re.compile(r'[?!:;("]')
_PUNCTUATION_FOLDING = str.maketrans("“”؟؛", '""?;')


@dataclass(frozen=True)
class TermCorpus:
    """The sentences of one language.

    Attributes:
        terms: The vocabulary of truncated stems.
        stems: For each term, the whole stem of one word that has it.
        sentences: int32 indices into `terms`.
        lengths: [sentence] in characters.
    """

    terms: list[str]
    stems: list[str]
    sentences: RaggedTokens
    lengths: np.ndarray

    @classmethod
    def from_sentences(cls, sentences: Sequence[str], language: str) -> Self:
        """Tokenize and stem `sentences`, which are in the language with code `language`."""
        words, tokens, offsets = index_words([_extract_tokens(text) for text in sentences])
        stems = [stem_word(word, language) for word in words]
        terms, term_ids, _ = index_words([[stem if stem[:1].isdigit() else stem[:MAX_TERM_LENGTH] for stem in stems]])
        first_words = np.unique(term_ids, return_index=True)[1]
        ragged = RaggedTokens.from_offsets(term_ids.astype(np.int32)[tokens], offsets)
        return cls(terms, [stems[index] for index in first_words], ragged, np.array(list(map(len, sentences))))

    @property
    def counts(self) -> np.ndarray:
        """[term] the number of occurrences."""
        return np.bincount(self.sentences.tokens, minlength=len(self.terms))


def _extract_tokens(text: str) -> list[str]:
    """Return the words of `text`, and the punctuation marks that a translation tends to keep."""
    marks = _PUNCTUATION.findall(text.translate(_PUNCTUATION_FOLDING))
    return (extract_words(text) + marks)[:MAX_SENTENCE_TERMS]


def count_cognate_links(source: TermCorpus, target: TermCorpus) -> sparse.csr_array:
    """Estimate link counts, [source term, target term], for numbers, identical words and transliterated names."""
    source_keys, target_keys = _compute_cognate_keys(source), _compute_cognate_keys(target)
    _, key_ids, _ = index_words([[key for keys in (source_keys, target_keys) for _, key in keys]])
    key_count = int(key_ids.max(initial=0)) + 1
    source_matrix, target_matrix = (
        sparse.csr_array((np.ones(len(keys)), ([term for term, _ in keys], ids)), shape=(len(side.terms), key_count))
        for side, keys, ids in (
            (source, source_keys, key_ids[: len(source_keys)]),
            (target, target_keys, key_ids[len(source_keys) :]),
        )
    )
    # A key that many terms share is weak evidence for each pair, and above 50 pairs is none.
    pair_counts = source_matrix.sum(0) * target_matrix.sum(0)
    key_weights = sparse.diags_array((pair_counts <= 50) / np.sqrt(np.maximum(pair_counts, 1)))
    links = (source_matrix @ key_weights @ target_matrix.T).tocoo()
    counts = np.stack([source.counts[links.row], target.counts[links.col]])
    # Terms that translate each other have similar frequencies.
    links.data = _COGNATE_LINK_RATE * np.minimum(links.data, 1.5) * counts.min(0) * (counts.min(0) / counts.max(0))
    return sparse.csr_array(links)


def _compute_cognate_keys(corpus: TermCorpus) -> list[tuple[int, str]]:
    """Return (term id, key) for each term's spelling and, if that is distinctive, its consonant classes."""
    keys = compute_phonetic_keys(encode_pronunciations(pronounce_words(corpus.stems))).tolist()
    consonants = (f"{key:o}".rstrip("0") for key in keys)
    phonetic = [(term, f"/{key}") for term, key in enumerate(consonants) if len(key) >= _MIN_KEY_CONSONANTS]
    return [*enumerate(corpus.terms), *phonetic]


def count_aligned_links(source: TermCorpus, target: TermCorpus, pairs: np.ndarray) -> sparse.csr_array:
    """Count the word links in `pairs`, [pair, 2] sentence indices that an earlier pass aligned.

    One link of each pair of terms is discounted, or a wrong sentence pair would confirm itself in the next pass.
    """
    sample = pairs[select_evenly_spaced(len(pairs), MAX_TRAINING_PAIRS)]
    links = _count_links(source.sentences.take(sample[:, 0]), target.sentences.take(sample[:, 1]), source, target)
    links.data = (links.data - 1) * len(pairs) / max(len(sample), 1)
    links.eliminate_zeros()
    return links


def count_model_links(source: TermCorpus, target: TermCorpus, translations: TermCorpus) -> sparse.csr_array:
    """Count the word links between the `source` sentences and a model's `translations` of them."""
    target_ids = {term: index for index, term in enumerate(target.terms)}
    ids = np.array([target_ids.get(term, -1) for term in translations.terms], np.int32)[translations.sentences.tokens]
    sentences = replace(translations.sentences, tokens=ids).filter_tokens(ids >= 0)
    return _MODEL_LINK_RATE * _count_links(source.sentences, sentences, source, target)


def _count_links(
    sources: RaggedTokens, targets: RaggedTokens, source: TermCorpus, target: TermCorpus
) -> sparse.csr_array:
    shape = len(source.terms), len(target.terms)
    if not sources.sizes @ targets.sizes:
        return sparse.csr_array(shape)
    source_indices, target_indices = train_aligner(sources, targets)[1].intersect_links()
    cells = sources.tokens[source_indices], targets.tokens[target_indices]
    return sparse.csr_array((np.ones(len(source_indices)), cells), shape=shape)


@dataclass(frozen=True)
class TermModel:
    """IBM model 1 from one side to the other, relative to the other side's unigram distribution.

    The likelihood ratio of an output term `t` is `null_weights[t] + mean(weights[s, t] for s in the input)`. Its
    expectation is 1 for unrelated sentences, and it is exactly 1 for a term that has no links.
    """

    weights: sparse.csr_array  # [input term, output term]
    null_weights: np.ndarray  # [output term]

    @classmethod
    def from_links(cls, links: sparse.csr_array, input_counts: np.ndarray, output_counts: np.ndarray) -> Self:
        """Normalize the `links` counts by the terms' occurrence counts."""
        link_rates = links.sum(0) / output_counts
        column_scales = np.minimum(1, MAX_LINK_RATE / np.maximum(link_rates, 1e-9)) / output_counts
        weights = sparse.diags_array(input_counts.sum() / input_counts) @ links @ sparse.diags_array(column_scales)
        return cls(sparse.csr_array(weights, dtype=np.float32), 1 - np.minimum(link_rates, MAX_LINK_RATE))
