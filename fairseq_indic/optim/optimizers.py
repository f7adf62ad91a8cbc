"""The optimizer `muon`, and a fused step for fairseq's Adam."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.optim import FairseqOptimizer, register_optimizer
from fairseq.optim.adam import Adam
from omegaconf import II
from torch import Tensor
from torch.optim.adamw import adamw

from fairseq_indic.modules.layers import has_fast_bfloat16

# Coefficients of odd polynomials a x + b x³ + c x⁵. Each is the best approximation of 1 on the range of the previous
# one (Amsel et al. 2025). Their composition maps singular values in [0.01, 1] to [0.7, 1.3].
NEWTON_SCHULZ_COEFFICIENTS = ((7.2374, -19.6197, 13.7869), (3.8761, -3.2429, 0.7124), (2.6741, -1.9241, 0.4205))


def orthogonalize(matrices: Tensor) -> Tensor:
    """Move the singular values of each of `matrices`, [n, rows, columns], towards 1 by Newton-Schulz iteration."""
    is_tall = matrices.size(1) > matrices.size(2)
    x = matrices.mT if is_tall else matrices
    for step, (a, b, c) in enumerate(NEWTON_SCHULZ_COEFFICIENTS):
        gram = x @ x.mT
        if step == 0:
            # The norm of the Gram matrix bounds the largest singular value more tightly than the norm of x.
            bound = torch.linalg.vector_norm(gram, dim=(1, 2), keepdim=True).mul(1.02).clamp_min(1e-24)
            gram /= bound
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        x = (factor * bound.rsqrt() if step == 0 else factor) @ x
    return x.mT if is_tall else x


class Muon(torch.optim.AdamW):
    """Muon (Jordan et al. 2024) for the hidden weight matrices, and AdamW for embeddings, layer norms and biases.

    `torch.optim.Muon` does not batch matrices, always computes in bfloat16, and needs a second optimizer.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float, momentum: float, weight_decay: float) -> None:
        weights = list(parameters)
        matrices = [weight for weight in weights if weight.dim() == 2]
        groups: list[dict[str, Any]] = [
            {"params": [matrix for matrix in matrices if not hasattr(matrix, "is_lookup_table")], "momentum": momentum},
            {"params": [matrix for matrix in matrices if hasattr(matrix, "is_lookup_table")]},
            {"params": [weight for weight in weights if weight.dim() != 2], "weight_decay": 0.0},
        ]
        super().__init__(groups, lr, betas=(0.9, 0.98), weight_decay=weight_decay, fused=True)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        weights_by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                weights_by_shape[weight.shape].append(weight)
        for weights in weights_by_shape.values():
            self._update_matrices(weights, group)
        super().step()

    def _update_matrices(self, weights: list[Tensor], group: dict[str, Any]) -> None:
        shape, device = weights[0].shape, weights[0].device
        dtype = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
        grads: list[Any] = [weight.grad for weight in weights]
        for weight in weights:
            weight.grad = None  # AdamW then skips this parameter
            if not self.state[weight]:
                self.state[weight].update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, grads, 1 - group["momentum"])
        torch._foreach_lerp_(grads, momenta, group["momentum"])  # Nesterov momentum
        updates = torch.empty(len(weights), *shape, dtype=dtype, device=device)
        torch._foreach_copy_(updates.unbind(), grads)
        torch._foreach_copy_(grads, orthogonalize(updates).unbind())
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        # Match the RMS of an Adam update, so that both can use one learning rate (Liu et al. 2025).
        torch._foreach_add_(weights, grads, alpha=-group["lr"] * 0.2 * max(shape) ** 0.5)


@dataclass
class MuonSettings(FairseqDataclass):
    momentum: float = field(default=0.95, metadata={"help": "momentum for the hidden weight matrices"})
    weight_decay: float = field(default=0.0, metadata={"help": "decoupled weight decay, applied to matrices only"})
    lr: list[float] = II("optimization.lr")


@register_optimizer("muon", dataclass=MuonSettings)
class FairseqMuon(FairseqOptimizer):
    """Checkpoints store this class name, and fairseq compares it on resume."""

    def __init__(self, cfg: MuonSettings, params: Iterable[Tensor]) -> None:
        super().__init__(cfg)
        self._optimizer = Muon(params, **self.optimizer_config)

    @property
    def optimizer_config(self) -> dict[str, Any]:
        return {"lr": self.cfg.lr[0], "momentum": self.cfg.momentum, "weight_decay": self.cfg.weight_decay}


def supports_fused_adam(optimizer: Any) -> bool:
    """Return whether the FairseqOptimizer is plain fp32 Adam. The fp16 and sharding wrappers do more in `step`."""
    if type(optimizer).__name__ != "FairseqAdam" or type(optimizer.optimizer) is not Adam:
        return False
    return all(weight.dtype == torch.float32 for weight in optimizer.params)


@torch.no_grad()
def run_fused_adam_step(adam: Adam) -> None:
    """Do the equivalent of `adam.step()`, on the same optimizer state, in one pass over memory instead of eight."""
    for group in adam.param_groups:
        weights_by_step = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                state = adam.state[weight]
                if not state:
                    state.update(step=0, exp_avg=torch.zeros_like(weight), exp_avg_sq=torch.zeros_like(weight))
                state["step"] += 1
                weights_by_step[state["step"]].append(weight)
        beta1, beta2 = group["betas"]
        for step, weights in weights_by_step.items():
            adamw(
                weights,
                [weight.grad for weight in weights],
                [adam.state[weight]["exp_avg"] for weight in weights],
                [adam.state[weight]["exp_avg_sq"] for weight in weights],
                [],
                list(torch.full((len(weights),), step - 1.0, device=weights[0].device)),  # adamw increments these
                fused=True,
                lr=group["lr"],
                beta1=beta1,
                beta2=beta2,
                weight_decay=group["weight_decay"],
                eps=group["eps"] / (1 - beta2**step) ** 0.5,  # fairseq adds eps before the bias correction, torch after
                amsgrad=False,
                maximize=False,
            )
