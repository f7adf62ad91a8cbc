"""Keyword extraction by term frequency against a background model, and keyword translation."""

__lazy_modules__ = [
    "fairseq_indic.retrieval.phonetics",
    "fairseq_indic.retrieval.pronunciation",
    "fairseq_indic.retrieval.query",
    "fairseq_indic.translation.translator",
]

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import accumulate

import numpy as np

from fairseq_indic.retrieval.phonetics import compute_phonetic_similarity, encode_pronunciations
from fairseq_indic.retrieval.pronunciation import pronounce_words
from fairseq_indic.retrieval.query import TermLexicon
from fairseq_indic.summarization.features import compute_term_weight, load_term_frequencies, load_word_frequencies
from fairseq_indic.summarization.segmentation import Sentence
from fairseq_indic.text.scripts import BRAHMIC_BLOCK_STARTS
from fairseq_indic.text.terms import extract_words, fold_spelling, stem_word
from fairseq_indic.text.word_cache import MAX_WORD_LENGTH
from fairseq_indic.translation.translator import Translator

# A common term, such as "have" or "said", is a keyword only with _MIN_COUNT occurrences and _MIN_FREQUENCY_RATIO
# times its background frequency.
_COMMON_FREQUENCY = 1000  # per million words
_MIN_COUNT, _MIN_FREQUENCY_RATIO = 3, 10
_MIN_FORM_FRACTION = 0.03  # of a term's background frequency, for a frequent form of that term
_COUNT_DISCOUNT = 0.75  # any rare word may occur once by chance
# Variants that stemming does not conflate: British and American spellings, and long and short i and u in loanwords.
_SPELLING_RULES = [
    (re.compile(r"(?<=\w{3})our"), "or"),
    (re.compile(r"(?<=\w{3}[iy])z$"), "s"),
    (re.compile(r"(?<=\w{5})is$"), ""),
    (re.compile(r"(?<=\w{2}[tb])er$"), "r"),
]
_VOWEL_SHORTENING_TABLE = {
    start + offset: start + offset - 1 for start in BRAHMIC_BLOCK_STARTS.values() for offset in (0x08, 0x0A, 0x40, 0x42)
}
_MIN_LOANWORD_LENGTH = 5  # in shorter words, vowel length is contrastive
_MIN_TRANSLATION_PROBABILITY = 0.25
_MIN_TRANSLITERATION_SCORE = 4.0  # log-odds that two words are one name in two scripts

type FormCounts = Counter[tuple[str, str]]  # by term and surface form


def extract_keywords(sentences: Sequence[Sentence], language: str, max_count: int) -> list[str]:
    """Return up to `max_count` terms that are frequent in `sentences` but rare in `language`, as surface forms."""
    counts = Counter(pair for sentence in sentences for pair in zip(sentence.terms, sentence.words, strict=True))
    counts = _separate_names(counts, language)
    cluster_forms: dict[str, Counter[str]] = defaultdict(Counter)
    cluster_terms: dict[str, str] = {}
    for (term, word), count in counts.most_common():
        if 1 < len(term) <= MAX_WORD_LENGTH and term[0].isalpha():
            cluster_forms[cluster := _compute_cluster_key(term)][word] += count
            cluster_terms.setdefault(cluster, term)
    scores, million_words = {}, counts.total() / 1e6
    for cluster, term in cluster_terms.items():
        count, frequency = cluster_forms[cluster].total(), load_term_frequencies(language).get(term, 0)
        if frequency < _COMMON_FREQUENCY or count >= max(_MIN_COUNT, _MIN_FREQUENCY_RATIO * frequency * million_words):
            scores[cluster] = (count - _COUNT_DISCOUNT) * compute_term_weight(term, language) ** 2
    top_clusters = sorted(scores, key=scores.__getitem__, reverse=True)[:max_count]
    return [_select_display_form(cluster_forms[cluster]) for cluster in top_clusters]


def _separate_names(counts: FormCounts, language: str) -> FormCounts:
    """Assign a separate term to each name that stemming conflates with a common word, as అనూ with అనే.

    Such a name is a form that is infrequent in `language`, but occurs at least _MIN_COUNT times in the document, and
    more often than the term's frequent forms.
    """
    frequencies, frequent_forms = load_term_frequencies(language), _find_frequent_forms(language)
    common = {term for term, _ in counts if frequencies.get(term, 0) >= _COMMON_FREQUENCY}
    spellings = {(term, word): fold_spelling(word) for term, word in counts if term in common and not word.isascii()}
    frequent_form_counts: Counter[str] = Counter()
    for (term, word), spelling in spellings.items():
        frequent_form_counts[term] += counts[term, word] * (spelling in frequent_forms)
    names = {
        spelling
        for (term, word), spelling in spellings.items()
        if spelling not in frequent_forms and counts[term, word] >= max(_MIN_COUNT, frequent_form_counts[term] + 1)
    }
    separated_counts: FormCounts = Counter()
    for (term, word), count in counts.items():
        name_prefixes = (prefix for prefix in accumulate(spellings.get((term, word), "")) if prefix in names)
        separated_counts[next(name_prefixes, term), word] += count
    return separated_counts


@cache
def _find_frequent_forms(language: str) -> set[str]:
    term_frequencies = load_term_frequencies(language)
    return {
        fold_spelling(word)
        for word, frequency in load_word_frequencies(language).items()
        if frequency >= _MIN_FORM_FRACTION * term_frequencies[stem_word(word, language)]
    }


def _compute_cluster_key(term: str) -> str:
    """Return a key that the spelling variants of `term` share."""
    if not term.isascii():
        return term.translate(_VOWEL_SHORTENING_TABLE) if len(term) >= _MIN_LOANWORD_LENGTH else term
    for pattern, replacement in _SPELLING_RULES:
        term = pattern.sub(replacement, term)
    return term


def _select_display_form(form_counts: Counter[str]) -> str:
    """Return the most frequent form, the shorter on a tie. It is lowercased if a third of all occurrences are."""
    word = max(form_counts, key=lambda form: (form_counts[form], -len(form)))
    lowercase_count = sum(count for form, count in form_counts.items() if form.islower())
    return word.lower() if word.istitle() and 3 * lowercase_count >= form_counts.total() else word


def translate_keywords(keywords: Sequence[str], translator: Translator) -> list[str]:
    """Return the distinct translations of `keywords`.

    A model trained on sentences hallucinates on a single word, so `translator`'s lexicon comes first. Its output is
    used only if it transliterates the keyword, or if it has no lexicon. Other keywords are left untranslated.
    """
    outputs = [extract_words(translation) for translation in translator.translate(keywords)]
    if translator.lexicon is None:
        translations = [" ".join(words) or keyword for keyword, words in zip(keywords, outputs, strict=True)]
    else:
        lexicon = TermLexicon(translator.lexicon, translator.source_language, translator.target_language)
        translations = [
            _find_lexicon_translation(keyword, lexicon) or _find_transliteration(keyword, words) or keyword
            for keyword, words in zip(keywords, outputs, strict=True)
        ]
    translations_by_term: dict[str, str] = {}
    for translation in translations:
        translations_by_term.setdefault(stem_word(translation, translator.target_language), translation)
    return list(translations_by_term.values())


def _find_lexicon_translation(keyword: str, lexicon: TermLexicon) -> str | None:
    probabilities, spellings, _ = lexicon.translate_word(keyword)
    term = max(probabilities, key=probabilities.__getitem__, default=None)
    return spellings[term] if term and probabilities[term] >= _MIN_TRANSLATION_PROBABILITY else None


def _find_transliteration(keyword: str, candidates: list[str]) -> str | None:
    phonemes, *pronunciations = pronounce_words(map(fold_spelling, [keyword, *candidates]))
    if not (phonemes and any(pronunciations)):
        return None
    lengths = np.array(list(map(len, pronunciations)))
    scores = compute_phonetic_similarity(phonemes, len(phonemes), encode_pronunciations(pronunciations), lengths)
    return candidates[scores.argmax()] if scores.max() >= _MIN_TRANSLITERATION_SCORE else None
