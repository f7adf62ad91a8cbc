"""What fine-tuning gains on a new domain (Tatoeba), and what it forgets of the base model's (MASSIVE).

python -m benchmarks.fine_tuning DATA_DIRECTORY WORK_DIRECTORY [--model MODEL]
"""

import random
import shutil
from dataclasses import replace
from pathlib import Path

from benchmarks import models
from benchmarks.harness import publish_results
from benchmarks.parallel_data import read_split
from fairseq_indic import TextPipeline, TrainSettings, Translator, prepare, train
from fairseq_indic.formats.model_directory import ModelManifest

SPLIT_ROWS = {"train": slice(0, 2000), "valid": slice(2000, 2300), "test": slice(2300, 2800)}


def main() -> None:
    parser = models.build_argument_parser(__doc__)
    parser.add_argument("--model", type=Path, help="an existing five-minute model from benchmarks.quality")
    parser.add_argument("--updates", type=int, default=150)
    arguments = parser.parse_args()
    work, base = arguments.work, arguments.work / "base"
    model = (
        arguments.model or models.train_model(models.prepare_data(arguments, "massive", "en", "hi"), "default", 5)[0]
    )
    shutil.copytree(model, base, ignore=shutil.ignore_patterns("checkpoints"), dirs_exist_ok=True)

    pairs = list(
        zip(*(read_split(arguments.data, "open", "tatoeba.en-hi", code) for code in ("en", "hi")), strict=True)
    )
    random.Random(0).shuffle(pairs)
    for split, rows in SPLIT_ROWS.items():
        lines = (f"{source}\t{target}\n" for source, target in [("en", "hi"), *pairs[rows]])
        (work / f"{split}.tsv").write_text("".join(lines), encoding="utf-8")
    sets = {split: work / f"{split}.tsv" for split in ("valid", "test")}
    prepare(TextPipeline.load(base), work / "train.tsv", work / "data", force=True, **sets)
    sources, references = map(list, zip(*pairs[SPLIT_ROWS["test"]], strict=True))

    def evaluate_model(name: str, directory: Path) -> dict[str, object]:
        translator = Translator.load(directory)
        return {
            "Model": name,
            "Interpolation": ModelManifest.load(directory).training.get("interpolation", ""),
            "Tatoeba": models.compute_score(translator.translate(sources), references, "hi"),
            "MASSIVE": models.translate_and_score(translator, arguments.data, "massive"),
        }

    results = [evaluate_model("Base, without checkpoints", base)]
    settings = TrainSettings(
        init=str(base), fairseq_flags=("--max-update", str(arguments.updates), "--chrf-sentences", "0")
    )
    for name, changes in {
        "`--interpolation 1`": {"interpolation": 1},
        "Defaults": {},
        "`--replay`": {"replay": str(arguments.data / "massive" / "dev.en")},
        "`--lora-rank 16`": {"lora_rank": 16},
    }.items():
        train(work / "data", work / "tuned", replace(settings, **changes), force=True)
        results.append(evaluate_model(name, work / "tuned"))
    publish_results("fine_tuning", results)


if __name__ == "__main__":
    main()
