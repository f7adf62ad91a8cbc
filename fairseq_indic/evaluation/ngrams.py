"""Batches of hypotheses and references, and vectorized counting of their n-gram matches.

In array shapes, `text` indexes the hypotheses (0) and then each reference set.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from fairseq_indic.evaluation.tokenizer import MetricTokenizer
from fairseq_indic.ragged import RaggedTokens, index_words

BLEU_ORDER = 4
_BATCH_CHARACTERS = 1 << 16  # so that a batch's arrays fit in the CPU cache


@dataclass(frozen=True)
class ParallelTokens:
    """The token ids of the hypotheses and of each reference set."""

    ids: np.ndarray  # [token], text-major
    lengths: np.ndarray  # [text, sentence]

    @classmethod
    def from_words(cls, texts: Sequence[Sequence[Sequence[str]]]) -> Self:
        """Assign an id to each word type of `texts`, which is indexed [text][sentence][word]."""
        _, ids, offsets = index_words(list(chain.from_iterable(texts)))
        return cls(ids, np.diff(offsets).reshape(len(texts), -1))

    @classmethod
    def from_characters(cls, texts: Sequence[Sequence[str]]) -> Self:
        """Use the code points of `texts`, which is indexed [text][sentence], as ids."""
        code_points = np.frombuffer("".join(chain.from_iterable(texts)).encode("utf-32-le", "surrogatepass"), "<u4")
        return cls(code_points.astype(np.int64), np.array([list(map(len, text)) for text in texts]))

    def locate_tokens(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each token's text index, its sentence index, and the number of later tokens in its sentence."""
        rows = RaggedTokens(self.ids, self.lengths.ravel())
        text_indices, sentence_indices = (grid.ravel().repeat(rows.sizes) for grid in np.indices(self.lengths.shape))
        return text_indices, sentence_indices, rows.offsets[1:].repeat(rows.sizes) - np.arange(1, len(self.ids) + 1)

    def count_ngrams(self, max_order: int) -> np.ndarray:
        """Return the n-gram totals as [text, sentence, n - 1]."""
        return np.maximum(self.lengths[..., None] - np.arange(max_order), 0)

    def count_matches(self, max_order: int, pool_references: bool = False) -> np.ndarray:
        """Return the clipped n-gram matches as [reference, sentence, n - 1].

        Each n-gram is encoded as the id of its (n - 1)-gram prefix plus one token. Only n-grams that occur in both
        the hypothesis and a reference are extended.

        Args:
            max_order: The largest n.
            pool_references: Clip by the maximum count over references, as BLEU does. The first axis then has size 1.
        """
        text_count, sentence_count = self.lengths.shape
        matches = np.zeros((1 if pool_references else text_count - 1, sentence_count, max_order))
        text_indices, sentence_indices, remaining_counts = self.locate_tokens()
        vocab_size = self.ids.max(initial=0) + 1
        starts, ngram_ids = np.arange(len(self.ids)), sentence_indices
        for offset in range(max_order):
            order, ngram_ids = sort_into_groups(ngram_ids * vocab_size + self.ids[starts + offset])
            starts = starts[order]
            type_count = ngram_ids[-1] + 1 if len(ngram_ids) else 0
            flat_counts = np.bincount(text_indices[starts] * type_count + ngram_ids, minlength=text_count * type_count)
            counts = flat_counts.reshape(text_count, type_count)
            ngram_sentences = np.empty(type_count, np.int64)
            ngram_sentences[ngram_ids] = sentence_indices[starts]
            for reference, max_counts in enumerate([counts[1:].max(0)] if pool_references else counts[1:]):
                clipped_counts = np.minimum(counts[0], max_counts)
                matches[reference, :, offset] = np.bincount(ngram_sentences, clipped_counts, sentence_count)
            is_shared = (counts[0] > 0) & counts[1:].any(0)
            extended = np.flatnonzero(is_shared[ngram_ids] & (remaining_counts[starts] > offset))
            starts, ngram_ids = starts[extended], ngram_ids[extended]
        return matches


@dataclass(frozen=True)
class Batch:
    """Consecutive sentences in every representation that a metric needs. Each representation is computed once."""

    texts: Sequence[Sequence[str]]  # [text][sentence]
    tokenizer: MetricTokenizer

    @cached_property
    def words(self) -> list[list[list[str]]]:
        """The tokenized sentences, as [text][sentence][word]."""
        tokenize = self.tokenizer.tokenize
        return [[tokenize(sentence).split() for sentence in text] for text in self.texts]

    @cached_property
    def raw_words(self) -> list[list[list[str]]]:
        """The input of chrF and TER, which sacreBLEU does not tokenize."""
        if self.tokenizer.applies_to_all_metrics:
            return self.words
        return [[sentence.split() for sentence in text] for text in self.texts]

    @cached_property
    def tokens(self) -> ParallelTokens:
        """The ids of `words`."""
        return ParallelTokens.from_words(self.words)

    @cached_property
    def reference_mask(self) -> np.ndarray:
        """[reference, sentence] true for nonempty references, or for the first if all of a sentence's are empty."""
        mask = np.array([[bool(line.strip()) for line in text] for text in self.texts[1:]])
        mask[0] |= ~mask.any(0)
        return mask

    @property
    def has_reference(self) -> np.ndarray:
        """[sentence] true for the sentences that count in a mean of sentence scores."""
        return np.asarray(self.tokens.lengths[1:].any(0))

    @cached_property
    def word_matches(self) -> np.ndarray:
        """[sentence, n - 1] word n-gram matches against the pooled references."""
        return self.tokens.count_matches(BLEU_ORDER, pool_references=True)[0]

    def select_best_reference(self, statistics: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Reduce `statistics` [reference, sentence, ...] to the first unmasked reference with the highest `scores`."""
        reference_indices = np.where(self.reference_mask, scores, -np.inf).argmax(0)
        return statistics[reference_indices, np.arange(len(reference_indices))]


def make_batches(texts: Sequence[Sequence[str]], tokenizer: MetricTokenizer) -> Iterator[Batch]:
    """Split `texts`, indexed [text][sentence], into batches of about `_BATCH_CHARACTERS` characters."""
    sizes = np.sum([np.fromiter(map(len, text), np.int64) + 1 for text in texts], axis=0)
    starts = np.unique(sizes.cumsum() // _BATCH_CHARACTERS, return_index=True)[1].tolist()
    for start, stop in zip(starts, [*starts[1:], len(sizes)], strict=True):
        yield Batch([text[start:stop] for text in texts], tokenizer)


def sort_into_groups(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the stable argsort of non-negative `keys`, and the 0-based dense rank of each key in that order."""
    index_bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + index_bits < 64:
        packed = np.sort(keys << index_bits | np.arange(len(keys)))  # several times faster than argsort
        order, keys = packed & ((1 << index_bits) - 1), packed >> index_bits
    else:
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
    groups = np.zeros(len(keys), np.int64)
    np.cumsum(keys[1:] != keys[:-1], out=groups[1:])
    return order, groups


def divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide elementwise, with the result 0 where `denominator` is 0."""
    return np.where(denominator > 0, numerator / np.where(denominator > 0, denominator, 1), 0.0)


def compute_brevity_penalty(hypothesis_length: np.ndarray, reference_length: np.ndarray) -> np.ndarray:
    """Return min(1, exp(1 - reference_length / hypothesis_length))."""
    return np.exp(np.minimum(1 - divide_or_zero(reference_length, hypothesis_length), 0))
