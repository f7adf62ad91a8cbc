"""Each paper's preset on MASSIVE English to Hindi, in a short run, at our learning rate and at the published one.

python -m benchmarks.presets DATA_DIRECTORY WORK_DIRECTORY
"""

from benchmarks import models
from benchmarks.harness import publish_results
from fairseq_indic import Translator
from fairseq_indic.training.presets import PAPER_PRESETS

PUBLISHED_LEARNING_RATES = {"rnn-2x500": 0.01, "lstm-2x500": 0.01, "bilstm-cbow": 0.01}


def main() -> None:
    parser = models.build_argument_parser(__doc__)
    parser.add_argument("--minutes", type=float, default=1)
    arguments = parser.parse_args()
    data, rows = models.prepare_data(arguments, "massive", "en", "hi"), []
    for preset, paper in PAPER_PRESETS.items():
        for lr in dict.fromkeys([paper.learning_rate, PUBLISHED_LEARNING_RATES.get(preset, paper.learning_rate)]):
            model, _ = models.train_model(data, preset, arguments.minutes, "--preset", preset, "--", "--lr", lr)
            chrf = models.translate_and_score(Translator.load(model), arguments.data, "massive")
            published = " (published)" * (lr == PUBLISHED_LEARNING_RATES.get(preset))
            rows.append({"Preset": f"`{preset}`", "Learning rate": f"{lr}{published}", "Test chrF++": chrf})
    publish_results("presets", rows, models.describe_hardware())


if __name__ == "__main__":
    main()
