"""Verification of quantities: each number of the source keeps its value, unit and day period, and none is invented."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import pairwise

from fairseq_indic.text.number_words import SCALES, Number, Phrase, fold_tokens, get_language_table, get_number_grammar
from fairseq_indic.text.spans import PLACEHOLDERS
from fairseq_indic.text.units import DayPeriod, UnitNames, get_half_day, get_unit_vocabulary
from fairseq_indic.text.word_cache import WordCache

type NounBinder = Callable[["Quantity"], None]  # may extend a quantity to the noun that follows it

_MAX_PERIOD_DISTANCE = 4  # tokens between a time and its day period
_MAX_UNIT_DISTANCE = 1  # tokens between a number and its unit, as in "5 more minutes"
_PARSE_CACHE_CAPACITY = 8  # sentences
_HOUR = re.compile(r"(\d{1,2})(?:[:.]\d\d)*$")


@dataclass
class Quantity:
    """A number, range or time of the source, with the words that qualify it."""

    start: int  # token indices
    end: int
    numbers: list[Number]  # two for a range, a spoken time or a spoken year
    is_range: bool = False
    units: list[UnitNames] = field(default_factory=list)  # in the target language
    period: DayPeriod | None = None
    is_time: bool = False

    @property
    def is_qualified(self) -> bool:
        """Whether it is more than a bare number."""
        return self.is_time or bool(self.units)

    def get_hour(self, span_texts: Mapping[str, str]) -> int | None:
        """Return the hour of a time, given the text of each placeholder in `span_texts`."""
        value = self.numbers[0].value
        if isinstance(value, str):
            return int(match[1]) if (match := _HOUR.match(span_texts.get(value, ""))) else None
        return int(value)


class QuantityChecker:
    """Compares masked sentences in `source_language` with their translations in `target_language`."""

    def __init__(self, source_language: str, target_language: str) -> None:
        self.source_language, self.target_language = source_language, target_language
        self.source_grammar, self.target_grammar = map(get_number_grammar, (source_language, target_language))
        expression_words = {
            max(phrase.split(), key=len) for phrase in get_language_table(source_language).get("expressions", ())
        }
        # The checks of one sentence parse it several times.
        self._parse_source_numbers = lru_cache(_PARSE_CACHE_CAPACITY)(self.source_grammar.parse_numbers)
        self._parse_target_numbers = lru_cache(_PARSE_CACHE_CAPACITY)(self.target_grammar.parse_numbers)
        self._is_source_number = _build_number_test(self.source_grammar.first_tokens | expression_words)
        self._is_target_number = _build_number_test(self.target_grammar.first_tokens)
        self._is_certain_number = _build_number_test(self.target_grammar.first_tokens - self.target_grammar.weak_tokens)

    def has_mismatch(self, source: str, hypothesis: str) -> bool:
        """Return whether `hypothesis` changes, loses or invents a quantity."""
        if not self._may_have_quantity(source.split()) and not any(map(self._is_certain_number, hypothesis.split())):
            return False
        source_tokens, tokens = fold_tokens(source), fold_tokens(hypothesis)
        if not self.keeps_quantities(self.parse_quantities(source_tokens), tokens, {}):
            return True
        return bool(
            self.find_invented_numbers(source_tokens, tokens) or self.find_invented_periods(source_tokens, tokens)
        )

    def _may_have_quantity(self, words: list[str]) -> bool:
        """A fast test of the source `words`. A word such as "one" counts only before a unit or a time word."""
        if not any(map(self._is_source_number, words)):
            return False
        vocabulary = get_unit_vocabulary(self.source_language)
        return any(
            self._is_source_number(word)
            and (
                not self.source_grammar.weak_tokens.issuperset(fold_tokens(word))
                or not vocabulary.first_tokens.isdisjoint(fold_tokens(next_word)[:1])
            )
            for word, next_word in pairwise([*words, ""])
        )

    def parse_quantities(self, tokens: Phrase, bind_noun: NounBinder | None = None) -> list[Quantity]:
        """Return the quantities in the source `tokens` that a translation must keep.

        Args:
            tokens: The folded tokens of a masked sentence.
            bind_noun: Treats other words than units as units, as in "5 mangoes".
        """
        if not get_language_table(self.target_language):  # a correct number word would be taken for a missing one
            return []
        numbers = self._parse_source_numbers(tokens)
        quantities: list[Quantity] = []
        position = 0
        for index, number in enumerate(numbers):
            if number.start < position:
                continue
            quantity = self._parse_pair(tokens, numbers[index : index + 2]) or self._qualify(tokens, [number])
            quantity.start = max(quantity.start, position)
            if bind_noun and not quantity.is_time:
                bind_noun(quantity)
            position = quantity.end
            if isinstance(number.value, str):
                is_required = quantity.is_qualified
            else:  # a unit disambiguates a word, but "one day" and "a day" may be the same
                is_required = number.is_certain or quantity.is_time or (quantity.is_qualified and number.value > 1)
                context = tokens[max(number.start - 2, 0) : number.start] + tokens[quantity.end : quantity.end + 1]
                is_required &= any(map(self._is_source_number, tokens[number.start : number.end]))
                is_required &= not self.source_grammar.is_inexact(context)
            if is_required:
                quantities.append(quantity)
        return sorted(quantities + self._parse_expressions(tokens), key=lambda quantity: quantity.start)

    def _parse_expressions(self, tokens: Phrase) -> list[Quantity]:
        """Parse phrases such as "twice" and "half an hour"."""
        expressions, quantities, index = get_unit_vocabulary(self.source_language).expressions, [], 0
        target_names = get_unit_vocabulary(self.target_language).names
        first_tokens = {phrase[0] for phrase in expressions}
        while index < len(tokens):
            start, index = index, index + 1
            if tokens[start] in first_tokens and (match := expressions.match(tokens, start)):
                (value, *unit_ids), index = match
                if all(unit_id in target_names for unit_id in unit_ids):
                    units = [target_names[unit_id] for unit_id in unit_ids]
                    quantities.append(Quantity(start, index, [Number(start, index, value, True)], units=units))
        return quantities

    def _parse_pair(self, tokens: Phrase, numbers: list[Number]) -> Quantity | None:
        """Parse "5 to 10 minutes", "five thirty pm" or "nineteen eighty"."""
        if len(numbers) < 2:
            return None
        first, second = numbers
        if first.end == second.start:
            return self._qualify(tokens, numbers) if _join_digits(first, second) and second.is_certain else None
        if get_unit_vocabulary(self.source_language).range_words.get(tokens[first.end : second.start]):
            quantity = self._qualify(tokens, numbers)
            quantity.is_range = True
            return quantity if quantity.units else None  # in "9 to 5 pm", the day period belongs to the 5
        return None

    def _qualify(self, tokens: Phrase, numbers: list[Number]) -> Quantity:
        """Return `numbers` with the units or the time words around them."""
        vocabulary, target_names = (
            get_unit_vocabulary(self.source_language),
            get_unit_vocabulary(self.target_language).names,
        )
        quantity = Quantity(numbers[0].start, numbers[-1].end, numbers)
        while (unit := vocabulary.unit_ids.match(tokens, quantity.end)) and unit[0] in target_names:
            quantity.units.append(target_names[unit[0]])
            quantity.end = unit[1]
            if unit[0] not in SCALES:
                break
        if quantity.units:
            return quantity
        if clock := vocabulary.clock_words.match(tokens, quantity.end):
            quantity.is_time, quantity.end = True, clock[1]
            index = quantity.start - 1
            while index > 0 and tokens[index] in vocabulary.connectors:
                index -= 1
            if index >= 0 and (period := vocabulary.periods.get(tokens[index : index + 1])):
                quantity.period, quantity.start = period, index
                return quantity
        index = quantity.end
        while index < len(tokens) and tokens[index] in vocabulary.connectors:
            index += 1
        if match := vocabulary.periods.match(tokens, index):
            # "At 2 in the morning" is a time, and "take 2 in the morning" is not.
            follows_connector = quantity.start > 0 and tokens[quantity.start - 1] in vocabulary.connectors
            if clock or (follows_connector if index > quantity.end else match[0] in ("am", "pm")):
                quantity.is_time = True
                quantity.period, quantity.end = match
        return quantity

    def keeps_quantities(self, quantities: Sequence[Quantity], tokens: Phrase, span_texts: Mapping[str, str]) -> bool:
        """Return whether the hypothesis `tokens` have all `quantities`, given the known `span_texts` by placeholder."""
        if not quantities:
            return True
        numbers = self._parse_target_numbers(tokens)
        readings = _collect_readings(numbers)
        for quantity in quantities:
            if not isinstance(quantity.numbers[0].value, str) and self.target_grammar.is_inexact(tokens):
                continue
            matches = [
                [number for number, values in zip(numbers, readings, strict=True) if values & source_values]
                for source_values in _collect_readings(quantity.numbers)
            ]
            if not all(matches) or not any(
                self._is_qualified(quantity, number, tokens, span_texts)
                and (not quantity.is_range or any(self._forms_range(low, number, tokens) for low in matches[0]))
                for number in matches[-1]
            ):
                return False
        return True

    def _forms_range(self, low: Number, high: Number, tokens: Phrase) -> bool:
        range_words, gap = get_unit_vocabulary(self.target_language).range_words, tokens[low.end : high.start]
        if low.end == high.start:  # digits that a dash may join
            return tokens[low.start][0].isdecimal()
        return 0 < len(gap) <= 2 and (not range_words or gap in range_words or gap[:1] in range_words)

    def _is_qualified(self, quantity: Quantity, number: Number, tokens: Phrase, span_texts: Mapping[str, str]) -> bool:
        vocabulary = get_unit_vocabulary(self.target_language)
        position = number.end
        for unit in quantity.units:
            starts = [position - 2] * (vocabulary.is_unit_first and position > 1)
            for start in range(position, min(position + _MAX_UNIT_DISTANCE + 1, len(tokens))):
                starts.append(start)
                if tokens[start] in PLACEHOLDERS or self._is_target_number(tokens[start]):
                    break
            unit_starts = [start for start in starts if any(matches_stems(tokens, start, form) for form in unit.forms)]
            if not unit_starts:
                return False
            position = unit_starts[-1] + 1
        if quantity.period is None:
            return True
        hour = quantity.get_hour(span_texts)
        # Digits need a clock word to be a time, and a transliteration of am or pm after them is not idiomatic.
        needs_native = vocabulary.has_native_periods and isinstance(number.value, str)
        if needs_native and not any(matches_stems(tokens, number.end, word) for word in vocabulary.clock_words):
            return False
        window = range(max(number.start - _MAX_PERIOD_DISTANCE, 0), number.end + _MAX_PERIOD_DISTANCE)
        return any(
            get_half_day(period, hour) == get_half_day(quantity.period, hour)
            or (hour is None and "night" in (period, quantity.period))
            for period in _find_periods(self.target_language, tokens, window)
            if not (needs_native and period in ("am", "pm"))
        )

    def find_invented_numbers(self, source_tokens: Phrase, tokens: Phrase) -> list[Number]:
        """Return the numbers in the hypothesis `tokens` that nothing in `source_tokens` accounts for."""
        numbers = self._parse_target_numbers(tokens)
        if not any(number.is_certain and not isinstance(number.value, str) for number in numbers):
            return []
        source_numbers = self._parse_source_numbers(source_tokens)
        readings = _collect_readings(numbers)
        source_values, values = set().union(*_collect_readings(source_numbers)), set().union(*readings)
        if self.source_grammar.is_inexact(source_tokens) or any(
            not number.is_certain and number.value not in {0, 1, *values} for number in source_numbers
        ):
            return []
        return [
            number
            for number, number_values in zip(numbers, readings, strict=True)
            if number.is_certain and not isinstance(number.value, str) and source_values.isdisjoint(number_values)
        ]

    def find_invented_periods(self, source_tokens: Phrase, tokens: Phrase) -> list[int]:
        """Return the indices of day periods beside a placeholder in `tokens`, if `source_tokens` have none."""
        indices = []
        for index, token in enumerate(tokens):
            if token and token in PLACEHOLDERS:
                vocabulary = get_unit_vocabulary(self.target_language)
                is_time = any(vocabulary.clock_words.match(tokens, index + offset) for offset in (1, 2))
                for neighbor in (index - 1, index + 1):
                    period = vocabulary.periods.get(tokens[neighbor : neighbor + 1])
                    if period and (is_time or (period in ("am", "pm") and neighbor > index)):
                        indices.append(neighbor)
        if not indices or not get_unit_vocabulary(self.source_language).clock_words:
            return []
        return [] if _find_periods(self.source_language, source_tokens, range(len(source_tokens))) else indices


get_quantity_checker = cache(QuantityChecker)


def has_number_mismatch(source: str, hypothesis: str, source_language: str, target_language: str) -> bool:
    """Return whether a translation changes, loses or invents a number, a unit or a day period.

    Args:
        source: A masked sentence.
        hypothesis: Its translation, with placeholders.
        source_language: The code of the language of `source`.
        target_language: The code of the language of `hypothesis`.
    """
    return get_quantity_checker(source_language, target_language).has_mismatch(source, hypothesis)


def matches_stems(tokens: Phrase, start: int, phrase: Phrase) -> bool:
    """Return whether `phrase` occurs at `tokens[start]`, with any inflection of the last characters of its words."""
    return start + len(phrase) <= len(tokens) and all(
        tokens[start + offset].startswith(word[: max(3, len(word) - 2)]) for offset, word in enumerate(phrase)
    )


def _find_periods(language: str, tokens: Phrase, starts: Iterable[int]) -> list[DayPeriod]:
    periods_by_initial = _index_periods(language)
    return [
        period
        for start in starts
        if start < len(tokens)
        for phrase, period in periods_by_initial.get(tokens[start][:1], ())
        if (
            tokens[start : start + len(phrase)] == phrase
            if period in ("am", "pm")
            else matches_stems(tokens, start, phrase)
        )
    ]


@cache
def _index_periods(language: str) -> dict[str, list[tuple[Phrase, DayPeriod]]]:
    """Return the words for the day periods of `language` by their first character."""
    periods_by_initial: dict[str, list[tuple[Phrase, DayPeriod]]] = {}
    for phrase, period in get_unit_vocabulary(language).periods.items():
        periods_by_initial.setdefault(phrase[0][:1], []).append((phrase, period))
    return periods_by_initial


def _build_number_test(first_tokens: frozenset[str]) -> Callable[[str], bool]:
    """Return a cached test of whether a word has a placeholder, a digit or the start of a number word."""

    def has_number(word: str) -> bool:
        return any(
            token in first_tokens or token[:1].isdecimal() or token in PLACEHOLDERS for token in fold_tokens(word)
        )

    return WordCache(has_number).__getitem__


def _join_digits(first: Number, second: Number) -> float | None:
    """Return 1980 for "nineteen eighty", and 530 for "five thirty"."""
    if isinstance(first.value, str) or isinstance(second.value, str) or first.end != second.start:
        return None
    return 100 * first.value + second.value if first.value < 100 and 10 <= second.value < 100 else None


def _collect_readings(numbers: Sequence[Number]) -> list[set[float | str]]:
    """Return the value of each number, plus the value that it forms with a neighbor."""
    readings = [{number.value} for number in numbers]
    for index in range(1, len(numbers)):
        if joined := _join_digits(numbers[index - 1], numbers[index]):
            readings[index - 1].add(joined)
            readings[index].add(joined)
    return readings
