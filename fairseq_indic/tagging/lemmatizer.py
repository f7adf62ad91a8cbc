"""Lemmatization: lexicon lookup for known words, and suffix rules from their nearest neighbours for unknown words."""

from bisect import bisect_left
from collections import Counter

import numpy as np
from rapidfuzz.distance import Prefix

from fairseq_indic.tagging.counts import TaggerCounts
from fairseq_indic.tagging.word_features import fold_word

_NEIGHBOR_WINDOW = 6  # on each side, in suffix order
_VOTE_BASE = 3.0  # a neighbour's vote is this to the power of the common suffix length
_KNOWN_LEMMA_WEIGHT = 50.0
_UNINFLECTED_FRACTION = 0.95

type _SuffixRule = tuple[str, str, str]  # a reversed form, the suffix to remove, and the suffix to add
type _TagAndFeatures = tuple[str, tuple[str, ...]]


class Lemmatizer:
    """Maps a word and its state to a lemma, from the lexicon entries of `counts`."""

    def __init__(self, counts: TaggerCounts) -> None:
        self._states = counts.states
        _, states, entry_counts = counts.entries.T
        # In ascending order of count, so that the most frequent lemma overwrites the others.
        order = np.argsort(entry_counts, kind="stable")
        self._by_state = {
            (counts.forms[entry], state): lemma
            for entry, state in zip(order.tolist(), states[order].tolist(), strict=True)
            if (lemma := counts.lemmas[entry])
        }
        self._by_tag: dict[tuple[str, str], str] = {}
        self._examples: dict[_TagAndFeatures, list[tuple[str, str]]] = {state[:2]: [] for state in self._states}
        examples_by_state = [self._examples[state[:2]] for state in self._states]
        case_votes = Counter({"PROPN": 1})
        for (form, state), lemma in self._by_state.items():
            upos, key = self._states[state].upos, fold_word(form)
            self._by_tag[key, upos] = lemma
            examples_by_state[state].append((key, lemma))
            if form.istitle():
                case_votes[upos] += -1 if lemma.islower() else 1
        self._case_preserving_tags = set(+case_votes)
        self._known_lemmas = set(self._by_tag.values())
        self._rule_cache: dict[_TagAndFeatures, list[_SuffixRule]] = {}

    def lemmatize(self, word: str, state: int) -> str:
        """Return the lemma of `word` in the state with id `state`."""
        return self._by_state.get((word, state)) or self._derive_lemma(word, state) or word

    def _derive_lemma(self, word: str, state: int) -> str:
        key, (upos, features, _) = fold_word(word), self._states[state]
        if known_lemma := self._by_state.get((key, state)) or self._by_tag.get((key, upos)):
            return known_lemma
        default = word if upos in self._case_preserving_tags else word.lower()
        if (rules := self._rule_cache.get((upos, features))) is None:
            rules = self._rule_cache[upos, features] = _extract_suffix_rules(self._examples[upos, features])
        if not rules:
            return default

        form = default if word.lower() == key else key
        reversed_key = key[::-1]
        index = bisect_left(rules, (reversed_key,))
        votes: dict[str, float] = {}
        for neighbor, old_suffix, new_suffix in rules[max(index - _NEIGHBOR_WINDOW, 0) : index + _NEIGHBOR_WINDOW]:
            if key.endswith(old_suffix) and len(old_suffix) < len(key):
                lemma = form[: len(form) - len(old_suffix)] + new_suffix
                votes[lemma] = votes.get(lemma, 0) + _VOTE_BASE ** min(Prefix.similarity(neighbor, reversed_key), 9)
        for lemma in votes.keys() & self._known_lemmas:
            votes[lemma] *= _KNOWN_LEMMA_WEIGHT
        return max(votes, key=votes.__getitem__, default=default)


def _extract_suffix_rules(examples: list[tuple[str, str]]) -> list[_SuffixRule]:
    """Return the rules of (form, lemma) `examples` in suffix order, or none if nearly all forms equal their lemmas."""
    sample = examples[:: len(examples) // 300 + 1]
    if sum(key == lemma.lower() for key, lemma in sample) >= _UNINFLECTED_FRACTION * len(sample):
        return []
    rules = set()
    for key, lemma in examples:
        if stem_length := Prefix.similarity(key, lemma := fold_word(lemma)):  # suppletion (went, go) has no rule
            # A doubled consonant belongs to the rule: "stopping" yields -pping -> -p, not -ping -> "".
            stem_length -= key[stem_length : stem_length + 1] == key[stem_length - 1]
            rules.add((key[::-1], key[stem_length:], lemma[stem_length:]))
    return sorted(rules)
