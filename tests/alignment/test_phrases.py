import numpy as np

from fairseq_indic.alignment.aligner import Alignment
from fairseq_indic.alignment.phrases import extract_phrase_pairs
from fairseq_indic.ragged import RaggedTokens


def build_alignment(forward_positions, reverse_positions):
    """Each argument has a list for each sentence, with -1 for an unlinked word."""
    target, source = map(RaggedTokens.from_sequences, (forward_positions, reverse_positions))
    forward, reverse = target.tokens, source.tokens
    return Alignment(source, target, forward, forward >= 0, reverse, reverse >= 0, np.zeros(len(source)))


def test_phrases_match_worked_example():
    # "Ram read the book" and "राम ने किताब पढ़ी"; then "will go" and "जाएगा".
    alignment = build_alignment([[0, -1, 3, 1], [1]], [[0, 3, -1, 2], [0, 0]])
    expected = [[0, 1, 0, 1], [0, 4, 0, 4], [1, 2, 3, 4], [1, 4, 2, 4], [3, 4, 2, 3], [4, 6, 4, 5]]
    assert extract_phrase_pairs(alignment, 4).tolist() == expected
    assert extract_phrase_pairs(alignment, 1).tolist() == [expected[0], expected[2], expected[4]]


def test_unlinked_sentences_have_no_phrases():
    assert extract_phrase_pairs(build_alignment([[-1]], [[-1, -1]]), 4).shape == (0, 4)
