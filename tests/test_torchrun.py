import pytest

from fairseq_indic.torchrun import read_torchrun_environment


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"RANK": "5", "WORLD_SIZE": "8", "LOCAL_RANK": "1"}, (5, 8, 1)),
        ({"RANK": "1", "WORLD_SIZE": "2"}, (1, 2, 0)),
        ({"WORLD_SIZE": "2"}, None),
        ({"RANK": "1"}, None),
    ],
)
def test_read_torchrun_environment_requires_rank_and_world_size(variables, expected):
    assert read_torchrun_environment(variables) == expected
