"""The engine interface: sentences in, n-best lists out. Also time slicing, and the splitting of overlong sentences."""

import heapq
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

from fairseq_indic.languages import Direction
from fairseq_indic.text.sentences import find_split_index
from fairseq_indic.text.spans import PLACEHOLDERS
from fairseq_indic.translation.result import WarningCode
from fairseq_indic.translation.settings import GenerationOptions

PLACEHOLDER_PATTERN = re.compile(f"[{PLACEHOLDERS}]")
_FIRST_SLICE_CHARACTERS = 200

type Attention = list[dict[int, float]]  # for each target word: the weight of each source word index


class Hypothesis(NamedTuple):
    text: str
    score: float = 0.0  # length-normalized log-probability; valid only with `options.scores`
    attention: Attention | None = None  # set only with `options.alignments`, if the model has attention
    token_score: float = 0.0  # mean log-probability of its tokens, whatever the length penalty; valid like `score`
    confidence: float = 1.0
    warnings: tuple[WarningCode, ...] = ()


type PendingResult = Callable[[], list[list[Hypothesis]]]  # blocks, then returns each sentence's n-best list


class TimeSlicer(Protocol):
    """Schedules the slices of one long request, so that other requests can run between them."""

    def get_slice_seconds(self) -> float:
        """Return the target duration of the next slice."""

    def run_slice[T](self, function: Callable[[], T]) -> T:
        """Call `function` when the request is next scheduled, and return its result. Raise to cancel the request."""


class Engine(ABC):
    """Translates sentences in which protected spans are already replaced by placeholders. Thread-safe."""

    @abstractmethod
    def translate_async(self, sentences: list[str], options: GenerationOptions) -> PendingResult:
        """Start translating `sentences`, and return a function that waits for their n-best lists, best first."""

    def select_direction(self, direction: Direction) -> "Engine":
        """Return an engine for `direction` that shares the loaded model. A bilingual engine returns itself."""
        return self

    def get_batching_length(self, sentence: str) -> int:
        """Return the length that sentences must have in common to share a batch, or 0 if any sentences can."""
        return 0

    def with_time_slicing(self, slicer: TimeSlicer) -> "Engine":
        """Return an engine with the same results that does its work in slices scheduled by `slicer`."""
        return _TimeSlicedEngine(self, slicer)


@dataclass
class _TimeSlicedEngine(Engine):
    engine: Engine
    slicer: TimeSlicer
    character_budget: float = _FIRST_SLICE_CHARACTERS  # of the next slice; a request's retries continue with it

    def translate_async(self, sentences: list[str], options: GenerationOptions) -> PendingResult:
        return partial(self._translate_in_slices, sentences, options)

    def _translate_in_slices(self, sentences: list[str], options: GenerationOptions) -> list[list[Hypothesis]]:
        remaining = sorted(range(len(sentences)), key=lambda index: -self.engine.get_batching_length(sentences[index]))
        results: list[list[Hypothesis]] = [[]] * len(sentences)
        while remaining:
            indices, character_count = [], 0
            while remaining and character_count < max(self.character_budget, 1):
                indices.append(remaining.pop())
                character_count += len(sentences[indices[-1]]) + 1
            translate_slice = partial(self._translate_timed, [sentences[index] for index in indices], options)
            nbest_lists, seconds = self.slicer.run_slice(translate_slice)
            for index, hypotheses in zip(indices, nbest_lists, strict=True):
                results[index] = hypotheses
            affordable_characters = character_count * self.slicer.get_slice_seconds() / max(seconds, 1e-6)
            self.character_budget = min(affordable_characters, 2 * max(character_count, self.character_budget))
        return results

    def _translate_timed(
        self, sentences: list[str], options: GenerationOptions
    ) -> tuple[list[list[Hypothesis]], float]:
        start_time = time.perf_counter()
        return self.engine.translate_async(sentences, options)(), time.perf_counter() - start_time


class LengthLimitedEngine(Engine):
    """Splits a sentence of more than `max_source_tokens` at clause boundaries, instead of truncating it."""

    def __init__(self, max_source_tokens: int) -> None:
        self.max_source_tokens = max_source_tokens

    @abstractmethod
    def encode_sentences(self, sentences: list[str]) -> Sequence[Sequence[Any]]:
        """Return the tokens of each sentence."""

    @abstractmethod
    def translate_encoded_async(
        self, sentences: list[str], encoded: Sequence[Sequence[Any]], options: GenerationOptions
    ) -> PendingResult:
        """Like `translate_async`, for `sentences` within the length limit and their `encoded` tokens."""

    def translate_async(self, sentences: list[str], options: GenerationOptions) -> PendingResult:
        encoded = self.encode_sentences(sentences)
        if max(map(len, encoded), default=0) <= self.max_source_tokens:
            return self.translate_encoded_async(sentences, encoded, options)
        split_sentences = list(map(self._split_sentence, sentences, encoded))
        texts, encoded = zip(*(part for parts in split_sentences for part in parts), strict=True)
        pending = self.translate_encoded_async(list(texts), encoded, options)

        def wait_for_results() -> list[list[Hypothesis]]:
            results = iter(pending())
            return [
                join_parts([text for text, _ in parts], [next(results) for _ in parts], options)
                for parts in split_sentences
            ]

        return wait_for_results

    def _split_sentence(self, sentence: str, tokens: Sequence[Any]) -> list[tuple[str, Sequence[Any]]]:
        if len(tokens) <= self.max_source_tokens or len(words := sentence.split()) == 1:
            return [(sentence, tokens)]
        index = find_split_index(words)
        halves = [" ".join(words[:index]), " ".join(words[index:])]
        return [part for parts in map(self._split_sentence, halves, self.encode_sentences(halves)) for part in parts]


def join_parts(parts: list[str], nbest_lists: list[list[Hypothesis]], options: GenerationOptions) -> list[Hypothesis]:
    """Return the n-best list of a sentence from those of its consecutive `parts`."""
    if len(parts) == 1:
        return nbest_lists[0]
    joined = []
    for combination in combine_nbest_lists(nbest_lists, options):
        attention: Attention = []
        word_offset = 0
        for part, hypothesis in zip(parts, combination, strict=True):
            rows = hypothesis.attention or []
            attention += [{word_offset + index: weight for index, weight in row.items()} for row in rows]
            word_offset += len(part.split())
        text = " ".join(hypothesis.text for hypothesis in combination if hypothesis.text)
        token_score = sum(hypothesis.token_score for hypothesis in combination) / len(combination)
        warnings = tuple(code for hypothesis in combination for code in hypothesis.warnings)
        if not all(hypothesis.text for hypothesis in combination):
            warnings += ("untranslated",)
        joined.append(Hypothesis(text, compute_mean_score(combination), attention or None, token_score, 1.0, warnings))
    return joined


def combine_nbest_lists(nbest_lists: list[list[Hypothesis]], options: GenerationOptions) -> list[list[Hypothesis]]:
    """Return the `options.n_best` best combinations of one hypothesis from each list. Samples are combined by rank."""
    if options.sample or options.n_best == 1:
        return [[nbest[rank % len(nbest)] for nbest in nbest_lists] for rank in range(options.n_best)]
    # A partial combination is a linked list, so that the time is linear in the number of sentences.
    beam: list[tuple[float, Any]] = [(0.0, None)]
    for nbest in nbest_lists:
        extended = ((score + hypothesis.score, (hypothesis, node)) for score, node in beam for hypothesis in nbest)
        beam = heapq.nlargest(options.n_best, extended, key=lambda candidate: candidate[0])
    combinations = []
    for _, node in beam:
        combination = []
        while node:
            hypothesis, node = node
            combination.append(hypothesis)
        combinations.append(combination[::-1])
    return combinations


def compute_mean_score(hypotheses: Sequence[Hypothesis]) -> float:
    """Return the mean score of `hypotheses`, or 0 if there are none."""
    return sum(hypothesis.score for hypothesis in hypotheses) / max(len(hypotheses), 1)


def has_all_placeholders(source: str, translation: str) -> bool:
    """Return whether `translation` contains each placeholder of `source` exactly once, and no others."""
    return sorted(PLACEHOLDER_PATTERN.findall(translation)) == sorted(PLACEHOLDER_PATTERN.findall(source))
