"""Removing the user's absolute paths from what a MODEL stores, so that it can be moved and shared."""

from argparse import Namespace
from pathlib import PurePath
from typing import Any


def remove_absolute_paths(value: Any) -> Any:
    """Return a copy of a configuration or a flag list in which each absolute path is reduced to its last component."""
    if isinstance(value, dict):
        return {key: remove_absolute_paths(item) for key, item in value.items()}
    if isinstance(value, Namespace):
        return Namespace(**remove_absolute_paths(vars(value)))
    if isinstance(value, list | tuple):
        return type(value)(map(remove_absolute_paths, value))
    if not isinstance(value, str):
        return value
    flag, separator, argument = value.partition("=")
    if flag.startswith("--") and separator:
        return f"{flag}={remove_absolute_paths(argument)}"
    return PurePath(value).name if PurePath(value).is_absolute() else value


def make_checkpoint_portable(state: dict[str, Any]) -> dict[str, Any]:
    """Return the contents of a fairseq checkpoint without the absolute paths in its configuration."""
    return {**state, "cfg": remove_absolute_paths(state["cfg"])}
