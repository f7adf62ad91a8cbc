import numpy as np
import pytest

from fairseq_indic import PipelineSettings, TextPipeline, UserError, prepare
from fairseq_indic.data.augmentation import PlaceholderAugmentation, ReorderingAugmentation
from fairseq_indic.data.pair_dataset import EncodedPairs, PairDataset
from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.formats.indexed_dataset import read_indexed_dataset
from fairseq_indic.pipeline.vocabulary import PLACEHOLDER_TOKENS, SYNTHETIC_TAG
from fairseq_indic.ragged import RaggedTokens
from fairseq_indic.tasks.translation import IndicTranslationTask, TranslationSettings

SENTENCE, REORDERED = "मैंने (नए) घर में, बच्चों को बाग में देखा।", "मैंने (नए) घर में, बाग में बच्चों को देखा।"


@pytest.mark.parametrize("factors", ["none", "morphology"])
def test_placeholder_augmentation_matches_on_both_sides(prepared, factors):
    task = IndicTranslationTask(TranslationSettings(data=str(prepared(factors=factors))))
    augmentation = PlaceholderAugmentation(task.aligned_sample, task.pipeline, 0.5)
    dataset = PairDataset(task.read_pairs("train"), task.tgt_dict, training=True, augmentations=[augmentation])
    batch, used_indices = dataset.collater(range(2000)), []
    source_ids, target_ids = task.pipeline.source.placeholder_ids, task.pipeline.target.placeholder_ids
    for source, target in zip(batch["net_input"]["src_tokens"].tolist(), batch["target"].tolist(), strict=True):
        source_indices = [source_ids.index(token) for token in source if token in source_ids]
        target_indices = [target_ids.index(token) for token in target if token in target_ids]
        assert source_indices == sorted(set(target_indices)) == sorted(target_indices)
        used_indices += source_indices
    assert set(used_indices) == set(range(16))


def prepare_hindi_data(directory, **settings):
    nouns = ["बाग", "घर", "शहर", "बाजार", "कमरे"]
    hindi = [SENTENCE, *(f"बच्चों ने {a} में {b} को देखा।" for a in nouns for b in nouns)]
    (directory / "text.hi").write_text("\n".join(hindi), "utf-8")
    (directory / "text.en").write_text("\n".join(f"The children saw thing {n} there." for n in range(len(hindi))))
    prepare(PipelineSettings("hi", "en", **settings), directory / "text", directory / "data")
    return DataDirectory.open(directory / "data"), TextPipeline.load(directory / "data")


def reorder_pairs(data, pipeline, pairs, indices, rate=1.0):
    augmentation = ReorderingAugmentation(data.get_partitions("train"), pipeline, rate)
    return augmentation(pairs, indices, np.random.default_rng(0))


def reorder_sources(data, pipeline, sources, rate=1.0):
    pairs = EncodedPairs(RaggedTokens.from_sequences([[*ids, pipeline.special_ids.eos] for ids in sources]))
    source = reorder_pairs(data, pipeline, pairs, np.zeros(len(sources), int), rate).source
    return [source[row].tolist() for row in range(len(source))]


@pytest.mark.parametrize("settings", [{}, {"units": "word"}, {"units": "character"}, {"factors": "pos"}])
def test_reordering_moves_whole_words_and_preserves_tags_and_placeholders(tmp_path, settings):
    data, pipeline = prepare_hindi_data(tmp_path, **settings)
    plain, with_placeholder = pipeline.encode_source([SENTENCE, f"बच्चों ने {PLACEHOLDER_TOKENS[0]} को देखा।"])
    tag_id, eos_id = pipeline.source.ids[SYNTHETIC_TAG], pipeline.special_ids.eos
    results = reorder_sources(data, pipeline, [plain, [], [tag_id, *with_placeholder]])
    assert list(map(pipeline.decode_source, results)) == [REORDERED, "", f"{PLACEHOLDER_TOKENS[0]} को बच्चों ने देखा।"]
    assert results[2][0] == tag_id
    assert all(ids[-1] == eos_id for ids in results)
    assert sorted(results[0]) == sorted([*plain, eos_id])  # each token keeps its factors


def test_reordering_moves_lemmas_with_their_words(tmp_path):
    data, pipeline = prepare_hindi_data(tmp_path, factors="morphology")
    source = RaggedTokens(*read_indexed_dataset(data.get_dataset_prefix("train", "hi")))
    lemmas = RaggedTokens(*read_indexed_dataset(data.get_lemmas_prefix("train")))
    indices = np.arange(len(source))
    original = EncodedPairs(source, source, lemmas).take(indices)
    reordered = reorder_pairs(data, pipeline, original, indices)
    assert original.lemmas.tokens.any()
    assert (reordered.lemmas.tokens != original.lemmas.tokens).any()
    assert (reordered.target.tokens == original.target.tokens).all()
    before, after = (
        sorted(zip(pairs.source.tokens, pairs.lemmas.tokens, strict=True)) for pairs in (original, reordered)
    )
    assert before == after


def test_reordering_rate_is_fraction_of_sentences(tmp_path):
    data, pipeline = prepare_hindi_data(tmp_path)
    results = reorder_sources(data, pipeline, pipeline.encode_source([SENTENCE] * 400), rate=0.25)
    assert 70 < list(map(pipeline.decode_source, results)).count(REORDERED) < 130


def test_reordering_rejects_english_source(prepared):
    partitions = DataDirectory.open(prepared()).get_partitions("train")
    with pytest.raises(UserError, match="English cannot be reordered"):
        ReorderingAugmentation(partitions, TextPipeline.load(prepared()), 0.5)


def test_reordering_decodes_each_source_language_in_native_script(tmp_path):
    texts = {
        "hi": (SENTENCE, REORDERED),
        "ta": ("நான் சென்னைக்கு வந்தேன்.", "சென்னைக்கு நான் வந்தேன்."),
        "su": ("Abdi angkat ka pasar.", "Abdi angkat ka pasar."),
    }
    for language, (text, _) in {**texts, "en": ("I went there.", "")}.items():
        for split, suffix in (("train", ""), ("valid", " 2")):
            (tmp_path / f"{split}.{language}").write_text(text + suffix, "utf-8")
    prepare(PipelineSettings("hi,ta,su", "en"), tmp_path / "train", tmp_path / "data", valid=tmp_path / "valid")
    data, pipeline = DataDirectory.open(tmp_path / "data"), TextPipeline.load(tmp_path / "data")
    indices = np.arange(3)[::-1]
    pairs = EncodedPairs(RaggedTokens(*read_indexed_dataset(data.get_dataset_prefix("train", "mul")))).take(indices)
    reordered = reorder_pairs(data, pipeline, pairs, indices).source
    for row, partition in zip(range(3), data.get_partitions("train")[::-1], strict=True):
        decoded = pipeline.between(*partition.direction).decode_source(reordered[row].tolist())
        assert decoded == texts[partition.source_language][1]
