"""Input that is not in the model's source language: rejecting a whole file, and flagging a sentence that is copied."""

__lazy_modules__ = ["fairseq_indic.detection.detector"]

from collections import Counter
from collections.abc import Sequence

import regex

from fairseq_indic.detection.detector import count_words, detect, detectable_languages
from fairseq_indic.errors import UserError
from fairseq_indic.languages import UNDETERMINED, Direction, find_language
from fairseq_indic.text.scripts import find_dominant_script
from fairseq_indic.translation.masking import Piece, Segment
from fairseq_indic.translation.verification.vocabulary import LexiconVocabulary

_MAX_SAMPLE_TEXTS, _MAX_SAMPLE_LENGTH = 200, 1000
_MIN_KNOWN_RATE = 0.75  # of words in the lexicon. Closely related languages share fewer
_MIN_FOREIGN_RATE = 0.8  # of words, to reject the input. In a mixed file, the foreign lines are flagged instead
_MIN_WORDS_IN_OTHER_SCRIPT, _MIN_WORDS_IN_SAME_SCRIPT = 2, 12
_MIN_DISTINCT_WORDS = 8  # a list of names, or one repeated word, says little about the language
_GENERATED_KINDS = ("term", "quantity")  # spans whose text is already in the target language
_MIN_COPIED_LENGTH = 3  # characters; a shorter run is a symbol or a list label


def check_source_language(texts: Sequence[str], direction: Direction, vocabulary: LexiconVocabulary | None) -> None:
    """Raise UserError if nearly all of `texts` is in another language than the source of `direction`.

    Args:
        texts: The input, of which an evenly spaced sample is used.
        direction: The model's languages.
        vocabulary: The model's lexicon. Text that it covers is accepted without running the detector.
    """
    texts = [text for text in texts if text and not text.isspace()]
    sample = [text[:_MAX_SAMPLE_LENGTH] for text in texts[:: 1 + len(texts) // _MAX_SAMPLE_TEXTS]]
    source, target = map(find_language, direction)
    words = " ".join(sample).split()
    if vocabulary:
        keys = [
            key for word in words for key in vocabulary.keys[word] if find_dominant_script(key[0]) in source.scripts
        ]
        if 2 * len(keys) > len(words) and sum(
            map(vocabulary.source_counts.__contains__, keys)
        ) >= _MIN_KNOWN_RATE * len(keys):
            return
    word_counts = Counter[str]()  # by language
    foreign_script_count = 0
    for text, (language, _) in zip(sample, detect(sample), strict=True):
        word_counts[language] += (count := count_words(text))
        foreign_script_count += count * (
            not any(find_dominant_script(character) in source.scripts for character in text)
        )
    total = word_counts.total()
    if (
        not source.scripts
        or total - word_counts[source.code] * (foreign_script_count < total) < _MIN_FOREIGN_RATE * total
    ):
        return
    detected_language = detect([" ".join(sample)])[0].language
    if foreign_script_count < max(_MIN_FOREIGN_RATE * total, _MIN_WORDS_IN_OTHER_SCRIPT):
        is_evident = (
            total >= _MIN_WORDS_IN_SAME_SCRIPT
            and len({word for word in words if not word[0].isupper()}) >= _MIN_DISTINCT_WORDS
        )
        if detected_language == source.code or source.code not in detectable_languages() or not is_evident:
            return
    if detected_language == target.code:
        fix = "That is its target language: use a model of the opposite direction"
    elif detected_language != UNDETERMINED and find_language(detected_language) == source:
        fix = f"That is romanized text: add -s {source.code}-Latn"
    else:
        fix = "Use a model for that language"
    name = "an unknown language" if detected_language == UNDETERMINED else find_language(detected_language).name
    raise UserError(
        f"The input seems to be in {name}, but the model translates from {source.name} into {target.name}. "
        f"{fix}, or add --no-language-check."
    )


def has_copied_sentence(text: str, pieces: Sequence[Piece], foreign_text: "regex.Pattern[str]") -> bool:
    """Return whether most of a sentence among the `pieces` of `text` is copied because it matches `foreign_text`."""
    for piece in pieces:
        if isinstance(piece, Segment):
            copied = [
                span.text for span in piece.spans if span.kind not in _GENERATED_KINDS and foreign_text.match(span.text)
            ]
            if sum(map(len, copied)) > len(piece.text):
                return True
        elif len(piece.text) >= _MIN_COPIED_LENGTH and foreign_text.fullmatch(piece.text) and piece.text in text:
            return True  # a glossary's translation also matches, but is not in the text
    return False
