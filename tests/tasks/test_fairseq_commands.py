"""Run fairseq's commands with the plugin."""

import re
from contextlib import chdir

import pytest

from fairseq_indic.conversion.export import export
from fairseq_indic.io.files import read_lines
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.translation.translator import Translator
from tests.docs.terminal import run_in_process


def parse_output_lines(prefix, output):
    rows = re.findall(rf"^{prefix}-(\d+)\t(?:.*\t)?(.*)$", output, re.MULTILINE)
    return [text for _, text in sorted(rows, key=lambda row: int(row[0]))]


@pytest.mark.parametrize("factors", ["none", "morphology"])
def test_generate_interactive_and_export_translate_identically(trained, fairseq_command, tmp_path, factors):
    data, model = trained(factors)
    best = model / "checkpoints" / "checkpoint_best.pt"
    sources, references = (list(read_lines(data / f"test.{code}")) for code in ("en", "hi"))

    # Stock fairseq drops a last batch whose size is not a multiple of 8.
    output = fairseq_command("generate", data, "--path", best, "--beam", 4, "--batch-size", 63, in_process=True)
    translations = parse_output_lines("D", output)
    assert len(translations) == len(sources) and len(sources) % 63 % 8
    assert parse_output_lines("T", output) == references
    assert factors == "morphology" or parse_output_lines("S", output) == sources
    assert float(re.search(r"BLEU\|.*tok:indic.* = ([\d.]+)", output)[1]) > 60

    raw_input = "\n".join(f"  {line.replace(' ', '  ')}" for line in sources[:11])
    output = fairseq_command(
        "interactive", data, "--path", f"{best}:{best}", "--beam", 4, stdin=raw_input, in_process=factors == "none"
    )
    assert parse_output_lines("D", output) == translations[:11]

    export([best], data, tmp_path / "exact", "float32")
    exported = Translator.load(tmp_path / "exact").translate(sources, length_penalty=1, split_sentences=False)
    assert exported == translations


def test_validate_reports_all_metrics(trained, fairseq_command):
    data, model = trained()
    output = fairseq_command("validate", data, "--path", model / "checkpoints/checkpoint_best.pt", "--max-tokens", 500)
    metrics = {name: float(value) for name, value in re.findall(r"(\w+) ([\d.]+) \|", output.splitlines()[-1])}
    assert metrics["accuracy"] > 80 and metrics["chrf"] > 70 and 1 < metrics["ppl"] < 3


def test_train_accepts_fairseq_preprocess_output(prepared, fairseq_command, tmp_path):
    data = prepared(factors="none")
    pipeline = TextPipeline.load(data)
    for code, side in (("en", pipeline.source), ("hi", pipeline.target)):
        lines = (" ".join(side.symbols[n] for n in side.encode(line)) for line in read_lines(data / f"valid.{code}"))
        (tmp_path / f"pieces.{code}").write_text("\n".join(lines) + "\n", encoding="utf-8")
    path_flags = ["--trainpref", "pieces", "--validpref", "pieces", "--destdir", "bin"]
    with chdir(tmp_path):
        assert run_in_process(["fairseq-preprocess", "-s", "en", "-t", "hi", *path_flags])[0] == 0

    flags = "--arch indic_transformer_small --embed-dim 32 --ffn-dim 32 --attention-heads 2 --optimizer adam --lr 0.01"
    output = fairseq_command(
        "train", tmp_path / "bin", *flags.split(), "--max-tokens", 400, "--max-epoch", 4, "--no-save"
    )
    losses = [float(loss) for loss in re.findall(r"on 'valid' subset \| loss ([\d.]+)", output)]
    assert len(losses) == 4 and losses[-1] < losses[0] - 0.3
