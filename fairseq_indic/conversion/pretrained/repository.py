"""The files of a published model, on disk or on the Hugging Face hub, and its license. No code among them is run."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Self

from fairseq_indic.errors import UserError
from fairseq_indic.extras import require_extra
from fairseq_indic.io.files import read_lines

# In order of preference. Only the first that matches is read.
_WEIGHT_PATTERNS = ("model.safetensors", "model-*-of-*.safetensors", "pytorch_model.bin", "pytorch_model-*-of-*.bin")
_METADATA_FILES = ["config.json", "README.md"]
_TOKENIZER_FILES = [
    "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "vocab.json",
    "target_vocab.json", "spiece.model", "sentencepiece.bpe.model", "source.spm", "target.spm",
    "dict.SRC.json", "dict.TGT.json", "model.SRC", "model.TGT",
]  # fmt: skip
_HUB_NAME = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)?(?<!\.pt)", re.ASCII)
_LICENSE_FIELD = re.compile(r"^license(?:_name)?:\s*(?:- )?[\"']?(?!other\b)([\w.+-]+)", re.MULTILINE)
_NONCOMMERCIAL_LICENSE = re.compile(r"(?i)\bnc\b|non-?commercial|research")


@dataclass(frozen=True)
class Repository:
    """A directory with a published model.

    Attributes:
        name: The model's name on the hub, or the name of its directory or checkpoint.
        directory: Where its files are. From the hub, only the metadata is there before `download_model`.
        revision: The commit on the hub, or None.
        remote_sizes: The size in bytes of each file on the hub; empty if nothing is to be downloaded.
    """

    name: str
    directory: Path
    revision: str | None = None
    remote_sizes: dict[str, int] = field(default_factory=dict)

    @classmethod
    def open(cls, name_or_path: str, revision: str | None = None) -> Self:
        """Open a local directory or checkpoint, or else download the metadata of `revision` from the hub."""
        path = Path(name_or_path)
        if path.exists():
            if revision:
                raise UserError(f"--revision applies to a model on the hub, but {path} is a local path. Omit it.")
            return cls(path.resolve().name, path if path.is_dir() else path.parent)
        if not _HUB_NAME.fullmatch(name_or_path):
            raise UserError(f"{path} does not exist, and is not a model name of the form OWNER/NAME. Check the path.")
        with require_extra("pretrained"):
            import huggingface_hub

        with _report_hub_errors(name_or_path):
            try:
                files = huggingface_hub.model_info(name_or_path, revision=revision, files_metadata=True).siblings
            except _get_connection_errors():
                directory = huggingface_hub.try_to_load_from_cache(name_or_path, "config.json", revision=revision)
                if not isinstance(directory, str) or not cls("", Path(directory).parent).find_weight_files():
                    raise
                return cls(name_or_path, Path(directory).parent, Path(directory).parent.name)
            directory = _download_files(name_or_path, revision, _METADATA_FILES)
        return cls(name_or_path, directory, directory.name, {file.rfilename: file.size or 0 for file in files or ()})

    def download_model(self) -> None:
        """Download the weights and the tokenizer into the hub client's cache, unless the model is local."""
        if not self.remote_sizes:
            return
        names = _select_weight_files(list(self.remote_sizes)) + _TOKENIZER_FILES
        missing_size = sum(self.remote_sizes.get(name, 0) for name in names if not (self.directory / name).exists())
        check_free_space(self.directory, missing_size, "Free some space, or set HF_HOME to another disk.")
        with _report_hub_errors(self.name):
            _download_files(self.name, self.revision, names)

    def find_weight_files(self) -> list[Path]:
        """Return the files of the weights in transformers' layout, preferring safetensors."""
        return [
            self.directory / name for name in _select_weight_files([path.name for path in self.directory.iterdir()])
        ]

    def get_file(self, name: str) -> Path:
        """Return the path of a required file, or raise UserError."""
        if not (path := self.directory / name).is_file():
            raise UserError(f"{self.name} has no {name}. Import a complete copy of the model, with its tokenizer.")
        return path

    def read_json(self, name: str, is_required: bool = True) -> dict[str, Any]:
        """Return the object in the JSON file `name`, or an empty one if the file is optional and absent."""
        if not is_required and not (self.directory / name).is_file():
            return {}
        path = self.get_file(name)
        try:
            return dict(json.loads(path.read_bytes()).items())
        except (ValueError, AttributeError, RecursionError) as error:
            raise UserError(f"{path} is not a JSON object ({error}). Restore the original.") from error

    def read_license(self) -> str | None:
        """Return the license identifier in the model card's front matter, if there is one."""
        path = self.directory / "README.md"
        match = _LICENSE_FIELD.search("\n".join(read_lines(path))) if path.is_file() else None
        return match[1] if match else None


def forbids_commercial_use(license_name: str) -> bool:
    """Return whether a license identifier, such as cc-by-nc-4.0, denotes non-commercial terms."""
    return bool(_NONCOMMERCIAL_LICENSE.search(license_name))


def check_free_space(directory: Path, byte_count: int, remedy: str) -> None:
    """Raise UserError, ending in `remedy`, unless the disk of `directory` has `byte_count` bytes free."""
    if (free_count := shutil.disk_usage(directory).free) < byte_count:
        raise UserError(
            f"The model needs {byte_count / 1e6:,.0f} MB on the disk of {directory.parent}, which has "
            f"{free_count / 1e6:,.0f} MB free. {remedy}"
        )


def _select_weight_files(names: list[str]) -> list[str]:
    matches = (sorted(name for name in names if fnmatch(name, pattern)) for pattern in _WEIGHT_PATTERNS)
    return next(filter(None, matches), [])


def _download_files(name: str, revision: str | None, file_names: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    # One file holds nearly all the bytes, so more connections would not be faster.
    return Path(snapshot_download(name, revision=revision, allow_patterns=file_names, max_workers=1))


def _get_connection_errors() -> tuple[type[Exception], ...]:
    from httpx2 import TransportError
    from huggingface_hub.errors import LocalEntryNotFoundError, OfflineModeIsEnabled

    return TransportError, OfflineModeIsEnabled, LocalEntryNotFoundError


@contextmanager
def _report_hub_errors(name: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError as error:
        raise UserError(
            f"{name} is gated. Accept its terms at https://huggingface.co/{name}, run `hf auth login`, and try again."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise UserError(f"{name} has no such revision. Check --revision.") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise UserError(
            f"{name} is neither a local path nor a public model on the Hugging Face hub. Check the name or, for a "
            "private model, run `hf auth login`."
        ) from error
    except errors.HfHubHTTPError as error:
        raise UserError(
            f"The Hugging Face hub refused {name} with HTTP status {error.response.status_code}. Check your token "
            "(`hf auth login`) and proxy, or download the model elsewhere and import its directory."
        ) from error
    except _get_connection_errors() as error:
        raise UserError(
            f"Cannot reach the Hugging Face hub to download {name}. Check the network and HF_HUB_OFFLINE, or download "
            "the model elsewhere and import its directory."
        ) from error
