"""WMT test sets. The output is a submission, which `score` reads."""

from pathlib import Path

from fairseq_indic.documents.base import DocumentContext, TextDocument
from fairseq_indic.evaluation.wmt import format_submission, is_wmt_format, parse_segments

_SYSTEM_NAME = "fairseq-indic"


class WmtDocument(TextDocument):
    """Each source segment is translated separately. References and other systems' output are left out."""

    def __init__(self, data: bytes, context: DocumentContext) -> None:
        super().__init__(data, context, is_markup=True)
        if "<!ENTITY" in self.text:
            raise self.make_error(self.text.index("<!ENTITY"), "declares an entity. Replace it with its text.")
        sources = parse_segments(self.text, Path(context.name))["src"] if is_wmt_format(self.text) else {}
        if len(sources) != 1:
            raise context.make_error(None, "is not a WMT test set with one source. Translate the source file.")
        for text in next(iter(sources.values())).values():
            self.add_passage([text])

    def render(self) -> bytes:
        translations = [passage.get_target_text() for passage in self.passages]
        path, language = Path(self.context.name), self.context.target_language
        return format_submission(self.text, path, translations, _SYSTEM_NAME, language).encode()
