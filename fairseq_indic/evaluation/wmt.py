"""Parsing and writing WMT test sets: SGML (until 2020; NIST's XML is parsed the same way) and XML (since 2021)."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from fairseq_indic.errors import UserError

type Role = Literal["src", "ref", "hyp"]
type SegmentKey = tuple[str, str]  # document id, segment id

_ROOT_TAG = re.compile(r"\s*(?:<[?!][^>]*>\s*)*<(dataset|mteval|srcset|refset|tstset)[\s>]", re.IGNORECASE)
_SGML_ROLES: dict[str, Role] = {"srcset": "src", "refset": "ref", "tstset": "hyp"}
# WMT's SGML leaves < and & unescaped inside segments, so no SGML or XML parser accepts it.
_SGML_TAG = re.compile(
    r"<(?P<name>srcset|refset|tstset|doc|(?P<segment>seg))(?P<attributes>\s[^<>]*?)?"
    r"(?:/>|>(?(segment)(?P<text>.*?)(?=</?(?:seg|doc)[\s>]|\Z)))",
    re.IGNORECASE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""\b(\w++)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))""")
_ENTITY = re.compile(r"&#?\w{1,40};")
_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Segment(NamedTuple):
    role: Role
    author: str  # the translator or the system
    key: SegmentKey
    text: str


def is_wmt_format(text: str) -> bool:
    """Return whether `text` starts with a WMT or NIST root element."""
    return bool(_ROOT_TAG.match(text))


def parse_segments(text: str, path: Path) -> dict[Role, dict[str, dict[SegmentKey, str]]]:
    """Parse `text`, the content of `path`, into its segments by role, author and key, in file order."""
    segments: dict[Role, dict[str, dict[SegmentKey, str]]] = {role: defaultdict(dict) for role in _SGML_ROLES.values()}
    for role, author, key, sentence in (_parse_xml_segments if _is_xml(text) else _parse_sgml_segments)(text, path):
        if key in segments[role][author]:
            raise UserError(f"{path} has segment {key[1]} of document {key[0]} twice. Segment ids must be unique.")
        segments[role][author][key] = " ".join(sentence.split())
    return segments


def format_submission(source: str, path: Path, translations: Sequence[str], system: str, language: str) -> str:
    """Return a submission in the format of the source file.

    Args:
        source: The content of the source file.
        path: Its path, for error messages.
        translations: One translation per source segment.
        system: The system name.
        language: The target language code.
    """
    for number, line in enumerate(translations, 1):
        if character := _INVALID_XML_CHARACTER.search(line):
            raise UserError(f"Translation {number} contains U+{ord(character[0]):04X}, which XML forbids. Remove it.")
    return (_format_xml_submission if _is_xml(source) else _format_sgml_submission)(
        source, path, iter(translations), system, language
    )


def _is_xml(text: str) -> bool:
    root_tag = _ROOT_TAG.match(text)
    return root_tag is not None and root_tag[1].lower() == "dataset"


def _parse_xml(text: str, path: Path) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise UserError(f"{path} is not well-formed XML: {error}. Download or export it again.") from error


def _parse_xml_segments(text: str, path: Path) -> Iterator[Segment]:
    for document in _parse_xml(text, path).iter("doc"):
        for role in _SGML_ROLES.values():
            for element in document.iter(role):
                author = element.get("translator") or element.get("system") or ""
                for number, segment in enumerate(element.iter("seg"), 1):
                    key = document.get("id", ""), segment.get("id", str(number))
                    yield Segment(role, author, key, "".join(segment.itertext()))


def _unescape_entities(text: str) -> str:
    """Unescape only entities that end with a semicolon: html.unescape alone would turn a URL's `&copy=1` into `©=1`."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _parse_sgml_tags(text: str) -> Iterator[tuple[str, dict[str, str], re.Match[str]]]:
    for tag in _SGML_TAG.finditer(text):
        attributes = {name.lower(): "".join(values) for name, *values in _ATTRIBUTE.findall(tag["attributes"] or "")}
        yield tag["name"].lower(), {name: _unescape_entities(value) for name, value in attributes.items()}, tag


def _parse_sgml_segments(text: str, path: Path) -> Iterator[Segment]:
    role: Role = "src"
    set_author = author = document = ""
    number = 0
    for name, attributes, tag in _parse_sgml_tags(text):
        if name in _SGML_ROLES:
            role, set_author = _SGML_ROLES[name], attributes.get("sysid") or attributes.get("refid", "")
        elif name == "doc":
            document, author, number = attributes.get("docid", ""), attributes.get("sysid", set_author), 0
        else:
            number += 1
            if tag["text"] is not None and text[tag.end() : tag.end() + 5].lower() != "</seg":
                raise UserError(
                    f"{path} is truncated or malformed: segment {number} of document {document} has no </seg>."
                )
            yield Segment(
                role, author, (document, attributes.get("id", str(number))), _unescape_entities(tag["text"] or "")
            )


def _format_xml_submission(source: str, path: Path, translations: Iterator[str], system: str, language: str) -> str:
    root = _parse_xml(source, path)
    for document in root.iter("doc"):
        for element in document.findall("ref") + document.findall("hyp"):
            document.remove(element)
        paragraph = ElementTree.SubElement(ElementTree.SubElement(document, "hyp", system=system, lang=language), "p")
        for number, segment in enumerate(document.findall("src//seg"), 1):
            ElementTree.SubElement(paragraph, "seg", id=segment.get("id", str(number))).text = next(translations)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _format_sgml_submission(source: str, path: Path, translations: Iterator[str], system: str, language: str) -> str:
    def format_start_tag(name: str, attributes: dict[str, str]) -> str:
        return f"<{name}" + "".join(f' {key}="{html.escape(value)}"' for key, value in attributes.items()) + ">"

    tags = [(name, attributes) for name, attributes, _ in _parse_sgml_tags(source) if name != "seg"]
    documents = {attributes.get("docid", ""): attributes for name, attributes in tags if name == "doc"}
    segments = defaultdict(list)
    for segment in _parse_sgml_segments(source, path):
        if segment.role == "src":
            document, segment_id = segment.key
            text = html.escape(next(translations), quote=False)
            segments[document].append(f"{format_start_tag('seg', {'id': segment_id})}{text}</seg>")
    set_attributes = next((attributes for name, attributes in tags if name in _SGML_ROLES), {})
    lines = [format_start_tag("tstset", set_attributes | {"trglang": language})]
    for document, body in segments.items():
        lines += [
            format_start_tag("doc", documents.get(document, {}) | {"sysid": system}),
            "<p>",
            *body,
            "</p>",
            "</doc>",
        ]
    return "\n".join([*lines, "</tstset>\n"])
