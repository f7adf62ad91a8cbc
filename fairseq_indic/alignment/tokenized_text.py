"""Raw sentences as the aligner's id arrays. Each unique whitespace-delimited chunk is tokenized once."""

__lazy_modules__ = ["fairseq_indic.tagging.tagger"]

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched, chain, count
from typing import Self

import numpy as np
import regex

from fairseq_indic.errors import UserError
from fairseq_indic.ragged import RaggedTokens, compute_offsets, index_words
from fairseq_indic.tagging.tagger import Tagger
from fairseq_indic.text.normalization import normalize, normalize_lines
from fairseq_indic.text.tokenization import tokenize, tokenize_word

MAX_SENTENCE_TOKENS = 2000  # aligning a pair takes time and memory proportional to the product of its lengths
_BATCH_SIZE = 20_000  # sentences
_ALPHANUMERIC_PATTERN = regex.compile(r"[\p{L}\p{N}]")


def is_word(token: str) -> bool:
    """Return whether `token` has a letter or a digit, unlike punctuation and symbols."""
    return _ALPHANUMERIC_PATTERN.search(token) is not None


def extract_lexicon_words(text: str) -> list[str]:
    """Tokenize `text` as the lexicon does: normalized, lower-cased, and without punctuation."""
    return [token.lower() for token in tokenize(normalize(text)) if is_word(token)]


@dataclass(frozen=True)
class TokenizedText:
    """One side of a parallel corpus. A chunk is a whitespace-delimited string: a word with its punctuation."""

    vocabulary: list[str]  # the lower-cased token types
    sentences: RaggedTokens  # int32 indices into `vocabulary`
    surface_forms: list[str]  # the token types in their original case
    surface_ids: np.ndarray  # [token] indices into `surface_forms`
    chunk_sizes: RaggedTokens  # for each sentence, the token count of each chunk
    overlong_rows: np.ndarray  # the sentences that were emptied for exceeding MAX_SENTENCE_TOKENS
    tags: np.ndarray | None  # [token] part-of-speech ids

    @classmethod
    def from_lines(cls, lines: Iterable[str], tagger: Tagger | None = None) -> Self:
        """Tokenize the raw sentences `lines`, and tag them if `tagger` is set."""
        chunk_ids = defaultdict[str, int](count().__next__)
        id_parts, size_parts = [np.empty(0, np.int32)], [np.empty(0, np.int64)]
        for batch in batched(map(str.split, lines), _BATCH_SIZE):
            id_parts.append(np.fromiter(map(chunk_ids.__getitem__, chain.from_iterable(batch)), np.int32))
            size_parts.append(np.fromiter(map(len, batch), np.int64))
        chunks = RaggedTokens(np.concatenate(id_parts), np.concatenate(size_parts))
        surface_forms, tokens, offsets = index_words([tokenize_word(chunk) for chunk in normalize_lines(chunk_ids)])
        chunk_types = RaggedTokens.from_offsets(tokens.astype(np.int32), offsets)

        sizes = chunk_types.sizes.astype(np.int32)
        is_overlong = np.diff(compute_offsets(sizes[chunks.tokens])[chunks.offsets]) > MAX_SENTENCE_TOKENS
        if is_overlong.any():
            chunks = chunks.filter_tokens(np.repeat(~is_overlong, chunks.sizes))
        by_chunk = chunk_types.take(chunks.tokens)
        surface = RaggedTokens.from_offsets(by_chunk.tokens, by_chunk.offsets[chunks.offsets])
        vocabulary, lowercase_ids, _ = index_words([[form.lower() for form in surface_forms]])
        tags = None if tagger is None else predict_pos_ids(tagger, surface_forms, surface)
        sentences = replace(surface, tokens=lowercase_ids.astype(np.int32)[surface.tokens])
        chunk_sizes = replace(chunks, tokens=sizes[chunks.tokens])
        return cls(vocabulary, sentences, surface_forms, surface.tokens, chunk_sizes, is_overlong.nonzero()[0], tags)

    @cached_property
    def word_mask(self) -> np.ndarray:
        """[vocabulary] true for words, and false for punctuation and symbols."""
        return np.fromiter(map(is_word, self.vocabulary), bool, len(self.vocabulary))


def tokenize_pairs(
    sources: Iterable[str], targets: Iterable[str], tagger: Tagger | None = None
) -> tuple[TokenizedText, TokenizedText]:
    """Tokenize the parallel `sources` and `targets`, and tag the sources if `tagger` is set."""
    source, target = TokenizedText.from_lines(sources, tagger), TokenizedText.from_lines(targets)
    if (source_count := len(source.sentences)) != (target_count := len(target.sentences)):
        raise UserError(
            f"There are {source_count:,} source and {target_count:,} target sentences. The counts must be equal."
        )
    return source, target


def predict_pos_ids(tagger: Tagger, words: list[str], sentences: RaggedTokens) -> np.ndarray:
    """Return each token's index among the sorted tags of `tagger`. `sentences` has indices into `words`."""
    tag_ids, size = tagger.counts.compute_tag_ids().astype(np.int16), len(sentences)
    batches = (sentences.slice_rows(start, min(start + _BATCH_SIZE, size)) for start in range(0, size, _BATCH_SIZE))
    tags = (tag_ids[tagger.tag_ids(words, batch.tokens, batch.offsets)] for batch in batches)
    return np.concatenate([tag_ids[:0], *tags])
