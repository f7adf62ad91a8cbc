"""Each metric against a reference implementation or its definition, on seeded text with many repeats and ties."""

import math
import unicodedata
from itertools import combinations
from random import Random
from types import SimpleNamespace

import jiwer
import numpy as np
import pytest
import sacrebleu
import snowballstemmer
from indicnlp.normalize.indic_normalize import IndicNormalizerFactory
from indicnlp.tokenize.indic_tokenize import trivial_tokenize

from fairseq_indic import UserError, corpus_score
from fairseq_indic.evaluation.ngrams import sort_into_groups
from fairseq_indic.evaluation.scores import Scorer

ENGLISH = ["a", "a", "the", "The", "cat", "cats", "ran,", "(it)", "'s", "3.5", "1,", "2-", ".", "&amp;", "e.g.", "😀"]
PIECES = [*"कखि्ािংকোொமന്\u200d\u200c\u0958\u200b\u00a0|:।,./'“—12۔ਅਾ", "  ", " ", " ", " ", "\t"]


def make_sentences(seed, vocabulary=ENGLISH, count=150, min_length=0, max_length=12, separator=" "):
    random = Random(seed)
    return [separator.join(random.choices(vocabulary, k=random.randint(min_length, max_length))) for _ in range(count)]


@pytest.fixture(autouse=True)
def use_small_batches(monkeypatch):
    monkeypatch.setattr("fairseq_indic.evaluation.ngrams._BATCH_CHARACTERS", 3000)


@pytest.mark.parametrize("reference_count", [1, 3])
@pytest.mark.parametrize("tokenize", ["13a", "none"])
def test_corpus_and_sentence_scores_match_sacrebleu(reference_count, tokenize):
    hypotheses = make_sentences(0)
    references = [make_sentences(seed, min_length=seed == 1) for seed in range(reference_count, 0, -1)]
    optional_references = [[line or None for line in text] for text in references]
    bleu = sacrebleu.BLEU(tokenize=tokenize, force=True)
    sacrebleu_metrics = {
        "bleu": bleu,
        "chrf": sacrebleu.CHRF(),
        "chrf++": sacrebleu.CHRF(word_order=2),
        "ter": sacrebleu.TER(),
    }
    scores = Scorer(references, "en", tokenize).score(hypotheses, ["all"])
    for name, metric in sacrebleu_metrics.items():
        assert scores[name].value == pytest.approx(metric.corpus_score(hypotheses, optional_references).score)
        bleu.effective_order = True
        rows = zip(hypotheses, *references, strict=True)
        expected = [metric.sentence_score(line, list(filter(None, others))).score for line, *others in rows]
        assert scores[name].by_sentence() == pytest.approx(expected)
    assert scores["sentence-bleu"].value == pytest.approx(scores["bleu"].by_sentence().mean())


def test_missing_reference_counts_as_in_sacrebleu_but_not_in_means():
    hypotheses, references = ["a b c d e", "x y"], [["a b c d e", ""]]
    scores = Scorer(references, "en").score(hypotheses, ["all"])
    assert scores["bleu"].value == pytest.approx(sacrebleu.corpus_bleu(hypotheses, references).score)
    assert scores["chrf"].value == pytest.approx(sacrebleu.corpus_chrf(hypotheses, references).score)
    assert scores["ter"].value == scores["wer"].value == 40
    assert (scores["ribes"].value, scores["sentence-bleu"].value) == (1, 100)


def test_bleu_ignores_empty_reference_for_closest_length():
    score = corpus_score("bleu", ["a b c d"], [[""], ["a b c d e f g h i j k l"]], "en")
    assert score == pytest.approx(100 * math.exp(1 - 12 / 4))


@pytest.mark.parametrize("language", ["hi", "bn", "ta", "ml", "pa", "or", "te", "kn", "gu"])
def test_indic_tokenizer_matches_indic_nlp(language):
    texts = [make_sentences(seed, PIECES, min_length=20, max_length=40, separator="") for seed in (1, 2)]
    composed_texts = [[unicodedata.normalize("NFC", line) for line in text] for text in texts]
    normalize = IndicNormalizerFactory().get_normalizer(language).normalize
    hypotheses, references = (
        [" ".join(trivial_tokenize(normalize(line.strip()), language)) for line in text] for text in composed_texts
    )
    scorer = Scorer(texts[1:], language)
    tokens = [scorer.tokenizer.tokenize(line).split() for line in composed_texts[0]]
    assert tokens == [line.split() for line in hypotheses]
    scores = scorer.score(texts[0])
    assert scores["bleu"].value == pytest.approx(sacrebleu.corpus_bleu(hypotheses, [references], tokenize="none").score)
    assert scores["chrf++"].value == pytest.approx(sacrebleu.corpus_chrf(hypotheses, [references], word_order=2).score)


@pytest.mark.parametrize(
    ("language", "reference", "tokenizer_name"),
    [
        ("Marathi", "मी घरी जातो", "indic-hi"),
        ("sd", "मां घर वञां थो", "indic-hi"),
        ("sd", "مان گهر وڃان ٿو", "indic-arabic"),
        ("ur", "میں گھر جاتا ہوں۔", "indic-arabic"),
        ("mni", "ꯑꯩ ꯌꯨꯝꯗ ꯆꯠꯂꯤ꯫", "indic-hi"),
        ("bho", "हम घरे जात बानी", "indic-hi"),
        ("su", "abdi badé uih", "13a"),
        ("fr", "je rentre", "13a"),
    ],
)
def test_tokenizer_is_selected_by_script(language, reference, tokenizer_name):
    score = Scorer([[reference]], language).score([reference])["bleu"]
    assert score.signature.startswith(f"BLEU|nrefs:1|tok:{tokenizer_name}|")


@pytest.mark.parametrize(("language", "tokens"), [("ur", "ہاں ، 2 . 5 |"), ("en", "ہاں، 2.5 |")])
def test_indic_tokenizer_falls_back_to_generic_normalizer(language, tokens):
    assert Scorer([["ہاں"]], language, "indic").tokenizer.tokenize("ہا\u200cں، 2.5|") == tokens


def test_tokenizer_warns_about_wrong_script(caplog):
    Scorer([["मैं घर जाता हूँ"]], "hi")
    assert not caplog.text
    Scorer([["मैं घर जाता हूँ"]], "en")
    assert "not in a script of English" in caplog.text


def compute_naive_ribes(hypothesis, reference):
    def find_ngram(ngram, words):
        return [index for index in range(len(words)) if words[index : index + len(ngram)] == ngram]

    positions = []
    for index in range(len(hypothesis)):
        spans = ((start, start + offset + 1) for offset in range(len(hypothesis)) for start in (index - offset, index))
        for start, stop in spans:
            ngram = hypothesis[start:stop]
            if (
                start >= 0
                and stop <= len(hypothesis)
                and len(find_ngram(ngram, hypothesis)) == len(find_ngram(ngram, reference)) == 1
            ):
                positions.append(find_ngram(ngram, reference)[0] + index - start)
                break
    if len(positions) < 2 and not len(positions) == len(reference) == 1:
        return 0
    normalized_tau = np.mean([first < second for first, second in combinations(positions, 2)] or [1])
    brevity_penalty = min(1, math.exp(1 - len(reference) / len(hypothesis)))
    return normalized_tau * (len(positions) / len(hypothesis)) ** 0.25 * brevity_penalty**0.1


@pytest.mark.parametrize("vocabulary", ["a", "ab", "aaaaab", "abcd", "abcdefghijkl"])
@pytest.mark.parametrize("max_length", [1, 4, 20])
def test_ribes_matches_naive_implementation(vocabulary, max_length):
    hypotheses, *references = (make_sentences(seed, vocabulary, count=80, max_length=max_length) for seed in range(3))
    expected = [
        max(compute_naive_ribes(line.split(), other.split()) for other in others)
        for line, *others in zip(hypotheses, *references, strict=True)
    ]
    assert Scorer(references, "en").score(hypotheses)["ribes"].by_sentence() == pytest.approx(expected)


def test_ribes_handles_long_repetitive_line():
    line = "यह " * 5000  # only the whole line is unique, and it aligns the first word and the last
    assert corpus_score("ribes", [line], [[line]], "hi") == pytest.approx((2 / 5000) ** 0.25)


def test_wer_matches_jiwer():
    hypotheses, references = make_sentences(1), make_sentences(2, min_length=1)
    expected = 100 * jiwer.wer(references, hypotheses)
    assert corpus_score("wer", hypotheses, [references], "en", "none") == pytest.approx(expected)


def test_meteor_matches_nltk_without_synonyms():
    from nltk.translate.meteor_score import meteor_score

    hypotheses, *references = (make_sentences(seed, min_length=1) for seed in range(3))
    stemmer = SimpleNamespace(stem=snowballstemmer.stemmer("porter").stemWord)
    wordnet = SimpleNamespace(synsets=lambda word: [])
    expected = [
        100 * meteor_score([other.split() for other in others], line.split(), stemmer=stemmer, wordnet=wordnet)
        for line, *others in zip(hypotheses, *references, strict=True)
    ]
    score = Scorer(references, "en", "none").score(hypotheses, ["meteor"])["meteor"]
    assert score.by_sentence() == pytest.approx(expected)


@pytest.mark.parametrize(("language", "stages", "value"), [("hi", "exact+stem-hindi", 50), ("mr", "exact", 0)])
def test_meteor_signature_lists_stages(language, stages, value):
    score = Scorer([["लड़कों"]], language).score(["लड़का"], ["meteor"])["meteor"]
    assert f"|stages:{stages}|" in score.signature
    assert score.value == value


@pytest.mark.parametrize(
    ("metric", "value"),
    [
        ("1-gram", 75),
        ("2-gram", 200 / 3),
        ("3-gram", 50),
        ("4-gram", 0),
        ("precision", 75),
        ("recall", 60),
        ("wer", 60),
    ],
)
def test_metric_matches_worked_example(metric, value):
    assert corpus_score(metric, ["a a b c"], [["x"], ["a b c d e"]], "en") == pytest.approx(value)


def test_empty_hypotheses_get_worst_scores():
    scores = Scorer([["a b", "c"]], "en").score(["", " "], ["all"])
    assert {name: score.value for name, score in scores.items() if score.value} == {"ter": 100, "wer": 100}


def test_sort_into_groups_handles_keys_too_large_to_pack():
    order, groups = sort_into_groups(np.array([2**62, 5, 2**62, 1]))
    assert (order.tolist(), groups.tolist()) == ([3, 1, 0, 2], [0, 1, 2, 2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("bleu", ["a"], [["a", "b"]], "en"), "1 translations and 2 references"),
        (("bleu", ["a"], [["a"], ["a", "b"]], "en"), "1 and 2 sentences"),
        (("bleu", ["a"], ["a"], "en"), "one list of sentences per reference set"),
        (("bleu", [], [[]], "en"), "references are empty"),
        (("blue", ["a"], [["a"]], "en"), "not a metric"),
        (("bleu", ["a"], [["a"]], "en", "moses"), "--tokenize must be indic, 13a or none"),
        (("ter", ["a " * 1001], [["a"]], "en"), "up to 1,000 words"),
    ],
)
def test_corpus_score_rejects_invalid_arguments(arguments, message):
    with pytest.raises(UserError, match=message):
        corpus_score(*arguments)
