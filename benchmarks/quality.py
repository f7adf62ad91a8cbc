"""Test scores after equal training time: the preset `default` against `bayes` and stock fairseq's LSTM and Transformer.

python -m benchmarks.quality DATA_DIRECTORY WORK_DIRECTORY --corpus massive --target te --minutes 5

Our time covers the whole command. The baselines spend all of theirs on training, on the same DATA.
`--eole PATH` adds Eole's Transformer as a baseline.
"""

from pathlib import Path

from benchmarks import eole_peer, models
from benchmarks import stock_fairseq as stock
from benchmarks.harness import FAIRSEQ_INDIC, measure_command, publish_results
from benchmarks.parallel_data import read_split
from benchmarks.quality_corpora import CORPUS_NAMES, write_splits
from fairseq_indic import Translator

MAX_TOKENS = 1024
BASELINES = {
    "lstm": stock.LSTM_FLAGS + stock.LSTM_LR_FLAGS,
    "transformer": stock.build_transformer_flags() + stock.TRANSFORMER_LR_FLAGS,
}


def train_stock_model(data: Path, name: str, minutes: float) -> tuple[float, list[str]]:
    """Train the baseline `name` for `minutes`, and return its wall seconds and its translations of the test set."""
    checkpoints = data.with_name(f"{data.name}.stock-{name}")
    for stale_checkpoint in checkpoints.glob("*.pt"):
        stale_checkpoint.unlink()
    flags = ["--max-tokens", MAX_TOKENS, "--stop-time-hours", minutes / 60, "--save-dir", checkpoints]
    flags += ["--validate-interval", 3, "--save-interval", 3, "--no-epoch-checkpoints"]
    run = measure_command([*stock.TRAIN, data, *stock.OPTIMIZATION_FLAGS, *BASELINES[name], *flags])
    return run.wall_seconds, stock.translate_test_set(data, checkpoints / "checkpoint_best.pt")


def main() -> None:
    parser = models.build_argument_parser(__doc__)
    parser.add_argument("--corpus", choices=CORPUS_NAMES, default="massive")
    parser.add_argument("--target", default="hi")
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--peers", nargs="*", choices=list(BASELINES), default=list(BASELINES))
    eole_peer.add_program_argument(parser)
    arguments = parser.parse_args()
    corpus, target = arguments.corpus, arguments.target
    arguments.work.mkdir(parents=True, exist_ok=True)
    data, splits = (
        arguments.work / f"{corpus}-en-{target}",
        write_splits(arguments.data, arguments.work, corpus, target),
    )
    flags = [argument for split, paths in splits.items() for path in paths for argument in (f"--{split}", path)]
    measure_command([*FAIRSEQ_INDIC, "prepare", "-s", "en", "-t", target, *flags, "--out", data, "--force"])
    [test] = splits["test"]
    sources, references = (read_split(test.parent, "", test.name, code) for code in ("en", target))

    model, run = models.train_model(data, "default", arguments.minutes)
    translator = Translator.load(model)
    results = {"`default`": (run.wall_seconds, translator.translate(sources))}
    results["`default`, `--coverage-weight 0`"] = run.wall_seconds, translator.translate(sources, coverage_weight=0)
    model, run = models.train_model(data, "bayes", arguments.minutes, "--preset", "bayes")
    results["`bayes`"] = run.wall_seconds, Translator.load(model).translate(sources)
    for name in arguments.peers:
        results[f"Stock `{name}`"] = train_stock_model(data, name, arguments.minutes)
    if arguments.eole:
        checkpoint, seconds = eole_peer.train_model(arguments.eole, data, arguments.minutes, MAX_TOKENS)
        results["Eole"] = seconds, eole_peer.translate_test_set(arguments.eole, data, checkpoint)
    rows = [
        {
            "System": name,
            "Seconds": round(seconds),
            "chrF++": models.compute_score(translations, references, target),
            "BLEU": models.compute_score(translations, references, target, "bleu"),
        }
        for name, (seconds, translations) in results.items()
    ]
    publish_results(f"quality-{corpus}-{target}", rows, models.describe_hardware())


if __name__ == "__main__":
    main()
