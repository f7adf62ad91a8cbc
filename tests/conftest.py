import gc
import os
import subprocess
import sys
from functools import cache

import pytest
from filelock import FileLock


def pytest_collection_finish():
    """The test modules import millions of objects, which every full garbage collection would otherwise traverse."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_unconfigure():
    gc.unfreeze()  # triton reports its frozen objects as leaks


@pytest.fixture(scope="session")
def cli():
    """Run `fairseq-indic` as a user does, and check its exit status."""

    def run(*arguments, stdin="", status=0):
        command = [sys.executable, "-m", "fairseq_indic", *map(str, arguments)]
        result = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8")
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def phrasebook(tmp_path_factory):
    from fairseq_indic.demo.phrasebook import write_phrasebook

    directory = tmp_path_factory.mktemp("phrasebook")
    write_phrasebook(directory)
    return directory


@pytest.fixture(scope="session")
def prepared(phrasebook, tmp_path_factory):
    """The phrasebook as DATA, made once for each set of `PipelineSettings`."""
    from fairseq_indic.corpus.prepare import prepare
    from fairseq_indic.pipeline.settings import PipelineSettings

    @cache
    def make(**settings):
        data = tmp_path_factory.mktemp("data") / "the data"
        sets = {split: phrasebook / split for split in ("valid", "test")}
        prepare(PipelineSettings("en", "hi", **settings), phrasebook / "train", data, **sets)
        return data

    return make


@pytest.fixture(scope="session")
def trained(prepared, tmp_path_factory):
    """A small Transformer that has learned the phrasebook: its DATA and its MODEL."""
    from fairseq_indic.training.settings import TrainSettings
    from fairseq_indic.training.train import train

    flags = (
        "--encoder-layers 2 --decoder-layers 1 --embed-dim 96 --ffn-dim 192 --attention-heads 3 --dropout 0 "
        "--max-tokens 700 --max-update 400 --warmup-updates 20 --lr 0.01 --save-interval-updates 200 --span-rate 0.2"
    )

    # Parallel workers share one model, in the parent of their own temporary directories.
    directory = tmp_path_factory.getbasetemp()
    directory = directory.parent if "PYTEST_XDIST_WORKER" in os.environ else directory

    @cache
    def make(factors="none"):
        data, model = prepared(factors=factors), directory / f"trained-{factors}" / "the model"
        marker = model.with_name("finished")
        with FileLock(directory / f"trained-{factors}.lock"):
            if not marker.exists():
                train(data, model, TrainSettings(fairseq_flags=tuple(flags.split())))
                marker.touch()
        return data, model

    return make


@pytest.fixture(scope="session")
def fairseq_command(tmp_path_factory):
    """Run one of fairseq's own commands with the plugin, and return what it printed.

    A new process takes seconds to import torch, so `in_process` suits a command that another test starts for real.
    """
    working_directory = tmp_path_factory.mktemp("working_directory")

    def run(name, data, *arguments, stdin="", task="indic_translation", in_process=False):
        arguments = list(map(str, [data, "--cpu", "--user-dir", "fairseq_indic", "--task", task, *arguments]))
        if in_process:
            from tests.docs.terminal import run_in_process

            status, output = run_in_process([f"fairseq-{name}", *arguments], stdin.encode())
            assert status == 0
            return output.decode()
        command = [sys.executable, "-c", f"from fairseq_cli.{name} import cli_main; cli_main()", *arguments]
        result = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", cwd=working_directory)
        assert result.returncode == 0, result.stderr[-3000:]
        return result.stdout

    return run
