"""The scorers `indic_bleu` and `ribes`, which match `fairseq-indic score`, and the validation metric `chrf`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from fairseq import metrics
from fairseq.dataclass import FairseqDataclass
from fairseq.scoring import BaseScorer, register_scorer

from fairseq_indic.evaluation.metrics import METRICS
from fairseq_indic.evaluation.scores import Score, Scorer
from fairseq_indic.languages import UNDETERMINED

_CHRF_KEY_PREFIX = "_chrf_"


@dataclass
class ScorerConfig(FairseqDataclass):
    """The scorers have no flags, but fairseq's registry requires a dataclass."""


class _TextScorer(BaseScorer):
    metric: str

    def _compute_score(self) -> Score:
        # fairseq passes no language to a scorer. These metrics need only the script, which the references determine.
        return Scorer([self.ref], UNDETERMINED).score(self.pred, [self.metric])[self.metric]

    def score(self) -> float:
        return self._compute_score().value

    def result_string(self) -> str:
        return str(self._compute_score())


@register_scorer("indic_bleu", dataclass=ScorerConfig)
class IndicBleuScorer(_TextScorer):
    metric = "bleu"


@register_scorer("ribes", dataclass=ScorerConfig)
class RibesScorer(_TextScorer):
    metric = "ribes"


def compute_chrf_statistics(task: Any, model: Any, sample: dict[str, Any], stride: int) -> dict[str, float]:
    """Decode part of a validation batch greedily, and compute the sufficient statistics of chrF++.

    Args:
        task: The `IndicTranslationTask`.
        model: The model being validated.
        sample: The batch.
        stride: Only sentences whose id is a multiple of this are decoded.

    Returns:
        Logging outputs that can be summed over batches and ranks. They are Python floats, because a checkpoint with
        NumPy values in its meters does not load with `weights_only=True`.
    """
    is_selected = sample["id"] % stride == 0
    hypotheses, references = [], [ids[ids != task.target_dictionary.pad()] for ids in sample["target"][is_selected]]
    if references:
        source = {name: sample["net_input"][name][is_selected] for name in ("src_tokens", "src_lengths")}
        hypotheses = [best for (best,) in task.generate_hypotheses(model, source, beam_size=1)]
    totals = task.score_hypotheses(hypotheses, references, "chrf++").statistics.sum(0)
    return {f"{_CHRF_KEY_PREFIX}{index}": float(total) for index, total in enumerate(totals)}


def log_chrf(logging_outputs: Sequence[dict[str, Any]]) -> None:
    """Sum the statistics from `compute_chrf_statistics` in `logging_outputs`, if any, and log the metric `chrf`."""
    keys = [key for key in logging_outputs[0] if key.startswith(_CHRF_KEY_PREFIX)]
    for key in keys:
        metrics.log_scalar_sum(key, float(sum(log[key] for log in logging_outputs)))
    if keys:
        compute_chrf = METRICS["chrf++"].compute_value
        metrics.log_derived(
            "chrf", lambda meters: round(float(compute_chrf(np.array([meters[k].sum for k in keys]))), 2)
        )
