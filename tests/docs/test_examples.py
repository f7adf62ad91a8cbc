"""Each page's code blocks are run in order, in one directory, as a reader would paste them."""

import logging
import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command

from fairseq_indic.cli.main import build_app
from tests.docs.pages import MANUAL, ROOT, find_blocks, find_code_spans, get_page_name

CODE_KINDS = ("sh", "console", "python")
DATA_KINDS = ("text", "csv", "tsv", "json", "toml", "mermaid")  # saved only if the fence names a file
INSTALL_REASON = "It installs. tests/test_install.py covers the routes."
# A block that has this text isn't run, and why. Its commands must still parse.
SKIP_REASONS = {
    "make demo": INSTALL_REASON,
    "make install": INSTALL_REASON,
    "pip install .\n": INSTALL_REASON,
    "torchrun ": "It needs several machines. The distributed tests run it on one.",
    "srun ": "It needs Slurm.",
    "import ai4bharat/": "It downloads a gated model.",
    "import facebook/": "It downloads a large model.",
    "import checkpoints/": "It needs a stock fairseq checkpoint. tests/conversion/pretrained covers it.",
    "--dense sentence-transformers/": "It downloads a model.",
    "python -m benchmarks.": "It takes minutes, on data that is not part of the project.",
}
EXTRA_INSTALL = re.compile(r'^pip install "\.\[[a-z,]+\]".*$', re.MULTILINE)  # the tests have every extra already


def is_executed(block):
    return block.kind in CODE_KINDS and not any(text in EXTRA_INSTALL.sub("", block.text) for text in SKIP_REASONS)


@pytest.fixture
def log_settings():
    """An example may turn on progress messages."""
    logger = logging.getLogger("fairseq_indic")
    level = logger.level
    yield
    logger.setLevel(level)


@pytest.mark.parametrize(
    "page", [page for page in MANUAL if any(map(is_executed, find_blocks(page)))], ids=get_page_name
)
@pytest.mark.filterwarnings("ignore::UserWarning")  # Hydra's, about how fairseq's commands call it
@pytest.mark.usefixtures("short_training", "log_settings")
def test_page_examples_run(page, create_example_files, terminal, server_address, tmp_path, monkeypatch):
    code = "".join(block.text for block in find_blocks(page) if is_executed(block))
    if "curl " in code and not shutil.which("curl"):
        pytest.skip("curl is not installed")
    create_example_files(tmp_path / "work", code)
    monkeypatch.chdir(tmp_path / "work")
    variables = {}
    for block in find_blocks(page):
        text = EXTRA_INSTALL.sub("", block.text).replace("localhost:5000", server_address)
        if block.file:
            Path(block.file).write_text(block.text, encoding="utf-8")
        elif is_executed(block) and block.kind == "python":
            exec(compile(text, block.location, "exec"), variables)
        elif is_executed(block):
            steps = (
                re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M) if block.kind == "console" else [(text, None)]
            )
            assert steps, f"{block.location} has no line that starts with $"
            for script, expected_output in steps:
                result = terminal.run(script)
                assert result.returncode == 0, f"{block.location} failed. {result.stderr}"
                assert expected_output in (None, result.stdout), f"{block.location} printed:\n{result.stdout}"


def test_terminal_reports_failing_command(terminal):
    assert terminal.run("echo 'a  b' | fairseq-indic text normalize").stdout == "a b\n"
    assert terminal.run("fairseq-indic text normalize --no-such-flag | cat; echo done").returncode == 2
    assert terminal.run("no-such-program").returncode == 127


def test_code_blocks_declare_their_language():
    assert [
        block.location for page in MANUAL for block in find_blocks(page) if block.kind not in CODE_KINDS + DATA_KINDS
    ] == []


def test_skip_reasons_are_all_used():
    code = "".join(block.text for page in MANUAL for block in find_blocks(page) if block.kind in CODE_KINDS)
    assert [text for text in SKIP_REASONS if text not in code] == []


def find_unexecuted_code(page):
    """Lines of the blocks that aren't run, and code within sentences and tables."""
    skipped = "".join(block.text for block in find_blocks(page) if block.kind in CODE_KINDS and not is_executed(block))
    return [*skipped.replace("\\\n", " ").splitlines(), *find_code_spans(page)]


@pytest.mark.parametrize("page", MANUAL, ids=get_page_name)
def test_unexecuted_commands_parse(page):
    for line in find_unexecuted_code(page):
        if call := re.search(r"(?:^|\s)(?:fairseq-indic|-m fairseq_indic) ([^<>|]*)", line):
            words, command = shlex.split(call[1], comments=True), get_command(build_app())
            while words and hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            command.make_parser(command.context_class(command)).parse_args(words)
        for module in re.findall(r"python -m ((?:benchmarks|scripts)\.\w+)", line):
            assert (ROOT / f"{module.replace('.', '/')}.py").exists(), line
        for target in re.findall(r"^make ([\w-]+)", line):
            assert f"\n{target}:" in (ROOT / "Makefile").read_text(encoding="utf-8"), line


def test_documented_extras_exist():
    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    text = "".join(page.read_text(encoding="utf-8") for page in MANUAL)
    extras = {extra for listed in re.findall(r'pip install "\.\[(.*?)\]"', text) for extra in listed.split(",")}
    assert extras and [extra for extra in extras if f"\n{extra} = [" not in project] == []
