"""The tagger's observations of a token: its case-folded spelling, its shape and its capitalization class."""

import re
from collections.abc import Sequence

import numpy as np

from fairseq_indic.text.normalization import normalize

# These values are stored in a TAGGER. NEUTRAL means that capitalization is uninformative: a sentence-initial capital,
# a sentence in a single case, or a caseless script.
NEUTRAL, LOWER, TITLE, UPPER = CASES = range(4)
PLAIN, WITH_DIGIT, HYPHENATED, DOTTED, ADDRESS, NUMBER, SYMBOL = SHAPES = range(7)

_FOLDING = str.maketrans({"’": "'", "ʼ": "'", "‘": "'", "“": '"', "”": '"', "…": "...", "\u200c": None, "\u200d": None})
_DIGIT_PATTERN = re.compile(r"\d")
_LETTER_PATTERN = re.compile(r"[^\W\d_]")
_SENTENCE_START_PUNCTUATION = frozenset('"“‘([:.?!*•')


def fold_word(word: str) -> str:
    """Normalize and lower-case `word`, replace typographic punctuation by ASCII, and remove zero-width joiners."""
    return word.lower() if word.isascii() else normalize(word).lower().translate(_FOLDING)


def compute_lexicon_key(word: str) -> str:
    """Fold `word`, and replace every digit by 0."""
    key = fold_word(word)
    return key if key.isalpha() else _DIGIT_PATTERN.sub("0", key)


def has_letters(word: str) -> bool:
    return _LETTER_PATTERN.search(word) is not None


def classify_shapes(keys: Sequence[str]) -> np.ndarray:
    """Return one of `SHAPES` for each lexicon key."""
    return np.array([PLAIN if key.isalpha() else _classify_shape(key) for key in keys], np.int64)


def _classify_shape(key: str) -> int:
    if not has_letters(key):
        return NUMBER if any(map(str.isnumeric, key)) else SYMBOL
    if "@" in key or "://" in key or key.startswith("www."):
        return ADDRESS
    return WITH_DIGIT if "0" in key else HYPHENATED if "-" in key else DOTTED if "." in key else PLAIN


def classify_cases(words: Sequence[str], tokens: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return one of `CASES` for each token, in its context. The arguments are as `index_words` returns them."""
    cases = np.array([LOWER if word.islower() else _classify_case(word) for word in words], np.int8)[tokens]
    is_initial = np.ones(len(tokens) + 1, bool)
    is_initial[1:] = np.fromiter(map(_SENTENCE_START_PUNCTUATION.__contains__, words), bool, len(words))[tokens]
    is_initial[offsets] = True
    lengths = np.diff(offsets)
    starts, lengths = offsets[:-1][lengths > 0], lengths[lengths > 0]
    is_mixed_case = np.logical_or.reduceat(cases == LOWER, starts) & np.logical_or.reduceat(cases >= TITLE, starts)
    return cases * (is_mixed_case.repeat(lengths) & ~(is_initial[:-1] & (cases == TITLE)))


def _classify_case(word: str) -> int:
    if word.isupper() and len(word) > 1:
        return UPPER
    return NEUTRAL if word == word.lower() else TITLE
