"""Fault injection for output: every command reports the failure and preserves existing files."""

import os
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fairseq_indic.io.atomic import lock_output
from tests.faults.conftest import (
    DIRECTORY_COMMANDS,
    FILE_COMMANDS,
    OUTPUT_COMMANDS,
    SAMPLES,
    STDOUT_COMMANDS,
    get_output_path,
    limit_file_size,
    parametrize_commands,
    read_tree,
)

C_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
SIGNAL_AT_FIRST_RENAME = """
import os, sys
sent = []
def hook(event, arguments):
    if event == "os.rename" and ".partial" in str(arguments[0]) and os.path.exists(arguments[0]) and not sent:
        sent.append(True)
        os.kill(os.getpid(), {signal_number})
sys.addaudithook(hook)
"""


@parametrize_commands(OUTPUT_COMMANDS)
def test_write_failure_or_lock_contention_preserves_output(runner, output_path, command):
    runner(command, output_path)
    before, named_path = read_tree(output_path.parent), get_output_path(command, output_path)
    with limit_file_size(100):
        stderr = runner(command, output_path, status=2)
    assert stderr == f"Error: {named_path}: File too large. Free disk space, or write to another disk."
    lock_suffix = {"backtranslate": ".unfinished", "mine": ".hi"}.get(command.split()[0], "")
    with lock_output(Path(f"{named_path}{lock_suffix}")):
        assert runner(command, output_path, status=2).startswith(f"Error: Another run is writing {named_path}")
    assert read_tree(output_path.parent) == before


@parametrize_commands(OUTPUT_COMMANDS)
def test_output_below_regular_file_is_reported(runner, output_path, command):
    output_path.write_text("content")
    assert (
        runner(command, output_path / "in", status=2)
        == f"Error: {get_output_path(command, output_path / 'in')}: Not a directory. Check the path."
    )


@parametrize_commands({name: OUTPUT_COMMANDS[name] for name in ("clean", "train", "translate", "backtranslate")})
def test_sigkill_preserves_output_and_next_run_removes_staging_files(runner, output_path, command):
    runner(command, output_path)
    before = read_tree(output_path.parent)
    assert (
        runner.run_subprocess(command, output_path, SIGNAL_AT_FIRST_RENAME.format(signal_number=9)).returncode
        == -signal.SIGKILL
    )
    assert read_tree(output_path.parent).items() > before.items()
    runner(command, output_path)
    assert read_tree(output_path.parent).keys() == before.keys()


def test_sigkill_leaves_no_worker_process(runner, output_path):
    kill_prelude = "import os, concurrent.futures as f; f.Future.result = lambda *_: os.kill(os.getpid(), 9)"
    command = DIRECTORY_COMMANDS["tagger"] + " TAGGED.txt --workers 2"
    assert (
        runner.run_subprocess(command, output_path, kill_prelude).returncode == -signal.SIGKILL
    )  # a surviving worker would keep the pipes open
    runner(command.removesuffix(" --workers 2") + " --workers 1", output_path)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_termination_signal_removes_staging_files(runner, output_path, signal_number):
    restore_handlers = (
        f"import signal; signal.signal(2, signal.default_int_handler); signal.signal({signal.SIGHUP:d}, signal.SIG_DFL)"
    )
    result = runner.run_subprocess(
        DIRECTORY_COMMANDS["tagger"],
        output_path,
        restore_handlers + SIGNAL_AT_FIRST_RENAME.format(signal_number=int(signal_number)),
    )
    assert (result.returncode, result.stderr.strip(), read_tree(output_path.parent)) == (128 + signal_number, "", {})


@pytest.mark.parametrize("is_working_directory", [False, True])
def test_interrupted_rename_is_rolled_back(runner, output_path, monkeypatch, is_working_directory):
    runner(DIRECTORY_COMMANDS["tagger"], output_path)
    monkeypatch.chdir(output_path if is_working_directory else output_path.parent)
    before, rename = read_tree(output_path.parent), Path.rename
    for interrupt_index in range(4 if is_working_directory else 2):
        calls = iter(range(99))

        def rename_and_interrupt(source, target, calls=calls, interrupt_index=interrupt_index):
            rename(source, target)
            if next(calls) == interrupt_index:
                raise KeyboardInterrupt

        monkeypatch.setattr(Path, "rename", rename_and_interrupt)
        runner(DIRECTORY_COMMANDS["tagger"] + " --credit new", output_path, status=130)
        assert read_tree(output_path.parent) == before


@parametrize_commands(DIRECTORY_COMMANDS | FILE_COMMANDS)
def test_output_preserves_symlink_and_permissions(runner, output_path, command):
    link_target = output_path.parent / "elsewhere" / "real"
    output_path.symlink_to(link_target)
    runner(command, output_path)
    link_target.chmod(0o700)
    runner(command, output_path)
    assert output_path.is_symlink() and stat.S_IMODE(link_target.stat().st_mode) == 0o700
    assert sorted(output_path.parent.iterdir()) == [link_target.parent, output_path] and list(
        link_target.parent.iterdir()
    ) == [link_target]


def test_failed_run_does_not_create_symlink_target(runner, output_path):
    output_path.symlink_to(output_path.with_name("real"))
    assert "Remove the flags" in runner(DIRECTORY_COMMANDS["train"] + " -- --lr 1", output_path, status=2)
    assert not output_path.with_name("real").exists()


def test_working_directory_is_updated_in_place(runner, output_path, monkeypatch):
    monkeypatch.chdir(output_path.parent)
    for _ in range(2):
        runner(DIRECTORY_COMMANDS["tagger"], ".")
        assert sorted(map(str, Path().iterdir())) == ["counts.json.gz", "tagger.json"]


@parametrize_commands(FILE_COMMANDS)
def test_output_pipe_is_written_directly(runner, output_path, command):
    os.mkfifo(output_path)
    with ThreadPoolExecutor() as pool:
        with output_path.open("r+b", buffering=0):
            received = pool.submit(output_path.open("rb").read)
            runner(command, output_path)
        assert output_path.is_fifo() and len(received.result()) > 200


@parametrize_commands(DIRECTORY_COMMANDS)
def test_input_inside_output_directory_is_not_deleted(runner, output_path, command):
    runner(command, output_path)
    name = next(word for word in command.split() if word[:3].isupper()).partition("/")[0]
    (shutil.copytree if name == "DATA" else shutil.copy)(runner.input_directory / name, output_path / name)
    before, runner.input_directory = read_tree(output_path), output_path
    assert "is an input, and is inside the output directory" in runner(command, output_path, status=2)
    assert read_tree(output_path) == before


def test_retraining_does_not_delete_nested_model(runner, output_path):
    shutil.copytree(SAMPLES / "transformer", shutil.copytree(SAMPLES / "transformer", output_path) / "tuned")
    assert f"would delete {output_path / 'tuned'}" in runner(DIRECTORY_COMMANDS["train"], output_path, status=2)


@pytest.mark.parametrize(
    "command",
    [
        "translate TRANSFORMER -i DATA/test.en -o DATA/test.en",
        "score -t hi --ref DATA/test.hi DATA/valid.hi --html DATA/test.hi",
        "score -t hi DATA/test.hi --source SOURCE.sgm --submission SOURCE.sgm",
        "score -t hi --ref DATA/test.hi DATA/test.hi --source SOURCE.sgm --submission NEW --html NEW",
        "backtranslate TRANSFORMER -i DATA/test.en --out DATA/test --force",
    ],
)
def test_output_file_does_not_overwrite_input_or_other_output(runner, command):
    before = read_tree(runner.input_directory)
    assert str(runner.input_directory) in runner(command, status=2)
    assert read_tree(runner.input_directory) == before


def test_filter_rejects_input_that_is_standard_output(runner, output_path):
    output_path.write_text("one\n")
    with output_path.open("ab") as appended, limit_file_size(10_000):
        result = runner.run_subprocess("text normalize -i OUT", output_path, stdout=appended)
    assert f"{output_path} is both read and written" in result.stderr and output_path.read_text() == "one\n"


@parametrize_commands({name: OUTPUT_COMMANDS[name] for name in ("prepare", "translate")})
def test_output_is_identical_in_c_locale(runner, output_path, command):
    runner(command, output_path.with_name("expected"))
    assert runner.run_subprocess(command, output_path, environment=C_LOCALE).returncode == 0
    read = read_tree if output_path.is_dir() else Path.read_bytes
    assert read(output_path) == read(output_path.with_name("expected"))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_non_utf8_path_is_accepted_or_reported(runner, output_path):
    latin1_directory = shutil.copytree(runner.input_directory, output_path.with_name(os.fsdecode(b"caf\xe9")))
    for code in ("en", "hi"):
        shutil.copy(latin1_directory / "DATA" / f"train.{code}", f"{latin1_directory}.{code}")
    runner(f"clean -s en -t hi --train OUT --out {output_path.parent.parent / 'clean'}", latin1_directory)
    runner.input_directory = latin1_directory
    assert "caf\\xe9/TRANSFORMER is not UTF-8" in runner(FILE_COMMANDS["translate"], output_path, status=2)


def test_command_succeeds_with_closed_standard_streams(runner, output_path):
    close_streams = "import sys; sys.stdin = sys.stdout = sys.stderr = None"
    assert (
        runner.run_subprocess(DIRECTORY_COMMANDS["clean"], output_path, close_streams).returncode == 0
        and (output_path / "train.hi").exists()
    )


def test_search_decodes_query_in_c_locale(runner):
    assert "Query (hi): रोटी\n\n1. " in runner.run_subprocess("search INDEX रोटी -l hi", environment=C_LOCALE).stdout


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@parametrize_commands(STDOUT_COMMANDS)
def test_full_standard_output_is_reported(runner, command, monkeypatch):
    with Path("/dev/full").open("w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        stderr = runner(command, status=2)
    assert stderr == "Error: Standard output: No space left on device. Free disk space, or write to another disk."


def test_unbuffered_short_write_is_reported(runner, output_path):
    with output_path.open("wb") as file, limit_file_size(100):
        result = runner.run_subprocess(
            STDOUT_COMMANDS["text"], environment={"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}, stdout=file
        )
    assert result.returncode == 2 and result.stderr.startswith("Error: Standard output: File too large.")


@pytest.mark.parametrize("command", [STDOUT_COMMANDS["text"], FILE_COMMANDS["submission"] + " --ref DATA/test.hi"])
def test_broken_pipe_is_silent_and_keeps_output_file(runner, output_path, command):
    reader, writer = os.pipe()
    os.close(reader)
    result = runner.run_subprocess(command, output_path, stdout=writer, environment={"PYTHONUNBUFFERED": ""})
    os.close(writer)
    assert (result.returncode, result.stderr, output_path.exists()) == (1, "", "OUT" in command)


def test_mount_and_permission_faults_in_namespace(tmp_path):
    """Run confined.py in a separate mount namespace, without CAP_DAC_OVERRIDE, so that permissions apply to root."""
    confined = ["unshare", "--map-root-user", "--mount", "setpriv", "--bounding-set=-dac_override"]
    probe = [*confined, "mount", "-t", "tmpfs", "tmpfs", tmp_path]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    tests = [
        Path(__file__).with_name("confined.py"),
        "-q",
        "--basetemp",
        tmp_path / "namespace",
        "-p",
        "no:cacheprovider",
    ]
    result = subprocess.run([*confined, sys.executable, "-m", "pytest", *tests], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5000:]
