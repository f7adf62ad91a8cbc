"""Translating a sample of the validation set within a time budget, to check a MODEL's search and fit its confidence."""

import random
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from fairseq_indic.conversion.text_samples import sample_directions
from fairseq_indic.evaluation.scores import Scorer
from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.languages import Direction
from fairseq_indic.translation.engines.base import Engine, Hypothesis
from fairseq_indic.translation.settings import GenerationOptions
from fairseq_indic.translation.translator import Translator
from fairseq_indic.translation.verification.checks import DirectionChecks
from fairseq_indic.translation.verification.confidence import (
    MIN_USABLE_CHRF,
    Calibration,
    Features,
    extract_features,
    save_calibrations,
)

_MAX_SOURCE_BYTES, _MAX_SOURCE_LENGTH = 40_000, 2000
# A Gaussian prior around the default weights. Validation text is in the domain, so it says little about how bad other
# text is: only the intercept may move freely.
_PRIOR_PRECISION, _BIAS_PRECISION = 8.0, 0.05
_NEWTON_STEPS = 25
_MIN_COMPARED_SENTENCES = 100

type SentencePairs = list[tuple[str, str]]


def sample_validation_pairs(corpus: DataDirectory) -> dict[Direction, SentencePairs]:
    """Return a shuffled sample of the validation pairs of each direction that has any."""
    samples = {}
    for direction, sample in sample_directions(corpus, "valid", _MAX_SOURCE_BYTES, synthetic=False).items():
        pairs = [pair for pair in zip(*sample, strict=True) if pair[1] and 0 < len(pair[0]) < _MAX_SOURCE_LENGTH]
        if pairs:
            random.Random(0).shuffle(pairs)
            samples[direction] = pairs
    return samples


def translate_until_deadline(
    engines: Mapping[Direction, Engine],
    samples: Mapping[Direction, SentencePairs],
    options: GenerationOptions,
    deadline: float,
) -> dict[Direction, list[list[Hypothesis]]]:
    """Return the n-best lists of as many leading sources of `samples` as fit before the `time.monotonic` `deadline`."""
    nbest_lists: dict[Direction, list[list[Hypothesis]]] = {direction: [] for direction in samples}
    stop, max_count, start_time = 0, max(map(len, samples.values()), default=0), time.monotonic()
    # Each iteration doubles the decoded sentences, and so the elapsed time. An exhausted budget still gets one second.
    while stop < max_count and 2 * time.monotonic() - start_time < max(deadline, start_time + 1):
        start, stop = stop, max(16, 2 * stop)
        for direction, pairs in samples.items():
            sources = [source for source, _ in pairs[start:stop]]
            nbest_lists[direction] += engines[direction].translate_async(sources, options)()
    return nbest_lists


def is_guidance_beneficial(model_directory: Path, corpus: DataDirectory, deadline: float) -> bool:
    """Return whether the MODEL's lexicon-guided search keeps or raises chrF++ plus BLEU on a validation sample.

    It uses a third of the time until the `time.monotonic` `deadline`. A sample that is too small to tell gives True.
    """
    views, samples = _load_validation_views(model_directory, corpus)
    engines = {direction: views[direction].build_verifying_engine() for direction in samples}
    options = GenerationOptions(confidence=False)
    guided = translate_until_deadline(engines, samples, options, (2 * time.monotonic() + deadline) / 3)
    if sum(map(len, guided.values())) < _MIN_COMPARED_SENTENCES:
        return True
    gain = 0.0
    for direction, nbest_lists in guided.items():
        sources, references = map(list, zip(*samples[direction][: len(nbest_lists)], strict=True))
        plain = engines[direction].translate_async(sources, replace(options, coverage_weight=0))()
        scorer = Scorer([references], direction[1])
        for sign, results in ((1, nbest_lists), (-1, plain)):
            scores = scorer.score([nbest[0].text for nbest in results], ["chrf++", "bleu"])
            gain += sign * sum(score.value for score in scores.values())
    return gain >= 0


def _load_validation_views(
    model_directory: Path, corpus: DataDirectory
) -> tuple[dict[Direction, Translator], dict[Direction, SentencePairs]]:
    """Return the MODEL's translator for each of its directions, and the validation sample of those that have one."""
    translator = Translator.load(model_directory)
    views = {direction: translator.between(*direction) for direction in translator.directions}
    return views, {key: pairs for key, pairs in sample_validation_pairs(corpus).items() if key in views}


def calibrate_model(model_directory: Path, corpus: DataDirectory, deadline: float) -> None:
    """Fit the confidence of the finished MODEL at `model_directory` to the validation set of `corpus`, and store it.

    With few validation pairs, or little time before the `time.monotonic` `deadline`, it stays near the default.
    """
    save_calibrations(model_directory, {})  # the prior is the default, and not an earlier checkpoint's calibration
    views, samples = _load_validation_views(model_directory, corpus)
    engines = {direction: view.build_verifying_engine() for direction, view in views.items()}
    nbest_lists = translate_until_deadline(engines, samples, GenerationOptions(), deadline)
    calibrations = {
        direction: _calibrate_direction(views[direction].checks, pairs, [nbest[0] for nbest in nbest_lists[direction]])
        for direction, pairs in samples.items()
    }
    save_calibrations(model_directory, calibrations)


def _calibrate_direction(checks: DirectionChecks, pairs: SentencePairs, hypotheses: list[Hypothesis]) -> Calibration:
    rows, references = [], []
    for (source, reference), hypothesis in zip(pairs, hypotheses, strict=False):
        warning_count = len(set(hypothesis.warnings) - {"low-confidence"})
        arguments = source.split(), hypothesis.text, hypothesis.token_score, warning_count
        rows.append(extract_features(*arguments, checks.vocabulary, checks.names))
        references.append(reference)
    scores = Scorer([references], checks.target_language).score(
        [hypothesis.text for hypothesis in hypotheses], ["chrf++"]
    )
    labels = scores["chrf++"].by_sentence() >= MIN_USABLE_CHRF
    return Calibration(
        Features(*fit_logistic_regression(np.array(rows), labels, np.array(checks.calibration.weights)).tolist())
    )


def fit_logistic_regression(features: np.ndarray, labels: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return the maximum a posteriori weights for `features` [sentence, feature], whose first column is the bias."""
    precisions, weights = np.array([_BIAS_PRECISION] + [_PRIOR_PRECISION] * (len(prior) - 1)), prior.astype(float)
    for _ in range(_NEWTON_STEPS):
        probabilities = 0.5 + 0.5 * np.tanh(features @ weights / 2)
        gradient = features.T @ (probabilities - labels) + precisions * (weights - prior)
        # Curvature is bounded below, because a full Newton step diverges where the predictions saturate.
        curvatures = np.maximum(probabilities * (1 - probabilities), 0.05)
        weights -= np.linalg.solve((features.T * curvatures) @ features + np.diag(precisions), gradient)
    return weights
