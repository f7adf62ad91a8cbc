"""Check training and translation on a GPU, and compare throughput with stock `fairseq-train --fp16`.

python -m benchmarks.gpu DATA_DIRECTORY WORK_DIRECTORY [--only STEP...]

DATA_DIRECTORY needs only massive/{train,dev,test}.{en,hi}. Each step is reported separately, its commands' output is
kept in WORK_DIRECTORY/STEP.log, and the exit status is 1 if any failed. `--cpu` is a short trial of this script itself.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks import models, throughput
from benchmarks import stock_fairseq as stock
from benchmarks.harness import FAIRSEQ_INDIC, publish_results
from benchmarks.parallel_data import read_split

COMMAND_TIMEOUT_SECONDS = 150
MEMORY_LIMIT_BYTES = 400 * 2**20  # torch's allocator raises a real out-of-memory error above this
LIMIT_MEMORY = (
    f"import torch; torch.cuda.set_per_process_memory_fraction({MEMORY_LIMIT_BYTES} / torch.cuda.mem_get_info()[1])\n"
    "from fairseq_indic.cli.main import main; main()"
)
MODEL_FLAGS = ["--encoder-layers", 3, "--decoder-layers", 2, "--embed-dim", 192, "--ffn-dim", 512]
MODEL_FLAGS += ["--attention-heads", 3, "--lr", 0.005, "--max-tokens", 2048]


@dataclass(frozen=True)
class Step:
    """The commands of one step. A failure raises RuntimeError."""

    name: str
    corpora: Path
    data: Path
    device: str

    @property
    def output_directory(self) -> Path:
        return self.data.with_name(self.name)

    @property
    def log_path(self) -> Path:
        return self.data.with_name(f"{self.name}.log")

    @property
    def update_count(self) -> int:
        return 600 if self.device == "cuda" else 20

    def start_command(self, command: list[object]) -> subprocess.Popen[str]:
        with self.log_path.open("a") as log:
            environment = {**os.environ, "OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) // 6))}
            arguments = list(map(str, command))
            return subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=log, encoding="utf-8", env=environment)

    def run_command(self, command: list[object]) -> str:
        with self.start_command(command) as process:
            try:
                output, _ = process.communicate(timeout=COMMAND_TIMEOUT_SECONDS)
            finally:
                process.kill()
        if process.returncode:
            raise RuntimeError(f"exit status {process.returncode}:\n{self.log_path.read_text()[-1200:]}")
        return output

    def build_training_arguments(self, *flags: object, preset: str = "default") -> list[object]:
        arguments = ["train", self.data, "--out", self.output_directory, "--force", "--preset", preset, "--"]
        arguments += ["--max-update", self.update_count, "--save-interval-updates", self.update_count // 2]
        arguments += ["--validate-interval-updates", self.update_count // 2, "--log-interval", 10]
        return [*arguments, *MODEL_FLAGS * (preset == "default"), *["--cpu"] * (self.device == "cpu"), *flags]

    def score_model(self, model: Path, device: str, min_chrf: float = 30, *flags: object) -> str:
        sentence_count = 500 if self.device == "cuda" else 10
        sources, references = (read_split(self.corpora, "massive", "test", code) for code in ("en", "hi"))
        input_path = self.data.with_name(f"{self.name}.en")
        input_path.write_text("\n".join(sources[:sentence_count]) + "\n", encoding="utf-8")
        output = self.run_command([*FAIRSEQ_INDIC, "translate", model, "-i", input_path, "--device", device, *flags])
        chrf = models.compute_score(output.splitlines(), references[:sentence_count], "hi")
        if self.device == "cuda" and chrf < min_chrf:
            raise RuntimeError(f"chrF++ on {device} is {chrf}, expected at least {min_chrf}")
        return f"chrF++ {chrf} on {device}"

    def read_training_updates(self) -> list[int]:
        entries = map(json.loads, (self.output_directory / "history.jsonl").read_text().splitlines())
        return [entry["update"] for entry in entries if entry["split"] == "train"]


def check_training(step: Step, *flags: object) -> str:
    step.run_command([*FAIRSEQ_INDIC, *step.build_training_arguments(*flags)])
    return step.score_model(step.output_directory, "cpu")


def check_resume(step: Step) -> str:
    command, history = [*FAIRSEQ_INDIC, *step.build_training_arguments()], step.output_directory / "history.jsonl"
    with step.start_command(command) as process:
        deadline = time.monotonic() + COMMAND_TIMEOUT_SECONDS
        while not history.exists() and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
    step.run_command(command)
    updates = step.read_training_updates()
    if "Resuming" not in step.log_path.read_text() or updates != sorted(set(updates)):
        raise RuntimeError(f"the run restarted: it logged the updates {updates}")
    return step.score_model(step.output_directory, "cpu")


def check_out_of_memory(step: Step) -> str:
    if step.device == "cpu":
        return "needs a GPU"
    arguments = step.build_training_arguments("--max-tokens", 32_768, "--max-update", 100, "--warmup-updates", 10)
    step.run_command([sys.executable, "-c", LIMIT_MEMORY, *arguments])
    split_count, last_update = step.log_path.read_text().count("did not fit"), step.read_training_updates()[-1]
    if not split_count or last_update != 100:
        raise RuntimeError(f"{split_count} batches were split, and the last update was {last_update} of 100")
    return f"halved the batch {split_count} times; {step.score_model(step.output_directory, 'cpu', 15)}"


def check_recurrent_preset(step: Step) -> str:
    step.run_command([*FAIRSEQ_INDIC, *step.build_training_arguments(preset="luong")])
    return step.score_model(step.output_directory, step.device, 20)


def check_fairseq_flags(step: Step, *flags: str) -> str:
    """Run fairseq-train with Muon and `flags`, and check that the loss falls."""
    command = [*stock.TRAIN, step.data, *stock.PLUGIN, "--arch", "indic_transformer_small", *MODEL_FLAGS, *flags]
    command += ["--optimizer", "muon", "--lr-scheduler", "budget", "--warmup-updates", 10, "--max-update", 20]
    command += ["--no-save", "--disable-validation", "--save-dir", step.output_directory]
    output = step.run_command([*command, "--log-format", "json", "--log-interval", 5])
    first_loss, *_, last_loss = (float(interval["loss"]) for interval in throughput.parse_log_intervals(output))
    if not last_loss < first_loss:
        raise RuntimeError(f"the loss went from {first_loss} to {last_loss}")
    return f"loss {first_loss} to {last_loss}"


def check_export(step: Step) -> str:
    checkpoint = step.data.with_name("train") / "checkpoints" / "checkpoint_last.pt"
    arguments = ["export", checkpoint, "--data", step.data, "--out", step.output_directory, "--force"]
    step.run_command([*FAIRSEQ_INDIC, *arguments])
    return step.score_model(step.output_directory, "cpu")


def check_throughput(step: Step) -> str:
    is_gpu, update_count = step.device == "cuda", 150 if step.device == "cuda" else 3
    plugin_flags = [*stock.PLUGIN, *throughput.SMALL]
    cases = [stock.build_transformer_flags() + ["--fp16", "--fp16-init-scale", "8"] * is_gpu, plugin_flags]
    cases += [[*plugin_flags, "--precision", "fp16"]] * is_gpu
    stock_speed, *speeds = (
        throughput.measure_training(step.data, update_count, flags, {}, is_gpu)[0] for flags in cases
    )
    results = [
        f"{name} {speed:,.0f} ({speed / stock_speed:.2f}x)"
        for name, speed in zip(("auto", "fp16"), speeds, strict=False)
    ]
    return f"tokens/s: stock {stock_speed:,.0f}, {', '.join(results)}"


# The steps of a phase run concurrently, and need only those of earlier phases.
PHASES: list[dict[str, Callable[[Step], str]]] = [
    {
        "train": check_training,
        "resume": check_resume,
        "fp16": lambda step: check_training(step, "--precision", "fp16"),
        "out-of-memory": check_out_of_memory,
        "recurrent": check_recurrent_preset,
    },
    {
        "export": check_export,
        "translate": lambda step: step.score_model(step.data.with_name("train"), step.device),
        "top-p": lambda step: step.score_model(
            step.data.with_name("train"), step.device, 20, "--sample", "--top-p", 0.8
        ),
        "fairseq-amp": lambda step: check_fairseq_flags(step, "--amp"),
        "fairseq-fp16": lambda step: check_fairseq_flags(
            step, "--fp16", "--fp16-no-flatten-grads", "--fp16-init-scale", "4"
        ),
    },
    {"throughput": check_throughput},
]


def run_step(step: Step, check: Callable[[Step], str]) -> dict[str, object]:
    start_time = time.monotonic()
    step.log_path.unlink(missing_ok=True)
    shutil.rmtree(step.output_directory, ignore_errors=True)
    try:
        status, result = "passed", check(step)
    except (Exception, SystemExit) as error:
        status, result = "FAILED", str(error)[-1300:]
    seconds = round(time.monotonic() - start_time)
    print(f"{step.name}: {status} in {seconds} s: {result}", flush=True)
    return {"Step": step.name, "Status": status, "Result": result, "Seconds": seconds}


def main() -> None:
    names = [name for phase in PHASES for name in phase]
    parser = models.build_argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="STEP", help=", ".join(names))
    parser.add_argument("--cpu", action="store_true", help="run a few updates on the CPU, and ignore the scores")
    arguments = parser.parse_args()
    import torch

    if not (arguments.cpu or torch.cuda.is_available()):
        parser.error("torch finds no CUDA device")
    arguments.work.mkdir(parents=True, exist_ok=True)
    data, device = models.prepare_data(arguments, "massive", "en", "hi"), "cpu" if arguments.cpu else "cuda"
    rows = []
    for phase in PHASES:
        steps = [Step(name, arguments.data, data, device) for name in phase if name in arguments.only]
        with ThreadPoolExecutor(max(1, (os.cpu_count() or 1) // 2)) as pool:
            rows += pool.map(run_step, steps, [phase[step.name] for step in steps])
    if any(row["Status"] != "passed" for row in rows):
        sys.exit(1)
    if not arguments.cpu and len(rows) == len(names):
        publish_results("gpu", rows, torch.cuda.get_device_name())


if __name__ == "__main__":
    main()
