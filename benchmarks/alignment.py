"""`align` against eflomal and fast_align: python -m benchmarks.alignment DATA_DIRECTORY [--million]

The baselines come from `pip install eflomal systran-align`. All three get the same tokenised, lower-case text.
"""

import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.growing_corpus import write_growing_corpus
from benchmarks.harness import FAIRSEQ_INDIC, measure_command, publish_results
from benchmarks.parallel_data import read_split
from fairseq_indic.io.files import read_lines
from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.tokenization import tokenize

EFLOMAL = """
import sys, eflomal
prefix = sys.argv[1]
eflomal.Aligner().align(open(prefix + ".en"), open(prefix + ".hi"), prefix + ".forward", prefix + ".reverse")
for forward, reverse in zip(open(prefix + ".forward"), open(prefix + ".reverse")):
    print(*set(forward.split()) & set(reverse.split()))
"""
FAST_ALIGN = """
import sys, systran_align
prefix = sys.argv[1]
pairs = [(source.split(), target.split()) for source, target in zip(open(prefix + ".en"), open(prefix + ".hi"))]
with open(prefix + ".both", "w") as both:
    both.writelines(" ".join([*source, "|||", *target]) + "\\n" for source, target in pairs)
tables = prefix + ".forward", prefix + ".reverse"
systran_align.generate_alignment_probabilities(
    prefix + ".both", *tables, favor_diagonal=True, optimize_tension=True, variational_bayes=True
)
aligner = systran_align.Aligner(*tables)
for pair in pairs:
    print(*(f"{i}-{j}" for i, j in aligner.align(*pair)["alignments"]))
"""


def find_dictionary_links(source: list[str], target: list[str], dictionary: dict[str, set[str]]) -> dict[int, int]:
    """Return the unambiguous links by `dictionary`: neither word has another candidate in the pair."""
    links = [
        (i, j)
        for i, word in enumerate(source)
        for j, target_word in enumerate(target)
        if target_word in dictionary[word]
    ]
    rows, columns = Counter(i for i, _ in links), Counter(j for _, j in links)
    return {i: j for i, j in links if rows[i] == columns[j] == 1}


def compare_aligners(data_directory: Path, corpus: str, prefix: Path) -> list[dict[str, object]]:
    sides = []
    for language in ("en", "hi"):
        test = read_split(data_directory, corpus, "test", language)
        sides.append(
            [tokenize(normalize(line).lower()) for line in test + read_split(data_directory, corpus, "train", language)]
        )
        Path(f"{prefix}.{language}").write_text("".join(" ".join(line) + "\n" for line in sides[-1]), encoding="utf-8")
    dictionary: dict[str, set[str]] = defaultdict(set)
    for line in read_lines(data_directory / "lexicons" / "gatitos.en-hi.tsv"):
        english, hindi = map(normalize, line.lower().split("\t"))
        dictionary[english].add(hindi)
    for word, _ in Counter(word for line in sides[0] for word in line).most_common(100):
        dictionary[word].clear()
    gold_links = [
        find_dictionary_links(*pair, dictionary) for pair in zip(*(side[: len(test)] for side in sides), strict=True)
    ]

    rows = []
    for name, command in {
        "fairseq-indic align": [*FAIRSEQ_INDIC, "align", "-s", "en", "-t", "hi"],
        "eflomal": [sys.executable, "-c", EFLOMAL],
        "fast_align": [sys.executable, "-c", FAST_ALIGN],
    }.items():
        run, is_correct = measure_command([*command, prefix]), []
        for expected, line in zip(gold_links, run.output.splitlines(), strict=False):
            links = (map(int, link.split("-")) for link in line.split())
            is_correct += [expected[i] == j for i, j in links if i in expected]
        rows.append(
            {
                "Corpus": f"{corpus}, {len(sides[0]):,} pairs",
                "Aligner": name,
                "Precision": round(100 * sum(is_correct) / len(is_correct), 1),
                "Recall": round(100 * sum(is_correct) / sum(map(len, gold_links)), 1),
                "CPU s": round(run.cpu_seconds, 1),
            }
        )
    return rows


def measure_million_pairs(data_directory: Path, prefix: Path) -> dict[str, object]:
    write_growing_corpus(data_directory / "bible", prefix, 1_000_000)
    run = measure_command([*FAIRSEQ_INDIC, "align", "-s", "en", "-t", "hi", prefix])
    return {
        "Pairs": run.output.count("\n"),
        "Links": run.output.count("-"),
        "CPU s": round(run.cpu_seconds),
        "Peak memory, MB": round(run.peak_megabytes),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        data_directory, prefix = Path(sys.argv[1]), Path(temporary_directory) / "corpus"
        if "--million" in sys.argv:
            publish_results("alignment-million", [measure_million_pairs(data_directory, prefix)])
        else:
            publish_results(
                "alignment",
                [row for corpus in ("massive", "bible") for row in compare_aligners(data_directory, corpus, prefix)],
            )
