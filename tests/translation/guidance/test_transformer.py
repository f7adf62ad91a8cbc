from argparse import Namespace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from fairseq.data import Dictionary

from fairseq_indic.models.transformer import IndicTransformer
from fairseq_indic.translation.guidance.transformer import NumpyTransformer

PAD, EOS = 1, 2
SETTINGS = {"embed_dim": 32, "ffn_dim": 48, "attention_heads": 2, "encoder_layers": 2, "decoder_layers": 2}
SOURCES = np.array([[5, 6, 7, 8, 9, EOS], [9, 5, EOS, PAD, PAD, PAD]])
DECODER_INPUTS = np.array([[EOS, 8, 4, 4], [EOS, 5, 6, 7]])


@pytest.mark.parametrize(
    ("settings", "bundles", "quantization", "tolerance"),
    [
        ({}, (), "float32", 1e-4),
        ({"positions": "rotary", "head_dim": 6, "lexical_embeddings": True}, [(), (0, 1)], "float32", 1e-4),
        ({"share_all_embeddings": True}, (), "int8", 0.1),
    ],
)
def test_logits_match_torch(tmp_path, settings, bundles, quantization, tolerance):
    torch.manual_seed(0)
    dictionary = Dictionary()
    for symbol in "abcdefgh":
        dictionary.add_symbol(symbol)
    task = SimpleNamespace(source_dictionary=dictionary, target_dictionary=dictionary, feature_bundles=bundles)
    model = IndicTransformer.build_model(Namespace(**SETTINGS, **settings), task).eval()
    sources = SOURCES | (SOURCES == 5) * bool(bundles) << 32
    expected = model(torch.from_numpy(sources), None, torch.from_numpy(DECODER_INPUTS))[0].detach().numpy()
    symbols = dictionary.symbols
    pipeline = SimpleNamespace(source_symbols=symbols, target_symbols=symbols, feature_bundles=bundles)
    model.export_engine(tmp_path / "engine", pipeline, quantization)

    exported = NumpyTransformer(tmp_path / "engine" / "model.bin")
    state, rows = exported.encode(sources, sources != PAD), np.arange(2)
    for step in range(DECODER_INPUTS.shape[1]):
        if step == 2:  # the first sentence has finished
            rows = rows[1:]
            state.reorder(rows, rows)
        logits, attention = exported.decode_step(DECODER_INPUTS[rows, step : step + 1], step, state)
        np.testing.assert_allclose(logits[:, 0], expected[rows, step], atol=tolerance)
        assert attention[-1, 0, :3].sum() == pytest.approx(1)
