"""SRT and WebVTT subtitles. A sentence over several cues is translated whole, and then distributed among them."""

import html
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from fairseq_indic.documents.base import RIGHT_TO_LEFT_MARK, DocumentContext, TextDocument
from fairseq_indic.documents.passages import Passage
from fairseq_indic.documents.segments import Kind, Markup, Part, ends_sentence
from fairseq_indic.text.markup import decode_entities

_TIME = r"(?:(\d{1,4}):)?(\d{1,2}):(\d{1,2})(?:[.,:](\d{1,3}))?"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(?:\s.*)?")
_INDEX = re.compile(r"[\s\ufeff]*\d+\s*")
_TAG = re.compile(r"(</?[A-Za-z][^<>]*>|<\d[\d:.]+>|\{\\[^{}]*\})")
_TAG_NAME = re.compile(r"</?([A-Za-z]+)")
_CUE_PREFIX = re.compile(r"(?:\{\\(?:an?\d|pos)[^{}]*\})*")
_DASH = re.compile(r"[-–—]\s*")
# A dash, a speaker's name, a sound or a song.
_NEW_TURN = re.compile(r"[-–—♪♫\[(]|>>|[A-Z][A-Z .]{1,20}:")
_MAX_GAP_SECONDS = 2.0  # between the cues of one sentence
_MAX_SENTENCE_WORDS = 50  # for subtitles without punctuation
_MAX_TAG_DISTANCE = 100  # in parts, between the tags that are merged across a break
_WORD_JOINER = "\u2060"


class _Cue(NamedTuple):
    start_seconds: float
    end_seconds: float
    offset: int  # of its text
    lines: list[str]


class SrtDocument(TextDocument):
    """Numbers, times, positions and tags are preserved."""

    def __init__(self, data: bytes, context: DocumentContext) -> None:
        super().__init__(data, context)
        group: list[_Cue] = []
        word_count = 0
        for cue in self._parse_cues():
            if group and (word_count >= _MAX_SENTENCE_WORDS or not _continues_cue(group[-1], cue)):
                self._add_cues(group)
                group, word_count = [], 0
            group.append(cue)
            word_count += sum(len(line.split()) for line in cue.lines)
        self._add_cues(group)

    def decode_text(self, text: str) -> str:
        return text

    def escape_text(self, text: str) -> str:
        """SRT has no escapes, so an invisible character separates whatever would start a tag or a timing line."""
        return re.sub(r"<(?=[A-Za-z/])|\{(?=\\)|--(?=>)", rf"\g<0>{_WORD_JOINER}", text)

    def is_metadata(self, first_line: str) -> bool:
        return False

    def _parse_cues(self) -> Iterator[_Cue]:
        cue = None
        for block in re.finditer(r"(?m)^[^\S\n]*+\S.*(?:\n[^\S\n]*+\S.*)*+", self.text):
            lines, offset, index = block[0].split("\n"), block.start(), 0
            while index < len(lines) and not self.is_metadata(lines[0]):
                has_identifier = "-->" not in lines[index] and "-->" in "".join(lines[index + 1 : index + 2])
                header = lines[index : index + 1 + has_identifier]
                if timing := _TIMING.fullmatch(header[-1]):
                    offset, index = offset + len("\n".join(header)) + 1, index + len(header)
                    times = _parse_time(timing.groups()[:4]), _parse_time(timing.groups()[4:])
                elif cue and "->" not in header[-1] and not _INDEX.fullmatch(header[0]):  # after a blank line in a cue
                    times = cue.end_seconds, cue.end_seconds
                else:
                    line_offset = offset + (len(header[0]) + 1) * (has_identifier or bool(_INDEX.fullmatch(header[0])))
                    raise self.make_error(line_offset, "is not a cue timing such as 00:00:01,000 --> 00:00:03,500.")
                end = next((i for i in range(index, len(lines)) if _TIMING.fullmatch(lines[i])), len(lines))
                end -= index < end < len(lines) and bool(_INDEX.fullmatch(lines[end - 1]))  # no blank line between cues
                cue = _Cue(*times, offset, lines[index:end])
                if cue.lines:
                    yield cue
                offset, index = offset + sum(len(line) + 1 for line in cue.lines), end

    def _add_cues(self, cues: list[_Cue]) -> None:
        """Add cues that share a sentence as one passage."""
        parts: list[Part] = []
        prefixes = [_CUE_PREFIX.match(cue.lines[0])[0] for cue in cues]  # type: ignore[index]
        for cue, prefix in zip(cues, prefixes, strict=True):
            for index, line in enumerate(cue.lines):
                line_parts = self._parse_line((line if index else line[len(prefix) :]).strip())
                if index and not _continues_line(cue.lines[index - 1], line):
                    parts.append(Markup(Kind.BOUNDARY, "\n"))
                elif index or cue is not cues[0]:
                    _merge_tags(parts, line_parts)
                    parts.append(Markup(Kind.SOFT_BREAK, "\n" if index else None))
                parts += line_parts
        passage = self.add_passage(parts)
        texts: dict[int, str] = {}

        def get_text(index: int) -> str | None:
            if index == 0:  # edits are applied in order
                texts.update(self._format_cues(passage))
            return texts.get(index)

        for index, (cue, prefix) in enumerate(zip(cues, prefixes, strict=True)):
            end = cue.offset + len("\n".join(cue.lines))
            self.add_edit(cue.offset + len(prefix), end, partial(get_text, index))

    def _parse_line(self, line: str) -> list[Part]:
        parts: list[Part] = []
        has_text = False
        for index, chunk in enumerate(_TAG.split(line)):
            if index % 2 == 0:
                if not has_text and (dash := _DASH.match(chunk)):
                    parts.append(Markup(Kind.BOUNDARY, dash[0]))
                    chunk = chunk[dash.end() :]
                parts += [self.decode_text(chunk)] if chunk else []
                has_text |= bool(chunk)
            elif name := _TAG_NAME.match(chunk):
                parts.append(Markup(Kind.CLOSING if chunk[1] == "/" else Kind.OPENING, chunk, name[1].lower()))
            else:
                parts.append(Markup(Kind.ANCHOR, chunk))
        return parts

    def _format_cues(self, passage: Passage) -> dict[int, str]:
        """Return the text of each cue. Elements that span cues are closed in one, and opened again in the next."""
        if not passage.is_changed:
            return {}
        cues: list[list[str]] = [[]]
        open_tags: list[Markup] = []
        for part in passage.get_target():
            if isinstance(part, str):
                cues[-1].append(self.escape_text(part).replace("\n", " "))
            elif part.value is None:
                cues[-1] += [f"</{tag.name}>" for tag in reversed(open_tags) if tag.name != "v"]
                cues.append([tag.value for tag in open_tags])
            else:
                cues[-1].append(part.value)
                if part.kind is Kind.OPENING:
                    open_tags.append(part)
                elif part.kind is Kind.CLOSING and open_tags:
                    open_tags.pop()
        texts: dict[int, str] = {}
        mark = RIGHT_TO_LEFT_MARK * self.context.is_right_to_left
        for index, chunks in enumerate(cues):
            text = "\n".join(mark + line for line in "".join(chunks).split("\n") if line.strip())
            # With fewer words than cues, the previous text stays on the screen.
            texts[index] = text if _TAG.sub("", text).strip(f"\n{mark}") else texts.get(index - 1, text)
        return texts


class WebVttDocument(SrtDocument):
    """The header, notes, styles, regions and cue settings are preserved."""

    def __init__(self, data: bytes, context: DocumentContext) -> None:
        super().__init__(data, context)
        if not self.text.lstrip().startswith("WEBVTT"):
            raise self.make_error(0, "is not the signature WEBVTT. Add it, or use --format srt.")
        if language := re.match(r"WEBVTT.*\n(?:.+\n)*?Language: *(\S+)", self.text):
            self.add_edit(*language.span(1), lambda: context.target_language)

    def decode_text(self, text: str) -> str:
        return decode_entities(text)

    def escape_text(self, text: str) -> str:
        return html.escape(text, quote=False)

    def is_metadata(self, first_line: str) -> bool:
        return bool(re.match(r"(?:WEBVTT|NOTE|STYLE|REGION)(?!\S)", first_line))


def _parse_time(fields: tuple[str | None, ...]) -> float:
    hours, minutes, seconds, fraction = (field or "0" for field in fields)
    return 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")


def _continues_line(line: str, next_line: str) -> bool:
    text, next_text = _TAG.sub("", line).strip(), _TAG.sub("", next_line).strip()
    if not text or not next_text or _NEW_TURN.match(next_text) or text[-1] in "♪♫])":
        return False
    voice = re.search(r"<v[ .][^<>]*>", next_line)
    if voice and voice[0] not in line:
        return False
    return not ends_sentence(text) or (text.endswith(("...", "…")) and next_text.lstrip(".…")[:1].islower())


def _continues_cue(cue: _Cue, next_cue: _Cue) -> bool:
    gap = next_cue.start_seconds - cue.end_seconds
    if not -_MAX_GAP_SECONDS <= gap <= _MAX_GAP_SECONDS or not _continues_line(cue.lines[-1], next_cue.lines[0]):
        return False
    # A title, or a sentence without its full stop, unless the next word is always capitalized or follows "the" or "to".
    words, next_word = _TAG.sub("", cue.lines[-1]).split(), _TAG.sub("", next_cue.lines[0]).split()[0]
    is_capitalized = next_word[0].isupper() and next_word[1:].islower() and not next_word.startswith(("I'", "I’"))
    return not is_capitalized or words[-1].endswith(",") or (words[-1].islower() and len(words[-1]) <= 4)


def _merge_tags(before: list[Part], after: list[Part]) -> None:
    """Remove the tags that close at the end of `before` and open again at the start of `after`."""
    while after and isinstance(opening := after[0], Markup) and opening.kind is Kind.OPENING:
        tags = [part for part in before[-_MAX_TAG_DISTANCE:] if isinstance(part, Markup) and part.name == opening.name]
        if tags and tags[-1].kind is Kind.OPENING and tags[-1].value == opening.value:  # as <v> is, unclosed
            del after[0]
        elif len(tags) > 1 and tags[-1] is before[-1] and tags[-2].value == opening.value:
            del before[-1], after[0]
        else:
            break
