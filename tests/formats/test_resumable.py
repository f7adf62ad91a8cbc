from dataclasses import replace

import pytest

from fairseq_indic.errors import UserError
from fairseq_indic.formats.manifest import DirectoryFormat
from fairseq_indic.formats.resumable import ResumableOutput, diff_requests

FORMAT = DirectoryFormat("example", "example.json", 1, "example")


def test_diff_requests_compares_json_values_and_treats_missing_keys_as_none():
    stored, request = {"flags": ["-a"], "seed": 1, "old": 0}, {"flags": ("-a",), "seed": 2, "new": None}
    assert diff_requests(stored, request) == ["seed", "old"]
    assert diff_requests(stored, request, keys=["flags", "new"]) == []


def test_read_state_resumes_only_an_unchanged_request(tmp_path):
    output = ResumableOutput(tmp_path, FORMAT, force=False)
    assert output.read_state(lambda _: "") is None
    FORMAT.write_manifest(tmp_path, {"seed": 1})
    assert output.read_state(lambda _: "") == {"seed": 1}
    with pytest.raises(UserError, match=r"unfinished run with another seed.*--force"):
        output.read_state(lambda _: "another seed")
    assert replace(output, force=True).read_state(lambda _: "another seed") is None


@pytest.mark.parametrize("is_resumable", [True, False])
def test_guard_removes_only_an_output_that_cannot_resume(tmp_path, is_resumable):
    (directory := tmp_path / "output").mkdir()
    with pytest.raises(KeyboardInterrupt), ResumableOutput(directory, FORMAT, force=False).guard(lambda: is_resumable):
        raise KeyboardInterrupt
    assert directory.exists() == is_resumable
