"""Lossy text simplification, which some published recipes require. Every step is off by default."""

# The command line imports `Simplification` to print its help.
__lazy_modules__ = ["fairseq_indic.text.tokenization", "regex"]

from collections.abc import Iterable
from dataclasses import dataclass

import regex

from fairseq_indic.text.normalization import normalize, normalize_lines
from fairseq_indic.text.stop_words import get_stop_words
from fairseq_indic.text.tokenization import tokenize_word
from fairseq_indic.text.word_cache import WordCache


@dataclass(frozen=True)
class Simplification:
    """The simplification steps to apply."""

    lowercase: bool = False
    remove_symbols: bool = False
    remove_punctuation: bool = False
    remove_stop_words: bool = False


class Simplifier:
    """Applies `simplification` to text in `language`. The operation is idempotent."""

    def __init__(self, simplification: Simplification, language: str) -> None:
        self._simplification = simplification
        self._stop_words = get_stop_words(language) if simplification.remove_stop_words else frozenset()
        self._simplified_words = WordCache(self._simplify_word)

    def simplify_lines(self, lines: Iterable[str]) -> list[str]:
        """Return `lines`, normalized and simplified."""
        normalized = normalize_lines(lines)
        if self._simplification == Simplification():
            return normalized
        return normalize_lines(" ".join(map(self._simplified_words.__getitem__, line.split())) for line in normalized)

    def _simplify_word(self, word: str) -> str:
        """Repeat to a fixed point, because removing "it" from "it's" exposes the apostrophe to removal."""
        simplified = normalize(self._apply_steps(word))
        return word if simplified == word else " ".join(map(self._simplify_word, simplified.split()))

    def _apply_steps(self, word: str) -> str:
        if self._simplification.lowercase:
            word = word.lower()
        if self._simplification.remove_symbols:
            word = regex.sub(r"(?=[\p{S}#%&*@\\_§¶†‡•‰])\X", " ", word)
        if self._simplification.remove_punctuation:
            # An apostrophe inside a word is part of its spelling, and 3.5 is one number.
            word = regex.sub(r"(?!(?<=[\p{L}\p{M}])['’]\p{L}|(?<=\d)[.,:/٫٬]\d)\p{P}", " ", word)
        if self._stop_words:
            tokens = (token for part in word.split() for token in (*tokenize_word(part), " "))
            word = "".join(" " if token.lower().replace("’", "'") in self._stop_words else token for token in tokens)
        return word
