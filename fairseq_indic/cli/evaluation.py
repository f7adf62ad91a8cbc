"""`score`."""

__lazy_modules__ = [
    "fairseq_indic.evaluation.comparison",
    "fairseq_indic.evaluation.formatting",
    "fairseq_indic.evaluation.report",
    "fairseq_indic.io.files",
]

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from fairseq_indic.cli.options import Encoding
from fairseq_indic.errors import UserError
from fairseq_indic.evaluation.comparison import compare_systems, write_submission
from fairseq_indic.evaluation.formatting import build_json_records, format_comparison, format_footnotes, format_tsv
from fairseq_indic.evaluation.report import write_report
from fairseq_indic.evaluation.settings import ScoreSettings
from fairseq_indic.io.files import read_lines

app = Typer()

_METRICS_HELP = (
    "bleu, chrf++, chrf, ter, ribes, meteor, wer, 1-gram to 4-gram, sentence-bleu, precision, recall, or all."
)


class ScoreLevel(StrEnum):
    DOCUMENT = "document"
    SENTENCE = "sentence"


@app.command("score")
def run_score(
    hypotheses: Annotated[
        list[Path], Argument(metavar="HYP", help="Hypotheses: text, a fairseq log, or WMT SGML or XML. - is stdin.")
    ],
    target: Annotated[str, Option("--target", "-t", metavar="LANG", help="Language of the hypotheses.")],
    references: Annotated[list[Path] | None, Option("--ref", metavar="FILE", help="References. Repeatable.")] = None,
    metrics: Annotated[str, Option(metavar="NAMES", help=_METRICS_HELP)] = ",".join(ScoreSettings.metrics),
    tokenize: Annotated[
        str | None, Option(metavar="indic|13a|none", help="Tokenizer. [default: indic for Indic scripts, else 13a]")
    ] = None,
    level: Annotated[ScoreLevel | None, Option("--by", help="Score each document or each sentence.")] = None,
    documents: Annotated[Path | None, Option(metavar="FILE", help="The document name of each sentence.")] = None,
    confidence: Annotated[bool, Option("--confidence", help="Report 95% intervals for one system too.")] = False,
    human: Annotated[Path | None, Option(metavar="FILE", help="Human scores to correlate each metric with.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print a list with one object per system.")] = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report to this file.")] = None,
    training_text: Annotated[Path | None, Option(metavar="FILE", help="Word frequencies for the report.")] = None,
    source: Annotated[Path | None, Option(metavar="FILE", help="Source text, for the report or a submission.")] = None,
    submission: Annotated[Path | None, Option(metavar="FILE", help="Write HYP in the WMT format of --source.")] = None,
    system_name: Annotated[str | None, Option(metavar="NAME", help="System name in the submission.")] = None,
    encoding: Encoding = ScoreSettings.encoding,
) -> None:
    """Score translations against references. Further systems are tested for significance against the first."""
    references = references or []
    _check_output_paths(html, submission, [*hypotheses, *references, documents, human, training_text, source])
    if submission and (source is None or len(hypotheses) > 1):
        raise UserError("--submission requires exactly one HYP file, and WMT's source file as --source.")

    output = None
    if references or html or not submission:
        metric_names = tuple(metrics.replace(",", " ").split()) or ScoreSettings.metrics
        settings = ScoreSettings(metric_names, tokenize, confidence or bool(html), source, documents, human, encoding)
        comparison = compare_systems(hypotheses, references, target, settings)
        if as_json:
            records = build_json_records(comparison, level.value if level else None)
            output = json.dumps(records, ensure_ascii=False, indent=1)
        elif level:
            output = format_tsv(comparison, level.value)
            print(*format_footnotes(comparison), sep="\n", file=sys.stderr)
        else:
            output = format_comparison(comparison)
        if html:
            write_report(comparison, html, read_lines(training_text, encoding) if training_text else None)
    if submission and source:
        write_submission(hypotheses[0], source, submission, target, system_name, encoding)
    if output is not None:  # printed last, so that the files are written even if the pipe is closed
        print(output)


def _check_output_paths(html: Path | None, submission: Path | None, input_paths: list[Path | None]) -> None:
    resolved_inputs = {path.resolve() for path in input_paths if path}
    for path in filter(None, (html, submission)):
        if path.resolve() in resolved_inputs or path.is_dir():
            raise UserError(f"{path} is {'a directory' if path.is_dir() else 'one of the inputs'}. Specify a new file.")
    if html and submission and html.resolve() == submission.resolve():
        raise UserError(f"--html and --submission are both {html}. Specify different files.")
