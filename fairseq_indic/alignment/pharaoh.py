"""Word alignments of raw sentence pairs, in Pharaoh format."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from fairseq_indic.alignment.aligner import Alignment, train_aligner
from fairseq_indic.alignment.tokenized_text import MAX_SENTENCE_TOKENS, TokenizedText, tokenize_pairs
from fairseq_indic.errors import UserError
from fairseq_indic.tagging.tagger import Tagger

_SYMMETRIZATIONS = {
    "intersection": [Alignment.intersect_links],
    "union": [Alignment.get_forward_links, Alignment.get_reverse_links],
    "forward": [Alignment.get_forward_links],
    "reverse": [Alignment.get_reverse_links],
}
_BATCH_SIZE = 20_000  # pairs
_POSITION_BITS = 20  # a link is packed into one int64 as (pair, source position, target position)


def align_sentences(
    sources: Sequence[str], targets: Sequence[str], links: str = "intersection", tagger: Tagger | None = None
) -> Iterator[str]:
    """Train an aligner on sentence pairs, and align them.

    Args:
        sources: Raw source sentences.
        targets: Their translations.
        links: The symmetrization: "intersection", "union", "forward" or "reverse".
        tagger: A source-language tagger, whose tags condition the distortion model.

    Returns:
        A line such as `0-0 1-2` for each pair. The positions index the words of `str.split`.
    """
    if links not in _SYMMETRIZATIONS:
        raise UserError(f"--links must be one of {', '.join(_SYMMETRIZATIONS)}, but is {links!r}.")
    source, target = tokenize_pairs(sources, targets, tagger)
    if rows := [*source.overlong_rows, *target.overlong_rows]:
        raise UserError(f"Pair {min(rows) + 1:,} has over {MAX_SENTENCE_TOKENS:,} tokens on one side. Split it.")
    _, alignment = train_aligner(source.sentences, target.sentences, source.tags)
    parts = []
    for get_links in _SYMMETRIZATIONS[links]:
        source_indices, target_indices = get_links(alignment)
        i, j = _compute_chunk_positions(source)[source_indices], _compute_chunk_positions(target)[target_indices]
        pairs = source.sentences.get_row_indices()[source_indices].astype(np.int64)
        parts.append(((pairs << _POSITION_BITS | i) << _POSITION_BITS | j)[(i >= 0) & (j >= 0)])
    keys = np.sort(np.concatenate(parts))
    return _format_lines(keys[np.diff(keys, prepend=-1) > 0], len(source.sentences))


def _compute_chunk_positions(text: TokenizedText) -> np.ndarray:
    """Return the position of each token's chunk, or -1 for attached punctuation, which must not link its word."""
    sizes = text.chunk_sizes.tokens
    positions = text.chunk_sizes.get_positions().astype(np.int32).repeat(sizes)
    return np.where(np.repeat(sizes == 1, sizes) | text.word_mask[text.sentences.tokens], positions, -1)


def _format_lines(keys: np.ndarray, pair_count: int) -> Iterator[str]:
    """Yield one line per pair from the sorted packed links `keys`. Each unique link of a batch is formatted once."""
    offsets = keys.searchsorted(np.arange(pair_count + 1) << 2 * _POSITION_BITS)
    for first_pair in range(0, pair_count, _BATCH_SIZE):
        bounds = offsets[first_pair : first_pair + _BATCH_SIZE + 1]
        unique_keys, inverse = np.unique(keys[bounds[0] : bounds[-1]] % (1 << 2 * _POSITION_BITS), return_inverse=True)
        texts = np.array(["{}-{}".format(*divmod(key, 1 << _POSITION_BITS)) for key in unique_keys.tolist()], object)
        links = texts[inverse].tolist()
        for start, end in pairwise((bounds - bounds[0]).tolist()):
            yield " ".join(links[start:end])
