"""The options for reading a document."""

from dataclasses import dataclass

from fairseq_indic.documents.registry import FORMATS
from fairseq_indic.errors import UserError


@dataclass(frozen=True)
class DocumentSettings:
    """How to read a document.

    Attributes:
        format: A key of `FORMATS`. None selects the format by suffix.
        columns: The source columns of a table, each a header or a 1-based index, optionally followed by `=` and the
            target column. By default, those whose header names the source language.
        encoding: The encoding of a text file that declares none.
        check_language: Whether to refuse text that is evidently not in the source language.
    """

    format: str | None = None
    columns: tuple[str, ...] = ()
    encoding: str = "utf-8"
    check_language: bool = True

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in FORMATS:
            raise UserError(f"--format must be one of {', '.join(FORMATS)}, but is {self.format!r}.")
        if isinstance(self.columns, str):
            raise UserError(f"`columns` must be a tuple of names, but is one string. Pass ({self.columns!r},).")
