"""The DATA that `train --init` trains on: with replay pairs, and without validation pairs that the base has seen."""

import logging
import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, islice
from pathlib import Path

import numpy as np
import torch

from fairseq_indic.conversion.text_samples import TextSample
from fairseq_indic.corpus.binarization import binarize_dataset, read_partition_blocks
from fairseq_indic.corpus.features import compute_sentence_features, is_mostly_wrong_script, truncate_long_lines
from fairseq_indic.corpus.filters import is_empty, is_overlong
from fairseq_indic.corpus.settings import CleanSettings
from fairseq_indic.corpus.trained_sources import TrainedSources, hash_split_sources
from fairseq_indic.errors import UserError
from fairseq_indic.formats.data_directory import DATA_FORMAT, CorpusPartition, DataDirectory
from fairseq_indic.formats.model_directory import CHECKPOINTS_DIRECTORY, ModelManifest
from fairseq_indic.io.files import read_lines
from fairseq_indic.languages import Direction, find_language
from fairseq_indic.text.normalization import normalize_lines
from fairseq_indic.text.simplification import Simplifier
from fairseq_indic.training.run_directory import InitialModel, TrainingJob
from fairseq_indic.translation.translator import Translator

logger = logging.getLogger(__name__)

FINE_TUNING_DATA = Path(CHECKPOINTS_DIRECTORY, "data")  # in the unfinished MODEL
_REPLAY_TIME_FRACTION = 0.15  # of --minutes
_MIN_TRANSLATED_SENTENCES = 50


def load_job_translator(job: TrainingJob, model_directory: Path) -> Translator:
    """Load the MODEL in `model_directory` on the kind of device that `job` trains on."""
    uses_gpu = torch.cuda.is_available() and not job.settings.overrides.cpu
    return Translator.load(model_directory, "cuda" if uses_gpu else "cpu", torch.get_num_threads())


def read_untrained_languages(base: InitialModel) -> set[str]:
    """Return the languages that `import --related` added to `base`, and that it has not been fine-tuned on."""
    return set(ModelManifest.load(base.directory).training.get("untrained_languages", ()))


def translate_until(translator: Translator, sentences: Sequence[str], seconds: float) -> list[str]:
    """Translate a prefix of `sentences`: as many as take about `seconds`, but at least `_MIN_TRANSLATED_SENTENCES`."""
    start_time = time.monotonic()
    count = len(sentences) if seconds == math.inf else _MIN_TRANSLATED_SENTENCES
    translations: list[str] = []
    while count > 0 and len(translations) < len(sentences):
        translations += translator.translate(sentences[len(translations) :][:count])
        elapsed_seconds = max(time.monotonic() - start_time, 1e-3)
        count = int(len(translations) * min(seconds / elapsed_seconds - 1, 3))
    return translations


def prepare_fine_tuning_data(job: TrainingJob, base: InitialModel) -> DataDirectory:
    """Return `job.corpus` or, if it needs changes, a changed copy inside the MODEL, which a resumed run reuses."""
    corpus, directory = job.corpus, job.model_directory / FINE_TUNING_DATA
    if DATA_FORMAT.matches_directory(directory):
        return DataDirectory.open(directory)
    is_seen = TrainedSources.load(base.directory).contains(hash_split_sources(corpus, "valid"))
    if not (is_seen.any() or job.settings.replay):
        return corpus
    if is_seen.any() and is_seen.all():
        raise UserError(
            f"{base.directory} was trained on all {len(is_seen):,} validation pairs of {corpus.path}. "
            "Prepare DATA again, with other pairs as --valid."
        )
    if is_seen.any():
        logger.info(
            "Ignoring %d of %d validation pairs, which the base model was trained on.", is_seen.sum(), len(is_seen)
        )
    replay = _translate_replay_text(job, base, Path(job.settings.replay)) if job.settings.replay else {}
    with DATA_FORMAT.create_directory(directory, force=False) as staging_directory:
        copy = replace(corpus, path=staging_directory, splits={}, partitions={})
        _copy_split(corpus, copy, "train", np.ones(corpus.splits["train"], bool), replay)
        _copy_split(corpus, copy, "valid", ~is_seen, {})
        job.pipeline.save(staging_directory)
        binarize_dataset(copy, job.pipeline)
        copy.write_manifest()
    return DataDirectory.open(directory)


def _copy_split(
    corpus: DataDirectory, copy: DataDirectory, split: str, kept_mask: np.ndarray, added: dict[Direction, TextSample]
) -> None:
    """Write the rows of `split` in `kept_mask`, and the real pairs in `added`, and record their counts in `copy`."""
    for side, side_name in enumerate((corpus.source_language, corpus.target_language)):
        counts: Counter[tuple[Direction, bool]] = Counter()
        pending, row = {(direction, False): sample[side] for direction, sample in added.items()}, 0
        with copy.get_text_path(split, side_name).open("w", encoding="utf-8", newline="\n") as file:
            for partition, block in read_partition_blocks(corpus, split, side_name, lambda _: None):
                key = partition.direction, partition.synthetic
                lines = [*pending.pop(key, ()), *compress(block, kept_mask[row : row + len(block)])]
                file.writelines(f"{line}\n" for line in lines)
                counts[key], row = counts[key] + len(lines), row + len(block)
            for key, lines in pending.items():
                file.writelines(f"{line}\n" for line in lines)
                counts[key] = len(lines)
    copy.splits[split] = counts.total()
    copy.partitions[split] = [CorpusPartition(*key[0], key[1], count) for key, count in (+counts).items()]


def _translate_replay_text(job: TrainingJob, base: InitialModel, path: Path) -> dict[Direction, TextSample]:
    """Translate up to one line of `path` for each training pair, divided among the base model's target languages."""
    corpus, translator = job.corpus, load_job_translator(job, base.directory)
    source, *other_sources = {direction[0] for direction in corpus.get_directions("train")}
    untrained = read_untrained_languages(base)  # the base model would write the related language instead
    directions = [pair for pair in translator.directions if pair[0] == source and untrained.isdisjoint(pair)]
    if other_sources or not directions:
        raise UserError(
            f"--replay requires DATA with one source language, which {base.directory} can translate. Omit it."
        )
    lines = _read_replay_lines(job, path, source)
    seconds = _REPLAY_TIME_FRACTION * 60 * (job.settings.minutes or math.inf) / len(directions)
    samples = {}
    for index, direction in enumerate(directions):
        sources = lines[index :: len(directions)]
        targets = normalize_lines(translate_until(translator.between(*direction), sources, seconds))
        targets = Simplifier(job.pipeline.settings.simplification, direction[1]).simplify_lines(targets)
        samples[direction] = list(compress(sources, targets)), list(filter(None, targets))
    logger.info("Added %d replay pairs, translated by the base model.", sum(len(side) for side, _ in samples.values()))
    return samples


def _read_replay_lines(job: TrainingJob, path: Path, code: str) -> list[str]:
    """Return the first usable lines of `path`, without duplicates or sentences of the validation and test sets."""
    corpus, language, max_count = job.corpus, find_language(code), job.corpus.splits["train"]
    lines = list(islice(read_lines(path), 4 * max_count + 1000)) or [""]
    truncate_long_lines([lines])
    lines = Simplifier(job.pipeline.settings.simplification, code).simplify_lines(normalize_lines(lines))
    features = compute_sentence_features(lines, language)
    is_usable = ~(is_empty(features) | is_overlong(features, CleanSettings()))
    if is_mostly_wrong_script(int(features["wrong_script"].sum()), int(is_usable.sum())):
        is_usable[:] = False
    for split in {"valid", "test"} & corpus.splits.keys():
        held_out_lines = list(read_lines(corpus.get_text_path(split, corpus.source_language)))
        is_usable &= ~np.isin(features["key"], compute_sentence_features(held_out_lines, language)["key"])
    if not (is_usable := is_usable & ~features["wrong_script"]).any():
        raise UserError(f"--replay {path} has no new {language.name} sentences. Pass text with one on each line.")
    return list(dict.fromkeys(compress(lines, is_usable)))[:max_count]
