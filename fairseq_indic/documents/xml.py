"""XML for the formats that use it: parsing without external entities, and mixed content as passage parts."""

import copy
import re
from collections.abc import Callable, Iterator
from typing import Any

from lxml import etree

from fairseq_indic.documents.base import DocumentContext, TextDocument
from fairseq_indic.documents.segments import Kind, Markup, Part
from fairseq_indic.errors import UserError

type Element = Any  # lxml has no type annotations

XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_DECLARATION = re.compile(r"\s*<\?xml\s[^>]*>\s*")
_DECLARED_ENCODING = re.compile(r"""(?i)(?<=encoding=["'])(?!utf-8["'])[^"']*""")


def parse_xml(data: bytes, name: str) -> Element:
    """Return the root element of `data`. Entities stay references, and nothing outside `data` is read.

    Args:
        data: The XML.
        name: The file or the archive member, for error messages.
    """
    parser = etree.XMLParser(resolve_entities=False, no_network=True, load_dtd=False, strip_cdata=False)
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        cause = re.sub(r",? (line \d|see xml).*", "", error.msg, flags=re.DOTALL).strip().rstrip(".")
        raise UserError(
            f"{name}, line {error.lineno or 1}, is not well-formed XML: {cause}. Correct it, or export the file again."
        ) from error
    subset = root.getroottree().docinfo.internalDTD
    for entity in subset.iterentities() if subset else ():
        if entity.system_url is not None:
            raise UserError(f"{name} declares the external entity {entity.name!r}. Replace it with its text.")
    return root


def get_local_name(element: Element) -> str:
    """Return the tag of `element` without its namespace, or "" for a comment, an entity or an instruction."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def get_namespace_prefix(element: Element) -> str:
    """Return the `{uri}` that starts the tag of `element`, or ""."""
    return element.tag[: element.tag.find("}") + 1]


class XmlDocument(TextDocument):
    """An XML file whose tree is edited in place.

    Attributes:
        root: The root element.
    """

    def __init__(self, data: bytes, context: DocumentContext) -> None:
        super().__init__(data, context, is_markup=True)
        self._declaration = match[0] if (match := _DECLARATION.match(self.text)) else ""
        body = "\n" * self._declaration.count("\n") + self.text[len(self._declaration) :]  # keeps the line numbers
        self.root = parse_xml(body.encode(), context.name)

    def render(self) -> bytes:
        tree = self.root.getroottree()
        if tree.docinfo.doctype:
            body = etree.tostring(tree, encoding="unicode")
        else:  # lxml would join the top-level comments on one line
            nodes = [*reversed(list(self.root.itersiblings(preceding=True))), self.root, *self.root.itersiblings()]
            body = "\n".join(etree.tostring(node, encoding="unicode") for node in nodes)
        declaration = _DECLARED_ENCODING.sub("utf-8", self._declaration.lstrip())
        return self.encode(declaration + body + self.text[len(self.text.rstrip()) :])


def read_content(element: Element, classify: Callable[[Element], Markup | None]) -> Iterator[Part]:
    """Yield the mixed content of `element`.

    Args:
        element: The parent.
        classify: Returns the markup, with the child as its value, for a child that is copied whole; or None for a
            child whose content is translated.
    """
    yield element.text or ""
    for child in element:
        if not isinstance(child.tag, str):
            yield Markup(Kind.WORD if child.tag is etree.Entity else Kind.ANCHOR, child)
        elif markup := classify(child):
            yield markup
        else:
            yield Markup(Kind.OPENING, (child.tag, child.attrib), child.tag)
            yield from read_content(child, classify)
            yield Markup(Kind.CLOSING, None, child.tag)
        yield child.tail or ""


def write_content(element: Element, parts: list[Part]) -> None:
    """Replace the content of `element` with `parts`, whose markup comes from `read_content`."""
    element.text = None
    del element[:]
    parent, previous = element, None
    for part in parts:
        if isinstance(part, str):
            if previous is None:
                parent.text = part
            else:
                previous.tail = part
        elif part.value is None:
            parent, previous = parent.getparent(), parent
        elif isinstance(part.value, tuple):
            parent, previous = etree.SubElement(parent, *part.value), None
        else:
            parent.append(previous := copy.deepcopy(part.value))
            previous.tail = None


def insert_after(element: Element, sibling: Element) -> None:
    """Insert `sibling` after `element`, with the same indentation."""
    previous = element.getprevious()
    indentation = (element.getparent().text if previous is None else previous.tail) or ""
    tail, element.tail = element.tail, None
    element.addnext(sibling)
    element.tail, sibling.tail = indentation if indentation.isspace() else None, tail
