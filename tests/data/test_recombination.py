import random
from collections import Counter

import numpy as np
import pytest

from fairseq_indic import PipelineSettings, UserError, prepare
from fairseq_indic.data.augmentation import PlaceholderAugmentation
from fairseq_indic.data.pair_dataset import PairDataset
from fairseq_indic.data.recombination import PhraseRecombination
from fairseq_indic.tasks.translation import IndicTranslationTask, TranslationSettings
from fairseq_indic.text.tokenization import TOKEN_MASK

WORDS = {
    first + vowel + last: hindi_first + sign + hindi_last
    for first, hindi_first in zip("kmp", "कमप", strict=True)
    for vowel, sign in zip("aio", "ािो", strict=True)
    for last, hindi_last in zip("lnr", "लनर", strict=True)
}


def translate_words(sentence):
    return " ".join(WORDS[word] for word in reversed(sentence.split()))


def build_task(directory, sentences):
    (directory / "train.tsv").write_text("".join(f"{text}\t{translate_words(text)}\n" for text in sentences), "utf-8")
    prepare(PipelineSettings("en", "hi", units="character"), directory / "train.tsv", directory / "data")
    return IndicTranslationTask(TranslationSettings(data=str(directory / "data")))


def collate_batch(task, augmentations, size):
    pairs = task.read_pairs("train")
    dataset = PairDataset(pairs, task.tgt_dict, training=True, linguistic_dropout=0.5, augmentations=augmentations)
    batch = dataset.collater(range(size))
    sides = batch["net_input"]["src_tokens"].tolist(), batch["target"].tolist()
    sources, targets = ([[token for token in ids if token != task.tgt_dict.pad()] for ids in side] for side in sides)
    assert all(ids[-1] & TOKEN_MASK == task.tgt_dict.eos() for ids in sources + targets)
    assert len(batch["id"]) == batch["nsentences"] == len(sources)
    return sources, targets


def test_recombined_pairs_are_new_and_correct(tmp_path):
    rng = random.Random(0)
    sentences = [" ".join(rng.sample(list(WORDS), 5)) for _ in range(400)]
    task = build_task(tmp_path, sentences)
    sources, targets = collate_batch(task, [PhraseRecombination(task.aligned_sample, task.pipeline, 0.5)], 300)
    sources = [task.pipeline.decode_source(ids[:-1]) for ids in sources]
    assert [task.pipeline.decode_target(ids[:-1]) for ids in targets] == list(map(translate_words, sources))
    kinds = Counter(
        "original" if text in sentences else "phrase" if len(text.split()) < 3 else "new" for text in sources
    )
    assert 125 < kinds["original"] < 175
    assert kinds["phrase"] > 45 and kinds["new"] > 90


def test_placeholders_and_lemmas_survive_recombination(prepared):
    task = IndicTranslationTask(TranslationSettings(data=str(prepared(factors="morphology"))))
    masking = PlaceholderAugmentation(task.aligned_sample, task.pipeline, 0.3)
    recombination = PhraseRecombination(task.aligned_sample, task.pipeline, 1.0)
    masked_targets = [
        sorted(
            ids
            for ids in collate_batch(task, augmentations, 200)[1]
            if np.isin(ids, task.pipeline.target.placeholder_ids).any()
        )
        for augmentations in ([masking], [masking, recombination])
    ]
    assert masked_targets[0] == masked_targets[1] != []


def test_invalid_rate_is_rejected(prepared):
    task = IndicTranslationTask(TranslationSettings(data=str(prepared())))
    with pytest.raises(UserError, match=r"--recombination-rate must be in \[0, 1\], but is 1.5"):
        PhraseRecombination(task.aligned_sample, task.pipeline, 1.5)
