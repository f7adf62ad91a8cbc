"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from fairseq_indic.errors import UserError


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Convert a ModuleNotFoundError in the block into a UserError with the command that installs `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(
            f'This needs {error.name}, which is not installed. In the project directory, run: pip install ".[{extra}]"'
        ) from error
