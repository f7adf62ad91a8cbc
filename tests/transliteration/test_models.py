"""The n-gram model, the letter aligner, the beam search and the frequency table, on synthetic data."""

import random
from itertools import product

import numpy as np
import pytest

from fairseq_indic.ragged import RaggedTokens
from fairseq_indic.transliteration.context import select_spellings
from fairseq_indic.transliteration.frequencies import HashedScores
from fairseq_indic.transliteration.ngrams import BOUNDARY, START_STATE, estimate_ngram_model
from fairseq_indic.transliteration.spelling import Candidate
from fairseq_indic.transliteration.training import train_pair_model


def advance_state(model, symbols):
    state = np.array([START_STATE])
    for symbol in symbols:
        _, state = model.score(state, np.array([symbol]))
    return state


@pytest.mark.parametrize("max_ngrams", [1, 40, 10_000])
def test_ngram_probabilities_sum_to_one_in_every_context(max_ngrams):
    rng = random.Random(0)
    sequences = RaggedTokens.from_sequences([rng.choices([1, 1, 2, 3, 4], k=rng.randint(1, 6)) for _ in range(300)])
    model = estimate_ngram_model(sequences, np.array([rng.choice([0.3, 1, 3]) for _ in range(300)]), 4, max_ngrams)
    assert len(model.arrays["costs"]) < max_ngrams + 15
    for context in product([1, 2, 3, 4], repeat=3):
        log_probabilities, _ = model.score(advance_state(model, context).repeat(5), np.arange(5))
        assert np.exp(log_probabilities).sum() == pytest.approx(1, abs=0.25)  # costs are rounded to 0.25 nats


def test_ngram_model_uses_its_full_order():
    model = estimate_ngram_model(RaggedTokens.from_sequences([[1, 3, 3, 4], [2, 3, 3]]), np.array([50, 50]), 4, 1000)
    for context, expected_symbol in ([1, 3, 3], 4), ([2, 3, 3], BOUNDARY):
        log_probabilities, _ = model.score(advance_state(model, context).repeat(5), np.arange(5))
        assert np.exp(log_probabilities[expected_symbol]) > 0.85


def spell_in_greek(word):
    word = word.replace("th", "θ").replace("x", "κσ").translate(str.maketrans("aotskm", "αοτσκμ"))
    return word[:-1] + "ς" if word.endswith("σ") else word


def test_pair_model_learns_digraphs_expansions_and_final_forms():
    rng = random.Random(0)
    syllables = [consonant + vowel for consonant in ("t", "th", "s", "k", "m", "x") for vowel in "ao"]
    words = sorted({"".join(rng.choices(syllables, k=rng.randint(1, 4))) + rng.choice(["", "s"]) for _ in range(900)})
    rng.shuffle(words)
    model = train_pair_model({(word, spell_in_greek(word)): 1 for word in words[50:]}, 4, 5000).model
    spellings = model.decode(words[:50])
    assert [max(scores, key=scores.get) for scores in spellings] == list(map(spell_in_greek, words[:50]))
    assert spellings == [model.decode([word])[0] for word in words[:50]]
    assert all(model.decode(["hhh", "kkx"])), "unseen letter bigrams must have a spelling"


def test_hashed_scores_return_stored_values_and_zero_for_absent_keys():
    scores = {f"word{index}": index % 20 / 2 - 4 for index in range(200)}
    table = HashedScores.from_scores(scores)
    assert table.get_scores(list(scores)) == list(scores.values())
    assert np.count_nonzero(table.get_scores([f"absent{index}" for index in range(4000)])) < 10
    assert table.get_scores([]) == []


def test_select_spellings_maximizes_word_and_pair_scores():
    candidates = {"a": [Candidate("A1", 0), Candidate("A2", -1)], "b": [Candidate("B1", 0), Candidate("B2", -1)]}
    frequencies = HashedScores.from_scores({"A2": 1.5, "A1 B2": 2, " B2": 3})
    lines = [["a", "a"], ["a", "b"], ["b", "a"], ["a"], []]
    assert select_spellings(lines, candidates, frequencies) == [["A2", "A2"], ["A1", "B2"], ["B2", "A2"], ["A1"], []]
