import pytest

from fairseq_indic.formats.model_directory import MAX_POSITIONS, DecodingSettings


@pytest.mark.parametrize(("source_length", "expected"), [(0, 10), (20, 70), (1000, MAX_POSITIONS - 2)])
def test_default_output_length_limit(source_length, expected):
    assert DecodingSettings().compute_max_output_length(source_length) == expected
