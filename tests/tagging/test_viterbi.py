from itertools import pairwise, product

import numpy as np
import pytest

from fairseq_indic.ragged import compute_offsets
from fairseq_indic.tagging import viterbi
from fairseq_indic.tagging.viterbi import Candidates, decode_viterbi


def score_path(transitions, candidates, path):
    states = np.array([transitions.boundary] * 2 + list(candidates.states[list(path)]) + [transitions.boundary])
    steps = transitions.score(states[:-2], states[1:-1], np.arange(len(states) - 2), states[2:])
    return steps.sum() + candidates.scores[list(path)].sum()


@pytest.mark.parametrize("seed", range(30))
def test_decode_viterbi_matches_brute_force(train_on_text, monkeypatch, seed):
    monkeypatch.setattr(viterbi, "_BATCH_SIZE", 4)
    rng = np.random.default_rng(seed)
    lines = [" ".join(f"w{rng.integers(3)}/T{tag}" for tag in rng.integers(4, size=5)) for _ in range(50)]
    transitions = train_on_text("\n".join(lines)).transitions
    sizes = rng.integers(1, 4, size=6)
    states = np.concatenate([rng.choice(transitions.boundary, size, replace=False) for size in sizes])
    candidates = Candidates(compute_offsets(sizes)[:-1], sizes, states, rng.normal(0, 0.3, len(states)).astype("f4"))
    offsets = compute_offsets(rng.permutation([0, 1, *rng.integers(7, size=8)]))
    observations = rng.integers(6, size=offsets[-1])

    best = decode_viterbi(transitions, candidates, observations, offsets, beam_threshold=np.inf)
    for start, stop in pairwise(offsets):
        options = [
            candidates.starts[observation] + np.arange(sizes[observation]) for observation in observations[start:stop]
        ]
        scores = {path: score_path(transitions, candidates, path) for path in product(*options)}
        assert scores[tuple(best[start:stop])] == pytest.approx(max(scores.values()), abs=1e-4)


def test_decode_viterbi_recombines_tied_paths(train_on_text):
    tagger = train_on_text("a/X a/X\na/Y a/Y\na/X a/Y\na/Y a/X\n")
    assert len(tagger.tag([["a"] * 200])[0]) == 200


def test_decode_viterbi_uses_second_order_context(train_on_text):
    tagger = train_on_text("a/A m/M x/P\nb/B m/M x/Q\n" * 5)
    assert [words[2].upos for words in tagger.tag([["a", "m", "x"], ["b", "m", "x"]])] == ["P", "Q"]


def test_decode_viterbi_segments_overlong_sentence(english_tagger):
    tagged = english_tagger.tag([[], ["the", "dog", "slept", "."] * 600, [], ["dogs"]])
    assert [[word.upos for word in analyses] for analyses in tagged] == [
        [],
        ["DET", "NOUN", "VERB", "PUNCT"] * 600,
        [],
        ["NOUN"],
    ]


def test_transition_probabilities_sum_to_one(english_tagger):
    transitions = english_tagger.transitions
    all_states = np.arange(transitions.state_count)
    for first, second in np.random.default_rng(0).choice(english_tagger.counts.trigrams[:, :2].ravel(), (100, 2, 1)):
        scores = transitions.score(first, second, np.zeros_like(all_states), all_states)
        assert np.isfinite(scores).all()
        assert np.exp(scores).sum() == pytest.approx(1, abs=1e-4)
