import math
import shutil
from pathlib import Path

import numpy as np

from fairseq_indic.conversion.validation import calibrate_model, fit_logistic_regression
from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.translation.translator import Translator
from fairseq_indic.translation.verification.confidence import NEURAL_CALIBRATION

SAMPLES = Path(__file__).parents[1] / "stored" / "samples"


def test_regression_recovers_generating_weights_from_distant_prior():
    rng = np.random.default_rng(0)
    features = np.column_stack([np.ones(20_000), rng.normal(size=(20_000, 2))])
    labels = rng.random(20_000) < 1 / (1 + np.exp(-features @ [0.5, 2, -1]))
    assert np.allclose(fit_logistic_regression(features, labels, np.array([7.0, 0, 3])), [0.5, 2, -1], atol=0.1)


def test_calibration_replaces_default_and_stays_near_it_on_ten_pairs(tmp_path):
    model = shutil.copytree(SAMPLES / "transformer", tmp_path / "model")
    assert Translator.load(model).checks.calibration == NEURAL_CALIBRATION
    calibrate_model(model, DataDirectory.open(SAMPLES / "data"), math.inf)
    weights = Translator.load(model).checks.calibration.weights
    assert weights != NEURAL_CALIBRATION.weights
    assert np.allclose(weights[1:], NEURAL_CALIBRATION.weights[1:], atol=0.5)
