"""Parity of the stored classifiers with scikit-learn, and normalization of the character models."""

import numpy as np
import pytest

from fairseq_indic.detection.features import NgramKeys, NgramProfiles
from fairseq_indic.detection.model import ScriptModel, compute_majority_vote
from fairseq_indic.detection.training import (
    _UNSEEN_LETTER_PROBABILITY,
    _estimate_character_model,
    convert_to_ensemble,
    fit_classifiers,
)


def test_script_model_saved_arrays_match_scikit_learn(tmp_path):
    pytest.importorskip("sklearn")
    random = np.random.default_rng(0)
    classes = random.integers(4, size=1600)
    points = (random.normal(size=(4, 6))[classes] + random.normal(size=(1600, 6))).astype(np.float32)
    classifiers = fit_classifiers(points[:800], classes[:800])
    profiles = NgramProfiles(np.arange(1, dtype=np.uint32), np.zeros((1, 4), np.int8))
    ScriptModel(tuple("abcd"), profiles, convert_to_ensemble(*classifiers)).save(tmp_path / "model.npz")

    test_points = points[800:]
    scores = ScriptModel.load(tmp_path / "model.npz").ensemble.compute_scores(test_points)
    predictions = [classifier.predict(test_points) for classifier in classifiers]
    assert len(set(map(bytes, predictions))) == 4
    np.testing.assert_array_equal(scores.argmax(axis=2), predictions)
    winners, confidences = compute_majority_vote(scores)
    np.testing.assert_allclose(
        confidences, classifiers[1].predict_proba(test_points)[np.arange(800), winners], atol=1e-5
    )


@pytest.mark.parametrize(
    ("adaboost", "network", "tree", "svm", "winner"),
    [(1, 1, 2, 1, 1), (1, 1, 2, 2, 2), (0, 3, 3, 0, 3), (0, 1, 2, 3, 2), (0, 0, 2, 3, 0)],
)
def test_majority_vote_breaks_ties_with_decision_tree(adaboost, network, tree, svm, winner):
    assert compute_majority_vote(np.eye(4)[[adaboost, network, tree, svm], None])[0].tolist() == [winner]


@pytest.mark.parametrize("max_ngrams", [1000, 12], ids=["unpruned", "pruned"])
def test_character_model_probabilities_sum_to_one(max_ngrams):
    weight = dict(zip(*_estimate_character_model({"a": 9, "ab": 5, "b": 4, "abba": 1}, max_ngrams), strict=True))
    words = [f"{index:b}"[1:].replace("0", "a").replace("1", "b") for index in range(1, 1 << 13)]
    ngrams = NgramKeys.from_words(words)
    by_character = np.vectorize(lambda key: weight.get(key, 0.0))(ngrams.keys).sum(axis=0) + np.log(
        _UNSEEN_LETTER_PROBABILITY
    )
    probabilities = np.exp(np.add.reduceat(by_character, ngrams.word_starts))
    assert probabilities.sum() == pytest.approx(1, abs=0.005)
    assert words[probabilities.argmax()] == "a"


def test_compute_evidence_sums_ngram_weights():
    keys = NgramKeys.from_words(["abc"]).keys  # at " abc "
    key_weights = {keys[0, 1]: [8, 0], keys[1, 1]: [16, 0], keys[2, 3]: [0, 24], keys[4, 4]: [-4, 0]}
    profiles = NgramProfiles(
        np.array(sorted(key_weights)), np.array([key_weights[key] for key in sorted(key_weights)], np.int8)
    )
    assert profiles.compute_evidence(["ABC", "xabc", "x"]).tolist() == [
        [4, 3, 0, 3, 3, 2.5, 3],
        [5, 1, 0, 1, 3, 1, 3],
        [2, 0, 0, 0, 0, 0, 0],
    ]
