"""Settings for reading, cleaning and splitting a corpus."""

import math
from dataclasses import dataclass

from fairseq_indic.errors import UserError

REPLICA_RULES = ("pairs", "first", "drop", "keep")
OPTIONAL_FILTERS = ("untranslated", "wrong-script", "length-ratio", "overlap", "misaligned")
MAX_SENTENCE_CHARACTERS = 50_000  # the hard limit, under any settings and in test sets too


@dataclass(frozen=True)
class ReadSettings:
    """How corpus files are parsed.

    Args:
        encoding: The encoding of files that have no byte-order mark.
        columns: The source column and the target column, by name or 1-based number. By default they are detected.
    """

    encoding: str = "utf-8"
    columns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.columns and (len(self.columns) != 2 or self.columns[0] == self.columns[1] or "0" in self.columns):
            raise UserError(
                "--columns takes two different names or 1-based numbers, source then target, as in 2,3, "
                f"but is {','.join(self.columns)!r}."
            )


@dataclass(frozen=True)
class CleanSettings:
    """Filter and deduplication settings for training pairs.

    Args:
        replicas: The deduplication rule. "pairs" removes repeated pairs; "first" keeps the first of the pairs that
            share a sentence; "drop" removes all of those; "keep" removes nothing.
        max_words: The maximum number of words on either side.
        max_characters: The maximum number of characters on either side.
        max_ratio: The maximum length ratio of the sides, relative to the corpus median.
        remove_misaligned: Whether to remove pairs that are not mutual translations.
        keep: The OPTIONAL_FILTERS to disable.
        remove_wrong_language: Whether to remove pairs in which language detection finds another language.
    """

    replicas: str = "pairs"
    max_words: int = 250
    max_characters: int = 2000
    max_ratio: float = 3.0
    remove_misaligned: bool = False
    keep: tuple[str, ...] = ()
    remove_wrong_language: bool = False

    def __post_init__(self) -> None:
        if self.replicas not in REPLICA_RULES:
            raise UserError(f"--replicas is one of {', '.join(REPLICA_RULES)}, not {self.replicas!r}.")
        if unknown_filters := set(self.keep) - set(OPTIONAL_FILTERS):
            raise UserError(f"--keep takes {', '.join(OPTIONAL_FILTERS)}, not {min(unknown_filters)!r}.")
        if self.max_words < 1:
            raise UserError(f"--max-words must be 1 or more, but is {self.max_words}.")
        if not 1 <= self.max_characters <= MAX_SENTENCE_CHARACTERS:
            raise UserError(
                f"--max-characters must be from 1 to {MAX_SENTENCE_CHARACTERS:,}, but is {self.max_characters}."
            )
        if not self.max_ratio > 1:
            raise UserError(f"--max-ratio must be more than 1, but is {self.max_ratio}.")


@dataclass(frozen=True)
class SplitSettings:
    """Which pairs to hold out of training.

    Args:
        ratio: TRAIN:TEST or TRAIN:VALID:TEST. If it has no VALID and no validation corpus is supplied, a small
            validation set is held out.
        seed: The random seed.
    """

    ratio: str | None = None
    seed: int = 1

    def __post_init__(self) -> None:
        self.parse_ratio()
        if self.seed < 0:
            raise UserError(f"--seed must be 0 or more, but is {self.seed}.")

    def parse_ratio(self) -> dict[str, float]:
        """Return the nonzero fractions of pairs that `ratio` assigns to "valid" and "test"."""
        if self.ratio is None:
            return {}
        try:
            weights = [float(weight) for weight in self.ratio.split(":")]
        except ValueError:
            weights = []
        if len(weights) not in (2, 3) or not weights[0] or not all(0 <= weight < math.inf for weight in weights):
            raise UserError(f"--split is TRAIN:TEST or TRAIN:VALID:TEST, as in 80:20 or 80:10:10, not {self.ratio!r}.")
        splits = ("valid", "test")[1 - len(weights) :]
        return {split: weight / sum(weights) for split, weight in zip(splits, weights[1:], strict=True) if weight}
