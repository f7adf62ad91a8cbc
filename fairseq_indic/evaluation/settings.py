"""The options of `score`. The command line reads their defaults, so this module must not import NumPy."""

from dataclasses import dataclass
from pathlib import Path

DEFAULT_METRICS = ("bleu", "chrf++", "ribes")


@dataclass(frozen=True)
class ScoreSettings:
    """The options of `compare_systems`.

    Attributes:
        metrics: Metric names, or `all`.
        tokenize: `indic`, `13a` or `none`. None selects by the script of the references.
        confidence: Compute confidence intervals for a single system too. Several systems always have them.
        source: The source text, for the HTML report.
        documents: A file with the document name of each sentence.
        human: A file of human scores to correlate each metric with.
        encoding: The encoding of all input files.
    """

    metrics: tuple[str, ...] = DEFAULT_METRICS
    tokenize: str | None = None
    confidence: bool = False
    source: Path | None = None
    documents: Path | None = None
    human: Path | None = None
    encoding: str = "utf-8"
