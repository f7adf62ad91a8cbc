"""Stored directory formats, each identified by a versioned JSON manifest."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_indic.errors import UserError
from fairseq_indic.io.atomic import create_staging_path, lock_output, write_atomically
from fairseq_indic.io.filesystem import list_entries


@dataclass(frozen=True)
class DirectoryFormat:
    """A type of output directory.

    Args:
        name: The name in the docs and in the manifest's `format` key, such as "DATA".
        manifest_name: The manifest's file name.
        version: The version that is written, and the highest that is read.
        creator_command: The command that creates such a directory, for error messages.
    """

    name: str
    manifest_name: str
    version: int
    creator_command: str

    def matches_directory(self, directory: Path) -> bool:
        """Return whether `directory` has a manifest of this format, of any version."""
        try:
            manifest = json.loads((directory / self.manifest_name).read_bytes())
            return bool(manifest["format"] == f"fairseq_indic {self.name}")
        except (OSError, ValueError, LookupError, TypeError):
            return False

    def read_manifest(self, directory: Path) -> dict[str, Any]:
        """Validate the manifest in `directory`, and return its fields without `format` and `version`."""
        if not directory.exists():
            raise UserError(f"{directory} does not exist. Make it with `{self.creator_command}`.")
        if not self.matches_directory(directory):
            raise UserError(
                f"{directory} is not a {self.name} directory: its {self.manifest_name} is missing or corrupt. "
                f"Make one with `{self.creator_command}`."
            )
        fields: dict[str, Any] = json.loads((directory / self.manifest_name).read_bytes())
        del fields["format"]
        if (version := fields.pop("version")) > self.version:
            raise UserError(
                f"{directory} has {self.name} format {version}, and this release reads up to {self.version}. "
                "Upgrade fairseq_indic."
            )
        return fields

    def write_manifest(self, directory: Path, fields: dict[str, Any]) -> None:
        """Write `fields`, preceded by `format` and `version`, to the manifest in `directory`."""
        header = {"format": f"fairseq_indic {self.name}", "version": self.version}
        write_json(directory / self.manifest_name, header | fields)

    def check_writable(self, destination: Path, force: bool) -> None:
        """Raise UserError unless `destination` is absent, is empty or, with `force`, has this format."""
        if not destination.exists() or (destination.is_dir() and not list_entries(destination)):
            return
        if not self.matches_directory(destination):
            raise UserError(
                f"{destination} exists and is not a {self.name} directory: its {self.manifest_name} is missing or "
                "corrupt. Choose another --out."
            )
        if not force:
            raise UserError(f"{destination} already contains a {self.name}. Choose another --out, or add --force.")

    @contextmanager
    def create_directory(self, destination: Path, force: bool) -> Iterator[Path]:
        """Yield an empty staging directory that replaces `destination` on success. The caller writes the manifest.

        Args:
            destination: The output directory.
            force: Whether an existing directory of this format may be replaced.
        """
        with lock_output(destination), self.create_locked_directory(destination, force) as staging_directory:
            yield staging_directory

    @contextmanager
    def create_locked_directory(self, destination: Path, force: bool) -> Iterator[Path]:
        """Like `create_directory`, for a `destination` that the caller has locked."""
        self.check_writable(destination, force)
        check_no_nested_models(destination)
        with create_staging_path(destination, self.manifest_name) as staging_directory:
            staging_directory.mkdir()
            yield staging_directory
            self.check_writable(destination, force)  # the destination may have changed in the meantime


def write_json(path: Path, fields: dict[str, Any]) -> None:
    """Write `fields` to `path` atomically, as indented UTF-8 JSON."""
    with write_atomically(path) as staging_path:
        staging_path.write_text(json.dumps(fields, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


def check_no_nested_models(destination: Path, ignored_path: Path | None = None) -> None:
    """Raise UserError if replacing `destination` would delete a MODEL in an entry other than `ignored_path`.

    Users often store a model, which may have taken days to train, inside the directory that it was trained from.
    """
    for path in list_entries(destination) if destination.is_dir() else ():
        if path != ignored_path and not path.is_symlink() and (manifest := next(path.glob("**/model.json"), None)):
            raise UserError(
                f"Replacing {destination} would delete {manifest.parent}. Move that, or choose another --out."
            )
