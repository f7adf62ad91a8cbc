"""Batch evaluation: reading a file of queries, and formatting their rankings as a TREC run."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from fairseq_indic.errors import UserError
from fairseq_indic.retrieval.collection import Record, read_records
from fairseq_indic.retrieval.search import Searcher

logger = logging.getLogger(__name__)

RUN_TAG = "fairseq-indic"
_DELIMITER_PATTERN = re.compile(r"[\s\x00-\x1f\x7f-\x9f]")


def read_queries(path: Path, encoding: str = "utf-8") -> list[Record]:
    """Read the JSON Lines file `path`, which must contain at least one query and no duplicate id."""
    queries = list(read_records(path, encoding))
    if not queries:
        raise UserError(f'{path} has no queries. Write one per line, such as {{"id": "1", "text": "..."}}.')
    query_id, count = Counter(_escape_id(query.id) for query in queries).most_common(1)[0]
    if count > 1:
        raise UserError(f"{count} queries in {path} have the id {query_id!r}. Make the ids unique.")
    return queries


def _escape_id(record_id: str) -> str:
    """Percent-encode white space and control characters, which would otherwise start a new column."""
    return _DELIMITER_PATTERN.sub(lambda match: quote(match[0]), record_id)


def generate_trec_run(
    searcher: Searcher, queries: Sequence[Record], top: int = 100, language: str | None = None
) -> Iterator[str]:
    """Yield one string per query, with a line for each of its `top` hits: query, Q0, document, rank, score, run tag."""
    original_ids: dict[str, str] = {}
    unmatched_count = 0
    all_results = searcher.search_all([query.full_text for query in queries], top, language, snippets=False)
    for query, results in zip(queries, all_results, strict=True):
        lines = []
        for rank, hit in enumerate(results.hits, 1):
            escaped_id = _escape_id(hit.id)
            if (original_id := original_ids.setdefault(escaped_id, hit.id)) != hit.id:
                raise UserError(f"The ids {hit.id!r} and {original_id!r} are the same in a TREC run. Change one.")
            lines.append(f"{_escape_id(query.id)} Q0 {escaped_id} {rank} {hit.score:.6f} {RUN_TAG}\n")
        unmatched_count += not lines
        yield "".join(lines)
    if unmatched_count:
        logger.warning("%s of the queries match no document, and have no lines in the run.", f"{unmatched_count:,}")
