"""Locating each sentence and glossary term in a text and in its translation, for review side by side."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from unicodedata import category

from fairseq_indic.text.spans import Span
from fairseq_indic.translation.masking import Piece, Range, VerbatimText
from fairseq_indic.translation.result import SentenceRange, TermRange, Translation

_WORD = re.compile(r"\S+")


def locate_sentences(
    source: str,
    pieces: list[Piece],
    assemble: Callable[[str, list[Piece]], Translation],
    find_terms: Callable[[str], list[Span]],
) -> tuple[SentenceRange, ...]:
    """Return the sentences of a text. Layout between them, such as bullets and lines of numbers, is omitted.

    Args:
        source: The text.
        pieces: Its segments and verbatim text.
        assemble: Returns the translation of a part of `source`, from its pieces. It is called for each part in order.
        find_terms: Returns the glossary terms of a sentence, each with its translation as its text.
    """
    sentences = []
    target_start = 0
    for group, (start, end) in _group_pieces(source, pieces):
        text = source[start:end]
        translation = assemble(text, group)
        terms = [] if translation.origin == "memory" else find_terms(text)
        # A sentence that is only a term, or is in a foreign script, does not reach the engine.
        if type(group[0]) is not VerbatimText or terms or translation.warnings:
            sentences.append(
                SentenceRange(
                    _get_stripped_range(text, start),
                    _get_stripped_range(translation.text, target_start),
                    translation.confidence,
                    translation.warnings,
                    translation.origin,
                    tuple(_locate_terms(terms, start, translation.text, target_start)),
                )
            )
        target_start += len(translation.text)
    return tuple(sentences)


def _group_pieces(source: str, pieces: list[Piece]) -> Iterator[tuple[list[Piece], Range]]:
    """Yield each sentence, line feed, and run of other verbatim pieces, with its range in `source`."""
    groups: list[list[Piece]] = []
    for is_run, members in groupby(pieces, lambda piece: type(piece) is VerbatimText and piece.text != "\n"):
        group = list(members)
        groups += [group] if is_run else [[piece] for piece in group]
    starts = [0]
    for previous, following in pairwise(groups):
        last, start = previous[-1], following[0].start
        # A segment's own start is after its opening punctuation and tags.
        if type(last) is VerbatimText and type(following[0]) is not VerbatimText:
            is_inserted_space = last.text == " " and not source[last.start].isspace()
            start = min(start, last.start + (0 if is_inserted_space else len(last.text)))
        starts.append(start)
    return zip(groups, pairwise([*starts, len(source)]), strict=False)


def _get_stripped_range(text: str, offset: int) -> Range:
    start = offset + len(text) - len(text.lstrip())
    return start, start + len(text.strip())


def _locate_terms(terms: list[Span], source_offset: int, target: str, target_offset: int) -> Iterator[TermRange]:
    """Match each term with the first occurrence of its translation in `target` that no longer term has taken."""
    located = []
    for term in sorted(terms, key=lambda term: -len(term.text)):
        whole_word = re.search(rf"(?<!\S){re.escape(term.text)}(?!\S)", target)
        if (start := whole_word.start() if whole_word else target.find(term.text)) >= 0:
            end = start + len(term.text)
            target = target[:start] + "\0" * len(term.text) + target[end:]
            source_range = source_offset + term.start, source_offset + term.end
            located.append(TermRange(source_range, (target_offset + start, target_offset + end)))
    return iter(sorted(located))


def map_source_ranges(sentences: Sequence[SentenceRange], transliterated: str, original: str) -> list[SentenceRange]:
    """Convert the source ranges of `sentences` from `transliterated` to `original`, which has corresponding words."""
    old_words, new_words = ([match.span() for match in _WORD.finditer(text)] for text in (transliterated, original))
    old_starts = [start for start, _ in old_words]

    def map_offset(offset: int, is_end: bool) -> int:
        index = min(bisect_right(old_starts, offset - is_end), len(new_words)) - 1
        (old_start, old_end), (new_start, new_end) = old_words[index], new_words[index]
        if offset == old_start:
            return new_start
        # Within a word, the boundary is next to punctuation, which transliteration keeps.
        prefix, suffix = transliterated[old_start:offset], transliterated[offset:old_end]
        if not any(map(str.isalpha, suffix)):
            return max(new_end - len(suffix), new_start)
        mark_count = sum(map(_is_punctuation, prefix))
        marks = [position for position in range(new_start, new_end) if _is_punctuation(original[position])]
        if _is_punctuation(prefix[-1]):
            return marks[mark_count - 1] + 1 if mark_count <= len(marks) else new_end
        return marks[mark_count] if mark_count < len(marks) else new_end

    def map_range(old_range: Range) -> Range:
        return map_offset(old_range[0], False), map_offset(old_range[1], True)

    return [
        replace(
            sentence,
            source=map_range(sentence.source),
            terms=tuple(term._replace(source=map_range(term.source)) for term in sentence.terms),
            native_source=transliterated[slice(*sentence.source)],
        )
        for sentence in sentences
    ]


def _is_punctuation(character: str) -> bool:
    return category(character)[0] in "PS"
