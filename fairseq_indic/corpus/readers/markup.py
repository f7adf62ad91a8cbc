"""Markup in corpora: the entities of the Moses tokenizer, and the segments of SGML, XML and XLIFF test sets."""

import re

from fairseq_indic.text.markup import decode_entities

_MOSES_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'", "#39": "'"}
_MOSES_ENTITIES |= {"#91": "[", "#93": "]", "#124": "|", "bra": "[", "ket": "]", "bar": "|"}
_MOSES_ENTITY = re.compile(rf"&(?:amp;)*({'|'.join(_MOSES_ENTITIES)});")  # some text is escaped twice
_SEGMENT_TAG = re.compile(r"<(/?)(?:\w+:)?(seg|source|target)(?:\s[^<>]*)?(?<!/)>", re.IGNORECASE)
_INLINE_CODE = re.compile(r"<(bpt|ept|it|ph)(?:\s[^<>]*)?(?<!/)>[^<]*</\1>")  # it contains the original's markup
_TAG = re.compile(r"</?[A-Za-z][^<>]*>|<!\[CDATA\[|\]\]>")


def unescape_moses_entities(lines: list[str]) -> list[str]:
    """Return `lines` with the entities that Moses writes, such as `&apos;`, replaced by their characters."""
    return [
        _MOSES_ENTITY.sub(lambda entity: _MOSES_ENTITIES[entity[1]], line) if "&" in line else line for line in lines
    ]


def extract_segments(markup: str) -> list[str]:
    """Return each `seg`, `source` and `target` element's text, with and without its inline codes.

    WMT's SGML is not well formed, so this is no parser. A missed segment would leak into training.
    """
    segments: list[str] = []
    start = None
    for tag in _SEGMENT_TAG.finditer(markup):
        if start is not None:
            content = markup[start : tag.start()]
            variants = {content, _TAG.sub("", content), _TAG.sub("", _INLINE_CODE.sub("", content))}
            segments += map(decode_entities, variants)
        start = None if tag[1] else tag.end()
    return segments
