"""Atomic output: lock the destination, write to a staging path, and rename it on success."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from fairseq_indic.errors import UserError
from fairseq_indic.io.files import DECOMPRESSORS, StrPath
from fairseq_indic.io.filesystem import (
    attribute_os_errors,
    get_sidecar_path,
    is_writable,
    make_os_error,
    remove_path,
    replace_files,
    replace_path,
)

_DEVICE_DIRECTORIES = (Path("/dev"), Path("/dev/fd"))  # not /dev/shm, which contains regular files


@contextmanager
def lock_output(destination: Path) -> Iterator[None]:
    """Hold an exclusive lock on `destination`. Fail immediately if it is locked or not writable."""
    from filelock import FileLock, Timeout

    with attribute_os_errors(destination):
        real_path = Path(os.path.realpath(destination))
        if real_path.exists() and not is_writable(real_path):
            is_read_only = hasattr(os, "statvfs") and os.statvfs(real_path).f_flag & os.ST_RDONLY
            raise make_os_error(errno.EROFS if is_read_only else errno.EACCES, destination)
        if not real_path.parent.exists():
            real_path.parent.mkdir(parents=True, exist_ok=True)
        lock_path = get_sidecar_path(real_path, "lock")
        lock_path.touch()  # so that an unwritable directory is not reported as lock contention
        try:
            lock = FileLock(lock_path).acquire(timeout=0)
        except Timeout as error:
            raise UserError(f"Another run is writing {destination}. Wait for it, or choose another path.") from error
        with lock:
            try:
                yield
            finally:
                remove_path(lock_path)


@contextmanager
def create_staging_path(destination: Path, manifest_name: str = "") -> Iterator[Path]:
    """Like `write_atomically`, for a `destination` that is already locked. See `replace_path` for `manifest_name`."""
    real_path = Path(os.path.realpath(destination))
    staging_path = get_sidecar_path(real_path, "partial")
    remove_path(staging_path)  # a killed run may have left gigabytes
    try:
        with attribute_os_errors(destination):  # must detect a full disk before the staging path is removed
            yield staging_path
            replace_path(staging_path, real_path, manifest_name)
    finally:
        remove_path(staging_path)


@contextmanager
def write_atomically(destination: Path) -> Iterator[Path]:
    """Yield a staging path for a file or directory, which replaces `destination` on success."""
    with lock_output(destination), create_staging_path(destination) as staging_path:
        yield staging_path


@contextmanager
def write_files_atomically(destinations: list[Path]) -> Iterator[list[Path]]:
    """Yield a staging path for each of `destinations`, files that are valid only together. See `replace_files`."""
    real_paths = [Path(os.path.realpath(path)) for path in destinations]
    staging_paths = [get_sidecar_path(path, "partial") for path in real_paths]
    with ExitStack() as stack:
        for destination, staging_path in zip(destinations, staging_paths, strict=True):
            if destination.is_dir():
                raise make_os_error(errno.EISDIR, destination)
            stack.enter_context(lock_output(destination))
            stack.callback(remove_path, staging_path)
        yield staging_paths
        replace_files(list(zip(staging_paths, real_paths, strict=True)))


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """Open `path` for atomic writing, compressed according to its suffix. Pipes and devices are written directly."""
    if path.exists() and (not path.is_file() or path.parent in _DEVICE_DIRECTORIES):
        with attribute_os_errors(path), path.open("ab") as stream:
            yield stream
    else:
        open_file = DECOMPRESSORS.get(path.suffix.lower(), open)
        with write_atomically(path) as staging_path, open_file(staging_path, "wb") as stream:
            yield stream


def check_inputs_outside_output(output_directory: Path, input_paths: Iterable[StrPath | None]) -> None:
    """Raise UserError if replacing `output_directory` would delete one of `input_paths`."""
    for path in filter(None, input_paths):
        if Path(os.path.realpath(path)).is_relative_to(os.path.realpath(output_directory)):
            raise UserError(
                f"{path} is an input, and is inside the output directory {output_directory}. Choose another --out."
            )
