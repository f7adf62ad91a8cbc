"""`summarize` and `extractor train`."""

__lazy_modules__ = [
    "fairseq_indic.io.atomic",
    "fairseq_indic.summarization.extractor",
    "fairseq_indic.summarization.summarizer",
    "fairseq_indic.summarization.training",
    "fairseq_indic.text.documents",
    "fairseq_indic.translation.translator",
]

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from fairseq_indic.cli.options import Credit, Encoding, Force, InputLanguage, ModelTarget, parse_path_or_stdio
from fairseq_indic.io.atomic import check_inputs_outside_output
from fairseq_indic.summarization.extractor import EXTRACTOR_FORMAT, Extractor
from fairseq_indic.summarization.summarizer import summarize
from fairseq_indic.summarization.training import train_extractor
from fairseq_indic.text.documents import read_document
from fairseq_indic.translation.translator import Translator

logger = logging.getLogger(__name__)
app = Typer()
extractor_app = Typer(no_args_is_help=True, help="Train the sentence extractor that `summarize` uses.")
app.add_typer(extractor_app, name="extractor")


@app.command("summarize")
def run_summarize(
    file: Annotated[Path, Argument(metavar="FILE", help="Text or HTML; - for standard input.")],
    language: Annotated[
        str | None, Option("--language", "-l", metavar="LANG", help="Language of the document. [default: detected]")
    ] = None,
    sentences: Annotated[int, Option(min=0, metavar="N", help="Maximum number of sentences.")] = 3,
    keywords: Annotated[int, Option(min=0, metavar="N", help="Maximum number of keywords.")] = 10,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="Translate the sentences and keywords with this model.")
    ] = None,
    target: ModelTarget = None,
    extractor_directory: Annotated[
        Path | None,
        Option("--extractor", metavar="EXTRACTOR", help="A directory written by `extractor train`. [default: shipped]"),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Write one object, with the originals and translations.")] = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Print a document's extractive summary and keywords."""
    text = read_document(parse_path_or_stdio(file), encoding, content_only=True).text
    translator = Translator.load(model) if model else None
    extractor = Extractor.load(extractor_directory) if extractor_directory else None
    summary = summarize(text, language, sentences, keywords, translator, extractor, target)
    if sentences and not summary.sentences:
        logger.warning("%s has no words to summarize.", file)
    if as_json:
        fields = {name: value for name, value in asdict(summary).items() if value is not None}
        print(json.dumps(fields, ensure_ascii=False))
        return
    sentence_text = "\n".join(summary.translated_sentences or summary.sentences)
    keyword_text = ", ".join(summary.translated_keywords or summary.keywords)
    if sections := list(filter(None, [sentence_text, keyword_text and f"Keywords: {keyword_text}"])):
        print(*sections, sep="\n\n")


@extractor_app.command("train")
def run_extractor_train(
    files: Annotated[list[Path], Argument(metavar="FILE", help="JSON Lines of text, with labels or a summary.")],
    language: InputLanguage,
    out: Annotated[Path, Option(metavar="EXTRACTOR", help="Output directory.")],
    credit: Credit = "",
    encoding: Encoding = "utf-8",
    force: Force = False,
) -> None:
    """Train a sentence extractor on labeled documents."""
    check_inputs_outside_output(out, files)
    EXTRACTOR_FORMAT.check_writable(out, force)
    extractor = train_extractor(files, language, credit, encoding)
    extractor.save(out, force)
    logger.info("Wrote %s, from %d documents, with %d cues.", out, extractor.documents, len(extractor.cues))
