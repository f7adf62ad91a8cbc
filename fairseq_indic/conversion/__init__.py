"""Conversion of fairseq checkpoints and published models to a MODEL directory."""

from fairseq_indic.errors import UserError

QUANTIZATIONS = ("int8", "float32")


def check_quantization(quantization: str) -> None:
    """Raise UserError unless `quantization` is one of `QUANTIZATIONS`."""
    if quantization not in QUANTIZATIONS:
        raise UserError(f"--quantization must be {' or '.join(QUANTIZATIONS)}, but is {quantization!r}.")
