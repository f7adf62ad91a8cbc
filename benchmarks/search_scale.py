"""Building and searching an index of many Hindi documents, against plain bm25s.

python -m benchmarks.search_scale DATA_DIRECTORY WORK_DIRECTORY [--model MODEL] [--documents 100000]

A document is five real sentences and eight synthetic names, which give the index a large collection's vocabulary.
"""

import json
import random
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import bm25s

from benchmarks import models
from benchmarks.harness import FAIRSEQ_INDIC, measure_command, publish_results
from benchmarks.parallel_data import read_split
from benchmarks.search import WORD_PATTERN, read_xquad, train_mixed_model
from fairseq_indic import Searcher
from fairseq_indic.retrieval.inverted_index import InvertedIndex

_BM25S_PRELUDE = rf"""
import bm25s, json, regex, sys
words = regex.compile(r"{WORD_PATTERN.pattern}").findall
"""
_BM25S_INDEX_SCRIPT = """
records = [json.loads(line) for line in open(sys.argv[1], encoding="utf-8")]
baseline = bm25s.BM25(csc_backend="scipy", auto_compile=False)
baseline.index([words(record["text"].lower()) for record in records], show_progress=False)
baseline.save(sys.argv[2], corpus=records)
"""
_BM25S_SEARCH_SCRIPT = """
baseline = bm25s.BM25.load(sys.argv[1], mmap=True, load_corpus=True)
print(baseline.retrieve([words(sys.argv[2])], k=10, show_progress=False))
"""


def write_documents(data: Path, path: Path, count: int) -> None:
    sentences = read_split(data, "bible", "train", "hi") + read_split(data, "stories", "mono", "hi")
    sentences += read_split(data, "joshua", "dev.hi-en", "hi") + read_split(data, "flores", "dev", "hi")
    vocabulary = sorted({word for sentence in sentences for word in WORD_PATTERN.findall(sentence) if len(word) > 3})
    rng = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            names = [rng.choice(vocabulary)[:4] + rng.choice(vocabulary)[-4:] for _ in range(8)]
            text = " ".join(rng.sample(sentences, 5) + names)
            file.write(json.dumps({"id": str(number), "text": text}, ensure_ascii=False) + "\n")


def measure_latencies(searches: Sequence[Callable[[str], object]], queries: Sequence[str]) -> list[str]:
    """Return each search's median and 95th percentile in CPU milliseconds. The searches take turns on every query."""
    times: list[list[float]] = [[] for _ in searches]
    for query in queries:
        for search, search_times in zip(searches, times, strict=True):
            start = time.process_time()
            search(query)
            search_times.append(1000 * (time.process_time() - start))
    return [f"{statistics.median(values):.2f}, {statistics.quantiles(values, n=20)[-1]:.1f}" for values in times]


def main() -> None:
    parser = models.build_argument_parser(__doc__)
    parser.add_argument("--model", type=Path, help="an English to Hindi MODEL, instead of training one")
    parser.add_argument("--documents", type=int, default=100_000)
    arguments = parser.parse_args()
    data, work_directory = arguments.data, arguments.work
    work_directory.mkdir(parents=True, exist_ok=True)
    model = arguments.model or train_mixed_model(data, work_directory, "default")
    documents, index, baseline_index = (
        work_directory / "documents.jsonl",
        work_directory / "scale-index",
        work_directory / "scale-bm25s",
    )
    write_documents(data, documents, arguments.documents)
    en, hi = ([query["text"] for query in read_xquad(data, "queries", language)] for language in ("en", "hi"))

    builds = [
        measure_command([*FAIRSEQ_INDIC, "index", documents, "-l", "hi", "--out", index, "--force"]),
        measure_command([sys.executable, "-c", _BM25S_PRELUDE + _BM25S_INDEX_SCRIPT, documents, baseline_index]),
    ]
    cold_starts = [
        measure_command([*FAIRSEQ_INDIC, "search", index, hi[0]]),
        measure_command([sys.executable, "-c", _BM25S_PRELUDE + _BM25S_SEARCH_SCRIPT, baseline_index, hi[0]]),
        measure_command([*FAIRSEQ_INDIC, "search", index, en[0], "--model", model]),
    ]
    build_seconds, cold_start_seconds = ([f"{run.cpu_seconds:.1f}" for run in runs] for runs in (builds, cold_starts))
    baseline = bm25s.BM25.load(baseline_index, load_corpus=True)

    def compare_ranking(queries: Sequence[str], sounds: bool = True) -> list[str]:
        def search_baseline(query: str) -> object:
            return baseline.retrieve([WORD_PATTERN.findall(query)], k=10, show_progress=False)

        searcher = Searcher.load(index, model, sounds=sounds)
        return measure_latencies([partial(searcher.search, snippets=False), search_baseline], queries)

    full_latencies = [
        measure_latencies([Searcher.load(index, model).search], queries)[0] for queries in (hi[3::6], en[::6])
    ]
    results = {
        f"Index {arguments.documents:,} documents, CPU s": build_seconds,
        "… peak memory, MB": [round(run.peak_megabytes) for run in builds],
        "… terms": [len(InvertedIndex(index, "hi").terms), len(baseline.vocab_dict)],
        "Rank for a Hindi query, CPU ms: median, 95th percentile": compare_ranking(hi[::6]),
        "… with `sounds=False`, which corrects no spelling": compare_ranking(hi[1::6], sounds=False),
        "… for all 612 questions, whose words recur": compare_ranking(hi),
        "A Hindi query with ten snippets, CPU ms": [full_latencies[0], "–"],
        "An English query with ten snippets, CPU ms": [full_latencies[1], "–"],
        "Start a process and answer a Hindi query, CPU s": cold_start_seconds[:2],
        "Start a process and answer an English query, CPU s": [cold_start_seconds[2], "–"],
    }
    rows = [
        {"": name, "`index` and `search`": value, "Plain bm25s": baseline_value}
        for name, (value, baseline_value) in results.items()
    ]
    publish_results("search-scale", rows)


if __name__ == "__main__":
    main()
