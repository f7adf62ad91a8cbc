"""The MODEL directory: its manifest, its file layout, and the length limits that apply to every model."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self

from fairseq_indic.errors import UserError
from fairseq_indic.formats.manifest import DirectoryFormat

MODEL_FORMAT = DirectoryFormat("MODEL", "model.json", version=1, creator_command="fairseq-indic train")

CTRANSLATE2_DIRECTORY = "ctranslate2"
CHECKPOINTS_DIRECTORY = "checkpoints"
LEXICON_DIRECTORY = "lexicon"
BEST_CHECKPOINT = Path(CHECKPOINTS_DIRECTORY, "checkpoint_best.pt")

MAX_POSITIONS = 1024  # tokens, on both sides
MAX_BEAM = 200
# The default output length limit, in training and in inference: MAX_LENGTH_RATIO * source tokens + MAX_LENGTH_MARGIN.
MAX_LENGTH_RATIO = 3.0
MAX_LENGTH_MARGIN = 10
DEFAULT_COVERAGE_WEIGHT = 4.0  # of a new Transformer, unless validation scores higher with 0


class _PipelineLanguages(Protocol):
    source_language: str
    target_language: str
    is_multilingual: bool


def get_lexicon_directory(model_directory: Path, pipeline: _PipelineLanguages) -> Path:
    """Return the lexicon's path for the selected direction of `pipeline`. A multilingual model has one for each."""
    name = f"{pipeline.source_language}-{pipeline.target_language}" if pipeline.is_multilingual else ""
    return model_directory / LEXICON_DIRECTORY / name


@dataclass(frozen=True)
class DecodingSettings:
    """A model's default search parameters. The field names are stored in model.json.

    Attributes:
        beam: Beam size.
        length_penalty: A hypothesis's score is its log-probability divided by `length ** length_penalty`.
        max_length_ratio: Maximum number of output tokens per source token.
        max_length_margin: Number of output tokens allowed in addition.
        shortlist: Whether to restrict an imported model's output to the candidates in MODEL/ctranslate2/vmap.txt.
        coverage_weight: The reward for translating a source word as the lexicon does, in a second search for each
            sentence whose first translation omits or repeats words. 0 disables that search.
    """

    beam: int = 4
    length_penalty: float = 1.0
    max_length_ratio: float = MAX_LENGTH_RATIO
    max_length_margin: int = MAX_LENGTH_MARGIN
    shortlist: bool = False
    coverage_weight: float = 0.0

    def __post_init__(self) -> None:
        if not 1 <= self.beam <= MAX_BEAM:
            raise UserError(f"--beam must be in [1, {MAX_BEAM}], but is {self.beam}.")
        if not -10 <= self.length_penalty <= 10:
            raise UserError(f"--length-penalty must be in [-10, 10], but is {self.length_penalty}.")
        if not 0 <= self.coverage_weight <= 20:
            raise UserError(f"--coverage-weight must be in [0, 20], but is {self.coverage_weight}.")
        if not 0 < self.max_length_ratio < math.inf:
            raise UserError(f"max_length_ratio must be positive and finite, but is {self.max_length_ratio}.")
        if self.max_length_margin < 0:
            raise UserError(f"max_length_margin must be at least 0, but is {self.max_length_margin}.")

    def compute_max_output_length(self, source_length: int) -> int:
        """Return the maximum number of output tokens for a source of `source_length` tokens."""
        return min(int(self.max_length_ratio * source_length) + self.max_length_margin, MAX_POSITIONS - 2)


@dataclass(frozen=True)
class ModelManifest:
    """The content of model.json.

    Attributes:
        engine: "ctranslate2", "fairseq" or "statistical"; None until training has finished.
        decoding: Default search parameters.
        max_source_tokens: A longer sentence is split, and its parts are translated separately.
        training: Provenance of the model. Inference does not read it.
    """

    engine: str | None = None
    decoding: DecodingSettings = field(default_factory=DecodingSettings)
    max_source_tokens: int = 200
    training: dict[str, Any] = field(default_factory=dict)

    def save(self, directory: Path) -> None:
        """Write the manifest into the MODEL at `directory`."""
        MODEL_FORMAT.write_manifest(directory, asdict(self))

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read the manifest of the MODEL at `directory`."""
        fields = MODEL_FORMAT.read_manifest(directory)
        try:
            return cls(**{**fields, "decoding": DecodingSettings(**fields["decoding"])})
        except (KeyError, TypeError) as error:
            path = directory / MODEL_FORMAT.manifest_name
            raise UserError(f"{path} is corrupt ({error}). Restore it from a backup.") from error

    @classmethod
    def load_finished(cls, directory: Path) -> Self:
        """Like `load`, but raise UserError if training has not finished."""
        manifest = cls.load(directory)
        if manifest.engine is None:
            raise UserError(f"Training of {directory} has not finished. Rerun the same `fairseq-indic train` command.")
        return manifest
