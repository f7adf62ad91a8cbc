"""An output directory that stores the request that created it, so that repeating an interrupted command resumes it."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_indic.errors import UserError
from fairseq_indic.formats.manifest import DirectoryFormat
from fairseq_indic.io.filesystem import remove_output

logger = logging.getLogger(__name__)


def diff_requests(
    stored: Mapping[str, Any], request: Mapping[str, Any], keys: Iterable[str] | None = None
) -> list[str]:
    """Return the keys whose values differ between a request read from JSON and a new one.

    A missing key equals None, so a request stored before an optional setting existed still matches.

    Args:
        stored: The request in the manifest.
        request: The current request, compared after a JSON round trip.
        keys: The keys to compare. The default is every key of both.
    """
    current = json.loads(json.dumps(request))
    return [key for key in ({**stored, **current} if keys is None else keys) if stored.get(key) != current.get(key)]


@dataclass(frozen=True)
class ResumableOutput:
    """The working directory of a resumable command. The caller acquires the lock and writes the manifest."""

    directory: Path
    format: DirectoryFormat
    force: bool  # restart if the stored request differs

    def read_state(self, describe_change: Callable[[dict[str, Any]], str]) -> dict[str, Any] | None:
        """Return the manifest fields to resume from, or None if the run must start from the beginning.

        Args:
            describe_change: Maps the manifest fields to how their request differs from the current one, or to "".

        Raises:
            UserError: The request differs and `force` is not set.
        """
        if not self.format.matches_directory(self.directory):
            return None
        state = self.format.read_manifest(self.directory)
        if not (change := describe_change(state)):
            return state
        if self.force:
            return None
        raise UserError(
            f"{self.directory} contains an unfinished run with {change}. Repeat its command to resume it, "
            "choose another --out, or add --force to restart."
        )

    @contextmanager
    def guard(self, is_resumable: Callable[[], bool]) -> Iterator[None]:
        """Log how to resume after Ctrl-C. On any exit, remove the directory unless `is_resumable()`."""
        try:
            yield
        except KeyboardInterrupt:
            logger.info("Interrupted. Run the same command to resume.")
            raise
        finally:
            if not is_resumable():
                remove_output(self.directory)
