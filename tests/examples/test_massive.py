import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

from fairseq_indic.demo.phrasebook import make_pairs

EXAMPLE = Path(__file__).parents[2] / "examples" / "massive"


def write_archive(path, pairs):
    """In MASSIVE's layout, with the two languages in opposite orders."""
    with tarfile.open(path, "w:gz") as archive:
        for side, locale in enumerate(("en-US", "hi-IN")):
            records = [
                {"id": str(number), "partition": {0: "test", 1: "dev"}.get(number % 30, "train"), "utt": pair[side]}
                for number, pair in enumerate(pairs)
            ]
            content = "\n".join(map(json.dumps, records[::-1] if side else records)).encode()
            member = tarfile.TarInfo(f"1.1/data/{locale}.jsonl")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def test_massive_example_runs_from_archive_to_scores(tmp_path):
    pairs, corpus, out = make_pairs(300), tmp_path / "my corpus", tmp_path / "my run"
    write_archive(tmp_path / "massive.tar.gz", pairs)
    url = (tmp_path / "massive.tar.gz").as_uri()
    subprocess.run([sys.executable, EXAMPLE / "fetch.py", "hi", corpus, "--url", url], check=True)
    sides = [(corpus / f"test.{language}").read_text("utf-8").splitlines() for language in ("en", "hi")]
    assert list(zip(*sides, strict=True)) == pairs[::30]

    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "MINUTES": "0.01", "OUT": str(out)}
    command = ["bash", EXAMPLE / "run.sh", corpus]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    assert "chrF++|nrefs:1|tok:indic-hi" in result.stdout
    assert (out / "generate.log").read_text("utf-8").count("\nD-") == 10
