import pytest
import torch
from fairseq.optim.adam import Adam

from fairseq_indic.optim.optimizers import orthogonalize, run_fused_adam_step


def test_fused_adam_step_matches_fairseq():
    torch.manual_seed(0)
    weights, expected_weights = torch.randn(2, 5, 7).repeat(2, 1, 1, 1).unbind()
    groups = weights.unbind(), expected_weights.unbind()
    fused, reference = (Adam(group, lr=0.1, betas=(0.9, 0.98), eps=0.01, weight_decay=0.1) for group in groups)
    for _ in range(4):
        for weight, expected_weight in zip(*groups, strict=True):
            weight.grad = expected_weight.grad = 0.1 * torch.randn(5, 7)
        run_fused_adam_step(fused)
        reference.step()
    assert torch.allclose(weights, expected_weights, atol=1e-6)
    assert [state["step"] for state in fused.state.values()] == [4, 4]


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_orthogonalize_preserves_singular_vectors_and_equalizes_singular_values(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = left * torch.logspace(0, -1.7, 16) @ right
    small, large, zero = orthogonalize(torch.stack([1e-6 * matrix, 1e3 * matrix, 0 * matrix]))
    assert torch.allclose(small, large, atol=1e-3) and not zero.any()
    assert torch.allclose(left.T @ large @ right.T, torch.eye(16), atol=0.3)
