"""The unknown-word model: P(state | word) for a word outside the lexicon, from its suffix, prefix and shape."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from fairseq_indic.tagging.counts import State
from fairseq_indic.tagging.word_features import NUMBER, SHAPES, classify_shapes

_CODE_LENGTH = 8  # characters in one uint64
_MAX_AFFIX_LENGTH = 6
_AFFIX_SMOOTHING = 4.0  # the pseudo-count, in words, of the estimate from the next shorter affix
_NEIGHBOR_WINDOW = 4  # on each side, in suffix order
_PREFIX_EXPONENT = 0.75  # below 1, because the prefix and the suffix of a short word are correlated
_NEIGHBOR_WEIGHT = 2.0
_TAM_FEATURES = ("Tense=", "Aspect=", "Mood=")
_MIN_VERB_PROBABILITY = 0.2


def encode_prefixes(words: Sequence[str]) -> np.ndarray:
    """Encode the first characters of `words` as integers that sort in the same order, one byte per character.

    One byte suffices, because the letters of an Indic script differ in their low bits.
    """
    code_points = np.array(words, f"U{_CODE_LENGTH}").view(np.uint32)
    return np.where(code_points < 128, code_points, code_points | 128).astype(np.uint8).view(">u8").astype(np.uint64)


def encode_suffixes(words: Sequence[str]) -> np.ndarray:
    """Apply `encode_prefixes` to the reversed `words`."""
    return encode_prefixes([word[::-1] for word in words])


class AffixModel:
    """P(label | affix), interpolated from one character up to the longest affix that a training word shares.

    The sorted words that share an affix form a range, so its counts are a difference of cumulative sums.

    Args:
        codes: [word] the encoded affixes of the training words.
        distributions: [word, label], with rows that sum to 1.
    """

    def __init__(self, codes: np.ndarray, distributions: np.ndarray) -> None:
        order = np.argsort(codes, kind="stable")
        self._codes = codes[order]
        self._cumulative_counts = np.zeros((len(codes) + 1, distributions.shape[1]), np.float32)
        distributions[order].cumsum(0, out=self._cumulative_counts[1:])
        self.prior = self._cumulative_counts[-1] / len(codes)

    def predict(self, codes: np.ndarray) -> np.ndarray:
        """Return P(label | affix) as [word, label] for the encoded affixes `codes`."""
        order = np.argsort(codes)
        codes = codes[order]
        # Each unique affix is estimated once, from the row of the affix that is one character shorter.
        probabilities, rows = self.prior[None], np.zeros(len(codes), np.int64)
        is_new = np.ones(len(codes), bool)
        for length in range(1, _MAX_AFFIX_LENGTH + 1):
            low_bits = np.uint64((1 << 8 * (_CODE_LENGTH - length)) - 1)
            max_codes = codes | low_bits
            np.not_equal(max_codes[1:], max_codes[:-1], out=is_new[1:])
            max_codes = max_codes[is_new]
            start, stop = self._codes.searchsorted(max_codes - low_bits), self._codes.searchsorted(max_codes, "right")
            probabilities = probabilities.take(rows[is_new], 0) * _AFFIX_SMOOTHING
            probabilities += self._cumulative_counts.take(stop, 0) - self._cumulative_counts.take(start, 0)
            probabilities /= (stop - start + _AFFIX_SMOOTHING).astype(np.float32)[:, None]
            rows = is_new.cumsum() - 1
        rows[order] = rows.copy()
        return probabilities.take(rows, 0)


class SuffixIndex:
    """Nearest-neighbour search among `words`: the longest common suffix wins, and edit distance breaks ties."""

    def __init__(self, words: Sequence[str]) -> None:
        codes = encode_suffixes(words)
        self._order = np.argsort(codes, kind="stable")
        self._codes, self._words = codes[self._order], np.array(words, object)[self._order]

    def find_nearest(self, queries: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the index of each query's nearest word, and a similarity from 0 (no common suffix) to 1 (equal)."""
        codes = encode_suffixes(queries)
        window = self._codes.searchsorted(codes)[:, None] + np.arange(-_NEIGHBOR_WINDOW, _NEIGHBOR_WINDOW)
        window = window.clip(0, len(self._codes) - 1)
        limits = np.uint64(1) << np.arange(0, 8 * _CODE_LENGTH, 8, dtype=np.uint64)
        suffix_lengths = _CODE_LENGTH - limits.searchsorted(self._codes[window] ^ codes[:, None], "right")
        rows, columns = ((suffix_lengths == suffix_lengths.max(1, keepdims=True)) & (suffix_lengths > 0)).nonzero()
        scores = np.zeros(window.shape, np.float32)
        pairs = np.array(queries, object)[rows].tolist(), self._words[window[rows, columns]].tolist()
        scores[rows, columns] = cpdist(*pairs, scorer=Levenshtein.normalized_similarity)
        return self._order[window[np.arange(len(queries)), scores.argmax(1)]], scores.max(1)


class UnknownWordModel:
    """P(state | word), estimated from rare training words.

    Args:
        keys: The lexicon keys of the rare words.
        distributions: [word, state], with rows that sum to 1.
        states: The state of each column, sorted.
    """

    def __init__(self, keys: Sequence[str], distributions: np.ndarray, states: Sequence[State]) -> None:
        _, tag_starts, self._tags = np.unique([state.upos for state in states], return_index=True, return_inverse=True)
        self._suffix_model = AffixModel(encode_suffixes(keys), distributions)
        self._prefix_model = AffixModel(encode_prefixes(keys), np.add.reduceat(distributions, tag_starts, 1))
        self.prior = self._suffix_model.prior

        shapes = classify_shapes(keys)
        # Little smoothing for non-alphabetic shapes: they are unlikely in a state that only had words with letters.
        self._shape_weights = np.array(
            [distributions[shapes == shape].sum(0) / self.prior + (1e-3 if shape >= NUMBER else 2) for shape in SHAPES]
        )

        # TAM: a state's tense, aspect and mood.
        tams = [tuple(name for name in state.features if name.startswith(_TAM_FEATURES)) for state in states]
        self._tam_states = np.flatnonzero([bool(tam) for tam in tams])
        same_tam = np.array([[tams[a] == tams[b] for a in self._tam_states] for b in self._tam_states], np.float32)
        verbs = np.flatnonzero(distributions[:, self._tam_states].any(1))
        self._verb_index = SuffixIndex([keys[verb] for verb in verbs.tolist()])
        self._verb_tam_mask = (distributions[verbs][:, self._tam_states] @ same_tam) > 0

    def predict(self, keys: Sequence[str]) -> np.ndarray:
        """Return P(state | word) as [word, state] for the lexicon `keys`."""
        probabilities = self._suffix_model.predict(encode_suffixes(keys))
        probabilities *= self._shape_weights.take(classify_shapes(keys), 0)
        prefix_weights = self._prefix_model.predict(encode_prefixes(keys)) / self._prefix_model.prior
        probabilities *= (prefix_weights**_PREFIX_EXPONENT).take(self._tags, 1)
        probabilities /= probabilities.sum(1, keepdims=True)
        self._reweight_verbs(keys, probabilities)
        return probabilities

    def _reweight_verbs(self, keys: Sequence[str], probabilities: np.ndarray) -> None:
        """Shift each probable verb towards the TAM of its nearest known verb. Context can still override that."""
        tam_mass = probabilities.take(self._tam_states, 1)
        verbs = np.flatnonzero(tam_mass.sum(1) > _MIN_VERB_PROBABILITY)
        if len(verbs):
            neighbors, similarities = self._verb_index.find_nearest([keys[verb] for verb in verbs.tolist()])
            mass = tam_mass[verbs] * (1 + _NEIGHBOR_WEIGHT * similarities[:, None] * self._verb_tam_mask[neighbors])
            probabilities[verbs[:, None], self._tam_states] = mass * (tam_mass[verbs].sum(1) / mass.sum(1))[:, None]
