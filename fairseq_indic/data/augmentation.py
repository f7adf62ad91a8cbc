"""Online data augmentation (placeholder insertion, phrase reordering), and the subword alignment of training data."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, chain, pairwise

import numpy as np
import regex

from fairseq_indic.data.pair_dataset import EncodedPairs
from fairseq_indic.errors import UserError
from fairseq_indic.formats.data_directory import CorpusPartition
from fairseq_indic.languages import find_language
from fairseq_indic.lexical.subwords import SubwordAlignment, select_top_translations
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.pipeline.vocabulary import PLACEHOLDER_TOKENS, WORD_START
from fairseq_indic.ragged import compute_row_positions
from fairseq_indic.tagging.phrases import CASE_MARKING, CaseChunker, HindiChunker, PhraseSwap
from fairseq_indic.tagging.tagger import SHIPPED_TAGGERS_DIRECTORY, Tagger
from fairseq_indic.text.tokenization import TOKEN_MASK, tokenize_word
from fairseq_indic.text.word_cache import WordCache

MAX_ALIGNED_TOKENS = 1_000_000  # keeps alignment to a few seconds
REORDERABLE_LANGUAGES = sorted(["hi", *CASE_MARKING])
WORD_BOUNDARY = regex.compile(rf"{WORD_START}|\p{{P}}")  # matches a symbol that does not continue the previous word
_DUMMY_WORD = "10"  # replaces a placeholder or an unknown word: the tagger treats a number as part of a noun phrase


class AlignedSample:
    """The subword alignment of every `stride`-th training pair, computed on first use."""

    def __init__(self, pairs: EncodedPairs) -> None:
        self.pairs, self.stride = pairs.subsample(MAX_ALIGNED_TOKENS)

    @cached_property
    def subword_alignment(self) -> SubwordAlignment:
        return _align_pairs(self.pairs)

    @cached_property
    def inference_alignment(self) -> SubwordAlignment:
        """The alignment of the source as it is encoded at inference: with lemma ids wherever DATA has them."""
        if not self.pairs.lemmas:
            return self.subword_alignment
        return _align_pairs(self.pairs.substitute_lemmas(0, np.random.default_rng(0)))

    def build_translation_table(self, vocab_size: int, top_k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the `top_k` target ids for each of `vocab_size` source ids, and their mean links per occurrence."""
        alignments = [self.subword_alignment] + [self.inference_alignment] * (self.pairs.lemmas is not None)
        source_tokens = np.concatenate([alignment.source.tokens for alignment in alignments])
        source_counts = 0.5 + np.bincount(source_tokens, minlength=vocab_size)
        source_ids, target_ids, link_counts = select_top_translations(alignments, top_k)
        ids, weights = np.zeros((vocab_size, top_k), np.int64), np.zeros((vocab_size, top_k), np.float32)
        cells = source_ids, compute_row_positions(source_ids)
        ids[cells], weights[cells] = target_ids, link_counts / source_counts[source_ids]
        return ids, weights


def _align_pairs(pairs: EncodedPairs) -> SubwordAlignment:
    assert pairs.target is not None
    return SubwordAlignment.from_pairs(pairs.source, pairs.target)


class PlaceholderAugmentation:
    """Replaces aligned words by the same placeholder on both sides.

    The model thus learns to copy placeholders even if the corpus has no protected spans, such as numbers or URLs.

    Args:
        sample: The aligned pairs. Only these are augmented.
        pipeline: Gives the symbols and the placeholder ids.
        rate: Fraction of all training pairs to augment, limited to half of the aligned ones.
    """

    def __init__(self, sample: AlignedSample, pipeline: TextPipeline, rate: float) -> None:
        self._stride, self._rate = sample.stride, min(0.5, rate * sample.stride)
        tables = pipeline.source, pipeline.target
        self._placeholder_ids = [table.placeholder_ids for table in tables]
        self._starts_word = [np.array([symbol.startswith(WORD_START) for symbol in table.symbols]) for table in tables]
        source_boundaries, target_boundaries = (
            np.array([bool(WORD_BOUNDARY.match(symbol)) for symbol in table.symbols]) for table in tables
        )
        self._word_links = sample.subword_alignment.extract_word_links(source_boundaries, target_boundaries)

    def __call__(self, pairs: EncodedPairs, indices: np.ndarray, rng: np.random.Generator) -> EncodedPairs:
        assert pairs.target is not None
        sides = pairs.source, pairs.target
        keep_masks = [np.ones(len(side.tokens), bool) for side in sides]
        for row in np.flatnonzero((indices % self._stride == 0) & (rng.random(len(indices)) < self._rate)):
            links = self._word_links[indices[row] // self._stride].reshape(-1, 2, 2)  # [link, side, (start, end)]
            links = np.add(links, [[side.offsets[row]] for side in sides])  # now indices into the batch
            for side_index, side in enumerate(sides):
                links = links[self._starts_word[side_index][side.tokens[links[:, side_index, 0]] & TOKEN_MASK]]
            links = links[np.sort(rng.permutation(len(links))[: min(rng.geometric(0.4), 8)])]
            # At inference, placeholders are numbered from 0, but a segment of a long sentence can start at any index.
            first_index = 0 if rng.random() < 0.6 else rng.integers(len(self._placeholder_ids[0]) - len(links) + 1)
            for placeholder_index, link in enumerate(links, int(first_index)):
                for side, ids, mask, (start, end) in zip(sides, self._placeholder_ids, keep_masks, link, strict=True):
                    side.tokens[start], mask[start + 1 : end] = ids[placeholder_index], False
                if pairs.lemmas is not None:
                    pairs.lemmas.tokens[link[0, 0]] = 0
        source_mask, target_mask = keep_masks
        lemmas = None if pairs.lemmas is None else pairs.lemmas.filter_tokens(source_mask)
        return EncodedPairs(pairs.source.filter_tokens(source_mask), pairs.target.filter_tokens(target_mask), lemmas)


def check_reorderable(source_languages: Collection[str]) -> None:
    """Raise UserError unless phrase reordering supports at least one of `source_languages`."""
    if not set(source_languages) & set(REORDERABLE_LANGUAGES):
        names = " and ".join(find_language(code).name for code in source_languages)
        raise UserError(
            f"The phrases of {names} cannot be reordered: --reorder requires a source language with free word order "
            f"({', '.join(REORDERABLE_LANGUAGES)}). Remove --reorder."
        )


def build_chunker(language: str) -> HindiChunker | CaseChunker:
    """Return the phrase chunker for `language`, one of REORDERABLE_LANGUAGES."""
    if language == "hi":
        return HindiChunker(Tagger.load(SHIPPED_TAGGERS_DIRECTORY / "hi"))
    return CaseChunker(CASE_MARKING[language])


class ReorderingAugmentation:
    """Swaps two adjacent phrases of the source, and leaves the target unchanged.

    Words are decoded from the batch's ids, so this needs no preprocessing and can follow any other augmentation.

    Args:
        partitions: The partitions of the training set. Those whose source has a fixed word order are not augmented.
        pipeline: The text pipeline, with all its directions.
        rate: Probability of attempting a swap in a sentence.
    """

    def __init__(self, partitions: Sequence[CorpusPartition], pipeline: TextPipeline, rate: float) -> None:
        directions = {partition.source_language: partition.direction for partition in partitions}
        check_reorderable(directions)
        if not 0 <= rate <= 1:
            raise UserError(f"--reorder (fairseq's --reorder-rate) must be in [0, 1], but is {rate:g}.")
        self._rate = rate
        self._chunkers = {
            language: _TokenIdChunker(pipeline.between(*direction))
            for language, direction in directions.items()
            if language in REORDERABLE_LANGUAGES
        }
        self._partition_ends = np.cumsum([partition.pairs for partition in partitions])
        self._partition_languages = np.array([partition.source_language for partition in partitions])
        self._joiner_id, symbols = pipeline.source.joiner_id, pipeline.source.symbols
        word_prefixes = (WORD_START, symbols[pipeline.special_ids.unk], *PLACEHOLDER_TOKENS)
        self._starts_word = np.array([symbol.startswith(word_prefixes) for symbol in symbols])

    def __call__(self, pairs: EncodedPairs, indices: np.ndarray, rng: np.random.Generator) -> EncodedPairs:
        is_selected = rng.random(len(indices)) < self._rate
        languages = self._partition_languages[self._partition_ends.searchsorted(indices, "right")]
        ids, offsets = pairs.source.tokens & TOKEN_MASK, pairs.source.offsets
        word_starts = np.flatnonzero(self._starts_word[ids] & (np.roll(ids, 1) != self._joiner_id))
        word_offsets = word_starts.searchsorted(offsets)
        order = np.arange(len(ids))
        for language, chunker in self._chunkers.items():
            # The boundaries exclude the tags before the first word, and EOS after the last.
            word_boundaries = [
                [*word_starts[word_offsets[row] : word_offsets[row + 1]].tolist(), int(offsets[row + 1]) - 1]
                for row in np.flatnonzero(is_selected & (languages == language))
            ]
            for swaps in filter(None, chunker.find_swaps(ids, word_boundaries)):
                start, middle, end = swaps[rng.integers(len(swaps))]
                order[start:end] = [*range(middle, end), *range(start, middle)]
        lemmas = None if pairs.lemmas is None else replace(pairs.lemmas, tokens=pairs.lemmas.tokens[order])
        return EncodedPairs(replace(pairs.source, tokens=pairs.source.tokens[order]), pairs.target, lemmas)


class _TokenIdChunker:
    """Applies the source language's phrase chunker to token ids."""

    def __init__(self, pipeline: TextPipeline) -> None:
        self._pipeline, self._chunker = pipeline, build_chunker(pipeline.source_language)
        self._word_cache = WordCache(self._decode_word)

    def find_swaps(self, ids: np.ndarray, word_boundaries: list[list[int]]) -> list[list[PhraseSwap]]:
        """Return the valid swaps of each sentence. They, and each sentence's `word_boundaries`, index into `ids`."""
        id_string = "".join(map(chr, ids.tolist()))  # a string is fast to slice and hashable
        sentences = [
            [self._word_cache[id_string[start:end]] for start, end in pairwise(boundaries)]
            for boundaries in word_boundaries
        ]
        token_swaps = self._chunker.find_swaps([list(chain.from_iterable(words)) for words in sentences])
        id_swaps = []
        for swaps, words, boundaries in zip(token_swaps, sentences, word_boundaries, strict=True):
            # Punctuation is a separate token for the chunker, but a swap must not detach it from its word.
            index_map = dict(zip(accumulate(map(len, words), initial=0), boundaries, strict=True))
            valid_swaps = (swap for swap in swaps if index_map.keys() >= set(swap))
            id_swaps.append([PhraseSwap(*map(index_map.__getitem__, swap)) for swap in valid_swaps])
        return id_swaps

    def _decode_word(self, id_string: str) -> tuple[str, ...]:
        word = self._pipeline.decode_source(list(map(ord, id_string))).replace(" ", "") or _DUMMY_WORD
        return tuple(_DUMMY_WORD if token in PLACEHOLDER_TOKENS else token for token in tokenize_word(word))
