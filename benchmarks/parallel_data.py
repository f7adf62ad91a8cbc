"""The benchmarks' parallel corpora, which may be compressed."""

from pathlib import Path

from fairseq_indic.io.files import read_lines


def read_split(data: Path, corpus: str, split: str, language: str) -> list[str]:
    path = data / corpus / f"{split}.{language}"
    return list(read_lines(path if path.exists() else path.with_name(f"{path.name}.gz")))
