from fairseq_indic.pipeline import counts
from fairseq_indic.pipeline.counts import PartitionCounts, TextCounts, compute_weighted_word_counts


def make_partition(target, source_text, target_text, count, synthetic=False):
    sides = TextCounts(), TextCounts()
    for side, text in zip(sides, (source_text, target_text), strict=True):
        side.add_sentences([text] * count)
    return PartitionCounts(("en", target), synthetic, sides)


def test_weighted_word_counts_upsample_small_language():
    partitions = [make_partition("hi", "water", "पानी", 10_000), make_partition("te", "water", "నీరు", 10)]
    assert compute_weighted_word_counts(partitions, 1, {"hi": "Deva", "te": "Telu"}) == {"पानी": 10_000, "नीरु": 1259}


def test_weighted_word_counts_upsample_real_sources_only():
    partitions = [make_partition("hi", "water", "पानी", 10), make_partition("hi", "fire", "आग", 10_000, synthetic=True)]
    assert compute_weighted_word_counts(partitions, 0, {}) == {"water": 1259, "fire": 10_000}
    assert compute_weighted_word_counts(partitions, 1, {}) == {"पानी": 10, "आग": 10_000}


def test_text_counts_are_bounded_and_sample_uniformly(monkeypatch):
    monkeypatch.setattr(counts, "MAX_WORD_TYPES", 100)
    monkeypatch.setattr(counts, "SAMPLE_SIZE", 200)
    text_counts = counts.TextCounts()
    for start in range(0, 4000, 50):
        text_counts.add_sentences([f"common {number}" for number in range(start, start + 50)])
    assert (text_counts.sentence_count, text_counts.running_word_count, text_counts.word_counts["common"]) == (
        4000,
        8000,
        4000,
    )
    assert len(text_counts.word_counts) <= 100
    assert 80 < sum(int(line.split()[1]) >= 2000 for line in text_counts.sample) < 120
