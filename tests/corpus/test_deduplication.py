import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic.corpus.deduplication import SentenceIds, mark_duplicate_keys

pair_lists = st.lists(st.tuples(st.integers(0, 25), st.integers(0, 25)), min_size=1, max_size=30)


def make_sentence_ids(pairs):
    return SentenceIds.from_keys(*np.array(pairs).T)


@settings(derandomize=True, deadline=None)
@given(pair_lists)
def test_sentence_ids_match_reference_implementation(pairs):
    kept, removed_mask = [], []
    for source, target in pairs:
        removed_mask.append(any(source == s or target == t for s, t in kept))
        kept += [] if removed_mask[-1] else [(source, target)]
    sentence_ids = make_sentence_ids(pairs)
    assert sentence_ids.find_later_replicas().tolist() == removed_mask
    assert sentence_ids.find_duplicates().tolist() == [pair in pairs[:index] for index, pair in enumerate(pairs)]
    assert sentence_ids.count_ambiguous_sentences() == tuple(
        len({a[side] for a in pairs for b in pairs if a != b and a[side] == b[side]}) for side in (0, 1)
    )


@pytest.mark.parametrize("block_size", [1, 3, 100])
def test_mark_duplicate_keys_marks_all_but_first_occurrence(block_size):
    keys = np.array([5, 0, 2**63, 5, 0, 7, 2**63, 5], np.uint64)
    reasons = np.where(keys == 0, 2, 0).astype(np.uint8)
    mark_duplicate_keys(io.BytesIO(keys.tobytes()), reasons, 8, block_size)
    assert reasons.tolist() == [0, 2, 0, 8, 2, 0, 8, 8]
