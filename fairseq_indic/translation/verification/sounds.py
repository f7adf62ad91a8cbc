"""A rough test of whether two words, in any scripts, can be the same name. It needs no transliteration model."""

__lazy_modules__ = ["rapidfuzz.distance"]

import re
import unicodedata
from functools import cache

from rapidfuzz.distance import Indel

from fairseq_indic.text.word_cache import WordCache

_MIN_SIMILARITY = 0.7  # above the two thirds of प्रिया and प्रियंका
_MIN_LENIENT_SIMILARITY = 0.65  # if the first consonants are equal
_ENGLISH_SPELLINGS = {"ch": "j", "g(?=[eiy])": "j", "c(?=[eiy])|t(?=ion)": "s", "(?<=[aeiou])gh": "", "x": "ks"}
_ENGLISH_SPELLING = re.compile("|".join(f"({pattern})" for pattern in _ENGLISH_SPELLINGS))
# Voicing, aspiration, vowels and semivowels differ between spellings of one name.
_CONSONANT_CLASSES = str.maketrans("bfdgqcz", "pptkkkj", "aeiouyhwv")
_REPEATED_LETTER = re.compile(r"(.)\1+")


def is_similar_sound(name: str, word: str) -> bool:
    """Return whether `word` has about the consonants of `name`."""
    return Indel.normalized_similarity(_SOUND_KEYS[name], _SOUND_KEYS[word]) >= _MIN_SIMILARITY


def may_spell_name(name: str, word: str) -> bool:
    """Like `is_similar_sound`, but allow a case suffix on `word`, and one letter for S and J, as Tamil has."""
    name_key, key = (_SOUND_KEYS[text].replace("j", "s") for text in (name, word))
    key = key[: max(len(name_key), 2)]
    min_similarity = _MIN_LENIENT_SIMILARITY if key[:1] == name_key[:1] else _MIN_SIMILARITY
    return Indel.normalized_similarity(name_key, key) >= min_similarity


def _compute_sound_key(word: str) -> str:
    replacements = list(_ENGLISH_SPELLINGS.values())
    word = _ENGLISH_SPELLING.sub(lambda match: replacements[(match.lastindex or 1) - 1], word.lower())
    return _REPEATED_LETTER.sub(r"\1", "".join(map(_romanize_letter, word)).translate(_CONSONANT_CLASSES))


@cache
def _romanize_letter(letter: str) -> str:
    """Return the consonant of `letter` by its Unicode name, such as DEVANAGARI LETTER KHA, or else a vowel or ""."""
    match unicodedata.name(letter, "").lower().split():
        case ["latin", _, "letter", name, *_]:
            return name[0]
        case [*_, "anusvara" | "tippi" | "bindi"]:
            return "n"
        case [*_, "vocalic", name]:
            return name[0]
        case ["ol", "chiki", "letter", name]:  # a consonant's name starts with a vowel, and a vowel's with L
            return name[1:2]
        case [_, "letter", "chillu" | "khanda", name] | [_, "letter", name, *_]:
            return "j" if name.startswith(("c", "tch")) else name[0]
    return ""


_SOUND_KEYS = WordCache(_compute_sound_key)
