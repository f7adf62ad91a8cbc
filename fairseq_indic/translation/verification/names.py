"""Names and unseen words: finding those that a model would drop or replace, and spelling them in the target script."""

__lazy_modules__ = ["fairseq_indic.transliteration.transliterator", "rapidfuzz.distance"]

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import filterfalse
from typing import NamedTuple

import regex
from rapidfuzz.distance import Indel

from fairseq_indic.languages import find_language
from fairseq_indic.text.negation import Polarity, get_negation_detector
from fairseq_indic.text.number_words import fold_tokens, get_number_grammar
from fairseq_indic.text.scripts import get_script
from fairseq_indic.text.stop_words import get_stop_words
from fairseq_indic.text.word_cache import WordCache
from fairseq_indic.translation.engines.base import Hypothesis
from fairseq_indic.translation.masking import Range
from fairseq_indic.translation.verification.name_recognition import NameRecognizer
from fairseq_indic.translation.verification.sounds import is_similar_sound
from fairseq_indic.translation.verification.vocabulary import WORD_PATTERN, LexiconVocabulary
from fairseq_indic.translation.verification.word_editing import WordPlacer
from fairseq_indic.transliteration.transliterator import can_transliterate, load_transliterator

MAX_RARE_COUNT = 3  # a model does not reliably learn a word that it saw this often
_MIN_SIMILARITY = 0.75  # between two spellings of one name
_MIN_USUAL_SHARE = 0.4  # of a word's occurrences, for a translation that does not spell it, as भारत for India
_MAX_UNALIGNED_COUNT = 2  # a word that is this rare and has no link counts as unseen
_MAX_LOANWORDS = 1
_MAX_SPELLINGS = 4
_MAX_NAME_SCORE_DEFICIT = 2.0  # a less likely spelling in the corpus is another name, as Martha is for मेरठ
_MAX_INITIALISM_LENGTH = 5
_MIN_UNTRANSLATED_WORDS = 3
_ISOLATED_NAME_LANGUAGES = ("en", "hi", "pa", "sd", "su", "ur")  # a name takes no case suffix in these
_ABBREVIATION = re.compile("(?i)[b-df-hj-np-tv-xz]{2,4}|[b-df-hj-np-tv-xz]y")
_WORD_END = re.compile(r"[^.:?!] ")
_IDENTIFIER = re.compile("[a-z][A-Z]")  # such as iPhone, which keeps its Latin letters in every language

type Spellings = dict[str, list[str]]  # each source word's transliterations, best first


class Familiarity(IntEnum):
    """How well a model knows a source word."""

    KNOWN = 0
    DOUBTFUL = 1  # capitalized, a name, rare, or seen only in another form: the model's translation is checked
    NAME = 2  # masked, because the model would write another name
    UNSEEN = 3  # masked, because it would also derail the translation of its context


class Suspect(NamedTuple):
    """A source word that a translation may lack."""

    word_index: int
    word: str
    is_name: bool  # by its capital or by the tables


class NameHandler:
    """Finds, spells and restores the names and unseen words of one direction. Thread-safe.

    Args:
        vocabulary: The model's training words.
        placer: Positions the restored words.
        source_language: The source language code.
        target_language: The target language code.
        target_script: The ISO 15924 code of the output.

    Attributes:
        familiarities: That of the least familiar word in each white-space-delimited source string.
        is_name: Tests a lexicon form, whatever its case in the sentence.
        copied_words: The unattested source-script words in each white-space-delimited string of a translation.
    """

    def __init__(
        self,
        vocabulary: LexiconVocabulary,
        placer: WordPlacer,
        source_language: str,
        target_language: str,
        target_script: str,
    ) -> None:
        self._vocabulary, self._source_language = vocabulary, source_language
        self._target, self._target_script = f"{target_language}-{target_script}", target_script
        self._has_suffixes = target_language not in _ISOLATED_NAME_LANGUAGES
        self._placer, self._recognizer = placer, NameRecognizer(vocabulary, source_language, target_language)
        self._negation = get_negation_detector(source_language)
        self._number_words = get_number_grammar(source_language).first_tokens
        self._stop_words = get_stop_words(source_language, warn=False)
        self._source_scripts = find_language(source_language).scripts[:1]
        self._foreign_scripts = set(find_language(source_language).scripts) - {target_script}
        self.familiarities = WordCache(self._classify_text)
        self.is_name = WordCache(self._is_name).__getitem__
        self.copied_words = WordCache(self._find_copied_words)
        self._target_names = WordCache(
            lambda text: list(filter(self._recognizer.is_target_name, vocabulary.keys[text]))
        )
        self._usual_translations = WordCache(self._find_usual_translations)

    def find_masked_ranges(self, sentence: str) -> list[Range]:
        """Return the ranges of the names and unseen words of `sentence`, with the common words of a name."""
        matches = list(WORD_PATTERN.finditer(sentence))
        indices = {i for i, match in enumerate(matches) if self.familiarities[match[0]] >= Familiarity.NAME}
        for index in [index for index in indices if self.familiarities[matches[index][0].lower()] < Familiarity.NAME]:
            # A capital at the start of a sentence or quotation, or in a title, is no evidence of a name.
            preceding_text = sentence[max(matches[index].start() - 2, 0) : matches[index].start()]
            if not _WORD_END.fullmatch(preceding_text) or _is_title(sentence.split()):
                indices.remove(index)
        get_key = self._vocabulary.get_key
        for index in list(indices):
            for neighbor in (index - 1, index + 1):
                if 0 <= neighbor < len(matches) and neighbor not in indices:
                    first, second = matches[min(index, neighbor)], matches[max(index, neighbor)]
                    if sentence[first.end() : second.start()] == " " and self._recognizer.is_name_part(
                        get_key(matches[neighbor][0]), get_key(matches[index][0]), neighbor < index
                    ):
                        indices.add(neighbor)
        return [matches[index].span() for index in sorted(indices)]

    def is_mostly_unseen(self, words: list[str]) -> bool:
        """Return whether the source `words` would be transliterated rather than translated."""
        count = sum(self.familiarities[word] is Familiarity.UNSEEN for word in words)
        return count == len(words) or (count >= _MIN_UNTRANSLATED_WORDS and 3 * count >= 2 * len(words))

    def add_spellings(self, words: Iterable[str], spellings: Spellings) -> None:
        """Add `words` to `spellings` in one batch. A word is copied if its script needs or has no transliterator."""
        words_by_script = defaultdict(list)
        for word in words:
            if word not in spellings:
                spellings[word] = [word]
                if (script := get_script(word[0])) in self._foreign_scripts and not _IDENTIFIER.search(word):
                    words_by_script[script].append(word)
        for script, group in words_by_script.items():
            if can_transliterate(source := f"{self._source_language}-{script}", self._target):
                inputs = list(map(_normalize_case, group))
                rows = load_transliterator(source, self._target).generate_candidates(inputs)
                for word, row in zip(group, rows, strict=True):
                    texts = self._rank_spellings(word, row[:_MAX_SPELLINGS])
                    is_common = self._recognizer.is_common_word(key := self._vocabulary.get_key(word))
                    spellings[word] = texts if is_common and not self.is_name(key) else list(map(_capitalize, texts))

    def spell_word(self, word: str) -> str:
        """Return the best spelling of one source `word`."""
        spellings: Spellings = {}
        self.add_spellings([word], spellings)
        return spellings[word][0]

    def replace_copied_words(self, translation: str, spellings: Spellings) -> str:
        """Replace each word that the model copied by the translation of another inflection, or else by a spelling."""

        def replace_match(match: "regex.Match[str]") -> str:
            if not self.copied_words[word := match[0]]:
                return word
            return [*([] if word[0].isupper() else self._usual_translations[word]), *spellings.get(word, [word])][0]

        return WORD_PATTERN.sub(replace_match, translation)

    def find_suspects(self, words: list[str], translation: str, spellings: Spellings) -> list[Suspect]:
        """Return the unfamiliar source `words` whose usual translation or `spellings` are not in `translation`."""
        target_words, suspects = translation.split(), []
        for suspect in self._list_unfamiliar_words(words):
            if suspect.word in spellings and spellings[suspect.word][0] in target_words:
                continue
            key = self._vocabulary.get_key(suspect.word)
            if self.familiarities[suspect.word] is Familiarity.NAME:
                translations: Collection[str] = ()
            elif suspect.is_name:
                translations = self._usual_translations[suspect.word]
            else:  # an ordinary word has many possible translations, and one that was never aligned needs none
                translations = self._vocabulary.get_translations(key)
                if not translations and key in self._vocabulary.source_counts:
                    continue
            if self._vocabulary.find_target_keys(target_words).isdisjoint(translations):
                suspects.append(suspect)
        return suspects

    def has_invented_name(self, words: list[str], target_words: list[str]) -> bool:
        """Return whether `target_words` have a name that none of the source `words` translates or sounds like."""
        if not any(map(self._target_names.__getitem__, target_words)):
            return False
        vocabulary = self._vocabulary
        keys = [key for word in words for key in vocabulary.keys[word]]
        return not all(
            any(is_similar_sound(key, name) or name in self._usual_translations[key] for key in keys)
            for word in target_words
            for name in self._target_names[word]
        )

    def has_untranslated_word(self, runs: Iterable[str], spellings: Spellings) -> bool:
        """Return whether the masked `runs` have common words whose transliterations a reader may not know.

        One suffices in English. An Indian language borrows freely, so that a single one is probably a loanword.
        """
        recognizer, get_key = self._recognizer, self._vocabulary.get_key
        words = [
            word
            for word in WORD_PATTERN.findall(" ".join(runs))
            if self.familiarities[word] is Familiarity.UNSEEN and recognizer.is_common_word(get_key(word))
        ]
        if self._target_script != "Latn":
            return len(words) > _MAX_LOANWORDS
        return not all(recognizer.is_common_target_word(spellings[word][0].lower()) for word in words)

    def restore_names(
        self, words: list[str], hypothesis: Hypothesis, suspects: list[Suspect], spellings: Spellings
    ) -> tuple[Hypothesis, int]:
        """Put back the names and unseen words that `hypothesis` lacks in any spelling.

        Args:
            words: The white-space-delimited words of the source.
            hypothesis: Their translation.
            suspects: The result of `find_suspects`.
            spellings: Includes the `suspects`.

        Returns:
            The hypothesis, with the warning "name" if a name was missing, and the number of restored common words.
        """
        target_keys = self._vocabulary.find_target_keys(hypothesis.text.split())
        missing: dict[int, str] = {}
        # The words that must stay: the other names.
        known_spellings = (spellings.get(word, ()) for word in WORD_PATTERN.findall(" ".join(words)))
        present = {self._vocabulary.get_key(texts[0]) for texts in known_spellings if texts}
        common_count, warnings = 0, hypothesis.warnings
        for suspect in suspects:
            if (spelling := self._vocabulary.get_key(spellings[suspect.word][0])) in target_keys:
                present.add(spelling)
            elif expected := self._find_expected_words(suspect, spellings[suspect.word]):
                matches = select_similar(target_keys, {*expected, *spellings[suspect.word]}, self._has_suffixes)
                present.update(matches)
                if not matches:
                    if suspect.is_name or not self._recognizer.is_listed(self._vocabulary.get_key(suspect.word)):
                        warnings += ("name",)
                    else:
                        common_count += 1
                    # The lexicon is in lower case, so a copied word takes its capitals from the source.
                    word = suspect.word if suspect.word.lower() == expected[0].lower() else expected[0]
                    missing[suspect.word_index] = f"{missing.get(suspect.word_index, '')} {word}".lstrip()
        if not missing:
            return hypothesis, 0
        hypothesis = self._placer.place_words(words, hypothesis, missing, present)
        return hypothesis._replace(warnings=warnings), common_count

    def _list_unfamiliar_words(self, words: list[str]) -> Iterator[Suspect]:
        for index, text in enumerate(words):
            if self.familiarities[text]:
                for word in WORD_PATTERN.findall(text):
                    is_name = word[0].isupper() and index > 0 and not _is_title(words)
                    key = self._vocabulary.get_key(word)
                    is_rare = self._vocabulary.source_counts.get(key, 0) <= MAX_RARE_COUNT
                    is_name = (is_name and (is_rare or not self._recognizer.is_common_word(key))) or self.is_name(key)
                    if self.familiarities[word := word if is_name else word.lower()]:
                        yield Suspect(index, word, is_name)

    def _find_expected_words(self, suspect: Suspect, spellings: list[str]) -> list[str]:
        """Return the acceptable translations of `suspect`, best first, or none if it is a rare word but no name."""
        key = self._vocabulary.get_key(suspect.word)
        count, links = self._vocabulary.source_counts.get(key, 0), self._vocabulary.get_translations(key)
        attested = list(map(_capitalize, select_similar(links, spellings))) if count else []
        usual = self._usual_translations[suspect.word]
        if not suspect.is_name:
            return [] if count and not attested else [*attested, *usual, *spellings]
        # The aligner's links for a rare word are unreliable.
        if count <= MAX_RARE_COUNT or self.familiarities[suspect.word] is Familiarity.NAME:
            return [*attested, *spellings]
        return [*map(_capitalize, usual), *attested]

    def _rank_spellings(self, word: str, candidates: Sequence[tuple[str, float]]) -> list[str]:
        """Prefer the spellings that the training text aligns with `word`, and then the other words in it."""
        texts = [text for text, _ in candidates]
        vocabulary, is_common = self._vocabulary, self._recognizer.is_common_target_word
        key = vocabulary.get_key(word)
        links = vocabulary.get_translations(key) if key in vocabulary.source_counts else {}
        similar = select_similar(filterfalse(is_common, links), texts[:1])
        attested = [text for text in links if text in texts or text in similar]
        is_name = self.is_name(key)
        familiar = {
            text
            for text, score in candidates
            if text in vocabulary.target_counts
            and not (is_name and (is_common(text) or score < candidates[0][1] - _MAX_NAME_SCORE_DEFICIT))
        }
        others = sorted(texts, key=lambda text: text not in familiar)
        if is_name and not attested and (spelling := self._recognizer.find_attested_spelling(key)):
            attested = [spelling] * (get_script(spelling[0]) == self._target_script)
        return list(dict.fromkeys(attested + others))

    def _is_name(self, key: str) -> bool:
        is_foreign = get_script(key[0]) in self._source_scripts  # a word in another script is copied
        is_contraction = "'" in key and key in self._vocabulary.source_counts
        return is_foreign and not is_contraction and self._recognizer.is_name(key)

    def _classify_text(self, text: str) -> Familiarity:
        counts = self._vocabulary.source_counts
        if counts.get(text, 0) > MAX_RARE_COUNT and not self.is_name(text):
            return Familiarity.KNOWN
        return max(map(self._classify_word, WORD_PATTERN.findall(text)), default=Familiarity.KNOWN)

    def _classify_word(self, word: str) -> Familiarity:
        key = self._vocabulary.get_key(word)
        count = self._vocabulary.source_counts.get(key, 0)
        may_be_name = self.is_name(key) or (word[0].isupper() and not self._recognizer.is_common_word(key))
        is_frequent = count > MAX_RARE_COUNT and not may_be_name
        if is_frequent or len(key) == 1 or key in self._stop_words:
            return Familiarity.KNOWN
        is_negation = self._negation and self._negation.polarities[key] >= Polarity.PRIVATIVE
        if is_negation or self._number_words.issuperset(fold_tokens(key)):  # these have checks of their own
            return Familiarity.KNOWN
        translations = self._vocabulary.get_translations(key)
        if word.istitle() and self._recognizer.is_given_name(key):
            return Familiarity.NAME
        if self.is_name(key) and not self._recognizer.has_usual_translation(key):
            return Familiarity.NAME if count or translations or word[0].isupper() else Familiarity.UNSEEN
        # A model gives a capitalized common word a better context than it gives a placeholder.
        is_learnable = count > _MAX_UNALIGNED_COUNT or translations or word[0].isupper()
        return Familiarity.DOUBTFUL if is_learnable else Familiarity.UNSEEN

    def _find_usual_translations(self, word: str) -> list[str]:
        key = self._vocabulary.get_key(word)
        links = self._vocabulary.get_translations(key)
        if key in self._vocabulary.source_counts:
            min_count = _MIN_USUAL_SHARE * self._vocabulary.source_counts[key]
        else:  # the links of its other inflections
            min_count = max(_MIN_USUAL_SHARE * sum(links.values()), 2)
        return [target for target, count in links.items() if count >= min_count]

    def _find_copied_words(self, text: str) -> list[str]:
        if text in self._vocabulary.target_counts:
            return []
        return [
            word
            for word in WORD_PATTERN.findall(text)
            if get_script(word[0]) in self._foreign_scripts
            and self._vocabulary.get_key(word) not in self._vocabulary.target_counts
        ]


def _normalize_case(word: str) -> str:
    """Return `word` in capitals if it is to be spelled letter by letter."""
    if len(word) > _MAX_INITIALISM_LENGTH:
        return word.lower()
    return word.upper() if _ABBREVIATION.fullmatch(word) else word


def _capitalize(word: str) -> str:
    return word[0].upper() + word[1:]


def _is_title(words: list[str]) -> bool:
    return len(words) > 2 and not any(word[0].islower() and len(word) > 3 for word in words)


def select_similar(words: Iterable[str], spellings: Collection[str], allow_suffix: bool = False) -> list[str]:
    """Return the `words` that resemble one of `spellings`. With `allow_suffix`, they may have a case suffix."""
    spellings = [spelling.lower() for spelling in spellings]
    matches = (
        word
        for word in words
        for text in spellings
        if allow_suffix or abs(len(word) - len(text)) <= 1  # प्रियंका is not a spelling of प्रिया
        if Indel.normalized_similarity(word[: len(text) + 1], text) >= _MIN_SIMILARITY
    )
    return list(dict.fromkeys(matches))
