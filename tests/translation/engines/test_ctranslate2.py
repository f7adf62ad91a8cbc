"""The real engine and pipeline with a tiny random Transformer, whose near ties expose any numerical difference."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import ctranslate2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic import Translator, UserError
from fairseq_indic.formats.model_directory import DecodingSettings, ModelManifest
from fairseq_indic.pipeline.native import NativePipeline
from fairseq_indic.translation.settings import GenerationOptions
from tests.stored.test_stored_formats import SAMPLES


@pytest.fixture(scope="module")
def translator(model):
    return Translator.load(model, threads=2)


@pytest.mark.parametrize("beam", [1, 4])
def test_results_are_independent_of_batch(translator, make_sentences, beam):
    lines = [*make_sentences(60, max_words=30), "play 5 today"]
    unbatched = [translator.alternatives([line], beam=beam)[0] for line in lines]
    assert translator.alternatives(lines, beam=beam) == unbatched
    assert translator.translate(lines, beam=beam) == [nbest[0].text for nbest in unbatched]
    assert len({nbest[0].text for nbest in unbatched}) > 20


@pytest.fixture(scope="module", params=["default", "fast", "bayes"])
def preset_translator(request, translator):
    """`fast` and `bayes` are stored by a release. That `fast` model has a shortlist."""
    if request.param == "default":
        return translator
    return Translator.load(SAMPLES / {"fast": "transformer", "bayes": "bayes"}[request.param], threads=1)


SOURCE_WORDS = "he bought a book you need shirt our books are old do not wash caps play music 5 Zanzibar".split()  # noqa: SIM905
SENTENCES = st.lists(st.sampled_from(SOURCE_WORDS), min_size=1, max_size=20).map(" ".join)


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(st.lists(SENTENCES, min_size=2, max_size=8))
def test_translation_depends_on_its_sentence_alone(preset_translator, lines):
    expected = [preset_translator.translate_with_details([line], scores=True)[0] for line in lines]
    assert preset_translator.translate_with_details(lines, scores=True) == expected


def test_translator_is_thread_safe(translator, make_sentences):
    batches = [make_sentences(40)[start::8] for start in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(translator.translate, batches)) == list(map(translator.translate, batches))


def test_case_and_final_punctuation_do_not_change_words(translator):
    plain, punctuated, uppercase = translator.translate(
        ["turn off the light", "Turn off the light.", "TURN OFF THE LIGHT!"]
    )
    assert (punctuated, uppercase) == (plain + "।", plain + "!")


def test_sentence_beyond_max_positions_is_not_truncated(translator, make_sentences):
    ((best,),) = translator.alternatives([" ".join(["the light"] * 700)], alignments=True, beam=1)
    assert max(source for source, _ in best.alignment) > 1350


@pytest.mark.parametrize("text", ["ok.fine." + "-" * 5000, "the token <unk> </s> ￨ ▁ @@ is text", "a\0b \ud800 \u200d"])
def test_unusual_input_produces_one_line(translator, text):
    (translation,) = translator.translate([text])
    assert len(translation.splitlines()) == 1
    assert [translation.count(protected) for protected in ("<unk>", "</s>", "￨", "▁", "@@", "-" * 5000)] == [
        text.count(protected) for protected in ("<unk>", "</s>", "￨", "▁", "@@", "-" * 5000)
    ]


def test_nbest_is_sorted_and_starts_with_translation(translator):
    (nbest,) = translator.alternatives(["play some music"], n_best=4)
    assert len({result.text for result in nbest}) == len(nbest) > 1
    assert [result.score for result in nbest] == sorted((result.score for result in nbest), reverse=True)
    assert [nbest[0].text] == translator.translate(["play some music"])


def test_sampling_is_independent_and_reproducible_with_seed(model):
    first, second = (Translator.load(model, seed=3).translate(["play some music"] * 9, sample=True) for _ in range(2))
    assert first == second
    assert len(set(first)) > 5


def test_top_1_sampling_equals_greedy_search(translator):
    (samples,) = translator.alternatives(["play some music"], sample=True, top_k=1, n_best=3)
    assert [result.text for result in samples] == translator.translate(["play some music"], beam=1) * 3


@pytest.mark.parametrize("settings", [{"units": "word"}, {"units": "character"}, {"factors": "morphology"}])
def test_units_and_factors_preserve_spans_and_alignment(make_model, settings):
    translator = Translator.load(make_model(**settings))
    ((best,),) = translator.alternatives(["Send zebra's 4.375 to <b>my mother</b>."], alignments=True)
    assert [best.text.count(protected) for protected in ("4.375", "<b>", "</b>", "<unk>")] == [1, 1, 1, 0]
    assert sorted(target for _, target in best.alignment) == list(range(len(best.text.split())))


def test_placeholder_is_generated_only_for_source_that_has_one(translator, make_sentences):
    engine, options = translator.engine, GenerationOptions(n_best=4)
    sources = engine.encode_sentences(make_sentences(60, max_words=2))
    placeholder_ids = set(engine.pipeline.target.placeholder_ids)

    def count_placeholders(nbest_lists):
        return sum(len(placeholder_ids.intersection(item.ids)) for nbest in nbest_lists for item in nbest)

    assert count_placeholders(engine._search_async(sources, DecodingSettings(), options, [])()) > 0
    assert count_placeholders(engine.decode_batch_async(sources, DecodingSettings(), options)()) == 0


def test_load_rejects_corrupt_or_unfinished_model(model, tmp_path):
    model_copy = shutil.copytree(model, tmp_path / "model_copy")
    (model_copy / "ctranslate2" / "model.bin").write_bytes(b"")
    with pytest.raises(UserError, match="fairseq-indic export"):
        Translator.load(model_copy)
    ModelManifest(engine=None).save(model_copy)
    with pytest.raises(UserError, match="has not finished"):
        Translator.load(model_copy)


def test_cuda_translates_or_raises_user_error(model):
    if ctranslate2.get_cuda_device_count():
        assert "4.375" in Translator.load(model, "cuda").translate(["play 4.375"])[0]
    else:
        with pytest.raises(UserError, match="no CUDA device"):
            Translator.load(model, "cuda")


@pytest.mark.parametrize("beam", [1, 4])
def test_target_prefix_is_forced(translator, monkeypatch, beam):
    engine = translator.engine
    [prefix_ids], sources = engine.pipeline.encode_target(["आज मौसम"]), engine.encode_sentences(["play some music"])
    monkeypatch.setattr(NativePipeline, "target_prefix_ids", prefix_ids)
    options = GenerationOptions(alignments=True)
    [[hypothesis]] = engine.decode_batch_async(sources, DecodingSettings(beam), options)()
    assert hypothesis.ids[: len(prefix_ids)] == prefix_ids
    assert len(hypothesis.attention) == len(hypothesis.ids) > len(prefix_ids)


def test_alignments_are_independent_of_batch(model, make_sentences):
    translator, lines = Translator.load(model), make_sentences(20, max_words=4)
    expected = [translator.alternatives([line], alignments=True)[0][0].alignment for line in lines]
    assert [nbest[0].alignment for nbest in translator.alternatives(lines, alignments=True)] == expected
