"""The peer Eole 0.6.4: a Transformer of the stock baseline's size, trained on the subwords of a DATA directory.

Eole requires other versions of Python and torch, so it runs as the `eole` program of a separate environment. The
optimizer settings are those of its WMT17 recipe, with the warmup shortened for a run of minutes.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import has_bf16, measure_command
from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.formats.indexed_dataset import read_indexed_dataset
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.ragged import RaggedTokens

MODEL_CONFIG = {
    "architecture": "transformer",
    "layers": 3,
    "hidden_size": 256,
    "transformer_ff": 1024,
    "heads": 4,
    "share_decoder_embeddings": True,
    "embeddings": {"word_vec_size": 256, "position_encoding_type": "SinusoidalInterleaved"},
}
WARMUP_UPDATES = 400
TRAINING_CONFIG = {
    "optim": "adam",
    "adam_beta2": 0.998,
    "decay_method": "noam",
    "warmup_steps": WARMUP_UPDATES,
    "learning_rate": 2 * (WARMUP_UPDATES / 4000) ** 0.5,  # the same peak as the recipe's 2 with 4,000 warmup updates
    "max_grad_norm": 0,
    "label_smoothing": 0.1,
    "dropout": [0.1],
    "param_init_method": "xavier_uniform",
    "normalization": "tokens",
    "batch_type": "tokens",
    # For speed on a CPU. Attention dropout, which the stock baseline also omits, disables torch's fused attention.
    "attention_dropout": [0.0],
    "log_attention_entropy": False,
    "num_workers": 0,
}
CHECKPOINT_INTERVAL = 25  # updates
EOLE_PAD_TOKEN = "<blank>"


def add_program_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--eole", type=Path, metavar="PATH", help="the `eole` program; omit it to skip that peer")


def measure_training(
    program: Path, data: Path, update_count: int, max_tokens: int
) -> tuple[list[tuple[float, float]], float]:
    """Train for `update_count` updates, in three log intervals.

    Returns:
        The target tokens per batch and per second in each log interval, and peak memory in megabytes.
    """
    config = _write_training_files(
        data, update_count // 3, batch_size=max_tokens, train_steps=update_count, keep_checkpoint=0
    )
    result = measure_command([program, "train", "--config", config])
    intervals = re.findall(r"bsz: *\d+/ *(\d+)/ *\d+; *\d+/ *(\d+) tok/s", result.log)
    return [(float(batch_tokens), float(rate)) for batch_tokens, rate in intervals], result.peak_megabytes


def train_model(program: Path, data: Path, minutes: float, max_tokens: int) -> tuple[Path, float]:
    """Train until the first checkpoint after `minutes`, and return that checkpoint and the command's wall seconds.

    Eole has no time limit and saves nothing on a signal, so this follows its log and terminates it. As with fairseq's
    `--stop-time-hours`, startup does not count against `minutes`.
    """
    config = _write_training_files(
        data, 1, batch_size=max_tokens, train_steps=0, save_checkpoint_steps=CHECKPOINT_INTERVAL, keep_checkpoint=2
    )
    start, log_lines = time.perf_counter(), []
    with subprocess.Popen([program, "train", "--config", config], stderr=subprocess.PIPE, encoding="utf-8") as process:
        assert process.stderr is not None
        try:
            for line in process.stderr:
                log_lines.append(line)
                if not (match := re.search(r"Step +(\d+);.* (\d+) sec;", line)):
                    continue
                # An update is logged before its checkpoint is written, so only the previous one is known to be saved.
                previous_update, training_seconds = int(match[1]) - 1, int(match[2])
                checkpoint = config.with_name("model") / f"step_{previous_update}"
                if training_seconds >= minutes * 60 and checkpoint.exists():
                    return checkpoint, time.perf_counter() - start
        finally:
            process.terminate()
    sys.exit(f"{program} train --config {config} failed:\n{''.join(log_lines)[-4000:]}")


def translate_test_set(program: Path, data: Path, checkpoint: Path) -> list[str]:
    """Return the detokenized beam-5 translations of the test set of `data`, in corpus order."""
    pipeline, directory = TextPipeline.load(data), DataDirectory.open(data)
    source_path, output_path = checkpoint.with_name("test.src"), checkpoint.with_name("test.hyp")
    _write_subwords(
        directory.get_dataset_prefix("test", directory.source_language), pipeline.source_symbols, source_path
    )
    flags = ["--model_path", checkpoint, "--src", source_path, "--output", output_path, "--beam_size", 5]
    flags += ["--batch_type", "sents", "--batch_size", 64, "--max_length_ratio", 3]
    measure_command([program, "predict", *flags])
    ids = pipeline.target.ids | {EOLE_PAD_TOKEN: pipeline.special_ids.pad}
    with output_path.open(encoding="utf-8") as lines:
        return [pipeline.decode_target([ids[symbol] for symbol in line.split()]) for line in lines]


def _write_training_files(data: Path, log_interval: int, **training_options: int) -> Path:
    """Write the corpus, vocabularies and configuration into a new DATA.eole, and return the configuration's path."""
    pipeline, directory = TextPipeline.load(data), DataDirectory.open(data)
    output_directory = data.with_name(f"{data.name}.eole")
    shutil.rmtree(output_directory, ignore_errors=True)
    output_directory.mkdir()
    corpus: dict[str, object] = {}
    config: dict[str, object] = {"seed": 1, "report_every": log_interval}
    for side, language, symbols in (
        ("src", directory.source_language, pipeline.source_symbols),
        ("tgt", directory.target_language, pipeline.target_symbols),
    ):
        text_path, vocabulary_path = output_directory / f"train.{side}", output_directory / f"vocabulary.{side}"
        _write_subwords(directory.get_dataset_prefix("train", language), symbols, text_path)
        # Eole adds its own four special tokens in place of fairseq's.
        vocabulary_path.write_text("".join(f"{symbol}\t1\n" for symbol in symbols[4:]), encoding="utf-8")
        corpus[f"path_{side}"] = text_path
        config |= {f"{side}_vocab": vocabulary_path, f"{side}_vocab_size": len(symbols)}
    training_config = {
        **TRAINING_CONFIG,
        **training_options,
        "model_path": output_directory / "model",
        "compute_dtype": "bf16" if has_bf16() else "fp32",
        "bucket_size": directory.splits["train"],  # one epoch; a larger bucket would contain duplicates
    }
    config |= {"data": {"train": corpus}, "model": MODEL_CONFIG, "training": training_config}
    config_path = output_directory / "train.yaml"
    config_path.write_text(json.dumps(config, indent=1, default=str), encoding="utf-8")  # JSON is a subset of YAML
    return config_path


def _write_subwords(dataset_prefix: Path, symbols: list[str], output_path: Path) -> None:
    """Write each sentence of an indexed dataset as a line of space-separated `symbols`, without EOS."""
    sentences = RaggedTokens(*read_indexed_dataset(dataset_prefix))
    with output_path.open("w", encoding="utf-8") as stream:
        for row in range(len(sentences)):
            print(*(symbols[token_id] for token_id in sentences[row][:-1].tolist()), file=stream)
