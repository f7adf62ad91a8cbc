"""Writing the lexicon of each direction of a MODEL."""

from functools import reduce
from pathlib import Path

from fairseq_indic.conversion.text_samples import sample_directions
from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.formats.model_directory import get_lexicon_directory
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.pipeline.text_pipeline import TextPipeline

MAX_LEXICON_SECONDS = 30
_ALIGNED_BYTES_PER_SECOND = 1_500_000  # of source text


def write_lexicons(
    corpus: DataDirectory,
    pipeline: TextPipeline,
    model_directory: Path,
    seconds: float = MAX_LEXICON_SECONDS,
    base_directory: Path | None = None,
) -> None:
    """Learn a lexicon for each direction from real pairs. Synthetic pairs would reproduce another model's errors.

    Args:
        corpus: The DATA directory.
        pipeline: Its text pipeline.
        model_directory: The MODEL directory to write to.
        seconds: Approximate time budget, which determines the sample size.
        base_directory: The MODEL that is being fine-tuned. Its lexicons are merged in.
    """
    max_bytes = int(max(seconds, 1) * _ALIGNED_BYTES_PER_SECOND)
    samples = sample_directions(corpus, "train", max_bytes, synthetic=False)
    for direction in pipeline.directions:
        view = pipeline.between(*direction)
        lexicons = [Lexicon.learn(*samples[direction])] if direction in samples else []
        if base_directory and (path := get_lexicon_directory(base_directory, view)).is_dir():
            lexicons.append(Lexicon.load(path))
        if lexicons:
            reduce(Lexicon.merge, lexicons).save(get_lexicon_directory(model_directory, view))
