"""What a model's lexicon records about each word of its input: how often it was seen, and how it was translated."""

__lazy_modules__ = ["fairseq_indic.text.terms"]

import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from functools import cached_property
from itertools import chain, filterfalse, takewhile
from typing import NamedTuple

import regex

from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.terms import stem_word
from fairseq_indic.text.word_cache import WordCache
from fairseq_indic.translation.verification.word_classes import fold_variants

_LETTERS = r"[^\P{L}ʼ](?:[^\P{L}ʼ]|[\p{M}\u200c\u200d])*+"  # Unicode classes the apostrophe ʼ as a letter
_CLITIC = r"(?i:s|m|d|re|ve|ll)\b"
# An English clitic is not part of a word, but other apostrophes are, as in O'Brien.
WORD_PATTERN = regex.compile(
    rf"(?!(?<=\w['’ʼ]|[\ufdd0-\ufddf]['’ʼ]){_CLITIC}){_LETTERS}(?:['’ʼ](?!{_CLITIC}){_LETTERS})*+"
)
_PLAIN_WORD = regex.compile(_LETTERS)

# The Porter stemmer of `stem_word` takes longer to import than a thousand sentences take to translate.
_ENGLISH_SUFFIX = re.compile(r"(?:(?<=..)(?:i?e?s|y|e)|(?<=...)(?:i?ed|ings?|i?ers?|i?est|i?ly))$")
_DOUBLED_CONSONANT = re.compile(r"([b-df-hj-np-tv-z])\1$")
_MIN_STEM_LENGTH = 3
_MIN_SHARED_PREFIX = 6  # code points; for the inflections that the light stemmer does not know
_MAX_ENDING_LENGTH = 4
_MIN_PROBABILITY = 0.03
_RARITY_SCALE = 5  # the count at which a word's rarity is one half


class WordEvidence(NamedTuple):
    """The confidence features of one white-space-delimited source word. They are 0 for a placeholder."""

    translations: frozenset[str]  # its aligned target words
    link_rate: float  # the fraction of its occurrences that were aligned: low for a function word
    ambiguity: float  # `link_rate` times the entropy of its translations
    rarity: float  # 1 if unseen, and near 0 if frequent
    is_unseen: bool


class LexiconVocabulary:
    """The words of a model's training text. Thread-safe.

    Attributes:
        keys: The lexicon's form of each word in a white-space-delimited string, in either language.
        probabilities: The likely translations of each white-space-delimited source string, with their probabilities.
        evidence: The confidence features of each white-space-delimited source string.
    """

    def __init__(self, lexicon: Lexicon, source_language: str) -> None:
        self.source_counts, self.target_counts = lexicon.source_counts, lexicon.target_counts
        self._links, self._language = lexicon.links, source_language
        self.keys = WordCache(self._find_keys)
        self.evidence = WordCache(self._compute_evidence)
        self._links_of_relatives = WordCache(self._sum_links_of_relatives)
        self.probabilities = WordCache(self._compute_probabilities)

    def get_key(self, word: str) -> str:
        """Return the lexicon's form of one match of `WORD_PATTERN`."""
        if word in self.source_counts:
            return word
        key = word.lower() if word.isascii() else normalize(word).lower()
        if key in self.source_counts or key.isalpha():
            return key
        variants = key, key.replace("’", "'"), key.replace("'", "’"), key.replace("\u200d", "").replace("\u200c", "")
        return next((variant for variant in variants if variant in self.source_counts), key)

    def find_target_keys(self, words: list[str]) -> set[str]:
        """Return the lexicon's forms of the white-space-delimited `words` of a translation."""
        return set(chain.from_iterable(map(self.keys.__getitem__, words)))

    def get_translations(self, key: str) -> dict[str, int]:
        """Return the link counts of a source word or, if it is unseen, of its other inflections. Highest first."""
        return self._links.get(key, {}) if key in self.source_counts else self._links_of_relatives[key]

    @cached_property
    def main_sources(self) -> dict[str, str]:
        """For each target word that is a source word's most frequent translation, the most frequent such word."""
        words = [word for word in self.source_counts if word in self._links]
        return {next(iter(self._links[word])): word for word in reversed(words)}

    def _find_keys(self, text: str) -> tuple[str, ...]:
        if (text in self.source_counts or text in self.target_counts) and _PLAIN_WORD.fullmatch(text):
            return (text,)
        return tuple(map(self.get_key, WORD_PATTERN.findall(text)))

    def _compute_probabilities(self, text: str) -> dict[str, float]:
        probabilities = {}
        for key in self.keys[text]:
            total = self.source_counts.get(key, 0) + 1
            for word, count in self.get_translations(key).items():
                if count < _MIN_PROBABILITY * total:
                    break
                probabilities[word] = count / total
        return probabilities

    def _compute_evidence(self, text: str) -> WordEvidence:
        # A contraction, such as "don't", is two tokens in the lexicon.
        keys = [key[:-3] if key.endswith(("n't", "n’t", "nʼt")) else key for key in self.keys[text]]
        if not keys:
            return WordEvidence(frozenset(), 0.0, 0.0, 0.0, False)
        key = min(keys, key=lambda key: self.source_counts.get(key, 0)) if len(keys) > 1 else keys[0]
        count, links = self.source_counts.get(key, 0), self._links.get(key, {})
        total = sum(links.values())
        entropy = math.log(total) - sum([n * math.log(n) for n in links.values()]) / total if len(links) > 1 else 0.0
        link_rate = total / (count + 1)
        rarity = _RARITY_SCALE / (_RARITY_SCALE + count)
        return WordEvidence(frozenset(links), link_rate, link_rate * entropy, rarity, not count)

    @cached_property
    def _sorted_words(self) -> list[str]:
        return sorted(self._links)

    @cached_property
    def _words_by_folding(self) -> dict[str, list[str]]:
        words_by_folding = defaultdict(list)
        for word in filterfalse(str.isascii, self._links):
            words_by_folding[fold_variants(word)].append(word)
        return words_by_folding

    def _sum_links_of_relatives(self, key: str) -> dict[str, int]:
        if len(relatives := self._find_relatives(key)) < 2:
            return self._links[relatives[0]] if relatives else {}
        return dict(sum((Counter(self._links[relative]) for relative in relatives), Counter[str]()).most_common())

    def _find_relatives(self, key: str) -> list[str]:
        """Return the aligned words that are probably other spellings or inflections of the unseen word `key`."""
        if not key.isascii() and (variants := self._words_by_folding.get(fold_variants(key))):
            return variants
        stem = self._compute_stem(key)
        if len(stem) < _MIN_STEM_LENGTH:
            return []
        relatives = [word for word in self._find_completions(stem) if self._compute_stem(word) == stem]
        if relatives or key.isascii() or len(key) < _MIN_SHARED_PREFIX:
            return relatives
        return [
            word
            for word in self._find_completions(key[:_MIN_SHARED_PREFIX])
            if word.startswith(key[: min(len(word), len(key)) - _MAX_ENDING_LENGTH])
        ]

    def _find_completions(self, prefix: str) -> list[str]:
        words = self._sorted_words
        following = map(words.__getitem__, range(bisect_left(words, prefix), len(words)))
        return list(takewhile(lambda word: word.startswith(prefix), following))

    def _compute_stem(self, key: str) -> str:
        if self._language != "en":
            return key if key.isascii() and self._language != "su" else stem_word(key, self._language)
        return _DOUBLED_CONSONANT.sub(r"\1", _ENGLISH_SUFFIX.sub("", key))
