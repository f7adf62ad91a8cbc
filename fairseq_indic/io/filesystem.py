"""Filesystem primitives for atomic output: replacing and removing paths, and reporting OS errors."""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SIDECAR_NAME = re.compile(r"\..+\.(partial|lock)")
_NO_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FIX_BY_ERRNO = {
    **dict.fromkeys(_NO_SPACE_ERRNOS, "Free disk space, or write to another disk."),
    **dict.fromkeys((errno.EACCES, errno.EPERM), "Check its permissions, and its parent directory's."),
    **dict.fromkeys((errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG), "Check the path."),
    errno.EROFS: "Write to another disk.",
}


def make_os_error(error_code: int, path: Path) -> OSError:
    return OSError(error_code, os.strerror(error_code), str(path))


def format_os_error(error: OSError) -> str:
    """Format `error` as the path, the cause and, if known, the fix."""
    if not error.strerror:
        return str(error)
    # All files are written under `attribute_os_errors`, so an unnamed out-of-space error comes from standard output.
    name = error.filename or ("Standard output" if error.errno in _NO_SPACE_ERRNOS else None)
    return f"{f'{name}: ' if name else ''}{error.strerror}. {_FIX_BY_ERRNO.get(error.errno or 0, '')}".strip()


@contextmanager
def attribute_os_errors(destination: Path) -> Iterator[None]:
    """Re-raise failures to write `destination`, its contents or its staging path as OSErrors that name it."""
    try:
        yield
    except OSError as error:
        if error.errno in _FIX_BY_ERRNO and _involves_destination(error, destination):
            raise make_os_error(error.errno, destination) from error
        if error.errno is None and _is_disk_full(destination):  # NumPy reports a short write without an errno
            raise make_os_error(errno.ENOSPC, destination) from error
        raise
    except RuntimeError as error:  # raised by torch while closing an archive that it failed to write
        if isinstance(cause := error.__context__, OSError) and cause.errno in _NO_SPACE_ERRNOS:
            raise make_os_error(cause.errno, destination) from error
        raise


def _involves_destination(error: OSError, destination: Path) -> bool:
    if error.filename is None or error.errno in _NO_SPACE_ERRNOS:
        return True
    failed_path, real_path = (Path(os.path.realpath(path)) for path in (str(error.filename), destination))
    prefixes = (real_path, real_path.parent / f".{real_path.name}")  # matches PREFIX.unfinished and .NAME.partial
    return real_path.is_relative_to(failed_path) or any(
        f"{failed_path}.".startswith((f"{prefix}.", f"{prefix}{os.sep}")) for prefix in prefixes
    )


def _is_disk_full(destination: Path) -> bool:
    for path in (real_path := Path(os.path.realpath(destination)), *real_path.parents):
        with suppress(OSError):
            return shutil.disk_usage(path).free == 0
    return False


def is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK, effective_ids=os.access in os.supports_effective_ids)


def requires_in_place_update(path: Path) -> bool:
    """Return whether `path` is a directory that cannot or must not be renamed, so only its entries are replaced."""
    if not path.is_dir():
        return False
    path = Path(os.path.realpath(path))
    has_other_owner = hasattr(os, "geteuid") and path.stat().st_uid != os.geteuid()
    return has_other_owner or path.samefile(os.curdir) or not is_writable(path.parent) or _is_mount_point(path)


def _is_mount_point(directory: Path) -> bool:
    """`ismount` misses same-device bind mounts. A rename across one fails with EXDEV even for a missing file."""
    missing_name = ".no such file.partial"
    try:
        (directory / missing_name).rename(directory.parent / missing_name)
    except OSError as error:
        if error.errno == errno.EXDEV:
            return True
    return os.path.ismount(directory)


def get_sidecar_path(destination: Path, suffix: str) -> Path:
    """Return a hidden path ending in `suffix`, on the same filesystem as `destination`."""
    if requires_in_place_update(destination):
        return destination / f".fairseq-indic.{suffix}"
    return destination.with_name(f".{destination.name}.{suffix}")


def list_entries(directory: Path) -> list[Path]:
    """List `directory`, excluding staging paths, lock files and a volume's lost+found."""
    paths = [path for path in directory.iterdir() if not _SIDECAR_NAME.fullmatch(path.name)]
    return [path for path in paths if path.name != "lost+found" or not requires_in_place_update(directory)]


def remove_path(path: Path) -> None:
    """Remove a file, symbolic link or directory tree, ignoring errors."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()


def remove_output(directory: Path) -> None:
    """Remove `directory`, or only its entries if it requires in-place updates."""
    for path in list_entries(directory) if requires_in_place_update(directory) else [directory]:
        remove_path(path)


def replace_path(source: Path, destination: Path, manifest_name: str = "") -> None:
    """Move a file or directory to `destination`, preserving the permissions of any existing `destination`.

    Args:
        source: The complete new output.
        destination: The path to create or replace.
        manifest_name: In an in-place update, this entry is removed first and added last.
    """
    if not destination.exists():
        source.rename(destination)
    elif not source.is_dir():
        _replace_file(source, destination)
    elif requires_in_place_update(destination):
        backup = destination / f"{os.getpid()}.previous"
        old_entries = sorted(set(list_entries(destination)) - {source}, key=lambda path: path.name != manifest_name)
        new_entries = sorted(source.iterdir(), key=lambda path: path.name == manifest_name)
        backup.mkdir()
        try:
            _rename_with_rollback(
                [(path, backup / path.name) for path in old_entries]
                + [(path, destination / path.name) for path in new_entries]
            )
        except BaseException:
            backup.rmdir()
            raise
        remove_path(backup)
        remove_path(source)
    else:
        # A rename cannot overwrite a nonempty directory, so the old one is kept until the new one is in place.
        backup = destination.with_name(f"{destination.name}.{os.getpid()}.previous")
        _copy_permissions(destination, source)
        _rename_with_rollback([(destination, backup), (source, destination)])
        remove_path(backup)


def replace_files(renames: list[tuple[Path, Path]]) -> None:
    """Apply each (source, destination) of `renames`, so that old and new files never coexist, even after a kill.

    The first destination is removed first and added last, and the last one is present whenever any other is.
    """
    backups = [(path, path.with_name(f"{path.name}.{os.getpid()}.previous")) for _, path in renames if path.exists()]
    for source, destination in renames:
        _copy_permissions(destination, source)
    _rename_with_rollback(backups + renames[::-1])
    for _, backup in backups:
        remove_path(backup)


def _rename_with_rollback(renames: list[tuple[Path, Path]]) -> None:
    """Apply all `renames`, or undo them on any exception, including KeyboardInterrupt."""
    attempted = []
    try:
        for source, destination in renames:
            attempted.append((source, destination))
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(attempted):
            if not os.path.lexists(source):
                destination.rename(source)
        raise


def _replace_file(source: Path, destination: Path) -> None:
    _copy_permissions(destination, source)
    try:
        source.replace(destination)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        # A bind-mounted file (as in Docker) can only be overwritten. Preallocate, so that ENOSPC loses nothing.
        with source.open("rb") as source_file, destination.open("r+b", buffering=0) as destination_file:
            new_size, old_size = source.stat().st_size, destination.stat().st_size
            try:
                destination_file.seek(old_size)
                while (missing_bytes := new_size - destination_file.tell()) > 0:
                    destination_file.write(bytes(min(missing_bytes, 1 << 20)))
            except OSError:
                destination_file.truncate(old_size)
                raise
            destination_file.seek(0)
            shutil.copyfileobj(source_file, destination_file)
            destination_file.truncate()


def _copy_permissions(source: Path, destination: Path) -> None:
    with suppress(OSError, AttributeError):  # some filesystems have no permissions, and Windows has no chown
        shutil.copymode(source, destination)
        os.chown(destination, -1, source.stat().st_gid)
