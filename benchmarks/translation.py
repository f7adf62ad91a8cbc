"""Our models against the stock fairseq Transformer, in CTranslate2 and in fairseq-generate.

python -m benchmarks.translation DATA_DIRECTORY/massive --stock CHECKPOINT --stock-data DATA
    --default MODEL --fast MODEL

Everything runs on one thread on the deduplicated test set, and model loading is not timed. The baseline
maps subwords to subwords at its fastest batch size. Our models are timed from raw text to detokenized text.
"""

import argparse
import re
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ctranslate2

from benchmarks.harness import measure_command, publish_results
from benchmarks.stock_fairseq import ALLOW_CHECKPOINTS, GENERATE, PLUGIN
from fairseq_indic import Translator
from fairseq_indic.evaluation.scores import corpus_score
from fairseq_indic.io.files import read_lines
from fairseq_indic.pipeline.text_pipeline import TextPipeline

ROUND_COUNT = 3  # each runs every system once, and the minimum time is reported
BASELINE_BATCH_SIZES = (4, 8, 16, 32, 64, 128)
SINGLE_THREAD_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
CONVERSION_SCRIPT = (
    "import sys, ctranslate2.converters as c; c.FairseqConverter(*sys.argv[1:3]).convert(sys.argv[3], None, 'int8')"
)

type TimedRun = Callable[[], tuple[float, list[str]]]  # CPU seconds, and the translations


def run_baseline(
    model_directory: Path, pipeline: TextPipeline, sentences: list[str], batch_size: int
) -> tuple[float, list[str]]:
    model = ctranslate2.Translator(str(model_directory), compute_type="int8", intra_threads=1)
    subwords = [[pipeline.source_symbols[token] for token in ids] for ids in pipeline.encode_source(sentences)]
    start = time.process_time()
    results = model.translate_batch(subwords, beam_size=5, max_batch_size=batch_size)
    seconds = time.process_time() - start
    return seconds, [detokenize_symbols(pipeline, result.hypotheses[0]) for result in results]


def run_translator(model_directory: Path, sentences: list[str]) -> tuple[float, list[str]]:
    translator = Translator.load(model_directory, threads=1)  # reloaded, so that the word cache is cold
    start = time.process_time()
    translations = translator.translate(sentences)
    return time.process_time() - start, translations


def detokenize_symbols(pipeline: TextPipeline, symbols: list[str]) -> str:
    return pipeline.decode_target([pipeline.target.ids.get(symbol, pipeline.special_ids.unk) for symbol in symbols])


def compare_decoders(
    arguments: argparse.Namespace, pipeline: TextPipeline, sources: list[str], compute_chrf: Callable
) -> list:
    unique_sources = list(dict.fromkeys(sources))
    with tempfile.TemporaryDirectory() as temporary_directory:
        baseline = Path(temporary_directory) / "baseline"
        measure_command(
            [
                sys.executable,
                "-c",
                ALLOW_CHECKPOINTS + CONVERSION_SCRIPT,
                arguments.stock,
                arguments.stock_data,
                baseline,
            ]
        )
        batch_size = min(
            BASELINE_BATCH_SIZES, key=lambda size: run_baseline(baseline, pipeline, unique_sources, size)[0]
        )
        stock = f"Stock Transformer, int8, beam 5, batches of {batch_size}"
        systems: dict[str, TimedRun] = {stock: partial(run_baseline, baseline, pipeline, unique_sources, batch_size)}
        for preset in ("default", "fast"):
            if model_directory := getattr(arguments, preset):
                systems[f"`{preset}`"] = partial(run_translator, model_directory, unique_sources)
        rounds = [{name: run() for name, run in systems.items()} for _ in range(ROUND_COUNT)]
    best = {name: min(results[name] for results in rounds) for name in systems}
    return [
        {
            "System": name,
            "Sentences a CPU-second": round(len(unique_sources) / seconds),
            "Times stock": round(best[stock][0] / seconds, 1),
            "chrF++": compute_chrf(list(map(dict(zip(unique_sources, translations, strict=True)).get, sources))),
        }
        for name, (seconds, translations) in best.items()
    ]


def compare_generators(arguments: argparse.Namespace, pipeline: TextPipeline, compute_chrf: Callable) -> list:
    common_flags = [
        arguments.stock_data,
        "--cpu",
        "--beam",
        5,
        "--batch-size",
        128,
        "--required-batch-size-multiple",
        1,
    ]
    common_flags += ["--num-workers", 0]
    systems = {"Stock `transformer`": ["--path", arguments.stock, "--scoring", "sacrebleu"]}
    if arguments.same_size:
        systems["`indic_transformer_small`"] = ["--path", arguments.same_size, *PLUGIN]
    rows, stock_rate = [], 0.0
    for name, flags in systems.items():
        run = measure_command([*GENERATE, *common_flags, *flags], SINGLE_THREAD_ENVIRONMENT)
        output = run.output
        hypotheses = sorted((int(row[1]), row[2]) for row in re.finditer(r"^H-(\d+)\t\S+\t(.*)", output, re.MULTILINE))
        rate = float(re.findall(r"([\d.]+) sentences/s", output)[-1])  # fairseq's own timer, around search
        stock_rate = stock_rate or rate
        rows.append(
            {
                "`fairseq-generate`, beam 5": name,
                "Sentences a second": round(rate),
                "Times stock": round(rate / stock_rate, 1),
                "Whole command, CPU s": round(run.cpu_seconds, 1),
                "chrF++": compute_chrf([detokenize_symbols(pipeline, symbols.split()) for _, symbols in hypotheses]),
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "corpus", type=Path, help="a directory with test.SRC and test.TGT; its name is used in the table names"
    )
    parser.add_argument("--stock", type=Path, required=True, help="a checkpoint of fairseq's own Transformer")
    parser.add_argument("--stock-data", type=Path, required=True, help="its DATA, prepared with the same test set")
    parser.add_argument("--default", type=Path, help="a MODEL of that preset")
    parser.add_argument("--fast", type=Path, help="a MODEL of that preset")
    parser.add_argument("--same-size", type=Path, help="a checkpoint of indic_transformer_small on the same DATA")
    parser.add_argument("--only", choices=["decoders", "generate"], help="produce only one of the two tables")
    arguments = parser.parse_args()

    pipeline = TextPipeline.load(arguments.stock_data)
    languages = pipeline.settings.source_language, pipeline.settings.target_language
    sources, references = (list(read_lines(next(arguments.corpus.glob(f"test.{code}*")))) for code in languages)

    def compute_chrf(translations: list[str]) -> float:
        return round(corpus_score("chrf++", translations, [references], languages[1]), 1)

    name = arguments.corpus.resolve().name
    if arguments.only != "generate":
        publish_results(f"translation-{name}", compare_decoders(arguments, pipeline, sources, compute_chrf))
    if arguments.only != "decoders":
        publish_results(f"generate-{name}", compare_generators(arguments, pipeline, compute_chrf))


if __name__ == "__main__":
    main()
