from types import SimpleNamespace

import pytest
import torch

from fairseq_indic.optim import budget_schedule
from fairseq_indic.optim.budget_schedule import BudgetSchedule, BudgetSettings
from fairseq_indic.optim.optimizers import FairseqMuon, MuonSettings


def make_scheduler(**settings):
    optimizer = FairseqMuon(MuonSettings(lr=[1.0]), [torch.nn.Parameter(torch.zeros(2, 2))])
    defaults = {"lr": [1.0], "max_update": 0, "max_epoch": 0, "stop_time_hours": 0}
    return BudgetSchedule(BudgetSettings(**defaults | settings), optimizer)


def test_budget_schedule_decays_over_updates_or_epochs():
    linear = make_scheduler(max_update=100, warmup_updates=10, cooldown=0.5)
    assert [linear.step_update(n) for n in (0, 4, 30, 50, 75, 100)] == pytest.approx([0.1, 0.5, 1, 1, 0.5, 0.001])
    by_epochs = make_scheduler(max_epoch=4)
    by_epochs.step_begin_epoch(4)
    assert by_epochs.step_update(1) == 0.25
    stepwise = make_scheduler(max_update=100, cooldown=0.5, decay=0.5)
    assert [stepwise.step_update(n) for n in (50, 55, 65, 95)] == pytest.approx([1, 0.5, 0.25, 1 / 32])


def test_budget_schedule_excludes_time_between_save_and_resume(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(budget_schedule, "time", clock)
    original = make_scheduler(stop_time_hours=1)
    clock.now = 900
    state = original.state_dict()
    clock.now = 50_000
    resumed = make_scheduler(stop_time_hours=1)
    resumed.load_state_dict(state)
    clock.now += 900
    assert resumed.step_update(7) == pytest.approx(0.5)
