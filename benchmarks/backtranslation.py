"""The gain from back-translation when a quarter of MASSIVE is parallel English-Hindi and the rest is monolingual.

python -m benchmarks.backtranslation DATA_DIRECTORY WORK_DIRECTORY

Models that are already in WORK_DIRECTORY are reused.
"""

from benchmarks import models
from benchmarks.harness import FAIRSEQ_INDIC, measure_command, publish_results
from benchmarks.parallel_data import read_split
from benchmarks.scarce_pairs import train_or_reuse_model, write_quarter
from fairseq_indic import Translator
from fairseq_indic.backtranslation.settings import METHODS
from fairseq_indic.formats.data_directory import DataDirectory


def main() -> None:
    parser = models.build_argument_parser(__doc__)
    parser.add_argument("--updates", type=int, default=2500)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    arguments = parser.parse_args()
    work_directory, budget = arguments.work, ["--", "--max-update", arguments.updates]
    for language in ("en", "hi"):
        write_quarter(arguments, language)

    reverse = train_or_reuse_model(arguments, "reverse", "hi-en", ["real"])
    systems = {
        "Real pairs, until validation stops improving": train_or_reuse_model(arguments, "baseline", "en-hi", ["real"]),
        "Real pairs": train_or_reuse_model(arguments, "baseline-budget", "en-hi", ["real"], *budget),
    }
    for method in arguments.methods:
        name = f"synthetic-{method}"
        measure_command(
            [
                *FAIRSEQ_INDIC,
                "backtranslate",
                reverse,
                "-i",
                work_directory / "mono.hi",
                "--out",
                work_directory / name,
                "--method",
                method,
            ]
        )
        systems[f"With `{method}`"] = train_or_reuse_model(arguments, method, "en-hi", ["real", name], *budget)

    sources, references = (read_split(arguments.data, "massive", "test", language) for language in ("en", "hi"))
    rows = []
    for name, model in systems.items():
        translator = Translator.load(model)
        translations = translator.translate(sources)
        rows.append(
            {
                "Training": name,
                "Pairs": DataDirectory.open(f"{model}.data").splits["train"],
                "Dev chrF++": models.translate_and_score(translator, arguments.data, "massive", "dev"),
                "Test chrF++": models.compute_score(translations, references, "hi"),
                "Test BLEU": models.compute_score(translations, references, "hi", "bleu"),
            }
        )
    publish_results("backtranslation", rows)


if __name__ == "__main__":
    main()
