import itertools

from fairseq_indic.text.spans import PLACEHOLDERS
from fairseq_indic.translation import scheduler
from fairseq_indic.translation.engines.base import Hypothesis


def test_cache_deduplicates_sentences_across_windows(make_stub_translator):
    translator = make_stub_translator()
    windows = translator.stream([["Go. Pay 5.", "Go."], ["Pay 70.", "Go."]])
    assert [nbest[0].text for window in windows for nbest in window] == ["GO. PAY 5.", "GO.", "PAY 70.", "GO."]
    assert len(translator.engine.inputs) == 2


def test_stream_reads_lazily_and_evicts_cache(make_stub_translator, monkeypatch):
    monkeypatch.setattr(scheduler, "CACHE_CHARACTERS", 100)
    translator = make_stub_translator()
    consumed = []

    def generate_blocks():
        for word in itertools.cycle("abcdefghijklmnopqrstuvwxyz"):
            consumed.append(word)
            yield [word]

    for count, window in enumerate(itertools.islice(translator.stream(generate_blocks()), 27), 1):
        assert len(consumed) == count  # result block is translated before the next is read
        assert window[0][0].text == consumed[-1].upper()
    assert translator.engine.inputs.count("a") == 2


def test_stream_preserves_order_across_windows(make_stub_translator, make_sentences, monkeypatch):
    monkeypatch.setattr(scheduler, "WINDOW_CHARACTERS", 600)
    lines = make_sentences(300)
    windows = list(make_stub_translator().stream([lines]))
    assert len(windows) > 10
    assert [nbest[0].text for window in windows for nbest in window] == [line.upper() for line in lines]


def test_document_nbest_ranks_sentence_combinations(make_stub_translator):
    nbest_lists = {
        "One.": [Hypothesis("a", -1), Hypothesis("b", -2)],
        "Two.": [Hypothesis("x", -1), Hypothesis("y", -4)],
    }
    (nbest,) = make_stub_translator(nbest_lists.get).alternatives(["One. Two."], n_best=3)
    assert [(result.text, result.score) for result in nbest] == [("a x", -1), ("b x", -1.5), ("a y", -2.5)]


def test_retry_prefers_complete_hypothesis_to_repair(make_stub_translator):
    translator = make_stub_translator(
        lambda sentence: [Hypothesis("बजे", -1), Hypothesis(f"ठीक {PLACEHOLDERS[0]} बजे", -2)]
    )
    assert translator.translate(["at 7"]) == ["ठीक 7 बजे"]
