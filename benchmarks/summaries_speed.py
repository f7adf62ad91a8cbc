"""Time to summarize long documents, against sumy: python -m benchmarks.summaries_speed DATA_DIRECTORY

The documents are the first N sentences of the English Bible. Each measurement is of a new process, start-up included.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.harness import FAIRSEQ_INDIC, measure_command, publish_results
from fairseq_indic.text.sentences import split_sentences
from scripts.detection_text import read_data_lines

SUMY_COMMAND = [sys.executable, "-m", "benchmarks.summaries_peer"]
MAX_SENTENCES = {"Luhn": 30_000, "LexRank": 1000}  # LexRank is quadratic


def main(data: Path) -> None:
    sentences = [sentence for verse in read_data_lines(data, "bible/train.en") for sentence in split_sentences(verse)]
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory) / "document.txt"
        for sentence_count in (30, 1000, 10_000, 30_000):
            file.write_text("\n".join(sentences[:sentence_count]), encoding="utf-8")
            row = {
                "Sentences": sentence_count,
                "fairseq-indic": measure_cpu_seconds([*FAIRSEQ_INDIC, "summarize", file, "-l", "en"]),
            }
            for name, max_sentences in MAX_SENTENCES.items():
                row[f"sumy {name}"] = (
                    measure_cpu_seconds([*SUMY_COMMAND, name, file]) if sentence_count <= max_sentences else "not run"
                )
            rows.append(row)
    publish_results("summaries-speed", rows)


def measure_cpu_seconds(command: list[object]) -> object:
    return round(measure_command(command).cpu_seconds, 2)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
