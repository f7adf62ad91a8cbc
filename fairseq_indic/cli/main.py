"""The entry point: builds the command tree, and reports a `UserError` as one message with exit status 2."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from fairseq_indic import __version__
from fairseq_indic.errors import UserError
from fairseq_indic.io.filesystem import format_os_error

# The modules of this package that define commands, in the order of `--help`.
_COMMAND_MODULES = (
    "pretrained corpus mining training translation evaluation retrieval summarization lexical tagging text"
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(__version__)
        raise typer.Exit


def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Translation between English and Indian languages, from a raw corpus to a fast model.

    The usual order is prepare, train, translate, score, serve. Start with mine if you have translated
    documents, or with import for a published model. For an end-to-end example, run demo.
    """


def build_app() -> typer.Typer:
    """Return the Typer application with every command registered."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_parse_global_options)
    for name in _COMMAND_MODULES.split():
        app.add_typer(import_module(f"fairseq_indic.cli.{name}").app)
    return app


def _restart_in_utf8_mode() -> None:
    """In the C locale Python may decode arguments and file names as ASCII, which cannot be changed after start-up."""
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], {**os.environ, "PYTHONUTF8": "1"})


def _configure_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed, as by 2>&-
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    # Under PYTHONUNBUFFERED, a partial write to a nearly full disk drops the remainder without an error.
    if isinstance(getattr(sys.stdout, "buffer", None), io.FileIO) and sys.stdout.name == "<stdout>":
        sys.stdout = open(sys.stdout.fileno(), "w", buffering=1, closefd=False)  # noqa: SIM115
    for stream, errors in ((sys.stdout, "surrogateescape"), (sys.stderr, "backslashreplace")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=errors)


def _configure_logging() -> None:
    """Only the package's logger gets a handler: importing fairseq points an unconfigured root logger at stdout."""
    logging.getLogger().addHandler(logging.NullHandler())
    logger = logging.getLogger("fairseq_indic")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    warnings.filterwarnings("ignore", r"`torch\.jit\.script` is deprecated")  # fairseq calls it on import


def _install_signal_handlers() -> None:
    """Turn SIGTERM and SIGHUP into SystemExit, so that context managers remove their staging files."""
    for signal_number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(signal_number) == signal.SIG_DFL:  # not ignored, as under nohup
            signal.signal(signal_number, lambda received, _: sys.exit(128 + received))


def _skip_final_collections() -> None:
    """At exit, Python traverses every object several times, which takes up to a quarter of a short command's time."""
    if "triton" not in sys.modules:  # it would report its frozen objects as leaks
        gc.freeze()


def _run_command() -> None:
    try:
        build_app()(prog_name="fairseq-indic")
    finally:
        sys.stdout.flush()  # a write error at interpreter exit could not be reported


def _detach_failed_streams() -> None:
    """Redirect them to the null device, or Python flushes them again at exit and prints the exception."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _exit_with_error(message: str) -> NoReturn:
    with suppress(OSError):
        print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)


def main() -> None:
    """Run the command in `sys.argv`."""
    _restart_in_utf8_mode()
    _configure_streams()
    _configure_logging()
    _install_signal_handlers()
    atexit.register(_skip_final_collections)
    try:
        _run_command()
    except BrokenPipeError:  # the reader closed the pipe, as `head` does
        sys.exit(1)
    except UserError as error:
        _exit_with_error(str(error))
    except OSError as error:
        _exit_with_error(format_os_error(error))
    except (UnicodeEncodeError, TypeError):  # from libraries that accept only UTF-8 paths
        for argument in sys.argv[1:]:
            if any("\udc80" <= character <= "\udcff" for character in argument):
                escaped = os.fsencode(argument).decode(errors="backslashreplace")
                _exit_with_error(f"{escaped} is not UTF-8. Rename or retype it.")
        raise
    finally:
        _detach_failed_streams()
