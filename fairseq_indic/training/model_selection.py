"""The end of `train --init`: interpolating with the base model's weights, and never exporting a worse model."""

import logging
import math
import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from fairseq_indic.conversion.export import write_checkpoint_weights, write_model_directory
from fairseq_indic.conversion.validation import sample_validation_pairs
from fairseq_indic.corpus.trained_sources import TRAINED_SOURCES_DIRECTORY
from fairseq_indic.evaluation.scores import Scorer
from fairseq_indic.formats.model_directory import (
    BEST_CHECKPOINT,
    CTRANSLATE2_DIRECTORY,
    LEXICON_DIRECTORY,
    ModelManifest,
)
from fairseq_indic.formats.transformer_weights import WEIGHTS_DIRECTORY, TransformerWeights
from fairseq_indic.models.base import ExportableModel
from fairseq_indic.modules.lora import is_adapter_parameter, merge_adapters
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.tasks.loading import load_checkpoints
from fairseq_indic.training.fine_tuning import load_native_model
from fairseq_indic.training.fine_tuning_data import load_job_translator, read_untrained_languages, translate_until
from fairseq_indic.training.run_directory import InitialModel, TrainingJob
from fairseq_indic.translation.verification.confidence import CALIBRATION_FORMAT

logger = logging.getLogger(__name__)

INTERPOLATIONS = (1.0, 0.6)  # fractions of the fine-tuned weights; the rest is the base model's
_MAX_FORGONE_GAIN_FRACTION, _MAX_FORGONE_CHRF = 0.25, 2.0
_MAX_SECONDS_PER_MODEL = 120
_MIN_VALIDATION_PAIRS = 10


def select_interpolation(scores: dict[float, float], base_score: float) -> float:
    """Return the key of `scores` to export, or 0 if the base model is better than all of them.

    Weights nearer to the base model's keep more of its general quality, which the validation set does not measure.
    So they are preferred if they give up only a small part of the best gain.
    """
    gain = max(scores.values()) - base_score
    if gain < 0:
        return 0.0
    min_score = max(scores.values()) - min(_MAX_FORGONE_GAIN_FRACTION * gain, _MAX_FORGONE_CHRF)
    return min(interpolation for interpolation, score in scores.items() if score >= min_score)


def export_fine_tuned_model(job: TrainingJob, base: InitialModel, manifest: ModelManifest, deadline: float) -> None:
    """Compare the best checkpoint with `base` on the validation set, and finish the MODEL with the better weights.

    Args:
        job: The run, whose stages are complete.
        base: The model that it started from.
        manifest: The unfinished MODEL's manifest.
        deadline: The `time.monotonic` value by which the export should end.
    """
    base_manifest, start_time = ModelManifest.load(base.directory), time.monotonic()
    interpolations = INTERPOLATIONS if job.settings.interpolation is None else (job.settings.interpolation,)
    validator = _Validator(job)
    seconds = min((deadline - start_time) / (len(interpolations) + 3), _MAX_SECONDS_PER_MODEL)
    base_score = validator.score_model(base.directory, start_time + seconds)
    scores = {}
    for interpolation in interpolations:
        with TemporaryDirectory() as directory:
            _write_candidate(job, base, interpolation, Path(directory))
            scores[interpolation] = validator.score_model(Path(directory))
    summary = ", ".join(f"{score:.1f} at --interpolation {value:g}" for value, score in scores.items())
    logger.info(
        "chrF++ on %d validation pairs: %.1f for the base model, %s.", validator.pair_count, base_score, summary
    )

    interpolation = select_interpolation(scores, base_score)
    if validator.pair_count < _MIN_VALIDATION_PAIRS:  # such as one held-out row of a review file
        logger.warning("That is too few pairs to compare models. Give `prepare` more of them with --valid.")
        interpolation = min(interpolations)
    origin = {key: value for key, value in base_manifest.training.items() if key == "imported"}
    trained_languages: set[str] = set().union(*job.corpus.get_directions("train")) if interpolation else set()
    if untrained_languages := read_untrained_languages(base) - trained_languages:
        origin["untrained_languages"] = sorted(untrained_languages)
    manifest = replace(manifest, training={**manifest.training, **origin, "interpolation": interpolation})
    model, task = _load_interpolated_model(job, base, interpolation)
    if interpolation < 1 and not base.is_imported:  # the next `train --init` starts from this file
        write_checkpoint_weights(model, job.model_directory / BEST_CHECKPOINT, job.model_directory / BEST_CHECKPOINT)
    if interpolation:
        logger.info("Exporting the weights of --interpolation %g.", interpolation)
        write_model_directory(model, task, job.corpus, job.model_directory, manifest, "int8", deadline, base.directory)
        return
    logger.warning(
        "Fine-tuning made the validation score worse, so the result has the base model's weights. "
        "Add training pairs, train longer, or lower the learning rate with `-- --lr RATE`."
    )
    _copy_inference_files(base.directory, job.model_directory)
    replace(base_manifest, training=manifest.training).save(job.model_directory)


def _copy_inference_files(base_directory: Path, model_directory: Path) -> None:
    """Make `model_directory` translate exactly as `base_directory` does, once it has that model's manifest."""
    for name in (CTRANSLATE2_DIRECTORY, WEIGHTS_DIRECTORY, LEXICON_DIRECTORY, TRAINED_SOURCES_DIRECTORY):
        shutil.rmtree(model_directory / name, ignore_errors=True)
        if (base_directory / name).is_dir():
            shutil.copytree(base_directory / name, model_directory / name)
    (model_directory / CALIBRATION_FORMAT.manifest_name).unlink(missing_ok=True)
    if CALIBRATION_FORMAT.matches_directory(base_directory):
        shutil.copy(base_directory / CALIBRATION_FORMAT.manifest_name, model_directory)
    TextPipeline.load(base_directory).save(model_directory)


@torch.no_grad()
def _load_interpolated_model(job: TrainingJob, base: InitialModel, interpolation: float) -> tuple[Any, Any]:
    """Return the model `base + interpolation * (best checkpoint - base)`, and its task."""
    overrides = {"base_model": str(base.directory)} if base.is_imported else {}
    (model,), task = load_checkpoints([job.model_directory / BEST_CHECKPOINT], job.corpus.path, overrides)
    if interpolation < 1 and base.is_imported and merge_adapters(model, interpolation):
        return model, task  # without a second copy of the weights in memory
    merge_adapters(model)
    if interpolation < 1:
        if base.is_imported:
            base_tensors = TransformerWeights.load(base.directory).tensors
        else:
            base_tensors = load_native_model(base, job.corpus.path)[0].state_dict()
        for name, parameter in model.named_parameters():
            if name in base_tensors and not is_adapter_parameter(name):
                parameter.lerp_(torch.as_tensor(base_tensors[name]), 1 - interpolation)
    return model, task


def _write_candidate(job: TrainingJob, base: InitialModel, interpolation: float, directory: Path) -> None:
    """Write the files that a `Translator` needs, with the base model's search settings."""
    model, _ = _load_interpolated_model(job, base, interpolation)
    manifest = ModelManifest.load(base.directory)
    job.pipeline.save(directory)
    if (job.model_directory / LEXICON_DIRECTORY).is_dir():
        shutil.copytree(job.model_directory / LEXICON_DIRECTORY, directory / LEXICON_DIRECTORY)
    if isinstance(model, ExportableModel):
        model.export_engine(directory / model.engine, job.pipeline, "int8")
    else:
        write_checkpoint_weights(model, job.model_directory / BEST_CHECKPOINT, directory / BEST_CHECKPOINT)
    if uses_shortlist := base.is_imported and manifest.decoding.shortlist:
        shutil.copy(base.directory / CTRANSLATE2_DIRECTORY / "vmap.txt", directory / CTRANSLATE2_DIRECTORY)
    replace(manifest, decoding=replace(manifest.decoding, shortlist=uses_shortlist)).save(directory)


class _Validator:
    """Scores models on the same validation pairs: as many as the first model translates before its deadline."""

    def __init__(self, job: TrainingJob) -> None:
        self._job, self._pairs = job, sample_validation_pairs(job.corpus)

    @property
    def pair_count(self) -> int:
        return sum(map(len, self._pairs.values()))

    def score_model(self, model_directory: Path, deadline: float = math.inf) -> float:
        """Return chrF++, macro-averaged over the directions. A direction that the model lacks scores 0."""
        translator, total = load_job_translator(self._job, model_directory), 0.0
        for index, (direction, pairs) in enumerate(self._pairs.items()):
            if direction in translator.directions:
                seconds = (deadline - time.monotonic()) / (len(self._pairs) - index)
                hypotheses = translate_until(translator.between(*direction), [source for source, _ in pairs], seconds)
                del pairs[len(hypotheses) :]
                total += _compute_chrf(hypotheses, [target for _, target in pairs], direction[1])
        return total / max(len(self._pairs), 1)


def _compute_chrf(hypotheses: Sequence[str], references: Sequence[str], language: str) -> float:
    return Scorer([references], language).score(hypotheses, ["chrf++"])["chrf++"].value
