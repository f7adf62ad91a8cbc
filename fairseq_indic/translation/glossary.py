"""User-defined term translations, which pass through the model as protected spans."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Self

import regex

from fairseq_indic.corpus.readers.base import ColumnsError, ReadContext
from fairseq_indic.corpus.settings import ReadSettings
from fairseq_indic.errors import UserError
from fairseq_indic.io.files import StrPaths, to_paths
from fairseq_indic.languages import Direction
from fairseq_indic.text.inflection import inflect_word
from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.spans import Span
from fairseq_indic.text.stop_words import get_stop_words
from fairseq_indic.translation.bilingual import BilingualResource, find_side_order
from fairseq_indic.translation.glossary_tables import GlossaryFile, Term, is_latin_text

logger = logging.getLogger(__name__)

MAX_TERM_TOKENS = 1000

type _Key = tuple[str, ...]  # case-folded tokens
type _Acronyms = tuple[tuple[int, str], ...]  # the index and the spelling of each token that matches by case

_TOKEN = regex.compile(r"\w+|[^\w\s]")
_ACRONYM = regex.compile(r"[A-Z]{2,6}s?")
_PREPOSITIONS = {"of", "in", "for", "to", "on", "up", "out", "off", "down", "at", "by", "with"}
_FUNCTION_WORDS = get_stop_words("en") | {"who", "can", "do", "has", "may", "no", "not", "should", "will"}


class TermIndex:
    """The terms of one direction. They match whole words, ignoring white space, and case except in acronyms.

    Args:
        term_lists: The terms of each file. A later file overrides an earlier one.
        source_language: The code of the terms' language. English terms also match their inflected forms.
    """

    def __init__(self, term_lists: Iterable[Sequence[Term]], source_language: str) -> None:
        terms: dict[tuple[_Key, _Acronyms], Term] = {}
        for term_list in term_lists:
            terms |= _index_terms(term_list)
        self._translations: dict[_Key, dict[_Acronyms, str]] = {}
        for (key, acronyms), term in sorted(terms.items(), key=lambda item: -len(item[0][1])):
            self._translations.setdefault(key, {})[acronyms] = term.translation
        if source_language == "en":  # afterwards, so that a listed form overrides a generated one
            for (key, acronyms), term in terms.items():
                for form_key, form_acronyms in _inflect_term(key, acronyms, term):
                    self._translations.setdefault(form_key, {}).setdefault(form_acronyms, term.translation)
        self._prefixes = {key[:length] for key in self._translations for length in range(1, len(key) + 1)}

    def add_term_spans(self, spans: list[Span], line: str) -> list[Span]:
        """Merge the terms of `line` into its `spans`. A term may contain a span ("Windows 11"), but not split one."""
        interior_positions = {position for span in spans for position in range(span.start + 1, span.end)}
        tag_starts = {span.start for span in spans if span.kind == "tag"}
        tokens = list(_TOKEN.finditer(line))
        folded_tokens = [_fold_token(token[0]) for token in tokens]
        # In a sentence in capitals, such as "WHO IS AT RISK?", case is no evidence of an acronym.
        is_capitalized = line.isupper() and sum(token in _FUNCTION_WORDS for token in folded_tokens) > 1
        terms: list[Span] = []
        for first_index, token in enumerate(tokens):
            if token.start() in interior_positions or (terms and token.start() < terms[-1].end):
                continue
            longest_match = None
            for last_index in range(first_index, len(tokens)):
                key, last_token = tuple(folded_tokens[first_index : last_index + 1]), tokens[last_index]
                if key not in self._prefixes or last_token.start() in tag_starts:
                    break
                if key not in self._translations or last_token.end() in interior_positions:
                    continue
                ignores_acronyms = is_capitalized and len(key) == 1 and key[0] in _FUNCTION_WORDS
                for acronyms, translation in self._translations[key].items():
                    if all(not ignores_acronyms and tokens[first_index + i][0] == text for i, text in acronyms):
                        longest_match = Span(token.start(), last_token.end(), "term", translation)
                        break
            if longest_match:
                terms.append(longest_match)
        covered_positions = {position for term in terms for position in range(term.start, term.end)}
        return sorted([*terms, *(span for span in spans if span.start not in covered_positions)])


class Glossary(BilingualResource[GlossaryFile | Mapping[str, str], list[Term], TermIndex]):
    """Fixed translations of terms. The languages are matched to the translator's direction on first use.

    Args:
        terms: The translation of each source term.
    """

    def __init__(self, terms: Mapping[str, str]) -> None:
        if not all(_TOKEN.search(normalize(text)) for entry in terms.items() for text in entry):
            raise UserError("The glossary has a blank term or translation. Remove that entry.")
        super().__init__([dict(terms)] if terms else [], ReadSettings())

    @classmethod
    def read(cls, path: StrPaths, encoding: str = "utf-8") -> Self:
        """Read glossary files.

        Args:
            path: A TSV, CSV, XLSX or ODS file with a column for each language, or several. A later one overrides.
            encoding: The encoding of text files.
        """
        glossary = cls({})
        glossary._files = [GlossaryFile.read(file_path, encoding) for file_path in to_paths(path)]
        return glossary

    def _read_entries(self, file: GlossaryFile | Mapping[str, str], context: ReadContext) -> list[Term]:
        if isinstance(file, GlossaryFile):
            return file.extract_terms(context)
        sides = [[" ".join(text.split()) for text in side] for side in (file.keys(), file.values())]
        order = find_side_order(sides, context)
        if not order and not all(map(is_latin_text, sides)):
            raise ColumnsError(
                f"The glossary's entries, such as {sides[0][0]!r}: {sides[1][0]!r}, are not in "
                f"{context.source.name} and {context.target.name}. Pass a glossary for those languages."
            )
        source, target = order or (0, 1)
        pairs = zip(sides[source], sides[target], strict=True)
        return [Term(text, translation, is_reversed=source > target) for text, translation in pairs]

    def _identifies_languages(self, file: GlossaryFile | Mapping[str, str], context: ReadContext) -> bool:
        if isinstance(file, GlossaryFile) and file.names_languages(context):
            return True
        return all(_build_key(term.text) == _build_key(term.translation) for term in self._read_entries(file, context))

    def _build_index(self, entries: list[list[Term]], direction: Direction) -> TermIndex:
        return TermIndex(entries, direction[0])


def _index_terms(terms: Sequence[Term]) -> dict[tuple[_Key, _Acronyms], Term]:
    """Key the `terms` of one file. Two translations of a term are an error, unless the file is read in reverse."""
    indexed: dict[tuple[_Key, _Acronyms], Term] = {}
    ambiguous_terms = []
    for term in terms:
        if len(key := _build_key(term.text)) > MAX_TERM_TOKENS:
            raise UserError(
                f"{term.location}: the term {term.text[:40]!r}... has over {MAX_TERM_TOKENS:,} tokens. "
                "Put one term in each row."
            )
        first = indexed.setdefault((key, _find_acronyms(term.text)), term)
        if normalize(first.translation).casefold() != normalize(term.translation).casefold():
            if not term.is_reversed:
                raise UserError(f"{term.location}: {term.text!r} already has another translation. Keep only one.")
            ambiguous_terms.append(term)
    if ambiguous_terms:
        logger.warning(
            "%s: %r has several translations, and the first is used. Such rows: %d.",
            ambiguous_terms[0].location,
            ambiguous_terms[0].text,
            len(ambiguous_terms),
        )
    return indexed


def _find_acronyms(term: str) -> _Acronyms:
    """A phrase that is all in capitals is a style, and a term with a digit (COVID-19) is no ordinary word."""
    tokens = _TOKEN.findall(normalize(term))
    if (term.isupper() and " " in term) or any(map(str.isdigit, term)):
        return ()
    return tuple((index, token) for index, token in enumerate(tokens) if _ACRONYM.fullmatch(token))


def _inflect_term(key: _Key, acronyms: _Acronyms, term: Term) -> Iterator[tuple[_Key, _Acronyms]]:
    """Inflect the head word: the one before a preposition ("certificate of birth", "log in"), or else the last."""
    head = next((index - 1 for index in range(1, len(key)) if key[index] in _PREPOSITIONS), len(key) - 1)
    if head and key[head] == "-":  # "mother-in-law"
        head -= 1
    for index in {head, len(key) - 1} if key else ():
        word = key[index]
        if not (word.isascii() and word.isalpha() and len(word) > 1) or (word in _FUNCTION_WORDS and not acronyms):
            continue
        if index in dict(acronyms):
            plural_acronyms = tuple((i, text + "s" * (i == index)) for i, text in acronyms)
            yield (*key[:index], word + "s", *key[index + 1 :]), plural_acronyms
        else:
            for form in inflect_word(word, term.can_be_verb and index == 0):
                yield (*key[:index], form, *key[index + 1 :]), acronyms


def _fold_token(token: str) -> str:
    return token.lower() if token.isascii() else normalize(token).casefold().replace("’", "'")


def _build_key(term: str) -> _Key:
    return tuple(map(_fold_token, _TOKEN.findall(normalize(term))))
