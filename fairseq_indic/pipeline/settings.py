"""The options that determine how `prepare` converts text to model input."""

from dataclasses import dataclass
from typing import Any, Self

from fairseq_indic.errors import UserError
from fairseq_indic.languages import build_directions, parse_language_codes
from fairseq_indic.text.simplification import Simplification

MULTILINGUAL_CODE = "mul"  # ISO 639's code for multiple languages
SETTING_CHOICES = {
    "units": ("subword", "word", "character"),
    "subword_model": ("bpe", "unigram"),
    "factors": ("none", "pos", "morphology"),
}


@dataclass(frozen=True)
class PipelineSettings:
    """Settings of a text pipeline. The field names are stored in pipeline.json.

    Attributes:
        source_language: A language, or several, as in "hi,te". It is replaced by the side's code in file names.
        target_language: Likewise for the target.
        units: "subword", "word" or "character".
        subword_model: "bpe" or "unigram".
        vocab_size: Maximum number of symbols in a dictionary, reserved ones included. None derives it from the corpus.
        joint_vocabulary: Whether both sides share one dictionary.
        factors: Source factors: "none", "pos" or "morphology".
        lemma_threshold: Minimum training frequency for a lemma to be encoded as a single token.
        simplification: Lowercasing and removal of symbols, punctuation or stop words.
        source_languages: The codes in `source_language`; derived.
        target_languages: The codes in `target_language`; derived.
    """

    source_language: str
    target_language: str
    units: str = "subword"
    subword_model: str = "bpe"
    vocab_size: int | None = None
    joint_vocabulary: bool = False
    factors: str = "none"
    lemma_threshold: int = 5
    simplification: Simplification = Simplification()  # noqa: RUF009
    source_languages: tuple[str, ...] = ()
    target_languages: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # Not a field, so not stored: a script in a name such as kas_Deva only selects corpus files.
        object.__setattr__(self, "_language_names", (self.source_language, self.target_language))
        for name in ("source_language", "target_language"):
            value, codes = getattr(self, name), tuple(getattr(self, name + "s"))
            if not (value.startswith(MULTILINGUAL_CODE) and codes):
                codes = parse_language_codes(value)
            object.__setattr__(self, name + "s", codes)
            object.__setattr__(self, name, codes[0] if len(codes) == 1 else MULTILINGUAL_CODE)
        build_directions(self.source_languages, self.target_languages)
        if self.source_language == self.target_language:
            object.__setattr__(self, "source_language", f"{MULTILINGUAL_CODE}_source")
        if len(self.source_languages) > 1 and self.factors != "none":
            raise UserError(
                f"--factors needs one source language, because a tagger is monolingual, but there are "
                f"{len(self.source_languages)}. Omit --factors."
            )
        for name, choices in SETTING_CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise UserError(f"--{name.replace('_', '-')} must be one of {', '.join(choices)}, but is {value!r}.")
        for name in ("vocab_size", "lemma_threshold"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise UserError(f"--{name.replace('_', '-')} must be at least 1, but is {value}.")

    @property
    def language_names(self) -> tuple[str, str]:
        """The source and the target as they were given."""
        return vars(self)["_language_names"]

    @property
    def is_multilingual(self) -> bool:
        return len(self.source_languages) > 1 or len(self.target_languages) > 1

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        """Construct the settings from a manifest's `fields`."""
        return cls(**{**fields, "simplification": Simplification(**fields["simplification"])})


def compute_default_vocab_size(word_count: int, units: str) -> int:
    """Return the vocabulary size for a corpus with `word_count` running words a side.

    For subwords: about 2,000 for 11,000 short pairs, 4,000 for 28,000 long ones, and 32,000 for ten million.
    """
    if units == "word":
        return 30_000
    return min(32_000, max(1_024, 128 * round(2_000 * (word_count / 80_000) ** 0.36 / 128)))
