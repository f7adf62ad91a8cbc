"""Line filters: `detect`, `transliterate`, and the individual steps of the text pipeline under `text`."""

__lazy_modules__ = [
    "fairseq_indic.corpus.binarization",
    "fairseq_indic.detection.detector",
    "fairseq_indic.io.files",
    "fairseq_indic.languages",
    "fairseq_indic.text.normalization",
    "fairseq_indic.text.tokenization",
    "fairseq_indic.transliteration.transliterator",
]

import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from fairseq_indic.cli.options import Encoding, InputPath, split_commas
from fairseq_indic.corpus.binarization import TokenTextCodec
from fairseq_indic.detection.detector import detect, detect_words_batch
from fairseq_indic.io.files import read_blocks
from fairseq_indic.languages import find_input_tag
from fairseq_indic.text.normalization import normalize_lines
from fairseq_indic.text.tokenization import tokenize
from fairseq_indic.transliteration.transliterator import load_transliterator

app = Typer()
text_app = Typer(no_args_is_help=True, help="Run one text pipeline step: one output line per input line.")
app.add_typer(text_app, name="text")

PipelineDirectory = Annotated[Path, Argument(metavar="DATA|MODEL", help="The directory whose vocabulary is used.")]
PipelineLanguage = Annotated[str, Option("--language", "-l", metavar="LANG", help="Its source or target language.")]


@app.command("detect")
def run_detect(
    input_path: InputPath = None,
    languages: Annotated[str | None, Option(metavar="LANG,LANG", help="Candidates, such as hi,mr,en.")] = None,
    words: Annotated[bool, Option("--words", help="Label each word, as WORD/CODE.")] = False,
    as_json: Annotated[bool, Option("--json", help="Write JSON Lines, with the confidence.")] = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Print the language code of each line, or und."""
    candidates = [find_input_tag(name) for name in split_commas(languages) if name.strip()] or None

    def detect_block(lines: list[str]) -> Iterable[str]:
        word_labels = detect_words_batch(lines, candidates) if words else []
        if as_json:
            results = detect(lines, candidates)
            records = [{**result._asdict(), "confidence": round(result.confidence, 4)} for result in results]
            for record, labels in zip(records, word_labels, strict=False):
                record["words"] = labels
            return (json.dumps(record, ensure_ascii=False) for record in records)
        if words:
            return (" ".join(map("/".join, labels)) for labels in word_labels)
        return (detection.language for detection in detect(lines, candidates))

    _transform_lines(detect_block, input_path, encoding)


@app.command("transliterate")
def run_transliterate(
    source: Annotated[
        str, Option("--source", "-s", metavar="LANG", help="The input: hi, hi-Latn if romanized, or en for names.")
    ],
    target: Annotated[str, Option("--target", "-t", metavar="LANG", help="The output, in another script.")],
    input_path: InputPath = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Write text in another script: one output line per input line."""
    _transform_lines(load_transliterator(source, target).transliterate, input_path, encoding)


@text_app.command("normalize")
def run_normalize(input_path: InputPath = None, encoding: Encoding = "utf-8") -> None:
    """Normalize equivalent spellings and white space."""
    _transform_lines(normalize_lines, input_path, encoding)


@text_app.command("tokenize")
def run_tokenize(input_path: InputPath = None, encoding: Encoding = "utf-8") -> None:
    """Normalize, and separate words and punctuation with spaces."""
    _transform_lines(lambda lines: (" ".join(tokenize(line)) for line in normalize_lines(lines)), input_path, encoding)


@text_app.command("encode")
def run_encode(
    directory: PipelineDirectory, language: PipelineLanguage, input_path: InputPath = None, encoding: Encoding = "utf-8"
) -> None:
    """Encode raw text as dictionary tokens, for fairseq-preprocess."""
    _transform_lines(TokenTextCodec(directory, language).encode, input_path, encoding)


@text_app.command("decode")
def run_decode(
    directory: PipelineDirectory, language: PipelineLanguage, input_path: InputPath = None, encoding: Encoding = "utf-8"
) -> None:
    """Decode dictionary tokens to text."""
    _transform_lines(TokenTextCodec(directory, language).decode, input_path, encoding)


def _transform_lines(transform: Callable[[list[str]], Iterable[str]], path: Path | None, encoding: str) -> None:
    """Print `transform` of each block of lines in `path` (None is standard input), flushing after every block."""
    for lines in read_blocks(path, encoding):
        sys.stdout.write("\n".join([*transform(lines), ""]))
        sys.stdout.flush()
