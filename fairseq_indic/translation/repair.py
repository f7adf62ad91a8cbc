"""The second attempt at a sentence whose translation lost a quantity or a bracket, and the removal of inventions."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from fairseq_indic.text.number_words import TOKEN_PATTERN, Number, Phrase, fold_tokens
from fairseq_indic.text.scripts import find_dominant_script
from fairseq_indic.text.spans import PLACEHOLDERS, Span
from fairseq_indic.text.terms import is_stop_word
from fairseq_indic.text.units import UnitNames, get_unit_vocabulary
from fairseq_indic.translation.brackets import extract_brackets, has_brackets, keeps_brackets
from fairseq_indic.translation.engines.base import PLACEHOLDER_PATTERN, Engine, Hypothesis
from fairseq_indic.translation.masking import Piece, Range, Segment, mask_ranges
from fairseq_indic.translation.quantities import Quantity, get_quantity_checker
from fairseq_indic.translation.segmentation import TargetOrthography
from fairseq_indic.translation.settings import GenerationOptions
from fairseq_indic.translation.verification.checks import DirectionChecks
from fairseq_indic.translation.verification.names import MAX_RARE_COUNT

type NBestList = list[Hypothesis]

_COUNT = re.compile(r"(?!1[5-9]\d\d$|20\d\d$)[\d,]+|#|%[\w$]*d")  # not a year
_MEASURE = re.compile(r"\d ?[A-Za-zµμ]{1,4}$(?<!st|nd|rd|th)")
_QUANTITY_KINDS = ("number", "variable", "code")
_MIN_NOUN_LINKS = 2  # to the most probable translation of a counted noun, for it to be generated
_MIN_NOUN_SHARE = 0.4  # of its links


class SegmentRepairer:
    """Repairs the segments of one direction.

    A model usually translates a quantity best in context, so it gets the first attempt. If that fails, the whole
    quantity becomes one protected span, whose text is generated from tables.

    Args:
        checks: The languages and the vocabulary of the direction.
        orthography: The target language and its script.
        max_placeholders: The number of placeholders that the model has.
    """

    def __init__(self, checks: DirectionChecks, orthography: TargetOrthography, max_placeholders: int) -> None:
        self._checker = get_quantity_checker(checks.source_language, checks.target_language)
        self._checks, self._orthography, self._max_placeholders = checks, orthography, max_placeholders

    def repair_documents(
        self,
        documents: list[list[Piece]],
        nbest_lists: list[list[NBestList]],
        engine: Engine,
        options: GenerationOptions,
    ) -> None:
        """Replace the segments whose best hypothesis is faulty, and their n-best lists, in place.

        Args:
            documents: The pieces of each text.
            nbest_lists: For each text, the hypotheses of each segment. These lists may be shared, and are not modified.
            engine: Translates the replacements.
            options: The options for `engine`.
        """
        requests: dict[bool, list[tuple[Segment, list[NBestList], int]]] = {False: [], True: []}
        for pieces, results in zip(documents, nbest_lists, strict=True):
            index = -1
            for position, piece in enumerate(pieces):
                if type(piece) is not Segment:
                    continue
                index += 1
                best = results[index][0]
                if not (piece.spans or best.warnings or has_brackets(piece.text)):
                    continue
                if fallback := self._build_fallback(piece, best):
                    pieces[position] = fallback
                    needs_attention = options.alignments or bool(fallback.elements)
                    requests[needs_attention].append((fallback, results, index))
                elif piece.spans:
                    results[index] = [self._remove_inventions(piece, hypothesis) for hypothesis in results[index]]
        for needs_attention, group in requests.items():
            texts = list(dict.fromkeys(segment.text for segment, *_ in group if any(map(str.isalpha, segment.text))))
            retry_options = replace(options, alignments=needs_attention)
            retried = dict(zip(texts, engine.translate_async(texts, retry_options)() if texts else [], strict=True))
            for segment, results, index in group:
                attention = [{word_index: 1.0} for word_index in range(len(segment.text.split()))]
                nbest = retried.get(segment.text) or [Hypothesis(segment.text, 0.0, attention)]
                results[index] = [self._remove_inventions(segment, hypothesis) for hypothesis in nbest]

    def _build_fallback(self, segment: Segment, hypothesis: Hypothesis) -> Segment | None:
        """Return a segment that protects what `hypothesis` lost from `segment`, or None if it lost nothing."""
        fallback = segment
        if segment.spans or "number" in hypothesis.warnings:
            tokens, span_texts = fold_tokens(segment.text), _get_span_texts(segment.spans, _QUANTITY_KINDS)
            bind_noun = partial(self._bind_noun, tokens, TOKEN_PATTERN.findall(segment.text), span_texts)
            quantities = [
                quantity
                for quantity in self._checker.parse_quantities(tokens, bind_noun)
                if all(not isinstance(number.value, str) or number.value in span_texts for number in quantity.numbers)
            ]
            if not self._checker.keeps_quantities(quantities, fold_tokens(hypothesis.text), span_texts):
                fallback = self._mask_quantities(segment, quantities, span_texts)
        if not keeps_brackets(segment.text, hypothesis.text):
            fallback = extract_brackets(fallback, self._orthography.convert_punctuation)
        return None if fallback is segment else fallback

    def _remove_inventions(self, segment: Segment, hypothesis: Hypothesis) -> Hypothesis:
        """Delete the number words, day periods and units that a model added to the protected numbers of `segment`."""
        if not any(span.kind in ("number", "code", "quantity") for span in segment.spans):
            return hypothesis
        checker, source_tokens = self._checker, fold_tokens(segment.text)
        has_number_word = any(
            not isinstance(number.value, str) and number.value != 1
            for number in checker.source_grammar.parse_numbers(source_tokens)
        )
        if "number" in hypothesis.warnings and not has_number_word:
            numbers = checker.find_invented_numbers(source_tokens, fold_tokens(hypothesis.text))
            hypothesis = _delete_tokens(hypothesis, [i for number in numbers for i in range(number.start, number.end)])
            periods = checker.find_invented_periods(source_tokens, fold_tokens(hypothesis.text))
            hypothesis = _delete_tokens(hypothesis, periods)
        hypothesis = _delete_ranges(hypothesis, self._find_redundant_ranges(segment, hypothesis.text))
        if "number" in hypothesis.warnings and not checker.has_mismatch(segment.text, hypothesis.text):
            return hypothesis._replace(warnings=tuple(code for code in hypothesis.warnings if code != "number"))
        return hypothesis

    def _find_redundant_ranges(self, segment: Segment, text: str) -> list[Range]:
        """Find a word that repeats the edge of a quantity, and a clock word after a span that is not a bare number."""
        clock_words, ranges = get_unit_vocabulary(self._orthography.language).clock_words, []
        span_texts = _get_span_texts(segment.spans, ("number", "quantity"))
        tokens, matches = fold_tokens(text), list(TOKEN_PATTERN.finditer(text))
        for index, token in enumerate(tokens):
            words = TOKEN_PATTERN.findall(span_texts.get(token, ""))
            if len(words) < 2 or words[-1][0].isdecimal():
                continue
            if index and matches[index - 1][0] in (words[0], words[-1]) and not tokens[index - 1][0].isdecimal():
                ranges.append(matches[index - 1].span())
            if index + 1 < len(tokens) and (following := matches[index + 1])[0].startswith(words[-1]):
                suffix = following[0].removeprefix(words[-1])  # a case suffix remains, and joins the quantity
                if not suffix or not suffix.isascii():
                    ranges.append((following.start(), following.end() - len(suffix) * suffix[:1].isalpha()))
            elif clock := clock_words.match(tokens, index + 1):
                ranges.append((matches[index + 1].start(), matches[clock[1] - 1].end()))
        return ranges

    def _bind_noun(self, tokens: Phrase, words: list[str], span_texts: dict[str, str], quantity: Quantity) -> None:
        """Extend a protected number to the noun that it counts ("5 mangoes") or measures ("2 kg of rice")."""
        language, index = self._checks.source_language, quantity.end
        vocabulary, span_text = get_unit_vocabulary(language), span_texts.get(str(quantity.numbers[-1].value), "")
        if not span_text or index == len(tokens):
            return
        if quantity.units or _MEASURE.search(span_text):
            index += 1
            next_word = "".join(words[index + 1 : index + 2])
            is_noun = tokens[index - 1 : index] == vocabulary.partitive and index < len(tokens)
            is_noun &= not next_word.isalpha() or is_stop_word(next_word, language)  # or else it may be an adjective
        else:
            is_noun = bool(_COUNT.fullmatch(span_text)) and tokens[index].endswith(vocabulary.plural_suffixes)
        is_noun = is_noun and len(tokens[index]) > 2 and words[index][0].isalpha()
        if is_noun and not is_stop_word(words[index], language) and (names := self._translate_noun(words[index])):
            quantity.units.append(names)
            quantity.end = index + 1

    def _translate_noun(self, word: str) -> UnitNames | None:
        """Return the lexicon's translations of `word`, or its transliteration if it is rare."""
        vocabulary, names = self._checks.vocabulary, self._checks.names
        if not vocabulary or not names:
            return None
        all_links = vocabulary.get_translations(vocabulary.get_key(word))
        links = {key: count for key, count in all_links.items() if not is_stop_word(key, self._orthography.language)}
        best = max(links, key=links.__getitem__, default="")
        if best and links[best] >= max(_MIN_NOUN_LINKS, _MIN_NOUN_SHARE * sum(all_links.values())):
            return UnitNames(best, best, tuple(map(fold_tokens, links)))
        if sum(all_links.values()) > MAX_RARE_COUNT:  # it has no usual translation, so it may not be a noun
            return None
        spelling = names.spell_word(word)
        return UnitNames(spelling, spelling, tuple(map(fold_tokens, [spelling, *links])))

    def _mask_quantities(self, segment: Segment, quantities: list[Quantity], span_texts: dict[str, str]) -> Segment:
        text, matches = segment.text, list(TOKEN_PATTERN.finditer(segment.text))
        replacements = []
        free_count = self._max_placeholders - len(segment.spans)
        for quantity in quantities:
            start, end = matches[quantity.start].start(), matches[quantity.end - 1].end()
            if text[end : end + 1] == "." and "." in text[start:end] and quantity.period:  # the last one of "p.m."
                end += end + 1 < len(text) or not text[0].isupper()
            numbers = [
                span_texts[number.value]
                if isinstance(number.value, str)
                else self._format_number(number, text[matches[number.start].start() : matches[number.end - 1].end()])
                for number in quantity.numbers
            ]
            if (free_count := free_count - (not PLACEHOLDER_PATTERN.search(text, start, end))) >= 0:
                replacements.append((start, end, "quantity", self._format_quantity(quantity, numbers, span_texts)))
        return mask_ranges(segment, replacements) if replacements else segment

    def _format_number(self, number: Number, source_text: str) -> str:
        value = float(number.value)
        if source_text[-1].isdecimal():
            return self._orthography.convert_digits(source_text)
        words = (
            self._checker.target_grammar.spell_number(int(value)) if value.is_integer() else f"{value:f}".rstrip("0")
        )
        return words if self._has_target_script(words) else self._orthography.convert_digits(str(int(value)))

    def _format_quantity(self, quantity: Quantity, numbers: list[str], span_texts: dict[str, str]) -> str:
        vocabulary = get_unit_vocabulary(self._orthography.language)
        text = vocabulary.format_range(*numbers) if quantity.is_range else " ".join(numbers)
        if quantity.is_time:
            return vocabulary.format_time(text, quantity.get_hour(span_texts), quantity.period)
        is_singular = quantity.numbers[-1].value == 1 or fold_tokens(text) == ("1",)
        names = [
            unit.singular if is_singular and not index else unit.plural for index, unit in enumerate(quantity.units)
        ]
        return " ".join([*reversed(names), text] if vocabulary.is_unit_first else [text, *names])

    def _has_target_script(self, text: str) -> bool:
        return find_dominant_script(text) in (None, self._orthography.script)


def _get_span_texts(spans: Sequence[Span], kinds: tuple[str, ...]) -> dict[str, str]:
    return {PLACEHOLDERS[index]: span.text for index, span in enumerate(spans) if span.kind in kinds}


def _delete_ranges(hypothesis: Hypothesis, ranges: Sequence[Range]) -> Hypothesis:
    """Delete character ranges. What remains of a word after its start is deleted joins the previous word."""
    if not ranges:
        return hypothesis
    deleted = {offset for start, end in ranges for offset in range(start, end)}
    words: list[str] = []
    kept_indices = []
    for index, match in enumerate(re.finditer(r"\S+", hypothesis.text)):
        word = "".join(hypothesis.text[offset] for offset in range(*match.span()) if offset not in deleted)
        if match.start() in deleted and words and not PLACEHOLDER_PATTERN.search(word):
            words[-1] += word.strip("-")
        elif word:
            words.append(word)
            kept_indices.append(index)
    attention = hypothesis.attention and [hypothesis.attention[index] for index in kept_indices]
    return hypothesis._replace(text=" ".join(words), attention=attention)


def _delete_tokens(hypothesis: Hypothesis, indices: Sequence[int]) -> Hypothesis:
    matches = list(TOKEN_PATTERN.finditer(hypothesis.text))
    return _delete_ranges(hypothesis, [matches[index].span() for index in indices])
