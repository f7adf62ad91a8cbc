from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fairseq_indic import Searcher, Translator, UserError


def test_search_translates_query_and_highlights_matches(searcher):
    results = searcher.search("Which farmer buys a book?")
    (hit,) = results.hits
    assert (results.query_language, hit.id, hit.translated_snippet) == ("en", "books", None)
    assert [hit.snippet[start:end] for start, end in hit.highlights] == ["किसानों", "किताबें", "खरीदीं"]
    assert [word[:4] for word in results.translated_query.split()] == ["किसा", "खरीद", "किता"]


@pytest.mark.parametrize("settings", [{"n_best": 0}, {"lexicon": False}])
def test_search_works_with_lexicon_or_n_best_alone(sample_index, bayes_model, settings):
    searcher = Searcher.load(sample_index("hi"), bayes_model("en", "hi"), sounds=False, **settings)
    assert searcher.search("He sold a red shirt.").hits[0].id == "shirt"


def test_search_handles_mixed_script_query(searcher):
    results = searcher.search("लड़की की shirt")
    assert [hit.snippet[start:end] for hit in results.hits for start, end in hit.highlights] == ["लड़की", "कमीज़"]
    assert searcher.search("लाल कमीज़").translated_query == "लाल कमीज़"


def test_search_drops_question_words_only_in_questions(make_index):
    searcher = Searcher.load(make_index({"a": "his last will", "b": "the last bus", "c": "The Who"}, "en"))
    all_results = searcher.search_all(["will", "last will", "When will it last?", "the who"])
    assert [[alternatives.word for alternatives in results.alternatives] for results in all_results] == [
        ["will"],
        ["last", "will"],
        ["last"],
        ["the", "who"],
    ]


def test_reverse_model_provides_lexicon_and_translates_snippets(sample_index, bayes_model):
    hit = Searcher.load(sample_index("en"), bayes_model("en", "hi")).search("लाल कमीज़").hits[0]
    assert hit.id == "shirt" and "लाल कमीज़" in hit.translated_snippet


def test_search_uses_translated_documents_without_model(make_index, bayes_model):
    texts = {"a": "He bought a book.", "b": "She sold a red shirt."}
    (hit,) = Searcher.load(make_index(texts, "en", translate_with=bayes_model("en", "hi"))).search("किताबें").hits
    assert (hit.id, hit.snippet) == ("a", texts["a"]) and "किताब" in hit.translated_snippet


def test_load_rejects_unrelated_model_unless_loaded_in_list(make_index, bayes_model):
    index, model = make_index({"a": "மரம்"}, "ta"), bayes_model("en", "hi")
    for models in (model, [model], Translator.load(model)):
        with pytest.raises(UserError, match="in Tamil, but the model translates en to hi"):
            Searcher.load(index, models)
    assert Searcher.load(index, [Translator.load(model)]).query_languages == ["ta"]
    with pytest.raises(UserError, match="from Tamil"):
        make_index({"a": "மரம்"}, "ta", translate_with=model)


def test_search_in_threads_matches_search_all(searcher):
    queries = ["old books", "a red shirt in Washington", "किसान", ""] * 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(searcher.search, queries)) == list(searcher.search_all(queries))


def test_search_rejects_overlong_query(searcher):
    with pytest.raises(UserError, match="10,000"):
        searcher.search("book " * 2001)


def test_search_selects_direction_of_multilingual_model(make_index):
    model = Path(__file__).parents[1] / "stored" / "samples" / "transformer-multilingual"
    for language, book, shirt in (("hi", "किताब", "कमीज़"), ("gu", "કિતાબ", "કમીજ઼")):
        searcher = Searcher.load(make_index({"a": shirt, "b": book}, language), model)
        assert searcher.search("He bought a book.").hits[0].id == "b"
    assert Searcher.load(make_index({"a": "shirt", "b": "book"}, "en"), model).search("કિતાબ").hits[0].id == "b"
    with pytest.raises(UserError, match="--translate-into to one of"):
        make_index({"a": "book"}, "en", translate_with=model)
