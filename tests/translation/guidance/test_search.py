import numpy as np
import pytest

from fairseq_indic.translation.guidance.coverage import TRIE_NODE
from fairseq_indic.translation.guidance.search import SearchConfig, run_guided_search
from fairseq_indic.translation.guidance.transformer import DecoderState

PLACEHOLDER, EOS, A, B, C, D = 1, 2, 3, 4, 5, 6
VOCAB_SIZE = 7


class BigramModel:
    """The next token's probability depends on the previous token. Unlisted tokens have probability 1e-4."""

    def __init__(self, probabilities):
        table = np.full((VOCAB_SIZE, VOCAB_SIZE), 1e-4, np.float32)
        for (previous, token), probability in probabilities.items():
            table[previous, token] = probability
        self.log_probabilities = np.log(table / table.sum(1, keepdims=True))

    def decode_step(self, token_ids, position, state):
        return self.log_probabilities[token_ids], np.ones((*token_ids.shape, 1), np.float32)


def search(probabilities, *tries, weight=2.0, max_length=6, specificity=1.0):
    """Each trie is a list of (token_id, parent, reward, word, previous_word)."""
    config = SearchConfig(3, weight, max_length, EOS, [0, PLACEHOLDER], np.full(VOCAB_SIZE, specificity, np.float32))
    state = DecoderState(np.zeros((len(tries), 1, 1, 1)), [])
    return run_guided_search(BigramModel(probabilities), state, [np.array(trie, TRIE_NODE) for trie in tries], config)


EARLY_EOS = {(EOS, A): 1, (A, EOS): 0.9, (A, B): 0.1, (B, EOS): 1}


def test_reward_recovers_an_omitted_word_with_the_expected_score():
    [plain, *_], [guided, *_] = search(EARLY_EOS, [], [(B, -1, 1.0, 0, -1)])
    assert (plain.token_ids, guided.token_ids) == ([A], [A, B])
    assert guided.log_probability == pytest.approx(np.log(0.1), abs=0.01)
    assert guided.score == pytest.approx(np.log(0.1) + 2 * 1.0 + 3 * 0.5, abs=0.01)  # three tokens with EOS


def test_reward_does_not_force_a_word_that_the_model_rejects():
    [[best, *_]] = search(EARLY_EOS, [(C, -1, 1.0, 0, -1)])
    assert best.token_ids == [A]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_word_is_rewarded_once_per_source_occurrence(count):
    trie = [(A, -1, 1.0, word, word - 1) for word in range(count)]
    [[best, *_]] = search({(EOS, A): 1, (A, A): 0.5, (A, EOS): 0.5}, trie)
    assert best.token_ids == [A] * count


def test_synonyms_share_one_reward():
    probabilities = {(EOS, A): 1, (A, B): 0.2, (A, EOS): 0.8, (B, EOS): 1}
    synonyms, distinct = ([(A, -1, 1.0, 0, -1), (B, -1, 1.0, word, -1)] for word in (0, 1))
    assert [nbest[0].token_ids for nbest in search(probabilities, synonyms, distinct)] == [[A], [A, B]]


def test_subword_is_rewarded_only_after_its_parent():
    probabilities = {(EOS, A): 0.5, (EOS, B): 0.5} | {(previous, C): 0.2 for previous in (A, B)}
    probabilities |= {(A, EOS): 0.8, (B, EOS): 0.8, (C, EOS): 1}
    [nbest] = search(probabilities, [(B, -1, 0.0, 0, -1), (C, 0, 1.0, 0, -1)])
    scores = {tuple(hypothesis.token_ids): hypothesis.score for hypothesis in nbest}
    assert nbest[0].token_ids == [B, C]
    assert scores[B, C] - scores[A, C] == pytest.approx(2, abs=0.01)


def test_repetition_penalty_ends_a_loop_of_specific_tokens():
    loop = {(EOS, A): 1, (A, A): 0.8, (A, EOS): 0.2}
    assert [search(loop, [], specificity=value)[0][0].token_ids for value in (0, 1)] == [[A] * 6, [A]]


def test_placeholder_is_generated_once_and_only_for_its_source():
    probabilities = {(EOS, PLACEHOLDER): 0.9, (EOS, A): 0.1, (A, EOS): 1}
    probabilities |= {(PLACEHOLDER, PLACEHOLDER): 0.9, (PLACEHOLDER, EOS): 0.1}
    results = search(probabilities, [], [(PLACEHOLDER, -1, 1.0, 0, -1)], specificity=0)
    assert [nbest[0].token_ids for nbest in results] == [[A], [PLACEHOLDER]]
