"""Choosing between the spellings of the words of running text, by word and word-pair frequencies."""

from collections.abc import Mapping, Sequence
from itertools import pairwise, product

from fairseq_indic.transliteration.frequencies import HashedScores
from fairseq_indic.transliteration.spelling import Candidate

_MAX_COST = 5.0  # nats below a word's best candidate, beyond which a word pair's score is not looked up
_LINE_START = {"": 0.0}

type _Column = dict[str, float]  # the score of each spelling of one word


def select_spellings(
    lines: Sequence[Sequence[str]], candidates: Mapping[str, list[Candidate]], frequencies: HashedScores
) -> list[list[str]]:
    """Return the most probable spelling of each word of `lines`.

    A line's only word keeps its first candidate: it is often a name or a term, and not a frequent word.

    Args:
        lines: The words of each line.
        candidates: The candidates of every word.
        frequencies: The scores of the target language's words, and of its word pairs joined by a space.
    """
    words = list({word for line in lines if len(line) > 1 for word in line})
    word_scores = iter(frequencies.get_scores([text for word in words for text, _ in candidates[word]]))
    columns = {}
    for word in words:
        scores = {text: score + next(word_scores) for text, score in candidates[word]}
        min_score = max(scores.values()) - _MAX_COST
        columns[word] = {text: score for text, score in scores.items() if score > min_score}
    lattices = [[_LINE_START, *map(columns.__getitem__, line)] if len(line) > 1 else [] for line in lines]
    pairs = list({pair for lattice in lattices for left, right in pairwise(lattice) for pair in product(left, right)})
    pair_scores = dict(zip(pairs, frequencies.get_scores([" ".join(pair) for pair in pairs]), strict=True))
    return [
        _find_best_path(lattice, pair_scores)[1:] if lattice else [candidates[word][0].text for word in line]
        for line, lattice in zip(lines, lattices, strict=True)
    ]


def _find_best_path(lattice: list[_Column], pair_scores: Mapping[tuple[str, str], float]) -> list[str]:
    """Run the Viterbi algorithm over the columns of consecutive words."""
    totals, steps = lattice[0], []
    for column in lattice[1:]:
        step = {
            text: max((total + score + pair_scores[previous, text], previous) for previous, total in totals.items())
            for text, score in column.items()
        }
        totals = {text: total for text, (total, _) in step.items()}
        steps.append(step)
    path = [max(totals, key=totals.__getitem__)]
    for step in reversed(steps):
        path.append(step[path[-1]][1])
    return path[::-1]
