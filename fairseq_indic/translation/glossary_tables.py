"""Finding the terms of one direction in a glossary's tables: headers, titles, and columns in any order."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, Self

from fairseq_indic.corpus.readers.base import (
    ColumnsError,
    ReadContext,
    find_columns,
    is_in_script,
    parse_language_label,
)
from fairseq_indic.corpus.readers.tables import check_letters_not_replaced, is_sheet_for_other_language, log_title_rows
from fairseq_indic.errors import UserError
from fairseq_indic.io.tables import MAX_TITLE_ROWS, Row, Table, fold_labels, read_tables
from fairseq_indic.languages import LANGUAGES, LANGUAGES_BY_NAME, Language
from fairseq_indic.text.scripts import find_dominant_script
from fairseq_indic.translation.bilingual import find_side_order

logger = logging.getLogger(__name__)

_LABEL_WORDS = {"term", "terms", "word", "words", "headword", "phrase", "source", "original"}
_LABEL_WORDS |= {"target", "translation", "meaning", "equivalent"}
_PART_OF_SPEECH_LABELS = {"part of speech", "part-of-speech", "pos", "word class", "grammar"}
_VERB_TAG = re.compile(r"(?i)\b(?:v|vb|vt|vi|verb)\b|क्रिया")
_WORD_SEPARATOR = re.compile(r"[\s()\[\]/:_-]+")
_MIN_DISTINCT_FRACTION = 0.7  # of the fullest column, for a column of terms; parts of speech and notes have fewer


class Term(NamedTuple):
    text: str
    translation: str
    location: str = "The glossary"
    can_be_verb: bool = True
    is_reversed: bool = False  # whether its column is to the right of the translation's


@dataclass(frozen=True)
class GlossaryFile:
    """The rows of a glossary, with white space collapsed in each cell."""

    name: str
    tables: list[tuple[Table, list[Row]]]

    @classmethod
    def read(cls, path: Path, encoding: str) -> Self:
        tables = []
        for table in read_tables(path, encoding, "\t;,|", is_header=_resembles_header):
            check_letters_not_replaced(table)
            rows = [(number, [" ".join(cell.split()) for cell in cells]) for number, cells in table.read_rows()]
            if table.is_hidden:
                logger.warning("%s, is skipped: it is hidden.", table.name)
            elif rows:
                tables.append((table, rows))
        if not tables:
            raise _make_no_terms_error(str(path))
        return cls(str(path), tables)

    def __str__(self) -> str:
        return self.name

    def names_languages(self, context: ReadContext) -> bool:
        """Return whether a header, with its sheet's name, has each language of `context` other than English."""
        return any(
            set(context.direction) - {"en"} <= set(map(_find_language_code, [table.sheet_name, *header]))
            for table, rows in self.tables
            for header in [_split_header(table, rows, context)[0]]
        )

    def extract_terms(self, context: ReadContext) -> list[Term]:
        """Return the terms of every table that has the direction of `context`, or raise ColumnsError."""
        terms: list[Term] = []
        errors = []
        for table, rows in self.tables:
            try:
                terms += _extract_table_terms(table, rows, context, len(self.tables) > 1)
            except ColumnsError as error:
                errors.append((table, error))
        if not terms:
            raise errors[0][1] if errors else _make_no_terms_error(self.name)
        for table, _ in errors:
            logger.warning("%s, is skipped: it has no %s-%s terms.", table.name, *context.direction)
        return terms


def _make_no_terms_error(name: str) -> UserError:
    return ColumnsError(f"{name} has no terms. Write a term and its translation in each row.")


def _find_language_code(label: str) -> str | None:
    """Return the language in a label such as `hi-IN` or `Approved Hindi name`."""
    words = _WORD_SEPARATOR.split(label.lower())
    names = words[:1] if all(len(word) <= 4 for word in words[1:]) else []
    names += [word for word in words if len(word) > 3]
    return next((LANGUAGES_BY_NAME[name].code for name in names if name in LANGUAGES_BY_NAME), None)


def _resembles_header(cells: list[str]) -> bool:
    """True for "English name, Hindi name" and "Word, Meaning". "Hindi, हिन्दी" and "source, स्रोत" are terms."""
    meanings = set()
    for cell in cells:
        if len(cell) < 40:
            label_words = _LABEL_WORDS.intersection(_WORD_SEPARATOR.split(cell.lower()))
            meanings.add(meaning := _find_language_code(cell) or min(label_words, default=None))
            if not meaning and not cell.isascii() and find_dominant_script(cell) not in ("Latn", None):
                return False
    return len(meanings - {None}) > 1


def _split_header(table: Table, rows: list[Row], context: ReadContext) -> tuple[list[str], list[Row], list[Row]]:
    """Return the labels (none without a header), the title rows, and the rows of terms."""
    for index, (_, cells) in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        if find_columns(cells, context, table.path) or _resembles_header(cells):
            titles = list(takewhile(lambda row: not _is_bilingual(row[1]), rows[:index]))
            return cells, titles, rows[len(titles) : index] + rows[index + 1 :]
    titles = list(takewhile(lambda row: _is_title(row[1]), rows[:MAX_TITLE_ROWS]))
    body = rows[len(titles) :]
    if not body:
        return [], [], rows
    if all(sum(map(bool, cells)) <= 2 for _, cells in body) and table.delimiter == "\t" and not table.sheet_name:
        body = [
            (number, list(filter(None, cells)) + [""] * (len(cells) > 1)) for number, cells in body
        ]  # aligned by tabs
    return [], titles, body


def _is_bilingual(cells: list[str]) -> bool:
    return len(set(map(find_dominant_script, cells)) - {None}) > 1


def _is_title(cells: list[str]) -> bool:
    return sum(find_dominant_script(cell) is not None for cell in cells) < 2 and not any(
        find_dominant_script(cell) not in ("Latn", None) for cell in cells[1:]
    )


def _extract_table_terms(table: Table, rows: list[Row], context: ReadContext, has_siblings: bool) -> list[Term]:
    labels, titles, body = _split_header(table, rows, context)
    width = max(len(cells) for _, cells in rows)
    columns = [[cells[index] if index < len(cells) else "" for _, cells in body] for index in range(width + 1)]
    source, target = _choose_columns(table, labels, columns, context, has_siblings)
    log_title_rows(table, titles)
    return list(_parse_rows(table, body, labels, (source, target), context))


def _choose_columns(
    table: Table, labels: list[str], columns: list[list[str]], context: ReadContext, has_siblings: bool
) -> tuple[int, int]:
    """Choose by the header if possible, and let the scripts correct the order."""
    codes = [parse_language_label(label, context) or _find_language_code(label) for label in labels]
    is_labelled = set(context.direction) <= set(codes)
    pair = find_columns(labels, context, table.path)
    if pair is None:
        pair = _infer_columns(table, codes + [None] * (len(columns) - len(codes)), columns, context)
    if pair and pair[1] is not None and (is_labelled or not is_sheet_for_other_language(table, context)):
        indices = pair[0], pair[1]
        sides = [columns[index] for index in indices]
        if order := find_side_order(sides, context):
            return indices[order[0]], indices[order[1]]
        # Names that stay in Latin letters suit any direction. So do the instructions on another sheet.
        if is_labelled or (all(map(is_latin_text, sides)) and (labels or not has_siblings)):
            return indices
    raise ColumnsError(
        f"{table.name} has no columns for {context.source.name} and {context.target.name}. Write a term and its "
        "translation in each row, separated by a tab or a comma, under a header that names their languages."
    )


def is_latin_text(cells: list[str]) -> bool:
    return is_in_script(LANGUAGES["en"], cells)


def _infer_columns(
    table: Table, codes: list[str | None], columns: list[list[str]], context: ReadContext
) -> tuple[int, int] | None:
    """Choose among the columns that have many distinct texts, and whose label (`codes`) is no other language."""
    usable = [index for index, cells in enumerate(columns) if any(cells) and codes[index] in (None, *context.direction)]
    if len(usable) == 2 and not any(codes):
        return usable[0], usable[1]

    def find_candidates(language: Language) -> list[int]:
        candidates = [index for index in usable if codes[index] == language.code]
        candidates = candidates or [index for index in usable if not codes[index]]
        counts = {
            index: len({cell for cell in columns[index] if cell and not cell[-1].isdigit()})  # not identifiers
            for index in candidates
            if is_in_script(language, columns[index][:200])
        }
        return [index for index, count in counts.items() if count >= _MIN_DISTINCT_FRACTION * max(counts.values())]

    sources, targets = map(find_candidates, context.languages)
    targets = [index for index in targets if index not in sources[:1]]
    for language, candidates in zip(context.languages, (sources, targets), strict=True):
        if sources and targets and len(candidates) > 1 and language.code != "en":  # more English columns are notes
            raise UserError(
                f"{table.name} has several columns that could be {language.name}. Add a header that names one so."
            )
    return (sources[0], targets[0]) if sources and targets else None


def _parse_rows(
    table: Table, rows: list[Row], labels: list[str], columns: tuple[int, int], context: ReadContext
) -> Iterator[Term]:
    source, target = columns
    folded_labels = fold_labels(labels)
    tag_index = next((index for index, label in enumerate(folded_labels) if label in _PART_OF_SPEECH_LABELS), None)
    column_count = len(labels) or min(len(cells) for _, cells in rows if len(cells) > 1)
    incomplete_locations = []
    for number, cells in rows:
        location = table.format_location(number)
        if _resembles_header(cells):  # of a concatenated file, whose columns may be in another order
            if (pair := find_columns(cells, context, table.path)) and pair[1] is not None and cells != labels:
                source, target = pair[0], pair[1]
            continue
        has_stray_delimiter = table.delimiter != "\t" and any(cells[column_count:])
        if (has_stray_delimiter and not _is_bilingual(cells[:column_count])) or (len(cells) == 1 and not labels):
            raise UserError(
                f"{location}: expected a term, {table.delimiter!r} and its translation, but found {cells[:5]}. "
                "Put quotation marks around a cell that contains the delimiter."
            )
        term, translation, tag = (
            cells[i] if i is not None and i < len(cells) else "" for i in (source, target, tag_index)
        )
        if term and translation:
            yield Term(term, translation, location, not tag or bool(_VERB_TAG.search(tag)), source > target)
        elif term or translation:
            incomplete_locations.append(location)
    if incomplete_locations:
        logger.warning(
            "Glossary rows without both a term and a translation are skipped: %d, from %s.",
            len(incomplete_locations),
            incomplete_locations[0],
        )
