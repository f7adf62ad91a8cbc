"""A kill at each rename, a full disk and a concurrent run, all in this process: a new one would import torch again."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from fairseq_indic import Translator
from fairseq_indic.io.atomic import lock_output
from tests.faults.conftest import OUTPUT_COMMANDS, SLOW_COMMANDS, limit_file_size, parametrize_commands, read_tree


@pytest.fixture(autouse=True)
def published_model(input_directory, monkeypatch, request):
    if "import" in request.node.callspec.id and not (input_directory / "PUBLISHED").exists():
        from tests.conversion.pretrained.tiny_models import build_fairseq_model

        build_fairseq_model(input_directory / "PUBLISHED")
    monkeypatch.setattr("fairseq_indic.conversion.pretrained.probing.PLACEHOLDER_TEMPLATES", ())


@contextmanager
def record_kill_states(directory):
    """Yield a list that receives the tree of `directory` before each rename in it: what SIGKILL would leave."""
    states = []

    def wrap_function(rename):
        def record_and_rename(source, target):
            if Path(target).is_relative_to(directory) and os.path.lexists(source):
                states.append(read_tree(directory))
            rename(source, target)

        return record_and_rename

    with pytest.MonkeyPatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(os, name, wrap_function(getattr(os, name)))
        yield states


def restore_tree(directory, tree):
    shutil.rmtree(directory)
    for name, content in sorted(tree.items()):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).mkdir() if content is False else (directory / name).write_bytes(content)


def select_entries(tree, root_name):
    """Return the entries of `tree` at or below `root_name`, by their path from it."""
    return {name.removeprefix(root_name): content for name, content in tree.items() if Path(name).parts[0] == root_name}


@parametrize_commands(SLOW_COMMANDS)
def test_model_survives_kill_full_disk_and_concurrent_run(runner, output_path, command):
    directory, name = output_path.parent, output_path.name
    shutil.copytree(runner.input_directory / "TRANSFORMER", output_path)
    old_model = select_entries(read_tree(directory), name)
    with lock_output(output_path):
        assert runner(command, output_path, status=2).startswith(f"Error: Another run is writing {output_path}")
    with limit_file_size(20_000):  # the manifests fit, but not the weights or the subword models
        stderr = runner(command, output_path, status=2)
    assert stderr.startswith(f"Error: {output_path}") and "File too large. Free disk space" in stderr
    assert select_entries(read_tree(directory), name) == old_model

    with record_kill_states(directory) as states:
        runner(command, output_path)
    finished_names = read_tree(directory).keys()
    assert select_entries(read_tree(directory), name) != old_model
    for state in states:
        assert old_model in (select_entries(state, name), select_entries(state, f"{name}.{os.getpid()}.previous"))
    restore_tree(directory, states[len(states) * 2 // 3])
    runner(command, output_path)
    assert read_tree(directory).keys() == finished_names
    assert Translator.load(output_path).directions == [("en", "hi")]


@parametrize_commands({name: OUTPUT_COMMANDS[name] for name in ("document", "site", "review", "mine")})
def test_kill_leaves_whole_files_and_next_run_removes_staging_files(runner, output_path, command):
    runner(command, output_path)
    before = read_tree(output_path.parent)
    with record_kill_states(output_path.parent) as states:
        runner(command, output_path)
    for state in states:
        assert all(content in state.values() for content in before.values())
        restore_tree(output_path.parent, state)
        runner(command, output_path)
        assert {name for name in read_tree(output_path.parent) if not name.endswith(".previous")} == before.keys()


@parametrize_commands({"mine": OUTPUT_COMMANDS["mine"]})
def test_kill_never_leaves_corpus_sides_of_different_runs(runner, output_path, command):
    runner(command, output_path)
    old_tree = read_tree(output_path.parent)
    with record_kill_states(output_path.parent) as states:
        runner(f"{command} --min-probability 0.999", output_path)
    for state in states:
        assert len({state[name] == content for name, content in old_tree.items() if name in state}) <= 1
