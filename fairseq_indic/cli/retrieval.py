"""`index` and `search`."""

__lazy_modules__ = ["fairseq_indic.retrieval.index", "fairseq_indic.retrieval.trec"]

import json
import logging
import re
import sys
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from fairseq_indic.cli.options import Device, Encoding, Force, InputLanguage
from fairseq_indic.errors import UserError
from fairseq_indic.retrieval.index import build_index
from fairseq_indic.retrieval.search import Hit, Results, Searcher, SearchSettings
from fairseq_indic.retrieval.trec import generate_trec_run, read_queries

logger = logging.getLogger(__name__)
app = Typer()

_TERMINAL_CONTROL_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


@app.command("index")
def run_index(
    documents: Annotated[
        Path, Argument(metavar="DOCS", help="A directory of text and HTML files, or JSON Lines of id, text and title.")
    ],
    language: InputLanguage,
    out: Annotated[Path, Option(metavar="INDEX", help="Output directory.")],
    dense: Annotated[str | None, Option(metavar="NAME", help="sentence-transformers model for dense search.")] = None,
    translate_with: Annotated[Path | None, Option(metavar="MODEL", help="Also index its translations.")] = None,
    translate_into: Annotated[str | None, Option(metavar="LANG", help="Target language, if ambiguous.")] = None,
    encoding: Encoding = "utf-8",
    skip_unreadable: Annotated[bool, Option("--skip-unreadable", help="Warn about unreadable documents.")] = False,
    device: Device = "cpu",
    force: Force = False,
) -> None:
    """Index documents for cross-language search."""
    document_count = build_index(
        documents,
        language,
        out,
        dense=dense,
        translate_with=translate_with,
        translate_into=translate_into,
        encoding=encoding,
        skip_unreadable=skip_unreadable,
        device=device,
        force=force,
    )
    logger.info("Indexed %s document%s in %s.", f"{document_count:,}", "s" * (document_count != 1), out)


@app.command("search")
def run_search(
    index: Annotated[Path, Argument(metavar="INDEX", help="A directory written by `index`.")],
    query_words: Annotated[list[str] | None, Argument(metavar="QUERY", help="Query text.", show_default=False)] = None,
    queries_path: Annotated[
        Path | None,
        Option("--queries", metavar="FILE.jsonl", help="Run each query (id and text), and print a TREC run."),
    ] = None,
    models: Annotated[
        list[Path] | None,
        Option(
            "--model",
            metavar="MODEL",
            help="Translates the query. A model from the documents' language also translates snippets. Repeatable.",
        ),
    ] = None,
    language: Annotated[
        str | None, Option("--language", "-l", metavar="LANG", help="Language of the query. [default: detected]")
    ] = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="Maximum number of hits. [default: 10, or 100 with --queries]")
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Show each word's weighted alternatives.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object per query.")] = False,
    n_best: Annotated[int, Option(metavar="N", help="Number of query translations to use.")] = SearchSettings.n_best,
    dense_weight: Annotated[
        float, Option(metavar="0-1", help="Weight of the dense score, for an index built with --dense.")
    ] = SearchSettings.dense_weight,
    encoding: Encoding = "utf-8",
    device: Device = "cpu",
) -> None:
    """Search an index, in its language or another."""
    query_text = " ".join(query_words or []).strip()
    if bool(query_text) == bool(queries_path):
        raise UserError("Specify either a QUERY or --queries FILE.jsonl.")
    queries = read_queries(queries_path, encoding) if queries_path else []
    searcher = Searcher.load(index, models, device, n_best=n_best, dense_weight=dense_weight)
    if queries and as_json:
        all_results = searcher.search_all([query.full_text for query in queries], top or 10, language)
        for query, results in zip(queries, all_results, strict=True):
            print(_format_json({"id": query.id, **asdict(results)}))
    elif queries:
        sys.stdout.writelines(generate_trec_run(searcher, queries, top or 100, language))
    else:
        results = searcher.search(query_text, top or 10, language)
        print(_format_json(asdict(results)) if as_json else _format_results(results, searcher.language, explain))


def _escape_controls(text: str) -> str:
    """Replace terminal control and bidirectional formatting characters by their JSON escapes."""
    return _TERMINAL_CONTROL_PATTERN.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _format_json(fields: dict[str, object]) -> str:
    return _escape_controls(json.dumps(fields, ensure_ascii=False))


def _format_results(results: Results, language: str, explain: bool) -> str:
    direction = language if results.query_language == language else f"{results.query_language} → {language}"
    lines = [f"Query ({direction}): {_escape_controls(results.translated_query)}"]
    for alternatives in results.alternatives if explain else []:
        weights = ", ".join(f"{word} {weight:.2f}" for word, weight in alternatives.weights.items())
        lines.append(f"  {alternatives.word or '(model)'}: {weights or 'no match'}")
    hit_blocks = [_format_hit(rank, hit) for rank, hit in enumerate(results.hits, 1)]
    return "\n\n".join(["\n".join(lines), *(hit_blocks or ["No document matches."])])


def _format_hit(rank: int, hit: Hit) -> str:
    offsets = [0, *(offset for span in hit.highlights for offset in span), len(hit.snippet)]
    parts = [_escape_controls(hit.snippet[start:end]) for start, end in pairwise(offsets)]
    if sys.stdout.isatty():
        parts[1::2] = [f"\x1b[1m{part}\x1b[0m" for part in parts[1::2]]
    heading = _escape_controls(f"{rank}. {hit.id}  ({hit.score:.2f})  {hit.title}".rstrip())
    return "\n   ".join(filter(None, [heading, "".join(parts), _escape_controls(hit.translated_snippet or "")]))
