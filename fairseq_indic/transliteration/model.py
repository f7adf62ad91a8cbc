"""The shipped models: for each alphabet, one NumPy archive with both directions and a frequency table."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from fairseq_indic.transliteration.frequencies import HashedScores
from fairseq_indic.transliteration.pair_model import PairModel

SHIPPED_MODEL_DIRECTORY = Path(__file__).parent / "resources"
FROM_LATIN, TO_LATIN, FREQUENCIES = "from_latin", "to_latin", "frequencies"  # the parts of an archive
# The language whose model serves a script's other languages.
_MODEL_LANGUAGE_BY_SCRIPT = {
    "Arab": "ur", "Beng": "bn", "Deva": "hi", "Gujr": "gu", "Guru": "pa", "Knda": "kn", "Mlym": "ml", "Olck": "sat",
    "Orya": "or", "Taml": "ta", "Telu": "te",
}  # fmt: skip
# These have no TO_LATIN part: their words are converted to the script of a related language with more data.
SUBSTITUTE_LANGUAGES = {"gu": "hi", "kn": "te", "mr": "hi", "pa": "hi"}
# From Latin, the Hindi model's converted output is mixed in with these weights: for romanized words, and for English.
HINDI_WEIGHTS = {
    "ml": (0.0, 0.2),
    "sat": (0.0, 0.0),
    **dict.fromkeys(["hi", "ur"], (1.0, 1.0)),  # so Urdu has no FROM_LATIN part
    **dict.fromkeys(["gu", "mr", "pa"], (0.4, 1.0)),
    **dict.fromkeys(["bn", "kn", "or", "ta", "te"], (0.0, 0.4)),
}
MODEL_LANGUAGES = (*_MODEL_LANGUAGE_BY_SCRIPT.values(), "mr")


def find_model_language(language: str, script: str) -> str | None:
    """Return the language of the model for `language` in `script`, or None if that script has no model."""
    return "mr" if script == "Deva" and language in ("mr", "kok") else _MODEL_LANGUAGE_BY_SCRIPT.get(script)


@cache
def load_pair_model(model_language: str, part: str) -> PairModel:
    """Load the direction `part`, FROM_LATIN or TO_LATIN, of a language in MODEL_LANGUAGES."""
    return PairModel(_read_part(model_language, part))


@cache
def load_frequencies(model_language: str) -> HashedScores:
    """Load the scores of the frequent words, and of word pairs, of English or a language in MODEL_LANGUAGES."""
    return HashedScores(_read_part(model_language, FREQUENCIES))


def save_parts(path: Path, parts: Mapping[str, PairModel | HashedScores]) -> None:
    """Write the archive `path`."""
    arrays = {f"{part}.{name}": array for part, value in parts.items() for name, array in value.arrays.items()}
    np.savez_compressed(path, allow_pickle=False, **arrays)


def _read_part(model_language: str, part: str) -> dict[str, np.ndarray]:
    with np.load(SHIPPED_MODEL_DIRECTORY / f"{model_language}.npz") as archive:
        return {name.partition(".")[2]: archive[name] for name in archive.files if name.startswith(part)}
