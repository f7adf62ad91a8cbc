"""Language detection against py3langid and CLD2: python -m benchmarks.detection DATA_DIRECTORY

It needs py3langid and pycld2. The shipped weights are scored, on text that they were not trained on.
"""

import random
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean, median

import py3langid
import pycld2

from benchmarks.harness import FAIRSEQ_INDIC, measure_command, publish_results
from fairseq_indic.detection.detector import detect, detect_words
from scripts.detection_text import read_data_lines, read_held_out_flores, read_xquad

SHARED_SCRIPT_LANGUAGES = ["hi", "mai", "mr", "ne", "sa", "as", "bn", "mni", "ks", "sd", "ur", "en", "id", "su"]
LARGE_FILE_SOURCES = ["open/aquifer.en-hi.en", "open/aquifer.en-hi.hi", "open/tatoeba.en-mr.mr", "bible/train.bn"]
CLD2_SCRIPT = """
import pycld2, sys
def detect(line):
    try:
        return pycld2.detect(line, bestEffort=True)[2][0][1]
    except pycld2.error:
        return "und"
sys.stdout.write("\\n".join(map(detect, open(sys.argv[1], encoding="utf-8"))))
"""
type Detector = Callable[[list[str]], list[str]]


def detect_with_cld2(line: str) -> str:
    try:
        return pycld2.detect(line, bestEffort=True)[2][0][1]
    except pycld2.error:  # it rejects some characters
        return "und"


DETECTORS: dict[str, Detector] = {
    "fairseq-indic": lambda lines: [detection.language for detection in detect(lines)],
    "py3langid": lambda lines: [py3langid.classify(line)[0] for line in lines],
    "CLD2": lambda lines: list(map(detect_with_cld2, lines)),
}


def compute_accuracy(detector: Detector, texts: dict[str, list[str]], word_count: int | None = None) -> float:
    """Return the macro-averaged accuracy in percent, on the first `word_count` alphabetic words of every line."""
    accuracies = []
    for language, lines in texts.items():
        if word_count:
            lines = [" ".join([word for word in line.split() if word[0].isalpha()][:word_count]) for line in lines]
        accuracies.append(mean(prediction == language for prediction in detector(lines)))
    return round(100 * mean(accuracies), 1)


def evaluate_by_length(flores: dict[str, list[str]]) -> list[dict[str, object]]:
    detector, lengths = (
        DETECTORS["fairseq-indic"],
        {"Sentence": None, "5 words": 5, "3 words": 3, "2 words": 2, "1 word": 1},
    )
    groups = {**{code: {code: lines} for code, lines in flores.items()}, "**Mean**": flores}
    return [
        {
            "Language": name,
            **{title: compute_accuracy(detector, texts, word_count) for title, word_count in lengths.items()},
        }
        for name, texts in groups.items()
    ]


def compare_detectors(data_directory: Path, flores: dict[str, list[str]]) -> list[dict[str, object]]:
    known = {code for code, _ in py3langid.rank("")} & {
        dict(pycld2.LANGUAGES)[name] for name in pycld2.DETECTED_LANGUAGES
    }
    py3langid.set_languages([code for code, _ in py3langid.rank("") if code in SHARED_SCRIPT_LANGUAGES])
    common = {code: lines for code, lines in flores.items() if code in known}
    requests = {code: read_data_lines(data_directory, f"massive/test.{code}") for code in ("bn", "en", "hi")}
    questions = {code: read_xquad(data_directory, f"queries.{code}") for code in ("en", "hi")}
    tests = {
        f"FLORES, all {len(flores)} languages": partial(compute_accuracy, texts=flores),
        f"FLORES, the {len(common)} that all three know": partial(compute_accuracy, texts=common),
        "The same, first 3 words": partial(compute_accuracy, texts=common, word_count=3),
        "MASSIVE test: bn, en, hi": partial(compute_accuracy, texts=requests),
        "The same, first 2 words": partial(compute_accuracy, texts=requests, word_count=2),
        "XQuAD questions: en, hi": partial(compute_accuracy, texts=questions),
        "NusaX test: su": partial(
            compute_accuracy, texts={"su": read_data_lines(data_directory, "sundanese/nusax-test.su")}
        ),
    }
    return [{"Text": name, **{peer: test(run) for peer, run in DETECTORS.items()}} for name, test in tests.items()]


def evaluate_code_mixed(flores: dict[str, list[str]]) -> list[dict[str, object]]:
    """Measure word accuracy on lines that concatenate two to six words from each of two languages."""
    rows, rng = [], random.Random(0)
    for pair in (("hi", "en"), ("hi", "mr"), ("bn", "as"), ("su", "en")):
        is_correct = []
        for _ in range(300):
            parts = [(code, rng.choice(flores[code]).split()[: rng.randint(2, 6)]) for code in pair]
            word_labels = detect_words(" ".join(word for _, words in parts for word in words))
            expected = [code for code, words in parts for _ in words]
            is_correct += [
                label == code for (word, label), code in zip(word_labels, expected, strict=True) if word[0].isalpha()
            ]
        rows.append({"Languages": " and ".join(pair), "Words right, %": round(100 * mean(is_correct), 1)})
    return rows


def measure_rate(detector: Detector, lines: list[str]) -> float:
    start = time.process_time()
    detector(lines)
    return len(lines) / (time.process_time() - start)


def measure_speed(data_directory: Path) -> list[dict[str, object]]:
    flores, corpus = (
        [line for name in names for line in read_data_lines(data_directory, name)]
        for names in ([f"flores/dev.{code}" for code in SHARED_SCRIPT_LANGUAGES], LARGE_FILE_SOURCES)
    )
    for lines in (flores, corpus):
        random.Random(0).shuffle(lines)
    peers = ["fairseq-indic", "CLD2"]
    for name in peers:
        DETECTORS[name](flores[:500])
    rates = {"The first call, on FLORES": [measure_rate(DETECTORS[name], flores) for name in peers]}
    for title, lines in (("Later calls, on FLORES", flores), ("Later calls, on the corpus", corpus[:20_000])):
        rounds = [[measure_rate(DETECTORS[name], lines) for name in peers] for _ in range(7)]
        rates[title] = list(map(median, zip(*rounds, strict=True)))
    commands = [[*FAIRSEQ_INDIC, "detect", "-i"], [sys.executable, "-c", CLD2_SCRIPT]]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "lines.txt")
        for lines in (corpus[:100], corpus[:50_000], corpus):
            path.write_text("\n".join(lines), encoding="utf-8")
            seconds = [measure_command([*command, path]).cpu_seconds for command in commands]
            rates[f"The command, on {len(lines):,} lines of the corpus"] = [len(lines) / value for value in seconds]
    return [
        {
            "": title,
            peers[0]: int(round(rate, -2)),
            peers[1]: int(round(peer_rate, -2)),
            "Ratio": round(rate / peer_rate, 1),
        }
        for title, (rate, peer_rate) in rates.items()
    ]


if __name__ == "__main__":
    data_directory = Path(sys.argv[1])
    held_out = {code: read_held_out_flores(data_directory, code) for code in SHARED_SCRIPT_LANGUAGES}
    publish_results("detection-speed", measure_speed(data_directory))  # first, to include the first call
    publish_results("detection", evaluate_by_length(held_out))
    publish_results("detection-peers", compare_detectors(data_directory, held_out))
    publish_results("detection-words", evaluate_code_mixed(held_out))
