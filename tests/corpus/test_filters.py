import numpy as np
import pytest

from fairseq_indic.corpus.filters import (
    FilterReason,
    count_filter_reasons,
    sample_consecutive_indices,
    select_filter_reasons,
)


def test_sample_consecutive_indices_returns_all_for_small_corpus():
    assert sample_consecutive_indices(3).tolist() == [0, 1, 2]


@pytest.mark.parametrize("size", [200_001, 333_333, 10_000_000])
def test_sample_consecutive_indices_spans_large_corpus(size):
    sample = sample_consecutive_indices(size)
    steps = np.diff(sample)
    assert (len(sample), sample[0], steps.min()) == (200_000, 0, 1)
    assert (steps == 1).mean() >= 0.98
    assert 0.999 * size < sample[-1] < size


@pytest.mark.parametrize(
    ("keep", "expected"), [((), {"empty": 1, "wrong-script-output": 1}), (("wrong-script",), {"empty": 1})]
)
def test_select_filter_reasons_returns_first_enabled_match(keep, expected):
    masks = {
        FilterReason.EMPTY: np.array([True, False, False]),
        FilterReason.WRONG_SCRIPT_OUTPUT: np.array([True, True, False]),
    }
    reasons = select_filter_reasons(masks, keep)
    assert reasons.dtype == np.uint8
    assert count_filter_reasons(reasons) == expected
