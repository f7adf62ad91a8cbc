"""LoRA fine-tuning throughput and memory, beside transformers with peft: the same model, rank and batches.

    python -m benchmarks.fine_tuning_speed FLORES/dev

Both adapt every linear layer, and run on one thread in a process of their own. The peer is a bare loop with fused
AdamW, which is faster than transformers' Trainer; ours is fairseq's trainer. Batches are random, as is the default of
both, or sorted by length and without dropout, which is the peer's best case.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import batched
from pathlib import Path

from benchmarks.harness import FAIRSEQ_INDIC, measure_command, publish_results

MODEL_NAME, PROMPT = "google-t5/t5-small", "translate English to German: "
RANK, BATCH_SENTENCES, WARMUP_BATCHES = 16, 16, 1
type Batch = list[tuple[str, str]]


def select_batches(prefix: Path, batch_count: int, sort: bool) -> list[Batch]:
    """Return `batch_count` batches of the corpus at `prefix`, after `WARMUP_BATCHES` more."""
    sides = (Path(f"{prefix}.{code}").read_text(encoding="utf-8").splitlines() for code in ("en", "de"))
    pairs = list(zip(*sides, strict=True))
    random.Random(0).shuffle(pairs)
    if sort:
        pairs.sort(key=lambda pair: len(pair[0]) + len(pair[1]))
    batches = list(map(list, batched(pairs, BATCH_SENTENCES, strict=False)))
    return random.Random(0).sample(batches[:-1], WARMUP_BATCHES + batch_count)


def build_peft_step(dropout: float) -> tuple[Callable[[Batch], int], int]:
    """Return a function that makes one update and returns its token count, and the number of trained parameters."""
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL_NAME)
    model = AutoModelForSeq2SeqLM.from_pretrained(MODEL_NAME, dropout_rate=dropout, use_cache=False)
    config = LoraConfig(task_type="SEQ_2_SEQ_LM", r=RANK, lora_alpha=32, target_modules="all-linear")
    model = get_peft_model(model, config).train()
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, 1e-3, fused=True)

    def run_step(batch: Batch) -> int:
        sources, targets = [PROMPT + source for source, _ in batch], [target for _, target in batch]
        inputs = tokenizer(sources, text_target=targets, padding=True, return_tensors="pt")
        inputs["labels"][inputs["labels"] == tokenizer.pad_token_id] = -100
        model(**inputs).loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimizer.step()
        optimizer.zero_grad()
        return int(inputs["attention_mask"].sum() + (inputs["labels"] >= 0).sum())

    return run_step, sum(map(torch.numel, parameters))


def build_fairseq_step(model_directory: Path, dropout: float) -> tuple[Callable[[Batch], int], int]:
    """Like `build_peft_step`, for the imported MODEL in `model_directory`."""
    from fairseq import tasks
    from fairseq.trainer import Trainer

    from fairseq_indic.data.pair_dataset import EncodedPairs, PairDataset
    from fairseq_indic.ragged import RaggedTokens
    from fairseq_indic.training.stage import parse_flags

    flags = f"--task indic_translation --arch indic_pretrained --lora-rank {RANK} --dropout {dropout} --cpu"
    flags += " --criterion indic_cross_entropy --optimizer adam --lr 0.001 --clip-norm 1 --max-tokens 4096"
    cfg = parse_flags([str(model_directory), "--base-model", str(model_directory), *flags.split()])
    task = tasks.setup_task(cfg.task)
    model = task.build_model(cfg.model)
    trainer = Trainer(cfg, task, model, task.build_criterion(cfg.criterion))

    def run_step(batch: Batch) -> int:
        sources, targets = zip(*batch, strict=True)
        sides = task.pipeline.encode_source(sources), task.pipeline.encode_target(targets)
        pairs = EncodedPairs(*(RaggedTokens.from_sequences([[*ids, 2] for ids in side]) for side in sides))
        dataset = PairDataset(pairs, task.tgt_dict, training=True)
        task.get_batch_iterator(dataset, max_sentences=1)  # configures the allocator, as at the start of training
        trainer.train_step([dataset.collater(range(len(batch)))])
        return sum(len(ids) + 1 for side in sides for ids in side)

    return run_step, sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)


def run_worker(arguments: argparse.Namespace) -> None:
    """Time one system, and print its results as JSON."""
    dropout = 0.0 if arguments.sort else 0.1
    is_peer = arguments.worker == "peft"
    run_step, parameter_count = build_peft_step(dropout) if is_peer else build_fairseq_step(arguments.model, dropout)
    batches = select_batches(arguments.corpus, arguments.batches, arguments.sort)
    for batch in batches[:WARMUP_BATCHES]:
        run_step(batch)
    start_time = time.process_time()
    token_count = sum(map(run_step, batches[WARMUP_BATCHES:]))
    print(json.dumps([token_count / (time.process_time() - start_time), parameter_count]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="prefix of an English-German corpus")
    parser.add_argument("--batches", type=int, default=8)
    parser.add_argument("--model", type=Path, help="t5-small as a MODEL; by default it is imported")
    parser.add_argument("--worker", choices=["peft", "fairseq"], help=argparse.SUPPRESS)
    parser.add_argument("--sort", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        run_worker(arguments)
        return
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        model = arguments.model or Path(directory, "model")
        if not arguments.model:
            measure_command([*FAIRSEQ_INDIC, "import", MODEL_NAME, "-s", "en", "-t", "de", "--out", model])
        command = [sys.executable, "-m", "benchmarks.fine_tuning_speed", arguments.corpus, "--model", model]
        for batching, flags in (("Random, dropout 0.1", []), ("Sorted by length, no dropout", ["--sort"])):
            for system, worker in (("transformers + peft", "peft"), ("fairseq_indic", "fairseq")):
                worker_flags = ["--batches", arguments.batches, "--worker", worker, *flags]
                measurement = measure_command([*command, *worker_flags], {"OMP_NUM_THREADS": "1"})
                tokens_per_second, parameter_count = json.loads(measurement.output.splitlines()[-1])
                rows.append(
                    {
                        "Batches": batching,
                        "System": system,
                        "Trained parameters": parameter_count,
                        "Tokens per CPU-second": round(tokens_per_second),
                        "Peak MB": round(measurement.peak_megabytes),
                    }
                )
    publish_results("fine_tuning_speed", rows)


if __name__ == "__main__":
    main()
