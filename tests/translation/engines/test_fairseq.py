import shutil

import pytest

from fairseq_indic import Translator
from fairseq_indic.formats.model_directory import CHECKPOINTS_DIRECTORY, DecodingSettings, ModelManifest
from fairseq_indic.pipeline.native import NativePipeline
from fairseq_indic.translation.settings import GenerationOptions

DOCUMENT = "Send 4.375 to asha@example.org.\n\n  Play <b>some music</b>!"


PROTECTED_TEXTS = ["4.375", "asha@example.org", "\n\n  ", "<b>", "</b>"]


@pytest.fixture(scope="module")
def recurrent(model, tmp_path_factory):
    """An untrained stock LSTM, saved as fairseq's trainer would."""
    import torch
    from fairseq import options
    from fairseq.dataclass.utils import convert_namespace_to_omegaconf

    from fairseq_indic.tasks.translation import IndicTranslationTask

    directory = shutil.copytree(model, tmp_path_factory.mktemp("recurrent") / "model")
    sizes = [f"--{part}-embed-dim=16" for part in ("encoder", "decoder", "decoder-out")]
    flags = [str(directory), "--task=indic_translation", "--arch=lstm", *sizes]
    config = convert_namespace_to_omegaconf(options.parse_args_and_arch(options.get_training_parser(), flags))
    torch.manual_seed(0)
    lstm = IndicTranslationTask.setup_task(config.task).build_model(config.model)
    weights = {name: 8 * weight for name, weight in lstm.state_dict().items()}
    history = [{"criterion_name": "", "optimizer_name": "", "lr_scheduler_state": {}, "num_updates": 0}]
    state = {"cfg": {"model": config.model}, "model": weights, "optimizer_history": history}
    (directory / CHECKPOINTS_DIRECTORY).mkdir()
    torch.save(
        {**state, "extra_state": {"train_iterator": {"epoch": 1}}},
        directory / CHECKPOINTS_DIRECTORY / "checkpoint_best.pt",
    )
    ModelManifest("fairseq", DecodingSettings(beam=2, max_length_ratio=1.0, max_length_margin=2)).save(directory)
    return Translator.load(directory)


def test_recurrent_model_preserves_spans_and_is_batch_independent(recurrent, make_sentences):
    (translation,) = recurrent.translate([DOCUMENT])
    assert [translation.count(protected) for protected in PROTECTED_TEXTS] == [1] * len(PROTECTED_TEXTS)
    lines = make_sentences(12, max_words=3)
    batched = recurrent.translate(lines)
    assert batched == [recurrent.translate([line])[0] for line in lines]
    assert len(set(batched)) > 1


def test_recurrent_model_supports_nbest_sampling_and_alignment(recurrent):
    (nbest,) = recurrent.alternatives(["turn off the light"], n_best=3, alignments=True)
    assert nbest[0].score > nbest[-1].score
    assert len(nbest[0].alignment) == len(nbest[0].text.split())
    assert len({result.text for result in recurrent.alternatives(["play some music"], n_best=4, sample=True)[0]}) > 1


def test_target_prefix_is_forced(recurrent, monkeypatch):
    engine = recurrent.engine
    [prefix_ids], sources = engine.pipeline.encode_target(["आज मौसम"]), engine.encode_sentences(["play some music"])
    monkeypatch.setattr(NativePipeline, "target_prefix_ids", prefix_ids)
    [[hypothesis]] = engine.decode_batch_async(sources, DecodingSettings(2), GenerationOptions())()
    assert hypothesis.ids[: len(prefix_ids)] == prefix_ids
