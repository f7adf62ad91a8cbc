"""Editing the words of a hypothesis: in particular, putting back a word that the model dropped or replaced."""

from collections.abc import Collection, Container, Iterable, Mapping
from itertools import islice

import regex

from fairseq_indic.text.negation import Polarity, get_negation_detector
from fairseq_indic.text.stop_words import get_stop_words
from fairseq_indic.translation.engines.base import PLACEHOLDER_PATTERN, Hypothesis
from fairseq_indic.translation.verification.vocabulary import LexiconVocabulary

_OUTER_PUNCTUATION = regex.compile(r"(\p{P}*)(.*?)(\p{P}*)", regex.DOTALL)
_FUNCTION_WORD_COUNT = 60
_MAX_NEIGHBOR_DISTANCE = 3  # source words
_MAX_SLOT_DISTANCE = 6  # target words between the expected position of a name and the words that replaced it
_VERB_GROUP_LENGTH = 3  # words at the end of a head-final sentence
_MAX_POSTPOSITION_LENGTH = 3  # words
_HEAD_INITIAL_LANGUAGES = ("en", "su")  # with prepositions, and the verb before its object
# The genitives that start a compound postposition, as in के लिए and की तरह.
_COMPOUND_POSTPOSITION_HEADS = {"hi": "के की", "pa": "ਦੇ ਦੀ", "ur": "کے کی"}


def split_punctuation(text: str) -> tuple[str, str, str]:
    """Return the leading punctuation, the body and the trailing punctuation of `text`."""
    return _OUTER_PUNCTUATION.fullmatch(text).groups()


def replace_words(
    hypothesis: Hypothesis, positions: range, words: list[str], source_indices: Iterable[int]
) -> Hypothesis:
    """Replace the words at `positions` of `hypothesis` by `words`, each aligned to one of `source_indices`."""
    target_words, attention = hypothesis.text.split(), hypothesis.attention
    target_words[positions.start : positions.stop] = words
    if attention is not None:
        rows = [{index: 1.0} for index in islice(source_indices, len(words))]
        attention = [*attention[: positions.start], *rows, *attention[positions.stop :]]
    return hypothesis._replace(text=" ".join(target_words), attention=attention)


class WordPlacer:
    """Positions missing words by the lexicon's alignment of the other words, so it needs no second decoding pass.

    Attributes:
        stop_words: The target language's stop words.
        function_words: Those and the most frequent target words, which are never replaced.
    """

    def __init__(self, vocabulary: LexiconVocabulary, source_language: str, target_language: str) -> None:
        self._vocabulary = vocabulary
        frequent_words = islice(
            vocabulary.target_counts, min(_FUNCTION_WORD_COUNT, len(vocabulary.target_counts) // 50)
        )
        self.stop_words = get_stop_words(target_language, warn=False)
        self.function_words = self.stop_words.union(frequent_words)
        self._compound_heads = _COMPOUND_POSTPOSITION_HEADS.get(target_language, "").split()
        self._source_stop_words = get_stop_words(source_language, warn=False)
        self._negation = get_negation_detector(target_language)
        self._is_source_head_initial = source_language in _HEAD_INITIAL_LANGUAGES
        self._is_target_head_initial = target_language in _HEAD_INITIAL_LANGUAGES

    def place_words(
        self, words: list[str], hypothesis: Hypothesis, missing: Mapping[int, str], protected: Container[str]
    ) -> Hypothesis:
        """Put each run of missing words in place of nearby words that translate nothing, or else beside its neighbor.

        Args:
            words: The white-space-delimited words of the source.
            hypothesis: Their translation.
            missing: The target word for each index in `words` that the translation lacks.
            protected: Lexicon forms of target words that must not be replaced.
        """
        keys = self._vocabulary.keys
        placed_keys = {key for word in missing.values() for key in keys[word]}
        for run in _group_consecutive(sorted(missing)):
            target_words = hypothesis.text.split()
            links = self._align_words(words, target_words, missing)
            position = self._leave_postposition(target_words, self._predict_position(words, run, links))
            slots = _group_consecutive(
                index
                for index, word in enumerate(target_words)
                if links[index] is None
                and not any(key in protected or key in placed_keys for key in keys[word])
                and self._is_content_word(word)
            )
            distances = [max(slot.start - position, position - slot.stop, 0) for slot in slots]
            positions, text = range(position, position), " ".join(missing[index] for index in run)
            if min(distances, default=_MAX_SLOT_DISTANCE + 1) <= _MAX_SLOT_DISTANCE:
                slot = slots[distances.index(min(distances))]
                start = max(min(position - len(run), slot.stop - len(run) - 1), slot.start)
                positions = range(start, min(start + len(run) + 1, slot.stop))
                leading, _, trailing = split_punctuation(" ".join(target_words[positions.start : positions.stop]))
                text = leading + text + trailing
            elif position == len(target_words) and (trailing := split_punctuation(target_words[-1])[2]):
                hypothesis, text = hypothesis._replace(text=hypothesis.text.removesuffix(trailing)), text + trailing
            indices = [index for index in run for _ in missing[index].split()]
            hypothesis = replace_words(hypothesis, positions, text.split(), indices)
        return hypothesis

    def _leave_postposition(self, target_words: list[str], position: int) -> int:
        """Move `position` from inside a compound postposition, such as के बारे में, to its start."""
        for start in range(position - 1, max(position - _MAX_POSTPOSITION_LENGTH, -1), -1):
            is_inside = position < len(target_words) and (
                start == position - 1 or target_words[position] in self.stop_words
            )
            if is_inside and target_words[start] in self._compound_heads:
                return start
        return position

    def _align_words(self, words: list[str], target_words: list[str], missing: Collection[int]) -> list[int | None]:
        """Return the index of the source word that most probably produced each of `target_words`, or None."""
        vocabulary, best = self._vocabulary, {}
        target_keys = vocabulary.find_target_keys(target_words)
        for index, word in enumerate(words):
            if index not in missing:
                best[word] = 1.0, index  # a copy
                probabilities = vocabulary.probabilities[word]
                for key in target_keys.intersection(probabilities):
                    if key not in best or best[key][0] <= probabilities[key]:
                        best[key] = probabilities[key], index
        links: list[int | None] = []
        for word in target_words:
            match = best.get(word) or max(filter(None, map(best.get, vocabulary.keys[word])), default=None)
            links.append(match[1] if match else None)
        return links

    def _is_content_word(self, word: str) -> bool:
        keys = self._vocabulary.keys[word]
        is_negative = self._negation and self._negation.polarities[word] >= Polarity.IMPLICIT
        return bool(
            keys and self.function_words.isdisjoint(keys) and not (is_negative or PLACEHOLDER_PATTERN.search(word))
        )

    def _predict_position(self, words: list[str], run: range, links: list[int | None]) -> int:
        """Return the target position for the source words `run`, from that of the nearest aligned source word."""
        left = next((i for i in range(run.start - 1, run.start - 1 - _MAX_NEIGHBOR_DISTANCE, -1) if i in links), None)
        right = next((i for i in range(run.stop, run.stop + _MAX_NEIGHBOR_DISTANCE) if i in links), None)
        # A word stays beside a noun. It moves to the other side of its verb or adposition if the word order differs.
        if self._is_source_head_initial:
            if right == run.stop and words[right].lower() not in self._source_stop_words:
                return links.index(right)
            if left is not None and not self._is_target_head_initial:
                is_verb = links.index(left) >= len(links) - _VERB_GROUP_LENGTH
                if is_verb or words[left].lower() in self._source_stop_words:
                    return links.index(left)
        elif right is not None:
            is_head = words[right] in self._source_stop_words or right >= len(words) - _VERB_GROUP_LENGTH
            return links.index(right) + (is_head and self._is_target_head_initial)
        if left is not None:
            return links.index(left) + 1
        return round(run.start * len(links) / len(words)) if right is None or not run.start else links.index(right)


def _group_consecutive(indices: Iterable[int]) -> list[range]:
    groups: list[range] = []
    for index in indices:
        start = groups.pop().start if groups and groups[-1].stop == index else index
        groups.append(range(start, index + 1))
    return groups
