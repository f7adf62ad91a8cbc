import math

import pytest
import torch

from fairseq_indic.criterions.minimum_risk import MinimumRisk, compute_expected_reward
from fairseq_indic.tasks.loading import load_checkpoints


def test_expected_reward_matches_worked_example():
    # Probabilities 0.4 and 0.2, squared and renormalized, are 0.8 and 0.2.
    scores = torch.tensor([[math.log(0.4), math.log(0.2)]], requires_grad=True)
    expected = compute_expected_reward(scores, torch.tensor([[0.5, 1.0]]), sharpness=2)
    expected.backward()
    assert expected.item() == pytest.approx(0.6)
    assert scores.grad[0].tolist() == pytest.approx([2 * 0.8 * -0.1, 2 * 0.2 * 0.4])


@pytest.mark.parametrize("reward", ["chrf++", "bleu"])
def test_minimum_risk_improves_perturbed_model_without_likelihood(trained, reward):
    data, model_directory = trained()
    (model,), task = load_checkpoints([model_directory / "checkpoints/checkpoint_best.pt"], data)
    torch.manual_seed(0)
    with torch.no_grad():
        for weight in model.decoder.stack.layers.parameters():
            weight += 0.5 * weight.std() * torch.randn_like(weight)
    task.load_dataset("test", task_cfg=task.cfg)
    sample = task.dataset("test").collater(range(12))
    criterion = MinimumRisk(task, 0, False, reward, candidates=4, sharpness=5, likelihood_weight=0)
    optimizer, rewards = torch.optim.Adam(model.parameters(), 2e-3), []
    for _ in range(15):
        optimizer.zero_grad()
        loss, _, log = criterion(model.train(), sample)
        loss.backward()
        optimizer.step()
        rewards.append(float(log["reward"]) / 12)
    assert 1 - rewards[-1] < (1 - rewards[0]) / 2
    assert "reward" not in criterion(model.eval(), sample)[2]
