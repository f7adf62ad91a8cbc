"""Streaming file input: decompression, decoding, line splitting, blocking and hashing."""

__lazy_modules__ = ["zipfile"]

import bz2
import codecs
import gzip
import hashlib
import lzma
import os
import stat
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import webencodings

from fairseq_indic.errors import UserError

DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
MAX_LINE_CHARACTERS = 200_000_000
_CHUNK_BYTES = 1 << 20
_BINARY_FORMATS = {
    b"%PDF-": "a PDF file. Save it as DOCX or as UTF-8 text.",
    b"{\\rtf": "an RTF file. Save it as DOCX or as UTF-8 text.",
    b"\xd0\xcf\x11\xe0": "an Office 97-2003 file. Save it as DOCX, XLSX or UTF-8 text.",
    b"PK\x03\x04": "a ZIP container. Extract it or, if it is a document, save it as DOCX or as UTF-8 text.",
}

type ProgressCallback = Callable[[int], None]  # receives increments; the readers below count bytes on disk
type StrPath = Path | str
type StrPaths = StrPath | Sequence[StrPath]


def to_paths(paths: StrPaths | None) -> list[Path]:
    """Convert None, one path or a sequence of paths to a list."""
    return [Path(paths)] if isinstance(paths, Path | str) else list(map(Path, paths or ()))


def get_uncompressed_name(path: Path) -> str:
    """Return the file name of `path` without its compression suffix."""
    return path.stem if path.suffix.lower() in DECOMPRESSORS else path.name


def get_format_suffix(path: Path) -> str:
    """Return the lowercase suffix of `path` that precedes any compression suffix."""
    return Path(get_uncompressed_name(path)).suffix.lower()


def hash_files(paths: Iterable[Path], prefix: bytes = b"") -> str:
    """Return the hexadecimal SHA-256 of `prefix` followed by the raw contents of `paths`."""
    digest = hashlib.sha256(prefix)
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def split_into_blocks[T](
    items: Iterable[T], block_characters: int, get_length: Callable[[Any], int] = len
) -> Iterator[list[T]]:
    """Group a stream into nonempty blocks, lazily.

    Args:
        items: The stream.
        block_characters: A block ends with the item that brings its total length to at least this.
        get_length: Returns an item's length in characters.
    """
    block: list[T] = []
    character_count = 0
    for item in items:
        block.append(item)
        character_count += get_length(item)
        if character_count >= block_characters:
            yield block
            block, character_count = [], 0
    if block:
        yield block


def read_chunks(path: Path | None, on_progress: ProgressCallback | None = None) -> Iterator[bytes]:
    """Yield the bytes of a file, decompressed according to its suffix.

    Args:
        path: The file, or None for standard input.
        on_progress: Receives the number of bytes read from disk for each chunk.
    """
    try:
        with nullcontext(sys.stdin.buffer) if path is None else path.open("rb") as file:
            _check_input_is_not_stdout(path)
            stream: Any = DECOMPRESSORS.get(path.suffix.lower() if path else "", lambda file: file)(file)
            is_seekable, offset = file.seekable(), 0
            read = stream.read if is_seekable else stream.read1  # on a pipe, `read` would block until a chunk is full
            while chunk := read(_CHUNK_BYTES):
                if on_progress and is_seekable:
                    on_progress(file.tell() - offset)
                    offset = file.tell()
                yield chunk
    except (OSError, EOFError, lzma.LZMAError, zlib.error, BadZipFile) as error:
        raise UserError(
            f"Cannot read {path or 'standard input'}: {getattr(error, 'strerror', None) or error}."
        ) from error


def _check_input_is_not_stdout(path: Path | None) -> None:
    """With `>> FILE` a filter would read its output until the disk is full; with `> FILE` the input is truncated."""
    with suppress(OSError):
        stdout_stat = os.fstat(1)
        if stat.S_ISREG(stdout_stat.st_mode) and os.path.samestat(stdout_stat, path.stat() if path else os.fstat(0)):
            raise UserError(f"{path or 'Standard input'} is both read and written. Send the output to another file.")


def find_encoding(label: str) -> webencodings.Encoding:
    """Look up a text encoding by its WHATWG label or its Python codec name."""
    if encoding := webencodings.lookup(label):
        return encoding
    with suppress(LookupError, ValueError):
        "\n".encode(label)  # rejects non-text codecs, such as hex
        codec = codecs.lookup(label)
        if not codec.name.startswith("utf-32"):  # its byte-order mark would be detected as UTF-16's
            return webencodings.lookup(codec.name) or webencodings.Encoding(codec.name, codec)
    raise UserError(
        f"{label!r} is not an encoding that can be read. Give --encoding a name such as utf-16le or windows-1252."
    )


def check_text_signature(data: bytes, name: StrPath) -> None:
    """Raise UserError if `data`, the start of the file `name`, has the signature of a format that is not text."""
    for signature, description in _BINARY_FORMATS.items():
        if data.startswith(signature):
            raise UserError(f"{name} is not plain text or HTML, but {description}")


def read_blocks(
    path: Path | None, encoding: str = "utf-8", on_progress: ProgressCallback | None = None
) -> Iterator[list[str]]:
    """Yield blocks of lines as they become available, without line terminators.

    LF and CRLF terminate a line. A bare CR does so only in a file with no text after its first LF.

    Args:
        path: The file, or None for standard input.
        encoding: Applies unless the file starts with a byte-order mark.
        on_progress: As for `read_chunks`.
    """
    blocks = _read_lf_blocks(path, encoding, on_progress)
    initial_lines: list[str] = []
    for block in blocks:
        initial_lines += block
        if "\r" not in initial_lines[0] or any(initial_lines[1:]):
            yield initial_lines
            yield from blocks
            return
    if initial_lines:
        yield initial_lines[0].split("\r") + initial_lines[1:]


def _read_lf_blocks(path: Path | None, encoding: str, on_progress: ProgressCallback | None) -> Iterator[list[str]]:
    name = path or "Standard input"
    line_count = 0
    partial_line: list[str] = []
    try:
        texts, _ = webencodings.iter_decode(read_chunks(path, on_progress), find_encoding(encoding), "strict")
        for text in texts:
            *lines, remainder = text.split("\n")
            if lines:
                lines[0] = "".join([*partial_line, lines[0]])
                partial_line.clear()
                line_count += len(lines)
                yield [line.removesuffix("\r") for line in lines] if "\r" in text or "\r" in lines[0] else lines
            partial_line.append(remainder)
            if sum(map(len, partial_line)) > MAX_LINE_CHARACTERS:
                raise UserError(
                    f"{name}, line {line_count + 1}, has over {MAX_LINE_CHARACTERS:,} characters. "
                    "Put one sentence on each line."
                )
    except UnicodeDecodeError as error:
        check_text_signature(error.object, name)
        line_number = line_count + error.object[: error.start].decode(error.encoding, "ignore").count("\n") + 1
        raise UserError(
            f"{name}, line {line_number}, is not {error.encoding.replace('charmap', encoding)}. "
            "Save it as UTF-8, or name its encoding with --encoding."
        ) from error
    if last_line := "".join(partial_line):
        yield [last_line.removesuffix("\r")]


def read_lines(
    path: Path | None, encoding: str = "utf-8", on_progress: ProgressCallback | None = None
) -> Iterator[str]:
    """Yield lines without terminators. The arguments are those of `read_blocks`."""
    return chain.from_iterable(read_blocks(path, encoding, on_progress))


def read_nonblank_lines(
    path: Path, encoding: str = "utf-8", on_progress: ProgressCallback | None = None
) -> Iterator[tuple[int, str]]:
    """Yield (1-based line number, line) for nonblank lines, without the byte-order marks of concatenated files."""
    for line_number, line in enumerate(read_lines(path, encoding, on_progress), 1):
        if (line := line.lstrip("\ufeff")) and not line.isspace():
            yield line_number, line
