"""Finding the negation in a sentence, and comparing it with that of a translation."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import cache, cached_property
from typing import Literal, NamedTuple

import regex

from fairseq_indic.text.negation_grammar import NEGATION_GRAMMARS
from fairseq_indic.text.negation_markers import NEGATION_MARKERS, NegationMarkers
from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.word_cache import MAX_WORD_LENGTH, WordCache

_WORD = regex.compile(r"[\p{L}\p{M}]+(?:'[\p{L}\p{M}]+)*")
_FOLDING_TABLE = {ord("’"): "'", ord("ʼ"): "'", 0x200C: None, 0x200D: None}
_CLAUSE_END = re.compile(r"[,;:—،؛.!?।॥۔]\W*$")


class Polarity(IntEnum):
    """How negative a word is. See `NegationMarkers` for the meaning of each level."""

    NONE = 0
    LICENSING = 1
    IMPLICIT = 2
    PRIVATIVE = 3
    EXPLICIT = 4


class Negation(NamedTuple):
    """The negation of one sentence."""

    explicit_indices: tuple[int, ...] = ()  # of the words with an explicit negation, outside idioms
    privative_indices: tuple[int, ...] = ()
    implicit_count: int = 0  # includes the idioms
    licensing_count: int = 0
    idiom_count: int = 0

    @property
    def negative_count(self) -> int:
        """The number of words that can be the translation of an explicit negation."""
        return len(self.explicit_indices) + len(self.privative_indices) + self.implicit_count


type NegationError = Literal[
    "lost", "invented", "misplaced", "idiom"
]  # the last is an idiom that was translated literally


class NegationDetector:
    """Finds the negation of one language's sentences.

    Attributes:
        polarities: The polarity of each white-space-delimited word, with any attached punctuation.
    """

    def __init__(self, markers: NegationMarkers) -> None:
        self._markers = markers
        self.polarities = WordCache(self._classify_word)

    def find_negation(self, words: list[str]) -> Negation:
        """Return the negation of the sentence that consists of the white-space-delimited `words`."""
        polarities = list(map(self.polarities.__getitem__, words))
        if not any(polarities):
            return Negation()
        idiom_count = 0
        if self._markers.idioms and max(polarities) >= Polarity.PRIVATIVE:
            text = " ".join(map(_fold_word, words))
            for idiom in self._idioms.finditer(text):
                idiom_count += 1
                first = text.count(" ", 0, idiom.start())
                for index in range(first, first + idiom[0].count(" ") + 1):
                    polarities[index] = min(polarities[index], Polarity.IMPLICIT)
        explicit, privative = (
            tuple(index for index, polarity in enumerate(polarities) if polarity == level)
            for level in (Polarity.EXPLICIT, Polarity.PRIVATIVE)
        )
        implicit_count, licensing_count = map(polarities.count, (Polarity.IMPLICIT, Polarity.LICENSING))
        return Negation(explicit, privative, implicit_count, licensing_count, idiom_count)

    def is_prohibitive(self, clause: str) -> bool:
        """Return whether `clause` is a negative command."""
        return self._prohibitive.search(" ".join(map(_fold_word, clause.split()))) is not None

    def _classify_word(self, word: str) -> Polarity:
        if len(word) > MAX_WORD_LENGTH:
            return Polarity.NONE
        parts = _WORD.findall(_fold_word(word))
        if len(parts) == 1:
            match = self._word_pattern.fullmatch(parts[0])
            return Polarity[str(match.lastgroup)] if match else Polarity.NONE
        matches = filter(None, map(self._word_pattern.fullmatch, parts))
        polarity = max((Polarity[str(match.lastgroup)] for match in matches), default=Polarity.NONE)
        # In a compound, such as "no-fly", the negation applies to the compound and not to the clause.
        return min(polarity, Polarity.IMPLICIT) if "-" in word else polarity

    @cached_property
    def _word_pattern(self) -> re.Pattern[str]:
        markers = self._markers
        groups = {"NONE": markers.exceptions, "EXPLICIT": markers.explicit, "PRIVATIVE": markers.privative}
        groups |= {"IMPLICIT": markers.implicit, "LICENSING": markers.licensing}
        pattern = "|".join(f"(?P<{name}>{join_patterns(group.split())})" for name, group in groups.items())
        # `re` compiles much faster than `regex`, but its word class excludes vowel signs.
        return re.compile(pattern.replace(r"\w", "."))

    @cached_property
    def _idioms(self) -> "regex.Pattern[str]":
        return _compile_phrases(self._markers.idioms)

    @cached_property
    def _prohibitive(self) -> "regex.Pattern[str]":
        return _compile_phrases(self._markers.prohibitive)


@cache
def get_negation_detector(language: str) -> NegationDetector | None:
    """Return the detector for the code `language`, or None if there is no table for it."""
    return NegationDetector(NEGATION_MARKERS[language]) if language in NEGATION_MARKERS else None


def is_verb(word: str, language: str) -> bool:
    """Return whether `word` has the form of a finite verb. It is False in a language whose forms do not show that."""
    return language in NEGATION_GRAMMARS and _compile_verb_pattern(language).fullmatch(word) is not None


def compare_negations(source: Negation, translation: Negation, clause_count: int) -> NegationError | None:
    """Return how the negation of `translation` differs from that of `source`, or None if they can mean the same.

    Args:
        source: The source's negation.
        translation: The translation's negation.
        clause_count: The number of source clauses with an explicit negation. "Neither A nor B" is one.
    """
    if source.explicit_indices:
        # A negative word that the source also has does not translate its explicit negation.
        explained_count = source.negative_count - len(source.explicit_indices)
        lexical_count = translation.negative_count - len(translation.explicit_indices)
        kept_count = len(translation.explicit_indices) + max(lexical_count - explained_count, 0)
        return "lost" if kept_count < clause_count else None
    if source.privative_indices:
        return None if translation.negative_count or translation.licensing_count else "lost"
    return "invented" if translation.explicit_indices and not source.negative_count + source.licensing_count else None


def join_patterns(patterns: Iterable[str]) -> str:
    """Return a regular expression that matches any of `patterns`, in which `_` is a space, in normalized text."""
    return "|".join(normalize(pattern).replace("_", " ") for pattern in patterns) or "(?!)"


@cache
def _compile_verb_pattern(language: str) -> "regex.Pattern[str]":
    return regex.compile(rf"\p{{P}}*(?:{join_patterns(NEGATION_GRAMMARS[language].verbs.split())})\p{{P}}*")


def _compile_phrases(patterns: str) -> "regex.Pattern[str]":
    return regex.compile(rf"(?<!\w)(?|{join_patterns(patterns.split())})(?!\w)")


def _fold_word(word: str) -> str:
    return word.lower() if word.isascii() else normalize(word).lower().translate(_FOLDING_TABLE).replace(" ", "")
