import math

import pytest
import torch
from fairseq.criterions.label_smoothed_cross_entropy import label_smoothed_nll_loss

from fairseq_indic.criterions.cross_entropy import compute_smoothed_cross_entropy, sample_output_vocabulary


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_cross_entropy_matches_worked_example(dtype):
    logits = torch.tensor([[0.5, 0.25, 0.25], [0.5, 0.25, 0.25]], dtype=dtype).log() - 7
    loss, nll_loss, correct_count = compute_smoothed_cross_entropy(logits, torch.tensor([0, 2]), 0.2).tolist()
    # In bits: 0.8 * 1 + 0.1 * 2 + 0.1 * 2, and 0.1 * 1 + 0.1 * 2 + 0.8 * 2.
    assert (loss / math.log(2), nll_loss / math.log(2), correct_count) == pytest.approx((1.2 + 1.9, 3, 1), rel=1e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.01)])
def test_cross_entropy_and_gradient_match_fairseq(dtype, tolerance):
    torch.manual_seed(0)
    logits, targets = (5 * torch.randn(50, 301)).to(dtype).requires_grad_(), torch.randint(301, (50,))
    expected, _ = label_smoothed_nll_loss(logits.float().log_softmax(1), targets, 0.1)
    loss = compute_smoothed_cross_entropy(logits.clone(), targets, 0.1)[0]
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    grad, expected_grad = (torch.autograd.grad(total / 2, logits)[0] for total in (loss, expected))
    assert torch.allclose(grad, expected_grad, atol=tolerance)


def test_sampled_softmax_keeps_the_targets_and_estimates_the_normalizer_without_bias():
    torch.manual_seed(0)
    logits, weights, targets = torch.randn(1000), 0.1 + torch.rand(1000), torch.tensor([7, 900, 7, 3])
    estimates = []
    for _ in range(300):
        (token_ids, bias), target_indices = sample_output_vocabulary(targets, weights, 100)
        assert token_ids[target_indices].equal(targets) and len(token_ids.unique()) == len(token_ids) == 128
        estimates.append((logits[token_ids] + bias).exp().sum())
    assert torch.stack(estimates).mean().item() == pytest.approx(logits.exp().sum().item(), rel=0.03)


def test_sampled_softmax_is_exact_for_a_small_vocabulary():
    (token_ids, bias), _ = sample_output_vocabulary(torch.tensor([4, 2]), torch.ones(20), 100)
    assert sorted(token_ids.tolist()) == list(range(20)) and not bias.any()
