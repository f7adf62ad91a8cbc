"""The misalignment filter, with some pairs shuffled: python -m benchmarks.misalignment DATA_DIRECTORY"""

import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import publish_results
from benchmarks.parallel_data import read_split
from fairseq_indic.alignment.misalignment import MisalignmentFilter

CASES = [
    *(("bible", language, "a tenth shuffled") for language in ("hi", "te", "ml")),
    ("bible", "hi", "a tenth off by one verse"),
    ("bible", "hi", "none"),
    ("massive", "te", "a tenth shuffled"),
]


def evaluate_case(data_directory: Path, corpus: str, language: str, noise: str) -> dict[str, object]:
    sources, targets = (read_split(data_directory, corpus, "train", side) for side in ("en", language))
    order = np.arange(len(sources))
    indices = np.random.RandomState(1).permutation(len(order) - 1)[: 0 if noise == "none" else len(order) // 10]
    order[indices] = np.roll(indices, 1) if "shuffled" in noise else indices + 1
    is_corrupted, targets = order != np.arange(len(order)), [targets[index] for index in order]
    start = time.process_time()
    removed = MisalignmentFilter.learn(sources, targets).find_misaligned(sources, targets)
    return {
        "Corpus": f"{corpus} en-{language}",
        "Damage": noise,
        "Wrong pairs found, %": round(100 * float(removed[is_corrupted].mean()), 1) if is_corrupted.any() else "-",
        "Others removed, %": round(100 * float(removed[~is_corrupted].mean()), 2),
        "CPU s": round(time.process_time() - start, 1),
    }


if __name__ == "__main__":
    publish_results("misalignment", [evaluate_case(Path(sys.argv[1]), *case) for case in CASES])
