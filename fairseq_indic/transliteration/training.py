"""Training of a `PairModel`: monotonic letter alignment by expectation maximization, then n-gram estimation."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fairseq_indic.jit import compile_kernel
from fairseq_indic.ragged import RaggedTokens, sum_by_cell
from fairseq_indic.transliteration.ngrams import estimate_ngram_model
from fairseq_indic.transliteration.pair_model import END_OF_WORD, PairModel

_MAX_TARGET_LENGTH = 4  # letters for one source letter, as in "chha"
_LENGTH_PRIOR = (0.3, 1.0, 0.3, 0.01, 0.001)  # by target length; also applied in every iteration
_ITERATION_COUNT = 5
_MIN_SYMBOL_COUNT = 3  # pairs with a rarer symbol are mostly misspelled or misaligned
_MIN_SYMBOL_SHARE = 0.004  # of the symbols before a given next letter, for the search to try it

type WeightedPairs = Mapping[tuple[str, str], float]  # the count of each (source word, target word)


class LetterAlignment(NamedTuple):
    """The most probable alignments of word pairs."""

    letters: np.ndarray  # the sorted source alphabet, from END_OF_WORD
    targets: np.ndarray  # the distinct target strings
    sources: RaggedTokens  # indices into `letters`
    target_indices: np.ndarray  # for each token of `sources`, an index into `targets`
    scores: np.ndarray  # log P(target word | source word) per source letter; -inf if there is no alignment


def align_letters(pairs: WeightedPairs) -> LetterAlignment:
    """Divide each target word of `pairs` among the letters of its source word."""
    source_words, target_words = zip(*pairs, strict=True)
    letters, tokens = np.unique(_encode(END_OF_WORD + "".join(source_words)), return_inverse=True)
    sources = RaggedTokens(tokens[1:], np.array([len(word) for word in source_words]))
    # Each target word is followed by one NUL, so that the empty string after its last letter has a position.
    alphabet, codes = np.unique(_encode("\0".join(target_words) + "\0" * _MAX_TARGET_LENGTH), return_inverse=True)
    windows = np.lib.stride_tricks.sliding_window_view(codes, _MAX_TARGET_LENGTH)
    powers = len(alphabet) ** np.arange(_MAX_TARGET_LENGTH)
    keys, substrings = np.unique(np.pad((windows * powers).cumsum(axis=1), ((0, 0), (1, 0))), return_inverse=True)
    digits = keys[:, None] // powers % len(alphabet)
    targets = alphabet[digits].view(f"U{_MAX_TARGET_LENGTH}")[:, 0]
    target_offsets = np.append(0, np.cumsum([len(word) + 1 for word in target_words]))

    prior = np.array(_LENGTH_PRIOR, np.float32)[np.count_nonzero(digits, axis=1), None]
    table = np.repeat(prior, len(letters), axis=1)  # [target string, letter]
    arguments = sources.tokens, sources.offsets, substrings, target_offsets
    weights = np.array(list(pairs.values()), float)
    for _ in range(_ITERATION_COUNT):
        counts = _compute_expected_counts(table, weights, *arguments) * prior**0.5
        table = (counts / counts.sum(axis=0).clip(1e-9)).astype(np.float32)
    target_indices, probabilities = _find_best_alignments(table, *arguments)
    with np.errstate(divide="ignore"):
        scores = np.log(probabilities) / sources.sizes
    return LetterAlignment(letters.view("U1"), targets, sources, target_indices, scores)


class TrainingResult(NamedTuple):
    """A model without a network, and the data for training one."""

    model: PairModel
    pair_indices: np.ndarray  # of the pairs that were used
    sequences: RaggedTokens  # their symbols


def train_pair_model(pairs: WeightedPairs, order: int, max_ngrams: int) -> TrainingResult:
    """Train a model from the first to the second word of `pairs`.

    Args:
        pairs: The count of each pair of nonempty words, which may be fractional.
        order: The length of the longest n-grams.
        max_ngrams: The approximate size of the model. An n-gram takes about two bytes compressed.
    """
    letters, targets, sources, target_indices, scores = align_letters(pairs)
    keys = RaggedTokens(sources.tokens * len(targets) + target_indices, sources.sizes)
    _, inverse, key_counts = np.unique(keys.tokens, return_inverse=True, return_counts=True)
    letter_counts = np.bincount(sources.tokens)[sources.tokens]
    is_rare = key_counts[inverse] < np.minimum(_MIN_SYMBOL_COUNT, letter_counts / 20)
    rows = np.flatnonzero(np.isfinite(scores) & ~np.logical_or.reduceat(is_rare, keys.offsets[:-1]))
    keys, weights = keys.take(rows), np.array(list(pairs.values()), float)[rows]

    symbol_keys, symbols = np.unique(np.append(0, keys.tokens), return_inverse=True)
    used_letters, symbol_letters = np.unique(symbol_keys // len(targets), return_inverse=True)
    symbol_targets = targets[symbol_keys % len(targets)]
    symbol_targets[0] = END_OF_WORD
    sequences = RaggedTokens(symbols[1:], keys.sizes)
    model = PairModel(
        {
            **estimate_ngram_model(sequences, weights, order, max_ngrams).arrays,
            "letters": letters[used_letters],
            "targets": symbol_targets,
            "symbol_letters": symbol_letters.astype(np.uint8),
            "symbol_mask": _compute_symbol_mask(sequences, symbol_letters),
        }
    )
    return TrainingResult(model, rows, sequences)


def _encode(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def _compute_symbol_mask(sequences: RaggedTokens, symbol_letters: np.ndarray) -> np.ndarray:
    """Return [next letter, symbol]: whether the symbol is frequent enough before that letter to be tried."""
    next_letters = np.roll(symbol_letters[sequences.tokens], -1)
    next_letters[sequences.offsets[1:] - 1] = 0
    shape = (symbol_letters[-1] + 1, len(symbol_letters))
    counts = sum_by_cell(next_letters, sequences.tokens, np.ones(len(next_letters)), shape)
    letter_starts = np.flatnonzero(np.diff(symbol_letters, prepend=-1))

    def normalize(values: np.ndarray) -> np.ndarray:
        return np.asarray(values / np.add.reduceat(values, letter_starts, axis=-1)[..., symbol_letters])

    # Smoothing with the letter's overall distribution gives an unseen letter bigram its symbols.
    return normalize(counts + normalize(counts.sum(axis=0) + 1e-9)) >= _MIN_SYMBOL_SHARE


@compile_kernel()
def _compute_expected_counts(
    table: np.ndarray,
    weights: np.ndarray,
    letters: np.ndarray,
    source_offsets: np.ndarray,
    substrings: np.ndarray,
    target_offsets: np.ndarray,
) -> np.ndarray:
    """Run the forward-backward algorithm. `substrings[position, length]` is a row of `table`."""
    counts = np.zeros(table.shape)
    for pair in range(len(weights)):
        source = letters[source_offsets[pair] : source_offsets[pair + 1]]
        target = substrings[target_offsets[pair] : target_offsets[pair + 1]]
        forward, backward = np.zeros((len(source) + 1, len(target))), np.zeros((len(source) + 1, len(target)))
        forward[0, 0] = 1
        for i in range(len(source)):
            for j in range(len(target)):
                if forward[i, j] > 0:
                    for length in range(min(_MAX_TARGET_LENGTH + 1, len(target) - j)):
                        forward[i + 1, j + length] += forward[i, j] * table[target[j, length], source[i]]
        if forward[-1, -1] > 0:
            backward[-1, -1] = weights[pair] / forward[-1, -1]
            for i in range(len(source) - 1, -1, -1):
                for j in range(len(target)):
                    if forward[i, j] > 0:
                        for length in range(min(_MAX_TARGET_LENGTH + 1, len(target) - j)):
                            mass = table[target[j, length], source[i]] * backward[i + 1, j + length]
                            backward[i, j] += mass
                            counts[target[j, length], source[i]] += forward[i, j] * mass
    return counts


@compile_kernel()
def _find_best_alignments(
    table: np.ndarray, letters: np.ndarray, source_offsets: np.ndarray, substrings: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Run the Viterbi algorithm, and return each letter's row of `table` and each pair's probability."""
    target_indices, probabilities = np.zeros(len(letters), np.int64), np.zeros(len(offsets) - 1)
    for pair in range(len(probabilities)):
        source = letters[source_offsets[pair] : source_offsets[pair + 1]]
        target = substrings[offsets[pair] : offsets[pair + 1]]
        best, lengths = np.zeros((len(source) + 1, len(target))), np.zeros((len(source) + 1, len(target)), np.int64)
        best[0, 0] = 1
        for i in range(len(source)):
            for j in range(len(target)):
                for length in range(min(_MAX_TARGET_LENGTH + 1, len(target) - j)):
                    probability = best[i, j] * table[target[j, length], source[i]]
                    if probability > best[i + 1, j + length]:
                        best[i + 1, j + length], lengths[i + 1, j + length] = probability, length
        probabilities[pair], j = best[-1, -1], len(target) - 1
        for i in range(len(source), 0, -1):
            length = lengths[i, j]
            j -= length
            target_indices[source_offsets[pair] + i - 1] = target[j, length]
    return target_indices, probabilities
