import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from fairseq_indic.corpus.deduplication import SentenceIds
from fairseq_indic.corpus.settings import SplitSettings
from fairseq_indic.corpus.splitting import assign_splits
from fairseq_indic.errors import UserError

pair_lists = st.lists(st.tuples(st.integers(0, 25), st.integers(0, 25)), min_size=1, max_size=30)


def make_sentence_ids(pairs):
    return SentenceIds.from_keys(*np.array(pairs).T)


@settings(derandomize=True, deadline=None)
@given(pair_lists, st.integers(0, 9))
def test_assign_splits_has_no_sentence_overlap(pairs, seed):
    assume(len(set(make_sentence_ids(pairs).find_connected_components())) >= 3)
    splits = assign_splits(make_sentence_ids(pairs), SplitSettings("60:20:20", seed), ())
    assert set(splits) == {0, 1, 2}
    for side in np.array(pairs).T:
        assert len(set(zip(side, splits, strict=True))) == len(set(side))


@pytest.mark.parametrize(
    ("ratio", "supplied_splits", "sizes"),
    [
        (None, (), [950, 50]),
        (None, ("valid",), [1000]),
        ("80:20", (), [760, 40, 200]),
        ("80:20", ("valid",), [800, 0, 200]),
        ("8:1:1", (), [800, 100, 100]),
        ("90:10:0", ("test",), [900, 100]),
    ],
)
def test_assign_splits_sizes_match_ratio(ratio, supplied_splits, sizes):
    sentence_ids = make_sentence_ids([(index // 2 if index < 300 else index, index) for index in range(1000)])
    assert np.bincount(assign_splits(sentence_ids, SplitSettings(ratio), supplied_splits)).tolist() == sizes


def test_assign_splits_is_determined_by_seed():
    sentence_ids = make_sentence_ids([(index, index) for index in range(100)])
    first, repeated, other = (assign_splits(sentence_ids, SplitSettings(seed=seed), ()).tolist() for seed in (1, 1, 2))
    assert first == repeated != other


def test_assign_splits_rejects_single_connected_component():
    with pytest.raises(UserError, match=r"too few distinct sentences.*--valid"):
        assign_splits(make_sentence_ids([(0, 0), (0, 1), (1, 1)]), SplitSettings(), ())


@pytest.mark.parametrize("ratio", ["80", "0:100", "a:b", "80:-20", "1:1:1:1", "nan:1", "inf:1"])
def test_split_settings_reject_invalid_ratio(ratio):
    with pytest.raises(UserError, match="--split is TRAIN:TEST"):
        SplitSettings(ratio)
