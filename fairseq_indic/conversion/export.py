"""Exporting checkpoints to a MODEL: weight averaging, the engine's files, length limits and search settings."""

import logging
import math
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fairseq_indic.conversion import check_quantization
from fairseq_indic.conversion.lexicons import write_lexicons
from fairseq_indic.conversion.validation import (
    calibrate_model,
    is_guidance_beneficial,
    sample_validation_pairs,
    translate_until_deadline,
)
from fairseq_indic.corpus.trained_sources import TrainedSources, hash_split_sources
from fairseq_indic.data.pair_dataset import EncodedPairs
from fairseq_indic.errors import UserError
from fairseq_indic.evaluation.scores import Scorer
from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.formats.model_directory import (
    BEST_CHECKPOINT,
    CTRANSLATE2_DIRECTORY,
    DEFAULT_COVERAGE_WEIGHT,
    MODEL_FORMAT,
    DecodingSettings,
    ModelManifest,
)
from fairseq_indic.formats.portability import make_checkpoint_portable
from fairseq_indic.io.atomic import check_inputs_outside_output, write_atomically
from fairseq_indic.models.base import ExportableModel
from fairseq_indic.models.pretrained import PretrainedTransformer
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.tasks.loading import load_checkpoints
from fairseq_indic.translation.engines.base import Hypothesis
from fairseq_indic.translation.settings import GenerationOptions, RuntimeConfig
from fairseq_indic.translation.translator import load_engine

logger = logging.getLogger(__name__)

_LENGTH_PENALTIES = (1.0, 0.6, 1.3, 1.6, 2.0)  # a tie selects the first
_MIN_TUNING_SENTENCES = 200


def export(
    checkpoints: Sequence[Path | str],
    data: Path | str,
    out: Path | str,
    quantization: str = "int8",
    force: bool = False,
) -> None:
    """Write a MODEL from one checkpoint, or from the average of several.

    Args:
        checkpoints: fairseq checkpoints with the same architecture.
        data: The DATA directory that they were trained on.
        out: MODEL directory to write.
        quantization: Weight type of an exported Transformer: "int8" or "float32".
        force: Replace an existing MODEL.
    """
    check_quantization(quantization)
    paths, corpus, out = [Path(path) for path in checkpoints], DataDirectory.open(data), Path(out)
    check_inputs_outside_output(out, [*paths, data])
    with MODEL_FORMAT.create_directory(out, force) as model_directory:
        models, task = load_checkpoints(paths, corpus.path)
        model, pipeline = average_checkpoints(models), task.pipeline
        assert pipeline is not None  # every DATA directory has one
        pipeline.save(model_directory)
        if not isinstance(model, PretrainedTransformer):  # it knows far more words than the corpus has
            write_lexicons(corpus, pipeline, model_directory)
        if not isinstance(model, ExportableModel):
            write_checkpoint_weights(model, paths[0], model_directory / BEST_CHECKPOINT)
        base_directory = model.base_directory if isinstance(model, PretrainedTransformer) else None
        decoding = DecodingSettings(coverage_weight=DEFAULT_COVERAGE_WEIGHT)
        manifest = ModelManifest.load(base_directory) if base_directory else ModelManifest(decoding=decoding)
        write_model_directory(model, task, corpus, model_directory, manifest, quantization, math.inf, base_directory)
    logger.info("Wrote %s.", out)


def write_checkpoint_weights(model: Any, checkpoint_path: Path, output_path: Path) -> None:
    """Write a copy of the checkpoint at `checkpoint_path` that has the weights of `model`."""
    state = make_checkpoint_portable({**torch.load(checkpoint_path, "cpu"), "model": model.state_dict()})
    with write_atomically(output_path) as temporary_path, temporary_path.open("wb") as file:
        torch.save(state, file)  # with a path, torch hides a write's errno


def average_checkpoints(models: Sequence[Any]) -> Any:
    """Set the parameters of the first model to the mean over `models`, and return it."""
    signatures = [
        [*(tensor.shape for tensor in model.parameters()), getattr(model, "rotary", None)] for model in models
    ]
    if any(signature != signatures[0] for signature in signatures):
        raise UserError("The checkpoints have different architectures. Average checkpoints of one run.")
    with torch.no_grad():
        for parameters in zip(*(model.parameters() for model in models), strict=True):
            parameters[0].copy_(torch.stack(parameters).mean(0))
    return models[0]


def write_model_directory(
    model: Any,
    task: Any,
    corpus: DataDirectory,
    model_directory: Path,
    manifest: ModelManifest,
    quantization: str = "int8",
    deadline: float = math.inf,
    base_directory: Path | None = None,
) -> float | None:
    """Write the engine's files and then the manifest, which marks the MODEL as finished.

    Args:
        model: The trained model, from `load_checkpoints`.
        task: Its task.
        corpus: The DATA directory that it was trained on.
        model_directory: The MODEL directory, which already contains the text pipeline.
        manifest: The manifest to complete with the engine, the length limits and the length penalty.
        quantization: Weight type for `export_engine`.
        deadline: The `time.monotonic` value by which tuning and calibration must end.
        base_directory: The MODEL that was fine-tuned. Its length limits and penalty, shortlist and directions are kept.

    Returns:
        chrF++ on a sample of the validation set, or None if the length penalty was not tuned.
    """
    pipeline = task.pipeline
    pairs = task.read_pairs("train") if "train" in corpus.splits else None
    if pairs is not None:
        manifest = _fit_length_limits(manifest, pairs)
    trained_sources, base_shortlist = TrainedSources(), None
    if base_directory:
        base_manifest, trained_sources = ModelManifest.load(base_directory), TrainedSources.load(base_directory)
        manifest = _merge_length_limits(manifest, base_manifest, isinstance(model, PretrainedTransformer))
        task.trained_directions.update(TextPipeline.load(base_directory).directions)
        if base_manifest.decoding.shortlist and isinstance(model, PretrainedTransformer):
            base_shortlist = base_directory / CTRANSLATE2_DIRECTORY / "vmap.txt"
    trained_sources.union(hash_split_sources(corpus, "train")).save(model_directory)
    manifest = replace(manifest, decoding=replace(manifest.decoding, shortlist=bool(base_shortlist)))
    manifest = replace(manifest, engine=model.engine if isinstance(model, ExportableModel) else "fairseq")
    if isinstance(model, ExportableModel):
        engine_directory = model_directory / model.engine
        shutil.rmtree(engine_directory, ignore_errors=True)  # left by an interrupted export
        if isinstance(model, PretrainedTransformer):
            model.to_weights().save(model_directory)
        model.export_engine(engine_directory, pipeline, quantization)  # quantization overwrites the model's weights
        if base_shortlist:  # it depends on the vocabulary alone
            shutil.copy(base_shortlist, engine_directory)
    if task.trained_directions:
        pipeline.drop_other_directions(task.trained_directions).save(model_directory)
    length_penalty, chrf = manifest.decoding.length_penalty, None
    if base_directory is None:
        length_penalty, chrf = _tune_length_penalty(model_directory, manifest, pipeline, corpus, deadline)
    coverage_weight = manifest.decoding.coverage_weight if manifest.engine == "ctranslate2" else 0.0
    decoding = replace(manifest.decoding, length_penalty=length_penalty, coverage_weight=coverage_weight)
    replace(manifest, decoding=decoding).save(model_directory)
    if coverage_weight and not is_guidance_beneficial(model_directory, corpus, deadline):
        replace(manifest, decoding=replace(decoding, coverage_weight=0.0)).save(model_directory)
    calibrate_model(model_directory, corpus, deadline)
    return chrf


def _fit_length_limits(manifest: ModelManifest, pairs: EncodedPairs) -> ModelManifest:
    """Set the source length limit and the output length ratio from the 99.9th percentiles of the training `pairs`."""
    assert pairs.target is not None
    # A model omits words from a source much longer than those in training, so longer sources are split.
    max_source_tokens = max(24, int(np.percentile(pairs.source.sizes, 99.9)))
    ratio = np.percentile((pairs.target.sizes - manifest.decoding.max_length_margin) / pairs.source.sizes, 99.9)
    decoding = replace(manifest.decoding, max_length_ratio=max(manifest.decoding.max_length_ratio, 1.5 * float(ratio)))
    return replace(manifest, max_source_tokens=max_source_tokens, decoding=decoding)


def _merge_length_limits(manifest: ModelManifest, base: ModelManifest, is_imported: bool) -> ModelManifest:
    """Return `manifest` with the larger of its limits and `base`'s. An imported model's are set by its positions."""
    manifests = [base] if is_imported else [base, manifest]
    ratio = max(entry.decoding.max_length_ratio for entry in manifests)
    decoding = replace(manifest.decoding, max_length_ratio=ratio, length_penalty=base.decoding.length_penalty)
    return replace(manifest, max_source_tokens=max(entry.max_source_tokens for entry in manifests), decoding=decoding)


def _tune_length_penalty(
    model_directory: Path, manifest: ModelManifest, pipeline: TextPipeline, corpus: DataDirectory, deadline: float
) -> tuple[float, float | None]:
    """Return the best length penalty on the validation set and its chrF++, macro-averaged over directions.

    The penalty only ranks finished hypotheses, so one n-best list per sentence serves for every candidate.
    """
    valid_pairs = sample_validation_pairs(corpus)
    options = GenerationOptions(n_best=manifest.decoding.beam, length_penalty=1.0, scores=True)
    engine = load_engine(model_directory, manifest, pipeline, RuntimeConfig())
    engines = {direction: engine.select_direction(direction) for direction in valid_pairs}
    nbest_lists = translate_until_deadline(engines, valid_pairs, options, deadline)
    if sum(map(len, nbest_lists.values())) < min(_MIN_TUNING_SENTENCES, max(sum(map(len, valid_pairs.values())), 1)):
        return manifest.decoding.length_penalty, None
    direction_scores = [
        _score_length_penalties(pipeline.between(*direction), nbest_lists[direction], pairs)
        for direction, pairs in valid_pairs.items()
    ]
    scores = np.mean(direction_scores, axis=0)  # [penalty, (chrF++, BLEU)]
    best_index = scores.sum(axis=1).argmax()  # chrF++ alone weights recall more, and would favor overlong output
    return _LENGTH_PENALTIES[best_index], float(scores[best_index, 0])


def _score_length_penalties(
    pipeline: TextPipeline, nbest_lists: list[list[Hypothesis]], pairs: list[tuple[str, str]]
) -> list[list[float]]:
    """Return [chrF++, BLEU] of one direction after reranking with each of `_LENGTH_PENALTIES`."""
    lengths = [
        [len(ids) + 1 for ids in pipeline.encode_target(hypothesis.text for hypothesis in nbest)]
        for nbest in nbest_lists
    ]
    scorer = Scorer([[target for _, target in pairs[: len(nbest_lists)]]], pipeline.target_language)
    scores = []
    for penalty in _LENGTH_PENALTIES:
        best_texts = []
        for nbest, nbest_lengths in zip(nbest_lists, lengths, strict=True):
            rescored = [item.score * length ** (1 - penalty) for item, length in zip(nbest, nbest_lengths, strict=True)]
            best_texts.append(nbest[np.argmax(rescored)].text)
        scores.append([score.value for score in scorer.score(best_texts, ["chrf++", "bleu"]).values()])
    return scores
