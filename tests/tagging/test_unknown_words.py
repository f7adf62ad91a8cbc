import numpy as np
import pytest

from fairseq_indic.tagging.unknown_words import AffixModel, SuffixIndex, encode_suffixes


def test_affix_model_matches_manual_calculation():
    model = AffixModel(encode_suffixes(["xab", "ycb", "zzz", "www"]), np.array([[1, 0], [1, 0], [0, 1], [0, 1]], "f4"))
    probability_b = (2 + 4 * 0.5) / (2 + 4)
    probability_ab = (1 + 4 * probability_b) / (1 + 4)
    assert model.predict(encode_suffixes(["qab", "q", "qqb"]))[:, 0] == pytest.approx(
        [probability_ab, 0.5, probability_b]
    )


def test_suffix_index_ranks_by_suffix_length_then_edit_distance():
    words = ["stalker", "barked", "milked", "sulked", "stilked"]
    indices, scores = SuffixIndex(words).find_nearest(["stalked", "zzz"])
    assert words[indices[0]] == "stilked"
    assert scores == pytest.approx([6 / 7, 0])
