"""Parsing and spelling of numbers in every language, and the per-language table of words for quantities."""

__lazy_modules__ = ["indic_numtowords"]

import tomllib
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, NamedTuple

import indic_numtowords
import regex

from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.spans import PLACEHOLDERS
from fairseq_indic.text.terms import fold_spelling
from fairseq_indic.text.word_cache import WordCache

type Phrase = tuple[str, ...]  # folded tokens

SCALES = {
    "hundred": 100, "thousand": 1000, "lakh": 10**5, "million": 10**6, "crore": 10**7, "billion": 10**9,
    "trillion": 10**12,
}  # fmt: skip
TOKEN_PATTERN = regex.compile(
    rf"[{PLACEHOLDERS}]|\d{{1,15}}(?:,\d{{2,3}}){{0,7}}(?:\.\d{{1,15}})?|[\p{{L}}\p{{M}}\u200c\u200d]++"
    r"|[,;:!?।()\[\]\"“”]"
)
_MAX_SPELLED = 10**9 - 1  # the limit of indic-numtowords
_MIN_TRUNCATED_LENGTH = 7  # a number word this long may vary in its last two characters
_TRAILING_MARKS = regex.compile(r"(?<=..)\p{M}+$")
_FOLDED_TOKENS = WordCache(lambda token: fold_spelling(normalize(token)))


class Number(NamedTuple):
    """A number in a list of tokens."""

    start: int
    end: int
    value: float | str  # a placeholder stands for itself
    is_certain: bool  # False for an inflected or ambiguous word, which may not be a number


class PhraseTable[Value](dict[Phrase, Value]):
    """A dictionary of phrases with longest-match lookup."""

    MAX_LENGTH = 4

    def match(self, tokens: Phrase, start: int) -> tuple[Value, int] | None:
        """Return the value and the end index of the longest phrase at `tokens[start]`, or None."""
        for end in range(min(start + self.MAX_LENGTH, len(tokens)), start, -1):
            if (phrase := tokens[start:end]) in self:
                return self[phrase], end
        return None


def fold_tokens(text: str) -> Phrase:
    """Return the words, digit strings, placeholders and separators of `text`, with spelling variants folded."""
    return tuple(map(_FOLDED_TOKENS.__getitem__, TOKEN_PATTERN.findall(text)))


def split_entries(entries: str) -> list[str]:
    """Split a list of quantities.toml."""
    return [entry for part in entries.replace("/", ",").split(",") if (entry := normalize(part))]


def get_language_table(language: str) -> dict[str, Any]:
    """Return the section of quantities.toml for the code `language`, which is empty if there is none."""
    return _load_tables().get(language, {})


@cache
def _load_tables() -> dict[str, dict[str, Any]]:
    return tomllib.loads(files(__package__).joinpath("resources/quantities.toml").read_text("utf-8"))


class NumberGrammar:
    """The cardinal numbers of the language with the code `language`."""

    def __init__(self, language: str) -> None:
        self._language, self._table = language, get_language_table(language)
        self._spellings = {int(value): split_entries(words) for value, words in self._table.get("numbers", {}).items()}
        self._values = PhraseTable[int]()
        for value in sorted({*range(100), *range(100, 1000, 100), *self._spellings}):
            for spelling in self._generate_spellings(value):
                self._values.setdefault(fold_tokens(spelling), value)
        self._scales = PhraseTable[int]()
        for name, value in SCALES.items():
            self._scales |= dict.fromkeys(map(fold_tokens, split_entries(self._get_units().get(name, ""))), value)
        self._ambiguous, self._inexact = self.get_words("ambiguous"), self.get_words("inexact")
        self._conjunctions, self._articles = self.get_words("conjunction"), self.get_words("article")
        self.first_tokens = frozenset(phrase[0] for phrase in (*self._values, *self._scales))
        # Alone, these are never certain to be numbers.
        self.weak_tokens = self._ambiguous | {phrase[0] for phrase, value in self._values.items() if value < 2}
        self._may_start_number = WordCache(
            lambda token: (
                token in self.first_tokens or token[:1].isdecimal() or self._inflected_values[token] is not None
            )
        )
        self._inflected_values = WordCache(self._find_inflected_value, 10_000)

    def get_words(self, key: str) -> frozenset[str]:
        """Return the folded tokens of the list `key` in the language's table."""
        return frozenset(fold_tokens(self._table.get(key, "").replace(",", " ")))

    def spell_number(self, value: int) -> str:
        """Return `value` in words, or in digits if the language has no spelling for it."""
        spellings = self._generate_spellings(value)
        return normalize(spellings[0]).rstrip("\u200c") if spellings else str(value)

    def is_inexact(self, tokens: Iterable[str]) -> bool:
        """Return whether `tokens` have a word such as "half" or "dozen", which a translation may turn into a number."""
        return not self._inexact.isdisjoint(tokens)

    def parse_numbers(self, tokens: Phrase) -> list[Number]:
        """Return the numbers in the folded `tokens`, from left to right: placeholders, digits and number words."""
        numbers: list[Number] = []
        index = 0
        while index < len(tokens):
            if tokens[index] and tokens[index] in PLACEHOLDERS:
                number: Number | None = Number(index, index + 1, tokens[index], True)
            elif not self._may_start_number[tokens[index]]:
                number = None
            else:
                number = self._parse_compound(tokens, index)
                if number and index and tokens[index - 1] in self._articles and self._scales.match(tokens, index):
                    number = number._replace(start=index - 1)
                # An unparsed scale may precede it: an inflected one, or any in a language without a list of them.
                follows_uncertain = numbers and numbers[-1].end == index and not numbers[-1].is_certain
                if number and not tokens[index][0].isdecimal() and (follows_uncertain or not self._scales):
                    number = number._replace(is_certain=False)
            if number:
                numbers.append(number)
            index = number.end if number else index + 1
        return numbers

    def _parse_compound(self, tokens: Phrase, start: int) -> Number | None:
        """Parse a sum of products, as in "two thousand five hundred and six"."""
        terms: list[float] = []  # in descending order
        end, limit, is_certain = start, 0, True  # the next term must be below `limit`
        while end < len(tokens):
            if (scale := self._scales.match(tokens, end)) and (not terms or terms[-1] < scale[0]):
                factor = 0.0
                while terms and terms[-1] < scale[0]:
                    factor += terms.pop()
                terms.append((factor or 1) * scale[0])
                limit, end = scale
                continue
            has_connector = limit >= 100 and tokens[end] in self._conjunctions
            term = self._parse_term(tokens, end + has_connector, bool(terms))
            if not term or (terms and not 0 < float(term.value) < limit):
                break
            if has_connector and (scale := self._scales.match(tokens, term.end)) and scale[0] == limit:
                break  # "between one thousand and two thousand"
            value, end, is_certain = float(term.value), term.end, is_certain and term.is_certain
            terms.append(value)
            is_tens = value % 100 >= 20 and value % 10 == 0 and self._table.get("joins_tens")
            limit = 0 if tokens[end - 1][:1].isdecimal() else 10 if is_tens else 100 if value >= 100 else 0
        if not terms:
            return None
        value = round(sum(terms), 6)
        is_ambiguous = end == start + 1 and (tokens[start] in self._ambiguous or (value < 2 and tokens[start] > ":"))
        is_ambiguous |= self.is_inexact(tokens[max(start - 1, 0) : end + 1])  # "twenty third", "साढ़े चार"
        return Number(start, end, value, is_certain and not is_ambiguous)

    def _parse_term(self, tokens: Phrase, index: int, is_continuation: bool) -> Number | None:
        if index == len(tokens):
            return None
        if tokens[index][:1].isdecimal():
            return None if is_continuation else Number(index, index + 1, float(tokens[index].replace(",", "")), True)
        if match := self._values.match(tokens, index):
            return Number(index, match[1], match[0], True)
        value = self._inflected_values[tokens[index]]
        return None if value is None else Number(index, index + 1, value, False)

    def _find_inflected_value(self, token: str) -> int | None:
        """Return the value of the longest number word whose stem starts `token`, as in "seventh" and "পাঁচটায়"."""
        prefixes = (token[:length] for length in range(min(len(token), 30), 1, -1))
        return next((self._stem_values[prefix] for prefix in prefixes if prefix in self._stem_values), None)

    @cached_property
    def _stem_values(self) -> dict[str, int]:
        stems = {}
        for phrase, value in (self._scales | self._values).items():
            if len(phrase) == 1:
                stem = _TRAILING_MARKS.sub("", phrase[0])
                stems[phrase[0][:-2] if len(stem) >= _MIN_TRUNCATED_LENGTH and not stem.isascii() else stem] = value
        return stems

    def _get_units(self) -> dict[str, str]:
        return self._table.get("units", {})

    def _generate_spellings(self, value: int) -> Sequence[str]:
        spellings = list(self._spellings.get(value, ()))
        library = indic_numtowords.numtowords
        is_supported = self._language in library.supported_langs + library.extended_supported_langs
        if is_supported and value <= self._table.get("max_spelled", _MAX_SPELLED):
            spellings += indic_numtowords.num2words(value, self._language, variations=True)
        return spellings


get_number_grammar = cache(NumberGrammar)
