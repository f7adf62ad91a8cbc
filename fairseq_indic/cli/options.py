"""Options that have the same meaning in several command groups."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def parse_path_or_stdio(path: Path | None) -> Path | None:
    """Return None for `-`, which selects standard input or output, and any other `path` unchanged."""
    return None if path == Path("-") else path


def split_commas(text: str | None) -> tuple[str, ...]:
    return tuple(text.split(",")) if text else ()


def expand_option_groups(**builders: Callable[..., Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replace each named parameter of a command by the options of its builder, and pass it the builder's result."""
    groups = {name: inspect.signature(builder).parameters for name, builder in builders.items()}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run_command(**values: Any) -> None:
            for name, group in groups.items():
                values[name] = builders[name](**{option: values.pop(option) for option in group})
            command(**values)

        parameters = [
            option.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for name, parameter in inspect.signature(command).parameters.items()
            for option in groups.get(name, {name: parameter}).values()
        ]
        vars(run_command)["__signature__"] = inspect.Signature(parameters)
        run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run_command

    return decorate


InputPath = Annotated[
    Path | None, Option("--input", "-i", metavar="FILE", callback=parse_path_or_stdio, help="[default: standard input]")
]
Encoding = Annotated[str, Option(metavar="NAME", help="Encoding of input that declares none. Output is UTF-8.")]
Columns = Annotated[
    str | None,
    Option(metavar="SOURCE,TARGET", help="Columns or keys to read, by name or 1-based index. [default: by header]"),
]
Device = Annotated[str, Option(metavar="cpu|cuda", help="Device for inference.")]
Threads = Annotated[int | None, Option(metavar="N", help="Number of CPU threads. [default: one per core]")]
Force = Annotated[bool, Option("--force", help="Overwrite existing output of this command.")]
ModelDirectory = Annotated[
    Path, Argument(metavar="MODEL", help="A directory written by `train`, `import` or `export`.")
]
ModelSource = Annotated[str | None, Option("--source", "-s", metavar="LANG", help="Source language, if ambiguous.")]
ModelTarget = Annotated[str | None, Option("--target", "-t", metavar="LANG", help="Target language, if ambiguous.")]
InputLanguage = Annotated[str, Option("--language", "-l", metavar="LANG", help="Language of the input.")]
Credit = Annotated[str, Option(metavar="TEXT", help="Source and licence of the data, stored in the manifest.")]
