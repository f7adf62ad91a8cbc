"""The statistical translator's component models: the phrase table, the language model and the distortion model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fairseq_indic.ragged import RaggedTokens, compute_offsets, compute_row_positions

MAX_PHRASE_LENGTH = 3
MAX_OPTIONS = 8  # per source word
PHRASE_DISCOUNT = 0.5  # subtracted from each count, because a phrase seen once is often an alignment error
KNESER_NEY_DISCOUNT = 0.75
POSITION_BUCKETS = 8
LEXICALIZED_TAGS = 40  # in the distortion model, each of this many most frequent source words is a tag
_JUMP_CLASS_STARTS = np.array([-6, -3, -2, -1, 0, 2, 3, 4, 7])
_JUMP_CLASS_COUNT = len(_JUMP_CLASS_STARTS) + 1
_BACKOFF_PSEUDO_COUNT = 20  # of the distortion estimate that ignores tags


@dataclass(frozen=True)
class PhraseTable:
    """The translations of each source word: NULL, or a phrase of up to MAX_PHRASE_LENGTH adjacent target words.

    Source word `s` has the entries `offsets[s]:offsets[s + 1]`. All scores are log-probabilities.
    """

    offsets: np.ndarray
    phrases: np.ndarray  # [entry, MAX_PHRASE_LENGTH] target ids, padded with -1
    inverse_scores: np.ndarray  # [entry] P(source word | phrase)
    direct_scores: np.ndarray  # [entry] P(phrase | source word)
    pos_scores: np.ndarray  # [entry, part of speech] P(the source word's part of speech | phrase)
    null_scores: np.ndarray  # [source word] P(NULL | source word)

    @classmethod
    def learn(
        cls, words: np.ndarray, pos: np.ndarray, phrases: np.ndarray, word_counts: np.ndarray, pos_count: int
    ) -> Self:
        """Estimate the table by discounted relative frequency.

        Args:
            words: [aligned source token] word ids.
            pos: [aligned source token] part-of-speech ids.
            phrases: [aligned source token, MAX_PHRASE_LENGTH] target ids, padded with -1.
            word_counts: [source word] corpus frequencies, including unaligned occurrences.
            pos_count: The number of parts of speech.
        """
        phrase_ids = np.zeros(len(phrases), np.int64)
        for column in phrases.T:
            _, first_rows, phrase_ids = np.unique(phrase_ids << 32 | column + 1, return_index=True, return_inverse=True)
        keys, counts = np.unique(words.astype(np.int64) << 32 | phrase_ids, return_counts=True)
        top = np.lexsort((-counts, keys >> 32))[compute_row_positions(keys >> 32) < MAX_OPTIONS]
        entry_words, entry_phrases, counts = keys[top] >> 32, keys[top] & 0xFFFFFFFF, counts[top] - PHRASE_DISCOUNT

        phrase_counts = np.bincount(phrase_ids)[entry_phrases]
        by_pos = [np.bincount(phrase_ids[pos == i], minlength=len(first_rows))[entry_phrases] for i in range(pos_count)]
        null_counts = word_counts - np.bincount(words, minlength=len(word_counts))
        return cls(
            offsets=compute_offsets(np.bincount(entry_words, minlength=len(word_counts))),
            phrases=phrases[first_rows[entry_phrases]],
            inverse_scores=np.log(counts / (phrase_counts + 1), dtype=np.float32),
            direct_scores=np.log(counts / word_counts[entry_words], dtype=np.float32),
            pos_scores=np.log((np.stack(by_pos, 1) + 1 / pos_count) / (phrase_counts[:, None] + 1)).astype(np.float16),
            null_scores=np.log((null_counts + 0.1) / (word_counts + 1), dtype=np.float32),
        )


@dataclass(frozen=True)
class BigramModel:
    """P(word | previous word), with interpolated Kneser-Ney smoothing."""

    keys: np.ndarray  # [bigram] sorted: previous word << 32 | word
    bigrams: np.ndarray  # [bigram] discounted probabilities
    backoff_weights: np.ndarray  # [previous word]
    unigrams: np.ndarray  # [word] continuation probabilities

    @property
    def boundary_id(self) -> int:
        return len(self.unigrams) - 2

    @property
    def unknown_id(self) -> int:
        return len(self.unigrams) - 1

    @classmethod
    def learn(cls, sentences: RaggedTokens, vocab_size: int) -> Self:
        """Estimate the model from `sentences`, whose ids are below `vocab_size`."""
        size = vocab_size + 2
        stream = np.insert(sentences.tokens.astype(np.int64), np.unique(sentences.offsets), vocab_size)
        keys, counts = np.unique(stream[:-1] << 32 | stream[1:], return_counts=True)
        previous, words = keys >> 32, keys & 0xFFFFFFFF
        totals = np.bincount(previous, counts, size)
        discounted_mass = KNESER_NEY_DISCOUNT * np.bincount(previous, minlength=size)
        backoff_weights = np.where(totals > 0, discounted_mass / np.maximum(totals, 1), 1)
        context_counts = np.maximum(np.bincount(words, minlength=size), 1)
        bigrams, unigrams = (counts - KNESER_NEY_DISCOUNT) / totals[previous], context_counts / context_counts.sum()
        return cls(keys, *(array.astype(np.float32) for array in (bigrams, backoff_weights, unigrams)))

    def score_bigrams(self, previous: np.ndarray, words: np.ndarray) -> np.ndarray:
        """Return log P(`words` | `previous`). The two arrays of ids are broadcast against each other."""
        keys = previous.astype(np.int64) << 32 | words
        indices = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        bigrams = self.bigrams[indices] * (self.keys[indices] == keys)
        return np.log(bigrams + self.backoff_weights[previous] * self.unigrams[words])


@dataclass(frozen=True)
class DistortionModel:
    """Log-probabilities of the target order of the source words, conditioned on `compute_distortion_tags`."""

    positions: np.ndarray  # [tag, source bucket, target bucket] P(target bucket | tag, source bucket)
    jumps: np.ndarray  # [tag, next tag, jump class] P(class of the jump in the source | the two tags)

    @classmethod
    def learn(
        cls, rows: np.ndarray, positions: np.ndarray, lengths: np.ndarray, tags: np.ndarray, tag_count: int
    ) -> Self:
        """Estimate the model. Every array has one element per aligned source token, in target order.

        Args:
            rows: The index of the token's sentence pair.
            positions: Its position in the source sentence.
            lengths: The length of the source sentence.
            tags: Its distortion tag.
            tag_count: The number of distortion tags.
        """
        ranks = compute_row_positions(rows)
        position_counts = np.zeros((tag_count, POSITION_BUCKETS, POSITION_BUCKETS))
        target_buckets = _bucketize(ranks, np.bincount(rows)[rows])
        np.add.at(position_counts, (tags, _bucketize(positions, lengths), target_buckets), 1)
        ends = np.flatnonzero(ranks > 0)  # of the jumps
        jump_counts = np.zeros((tag_count, tag_count, _JUMP_CLASS_COUNT))
        np.add.at(jump_counts, (tags[ends - 1], tags[ends], _classify_jumps(positions[ends] - positions[ends - 1])), 1)

        pooled = _smooth(jump_counts.sum((0, 1)), 1 / _JUMP_CLASS_COUNT)
        backoff = (_smooth(jump_counts.sum(1), pooled)[:, None] + _smooth(jump_counts.sum(0), pooled)[None]) / 2
        return cls(
            np.log(_smooth(position_counts, _smooth(position_counts.sum(0), 1 / POSITION_BUCKETS)), dtype=np.float32),
            np.log(_smooth(jump_counts, backoff), dtype=np.float32),
        )

    def score_positions(self, tags: np.ndarray, expected_phrase_count: float) -> np.ndarray:
        """Return scores as [target rank, source position], for a sentence with these `tags`."""
        indices = np.arange(len(tags))
        return self.positions[tags, _bucketize(indices, len(tags)), _bucketize(indices, expected_phrase_count)[:, None]]

    def score_jumps(self, tags: np.ndarray) -> np.ndarray:
        """Return scores as [source position, next source position]. A jump class's positions share its probability."""
        indices = np.arange(len(tags))
        classes = _classify_jumps(indices - indices[:, None])
        np.fill_diagonal(classes, _classify_jumps(np.array(-1)))
        keys = indices[:, None] * _JUMP_CLASS_COUNT + classes
        class_sizes = np.bincount(keys[indices != indices[:, None]], minlength=len(tags) * _JUMP_CLASS_COUNT)
        return self.jumps[tags[:, None], tags, classes] - np.log(np.maximum(class_sizes[keys], 1))


def compute_distortion_tags(word_ids: np.ndarray, pos: np.ndarray) -> np.ndarray:
    """Return a frequent word's id, or else its offset part of speech. `word_ids` are frequency ranks, or -1."""
    return np.where((word_ids >= 0) & (word_ids < LEXICALIZED_TAGS), word_ids, LEXICALIZED_TAGS + pos)


def _bucketize(positions: np.ndarray, lengths: np.ndarray | float) -> np.ndarray:
    return np.minimum((positions + 0.5) * POSITION_BUCKETS / lengths, POSITION_BUCKETS - 1).astype(np.int64)


def _classify_jumps(jumps: np.ndarray) -> np.ndarray:
    return _JUMP_CLASS_STARTS.searchsorted(jumps, side="right")


def _smooth(counts: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
    return (counts + _BACKOFF_PSEUDO_COUNT * prior) / (counts.sum(-1, keepdims=True) + _BACKOFF_PSEUDO_COUNT)
