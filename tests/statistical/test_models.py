import numpy as np
import pytest

from fairseq_indic.ragged import RaggedTokens
from fairseq_indic.statistical.models import BigramModel, PhraseTable


def test_bigram_model_matches_manual_calculation():
    model = BigramModel.learn(RaggedTokens(np.array([0, 1, 0, 1, 0, 0]), np.array([2, 2, 0, 2])), vocab_size=2)
    probabilities = np.exp(model.score_bigrams(np.arange(4)[:, None], np.arange(4)))
    assert probabilities.sum(1) == pytest.approx(1, abs=1e-6)
    # Word 0 is followed by 1 twice, by 0 and by the end. Of 5 bigram types, plus 1 for the unknown id, one ends in 1.
    assert probabilities[0, 1] == pytest.approx((2 - 0.75) / 4 + 0.75 * 3 / 4 * 1 / 6)


def test_phrase_table_matches_manual_calculation():
    phrases = np.array([[7, -1, -1], [7, 8, -1], [7, 8, -1], [7, 8, -1]])
    table = PhraseTable.learn(np.array([0, 0, 0, 1]), np.array([0, 0, 0, 1]), phrases, np.array([5, 1, 2]), 2)
    assert (table.offsets.tolist(), table.phrases.tolist()) == ([0, 2, 3, 3], [[7, 8, -1], [7, -1, -1], [7, 8, -1]])
    assert np.exp(table.inverse_scores) == pytest.approx([1.5 / 4, 0.5 / 2, 0.5 / 4])
    assert np.exp(table.direct_scores) == pytest.approx([1.5 / 5, 0.5 / 5, 0.5 / 1])
    assert np.exp(table.pos_scores[0]) == pytest.approx([2.5 / 4, 1.5 / 4], abs=1e-3)
    assert np.exp(table.null_scores[0]) == pytest.approx(2.1 / 6)
