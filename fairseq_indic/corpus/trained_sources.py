"""MODEL/trained_sources: hashes of the source sentences that a model was trained on.

Fine-tuning must not validate on these, even if the corpus that they came from is no longer available.
"""

import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from fairseq_indic.corpus.features import compute_sentence_features
from fairseq_indic.errors import UserError
from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.formats.manifest import DirectoryFormat
from fairseq_indic.io.atomic import write_atomically
from fairseq_indic.io.files import read_blocks
from fairseq_indic.languages import Direction, find_language

TRAINED_SOURCES_FORMAT = DirectoryFormat("trained sources", "trained_sources.json", 1, "fairseq-indic train")
TRAINED_SOURCES_DIRECTORY = "trained_sources"
_HASHES_FILE = "hashes.npy"
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def hash_source_keys(duplicate_keys: np.ndarray, direction: Direction) -> np.ndarray:
    """Reduce uint64 `duplicate_keys` to 32 bits. A sentence has a different hash in each `direction`."""
    salt = np.uint64(zlib.crc32("-".join(direction).encode()))
    return ((duplicate_keys + salt) * _MULTIPLIER >> np.uint64(32)).astype(np.uint32)


def hash_split_sources(corpus: DataDirectory, split: str) -> np.ndarray:
    """Return the hash of each source sentence in `split`, or no hashes if DATA has no text for it."""
    path, language = corpus.get_text_path(split, corpus.source_language), find_language("en")  # keys ignore it
    if not path.exists():
        return np.zeros(0, np.uint32)
    keys = np.concatenate([compute_sentence_features(block, language)["key"] for block in read_blocks(path)])
    row_ranges = corpus.get_row_ranges(split).items()
    return np.concatenate([hash_source_keys(keys[rows.start : rows.stop], part.direction) for part, rows in row_ranges])


@dataclass(frozen=True)
class TrainedSources:
    """A set of values from `hash_source_keys`."""

    hashes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint32))  # sorted

    @classmethod
    def load(cls, model_directory: Path) -> Self:
        """Read the set in a MODEL. It is empty if none is stored, as in an imported model."""
        directory = model_directory / TRAINED_SOURCES_DIRECTORY
        if not directory.exists():
            return cls()
        TRAINED_SOURCES_FORMAT.read_manifest(directory)
        try:
            return cls(np.load(directory / _HASHES_FILE))
        except (OSError, ValueError, EOFError) as error:
            raise UserError(f"{directory / _HASHES_FILE} is missing or corrupt. Restore it from a backup.") from error

    def save(self, model_directory: Path) -> None:
        """Write the set into the MODEL at `model_directory`."""
        directory = model_directory / TRAINED_SOURCES_DIRECTORY
        with write_atomically(directory / _HASHES_FILE) as temporary_path, temporary_path.open("wb") as file:
            np.save(file, self.hashes)
        TRAINED_SOURCES_FORMAT.write_manifest(directory, {})

    def union(self, hashes: np.ndarray) -> Self:
        return type(self)(np.union1d(self.hashes, hashes))

    def contains(self, hashes: np.ndarray) -> np.ndarray:
        """Mask the `hashes` that are in the set."""
        return np.isin(hashes, self.hashes)
