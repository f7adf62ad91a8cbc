"""A real bash whose `fairseq-indic` and `fairseq-*` commands run in this process, so that torch is imported once."""

import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import traceback
from contextlib import ExitStack
from importlib import import_module
from multiprocessing.connection import Client, Listener
from pathlib import Path
from unittest.mock import patch

from fairseq_indic.cli.main import build_app
from fairseq_indic.root_logger import preserve_root_logger

# Only these are on the PATH, so a block with any other command fails instead of installing or fetching something.
COMMANDS = ("fairseq-indic", "fairseq-train", "fairseq-generate", "fairseq-interactive", "fairseq-preprocess")
TOOLS = ("bash", "cat", "dirname", "mkdir", "mv", "rm", "sed", "wc")
FEW_UPDATES = ("--max-update", "2")

# The proxy reads all its input before it connects, so the commands of a pipeline run sequentially.
_PROXY_SCRIPT = """
import sys
from multiprocessing.connection import Client
request = sys.argv[2:], sys.stdin.buffer.read()
with Client(sys.argv[1]) as connection:
    connection.send(request)
    status, output = connection.recv()
sys.stdout.buffer.write(output)
sys.exit(status)
"""


class Terminal:
    def __init__(self, bin_directory: Path, extra_tools=()):
        self._bin_directory, self._listener = bin_directory, Listener()
        bin_directory.mkdir()
        for command in COMMANDS:
            self._install_wrapper(command, sys.executable, "-IS", "-c", _PROXY_SCRIPT, self._listener.address, command)
        for tool in (*TOOLS, *extra_tools):
            (bin_directory / tool).symlink_to(shutil.which(tool))
        if curl := shutil.which("curl"):
            self._install_wrapper(
                "curl", curl, "--silent", "--show-error", "--fail", "--noproxy", "*", "--max-time", "60"
            )

    def _install_wrapper(self, name, *command):
        (self._bin_directory / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (self._bin_directory / name).chmod(0o755)

    def close(self):
        self._listener.close()

    def run(self, script, **variables):
        """Stops at the first command that fails. `variables` are added to the environment."""
        results = []

        def run_bash():
            try:
                command = [self._bin_directory / "bash", "-euo", "pipefail", "-c", script]
                environment = {"PATH": str(self._bin_directory), "SLURM_ARRAY_TASK_ID": "1", **variables}
                results.append(
                    subprocess.run(command, env=environment, input="", capture_output=True, encoding="utf-8")
                )
            finally:
                with Client(self._listener.address) as connection:
                    connection.send(None)

        threading.Thread(target=run_bash, daemon=True).start()
        while True:
            with self._listener.accept() as connection:
                if (request := connection.recv()) is None:
                    return results[0]
                connection.send(run_in_process(*request))


def run_in_process(argv, input_bytes=b""):
    """Return the command's exit status and standard output."""
    with ExitStack() as stack:
        stdin, stdout = (stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8")) for _ in range(2))
        stdin.buffer.write(input_bytes)
        stdin.seek(0)
        stack.enter_context(patch.multiple(sys, stdin=stdin, stdout=stdout, argv=argv))
        status = 0
        try:
            _dispatch_command(argv)
        except SystemExit as stop:
            status = stop.code or 0
        except Exception:
            traceback.print_exc()
            status = 1
        stdout.seek(0)
        return status, stdout.buffer.read()


def _dispatch_command(argv):
    if argv[0] == "fairseq-indic":
        return build_app()(argv[1:], prog_name=argv[0])
    with preserve_root_logger():
        module = import_module(f"fairseq_cli.{argv[0].removeprefix('fairseq-')}")
    if argv[0] == "fairseq-train":
        argv.extend(FEW_UPDATES)
        vars(module.checkpoint_utils.save_checkpoint).clear()  # the best score of an earlier run
    return module.cli_main()
