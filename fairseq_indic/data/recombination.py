"""Data augmentation with aligned phrase pairs: as examples of their own, and substituted into other sentences.

A model memorizes a small corpus, and then generates fluent text that ignores its source. In a recombined pair, only
the source predicts the target. See Fadaee et al. (2017) for substitution, and Sen et al. (2020) for phrase examples.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from fairseq_indic.alignment.aligner import train_aligner
from fairseq_indic.alignment.phrases import extract_phrase_pairs
from fairseq_indic.data.augmentation import WORD_BOUNDARY, AlignedSample
from fairseq_indic.data.pair_dataset import EncodedPairs
from fairseq_indic.errors import UserError
from fairseq_indic.formats.model_directory import MAX_POSITIONS
from fairseq_indic.lexical.subwords import segment_words
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.pipeline.vocabulary import WORD_START
from fairseq_indic.ragged import RaggedTokens, compute_offsets, expand_ranges, index_words, select_most_frequent
from fairseq_indic.text.tokenization import TOKEN_MASK

_STEM_LENGTH = 5  # code points; in a small corpus, most inflected forms are too rare to align
_FUNCTION_WORD_COUNT = 40
_MAX_PHRASE_WORDS, _MAX_SUBSTITUTED_WORDS = 8, 3
_PHRASE_EXAMPLE_FRACTION = 0.3  # of the augmented pairs; the others get substitutions
_SUBSTITUTIONS_PER_TOKEN = 0.25  # attempted; one that overlaps an earlier one is skipped
_EXAMPLE_OVERHEAD_TOKENS = 3


@dataclass(frozen=True)
class _Words:
    """One side of the corpus as words. Punctuation and EOS are words too."""

    stems: RaggedTokens
    token_offsets: np.ndarray  # [word + 1]
    counts: np.ndarray  # [word] the occurrences of its type
    classes: np.ndarray  # [word] a positive id for each function word, and 0 for the others
    is_phrase_boundary: np.ndarray  # [word] whether a phrase may start or end with it: it is alphabetic, after a space

    @classmethod
    def from_tokens(cls, side: RaggedTokens, symbols: list[str]) -> Self:
        ids = RaggedTokens(side.tokens & TOKEN_MASK, side.sizes)
        start_mask = np.array([bool(WORD_BOUNDARY.match(symbol)) for symbol in symbols])
        start_mask[ids.tokens[-1]] = True  # EOS
        _, token_offsets = segment_words(ids, start_mask)
        id_string = "".join(map(chr, ids.tokens.tolist()))
        types, type_ids, _ = index_words([[id_string[start:end] for start, end in pairwise(token_offsets.tolist())]])
        texts = ["".join(symbols[ord(character)] for character in word) for word in types]
        _, stem_ids, _ = index_words([[text.lstrip(WORD_START).lower()[:_STEM_LENGTH] for text in texts]])
        is_boundary = np.array([text.startswith(WORD_START) and any(map(str.isalpha, text)) for text in texts])
        counts, classes = np.bincount(type_ids), np.zeros(len(types), np.int64)
        function_words = select_most_frequent(counts, min(_FUNCTION_WORD_COUNT, len(types) // 10))
        classes[function_words] = 1 + np.arange(len(function_words))
        stems = RaggedTokens.from_offsets(stem_ids.astype(np.int32)[type_ids], token_offsets.searchsorted(side.offsets))
        return cls(stems, token_offsets, counts[type_ids], classes[type_ids], is_boundary[type_ids])


class PhraseRecombination:
    """Replaces a pair by phrase pairs of about the same total length, or substitutes other phrases for some of its own.

    Rare words are sampled more often than they occur. A substitute has the same function words, or none, at and around
    its ends, which mostly keeps the sentence grammatical. Additional rows follow the batch's own.

    Args:
        sample: The pairs to align. Only these are augmented.
        pipeline: Gives the symbols. It must be bilingual.
        rate: Fraction of those pairs to augment. A pair with a placeholder is never changed.
    """

    def __init__(self, sample: AlignedSample, pipeline: TextPipeline, rate: float) -> None:
        if not 0 <= rate <= 1:
            raise UserError(f"--recombination-rate must be in [0, 1], but is {rate:g}.")
        if pipeline.settings.is_multilingual:
            raise UserError("--recombination-rate requires DATA with one direction. Remove it.")
        assert sample.pairs.target is not None
        self._pairs, self._stride, self._rate = sample.pairs, sample.stride, rate
        self._sides, self._placeholder_ids = (sample.pairs.source, sample.pairs.target), pipeline.source.placeholder_ids
        source = _Words.from_tokens(self._sides[0], pipeline.source_symbols)
        target = _Words.from_tokens(self._sides[1], pipeline.target_symbols)
        phrases = extract_phrase_pairs(train_aligner(source.stems, target.stems)[1], _MAX_PHRASE_WORDS)
        starts, ends, target_starts, target_ends = phrases.T
        content_counts = compute_offsets(source.classes == 0)
        is_valid = source.is_phrase_boundary[starts] & source.is_phrase_boundary[ends - 1]
        is_valid &= target.is_phrase_boundary[target_starts] & target.is_phrase_boundary[target_ends - 1]
        phrases = phrases[is_valid & (content_counts[ends] > content_counts[starts])]
        starts, ends, target_starts, target_ends = phrases.T
        # [phrase, side, (start, end)], as indices into the sample's tokens
        self._spans = np.stack([source.token_offsets[phrases[:, :2]], target.token_offsets[phrases[:, 2:]]], 1)
        weights = np.minimum.reduceat(source.counts, phrases[:, :2].ravel())[::2] ** -0.5  # by its rarest word
        self._cumulative_weights = weights.cumsum()

        self._short_phrases = short = np.flatnonzero(ends - starts <= _MAX_SUBSTITUTED_WORDS)
        self._short_offsets = starts[short].searchsorted(source.stems.offsets)
        contexts = source.classes[[starts - 1, starts]], target.classes[[target_ends - 1, target_ends]]
        groups = np.unique(np.concatenate(contexts).T[short], axis=0, return_inverse=True)[1]
        self._substitutes = short[np.argsort(groups, kind="stable")]
        self._substitute_bounds = np.append(0, weights[self._substitutes].cumsum())
        group_bounds = self._substitute_bounds[compute_offsets(np.bincount(groups))]
        self._group_ranges = group_bounds[np.stack([groups, groups + 1])]  # [(low, high), short phrase]

    def __call__(self, pairs: EncodedPairs, indices: np.ndarray, rng: np.random.Generator) -> EncodedPairs:
        assert pairs.target is not None
        is_selected = (indices % self._stride == 0) & (rng.random(len(indices)) < self._rate * bool(len(self._spans)))
        is_selected[
            pairs.source.get_row_indices()[np.isin(pairs.source.tokens & TOKEN_MASK, self._placeholder_ids)]
        ] = 0
        examples: list[list[list[list[int]]]] = []  # [example, side, part, (start, end)]
        order = list(range(len(indices)))  # indices into the batch's rows followed by `examples`
        for row in np.flatnonzero(is_selected).tolist():
            build = self._sample_phrases if rng.random() < _PHRASE_EXAMPLE_FRACTION else self._substitute_phrases
            first_index = len(indices) + len(examples)
            examples += build(indices[row] // self._stride, rng)
            order[row], *additional_indices = range(first_index, len(indices) + len(examples))
            order += additional_indices
        if not examples:
            return pairs

        def gather_side(batch: RaggedTokens, corpus: RaggedTokens | None, side: int) -> RaggedTokens:
            assert corpus is not None
            starts, ends = np.array([part for example in examples for part in example[side]]).T
            sizes = [sum(end - start for start, end in example[side]) for example in examples]
            tokens = np.concatenate([batch.tokens, corpus.tokens[expand_ranges(starts, ends - starts)[1]]])
            return RaggedTokens(tokens, np.append(batch.sizes, sizes)).take(np.array(order))

        return EncodedPairs(
            gather_side(pairs.source, self._pairs.source, 0),
            gather_side(pairs.target, self._pairs.target, 1),
            None if pairs.lemmas is None else gather_side(pairs.lemmas, self._pairs.lemmas, 0),
        )

    def _sample_phrases(self, row: int, rng: np.random.Generator) -> list[list[list[list[int]]]]:
        """Return phrase pairs from the whole sample, with about as many target tokens in all as `row`."""
        eos_parts = [[side.offsets[row + 1] - 1, side.offsets[row + 1]] for side in self._sides]
        examples, token_budget = [], self._sides[1].sizes[row]
        while token_budget > 0:
            phrase = self._cumulative_weights.searchsorted(rng.random() * self._cumulative_weights[-1])
            source_span, target_span = self._spans[phrase].tolist()
            examples.append([[source_span, eos_parts[0]], [target_span, eos_parts[1]]])
            token_budget -= target_span[1] - target_span[0] + _EXAMPLE_OVERHEAD_TOKENS
        return examples

    def _substitute_phrases(self, row: int, rng: np.random.Generator) -> list[list[list[list[int]]]]:
        """Return the pair at `row` with some of its short phrases replaced."""
        first, stop = self._short_offsets[row : row + 2]
        max_count = 1 + rng.binomial(self._sides[0].sizes[row], _SUBSTITUTIONS_PER_TOKEN)
        candidates = first + rng.permutation(stop - first)[:max_count]
        positions = self._substitute_bounds[:-1].searchsorted(rng.uniform(*self._group_ranges[:, candidates]), "right")
        old_spans, new_spans = (
            self._spans[self._short_phrases[candidates]],
            self._spans[self._substitutes[positions - 1]],
        )
        edits: list[tuple[list[list[int]], list[list[int]]]] = []
        for old, new in zip(old_spans.tolist(), new_spans.tolist(), strict=True):
            # Consistent phrases that are disjoint in the source are disjoint in the target.
            if all(old[0][1] <= other[0][0] or other[0][1] <= old[0][0] for other, _ in edits):
                edits.append((old, new))
        example = []
        for side_index, side in enumerate(self._sides):
            parts, position = [], side.offsets[row]
            for (start, end), new_span in sorted((old[side_index], new[side_index]) for old, new in edits):
                parts += [[position, start], new_span]
                position = end
            example.append([*parts, [position, side.offsets[row + 1]]])
        # fairseq has checked only the original lengths against the model's limit.
        if max(sum(end - start for start, end in parts) for parts in example) > MAX_POSITIONS:
            return self._sample_phrases(row, rng)
        return [example]
