import math
import random

import bm25s
import pytest

from fairseq_indic import Searcher
from fairseq_indic.retrieval.inverted_index import InvertedIndex


def test_monolingual_scores_match_bm25s(make_index):
    rng = random.Random(0)
    documents = [[f"w{rng.randrange(20)}" for _ in range(rng.randrange(1, 60))] for _ in range(30)]
    reference = bm25s.BM25(k1=1.2, auto_compile=False)
    reference.index(documents, show_progress=False)
    searcher = Searcher.load(make_index({str(row): " ".join(words) for row, words in enumerate(documents)}, "en"))
    expected = {str(row): score for row, score in enumerate(reference.get_scores(["w3", "w11"])) if score}
    assert {hit.id: hit.score for hit in searcher.search("w3 w11", top=30).hits} == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("top", [1, 10, 400, 3000])
def test_top_hits_of_large_collection_are_a_prefix_of_the_full_ranking(make_index, top):
    rng = random.Random(0)
    texts = {f"{row:04}": " ".join(f"w{rng.randrange(9)}" for _ in range(rng.randrange(1, 6))) for row in range(2500)}
    searcher = Searcher.load(make_index(texts, "en"))
    ranking = searcher.search("w1 w2", top=2500, snippets=False).hits
    assert {hit.id for hit in ranking} == {key for key, text in texts.items() if "w1" in text or "w2" in text}
    assert ranking == sorted(ranking, key=lambda hit: (-hit.score, hit.id))
    assert searcher.search("w1 w2", top=top, snippets=False).hits == ranking[:top]


def test_score_word_pools_alternatives_as_one_term(make_index):
    index = InvertedIndex(make_index({"a": "tea tea chai", "b": "chai x y", "c": "x y z"}, "en"), "en")
    scores = index.score_word({index.find_term_id("tea"): 0.5, index.find_term_id("chai"): 0.25})
    idf = math.log(1 + (3 - 1 + 0.5) / (1 + 0.5))  # in 0.5 * 1 + 0.25 * 2 documents
    assert scores == pytest.approx([idf * 1.25 / (1.2 + 1.25), idf * 0.25 / (1.2 + 0.25), 0], rel=1e-5)
