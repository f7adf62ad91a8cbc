"""Round-trip exactness and normalization speed against other libraries: `python -m benchmarks.text DATA`

DATA contains `flores/dev.LANG` and `bible/train.LANG`, each optionally gzipped.
"""

import io
import sys
import time
from collections.abc import Callable
from pathlib import Path

from indicnlp.normalize.indic_normalize import IndicNormalizerFactory
from sacremoses import MosesPunctNormalizer
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from benchmarks.harness import publish_results
from fairseq_indic.io.files import read_lines
from fairseq_indic.pipeline.counts import PartitionCounts, TextCounts
from fairseq_indic.pipeline.learning import learn_pipeline
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.text.normalization import normalize_lines

VOCAB_SIZE = 1000


def round_trip_with_pipeline(training: list[str], held_out: list[str]) -> list[str]:
    counts = TextCounts()
    counts.add_sentences(training)
    parts = [PartitionCounts(("en", "hi"), False, (counts, counts))]
    pipeline = learn_pipeline(PipelineSettings("en", "hi", vocab_size=VOCAB_SIZE), parts)
    return list(map(pipeline.decode_target, pipeline.encode_target(held_out)))


def build_sentencepiece_round_trip(**flags: object) -> Callable[[list[str], list[str]], list[str]]:
    def round_trip(training: list[str], held_out: list[str]) -> list[str]:
        model = io.BytesIO()
        SentencePieceTrainer.train(
            sentence_iterator=iter(training),
            model_writer=model,
            model_type="bpe",
            vocab_size=VOCAB_SIZE,
            minloglevel=2,
            **flags,
        )
        processor = SentencePieceProcessor(model_proto=model.getvalue())
        return processor.decode(processor.encode(held_out))

    return round_trip


def count_round_trip_changes(flores: Path) -> list[dict[str, object]]:
    texts = [normalize_lines(read_lines(path)) for path in sorted(flores.glob("dev.*"))]
    systems = {
        "fairseq_indic": round_trip_with_pipeline,
        "SentencePiece, defaults": build_sentencepiece_round_trip(),
        "SentencePiece, byte fallback": build_sentencepiece_round_trip(byte_fallback=True),
        "SentencePiece, byte fallback, no NFKC": build_sentencepiece_round_trip(
            byte_fallback=True, normalization_rule_name="identity"
        ),
    }
    rows: list[dict[str, object]] = []
    for name, round_trip in systems.items():
        changed = [
            sum(map(str.__ne__, round_trip(lines[::2], lines[1::2]), lines[1::2], strict=True)) for lines in texts
        ]
        rows.append(
            {
                "Subwords": name,
                "Sentences changed": f"{sum(changed):,} of {sum(len(lines) // 2 for lines in texts):,}",
                "Languages with none changed": f"{changed.count(0)} of {len(texts)}",
            }
        )
    return rows


def measure_normalization_speed(bible: Path) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for language in ("en", "hi", "ml"):
        verses = list(read_lines(next(bible.glob(f"train.{language}*"))))
        baseline = MosesPunctNormalizer() if language == "en" else IndicNormalizerFactory().get_normalizer(language)
        start = time.process_time()
        normalize_lines(verses)
        middle = time.process_time()
        list(map(baseline.normalize, verses))
        end = time.process_time()
        rows.append(
            {
                "Language": language,
                "fairseq_indic": int(round(len(verses) / (middle - start), -3)),
                "Peer": int(round(len(verses) / (end - middle), -3)),
                "Peer's name": "sacremoses" if language == "en" else "indic-nlp",
            }
        )
    return rows


if __name__ == "__main__":
    publish_results("text-round-trips", count_round_trip_changes(Path(sys.argv[1]) / "flores"))
    publish_results("text-normalising", measure_normalization_speed(Path(sys.argv[1]) / "bible"))
