"""Snippets: the window of a document that best matches a query, with the matching words highlighted."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from fairseq_indic.retrieval.inverted_index import InvertedIndex, QueryWord
from fairseq_indic.text.sentences import find_sentence_ranges
from fairseq_indic.text.terms import WORD_PATTERN, fold_spelling, stem_word
from fairseq_indic.text.word_cache import MAX_WORD_LENGTH, WordCache

MAX_WINDOW_CHARACTERS = 160  # from a snippet's first match to its last
MAX_SNIPPET_CHARACTERS = 280
MIN_HIGHLIGHT_WEIGHT = 0.1
_FOLDED_PREFIXES = WordCache(lambda word: fold_spelling(word)[:2])


class TermMatch(NamedTuple):
    query_word_index: int
    weight: float
    score: float  # weight * IDF


class Snippet(NamedTuple):
    text: str
    highlights: tuple[tuple[int, int], ...]  # start and end, in code points


class SnippetExtractor:
    """Extracts snippets for one query, given as `matches` by term, from documents in `language`."""

    def __init__(self, matches: Mapping[str, TermMatch], language: str) -> None:
        prefixes = {term[:2] for term in matches}  # a prefilter, which is cheaper than stemming

        def match_word(word: str) -> TermMatch | None:
            return matches.get(stem_word(word, language)) if _FOLDED_PREFIXES[word] in prefixes else None

        self._match_cache = WordCache(match_word)
        self._max_score = _score_matches(matches.values()) - 1e-9

    @classmethod
    def from_query(cls, index: InvertedIndex, query_words: Sequence[QueryWord]) -> Self:
        """A term that is an alternative of several `query_words` is assigned to the one that scores it highest."""
        matches = []
        for word_index, word in enumerate(query_words):
            idf = index.compute_idf(word.term_weights)
            for term_id, weight in word.term_weights.items():
                match = TermMatch(word_index, weight * word.weight, weight * word.weight * idf)
                matches.append((index.terms[term_id], match))
        return cls(dict(sorted(matches, key=lambda item: item[1].score)), index.language)

    def extract_snippet(self, text: str, default_start: int = 0) -> Snippet:
        """Return the best snippet of `text`. If no word matches, it starts at `default_start`."""
        best_score, best_start, best_end = 0.0, default_start, default_start
        window: deque[tuple[int, int, TermMatch]] = deque()
        for start, end, match in self._find_matches(text, 0, len(text)):
            window.append((start, end, match))
            while len(window) > 1 and end - window[0][0] > MAX_WINDOW_CHARACTERS:
                window.popleft()
            if (score := _score_matches(item[2] for item in window)) > best_score:
                best_score, best_start, best_end = score, window[0][0], end
                if best_score >= self._max_score:  # no later window can score higher
                    break
        start, end, prefix, suffix = _expand_window(text, best_start, best_end)
        shift = len(prefix) - start
        highlights = tuple(
            (word_start + shift, word_end + shift)
            for word_start, word_end, match in self._find_matches(text, start, end + MAX_WORD_LENGTH)
            if match.weight >= MIN_HIGHLIGHT_WEIGHT and word_end <= end
        )
        return Snippet(prefix + text[start:end].replace("\n", " ") + suffix, highlights)

    def _find_matches(self, text: str, start: int, end: int) -> Iterator[tuple[int, int, TermMatch]]:
        for word in WORD_PATTERN.finditer(text, start, end):
            if match := self._match_cache[word[1]]:
                yield word.start(1), word.end(1), match


def _score_matches(matches: Iterable[TermMatch]) -> float:
    """Return the sum, over query words, of the score of each word's best match."""
    scores: dict[int, float] = {}
    for match in matches:
        scores[match.query_word_index] = max(scores.get(match.query_word_index, 0), match.score)
    return sum(scores.values())


def _expand_window(text: str, window_start: int, window_end: int) -> tuple[int, int, str, str]:
    """Expand to sentence boundaries if they fit, else to word boundaries. Return start, end and both ellipses."""
    offset = max(window_start - MAX_SNIPPET_CHARACTERS, 0)
    context = text[offset : window_end + 2 * MAX_SNIPPET_CHARACTERS]
    sentences = [(start + offset, end + offset) for start, end in find_sentence_ranges(context)]
    start, prefix = max((start for start, _ in sentences if start <= window_start), default=window_start), ""
    if window_end - start > MAX_SNIPPET_CHARACTERS - 30:
        start, prefix = text.find(" ", max(window_start - 60, 0), window_start) + 1 or window_start, "… "
    limit = start + MAX_SNIPPET_CHARACTERS
    if ends := [end for _, end in sentences if window_end <= end <= limit]:
        return start, next((end for end in ends if end - start >= MAX_SNIPPET_CHARACTERS // 3), ends[-1]), prefix, ""
    if limit >= len(text):
        return start, len(text), prefix, ""
    return start, space if (space := text.rfind(" ", window_end, limit)) > start else limit, prefix, " …"
