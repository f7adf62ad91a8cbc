"""Test scores before and after minimum-risk training, without the selection by validation score.

python -m benchmarks.reward DATA_DIRECTORY WORK_DIRECTORY [--model MODEL]
"""

from pathlib import Path

from benchmarks import models
from benchmarks.harness import FAIRSEQ_INDIC, measure_command, publish_results
from benchmarks.parallel_data import read_split
from fairseq_indic import Translator
from fairseq_indic.formats.model_directory import ModelManifest
from fairseq_indic.training.recipes import build_minimum_risk_options, format_flags
from fairseq_indic.training.settings import REWARDS
from fairseq_indic.training.stage import parse_flags


def main() -> None:
    parser = models.build_argument_parser(__doc__)
    parser.add_argument("--model", type=Path, help="an existing five-minute model from benchmarks.quality")
    parser.add_argument("--updates", type=int, default=120)
    arguments = parser.parse_args()
    data = models.prepare_data(arguments, "massive", "en", "hi")
    initial_model = arguments.model or models.train_model(data, "default", 5)[0]
    sources, references = (read_split(arguments.data, "massive", "test", code) for code in ("en", "hi"))

    def evaluate_model(name: str, model: Path) -> dict[str, object]:
        translations = Translator.load(model).translate(sources)
        chrf, bleu = (models.compute_score(translations, references, "hi", metric) for metric in ("chrf++", "bleu"))
        return {"Model": name, "chrF++": chrf, "BLEU": bleu}

    rows = [evaluate_model("After five minutes", initial_model)]
    flags = ModelManifest.load(initial_model).training["flags"]
    for reward in REWARDS:
        options = build_minimum_risk_options(parse_flags([str(data), *flags]), reward, 0, None)
        options |= dict.fromkeys(
            ("max-update", "save-interval-updates", "validate-interval-updates"), arguments.updates
        )
        tuned_model = data.with_name(f"{data.name}.{reward}")
        command = [*FAIRSEQ_INDIC, "train", data, "--init", initial_model, "--out", tuned_model, "--force"]
        measure_command([*command, "--", *flags, *format_flags({**options, "warmup-updates": arguments.updates // 10})])
        rows.append(evaluate_model(f"Then {arguments.updates} updates on `{reward}`", tuned_model))
    publish_results("reward", rows, models.describe_hardware())


if __name__ == "__main__":
    main()
