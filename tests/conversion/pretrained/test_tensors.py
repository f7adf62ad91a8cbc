import argparse

import torch

from fairseq_indic.conversion.pretrained.tensors import load_weight_file


def test_reading_a_checkpoint_keeps_fairseq_checkpoints_loadable(tmp_path):
    path, state = tmp_path / "checkpoint.pt", {"args": argparse.Namespace(arch="transformer")}
    torch.save(state, path)
    assert load_weight_file(path) == state
    assert torch.load(path, weights_only=True) == state
