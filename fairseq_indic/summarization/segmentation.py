"""Segmenting a document into paragraphs and sentences, and selecting the candidate sentences for a summary."""

__lazy_modules__ = ["fairseq_indic.text.spans"]  # compiling its patterns is slow

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fairseq_indic.languages import UNDETERMINED
from fairseq_indic.text.sentences import (
    CLOSING_PUNCTUATION,
    DANDA_LOOKALIKES,
    FOOTNOTE_PATTERN,
    TERMINATORS,
    find_split_index,
    split_sentences,
)
from fairseq_indic.text.spans import find_spans
from fairseq_indic.text.terms import extract_words, is_stop_word, stem_word
from fairseq_indic.text.word_cache import WordCache

_SENTENCE_END_PATTERN = re.compile(
    rf"[{TERMINATORS}{DANDA_LOOKALIKES}。][\s{re.escape(CLOSING_PUNCTUATION)}]{{0,4}}{FOOTNOTE_PATTERN}*$"
)
_BULLET_PATTERN = re.compile("[-*•‣◦] ")
_LIST_ITEM_PATTERN = re.compile(r"([-*•‣◦#]+|\d{1,2}[.)]) ")
_TERMINAL_CONTROL_PATTERN = re.compile(r"\x1b\[[\d;]{0,40}m|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ufeff]")
_ADDRESS_HINT_PATTERN = re.compile(r"://|www\.|\w@\w")
_WRAP_WIDTHS = range(30, 301)  # in characters: where editors, mail clients and printed pages wrap lines
_MIN_LINE_FILL = 0.75  # fraction of the wrap width; proportional fonts give lines of unequal length

FIRST, MIDDLE, LAST = 1, 2, 3  # values of `Sentence.paragraph_position`
_MAX_HEADING_WORDS = 12
_MAX_SENTENCE_WORDS = 150  # a longer one is a table, a list or unpunctuated text
_MAX_PASSAGE_WORDS = 50  # in each part of such a sentence
_MIN_BULLET_WORDS = 4  # a shorter list item is a menu entry


@dataclass(frozen=True)
class Sentence:
    text: str
    index: int  # among all the document's sentences
    paragraph_position: int
    words: list[str]  # excluding URLs and email addresses
    terms: list[str]  # one per word; empty for a stop word


def split_paragraphs(text: str) -> list[list[str]]:
    """Return the sentences of each paragraph of `text`.

    A blank line ends a paragraph. So does a line break, except between lines of one sentence each.
    """
    paragraphs: list[list[str]] = []
    follows_single_sentence = False
    lines = [" ".join(line.split()) for line in _TERMINAL_CONTROL_PATTERN.sub("", text).splitlines()]
    for line in _unwrap_lines(lines):
        sentences = split_sentences(line)
        if follows_single_sentence and len(sentences) == 1:
            paragraphs[-1] += sentences
        elif sentences:
            paragraphs.append(sentences)
        follows_single_sentence = len(sentences) == 1
    return paragraphs


def _has_terminator(text: str) -> bool:
    """Return whether `text` ends in sentence-final punctuation, unlike a heading or a menu entry."""
    return bool(_SENTENCE_END_PATTERN.search(text[-80:]))


def _unwrap_lines(lines: list[str]) -> Iterator[str]:
    """Join hard-wrapped lines. Text counts as wrapped if most of its unterminated lines reach a common width."""
    lengths = sorted(len(line) for line in lines if line)
    wrap_width = lengths[len(lengths) * 9 // 10] if lengths else 0
    inner_indices = [index for index in range(len(lines) - 1) if lines[index] and lines[index + 1]]
    wrapped_indices = {
        index
        for index in inner_indices
        if len(lines[index]) + 1 + len(lines[index + 1].partition(" ")[0]) > _MIN_LINE_FILL * wrap_width
        and not _LIST_ITEM_PATTERN.match(lines[index + 1])
    }
    reaches_width = [index in wrapped_indices for index in inner_indices if not _has_terminator(lines[index])]
    full_count = sum(reaches_width)
    is_wrapped = 2 * full_count > len(reaches_width) and 3 * full_count >= len(inner_indices)
    # With no terminator at all, each line is a sentence.
    if not (is_wrapped and wrap_width in _WRAP_WIDTHS and any(map(_has_terminator, lines))):
        wrapped_indices.clear()
    start = 0
    for index in range(len(lines)):
        if index not in wrapped_indices:
            yield " ".join(lines[start : index + 1])
            start = index + 1


def select_candidate_sentences(paragraphs: Sequence[Sequence[str]], language: str) -> list[Sentence]:
    """Return the distinct sentences of `paragraphs`, with their terms in `language`.

    Headings, menu entries and other fragments are removed, unless they contain over 80% of the words.
    """
    stop_word_languages = {language, "en"} - {UNDETERMINED}  # documents in any language quote English
    term_cache = WordCache(
        lambda word: "" if any(is_stop_word(word, code) for code in stop_word_languages) else stem_word(word, language)
    )

    def build_sentence(text: str, index: int, paragraph_position: int) -> Sentence:
        words = extract_words(_remove_addresses(text))
        return Sentence(text, index, paragraph_position, words, list(map(term_cache.__getitem__, words)))

    sentences_by_text: dict[str, Sentence] = {}
    index = 0
    for paragraph in paragraphs:
        for offset, text in enumerate(paragraph):
            if text not in sentences_by_text:
                position = FIRST if offset == 0 else LAST if offset == len(paragraph) - 1 else MIDDLE
                sentences_by_text[text] = build_sentence(text, index, position)
            index += 1
    sentences = list(sentences_by_text.values())
    candidates = list(filter(_is_body_text, sentences))
    if 5 * _count_words(candidates) < _count_words(sentences):
        candidates = [
            build_sentence(text, sentence.index, sentence.paragraph_position)
            for sentence in sentences
            for text in _split_long_sentence(sentence)
        ]
    return [sentence for sentence in candidates if sentence.words]


def _remove_addresses(text: str) -> str:
    if not _ADDRESS_HINT_PATTERN.search(text):
        return text
    addresses = [span for span in find_spans(text) if span.kind == "address"]
    gaps = zip([0, *(span.end for span in addresses)], [*(span.start for span in addresses), None], strict=True)
    return " ".join(text[start:end] for start, end in gaps)


def _is_body_text(sentence: Sentence) -> bool:
    min_unterminated_words = _MIN_BULLET_WORDS if _BULLET_PATTERN.match(sentence.text) else _MAX_HEADING_WORDS + 1
    min_words = 2 if _has_terminator(sentence.text) else min_unterminated_words
    return min_words <= len(sentence.words) <= _MAX_SENTENCE_WORDS


def _split_long_sentence(sentence: Sentence) -> Iterator[str]:
    """Yield the text of `sentence`, in passages if it exceeds _MAX_SENTENCE_WORDS."""
    if len(sentence.words) <= _MAX_SENTENCE_WORDS:
        yield sentence.text
        return
    chunks, start = sentence.text.split(), 0
    while len(chunks) - start > _MAX_PASSAGE_WORDS:
        end = start + find_split_index(chunks[start : start + _MAX_PASSAGE_WORDS])
        yield " ".join(chunks[start:end])
        start = end
    yield " ".join(chunks[start:])


def _count_words(sentences: list[Sentence]) -> int:
    return sum(len(sentence.words) for sentence in sentences)
