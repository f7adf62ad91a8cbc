"""Mixed precision: the choice of the compute type, and dynamic loss scaling for float16. Weights stay in float32."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fairseq_indic.modules.layers import has_fast_bfloat16

_MIN_TENSOR_CORE_CAPABILITY = (7, 0)  # Volta; on earlier GPUs float16 is no faster than float32
_MIN_LOSS_SCALE, _MAX_LOSS_SCALE = 2.0**-10, 2.0**16
_SCALE_GROWTH_INTERVAL = 500  # backward passes without an overflow


def select_compute_dtype(precision: str, model: Any, device: torch.device) -> torch.dtype:
    """Return the dtype of the matmuls of `model` on `device`.

    Args:
        precision: `--precision`: "auto", "bf16", "fp16" or "fp32". "auto" is bfloat16 if the device has it in hardware,
            and otherwise float16 on a GPU with tensor cores.
        model: Lists in `bfloat16_devices` the device types on which it supports bfloat16. A model without that
            attribute, such as a stock one, uses float32 unless `precision` is "fp16". One whose activations
            exceed the range of float16 sets `supports_float16` to False.
        device: The device of the model's weights.
    """
    is_bfloat16_requested = precision == "bf16" or (precision == "auto" and has_fast_bfloat16(device))
    if is_bfloat16_requested and device.type in getattr(model, "bfloat16_devices", ()):
        return torch.bfloat16
    is_float16_requested = precision == "fp16" or (
        precision == "auto"
        and hasattr(model, "bfloat16_devices")
        and device.type == "cuda"
        and torch.cuda.get_device_capability(device) >= _MIN_TENSOR_CORE_CAPABILITY
    )
    return torch.float16 if is_float16_requested and getattr(model, "supports_float16", True) else torch.float32


def enable_autocast(model: Any, dtype: torch.dtype) -> AbstractContextManager:
    """Return a context in which `model` computes in `dtype`. It has no effect if that is the dtype of the weights."""
    weight = next(model.parameters())
    return nullcontext() if dtype == weight.dtype else torch.autocast(weight.device.type, dtype)


@dataclass
class LossScaler:
    """Dynamic loss scaling (Micikevicius et al. 2018) that unscales each batch's gradients at once.

    fairseq's scalers skip an update after an overflow, which needs all ranks to agree. With this one, a rank repeats
    its own batch, and the trainer only sees finite, unscaled gradients.
    """

    scale: float = 128.0  # as in fairseq, whose losses are sums over tokens
    steps_since_change: int = 0

    def unscale_gradients(self, gradients: list[Tensor]) -> bool:
        """Divide `gradients` by the scale in place, and return whether they are all finite."""
        torch._foreach_mul_(gradients, 1 / self.scale)
        if not torch.nn.utils.get_total_norm(gradients).isfinite():
            return False
        self.steps_since_change += 1
        if self.steps_since_change >= _SCALE_GROWTH_INTERVAL:
            self.scale, self.steps_since_change = min(2 * self.scale, _MAX_LOSS_SCALE), 0
        return True

    def reduce_scale(self) -> bool:
        """Halve the scale after an overflow. Returns False if it is already at its minimum."""
        if self.scale <= _MIN_LOSS_SCALE:
            return False
        self.scale, self.steps_since_change = self.scale / 2, 0
        return True
