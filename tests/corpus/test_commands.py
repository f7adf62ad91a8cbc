"""`clean`, `prepare` and the scripts of preprocess/, as a user runs them."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from fairseq_indic import UserError, clean, prepare
from fairseq_indic.pipeline.settings import PipelineSettings

SCRIPTS = Path(__file__).parents[2] / "preprocess"
COMMANDS = {
    "clean": lambda target, *arguments, **options: clean("en", target, *arguments, **options),
    "prepare": lambda target, *arguments, **options: prepare(PipelineSettings("en", target), *arguments, **options),
}
parametrize_commands = pytest.mark.parametrize("command", COMMANDS)


def read_tree(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@parametrize_commands
@pytest.mark.parametrize(
    ("target", "english", "hindi", "message"),
    [
        ("hi", "one\n", None, r"a\.hi is missing"),
        ("hi", "", "\n", "empty"),
        ("hi", "one\ntwo\n", "एक\n", "has 2 lines"),
        ("hindustan", "one\n", "एक\n", "'hindustan' is not a language"),
        ("eng", "one\n", "एक\n", "are both"),
    ],
)
def test_command_creates_no_files_on_invalid_input(tmp_path, command, target, english, hindi, message):
    for name, text in (("a.en", english), ("a.hi", hindi)):
        if text is not None:
            (tmp_path / name).write_text(text, encoding="utf-8")
    before = read_tree(tmp_path)
    with pytest.raises(UserError, match=message):
        COMMANDS[command](target, tmp_path / "a", tmp_path / "out")
    assert read_tree(tmp_path) == before


@parametrize_commands
def test_command_overwrites_only_matching_format_with_force(write_corpus, phrases, tmp_path, command):
    run, corpus, output_path = COMMANDS[command], write_corpus(phrases), tmp_path / "out"
    run("hi", write_corpus(phrases[:50], "other/small"), output_path)
    before = read_tree(tmp_path)
    with pytest.raises(UserError, match="add --force"):
        run("hi", corpus, output_path)
    with pytest.raises(UserError, match="exists and is not"):
        run("hi", corpus, tmp_path / "other", force=True)
    with pytest.raises(UserError, match="is an input"):
        run("hi", output_path / "train", output_path, force=True)
    assert read_tree(tmp_path) == before
    run("hi", corpus, output_path, force=True)
    assert len((output_path / "train.en").read_bytes().splitlines()) > 250


@parametrize_commands
def test_command_preserves_previous_output_on_full_disk(write_corpus, phrases, tmp_path, command):
    COMMANDS[command]("hi", write_corpus(phrases), tmp_path / "out")
    before = read_tree(tmp_path)
    options = ["-s", "en", "-t", "hi", "--train", tmp_path / "corpus", "--out", tmp_path / "out", "--force"]
    result = subprocess.run(
        [sys.executable, "-B", "-m", "fairseq_indic", command, *options],
        capture_output=True,
        encoding="utf-8",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
    )
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert read_tree(tmp_path) == before


def test_clean_preserves_previous_output_on_sigkill(write_corpus, phrases, tmp_path):
    output_path = tmp_path / "out"
    clean("en", "hi", write_corpus(phrases), output_path)
    before = read_tree(output_path)
    os.mkfifo(tmp_path / "pipe.tsv")
    options = ["-s", "en", "-t", "hi", "--train", tmp_path / "pipe.tsv", "--out", output_path, "--force"]
    with (
        subprocess.Popen([sys.executable, "-m", "fairseq_indic", "clean", *options]) as process,
        (tmp_path / "pipe.tsv").open("wb"),  # returns once the command is reading
    ):
        process.kill()
    assert read_tree(output_path) == before


def test_prepare_applies_options_and_prints_report(cli, write_corpus, read_pairs, phrases, tmp_path):
    options = ["--lowercase", "--split", "80:10:10", "--replicas", "first", "--vocab-size", 500, "--joint-vocabulary"]
    corpus, data = write_corpus(phrases + phrases[:4]), tmp_path / "data"
    report = cli("prepare", "-s", "hi", "-t", "en", "--train", corpus, "--out", data, *options).stdout
    assert "Read 304 training pairs: kept 300, removed 4" in report
    assert "train 240, valid 30 (held out), test 30 (held out)" in report
    assert "unknown-word rate" in report
    assert (data / "dict.en.txt").read_bytes() == (data / "dict.hi.txt").read_bytes()
    assert len((data / "dict.en.txt").read_bytes().splitlines()) <= 500
    assert all(english.islower() for english, _ in read_pairs(data / "train"))


def run_script(name, *arguments, stdin=b"", status=0):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run([SCRIPTS / name, *arguments], input=stdin, capture_output=True, env=environment)
    assert result.returncode == status, result.stderr.decode()
    return result.stdout if status == 0 else result.stderr


def test_text_scripts_filter_standard_input():
    assert run_script("normalize.sh", stdin="\u095bरूर  आना\n\nx".encode()).decode() == "ज\u093cरूर आना\n\nx\n"
    assert run_script("tokenize.sh", stdin="यह पत्र है।\n".encode()).decode() == "यह पत्र है ।\n"
    assert b"\tVERB\t" in run_script("tag.sh", "en", stdin=b"The girls ate rice.\n")
    assert b"Usage: clean.sh SOURCE" in run_script("clean.sh", "en", status=2)


def test_preprocess_scripts_reproduce_prepare_output(write_corpus, phrases, tmp_path):
    cleaned, data, subwords, binary = (tmp_path / name for name in ("the cleaned", "data", "subwords", "binary"))
    run_script("clean.sh", "en", "hi", write_corpus(phrases), cleaned)
    run_script("learn_subwords.sh", "en", "hi", cleaned / "train", data)
    subwords.mkdir()
    for language in ("en", "hi"):
        text = (data / f"train.{language}").read_bytes()
        (subwords / f"train.{language}").write_bytes(run_script("apply_subwords.sh", data, language, stdin=text))
    assert run_script("remove_subwords.sh", data, "hi", stdin=(subwords / "train.hi").read_bytes()) == text
    run_script("binarize.sh", "en", "hi", data, subwords, binary)
    for name in (f"train.en-hi.{language}.{kind}" for language in ("en", "hi") for kind in ("bin", "idx")):
        assert (binary / name).read_bytes() == (data / name).read_bytes()
