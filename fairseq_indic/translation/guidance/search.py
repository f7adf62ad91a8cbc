"""Beam search that rewards each source word's translation once, and penalizes repetition that no source word explains.

A hypothesis's score is its log-probability, plus the rewards of the lexicon's translations that it contains, plus a
reward for each token. The lexicon acts as the word-translation feature of He et al. (2016), with hard coverage.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from fairseq_indic.ragged import compute_row_positions
from fairseq_indic.translation.guidance.coverage import TRIE_NODE
from fairseq_indic.translation.guidance.transformer import DecoderState, NumpyTransformer

_TOKEN_REWARD = 0.25  # relative to the coverage weight; it replaces length normalization
_REPETITION_PENALTY = 1.5  # for a token of specificity 1
_MIN_TRANSLATED_COVERAGE = 0.4  # the fraction of its maximum from which a word counts as translated
_FUTURE_REWARD_FRACTION = 0.4  # of the uncovered words' rewards: an optimistic estimate of their net gain
_SCORE_MARGIN = 2.0  # by which a hypothesis may trail and still finish, or continue


class GuidedHypothesis(NamedTuple):
    score: float  # with the rewards and penalties
    log_probability: float  # including EOS
    token_ids: list[int]  # without EOS
    attention: np.ndarray  # [target token, source position]


@dataclass(frozen=True)
class SearchConfig:
    """The parameters that the sentences of a batch share."""

    beam_size: int
    coverage_weight: float
    max_length: int
    eos_id: int
    suppressed_ids: list[int]  # generated only for a reward, and so a placeholder at most once
    token_specificities: np.ndarray  # [target id] scales the repetition penalty


@dataclass
class _Beams:
    """The unfinished sentences. An index of -1 into the last axis of `coverage` or `is_matched` reads a sentinel."""

    sentence_indices: np.ndarray  # [sentence]
    nodes: np.ndarray  # [sentence, 1, node] of TRIE_NODE
    max_rewards: np.ndarray  # [sentence, 1, word + 1]
    scores: np.ndarray  # [sentence, beam]
    log_probabilities: np.ndarray  # [sentence, beam]
    coverage: np.ndarray  # [sentence, beam, word + 1]
    is_matched: np.ndarray  # [sentence, beam, node + 1]: whether the hypothesis ends with the node's path
    token_ids: np.ndarray  # [sentence, beam, step], from the decoder's start token
    attention: np.ndarray  # [sentence, beam, step, source position]

    @classmethod
    def from_tries(cls, tries: Sequence[np.ndarray], source_length: int, config: SearchConfig) -> Self:
        shape = len(tries), config.beam_size
        nodes = np.zeros((len(tries), 1, max(1, *map(len, tries))), TRIE_NODE)  # a padding node is its own parent
        nodes["parent"] = np.arange(nodes.shape[2])
        for row, trie in zip(nodes, tries, strict=True):
            row[0, : len(trie)] = trie
        nodes["reward"] *= config.coverage_weight
        max_rewards = np.zeros((len(tries), 1, nodes["word"].max() + 2), np.float32)
        for row, rewards in zip(nodes[:, 0], max_rewards[:, 0], strict=True):
            np.maximum.at(rewards, row["word"], row["reward"])
        scores = np.full(shape, -np.inf, np.float32)
        scores[:, 0] = 0
        is_matched = np.zeros((*shape, nodes.shape[2] + 1), bool)
        is_matched[..., -1] = True
        return cls(
            np.arange(len(tries)),
            nodes,
            max_rewards,
            scores,
            np.zeros(shape, np.float32),
            np.zeros((*shape, max_rewards.shape[2]), np.float32),
            is_matched,
            np.full((*shape, 1), config.eos_id),
            np.zeros((*shape, 0, source_length), np.float32),
        )

    def select_sentences(self, indices: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[indices] for field in fields(self)))

    def compute_node_gains(self) -> np.ndarray:
        """Return the reward that each node would add, [sentence, beam, node], or -inf if it cannot come next."""
        nodes, sentences = self.nodes[:, 0], np.arange(len(self.nodes))[:, None]
        is_translated = self.coverage >= _MIN_TRANSLATED_COVERAGE * self.max_rewards
        is_next = is_translated[sentences, :, nodes["previous_word"]] | (nodes["parent"] >= 0)[..., None]
        is_next &= self.is_matched[sentences, :, nodes["parent"]]  # [sentence, node, beam]
        return np.where(is_next, nodes["reward"][..., None] - self.coverage[sentences, :, nodes["word"]], -np.inf).mT

    def score_tokens(self, log_probabilities: np.ndarray, gains: np.ndarray, config: SearchConfig) -> np.ndarray:
        """Return the score of each hypothesis followed by each token, [sentence, beam, target id]."""
        scores = log_probabilities + (self.scores[..., None] + _TOKEN_REWARD * config.coverage_weight)
        sentences, beams, node_indices = np.nonzero(gains > 0)
        cells = np.ravel_multi_index(
            (sentences, beams, self.nodes["token_id"][sentences, 0, node_indices]), scores.shape
        )
        rewarded_scores = scores.take(cells) + gains[sentences, beams, node_indices]
        generated_ids = self.token_ids[..., 1:]
        penalties = _REPETITION_PENALTY * config.token_specificities[generated_ids]
        np.put_along_axis(scores, generated_ids, np.take_along_axis(scores, generated_ids, 2) - penalties, 2)
        scores[..., config.suppressed_ids] = -np.inf
        np.maximum.at(scores.ravel(), cells, rewarded_scores)  # a token covers one source word at most
        return scores

    def extend(self, parents: np.ndarray, token_ids: np.ndarray, gains: np.ndarray, attention: np.ndarray) -> None:
        """Replace the hypotheses by `parents` followed by `token_ids`, both [sentence, beam], and update coverage."""
        sources = np.arange(len(parents))[:, None], parents
        gains = np.where(self.nodes["token_id"] == token_ids[..., None], gains[sources], -np.inf)
        self.is_matched[..., :-1] = gains > -np.inf
        self.coverage = self.coverage[sources]
        sentences, beams = np.nonzero(gains.max(2) > 0)
        best_nodes = self.nodes[sentences, 0, gains.argmax(2)[sentences, beams]]
        self.coverage[sentences, beams, best_nodes["word"]] = best_nodes["reward"]
        self.token_ids = np.concatenate([self.token_ids[sources], token_ids[..., None]], 2)
        if self.attention.shape[3]:
            self.attention = np.concatenate([self.attention[sources], attention[sources][:, :, None]], 2)


def run_guided_search(
    model: NumpyTransformer,
    state: DecoderState,
    tries: Sequence[np.ndarray],
    config: SearchConfig,
    return_attention: bool = False,
) -> list[list[GuidedHypothesis]]:
    """Search for the translations of a batch.

    Args:
        model: The Transformer.
        state: Its encoding of the sources, which the search consumes.
        tries: For each sentence, the TRIE_NODE rows of its candidate translations.
        config: The search parameters.
        return_attention: If false, the hypotheses' attention is empty.

    Returns:
        For each sentence, at least one hypothesis, best first.
    """
    beams = _Beams.from_tries(tries, state.padding_bias.shape[3] * return_attention, config)
    finished: list[list[GuidedHypothesis]] = [[] for _ in tries]
    best_scores, beam_size = np.full(len(tries), -np.inf), config.beam_size
    for step in range(config.max_length + 1):
        logits, attention = model.decode_step(beams.token_ids[..., -1], step, state)
        log_probabilities, gains = _apply_log_softmax(logits), beams.compute_node_gains()
        scores = beams.score_tokens(log_probabilities, gains, config)
        eos_scores = scores[..., config.eos_id].copy()
        scores[..., config.eos_id] = -np.inf
        rows, (parents, next_ids) = np.arange(len(scores))[:, None], _select_top_candidates(scores)
        beams.scores = scores[rows, parents, next_ids]

        min_scores = beams.scores.min(1, keepdims=True) - _SCORE_MARGIN if step < config.max_length else -np.inf
        for row, beam in np.argwhere((eos_scores > min_scores) & (step > 0)).tolist():
            index, score = beams.sentence_indices[row], float(eos_scores[row, beam])
            log_probability = float(beams.log_probabilities[row, beam] + log_probabilities[row, beam, config.eos_id])
            token_ids = beams.token_ids[row, beam, 1:].tolist()
            finished[index].append(GuidedHypothesis(score, log_probability, token_ids, beams.attention[row, beam]))
            best_scores[index] = max(best_scores[index], score)

        beams.log_probabilities = beams.log_probabilities[rows, parents] + log_probabilities[rows, parents, next_ids]
        beams.extend(parents, next_ids, gains, attention)
        future_rewards = _FUTURE_REWARD_FRACTION * (beams.max_rewards - beams.coverage).sum(2, np.float64)
        is_open = (beams.scores + future_rewards).max(1) + _SCORE_MARGIN > best_scores[beams.sentence_indices]
        if not is_open.any():
            break
        state.reorder(np.flatnonzero(is_open), (rows * beam_size + parents)[is_open].ravel())
        if not is_open.all():
            beams = beams.select_sentences(is_open)
    return [sorted(hypotheses, key=lambda hypothesis: -hypothesis.score) for hypotheses in finished]


def _apply_log_softmax(logits: np.ndarray) -> np.ndarray:
    """Normalize `logits` along the last axis, in place."""
    logits -= logits.max(-1, keepdims=True)
    logits -= np.log(np.exp(logits).sum(-1, keepdims=True))
    return logits


def _select_top_candidates(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the hypothesis index and the token id of each sentence's best `scores`, both [sentence, beam].

    Each hypothesis's best token is a candidate, so the worst of those is a lower bound that leaves few to sort.
    """
    sentence_count, beam_size, vocab_size = scores.shape
    min_scores = scores.max(2).min(1)
    for row in np.flatnonzero(min_scores == -np.inf):  # the first step has one hypothesis
        min_scores[row] = np.sort(scores[row], None)[-beam_size]
    cells = np.flatnonzero(scores >= min_scores[:, None, None])
    sentences = cells // (beam_size * vocab_size)
    cells = cells[np.lexsort((-scores.take(cells), sentences))][compute_row_positions(sentences) < beam_size]
    return np.divmod(cells.reshape(sentence_count, beam_size) % (beam_size * vocab_size), vocab_size)
