"""The reader for line-aligned text files, one for each language."""

from collections.abc import Iterator
from pathlib import Path

from fairseq_indic.corpus.readers.base import ReadContext, TextPairBlock, make_empty_file_error
from fairseq_indic.errors import UserError
from fairseq_indic.io.files import read_blocks


class _LineBuffer:
    """Buffers a file's lines, excluding trailing blank lines."""

    def __init__(self, path: Path, context: ReadContext) -> None:
        self.path = path
        self._blocks = read_blocks(path, context.settings.encoding, context.on_progress)
        self.lines: list[str] = []
        self.line_count = self.trailing_blank_count = 0

    def refill(self) -> bool:
        """Read until `lines` is nonempty. Return False at the end of the file."""
        while not self.lines and (block := next(self._blocks, None)) is not None:
            end = len(block)
            while end and not block[end - 1].strip():
                end -= 1
            if end:
                self.lines = [""] * self.trailing_blank_count + block[:end]
                self.line_count += len(self.lines)
                self.trailing_blank_count = 0
            self.trailing_blank_count += len(block) - end
        return bool(self.lines)

    def pop_lines(self, count: int) -> list[str]:
        lines, self.lines = self.lines[:count], self.lines[count:]
        return lines


def read_line_files(paths: tuple[Path, ...], context: ReadContext) -> Iterator[TextPairBlock]:
    """Read `paths`: the source file, then optionally the target file. Their line counts must be equal."""
    buffers = [_LineBuffer(path, context) for path in paths]
    line_number = 1
    while all(buffer.refill() for buffer in buffers):
        count = min(len(buffer.lines) for buffer in buffers)
        sources, *targets = (buffer.pop_lines(count) for buffer in buffers)
        yield TextPairBlock(range(line_number, line_number + count), sources, targets[0] if targets else None, {})
        line_number += count

    for buffer in buffers:
        while buffer.refill():
            buffer.lines = []
        if not buffer.line_count:
            raise make_empty_file_error(buffer.path)
    if buffers[0].line_count != buffers[-1].line_count:
        raise _make_line_count_error(*buffers)


def _make_line_count_error(source: _LineBuffer, target: _LineBuffer) -> UserError:
    message = (
        f"{source.path} has {source.line_count:,} lines and {target.path} has {target.line_count:,}. "
        "Each line of one must translate the same line of the other: find the missing or extra lines, "
        "or align the files with `fairseq-indic mine`."
    )
    shorter, longer = (source, target) if source.line_count < target.line_count else (target, source)
    if shorter.line_count + shorter.trailing_blank_count >= longer.line_count:
        message += (
            f" The blank lines that end {shorter.path} are not counted, as they could hide a misalignment. If they "
            f"represent missing translations, delete what follows line {shorter.line_count:,} of {longer.path}."
        )
    return UserError(message)
