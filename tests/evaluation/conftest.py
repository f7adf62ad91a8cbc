from pathlib import Path

import pytest


@pytest.fixture
def write_lines(tmp_path, monkeypatch):
    """Return a function that writes a file in a temporary working directory, so that its path is short."""
    monkeypatch.chdir(tmp_path)

    def write_file(name, *lines):
        path = Path(name)
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    return write_file
