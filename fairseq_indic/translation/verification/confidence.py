"""The confidence of a translation: a logistic regression on the model's score and on evidence that the score lacks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from operator import countOf, mul, not_
from pathlib import Path
from typing import NamedTuple, Self

from fairseq_indic.errors import UserError
from fairseq_indic.formats.manifest import DirectoryFormat
from fairseq_indic.languages import Direction
from fairseq_indic.translation.verification.names import Familiarity, NameHandler
from fairseq_indic.translation.verification.vocabulary import LexiconVocabulary

CALIBRATION_FORMAT = DirectoryFormat("calibration", "calibration.json", 1, "fairseq-indic export")
MIN_USABLE_CHRF = 30  # confidence is the probability that a sentence's chrF++ is at least this


class Features(NamedTuple):
    """The inputs of the regression, or their weights. The field names are stored in calibration.json."""

    bias: float = 0.0
    token_score: float = 0.0  # mean log-probability of the output tokens
    shortness: float = 0.0  # 1 / words: chrF++ varies most on the shortest sentences
    length_ratio: float = 0.0  # log of output words over source words
    unseen_rate: float = 0.0  # of source words
    rarity: float = 0.0  # mean over source words
    ambiguity: float = 0.0  # mean entropy of their translations
    uncovered_rate: float = 0.0  # of source words that have no known translation in the output
    unsupported_rate: float = 0.0  # of output words that translate no source word
    failed_checks: float = 0.0


@dataclass(frozen=True)
class Calibration:
    """The weights of one direction of a model.

    Attributes:
        weights: The coefficient of each feature.
    """

    weights: Features

    def compute_confidence(self, features: Features) -> float:
        """Return the estimated probability that the translation with `features` is usable."""
        return 0.5 + 0.5 * math.tanh(sum(map(mul, self.weights, features)) / 2)

    @classmethod
    def load(cls, model_directory: Path, direction: Direction) -> Self | None:
        """Read the calibration of `direction` from the MODEL at `model_directory`, if it has one."""
        path = model_directory / CALIBRATION_FORMAT.manifest_name
        if not path.exists():
            return None
        try:
            fields = CALIBRATION_FORMAT.read_manifest(model_directory)["directions"].get("-".join(direction))
            if fields is None:
                return None
            return cls(Features(**{k: float(v) for k, v in fields["weights"].items()}))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise UserError(f"{path} is corrupt ({error}). Restore it, or delete it to use the default.") from error


def save_calibrations(model_directory: Path, calibrations: Mapping[Direction, Calibration]) -> None:
    """Write the `calibrations` of all directions into the MODEL at `model_directory`."""
    directions = {
        "-".join(direction): {"weights": calibration.weights._asdict()}
        for direction, calibration in calibrations.items()
    }
    CALIBRATION_FORMAT.write_manifest(model_directory, {"directions": directions})


# The defaults, and the priors of each model's own calibration. The first was fitted to two MASSIVE Transformers, on its
# dev set and on FLORES; the second to five `bayes` models, on MASSIVE, the Bible and FLORES. The third was not fitted.
NEURAL_CALIBRATION = Calibration(Features(4.63, 1.77, -2.3, 1.23, -2.12, -2.3, -1.57, -1.73, -1.27, -0.3))
STATISTICAL_CALIBRATION = Calibration(Features(7.63, 0.31, -1.38, 0.41, -0.27, -1.02, -2.54, -1.77, -2.04, -0.13))
PRETRAINED_CALIBRATION = Calibration(Features(bias=4.0, token_score=3.0, failed_checks=-1.0))


def extract_features(
    words: list[str],
    translation: str,
    token_score: float,
    warning_count: int,
    vocabulary: LexiconVocabulary | None,
    names: NameHandler | None,
) -> Features:
    """Return the features of one translation.

    Args:
        words: The white-space-delimited words of the source.
        translation: Their translation.
        token_score: Its `Hypothesis.token_score`.
        warning_count: The number of checks that it failed.
        vocabulary: The model's lexicon. Without one, the lexical features are 0.
        names: A name that it masks counts as unseen.
    """
    word_count, target_words = len(words), translation.split()
    unseen_rate = rarity = ambiguity = uncovered_rate = unsupported_rate = 0.0
    if vocabulary:
        translations, link_rates, ambiguities, rarities, are_unseen = zip(
            *map(vocabulary.evidence.__getitem__, words), strict=True
        )
        target_keys = vocabulary.find_target_keys(target_words)
        total_link_rate = sum(link_rates) + 0.5
        unseen_count = sum(are_unseen)
        if names:
            unseen_count += countOf(
                map(names.familiarities.__getitem__, compress(words, map(not_, are_unseen))), Familiarity.NAME
            )
        unseen_rate, rarity = unseen_count / word_count, sum(rarities) / word_count
        ambiguity = sum(ambiguities) / total_link_rate
        uncovered_rate = sum(compress(link_rates, map(target_keys.isdisjoint, translations))) / total_link_rate
        unsupported_rate = len(target_keys.difference(*translations)) / (len(target_keys) + 1)
    return Features(
        1.0,
        token_score,
        1 / word_count,
        math.log((len(target_words) + 1) / (word_count + 1)),
        unseen_rate,
        rarity,
        ambiguity,
        uncovered_rate,
        unsupported_rate,
        warning_count,
    )
