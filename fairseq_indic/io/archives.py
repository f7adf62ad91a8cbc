"""Opening ZIP containers, such as workbooks and DOCX files, with limits on their uncompressed size."""

import os
import re
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

from fairseq_indic.errors import UserError

MAX_UNCOMPRESSED_BYTES = 1 << 30
MAX_COMPRESSION_RATIO = 200  # real documents stay below 50, and DEFLATE's maximum is 1,032
MIN_BYTES_FOR_RATIO_CHECK = 1 << 26
_COMPOUND_FILE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # of encrypted Office files, and of .xls and .doc
_ENCRYPTED_FLAG, _UTF8_FLAG = 0x1, 0x800
_EMPTY_COMPONENTS = ("", ".", "..")

type _ArchiveIndex = tuple[ZipFile, dict[tuple[str, ...], ZipInfo]]


def open_archive(data: bytes, name: str) -> ZipFile:
    """Open a ZIP container, or raise UserError if it is corrupt or too large. Nothing is decompressed.

    Args:
        data: The file's content.
        name: The file's name, for error messages.
    """
    if data.startswith(_COMPOUND_FILE_SIGNATURE):
        raise UserError(f"{name} has a password, or is in the Office 97-2003 format. Save it again, without either.")
    return _open_checked(BytesIO(data), name, len(data), MAX_UNCOMPRESSED_BYTES)


class ArchiveMember(Path):
    """A read-only file at ARCHIVE.zip/NAME, which is decompressed as it is read."""

    def open(self, *_: Any, **__: Any) -> Any:
        archive, member = self._find_member()
        if member.flag_bits & _ENCRYPTED_FLAG:
            raise UserError(f"Cannot read {self}: it has a password. Extract the archive first.")
        try:
            return archive.open(member)
        except (NotImplementedError, ValueError, OverflowError) as error:
            raise UserError(f"Cannot read {self}: {error}. Extract the archive first.") from error

    def stat(self, **_: Any) -> os.stat_result:
        archive, member = self._find_member()
        fields = Path(str(archive.filename)).stat()
        return os.stat_result((*fields[:6], member.file_size, *fields[7:]))

    def is_file(self, **_: Any) -> bool:
        return True

    def _find_member(self) -> tuple[ZipFile, ZipInfo]:
        path = Path(self)
        archive_path = next(parent for parent in path.parents if parent.is_file())
        archive, members = _index_archive(archive_path)
        return archive, members[path.relative_to(archive_path).parts]


def is_archive(path: Path) -> bool:
    """Return whether `path` is a file with the suffix of a ZIP archive."""
    return path.suffix.lower() == ".zip" and path.is_file()


def list_archive_members(path: Path) -> list[Path]:
    """Return the files in the ZIP archive `path`. They are streamed, so only the compression ratio is limited."""
    return [ArchiveMember(path, *components) for components in _index_archive(path)[1]]


def _index_archive(path: Path) -> _ArchiveIndex:
    """Return the open archive, and its files by path components. Parsing it for each member would be quadratic."""
    fields = path.stat()
    return _read_index(path.absolute(), str(path), fields.st_size, (fields.st_ctime_ns, fields.st_ino, os.getpid()))


@lru_cache(4)
def _read_index(path: Path, name: str, byte_count: int, _version: object) -> _ArchiveIndex:
    archive, members = _open_checked(path, name, byte_count, 1 << 63), {}
    for member in archive.infolist():
        member_name = member.filename
        if not member.flag_bits & _UTF8_FLAG and member_name == member.orig_filename:  # macOS omits the flag
            member_name = member_name.encode("cp437").decode(errors="surrogateescape")
        components = re.split(r"[/\\]", member_name)  # PowerShell writes backslashes
        if components[-1] not in _EMPTY_COMPONENTS:
            members[tuple(part for part in components if part not in _EMPTY_COMPONENTS)] = member
    return archive, members


def _open_checked(file: BytesIO | Path, name: str, compressed_bytes: int, max_bytes: int) -> ZipFile:
    try:
        archive = ZipFile(file)
    except (BadZipFile, NotImplementedError, ValueError, OSError) as error:
        raise UserError(f"{name} is corrupt, or not in the format of its suffix: {error}. Save it again.") from error
    byte_count = sum(member.file_size for member in archive.infolist())
    max_bytes = min(max_bytes, max(MIN_BYTES_FOR_RATIO_CHECK, MAX_COMPRESSION_RATIO * compressed_bytes))
    if byte_count > max_bytes:
        raise UserError(
            f"{name} expands to {byte_count >> 20:,} MB, and the limit for a file of its size is "
            f"{max_bytes >> 20:,} MB. Split it into smaller files."
        )
    return archive
