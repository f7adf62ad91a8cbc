import random

import pytest

from fairseq_indic import TextPipeline, Translator, UserError
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.translation.guidance.coverage import LexicalCoverage
from fairseq_indic.translation.settings import GenerationOptions


@pytest.fixture(scope="module")
def model(trained):
    return trained()[1]


@pytest.fixture(scope="module")
def joined_sentences(phrasebook):
    """Pairs of training sentences joined into one: the model has seen nothing as long, and omits words."""
    sentences, rng = (phrasebook / "train.en").read_text("utf-8").splitlines(), random.Random(0)
    return [f"{first[:-1]} {second}" for first, second in (rng.sample(sentences, 2) for _ in range(24))]


def test_omitted_words_are_weighted_by_link_rate_and_inflections_count(model):
    links = {"books": {"किताबें": 19}, "red": {"लाल": 9}, "the": {"वह": 1}}
    lexicon = Lexicon(links, {"the": 99, "books": 19, "red": 9}, {"किताबें": 19, "लाल": 9, "वह": 1})
    coverage = LexicalCoverage(lexicon, TextPipeline.load(model))
    assert coverage.count_omitted_words("The red books, Asha.", "लाल किताबों,") == pytest.approx(1 / 99.5)
    assert coverage.count_omitted_words("The red books, Asha.", "वह") == pytest.approx(9 / 9.5 + 19 / 19.5)


def test_trie_excludes_words_outside_the_vocabulary(make_model):
    pipeline = TextPipeline.load(make_model(units="word"))
    known_word = pipeline.target_symbols[-1].lstrip("▁")
    lexicon = Lexicon({"red": {"सुर्ख": 5, known_word: 4}}, {"red": 9}, {"सुर्ख": 5, known_word: 4})
    trie = LexicalCoverage(lexicon, pipeline).build_trie("red", [])
    assert trie["token_id"].tolist() == [len(pipeline.target_symbols) - 1]


def test_negation_is_rewarded_only_for_a_negation(model):
    lexicon = Lexicon({"or": {"नहीं": 5}, "not": {"नहीं": 5}}, {"or": 9, "not": 9}, {"नहीं": 10})
    coverage = LexicalCoverage(lexicon, TextPipeline.load(model))
    assert len(coverage.build_trie("or", [])) == 0 < len(coverage.build_trie("not", []))


def test_guided_search_omits_fewer_words(model, joined_sentences):
    translator = Translator.load(model)
    coverage = LexicalCoverage(Lexicon.load(model / "lexicon"), TextPipeline.load(model))

    def count_omitted_words(weight):  # before verification, which restores some of them
        nbest_lists = translator.engine.translate_async(joined_sentences, GenerationOptions(coverage_weight=weight))()
        texts = [nbest[0].text for nbest in nbest_lists]
        return sum(map(coverage.count_omitted_words, joined_sentences, texts, strict=True))

    plain, guided = map(count_omitted_words, (0, 4))
    assert guided < 0.6 * plain


def test_guided_translation_is_independent_of_the_batch_and_has_sorted_aligned_alternatives(model, joined_sentences):
    translator = Translator.load(model)
    batched = translator.translate(joined_sentences, coverage_weight=4)
    assert [translator.translate([sentence], coverage_weight=4)[0] for sentence in joined_sentences] == batched
    nbest_lists = translator.alternatives(joined_sentences, n_best=3, scores=True, alignments=True, coverage_weight=4)
    for nbest in nbest_lists:
        assert [result.score for result in nbest] == sorted((result.score for result in nbest), reverse=True)
        assert {target for _, target in nbest[0].alignment} == set(range(len(nbest[0].text.split())))


def test_complete_translations_are_not_searched_again(model, phrasebook):
    sentences, translator = (phrasebook / "train.en").read_text("utf-8").splitlines()[:50], Translator.load(model)
    assert translator.translate(sentences, coverage_weight=20) == translator.translate(sentences, coverage_weight=0)


def test_negative_coverage_weight_is_rejected(model):
    with pytest.raises(UserError, match=r"--coverage-weight must be in \[0, 20\], but is -1"):
        Translator.load(model).translate(["hello"], coverage_weight=-1)
