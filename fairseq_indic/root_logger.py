"""Importing fairseq configures the root logger to print every record, including debug messages."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def preserve_root_logger() -> Iterator[None]:
    """Disable `logging.basicConfig` in the block: it is a no-op while the root logger has a handler."""
    root_logger, handler = logging.getLogger(), logging.NullHandler()
    root_logger.addHandler(handler)
    try:
        yield
    finally:
        root_logger.removeHandler(handler)
