"""Transfer from four other languages to Telugu, with MASSIVE's Telugu reduced to 2,000 pairs.

python -m benchmarks.multilingual DATA_DIRECTORY WORK_DIRECTORY
"""

from pathlib import Path

from benchmarks import models
from benchmarks.harness import FAIRSEQ_INDIC, measure_command, publish_results
from benchmarks.parallel_data import read_split
from fairseq_indic import Translator

LOW_RESOURCE_LANGUAGE, AUXILIARY_LANGUAGES = "te", ("hi", "ta", "bn", "ml")


def main() -> None:
    parser = models.build_argument_parser(__doc__)
    parser.add_argument("--pairs", type=int, default=2000, help="of Telugu")
    parser.add_argument(
        "--updates-alone", type=int, nargs="+", default=(600, 1500, 3000), help="the best on dev is kept"
    )
    parser.add_argument("--updates", type=int, default=3000, help="of the five-language model")
    arguments = parser.parse_args()
    data, work = arguments.data, arguments.work
    write_corpora(data, work / "train", arguments.pairs)

    def train_and_score(targets: tuple[str, ...], updates: int) -> dict[str, object]:
        prepared_data = work / "-".join(targets)
        split_flags = ["--train", work / "train", "--valid", data / "massive/dev", "--test", data / "massive/test"]
        measure_command(
            [
                *FAIRSEQ_INDIC,
                "prepare",
                "-s",
                "en",
                "-t",
                ",".join(targets),
                *split_flags,
                "--out",
                prepared_data,
                "--force",
            ]
        )
        model = Path(f"{prepared_data}.{updates}")
        run = measure_command(
            [*FAIRSEQ_INDIC, "train", prepared_data, "--out", model, "--force", "--", "--max-update", updates]
        )
        translator = Translator.load(model).between("en", LOW_RESOURCE_LANGUAGE)
        row = {
            "Targets": ", ".join(targets),
            "Updates": updates,
            "CPU minutes": round(run.cpu_seconds / 60, 1),
            "Telugu dev chrF++": models.translate_and_score(translator, data, "massive", "dev"),
            "Telugu test chrF++": models.translate_and_score(translator, data, "massive"),
        }
        print(row, flush=True)
        return row

    bilingual_rows = [train_and_score((LOW_RESOURCE_LANGUAGE,), updates) for updates in arguments.updates_alone]
    best = max(bilingual_rows, key=lambda row: row["Telugu dev chrF++"])
    publish_results(
        "multilingual",
        [best, train_and_score((LOW_RESOURCE_LANGUAGE, *AUXILIARY_LANGUAGES), arguments.updates)],
        models.describe_hardware(),
    )


def write_corpora(data: Path, prefix: Path, pair_count: int) -> None:
    """MASSIVE is sorted by topic, so Telugu keeps evenly spaced pairs and not the first ones."""
    prefix.parent.mkdir(parents=True, exist_ok=True)
    for target in (LOW_RESOURCE_LANGUAGE, *AUXILIARY_LANGUAGES):
        for language in ("en", target):
            lines = read_split(data, "massive", "train", language)
            if target == LOW_RESOURCE_LANGUAGE:
                lines = [lines[index * len(lines) // pair_count] for index in range(pair_count)]
            Path(f"{prefix}.en-{target}.{language}").write_text("\n".join([*lines, ""]), encoding="utf-8")


if __name__ == "__main__":
    main()
