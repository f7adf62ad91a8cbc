import numpy as np
import pytest
from fairseq.data import Dictionary

from fairseq_indic.data.pair_dataset import EncodedPairs, PairDataset, TemperatureSampler
from fairseq_indic.formats.data_directory import CorpusPartition
from fairseq_indic.ragged import RaggedTokens

LEMMA_ID = 50 | 3 << 32


def make_pairs(*sides):
    return EncodedPairs(*(side and RaggedTokens.from_sequences(side) for side in sides))


def make_partitions(*specs):
    return [CorpusPartition("en", language, kind == "synthetic", pair_count) for language, kind, pair_count in specs]


def test_collater_sorts_pads_and_shifts():
    pairs = make_pairs([[4, 2], [5, 6, 2], [7, 2]], [[8, 9, 2], [2], [4, 2]])
    batch = PairDataset(pairs, Dictionary()).collater([0, 1])
    assert (batch["id"].tolist(), batch["ntokens"]) == ([1, 0], 4)
    assert batch["net_input"]["src_tokens"].tolist() == [[5, 6, 2], [4, 2, 1]]
    assert batch["net_input"]["prev_output_tokens"].tolist() == [[2, 1, 1], [2, 8, 9]]
    assert batch["target"].tolist() == [[2, 1, 1], [8, 9, 2]]


def test_collater_uses_special_ids_of_dictionary():
    dictionary = Dictionary()
    dictionary.pad_index, dictionary.eos_index = 0, 1
    sentences = [[5, 6, 1], [4, 1]]
    batch = PairDataset(make_pairs(sentences, sentences), dictionary).collater([0, 1])
    assert batch["net_input"]["src_tokens"].tolist() == batch["target"].tolist() == [[5, 6, 1], [4, 1, 0]]
    assert batch["net_input"]["prev_output_tokens"].tolist() == [[1, 5, 6], [1, 4, 0]]


@pytest.mark.parametrize("mixed_lengths", [False, True])
@pytest.mark.parametrize("limits", [{"max_tokens": 50}, {"max_sentences": 7}, {"max_tokens": 500, "max_sentences": 7}])
def test_batch_by_size_includes_each_pair_once(mixed_lengths, limits):
    sentences = [[4] * size for size in np.random.default_rng(0).integers(1, 30, 101)]
    dataset = PairDataset(make_pairs(sentences, sentences), Dictionary(), training=True, mixed_lengths=mixed_lengths)
    batches = dataset.batch_by_size(dataset.ordered_indices(), **limits, required_batch_size_multiple=8)
    assert sorted(np.concatenate(batches)) == list(range(101))
    assert max(map(len, batches)) <= limits.get("max_sentences", 50)


def test_linguistic_dropout_resamples_whole_words_each_epoch():
    pairs = make_pairs([[10, 11, 12, 13, 2]] * 2000, None, [[LEMMA_ID, -1, -1, 0, 0]] * 2000)

    def collate_sources(dropout, epoch):
        dataset = PairDataset(pairs, Dictionary(), training=True, linguistic_dropout=dropout)
        dataset.set_epoch(epoch)
        batch = dataset.collater(range(2000))
        return [tuple(row) for row in batch["net_input"]["src_tokens"][batch["id"].argsort()].tolist()]

    assert set(collate_sources(0, 1)) == {(LEMMA_ID, 13, 2)}
    assert set(collate_sources(0.25, 1)) == {(LEMMA_ID, 13, 2, 1, 1), (10, 11, 12, 13, 2)}
    assert collate_sources(0.25, 1).count((10, 11, 12, 13, 2)) == pytest.approx(500, abs=60)
    assert collate_sources(0.25, 1) == collate_sources(0.25, 1) != collate_sources(0.25, 2)


@pytest.mark.parametrize(
    ("specs", "temperature", "expected"),
    [
        ([("hi", "real", 100), ("hi", "synthetic", 600)], 1, [3, 1]),
        ([("hi", "real", 100), ("hi", "synthetic", 50)], 1, [1, 1]),
        ([("hi", "real", 100), ("hi", "synthetic", 10**6)], 1, [8, 1]),
        ([("hi", "synthetic", 100)], 2, [1]),
        ([("hi", "real", 900), ("te", "real", 100)], 1, [1, 1]),
        ([("hi", "real", 900), ("te", "real", 100)], 2, [1, 3]),  # 900 to 300, the ratio of the square roots
        ([("hi", "real", 100), ("hi", "synthetic", 600), ("te", "real", 225)], 2, [3, 1, 2]),
    ],
)
def test_sampler_upsampling_ratios(specs, temperature, expected):
    sampler = TemperatureSampler(make_partitions(*specs), 2, temperature)
    assert sampler.compute_upsampling_ratios() == pytest.approx(expected)


def test_sampler_includes_every_pair_and_balances_repeats():
    partitions = make_partitions(("hi", "real", 40), ("hi", "synthetic", 100))
    sampler = TemperatureSampler(partitions, synthetic_ratio=1, temperature=1)
    np.random.seed(0)
    first, second = (np.bincount(sampler.sample_indices()) for _ in range(2))
    assert sorted(first[:40]) == [2] * 20 + [3] * 20 and first[40:].tolist() == [1] * 100
    assert first.tolist() != second.tolist()
