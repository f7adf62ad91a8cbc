"""Commands and flags for the baseline: stock fairseq's task, models, criterion and optimizer, without the plugin."""

import re
import sys
from pathlib import Path

from benchmarks.harness import measure_command
from fairseq_indic.pipeline.text_pipeline import TextPipeline

# Without this, torch's `weights_only` loader rejects a stock checkpoint.
ALLOW_CHECKPOINTS = "import argparse, torch; torch.serialization.add_safe_globals([argparse.Namespace])\n"
TRAIN = [sys.executable, "-c", ALLOW_CHECKPOINTS + "from fairseq_cli.train import cli_main; cli_main()"]
_LOG = "import logging, sys; logging.basicConfig(level=logging.INFO, stream=sys.stdout)\n"
GENERATE = [sys.executable, "-c", ALLOW_CHECKPOINTS + _LOG + "from fairseq_cli.generate import cli_main; cli_main()"]
PLUGIN = ["--user-dir", str(Path(__file__).resolve().parent.parent / "fairseq_indic"), "--task", "indic_translation"]

OPTIMIZATION_FLAGS = [
    *("--cpu", "--optimizer", "adam", "--adam-betas", "(0.9,0.98)", "--lr-scheduler", "inverse_sqrt"),
    *("--required-batch-size-multiple", "1", "--criterion", "label_smoothed_cross_entropy", "--label-smoothing", "0.1"),
]
LSTM_FLAGS = [
    *("--arch", "lstm", "--encoder-bidirectional", "--encoder-embed-dim", "256", "--encoder-hidden-size", "256"),
    *("--decoder-embed-dim", "256", "--decoder-hidden-size", "256", "--decoder-out-embed-dim", "256"),
    *("--share-decoder-input-output-embed", "--dropout", "0.3"),
]
TRANSFORMER_LR_FLAGS = ["--lr", "1.5e-3", "--warmup-updates", "400"]
LSTM_LR_FLAGS = ["--lr", "4e-3", "--warmup-updates", "200"]


def build_transformer_flags(num_layers: int = 3, ffn_dim: int = 1024, num_heads: int = 4) -> list[str]:
    side_flags = " ".join(
        f"--{side}-layers {num_layers} --{side}-embed-dim 256 --{side}-ffn-embed-dim {ffn_dim} "
        f"--{side}-attention-heads {num_heads} --{side}-normalize-before"
        for side in ("encoder", "decoder")
    )
    return f"--arch transformer {side_flags} --share-decoder-input-output-embed --dropout 0.3".split()


def translate_test_set(data: Path, checkpoint: Path) -> list[str]:
    """Return the detokenized beam-5 translations of the test set of `data`, in corpus order."""
    flags = ["--cpu", "--batch-size", 64, "--required-batch-size-multiple", 1, "--max-len-a", 2, "--max-len-b", 20]
    output = measure_command([*GENERATE, data, "--path", checkpoint, *flags]).output
    pipeline = TextPipeline.load(data)
    rows = sorted((int(row[1]), row[2].split()) for row in re.finditer(r"^H-(\d+)\t\S+\t(.*)", output, re.MULTILINE))
    return [pipeline.decode_target([pipeline.target.ids[symbol] for symbol in symbols]) for _, symbols in rows]
