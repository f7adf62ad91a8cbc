"""Per-call decoding options, which override the defaults stored in MODEL, and the runtime configuration."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from fairseq_indic.errors import UserError
from fairseq_indic.formats.model_directory import MAX_BEAM, DecodingSettings

if TYPE_CHECKING:
    from fairseq_indic.translation.glossary import Glossary
    from fairseq_indic.translation.memory import TranslationMemory


@dataclass(frozen=True)
class GenerationOptions:
    """The options of one engine call.

    Attributes:
        beam: Beam size. None uses the model's default.
        length_penalty: Exponent of the length normalization. None uses the model's default.
        n_best: Number of translations of each text. The beam is at least this large.
        sample: Whether to sample instead of using beam search.
        temperature: Sampling temperature.
        top_k: Sample from this many most probable tokens; 0 means all.
        top_p: Sample from the most probable tokens with this cumulative probability.
        scores: Whether to return scores.
        alignments: Whether to return word alignments.
        confidence: Whether to return confidences and warnings. The translations are the same either way.
        coverage_weight: Reward per source word in the lexicon-guided search; 0 disables it. None uses the default.
    """

    beam: int | None = None
    length_penalty: float | None = None
    n_best: int = 1
    sample: bool = False
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    scores: bool = False
    alignments: bool = False
    confidence: bool = True
    coverage_weight: float | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.n_best <= MAX_BEAM:
            raise UserError(f"--n-best must be in [1, {MAX_BEAM}], but is {self.n_best}.")
        if not 0.01 <= self.temperature <= 100:
            raise UserError(f"--temperature must be in [0.01, 100], but is {self.temperature}.")
        if self.top_k < 0:
            raise UserError(f"--top-k must be at least 0, but is {self.top_k}.")
        if not 0 < self.top_p <= 1:
            raise UserError(f"--top-p must be in (0, 1], but is {self.top_p}.")
        if not self.sample and (self.temperature, self.top_k, self.top_p) != (1, 0, 1):
            raise UserError("--temperature, --top-k and --top-p apply to sampling only. Add --sample.")
        if self.sample and self.beam not in (None, 1):
            raise UserError(f"--sample uses no beam, but --beam is {self.beam}. Set the sample count with --n-best.")
        self.override_defaults(DecodingSettings())  # validates the overrides

    def override_defaults(self, defaults: DecodingSettings) -> DecodingSettings:
        """Return `defaults` with this call's beam size, length penalty and coverage weight."""
        decoding = replace(
            defaults,
            beam=defaults.beam if self.beam is None else self.beam,
            length_penalty=defaults.length_penalty if self.length_penalty is None else self.length_penalty,
            coverage_weight=defaults.coverage_weight if self.coverage_weight is None else self.coverage_weight,
        )
        return replace(decoding, beam=1 if self.sample else max(decoding.beam, self.n_best))


@dataclass(frozen=True)
class TranslationOptions(GenerationOptions):
    """The keyword arguments of the Translator's methods.

    Attributes:
        source_language: Required if the model has several source languages. It must be one of them.
        target_language: Likewise for the target.
        glossary: Fixed translations of terms.
        memory: Approved translations, which are returned instead of the model's.
        native_digits: Whether to write numbers in the digits of the target script.
        split_sentences: False treats each line as one sentence.
        sentences: Whether to return the offsets, confidence, warnings and glossary terms of each sentence.
    """

    source_language: str | None = None
    target_language: str | None = None
    glossary: "Glossary | None" = None
    memory: "TranslationMemory | None" = None
    native_digits: bool = False
    split_sentences: bool = True
    sentences: bool = False


@dataclass(frozen=True)
class RuntimeConfig:
    """Where a loaded model runs.

    Attributes:
        device: "cpu" or "cuda".
        threads: Number of CPU threads. None uses every core.
        seed: Random seed for sampling.
    """

    device: str = "cpu"
    threads: int | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        if self.device not in ("cpu", "cuda"):
            raise UserError(f"--device must be cpu or cuda, but is {self.device!r}.")
        if self.threads is not None and not 1 <= self.threads <= 1024:
            raise UserError(f"--threads must be in [1, 1024], but is {self.threads}.")
        if self.seed is not None and not 0 <= self.seed < 2**32 - 1:
            raise UserError(f"--seed must be in [0, {2**32 - 2}], but is {self.seed}.")
