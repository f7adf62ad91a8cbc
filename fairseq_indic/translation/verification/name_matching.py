"""The name check of a model without a lexicon: each name on the English side must sound like a word of the other."""

from itertools import pairwise

from fairseq_indic.text.word_cache import WordCache
from fairseq_indic.translation.verification.sounds import may_spell_name
from fairseq_indic.translation.verification.vocabulary import WORD_PATTERN
from fairseq_indic.translation.verification.word_classes import WordClass, load_word_classes

_MIN_NAME_LENGTH = 3
_DERIVED_SUFFIXES = ("an", "ans", "ese", "ish", "ic", "ism", "ist", "ists")  # of adjectives such as "Italian"


def has_unmatched_name(english_words: list[str], other_words: list[str]) -> bool:
    """Return whether one of the white-space-delimited `english_words` is a name that `other_words` lack."""
    if not any(map(_NAMES.__getitem__, english_words)):
        return False
    words = WORD_PATTERN.findall(" ".join(other_words))
    words += map(str.__add__, words[:-1], words[1:])
    return not all(
        # A language may write two words as one, as in न्यूयॉर्क.
        any(may_spell_name(form, word) for form in (name, previous * previous.istitle() + name) for word in words)
        for previous, text in pairwise(["", *english_words])
        for name in _NAMES[text]
    )


def _find_names(text: str) -> list[str]:
    """Return the capitalized words of `text` that no language would translate."""
    table = load_word_classes("en")
    return [
        word
        for word in WORD_PATTERN.findall(text)
        if table and word.istitle() and len(word) >= _MIN_NAME_LENGTH
        if table.classes[word.lower()] is WordClass.UNLISTED and not word.endswith(_DERIVED_SUFFIXES)
    ]


_NAMES = WordCache(_find_names)
