"""Sequence-level knowledge distillation (Kim and Rush 2016): a small model learns from a teacher's translations."""

import json
import logging
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fairseq_indic.backtranslation.backtranslate import BacktranslationReport, backtranslate
from fairseq_indic.backtranslation.settings import BacktranslationSettings
from fairseq_indic.conversion.text_samples import TextSample, sample_text
from fairseq_indic.corpus.inputs import CorpusInputs, CorpusPaths
from fairseq_indic.corpus.prepare import prepare
from fairseq_indic.corpus.reading import get_synthetic_metadata_path, write_synthetic_metadata
from fairseq_indic.corpus.settings import ReadSettings
from fairseq_indic.errors import UserError
from fairseq_indic.evaluation.scores import corpus_score
from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.formats.model_directory import MODEL_FORMAT, ModelManifest
from fairseq_indic.io.atomic import check_inputs_outside_output, lock_output
from fairseq_indic.io.files import StrPath, StrPaths, to_paths
from fairseq_indic.languages import Direction
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.training.settings import STUDENT_PRESET, TrainSettings
from fairseq_indic.training.train import train as train_model
from fairseq_indic.translation.translator import Translator

logger = logging.getLogger(__name__)

_MAX_EVALUATION_SOURCE_BYTES = 150_000  # FLORES's 1,000 sentences
_REJECTED_WARNINGS = ("negation", "number")  # a student would learn the teacher's reversed or changed statements


@dataclass(frozen=True)
class ModelEvaluation:
    """A model's chrF++ and speed on the evaluation set."""

    chrf: float | None  # None for the teacher if the references are its own translations
    sentences_per_second: float
    sentences_per_cpu_second: float


@dataclass(frozen=True)
class DistillationReport:
    """The counts of the teacher's translations, and both models' results on `pair_count` pairs of `split`."""

    translation: BacktranslationReport
    split: str
    pair_count: int
    teacher: ModelEvaluation
    student: ModelEvaluation

    def __str__(self) -> str:
        references = "the teacher's translations" if self.teacher.chrf is None else "their references"
        lines = [str(self.translation), f"On {self.pair_count:,} {self.split} pairs, against {references}:"]
        lines.append(f"  {'':<8}{'chrF++':>8}{'Sentences/s':>14}{'Per CPU-second':>17}")
        for name, result in (("Teacher", self.teacher), ("Student", self.student)):
            chrf = "-" if result.chrf is None else f"{result.chrf:.1f}"
            speeds = f"{result.sentences_per_second:>14,.1f}{result.sentences_per_cpu_second:>17,.1f}"
            lines.append(f"  {name:<8}{chrf:>8}{speeds}")
        return "\n".join(lines)


def distill(
    teacher: StrPath,
    monolingual: StrPaths,
    out: StrPath,
    settings: TrainSettings | None = None,
    *,
    train: StrPaths = (),
    valid: StrPaths | None = None,
    test: StrPaths | None = None,
    beam: int | None = None,
    source: str | None = None,
    target: str | None = None,
    encoding: str = "utf-8",
    device: str = "cpu",
    threads: int | None = None,
    force: bool = False,
) -> DistillationReport:
    """Translate text with a teacher, filter the result, and train a student on it. A repeated call resumes.

    Args:
        teacher: A MODEL that translates from the language of the text.
        monolingual: One or more text files with one sentence per line.
        out: The student's MODEL directory. OUT.distillation keeps the translations and the DATA.
        settings: How to train the student. The default is the preset `STUDENT_PRESET`.
        train: Real corpora to train on in addition.
        valid: Validation corpora. By default pairs are held out of `train` or, without it, of the translations.
        test: Corpora for the final comparison, which otherwise uses the validation set.
        beam: The teacher's beam size. None uses its default.
        source: The language of the text, if `teacher` is multilingual.
        target: The language to translate into, if `teacher` is multilingual.
        encoding: The encoding of the monolingual text.
        device: The device for translation. Training uses a GPU if there is one.
        threads: The number of CPU threads for translation. None uses all cores.
        force: Replace an existing MODEL, and any translations of other text or by another teacher.

    Returns:
        The line counts, and the quality and the speed of both models.
    """
    out, settings = Path(out), settings or TrainSettings(STUDENT_PRESET)
    directory = Path(f"{out.resolve() if out.name in ('', '..') else out}.distillation")
    if settings.init:
        raise UserError("A student has a vocabulary of its own, so `distill` does not support `init`. Omit it.")
    ModelManifest.load_finished(Path(teacher))
    (direction,) = TextPipeline.load(teacher).between(source, target).directions
    corpus_files = CorpusInputs.from_paths([direction], CorpusPaths(train, (), valid, test, ()), ReadSettings()).files
    check_inputs_outside_output(out, [teacher, *to_paths(monolingual), *corpus_files])
    if not (directory.exists() and MODEL_FORMAT.matches_directory(out)):  # otherwise `train` decides whether to resume
        MODEL_FORMAT.check_writable(out, force)

    prepare_data = partial(prepare, PipelineSettings(*direction), test=test, force=True)
    with lock_output(directory):
        if to_paths(train) and not valid:  # a set held out of the mixture would be mostly the teacher's translations
            prepare_data(train, directory / "real")
            valid = directory / "real" / "valid"
        prefix = directory / "teacher"
        options = {"encoding": encoding, "device": device, "threads": threads, "rejected_warnings": _REJECTED_WARNINGS}
        report = _translate_text(teacher, monolingual, prefix, direction, beam, force, options)
        prepare_data([*to_paths(train), prefix], directory / "data", valid=valid)
        train_model(directory / "data", out, settings, force)

        split = "test" if test else "valid"
        sample = sample_text(DataDirectory.open(directory / "data"), split, _MAX_EVALUATION_SOURCE_BYTES)
        logger.info("Comparing the teacher and the student.")
        results = [
            _evaluate_model(Translator.load(model, device, threads).between(*direction), sample, is_scored, model_beam)
            for model, is_scored, model_beam in ((teacher, bool(valid or test), beam), (out, True, None))
        ]
    return DistillationReport(report, split, len(sample[0]), *results)


def _translate_text(
    teacher: StrPath,
    monolingual: StrPaths,
    prefix: Path,
    direction: Direction,
    beam: int | None,
    force: bool,
    options: dict[str, Any],
) -> BacktranslationReport:
    """Write the corpus `prefix`, or resume it. Finished translations of the same request are kept, even if `force`."""
    settings, (source, target) = BacktranslationSettings(beam=beam), direction
    translate = partial(backtranslate, teacher, monolingual, prefix, settings, source=source, target=target, **options)
    try:
        report = translate()
    except UserError:
        if not force:
            raise
        report = translate(force=True)
    if not report.written:
        raise UserError(f"The filters removed every translation by {teacher}. See {prefix}.removed.tsv.")
    # The sources are real text, so they must not get the tag that `prepare` gives to back-translations.
    metadata = json.loads(get_synthetic_metadata_path(prefix).read_bytes())
    write_synthetic_metadata(prefix, metadata | {"real_pairs": report.written})
    return report


def _evaluate_model(translator: Translator, sample: TextSample, is_scored: bool, beam: int | None) -> ModelEvaluation:
    sources, references = sample
    translator.translate(sources[:1])  # excludes lazy initialization from the timing
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    hypotheses = translator.translate(sources, beam=beam)
    seconds, cpu_seconds = time.perf_counter() - start_time, max(time.process_time() - start_cpu_time, 1e-6)
    chrf = corpus_score("chrf++", hypotheses, [references], translator.target_language) if is_scored else None
    return ModelEvaluation(chrf, len(sources) / seconds, len(sources) / cpu_seconds)
