from itertools import chain

import numpy as np
import pytest

from fairseq_indic.lexical.subwords import SubwordAlignment, select_top_translations
from fairseq_indic.ragged import RaggedTokens

EOS, SOURCE_SUFFIX, TARGET_SUFFIX, POSTPOSITION, PREPOSITION = 2, 3, 4, 5, 6
WORD_START_MASK = ~np.isin(np.arange(300), [SOURCE_SUFFIX, TARGET_SUFFIX, POSTPOSITION])


def encode(sentences, dtype=np.uint16):
    return RaggedTokens(
        np.fromiter(chain.from_iterable(sentences), dtype), np.array(list(map(len, sentences)), np.int32)
    )


@pytest.fixture(scope="module")
def aligned_corpus():
    """Word w is w + 100 in the reversed target. From 60 up it has two subwords; a preposition fuses with its noun."""
    rng = np.random.default_rng(0)
    sources, targets = [], []
    for _ in range(3000):
        source, target = [], []
        for word in rng.choice(np.arange(10, 70), 4, replace=False).tolist():
            fused = word < 60 and rng.random() < 0.1
            source += [PREPOSITION] * fused + [word] + [SOURCE_SUFFIX] * (word >= 60)
            target = [word + 100] + [TARGET_SUFFIX] * (word >= 60) + [POSTPOSITION] * fused + target
        sources.append([*source, EOS])
        targets.append([*target, EOS])
    return sources, targets, SubwordAlignment.from_pairs(encode(sources), encode(targets))


def test_extract_word_links_returns_one_to_one_whole_words(aligned_corpus):
    sources, targets, alignment = aligned_corpus
    links, link_count = alignment.extract_word_links(WORD_START_MASK, WORD_START_MASK, frequent_count=0), 0
    for pair, (source, target) in enumerate(zip(sources, targets, strict=True)):
        spans = [(source[a:b], target[c:d]) for a, b, c, d in links[pair]]
        words = [source[start] for start in links[pair][:, 0]]
        assert spans == [([w] + [SOURCE_SUFFIX] * (w >= 60), [w + 100] + [TARGET_SUFFIX] * (w >= 60)) for w in words]
        assert links[pair][:, 0].tolist() == sorted(set(links[pair][:, 0]))
        link_count += len(spans)
    assert link_count > 0.8 * 4 * len(sources)


def test_extract_word_links_excludes_most_frequent_words(aligned_corpus):
    sources, _, alignment = aligned_corpus
    links = alignment.extract_word_links(WORD_START_MASK, WORD_START_MASK)
    counts = np.bincount(alignment.source.tokens)
    linked = {sources[pair][a] for pair in range(len(sources)) for a, b, _, _ in links[pair] if b - a == 1}
    assert linked == set(range(10, 60)) - set(np.argsort(-counts, kind="stable")[:6].tolist()) != set(range(10, 60))


def test_top_translation_is_the_true_one(aligned_corpus):
    sources, targets, _ = select_top_translations([aligned_corpus[2]], 1)
    translations = dict(zip(sources.tolist(), targets.tolist(), strict=True))
    assert {word: translations[word] for word in range(10, 60)} == {word: word + 100 for word in range(10, 60)}


def test_from_pairs_ignores_factors(aligned_corpus):
    sources, targets, unfactored = aligned_corpus
    source = encode(sources, np.int64)
    source = RaggedTokens(source.tokens | np.arange(len(source.tokens)) % 7 << 32, source.sizes)
    factored = SubwordAlignment.from_pairs(source, encode(targets))
    assert np.array_equal(select_top_translations([factored], 2), select_top_translations([unfactored], 2))


def test_from_pairs_accepts_empty_sentences():
    alignment = SubwordAlignment.from_pairs(encode([[EOS], [EOS]]), encode([[9, EOS], [EOS]]))
    assert alignment.extract_word_links(WORD_START_MASK, WORD_START_MASK)[1].shape == (0, 4)
    assert len(select_top_translations([alignment], 2)[0]) == 0
