import numpy as np
import pytest

from fairseq_indic.alignment.misalignment import MisalignmentFilter
from tests.alignment.conftest import generate_corpus


@pytest.fixture(scope="module")
def noisy_targets_and_filter(corpus):
    targets = list(corpus.targets)
    targets[::10] = targets[10::10] + targets[:1]
    return targets, MisalignmentFilter.learn(corpus.sources, targets)


def test_filter_finds_shuffled_pairs_and_keeps_others(corpus, noisy_targets_and_filter):
    targets, pair_filter = noisy_targets_and_filter
    removed, shuffled = pair_filter.find_misaligned(corpus.sources, targets), np.arange(len(targets)) % 10 == 0
    assert removed[shuffled].mean() > 0.9
    assert removed[~shuffled].mean() < 0.01


def test_score_pairs_is_independent_of_batch(corpus, noisy_targets_and_filter):
    targets, pair_filter = noisy_targets_and_filter
    unbatched = [
        pair_filter.score_pairs([source], [target])[0]
        for source, target in zip(corpus.sources[:12], targets, strict=False)
    ]
    assert unbatched == pair_filter.score_pairs(corpus.sources, targets)[:12].tolist()


def test_filter_keeps_unscorable_pairs(corpus, noisy_targets_and_filter):
    sources = ["zebra quartz", "", corpus.sources[0], "bana " * 3000]
    assert (
        not noisy_targets_and_filter[1]
        .find_misaligned(sources, [corpus.targets[0], corpus.targets[0], "ज़ेबरा", corpus.targets[0]])
        .any()
    )
    assert noisy_targets_and_filter[1].find_misaligned([], []).shape == (0,)


def test_filter_keeps_clean_corpus(corpus):
    assert (
        not MisalignmentFilter.learn(corpus.sources, corpus.targets)
        .find_misaligned(corpus.sources, corpus.targets)
        .any()
    )


@pytest.mark.parametrize(
    ("pairs", "reason"), [(0, "needs 200"), (1, "needs 200"), (100, "needs 200"), (1000, "shifted")]
)
def test_filter_keeps_all_pairs_without_enough_evidence(corpus, caplog, pairs, reason):
    sources, targets = corpus.sources[:pairs], corpus.targets[1 : pairs + 1]
    assert not MisalignmentFilter.learn(sources, targets).find_misaligned(sources, targets).any()
    assert reason in caplog.text


def test_filter_finds_pairs_shifted_within_topic():
    corpus = generate_corpus(3000)
    pairs = sorted(zip(corpus.sources, corpus.targets, strict=True), key=lambda pair: pair[0].split()[:2])
    sources, targets = map(list, zip(*pairs, strict=True))
    gold_targets = list(targets)
    targets[::10] = targets[1::10]
    is_misaligned = np.array(targets) != gold_targets
    removed = MisalignmentFilter.learn(sources, targets).find_misaligned(sources, targets)
    assert removed[is_misaligned].mean() > 0.8
    assert removed[~is_misaligned].mean() < 0.01


def test_filter_does_not_mistake_repeated_pairs_for_shift(corpus):
    sources, targets = (np.repeat(side[:400], 10).tolist() for side in (corpus.sources, corpus.targets))
    targets[::20] = targets[20::20] + targets[:1]
    removed, is_misaligned = (
        MisalignmentFilter.learn(sources, targets).find_misaligned(sources, targets),
        np.arange(4000) % 20 == 0,
    )
    assert removed[is_misaligned].mean() > 0.9
    assert removed[~is_misaligned].mean() < 0.01
