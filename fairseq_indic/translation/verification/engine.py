"""The engine that verifies another: it masks unseen words, checks each result, and retries or repairs what fails."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from fairseq_indic.formats.model_directory import MAX_BEAM
from fairseq_indic.text.negation import NegationError
from fairseq_indic.text.spans import PLACEHOLDERS
from fairseq_indic.translation.engines.base import (
    PLACEHOLDER_PATTERN,
    Engine,
    Hypothesis,
    PendingResult,
    has_all_placeholders,
)
from fairseq_indic.translation.quantities import has_number_mismatch
from fairseq_indic.translation.result import LOW_CONFIDENCE, WarningCode, sort_warnings
from fairseq_indic.translation.settings import GenerationOptions
from fairseq_indic.translation.verification.checks import DirectionChecks, is_repetitive
from fairseq_indic.translation.verification.confidence import extract_features
from fairseq_indic.translation.verification.names import Familiarity, Spellings
from fairseq_indic.translation.verification.rewriting import (
    RewrittenPart,
    combine_rewritten_parts,
    split_coordinate_clauses,
)
from fairseq_indic.translation.verification.vocabulary import WORD_PATTERN
from fairseq_indic.translation.verification.word_masking import (
    MaskedSentence,
    list_visible_words,
    mask_words,
    repair_placeholders,
    unmask_words,
)

RETRY_N_BEST = 8  # hypotheses to search when the best one fails a check

_CONTENT = re.compile(rf"[\w{PLACEHOLDERS}]")


class _Candidate(NamedTuple):
    """A hypothesis with its masked words restored, and the results of the checks that reranking can satisfy."""

    hypothesis: Hypothesis
    lacks_placeholder: bool
    negation_error: NegationError | None
    has_number_mismatch: bool
    omissions: Sequence[int] = ()  # indices of source words
    restored_count: int = 0  # unfamiliar common words that were dropped and put back

    @property
    def is_untranslated(self) -> bool:
        """Whether it is empty or a copy of the source. The negation and number checks are then skipped."""
        return "untranslated" in self.hypothesis.warnings

    @property
    def error_cost(self) -> int:
        """0 if it passes. The model positions a placeholder better than repair does, so that error costs most."""
        return 3 * self.lacks_placeholder + bool(self.negation_error) + self.has_number_mismatch + bool(self.omissions)


@dataclass(slots=True)
class _Sentence:
    """The state of one sentence during verification."""

    text: str
    words: list[str]
    visible_words: list[str]  # the same, but empty where masked
    familiarity: Familiarity = Familiarity.KNOWN  # of its least familiar word
    masked: MaskedSentence | None = None
    candidates: list[_Candidate] = field(default_factory=list)
    warnings: tuple[WarningCode, ...] = ()  # that apply to every candidate


@dataclass(frozen=True)
class VerifyingEngine(Engine):
    """Gives each hypothesis of `engine` every placeholder, name and negation of its source, or else a warning.

    Only a sentence that fails a check is decoded again.

    Attributes:
        engine: The model.
        checks: The resources of its direction.
        max_placeholders: The number of placeholders that the model has.
    """

    engine: Engine
    checks: DirectionChecks
    max_placeholders: int

    def get_batching_length(self, sentence: str) -> int:
        return self.engine.get_batching_length(sentence)

    def translate_async(self, sentences: list[str], options: GenerationOptions) -> PendingResult:
        options = replace(options, scores=True) if options.confidence else options
        states = list(map(self._prepare_sentence, sentences))
        return partial(self._verify_sentences, states, self._decode_async(states, options), options)

    def _prepare_sentence(self, text: str) -> _Sentence:
        sentence = _Sentence(text, words := text.split(), words)
        if names := self.checks.names:
            sentence.familiarity = max(map(names.familiarities.__getitem__, sentence.words))
            if sentence.familiarity >= Familiarity.NAME:
                sentence.masked = mask_words(text, names.find_masked_ranges(text), self.max_placeholders)
                if sentence.masked:
                    sentence.visible_words = list_visible_words(sentence.masked)
                if names.is_mostly_unseen(sentence.words):
                    sentence.warnings = ("untranslated",)
        return sentence

    def _decode_async(self, sentences: list[_Sentence], options: GenerationOptions) -> PendingResult:
        return self.engine.translate_async([(sentence.masked or sentence).text for sentence in sentences], options)

    def _verify_sentences(
        self, sentences: list[_Sentence], pending: PendingResult, options: GenerationOptions
    ) -> list[list[Hypothesis]]:
        spellings: Spellings = {}
        if names := self.checks.names:  # before waiting, because the engine may be decoding on other threads
            runs = [(s, [s.text[start:end] for start, end in s.masked.ranges]) for s in sentences if s.masked]
            names.add_spellings(WORD_PATTERN.findall(" ".join([" ".join(texts) for _, texts in runs])), spellings)
            for sentence, texts in runs:
                if names.has_untranslated_word(texts, spellings):
                    sentence.warnings += ("omission",)
        self._collect_candidates(sentences, pending(), spellings, options)
        if failing := [sentence for sentence in sentences if self._needs_retry(sentence, options)]:
            self._retry_sentences(failing, options, spellings)
        for sentence in sentences:
            if len(sentence.candidates) > 1:
                sentence.candidates = _select_candidates(sentence.candidates, options)
        if not options.sample:
            self._rewrite_sentences(sentences, options)
        self._restore_names([sentence for sentence in sentences if sentence.familiarity], spellings)
        return [[self._finish_candidate(s, candidate, options) for candidate in s.candidates] for s in sentences]

    def _collect_candidates(
        self,
        sentences: list[_Sentence],
        nbest_lists: list[list[Hypothesis]],
        spellings: Spellings,
        options: GenerationOptions,
    ) -> None:
        copies: set[str] = set()  # the output strings that contain a copied source word
        if names := self.checks.names:
            words = " ".join([hypothesis.text for nbest in nbest_lists for hypothesis in nbest]).split()
            copies.update(filter(names.copied_words.__getitem__, set(words)))
            names.add_spellings([word for text in sorted(copies) for word in names.copied_words[text]], spellings)
        for sentence, nbest in zip(sentences, nbest_lists, strict=True):
            previous_candidates = sentence.candidates
            if names and copies:
                nbest = [
                    hypothesis
                    if copies.isdisjoint(hypothesis.text.split())
                    else hypothesis._replace(text=names.replace_copied_words(hypothesis.text, spellings))
                    for hypothesis in nbest
                ]
            sentence.candidates = [self._check_hypothesis(sentence, hypothesis, spellings) for hypothesis in nbest]
            # An empty or copied hypothesis fails no other check, so it would outrank a translation that fails one.
            if not options.sample and not (previous_candidates or sentence.candidates)[0].is_untranslated:
                translated = [candidate for candidate in sentence.candidates if not candidate.is_untranslated]
                sentence.candidates = translated or previous_candidates

    def _check_hypothesis(self, sentence: _Sentence, hypothesis: Hypothesis, spellings: Spellings) -> _Candidate:
        checks = self.checks
        if masked := sentence.masked:
            if not WORD_PATTERN.search(masked.text):  # the model has nothing to translate, and would invent words
                hypothesis = _copy_sentence(masked.text, hypothesis)
            hypothesis = unmask_words(masked, hypothesis, partial(WORD_PATTERN.sub, lambda word: spellings[word[0]][0]))
        lacks_placeholder = False
        if PLACEHOLDER_PATTERN.search(sentence.text + hypothesis.text):
            lacks_placeholder = not has_all_placeholders(sentence.text, hypothesis.text)
        target_words = hypothesis.text.split()
        if not _CONTENT.search(hypothesis.text) or checks.is_untranslated(sentence.words, target_words):
            hypothesis = hypothesis._replace(warnings=(*hypothesis.warnings, "untranslated"))
            return _Candidate(hypothesis, lacks_placeholder, None, False)
        return _Candidate(
            hypothesis,
            lacks_placeholder,
            checks.negation.find_error(sentence.words, target_words) if checks.negation else None,
            has_number_mismatch(sentence.text, hypothesis.text, checks.source_language, checks.target_language),
            checks.omissions.find_omissions(sentence.visible_words, target_words) if checks.omissions else (),
        )

    def _needs_retry(self, sentence: _Sentence, options: GenerationOptions) -> bool:
        best = sentence.candidates[0]
        if best.lacks_placeholder or options.sample:  # reranking would distort the distribution of samples
            return any(candidate.lacks_placeholder for candidate in sentence.candidates)
        if self.checks.is_word_based and best.negation_error != "invented" and self._find_rewriting(sentence):
            return False  # its n-best list only moves the negation about
        # Without a lexicon, a negation that seems invented is more likely to be a paraphrase, as of "disagree".
        is_plausible = best.negation_error == "invented" and not self.checks.vocabulary
        return best.negation_error not in (None, "idiom") and not is_plausible

    def _retry_sentences(self, sentences: list[_Sentence], options: GenerationOptions, spellings: Spellings) -> None:
        """Search longer n-best lists. If none has every placeholder, get the attention by which to insert them."""
        for sentence in sentences:
            if sentence.candidates[0].negation_error == "invented":  # removing it may be what reverses the meaning
                sentence.warnings += ("negation",)
        lost = [sentence for sentence in sentences if sentence.candidates[0].negation_error == "lost"]
        first_candidates = [sentence.candidates for sentence in sentences]
        wide_options = replace(options, n_best=min(max(RETRY_N_BEST, 2 * options.n_best), MAX_BEAM))
        self._collect_candidates(sentences, self._decode_async(sentences, wide_options)(), spellings, options)
        if self.checks.can_insert_negation:
            for sentence in lost:
                self._drop_statements(sentence)
        incomplete = []
        for sentence, candidates in zip(sentences, first_candidates, strict=True):
            if all(candidate.lacks_placeholder for candidate in sentence.candidates):
                incomplete.append(sentence)
                sentence.candidates = candidates  # so that the result does not depend on `options.alignments`
        if incomplete and not options.alignments:
            nbest_lists = self._decode_async(incomplete, replace(options, alignments=True))()
            self._collect_candidates(incomplete, nbest_lists, spellings, options)

    def _drop_statements(self, sentence: _Sentence) -> None:
        """Drop the candidates that turn a negative command into a negative statement: insertion does better."""
        if (negation := self.checks.negation) and negation.is_command(sentence.text):
            sentence.candidates = [
                candidate
                for candidate in sentence.candidates
                if candidate.negation_error or negation.is_translated_command(candidate.hypothesis.text)
            ] or sentence.candidates

    def _rewrite_sentences(self, sentences: list[_Sentence], options: GenerationOptions) -> None:
        """Translate other wording for the sentences that no hypothesis of their own translates correctly."""
        jobs = [
            (sentence, parts)
            for sentence in sentences
            if (sentence.candidates[0].negation_error or sentence.candidates[0].omissions)
            and (parts := self._find_rewriting(sentence))
        ]
        if not jobs:
            return
        texts = [part.text for _, parts in jobs for part in parts]
        results = iter(self.translate_async(texts, replace(options, confidence=False))())
        for sentence, parts in jobs:
            hypotheses = combine_rewritten_parts(parts, [next(results) for _ in parts], options)
            if "untranslated" in hypotheses[0].warnings:
                continue
            negation_error: NegationError | None = None
            if len(parts) > 1:  # the clauses may not be independent
                sentence.warnings += ("negation" if sentence.candidates[0].negation_error else "omission",)
            elif sentence.candidates[0].negation_error != "idiom":
                negation_error = "lost"
            sentence.candidates = [_Candidate(hypothesis, False, negation_error, False) for hypothesis in hypotheses]
            sentence.familiarity = Familiarity.KNOWN  # its names are restored

    def _find_rewriting(self, sentence: _Sentence) -> list[RewrittenPart]:
        """Return the parts to translate in place of `sentence`, or none."""
        checks, words, best = self.checks, sentence.words, sentence.candidates[0]
        split_clauses = partial(split_coordinate_clauses, words, checks.source_language, checks.target_language)
        if checks.negation and checks.can_insert_negation and best.negation_error not in (None, "invented"):
            is_idiom = best.negation_error == "idiom"
            if text := checks.negation.paraphrase_idioms(words) if is_idiom else checks.negation.remove_negation(words):
                return [RewrittenPart(sentence.text, text)]
            return split_clauses() if checks.negation.has_negated_commands(words) else []
        if checks.omissions and best.omissions and not checks.is_word_based:  # which drops words, and never clauses
            clauses = split_clauses()
            return clauses if checks.omissions.is_clause_omitted(clauses, best.omissions) else []
        return []

    def _restore_names(self, sentences: list[_Sentence], spellings: Spellings) -> None:
        if not (names := self.checks.names):
            return
        jobs = [
            (sentence, rank, suspects)
            for sentence in sentences
            for rank, candidate in enumerate(sentence.candidates)
            if _CONTENT.search(text := candidate.hypothesis.text)
            and (suspects := names.find_suspects(sentence.words, text, spellings))
        ]
        names.add_spellings([suspect.word for *_, suspects in jobs for suspect in suspects], spellings)
        for sentence, rank, suspects in jobs:
            candidate = sentence.candidates[rank]
            hypothesis, count = names.restore_names(sentence.words, candidate.hypothesis, suspects, spellings)
            sentence.candidates[rank] = candidate._replace(hypothesis=hypothesis, restored_count=count)

    def _finish_candidate(self, sentence: _Sentence, candidate: _Candidate, options: GenerationOptions) -> Hypothesis:
        """Repair what reranking could not, and add the warnings and the confidence."""
        checks, hypothesis = self.checks, candidate.hypothesis
        if candidate.lacks_placeholder:
            hypothesis = repair_placeholders(sentence.text, hypothesis)
        if checks.omissions and (candidate.omissions or candidate.restored_count):
            hypothesis = checks.omissions.restore_words(sentence.visible_words, hypothesis, candidate.restored_count)
        if candidate.negation_error == "lost" and checks.negation and checks.can_insert_negation:
            hypothesis = checks.negation.insert_negations(sentence.text, hypothesis)
        elif candidate.negation_error == "invented" and checks.negation and checks.is_word_based:
            hypothesis = checks.negation.delete_negations(hypothesis)
        warnings = hypothesis.warnings + sentence.warnings
        if candidate.negation_error:  # also after an insertion, whose position and inflection are a guess
            warnings += ("negation",)
        if "untranslated" not in warnings and checks.has_wrong_name(sentence.words, hypothesis.text.split()):
            warnings += ("name",)
        if candidate.has_number_mismatch:
            warnings += ("number",)
        if not options.confidence:
            return hypothesis._replace(warnings=sort_warnings(warnings)) if warnings else hypothesis
        text, score, attention, token_score = hypothesis[:4]
        if is_repetitive(text, sentence.text):
            warnings += ("repetition",)
        warnings = warnings and sort_warnings(warnings)
        features = extract_features(sentence.words, text, token_score, len(warnings), checks.vocabulary, checks.names)
        confidence = 0.0 if "untranslated" in warnings else checks.calibration.compute_confidence(features)
        if confidence < LOW_CONFIDENCE:
            warnings = ("low-confidence", *warnings)
        return Hypothesis(text, score, attention, token_score, confidence, warnings)


def _select_candidates(candidates: list[_Candidate], options: GenerationOptions) -> list[_Candidate]:
    """Return up to `options.n_best` of the `candidates` that have the fewest errors."""
    if options.sample:  # return the requested number of samples, even if some need repair
        return sorted(candidates, key=lambda candidate: candidate.lacks_placeholder)[: options.n_best]
    min_cost = min(candidate.error_cost for candidate in candidates)
    return [candidate for candidate in candidates if candidate.error_cost == min_cost][: options.n_best]


def _copy_sentence(text: str, hypothesis: Hypothesis) -> Hypothesis:
    """Return `hypothesis` with `text`, each word of which is aligned to itself."""
    attention = [{index: 1.0} for index in range(len(text.split()))]
    return hypothesis._replace(text=text, attention=None if hypothesis.attention is None else attention)
