"""Hindi to Tamil on MASSIVE, directly and with English as the pivot.

python -m benchmarks.pivot DATA_DIRECTORY WORK_DIRECTORY
"""

from benchmarks import models
from benchmarks.harness import publish_results
from fairseq_indic import Translator


def main() -> None:
    parser = models.build_argument_parser(__doc__)
    parser.add_argument("--minutes", type=float, default=1, help="for each neural model")
    arguments = parser.parse_args()
    corpora = [models.prepare_data(arguments, "massive", *pair) for pair in (("hi", "ta"), ("hi", "en"), ("en", "ta"))]
    rows = []
    for preset in ("default", "bayes"):
        model_directories = (
            models.train_model(data, preset, arguments.minutes, "--preset", preset)[0] for data in corpora
        )
        direct, first, second = map(Translator.load, model_directories)
        rows.append(
            {
                "Preset": f"`{preset}`",
                "Direct, test chrF++": models.translate_and_score(direct, arguments.data, "massive"),
                "By way of English": models.translate_and_score(first.via(second), arguments.data, "massive"),
            }
        )
    publish_results("pivot", rows, models.describe_hardware())


if __name__ == "__main__":
    main()
