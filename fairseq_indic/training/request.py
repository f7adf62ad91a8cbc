"""The request of a run: the settings and data, stored in MODEL, that must match to resume or to continue it."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.formats.model_directory import CTRANSLATE2_DIRECTORY
from fairseq_indic.formats.portability import remove_absolute_paths
from fairseq_indic.formats.resumable import diff_requests
from fairseq_indic.io.files import hash_files
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.training.settings import TrainSettings

type Request = Mapping[str, Any]

_BUDGET_FLAGS = ("--max-update", "--max-epoch", "--stop-time-hours")
_DIGEST_KEYS = {"train": "train_digest", "valid": "valid_digest"}  # absent before release 0.3.0
_DATA_CHANGES = {
    "vocabulary": "DATA's vocabulary has changed",
    "pairs": "DATA's training set has changed",
    "train_digest": "DATA's training set has changed",
    "valid_digest": "DATA's validation set has changed",
    "init_digest": "the model of --init has changed",
}


def build_request(settings: TrainSettings, corpus: DataDirectory, pipeline: TextPipeline) -> dict[str, Any]:
    """Return the request as JSON types. It is stored in MODEL, so paths become file names."""
    request = {**asdict(settings), "vocabulary": pipeline.fingerprint, "pairs": corpus.splits["train"]}
    request |= {
        key: Path(path).name for key in ("source_text", "target_text", "init", "replay") if (path := request[key])
    }
    for split, key in _DIGEST_KEYS.items():
        request[key] = hash_files(sorted(corpus.path.glob(f"{split}.*.bin")))[:16]
    if settings.init:
        request["init_digest"] = hash_files(Path(settings.init, CTRANSLATE2_DIRECTORY).glob("model.bin"))[:16]
    return remove_absolute_paths(json.loads(json.dumps(request, default=str)))


def describe_changes(stored: Request, request: Request) -> str:
    """Return the differences of `request` from the `stored` one as a phrase, or "" if there are none."""
    stored, changes = remove_absolute_paths(dict(stored)), []
    for key in diff_requests(stored, request):
        if key in _DATA_CHANGES:
            changes += [_DATA_CHANGES[key]] * (key in stored)
        elif key == "fairseq_flags":
            changes.append(f"the flags after `--` were {shlex.join(stored.get(key, ())) or 'absent'}")
        else:
            changes.append(f"--{key.replace('_', '-')} was {'absent' if stored.get(key) is None else stored[key]}")
    return "; ".join(dict.fromkeys(changes))


def remove_budget(request: Request) -> dict[str, Any]:
    """Return `request` without `--minutes` and fairseq's stopping criteria."""
    flags, arguments = [], iter(request.get("fairseq_flags", ()))
    for argument in arguments:
        if argument in _BUDGET_FLAGS:
            next(arguments, None)
        elif argument.partition("=")[0] not in _BUDGET_FLAGS:
            flags.append(argument)
    return {**request, "minutes": None, "fairseq_flags": flags}
