"""Training throughput under fairseq-train: the plugin's models against stock ones of equal size, batch and optimizer.

python -m benchmarks.throughput DATA_DIRECTORY WORK_DIRECTORY

The commands differ only in the task and the architecture. The first third of the updates is not timed.
`--eole PATH` adds a second table, with Eole beside the stock Transformer and ours.
"""

import json
import re
import statistics
from pathlib import Path

from benchmarks import eole_peer, models
from benchmarks import stock_fairseq as stock
from benchmarks.harness import measure_command, publish_results

SMALL = ["--arch", "indic_transformer_small", "--dropout", "0.3"]
# The stock model fixes head_dim at embed_dim / heads, so both use 8 heads of dimension 32.
INDTRL = ["--arch", "indtrl", "--head-dim", "32", "--dropout", "0.3"]
LSTM = ["--arch", "luong", "--layers", "1", "--direction", "both"]
# Disables AVX-512 in both MKL, which the baseline uses, and oneDNN.
NO_BF16 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
MAX_TOKENS = 2048
CASES = {  # update count, stock flags, plugin flags, environment
    "Transformer, 3 + 3": (90, stock.build_transformer_flags(), SMALL, {}),
    "The same, without bf16": (21, stock.build_transformer_flags(), SMALL, NO_BF16),
    "Transformer, 8 + 8": (9, stock.build_transformer_flags(8, 2048, 8), INDTRL, {}),
    "LSTM, 1 layer of 256": (45, stock.LSTM_FLAGS, LSTM, {}),
}


def parse_log_intervals(output: str) -> list[dict[str, str]]:
    """Return the statistics of each log interval in the output of `fairseq-train --log-format json`."""
    return [json.loads(line) for line in re.findall(r"train_inner \| (\{.*\})", output)]


def compute_throughput(intervals: list[tuple[float, float]]) -> float:
    """Return tokens per second after the first of `intervals`, which are (tokens per batch, tokens per second)."""
    batch_tokens, rates = zip(*intervals[1:], strict=True)
    return statistics.harmonic_mean(rates, batch_tokens)


def measure_training(
    data: Path, update_count: int, flags: list[str], environment: dict[str, str], gpu: bool
) -> tuple[float, float, float]:
    """Return target tokens per second, the loss in the last logging interval, and peak memory in megabytes."""
    common_flags = [flag for flag in stock.OPTIMIZATION_FLAGS if not (gpu and flag == "--cpu")]
    common_flags += ["--lr", 1e-3, "--warmup-updates", 30, "--max-tokens", 8192 if gpu else MAX_TOKENS]
    common_flags += ["--max-update", update_count, "--log-format", "json", "--log-interval", update_count // 3]
    common_flags += ["--no-save", "--disable-validation", "--save-dir", data.with_name("unused")]
    result = measure_command([*stock.TRAIN, data, *common_flags, *flags], environment)
    intervals = parse_log_intervals(result.output)
    tokens_per_second = compute_throughput([(float(interval["wpb"]), float(interval["wps"])) for interval in intervals])
    return tokens_per_second, float(intervals[-1]["loss"]), result.peak_megabytes


def compare_with_eole(program: Path, data: Path, update_count: int = 12) -> None:
    """Publish the CPU throughput of Eole, stock fairseq and the plugin, each with a 3 + 3 Transformer."""
    intervals, peak_megabytes = eole_peer.measure_training(program, data, update_count, MAX_TOKENS)
    eole_throughput = compute_throughput(intervals)
    results = {"Eole": (eole_throughput, peak_megabytes)}
    for name, flags in {"Stock fairseq": stock.build_transformer_flags(), "Ours": [*stock.PLUGIN, *SMALL]}.items():
        tokens_per_second, _, peak_megabytes = measure_training(data, update_count, flags, {}, gpu=False)
        results[name] = tokens_per_second, peak_megabytes
    rows = [
        {
            "System": name,
            "Tokens/s": round(tokens_per_second),
            "Times Eole": round(tokens_per_second / eole_throughput, 1),
            "Peak MB": round(peak_megabytes),
        }
        for name, (tokens_per_second, peak_megabytes) in results.items()
    ]
    publish_results("throughput-eole", rows, models.describe_hardware())


def main() -> None:
    parser = models.build_argument_parser(__doc__)
    parser.add_argument("--gpu", metavar="NAME", help="train on this GPU, with the stock models in fp16")
    eole_peer.add_program_argument(parser)
    parser.add_argument("--only-eole", action="store_true", help="measure only the table that compares with Eole")
    arguments = parser.parse_args()
    if arguments.only_eole and not arguments.eole:
        parser.error("--only-eole requires --eole PATH")
    data, gpu = models.prepare_data(arguments, "bible", "en", "hi"), bool(arguments.gpu)
    if arguments.eole:
        compare_with_eole(arguments.eole, data)
    if arguments.only_eole:
        return
    rows = []
    for name, (update_count, stock_flags, plugin_flags, environment) in CASES.items():
        if gpu and environment:
            continue
        update_count = 120 if gpu else update_count
        stock_result = measure_training(
            data, update_count, stock_flags + ["--fp16", "--fp16-init-scale", "8"] * gpu, environment, gpu
        )
        plugin_result = measure_training(data, update_count, [*stock.PLUGIN, *plugin_flags], environment, gpu)
        rows.append(
            {
                "Model": name,
                "Stock, tokens/s": round(stock_result[0]),
                "Ours": round(plugin_result[0]),
                "Ratio": round(plugin_result[0] / stock_result[0], 1),
                "Last loss, stock and ours": f"{stock_result[1]:.2f}, {plugin_result[1]:.2f}",
                "Peak host MB, stock and ours": f"{stock_result[2]:.0f}, {plugin_result[2]:.0f}",
            }
        )
    publish_results("throughput-gpu" if gpu else "throughput", rows, arguments.gpu or models.describe_hardware())


if __name__ == "__main__":
    main()
