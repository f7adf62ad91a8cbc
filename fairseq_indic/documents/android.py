"""Android string resources: strings, string arrays and plurals, with Android's quoting and escapes."""

import copy
import re

from lxml import etree

from fairseq_indic.documents.base import DocumentContext
from fairseq_indic.documents.messages import (
    DIRECTIVE,
    Message,
    can_use_singular,
    get_plural_categories,
    get_plural_rule,
)
from fairseq_indic.documents.segments import Kind, Markup, Part
from fairseq_indic.documents.xml import Element, XmlDocument, get_local_name, insert_after, read_content, write_content

_TOOLS_LOCALE = "{http://schemas.android.com/tools}locale"
_REFERENCE = re.compile(r"\s*[@?]")
_SYNTAX = re.compile(r'(?s)\\u([0-9A-Fa-f]{4})|\\(.)|"|[ \t\n]{2,}|[\t\n]')
_ESCAPED = str.maketrans({"\\": "\\\\", "'": "\\'", '"': '\\"', "\n": "\\n", "\t": "\\t"})
_NEEDS_UNICODE_ESCAPE = re.compile("(?<= ) |[\x00-\x1f\ufffe\uffff]")


class AndroidDocument(XmlDocument):
    """References, and resources with `translatable="false"`, are left as they are."""

    def __init__(self, data: bytes, context: DocumentContext) -> None:
        super().__init__(data, context)
        if self.root.tag != "resources":
            raise context.make_error(
                self.root.sourceline, f"has <{get_local_name(self.root)}> in place of <resources>."
            )
        if _TOOLS_LOCALE in self.root.attrib:
            self.root.set(_TOOLS_LOCALE, context.target_language)
        self._strings: list[tuple[Element, Message]] = []
        for resource in self.root.iterchildren("string", "string-array", "plurals", "item"):
            if resource.get("translatable") == "false" or resource.get("type", "string") != "string":
                continue
            if resource.tag == "plurals" and context.target_language:
                _convert_plurals(resource, context.target_language)
            for element in [resource] if resource.tag in ("string", "item") else resource.iterchildren("item"):
                if not _REFERENCE.match(element.text or "") and element.get("translatable") != "false":
                    self._add_string(element, resource.get("formatted") != "false")

    def _add_string(self, element: Element, is_formatted: bool) -> None:
        is_format_string = is_formatted and bool(DIRECTIVE.search("".join(element.itertext())))
        parts = _decode_parts(list(read_content(element, _classify_element)))
        self.passages.append(message := Message(parts, is_format_string))
        self._strings.append((element, message))

    def render(self) -> bytes:
        for element, message in self._strings:
            if message.is_changed:
                is_cdata = "<" in (element.text or "") and b"<![CDATA[" in etree.tostring(element, with_tail=False)
                write_content(element, _encode_parts(message.get_target()))
                if is_cdata and element.text and "]]>" not in element.text:
                    element.text = etree.CDATA(element.text)
        return super().render()


def _classify_element(element: Element) -> Markup | None:
    if element.tag == "br":
        return Markup(Kind.LINE_BREAK, element)
    return Markup(Kind.WORD, element) if get_local_name(element) == "g" else None  # <xliff:g> protects its content


def _convert_plurals(resource: Element, language: str) -> None:
    """Give `resource` one item for each plural category of `language`."""
    items = {item.get("quantity"): item for item in resource.iterchildren("item")}
    if (other := items.get("other")) is None:
        return
    rule, categories = get_plural_rule(language), get_plural_categories(language)
    covers_other_counts = sum(rule(count) == "one" for count in range(100)) > 1
    for quantity, item in list(items.items()):
        texts = "".join(item.itertext()), "".join(other.itertext())
        if quantity not in categories or (quantity == "one" and not can_use_singular(*texts, covers_other_counts)):
            if item.getnext() is None and item.getprevious() is not None:
                item.getprevious().tail = item.tail
            resource.remove(items.pop(quantity))
    for category in categories:
        if category not in items:  # keep `other` last
            insert_after(other, last := copy.deepcopy(other))
            other.set("quantity", category)
            other = last


def _decode_parts(parts: list[Part]) -> list[Part]:
    """Apply the rules of Android's resource compiler: escapes, and quotation marks that preserve white space."""
    is_quoted = False

    def decode(match: re.Match[str]) -> str:
        nonlocal is_quoted
        if match[1] or match[2]:
            return chr(int(match[1], 16)) if match[1] else {"n": "\n", "t": "\t"}.get(match[2], match[2])
        is_quoted ^= match[0] == '"'
        return "" if match[0] == '"' else match[0] if is_quoted else " "

    parts[0] = str(parts[0]).lstrip(" \t\n")
    parts[-1] = re.sub(r"(?<![\\ \t\n])[ \t\n]+\Z|\A[ \t\n]+\Z", "", str(parts[-1]))
    # The round trip through UTF-16 joins surrogate pairs, as in \uD83D\uDE00.
    return [
        _SYNTAX.sub(decode, part).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if isinstance(part, str)
        else part
        for part in parts
    ]


def _encode_parts(parts: list[Part]) -> list[Part]:
    for index, part in enumerate(parts):
        if isinstance(part, str):
            text = _NEEDS_UNICODE_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04X}", part.translate(_ESCAPED))
            if index == 0:
                text = "\\u0020" + text[1:] if text.startswith(" ") else "\\" * text.startswith(("@", "?")) + text
            parts[index] = text[:-1] + "\\u0020" if index == len(parts) - 1 and text.endswith(" ") else text
    return parts
