import json

from fairseq_indic.formats.data_directory import CorpusPartition, DataDirectory


def test_data_manifest_reads_version_1_and_writes_version_2(tmp_path):
    fields = {"format": "fairseq_indic DATA", "source_language": "en", "target_language": "hi", "splits": {"train": 3}}
    (tmp_path / "data.json").write_text(json.dumps(fields | {"version": 1}))
    expected_ranges = {CorpusPartition("en", "hi", False, 3): range(3)}
    data = DataDirectory.open(tmp_path)
    assert data.get_row_ranges("train") == expected_ranges
    data.write_manifest()
    assert json.loads((tmp_path / "data.json").read_bytes())["version"] == 2
    assert DataDirectory.open(tmp_path).get_row_ranges("train") == expected_ranges
