import shlex
from contextlib import closing
from pathlib import Path

from fairseq_indic.demo.phrasebook import make_pairs
from fairseq_indic.formats.data_directory import DataDirectory
from tests.docs.terminal import Terminal

SCRIPT = Path(__file__).parents[2] / "examples" / "backtranslation" / "run.sh"


def test_backtranslation_example_runs_two_rounds_and_fairseq_generate(tmp_path):
    corpus, out, pairs = tmp_path / "my corpus", tmp_path / "my run", make_pairs(220)
    corpus.mkdir()
    for split, split_pairs in (("train", pairs[20:]), ("dev", pairs[:10]), ("test", pairs[10:20])):
        for language, sentences in zip(("en", "hi"), zip(*split_pairs, strict=True), strict=True):
            (corpus / f"{split}.{language}").write_text("\n".join([*sentences, ""]), "utf-8")

    with closing(Terminal(tmp_path / "programs", ("awk", "cp", "cut", "grep", "sort", "touch"))) as terminal:
        result = terminal.run(shlex.join(["bash", str(SCRIPT), str(corpus)]), UPDATES="40", OUT=str(out))
    assert result.returncode == 0, result.stderr[-3000:]
    assert "round-2" in result.stdout
    for directory in ("round-1/forward", "round-1/reverse", "round-2/forward", "fairseq-generate"):
        assert any(
            part.synthetic and part.pairs
            for part in DataDirectory.open(out / directory / "data").get_partitions("train")
        )
    assert (out / "fairseq-generate" / "synthetic.en").read_text("utf-8").count("\n") == 150
