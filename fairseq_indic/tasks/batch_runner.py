"""The forward and backward pass of one batch, in micro-batches that fit in the device's memory.

fairseq skips a batch that runs out of memory and counts no update, so a run whose batches are all too large never
trains. Here such a batch is split, and its gradient is the same as without splitting.
"""

import logging
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from fairseq import utils
from fairseq.optim.amp_optimizer import AMPOptimizer
from torch import Tensor, nn

from fairseq_indic.errors import UserError
from fairseq_indic.tasks.precision import LossScaler, enable_autocast, select_compute_dtype

logger = logging.getLogger(__name__)

type Sample = dict[str, Any]
type StepOutput = tuple[Tensor, int, dict[str, Any]]  # a criterion's loss, sample size and logging output

_ALLOCATION_ERRORS = ("out of memory", "ALLOC_FAILED", "can't allocate memory")  # CUDA; cuBLAS and cuDNN; the CPU
_USABLE_MEMORY_FRACTION = 0.85  # the remainder is for fragmentation and the libraries' workspaces
_STATE_BYTES_PER_PARAMETER = 16  # a gradient, two moments, and the optimizer's temporaries
_LOSS_BYTES_PER_LOGIT = 16  # the logits, the float32 log-probabilities, and the gradients of both
_ACTIVATIONS_PER_FEATURE = 1.5  # saved values for each input and output feature of a weight matrix


class DeviceMemoryError(UserError, RuntimeError):
    """A batch does not fit in memory and cannot be split. fairseq saves crash.pt for all but a RuntimeError."""


def is_allocation_error(error: BaseException) -> bool:
    return isinstance(error, RuntimeError) and any(text in str(error) for text in _ALLOCATION_ERRORS)


def estimate_bytes_per_token(model: nn.Module, target_vocab_size: int, dtype: torch.dtype) -> int:
    """Estimate the peak activation memory of a training step in `dtype`, per source and target token pair."""
    feature_count = sum(
        sum(weight.shape)
        for weight in model.parameters()
        if weight.dim() == 2 and not hasattr(weight, "is_lookup_table")
    )
    return round(_ACTIVATIONS_PER_FEATURE * dtype.itemsize * feature_count) + _LOSS_BYTES_PER_LOGIT * target_vocab_size


def get_available_memory(device: torch.device) -> float:
    """Return the bytes that torch can still allocate on a GPU, including its cached blocks. A CPU has no limit."""
    if device.type != "cuda":
        return math.inf
    cached_bytes = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached_bytes


def count_padded_tokens(sample: Sample) -> int:
    """Return the size of `sample` as `--max-tokens` counts it: the larger side, including padding."""
    return max(sample["net_input"]["src_tokens"].numel(), sample["target"].numel())


def split_sample(sample: Sample, max_tokens: float, padding_idx: int) -> list[Sample]:
    """Split `sample` into equal runs of sentences, each with one sentence or at most `max_tokens` padded tokens."""
    sentence_count, token_count = sample["nsentences"], count_padded_tokens(sample)
    if token_count <= max_tokens:
        return [sample]
    max_rows = max(1, int(max_tokens * sentence_count / token_count))
    row_count = math.ceil(sentence_count / math.ceil(sentence_count / max_rows))
    parts = []
    for start in range(0, sentence_count, row_count):
        part = utils.apply_to_sample(lambda tensor, start=start: tensor[start : start + row_count], sample)
        net_input = part["net_input"]
        # fairseq's LSTM requires the padded length to be that of the longest source.
        net_input["src_tokens"] = net_input["src_tokens"][:, : int(net_input["src_lengths"].max())].contiguous()
        part["nsentences"], part["ntokens"] = len(part["target"]), int((part["target"] != padding_idx).sum())
        parts.append(part)
    return parts


class BatchRunner:
    """Runs a task's training and validation steps in mixed precision, within the device's memory.

    Args:
        precision: `--precision`.
        target_dictionary: Gives the padding index and the size of the output layer.
    """

    def __init__(self, precision: str, target_dictionary: Any) -> None:
        self.precision, self.target_dictionary = precision, target_dictionary
        self.loss_scaler = LossScaler()
        self.max_micro_batch_tokens: float | None = None  # estimated at the first step, and lowered after a failure

    def compute_gradients(
        self, sample: Sample, model: Any, criterion: Any, optimizer: Any, ignore_grad: bool
    ) -> StepOutput:
        """Add the gradient of `sample` to those of `model`. The arguments are those of `FairseqTask.train_step`."""
        has_amp_scaler = isinstance(optimizer, AMPOptimizer) and optimizer.scaler.is_enabled()
        dtype = torch.float16 if has_amp_scaler else self._select_dtype(model)
        needs_scaling = dtype == torch.float16 and not has_amp_scaler and dtype != next(model.parameters()).dtype
        parameters = list(model.parameters())

        def run_backward(part: Sample, dtype: torch.dtype, scale: float = 1) -> StepOutput:
            with enable_autocast(model, dtype):
                loss, sample_size, logging_output = criterion(model, part)
            optimizer.backward(loss * 0 if ignore_grad else loss if scale == 1 else loss * scale)
            return loss.detach(), sample_size, logging_output

        def run_attempt() -> StepOutput:
            _clear_gradients(parameters)
            parts, scaler = self._split(sample), self.loss_scaler
            if not needs_scaling:
                return _sum_outputs(run_backward(part, dtype) for part in parts)
            while True:
                output = _sum_outputs(run_backward(part, dtype, scaler.scale) for part in parts)
                if scaler.unscale_gradients([weight.grad for weight in parameters if weight.grad is not None]):
                    return output
                _clear_gradients(parameters)
                if not (output[0].isfinite() and scaler.reduce_scale()):  # no scale avoids this overflow
                    return _sum_outputs(run_backward(part, torch.float32) for part in parts)

        if hasattr(model, "require_backward_grad_sync"):  # torch's DDP and FSDP communicate in each backward pass
            return _run_without_retry(partial(run_backward, sample, torch.float32 if needs_scaling else dtype))
        accumulated = [(weight, weight.grad) for weight in parameters if weight.grad is not None]  # by --update-freq
        output = self._retry_until_fit(run_attempt, sample, model, dtype)
        for weight, gradient in accumulated:
            weight.grad = gradient if weight.grad is None else weight.grad.add_(gradient)
        return output

    @torch.no_grad()
    def evaluate_batch(self, sample: Sample, model: Any, evaluate: Callable[[Sample], StepOutput]) -> StepOutput:
        """Return the sum of `evaluate` over the micro-batches of `sample`."""
        dtype = self._select_dtype(model)

        def evaluate_part(part: Sample) -> StepOutput:
            with enable_autocast(model, dtype):
                output = evaluate(part)
            return evaluate(part) if dtype == torch.float16 and not output[0].isfinite() else output

        return self._retry_until_fit(
            lambda: _sum_outputs(map(evaluate_part, self._split(sample))), sample, model, dtype
        )

    def _select_dtype(self, model: Any) -> torch.dtype:
        weight = next(model.parameters())
        if weight.dtype != torch.float32:  # fairseq's --fp16
            return weight.dtype
        return select_compute_dtype(self.precision, model, weight.device)

    def _split(self, sample: Sample) -> list[Sample]:
        return split_sample(sample, self.max_micro_batch_tokens or math.inf, self.target_dictionary.pad())

    def _estimate_max_tokens(self, model: Any, dtype: torch.dtype) -> float:
        parameters = list(model.parameters())
        state_bytes = _STATE_BYTES_PER_PARAMETER * sum(weight.numel() for weight in parameters if weight.requires_grad)
        activation_bytes = _USABLE_MEMORY_FRACTION * get_available_memory(parameters[0].device) - state_bytes
        return max(1, activation_bytes / estimate_bytes_per_token(model, len(self.target_dictionary), dtype))

    def _retry_until_fit(
        self, run_attempt: Callable[[], StepOutput], sample: Sample, model: Any, dtype: torch.dtype
    ) -> StepOutput:
        """Call `run_attempt`, and halve the micro-batch size after each failed allocation."""
        if self.max_micro_batch_tokens is None:
            self.max_micro_batch_tokens = self._estimate_max_tokens(model, dtype)
        while True:
            try:
                return run_attempt()
            except RuntimeError as error:
                if not is_allocation_error(error):
                    raise
            # Outside the except block, whose traceback keeps the failed attempt's activations allocated.
            torch.cuda.empty_cache()
            sentence_tokens = count_padded_tokens(sample) // sample["nsentences"]
            failed_rows = self._split(sample)[0]["nsentences"]
            if failed_rows == 1:
                raise DeviceMemoryError(
                    f"The device has too little free memory for one sentence of {sentence_tokens} tokens. "
                    "Stop other programs that use it, choose a smaller model, or train on the CPU with --cpu."
                )
            self.max_micro_batch_tokens = sentence_tokens * math.ceil(failed_rows / 2)
            logger.warning(
                "A batch did not fit in memory. Accumulating gradients over parts of at most %d tokens.",
                self.max_micro_batch_tokens,
            )


def _run_without_retry(run_step: Callable[[], StepOutput]) -> StepOutput:
    try:
        return run_step()
    except RuntimeError as error:
        if not is_allocation_error(error):
            raise
        raise DeviceMemoryError(
            "A batch did not fit in memory, and this --ddp-backend cannot split it. "
            "Use --ddp-backend legacy_ddp, or a lower --max-tokens."
        ) from error


def _clear_gradients(parameters: Iterable[Tensor]) -> None:
    for weight in parameters:
        weight.grad = None


def _sum_outputs(outputs: Iterable[StepOutput]) -> StepOutput:
    losses, sample_sizes, logs = zip(*outputs, strict=True)
    totals = {key: sum((log[key] for log in logs[1:]), value) for key, value in logs[0].items()}
    return sum(losses[1:], losses[0]), sum(sample_sizes), totals
