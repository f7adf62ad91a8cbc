"""Minimum-risk training (Shen et al. 2016), over beam candidates and mixed with likelihood (Edunov et al. 2018)."""

from dataclasses import dataclass, field
from typing import Any

import torch.nn.functional as F
from fairseq import metrics
from fairseq.criterions import register_criterion
from fairseq.dataclass import ChoiceEnum
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fairseq_indic.criterions.cross_entropy import CrossEntropy, CrossEntropySettings, compute_packed_logits
from fairseq_indic.data.pair_dataset import build_prev_output_tokens
from fairseq_indic.errors import UserError
from fairseq_indic.modules.layers import PackedLayout

REWARD_CHOICES: Any = ChoiceEnum(["chrf++", "bleu"])


@dataclass
class MinimumRiskSettings(CrossEntropySettings):
    reward: REWARD_CHOICES = field(default="chrf++", metadata={"help": "sentence-level metric to maximize"})
    candidates: int = field(default=6, metadata={"help": "number of beam candidates for each source"})
    sharpness: float = field(default=5.0, metadata={"help": "scale of the length-normalized log-probabilities"})
    likelihood_weight: float = field(default=0.1, metadata={"help": "weight of the references' cross-entropy"})


def compute_expected_reward(scores: Tensor, rewards: Tensor, sharpness: float) -> Tensor:
    """Return the [batch] expectation of `rewards` under softmax(`sharpness` * `scores`), both [batch, candidates]."""
    return ((sharpness * scores).softmax(1) * rewards).sum(1)


@register_criterion("indic_minimum_risk", dataclass=MinimumRiskSettings)
class MinimumRisk(CrossEntropy):
    """Maximizes the expected reward of the model's n-best list. Validation reports plain cross-entropy.

    Checkpoints store this class name, and fairseq compares it on resume.
    """

    def __init__(
        self,
        task: Any,
        label_smoothing: float,
        sentence_avg: bool,
        reward: str,
        candidates: int,
        sharpness: float,
        likelihood_weight: float,
    ) -> None:
        super().__init__(task, label_smoothing, sentence_avg)
        if candidates < 2 or sharpness <= 0 or likelihood_weight < 0:
            raise UserError(
                "--candidates must be at least 2, --sharpness above 0 and --likelihood-weight at least 0, but they are "
                f"{candidates}, {sharpness:g} and {likelihood_weight:g}."
            )
        self.reward, self.candidate_count = str(reward), candidates
        self.sharpness, self.likelihood_weight = sharpness, likelihood_weight

    def forward(self, model: Any, sample: dict[str, Any], reduce: bool = True) -> tuple[Tensor, int, dict[str, Any]]:
        cross_entropy, sample_size, logging_output = super().forward(model, sample)
        if not model.training:
            return cross_entropy, sample_size, logging_output
        source = {name: sample["net_input"][name] for name in ("src_tokens", "src_lengths")}
        nbest_lists = self.task.generate_hypotheses(model, source, self.candidate_count)
        model.train()  # the generator disabled dropout
        ranks = range(self.candidate_count)
        candidates = [nbest[rank % len(nbest)] for nbest in nbest_lists for rank in ranks]
        references = [ids[ids != self.padding_idx] for ids in sample["target"].cpu() for _ in ranks]
        rewards = self.task.score_hypotheses(candidates, references, self.reward).by_sentence() / 100
        scores = self._compute_mean_log_probs(model, source, candidates).view(-1, self.candidate_count)
        expected_reward = compute_expected_reward(scores, scores.new_tensor(rewards).view_as(scores), self.sharpness)
        # The risk is weighted by the reference length, so that it is a sum over tokens like the cross-entropy.
        risk = ((1 - expected_reward) * (sample["target"] != self.padding_idx).sum(1)).sum()
        loss = risk + self.likelihood_weight * cross_entropy
        return loss, sample_size, {**logging_output, "loss": loss.detach(), "reward": expected_reward.detach().sum()}

    def _compute_mean_log_probs(self, model: Any, source: dict[str, Tensor], candidates: list[Tensor]) -> Tensor:
        targets = pad_sequence(candidates, True, self.padding_idx).to(source["src_tokens"].device)
        net_input = {name: values.repeat_interleave(self.candidate_count, 0) for name, values in source.items()}
        net_input["prev_output_tokens"] = build_prev_output_tokens(targets, self.task.target_dictionary)
        layout = PackedLayout(targets != self.padding_idx)
        logits = compute_packed_logits(model, net_input, layout)
        token_losses = F.cross_entropy(logits.float(), layout.pack(targets), reduction="none")
        return -layout.unpack(token_losses).sum(1) / layout.token_mask.sum(1)

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        super().reduce_metrics(logging_outputs)
        if "reward" in logging_outputs[0]:
            reward, sentence_count = (
                float(sum(log[name] for log in logging_outputs)) for name in ("reward", "nsentences")
            )
            metrics.log_scalar("reward", 100 * reward / sentence_count, sentence_count, round=2)
