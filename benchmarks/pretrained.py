"""Imported models against CTranslate2's own converter and against transformers.

python -m benchmarks.pretrained t5 --source FILE.en --reference FILE.de [--step N]
python -m benchmarks.pretrained nllb --source FILE.en

`t5` is google-t5/t5-small, on every Nth line. `nllb` has the shape of NLLB-200 distilled 600M, with random weights, a
forced output length and XLM-RoBERTa's vocabulary, so it measures only speed. Everything runs on one thread with a beam
of 4, and loading is not timed.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import ctranslate2
import torch
import transformers
from huggingface_hub import snapshot_download
from sacrebleu import corpus_chrf
from sentencepiece import SentencePieceProcessor

from benchmarks.harness import publish_results
from fairseq_indic import TextPipeline, Translator, import_model
from fairseq_indic.formats.model_directory import ModelManifest
from fairseq_indic.io.files import read_lines
from fairseq_indic.pipeline.vocabulary import SPECIAL_TOKENS
from fairseq_indic.translation.settings import GenerationOptions

BEAM = 4
BATCH_SIZES = (16, 32)
T5_NAME, T5_PROMPT = "google-t5/t5-small", "translate English to German: "
NLLB_SENTENCE_COUNT, NLLB_OUTPUT_LENGTH = 32, 24
NLLB_TRANSFORMERS_COUNT = 8  # it is too slow for all the sentences

type Timing = tuple[float, list[str]]  # sentences a CPU-second, and the translations


def time_translation(translate: Callable[[], list[str]]) -> Timing:
    start = time.process_time()
    translations = translate()
    return len(translations) / (time.process_time() - start), translations


def time_stock_converter(
    published: Path, output_directory: Path, sources: list[list[str]], **options: Any
) -> tuple[str, Timing]:
    """Return the system's name and its timing at the fastest of `BATCH_SIZES`."""
    ctranslate2.converters.TransformersConverter(str(published)).convert(str(output_directory), quantization="int8")
    model = ctranslate2.Translator(str(output_directory), intra_threads=1)

    def translate(batch_size: int) -> list[str]:
        results = model.translate_batch(sources, beam_size=BEAM, max_batch_size=batch_size, **options)
        return ["".join(result.hypotheses[0]).replace("▁", " ").strip() for result in results]

    timing, batch_size = max((time_translation(lambda size=size: translate(size)), size) for size in BATCH_SIZES)
    return f"CTranslate2's converter, int8, batches of {batch_size}", timing


def time_transformers(published: Path, sources: list[list[str]], **options: Any) -> Timing:
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(published)
    tokenizer = transformers.AutoTokenizer.from_pretrained(published)
    order = sorted(range(len(sources)), key=lambda index: len(sources[index]))

    def translate() -> list[str]:
        translations = []
        for start in range(0, len(order), BATCH_SIZES[0]):
            rows = [tokenizer.convert_tokens_to_ids(sources[index]) for index in order[start : start + BATCH_SIZES[0]]]
            output = model.generate(
                **tokenizer.pad({"input_ids": rows}, return_tensors="pt"), num_beams=BEAM, **options
            )
            translations += tokenizer.batch_decode(output, skip_special_tokens=True)
        return [translation for _, translation in sorted(zip(order, translations, strict=True))]

    return time_translation(translate)


def build_rows(timings: dict[str, Timing], references: list[str] | None = None) -> list[dict[str, object]]:
    """The first of `timings` is the baseline."""
    baseline_speed, _ = next(iter(timings.values()))
    return [
        {"System": name, "Sentences a CPU-second": round(speed, 2), "Times stock": round(speed / baseline_speed, 2)}
        | ({"chrF++": round(corpus_chrf(translations, [references], word_order=2).score, 1)} if references else {})
        for name, (speed, translations) in timings.items()
    ]


def compare_t5(sentences: list[str], references: list[str], work_directory: Path) -> None:
    import_model(T5_NAME, "en", "de", work_directory / "imported")
    published = Path(snapshot_download(T5_NAME, allow_patterns=["*.json", "*.model", "*.safetensors"], max_workers=1))
    tokenizer = transformers.AutoTokenizer.from_pretrained(published)
    sources = [[*tokenizer.tokenize(T5_PROMPT + sentence), "</s>"] for sentence in sentences]
    timings = dict([time_stock_converter(published, work_directory / "stock", sources)])
    timings["transformers, float32"] = time_transformers(published, sources, max_new_tokens=256)
    translator = Translator.load(work_directory / "imported", threads=1)
    timings["`import`, with protected spans and checks"] = time_translation(lambda: translator.translate(sentences))
    publish_results("pretrained-t5", build_rows(timings, references))


def write_random_nllb(directory: Path) -> SentencePieceProcessor:
    subword_name = "sentencepiece.bpe.model"
    snapshot = snapshot_download("FacebookAI/xlm-roberta-base", allow_patterns=subword_name, max_workers=1)
    processor = SentencePieceProcessor(model_file=str(Path(snapshot, subword_name)))
    tokens = [*SPECIAL_TOKENS, *map(processor.id_to_piece, range(3, len(processor)))]
    vocabulary = {token: row for row, token in enumerate(tokens)}
    tokenizer = transformers.NllbTokenizer(vocabulary, extra_special_tokens=["eng_Latn", "hin_Deva"])
    tokenizer.save_pretrained(directory)
    shutil.copy(Path(snapshot, subword_name), directory)
    config = transformers.M2M100Config(vocab_size=len(tokenizer))  # its default sizes are the 600M model's
    transformers.M2M100ForConditionalGeneration(config).save_pretrained(directory)
    return processor


def compare_nllb(sentences: list[str], work_directory: Path) -> None:
    published, imported = work_directory / "published", work_directory / "imported"
    processor = write_random_nllb(published)
    sources = [["eng_Latn", *pieces, "</s>"] for pieces in processor.encode(sentences, out_type=str)]
    length = NLLB_OUTPUT_LENGTH + 1  # with the tag
    options = {"min_decoding_length": length, "max_decoding_length": length}
    prefixes = [["hin_Deva"]] * len(sources)
    timings = dict(
        [time_stock_converter(published, work_directory / "stock", sources, target_prefix=prefixes, **options)]
    )
    timings["transformers, float32"] = time_transformers(
        published, sources[:NLLB_TRANSFORMERS_COUNT], min_new_tokens=length, max_new_tokens=length
    )

    import_model(published, "en", "hi", imported)
    manifest = ModelManifest.load(imported)
    decoding = replace(manifest.decoding, max_length_ratio=1e-9, max_length_margin=NLLB_OUTPUT_LENGTH)
    replace(manifest, decoding=decoding).save(imported)
    engine = Translator.load(imported, threads=1).engine  # the Translator's checks would retry the random output
    [hypotheses] = engine.decode_batch_async(
        TextPipeline.load(imported).encode_source(sentences[:1]), decoding, GenerationOptions()
    )()
    assert len(hypotheses[0].ids) == length, "The random model ended its output early."
    timings["`import`"] = time_translation(
        lambda: [nbest[0].text for nbest in engine.translate_async(sentences, GenerationOptions())()]
    )
    publish_results("pretrained-nllb", build_rows(timings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", choices=("t5", "nllb"))
    parser.add_argument("--source", type=Path, required=True)
    parser.add_argument("--reference", type=Path)
    parser.add_argument("--step", type=int, default=1)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(1)
    lines = slice(arguments.step - 1, None, arguments.step)
    sentences = list(read_lines(arguments.source))[lines]
    with tempfile.TemporaryDirectory() as work_directory:
        if arguments.model == "t5":
            compare_t5(sentences, list(read_lines(arguments.reference))[lines], Path(work_directory))
        else:
            compare_nllb(sentences[:NLLB_SENTENCE_COUNT], Path(work_directory))


if __name__ == "__main__":
    main()
