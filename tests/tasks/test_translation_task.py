import shutil

import pytest
import torch
from fairseq import checkpoint_utils

from fairseq_indic.errors import UserError
from fairseq_indic.formats.model_directory import MAX_LENGTH_MARGIN, MAX_LENGTH_RATIO
from fairseq_indic.tasks.loading import load_checkpoints
from fairseq_indic.tasks.translation import IndicTranslationTask, TranslationSettings
from fairseq_indic.training.stage import parse_flags


def build_task_and_model(data, *flags):
    cfg = parse_flags([str(data), "--task", "indic_translation", *flags])
    task = IndicTranslationTask.setup_task(cfg.task)
    return task, task.build_model(cfg.model)


def test_model_flag_overrides_architecture_and_default(prepared):
    _, model = build_task_and_model(
        prepared(factors="none"), "--arch", "indtrl", "--encoder-layers", "1", "--ffn-dim", "8"
    )
    config = model.decoder.stack.config
    assert (len(model.encoder.stack.layers), config.ffn_dim) == (1, 8)
    assert (len(model.decoder.stack.layers), config.num_heads, config.head_dim) == (8, 8, 64)
    assert (config.embed_dim, config.dropout, config.rotary) == (256, 0.1, False)


def test_load_checkpoints_rejects_vocabulary_mismatch(trained, prepared):
    with pytest.raises(UserError, match="another vocabulary"):
        load_checkpoints([trained()[1] / "checkpoints/checkpoint_best.pt"], prepared(subword_model="unigram"))


def test_load_checkpoints_reports_truncated_file(trained, tmp_path):
    data, model = trained()
    (tmp_path / "truncated.pt").write_bytes((model / "checkpoints/checkpoint_best.pt").read_bytes()[:5000])
    with pytest.raises(UserError, match=r"truncated\.pt is corrupt"):
        load_checkpoints([tmp_path / "truncated.pt"], data)


def test_task_rejects_unknown_direction(prepared):
    with pytest.raises(UserError, match="is for en to hi"):
        IndicTranslationTask(TranslationSettings(data=str(prepared(factors="none")), source_lang="Hindi"))


def test_build_model_rejects_factors_for_stock_model(prepared):
    with pytest.raises(UserError, match="source factors, which LSTMModel does not support"):
        build_task_and_model(prepared(factors="pos"), "--arch", "lstm")


def test_interrupted_copy_preserves_previous_checkpoint(tmp_path, monkeypatch):
    def copy_partially(_, destination):
        destination.write_text("ne")
        raise KeyboardInterrupt

    monkeypatch.setattr(shutil, "copyfile", copy_partially)
    (tmp_path / "last.pt").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        checkpoint_utils.PathManager.copy(str(tmp_path / "best.pt"), str(tmp_path / "last.pt"), overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_source_vectors_initialize_embeddings(prepared, tmp_path):
    (tmp_path / "words.vec").write_text("3 2\nthe 5 1\nis 1 1\nxyzzy 9 9\n")
    flags = ["--arch", "luong", "--embed-dim", "2", "--source-vectors", str(tmp_path / "words.vec")]
    task, model = build_task_and_model(prepared(factors="none"), *flags)
    rows = model.encoder.embedding.tokens.weight[[task.src_dict.index(word) for word in ("▁the", "▁is")]]
    assert torch.nn.functional.normalize(rows).flatten().tolist() == pytest.approx([1, 0, -1, 0])


def test_generate_hypotheses_uses_output_length_limit_of_inference(prepared, monkeypatch):
    task, model = build_task_and_model(prepared(factors="none"), "--arch", "luong", "--embed-dim", "4")
    logits = torch.zeros(len(task.tgt_dict)).index_fill(0, torch.tensor(task.tgt_dict.eos()), -100)
    monkeypatch.setattr(model.decoder, "output_layer", lambda features: logits.repeat(*features.shape[:2], 1))
    source = {"src_tokens": torch.tensor([[5, 6, 7, task.src_dict.eos()]]), "src_lengths": torch.tensor([4])}
    ((hypothesis,),) = task.generate_hypotheses(model, source, beam_size=1)
    assert len(hypothesis) - 1 == 4 * MAX_LENGTH_RATIO + MAX_LENGTH_MARGIN
