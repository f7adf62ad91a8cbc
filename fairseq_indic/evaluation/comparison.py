"""The `score` command: from files to scores, significance tests, human correlation and WMT submissions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fairseq_indic.errors import UserError
from fairseq_indic.evaluation.human_scores import Correlation, HumanScores, compute_correlation, read_human_scores
from fairseq_indic.evaluation.inputs import Text, align_segments, read_content, read_texts
from fairseq_indic.evaluation.metrics import find_metrics
from fairseq_indic.evaluation.scores import BootstrapResult, Score, Scorer, run_paired_bootstrap
from fairseq_indic.evaluation.settings import ScoreSettings
from fairseq_indic.evaluation.wmt import format_submission, is_wmt_format
from fairseq_indic.io.atomic import open_output
from fairseq_indic.io.files import read_lines
from fairseq_indic.languages import find_language


@dataclass(frozen=True)
class System:
    """One system's hypotheses and results. Each dictionary is keyed by metric name."""

    name: str
    sentences: list[str]
    scores: dict[str, Score]
    uncertainty: dict[str, BootstrapResult] = field(default_factory=dict)
    correlation: dict[str, Correlation] = field(default_factory=dict)


@dataclass(frozen=True)
class Comparison:
    """The results of several systems on one test set."""

    scorer: Scorer
    systems: list[System]
    source: list[str] | None = None
    sentence_documents: list[str] | None = None  # each sentence's document name

    @cached_property
    def documents(self) -> list[str]:
        """The distinct document names, in order of first occurrence."""
        return list(dict.fromkeys(self.sentence_documents or ()))

    def compute_level_scores(self, score: Score, level: str) -> np.ndarray:
        """Evaluate `score` on each item of `level`: `sentence`, `document` or `system` (one item)."""
        if level == "sentence":
            return score.by_sentence()
        if level == "system":
            return np.array([score.value])
        if not self.sentence_documents:
            raise UserError("Plain text has no documents. Pass --documents, a file with each sentence's document name.")
        document_indices = {name: index for index, name in enumerate(self.documents)}
        return score.by_group(np.array([document_indices[name] for name in self.sentence_documents]))


def compare_systems(
    hypotheses: Sequence[Path], references: Sequence[Path], language: str, settings: ScoreSettings | None = None
) -> Comparison:
    """Score every system, and test each against the first.

    Args:
        hypotheses: Files of translations: plain text, fairseq logs or WMT files.
        references: Files of references, in the same formats.
        language: The target language.
        settings: The metrics, the tokenization and the optional inputs.
    """
    settings = settings or ScoreSettings()
    find_language(language)  # validate both before reading any file
    find_metrics(settings.metrics)
    if not references or not hypotheses:
        raise UserError("Pass at least one file of references, with --ref, and one of translations.")
    encoding = settings.encoding
    reference_texts = [text for path in references for text in read_texts(path, "ref", encoding)]
    system_texts = [text for path in hypotheses for text in read_texts(path, "hyp", encoding)]
    optional_texts = {}
    if settings.source:
        optional_texts["source"] = read_texts(settings.source, "src", encoding)[0]
    if settings.documents:
        # WMT's .docs files have a domain column before the name.
        names = [line.strip().rpartition("\t")[2] for line in read_lines(settings.documents, encoding)]
        optional_texts["documents"] = Text(str(settings.documents), names)

    aligned_texts = iter(align_segments(reference_texts, [*system_texts, *optional_texts.values()]))
    reference_texts = [next(aligned_texts) for _ in reference_texts]
    system_texts = [next(aligned_texts) for _ in system_texts]
    columns = {name: next(aligned_texts).sentences for name in optional_texts}
    documents = columns.get("documents") or [document for document, _ in reference_texts[0].keys or ()] or None
    scorer = Scorer([text.sentences for text in reference_texts], language, settings.tokenize)
    systems = [
        System(text.name, text.sentences, scorer.score(text.sentences, settings.metrics)) for text in system_texts
    ]
    if settings.confidence or len(systems) > 1:
        for system, results in zip(systems, run_paired_bootstrap([system.scores for system in systems]), strict=True):
            system.uncertainty.update(results)
    comparison = Comparison(scorer, systems, columns.get("source"), documents)
    if settings.human:
        names, sentence_count = [system.name for system in systems], len(systems[0].sentences)
        human_scores = read_human_scores(settings.human, names, sentence_count, comparison.documents, encoding)
        _add_correlations(comparison, human_scores)
    return comparison


def _add_correlations(comparison: Comparison, human_scores: HumanScores) -> None:
    """Correlate sentences or documents within each system. The system level has one result, which all systems store."""
    level = human_scores.level
    for name in comparison.systems[0].scores:
        metric_scores = [comparison.compute_level_scores(system.scores[name], level) for system in comparison.systems]
        for index, system in enumerate(comparison.systems):
            pairs = [
                (metric_scores[system_index][item_index], human_score)
                for system_index, item_index, human_score in human_scores.ratings
                if system_index == index or level == "system"
            ]
            system.correlation[name] = compute_correlation(level, pairs)


def write_submission(
    hypothesis: Path, source: Path, out: Path, language: str, system: str | None = None, encoding: str = "utf-8"
) -> None:
    """Write one system's translations as a WMT submission.

    Args:
        hypothesis: The file of translations.
        source: The WMT source file, SGML or XML. The submission has the same format.
        out: The output path.
        language: The target language.
        system: The system name. The default is the stem of `hypothesis`.
        encoding: The encoding of the input files.
    """
    code, source_content = find_language(language).code, read_content(source, encoding)
    if not is_wmt_format(source_content):
        raise UserError(f"{source} is plain text. --submission needs WMT's SGML or XML source file as --source.")
    system_texts = read_texts(hypothesis, "hyp", encoding)
    if len(system_texts) > 1:
        raise UserError(f"{hypothesis} contains {len(system_texts)} systems, but --submission needs exactly one.")
    source_text = read_texts(source, "src", encoding)[0]
    # align_segments drops segments with an empty reference, but a submission needs every segment.
    dummy_reference = replace(source_text, sentences=["-"] * len(source_text.sentences))
    translations = align_segments([dummy_reference], system_texts)[1].sentences
    with open_output(out) as file:
        submission = format_submission(source_content, source, translations, system or hypothesis.stem, code)
        file.write(submission.encode(errors="replace"))
