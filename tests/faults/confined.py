"""Mount and permission faults. test_outputs.py runs this file in a temporary mount namespace."""

import shutil
import subprocess
from contextlib import suppress

import pytest

from tests.faults.conftest import (
    DIRECTORY_COMMANDS,
    FILE_COMMANDS,
    OUTPUT_COMMANDS,
    get_output_path,
    parametrize_commands,
    read_tree,
)


def mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)


def fill_disk(directory, free_bytes=0):
    with suppress(OSError):
        (directory / "filler").write_bytes(bytes(shutil.disk_usage(directory).free - free_bytes))


@parametrize_commands(DIRECTORY_COMMANDS)
@pytest.mark.parametrize("kind", ["volume", "bind mount", "in a read-only directory"])
def test_output_directory_is_updated_in_place_if_not_renamable(runner, output_path, command, kind):
    output_path.mkdir()
    if kind == "volume":
        mount("-t", "tmpfs", "tmpfs", output_path)
        (output_path / "lost+found").mkdir()
    elif kind == "bind mount":
        mount("--bind", output_path, output_path)
    else:
        output_path.parent.chmod(0o555)
    runner(command.removesuffix(" --force"), output_path)
    names = read_tree(output_path.parent).keys()
    (output_path / "stale").touch()
    runner(command, output_path)
    assert read_tree(output_path.parent).keys() == names and (output_path / "lost+found").exists() == (kind == "volume")
    assert not any("/." in f"/{name}" for name in names)


def test_failed_training_leaves_volume_empty(runner, output_path):
    mount("-t", "tmpfs", "tmpfs", output_path.parent)
    assert "Remove the flags" in runner(DIRECTORY_COMMANDS["train"] + " -- --lr 1", output_path.parent, status=2)
    assert not read_tree(output_path.parent)


@parametrize_commands(FILE_COMMANDS)
def test_bind_mounted_output_file_is_overwritten(runner, output_path, tmp_path, command):
    runner(command, expected_path := output_path.with_name("expected"))
    (disk := tmp_path / "disk").mkdir()
    mount("-t", "tmpfs", "-o", "size=1m", "tmpfs", disk)
    for path in (output_path, disk / "file"):
        path.touch()
    mount("--bind", disk / "file", output_path)
    fill_disk(disk)
    assert f"{output_path}: No space left" in runner(command, output_path, status=2) and not output_path.read_bytes()
    (disk / "filler").unlink()
    for old in (b"short", b"long" * 50_000):
        output_path.write_bytes(old)
        runner(command, output_path)
        assert (disk / "file").read_bytes() == expected_path.read_bytes()


@parametrize_commands(OUTPUT_COMMANDS)
def test_full_or_read_only_disk_is_reported(runner, output_path, command):
    mount("-t", "tmpfs", "-o", "size=4m", "tmpfs", output_path.parent)
    runner(command, output_path)
    fill_disk(
        output_path.parent, free_bytes=shutil.disk_usage(output_path.parent).used // 8192 * 4096
    )  # half of what is needed
    before = read_tree(output_path.parent)
    assert (
        runner(command, output_path, status=2)
        == f"Error: {get_output_path(command, output_path)}: No space left on device. "
        "Free disk space, or write to another disk."
    )
    mount("-o", "remount,bind,ro", output_path.parent)
    for path in (output_path, output_path.with_name("new") / "deeper"):
        expected = f"Error: {get_output_path(command, path)}: Read-only file system. Write to another disk."
        assert runner(command, path, status=2) == expected
    assert read_tree(output_path.parent) == before


@parametrize_commands(OUTPUT_COMMANDS)
def test_unwritable_parent_directory_is_reported(runner, output_path, command):
    output_path.parent.chmod(0o555)
    assert (
        runner(command, output_path, status=2) == f"Error: {get_output_path(command, output_path)}: Permission denied. "
        "Check its permissions, and its parent directory's."
    )


@parametrize_commands({"directory": DIRECTORY_COMMANDS["tagger"], "file": FILE_COMMANDS["translate"]})
def test_read_only_output_is_not_replaced(runner, output_path, command):
    runner(command, output_path)
    output_path.chmod(0o555)
    assert runner(command, output_path, status=2).startswith(f"Error: {output_path}: Permission denied.")
