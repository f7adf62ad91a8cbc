"""The model for one script: n-gram profiles and a voting ensemble of four classifiers, stored as NumPy arrays."""

__lazy_modules__ = ["fairseq_indic.detection.kernels"]  # imports numba

from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from fairseq_indic.detection.features import NgramProfiles
from fairseq_indic.detection.kernels import sum_leaves

SHIPPED_MODEL_DIRECTORY = Path(__file__).parent / "resources"
SHARED_SCRIPTS = ("Arab", "Beng", "Deva", "Latn")
# AdaBoost, the network, the tree and the SVM. The tree's extra 0.5 only breaks ties.
_VOTE_WEIGHTS = (1.0, 1.0, 1.5, 1.0)


@dataclass(frozen=True)
class DecisionTrees:
    """Decision trees with their nodes in one table. A leaf is its own child."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray  # [node, 2]: the child for values up to the threshold, and the one for larger values
    value: np.ndarray  # [node, class]

    def compute_scores(self, features: np.ndarray, use_kernels: bool) -> np.ndarray:
        """Return [text, class]: the sum of the leaves that `features` reach."""
        if use_kernels:
            return sum_leaves(features, self.roots, self.feature, self.threshold, self.children, self.value)
        row_starts = np.arange(len(features)) * features.shape[1]
        nodes = np.repeat(self.roots[:, None], len(features), axis=1)  # [tree, text]
        while True:
            above = features.take(row_starts + self.feature.take(nodes)) > self.threshold.take(nodes)
            nodes, parents = self.children.take(2 * nodes + above), nodes
            if np.array_equal(nodes, parents):
                return self.value.take(nodes, axis=0).sum(axis=0)


@dataclass(frozen=True)
class LinearLayer:
    """An affine map."""

    weights: np.ndarray  # [input, output]
    bias: np.ndarray

    def compute_scores(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.weights + self.bias


@dataclass(frozen=True)
class VotingEnsemble:
    """AdaBoost, a multilayer perceptron, a decision tree and a linear SVM."""

    adaboost: DecisionTrees
    hidden: LinearLayer  # the network's two layers
    output: LinearLayer
    tree: DecisionTrees
    svm: LinearLayer

    def compute_scores(self, features: np.ndarray, use_kernels: bool = False) -> np.ndarray:
        """Return [classifier, text, class], in the order AdaBoost, network, tree, SVM."""
        network = self.output.compute_scores(np.maximum(self.hidden.compute_scores(features), 0))
        return np.stack(
            [
                self.adaboost.compute_scores(features, use_kernels),
                network,
                self.tree.compute_scores(features, use_kernels),
                self.svm.compute_scores(features),
            ]
        )


def compute_majority_vote(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the winning classes and their probabilities under the network, from [classifier, text, class] scores."""
    scores = np.ascontiguousarray(scores.transpose(0, 2, 1))  # NumPy is slow to reduce a short last axis
    exponentials = np.exp(scores[1] - scores[1].max(axis=0))
    probabilities = exponentials / exponentials.sum(axis=0)
    text_indices = np.arange(scores.shape[2])
    # A leaf may score all candidate classes 0. The network's probabilities break such ties.
    choices = np.where(scores == scores.max(axis=1, keepdims=True), probabilities, -1).argmax(axis=1)
    votes = np.zeros(scores.shape[1:])
    for classifier_choices, weight in zip(choices, _VOTE_WEIGHTS, strict=True):
        votes[classifier_choices, text_indices] += weight
    winners = votes.argmax(axis=0)
    return winners, probabilities[winners, text_indices]


@dataclass(frozen=True)
class ScriptModel:
    """Distinguishes the languages that share one script."""

    languages: tuple[str, ...]  # the ensemble's classes; `und` represents the script's other languages
    profiles: NgramProfiles
    ensemble: VotingEnsemble

    def save(self, path: Path) -> None:
        """Write a compressed .npz file to `path`. Field names are its keys."""
        components = {"profiles": asdict(self.profiles), **asdict(self.ensemble)}
        arrays = {f"{name}.{key}": array for name, fields in components.items() for key, array in fields.items()}
        np.savez_compressed(path, languages=self.languages, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file written by `save`."""
        with np.load(path, allow_pickle=False) as arrays:

            def read_fields(name: str) -> dict[str, np.ndarray]:
                return {key.partition(".")[2]: arrays[key] for key in arrays if key.startswith(f"{name}.")}

            adaboost, tree = (DecisionTrees(**read_fields(name)) for name in ("adaboost", "tree"))
            hidden, output, svm = (LinearLayer(**read_fields(name)) for name in ("hidden", "output", "svm"))
            ensemble = VotingEnsemble(adaboost, hidden, output, tree, svm)
            return cls(tuple(arrays["languages"].tolist()), NgramProfiles(**read_fields("profiles")), ensemble)


@cache
def load_shipped_model(script: str) -> ScriptModel:
    """Load the packaged model for `script`, one of `SHARED_SCRIPTS`."""
    return ScriptModel.load(SHIPPED_MODEL_DIRECTORY / f"{script}.npz")
