"""Checking that a translation keeps the negation of its source, and inserting one that it has lost."""

__lazy_modules__ = ["rapidfuzz.distance"]

from collections.abc import Sequence
from functools import cache
from itertools import islice, pairwise, repeat

import regex
from rapidfuzz.distance import Postfix, Prefix

from fairseq_indic.text.negation import (
    Negation,
    NegationDetector,
    NegationError,
    Polarity,
    compare_negations,
    is_verb,
    join_patterns,
)
from fairseq_indic.text.negation_grammar import NEGATION_GRAMMARS, Rules
from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.sentences import TERMINATORS
from fairseq_indic.translation.engines.base import Hypothesis
from fairseq_indic.translation.verification.vocabulary import LexiconVocabulary
from fairseq_indic.translation.verification.word_editing import replace_words, split_punctuation

_CLAUSE_PUNCTUATION = regex.compile(r"[,;:—،؛.!?؟।॥۔]\p{P}*$")
_OUTER_MARKS = regex.compile(r"(?<!\w)\p{P}++|\p{P}++(?!\w)")
_NEVER = "never"  # other languages say "ever not", whose adverb the model translates
_MIN_LICENSING_SHARE = 0.1  # of a source word's links, to negative words
_FREQUENT_WORD_COUNT = 300  # such a word, like कोई, is linked to negations because it occurs beside them
_MAX_SIMPLE_LENGTH = 10  # words of a sentence that probably has one verb
_MAX_PARAPHRASED_LENGTH = 15  # words. In a longer sentence, a rule may join parts of different clauses
_SCOPE_WIDTH = 4  # words on each side of a negation that identify its clause in the translation


class NegationChecker:
    """Compares and repairs the negation of one direction. Thread-safe.

    Args:
        source: The source language's detector.
        target: The target language's detector.
        source_language: The source language code.
        target_language: The target language code.
        vocabulary: The model's lexicon, which aligns the clauses. Without it, they are aligned by position.
        checks_wording: Whether a literal idiom and an ungrammatical negation are errors.
        is_word_based: Whether the model has no grammar, so that a rule positions a simple sentence's negation better.
    """

    def __init__(
        self,
        source: NegationDetector,
        target: NegationDetector,
        source_language: str,
        target_language: str,
        vocabulary: LexiconVocabulary | None,
        checks_wording: bool,
        is_word_based: bool,
    ) -> None:
        self._checks_wording, self._is_word_based = checks_wording, is_word_based
        self._source, self._target, self._vocabulary = source, target, vocabulary
        self._source_language, self._language = source_language, target_language
        self._source_grammar = NEGATION_GRAMMARS[source_language]
        self._frequent_words = frozenset(islice(vocabulary.source_counts if vocabulary else (), _FREQUENT_WORD_COUNT))
        self._frequent_words |= {self._source_grammar.ever}
        self._grammar = NEGATION_GRAMMARS[target_language]

    def find_error(self, words: list[str], target_words: list[str]) -> NegationError | None:
        """Return how the negation of `target_words` differs from that of the source `words`, or None."""
        get_source, get_target = self._source.polarities.__getitem__, self._target.polarities.__getitem__
        if max(map(get_source, words)) < Polarity.PRIVATIVE and Polarity.EXPLICIT not in map(get_target, target_words):
            return None
        source, target = self._source.find_negation(words), self._target.find_negation(target_words)
        if source.idiom_count and not target.idiom_count and self._checks_wording and self._replace_idioms(words):
            has_literal_negation = len(target.explicit_indices) > len(source.explicit_indices)
            if has_literal_negation or len(words) <= _MAX_PARAPHRASED_LENGTH:
                return "idiom"
        error = self._compare_negations(words, target_words, source, target)
        if error or not (self._checks_wording and source.explicit_indices and target.explicit_indices):
            return error
        if len(source.explicit_indices) > 1:
            return "misplaced" if self._is_word_based and self.has_negated_commands(words) else None
        return "misplaced" if self._is_misplaced(words, target_words) else None

    def paraphrase_idioms(self, words: list[str]) -> str | None:
        """Return the source `words` without their negative idioms, such as "not only", or None if no rule is safe."""
        return self._replace_idioms(words) if len(words) <= _MAX_PARAPHRASED_LENGTH else None

    def remove_negation(self, words: list[str]) -> str | None:
        """Return the affirmative form of the source `words`, or None unless a rule removes their only negation."""
        if len(indices := self._source.find_negation(words).explicit_indices) != 1:
            return None
        sentence, grammar = " ".join(words), self._source_grammar
        if grammar.affirmative_rules:
            results = (rule.sub(text, sentence, count=1) for rule, text in _compile_rules(grammar.affirmative_rules))
        else:
            _, word, trailing = split_punctuation(words[indices[0]])
            head, tail = " ".join(words[: indices[0]]), " ".join(words[indices[0] + 1 :])
            results = (f"{head}{trailing} {tail}" for particle in grammar.particles.split() if particle == word)
        for result in results:
            if any(map(str.isalpha, result)) and not self._source.find_negation(result.split()).explicit_indices:
                return " ".join(result.split())
        return None

    def is_command(self, sentence: str) -> bool:
        """Return whether the source `sentence` is a negative command."""
        return self._source.is_prohibitive(sentence)

    def has_negated_commands(self, words: list[str]) -> bool:
        """Return whether the source `words` are several clauses, each of which is a negative command."""
        clauses = _split_clauses(words, self._source_language)
        return len(clauses) > 1 and all(self.is_command(" ".join(words[c.start : c.stop])) for c in clauses)

    def is_translated_command(self, translation: str) -> bool:
        """Return whether `translation` is a negative command."""
        return self._target.is_prohibitive(translation)

    def insert_negations(self, sentence: str, hypothesis: Hypothesis) -> Hypothesis:
        """Negate the clause of `hypothesis` that translates each negated clause of `sentence`, as far as needed."""
        words = sentence.split()
        negation = self._source.find_negation(words)
        clauses = self._find_negated_clauses(words, negation)
        if (count := self._count_disjuncts(words, hypothesis.text.split(), clauses)) > 1:
            hypothesis, clauses = self._conjoin_disjuncts(hypothesis), clauses * count
        for clause, index in clauses:
            target_words = hypothesis.text.split()
            target = self._target.find_negation(target_words)
            if compare_negations(negation, target, len(clauses)) != "lost":
                break
            candidates = [
                candidate
                for candidate in _split_clauses(target_words, self._language)
                if not any(position in candidate for position in target.explicit_indices)
            ]
            if candidates:
                scope = range(max(clause.start, index - _SCOPE_WIDTH), min(clause.stop, index + _SCOPE_WIDTH + 1))
                best = max(candidates, key=lambda c: self._score_clause(words, scope, index, target_words, c))
                is_command = self._source.is_prohibitive(" ".join(words[clause.start : clause.stop]))
                negated = self._negate_clause(" ".join(target_words[best.start : best.stop]), is_command).split()
                if words[index].lower() == _NEVER:
                    negated = self._add_ever(negated)
                new_words = [*target_words[: best.start], *negated, *target_words[best.stop :]]
                hypothesis = _apply_edit(hypothesis, new_words, index)
        if not negation.explicit_indices and negation.privative_indices:
            return self._insert_privative(words, negation.privative_indices[0], hypothesis)
        return hypothesis

    def delete_negations(self, hypothesis: Hypothesis) -> Hypothesis:
        """Delete the words of `hypothesis` that are an explicit negation and nothing else."""
        words = hypothesis.text.split()
        for index in reversed(self._target.find_negation(words).explicit_indices):
            if words[index] in self._grammar.particles.split() and len(hypothesis.text.split()) > 1:
                hypothesis = replace_words(hypothesis, range(index, index + 1), [], [])
        return hypothesis

    def _replace_idioms(self, words: list[str]) -> str | None:
        sentence = paraphrase = normalize(" ".join(words))
        for pattern, replacement in _compile_rules(self._source_grammar.paraphrase_rules):
            paraphrase = pattern.sub(replacement, paraphrase)
        if paraphrase == sentence or not (new_words := paraphrase.split()):
            return None
        old, new = map(self._source.find_negation, (words, new_words))
        is_safe = len(new.explicit_indices) == len(old.explicit_indices) and new.idiom_count < old.idiom_count
        return " ".join(new_words) if is_safe else None

    def _compare_negations(
        self, words: list[str], target_words: list[str], source: Negation, target: Negation
    ) -> NegationError | None:
        clauses = self._find_negated_clauses(words, source)
        error = compare_negations(
            source, target, max(len(clauses), self._count_disjuncts(words, target_words, clauses))
        )
        return None if error == "invented" and self._has_negative_translation(words) else error

    def _is_misplaced(self, words: list[str], target_words: list[str]) -> bool:
        """Return whether `target_words` have the negation of the source `words`, but ungrammatically."""
        grammar, text = self._grammar, _OUTER_MARKS.sub("", " ".join(target_words)).replace("’", "'")
        if grammar.misplaced and _compile_pattern(grammar.misplaced).search(text):
            return True
        if len(_split_clauses(words, self._source_language)) > 1:
            return False
        if self._is_word_based and len(words) <= _MAX_SIMPLE_LENGTH and self.remove_negation(words):
            return True
        return bool(
            grammar.negative_command
            and self._source.is_prohibitive(" ".join(words))
            and not _compile_pattern(grammar.negative_command).search(text)
        )

    def _count_disjuncts(self, words: list[str], target_words: list[str], clauses: list[tuple[range, int]]) -> int:
        """Return the number of target clauses that translate "not A or B", each of which needs a negation, or 0."""
        is_one_clause = len(clauses) == 1 and len(clauses[0][0]) == len(words)
        if not (is_one_clause and self._grammar.verbs and self._source_grammar.disjunction in words[clauses[0][1] :]):
            return 0
        joiners = self._grammar.disjunction, self._grammar.coordinators.split()[0]
        target_clauses = _split_clauses(target_words, self._language)
        return 1 + sum(
            target_words[clause.start] in joiners and any(is_verb(target_words[i], self._language) for i in clause)
            for clause in target_clauses[1:]
        )

    def _conjoin_disjuncts(self, hypothesis: Hypothesis) -> Hypothesis:
        """Replace "or" between clauses by "and", because "not A or B" means "not A and not B"."""
        words = hypothesis.text.split()
        for clause in _split_clauses(words, self._language)[1:]:
            if words[clause.start] == self._grammar.disjunction:
                words[clause.start] = self._grammar.coordinators.split()[0]
        return hypothesis._replace(text=" ".join(words))

    def _add_ever(self, words: list[str]) -> list[str]:
        """Turn the negation in the target clause `words` into "never"."""
        indices = self._target.find_negation(words).explicit_indices
        if not indices or not self._grammar.ever or self._grammar.ever in words:
            return words
        is_postverbal = indices[0] == len(words) - 1 > 0 and words[-1].strip(TERMINATORS) in self._grammar.particles
        position = indices[0] - is_postverbal
        return [*words[:position], self._grammar.ever, *words[position:]]

    def _find_negated_clauses(self, words: list[str], negation: Negation) -> list[tuple[range, int]]:
        """Return each source clause that has an explicit negation, with the index of its first."""
        indices = list(negation.explicit_indices)
        if not indices:
            return []
        # A continuation, as in "not A, nor B", and an answer, as in "No, it isn't", often have no word of their own.
        dependent = self._source_grammar.dependent_words.split()
        indices = [index for index in indices if words[index].lower() not in dependent] or indices[:1]
        clauses = _split_clauses(words, self._source_language)
        first_indices = {clause: index for index in reversed(indices) for clause in clauses if index in clause}
        return sorted(first_indices.items(), key=lambda item: item[1])

    def _has_negative_translation(self, words: list[str]) -> bool:
        """Return whether the training text translates one of the source `words` by a negation."""
        if not (vocabulary := self._vocabulary):
            return False
        for key in (key for word in words for key in vocabulary.keys[word] if key not in self._frequent_words):
            links = vocabulary.get_translations(key)
            count = sum(n for target, n in links.items() if self._target.polarities[target] is Polarity.EXPLICIT)
            if count > 1 and count >= _MIN_LICENSING_SHARE * vocabulary.source_counts.get(key, 0):
                return True
        return False

    def _find_aligned_indices(self, word: str, target_words: list[str], indices: Sequence[int]) -> list[int]:
        if not (vocabulary := self._vocabulary):
            return []
        translations = vocabulary.evidence[word].translations
        return [i for i in indices if target_words[i] == word or translations & {*vocabulary.keys[target_words[i]]}]

    def _score_clause(
        self, words: list[str], scope: range, index: int, target_words: list[str], clause: range
    ) -> float:
        """Score `clause` as the translation of the source words in `scope`, which surround the negation at `index`."""
        score = -abs((clause.start + clause.stop) / 2 / len(target_words) - (index + 0.5) / len(words))
        for position in scope:
            if self._vocabulary and self._find_aligned_indices(words[position], target_words, clause):
                score += self._vocabulary.evidence[words[position]].link_rate
        return score

    def _negate_clause(self, clause: str, is_command: bool) -> str:
        leading, body, trailing = split_punctuation(clause)
        rules = self._grammar.command_rules * is_command + self._grammar.statement_rules
        for pattern, replacement in _compile_rules(rules):
            negated, count = pattern.subn(replacement, body, count=1)
            if count:
                if body[:1].isupper() and negated[:1].islower():
                    negated = negated.replace(body.split()[0], body[0].lower() + body.split()[0][1:], 1)
                    negated = negated[0].upper() + negated[1:]
                return leading + negated + trailing
        return clause

    def _insert_privative(self, words: list[str], index: int, hypothesis: Hypothesis) -> Hypothesis:
        """Replace the target's "with" by "without", or else attach "without" to the translation of its noun."""
        grammar, target_words = self._grammar, hypothesis.text.split()
        if not grammar.privative or words[index].lower() not in self._source_grammar.privative.split():
            return hypothesis
        text, count = regex.subn(
            rf"(?<!\S)(?:{join_patterns(grammar.comitative.split())})(?!\w)",
            grammar.privative,
            hypothesis.text,
            count=1,
        )
        if count:
            return _apply_edit(hypothesis, text.split(), index)
        step = 1 if self._source_grammar.has_prepositions else -1
        positions = [i for i in range(index + step, index + step * _SCOPE_WIDTH, step) if 0 <= i < len(words)]
        for position in positions:
            if aligned := self._find_aligned_indices(words[position], target_words, range(len(target_words))):
                leading, noun, trailing = split_punctuation(target_words[aligned[0]])
                phrase = [grammar.privative, noun] if grammar.has_prepositions else [noun, grammar.privative]
                target_words[aligned[0]] = leading + " ".join(phrase) + trailing
                return _apply_edit(hypothesis, " ".join(target_words).split(), index)
        return hypothesis


@cache
def _compile_rules(rules: Rules) -> list[tuple["regex.Pattern[str]", str]]:
    return [(_compile_pattern(pattern), replacement) for pattern, replacement in rules]


@cache
def _compile_pattern(pattern: str) -> "regex.Pattern[str]":
    return regex.compile(normalize(f"(?:{pattern})"), regex.IGNORECASE)  # the group keeps its outer spaces


def _split_clauses(words: list[str], language: str) -> list[range]:
    """Split at punctuation and before conjunctions. A part without a verb, where that is evident, joins the next."""
    grammar, starts = NEGATION_GRAMMARS[language], [0]
    conjunctions = grammar.conjunctions.split()
    if grammar.verbs:  # without that evidence, "or" more often joins nouns
        conjunctions.append(grammar.disjunction)
    for index in range(1, len(words)):
        is_boundary = _CLAUSE_PUNCTUATION.search(words[index - 1]) or words[index].lower() in conjunctions
        if is_boundary and (not grammar.verbs or any(is_verb(word, language) for word in words[starts[-1] : index])):
            starts.append(index)
    return [range(start, stop) for start, stop in pairwise([*starts, len(words)])]


def _apply_edit(hypothesis: Hypothesis, new_words: list[str], source_index: int) -> Hypothesis:
    """Return `hypothesis` with `new_words`. The words that changed are aligned to the source word `source_index`."""
    old_words = hypothesis.text.split()
    head_length = Prefix.similarity(old_words, new_words)
    tail_length = Postfix.similarity(old_words[head_length:], new_words[head_length:])
    changed_words = new_words[head_length : len(new_words) - tail_length]
    return replace_words(
        hypothesis, range(head_length, len(old_words) - tail_length), changed_words, repeat(source_index)
    )
