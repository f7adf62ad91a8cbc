"""Subword alignment for neural training: likely translations, and word spans for placeholder augmentation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from fairseq_indic.alignment.aligner import Alignment, train_aligner
from fairseq_indic.ragged import RaggedTokens, compute_row_positions, select_most_frequent
from fairseq_indic.text.tokenization import TOKEN_MASK


@dataclass(frozen=True)
class SubwordAlignment:
    source: RaggedTokens  # without EOS
    target: RaggedTokens
    alignment: Alignment

    @classmethod
    def from_pairs(cls, source: RaggedTokens, target: RaggedTokens) -> Self:
        """Align `source` and `target` as DATA stores them: sentences end with EOS, and source ids may be factored."""
        source = _strip_eos(source.tokens.astype(np.int64, copy=False) & TOKEN_MASK, source.sizes)
        target = _strip_eos(target.tokens, target.sizes)
        return cls(source, target, train_aligner(source, target)[1])

    def extract_word_links(
        self,
        source_start_mask: np.ndarray,
        target_start_mask: np.ndarray,
        threshold: float = 0.8,
        frequent_count: int = 40,
    ) -> RaggedTokens:
        """Find the pairs of whole words that are aligned to each other and to nothing else.

        Args:
            source_start_mask: [source id] whether the id starts a word. A word extends to the next start, so mark
                punctuation as a start to keep it out of the spans.
            target_start_mask: [target id] likewise.
            threshold: The minimum posterior of a link, in both directions.
            frequent_count: How many of the most frequent source words, mostly function words, to exclude. It is
                capped at a tenth of the vocabulary.

        Returns:
            For each sentence pair, an int32 array [link, (source start, source end, target start, target end)] of
            token positions, in source order. No word is in two links.
        """
        source_words, source_offsets = segment_words(self.source, source_start_mask)
        target_words, target_offsets = segment_words(self.target, target_start_mask)
        sources, targets = self.alignment.intersect_links(threshold)
        aligned_words = np.full(len(source_offsets) - 1, -1)  # [source word] its target word
        aligned_words[source_words[sources]] = target_words[targets]

        # A link of either direction that disagrees with `aligned_words` disqualifies both of its words.
        forward_sources, forward_targets = self.alignment.get_forward_links()
        reverse_sources, reverse_targets = self.alignment.get_reverse_links()
        sources = source_words[np.concatenate([forward_sources, reverse_sources, sources])]
        targets = target_words[np.concatenate([forward_targets, reverse_targets, targets])]
        is_conflict = aligned_words[sources] != targets
        is_shared_target = np.bincount(aligned_words[aligned_words >= 0], minlength=len(target_offsets) - 1) > 1
        is_shared_target[targets[is_conflict]] = True
        is_valid = aligned_words >= 0
        is_valid[sources[is_conflict]] = False
        frequencies = np.bincount(self.source.tokens)
        frequent_ids = select_most_frequent(frequencies, min(frequent_count, int(np.count_nonzero(frequencies)) // 10))
        is_valid &= (np.diff(source_offsets) > 1) | ~np.isin(self.source.tokens[source_offsets[:-1]], frequent_ids)
        words = np.flatnonzero(is_valid)
        words = words[~is_shared_target[aligned_words[words]]]

        rows = self.source.get_row_indices()[source_offsets[words]]
        source_spans = source_offsets[np.add.outer([0, 1], words)] - self.source.offsets[rows]
        target_spans = target_offsets[np.add.outer([0, 1], aligned_words[words])] - self.target.offsets[rows]
        spans = np.concatenate([source_spans, target_spans]).T.astype(np.int32, order="C")
        return RaggedTokens(spans, np.bincount(rows, minlength=len(self.source)))


def select_top_translations(
    alignments: Sequence[SubwordAlignment], max_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Select each source id's most probable target ids.

    Args:
        alignments: The alignments whose links are pooled.
        max_count: The maximum number of target ids per source id.

    Returns:
        Parallel arrays of source ids (ascending), target ids, and expected link counts (descending per source id).
    """
    links = []
    for alignment in (subwords.alignment for subwords in alignments):
        sources, targets = alignment.get_forward_links(threshold=0)
        posteriors = alignment.forward_posteriors[targets]
        links.append((alignment.source.tokens[sources], alignment.target.tokens[targets], posteriors))
    sources, targets, posteriors = map(np.concatenate, zip(*links, strict=True))
    shape = sources.max(initial=0) + 1, targets.max(initial=0) + 1
    counts = sparse.csr_array((posteriors, (sources, targets)), shape).tocoo()
    best = np.lexsort((-counts.data, counts.row))[compute_row_positions(counts.row) < max_count]
    return counts.row[best], counts.col[best], counts.data[best]


def _strip_eos(tokens: np.ndarray, sizes: np.ndarray) -> RaggedTokens:
    """Remove the last token of each sentence, and convert to the aligner's dtypes."""
    sentences = RaggedTokens(np.array(tokens, np.int32), np.array(sizes, np.int64))
    mask = np.ones(len(tokens), bool)
    mask[sentences.offsets[1:][sizes > 0] - 1] = False
    return sentences.filter_tokens(mask)


def segment_words(sentences: RaggedTokens, start_mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each token's word index, and the token offsets of the words."""
    is_start = np.asarray(start_mask, bool)[sentences.tokens]
    is_start[sentences.offsets[:-1][sentences.sizes > 0]] = True
    return np.cumsum(is_start) - 1, np.append(np.flatnonzero(is_start), len(is_start))
