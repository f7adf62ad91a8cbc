"""Reading whole documents from an INDEX by their ids."""

from functools import cached_property
from pathlib import Path

from fairseq_indic.retrieval.collection import Record
from fairseq_indic.retrieval.index_format import StringTable
from fairseq_indic.retrieval.inverted_index import InvertedIndex


class DocumentLookup:
    """The documents in `language` of the INDEX at `directory`, as they were normalized for indexing. Thread-safe."""

    def __init__(self, directory: Path, language: str) -> None:
        self.language = language
        self._ids, self._index = StringTable(directory, "ids"), InvertedIndex(directory, language)

    def find_document(self, document_id: str) -> Record | None:
        """Return the document with `document_id`, or None if there is none."""
        position = self._positions.get(document_id)
        return (
            None if position is None else Record(document_id, self._index.texts[position], self._index.titles[position])
        )

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {self._ids[position]: position for position in range(len(self._ids))}
