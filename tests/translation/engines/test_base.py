import pytest

from fairseq_indic import Translator
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.translation.engines.wrappers import LexiconAlignmentEngine


def test_overlong_sentence_is_split_at_clauses(make_stub_translator):
    translator = make_stub_translator(max_words=6)
    sentence = "if it rains, we will stay at home and read our books"
    assert translator.translate([sentence]) == [sentence.upper()]
    assert translator.engine.inputs == ["if it rains,", "we will stay at home", "and read our books"]


class RecordingSlicer:
    def __init__(self, max_slices=1000):
        self.slice_count, self.max_slices = 0, max_slices

    def get_slice_seconds(self):
        return 0.0  # one sentence in each slice after the first

    def run_slice(self, function):
        if self.slice_count == self.max_slices:
            raise TimeoutError
        self.slice_count += 1
        return function()


def test_time_slicing_preserves_results_and_original_translator(model, make_sentences):
    translator, slicer, sentences = Translator.load(model), RecordingSlicer(), make_sentences(30)
    sliced = translator.with_time_slicing(slicer).translate(sentences)
    slice_count = slicer.slice_count
    assert sliced == translator.translate(sentences)
    assert slicer.slice_count == slice_count > 5


def test_time_slicing_stops_when_slicer_raises(make_stub_translator, make_sentences):
    translator = make_stub_translator()
    with pytest.raises(TimeoutError):
        translator.with_time_slicing(RecordingSlicer(max_slices=2)).translate(make_sentences(100))
    assert 0 < len(translator.engine.inputs) < 20


def test_batching_length_is_delegated_by_wrappers(model, make_stub_translator):
    translator, stub = Translator.load(model), make_stub_translator(source="hi", target="ta")
    engines = (
        translator.engine,
        translator.via(stub).engine,
        LexiconAlignmentEngine(translator.engine, Lexicon({}, {}, {})),
    )
    [ids] = TextPipeline.load(model).encode_source(["play some music"])
    expected = translator.engine.get_padded_length(len(ids))
    assert [engine.get_batching_length("play some music") for engine in engines] == [expected] * 3
    assert expected >= len(ids)
    assert stub.engine.get_batching_length("play") == 0
