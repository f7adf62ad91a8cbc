import shutil
from dataclasses import replace
from itertools import pairwise, permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic.errors import UserError
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.statistical.training import estimate_translator, train_bayes, tune_phrase_reward
from fairseq_indic.statistical.translator import BayesTranslator, Lattice, run_beam_search
from fairseq_indic.text.spans import PLACEHOLDERS
from tests.alignment.conftest import generate_corpus, translate_word


@pytest.fixture(scope="module")
def model_directory(corpus, tmp_path_factory):
    model_directory, valid = tmp_path_factory.mktemp("model"), generate_corpus(20, seed=1)
    train_bayes(corpus.sources, corpus.targets, valid.sources, valid.targets, "en", model_directory)
    return model_directory


@pytest.fixture(scope="module")
def translator(model_directory):
    return BayesTranslator.load(model_directory)


def translate_best(translator, sentences):
    return [candidates[0][0] for candidates in translator.translate(sentences)]


def test_translate_reorders_unseen_sentences(translator, model_directory):
    test = generate_corpus(100, seed=2)
    assert np.mean(np.array(translate_best(translator, test.sources)) == test.targets) >= 0.95
    assert Lexicon.load(model_directory / "lexicon").translations("in")[0].word == "में"


def test_translate_restores_corpus_casing_and_punctuation(corpus):
    def format_english(line):
        return line.capitalize().replace(" the", "").replace("bana", "Bana").replace(" in ", ", in ") + "."

    translator, _ = estimate_translator(
        [f"{line}।" for line in corpus.targets], list(map(format_english, corpus.sources)), None
    )
    test = generate_corpus(100, seed=2)
    actual = translate_best(translator, [f"{line}।" for line in test.targets])
    assert np.mean(np.array(actual) == list(map(format_english, test.sources))) >= 0.9


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("bana bomit the Jean-Luc", "{bana} Jean-Luc {bomit}"),
        ("Bana bomit the \ufdd3!", "{bana} \ufdd3 {bomit}!"),
        ("bana bomit the (dilo)?", "{bana} ({dilo}) {bomit}?"),
        ("bana bomit the p.m.", "{bana} p.m. {bomit}"),
        ("?", "?"),
        (" ", ""),
    ],
)
def test_translate_copies_unknown_tokens_to_target_position(translator, sentence, expected):
    assert translate_best(translator, [sentence]) == [
        expected.format(**{w: translate_word(w) for w in ("bana", "bomit", "dilo")})
    ]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*PLACEHOLDERS, " ", " ", " bana ", " the ", "in", " Zürich ", ",", ".", "(", "😀"])))
def test_translate_copies_placeholders_and_unknown_words_exactly_once(translator, parts):
    sentence = "".join(parts)
    for text, _ in translator.translate([sentence], n_best=3)[0]:
        assert [text.count(token) for token in (*PLACEHOLDERS, "Zürich", "😀")] == [
            sentence.count(token) for token in (*PLACEHOLDERS, "Zürich", "😀")
        ]


def test_phrase_table_excludes_placeholders(corpus):
    sources = [line.replace("bana", "\ufdd0") for line in corpus.sources]
    targets = [line.replace(translate_word("dilo"), "\ufdd1") for line in corpus.targets]
    text = translate_best(estimate_translator(sources, targets, None)[0], ["\ufdd0 bomit the dilo"])[0]
    assert (text.count("\ufdd0"), text.count("\ufdd1")) == (1, 0)


def test_n_best_is_distinct_sorted_and_independent_of_batch(translator, corpus):
    unbatched = translator.translate(corpus.sources[:1], n_best=3)[0]
    texts, scores = zip(*unbatched, strict=True)
    assert len(set(texts)) == 3
    assert 0 > scores[0] >= scores[1] >= scores[2]
    assert translator.translate(["", *corpus.sources[::-100], corpus.sources[0]], n_best=3)[-1] == unbatched


def test_tune_phrase_reward_lengthens_short_output(translator, corpus):
    for reward in range(0, -30, -2):
        untuned = replace(translator, weights=replace(translator.weights, phrase_reward=reward))
        if len(" ".join(translate_best(untuned, corpus.sources[:20]))) < 0.9 * len(" ".join(corpus.targets[:20])):
            break
    assert tune_phrase_reward(untuned, corpus.sources[:20], corpus.targets[:20]).weights.phrase_reward > reward


@pytest.mark.parametrize("seed", range(5))
def test_beam_search_with_wide_beam_matches_brute_force(seed):
    rng, positions = np.random.default_rng(seed), np.array([0, 0, 1, 2, 2, 3])
    null_scores = np.array([-1, -np.inf, 0.5, -2])
    lattice = Lattice(positions, rng.normal(size=(7, 7)), rng.normal(size=(4, 6)), null_scores, rng.normal(size=4))

    def score_path(path):
        transition_score = sum(lattice.transitions[transition] for transition in pairwise([-1, *path, -1]))
        null_score = np.delete(null_scores, positions[list(path)]).sum()
        return (
            transition_score + sum(lattice.option_scores[rank, option] for rank, option in enumerate(path)) + null_score
        )

    paths = [
        path for size in range(1, 5) for path in permutations(range(6), size) if len({*positions[[*path]]}) == size
    ]
    actual = list(run_beam_search(lattice, beam_size=200))
    assert tuple(actual[0][0]) == max(paths, key=score_path)
    assert [total for _, total in actual] == pytest.approx([score_path(path) for path, _ in actual])


def test_train_bayes_without_tagger_or_validation_pairs(corpus, tmp_path):
    train_bayes(corpus.sources[:50], corpus.targets[:50], [], [], "te", tmp_path)
    assert translate_best(BayesTranslator.load(tmp_path), corpus.sources[:1]) == corpus.targets[:1]


def test_translate_splits_overlong_sentence(translator):
    words = [f"x{index}" for index in range(250)]
    assert sorted(translate_best(translator, [" ".join(words)])[0].split()) == sorted(words)


def test_empty_corpus_and_corrupt_model_are_reported(model_directory, tmp_path):
    with pytest.raises(UserError, match="No word"):
        estimate_translator([], [], None)
    shutil.copytree(model_directory, tmp_path / "copy")
    (tmp_path / "copy/bayes/transfer.npz").write_bytes(b"PK\x03\x04 truncated")
    with pytest.raises(UserError, match="is corrupt"):
        BayesTranslator.load(tmp_path / "copy")
