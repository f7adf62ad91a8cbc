"""Plain text: one text on each line, or hard-wrapped paragraphs."""

import re
import textwrap
import unicodedata
from functools import partial

from fairseq_indic.documents.base import RIGHT_TO_LEFT_MARK, DocumentContext, TextDocument
from fairseq_indic.documents.passages import Passage

_LINE = re.compile(r"[^\n]+")
_BLOCK = re.compile(r"(?m)^[^\S\n]*+\S.*(?:\n[^\S\n]*+\S.*)*+")
_PREFIX = re.compile(r"(?P<quote>(?:\s*>)*)\s*(?P<bullet>(?:[-*+•]|\(?(?:\d{1,2}|[a-z])[.)])\s+)?")
_UNWRAPPED_LINE = re.compile(r"\S {3,}\S|\S\t|^\W*$")  # a table row or a rule
_MIN_WRAP_WIDTH = 30  # shorter lines are an address, a list or a signature
_MIN_FILL = 0.6  # of the width, for a line that continues although the next word would fit
_MAX_WRAP_WIDTH = 160
_SENTENCE_END = re.compile(r"[.!?:।॥۔؟]\W*$")


def is_hard_wrapped(lines: list[str]) -> bool:
    """Return whether many of the nonblank `lines` end in mid-sentence, close to one right margin."""
    if len(lines) < 5:
        return False
    width = sorted(map(len, lines))[len(lines) * 49 // 50]
    is_ended = [bool(_SENTENCE_END.search(line[-5:])) for line in lines]
    is_broken = [not ended for line, ended in zip(lines, is_ended, strict=True) if len(line) >= 0.8 * width]
    is_prose = sum(is_ended) >= len(lines) / 20  # unlike a list of phrases
    return width <= _MAX_WRAP_WIDTH and is_prose and sum(is_broken) >= max(len(lines) / 5, len(is_broken) / 2)


class LinesDocument(TextDocument):
    """Each line is translated separately."""

    def __init__(self, data: bytes, context: DocumentContext) -> None:
        super().__init__(data, context)
        for line in _LINE.finditer(self.text):
            self.add_edit(*line.span(), self.add_passage([line[0]]).get_target_text)


class ParagraphsDocument(TextDocument):
    """The lines of a paragraph are joined, and its translation is wrapped to the same width and indentation."""

    def __init__(self, data: bytes, context: DocumentContext) -> None:
        super().__init__(data, context)
        for block in _BLOCK.finditer(self.text):
            lines = block[0].split("\n")
            width = max(len(line.rstrip()) for line in lines)
            start, first = block.start(), 0
            for index, line in enumerate(lines, 1):
                if index == len(lines) or not _is_wrapped(line, lines[index], width):
                    start = self._add_paragraph(start, lines[first:index], width) + 1
                    first = index

    def _add_paragraph(self, start: int, lines: list[str], width: int) -> int:
        """Add the paragraph of `lines` at the offset `start`, and return its end."""
        prefixes = [_match_prefix(line)[0] for line in lines]
        text = " ".join(line[len(prefix) :].strip() for line, prefix in zip(lines, prefixes, strict=True))
        end = start + len("\n".join(lines))
        self.add_edit(start, end, partial(self._format_paragraph, self.add_passage([text]), prefixes, width))
        return end

    def _format_paragraph(self, passage: Passage, prefixes: list[str], width: int) -> str | None:
        if not passage.is_changed:
            return None
        lines = [text := passage.get_target_text()]
        if len(prefixes) > 1:
            # Nonspacing marks have no width, so the limit in characters is higher.
            scale = len(text) / max(sum(unicodedata.category(character) != "Mn" for character in text), 1)
            limit = max(round((width - len(prefixes[1])) * scale), 1)
            lines = textwrap.wrap(text, limit, break_long_words=False, break_on_hyphens=False)
        mark = RIGHT_TO_LEFT_MARK * self.context.is_right_to_left
        return "\n".join(mark + prefixes[bool(index)] + line for index, line in enumerate(lines))


def _match_prefix(line: str) -> re.Match[str]:
    return _PREFIX.match(line)  # type: ignore[return-value]


def _is_wrapped(line: str, next_line: str, width: int) -> bool:
    """Return whether `next_line` continues the paragraph of `line`, in a block whose longest line has `width`."""
    prefix, next_prefix = _match_prefix(line), _match_prefix(next_line)
    text, next_text = line[prefix.end() :].rstrip(), next_line[next_prefix.end() :]
    if next_prefix["bullet"] or prefix["quote"] != next_prefix["quote"]:
        return False
    if _UNWRAPPED_LINE.search(text) or _UNWRAPPED_LINE.search(next_text):
        return False
    if next_text[0].islower() and len(text.split()) >= 3:
        return True
    length = len(line.rstrip())
    is_full = length + 1 + len(next_text.split()[0]) > width
    return width >= _MIN_WRAP_WIDTH and (is_full or (length >= _MIN_FILL * width and text[-1] not in ".!?:।۔"))
