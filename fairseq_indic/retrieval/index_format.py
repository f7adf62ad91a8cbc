"""The files of an INDEX: arrays and string tables, memory-mapped so that opening an index reads no data."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np

from fairseq_indic.errors import UserError
from fairseq_indic.formats.manifest import DirectoryFormat

INDEX_FORMAT = DirectoryFormat("INDEX", "index.json", version=1, creator_command="fairseq-indic index")


def save_arrays(directory: Path, **arrays: np.ndarray) -> None:
    """Write each keyword argument to `directory`/NAME.npy."""
    directory.mkdir(parents=True, exist_ok=True)
    for name, values in arrays.items():
        np.save(directory / f"{name}.npy", values, allow_pickle=False)


def open_array(directory: Path, name: str) -> np.ndarray:
    """Memory-map `directory`/`name`.npy, read-only."""
    path = directory / f"{name}.npy"
    with _report_read_errors(path):
        return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


def build_corruption_error(path: Path) -> UserError:
    return UserError(f"{path} is missing or corrupt. Rebuild the INDEX with `{INDEX_FORMAT.creator_command}`.")


@contextmanager
def _report_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError) as error:
        raise build_corruption_error(path) from error


class StringTableWriter:
    """Writes NAME.utf8, the concatenated strings, and NAME.npy, their byte offsets."""

    def __init__(self, directory: Path, name: str) -> None:
        self._directory, self._name = directory, name
        self._offsets = array("q", [0])
        directory.mkdir(parents=True, exist_ok=True)

    def extend(self, strings: Iterable[str]) -> Self:
        with (self._directory / f"{self._name}.utf8").open("ab") as file:
            for string in strings:
                self._offsets.append(self._offsets[-1] + file.write(string.encode()))
        return self

    def close(self) -> None:
        save_arrays(self._directory, **{self._name: np.array(self._offsets, np.int64)})


class StringTable:
    """A read-only sequence of the strings that `StringTableWriter` wrote."""

    def __init__(self, directory: Path, name: str) -> None:
        self._offsets = open_array(directory, name).data
        path, size = directory / f"{name}.utf8", self._offsets[-1]
        with _report_read_errors(path):
            self._bytes = np.memmap(path, np.uint8, "r", shape=(size,)).data if size else memoryview(b"")

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> str:
        return str(self._bytes[self._offsets[index] : self._offsets[index + 1]], "utf-8", "replace")


def find_prefix_range(sorted_strings: StringTable | Sequence[str], prefix: str) -> range:
    """Return the indices of the `sorted_strings` that start with `prefix`."""
    start = bisect_left(sorted_strings, prefix)
    return range(start, bisect_left(sorted_strings, prefix + "\U0010ffff", start))
