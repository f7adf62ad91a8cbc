"""gettext catalogs (PO and POT). Only empty `msgstr` fields, their flags and the header are rewritten."""

import codecs
import gettext
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from babel.plural import to_gettext

from fairseq_indic.documents.base import DocumentContext, TextDocument, matches_language
from fairseq_indic.documents.messages import (
    Message,
    can_use_singular,
    get_plural_categories,
    get_plural_rule,
    is_metadata_message,
)

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_TOKEN = re.compile(
    rf"\s*+(?:(?P<comment>#.*)|(?P<keyword>msg(?:ctxt|id_plural|id|str(?:\[\d+\])?))(?P<strings>(?:\s*+{_STRING})++))"
)
_ESCAPE = re.compile(r"(?:\\[0-7]{1,3}|\\x[0-9A-Fa-f]{1,2})+|\\(.)")
_UNESCAPED = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True))
_ESCAPED = str.maketrans({character: f"\\{letter}" for letter, character in _UNESCAPED.items()})
_FIELD_ORDER = re.compile(r"(?:msgctxt )?msgid (?:msgstr|msgid_plural(?: msgstr\[\d+\])+)")
_CHARSET = re.compile(rb"(?i)Content-Type: *text/plain; *charset=(?!CHARSET|utf-?8|(?:us-)?ascii)([\w.:-]+)")
_PLURAL_FORMS = re.compile(r"nplurals\s*=\s*([1-6])\s*;\s*plural\s*=\s*([^;]+)")
_PRINTF_FLAG = re.compile(r"(?<![\w-])(?:c|objc|python|java-printf|javascript|php|perl|ruby|lua|awk|go)-format")


@dataclass
class _Entry:
    start: int  # of its first keyword, or of the `#|` comments before that, where a new flags comment belongs
    flags: re.Match[str] | None
    fields: dict[str, str] = field(default_factory=dict)
    translation_start: int = 0
    end: int = 0

    @property
    def is_translated(self) -> bool:
        return any(text for keyword, text in self.fields.items() if keyword.startswith("msgstr"))

    @property
    def is_complete(self) -> bool:
        return all(text for keyword, text in self.fields.items() if keyword.startswith("msgstr"))


class PoDocument(TextDocument):
    """A new translation is marked `fuzzy`, unless a translation memory supplied it."""

    def __init__(self, data: bytes, context: DocumentContext) -> None:
        if charset := _CHARSET.search(data, 0, 1 << 16):
            context = replace(context, settings=replace(context.settings, encoding=charset[1].decode()))
        super().__init__(data, context)
        entries = list(self._parse_entries())
        header = next((entry for entry in entries if not entry.fields["msgid"] and "msgctxt" not in entry.fields), None)
        messages = [entry for entry in entries if entry is not header]
        forms = self._update_header(header, messages)
        for entry in messages:
            is_metadata = is_metadata_message(entry.fields["msgid"], entry.fields.get("msgctxt", ""))
            if not (is_metadata or (context.target_language and entry.is_complete)):
                self._add_entry(entry, forms)

    def _parse_entries(self) -> Iterator[_Entry]:
        entry, flags, start, position = None, None, None, 0
        while token := _TOKEN.match(self.text, position):
            position, keyword = token.end(), token["keyword"]
            if entry and entry.translation_start and not (keyword or "").startswith("msgstr"):
                yield self._check_entry(entry)
                entry, flags, start = None, None, None
            if keyword:
                entry = entry or _Entry(token.start("keyword") if start is None else start, flags)
                if keyword in entry.fields:
                    raise self.make_error(
                        token.start("keyword"), f"repeats {keyword}. Add the missing field before it."
                    )
                entry.fields[keyword], entry.end = _decode_strings(token["strings"]), position
                if keyword.startswith("msgstr"):
                    entry.translation_start = entry.translation_start or token.start("keyword")
            elif token["comment"].startswith("#,"):
                flags = token
            elif token["comment"].startswith("#|") and start is None:
                start = token.start("comment")
            elif token["comment"].startswith("#~"):  # the comments so far belong to an obsolete entry
                flags, start = None, None
        if rest := self.text[position:].lstrip():
            raise self.make_error(
                len(self.text) - len(rest), "is not a comment, or a keyword with a quoted string. Run `msgfmt --check`."
            )
        if entry:
            yield self._check_entry(entry)

    def _check_entry(self, entry: _Entry) -> _Entry:
        if not _FIELD_ORDER.fullmatch(keywords := " ".join(entry.fields)):
            raise self.make_error(entry.start, f"starts an incomplete entry ({keywords}). Run `msgfmt --check`.")
        return entry

    def _update_header(self, header: _Entry | None, messages: list[_Entry]) -> list[tuple[bool, bool]]:
        """Set the language, character set and plural rule. Return whether each form covers 1, and other counts."""
        language = self.context.target_language or self.context.source_language
        lines = header.fields.get("msgstr", "").splitlines() if header else []
        fields = {name.strip().lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        translated = [entry for entry in messages if entry.is_translated]
        if translated:
            self.context.check_language(fields.get("language"), "target")
        rule = _PLURAL_FORMS.search(fields.get("plural-forms", ""))
        if rule and any("msgid_plural" in entry.fields for entry in translated):  # their forms follow this rule
            form_count, formula = int(rule[1]), rule[2].strip()
        else:
            form_count, formula = _get_gettext_rule(language)
        updates = {
            "Language": fields["language"] if matches_language(fields.get("language", ""), language) else language,
            "Content-Type": "text/plain; charset=UTF-8",
            "Plural-Forms": f"nplurals={form_count}; plural={formula};",
        }
        for name, value in updates.items():
            index = next((i for i, line in enumerate(lines) if line.lower().startswith(f"{name.lower()}:")), len(lines))
            lines[index : index + 1] = [f"{name}: {value}"]
        text = _format_field("msgstr", "".join(f"{line}\n" for line in lines))
        if header:
            self.add_edit(header.translation_start, header.end, lambda: text)
        else:
            self.add_edit(0, 0, lambda: f'msgid ""\n{text}\n\n')
        try:
            forms = list(map(gettext.c2py(formula), range(100)))
        except (ValueError, ZeroDivisionError) as error:
            raise self.make_error(header.start if header else 0, f"has an invalid Plural-Forms: {error}.") from error
        return [(forms[1] == form and form_count > 1, forms.count(form) > 1) for form in range(form_count)]

    def _add_entry(self, entry: _Entry, forms: list[tuple[bool, bool]]) -> None:
        singular, plural = entry.fields["msgid"], entry.fields.get("msgid_plural")
        sources = {"msgstr": singular}
        if plural is not None:
            sources = {
                f"msgstr[{form}]": singular
                if covers_one and can_use_singular(singular, plural, covers_more)
                else plural
                for form, (covers_one, covers_more) in enumerate(forms)
            }
        is_format_string = bool(entry.flags and _PRINTF_FLAG.search(entry.flags["comment"]))
        existing = {keyword: entry.fields.get(keyword) for keyword in sources if self.context.target_language}
        messages = {
            keyword: Message([source], is_format_string, has_mnemonics=True)
            for keyword, source in sources.items()
            if not existing.get(keyword)
        }
        self.passages += messages.values()

        def format_translations() -> str:
            texts = existing | {keyword: message.get_target_text() for keyword, message in messages.items()}
            return "\n".join([_format_field(keyword, text or "") for keyword, text in texts.items()])

        def format_flag(text: str) -> str | None:
            return text if any(message.needs_review for message in messages.values()) else None

        self.add_edit(entry.translation_start, entry.end, format_translations)
        if not entry.flags:
            self.add_edit(entry.start, entry.start, partial(format_flag, "#, fuzzy\n"))
        elif "fuzzy" not in entry.flags["comment"]:
            offset = entry.flags.start("comment") + 2
            self.add_edit(offset, offset, partial(format_flag, " fuzzy,"))


def _get_gettext_rule(language: str) -> tuple[int, str]:
    """Return the number of plural forms of `language`, and their formula in its customary spelling if it has one."""
    formula = to_gettext(get_plural_rule(language)).partition("plural=")[2].rstrip(";")
    rule, categories = get_plural_rule(language), get_plural_categories(language)
    expected = [categories.index(rule(count)) for count in range(200)]
    candidates = ("0", "(n != 1)", "(n > 1)", "(n == 1 ? 0 : n == 2 ? 1 : 2)")
    matches = (candidate for candidate in candidates if list(map(gettext.c2py(candidate), range(200))) == expected)
    return len(categories), next(matches, formula)


def _decode_strings(source: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        if match[1]:
            return _UNESCAPED.get(match[1], match[0])
        return codecs.decode(match[0], "unicode_escape").encode("latin-1", "replace").decode(errors="replace")

    text = "".join([string[1:-1] for string in re.findall(_STRING, source)])
    return _ESCAPE.sub(unescape, text) if "\\" in text else text


def _format_field(keyword: str, text: str) -> str:
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    strings = [f'"{line.translate(_ESCAPED)}"' for line in ([""] * (len(lines) != 1) + lines)]
    return f"{keyword} " + "\n".join(strings)
