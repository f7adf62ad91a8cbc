"""The options of `backtranslate`. All of them affect the output, so a run resumes only with identical values."""

import re
from dataclasses import dataclass
from typing import Any, Self

from fairseq_indic.corpus.settings import CleanSettings
from fairseq_indic.errors import UserError
from fairseq_indic.translation.settings import GenerationOptions, RuntimeConfig

METHODS = ("beam", "noised-beam", "sampling")
OPTIONAL_FILTERS = ("untranslated", "wrong-script", "length-ratio", "repetition")
DEFAULT_TOP_K = 10  # the tail of a small model's distribution is mostly noise


@dataclass(frozen=True)
class BacktranslationSettings:
    """The decoding method and the filters. The field names are stored in progress.json.

    Attributes:
        method: One of `METHODS`.
        beam: Beam size. None uses the model's default.
        top_k: Sample from this many tokens. None is `DEFAULT_TOP_K`, and 0 is the whole vocabulary.
        temperature: Sampling temperature.
        seed: The seed of the noise (None is 1), or of sampling, which then uses one thread.
        max_words: Remove lines and translations with more words.
        max_characters: Remove lines and translations with more characters.
        max_ratio: Remove pairs whose length ratio deviates from the typical one by more than this factor.
        min_round_trip: Remove pairs with a lower round-trip sentence chrF++, if there is a round-trip model.
        keep: The `OPTIONAL_FILTERS` to disable.
    """

    method: str = "beam"
    beam: int | None = None
    top_k: int | None = None
    temperature: float = 1.0
    seed: int | None = None
    max_words: int = CleanSettings.max_words
    max_characters: int = CleanSettings.max_characters
    max_ratio: float = CleanSettings.max_ratio
    min_round_trip: float = 20.0
    keep: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise UserError(f"--method must be one of {', '.join(METHODS)}, but is {self.method!r}.")
        if unknown_filters := set(self.keep) - set(OPTIONAL_FILTERS):
            raise UserError(f"--keep must be one of {', '.join(OPTIONAL_FILTERS)}, but is {min(unknown_filters)!r}.")
        if self.method != "sampling" and (self.top_k, self.temperature) != (None, 1):
            raise UserError("--top-k and --temperature apply to sampling only. Add --method sampling.")
        if self.method == "sampling" and self.beam is not None:
            raise UserError("--beam does not apply to --method sampling. Remove --beam.")
        if not 0 <= self.min_round_trip <= 100:
            raise UserError(f"--min-round-trip must be a chrF++ score in [0, 100], but is {self.min_round_trip:g}.")
        # Each constructor validates its own fields.
        self.to_clean_settings(), GenerationOptions(**self.to_generation_options()), RuntimeConfig(seed=self.seed)

    def to_clean_settings(self) -> CleanSettings:
        """Return the length limits in the form that the corpus filters take."""
        return CleanSettings(max_words=self.max_words, max_characters=self.max_characters, max_ratio=self.max_ratio)

    def to_generation_options(self) -> dict[str, Any]:
        """Return the keyword arguments for `Translator.translate`."""
        if self.method != "sampling":
            return {"beam": self.beam}
        top_k = DEFAULT_TOP_K if self.top_k is None else self.top_k
        return {"sample": True, "top_k": top_k, "temperature": self.temperature}


@dataclass(frozen=True)
class Shard:
    """One of `count` consecutive parts of the input. `number` is 1-based."""

    number: int
    count: int

    @classmethod
    def from_string(cls, text: str) -> Self:
        """Parse the value of --shard, `K/N`."""
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise UserError(f"--shard must be K/N with K from 1 to N, such as 1/8, but is {text!r}.")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"
