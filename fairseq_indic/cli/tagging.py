"""`tagger train`, `tagger eval` and `tagger tag`."""

__lazy_modules__ = [
    "fairseq_indic.io.atomic",
    "fairseq_indic.io.files",
    "fairseq_indic.languages",
    "fairseq_indic.tagging.counts",
    "fairseq_indic.tagging.tagger",
    "fairseq_indic.tagging.training",
    "fairseq_indic.tagging.treebank",
]

import json
import logging
import os
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from fairseq_indic.cli.options import Credit, Encoding, Force, InputLanguage, InputPath
from fairseq_indic.errors import UserError
from fairseq_indic.io.atomic import check_inputs_outside_output
from fairseq_indic.io.files import read_blocks
from fairseq_indic.languages import find_language
from fairseq_indic.tagging.counts import TAGGER_FORMAT
from fairseq_indic.tagging.tagger import Tagger, annotate_conllu, evaluate_tagger
from fairseq_indic.tagging.training import train_tagger
from fairseq_indic.tagging.treebank import read_tagged_sentences

logger = logging.getLogger(__name__)
app = Typer(name="tagger", help="Tag parts of speech, morphological features and lemmas.", no_args_is_help=True)

TreebankPaths = Annotated[list[Path], Argument(metavar="FILE", help="CoNLL-U, or word/TAG text.")]
ShippedLanguage = Annotated[
    str | None, Option("--language", "-l", metavar="LANG", help="Use the shipped tagger for this language.")
]
TaggerDirectory = Annotated[Path | None, Option("--tagger", metavar="TAGGER", help="Output of `tagger train`.")]


@app.command("train")
def run_tagger_train(
    files: TreebankPaths,
    language: InputLanguage,
    out: Annotated[Path, Option(metavar="TAGGER", help="Output directory.")],
    inflections: Annotated[
        Path | None, Option(metavar="FILE", help="Additional word forms: lemma, form and labels, as in UniMorph.")
    ] = None,
    credit: Credit = "",
    workers: Annotated[int | None, Option(min=1, metavar="N", help="Processes. [default: one per core]")] = None,
    encoding: Encoding = "utf-8",
    force: Force = False,
) -> None:
    """Train a tagger on annotated text."""
    check_inputs_outside_output(out, [*files, *filter(None, [inflections])])
    with TAGGER_FORMAT.create_directory(out, force) as staging_directory:
        workers = workers or os.process_cpu_count() or 1
        tagger = train_tagger(
            files, language, inflections=inflections, credit=credit, encoding=encoding, workers=workers
        )
        tagger.save(staging_directory)
    tag_count, form_count = len({state.upos for state in tagger.states}), len(set(tagger.counts.forms))
    logger.info(f"Wrote {out}: {tag_count:,} tags, {len(tagger.states):,} states, {form_count:,} word forms.")


@app.command("eval")
def run_tagger_eval(
    files: TreebankPaths,
    language: ShippedLanguage = None,
    tagger_directory: TaggerDirectory = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object, unrounded.")] = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Measure a tagger's accuracy against annotated text, from 0 to 100."""
    sentences = chain.from_iterable(read_tagged_sentences(path, encoding) for path in files)
    metrics = asdict(evaluate_tagger(_load_tagger(language, tagger_directory), sentences))
    if as_json:
        print(json.dumps(metrics))
        return
    for name, value in metrics.items():
        print(f"{name:<14}{'-' if value is None else format(value, ',' if isinstance(value, int) else '.2f'):>10}")


@app.command("tag")
def run_tagger_tag(
    language: ShippedLanguage = None,
    tagger_directory: TaggerDirectory = None,
    input_path: InputPath = None,
    tokenized: Annotated[bool, Option("--tokenized", help="Split words at white space only.")] = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Tag raw text, one sentence per line, and print CoNLL-U."""
    tagger, line_number = _load_tagger(language, tagger_directory), 1
    for lines in read_blocks(input_path, encoding):
        print(annotate_conllu(tagger, lines, line_number, tokenized), end="", flush=True)
        line_number += len(lines)


def _load_tagger(language: str | None, directory: Path | None) -> Tagger:
    if directory:
        return Tagger.load(directory, language)
    if not language:
        raise UserError("Name a tagger: -l en or -l hi for a shipped one, or --tagger TAGGER for a trained one.")
    if tagger := Tagger.shipped(language):
        return tagger
    raise UserError(
        f"No tagger is shipped for {find_language(language).name}. "
        "Train one with `fairseq-indic tagger train`, and pass it as --tagger."
    )
