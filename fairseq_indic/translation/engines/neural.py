"""The base class of neural engines: encoding, batching, removal of repetition loops, and word-level attention."""

import math
import re
from abc import abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from itertools import islice
from typing import NamedTuple, Self

from fairseq_indic.formats.model_directory import MAX_POSITIONS, DecodingSettings, ModelManifest
from fairseq_indic.languages import Direction
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.text.sentences import CLOSING_PUNCTUATION, TERMINATORS
from fairseq_indic.translation.engines.base import Attention, Hypothesis, LengthLimitedEngine, PendingResult
from fairseq_indic.translation.settings import GenerationOptions

# A loop has at least three copies. Two are reduplication, which is common in Indian languages.
_LOOP = re.compile(r"(.{1,40}?)\1{2,}", re.DOTALL)
_REPETITION = re.compile(r"(.{1,40}?)\1+", re.DOTALL)
_PUNCTUATION = TERMINATORS + CLOSING_PUNCTUATION + ",;:“‘(،"
_MAX_DIGIT_COPIES = 12  # the zeros of a trillion
_MAX_COPIES_IN_WORD = 3  # as in "www", "III" and "..."


class TokenHypothesis(NamedTuple):
    ids: list[int]  # with the target prefix, without EOS
    score: float
    attention: list[list[float]] | None  # [target token, source token]


type PendingBatch = Callable[[], list[list[TokenHypothesis]]]


class NeuralEngine(LengthLimitedEngine):
    """A subclass implements `decode_batch_async` and sets `max_batch_rows`."""

    max_batch_rows: int  # sentences times the beam size
    worker_count = 1  # batches that are decoded in parallel
    max_pending_batches = 1  # enough to keep the workers busy; more would delay other callers, and Ctrl-C

    def __init__(self, pipeline: TextPipeline, manifest: ModelManifest) -> None:
        super().__init__(min(manifest.max_source_tokens, MAX_POSITIONS - 2))
        self.pipeline = pipeline
        self.is_factored = pipeline.settings.factors != "none"
        self._default_decoding = manifest.decoding
        self.is_imported = pipeline.kind != "native"

    @abstractmethod
    def decode_batch_async(
        self, sources: list[Sequence[int]], decoding: DecodingSettings, options: GenerationOptions
    ) -> PendingBatch:
        """Start decoding a batch, forcing `pipeline.target_prefix_ids`.

        Args:
            sources: Token ids without EOS, longest first. All have the same `get_padded_length`.
            decoding: The model's defaults, overridden by `options`.
            options: The caller's options.
        """

    def get_padded_length(self, token_count: int) -> int:
        """Return the length at which a source of `token_count` is decoded, or 0 for that of the longest in its batch.

        The padded length sets the order of floating-point sums, which int8 rounding then magnifies. If it depends on
        the sentence alone, so does the translation. The default is no padding.
        """
        return token_count

    def select_direction(self, direction: Direction) -> Self:
        view = copy(self)
        view.pipeline = self.pipeline.between(*direction)
        return view

    def get_batching_length(self, sentence: str) -> int:
        return self.get_padded_length(len(self.encode_sentences([sentence])[0]))

    def encode_sentences(self, sentences: list[str]) -> list[list[int]]:
        return self.pipeline.encode_source(self.pipeline.placeholder_strategy.encode(sentences))

    def translate_encoded_async(
        self, sentences: list[str], encoded: Sequence[Sequence[int]], options: GenerationOptions
    ) -> PendingResult:
        decoding = options.override_defaults(self._default_decoding)
        batches = (
            (indices, self.decode_batch_async([encoded[i] for i in indices], decoding, options))
            for indices in self._build_batches(encoded, max(decoding.beam, options.n_best))
        )
        pending_batches = deque(islice(batches, self.max_pending_batches))

        def wait_for_results() -> list[list[Hypothesis]]:
            results = [[Hypothesis("")]] * len(sentences)  # the result for a sentence that encodes to no tokens
            while pending_batches:
                indices, pending = pending_batches.popleft()
                pending_batches.extend(islice(batches, 1))
                for index, nbest in zip(indices, pending(), strict=True):
                    sentence, penalty = sentences[index], decoding.length_penalty
                    results[index] = [self._detokenize_hypothesis(sentence, output, penalty) for output in nbest]
            return results

        return wait_for_results

    def _build_batches(self, encoded: Sequence[Sequence[int]], beam_size: int) -> Iterator[list[int]]:
        """Yield batches of sentences with one padded length or, for an imported model, any. Longest first."""
        buckets, prefix_length = defaultdict(list), len(self.pipeline.source_prefix_ids)
        lengths = list(map(len, encoded))
        for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
            if lengths[index] > prefix_length:
                buckets[self.get_padded_length(lengths[index])].append(index)
        batch_size = max(self.max_batch_rows // beam_size, 1)
        for indices in buckets.values():
            batch_count = math.ceil(len(indices) / batch_size)
            if self.is_imported:
                batch_count = max(batch_count, min(self.worker_count, len(indices)))
            for batch_index in range(batch_count):
                start, stop = (len(indices) * bound // batch_count for bound in (batch_index, batch_index + 1))
                yield indices[start:stop]

    def _detokenize_hypothesis(self, sentence: str, hypothesis: TokenHypothesis, length_penalty: float) -> Hypothesis:
        pipeline, (ids, score, attention) = self.pipeline, hypothesis
        token_score = score * (len(ids) + 1) ** (length_penalty - 1)
        if prefix_length := len(pipeline.target_prefix_ids):
            ids, attention = ids[prefix_length:], attention and attention[prefix_length:]
        if (positions := find_non_repeated_positions(ids, sentence, pipeline.decode_target)) is not None:
            ids = [ids[position] for position in positions]
            attention = attention and [attention[position] for position in positions]
        text = pipeline.placeholder_strategy.decode(pipeline.decode_target(ids))
        word_attention = self._pool_attention(sentence, ids, text, attention) if attention else None
        return Hypothesis(text, score, word_attention, token_score, 1.0, () if positions is None else ("repetition",))

    def _pool_attention(self, sentence: str, ids: list[int], text: str, attention: list[list[float]]) -> Attention:
        """Sum token-level `attention` over the words of `sentence` and `text`, and normalize each row."""
        source_indices = self.pipeline.get_source_word_indices(*self.pipeline.placeholder_strategy.encode([sentence]))
        rows: Attention = [{} for _ in text.split()]
        for target_index, weights in zip(self.pipeline.get_target_word_indices(ids), attention, strict=False):
            if 0 <= target_index < len(rows):
                row = rows[target_index]
                for source_index, weight in zip(source_indices, weights, strict=False):  # omits the weight of EOS
                    if source_index >= 0:
                        row[source_index] = row.get(source_index, 0.0) + weight
        totals = [sum(row.values()) or 1.0 for row in rows]
        return [{i: weight / total for i, weight in row.items()} for row, total in zip(rows, totals, strict=True)]


def find_non_repeated_positions(
    ids: Sequence[int], source: str, decode: Callable[[list[int]], str]
) -> list[int] | None:
    """Detect the repetition loops that neural models generate for out-of-domain input.

    Args:
        ids: The generated token ids.
        source: The source sentence. The translation may repeat a phrase as often as the source does.
        decode: Converts token ids to text.

    Returns:
        The positions in `ids` to keep, or None if there is no loop.
    """
    if len(set(ids)) + 2 > len(ids):
        return None
    id_string = "".join(map(chr, ids))
    removed: set[int] = set()
    for loop in _LOOP.finditer(id_string):
        unit = loop[1]
        doubled_text = decode(list(map(ord, unit * 2)))
        if " " in doubled_text:
            kept_copies = _count_max_repetitions(source)
            max_copies = kept_copies + 1
        else:
            kept_copies = 1
            max_copies = _MAX_DIGIT_COPIES if any(map(str.isdigit, doubled_text)) else _MAX_COPIES_IN_WORD
        if len(loop[0]) > len(unit) * max_copies:
            is_truncated = unit.startswith(id_string[loop.end() :])  # by the length limit, within a copy
            removed.update(range(loop.start() + len(unit) * kept_copies, len(ids) if is_truncated else loop.end()))
    return [position for position in range(len(ids)) if position not in removed] if removed else None


def _count_max_repetitions(sentence: str) -> int:
    word_ids: dict[str, int] = {}
    words = [word.strip(_PUNCTUATION) for word in sentence.lower().split()]
    id_string = "".join(chr(word_ids.setdefault(word, len(word_ids))) for word in words)
    return max((len(match[0]) // len(match[1]) for match in _REPETITION.finditer(id_string)), default=1)
