"""The papers' examples, on synthetic data. Their models are large, so only the cheapest script runs end to end."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fairseq_indic.experiments import worker
from fairseq_indic.experiments.planning import plan_runs
from fairseq_indic.experiments.spec import read_spec

EXAMPLES = Path(__file__).parents[2] / "examples"
PAPERS = ("replicas", "indtrl", "attention", "hindi-tamil", "sun-tran")
CORPORA = (
    *(f"{corpus}/{split}" for corpus in ("massive", "bible") for split in ("train", "dev", "test")),
    *("libreoffice/train.en-te", "sundanese/mozilla", "sundanese/nusax-train", "half", "dev", "test", "synthetic"),
)


@pytest.mark.parametrize(
    "spec", [f"{paper}/{path.name}" for paper in PAPERS for path in (EXAMPLES / paper).glob("*.toml")]
)
def test_paper_spec_is_valid_with_distinct_variants(spec, tmp_path):
    for corpus in CORPORA:
        for language in ("en", "hi", "te", "ta", "bn", "ml", "su"):
            (tmp_path / corpus).parent.mkdir(exist_ok=True)
            (tmp_path / f"{corpus}.{language}").write_text(corpus + language)
    runs = plan_runs(read_spec(EXAMPLES / spec, data=tmp_path), tmp_path / "out")
    assert len({run.directory for run in runs}) == len(runs)
    for preset, flags in {(run.settings.preset, run.settings.fairseq_flags) for run in runs}:
        worker.check_fairseq_flags(preset, list(flags), [])


def test_attention_example_scores_by_document(phrasebook, tmp_path):
    bible = tmp_path / "my data" / "bible"
    bible.mkdir(parents=True)
    for split, name, count in (("train", "train", 200), ("valid", "dev", 5), ("test", "test", 10)):
        for language in ("en", "hi"):
            lines = (phrasebook / f"{split}.{language}").read_bytes().splitlines(keepends=True)
            (bible / f"{name}.{language}").write_bytes(b"".join(lines[:count]))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    budget = [f"--set=fairseq.{flag}" for flag in ("max-update=2", "hidden-size=16", "embed-dim=16")]
    command = [shutil.which("bash"), EXAMPLES / "attention/run.sh", bible.parent, *budget]
    environment = os.environ | {"PATH": path, "OUT": "my run"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    assert "Best on validation" in result.stdout and result.stdout.count("\tpart-5\t") == 2
    assert (tmp_path / "my run" / "scores.html").exists()
