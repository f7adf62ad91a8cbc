"""The HTML report of `score --html`: scores bucketed by length and word frequency, histograms and examples."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_indic.evaluation import formatting
from fairseq_indic.evaluation.charts import BarChart, write_page
from fairseq_indic.evaluation.comparison import Comparison
from fairseq_indic.evaluation.ngrams import BLEU_ORDER, divide_or_zero
from fairseq_indic.evaluation.scores import Score

LENGTH_BUCKET_BOUNDS = (0, 5, 10, 15, 20, 30, 40, 60)
_FREQUENCY_BUCKET_BOUNDS = (0, 1, 2, 5, 10, 100, 1000)
_HISTOGRAM_LABELS = ("0–25", "25–50", "50–75", "75–100")
_MATCH_METRICS = [f"{order}-gram" for order in range(1, BLEU_ORDER + 1)]
_CHART_METRICS = ["bleu", "chrf++", "wer", *_MATCH_METRICS]
_EXAMPLE_COUNT = 20


def write_report(comparison: Comparison, path: Path, training_text: Iterable[str] | None = None) -> None:
    """Write a self-contained HTML report.

    Args:
        comparison: The result of `compare_systems`.
        path: The output path.
        training_text: The sentences in which word frequencies are counted. The default is the references.
    """
    scorer, systems = comparison.scorer, comparison.systems
    missing_metrics = [name for name in _CHART_METRICS if name not in systems[0].scores]
    system_scores = [system.scores | scorer.score(system.sentences, missing_metrics) for system in systems]
    metric_scores = {name: [scores[name] for scores in system_scores] for name in _CHART_METRICS}

    def tokenize(text: str) -> list[str]:
        return scorer.tokenizer.tokenize(text).split()

    references = [tokenize(next(filter(str.strip, lines), "")) for lines in zip(*scorer.references, strict=True)]
    lengths = list(map(len, references))
    labels, bucket_indices = assign_buckets(lengths, LENGTH_BUCKET_BOUNDS)
    length_labels = [f"{label}\n({size:,})" for label, size in zip(labels, np.bincount(bucket_indices), strict=True)]
    word_counts = Counter(chain.from_iterable(references if training_text is None else map(tokenize, training_text)))
    hypotheses = [list(map(tokenize, system.sentences)) for system in systems]
    frequency_labels, f_measures = compute_f_measure_by_frequency(hypotheses, references, word_counts)
    frequency_axis_label = f"Occurrences in the {'references' if training_text is None else 'training text'}"

    def build_length_chart(scores: list[Score]) -> BarChart:
        title, values = (
            f"{scores[0].metric.label} by length",
            [list(score.by_group(bucket_indices)) for score in scores],
        )
        return BarChart(title, "Words in the reference (sentences)", length_labels, values)

    def build_match_chart(name: str) -> BarChart:
        title, values = f"{name} match, % of sentences", list(map(compute_match_histogram, metric_scores[name]))
        return BarChart(title, f"% of {name}s found in a reference", _HISTOGRAM_LABELS, values)

    wer_histograms = [compute_histogram(score.by_sentence()) for score in metric_scores["wer"]]
    sections = {
        "Sentence length and word frequency": [
            build_length_chart(metric_scores["chrf++"]),
            build_length_chart(metric_scores["bleu"]),
            BarChart("Word F-measure by frequency", frequency_axis_label, frequency_labels, f_measures),
        ],
        "Word error rate and n-gram match": [
            BarChart("WER bands, % of sentences", "WER, %", [*_HISTOGRAM_LABELS[:-1], "75+"], wer_histograms),
            *map(build_match_chart, _MATCH_METRICS),
        ],
    }
    write_page(
        path,
        "scores.html",
        title="Translation scores",
        names=[system.name for system in systems],
        comparison=comparison,
        formatting=formatting,
        sections=sections,
        examples=list(_build_examples(comparison, metric_scores["chrf++"], lengths, tokenize)),
    )


def assign_buckets(values: Sequence[int], lower_bounds: Sequence[int]) -> tuple[list[str], np.ndarray]:
    """Bucket `values` by `lower_bounds`. Return the labels of the nonempty buckets, and each value's index in them."""
    labels = [str(low) if high == low + 1 else f"{low}–{high - 1}" for low, high in pairwise(lower_bounds)]
    labels.append(f"{lower_bounds[-1]}+")
    buckets, bucket_indices = np.unique(np.searchsorted(lower_bounds, values, side="right") - 1, return_inverse=True)
    return [labels[bucket] for bucket in buckets], bucket_indices


def compute_histogram(percentages: np.ndarray) -> list[float]:
    """Return the percentage of `percentages` in each of the bins [0, 25), [25, 50), [50, 75) and [75, inf)."""
    bins = np.minimum(percentages // 25, 3).astype(int)
    return list(100 * divide_or_zero(np.bincount(bins, minlength=4), np.array(len(bins))))


def compute_match_histogram(score: Score) -> list[float]:
    """Return the histogram of an n-gram match `score`, over the hypotheses that have at least n words."""
    return compute_histogram(score.by_sentence()[score.statistics[:, 1] > 0])


def compute_f_measure_by_frequency(
    systems: Sequence[Sequence[list[str]]], references: Sequence[list[str]], word_counts: Mapping[str, int]
) -> tuple[list[str], list[list[float]]]:
    """Compute the word F-measure per frequency bucket.

    Args:
        systems: Each system's tokenized hypotheses.
        references: The tokenized references.
        word_counts: The frequency of each word.

    Returns:
        The labels of the buckets that contain reference words, and the F-measures as [system][bucket].
    """
    reference_counts = Counter(chain.from_iterable(references))
    system_counts = [Counter(chain.from_iterable(hypotheses)) for hypotheses in systems]
    vocabulary = list(set(reference_counts).union(*system_counts))
    labels, bucket_indices = assign_buckets([word_counts.get(word, 0) for word in vocabulary], _FREQUENCY_BUCKET_BOUNDS)

    def sum_by_bucket(counts: Counter[str]) -> np.ndarray:
        return np.bincount(bucket_indices, [counts[word] for word in vocabulary])

    reference_totals = sum_by_bucket(reference_counts)
    f_measures = []
    for hypotheses, hypothesis_counts in zip(systems, system_counts, strict=True):
        matches = Counter[str]()
        for hypothesis, reference in zip(hypotheses, references, strict=True):
            matches.update(Counter(hypothesis) & Counter(reference))
        ratios = divide_or_zero(sum_by_bucket(matches), reference_totals + sum_by_bucket(hypothesis_counts))
        f_measures.append(list(200 * ratios[reference_totals > 0]))
    return [label for label, total in zip(labels, reference_totals, strict=True) if total], f_measures


def select_example_sentences(scores: Sequence[Score], lengths: Sequence[int], max_count: int) -> list[int]:
    """Return the indices of the sentences with the largest score range, or with the lowest scores of a single system.

    Differences are weighted by the square root of `lengths`, because random differences shrink at that rate.
    Without the weights, one-word sentences would fill the list.
    """
    values = np.array([score.by_sentence() for score in scores])
    priorities = (np.ptp(values, axis=0) if len(scores) > 1 else 100 - values[0]) * np.sqrt(lengths)
    return [int(index) for index in np.argsort(-priorities, kind="stable")[:max_count] if priorities[index] > 0]


def _build_examples(
    comparison: Comparison, chrf_scores: list[Score], lengths: list[int], tokenize: Callable[[str], list[str]]
) -> Iterator[dict[str, Any]]:
    sentence_scores = [score.by_sentence() for score in chrf_scores]
    for index in select_example_sentences(chrf_scores, lengths, _EXAMPLE_COUNT):
        references = [text[index] for text in comparison.scorer.references if text[index].strip()]
        vocabulary = set(chain.from_iterable(map(tokenize, references)))
        # Whole words are highlighted, because markup inside a word would break its conjuncts.
        outputs = [
            (
                scores[index],
                [(word, not vocabulary.issuperset(tokenize(word))) for word in system.sentences[index].split()],
            )
            for system, scores in zip(comparison.systems, sentence_scores, strict=True)
        ]
        source = comparison.source[index] if comparison.source else None
        yield {"number": index + 1, "source": source, "references": references, "outputs": outputs}
