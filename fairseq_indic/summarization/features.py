"""Sentence features, which are the observations of the hidden Markov model, and the term weights that they use."""

import gzip
import json
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from fairseq_indic.summarization.segmentation import Sentence
from fairseq_indic.text.terms import stem_word

WORD_FREQUENCY_DIRECTORY = Path(__file__).parent / "resources" / "common_words"
DEFAULT_FREQUENCY = 50  # per million words, for a term that is not listed

# The first three are Conroy and O'Leary's; "place" is the position in the paragraph.
# extractor.json stores these names: add features, but do not rename or redefine one.
FEATURE_NAMES = ("place", "log_terms", "log_probability", "centrality", "introduction", "cues")
_OFF_TOPIC_RATIO = 0.3  # of the median sentence's term overlap with the document
_MIN_OFF_TOPIC_SENTENCES = 15  # the median of a shorter document is unreliable

type TermSet = dict[str, None]  # ordered, so that floating-point sums are reproducible


@cache
def load_word_frequencies(language: str) -> dict[str, float]:
    """Return the occurrences per million words of the common words of `language`; empty if it has no list."""
    path = WORD_FREQUENCY_DIRECTORY / f"{language}.json.gz"
    return dict(json.loads(gzip.decompress(path.read_bytes()))) if path.exists() else {}


@cache
def load_term_frequencies(language: str) -> dict[str, float]:
    """`load_word_frequencies`, summed by term. The file lists words, so that it is independent of the stemmer."""
    frequencies: dict[str, float] = defaultdict(float)
    for word, frequency in load_word_frequencies(language).items():
        frequencies[stem_word(word, language)] += frequency
    return dict(frequencies)


def compute_term_weight(term: str, language: str) -> float:
    """Return an IDF-like weight: 1 for an unlisted `term`, down to 0.05 for one that is 1% of text in `language`."""
    frequency = load_term_frequencies(language).get(term, DEFAULT_FREQUENCY)
    return max(0.05, math.log(10_000 / frequency) / math.log(10_000 / DEFAULT_FREQUENCY))


def extract_features(sentences: Sequence[Sentence], language: str, cues: Mapping[str, float]) -> np.ndarray:
    """Return the features of one document, [sentence, feature], in the order of FEATURE_NAMES.

    Term statistics are standardized within the document, so that they transfer across languages.

    Args:
        sentences: The document's candidate sentences.
        language: Its language code.
        cues: The log-odds of each cue bigram.
    """
    counts = Counter(term for sentence in sentences for term in sentence.terms if term)
    total = counts.total()
    log_probs = {term: math.log(count / total) for term, count in counts.items()}
    term_sets, overlap_weights = _compute_overlap_weights(sentences, language)
    squared_weights = {term: compute_term_weight(term, language) ** 2 for term in counts}
    unseen_weights = dict(overlap_weights)

    rows = []
    for sentence, term_set in zip(sentences, term_sets, strict=True):
        terms = list(filter(None, sentence.terms))
        norm = math.sqrt(sum(map(squared_weights.__getitem__, term_set))) or 1
        centrality = sum(map(overlap_weights.__getitem__, term_set)) / norm
        introduction = sum(unseen_weights.pop(term, 0) for term in term_set) / norm
        rows.append([math.log(len(terms) + 1), sum(map(log_probs.__getitem__, terms)), centrality, introduction])
    statistics = np.array(rows)
    # arcsinh compresses outliers, which a long document has in every feature.
    standardized = np.arcsinh((statistics - statistics.mean(axis=0)) / (statistics.std(axis=0) + 1e-6))
    cue_scores = [sum(cues.get(bigram, 0) for bigram in extract_bigrams(sentence)) for sentence in sentences]
    return np.column_stack([[sentence.paragraph_position for sentence in sentences], standardized, cue_scores])


def find_off_topic_sentences(sentences: Sequence[Sentence], language: str) -> np.ndarray:
    """Return a mask of the `sentences` that share almost no terms with the others, such as a cookie notice."""
    if len(sentences) < _MIN_OFF_TOPIC_SENTENCES:
        return np.zeros(len(sentences), bool)
    term_sets, overlap_weights = _compute_overlap_weights(sentences, language)
    overlaps = np.array([sum(map(overlap_weights.__getitem__, term_set)) for term_set in term_sets])
    return np.asarray(overlaps < _OFF_TOPIC_RATIO * np.median(overlaps))


def _compute_overlap_weights(sentences: Sequence[Sentence], language: str) -> tuple[list[TermSet], dict[str, float]]:
    """Return each sentence's ordered set of terms, and each term's squared weight times log(sentence frequency)."""
    term_sets = [dict.fromkeys(filter(None, sentence.terms)) for sentence in sentences]
    counts = Counter(term for term_set in term_sets for term in term_set)
    return term_sets, {term: compute_term_weight(term, language) ** 2 * math.log(counts[term]) for term in counts}


def extract_bigrams(sentence: Sentence) -> list[str]:
    """Return the distinct lowercased word bigrams of `sentence`."""
    return list(dict.fromkeys(map(" ".join, pairwise(map(str.lower, sentence.words)))))
