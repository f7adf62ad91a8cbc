"""Progress reporting: a progress bar on a terminal, and periodic log lines otherwise."""

import logging
import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from fairseq_indic.io.files import ProgressCallback

logger = logging.getLogger(__name__)


class ProgressBar:
    """A transient progress bar on standard error, which falls back to the log if that is not a terminal.

    Args:
        total: The amount of work, or None if it is unknown.
        description: The label for `advance`. Leave it empty to report with `set_status` instead.
        log_interval: The minimum number of seconds between progress lines in the log.
    """

    def __init__(self, total: float | None, description: str = "", *, log_interval: float = 10.0) -> None:
        self._total, self._description, self._log_interval = total, description, log_interval
        self._completed, self._start_time = 0, time.monotonic()
        self._last_log_time = self._start_time if description else -math.inf
        self._display = None
        if sys.stderr.isatty() and logger.isEnabledFor(logging.INFO):
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn

            columns = () if description else (BarColumn(), TextColumn("{task.description}"))
            self._display = Progress(
                *columns,
                console=Console(stderr=True),
                transient=True,
                auto_refresh=bool(description),
                refresh_per_second=4,
            )
            self._task_id = self._display.add_task(description or "starting", total=total or None)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def start(self) -> None:
        if self._display:
            self._display.start()

    def close(self) -> None:
        if self._display:
            self._display.stop()

    def advance(self, amount: int) -> None:
        """Add `amount` to the completed work."""
        self._completed += amount
        if self._display:
            self._display.advance(self._task_id, amount)
        elif self._completed and self._total and self._acquire_log_slot():
            fraction = min(1.0, self._completed / self._total)
            remaining_seconds = (self._last_log_time - self._start_time) * (1 / fraction - 1)
            bar = f"{'#' * int(20 * fraction):-<20}"
            logger.info("%s [%s] %3.0f%%, %.0f s left", self._description, bar, 100 * fraction, remaining_seconds)

    def set_status(self, completed: float, text: str) -> None:
        """Set the `completed` work, and show `text` beside the bar or as the log line."""
        if self._display:
            self._display.update(self._task_id, completed=completed, description=text, refresh=True)
        elif self._acquire_log_slot():
            logger.info("%s", text)

    def print_line(self, text: str) -> None:
        """Print `text` above the bar, or log it without rate limiting."""
        if self._display:
            self._display.console.print(text, markup=False, highlight=False)
        else:
            logger.info("%s", text)

    def _acquire_log_slot(self) -> bool:
        """Return whether `log_interval` has elapsed, and restart it if so."""
        if is_due := (now := time.monotonic()) - self._last_log_time >= self._log_interval:
            self._last_log_time = now
        return is_due


@contextmanager
def track_progress(description: str, total: int) -> Iterator[ProgressCallback]:
    """Show a ProgressBar labelled `description`, and yield a callback for increments that sum to `total`."""
    with ProgressBar(total, description) as progress_bar:
        yield progress_bar.advance
