"""Low-rank adaptation (Hu et al. 2022): trainable offsets to frozen weights, which are merged at export."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_indic.errors import UserError
from fairseq_indic.modules.layers import Linear, linear

LORA_ALPHA = 32  # the update is scaled by LORA_ALPHA / rank, so one learning rate suits every rank


class _Adapter(nn.Module):
    """A frozen `weight`, and parameters named `lora_*` that start as a zero offset to it."""

    weight: Tensor

    def merge(self, scale: float) -> None:
        """Add `scale` times the offset to `weight`, and reset the offset to zero."""
        raise NotImplementedError

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any) -> None:
        for name, parameter in self.named_parameters(prefix[:-1]):
            if is_adapter_parameter(name):  # absent from the checkpoint of a base model
                state_dict.setdefault(name, parameter.detach())
        super()._load_from_state_dict(state_dict, prefix, *args)


class LoraLinear(_Adapter):
    """Computes `x @ (weight + LORA_ALPHA / rank * lora_b @ lora_a).T + bias`, with no gradient for `weight`."""

    def __init__(self, weight: Tensor, bias: Tensor | None, rank: int) -> None:
        super().__init__()
        self.weight, self.bias, self.scale = weight, bias, LORA_ALPHA / rank
        self.lora_a = nn.Parameter(nn.init.kaiming_uniform_(torch.empty(rank, weight.size(1)), math.sqrt(5)))
        self.lora_b = nn.Parameter(torch.zeros(weight.size(0), rank))

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        output = linear(rows, self.weight) if self.bias is None else F.linear(rows, self.weight, self.bias)
        output.addmm_(F.linear(rows, self.lora_a), self.lora_b.T.to(output.dtype), alpha=self.scale)
        return output if x.dim() == 2 else output.unflatten(0, x.shape[:-1])

    @torch.no_grad()
    def merge(self, scale: float) -> None:
        self.weight.addmm_(self.lora_b, self.lora_a, alpha=scale * self.scale)
        self.lora_b.zero_()


class LoraEmbedding(_Adapter):
    """A frozen embedding table in which only the rows of `token_ids` are trainable."""

    def __init__(self, weight: nn.Parameter, token_ids: Sequence[int]) -> None:
        super().__init__()
        self.weight = weight
        self.token_ids: Tensor
        self.register_buffer("token_ids", torch.tensor(token_ids), persistent=False)
        self.lora_rows = nn.Parameter(torch.zeros(len(token_ids), weight.size(1)))

    def forward(self, ids: Tensor) -> Tensor:
        one_hot = (ids[..., None] == self.token_ids).to(self.lora_rows.dtype)
        return F.embedding(ids, self.weight) + one_hot @ self.lora_rows

    @torch.no_grad()
    def merge(self, scale: float) -> None:
        self.weight.index_add_(0, self.token_ids, self.lora_rows, alpha=scale)
        self.lora_rows.zero_()


def add_lora_adapters(model: nn.Module, rank: int) -> None:
    """Freeze `model`, and replace each linear projection in its layers by a `LoraLinear`. A `rank` of 0 is a no-op."""
    if rank < 0:
        raise UserError(f"--lora-rank must be at least 0, but is {rank}.")
    if not rank:
        return
    model.requires_grad_(False)
    for name, module in list(model.named_modules()):
        if isinstance(module, Linear | nn.Linear) and ".layers." in name:
            model.set_submodule(name, LoraLinear(module.weight, getattr(module, "bias", None), rank))


def merge_adapters(model: nn.Module, scale: float = 1.0) -> bool:
    """Add `scale` times each adapter's offset to its frozen weight. Returns whether `model` has adapters."""
    adapters = [module for module in model.modules() if isinstance(module, _Adapter)]
    for adapter in adapters:
        adapter.merge(scale)
    return bool(adapters)


def is_adapter_parameter(name: str) -> bool:
    """Return whether the state-dict key `name` belongs to an adapter rather than to the adapted model."""
    return name.rpartition(".")[2].startswith("lora_")
