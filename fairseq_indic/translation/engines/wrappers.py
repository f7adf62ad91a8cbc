"""Engines built from other engines: lexicon-weighted word alignment, and pivot translation."""

__lazy_modules__ = ["fairseq_indic.alignment.tokenized_text", "fairseq_indic.lexical.lexicon"]

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import product

from fairseq_indic.alignment.tokenized_text import extract_lexicon_words
from fairseq_indic.errors import UserError
from fairseq_indic.languages import Direction, find_language, format_language_names
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.translation.engines.base import (
    Attention,
    Engine,
    Hypothesis,
    PendingResult,
)
from fairseq_indic.translation.result import LOW_CONFIDENCE, sort_warnings
from fairseq_indic.translation.settings import GenerationOptions

_ATTENTION_SMOOTHING = 0.05  # added to every attention weight, so that the lexicon can override attention
_LEXICON_SMOOTHING = 0.005  # added to every translation probability, so that attention aligns unknown words
_MAX_DIAGONAL_DISTANCE = 60  # words; limits the links of a model without attention
_DEFAULT_PIVOT_N_BEST = 4  # hypotheses from each of the two models
_UNTRANSLATED = Hypothesis("", confidence=0.0, warnings=("low-confidence", "untranslated"))


@dataclass(frozen=True)
class LexiconAlignmentEngine(Engine):
    """Multiplies the attention of `engine` by lexical translation probabilities, and changes nothing else.

    A small model's attention alone is often off by one or two words.
    """

    engine: Engine
    lexicon: Lexicon

    def get_batching_length(self, sentence: str) -> int:
        return self.engine.get_batching_length(sentence)

    def translate_async(self, sentences: list[str], options: GenerationOptions) -> PendingResult:
        pending = self.engine.translate_async(sentences, options)
        if not options.alignments:
            return pending
        return lambda: list(map(self.reweight_attention, sentences, pending()))

    def reweight_attention(self, sentence: str, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        links, counts = self.lexicon.links, self.lexicon.source_counts
        source_keys = [extract_lexicon_words(word) or [word] for word in sentence.split()]

        def compute_probability(source_index: int, target_keys: list[str]) -> float:
            return _LEXICON_SMOOTHING + max(
                1.0 if source == target else links.get(source, {}).get(target, 0) / (counts.get(source, 0) + 1)
                for source in source_keys[source_index]
                for target in target_keys
            )

        reweighted = []
        for hypothesis in hypotheses:
            words = hypothesis.text.split()
            attention = hypothesis.attention or _build_diagonal_prior(len(words), len(source_keys))
            rows = []
            for word, row in zip(words, attention, strict=True):
                keys = extract_lexicon_words(word) or [word]
                row = {i: (weight + _ATTENTION_SMOOTHING) * compute_probability(i, keys) for i, weight in row.items()}
                total = sum(row.values())
                rows.append({index: weight / total for index, weight in row.items()})
            reweighted.append(hypothesis._replace(attention=rows))
        return reweighted


def _build_diagonal_prior(target_length: int, source_length: int) -> Attention:
    rows = []
    for position in range(target_length):
        center = (position + 0.5) * source_length / target_length
        start, end = int(center) - _MAX_DIAGONAL_DISTANCE, int(center) + _MAX_DIAGONAL_DISTANCE
        rows.append({i: 0.1 / (1 + abs(i + 0.5 - center)) for i in range(max(start, 0), min(end, source_length))})
    return rows


@dataclass(frozen=True)
class PivotEngine(Engine):
    """Computes P(target | source) as the sum, over pivot sentences, of the product of the two models' scores."""

    first: Engine
    second: Engine

    def get_batching_length(self, sentence: str) -> int:
        return self.first.get_batching_length(sentence)

    def translate_async(self, sentences: list[str], options: GenerationOptions) -> PendingResult:
        if options.sample:  # one sample from the second model for each sample from the first
            first_options, second_options = options, replace(options, n_best=1)
        else:
            n_best = max(options.n_best, options.beam or _DEFAULT_PIVOT_N_BEST)
            first_options = second_options = replace(options, n_best=n_best, scores=True)
        pending = self.first.translate_async(sentences, first_options)

        def wait_for_results() -> list[list[Hypothesis]]:
            pivot_lists = [[pivot for pivot in pivots if pivot.text.strip()] for pivots in pending()]
            pivot_texts = [pivot.text for pivots in pivot_lists for pivot in pivots]
            target_lists = iter(self.second.translate_async(pivot_texts, second_options)())
            results = []
            for pivots in pivot_lists:
                paths = [_compose_hypotheses(pivot, target) for pivot in pivots for target in next(target_lists)]
                results.append((paths if options.sample else _merge_paths(paths)[: options.n_best]) or [_UNTRANSLATED])
            return results

        return wait_for_results


def find_pivot_languages(
    first: list[Direction], second: list[Direction], pivot: str | None
) -> dict[Direction, list[str]]:
    """Return the possible pivot languages for each direction of two chained models.

    Args:
        first: The directions of the first model.
        second: The directions of the second model.
        pivot: The only pivot language to consider, or None for any.
    """
    required_code = pivot and find_language(pivot).code
    pivots = defaultdict(list)
    for (source, first_target), (second_source, target) in product(first, second):
        if first_target == second_source == (required_code or second_source):
            pivots[source, target].append(second_source)
    if not pivots:
        outputs = format_language_names(target for _, target in first)
        inputs = format_language_names(source for source, _ in second)
        fix = "Set --pivot to a language of both" if pivot else f"Set --via to a model that translates from {outputs}"
        raise UserError(f"The first model translates into {outputs}, but the second translates from {inputs}. {fix}.")
    return pivots


def _compose_hypotheses(pivot: Hypothesis, target: Hypothesis) -> Hypothesis:
    attention: Attention | None = None
    if pivot.attention and target.attention:
        attention = []
        for row in target.attention:
            composed_row: dict[int, float] = defaultdict(float)
            for pivot_index, pivot_weight in row.items():
                for source_index, source_weight in pivot.attention[pivot_index].items():
                    composed_row[source_index] += pivot_weight * source_weight
            attention.append(dict(composed_row))
    confidence, warnings = pivot.confidence * target.confidence, [*pivot.warnings, *target.warnings]
    if confidence < LOW_CONFIDENCE:
        warnings.append("low-confidence")
    return Hypothesis(target.text, pivot.score + target.score, attention, 0.0, confidence, sort_warnings(warnings))


def _merge_paths(paths: list[Hypothesis]) -> list[Hypothesis]:
    """Sum the probabilities of the paths that have the same text, and sort by score."""
    merged: dict[str, Hypothesis] = {}
    for path in sorted(paths, key=lambda path: -path.score):
        if best := merged.get(path.text):
            path = best._replace(score=best.score + math.log1p(math.exp(path.score - best.score)))
        merged[path.text] = path
    return sorted(merged.values(), key=lambda path: -path.score)
