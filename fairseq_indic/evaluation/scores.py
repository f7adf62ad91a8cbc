"""Corpus and sentence scores, with confidence intervals and significance tests by paired bootstrap resampling."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np

from fairseq_indic.corpus.settings import MAX_SENTENCE_CHARACTERS
from fairseq_indic.errors import UserError
from fairseq_indic.evaluation.metrics import Metric, find_metrics
from fairseq_indic.evaluation.ngrams import make_batches
from fairseq_indic.evaluation.settings import DEFAULT_METRICS
from fairseq_indic.evaluation.tokenizer import build_metric_tokenizer

RESAMPLE_COUNT, BOOTSTRAP_SEED = 1000, 12345
SIGNIFICANCE_LEVEL = 0.05
_MAX_SAMPLED_INDICES = 1 << 20  # in memory at once


@dataclass(frozen=True)
class Score:
    """The result of one metric on one system."""

    metric: Metric
    statistics: np.ndarray  # [sentence, statistic]
    signature: str

    @property
    def value(self) -> float:
        """The corpus score."""
        return float(self.metric.compute_value(self.statistics.sum(0)))

    def by_sentence(self) -> np.ndarray:
        """Return the score of each sentence."""
        return (self.metric.compute_sentence_value or self.metric.compute_value)(self.statistics)

    def by_group(self, group_indices: np.ndarray) -> np.ndarray:
        """Return the corpus score of each group. `group_indices` assigns each sentence to a group."""
        sums = [np.bincount(group_indices, column) for column in self.statistics.T]
        return self.metric.compute_value(np.column_stack(sums))

    def __str__(self) -> str:
        return f"{self.signature} = {self.metric.format_value(self.value)}"


class Scorer:
    """Scores any number of systems against the same references.

    Args:
        references: One list of sentences per reference set. An empty string is a missing reference.
        language: The target language.
        tokenize: `indic`, `13a` or `none`. None selects by the script of the references.
    """

    def __init__(self, references: Sequence[Sequence[str]], language: str, tokenize: str | None = None) -> None:
        if any(isinstance(text, str) for text in references):
            raise UserError("references must contain one list of sentences per reference set. Pass [sentences].")
        if len({len(text) for text in references}) > 1:
            sizes = " and ".join(f"{len(text):,}" for text in references)
            raise UserError(f"The reference sets have {sizes} sentences. Each needs one line per sentence.")
        reference_counts = {sum(bool(line.strip()) for line in lines) for lines in zip(*references, strict=True)}
        if not any(reference_counts):
            raise UserError("The references are empty. Provide at least one reference sentence.")
        self.references = references
        self.tokenizer = build_metric_tokenizer(language, tokenize, references[0])
        self._reference_count = "var" if len(reference_counts - {0}) > 1 else max(reference_counts)

    def score(self, hypotheses: Sequence[str], metrics: Iterable[str] = DEFAULT_METRICS) -> dict[str, Score]:
        """Score one system.

        Args:
            hypotheses: One detokenized translation per sentence.
            metrics: Metric names, or `all`.

        Returns:
            The scores by metric name.
        """
        selected_metrics = find_metrics(metrics)
        if len(hypotheses) != len(self.references[0]):
            raise UserError(
                f"There are {len(hypotheses):,} translations and {len(self.references[0]):,} references. "
                "Provide one of each per sentence."
            )
        texts = [hypotheses, *self.references]
        for index, text in enumerate(texts):
            check_sentence_lengths(text, "The references" if index else "The hypotheses")
        if self.tokenizer.name != "none":
            texts = [[normalize("NFC", sentence) for sentence in text] for text in texts]
        batches = make_batches(texts, self.tokenizer)
        statistics = [[metric.compute_statistics(batch) for metric in selected_metrics] for batch in batches]
        return {
            metric.name: Score(
                metric,
                np.concatenate(arrays, dtype=float),
                metric.format_signature(self.tokenizer, self._reference_count),
            )
            for metric, *arrays in zip(selected_metrics, *statistics, strict=True)
        }


def check_sentence_lengths(sentences: Sequence[str], name: str) -> None:
    """Raise UserError for a sentence of the text `name` that is too long to score: some metrics are quadratic."""
    for number, sentence in enumerate(sentences, 1):
        if len(sentence) > MAX_SENTENCE_CHARACTERS:
            raise UserError(
                f"{name}: sentence {number} has {len(sentence):,} characters, and the limit is "
                f"{MAX_SENTENCE_CHARACTERS:,}. Put one sentence on each line."
            )


def corpus_score(
    metric: str,
    hypotheses: Sequence[str],
    references: Sequence[Sequence[str]],
    language: str,
    tokenize: str | None = None,
) -> float:
    """Compute one corpus-level metric, as in `corpus_score("chrf++", translations, [references], "hi")`.

    Args:
        metric: The metric's name.
        hypotheses: One detokenized translation per sentence.
        references: One list of sentences per reference set.
        language: The target language.
        tokenize: `indic`, `13a` or `none`. None selects by the script of the references.
    """
    return next(iter(Scorer(references, language, tokenize).score(hypotheses, [metric]).values())).value


@dataclass(frozen=True)
class BootstrapResult:
    """A 95% confidence interval, and the p-value of the difference from the baseline (None for the baseline)."""

    low: float
    high: float
    p_value: float | None


def run_paired_bootstrap(systems: Sequence[dict[str, Score]]) -> list[dict[str, BootstrapResult]]:
    """Run the paired bootstrap test (Koehn 2004) on the same resamples as sacreBLEU's.

    Args:
        systems: Each system's scores by metric name. The first system is the baseline.
    """
    resampled_values = iter(_resample_scores([score for scores in systems for score in scores.values()]))
    samples = [{name: next(resampled_values) for name in scores} for scores in systems]
    tail_size = RESAMPLE_COUNT // 40

    def compute_result(system_index: int, name: str) -> BootstrapResult:
        low, high = np.sort(samples[system_index][name])[[tail_size, -1 - tail_size]].tolist()
        if system_index == 0:
            return BootstrapResult(low, high, None)
        observed_difference = abs(systems[system_index][name].value - systems[0][name].value)
        differences = np.abs(samples[system_index][name] - samples[0][name])
        # Ties count, so that identical systems have p = 1.
        extreme_count = int((differences - differences.mean() >= observed_difference).sum())
        return BootstrapResult(low, high, (extreme_count + 1) / (RESAMPLE_COUNT + 1))

    return [{name: compute_result(index, name) for name in scores} for index, scores in enumerate(systems)]


def _resample_scores(scores: Sequence[Score]) -> list[np.ndarray]:
    """Evaluate each score on every resample. A resample is a count per sentence, so its sums are a matrix product."""
    sentence_count = len(scores[0].statistics)
    rng = np.random.default_rng(BOOTSTRAP_SEED)
    batch_size = max(_MAX_SAMPLED_INDICES // sentence_count, 1)
    values = []
    for start in range(0, RESAMPLE_COUNT, batch_size):
        resamples = rng.integers(sentence_count, size=(min(batch_size, RESAMPLE_COUNT - start), sentence_count))
        counts = np.array([np.bincount(indices, minlength=sentence_count) for indices in resamples], dtype=float)
        values.append([score.metric.compute_value(counts @ score.statistics) for score in scores])
    return list(np.concatenate(values, axis=1))
