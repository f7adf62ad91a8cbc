"""Recognizing names without their capitals, and those that a model's training text does not translate faithfully.

A corpus may localize names, as MASSIVE translates "john" by राम, and the few occurrences of a rare name are often
misaligned. A model reproduces both.
"""

from functools import cached_property
from itertools import islice

from fairseq_indic.translation.verification.sounds import is_similar_sound
from fairseq_indic.translation.verification.vocabulary import LexiconVocabulary
from fairseq_indic.translation.verification.word_classes import WordClass, load_word_classes

_MIN_USUAL_LINKS = 3
_MIN_USUAL_SHARE = 0.4  # of a name's occurrences, for a translation to be its usual one
# Of the translation's occurrences. A localization, such as दिल्ली, stands for many names.
_MIN_REVERSE_SHARE, _LENIENT_REVERSE_SHARE = 0.3, 0.1
_TRUSTED_LINK_COUNT = 30  # a translation that is this frequent may be shared, as by "Egypt" and "Egyptian"
_SAMPLE_COUNTS, _SAMPLE_SIZE = range(4, 16), 60  # of the names that show whether a corpus localizes
_MAX_GIVEN_NAME_COUNT = 10  # above it, the links show whether such a word is used as a name
_STEM_LENGTH = 3  # code points that the inflections of a name have in common
_MIN_SPELLED_SHARE = 0.6  # of a name's occurrences, by words that sound like it
_MIN_NAME_SHARE, _MIN_NAME_SHARE_IF_COMMON = 0.5, 0.8  # of a word's links, to names, for it to be a name
_AMBIGUOUS_CLASSES = (WordClass.AMBIGUOUS, WordClass.GIVEN_NAME)


class NameRecognizer:
    """Classifies the source words of one direction by the shipped tables and the lexicon. Thread-safe.

    It needs the table of either language: a word that is aligned to names is a name.
    """

    def __init__(self, vocabulary: LexiconVocabulary, source_language: str, target_language: str) -> None:
        self._vocabulary = vocabulary
        self._source_table, self._target_table = map(load_word_classes, (source_language, target_language))

    def is_common_word(self, key: str) -> bool:
        """Return whether the source language's table lists `key` as no name."""
        return self._get_source_class(key) is WordClass.COMMON

    def is_listed(self, key: str) -> bool:
        """Return whether the source language's table lists `key` as a common word, which may also be a name."""
        return self._get_source_class(key) in (WordClass.COMMON, *_AMBIGUOUS_CLASSES)

    def is_name(self, key: str) -> bool:
        """Return whether the lexicon form `key` is a name or a term that no dictionary would translate."""
        word_class = self._get_source_class(key)
        if word_class in (WordClass.UNLISTED, WordClass.TRANSLATED_NAME):
            return not self._translates_common_word(key, 1 if self._is_corpus_faithful else 2)
        if word_class is WordClass.GIVEN_NAME and self._vocabulary.source_counts.get(key, 0) <= _MAX_GIVEN_NAME_COUNT:
            return not self._translates_common_word(key, 2)
        links = self._vocabulary.get_translations(key)
        link_count = sum(links.values())
        if not self._target_table or not links:
            return False
        # A rare but correct translation is unlisted too. Only a corpus that localizes is evidence against the table.
        if word_class and self._is_corpus_faithful:
            return False
        if word_class is WordClass.COMMON and 2 * next(iter(links.values())) > link_count - 1:
            return False
        # The tolerated weight of common words. The most frequent link usually exceeds it.
        tolerance = link_count * (
            1 - (_MIN_NAME_SHARE_IF_COMMON if word_class is WordClass.COMMON else _MIN_NAME_SHARE)
        )
        for word, count in links.items():
            target_class = WordClass.COMMON if word == key or "'" in word else self._target_table.classes[word]
            tolerance -= count * (0.5 if target_class in _AMBIGUOUS_CLASSES else target_class is WordClass.COMMON)
            if tolerance < 0:
                return False
        return True

    def has_usual_translation(self, key: str) -> bool:
        """Return whether a model probably translates the name `key` faithfully: by its sound, or conventionally."""
        links = self._vocabulary.get_translations(key)
        if key not in self._vocabulary.source_counts:  # an English name has no inflections
            return self._is_corpus_faithful and not key.isascii() and self._has_exclusive_link(key, True, 1)
        word = next(iter(links), "")
        is_translated = WordClass.TRANSLATED_NAME in (self._get_source_class(key), self._get_target_class(word))
        if is_translated and self._has_exclusive_link(key, True, 2 if self._is_corpus_faithful else _MIN_USUAL_LINKS):
            return True
        if self._is_corpus_faithful and not self.is_listed(key) and self._has_exclusive_link(key, False):
            return True
        spelled_count = sum([count for word, count in links.items() if is_similar_sound(key, word)])
        return spelled_count >= max(_MIN_USUAL_LINKS, _MIN_SPELLED_SHARE * self._vocabulary.source_counts[key])

    def find_attested_spelling(self, key: str) -> str | None:
        """Return the main translation of the rare name `key` if it is that name's own, and sounds like it."""
        word = next(iter(self._vocabulary.get_translations(key)), "")
        is_attested = key in self._vocabulary.source_counts and self._has_exclusive_link(key, True, 1)
        return word if is_attested and is_similar_sound(key, word) and not self.is_common_target_word(word) else None

    def is_target_name(self, key: str) -> bool:
        """Return whether the target word `key` is no common word, and is known only as the localization of names."""
        source = self._vocabulary.main_sources.get(key)
        if not source or self._get_target_class(key) not in (WordClass.UNLISTED, None):
            return False
        return self.is_name(source) and not self.has_usual_translation(source)

    def is_given_name(self, key: str) -> bool:
        """Return whether `key` is a common word that a capital within a sentence makes a person's name."""
        return self._get_source_class(key) is WordClass.GIVEN_NAME

    def is_name_part(self, key: str, name_key: str, is_first: bool) -> bool:
        """Return whether `key` belongs to the adjacent name `name_key`, which it precedes if `is_first`."""
        pair = (key, name_key) if is_first else (name_key, key)
        if self._source_table and self._source_table.has_name_pair(*pair):
            return True
        return self._get_source_class(key) in _AMBIGUOUS_CLASSES and not self._has_exclusive_link(key, True)

    def is_common_target_word(self, key: str) -> bool:
        """Return whether the target language's table lists `key` as no name."""
        return self._get_target_class(key) is WordClass.COMMON

    @cached_property
    def _is_corpus_faithful(self) -> bool:
        """Whether most names of moderate frequency are translated by their sound, so that other links are credible."""
        counts = self._vocabulary.source_counts
        keys = (key for key, count in counts.items() if count in _SAMPLE_COUNTS)
        names = list(islice(filter(self._is_name_candidate, keys), _SAMPLE_SIZE))
        main_links = (next(iter(self._vocabulary.get_translations(name)), "") for name in names)
        return 2 * sum(map(is_similar_sound, names, main_links)) >= len(names)

    def _is_name_candidate(self, key: str) -> bool:
        if self._source_table:
            return self._source_table.is_name(key) and not self._translates_common_word(key, _MIN_USUAL_LINKS)
        return self.is_name(key)

    def _has_exclusive_link(self, key: str, may_be_shared: bool, min_link_count: int = _MIN_USUAL_LINKS) -> bool:
        """Return whether one translation accounts for much of `key`, and `key` for much of that translation."""
        vocabulary = self._vocabulary
        if not (links := vocabulary.get_translations(key)):
            return False
        word, word_count = next(iter(links.items()))
        link_count = sum([count for other, count in links.items() if other.startswith(word[:_STEM_LENGTH])])
        count = vocabulary.source_counts.get(key) or sum(links.values())
        if link_count < max(min_link_count, _MIN_USUAL_SHARE * count):
            return False
        min_share = _LENIENT_REVERSE_SHARE if may_be_shared else _MIN_REVERSE_SHARE
        return word_count >= min(min_share * vocabulary.target_counts.get(word, 0), _TRUSTED_LINK_COUNT)

    def _get_source_class(self, key: str) -> WordClass | None:
        return self._source_table.classes[key] if self._source_table else None

    def _get_target_class(self, key: str) -> WordClass | None:
        return self._target_table.classes[key] if self._target_table else None

    def _translates_common_word(self, key: str, min_link_count: int) -> bool:
        """Return whether an unlisted word is a misspelling or a derivative of a common word, as "whats" is."""
        links = self._vocabulary.get_translations(key)
        word, count = next(iter(links.items()), ("", 0))
        if count < max(min_link_count, _MIN_USUAL_SHARE * self._vocabulary.source_counts.get(key, sum(links.values()))):
            return False
        if self._target_table:
            return self.is_common_target_word(word)
        return self.is_common_word(self._vocabulary.main_sources.get(word, key))
