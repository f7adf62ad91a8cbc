"""A translation memory of a million pairs: loading time, cost to translation, and the recall of near matches.

    python -m benchmarks.memory MODEL CORPUS_PREFIX INPUT

The English-Hindi corpus is repeated, with another first word in each copy, until it has --pairs pairs. No line of
INPUT should be stored, because a match saves the model's time. Times are CPU seconds on one thread.
"""

import argparse
import random
import resource
import tempfile
import time
from itertools import count, islice
from pathlib import Path

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from benchmarks.harness import publish_results
from fairseq_indic import TranslationMemory, Translator
from fairseq_indic.io.files import read_lines
from fairseq_indic.translation.memory import MIN_SIMILARITY

DIRECTION = ("en", "hi")
RECALL_QUERY_COUNT = 100


def measure_seconds(function):
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def repeat_lines(path, line_count):
    lines = (f"{chr(97 + copy % 26) * (2 + copy // 26)} {line}" for copy in count() for line in read_lines(path))
    return islice(lines, line_count)


def edit_sentence(sentence, vocabulary, rng):
    """Replace a fifth of the words."""
    words = sentence.split()
    for index in rng.sample(range(len(words)), max(1, len(words) // 5)):
        words[index] = rng.choice(vocabulary)
    return " ".join(words)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("model", "corpus", "input"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--pairs", type=int, default=1_000_000)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory:
        for code in DIRECTION:
            with Path(directory, f"memory.{code}").open("w", encoding="utf-8") as file:
                file.writelines(
                    f"{line}\n" for line in repeat_lines(Path(f"{arguments.corpus}.{code}"), arguments.pairs)
                )
        megabytes = sum(path.stat().st_size for path in Path(directory).iterdir()) >> 20
        memory = TranslationMemory.read(Path(directory, "memory"))
        load_seconds, _ = measure_seconds(lambda: memory.load_directions([DIRECTION]))
    index_seconds, _ = measure_seconds(lambda: memory.find_near_matches(["a"], *DIRECTION))
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10

    translator, lines = Translator.load(arguments.model, threads=1), list(read_lines(arguments.input))
    runs = [
        [measure_seconds(lambda m=m: translator.translate_with_details(lines, memory=m))[0] for m in (None, memory)]
        for _ in range(3)
    ]
    plain_seconds, memory_seconds = map(min, zip(*runs, strict=True))
    near_seconds, _ = measure_seconds(lambda: memory.find_near_matches(lines, *DIRECTION))

    rng, sources = random.Random(1), list(repeat_lines(Path(f"{arguments.corpus}.en"), arguments.pairs))
    vocabulary = " ".join(sources[:1000]).split()
    queries = [edit_sentence(source, vocabulary, rng) for source in rng.sample(sources, RECALL_QUERY_COUNT)]
    search_seconds, matches = measure_seconds(lambda: memory.find_near_matches(queries, *DIRECTION))
    options = {"scorer": Levenshtein.normalized_similarity, "score_cutoff": MIN_SIMILARITY}
    peer_seconds, peer_matches = measure_seconds(lambda: [process.extractOne(q, sources, **options) for q in queries])
    is_recalled = [
        bool(near_matches) and near_matches[0].similarity >= best[1] - 0.02
        for near_matches, best in zip(matches, peer_matches, strict=True)
        if best and best[1] < 1
    ]

    results = {
        f"Loading {arguments.pairs:,} pairs ({megabytes} MB)": f"{load_seconds:.1f} s",
        "Indexing them for near matches": f"{index_seconds:.1f} s",
        "Peak memory": f"{peak_megabytes:,} MB",
        "Lines a second, without a memory": round(len(lines) / plain_seconds),
        "With the memory": round(len(lines) / memory_seconds),
        "With near matches too": round(len(lines) / (memory_seconds + near_seconds)),
        "One near-match search": f"{1000 * search_seconds / len(queries):.2f} ms",
        "One exhaustive search by RapidFuzz": f"{1000 * peer_seconds / len(queries):.0f} ms",
        "Searches within 0.02 of its similarity": f"{sum(is_recalled)} of {len(is_recalled)}",
    }
    publish_results("memory", [{"Measure": name, "Result": value} for name, value in results.items()])


if __name__ == "__main__":
    main()
