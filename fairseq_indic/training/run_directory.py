"""The inputs and the stored state of a training run, and the unfinished MODEL directory that it resumes from."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from fairseq_indic.errors import UserError
from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.formats.manifest import check_no_nested_models
from fairseq_indic.formats.model_directory import BEST_CHECKPOINT, CHECKPOINTS_DIRECTORY, MODEL_FORMAT, ModelManifest
from fairseq_indic.formats.resumable import ResumableOutput
from fairseq_indic.formats.transformer_weights import WEIGHTS_DIRECTORY, has_weights
from fairseq_indic.io.atomic import lock_output
from fairseq_indic.io.filesystem import replace_path, requires_in_place_update
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.training.continuation import check_continuable, copy_finished_run
from fairseq_indic.training.request import describe_changes
from fairseq_indic.training.settings import TrainSettings

logger = logging.getLogger(__name__)


@dataclass
class RunState:
    """The `training` section of model.json. The field names are stored keys.

    A stage's flags are stored before it starts, so that a resumed run uses the same ones.
    """

    request: dict[str, Any] = field(default_factory=dict)  # the settings and data that a resume must match
    flags: list[str] = field(default_factory=list)  # of the likelihood stage; empty until the run is planned
    reward_seconds: float | None = None  # time budget of the minimum-risk stage; None if the run has no budget
    preset: str | None = None
    processes: int | None = None  # world size
    reward_flags: list[str] | None = None  # of the minimum-risk stage; None until it starts
    previous_flags: list[str] | None = None  # of the finished run that this one continues; None once it is planned

    @classmethod
    def from_manifest(cls, manifest: ModelManifest) -> Self:
        names = {state_field.name for state_field in fields(cls)}
        return cls(**{name: value for name, value in manifest.training.items() if name in names})

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form of a planned run."""
        return {name: value for name, value in asdict(self).items() if value is not None or name == "reward_seconds"}


@dataclass(frozen=True)
class InitialModel:
    """The trained MODEL that `train --init` fine-tunes."""

    directory: Path
    preset: str  # that it was trained with
    is_imported: bool  # it has `TransformerWeights`, which fine-tuning starts from

    @property
    def checkpoint(self) -> Path:
        return self.directory / BEST_CHECKPOINT

    @classmethod
    def open(cls, directory: Path, pipeline: TextPipeline) -> Self:
        """Open the MODEL in `directory`. Raises UserError if it cannot be fine-tuned on DATA with `pipeline`."""
        manifest = ModelManifest.load_finished(directory)
        if manifest.engine == "statistical":
            raise UserError(
                f"--init {directory} is a statistical model and cannot be fine-tuned. Train on both corpora."
            )
        if TextPipeline.load(directory).fingerprint != pipeline.fingerprint:
            raise UserError(
                f"--init {directory} has a different vocabulary from DATA. "
                f"Prepare the corpus again with --like {directory}."
            )
        if manifest.engine == "fairseq" and not (directory / BEST_CHECKPOINT).is_file():
            raise UserError(
                f"--init {directory} has no {BEST_CHECKPOINT}, which fine-tuning starts from. Copy it there."
            )
        if (is_imported := pipeline.kind != "native") and not has_weights(directory):
            raise UserError(
                f"--init {directory} has no {WEIGHTS_DIRECTORY} directory, which fine-tuning starts from. "
                "Copy it there, or import the model again."
            )
        state = RunState.from_manifest(manifest)
        return cls(directory, state.preset or state.request.get("preset", "default"), is_imported)


@dataclass(frozen=True)
class TrainingJob:
    """The arguments of `train`, opened and validated."""

    corpus: DataDirectory
    pipeline: TextPipeline
    model_directory: Path  # the unfinished MODEL
    settings: TrainSettings
    initial_model: InitialModel | None
    start_time: float  # from `time.monotonic`

    @property
    def preset(self) -> str:
        """The requested preset. With `--init`, the default is the initial model's."""
        if self.initial_model and self.settings.preset == "default":
            return self.initial_model.preset
        return self.settings.preset


@contextmanager
def open_run_directory(out: Path, request: dict[str, Any], force: bool) -> Iterator[Path]:
    """Lock `out` and yield an unfinished MODEL directory: a new one, or that of an interrupted run of `request`.

    The directory is `out` itself unless `out` is a finished MODEL, which stays usable until it is replaced.
    Without `force`, the directory then starts as a copy of it, and `request` may differ only by a larger budget.

    Args:
        out: The MODEL directory to write.
        request: The JSON-serializable values that must match for a run to resume.
        force: Replace a finished MODEL, or an unfinished one with a different request.
    """

    def describe_change(manifest_fields: dict[str, Any]) -> str:
        stored_request = manifest_fields.get("training", {}).get("request", {})
        changes = describe_changes(stored_request, request)
        return changes and f"other data or settings ({changes})"

    def is_resumable() -> bool:
        # A run that failed before its first checkpoint has nothing to resume, and would block the corrected command.
        return not has_failed or any(directory.glob(f"{CHECKPOINTS_DIRECTORY}/checkpoint*.pt"))

    with lock_output(out):
        directory = out = out.resolve() if out.name in ("", "..") or out.is_symlink() else out
        is_finished = MODEL_FORMAT.matches_directory(out) and ModelManifest.load(out).engine is not None
        if is_continued := is_finished and not force:
            check_continuable(out, request)
        elif not MODEL_FORMAT.matches_directory(out):
            MODEL_FORMAT.check_writable(out, force)
        if is_finished:
            directory = out / "unfinished" if requires_in_place_update(out) else out.with_name(f"{out.name}.unfinished")
            check_no_nested_models(out, ignored_path=directory)
        output, has_failed = ResumableOutput(directory, MODEL_FORMAT, force), False
        if output.read_state(describe_change) is None:
            with MODEL_FORMAT.create_locked_directory(directory, force) as staging_directory:
                if is_continued:
                    copy_finished_run(out, staging_directory, request, ignored_path=directory)
                else:
                    ModelManifest(training={"request": request}).save(staging_directory)
        else:
            logger.info("Resuming the run in %s.", directory)
        with output.guard(is_resumable):
            try:
                yield directory
            except Exception:
                has_failed = True
                raise
        if is_finished:
            replace_path(directory, out, MODEL_FORMAT.manifest_name)
