"""The sentence extractor: Conroy and O'Leary's hidden Markov model (HMM), and the EXTRACTOR directory that stores it.

A state counts the summary sentences so far, which encodes position in the topology. Even states are outside the
summary: 0 before its first sentence, 2 after it, and so on. Odd states are its first, second and third sentence. The
last two states repeat for all later sentences.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from fairseq_indic.errors import UserError
from fairseq_indic.formats.manifest import DirectoryFormat
from fairseq_indic.summarization.features import FEATURE_NAMES, extract_features
from fairseq_indic.summarization.segmentation import Sentence

EXTRACTOR_FORMAT = DirectoryFormat("EXTRACTOR", "extractor.json", 1, "fairseq-indic extractor train")
SHIPPED_EXTRACTOR_DIRECTORY = Path(__file__).parent / "resources" / "extractor"
STATE_COUNT = 7
_MAX_LEAD_BIAS = 3  # the maximum factor by which scaling the transitions may favour the first sentence
_STORED_KEYS = {"initial_probability": "opening", "transition_probabilities": "entering"}  # field: manifest key


@dataclass(frozen=True)
class Extractor:
    """An HMM with Gaussian observations: one mean inside the summary, one outside, and a shared covariance."""

    credit: str  # source and licence of the training data
    documents: int  # number of training documents
    mean_sentences: float  # per training document
    initial_probability: float  # P(the first sentence is in the summary)
    transition_probabilities: list[float]  # by state: P(the next sentence is in the summary)
    observations: list[str]  # feature names, in the order of the means
    mean_inside: list[float]
    mean_outside: list[float]
    covariance: list[list[float]]
    cues: dict[str, float]  # log-odds of the word bigrams that indicate a summary sentence

    def score_sentences(self, sentences: Sequence[Sentence], language: str) -> np.ndarray:
        """Return the probability that each of a document's candidate `sentences`, in `language`, is in the summary."""
        columns = [FEATURE_NAMES.index(name) for name in self.observations]
        features = extract_features(sentences, language, self.cues)[:, columns]
        inside, outside = np.array(self.mean_inside), np.array(self.mean_outside)
        # A document with fewer cues than the training data's non-summary sentences is out of domain: discount them.
        cue_column = self.observations.index("cues")
        if (cue_density := features[:, cue_column].mean()) < outside[cue_column]:
            features[:, cue_column] *= cue_density / outside[cue_column]
        log_ratios = (features - (inside + outside) / 2) @ np.linalg.solve(self.covariance, inside - outside)
        # With the transition probabilities of short documents, a book's summary would come from its first page.
        # Scaled linearly by length, it would still come from the first chapter.
        scale = min(1, self.mean_sentences / len(sentences)) ** 1.5
        initial_probability = self.initial_probability * min(1, _MAX_LEAD_BIAS * scale)
        return run_forward_backward(initial_probability, np.array(self.transition_probabilities) * scale, log_ratios)

    def save(self, path: Path | str, force: bool = False) -> None:
        """Write the EXTRACTOR directory `path`. With `force`, overwrite an existing one."""
        manifest = {_STORED_KEYS.get(name, name): value for name, value in asdict(self).items()}
        with EXTRACTOR_FORMAT.create_directory(Path(path), force) as staging_directory:
            EXTRACTOR_FORMAT.write_manifest(staging_directory, manifest)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Read the EXTRACTOR directory `path`."""
        manifest = EXTRACTOR_FORMAT.read_manifest(Path(path))
        field_names = {key: name for name, key in _STORED_KEYS.items()}
        try:
            return cls(**{field_names.get(key, key): value for key, value in manifest.items()})
        except TypeError as error:
            raise UserError(
                f"{Path(path) / EXTRACTOR_FORMAT.manifest_name} is corrupt. "
                f"Recreate it with `{EXTRACTOR_FORMAT.creator_command}`."
            ) from error


@cache
def load_shipped_extractor() -> Extractor:
    return Extractor.load(SHIPPED_EXTRACTOR_DIRECTORY)


def _get_next_state(state: int, in_summary: bool) -> int:
    outside_state = state + state % 2
    return min(outside_state + 1, STATE_COUNT - 2) if in_summary else outside_state


def estimate_transitions(label_sequences: Iterable[Sequence[bool]]) -> tuple[float, list[float]]:
    """Return `Extractor`'s initial and transition probabilities from each document's labels, with add-0.5 smoothing."""
    counts = np.full((STATE_COUNT + 1, 2), 0.5)  # the last row is the start of a document
    for labels in label_sequences:
        state, row = 0, STATE_COUNT
        for label in labels:
            counts[row, int(label)] += 1
            row = state = _get_next_state(state, label)
    # A state with no observed transition backs off to the preceding state.
    for state in range(1, STATE_COUNT):
        if counts[state].sum() == 1:
            counts[state] = counts[state - 1]
    *transition_probabilities, initial_probability = (counts[:, 1] / counts.sum(axis=1)).tolist()
    return initial_probability, transition_probabilities


def run_forward_backward(
    initial_probability: float, transition_probabilities: np.ndarray, log_ratios: np.ndarray
) -> np.ndarray:
    """Return P(in the summary | all observations) for each sentence.

    Args:
        initial_probability: P(the first sentence is in the summary).
        transition_probabilities: By state, P(the next sentence is in the summary).
        log_ratios: By sentence, the log-likelihood ratio of its observations inside and outside the summary.
    """
    transitions = np.zeros((STATE_COUNT, STATE_COUNT))
    for state, probability in enumerate(transition_probabilities):
        transitions[state, [_get_next_state(state, False), _get_next_state(state, True)]] = 1 - probability, probability
    emissions = np.ones((len(log_ratios), STATE_COUNT))
    emissions[:, 1::2] = np.exp(log_ratios.clip(-30, 30))[:, None]

    forward = np.empty_like(emissions)
    belief = np.array([1 - initial_probability, initial_probability] + [0] * (STATE_COUNT - 2))
    for index, emission in enumerate(emissions):
        belief *= emission
        forward[index] = belief / belief.sum()
        belief = forward[index] @ transitions
    backward = np.ones_like(emissions)
    for index in range(len(emissions) - 1, 0, -1):
        belief = transitions @ (emissions[index] * backward[index])
        backward[index - 1] = belief / belief.sum()
    posterior = forward * backward
    return posterior[:, 1::2].sum(axis=1) / posterior.sum(axis=1)
