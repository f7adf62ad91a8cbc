"""`import`."""

__lazy_modules__ = ["fairseq_indic.conversion.pretrained.importer"]

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from fairseq_indic.cli.options import Force
from fairseq_indic.conversion import QUANTIZATIONS
from fairseq_indic.conversion.pretrained.importer import import_model
from fairseq_indic.errors import UserError

app = Typer()


@app.command("import")
def run_import(
    name_or_path: Annotated[
        str, Argument(metavar="NAME_OR_PATH", help="A name on the Hugging Face hub, a directory, or a checkpoint.")
    ],
    source: Annotated[str, Option("--source", "-s", metavar="LANG", help="Source languages, as in en or hi,te.")],
    target: Annotated[str, Option("--target", "-t", metavar="LANG", help="Target languages, as in hi,te or ks-Deva.")],
    out: Annotated[Path, Option(metavar="MODEL", help="Output directory.")],
    source_prefix: Annotated[
        str | None, Option(metavar="TEXT", help="Prompt before each sentence; {target} is the target's code.")
    ] = None,
    full_vocabulary: Annotated[
        bool, Option("--full-vocabulary", help="Keep the tokens of every script. Slower.")
    ] = False,
    related: Annotated[
        list[str] | None,
        Option(metavar="LANG=LANG", help="Add a language for fine-tuning, from a related one's tag. Repeatable."),
    ] = None,
    revision: Annotated[str | None, Option(metavar="NAME", help="Branch, tag or commit on the hub.")] = None,
    dictionary: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A fairseq checkpoint's dictionary. Repeat for a separate target file."),
    ] = None,
    sentencepiece: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Its SentencePiece model. Repeat for a separate target file.")
    ] = None,
    quantization: Annotated[
        str, Option(metavar="|".join(QUANTIZATIONS), help="float32 is slower, and matches the original's output.")
    ] = "int8",
    force: Force = False,
) -> None:
    """Convert a published model to a MODEL: IndicTrans2, NLLB, M2M100, Marian, T5 or a stock fairseq Transformer."""
    pairs = [pair.split("=") for pair in related or ()]
    if any(len(pair) != 2 for pair in pairs):
        raise UserError("--related takes a new language and a related one, as in --related brx=hi.")
    import_model(
        name_or_path,
        source,
        target,
        out,
        source_prefix=source_prefix,
        full_vocabulary=full_vocabulary,
        related=dict(pairs),
        revision=revision,
        dictionaries=dictionary or (),
        sentencepiece_models=sentencepiece or (),
        quantization=quantization,
        force=force,
    )
