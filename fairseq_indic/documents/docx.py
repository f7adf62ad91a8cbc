"""Word documents: the paragraphs of the body, tables, text boxes, headers, footers and notes, rebuilt run by run."""

import copy
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from lxml import etree

from fairseq_indic.documents.base import DocumentContext
from fairseq_indic.documents.office import OfficeDocument
from fairseq_indic.documents.passages import Passage
from fairseq_indic.documents.segments import Kind, Markup, Part
from fairseq_indic.documents.xml import XML_SPACE, Element, get_local_name, get_namespace_prefix
from fairseq_indic.languages import find_language
from fairseq_indic.text.sentences import find_sentence_ranges

_CONTAINERS = {"hyperlink", "ins", "moveTo", "smartTag", "customXml", "sdt", "sdtContent", "dir", "bdo"}
_PROPERTIES = {"pPr", "smartTagPr", "customXmlPr", "sdtPr", "sdtEndPr"}
_WORDS = {"oMath", "fldSimple"}
_CACHES = {"proofErr", "lastRenderedPageBreak", "softHyphen"}  # they describe the source text, and are dropped
_PROOFING_PROPERTIES = {"lang", "noProof", "rtl", "cs"}
_KIND_BY_RUN_CONTENT = {
    **dict.fromkeys(("tab", "ptab", "oMathPara"), Kind.BOUNDARY),
    **dict.fromkeys(("br", "cr"), Kind.LINE_BREAK),
    **dict.fromkeys(("commentReference", "instrText", "fldChar"), Kind.ANCHOR),
}
# The properties that the schema puts after each of those that are added.
_SUCCESSORS = {
    "bidi": "adjustRightInd snapToGrid spacing ind contextualSpacing mirrorIndents suppressOverlap jc textDirection "
    "textAlignment textboxTightWrap outlineLvl divId cnfStyle rPr sectPr pPrChange",
    "rtl": "cs em lang eastAsianLayout specVanish oMath rPrChange",
    "lang": "eastAsianLayout specVanish oMath rPrChange",
    "bidiVisual": "tblStyleRowBandSize tblStyleColBandSize tblW jc tblCellSpacing tblInd tblBorders shd tblLayout "
    "tblCellMar tblLook tblCaption tblDescription tblPrChange",
}


class _Style(NamedTuple):
    """The value of the markup that opens a range of text, and of a run of text while a paragraph is read."""

    key: tuple[object, ...]  # equal for runs that look the same
    properties: Element | None


class _Container(NamedTuple):
    element: Element
    style: _Style  # of its unmarked text


class DocxDocument(OfficeDocument):
    """Character formatting, links and fields move with the words that they enclose."""

    def __init__(self, data: bytes, context: DocumentContext) -> None:
        super().__init__(data, context, "document")
        self._prefix = get_namespace_prefix(self.parse_part(self.main_part))
        self._paragraphs: list[tuple[Element, _Style, Passage]] = []
        self._descriptions: list[tuple[Element, Passage]] = []
        self._run_templates: dict[tuple[object, ...], Element] = {}
        self._story_parts = [self.main_part, *self.find_related_parts("header", "footer", "footnotes", "endnotes")]
        for root in map(self.parse_part, self._story_parts):
            for paragraph in list(root.iter(f"{self._prefix}p")):
                style, parts = self._read_children(paragraph)
                self._paragraphs.append((paragraph, style, self.add_passage(parts)))
            for drawing in root.iter("{*}docPr"):
                self._descriptions.append((drawing, self.add_passage([drawing.get("descr", "")])))
        self._is_complex_script = bool(context.target_language) and "Latn" not in (
            find_language(context.target_language).scripts[:1] or ("Latn",)
        )

    def _read_children(self, parent: Element) -> tuple[_Style, list[Part]]:
        """Return the prevailing style of the text in `parent`, and its content with markup for the other styles."""
        items = list(self._read_items(parent))
        if len(items) == 1 and not isinstance(items[0], Markup):
            return items[0][0], [items[0][1]] if items[0][1] else []
        items = list(_group_fields(items))
        lengths = Counter[tuple[object, ...]]()
        styles: dict[tuple[object, ...], _Style] = {}
        for item in items:
            if not isinstance(item, Markup) and item[1].strip():
                lengths[item[0].key] += len(item[1])
                styles.setdefault(item[0].key, item[0])
        # Emphasis adds properties, so the plainest style is the base.
        base = styles[min(lengths, key=lambda key: (len(key), -lengths[key]))] if styles else _Style((), None)
        parts: list[Part] = []
        for key, group in groupby(items, lambda item: None if isinstance(item, Markup) else item[0].key):
            if key is None:
                parts += [part for item in group if isinstance(item, Markup) for part in self._expand_container(item)]
                continue
            runs = [item for item in group if not isinstance(item, Markup)]
            text = "".join([text for _, text in runs])
            if key == base.key or (text == " " and styles):
                parts.append(text)
                continue
            # The Translator would split a sentence at a tag whose pair is in another sentence.
            starts = [0, *(start for start, _ in find_sentence_ranges(text)[1:]), len(text)]
            for start, end in pairwise(starts):
                parts += [Markup(Kind.OPENING, runs[0][0]), text[start:end], Markup(Kind.CLOSING, None)]
        return base, parts

    def _expand_container(self, markup: Markup) -> list[Part]:
        if markup.name != "container":
            return [markup]
        style, parts = self._read_children(markup.value)
        opening = Markup(Kind.OPENING, _Container(markup.value, style), markup.name)
        return [opening, *parts, Markup(Kind.CLOSING, None, markup.name)]

    def _read_items(self, parent: Element) -> Iterator[tuple[_Style, str] | Markup]:
        """Yield styled text, and markup whose value lists (element, the properties of its run or False if none)."""
        for child in parent:
            name = get_local_name(child)
            if name == "r" and child.tag.startswith(self._prefix):
                yield from self._read_run(child)
            elif name in _CONTAINERS:
                yield Markup(Kind.OPENING, child, "container")
            elif name not in _PROPERTIES and name not in _CACHES:
                yield Markup(
                    Kind.WORD if name in _WORDS else _KIND_BY_RUN_CONTENT.get(name, Kind.ANCHOR), [(child, False)]
                )

    def _read_run(self, run: Element) -> Iterator[tuple[_Style, str] | Markup]:
        properties = run[0] if len(run) and get_local_name(run[0]) == "rPr" else None
        nodes = {} if properties is None else {get_local_name(node): node for node in properties}
        key = tuple((name, *sorted(node.items())) for name, node in nodes.items() if name not in _PROOFING_PROPERTIES)
        offsets = [nodes[name].get(f"{self._prefix}val") for name in ("vertAlign", "position") if name in nodes]
        is_script = not {"baseline", "0"}.issuperset(offsets)
        for child in run:
            name = get_local_name(child)
            if name == "t" and not (is_script and len((child.text or "").split()) == 1):
                yield _Style(key, properties), (child.text or "").replace("\n", " ")
            elif name == "noBreakHyphen":
                yield _Style(key, properties), "-"
            elif name != "rPr" and name not in _CACHES:
                is_page_break = name == "br" and child.get(f"{self._prefix}type") in ("page", "column")
                kind = Kind.BOUNDARY if is_page_break else _KIND_BY_RUN_CONTENT.get(name, Kind.OBJECT)
                yield Markup(kind, [(child, properties)], child.get(f"{self._prefix}fldCharType") or "")

    def render(self) -> bytes:
        for paragraph, style, passage in self._paragraphs:
            if passage.is_changed:
                self._write_paragraph(paragraph, style, passage.get_target())
            if passage.segments and (self.context.is_right_to_left or passage.is_changed):
                self._set_direction(paragraph, "pPr", "bidi")
        for drawing, passage in self._descriptions:
            if passage.is_changed:
                drawing.set("descr", passage.get_target_text())
        for name in self._story_parts:
            for table in self.parse_part(name).iter(f"{self._prefix}tbl"):
                self._set_direction(table, "tblPr", "bidiVisual")
        for name in self.find_related_parts("styles") if self._is_complex_script else ():
            for properties in self.parse_part(name).iter(f"{self._prefix}rPr"):
                self._add_complex_script_properties(properties)
        return super().render()

    def _write_paragraph(self, paragraph: Element, style: _Style, parts: list[Part]) -> None:
        parents, styles = [_clear_content(paragraph)], [style]
        for part in parts:
            if isinstance(part, str):
                self._add_text(parents[-1], styles[-1], part)
            elif isinstance(part.value, _Style):
                styles.append(part.value)
            elif isinstance(part.value, _Container):
                parents[-1].append(part.value.element)
                parents.append(_clear_content(part.value.element))
                styles.append(part.value.style)
            elif part.value is None:
                del styles[-1], parents[len(parents) - (part.name == "container") :]
            else:
                for element, properties in part.value:
                    (parents[-1] if properties is False else self._create_run(parents[-1], properties)).append(element)

    def _create_run(self, parent: Element, properties: Element | None) -> Element:
        run = etree.SubElement(parent, f"{self._prefix}r")
        if properties is not None:
            run.append(copy.copy(properties))  # lxml copies the whole subtree
        return run

    def _add_text(self, parent: Element, style: _Style, text: str) -> None:
        """Append a run, which is copied from the first one in `style`."""
        if (template := self._run_templates.get(style.key)) is None:
            run = self._create_run(parent, style.properties)
            self._set_direction(run, "rPr", "rtl")
            language = self._get_property(run, "rPr", "lang")
            language.set(self._prefix + ("bidi" if self._is_complex_script else "val"), self.context.target_language)
            if self._is_complex_script:
                self._add_complex_script_properties(run[0])
            etree.SubElement(run, f"{self._prefix}t", {XML_SPACE: "preserve"})
            self._run_templates[style.key] = copy.copy(run)
        else:
            parent.append(run := copy.copy(template))
        run[-1].text = text

    def _add_complex_script_properties(self, properties: Element) -> None:
        """Word formats Indic scripts by separate properties: `b` alone doesn't make Devanagari bold."""
        for node in list(properties.iterchildren(*(self._prefix + name for name in ("b", "i", "sz")))):
            if properties.find(f"{node.tag}Cs") is None:
                node.addnext(etree.SubElement(properties, f"{node.tag}Cs", node.attrib))

    def _set_direction(self, element: Element, properties_name: str, name: str) -> None:
        if self.context.is_right_to_left:
            self._get_property(element, properties_name, name).attrib.clear()
        elif len(element) and (node := next(element[0].iterchildren(self._prefix + name), None)) is not None:
            element[0].remove(node)

    def _get_property(self, element: Element, properties_name: str, name: str) -> Element:
        """Return a property of `element`, which is added in the schema's order if it is missing."""
        if (properties := element.find(self._prefix + properties_name)) is None:
            element.insert(0, properties := etree.SubElement(element, self._prefix + properties_name))
        if (node := properties.find(self._prefix + name)) is None:
            successors = _SUCCESSORS[name].split()
            later = [
                child
                for child in properties
                if get_local_name(child) in successors or self._prefix not in str(child.tag)
            ]
            node = etree.SubElement(properties, self._prefix + name)
            if later:
                later[0].addprevious(node)
        return node


def _clear_content(element: Element) -> Element:
    for child in list(element):
        if get_local_name(child) not in _PROPERTIES:
            element.remove(child)
    return element


def _group_fields(items: list[tuple[_Style, str] | Markup]) -> Iterator[tuple[_Style, str] | Markup]:
    """Merge the runs of each field: a link's into a pair around its text, and any other's into one word.

    Word computes the text of those others, such as page numbers. The parts of a field that spans paragraphs, such as
    a table of contents, become boundaries.
    """
    ends: dict[int, int] = {}
    starts: list[int] = []
    for index, item in enumerate(items):
        if isinstance(item, Markup) and item.name == "begin":
            starts.append(index)
        elif isinstance(item, Markup) and item.name == "end" and starts:
            ends[starts.pop()] = index
    index = 0
    while index < len(items):
        item, field = items[index], items[index : ends.get(index, index - 1) + 1]
        markups = [part for part in field if isinstance(part, Markup) and isinstance(part.value, list)]
        texts = [part for part in field if not isinstance(part, Markup)]
        if not field or len(markups) + len(texts) < len(field):
            is_field_part = isinstance(item, Markup) and isinstance(item.value, list)
            if (
                isinstance(item, Markup)
                and is_field_part
                and get_local_name(item.value[0][0]) in ("fldChar", "instrText")
            ):
                item.kind = Kind.BOUNDARY
            yield item
            index += 1
            continue
        index += len(field)
        code = "".join(markup.value[0][0].text or "" for markup in markups)
        if re.match(r"\s*HYPERLINK", code) and field[len(markups) - 1 : -1] == texts:
            yield Markup(Kind.OPENING, [entry for markup in markups[:-1] for entry in markup.value], "field")
            yield from texts
            yield Markup(Kind.CLOSING, markups[-1].value, "field")
        else:
            entries = [part.value[0] if isinstance(part, Markup) else _create_text(markups[0], *part) for part in field]
            yield Markup(Kind.WORD if texts else Kind.ANCHOR, entries)


def _create_text(field_start: Markup, style: _Style, text: str) -> tuple[Element, Element | None]:
    element = etree.Element(f"{get_namespace_prefix(field_start.value[0][0])}t", {XML_SPACE: "preserve"})
    element.text = text
    return element, style.properties
