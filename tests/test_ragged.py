import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic.ragged import RaggedTokens, select_evenly_spaced


def to_lists(ragged):
    assert ragged.sizes.sum() == len(ragged.tokens)
    return [ragged[row].tolist() for row in range(len(ragged))]


@settings(deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(0, 9), max_size=4), max_size=5))
def test_ragged_tokens_match_list_operations(rows):
    ragged, indices = RaggedTokens.from_sequences(rows), np.arange(len(rows))[::-1].repeat(2)
    assert (ragged.tokens.dtype, to_lists(ragged)) == (np.int64, rows)
    assert to_lists(RaggedTokens.from_offsets(ragged.tokens, ragged.offsets)) == rows
    assert to_lists(ragged.take(indices)) == [rows[index] for index in indices]
    assert to_lists(ragged.slice_rows(len(rows) // 2, len(rows))) == rows[len(rows) // 2 :]
    assert to_lists(ragged.filter_tokens(ragged.tokens > 4)) == [[token for token in row if token > 4] for row in rows]
    for prefix in ([], [7, 8]):
        assert to_lists(ragged.prepend(prefix)) == [prefix + row for row in rows]
    assert ragged.get_row_indices().tolist() == [index for index, row in enumerate(rows) for _ in row]
    assert ragged.get_positions().tolist() == [position for row in rows for position in range(len(row))]


def test_ragged_tokens_preserve_dtypes():
    ragged = RaggedTokens(np.array([4, 2, 2], np.uint16), np.array([2, 1], np.int32))
    for result in ragged.take(np.array([1])), ragged.filter_tokens(ragged.tokens > 2), ragged.prepend([9]):
        assert (result.tokens.dtype, result.sizes.dtype) == (np.uint16, np.int32)
    assert ragged.take(np.array([1]), np.int64).tokens.dtype == np.int64


def test_from_terminated_splits_after_eos():
    assert to_lists(RaggedTokens.from_terminated(np.array([4, 5, 2, 2, 6, 2]), eos_id=2)) == [[4, 5, 2], [2], [6, 2]]


def test_to_padded_pads_on_the_right():
    assert RaggedTokens.from_sequences([[4, 2], [], [2]]).to_padded(pad_id=1).tolist() == [[4, 2], [1, 1], [2, 1]]


@pytest.mark.parametrize(("size", "max_count", "expected"), [(10, 4, [0, 2, 5, 7]), (2, 5, [0, 1]), (0, 5, [])])
def test_select_evenly_spaced_returns_at_most_max_count(size, max_count, expected):
    assert select_evenly_spaced(size, max_count).tolist() == expected
