import pytest

from fairseq_indic.retrieval.snippets import MAX_SNIPPET_CHARACTERS, SnippetExtractor, TermMatch

MATCHES = {"tea": TermMatch(0, 1, 1), "assam": TermMatch(1, 1, 1)}


@pytest.mark.parametrize("filler", ["Nothing to see here. ", "nothing ", "x"])
def test_extract_snippet_selects_window_with_all_query_words(filler):
    text = f"Tea. {filler * 400} Green teas grow in Assam. {filler * 400}"
    snippet, highlights = SnippetExtractor(MATCHES, "en").extract_snippet(text)
    assert [snippet[start:end] for start, end in highlights] == ["teas", "Assam"]
    assert len(snippet) <= MAX_SNIPPET_CHARACTERS + 4


def test_extract_snippet_stops_at_first_maximal_window(monkeypatch):
    stemmed_words = []
    monkeypatch.setattr(
        "fairseq_indic.retrieval.snippets.stem_word", lambda word, _: stemmed_words.append(word) or word
    )
    text = "tea alone. " * 30 + "tea from assam, more tea. " + "nothing. " * 99 + "teapot"
    snippet, highlights = SnippetExtractor(MATCHES, "en").extract_snippet(text)
    assert [snippet[start:end] for start, end in highlights][-3:] == ["tea", "assam", "tea"]
    assert "teapot" not in stemmed_words
