"""Writing translations as plain lines, tab-separated columns or JSON Lines."""

import json
import logging
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairseq_indic.io.atomic import open_output
from fairseq_indic.io.progress import track_progress
from fairseq_indic.translation.result import WARNING_CODES, Translation
from fairseq_indic.translation.translator import Translator

if TYPE_CHECKING:
    from fairseq_indic.translation.memory import NearMatch

logger = logging.getLogger(__name__)

# JSON allows these unescaped, but `str.splitlines` and some other parsers split lines at them.
_LINE_BREAK_ESCAPES = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


class DoubtCounter:
    """Counts the translations that have warnings, for the closing line of `translate`."""

    def __init__(self) -> None:
        self.total_count = self.doubtful_count = 0
        self._warning_counts: Counter[str] = Counter()

    def add(self, translation: Translation) -> None:
        """Count one translation."""
        self.total_count += 1
        if translation.warnings:
            self.doubtful_count += 1
            self._warning_counts.update(translation.warnings)

    def log_summary(self, how_to_list: str, unit: str = "line") -> None:
        """Log one line with the counts, each `unit` being a translation, and `how_to_list` if any is doubtful."""
        counts = f"Doubtful: {self.doubtful_count:,} of {self.total_count:,} {unit}{'s' * (self.total_count != 1)}"
        if self.doubtful_count:
            codes = [f"{count:,} {code}" for code in WARNING_CODES if (count := self._warning_counts[code])]
            logger.info("%s (%s). %s", counts, ", ".join(codes), how_to_list)
        elif self.total_count:
            logger.info("%s.", counts)


def write_translations(
    translator: Translator,
    blocks: Iterable[Sequence[str]],
    path: Path | None,
    jsonl: bool = False,
    total_lines: int = 0,
    check_language: bool = True,
    on_line: Callable[[str, Translation], None] | None = None,
    **options: Any,
) -> None:
    """Translate a stream of lines, and write each window of results as soon as it is ready.

    Args:
        translator: The model.
        blocks: Lists of source lines.
        path: The output file, or None for standard output.
        jsonl: Whether to write JSON Lines instead of columns.
        total_lines: The total for the progress bar; 0 shows none.
        check_language: Whether to raise UserError if the first block is not in the source language.
        on_line: Receives each source line and its best translation.
        **options: Fields of `TranslationOptions`.
    """
    pending_sources: deque[str] = deque()

    def record_sources() -> Iterator[Sequence[str]]:
        for index, block in enumerate(blocks):
            if check_language and index == 0:
                translator.check_source_language(block, **options)
            pending_sources.extend(block)
            yield block

    windows = translator.stream(record_sources(), **options | {"scores": jsonl or options.get("scores", False)})
    is_nbest, line_number, doubts = options.get("n_best", 1) > 1, 0, DoubtCounter()
    progress = track_progress("Translating", total_lines) if total_lines else nullcontext(lambda line_count: None)
    with open_output(path) if path else nullcontext(sys.stdout.buffer) as output, progress as advance:
        for window in windows:
            rows, sources = [], [pending_sources.popleft() for _ in window]
            near_matches = _find_near_matches(translator, sources, options) if jsonl else repeat(None)
            for source, translations, matches in zip(sources, window, near_matches, strict=False):
                line_number += 1
                doubts.add(translations[0])
                if on_line:
                    on_line(source, translations[0])
                if jsonl:
                    rows.append(_format_json(line_number, source, translations, is_nbest, matches))
                else:
                    rows += [_format_columns(line_number, translation, is_nbest) for translation in translations]
            output.write("\n".join([*rows, ""]).encode(errors="replace"))
            output.flush()
            advance(len(window))
    if not jsonl:
        doubts.log_summary("Add --jsonl to list the warnings of each line.")


def _find_near_matches(
    translator: Translator, sources: list[str], options: dict[str, Any]
) -> "Iterable[list[NearMatch] | None]":
    if not (memory := options.get("memory")):
        return repeat(None)
    view = translator.between(options.get("source_language"), options.get("target_language"))
    return memory.find_near_matches(sources, view.source_language, view.target_language)


def _format_columns(line_number: int, translation: Translation, is_nbest: bool) -> str:
    """The text is the last column, because it may contain tabs."""
    cells = [str(line_number)] if is_nbest else []
    if translation.score is not None:
        cells.append(f"{translation.score:.4f}")
    if translation.alignment is not None:
        cells.append(" ".join(f"{source}-{target}" for source, target in translation.alignment))
    return "\t".join([*cells, translation.text])


def _format_json(
    line_number: int,
    source: str,
    translations: list[Translation],
    is_nbest: bool,
    near_matches: "list[NearMatch] | None",
) -> str:
    record = {"line": line_number, "source": source, **_build_json_fields(translations[0])}
    if near_matches is not None:
        record["near_matches"] = [match._asdict() for match in near_matches]
    if is_nbest:
        record["n_best"] = list(map(_build_json_fields, translations))
    return json.dumps(record, ensure_ascii=False).translate(_LINE_BREAK_ESCAPES)


def _build_json_fields(translation: Translation) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "translation": translation.text,
        "score": translation.score,
        "alignment": translation.alignment,
    }
    fields = {name: value for name, value in fields.items() if value is not None}
    confidence = round(translation.confidence, 4)
    return fields | {"confidence": confidence, "origin": translation.origin, "warnings": translation.warnings}
