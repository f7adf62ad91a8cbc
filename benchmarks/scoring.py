"""`score` against sacreBLEU followed by NLTK's RIBES: python -m benchmarks.scoring DATA_DIRECTORY

The baselines receive normalized and tokenized text. The time of `score` includes both steps.
"""

import json
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path
from random import Random

from benchmarks.harness import FAIRSEQ_INDIC, measure_command, publish_results
from fairseq_indic.evaluation.tokenizer import build_metric_tokenizer
from fairseq_indic.io.files import read_lines

NLTK_RIBES = """
import sys
from nltk.translate.ribes_score import corpus_ribes
references, hypotheses = ([line.split() for line in open(path, encoding="utf-8")] for path in sys.argv[1:])
print(corpus_ribes([[reference] for reference in references], hypotheses))
"""


def simulate_translations(references: list[str]) -> list[str]:
    """Replace a quarter of the words, drop a twentieth and move one."""
    random = Random(1)
    corpus_tokens = " ".join(references).split()
    translations = []
    for reference in references:
        kept = [word for word in reference.split() if random.random() > 0.05] or ["."]
        words = [word if random.random() > 0.25 else random.choice(corpus_tokens) for word in kept]
        words.insert(random.randrange(len(words)), words.pop(random.randrange(len(words))))
        translations.append(" ".join(words))
    return translations


def write_lines(path: Path, lines: list[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def measure_workload(
    name: str, references: list[str], hypotheses: list[str], directory: Path, run_baselines: bool
) -> dict[str, object]:
    paths = write_lines(directory / "ref", references), write_lines(directory / "hyp", hypotheses)
    measurement = measure_command(
        [*FAIRSEQ_INDIC, "score", "-t", "hi", "--metrics", "bleu,chrf++,ribes", "--json", "--ref", *paths]
    )
    row: dict[str, object] = {"Input": name, "score, CPU s": round(measurement.cpu_seconds, 2)}
    if not run_baselines:
        return row | dict.fromkeys(("sacreBLEU, CPU s", "NLTK, CPU s", "Times faster"), "not run")

    tokenize = build_metric_tokenizer("hi", "indic", references).tokenize
    reference = write_lines(directory / "ref.tokenized", list(map(tokenize, references)))
    hypothesis = write_lines(directory / "hyp.tokenized", list(map(tokenize, hypotheses)))
    options = ["-m", "bleu", "chrf", "--chrf-word-order", 2, "--tokenize", "none", "--force", "-b", "-w", 4]
    sacrebleu = measure_command([sys.executable, "-m", "sacrebleu", reference, "-i", hypothesis, *options])
    nltk = measure_command([sys.executable, "-c", NLTK_RIBES, reference, hypothesis])
    scores = json.loads(measurement.output)[0]
    if [round(scores["bleu"], 4), round(scores["chrf++"], 4)] != json.loads(sacrebleu.output):
        sys.exit(f"{name}: the scores {scores} differ from sacreBLEU's {sacrebleu.output}")
    return row | {
        "sacreBLEU, CPU s": round(sacrebleu.cpu_seconds, 2),
        "NLTK, CPU s": round(nltk.cpu_seconds, 2),
        "Times faster": round((sacrebleu.cpu_seconds + nltk.cpu_seconds) / measurement.cpu_seconds, 1),
    }


def main(data: Path) -> None:
    requests = list(read_lines(data / "massive" / "train.hi"))
    verses = list(read_lines(next((data / "bible").glob("train.hi*"))))
    workloads = {
        "1,000 requests": requests[:1000],
        "100,000 requests": list(islice(cycle(requests), 100_000)),
        "1,000 verses": verses[:1000],
        "20,000 verses": verses[:20_000],
    }
    repetitive = ["यह " * 5000]
    with tempfile.TemporaryDirectory() as directory:
        rows = [
            measure_workload(name, text, simulate_translations(text), Path(directory), True)
            for name, text in workloads.items()
        ]
        rows.append(
            measure_workload("One word 5,000 times", repetitive, repetitive, Path(directory), run_baselines=False)
        )
    publish_results("scoring", rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
