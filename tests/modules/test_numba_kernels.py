"""Compare the numba kernels with torch's operators, to which the same layers fall back in float64."""

import copy

import numpy as np
import pytest
import torch

from fairseq_indic.modules.attention import CrossAttention, SelfAttention
from fairseq_indic.modules.kernels.primitives import exp
from fairseq_indic.modules.layers import Dropout, DropoutAddLayerNorm, PackedLayout


def make_layout(*lengths):
    return PackedLayout(torch.arange(max(lengths)) < torch.tensor(lengths)[:, None])


def compute_output_and_gradients(layer, call, inputs, dtype):
    layer = copy.deepcopy(layer).to(torch.float64 if dtype == torch.float64 else torch.float32)
    inputs = [x.to(next(layer.parameters()).dtype).clone().requires_grad_() for x in inputs]
    with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
        output = call(layer, *inputs, dtype).double()
    (output * torch.linspace(-20, 20, output.numel()).sin().view_as(output)).sum().backward()
    return [output, *(x.grad.double() for x in (*inputs, *layer.parameters()))]


def assert_matches_torch(layer, call, inputs, dtype):
    tolerance = 1e-5 if dtype == torch.float32 else 0.03
    expected = compute_output_and_gradients(layer, call, inputs, torch.float64)
    for actual, reference in zip(compute_output_and_gradients(layer, call, inputs, dtype), expected, strict=True):
        assert (actual - reference).norm() <= tolerance * reference.norm()


@pytest.fixture(params=[torch.float32, torch.bfloat16])
def dtype(request):
    torch.manual_seed(0)
    return request.param


@pytest.mark.parametrize("rotary", [False, True])
@pytest.mark.parametrize("causal", [False, True])
def test_self_attention_matches_torch(dtype, rotary, causal):
    layer, layout = SelfAttention(24, 3, 16, rotary, causal), make_layout(33, 1, 16, 17, 5)
    assert_matches_torch(layer, lambda layer, x, _: layout.unpack(layer(x, layout)), [2 * torch.randn(96, 24)], dtype)


def test_cross_attention_matches_torch(dtype):
    targets, sources = make_layout(3, 40, 1, 16), make_layout(35, 2, 1, 16)
    inputs = [2 * torch.randn(64, 24), 2 * torch.randn(64, 24)]
    assert_matches_torch(
        CrossAttention(24, 2, 32), lambda layer, x, y, _: targets.unpack(layer(x, targets, y, sources)), inputs, dtype
    )


def test_dropout_add_layer_norm_matches_torch(dtype):
    layer_norm = DropoutAddLayerNorm(37, dropout=0)
    torch.nn.init.normal_(layer_norm.weight), torch.nn.init.normal_(layer_norm.bias)
    inputs = [torch.randn(70, 37) + 3, torch.randn(70, 37)]
    assert_matches_torch(layer_norm, lambda layer, x, y, dtype: torch.cat(layer(x, y.to(dtype))), inputs, dtype)


@pytest.mark.parametrize("dropout", [Dropout(0.3), lambda x: DropoutAddLayerNorm(200, 0.3)(torch.zeros_like(x), x)[0]])
def test_dropout_mask_is_unbiased_independent_and_reused_in_backward(dropout):
    torch.manual_seed(0)
    ones = torch.ones(500, 200, requires_grad=True)
    first, second = dropout(ones), dropout(ones)
    first.sum().backward()
    assert torch.allclose(ones.grad, first)
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert first.mean().item() == pytest.approx(1, abs=0.01)
    for other in (second, first.roll(1, 0), first.roll(1, 1)):
        assert ((first == 0) & (other == 0)).float().mean().item() == pytest.approx(0.09, abs=0.005)


def test_exp_is_accurate_and_propagates_nan():
    points = np.linspace(-60, 0, 1001, dtype=np.float32)
    assert [exp(x) for x in points] == pytest.approx(np.exp(points), rel=1e-5, abs=0)
    assert np.isnan(exp(np.float32("nan")))
