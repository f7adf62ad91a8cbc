"""Second attempts at a sentence through other wording: a paraphrase, its affirmative form, or its separate clauses."""

__lazy_modules__ = ["rapidfuzz.distance"]

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from fairseq_indic.text.negation_grammar import NEGATION_GRAMMARS
from fairseq_indic.text.sentences import TERMINATORS
from fairseq_indic.translation.engines.base import Hypothesis, join_parts
from fairseq_indic.translation.settings import GenerationOptions
from fairseq_indic.translation.verification.word_editing import replace_words

_MIN_CLAUSE_LENGTH = 2  # words, without the conjunction


class RewrittenPart(NamedTuple):
    """A sentence or one of its clauses. The parts of a sentence cover it in order.

    Attributes:
        source: Its words in the sentence.
        text: What the model translates instead.
        conjunction: The target word that precedes its translation, for a first word that `text` omits.
    """

    source: str
    text: str
    conjunction: str = ""


def split_coordinate_clauses(words: list[str], source_language: str, target_language: str) -> list[RewrittenPart]:
    """Split the source `words` after commas and before coordinating conjunctions. Return no parts if there is none."""
    source_words, target_words = (
        NEGATION_GRAMMARS[language].coordinators.split() if language in NEGATION_GRAMMARS else []
        for language in (source_language, target_language)
    )
    conjunctions = dict(zip(source_words, target_words, strict=False))
    starts = [0]
    for index in range(_MIN_CLAUSE_LENGTH, len(words) - _MIN_CLAUSE_LENGTH + 1):
        is_conjunction = words[index] in conjunctions
        has_room = index - starts[-1] >= _MIN_CLAUSE_LENGTH + (words[starts[-1]] in conjunctions)
        if has_room and (index + _MIN_CLAUSE_LENGTH < len(words) if is_conjunction else words[index - 1][-1] in ",;"):
            starts.append(index)
    parts = []
    for start, stop in pairwise([*starts, len(words)]) if len(starts) > 1 else ():
        conjunction = conjunctions.get(words[start], "")
        source, text = " ".join(words[start:stop]), " ".join(words[start + bool(conjunction) : stop])
        parts.append(RewrittenPart(source, text, conjunction))
    return parts


def combine_rewritten_parts(
    parts: Sequence[RewrittenPart], nbest_lists: Sequence[list[Hypothesis]], options: GenerationOptions
) -> list[Hypothesis]:
    """Return the n-best list of a sentence, aligned to its own words, from the `nbest_lists` of its `parts`."""
    converted = [
        [_convert_hypothesis(part, hypothesis, part is parts[-1], options.alignments) for hypothesis in nbest]
        for part, nbest in zip(parts, nbest_lists, strict=True)
    ]
    return join_parts([part.source for part in parts], converted, options)


def _convert_hypothesis(part: RewrittenPart, hypothesis: Hypothesis, is_last: bool, is_aligned: bool) -> Hypothesis:
    if not is_aligned:  # a part has attention anyway if its placeholders were repaired
        hypothesis = hypothesis._replace(attention=None)
    if hypothesis.attention:
        indices = _map_word_indices(part.text.split(), part.source.split())
        attention: list[dict[int, float]] = [{} for _ in hypothesis.attention]
        for new_row, row in zip(attention, hypothesis.attention, strict=True):
            for index, weight in row.items():
                new_row[indices[index]] = new_row.get(indices[index], 0.0) + weight
        hypothesis = hypothesis._replace(attention=attention)
    if not is_last and (body := hypothesis.text.rstrip(TERMINATORS + ",;"))[-1:].strip():
        hypothesis = hypothesis._replace(text=body + part.source[len(part.source.rstrip(",;")) :])
    return replace_words(hypothesis, range(0), [part.conjunction], [0]) if part.conjunction else hypothesis


def _map_word_indices(words: list[str], source_words: list[str]) -> list[int]:
    """Return the index in `source_words` of each of `words`. A new word gets the index of the word that it replaces."""
    return [
        min(edit.dest_start + offset, max(edit.dest_end - 1, edit.dest_start), len(source_words) - 1)
        for edit in Levenshtein.opcodes(words, source_words)
        for offset in range(edit.src_end - edit.src_start)
    ]
