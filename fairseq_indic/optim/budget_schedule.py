"""The learning rate scheduler `budget`, which decays to zero at the limit on updates, epochs or training time."""

import math
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.optim.lr_scheduler import FairseqLRScheduler, register_lr_scheduler
from omegaconf import II


@dataclass
class BudgetSettings(FairseqDataclass):
    warmup_updates: int = field(default=0, metadata={"help": "number of updates of linear warmup"})
    cooldown: float = field(default=1.0, metadata={"help": "final fraction of the budget over which the rate decays"})
    decay: float = field(default=0.0, metadata={"help": "factor for five steps of decay; 0 is linear decay"})
    lr: list[float] = II("optimization.lr")
    max_update: int = II("optimization.max_update")
    max_epoch: int = II("optimization.max_epoch")
    stop_time_hours: float = II("optimization.stop_time_hours")


class Budget(NamedTuple):
    """The stopping criteria of a run, which ends at the first one reached. 0 means no limit."""

    updates: int
    epochs: int
    seconds: float

    @classmethod
    def from_config(cls, cfg: Any) -> Self:
        """Read `--max-update`, `--max-epoch` and `--stop-time-hours` from `cfg`, such as `cfg.optimization`."""
        return cls(cfg.max_update, cfg.max_epoch, 3600 * cfg.stop_time_hours)

    def compute_fraction_used(self, updates: int, epochs: float, seconds: float) -> float:
        """Return the largest ratio of an argument to its limit, or 0 if there is no limit."""
        usage = zip((updates, epochs, seconds), self, strict=True)
        return max((used / limit for used, limit in usage if limit), default=0)


@register_lr_scheduler("budget", dataclass=BudgetSettings)
class BudgetSchedule(FairseqLRScheduler):
    """Linear warmup, a constant rate, then linear or step decay over the last `--cooldown` of the `Budget`."""

    def __init__(self, cfg: BudgetSettings, optimizer: Any) -> None:
        super().__init__(cfg, optimizer)
        self.peak_lr, self.warmup_updates = cfg.lr[0], cfg.warmup_updates
        self.cooldown, self.decay = cfg.cooldown, cfg.decay
        self.budget, self.epoch, self.start_time = Budget.from_config(cfg), 1, time.monotonic()
        self.step_update(0)

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "elapsed": time.monotonic() - self.start_time}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self.start_time = time.monotonic() - state_dict.get("elapsed", 0.0)

    def step_begin_epoch(self, epoch: int) -> None:
        self.epoch = epoch
        self.step_update(self.num_updates)

    def step_update(self, num_updates: int) -> float:
        self.num_updates = num_updates
        elapsed_seconds = self._get_elapsed_seconds() if self.budget.seconds else 0
        fraction_used = self.budget.compute_fraction_used(num_updates, self.epoch - 1, elapsed_seconds)
        decay_scale = min((1 - fraction_used) / max(self.cooldown, 1e-9), 1)
        if self.decay:
            decay_scale = self.decay ** math.ceil(5 * (1 - decay_scale))
        scale = min((num_updates + 1) / max(self.warmup_updates, 1), decay_scale)
        lr = self.peak_lr * max(scale, 1e-3)  # a rate of zero could trigger --stop-min-lr
        self.optimizer.set_lr(lr)
        return lr

    def _get_elapsed_seconds(self) -> float:
        elapsed_seconds = [time.monotonic() - self.start_time]
        if torch.distributed.is_initialized():
            torch.distributed.broadcast_object_list(elapsed_seconds)  # all ranks must use the same learning rate
        return elapsed_seconds[0]
