"""What software formats have in common: keyboard mnemonics, format directives and plural forms."""

import re
from collections import Counter
from functools import cache

from babel import Locale, localedata
from babel.plural import PluralRule

from fairseq_indic.documents.passages import Passage, merge_text, protect_text
from fairseq_indic.documents.segments import Kind, Part

DIRECTIVE = re.compile(r"%%|%(?:\d+\$|\(\w+\))?[-+#0,']*(?:\d+|\*)?(?:\.(?:\d+|\*))?(?:hh?|ll?|[Ljzt])?[A-Za-z@]")
_PERCENT_SIGN = re.compile(rf"{DIRECTIVE.pattern}|%")
_REFERENCE = re.compile(r"(\$t\([^()]*\)|@(?:\.\w+)?:[\w.]*\w)")  # to another message, in i18next and Vue I18n
_ALTERNATIVE_SEPARATOR = re.compile(r"( \| )")  # between the plural forms of Vue I18n, or the parts of a title
_BRACED_SYNTAX = re.compile(r"\{[^{|}]*+[{|]")  # an ICU message or a template filter, which must not be split
# A whole message that a program interprets: a path, a locale tag or a date pattern.
_PROGRAM_VALUE = re.compile(
    r"""(?x) (?:\.{1,2}/|/[\w.-]++/)[\w./-]*+ | [\w.-]*+/[\w./-]*\.[a-z]\w{1,4} | [a-z]{2}[-_][A-Z]{2}
    | (?=.*(?:yy|YY|MM|mm))(?:(?:([yYMdDEHhms])\1*+|[aA])(?:[ ,./:-]++|\Z)){2,}"""
)
# As in "E_xit" and "Save &As", but not "user_name", "R&D" or "&nbsp;".
_MNEMONIC = re.compile(r"(?:^[A-Z][a-z]*(?=[&_][a-z])|^| )([&_])(?=[A-Za-z]+(?![\w;]))")
_LABEL_SUFFIX = re.compile(r"(?:\.\.\.|[…:])?\s*\Z")
# Messages that ask the translator for a credit or a setting, in GTK, KDE, Qt and WordPress.
_METADATA_MESSAGE = re.compile(
    r"""(?ix) translators?[-_]credits? | default:(?:ltr|rtl|mm|inch) | calendar:\w+(?::\d)? | ltr | rtl
    | qt_layout_direction | html_lang_attribute | number_format_\w+ | _:\ (?:name|email)\ of\ translators\n.*"""
)
_METADATA_CONTEXT = re.compile(r"(?i)(?:name|email|roles|credit) (?:of|for) translators")
_MAX_LABEL_CHARACTERS = 80
_PLURAL_CATEGORIES = ("zero", "one", "two", "few", "many", "other")


class Message(Passage):
    """A string of a user interface.

    Args:
        parts: Its decoded text and its markup.
        is_format_string: Whether the program passes it to printf, so that a literal percent sign must be doubled.
        has_mnemonics: Whether `&` or `_` may mark a keyboard mnemonic. It moves to the end, as in "खोलें (_O)".
    """

    __slots__ = ("_is_format_string", "_mnemonic", "_source")

    def __init__(self, parts: list[Part], is_format_string: bool = False, has_mnemonics: bool = False) -> None:
        parts = merge_text(parts)
        self._source = text = "".join([part for part in parts if isinstance(part, str)])
        self._is_format_string, self._mnemonic = is_format_string, ""
        if has_mnemonics and parts == [text] and len(text) <= _MAX_LABEL_CHARACTERS:
            match = _MNEMONIC.search(text)
            if match and text.count(match[1]) == 1 and text.lstrip("&_")[0].isupper():
                self._mnemonic = f" ({match[1]}{text[match.end()].upper()})"
                parts = [text.replace(match[1], "")]
        if "$t(" in text or "@" in text:
            parts = _protect_matches(parts, _REFERENCE, Kind.WORD)
        if " | " in text and not _BRACED_SYNTAX.search(text):
            parts = _protect_matches(parts, _ALTERNATIVE_SEPARATOR, Kind.BOUNDARY)
        is_literal = parts == [text] and (_PROGRAM_VALUE.fullmatch(text) or is_metadata_message(text))
        super().__init__([protect_text(text)] if is_literal else parts)

    @property
    def needs_review(self) -> bool:
        """Also true if a translation from a memory lacks a format directive of the source."""
        return super().needs_review or (
            self._is_format_string and not _count_directives(self._source) <= _count_directives(self.get_target_text())
        )

    def get_target(self) -> list[Part]:
        parts = super().get_target()
        if not self.is_changed:
            return [self._source] if self._mnemonic else parts
        directives = Counter(map(_remove_argument_index, _PERCENT_SIGN.findall(self._source)))

        def escape_new_directive(match: re.Match[str]) -> str:
            directives[key := _remove_argument_index(match[0])] -= 1
            return match[0] if directives[key] >= 0 or match[0] == "%%" else f"%{match[0]}"

        for index, part in enumerate(parts):
            if isinstance(part, str):
                if self._is_format_string:
                    part = _PERCENT_SIGN.sub(escape_new_directive, part)
                if "{" not in self._source and "}" not in self._source:  # they would start a variable
                    part = part.replace("{", "(").replace("}", ")")
                parts[index] = _LABEL_SUFFIX.sub(rf"{self._mnemonic}\g<0>", part, 1) if self._mnemonic else part
        return parts


def is_metadata_message(text: str, context: str = "") -> bool:
    """Return whether the message `text`, with the gettext `context`, asks for a credit or a setting."""
    return bool(_METADATA_MESSAGE.fullmatch(text) or _METADATA_CONTEXT.fullmatch(context))


@cache
def get_plural_rule(language: str) -> PluralRule:
    """Return the CLDR plural rule of `language`, or that of English if CLDR has no data for it."""
    rule = Locale.parse(language).plural_form if localedata.exists(language) else None
    return rule if rule and (rule.tags or language not in ("mai", "mni", "sa")) else Locale("en").plural_form


def get_plural_categories(language: str) -> list[str]:
    """Return the plural categories of `language`, in the order of gettext's forms."""
    tags = get_plural_rule(language).tags
    return [category for category in _PLURAL_CATEGORIES if category in tags or category == "other"]


def can_use_singular(singular: str, plural: str, covers_other_counts: bool) -> bool:
    """Return whether `singular` is a correct source for the form for 1.

    In Hindi that form also covers 0, so "One file" is not correct there, although "%d file" is.
    """
    return not covers_other_counts or _has_variable(singular) or not _has_variable(plural)


def _has_variable(text: str) -> bool:
    return "{" in text or bool(DIRECTIVE.search(text))


def _count_directives(text: str) -> Counter[str]:
    """Count the directives that take an argument."""
    return Counter(_remove_argument_index(directive) for directive in DIRECTIVE.findall(text) if directive != "%%")


def _remove_argument_index(directive: str) -> str:
    """Convert `%2$s` to `%s`. An approved translation may add indices, to reorder the arguments."""
    return re.sub(r"\d+\$", "", directive)


def _protect_matches(parts: list[Part], pattern: re.Pattern[str], kind: Kind) -> list[Part]:
    """Replace each match of `pattern`, which has one group, with markup of `kind`."""
    return [
        protect_text(str(chunk), kind) if index % 2 else chunk
        for part in parts
        for index, chunk in enumerate(pattern.split(part) if isinstance(part, str) else [part])
    ]
