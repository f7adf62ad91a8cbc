"""XLIFF 1.2 and 2.x. Each source without a translation gets a `<target>` with the same inline elements."""

import re

from lxml import etree

from fairseq_indic.documents.base import DocumentContext
from fairseq_indic.documents.messages import DIRECTIVE, Message
from fairseq_indic.documents.passages import merge_text
from fairseq_indic.documents.segments import Kind, Markup, Part
from fairseq_indic.documents.xml import (
    XML_LANG,
    XML_SPACE,
    Element,
    XmlDocument,
    get_local_name,
    get_namespace_prefix,
    insert_after,
    read_content,
    write_content,
)

_KIND_BY_NAME = {
    **dict.fromkeys(("bpt", "bx", "sc"), Kind.OPENING),
    **dict.fromkeys(("ept", "ex", "ec"), Kind.CLOSING),
    **dict.fromkeys(("sm", "em"), Kind.ANCHOR),
    "it": Kind.BOUNDARY,
}
_UNTRANSLATED_STATES = ("new", "needs-translation", "initial")
_INDENTATION = re.compile(r"(?<![ \t])[ \t]*+\n[ \t]\s*+")


class XliffDocument(XmlDocument):
    """A new target has the state `needs-review-translation` in version 1.2, and `translated` in version 2."""

    def __init__(self, data: bytes, context: DocumentContext) -> None:
        super().__init__(data, context)
        if get_local_name(self.root) != "xliff":
            raise context.make_error(self.root.sourceline, f"has <{get_local_name(self.root)}> in place of <xliff>.")
        self._prefix = get_namespace_prefix(self.root)
        self._is_version_2 = self.root.get("version", "1").startswith("2")
        self._units: list[tuple[Element, Element, Message]] = []
        files = self.root.findall(f"{self._prefix}file")
        names = ("srcLang", "trgLang") if self._is_version_2 else ("source-language", "target-language")
        for element in [self.root] if self._is_version_2 else files:
            context.check_language(element.get(names[0]), "source")
            if not element.get(names[1]) or element.get(names[1]) == element.get(names[0]):  # a template
                element.set(names[1], context.target_language)
            context.check_language(element.get(names[1]), "target")
        for element in files if self._is_version_2 and context.is_right_to_left else ():
            element.set("trgDir", "rtl")
        for unit in self.root.iter(self._prefix + ("segment" if self._is_version_2 else "trans-unit")):
            if _get_inherited(unit, "translate") != "no":
                self._add_unit(unit)

    def _add_unit(self, unit: Element) -> None:
        sources = unit.findall(f"{self._prefix}seg-source") or unit.findall(f"{self._prefix}source")
        if not sources:
            raise self.context.make_error(unit.sourceline, f"has a <{get_local_name(unit)}> without a <source>.")
        source, target = sources[0], unit.find(f"{self._prefix}target")
        text = "".join(source.itertext())
        if target is not None and self.context.target_language and (existing := "".join(target.itertext()).strip()):
            state = (unit if self._is_version_2 else target).get("state", "initial" if self._is_version_2 else "")
            if existing != text.strip() or state not in _UNTRANSLATED_STATES:  # tools copy the source as a default
                return
        parts: list[Part] = merge_text(read_content(source, _classify_element))
        if "\n" in text and _get_inherited(source, XML_SPACE) != "preserve":
            parts = [_INDENTATION.sub(" ", part) if isinstance(part, str) else part for part in parts]
        self.passages.append(message := Message(parts, bool(DIRECTIVE.search(text)), has_mnemonics=True))
        self._units.append((unit, source, message))

    def render(self) -> bytes:
        for unit, source, message in self._units:
            if (target := unit.find(f"{self._prefix}target")) is None:
                insert_after(source, target := etree.SubElement(unit, f"{self._prefix}target"))
            write_content(target, message.get_target())
            if XML_SPACE in source.attrib and self._is_version_2:
                target.set(XML_SPACE, source.get(XML_SPACE))
            if XML_LANG in target.attrib:
                target.set(XML_LANG, self.context.target_language)
            if self._is_version_2:
                unit.set("state", "translated")
                unit.attrib.pop("subState", None)
                unit.attrib.update({"subState": "mt:needs-review"} if message.needs_review else {})
            else:
                target.set("state", "needs-review-translation" if message.needs_review else "translated")
                target.attrib.update({"state-qualifier": "mt-suggestion"} if message.needs_review else {})
        return super().render()


def _get_inherited(element: Element, attribute: str) -> str | None:
    while element is not None and attribute not in element.attrib:
        element = element.getparent()
    return None if element is None else element.get(attribute)


def _classify_element(element: Element) -> Markup | None:
    name = get_local_name(element)
    if name in ("g", "pc", "mrk") and element.get("mtype") != "protected" and element.get("translate") != "no":
        return None
    if element.get("ctype") == "lb" or element.get("subType") == "xlf:lb":
        return Markup(Kind.LINE_BREAK, element)
    code_id = element.get("id", "")
    # Angular writes a pair of HTML tags as two <x/> elements.
    if name == "x" and (match := re.fullmatch(r"(START|CLOSE)_(\w+?)(?:_\d+)?", code_id)):
        return Markup(Kind.OPENING if match[1] == "START" else Kind.CLOSING, element, match[2])
    return Markup(_KIND_BY_NAME.get(name, Kind.WORD), element, element.get("rid") or element.get("startRef") or code_id)
