"""The joint n-gram transliteration model of one direction, and its beam search.

A symbol of the model is a pair: one source letter, and the zero or more target letters that it is written as. All
words of a batch advance by one letter in each step, so the search needs only NumPy, which loads faster than numba.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum

import numpy as np

from fairseq_indic.ragged import compute_offsets, compute_row_positions, expand_ranges
from fairseq_indic.transliteration.network import WindowNetwork, extract_windows
from fairseq_indic.transliteration.ngrams import START_STATE, NgramModel

END_OF_WORD = "\n"  # the source letter and the target string of the boundary symbol
BEAM_SIZE = 10
_BEAM_THRESHOLD = 6.5  # nats below a word's best hypothesis
_BATCH_SIZE = 512  # words
_NETWORK_WEIGHT = 0.45  # the n-gram model has the remainder


class SpellingStyle(IntEnum):
    """The convention of a Latin word. Only a model with a network distinguishes them."""

    ROMANIZED = 0
    ENGLISH = 1
    SYNTHETIC = 2  # machine-generated, in training only


class PairModel:
    """Generates the spellings of words.

    Args:
        arrays: Those of the `NgramModel`, and: `letters`, the sorted source alphabet, from END_OF_WORD; `targets`, the
            target string of each symbol; `symbol_mask`, [next letter, symbol], the symbols that the search tries;
            and `symbol_letters`, each symbol's index in `letters`, ascending. Optionally those of a `WindowNetwork`,
            whose classes are the sorted distinct `targets`.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays = dict(arrays)
        self._ngrams = NgramModel(self.arrays)
        self.letters = "".join(self.arrays["letters"])
        self._code_points = self.arrays["letters"].view(np.uint32)
        self._targets = self.arrays["targets"]
        next_letters, self._symbols = np.nonzero(self.arrays["symbol_mask"])
        bigrams = next_letters * len(self.letters) + self.arrays["symbol_letters"][self._symbols]
        self._symbol_counts = np.bincount(bigrams, minlength=len(self.letters) ** 2)
        self._symbol_starts = compute_offsets(self._symbol_counts)
        self._network = WindowNetwork(self.arrays) if "embeddings" in self.arrays else None
        self.symbol_classes = np.unique(self._targets, return_inverse=True)[1]

    def decode(self, words: Sequence[str], style: SpellingStyle = SpellingStyle.ROMANIZED) -> list[dict[str, float]]:
        """Return an unnormalized log-probability by spelling for each of `words`, which contain only `letters`."""
        spellings: list[dict[str, float]] = [{} for _ in words]
        order = sorted(range(len(words)), key=lambda index: -len(words[index]))
        for start in range(0, len(order), _BATCH_SIZE):
            batch = order[start : start + _BATCH_SIZE]
            for row, text, score in self._search([words[index] for index in batch], style):
                scores = spellings[batch[row]]
                scores[text] = float(np.logaddexp(scores[text], score)) if text in scores else score
        return spellings

    def _search(self, words: list[str], style: SpellingStyle) -> list[tuple[int, str, float]]:
        """Return (row, spelling, log-probability) of the final hypotheses. `words` are sorted longest first."""
        width = len(words[0]) + 2
        code_points = np.array(words, f"U{width}").view(np.uint32).reshape(len(words), width)
        letters = self._code_points.searchsorted(code_points)  # padding becomes END_OF_WORD, which is 0
        bigrams = (letters[:, 1:] * len(self.letters) + letters[:, :-1]).T.copy()  # [position, row]
        windows = extract_windows(letters)
        rows, scores = np.arange(len(words)), np.zeros(len(words))
        states = np.full(len(words), START_STATE)
        paths = np.zeros((len(words), width - 1), np.int16)
        hypotheses: list[tuple[int, str, float]] = []
        for position, row_bigrams in enumerate(bigrams):
            active_bigrams = row_bigrams[rows]
            parents, indices = expand_ranges(self._symbol_starts[active_bigrams], self._symbol_counts[active_bigrams])
            symbols = self._symbols[indices]
            log_probabilities, states = self._ngrams.score(states[parents], symbols)
            rows = rows[parents]
            if self._network:  # its softmax denominator is the same for all hypotheses of a word
                logits = self._network.compute_logits(windows[: rows[-1] + 1, position], style)
                log_probabilities += _NETWORK_WEIGHT * (logits[rows, self.symbol_classes[symbols]] - log_probabilities)
            scores = scores[parents] + log_probabilities
            selection = _select_beam(rows, scores)
            rows, scores, states = rows[selection], scores[selection], states[selection]
            paths = paths[parents[selection]]
            paths[:, position] = symbols[selection]
            if (active_count := np.count_nonzero(paths[:, position])) < len(rows):  # the shortest words have ended
                targets = self._targets[paths[active_count:, : position + 1]].tobytes().decode("utf-32-le")
                texts = targets.replace("\0", "").split(END_OF_WORD)
                hypotheses += zip(rows[active_count:].tolist(), texts, scores[active_count:].tolist(), strict=False)
                rows, scores, states, paths = (array[:active_count] for array in (rows, scores, states, paths))
        return hypotheses


def _select_beam(rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the indices of each row's best hypotheses, by row. `rows` ascends from 0 without gaps."""
    costs = np.maximum.reduceat(scores, rows.searchsorted(np.arange(rows[-1] + 1)))[rows] - scores
    indices = np.flatnonzero(costs < _BEAM_THRESHOLD)
    indices = indices[np.argsort(rows[indices] * (2 * _BEAM_THRESHOLD) + costs[indices], kind="stable")]
    return indices[compute_row_positions(rows[indices]) < BEAM_SIZE]
