"""Units of measurement, currencies and times of day: their names in every language."""

__lazy_modules__ = ["babel", "babel.units"]

from functools import cache
from typing import Any, Literal, NamedTuple, get_args

import babel
import babel.units
import regex

from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.number_words import SCALES, Phrase, PhraseTable, fold_tokens, get_language_table, split_entries

DayPeriod = Literal["am", "pm", "morning", "afternoon", "evening", "night"]

_CLDR_UNITS = [
    f"{category}-{name}"
    for category, names in {
        "duration": "millisecond second minute hour day week month year",
        "mass": "microgram milligram gram kilogram tonne ounce pound",
        "length": "millimeter centimeter meter kilometer inch foot mile",
        "volume": "milliliter liter gallon cup teaspoon tablespoon",
        "area": "square-foot square-meter square-kilometer acre hectare",
        "speed": "kilometer-per-hour mile-per-hour",
        "temperature": "celsius fahrenheit",
        "digital": "kilobyte megabyte gigabyte terabyte",
        "power": "watt kilowatt megawatt",
        "electric": "volt",
        "energy": "calorie",
        "concentr": "percent",
    }.items()
    for name in names.split()
]
_DIGITS = regex.compile(r"\d")
_LETTER = regex.compile(r"\p{L}")


class UnitNames(NamedTuple):
    """The names of one unit in one language."""

    singular: str
    plural: str
    forms: tuple[Phrase, ...]  # all that are recognized


class UnitVocabulary:
    """The unit names and time words of the language with the code `language`.

    Attributes:
        names: The names of each unit that has any, by unit id.
        unit_ids: The unit id of each name.
        periods: The day period of each word for one.
        clock_words: The forms of the word that follows an hour, such as "o'clock".
        range_words: The words between the two numbers of a range.
        first_tokens: The first token of each unit name and time word.
        partitive: The word between a measure and its noun, if there is one.
        expressions: The value, and perhaps the unit id, of phrases such as "twice".
        connectors: The words that may stand between a time and its day period.
        plural_suffixes: The endings of plural nouns.
        has_native_periods: Whether a time is written with a word such as "evening", and not with am or pm.
        is_unit_first: Whether a unit precedes its number.
    """

    def __init__(self, language: str) -> None:
        self._table = get_language_table(language)
        own_entries: dict[str, str] = self._table.get("units", {})
        self.names: dict[str, UnitNames] = {}
        self.unit_ids = PhraseTable[str]()
        for unit_id in dict.fromkeys([*own_entries, *_CLDR_UNITS]):
            entry = own_entries.get(unit_id, "")
            cldr_names = _get_cldr_names(unit_id, language) if unit_id in _CLDR_UNITS else []
            if generated := split_entries(entry.partition(",")[0]) or cldr_names:
                forms = tuple(dict.fromkeys(map(fold_tokens, split_entries(entry) + cldr_names)))
                self.names[unit_id] = UnitNames(generated[0], generated[-1], forms)
                self.unit_ids |= dict.fromkeys(forms, unit_id)
        for scale in SCALES:  # the English word is better than a second number, as in "2 1000000"
            self.names.setdefault(scale, UnitNames(scale, scale, ((scale,),)))
        self.periods = PhraseTable[DayPeriod]()
        for period in get_args(DayPeriod):
            self.periods |= dict.fromkeys(map(fold_tokens, self._get_entries(period)), period)
        if not self.periods:
            self.periods |= {("am",): "am", ("pm",): "pm"}
        self.clock_words = PhraseTable[bool]((fold_tokens(word), True) for word in self._get_entries("clock"))
        self.range_words = PhraseTable[bool]((fold_tokens(word), True) for word in self._get_entries("range"))
        self.first_tokens = frozenset(phrase[0] for phrase in (*self.unit_ids, *self.periods, *self.clock_words))
        self.partitive = fold_tokens(self._table.get("partitive", ""))
        self.expressions = PhraseTable[list[Any]](
            (fold_tokens(phrase), meaning) for phrase, meaning in self._table.get("expressions", {}).items()
        )
        self.connectors = frozenset(fold_tokens(" ".join(self._get_entries("connectors"))))
        self.plural_suffixes = fold_tokens(" ".join(self._get_entries("plural_suffixes")))
        self.has_native_periods = "{clock}" in self._table.get("time", "{clock}") and "morning" in self._table
        self.is_unit_first: bool = self._table.get("unit_first", False)

    def format_range(self, low: str, high: str) -> str:
        """Join two numbers with the language's word for a range, or else with a dash."""
        words = self._get_entries("range")
        return f"{low} {words[0]} {high}" if words else f"{low}-{high}"

    def format_time(self, number: str, hour: int | None, period: DayPeriod | None) -> str:
        """Format a time of day.

        Args:
            number: The time, in digits or words.
            hour: Its hour, if known.
            period: The day period that the source gives, if any.
        """
        template = self._table.get("time", "{period} {number} {clock}")
        clock_word = next(iter(self._get_entries("clock")), "")
        if period is None:
            template = template if "{clock}" in template else "{number} {clock}"
            return template.format(number=number, period="", clock=clock_word).strip()
        half_day = get_half_day(period, hour)
        if hour is None or not self.has_native_periods:
            return f"{number} {half_day}"
        period_word = self._get_entries(get_day_period(half_day, hour))[0]
        return template.format(number=number, period=period_word, clock=clock_word)

    def _get_entries(self, key: str) -> list[str]:
        return split_entries(self._table.get(key, ""))


get_unit_vocabulary = cache(UnitVocabulary)


def get_half_day(period: DayPeriod, hour: int | None) -> DayPeriod:
    """Return "am" or "pm" for `hour` in `period`."""
    if period == "night":
        return "am" if hour is not None and hour % 12 < 6 else "pm"
    return "am" if period in ("am", "morning") else "pm"


def get_day_period(half_day: DayPeriod, hour: int) -> DayPeriod:
    """Return the part of the day that contains `hour` in `half_day`, which is "am" or "pm"."""
    if half_day == "am":
        return "night" if hour % 12 < 4 else "morning"
    return "afternoon" if hour % 12 < 4 else "evening" if hour % 12 < 8 else "night"


def _get_cldr_names(unit_id: str, language: str) -> list[str]:
    """Return the singular and the plural, without any for which CLDR has only the language-neutral symbol."""
    if not babel.localedata.exists(language):
        return []
    names = [normalize(_DIGITS.sub("", babel.units.format_unit(count, unit_id, locale=language))) for count in (1, 2)]
    return [name for name in names if _LETTER.search(name) and (language == "en" or not regex.search("[A-Za-z]", name))]
