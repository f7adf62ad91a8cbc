"""`mine`."""

__lazy_modules__ = ["fairseq_indic.mining.mine"]

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from fairseq_indic.cli.options import Encoding, Force
from fairseq_indic.documents.settings import DocumentSettings
from fairseq_indic.mining.mine import mine

logger = logging.getLogger(__name__)
app = Typer()


@app.command("mine")
def run_mine(
    source_language: Annotated[str, Option("--source", "-s", metavar="LANG", help="Source language.")],
    target_language: Annotated[str, Option("--target", "-t", metavar="LANG", help="Target language.")],
    out: Annotated[Path, Option(metavar="PREFIX", help="Writes a file for each language, and PREFIX.scores.tsv.")],
    source: Annotated[Path, Argument(metavar="SOURCE", help="A document, or a directory or ZIP file of documents.")],
    target: Annotated[
        Path | None, Argument(metavar="[TARGET]", help="The translations. Omit it if SOURCE has both languages.")
    ] = None,
    model: Annotated[Path | None, Option("--model", metavar="MODEL", help="A model for either direction.")] = None,
    min_probability: Annotated[float, Option(metavar="P", help="Raise it for fewer, more certain pairs.")] = 0.6,
    format_name: Annotated[
        str | None, Option("--format", metavar="NAME", help="As for `translate`. [default: by suffix]")
    ] = None,
    encoding: Encoding = "utf-8",
    force: Force = False,
) -> None:
    """Align the sentences of translated documents into a parallel corpus."""
    settings = DocumentSettings(format=format_name, encoding=encoding)
    languages = source_language, target_language
    report = mine(
        *languages, source, target, out, model=model, settings=settings, min_probability=min_probability, force=force
    )
    for reason in report.skip_reasons:
        logger.warning("Skipped: %s", reason)
    for path in report.unpaired_documents:
        logger.warning("No translation was found for %s.", path)
    print(
        f"Wrote {report.pair_count:,} pairs, from {report.source_sentence_count:,} source and "
        f"{report.target_sentence_count:,} target sentences."
    )
