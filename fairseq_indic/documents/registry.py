"""The table of document formats. Importing it loads none of their libraries."""

__lazy_modules__ = ["fairseq_indic.io.files"]

from pathlib import Path
from typing import NamedTuple

from fairseq_indic.io.files import StrPath, get_format_suffix


class Format(NamedTuple):
    reader: str  # module and callable in this package; it takes (data, context) and returns a Document
    suffixes: tuple[str, ...]


# The first format with a suffix is its default.
FORMATS = {
    "lines": Format("plain:LinesDocument", (".txt",)),
    "paragraphs": Format("plain:ParagraphsDocument", (".txt",)),
    "markdown": Format("markdown:MarkdownDocument", (".md", ".markdown")),
    "html": Format("html:HtmlDocument", (".html", ".htm", ".xhtml")),
    "docx": Format("docx:DocxDocument", (".docx", ".dotx")),
    "po": Format("po:PoDocument", (".po", ".pot")),
    "xml": Format("base:read_xml_document", (".xml",)),
    "xliff": Format("xliff:XliffDocument", (".xlf", ".xliff")),
    "android": Format("android:AndroidDocument", (".xml",)),
    "json": Format("json:JsonDocument", (".json", ".arb")),
    "srt": Format("subtitles:SrtDocument", (".srt",)),
    "vtt": Format("subtitles:WebVttDocument", (".vtt",)),
    "csv": Format("tables:CsvDocument", (".csv",)),
    "tsv": Format("tables:TsvDocument", (".tsv",)),
    "xlsx": Format("xlsx:XlsxDocument", (".xlsx", ".xlsm")),
    "wmt": Format("wmt:WmtDocument", (".sgm", ".sgml", ".xml")),
}


def find_format(path: StrPath) -> str | None:
    """Return the format that the suffix of `path` selects, or None for plain lines."""
    suffix = get_format_suffix(Path(path))
    format_name = next((name for name, entry in FORMATS.items() if suffix in entry.suffixes), None)
    return None if format_name == "lines" else format_name
