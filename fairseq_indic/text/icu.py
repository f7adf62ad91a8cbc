"""ICU MessageFormat: the syntax of plural and select arguments, whose branches are translatable text."""

import re
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from fairseq_indic.text.spans import Span

_HEADER = re.compile(r"\{\s*+[\w.$]++\s*+,\s*+(plural|selectordinal|select)\s*+,(?:\s*+offset\s*+:\s*+\d++)?")
_SELECTOR = re.compile(r"\s*+=?[\w.-]++\s*+\{")
_CLOSING = re.compile(r"\s*+\}")
_BRACE = re.compile(r"'[{}]+'|[{}]")  # a brace in apostrophes is literal
_MAX_HOISTED_LENGTH = 1000  # characters; each branch gets a copy of the surrounding text


class _Argument(NamedTuple):
    start: int
    end: int
    is_plural: bool
    branches: list[tuple[int, int]]  # the range of each one's message


def find_icu_spans(text: str) -> list[Span]:
    """Return the syntax of the arguments in `text` as spans of kind "tag", and each `#` of a plural as a "variable"."""
    arguments = _parse_arguments(text)
    spans = []
    for argument in arguments:
        edges = [argument.start, *(edge for branch in argument.branches for edge in branch), argument.end]
        spans += [Span(start, end, "tag", text[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    if plurals := [argument for argument in arguments if argument.is_plural]:
        starts, max_ends = [plural.start for plural in plurals], list(accumulate((p.end for p in plurals), max))
        for match in re.finditer("(?<!&)#", text):
            if (count := bisect_right(starts, match.start())) and match.start() < max_ends[count - 1]:
                spans.append(Span(*match.span(), "variable", "#"))
    return sorted(spans)


def hoist_icu_arguments(line: str) -> list[int]:
    """Move the text around an argument into each branch, so that every branch is a whole sentence.

    "Play {n, plural, one {# song} other {# songs}}" becomes "{n, plural, one {Play # song} other {Play # songs}}",
    which formats identically. A line with several top-level arguments is unchanged.

    Returns:
        The offset in `line` of each character of the result.
    """
    offsets = list(range(len(line)))
    arguments = _parse_arguments(line) if len(line) <= _MAX_HOISTED_LENGTH and "\t" not in line else []
    if not arguments or arguments[-1].start >= arguments[0].end:
        return offsets
    argument, start, end = arguments[0], len(line) - len(line.lstrip()), len(line.rstrip())
    prefix, suffix = offsets[start : argument.start], offsets[argument.end : end]
    outer_text = line[: argument.start] + line[argument.end :]
    # A `#` would change its meaning inside a plural, and other braces belong to an enclosing syntax such as JSON.
    if "#" in outer_text or re.search("[{}]", re.sub(r"\{[^{}]*\}", "", outer_text)) or '":' in outer_text:
        return offsets
    result, position = offsets[:start], argument.start
    for branch_start, branch_end in argument.branches:
        message = prefix + offsets[branch_start:branch_end] + suffix
        hoisted = hoist_icu_arguments("".join(line[offset] for offset in message))
        result += offsets[position:branch_start] + [message[index] for index in hoisted]
        position = branch_end
    return result + offsets[position : argument.end] + offsets[end:]


def has_icu_argument(text: str) -> bool:
    """Return whether `text` has the start of a plural or select argument."""
    return "{" in text and _HEADER.search(text) is not None


def _parse_arguments(text: str) -> list[_Argument]:
    """Return the well-formed arguments of `text`, nested ones included, in order of their starts."""
    closing_offsets, stack = {}, []
    for brace in _BRACE.finditer(text):
        if brace[0] == "{":
            stack.append(brace.end())
        elif brace[0] == "}" and stack:
            closing_offsets[stack.pop()] = brace.start()
    arguments = []
    for header in _HEADER.finditer(text):
        branches, position = [], header.end()
        while (selector := _SELECTOR.match(text, position)) and selector.end() in closing_offsets:
            branches.append((selector.end(), closing_offsets[selector.end()]))
            position = branches[-1][1] + 1
        if branches and (closing := _CLOSING.match(text, position)):
            arguments.append(_Argument(header.start(), closing.end(), header[1] != "select", branches))
    return arguments
