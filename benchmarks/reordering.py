"""The effect of phrase reordering at an equal update count, into English on a quarter of MASSIVE.

python -m benchmarks.reordering DATA_DIRECTORY WORK_DIRECTORY

Models that already exist in WORK_DIRECTORY are reused.
"""

import random

from benchmarks import models
from benchmarks.harness import publish_results
from benchmarks.parallel_data import read_split
from benchmarks.scarce_pairs import train_or_reuse_model, write_quarter
from fairseq_indic import Translator
from fairseq_indic.data.augmentation import build_chunker
from fairseq_indic.text.normalization import normalize_lines


def build_reordered_variants(sources: list[str], language: str) -> dict[int, str]:
    """Return one random reordering of each sentence that has any, keyed by its index in `sources`."""
    sentences, choose = [line.split() for line in normalize_lines(sources)], random.Random(1).choice
    all_swaps = build_chunker(language).find_swaps(sentences)
    return {index: " ".join(choose(swaps).apply(sentences[index])) for index, swaps in enumerate(all_swaps) if swaps}


def main() -> None:
    parser = models.build_argument_parser(__doc__)
    parser.add_argument("--sources", nargs="+", default=["hi", "ta"])
    parser.add_argument("--updates", type=int, default=1200)
    parser.add_argument("--rate", type=float, default=0.5)
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    write_quarter(arguments, "en")
    references, rows = read_split(arguments.data, "massive", "test", "en"), []
    for source in arguments.sources:
        write_quarter(arguments, source)
        variants = build_reordered_variants(read_split(arguments.data, "massive", "test", source), source)
        for rate in (0, arguments.rate):
            scores = []
            for seed in range(1, arguments.seeds + 1):
                flags = ["--reorder", rate, "--seed", seed, "--", "--max-update", arguments.updates]
                model = train_or_reuse_model(arguments, f"{source}-{rate}-{seed}", f"{source}-en", ["real"], *flags)
                translator = Translator.load(model)
                dev, test = (
                    models.translate_and_score(translator, arguments.data, "massive", split)
                    for split in ("dev", "test")
                )
                variant_score = models.compute_score(
                    translator.translate(variants.values()), [references[index] for index in variants], "en"
                )
                scores.append((dev, test, variant_score))
            columns = (", ".join(map(str, column)) for column in zip(*scores, strict=True))
            rows.append(
                {
                    "Source": source,
                    "Sentences with a variant": f"{len(variants) / len(references):.0%}",
                    "`--reorder`": rate,
                    **dict(zip(("Dev chrF++", "Test", "Test variants"), columns, strict=True)),
                }
            )
    publish_results("reordering", rows)


if __name__ == "__main__":
    main()
