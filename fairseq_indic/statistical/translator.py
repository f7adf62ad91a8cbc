"""The Bayes decoder: beam search over words and their order, with P(t | s, pos) ∝ P(s | t) P(pos | t) P(t | t')."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np

from fairseq_indic.alignment.tokenized_text import predict_pos_ids
from fairseq_indic.errors import UserError
from fairseq_indic.formats.manifest import DirectoryFormat
from fairseq_indic.ragged import RaggedTokens, expand_ranges, index_words
from fairseq_indic.statistical.models import (
    MAX_PHRASE_LENGTH,
    BigramModel,
    DistortionModel,
    PhraseTable,
    compute_distortion_tags,
)
from fairseq_indic.statistical.tokenization import Detokenizer, Fragment, SourceToken, join_fragments, tokenize_source
from fairseq_indic.tagging.tagger import Tagger
from fairseq_indic.text.normalization import normalize_lines
from fairseq_indic.text.spans import PLACEHOLDERS

BAYES_FORMAT = DirectoryFormat("statistical model", "bayes.json", 1, "fairseq-indic train --preset bayes")
BAYES_DIRECTORY = "bayes"  # in MODEL
DEFAULT_BEAM_SIZE = 12  # costs little more than a beam of 1, and a wider one gains almost nothing
MAX_SEARCH_TOKENS = 200  # time and memory are quadratic in the length, so longer sentences are split
_COPY_PENALTY = -50.0  # for copying a known word whose only translation is NULL

# The stored name of each component model's .npz file, and of each field whose stored key is not its name.
_MODEL_FILES = {"transfer": PhraseTable, "language_model": BigramModel, "word_order": DistortionModel}
_STORED_KEYS = {
    "phrases": "units",
    "inverse_scores": "source_given_unit",
    "direct_scores": "unit_given_source",
    "pos_scores": "pos_given_unit",
    "null_scores": "dropped",
    "bigrams": "seen",
    "backoff_weights": "left_over",
    "left_attaching_ids": "touch_previous",
    "right_attaching_ids": "touch_next",
    "capitalizes_sentences": "capitalised",
    "phrase_reward": "unit_reward",
}


@dataclass(frozen=True)
class FeatureWeights:
    """The log-linear weights. Without the rewards, the most probable translation would be very short."""

    inverse_scores: float = 0.5
    direct_scores: float = 1.0
    pos_scores: float = 0.1
    language_model: float = 0.75
    position: float = 0.5
    jump: float = 0.4
    word_reward: float = 3.0  # per target word
    phrase_reward: float = 6.0  # per translated source word; training tunes it on the validation pairs

    @property
    def max_reward(self) -> float:
        """The maximum per source word. Subtracting it makes a score negative, like a log-probability."""
        return max(0, self.phrase_reward + MAX_PHRASE_LENGTH * self.word_reward)


@dataclass(frozen=True)
class Lattice:
    """A sentence's translation options. A path has one or more in any order, at most one per source position."""

    positions: np.ndarray  # [option] source positions, ascending
    transitions: np.ndarray  # [option, next option], plus a last row for the sentence start and a column for its end
    option_scores: np.ndarray  # [target rank, option]
    null_scores: np.ndarray  # [source position] for leaving it untranslated, or -inf if that is not allowed
    future_scores: np.ndarray  # [source position] the future cost estimate, so that easy words are not all put first


def run_beam_search(lattice: Lattice, beam_size: int) -> Iterator[tuple[list[int], float]]:
    """Yield the paths through `lattice` as lists of options, with their scores, best first."""
    positions, transitions = lattice.positions, lattice.transitions[:, :-1]
    length, option_count = len(lattice.null_scores), len(positions)
    option_scores = lattice.option_scores - lattice.future_scores[positions]
    position_masks = np.where(np.arange(length)[:, None] == positions, -np.inf, 0)
    position_bits = [1 << position for position in positions.tolist()]

    # Scores are relative to the future scores. `masks` is -inf for the options of positions that are covered.
    scores, last_options, masks, coverages = np.zeros(1), np.array([option_count]), np.zeros((1, option_count)), [0]
    backpointers, hypotheses = [], []
    first_options = positions.searchsorted(np.arange(length))
    for rank in range(length):
        candidates = (scores[:, None] + transitions[last_options] + option_scores[rank] + masks).ravel()
        top_k = min(3 * beam_size, len(candidates))
        best = candidates.argpartition(-top_k)[-top_k:]
        best = best[np.argsort(-candidates[best], kind="stable")]
        states: dict[tuple[int, int], int] = {}  # recombination: the best candidate for each (coverage, last option)
        for candidate in best[candidates[best] > -np.inf].tolist():
            parent, option = divmod(candidate, option_count)
            states.setdefault((coverages[parent] | position_bits[option], option), candidate)
            if len(states) == beam_size:
                break
        beam = np.fromiter(states.values(), np.int64)
        parents, last_options = np.divmod(beam, option_count)
        scores, masks = candidates[beam], masks[parents] + position_masks[positions[last_options]]
        coverages = [coverage for coverage, _ in states]
        backpointers.append((parents.tolist(), last_options.tolist()))
        hypotheses.append((scores, last_options, masks[:, first_options]))

    scores, last_options, masks = map(np.concatenate, zip(*hypotheses, strict=True))
    completion_scores = np.where(masks == 0, lattice.null_scores, lattice.future_scores).sum(1)
    totals = scores + lattice.transitions[last_options, -1] + completion_scores
    locations = [(rank, index) for rank, (_, options) in enumerate(backpointers) for index in range(len(options))]
    for hypothesis in np.argsort(-totals, kind="stable")[: np.count_nonzero(totals > -np.inf)].tolist():
        rank, index = locations[hypothesis]
        path = []
        for parent_indices, options in backpointers[rank::-1]:
            path.append(options[index])
            index = parent_indices[index]
        yield path[::-1], float(totals[hypothesis])


@dataclass(frozen=True)
class BayesTranslator:
    source_words: list[str]  # in descending order of frequency
    has_final_punctuation: bool  # whether most training sources end in punctuation
    detokenizer: Detokenizer
    tagger: Tagger | None
    weights: FeatureWeights
    phrase_table: PhraseTable
    language_model: BigramModel
    distortion_model: DistortionModel

    def translate(
        self, sentences: Sequence[str], beam_size: int = DEFAULT_BEAM_SIZE, n_best: int = 1
    ) -> list[list[tuple[str, float]]]:
        """Translate raw sentences.

        Args:
            sentences: The source sentences.
            beam_size: The number of hypotheses kept at each step. It is raised to `n_best` if smaller.
            n_best: The maximum number of distinct translations per sentence.

        Returns:
            For each sentence, its translations and their weighted log-probabilities per source token, best first.
        """
        lines = normalize_lines(sentences)
        tokenized = [tokenize_source(line, self._word_ids, self.has_final_punctuation) for line in lines]
        words, ids, offsets = index_words([[token.text for token in tokens] for tokens, _ in tokenized])
        source = RaggedTokens.from_offsets(ids, offsets)
        pos = predict_pos_ids(self.tagger, words, source) if self.tagger else np.zeros_like(ids)
        return [
            self._decode(tokens, terminator, pos[start : start + len(tokens)], max(beam_size, n_best), n_best)
            for (tokens, terminator), start in zip(tokenized, offsets.tolist(), strict=False)
        ]

    @cached_property
    def _word_ids(self) -> dict[str, int]:
        """The words that have a translation, and frequent words that never had one, such as articles."""
        is_known = (np.diff(self.phrase_table.offsets) > 0) | (self.phrase_table.null_scores > np.log(0.95))
        words = self.source_words
        return {words[index]: index for index in is_known.nonzero()[0].tolist() if words[index][0] not in PLACEHOLDERS}

    def _decode(
        self, tokens: list[SourceToken], terminator: str, pos: np.ndarray, beam_size: int, n_best: int
    ) -> list[tuple[str, float]]:
        if not tokens:
            return [("", 0.0)]
        if len(tokens) > MAX_SEARCH_TOKENS:
            middle = len(tokens) // 2
            head, head_score = self._decode(tokens[:middle], "", pos[:middle], beam_size, 1)[0]
            tails = self._decode(tokens[middle:], terminator, pos[middle:], beam_size, n_best)
            return [(f"{head} {tail}", (head_score + score) / 2) for tail, score in tails]
        lattice, phrases = self._build_lattice(tokens, pos)
        translations: dict[str, float] = {}
        for path, score in islice(run_beam_search(lattice, beam_size), 20 * n_best):
            fragments = [self._detokenize(tokens[lattice.positions[option]], phrases[option]) for option in path]
            text = join_fragments(fragments) + terminator
            if self.detokenizer.capitalizes_sentences and phrases[path[0], 0] != self.language_model.unknown_id:
                text = _capitalize(text, len(fragments[0][1]))
            translations.setdefault(text, score / len(tokens) - self.weights.max_reward)
            if len(translations) == n_best:
                break
        return list(translations.items())

    def _detokenize(self, token: SourceToken, phrase: np.ndarray) -> Fragment:
        ids = phrase.tolist()
        is_copied = ids[0] == self.language_model.unknown_id
        left, text, right = (False, token.text, False) if is_copied else self.detokenizer.detokenize_phrase(ids)
        return left and not token.prefix, token.prefix + text + token.suffix, right and not token.suffix

    def _build_lattice(self, tokens: list[SourceToken], pos: np.ndarray) -> tuple[Lattice, np.ndarray]:
        """Return the lattice, and each option's target ids as [option, MAX_PHRASE_LENGTH]."""
        table, model, weights = self.phrase_table, self.language_model, self.weights
        words = np.array([token.word_id for token in tokens])
        is_known = words >= 0
        option_counts = (table.offsets[words + 1] - table.offsets[words]) * is_known
        positions, entries = expand_ranges(table.offsets[words] * (option_counts > 0), np.maximum(option_counts, 1))
        is_translated = option_counts[positions] > 0  # the other options copy their token
        copy_phrase = [model.unknown_id] + [-1] * (MAX_PHRASE_LENGTH - 1)
        phrases = np.where(is_translated[:, None], table.phrases[entries], copy_phrase)
        sizes = (phrases >= 0).sum(1)
        scores = np.where(is_known[positions] & ~is_translated, _COPY_PENALTY, 0) + is_translated * (
            weights.inverse_scores * table.inverse_scores[entries]
            + weights.direct_scores * table.direct_scores[entries]
            + weights.pos_scores * table.pos_scores[entries, pos[positions]].astype(np.float32)
        )
        internal_scores = (model.score_bigrams(phrases[:, :-1], phrases[:, 1:]) * (phrases[:, 1:] >= 0)).sum(1)
        scores = scores + weights.language_model * internal_scores + weights.word_reward * sizes + weights.phrase_reward

        first_words = np.append(phrases[:, 0], model.boundary_id)
        last_words = np.append(phrases[np.arange(len(phrases)), sizes - 1], model.boundary_id)
        transitions = weights.language_model * model.score_bigrams(last_words[:, None], first_words)
        tags = compute_distortion_tags(words, pos)
        transitions[:-1, :-1] += weights.jump * self.distortion_model.score_jumps(tags)[positions[:, None], positions]
        is_optional = is_known & np.array([not (token.prefix or token.suffix) for token in tokens])
        null_scores = np.where(is_optional, table.null_scores[words], -np.inf)
        position_scores = self.distortion_model.score_positions(tags, max(1, len(tokens) - np.exp(null_scores).sum()))
        option_scores = scores + weights.position * position_scores[:, positions]

        valid_transitions = np.where(positions[:, None] == positions, -np.inf, transitions[:-1, :-1])
        upper_bounds = option_scores.max(0) + np.maximum(valid_transitions.max(0), transitions[-1, :-1])
        first_options = positions.searchsorted(np.arange(len(tokens)))
        future_scores = np.maximum(null_scores, np.maximum.reduceat(upper_bounds, first_options))
        return Lattice(positions, transitions, option_scores, null_scores, future_scores), phrases

    def save(self, model_directory: Path) -> None:
        """Write `model_directory/bayes`, replacing any earlier one."""
        with BAYES_FORMAT.create_directory(model_directory / BAYES_DIRECTORY, force=True) as directory:
            models = self.phrase_table, self.language_model, self.distortion_model
            for name, model in zip(_MODEL_FILES, models, strict=True):
                np.savez(directory / f"{name}.npz", **_to_stored_fields(model))
            words = {"source": self.source_words, "target": _to_stored_fields(self.detokenizer)}
            (directory / "words.json").write_text(json.dumps(words, ensure_ascii=False), encoding="utf-8")
            if self.tagger:
                self.tagger.save(directory / "tagger")
            flags = {"tagged": self.tagger is not None, "punctuated": self.has_final_punctuation}
            BAYES_FORMAT.write_manifest(directory, {**flags, "weights": _to_stored_fields(self.weights)})

    @classmethod
    def load(cls, model_directory: Path | str) -> Self:
        """Read `model_directory/bayes`."""
        directory = Path(model_directory) / BAYES_DIRECTORY
        manifest = BAYES_FORMAT.read_manifest(directory)
        path = directory / "words.json"  # the file being read, for the error message
        try:
            words, models = json.loads(path.read_bytes()), []
            for name, model_class in _MODEL_FILES.items():
                with np.load(path := directory / f"{name}.npz") as arrays:
                    models.append(_from_stored_fields(model_class, arrays))
            path = directory
            tagger = Tagger.load(directory / "tagger") if manifest["tagged"] else None
            detokenizer = _from_stored_fields(Detokenizer, words["target"])
            weights = _from_stored_fields(FeatureWeights, manifest["weights"])
            return cls(words["source"], manifest["punctuated"], detokenizer, tagger, weights, *models)
        except (OSError, EOFError, ValueError, LookupError, TypeError, BadZipFile) as error:
            raise UserError(f"{path} is corrupt ({error}). Restore it from a copy, or train it again.") from error


def _to_stored_fields(instance: Any) -> dict[str, Any]:
    return {_STORED_KEYS.get(field.name, field.name): getattr(instance, field.name) for field in fields(instance)}


def _from_stored_fields(dataclass_type: Any, stored: Mapping[str, Any]) -> Any:
    return dataclass_type(*(stored[_STORED_KEYS.get(field.name, field.name)] for field in fields(dataclass_type)))


def _capitalize(text: str, limit: int) -> str:
    """Upper-case the first alphanumeric character of `text`, if its index is below `limit`."""
    index = next((index for index, character in enumerate(text) if character.isalnum()), 0)
    return text[:index] + text[index].upper() + text[index + 1 :] if index < limit else text
