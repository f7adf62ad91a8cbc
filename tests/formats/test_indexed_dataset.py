import numpy as np
import pytest

from fairseq_indic.errors import UserError
from fairseq_indic.formats.indexed_dataset import read_indexed_dataset, write_indexed_dataset


def test_indexed_dataset_matches_fairseq_layout_and_detects_truncation(tmp_path):
    with write_indexed_dataset(tmp_path / "a", np.uint16) as writer:
        writer.add(np.array([7, 8, 2]), np.array([3]))
        writer.add(np.array([2]), np.array([1]))
    fields = [(1, 8), (8, 1), (2, 8), (3, 4), (1, 4), (0, 8), (6, 8)]
    expected_index = b"MMIDIDX\0\0" + b"".join(value.to_bytes(size, "little") for value, size in fields)
    assert (tmp_path / "a.idx").read_bytes() == expected_index
    assert [array.tolist() for array in read_indexed_dataset(tmp_path / "a")] == [[7, 8, 2, 2], [3, 1]]
    (tmp_path / "a.bin").write_bytes(b"\7\0")
    with pytest.raises(UserError, match="truncated"):
        read_indexed_dataset(tmp_path / "a")
