import copy
from argparse import Namespace
from types import SimpleNamespace

import pytest
import torch
from fairseq.data import Dictionary
from fairseq.models import transformer as stock
from fairseq.sequence_generator import SequenceGenerator

from benchmarks.stock_twin import build_stock_state_dict
from fairseq_indic import UserError
from fairseq_indic.models.base import ExportableModel
from fairseq_indic.models.recurrent import IndicRecurrent
from fairseq_indic.models.transformer import IndicTransformer
from fairseq_indic.modules.embedding import FactoredEmbedding

PAD, EOS = 1, 2
SMALL = {"embed_dim": 32, "ffn_dim": 48, "attention_heads": 2, "encoder_layers": 2, "decoder_layers": 2}
MODELS = [
    (IndicTransformer, SMALL),
    (IndicTransformer, {**SMALL, "positions": "rotary", "head_dim": 6}),
    *(
        (
            IndicRecurrent,
            {"embed_dim": 16, "hidden_size": 24, "cell": cell, "direction": direction, "attention": attention},
        )
        for cell, direction, attention in [
            ("lstm", "both", "luong"),
            ("gru", "both", "bahdanau"),
            ("rnn", "forward", "none"),
        ]
    ),
]
SRC_TOKENS = torch.tensor([[5, 6, 7, 8, 9, EOS], [9, 5, EOS, PAD, PAD, PAD], [7, 7, 8, EOS, PAD, PAD]])
PREV_OUTPUT_TOKENS = torch.tensor([[EOS, 8, PAD, PAD], [EOS, 5, 6, 7], [EOS, 9, 9, PAD]])


@pytest.fixture
def task():
    torch.manual_seed(0)
    dictionary = Dictionary()
    for symbol in "abcdefgh":
        dictionary.add_symbol(symbol)
    return SimpleNamespace(source_dictionary=dictionary, target_dictionary=dictionary)


@pytest.fixture(params=MODELS, ids=lambda model: "-".join(map(str, model[1].values())))
def model(request, task):
    model_class, settings = request.param
    return model_class.build_model(Namespace(**settings), task).eval()


def test_forward_is_invariant_to_padding_and_batching(model):
    batched = model(SRC_TOKENS, None, PREV_OUTPUT_TOKENS)[0]
    unbatched = model(SRC_TOKENS[2:, :4], None, PREV_OUTPUT_TOKENS[2:, :3])[0]
    left_padded = model(SRC_TOKENS[2:].roll(2, 1), None, PREV_OUTPUT_TOKENS[2:, :3])[0]
    assert torch.allclose(batched[2, :3], unbatched[0], atol=1e-5)
    assert torch.allclose(left_padded, unbatched, atol=1e-5)


def test_incremental_decoding_matches_teacher_forcing(model, task):
    optimized = copy.deepcopy(model)
    optimized.make_generation_fast_()
    generator = SequenceGenerator([optimized], task.target_dictionary, beam_size=3, max_len_b=9, unk_penalty=0)
    for source, hypotheses in zip(
        SRC_TOKENS, generator.generate([], {"net_input": {"src_tokens": SRC_TOKENS}}), strict=True
    ):
        for hypothesis in hypotheses:
            tokens = hypothesis["tokens"]
            log_probs = model(source[None], None, tokens.roll(1)[None])[0][0].log_softmax(1)
            assert torch.allclose(
                log_probs.gather(1, tokens[:, None])[:, 0], hypothesis["positional_scores"], atol=1e-4
            )


def test_transformer_matches_stock_fairseq_without_biases(task):
    model = IndicTransformer.build_model(Namespace(**SMALL), task).eval()
    side_flags = {"layers": 2, "embed_dim": 32, "ffn_embed_dim": 48, "attention_heads": 2, "normalize_before": True}
    flags = {f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in side_flags.items()}
    stock_model = stock.TransformerModel.build_model(
        Namespace(**flags, share_decoder_input_output_embed=True), task
    ).eval()
    stock_model.load_state_dict(build_stock_state_dict(model, stock_model.state_dict()))
    token_mask = PREV_OUTPUT_TOKENS != PAD
    assert torch.allclose(
        model(SRC_TOKENS, None, PREV_OUTPUT_TOKENS)[0][token_mask],
        stock_model(SRC_TOKENS, None, PREV_OUTPUT_TOKENS)[0][token_mask],
        atol=1e-4,
    )


def test_factored_embedding_sums_token_and_feature_vectors(task):
    embedding = FactoredEmbedding(task.source_dictionary, 1, bundles=[(), (0,), (0, 1)])
    embedding.tokens.weight.data = torch.arange(12.0)[:, None]
    embedding.features.weight.data = torch.tensor([[10.0], [100.0]])
    assert embedding(torch.tensor([5, 5 | 1 << 32, 4 | 2 << 32])).flatten().tolist() == [5, 15, 114]


def test_forward_uses_padding_index_of_dictionary(model, task):
    expected = model(SRC_TOKENS, None, PREV_OUTPUT_TOKENS)[0]
    task.source_dictionary.pad_index = 0
    src_tokens, prev_output_tokens = (ids.masked_fill(ids == PAD, 0) for ids in (SRC_TOKENS, PREV_OUTPUT_TOKENS))
    token_mask = PREV_OUTPUT_TOKENS != PAD
    assert torch.allclose(model(src_tokens, None, prev_output_tokens)[0][token_mask], expected[token_mask], atol=1e-5)


def test_only_transformer_is_exportable(model):
    assert isinstance(model, ExportableModel) == isinstance(model, IndicTransformer)


@pytest.mark.parametrize(
    ("model_class", "settings", "message"),
    [
        (IndicTransformer, {"dropout": 1.5}, r"--dropout must be in \[0, 1\), but is 1\.5"),
        (IndicTransformer, {"attention_heads": 0}, "--attention-heads must be at least 1, but is 0"),
        (IndicTransformer, {"attention_heads": 3}, r"--attention-heads \(3\), but is 256"),
        (IndicTransformer, {"positions": "rotary", "head_dim": 5}, "--head-dim must be even .* but is 5"),
        (IndicRecurrent, {"decoder_dropout": -1}, "--decoder-dropout must be in .* but is -1"),
    ],
)
def test_build_model_reports_invalid_flag_and_value(task, model_class, settings, message):
    with pytest.raises(UserError, match=message):
        model_class.build_model(Namespace(**settings), task)


@pytest.mark.parametrize(
    ("model_class", "settings", "legacy_keys"),
    [
        (
            IndicTransformer,
            {**SMALL, "encoder_layers": 1, "decoder_layers": 1, "lexical_embeddings": True},
            """encoder.stack.embedding.translations encoder.stack.embedding.shares
            encoder.stack.embedding.tokens.weight encoder.stack.embedding.target.tokens.weight
            encoder.stack.layers.0.before_self_attention.weight encoder.stack.layers.0.before_self_attention.bias
            encoder.stack.layers.0.self_attention.output.weight
            encoder.stack.layers.0.self_attention.query_key_value.weight
            encoder.stack.layers.0.before_feed_forward.weight encoder.stack.layers.0.before_feed_forward.bias
            encoder.stack.layers.0.feed_forward.expand.weight encoder.stack.layers.0.feed_forward.contract.weight
            encoder.stack.last.weight encoder.stack.last.bias decoder.stack.embedding.tokens.weight
            decoder.stack.layers.0.before_self_attention.weight decoder.stack.layers.0.before_self_attention.bias
            decoder.stack.layers.0.self_attention.output.weight
            decoder.stack.layers.0.self_attention.query_key_value.weight
            decoder.stack.layers.0.before_source_attention.weight decoder.stack.layers.0.before_source_attention.bias
            decoder.stack.layers.0.source_attention.output.weight decoder.stack.layers.0.source_attention.query.weight
            decoder.stack.layers.0.source_attention.key_value.weight
            decoder.stack.layers.0.before_feed_forward.weight decoder.stack.layers.0.before_feed_forward.bias
            decoder.stack.layers.0.feed_forward.expand.weight decoder.stack.layers.0.feed_forward.contract.weight
            decoder.stack.last.weight decoder.stack.last.bias""",
        ),
        (
            IndicRecurrent,
            {"embed_dim": 4, "hidden_size": 4, "layers": 1, "attention": "bahdanau"},
            """encoder.embedding.tokens.weight encoder.layers.0.0.weight_ih_l0 encoder.layers.0.0.weight_hh_l0
            encoder.layers.0.0.bias_ih_l0 encoder.layers.0.0.bias_hh_l0 decoder.embedding.tokens.weight
            decoder.bridges.0.weight decoder.layers.0.weight_ih_l0 decoder.layers.0.weight_hh_l0
            decoder.layers.0.bias_ih_l0 decoder.layers.0.bias_hh_l0 decoder.key.weight decoder.query.weight
            decoder.energy.weight decoder.combine.weight decoder.readout.weight""",
        ),
    ],
    ids=["transformer", "recurrent"],
)
def test_upgrade_state_dict_maps_legacy_keys_in_parameter_order(task, model_class, settings, legacy_keys):
    """Optimizer state is positional, so a resumed run also depends on the order."""
    model = model_class.build_model(Namespace(**settings), task)
    for keys in (legacy_keys.split(), list(model.state_dict())):
        state_dict = {key: index for index, key in enumerate(keys)}
        model.upgrade_state_dict(state_dict)
        assert state_dict == {key: index for index, key in enumerate(model.state_dict())}
