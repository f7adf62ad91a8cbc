"""`demo`: prepare, train, translate and score, through the functions that the commands call."""

import logging
from dataclasses import dataclass
from pathlib import Path

from fairseq_indic.corpus.prepare import prepare
from fairseq_indic.demo.phrasebook import write_phrasebook
from fairseq_indic.evaluation.comparison import Comparison, compare_systems
from fairseq_indic.evaluation.formatting import format_comparison
from fairseq_indic.evaluation.report import write_report
from fairseq_indic.evaluation.settings import ScoreSettings
from fairseq_indic.formats.manifest import DirectoryFormat
from fairseq_indic.io.atomic import lock_output
from fairseq_indic.io.files import read_lines
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.training.settings import TrainSettings
from fairseq_indic.training.train import train
from fairseq_indic.translation.translator import Translator

logger = logging.getLogger(__name__)

DEMO_FORMAT = DirectoryFormat("demo", "demo.json", version=1, creator_command="fairseq-indic demo")
# A fixed update count, because a slow machine or first-run compilation could exhaust a time budget.
_TRAIN_SETTINGS = TrainSettings(fairseq_flags=("--max-update", "400"))
_EXAMPLE_COUNT = 8
_CAVEAT = "The phrasebook is model-written and very regular, so these scores are no evidence of translation quality."


@dataclass(frozen=True)
class DemoResult:
    """The scores of the demo model. `str` formats them with example translations."""

    comparison: Comparison  # of the test sentences, none of which was in training

    def __str__(self) -> str:
        comparison = self.comparison
        rows = zip(comparison.source or (), comparison.systems[0].sentences, *comparison.scorer.references, strict=True)
        examples = [
            f"  {source}\n  {output}" + ("" if output == reference else f"\n  (reference: {reference})")
            for source, output, reference in list(rows)[:_EXAMPLE_COUNT]
        ]
        return "\n\n".join(["Held-out sentences:", *examples, format_comparison(comparison), _CAVEAT])


def run_demo(output_directory: Path, force: bool = False, settings: TrainSettings | None = None) -> DemoResult:
    """Run the demo.

    Args:
        output_directory: Receives the phrasebook, DATA, MODEL, the test translations and their report.
        force: Replace an earlier demo in `output_directory`.
        settings: Replaces the default training settings.
    """
    with lock_output(output_directory):
        DEMO_FORMAT.check_writable(output_directory, force)
        DEMO_FORMAT.write_manifest(output_directory, {})
        return _run_steps(output_directory, force, settings)


def _run_steps(output_directory: Path, force: bool, settings: TrainSettings | None) -> DemoResult:
    corpus, data, model, output = map(output_directory.joinpath, ("phrasebook", "data", "model", "translations.hi"))

    logger.info("1/4 Preparing a model-written English-Hindi phrasebook.")
    write_phrasebook(corpus)
    prepare(
        PipelineSettings("en", "hi"), corpus / "train", data, valid=corpus / "valid", test=corpus / "test", force=force
    )

    logger.info("2/4 Training.")
    train(data, model, settings or _TRAIN_SETTINGS, force=force)

    logger.info("3/4 Translating.")
    translations = Translator.load(model).translate(read_lines(corpus / "test.en"))
    output.write_text("".join(f"{line}\n" for line in translations), encoding="utf-8")

    logger.info("4/4 Scoring.")
    comparison = compare_systems([output], [corpus / "test.hi"], "hi", ScoreSettings(source=corpus / "test.en"))
    write_report(comparison, output_directory / "scores.html", read_lines(corpus / "train.hi"))
    return DemoResult(comparison)
