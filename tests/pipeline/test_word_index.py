from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic.pipeline import word_index
from fairseq_indic.pipeline.word_index import SENTENCE_END, IndexedWords

sentences = st.lists(st.lists(st.text("abक्🙂", min_size=1, max_size=3), max_size=8).map(" ".join), max_size=30)


def test_indexed_words_follow_first_occurrence_and_gather():
    block = IndexedWords.from_sentences(["to be or", "", "be"])
    assert (block.types, block.type_indices.tolist()) == ([SENTENCE_END, "to", "be", "or"], [1, 2, 3, 0, 0, 2, 0])
    assert block.gather_values(np.array([0, 7, 8, 9]), np.array([1, 1, 2, 0])).tolist() == [7, 8, 9, 0, 0, 8, 9, 0]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(sentences)
def test_index_kernel_matches_dictionary(lines):
    expected = IndexedWords.from_sentences(lines)
    with patch.object(word_index, "MIN_KERNEL_CHARACTERS", 0):
        actual = IndexedWords.from_sentences(lines)
    assert (actual.types, actual.type_indices.tolist()) == (expected.types, expected.type_indices.tolist())
