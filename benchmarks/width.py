"""Seconds for every command, Python entry point and endpoint, on a tiny input, a typical one and ten times that.

python -m benchmarks.width DATA_DIRECTORY WORK_DIRECTORY --model MODEL [--sizes 20 2000 20000]

MODEL translates English to Hindi. A command's time includes starting Python.
"""

import json
import logging
import shlex
import shutil
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

from fastapi.testclient import TestClient

import fairseq_indic as api
from benchmarks import models
from benchmarks.harness import FAIRSEQ_INDIC, measure_command, publish_results
from benchmarks.parallel_data import read_split
from benchmarks.serving import sample_distinct_sentences
from fairseq_indic.io.files import read_lines
from fairseq_indic.pipeline.settings import PipelineSettings

# In order: later ones read what earlier ones wrote.
COMMANDS = {
    "--help": "--help",
    "clean": "clean -s en -t hi --train verses --out cleaned",
    "prepare": "prepare -s en -t hi --train verses --valid dev --out data",
    "prepare, five languages": "prepare -s en -t hi,te,ta,bn,ml --train verses --valid dev --out five",
    "prepare, with morphology": "prepare -s en -t hi --train verses --valid dev --factors morphology --out factored",
    "train, one update": "train data --out neural -- --max-update 1 --chrf-sentences 0",
    "train --preset bayes": "train data --out bayes --preset bayes",
    "export": "export neural/checkpoints/checkpoint_best.pt --data data --out exported",
    "experiment, of bayes": "experiment spec.toml --out experiment",
    "translate": "translate {model} -i requests.en",
    "translate, with bayes": "translate bayes -i requests.en",
    "backtranslate": "backtranslate {model} -i requests.en --out synthetic",
    "score": "score -t hi --ref verses.hi output.hi",
    "score --html": "score -t hi --ref verses.hi output.hi --html scores.html",
    "align": "align verses -s en -t hi",
    "lexicon": "lexicon bayes water",
    "senses": "senses --senses senses.tsv -i verses.en",
    "tagger train": "tagger train treebank.conllu -l en --out tagger",
    "tagger eval": "tagger eval treebank.conllu -l en",
    "tagger tag": "tagger tag -l en -i verses.en",
    "text normalize": "text normalize -i verses.hi",
    "text tokenize": "text tokenize -i verses.en",
    "text encode": "text encode data -l hi -i verses.hi",
    "detect": "detect -i verses.hi",
    "detect --words": "detect --words -i verses.hi",
    "summarize": "summarize verses.hi -l hi",
    "summarize --model": "summarize verses.en -l en --model {model}",
    "extractor train": "extractor train labelled.jsonl -l en --out extractor",
    "index": "index documents.jsonl -l hi --out index",
    "search, one query": "search index 'who built the ark' --model {model}",
    "search --queries, a tenth as many": "search index --queries queries.jsonl --model {model}",
}
SENSES = ["word\tsense\tsentence", "light\tlamp\tA light shone in the dark.", "light\tweight\tHis load was light."]
SPEC = 'prepare = { source = "en", target = "hi", train = "verses", split = "8:1:1" }\ntrain.preset = "bayes"\n'


def write_inputs(data: Path, size: int) -> None:
    """Write `size` sentences, pairs or documents of each kind to the working directory."""

    def write_lines(name: str, lines: list[str]) -> None:
        Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")

    def format_records(lines: list[str]) -> list[str]:
        return [json.dumps({"id": str(index), "text": line}) for index, line in enumerate(lines)]

    for language in ("en", "hi", "te", "ta", "bn", "ml"):
        write_lines(f"verses.{language}", read_split(data, "bible", "train", language)[:size])
        write_lines(f"dev.{language}", read_split(data, "bible", "dev", language)[: min(size, 100)])
    hindi, requests = list(read_lines(Path("verses.hi"))), sample_distinct_sentences(data / "massive", size)
    write_lines("output.hi", [" ".join(line.split()[1:]) for line in hindi])
    write_lines("requests.en", requests)
    write_lines("documents.jsonl", format_records(hindi))
    write_lines("queries.jsonl", format_records(requests[: size // 10]))
    write_lines("labelled.jsonl", list(read_lines(data / "scitldr/train.jsonl.gz"))[: max(20, size // 10)])
    sentences = "\n".join(read_lines(data / "ud/en_ewt-ud-train.conllu.gz")).split("\n\n")
    write_lines("treebank.conllu", [f"{sentence}\n" for sentence in sentences[: size // 2]])
    write_lines("senses.tsv", SENSES)
    write_lines("spec.toml", [SPEC])


def build_api_calls(model: Path) -> dict[str, Callable[[], object]]:
    """Return a call for each Python entry point and endpoint, with its inputs already loaded."""
    english, hindi, output, requests = (
        list(read_lines(Path(name))) for name in ("verses.en", "verses.hi", "output.hi", "requests.en")
    )
    translator, tagger, document = api.Translator.load(model), api.Tagger.shipped("en"), "\n".join(hindi)
    client = TestClient(api.create_app([model], index="index"), base_url="http://localhost")
    searcher = api.Searcher.load("index", translator)

    def post_request(path: str, **fields: object) -> None:
        client.post(path, json=fields).raise_for_status()

    return {
        "clean()": partial(api.clean, "en", "hi", "verses", "cleaned", force=True),
        "prepare()": partial(api.prepare, PipelineSettings("en", "hi"), "verses", "data", valid="dev", force=True),
        "train(), bayes": partial(api.train, "data", "bayes", api.TrainSettings("bayes"), force=True),
        "Translator.translate()": partial(translator.translate, requests),
        "corpus_score()": partial(api.corpus_score, "chrf++", output, [hindi], "hi"),
        "Tagger.tag()": partial(tagger.tag, [line.split() for line in english]),
        "train_tagger()": partial(api.train_tagger, ["treebank.conllu"], "en"),
        "detect()": partial(api.detect, hindi),
        "detect_words(), a tenth as many in one text": partial(api.detect_words, " ".join(hindi[: len(hindi) // 10])),
        "summarize()": partial(api.summarize, document, "hi"),
        "build_index()": partial(api.build_index, "documents.jsonl", "hi", "second", force=True),
        "Searcher.search(), one query": partial(searcher.search, "who built the ark"),
        "POST /translate, a list": partial(post_request, "/translate", q=requests, source="en", target="hi"),
        "POST /detect": partial(post_request, "/detect", q="\n".join(english)),
        "POST /summarize": partial(post_request, "/summarize", q="\n".join(english)),
        "POST /search, one query": partial(post_request, "/search", q="who built the ark"),
    }


def main() -> None:
    parser = models.build_argument_parser(__doc__)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--sizes", type=int, nargs="+", default=(20, 2000, 20_000))
    arguments = parser.parse_args()
    data, model, rows = arguments.data.resolve(), arguments.model.resolve(), {}
    logging.getLogger().addHandler(logging.NullHandler())
    for size in arguments.sizes:
        directory = arguments.work.resolve() / f"width-{size}"
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        with chdir(directory):
            write_inputs(data, size)
            seconds = {
                name: measure_command(
                    [*FAIRSEQ_INDIC, *shlex.split(line.format(model=shlex.quote(str(model))))]
                ).wall_seconds
                for name, line in COMMANDS.items()
            }
            for name, call in build_api_calls(model).items():
                if size == arguments.sizes[0]:
                    call()  # a first call imports and loads what later ones reuse
                start = time.perf_counter()
                call()
                seconds[name] = time.perf_counter() - start
        for name, value in seconds.items():
            rows.setdefault(name, {"Seconds for": name})[f"{size:,}"] = float(f"{value:.2g}")
    publish_results("width", list(rows.values()), models.describe_hardware())


if __name__ == "__main__":
    main()
