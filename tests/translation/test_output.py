import gzip
import json
import os
import pty
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from fairseq_indic import Translator
from fairseq_indic.translation.output import write_translations

LINES = ["play some music", "", "   ", "Send 4.375 to asha@example.org. Wake me."]


COMMAND = [sys.executable, "-m", "fairseq_indic", "translate"]


@pytest.fixture(scope="module")
def expected(model):
    return Translator.load(model).translate(LINES)


def test_translate_command_reads_utf16_and_writes_gzip(cli, model, expected, tmp_path):
    (tmp_path / "in").write_bytes("\r\n".join(LINES).encode("utf-16"))
    cli("translate", model, "-t", "Hindi", "-i", tmp_path / "in", "-o", tmp_path / "out.gz")
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()).decode() == "\n".join(expected) + "\n"


def test_translate_command_streams_pipe_without_torch(model, expected):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], model]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes, encoding="utf-8") as process:
        for line, translation in zip(LINES, expected, strict=True):
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline() == translation + "\n"
        imported = {line.split("|")[-1].strip() for line in process.communicate()[1].splitlines()}
    assert "ctranslate2" in imported
    assert not imported & {"torch", "fairseq", "polars", "numba"}


def test_translate_command_prompts_on_stderr(model, expected):
    controller, terminal = pty.openpty()
    os.write(controller, f"{LINES[0]}\n\x04".encode())
    result = subprocess.run([*COMMAND, model], stdin=terminal, capture_output=True, encoding="utf-8", check=True)
    os.close(controller)
    os.close(terminal)
    assert result.stdout == expected[0] + "\n"
    assert "en > hi: " in result.stderr


def test_jsonl_and_columns_contain_same_nbest(cli, model, expected):
    options = ["--n-best", 2, "--scores", "--alignments"]
    output = cli("translate", model, "--jsonl", *options, stdin="\n".join(LINES)).stdout
    records = list(map(json.loads, output.splitlines()))
    assert [(record["source"], record["translation"]) for record in records] == list(zip(LINES, expected, strict=True))
    assert cli("translate", model, *options, stdin="\n".join(LINES)).stdout.splitlines() == [
        f"{record['line']}\t{result['score']:.4f}\t"
        f"{' '.join(f'{s}-{t}' for s, t in result['alignment'])}\t{result['translation']}"
        for record in records
        for result in record["n_best"]
    ]


def test_translate_command_combines_via_glossary_and_native_digits(cli, model, make_model, tmp_path):
    (tmp_path / "terms").write_text("Asha\tஆஷா\n", encoding="utf-8")
    options = ["--via", make_model("hi", "ta"), "--glossary", tmp_path / "terms", "--native-digits"]
    output = cli("translate", model, *options, stdin="Send 42 to Asha").stdout
    assert (output.count("௪௨"), output.count("ஆஷா")) == (1, 1)


def test_translate_command_failure_preserves_input_and_output(cli, model, tmp_path):
    source, output = tmp_path / "in", tmp_path / "out"
    source.write_bytes(b"play\n\xff\n")
    output.write_text("old")
    assert "line 2" in cli("translate", model, "-i", source, "-o", output, status=2).stderr
    assert "would replace" in cli("translate", model, "-i", source, "-o", source, status=2).stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"in": b"play\n\xff\n", "out": b"old"}


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="needs a writable /dev/shm")
def test_write_translations_replaces_file_in_shared_memory(make_stub_translator):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        for line in ("old", "new"):
            write_translations(make_stub_translator(), [[line]], Path(file.name))
        assert Path(file.name).read_text() == "NEW\n"
