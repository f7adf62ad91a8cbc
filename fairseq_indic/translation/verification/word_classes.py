"""The shipped tables that tell a language's common words from names, without the evidence of a capital."""

from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np

from fairseq_indic.text.word_cache import WordCache
from fairseq_indic.transliteration.frequencies import HashedScores

WORD_CLASS_DIRECTORY = Path(__file__).parent / "resources"
_SPELLING_VARIANTS = {ord("़"): None, ord("ँ"): "ं", 0x200C: None, 0x200D: None}


class WordClass(IntEnum):
    """What a word is in general text. The values are stored in the tables."""

    UNLISTED = 0  # a name, a technical term or a misspelling
    COMMON = 1
    AMBIGUOUS = 2  # a common word that is also a name, such as "swift"
    TRANSLATED_NAME = 3  # often has another form in other languages, such as "Egypt"
    GIVEN_NAME = 4  # an ambiguous word that is a name if it is capitalized within a sentence, such as "rose"


class WordClassTable:
    """The classes of one language's words. About one unlisted word in 2,000 gets another word's class.

    Attributes:
        classes: The class of each normalized, lower-case word.
    """

    def __init__(self, scores: HashedScores) -> None:
        self._scores, classes = scores, list(WordClass)
        self.classes = WordCache(
            lambda key: classes[int(scores.get_score(key if key.isascii() else fold_variants(key)))]
        )

    def is_name(self, key: str) -> bool:
        """Return whether the word `key` is no common word."""
        return self.classes[key] in (WordClass.UNLISTED, WordClass.TRANSLATED_NAME)

    def has_name_pair(self, first_key: str, second_key: str) -> bool:
        """Return whether two consecutive words are part of one name, as in "new york"."""
        return bool(self._scores.get_score(f"{first_key} {second_key}"))


@cache
def load_word_classes(language: str) -> WordClassTable | None:
    """Return the table for the code `language`, or None if there is none."""
    if not (path := WORD_CLASS_DIRECTORY / f"{language}.npz").exists():
        return None
    with np.load(path) as archive:
        return WordClassTable(HashedScores(archive))


def fold_variants(key: str) -> str:
    """Remove the optional marks of Devanagari spelling from `key`, so that दरवाज़ा equals दरवाजा."""
    return key.translate(_SPELLING_VARIANTS)
