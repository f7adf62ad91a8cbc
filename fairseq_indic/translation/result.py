"""The result of translating one text, and the warning codes that it can carry."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

WarningCode = Literal["low-confidence", "negation", "number", "name", "omission", "untranslated", "repetition"]
Origin = Literal["model", "memory"]

WARNING_CODES: tuple[WarningCode, ...] = get_args(WarningCode)
LOW_CONFIDENCE = 0.5  # a sentence with less confidence has the warning "low-confidence"


def sort_warnings(codes: Iterable[WarningCode]) -> tuple[WarningCode, ...]:
    """Return the distinct `codes` in the order of `WARNING_CODES`."""
    return tuple(sorted(set(codes), key=WARNING_CODES.index))


class TermRange(NamedTuple):
    """The start and end offsets of a glossary term in a text, and of its translation in the output."""

    source: tuple[int, int]
    target: tuple[int, int]


@dataclass(frozen=True, slots=True)
class SentenceRange:
    """One sentence of a text, or a longer unit that a translation memory matched.

    Attributes:
        source: Its start and end offsets in the text.
        target: Those of its translation in the output.
        confidence: The estimated probability that its translation is usable.
        warnings: The codes of the checks that it failed.
        origin: What translated it.
        terms: Its glossary terms.
        native_source: For romanized input, the sentence as it was transliterated for the model and the memory.
    """

    source: tuple[int, int]
    target: tuple[int, int]
    confidence: float
    warnings: tuple[WarningCode, ...]
    origin: Origin
    terms: tuple[TermRange, ...]
    native_source: str | None = None


@dataclass(frozen=True, slots=True)
class Translation:
    """One translation of a text.

    Attributes:
        text: The output, with the line structure of the source.
        score: The mean of its sentences' length-normalized log-probabilities, if requested.
        alignment: (source word index, target word index) pairs over white-space-separated words, if requested.
        confidence: The estimated probability that its worst sentence is usable; 1 if it has no sentence.
        warnings: The codes of the checks that any sentence failed, in the order of `WARNING_CODES`.
        origin: "memory" if every sentence came from a translation memory.
        sentences: Its sentences in order, if requested. Only the best translation of a text has them.
    """

    text: str
    score: float | None = None
    alignment: tuple[tuple[int, int], ...] | None = None
    confidence: float = 1.0
    warnings: tuple[WarningCode, ...] = ()
    origin: Origin = "model"
    sentences: tuple[SentenceRange, ...] | None = None
