from fairseq_indic.text.word_cache import WordCache


def test_word_cache_is_bounded_and_memoizes():
    calls = []
    cache = WordCache(lambda word: calls.append(word) or len(word), capacity=2)
    assert [cache[word] for word in ("a", "bb", "a", "ccc", "d" * 500)] == [1, 2, 1, 3, 500]
    assert calls == ["a", "bb", "ccc", "d" * 500]
    assert list(cache) == ["ccc"]
