"""Query translation and expansion: each query word becomes weighted alternatives among the terms of an index."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from heapq import nlargest
from typing import NamedTuple

from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.retrieval.index_format import find_prefix_range
from fairseq_indic.retrieval.inverted_index import InvertedIndex, QueryWord
from fairseq_indic.text.terms import extract_words, fold_spelling, is_stop_word, stem_word

SAME_STEM_WEIGHT = 0.4  # of the alignment links of another inflection of the word
SAME_PREFIX_WEIGHT = 0.15  # of the links of a word that only shares a prefix with it
UNSEEN_LINK_COUNT = 0.5  # pseudo-count reserved for unseen translations
REVERSE_EXPONENT = 0.3  # of the reverse probability, which is low for a target that aligns to many words
_MAX_FORMS, _MAX_TARGETS_PER_FORM = 40, 20
_MIN_PREFIX_LENGTH = 5

MAX_ALTERNATIVES = 10
MIN_TERM_WEIGHT = 0.02
RELATED_TERM_WEIGHT = 0.5  # of a term that differs from a translation only in its suffix
MAX_TOTAL_RELATED_WEIGHT = 2.0

PHONETIC_THRESHOLD = 5.0  # the similarity at which a match among 10,000 words has probability 0.5
IN_LEXICON_PENALTY = 2.0  # raises the threshold, times the word's total translation probability
CAPITALIZATION_BONUS = 3.0  # lowers the threshold for a capitalized word
PHONETIC_SLOPE = 0.7  # of the logistic function from similarity to weight
PHONETIC_DECAY = 0.7  # exponential decay of a match's weight with its distance from the best similarity
MIN_PHONETIC_WEIGHT = 0.05
MIN_SPELLING_CORRECTION_WEIGHT = 0.85  # within one language, an unindexed word is usually absent, not misspelled

N_BEST_BOOST = 1.0  # relative weight gain of an alternative that occurs in every n-best translation
MAX_N_BEST_WORD_WEIGHT = 1.0  # of a word of those translations that is not an alternative of any query word

# Question words are rare in documents, so they would otherwise get a high IDF.
_INTERROGATIVES = frozenset(("what", "which", "who", "whom", "whose", "when", "where", "why", "how"))
_AUXILIARIES = "do does did has have had can could will would shall should may might many much"
_QUESTION_WORDS = _INTERROGATIVES.union(_AUXILIARIES.split())


def _is_question(text: str) -> bool:
    return "?" in text or not _INTERROGATIVES.isdisjoint(text.lower().split()[:2])


@lru_cache(20_000)
def _is_function_word(word: str, language: str, in_question: bool = True) -> bool:
    """Question words count only if `in_question`: elsewhere "will" and "can" may be nouns."""
    is_question_word = in_question and language == "en" and word.lower() in _QUESTION_WORDS
    return (is_question_word and word not in ("May", "WHO")) or is_stop_word(word, language)


class TermTranslations(NamedTuple):
    probabilities: dict[str, float]  # by target term; the rarer the source word, the further their sum is below 1
    spellings: dict[str, str]  # a surface form of each target term
    is_function_word: bool  # whether the source word mostly aligns to stop words


_NO_TRANSLATIONS = TermTranslations({}, {}, False)


class TermLexicon:
    """A model's lexicon at the level of terms: the inflections of a word pool their translations."""

    def __init__(self, lexicon: Lexicon, source_language: str, target_language: str) -> None:
        self._lexicon, self._source_language, self._target_language = lexicon, source_language, target_language
        entries = sorted((fold_spelling(word), word) for word in lexicon.links)
        self._folded_words, self._words = [folded for folded, _ in entries], [word for _, word in entries]

    def translate_word(self, word: str) -> TermTranslations:
        """Return the target terms that `word` and its inflections align to."""
        counts: defaultdict[str, float] = defaultdict(float)
        reverse_counts: defaultdict[str, float] = defaultdict(float)  # link counts times their reverse probability
        spellings: dict[str, str] = {}
        function_word_count = 0.0
        for form, weight in self._find_forms(word).items():
            for target, count in list(self._lexicon.links[form].items())[:_MAX_TARGETS_PER_FORM]:
                for target_word in extract_words(target)[:1]:
                    if _is_function_word(target_word, self._target_language):
                        function_word_count += weight * count
                        continue
                    term = stem_word(target_word, self._target_language)
                    target_count = max(self._lexicon.target_counts.get(target, 0), count)
                    counts[term] += weight * count
                    reverse_counts[term] += weight * count * count / target_count
                    spellings.setdefault(term, target_word)
        total = sum(counts.values())
        weights = {term: count * (reverse_counts[term] / count) ** REVERSE_EXPONENT for term, count in counts.items()}
        scale = total / (total + UNSEEN_LINK_COUNT) / (sum(weights.values()) or 1)
        probabilities = {term: weight * scale for term, weight in weights.items()}
        return TermTranslations(probabilities, spellings, function_word_count > 2 * total + 3)

    def _find_forms(self, word: str) -> dict[str, float]:
        """Return the lexicon's words that match `word`, with weights. Backs off to ever shorter prefixes."""
        folded, term = fold_spelling(word), stem_word(word, self._source_language)
        # An English stem may end in a letter that its words lack: happi, for happy.
        prefix = term[:-1] if term.isascii() and len(term) > 3 else term
        forms = {self._words[i]: 1.0 for i in self._find_by_prefix(folded) if self._folded_words[i] == folded}
        for index in self._find_by_prefix(prefix):
            if stem_word(self._words[index], self._source_language) == term:
                forms.setdefault(self._words[index], SAME_STEM_WEIGHT)
        for length in reversed(range(max(_MIN_PREFIX_LENGTH, int(0.6 * len(folded)) + 1), len(folded))):
            if forms:
                break
            forms = {self._words[index]: SAME_PREFIX_WEIGHT for index in self._find_by_prefix(folded[:length])[:5]}
        return forms

    def _find_by_prefix(self, prefix: str) -> list[int]:
        """Return the indices of the shortest words that start with `prefix`."""
        indices = find_prefix_range(self._folded_words, prefix)
        return sorted(indices, key=lambda index: len(self._folded_words[index]))[:_MAX_FORMS]


class QueryExpander:
    """Expands queries in `language` for `index`, through `lexicon` if there is one, and by phonetic matching."""

    def __init__(self, index: InvertedIndex, language: str, lexicon: TermLexicon | None, use_phonetics: bool) -> None:
        self._index, self._language, self._lexicon, self._use_phonetics = index, language, lexicon, use_phonetics
        self._expand_word_cached = lru_cache(20_000)(self._expand_word)

    def expand_query(self, query: str, translations: Sequence[str] = ()) -> list[QueryWord]:
        """Return the expanded words of `query`, reweighted by its n-best `translations`.

        Stop words are kept only if the query has no other words.
        """
        words, is_question = extract_words(query), _is_question(query)
        is_cased = self._language != self._index.language and any(word.islower() for word in words)
        expansions = [
            self._expand_word_cached(word, is_cased and position > 0 and word[0].isupper())
            for position, word in enumerate(words)
            if not any(_is_function_word(word, code, is_question) for code in {self._language, self._index.language})
        ] or [self._expand_word_cached(word, False) for word in words]
        content_words = [word for word, is_function_word in expansions if not is_function_word]
        query_words = content_words or [word for word, _ in expansions]
        return self._apply_translations(query_words, translations) if translations else query_words

    def _expand_word(self, word: str, is_name: bool) -> tuple[QueryWord, bool]:
        """Return the alternatives of `word`, and whether the lexicon identifies it as a function word."""
        index = self._index
        exact_id = index.find_term_id(stem_word(word, index.language))
        if exact_id is not None and (self._lexicon is None or word[0].isdecimal()) and index.is_native_script(word):
            return QueryWord(word, {exact_id: 1.0}, {exact_id: word}), False
        entry = self._lexicon.translate_word(word) if self._lexicon and word[0].isalpha() else _NO_TRANSLATIONS
        weights: defaultdict[int, float] = defaultdict(float)
        spellings = {}
        for term, probability in nlargest(MAX_ALTERNATIVES, entry.probabilities.items(), key=lambda item: item[1]):
            for term_id, similarity in self._find_related_terms(term).items():
                weights[term_id] += probability * similarity
                if similarity == 1:
                    spellings[term_id] = entry.spellings[term]
        if self._use_phonetics and word[0].isalpha():
            threshold_offset = IN_LEXICON_PENALTY * sum(entry.probabilities.values()) - CAPITALIZATION_BONUS * is_name
            for term_id, probability in self._find_phonetic_matches(word, threshold_offset, exact_id is None).items():
                weights[term_id] = 1 - (1 - min(weights[term_id], 1)) * (1 - probability)  # noisy OR
        if exact_id is not None:
            weights[exact_id], spellings[exact_id] = 1, word
        return QueryWord(word, _select_top_terms(weights), spellings), entry.is_function_word and not is_name

    def _find_related_terms(self, term: str) -> dict[int, float]:
        """Return weights, by term id, for `term` and for the variants that a light stemmer failed to conflate."""
        index, weights = self._index, {}
        if len(term) >= 4:
            longer = [i for i in find_prefix_range(index.terms, term)[:30] if len(index.terms[i]) <= 1.7 * len(term)]
            prefixes = [term[:length] for length in range(max(4, int(0.7 * len(term))), len(term))]
            term_ids = [term_id for term_id in (*longer, *map(index.find_term_id, prefixes)) if term_id is not None]
            weights = {i: min(RELATED_TERM_WEIGHT, MAX_TOTAL_RELATED_WEIGHT / len(term_ids)) for i in term_ids}
        if (term_id := index.find_term_id(term)) is not None:
            weights[term_id] = 1
        return weights

    def _find_phonetic_matches(self, word: str, threshold_offset: float, is_unindexed: bool) -> dict[int, float]:
        """Return weights by term id. A word in the documents' script matches that script only if `is_unindexed`."""
        phonetic_index = self._index.phonetic_index
        same_script = is_unindexed and self._index.is_native_script(word)
        threshold = PHONETIC_THRESHOLD + threshold_offset + 0.5 * math.log(max(len(phonetic_index), 1000) / 10_000)
        is_spelling_correction = same_script and self._language == self._index.language
        min_weight = MIN_SPELLING_CORRECTION_WEIGHT if is_spelling_correction else MIN_PHONETIC_WEIGHT
        min_score = threshold + math.log(min_weight / (1 - min_weight)) / PHONETIC_SLOPE  # the logistic's inverse
        stem = stem_word(word, self._language)
        scores = phonetic_index.find_matches(word, stem, same_script, MAX_ALTERNATIVES, min_score)
        best_score = max(scores.values(), default=0)
        weights = {
            term_id: math.exp(PHONETIC_DECAY * (score - best_score))
            / (1 + math.exp(PHONETIC_SLOPE * min(threshold - score, 50)))
            for term_id, score in scores.items()
        }
        return {term_id: weight for term_id, weight in weights.items() if weight >= min_weight}

    def _apply_translations(self, query_words: list[QueryWord], translations: Sequence[str]) -> list[QueryWord]:
        """Boost the alternatives that occur in `translations`, and append the translations' other words.

        Those are weighted by the fraction of `query_words` that the translations confirm, because a model
        hallucinates on out-of-domain input.
        """
        language = self._index.language
        translation_terms = [
            {stem_word(word, language): word for word in extract_words(text) if not _is_function_word(word, language)}
            for text in translations
        ]
        spellings = {term: word for terms in reversed(translation_terms) for term, word in terms.items()}
        counts = Counter(term for terms in translation_terms for term in terms)
        term_ids = {term: term_id for term in counts if (term_id := self._index.find_term_id(term)) is not None}
        votes = {term_id: counts[term] / len(translations) for term, term_id in term_ids.items()}
        alternative_ids = {term_id for word in query_words for term_id in word.term_weights}
        confirmed_count = sum(any(term_id in votes for term_id in word.term_weights) for word in query_words)
        boosted_words = []
        for word in query_words:
            weights = {i: weight * (1 + N_BEST_BOOST * votes.get(i, 0)) for i, weight in word.term_weights.items()}
            boosted_words.append(replace(word, term_weights=_select_top_terms(weights)))
        extra_weight = MAX_N_BEST_WORD_WEIGHT * (confirmed_count / max(len(query_words), 1) if self._lexicon else 1)
        return boosted_words + [
            QueryWord("", {term_id: 1.0}, {term_id: spellings[term]}, extra_weight * votes[term_id])
            for term, term_id in term_ids.items()
            if term_id not in alternative_ids and extra_weight
        ]


def _select_top_terms(weights: dict[int, float]) -> dict[int, float]:
    top_ids = nlargest(MAX_ALTERNATIVES, weights, key=weights.__getitem__)
    return {term_id: min(weights[term_id], 1.0) for term_id in top_ids if weights[term_id] >= MIN_TERM_WEIGHT}
