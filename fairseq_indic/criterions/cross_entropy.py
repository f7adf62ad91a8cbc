"""The criterion `indic_cross_entropy`: fairseq's label-smoothed cross-entropy, fused, with token accuracy logged."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from fairseq import metrics, utils
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.dataclass import FairseqDataclass
from omegaconf import II
from torch import Tensor

from fairseq_indic.errors import UserError
from fairseq_indic.models.base import is_packed_model
from fairseq_indic.modules.kernels.primitives import supports_cpu_kernels, to_numpy
from fairseq_indic.modules.kernels.rowwise import compute_loss_and_gradient
from fairseq_indic.modules.layers import PackedLayout
from fairseq_indic.modules.transformer import OutputSubset

_SUBSET_SIZE_MULTIPLE = 128  # oneDNN compiles a kernel for each matmul shape


class _NumbaCrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        results = torch.empty(len(targets), 3)
        ctx.gradient = logits.detach()
        ctx.gradient[len(targets) :] = 0
        token_logits = to_numpy(ctx.gradient[: len(targets)])
        compute_loss_and_gradient(token_logits, to_numpy(targets), np.float32(smoothing), to_numpy(results))
        return results.sum(0)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        gradient, ctx.gradient = ctx.gradient, None
        return gradient if grad[0] == 1 else gradient.mul_(grad[0]), None, None


def compute_smoothed_cross_entropy(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """Compute label-smoothed cross-entropy, summed over tokens.

    Args:
        logits: [rows, vocab_size]. May be overwritten. Rows after the last target are alignment rows, and are ignored.
        targets: [tokens] target ids.
        smoothing: Probability mass distributed over the non-target tokens.

    Returns:
        The loss, the negative log-likelihood and the number of correct predictions. Only the loss is differentiable.
    """
    if supports_cpu_kernels(logits):
        return _NumbaCrossEntropy.apply(logits, targets, smoothing)
    logits = logits[: len(targets)]
    log_probs = logits.log_softmax(1, dtype=torch.float32)
    nll_loss = -log_probs.gather(1, targets[:, None]).sum()
    epsilon = smoothing / (logits.size(1) - 1)
    loss = (1 - smoothing - epsilon) * nll_loss - epsilon * log_probs.sum()
    return torch.stack([loss, nll_loss, (logits.argmax(1) == targets).sum()])


def compute_packed_logits(model: Any, net_input: dict[str, Tensor], layout: PackedLayout) -> Tensor:
    """Return [tokens, vocab_size] logits in the target `layout`, from a `PackedModel` or a stock fairseq model."""
    return model(**net_input, layout=layout) if is_packed_model(model) else layout.pack(model(**net_input)[0])


def sample_output_vocabulary(targets: Tensor, weights: Tensor, min_samples: int) -> tuple[OutputSubset, Tensor]:
    """Select the tokens that a sampled softmax (Jean et al. 2015) normalizes over: `targets`, and others at random.

    The others come from priority sampling (Duffield et al. 2007). Adding -log(inclusion probability) to their logits
    makes the sum of exponentials an unbiased estimate of the whole vocabulary's.

    Args:
        targets: [tokens] target ids.
        weights: [vocab_size] positive sampling weights.
        min_samples: The minimum number of other tokens.

    Returns:
        The subset, and the indices of `targets` in it.
    """
    target_ids, target_indices = targets.unique(return_inverse=True)
    sample_count = min_samples + -(len(target_ids) + min_samples) % _SUBSET_SIZE_MULTIPLE
    sample_count = min(sample_count, len(weights) - len(target_ids))
    priorities = (weights / (1 - torch.rand_like(weights))).index_fill_(0, target_ids, 0)
    priorities, sampled_ids = priorities.topk(sample_count + 1)
    corrections = (priorities[-1] / weights[sampled_ids[:-1]]).clamp_min(1).log()
    bias = torch.cat([corrections.new_zeros(len(target_ids)), corrections])
    return OutputSubset(torch.cat([target_ids, sampled_ids[:-1]]), bias), target_indices


@dataclass
class CrossEntropySettings(FairseqDataclass):
    label_smoothing: float = field(default=0.0, metadata={"help": "probability mass given to the non-target tokens"})
    softmax_samples: int = field(default=0, metadata={"help": "sample this many tokens beside the targets; 0 is all"})
    sentence_avg: bool = II("optimization.sentence_avg")


@register_criterion("indic_cross_entropy", dataclass=CrossEntropySettings)
class CrossEntropy(FairseqCriterion):
    """Checkpoints store this class name, and fairseq compares it on resume."""

    def __init__(self, task: Any, label_smoothing: float, sentence_avg: bool, softmax_samples: int = 0) -> None:
        super().__init__(task)
        if softmax_samples < 0:
            raise UserError(f"--softmax-samples must be at least 0, but is {softmax_samples}.")
        self.label_smoothing, self.sentence_avg, self.softmax_samples = label_smoothing, sentence_avg, softmax_samples

    @cached_property
    def sampling_weights(self) -> Tensor:
        """[vocab_size] the square root of each token's smoothed count in the training targets."""
        counts = np.bincount(self.task.aligned_sample.pairs.target.tokens, minlength=len(self.task.target_dictionary))
        return torch.from_numpy(counts + 2).float().sqrt()

    def forward(self, model: Any, sample: dict[str, Any], reduce: bool = True) -> tuple[Tensor, int, dict[str, Any]]:
        layout = PackedLayout(sample["target"] != self.padding_idx)
        targets = layout.strip_alignment_rows(layout.pack(sample["target"]))
        if self.softmax_samples and model.training and getattr(model, "supports_output_subset", False):
            weights = self.sampling_weights.to(targets.device)
            subset, targets = sample_output_vocabulary(targets, weights, self.softmax_samples)
            logits = model(**sample["net_input"], layout=layout, output_subset=subset)
        else:
            logits = compute_packed_logits(model, sample["net_input"], layout)
        sums = compute_smoothed_cross_entropy(logits, targets, self.label_smoothing)
        sample_size = sample["nsentences"] if self.sentence_avg else sample["ntokens"]
        logging_output = dict(zip(("loss", "nll_loss", "correct"), sums.detach(), strict=True))
        logging_output.update(ntokens=sample["ntokens"], nsentences=sample["nsentences"], sample_size=sample_size)
        return sums[0], sample_size, logging_output

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        """Log the losses in bits, as fairseq's criterions do."""
        names = ("loss", "nll_loss", "correct", "ntokens", "sample_size")
        loss, nll_loss, correct_count, token_count, sample_size = (
            float(sum(log.get(name, 0) for log in logging_outputs)) for name in names
        )
        metrics.log_scalar("loss", loss / sample_size / math.log(2), sample_size, round=3)
        metrics.log_scalar("nll_loss", nll_loss / token_count / math.log(2), token_count, round=3)
        metrics.log_derived("ppl", lambda meters: utils.get_perplexity(meters["nll_loss"].avg))
        metrics.log_scalar("accuracy", 100 * correct_count / token_count, token_count, round=2)

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True
