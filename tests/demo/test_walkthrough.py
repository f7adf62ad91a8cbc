import pytest

from fairseq_indic import UserError
from fairseq_indic.demo.walkthrough import run_demo
from fairseq_indic.training.settings import TrainSettings


def test_run_demo_translates_held_out_sentences(tmp_path):
    result = run_demo(tmp_path, settings=TrainSettings(fairseq_flags=("--max-update", "100")))
    assert result.comparison.systems[0].scores["chrf++"].value > 50
    assert result.comparison.source[0] in str(result) and "no evidence" in str(result)
    assert not set(result.comparison.source) & set((tmp_path / "data" / "train.en").read_text("utf-8").splitlines())
    with pytest.raises(UserError, match="--force"):
        run_demo(tmp_path)


def test_run_demo_rejects_unrelated_directory(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="not a demo directory"):
        run_demo(tmp_path, force=True)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
