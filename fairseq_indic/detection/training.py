"""Training for language identification: character model estimation, and classifier fitting with scikit-learn."""

__lazy_modules__ = ["sklearn.ensemble", "sklearn.neural_network", "sklearn.svm", "sklearn.tree"]

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from fairseq_indic.detection.features import STEPS_PER_NAT, NgramKeys, NgramProfiles
from fairseq_indic.detection.model import DecisionTrees, LinearLayer, VotingEnsemble

_UNSEEN_LETTER_PROBABILITY = 1e-4  # scores are relative to it
_BACK_OFF_COUNT = 2.0  # 1 in standard Witten-Bell smoothing; more generalizes better to other domains


def estimate_profiles(word_counts: Sequence[Mapping[str, float]], max_ngrams: int) -> NgramProfiles:
    """Estimate one profile of at most `max_ngrams` n-grams from every frequency table in `word_counts`."""
    models = [_estimate_character_model(counts, max_ngrams) for counts in word_counts]
    keys = np.unique(np.concatenate([model_keys for model_keys, _ in models]))
    weights = np.zeros((len(keys), len(models)), np.int8)
    for column, (model_keys, model_weights) in enumerate(models):
        weights[np.searchsorted(keys, model_keys), column] = np.round(model_weights * STEPS_PER_NAT).clip(-127, 127)
    is_used = weights.any(axis=1)
    return NgramProfiles(keys[is_used], weights[is_used])


def _estimate_character_model(word_counts: Mapping[str, float], max_ngrams: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the keys and weights of an interpolated Witten-Bell model.

    An n-gram's weight is what it adds to the log-probability of its last character, plus the cost of backing off
    from it as the context of the next. So the weights of a word's n-grams add up to its log-probability.
    """
    ngrams = NgramKeys.from_words(list(word_counts))
    lengths = np.diff(ngrams.word_starts, append=ngrams.keys.shape[1])
    occurrences = np.append(0, np.repeat(list(word_counts.values()), lengths))
    tables = [np.unique(keys, return_index=True, return_inverse=True) for keys in ngrams.keys]
    counts = [np.bincount(rows, occurrences) * (keys != 0) for keys, _, rows in tables]
    sorted_counts = np.sort(np.concatenate(counts))
    pruning_threshold = sorted_counts[-max_ngrams - 1] if len(sorted_counts) > max_ngrams else 0

    probability = counts[0] / counts[0].sum() + _UNSEEN_LETTER_PROBABILITY
    weights = [np.log(probability / _UNSEEN_LETTER_PROBABILITY)]
    for order in range(1, len(tables)):
        first_positions, shorter_rows = tables[order][1], tables[order - 1][2]
        context, suffix = shorter_rows[first_positions - 1], shorter_rows[first_positions]
        retained = np.where(counts[order] > pruning_threshold, counts[order], 0)
        reserved_mass = np.bincount(
            context, counts[order] - retained + _BACK_OFF_COUNT * (counts[order] > 0), len(probability)
        )
        total = reserved_mass + np.bincount(context, retained, len(probability))
        back_off = np.divide(reserved_mass, total, out=np.ones_like(total), where=total > 0)
        weights[-1] += np.log(back_off)
        backed_off = back_off[context] * probability[suffix]
        probability = backed_off + retained / np.maximum(total[context], 1e-9)
        weights.append(np.log(probability / backed_off))
    all_keys, all_weights = np.concatenate([keys for keys, _, _ in tables]), np.concatenate(weights)
    is_used = (all_keys != 0) & (all_weights != 0)
    return all_keys[is_used], all_weights[is_used]


def fit_classifiers(features: np.ndarray, classes: np.ndarray) -> list[Any]:
    """Fit AdaBoost, a small network, a decision tree and an SVM to `features` and three or more `classes`."""
    classifiers = [
        AdaBoostClassifier(DecisionTreeClassifier(max_depth=3), n_estimators=16, learning_rate=0.5, random_state=0),
        MLPClassifier((24,), alpha=0.01, learning_rate_init=0.005, tol=1e-3, n_iter_no_change=4, random_state=0),
        DecisionTreeClassifier(criterion="entropy", max_depth=9, min_samples_leaf=30, random_state=0),
        LinearSVC(C=0.3, random_state=0),
    ]
    return [classifier.fit(features, classes) for classifier in classifiers]


def convert_to_ensemble(adaboost: Any, network: Any, tree: Any, svm: Any) -> VotingEnsemble:
    """Copy the parameters of the classifiers from `fit_classifiers` into arrays."""
    boosted = [estimator.tree_ for estimator in adaboost.estimators_]
    one_hot = np.eye(len(adaboost.classes_))
    votes = [
        weight * one_hot[member.value[:, 0].argmax(axis=1)]
        for member, weight in zip(boosted, adaboost.estimator_weights_, strict=False)  # boosting may stop early
    ]
    hidden, output = map(LinearLayer, network.coefs_, network.intercepts_)
    single_tree = _convert_trees([tree.tree_], [tree.tree_.value[:, 0]])
    linear = LinearLayer(svm.coef_.T, svm.intercept_)
    return VotingEnsemble(_convert_trees(boosted, votes), hidden, output, single_tree, linear)


def _convert_trees(trees: list[Any], values: list[np.ndarray]) -> DecisionTrees:
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = []
    for root, tree in zip(roots, trees, strict=True):
        local_children = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(local_children < 0, np.arange(tree.node_count)[:, None], local_children))
    features = np.concatenate([tree.feature for tree in trees]).clip(0)
    thresholds = np.concatenate([tree.threshold for tree in trees])
    return DecisionTrees(roots, features, thresholds, np.vstack(children), np.vstack(values).astype(np.float32))
