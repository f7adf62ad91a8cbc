"""The `train` entry point: from DATA to a finished MODEL."""

# Importing torch takes seconds, which count towards --minutes and must not delay an error message.
__lazy_modules__ = [
    "fairseq_indic.conversion.validation",
    "fairseq_indic.statistical.training",
    "fairseq_indic.statistical.translator",
    "fairseq_indic.training.runner",
]

import logging
import time
from dataclasses import replace
from pathlib import Path

from fairseq_indic.conversion.text_samples import sample_text
from fairseq_indic.conversion.validation import calibrate_model
from fairseq_indic.errors import UserError
from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.formats.model_directory import DecodingSettings, ModelManifest
from fairseq_indic.io.atomic import check_inputs_outside_output
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.statistical.training import train_bayes
from fairseq_indic.statistical.translator import DEFAULT_BEAM_SIZE
from fairseq_indic.training.distributed import LaunchEnvironment, start_distributed_workers
from fairseq_indic.training.history import MetricsCallback
from fairseq_indic.training.request import build_request
from fairseq_indic.training.run_directory import InitialModel, TrainingJob, open_run_directory
from fairseq_indic.training.runner import train_neural_model
from fairseq_indic.training.settings import TrainSettings

logger = logging.getLogger(__name__)

_MAX_BAYES_BYTES = 120_000_000  # of source text: about a million pairs, for which the aligner needs 4 GB
_BAYES_CALIBRATION_SECONDS = 4


def train(
    data: Path | str,
    out: Path | str,
    settings: TrainSettings | None = None,
    force: bool = False,
    *,
    on_metrics: MetricsCallback | None = None,
) -> None:
    """Train a model and export it, resume the unfinished run in `out`, or continue it with a larger budget.

    Args:
        data: DATA directory with a training and a validation set.
        out: MODEL directory to write.
        settings: Preset, time budget and fairseq flags. The default is `TrainSettings()`.
        force: Replace a finished MODEL, or an unfinished run with other data or settings.
        on_metrics: Called on rank 0 with a `MetricsEvent` at each log interval and validation of a neural model.
    """
    start_time, settings = time.monotonic(), settings or TrainSettings()
    corpus = DataDirectory.open(data)
    for split in ("train", "valid"):
        if not corpus.splits.get(split):
            raise UserError(f"{corpus.path} has no {split} set. Prepare it again with --{split}.")
    check_inputs_outside_output(Path(out), [data, settings.source_text, settings.target_text, settings.replay])
    pipeline = TextPipeline.load(corpus.path)
    initial_model = InitialModel.open(Path(settings.init), pipeline) if settings.init else None
    if initial_model and initial_model.is_imported and settings.preset != "default":
        raise UserError(f"--preset {settings.preset} does not apply to the imported model {settings.init}. Omit it.")
    environment = LaunchEnvironment.from_variables()
    if environment.rank > 0:
        if settings.preset != "bayes":
            with start_distributed_workers(environment, settings.overrides) as distributed:
                distributed.run_worker_loop()
        return
    with open_run_directory(Path(out), build_request(settings, corpus, pipeline), force) as model_directory:
        pipeline.save(model_directory)
        job = TrainingJob(corpus, pipeline, model_directory, settings, initial_model, start_time)
        if settings.preset == "bayes":
            _train_statistical_model(job)
        else:
            train_neural_model(job, environment, on_metrics)
    logger.info("Wrote %s in %.0f s.", out, time.monotonic() - start_time)


def _train_statistical_model(job: TrainingJob) -> None:
    if job.settings.fairseq_flags:
        raise UserError("--preset bayes does not use fairseq. Remove the flags after `--`.")
    if job.pipeline.settings.is_multilingual:
        raise UserError("--preset bayes supports one direction. Prepare DATA with one -s and one -t, or omit --preset.")
    train_text, valid_text = (sample_text(job.corpus, split, _MAX_BAYES_BYTES) for split in ("train", "valid"))
    train_bayes(*train_text, *valid_text, job.corpus.source_language, job.model_directory)
    manifest, decoding = ModelManifest.load(job.model_directory), DecodingSettings(beam=DEFAULT_BEAM_SIZE)
    replace(manifest, engine="statistical", decoding=decoding, max_source_tokens=100).save(job.model_directory)
    calibrate_model(job.model_directory, job.corpus, time.monotonic() + _BAYES_CALIBRATION_SECONDS)
