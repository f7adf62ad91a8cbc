"""The effect of source factors at equal training time, in domain and on FLORES.

python -m benchmarks.factors DATA_DIRECTORY WORK_DIRECTORY --corpus bible -s hi -t en --variants none pos
"""

import time

from benchmarks import models
from benchmarks.harness import publish_results
from benchmarks.parallel_data import read_split
from fairseq_indic import Translator
from fairseq_indic.pipeline.text_pipeline import TextPipeline

VARIANTS = ("none", "pos", "morphology:0", "morphology:0.25", "morphology:0.5")


def main() -> None:
    parser = models.build_argument_parser(__doc__)
    parser.add_argument("--corpus", default="massive")
    parser.add_argument("-s", "--source", default="en")
    parser.add_argument("-t", "--target", default="hi")
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--variants", nargs="+", default=VARIANTS, metavar="FACTORS[:DROPOUT]")
    arguments = parser.parse_args()
    corpus, source, target = arguments.corpus, arguments.source, arguments.target
    sentences, rows = read_split(arguments.data, corpus, "test", source), []
    for variant in arguments.variants:
        factors, _, dropout = variant.partition(":")
        data = models.prepare_data(arguments, corpus, source, target, "--factors", factors)
        model, run = models.train_model(
            data, dropout or "model", arguments.minutes, "--", "--linguistic-dropout", dropout or 0
        )
        translator, start = Translator.load(model, threads=1), time.process_time()
        translations = translator.translate(sentences)
        seconds = time.process_time() - start
        rows.append(
            {
                "Factors": factors + f", dropout {dropout}" * bool(dropout),
                "Dev chrF++": models.translate_and_score(translator, arguments.data, corpus, "dev"),
                "Test": models.compute_score(translations, read_split(arguments.data, corpus, "test", target), target),
                "FLORES": models.translate_and_score(translator, arguments.data, "flores", "dev"),
                "Source tokens": round(
                    sum(map(len, TextPipeline.load(model).encode_source(sentences))) / len(sentences), 1
                ),
                "CPU ms a sentence": round(1000 * seconds / len(sentences), 2),
                "Peak MB training": round(run.peak_megabytes),
            }
        )
    publish_results(f"factors-{corpus}-{source}-{target}", rows, models.describe_hardware())


if __name__ == "__main__":
    main()
