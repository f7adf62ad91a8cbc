"""Tables of fast commands that write output, and a runner for fault injection."""

import json
import logging
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from fairseq_indic.cli.main import main

SAMPLES = Path(__file__).parent.parent / "stored" / "samples"
SPECIAL_DIRECTORY_NAME = "मेरा काम [1]"

# OUT is the path that is written, and other uppercase words are relative to the input directory.
DIRECTORY_COMMANDS = {
    "clean": "clean -s en -t hi --train DATA/train --out OUT --force",
    "prepare": "prepare --like DATA --train DATA/train --valid DATA/valid --out OUT --force",
    "train": "train DATA --preset bayes --out OUT --force",
    "tagger": "tagger train TAGGED.txt -l en --out OUT --force",
    "index": "index DOCUMENTS.jsonl -l hi --out OUT --force",
    "extractor": "extractor train LABELLED.jsonl -l en --out OUT --force",
}
FILE_COMMANDS = {
    "translate": "translate TRANSFORMER -i DATA/test.en -o OUT",
    "document": "translate TRANSFORMER -i LEAFLET.md -o OUT",
    "report": "score -t hi --ref DATA/test.hi DATA/valid.hi --html OUT",
    "submission": "score -t hi DATA/test.hi --source SOURCE.sgm --submission OUT",
}
OUTPUT_COMMANDS = {
    **DIRECTORY_COMMANDS,
    **FILE_COMMANDS,
    "backtranslate": "backtranslate TRANSFORMER -i DATA/test.en --out OUT --force",
    "mine": "mine -s en -t hi DATA/train.en DATA/train.hi --out OUT --force",
    "site": "translate TRANSFORMER -i SITE -o OUT",
    "review": "translate TRANSFORMER -i DATA/test.en --review OUT.xlsx",
}
_TINY_TRAINING = (
    "-- --encoder-layers 1 --decoder-layers 1 --embed-dim 8 --ffn-dim 8 --attention-heads 1 --max-update 2 "
    "--save-interval-updates 1 --chrf-sentences 1"
)
# These take about a second, so only test_interruptions.py runs them.
SLOW_COMMANDS = {
    "neural": f"train DATA --out OUT --force {_TINY_TRAINING}",
    "export": "export RECURRENT/checkpoints/checkpoint_best.pt --data DATA --out OUT --force",
    "import": "import PUBLISHED -s en -t hi --out OUT --force",
    "distill": "distill TRANSFORMER -i DATA/valid.en --valid DATA/test --preset bayes --out OUT --force",
}
STDOUT_COMMANDS = {
    "translate": "translate TRANSFORMER -i DATA/test.en",
    "score": "score -t hi --ref DATA/test.hi DATA/valid.hi",
    "search": "search INDEX --queries DOCUMENTS.jsonl -l hi",
    "tag": "tagger tag --tagger TAGGER -i DATA/test.en",
    "align": "align DATA/train -s en -t hi --tagger TAGGER",
    "text": "text normalize -i DATA/test.hi",
    "transliterate": "transliterate -s hi -t te -i DATA/test.hi",
    "document": "translate TRANSFORMER -i LEAFLET.md",
    "lexicon": "lexicon TRANSFORMER",
}


def parametrize_commands(commands):
    return pytest.mark.parametrize("command", commands.values(), ids=commands)


def get_output_path(command, output_path):
    """Return the path that errors name, which for `--review` has a suffix."""
    return Path(f"{output_path}.xlsx") if "OUT.xlsx" in command else output_path


@contextmanager
def limit_file_size(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def read_tree(directory):
    """Map every path under `directory`, including hidden ones, to its content."""
    return {str(path.relative_to(directory)): path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.fixture(scope="session")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs") / SPECIAL_DIRECTORY_NAME
    for name in ("data", "transformer", "recurrent", "tagger", "index"):
        shutil.copytree(SAMPLES / name, directory / name.upper())
    english, hindi = ((SAMPLES / "data" / name).read_text("utf-8").splitlines() for name in ("train.en", "train.hi"))
    segments = "".join(f'<seg id="{index}">{line}</seg>\n' for index, line in enumerate(english[:10]))
    texts = {
        "TAGGED.txt": "the/DET dog/NOUN ran/VERB\na/DET cat/NOUN sat/VERB\n",
        "DOCUMENTS.jsonl": "\n".join(json.dumps({"id": n, "text": f"{hindi[n]} मेरी बहन"}) for n in range(9)),
        "LABELLED.jsonl": "\n".join(
            json.dumps({"text": english[n : n + 5], "labels": [0, 0, 1, 0, 0]}) for n in range(0, 150, 5)
        ),
        **dict.fromkeys(("LEAFLET.md", "SITE/index.md", "SITE/about.md"), "\n\n".join(english[:10])),
        "SOURCE.sgm": f'<srcset setid="t" srclang="en">\n<doc docid="d">\n{segments}</doc>\n</srcset>\n',
    }
    (directory / "SITE").mkdir()
    for name, text in texts.items():
        (directory / name).write_text(text, encoding="utf-8")
    return directory


@dataclass
class CommandRunner:
    input_directory: Path
    capture: pytest.CaptureFixture

    def build_arguments(self, command, output_path=None):
        words = command.split()
        return [
            str(
                f"{output_path}{word[3:]}"
                if word.startswith("OUT")
                else self.input_directory / word
                if word[:3].isupper() and word[0] != "-"
                else word
            )
            for word in words
        ]

    def __call__(self, command, output_path=None, status=0):
        """Run in this process, and return the last line of standard error."""
        loggers = (logging.getLogger(), logging.getLogger("fairseq_indic"))
        handlers, level = (
            {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)},
            loggers[1].level,
        )
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as result:
            patch.setattr(sys, "argv", ["fairseq-indic", *self.build_arguments(command, output_path)])
            for logger in loggers:
                patch.setattr(logger, "handlers", [])
            main()
        loggers[1].setLevel(level)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        stderr = self.capture.readouterr().err
        assert (result.value.code or 0) == status, stderr
        return stderr.strip().rpartition("\n")[2]

    def run_subprocess(self, command, output_path=None, prelude="", environment=(), stdout=subprocess.PIPE):
        """Run in a subprocess, after the Python statements in `prelude`."""
        script = f"{prelude}\nfrom fairseq_indic.cli.main import main\nmain()"
        return subprocess.run(
            [sys.executable, "-c", script, *self.build_arguments(command, output_path)],
            env={**os.environ, **dict(environment)},
            stdout=stdout,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            timeout=300,
        )


@pytest.fixture
def runner(input_directory, capsys):
    return CommandRunner(input_directory, capsys)


@pytest.fixture
def output_path(tmp_path):
    (tmp_path / SPECIAL_DIRECTORY_NAME).mkdir()
    return tmp_path / SPECIAL_DIRECTORY_NAME / "नया out"
