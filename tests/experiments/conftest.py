import shutil

import pytest

PREPARE_TABLE = """
[prepare]
source = "en"
target = "hi"
train = "train"
valid = "valid"
test = "test"
"""


@pytest.fixture
def write_spec(phrasebook, tmp_path):
    """Return a function that writes a spec beside a copy of the phrasebook. `{data}` expands to PREPARE_TABLE."""
    directory = shutil.copytree(phrasebook, tmp_path / "मेरा corpus")

    def write_file(text):
        (directory / "spec.toml").write_text(text.replace("{data}", PREPARE_TABLE), encoding="utf-8")
        return directory / "spec.toml"

    return write_file
