from pathlib import Path

import pytest

from fairseq_indic.demo.phrasebook import make_pairs


@pytest.fixture(scope="session")
def phrases():
    """Model-written pairs, in which no sentence occurs twice."""
    by_source = dict(make_pairs(400))
    return list({target: (source, target) for source, target in by_source.items()}.values())[:300]


@pytest.fixture
def write_corpus(tmp_path):
    def write_files(pairs, name="corpus", languages=("en", "hi")):
        prefix = tmp_path / name
        prefix.parent.mkdir(exist_ok=True)
        for side, language in enumerate(languages):
            Path(f"{prefix}.{language}").write_bytes("".join(pair[side] + "\n" for pair in pairs).encode())
        return prefix

    return write_files


@pytest.fixture(scope="session")
def read_pairs():
    def read_files(prefix, languages=("en", "hi")):
        sides = (Path(f"{prefix}.{language}").read_bytes().decode().splitlines() for language in languages)
        return list(zip(*sides, strict=True))

    return read_files
