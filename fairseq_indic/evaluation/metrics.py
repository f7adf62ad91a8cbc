"""The metrics and their registry, `METRICS`. BLEU, chrF and TER equal sacreBLEU's with its default options.

A metric is two functions. One maps a batch to additive sufficient statistics, [sentence, statistic]. The other maps
summed statistics, [..., statistic], to scores. Any subset or resample of the sentences is therefore scored from a sum.
"""

__lazy_modules__ = ["rapidfuzz.distance", "sacrebleu.metrics.lib_ter", "snowballstemmer"]

import string
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import pairwise

import numpy as np
import snowballstemmer
from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics.lib_ter import translation_edit_rate

from fairseq_indic import __version__
from fairseq_indic.errors import UserError
from fairseq_indic.evaluation.ngrams import BLEU_ORDER, Batch, ParallelTokens, compute_brevity_penalty, divide_or_zero
from fairseq_indic.evaluation.ribes import RIBES_ALPHA, RIBES_BETA, compute_ribes_statistics
from fairseq_indic.evaluation.tokenizer import MetricTokenizer

_CHRF_CHARACTER_ORDER, _CHRF_BETA = 6, 2
_TER_MAX_WORDS = 1000  # sacreBLEU's shift search takes minutes on one longer line
_TER_BEAM_WIDTH = 25  # sacreBLEU's edit distance is exact below this length
_METEOR_ALPHA, _METEOR_BETA, _METEOR_GAMMA = 0.9, 3, 0.5
_SNOWBALL_STEMMERS = {"en": "porter", "hi": "hindi", "ne": "nepali", "ta": "tamil"}


def _compute_ratio(statistics: np.ndarray) -> np.ndarray:
    return divide_or_zero(statistics[..., 0], statistics[..., 1])


def _compute_percentage(statistics: np.ndarray) -> np.ndarray:
    return 100 * _compute_ratio(statistics)


@dataclass(frozen=True)
class Metric:
    """One entry of `METRICS`."""

    name: str  # in --metrics and in JSON
    label: str  # in tables and signatures
    compute_statistics: Callable[[Batch], np.ndarray]
    compute_value: Callable[[np.ndarray], np.ndarray] = _compute_percentage
    signature_fields: str = "case:mixed"
    compute_sentence_value: Callable[[np.ndarray], np.ndarray] | None = None  # if it differs from compute_value
    uses_raw_words: bool = False
    lower_is_better: bool = False
    decimals: int = 2

    def format_signature(self, tokenizer: MetricTokenizer, reference_count: int | str) -> str:
        """Return the sacreBLEU-style signature. `reference_count` is "var" if it differs between sentences."""
        tokenizer_name = "none" if self.uses_raw_words and not tokenizer.applies_to_all_metrics else tokenizer.name
        stemmer = _SNOWBALL_STEMMERS.get(tokenizer.language)
        fields = self.signature_fields.format(meteor_stages=f"exact+stem-{stemmer}" if stemmer else "exact")
        return f"{self.label}|nrefs:{reference_count}|tok:{tokenizer_name}|{fields}|fairseq-indic:{__version__}"

    def format_value(self, value: float) -> str:
        """Round `value` to this metric's number of decimals."""
        return f"{value:.{self.decimals}f}"


# BLEU and word n-gram matches


def _compute_bleu_statistics(batch: Batch) -> np.ndarray:
    """Return the hypothesis length, the closest reference length, and the matches and totals of each order."""
    hypothesis_lengths, reference_lengths = batch.tokens.lengths[0], batch.tokens.lengths[1:]
    distances = np.abs(reference_lengths - hypothesis_lengths + 0.25)  # a tie goes to the shorter reference
    closest_lengths = batch.select_best_reference(reference_lengths, -distances)
    totals = batch.tokens.count_ngrams(BLEU_ORDER)[0]
    return np.column_stack([hypothesis_lengths, closest_lengths, batch.word_matches, totals])


def _compute_bleu(statistics: np.ndarray, effective_order: bool = False) -> np.ndarray:
    """Compute BLEU with exponential smoothing. `effective_order` ignores orders above the hypothesis length."""
    matches, totals = statistics[..., 2 : 2 + BLEU_ORDER], statistics[..., 2 + BLEU_ORDER :]
    smoothed_matches = np.where(matches > 0, matches, 0.5 ** (matches == 0).cumsum(-1))
    log_precisions = np.log(np.where(totals > 0, divide_or_zero(smoothed_matches, totals), 1))
    order_count = (totals > 0).sum(-1)
    brevity_penalty = compute_brevity_penalty(statistics[..., 0], statistics[..., 1])
    bleu = 100 * brevity_penalty * np.exp(divide_or_zero(log_precisions.sum(-1), order_count))
    return np.where(matches.any(-1) & (effective_order | (order_count == BLEU_ORDER)), bleu, 0.0)


def _compute_sentence_bleu_statistics(batch: Batch) -> np.ndarray:
    scores = _compute_bleu(_compute_bleu_statistics(batch), effective_order=True)
    return np.column_stack([scores / 100, batch.has_reference])


def _compute_ngram_match_statistics(batch: Batch, order: int) -> np.ndarray:
    return np.column_stack([batch.word_matches[:, order - 1], batch.tokens.count_ngrams(order)[0, :, -1]])


def _compute_word_match_statistics(batch: Batch, recall: bool) -> np.ndarray:
    """Return the matches in the reference with the best F-measure, and its length (`recall`) or the hypothesis's."""
    matches = batch.tokens.count_matches(1)[..., 0]
    hypothesis_lengths, reference_lengths = batch.tokens.lengths[0], batch.tokens.lengths[1:]
    totals = reference_lengths if recall else np.broadcast_to(hypothesis_lengths, matches.shape)
    scores = divide_or_zero(matches, hypothesis_lengths + reference_lengths)
    return batch.select_best_reference(np.stack([matches, totals], -1), scores)


# chrF


def _compute_chrf_statistics(batch: Batch, word_order: int) -> np.ndarray:
    """Return the hypothesis totals, reference totals and matches of each order, against the best reference."""
    characters = ParallelTokens.from_characters([list(map("".join, text)) for text in batch.raw_words])
    levels = [(characters, _CHRF_CHARACTER_ORDER)]
    if word_order:
        texts = [[" ".join(map(_split_punctuation, words)).split() for words in text] for text in batch.raw_words]
        levels.append((ParallelTokens.from_words(texts), word_order))
    totals = np.concatenate([tokens.count_ngrams(order) for tokens, order in levels], -1)
    matches = np.concatenate([tokens.count_matches(order) for tokens, order in levels], -1)
    statistics = np.concatenate([totals[0] * (totals[1:] > 0), totals[1:], matches], -1)
    return batch.select_best_reference(statistics, _compute_chrf(statistics))


def _compute_chrf(statistics: np.ndarray) -> np.ndarray:
    hypothesis_totals, reference_totals, matches = np.split(statistics, 3, axis=-1)
    order_count = ((hypothesis_totals > 0) & (reference_totals > 0)).sum(-1)
    # cumsum adds from left to right, as sacreBLEU does, so that rounding breaks ties between references identically.
    precision = divide_or_zero(divide_or_zero(matches, hypothesis_totals).cumsum(-1)[..., -1], order_count)
    recall = divide_or_zero(divide_or_zero(matches, reference_totals).cumsum(-1)[..., -1], order_count)
    return 100 * divide_or_zero((1 + _CHRF_BETA**2) * precision * recall, _CHRF_BETA**2 * precision + recall)


@lru_cache(1 << 16)
def _split_punctuation(word: str) -> str:
    """Separate one punctuation character from `word`, as chrF++ does: the last character, or else the first."""
    if word[-1] in string.punctuation:
        return f"{word[:-1]} {word[-1]}"
    return f"{word[0]} {word[1:]}" if word[0] in string.punctuation else word


def _build_chrf_metric(name: str, label: str, word_order: int) -> Metric:
    fields = f"case:mixed|eff:yes|nc:{_CHRF_CHARACTER_ORDER}|nw:{word_order}|space:no"
    compute_statistics = partial(_compute_chrf_statistics, word_order=word_order)
    return Metric(name, label, compute_statistics, _compute_chrf, fields, uses_raw_words=True)


# Word error rate and translation edit rate


def _compute_wer_statistics(batch: Batch) -> np.ndarray:
    """Return the edit count and the reference length, for the reference with the lowest error rate."""
    hypotheses, *references = batch.words
    edit_counts = np.array([list(map(Levenshtein.distance, hypotheses, text)) for text in references])
    statistics = np.stack([edit_counts, batch.tokens.lengths[1:]], -1)
    return batch.select_best_reference(statistics, -_compute_error_rate(statistics))


def _compute_ter_statistics(batch: Batch) -> np.ndarray:
    """Return the minimum edit count over the references, and their mean length."""
    hypotheses, *references = ([[word.lower() for word in words] for words in text] for text in batch.raw_words)
    edit_counts = np.array([list(map(_count_ter_edits, hypotheses, text)) for text in references])
    mean_lengths = np.array([list(map(len, text)) for text in references]).sum(0) / batch.reference_mask.sum(0)
    return np.column_stack([batch.select_best_reference(edit_counts, -edit_counts), mean_lengths])


def _compute_error_rate(statistics: np.ndarray) -> np.ndarray:
    edit_count, length = statistics[..., 0], statistics[..., 1]
    return 100 * np.where(length > 0, divide_or_zero(edit_count, length), edit_count > 0)


def _count_ter_edits(hypothesis: list[str], reference: list[str]) -> int:
    max_length = max(len(hypothesis), len(reference))
    if max_length > _TER_MAX_WORDS:
        raise UserError(
            f"TER supports lines of up to {_TER_MAX_WORDS:,} words, but one has {max_length:,}. "
            "Put one sentence on each line, or remove ter from --metrics."
        )
    # No shift removes the edits of unmatched words. If those are the only edits, the shift search can be skipped.
    lower_bound = max_length - (Counter(hypothesis) & Counter(reference)).total()
    if max_length < _TER_BEAM_WIDTH and Levenshtein.distance(hypothesis, reference) == lower_bound:
        return lower_bound
    return int(translation_edit_rate(hypothesis, reference)[0])


# METEOR (Lavie and Agarwal 2007) with NLTK's parameters and alignment: exact matches, then stems. No synonyms.


def _compute_meteor_statistics(batch: Batch) -> np.ndarray:
    """Return each sentence's score against its best reference, and whether it has a reference."""
    compute_meteor = partial(_compute_sentence_meteor, stages=_build_meteor_stages(batch.tokenizer.language))
    hypotheses, *references = batch.words
    scores = [list(map(compute_meteor, hypotheses, text)) for text in references]
    return np.column_stack([np.max(scores, axis=0), batch.has_reference])


@cache
def _build_meteor_stages(language: str) -> list[Callable[[str], str]]:
    """Return the function that maps a word to its matching key, for each stage."""
    if language not in _SNOWBALL_STEMMERS:
        return [str.lower]
    stem_word = snowballstemmer.stemmer(_SNOWBALL_STEMMERS[language]).stemWord
    return [str.lower, lru_cache(1 << 16)(lambda word: stem_word(word.lower()))]


def _compute_sentence_meteor(hypothesis: list[str], reference: list[str], stages: list[Callable[[str], str]]) -> float:
    alignment: dict[int, int] = {}  # hypothesis position -> reference position
    for get_key in stages:
        unaligned_positions = defaultdict(list)
        aligned_positions = set(alignment.values())
        for position, word in enumerate(reference):
            if position not in aligned_positions:
                unaligned_positions[get_key(word)].append(position)
        for position in reversed(range(len(hypothesis))):
            if position not in alignment and (candidates := unaligned_positions.get(get_key(hypothesis[position]))):
                alignment[position] = candidates.pop()
    if not alignment:
        return 0.0
    chunk_count = 1 + sum(next_link != (i + 1, j + 1) for (i, j), next_link in pairwise(sorted(alignment.items())))
    f_mean = len(alignment) / (_METEOR_ALPHA * len(reference) + (1 - _METEOR_ALPHA) * len(hypothesis))
    return f_mean * (1 - _METEOR_GAMMA * (chunk_count / len(alignment)) ** _METEOR_BETA)


METRICS = {
    metric.name: metric
    for metric in (
        Metric(
            "bleu",
            "BLEU",
            _compute_bleu_statistics,
            _compute_bleu,
            "case:mixed|eff:no|smooth:exp",
            compute_sentence_value=partial(_compute_bleu, effective_order=True),
        ),
        _build_chrf_metric("chrf++", "chrF++", word_order=2),
        _build_chrf_metric("chrf", "chrF", word_order=0),
        Metric(
            "ter",
            "TER",
            _compute_ter_statistics,
            _compute_error_rate,
            "case:lc|norm:no|punct:yes",
            uses_raw_words=True,
            lower_is_better=True,
        ),
        Metric(
            "ribes",
            "RIBES",
            compute_ribes_statistics,
            _compute_ratio,
            f"case:mixed|alpha:{RIBES_ALPHA}|beta:{RIBES_BETA}",
            decimals=4,
        ),
        Metric("meteor", "METEOR", _compute_meteor_statistics, signature_fields="case:lc|stages:{meteor_stages}"),
        Metric("wer", "WER", _compute_wer_statistics, _compute_error_rate, lower_is_better=True),
        *(
            Metric(f"{order}-gram", f"{order}-gram match", partial(_compute_ngram_match_statistics, order=order))
            for order in range(1, BLEU_ORDER + 1)
        ),
        Metric(
            "sentence-bleu",
            "Mean sentence BLEU",
            _compute_sentence_bleu_statistics,
            signature_fields="case:mixed|eff:yes|smooth:exp",
        ),
        Metric("precision", "Word precision", partial(_compute_word_match_statistics, recall=False)),
        Metric("recall", "Word recall", partial(_compute_word_match_statistics, recall=True)),
    )
}


def find_metrics(names: Iterable[str]) -> list[Metric]:
    """Look up case-insensitive `names` in `METRICS`, without duplicates. `all` selects every metric."""
    metrics: dict[str, Metric] = {}
    for name in (name.strip().lower() for name in names):
        if name != "all" and name not in METRICS:
            raise UserError(f"{name!r} is not a metric. Choose from {', '.join(METRICS)}, or all.")
        metrics |= METRICS if name == "all" else {name: METRICS[name]}
    return list(metrics.values())
