"""fairseq's memory-mapped indexed dataset (`MMapIndexedDataset`), written and read without importing fairseq.

`.bin` contains the concatenated token ids. `.idx` contains a header, the sentence lengths, then the byte offsets.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from fairseq_indic.errors import UserError
from fairseq_indic.io.files import StrPath

_HEADER = struct.Struct("<9sQBQ")  # magic, version, dtype code, sentence count
_MAGIC = b"MMIDIDX\0\0"
_DTYPES: dict[int, np.dtype] = {4: np.dtype("<i4"), 5: np.dtype("<i8"), 8: np.dtype("<u2"), 9: np.dtype("<u4")}


def select_token_dtype(vocab_size: int) -> np.dtype:
    """Return the dtype that fairseq-preprocess uses for `vocab_size`."""
    return _DTYPES[8 if vocab_size < 65500 else 9]


class IndexedDatasetWriter:
    """Appends sentences to a `.bin` stream, and collects their lengths for the index."""

    def __init__(self, stream: BinaryIO, dtype: np.dtype) -> None:
        self._stream, self._dtype = stream, dtype
        self.sizes = [np.zeros(0, "<i4")]

    def add(self, tokens: np.ndarray, sizes: np.ndarray) -> None:
        """Append sentences: `tokens` are their concatenated ids, including EOS, and `sizes` their lengths."""
        self._stream.write(np.ascontiguousarray(tokens, self._dtype).data)
        self.sizes.append(sizes.astype("<i4"))


@contextmanager
def write_indexed_dataset(prefix: Path, dtype: DTypeLike) -> Iterator[IndexedDatasetWriter]:
    """Yield a writer of `dtype` ids to PREFIX.bin, and write PREFIX.idx on exit."""
    dtype_code = next(code for code, supported_dtype in _DTYPES.items() if supported_dtype == dtype)
    with Path(f"{prefix}.bin").open("wb") as stream:
        writer = IndexedDatasetWriter(stream, _DTYPES[dtype_code])
        yield writer
    sizes = np.concatenate(writer.sizes)
    offsets = (np.cumsum(sizes, dtype="<i8") - sizes) * _DTYPES[dtype_code].itemsize
    with Path(f"{prefix}.idx").open("wb") as stream:
        stream.writelines([_HEADER.pack(_MAGIC, 1, dtype_code, len(sizes)), sizes.data, offsets.data])


def indexed_dataset_exists(prefix: StrPath) -> bool:
    return Path(f"{prefix}.idx").exists()


def read_indexed_dataset(prefix: StrPath) -> tuple[np.ndarray, np.ndarray]:
    """Return the concatenated, memory-mapped ids at `prefix`, including EOS, and the sentence lengths."""
    index_path, data_path = Path(f"{prefix}.idx"), Path(f"{prefix}.bin")
    try:
        with index_path.open("rb") as stream:
            magic, version, dtype_code, sentence_count = _HEADER.unpack(stream.read(_HEADER.size))
            if (magic, version) != (_MAGIC, 1) or dtype_code not in _DTYPES:
                raise UserError(f"{index_path} is not in fairseq's mmap format. Make it with `fairseq-indic prepare`.")
            sizes = np.fromfile(stream, "<i4", min(sentence_count, index_path.stat().st_size))
        dtype, token_count = _DTYPES[dtype_code], int(sizes.sum(dtype=np.int64))
        is_complete = len(sizes) == sentence_count and data_path.stat().st_size == token_count * dtype.itemsize
    except struct.error:
        is_complete = False
    except FileNotFoundError as error:
        raise UserError(f"{error.filename} is missing. Make it with `fairseq-indic prepare`.") from error
    if not is_complete:
        raise UserError(f"{data_path} or {index_path.name} is truncated or corrupt. Copy or prepare the data again.")
    return (np.memmap(data_path, dtype, "r") if token_count else np.zeros(0, dtype)), sizes
