"""Input in Latin letters for a model that reads another script: spellings are chosen by the model's vocabulary."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from fairseq_indic.languages import ROMANIZED_SUFFIX, Direction, find_language
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.text.scripts import BRAHMIC_BLOCK_STARTS, get_script
from fairseq_indic.text.terms import fold_spelling
from fairseq_indic.transliteration.alphabets import LATIN
from fairseq_indic.transliteration.frequencies import compute_frequency_score
from fairseq_indic.transliteration.model import find_model_language, load_frequencies
from fairseq_indic.transliteration.spelling import SpellingScores
from fairseq_indic.transliteration.transliterator import Transliterator, load_transliterator

# Scores are in nats, and are added to a spelling's log-probability.
_KNOWN_WORD_BONUS = 3.0
_MIN_WORD_SHARE = 4e-6  # of running text: about that of the rarest word in the shipped frequency table
_EDIT_COST = 6.0  # for each letter by which a known word differs from a candidate
_VARIANT_COST = 1.5  # for differences that Latin spelling does not show, such as a nukta or a vowel's length
_ENGLISH_SPELLING_COST = 1.0
_MIN_KNOWN_SCORE = -4.5  # below it, a name or an English word is not taken for a known word
_MIN_LINKS = 2  # for an English word to be replaced by its translation
_MAX_SIMILAR_WORDS = 40  # with one consonant skeleton, most frequent first
_NOT_CONSONANT = re.compile(r"\W")  # vowel signs, viramas and nasal signs
# The long vowels ī and ū follow the short ones in every Brahmic block, as letters and as signs.
_VOWEL_LENGTH_FOLDING = {
    start + offset: start + offset - 1 for start in BRAHMIC_BLOCK_STARTS.values() for offset in (0x08, 0x0A, 0x40, 0x42)
}


def build_input_transliterator(direction: Direction, characters: str, lexicon: Lexicon | None) -> Transliterator | None:
    """Return the transliterator for a model's romanized input, or None if the model was trained on Latin letters.

    Args:
        direction: The model's languages.
        characters: The characters of its source text.
        lexicon: Its lexicon. Without one, only the shipped word frequencies choose between spellings.
    """
    source, target = direction
    scripts, model_scripts = find_language(source).scripts, set(map(get_script, characters)) - {None}
    if model_scripts == {LATIN}:
        return None
    tag = f"{source}-{next((script for script in scripts if script in model_scripts - {LATIN}), scripts[0])}"
    romanized = load_transliterator(source + ROMANIZED_SUFFIX, tag)
    speller = _VocabularySpeller(romanized, load_transliterator("en", tag), lexicon or Lexicon({}, {}, {}), target)
    return Transliterator(romanized.source, romanized.target, speller)


def _fold_word(word: str) -> str:
    return fold_spelling(word).translate(_VOWEL_LENGTH_FOLDING)


class _VocabularySpeller:
    """A `Speller` that rescores the candidates of `romanized`, and for an English word those of `english` too."""

    def __init__(self, romanized: Transliterator, english: Transliterator, lexicon: Lexicon, target: str) -> None:
        self._romanized, self._english, self._counts = romanized, english, lexicon.source_counts
        self._token_count = sum(self._counts.values())
        self._links = lexicon.links
        self._english_lexicon = lexicon.reverse if target == "en" and lexicon.links else None
        self._words_by_skeleton: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        for word in self._counts:
            folded_word = _fold_word(word)
            similar_words = self._words_by_skeleton[_NOT_CONSONANT.sub("", folded_word)]
            if len(similar_words) < _MAX_SIMILAR_WORDS:
                similar_words.append((word, folded_word))

    def __call__(self, words: Sequence[str]) -> list[SpellingScores]:
        english_scores = load_frequencies("en").get_scores([word.lower() for word in words])
        known_words = self._english_lexicon.source_counts if self._english_lexicon else {}
        english_words = [
            word for word, score in zip(words, english_scores, strict=True) if score or word.lower() in known_words
        ]
        english_candidates = dict(zip(english_words, self._english.generate_candidates(english_words), strict=True))
        spellings = []
        for word, candidates in zip(words, self._romanized.generate_candidates(words), strict=True):
            scores = dict(candidates)
            for text, score in english_candidates.get(word, []):
                scores[text] = max(scores.get(text, -math.inf), score - _ENGLISH_SPELLING_COST)
            is_capitalized = word[0].isupper()
            known_scores = self._score_known_words(scores, allow_edits=not is_capitalized)
            is_unknown = max(known_scores.values(), default=-math.inf) < _MIN_KNOWN_SCORE
            if is_unknown and self._english_lexicon and (is_capitalized or word in english_candidates):
                scores = {self._find_equivalent(word): 0}
            else:
                scores |= self._add_bonuses(known_scores)
            spellings.append(scores)
        return spellings

    def _score_known_words(self, scores: SpellingScores, allow_edits: bool) -> SpellingScores:
        """Score the vocabulary's words that have the same consonants as one of the spellings in `scores`."""
        known_scores: SpellingScores = {}
        for text, score in scores.items():
            folded_text = _fold_word(text)
            for word, folded_word in self._words_by_skeleton.get(_NOT_CONSONANT.sub("", folded_text), ()):
                if not allow_edits and folded_word != folded_text:
                    continue
                cost = _EDIT_COST * Levenshtein.distance(folded_text, folded_word) + _VARIANT_COST * (word != text)
                known_scores[word] = max(known_scores.get(word, -math.inf), score - cost)
        return known_scores

    def _add_bonuses(self, known_scores: SpellingScores) -> SpellingScores:
        """Add the bonus of a known word, and the amount by which the shipped table understates its frequency."""
        frequencies = load_frequencies(find_model_language(*self._romanized.target))
        bonuses = {}
        for word, shipped_score in zip(known_scores, frequencies.get_scores(list(known_scores)), strict=True):
            corpus_score = compute_frequency_score(self._counts[word] / self._token_count / _MIN_WORD_SHARE)
            bonuses[word] = _KNOWN_WORD_BONUS + max(0, corpus_score - shipped_score)
        return {word: score + bonuses[word] for word, score in known_scores.items()}

    def _find_equivalent(self, word: str) -> str:
        """Return the source word that is translated as the English `word`, or else `word`, which is then copied."""
        translations = self._english_lexicon.translations(word) if self._english_lexicon else []
        if translations and translations[0].links >= _MIN_LINKS:
            equivalent = translations[0].word
            if next(iter(self._links[equivalent])) == word.lower():
                return equivalent
        return word
