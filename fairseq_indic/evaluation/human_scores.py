"""Reading human scores, and their correlation with a metric."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from fairseq_indic.errors import UserError
from fairseq_indic.evaluation.inputs import abbreviate_list
from fairseq_indic.io.files import read_lines
from fairseq_indic.io.tables import DelimitedTable, Table

_MISSING_VALUES = ("", "-", "na", "n/a", "nan", "none")
_REQUIRED_COLUMNS = "a column named score and one named sentence, document or system"

type Rating = tuple[int, int, float]  # system index, sentence or document index (0 at the system level), score


@dataclass(frozen=True)
class HumanScores:
    """The mean human score of each rated item."""

    level: str  # sentence, document or system
    ratings: list[Rating]


@dataclass(frozen=True)
class Correlation:
    """Pearson's r and Kendall's tau-b over `count` items. Both are None if either variable is constant."""

    level: str
    count: int
    pearson: float | None
    kendall: float | None


def compute_correlation(level: str, pairs: Sequence[tuple[float, float]]) -> Correlation:
    """Correlate `pairs` of a metric score and a human score, one per item of `level`."""
    from scipy.stats import kendalltau

    if len(pairs) < 2 or not np.ptp(pairs, axis=0).all():
        return Correlation(level, len(pairs), None, None)
    columns = np.transpose(pairs)
    return Correlation(level, len(pairs), float(np.corrcoef(*columns)[0, 1]), float(kendalltau(*columns)[0]))


def read_human_scores(
    path: Path, systems: Sequence[str], sentence_count: int, documents: Sequence[str], encoding: str = "utf-8"
) -> HumanScores:
    """Read human scores, and average repeated ratings of an item.

    Args:
        path: A table with a header, or a matrix with a line per sentence or document and a column per system.
        systems: The system names.
        sentence_count: The size of the test set.
        documents: The distinct document names.
        encoding: The file's encoding.
    """
    lines = list(read_lines(path, encoding))
    table = DelimitedTable(
        path, lines, "\t,;", is_header=lambda cells: "score" in (cell.strip().casefold() for cell in cells)
    )
    header_line, header_cells = table.header or (0, [])
    if len(header_cells) > 1:
        columns = [cell.strip().casefold() for cell in header_cells]
        level, ratings = _parse_score_table(path, table, columns, systems, sentence_count, documents)
    else:
        level, ratings = _parse_score_matrix(path, lines[header_line:], len(systems), sentence_count, len(documents))
    item_scores = defaultdict(list)
    for system_index, item_index, score in ratings:
        if not math.isnan(score):
            item_scores[system_index, item_index].append(score)
    if len(item_scores) < 2:
        raise UserError(f"A correlation needs at least two human scores, but {path} has {len(item_scores)}.")
    return HumanScores(level, [(*key, fmean(scores)) for key, scores in item_scores.items()])


def _parse_score(cell: str, location: str) -> float:
    """Parse a finite number, with a decimal point or comma. A missing value becomes NaN."""
    try:
        if cell.lower() in _MISSING_VALUES:
            return math.nan
        if math.isfinite(score := float(cell.replace(",", "."))):
            return score
    except ValueError:
        pass
    raise UserError(f"{location}: {cell!r} is not a number. Write scores like 3.5; a table needs {_REQUIRED_COLUMNS}.")


def _parse_score_matrix(
    path: Path, lines: list[str], system_count: int, sentence_count: int, document_count: int
) -> tuple[str, list[Rating]]:
    """Parse scores without labels. The line count determines the level, and a blank line is an unrated item."""
    ratings, trimmed_length = [], 0
    for item_index, line in enumerate(lines):
        if not line.strip():
            continue
        location, trimmed_length = f"{path}, line {item_index + 1}", item_index + 1
        delimiter = next((delimiter for delimiter in "\t;" if delimiter in line), None)
        scores = [_parse_score(cell.strip(' "'), location) for cell in line.split(delimiter)]
        if len(scores) != system_count:
            raise UserError(f"{location} has {len(scores)} scores for {system_count} systems. Use a column for each.")
        ratings += [(system_index, item_index, score) for system_index, score in enumerate(scores)]
    for level, item_count in (("sentence", sentence_count), ("document", document_count)):
        if trimmed_length <= item_count <= len(lines):
            return level, ratings
    raise UserError(
        f"{path} has {trimmed_length:,} lines of scores, for {sentence_count:,} sentences in {document_count:,} "
        f"documents. Use one line per sentence or document (see --documents), or a table with {_REQUIRED_COLUMNS}."
    )


def _parse_score_table(
    path: Path, table: Table, columns: list[str], systems: Sequence[str], sentence_count: int, documents: Sequence[str]
) -> tuple[str, list[Rating]]:
    level = next((name for name in ("sentence", "document", "system") if name in columns), None)
    if level is None:
        raise UserError(f"{path} needs {_REQUIRED_COLUMNS}. It has: {abbreviate_list(columns)}.")
    if "system" not in columns and len(systems) > 1:
        raise UserError(f"{path} needs a column named system, because there are {len(systems)} systems.")
    if level == "document" and not documents:
        raise UserError(f"{path} has document scores. Assign the sentences to documents with --documents.")
    indices = {
        "system": _index_system_names(systems),
        "sentence": {str(index + 1): index for index in range(sentence_count)},
        "document": {name: index for index, name in enumerate(documents)},
    }

    def get_index(column: str, record: Mapping[str, str], location: str) -> int:
        if record[column] not in indices[column]:
            valid_values = abbreviate_list(list(indices[column]))
            raise UserError(f"{location}: there is no {column} {record[column]!r}. Use {valid_values}.")
        return indices[column][record[column]]

    ratings = []
    for line_number, record in table.read_records():
        location = f"{path}, line {line_number}"
        system_index = get_index("system", record, location) if "system" in columns else 0
        item_index = 0 if level == "system" else get_index(level, record, location)
        ratings.append((system_index, item_index, _parse_score(record["score"], location)))
    return level, ratings


def _index_system_names(systems: Sequence[str]) -> dict[str, int]:
    """Map each system's name to its index, and also its file name, stem and WMT id where these are unambiguous."""
    alias_indices = defaultdict(set)
    for index, name in enumerate(systems):
        for alias in (Path(name).name, Path(name).stem, name.rpartition(":")[2]):
            alias_indices[alias].add(index)
    unique_aliases = {alias: indices.pop() for alias, indices in alias_indices.items() if len(indices) == 1}
    return unique_aliases | {name: index for index, name in enumerate(systems)}
