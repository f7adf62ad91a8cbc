"""Translating a file, a directory or bytes, and reading a document's text."""

import logging
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_indic.documents.base import Document, DocumentContext, UnsupportedDocumentError, parse_document
from fairseq_indic.documents.registry import FORMATS, find_format
from fairseq_indic.documents.settings import DocumentSettings
from fairseq_indic.errors import UserError
from fairseq_indic.io.atomic import check_inputs_outside_output, lock_output, open_output
from fairseq_indic.io.files import StrPath, get_format_suffix
from fairseq_indic.io.filesystem import attribute_os_errors, get_sidecar_path, remove_path, replace_path
from fairseq_indic.languages import find_language
from fairseq_indic.text.documents import read_document_bytes
from fairseq_indic.translation.result import Translation
from fairseq_indic.translation.translator import Translator, TranslatorOrPath, load_translator

logger = logging.getLogger(__name__)

_DEFAULT_SETTINGS = DocumentSettings()
_TABLE_FORMATS = ("csv", "tsv", "xlsx")
_ARCHIVE_FORMATS = ("docx", "xlsx")
_OTHER_RIGHT_TO_LEFT_LANGUAGES = ("ar", "dv", "fa", "he", "ps", "ug", "yi")  # outside the language table


class TranslatedSegment(NamedTuple):
    """A paragraph, cell or message, as the Translator received and returned it: inline markup is `<1>` and `</1>`."""

    file: str
    source: str
    translation: Translation


type SegmentCallback = Callable[[list[TranslatedSegment], int], None]


def translate_file(
    model: TranslatorOrPath,
    input_path: StrPath | None,
    output_path: StrPath | None,
    settings: DocumentSettings = _DEFAULT_SETTINGS,
    *,
    on_segments: SegmentCallback | None = None,
    **options: Any,
) -> None:
    """Translate a document, or the documents in a directory. After an error, the output is as it was before.

    Args:
        model: A Translator, or a MODEL directory.
        input_path: A file, a directory, or None for standard input.
        output_path: A file, a directory if the input is one, or None for standard output.
        settings: The format, the columns of a table, and the encoding.
        on_segments: Receives the segments in order, some at a time, and their total count. It may raise to cancel.
        **options: Fields of `TranslationOptions`.
    """
    source, destination = (None if path is None else Path(path) for path in (input_path, output_path))
    translator = load_translator(model)
    if source and source.is_dir():
        if destination is None or (destination.exists() and not destination.is_dir()):
            raise UserError(f"{source} is a directory, so --output must name a directory.")
        _translate_directory(translator, source, destination, settings, on_segments, options)
        return
    if destination and destination.is_dir():
        raise UserError(f"--output {destination} is a directory, but the input is a file. Name the output file.")
    if source and destination and source.exists() and destination.exists() and destination.samefile(source):
        raise UserError(f"--output would replace the input file {source}. Choose another path.")
    name = str(source or "Standard input")
    format_name = settings.format or find_format(name) or "lines"
    output_format = find_format(destination) if destination else None
    is_conversion = output_format not in (None, format_name) and {format_name, output_format} & {*_ARCHIVE_FORMATS}
    if is_conversion or (format_name in _ARCHIVE_FORMATS and not destination and sys.stdout.isatty()):
        suffix = FORMATS[format_name].suffixes[0]
        raise UserError(f"The output has the format of {name}. Give --output a path that ends in {suffix}.")
    data = read_document_bytes(source)
    if destination is None:
        sys.stdout.buffer.write(translate_bytes(translator, data, name, settings, on_segments=on_segments, **options))
        sys.stdout.buffer.flush()
        return
    with open_output(destination) as output:  # opened first, so that an unwritable path fails before translation
        output.write(translate_bytes(translator, data, name, settings, on_segments=on_segments, **options))


def translate_bytes(
    translator: Translator,
    data: bytes,
    name: str,
    settings: DocumentSettings = _DEFAULT_SETTINGS,
    *,
    on_segments: SegmentCallback | None = None,
    **options: Any,
) -> bytes:
    """Return the translation of the file `name`, whose content is `data`. See `translate_file` for the rest."""
    document = parse_bytes(translator, data, name, settings, **options)
    _translate_documents(translator, [document], on_segments, options)
    return document.render()


def parse_bytes(translator: Translator, data: bytes, name: str, settings: DocumentSettings, **options: Any) -> Document:
    """Parse the file `name`, whose content is `data`, for the direction of `translator` that `options` selects."""
    format_name = settings.format or find_format(name) or "lines"
    if settings.columns and format_name not in _TABLE_FORMATS:
        raise UserError(f"--column applies to CSV, TSV and XLSX, but the format of {name} is {format_name}.")
    return parse_document(data, format_name, _create_context(translator, name, settings, options))


def read_segments(path: StrPath, language: str, settings: DocumentSettings = _DEFAULT_SETTINGS) -> list[str]:
    """Return the text of each paragraph, cell or message of a file in `language`, without markup, in order."""
    context = DocumentContext(str(path), find_language(language).code, settings=settings)
    data = read_document_bytes(path if isinstance(path, Path) else Path(path))  # it may be an ArchiveMember
    document = parse_document(data, settings.format or find_format(path) or "lines", context)
    return [segment.get_plain_text() for passage in document.passages for segment in passage.segments]


def _create_context(
    translator: Translator, name: str, settings: DocumentSettings, options: dict[str, Any]
) -> DocumentContext:
    view = translator.between(options.get("source_language") or None, options.get("target_language") or None)
    is_right_to_left = view.target_script == "Arab" or view.target_language in _OTHER_RIGHT_TO_LEFT_LANGUAGES
    return DocumentContext(name, view.source_language, view.target_language, is_right_to_left, settings)


def _translate_documents(
    translator: Translator, documents: Sequence[Document], on_segments: SegmentCallback | None, options: dict[str, Any]
) -> None:
    """Translate the segments of all `documents` in one stream, so that batches span files."""
    segments = [
        (document.context.name, segment)
        for document in documents
        for passage in document.passages
        for segment in passage.segments
    ]
    sources = [segment.source for _, segment in segments]
    if not segments:
        logger.warning("There is nothing to translate: the input has no text, or all of it has a translation.")
    elif documents[0].context.settings.check_language:
        translator.check_source_language(sources, **options)
    position = 0
    for window in translator.stream([sources], **options):
        results = []
        for (name, segment), translations in zip(segments[position : position + len(window)], window, strict=True):
            segment.set_translation(translations[0])
            results.append(TranslatedSegment(name, segment.source, translations[0]))
        position += len(window)
        if on_segments:
            on_segments(results, len(segments))


def _translate_directory(
    translator: Translator,
    source: Path,
    destination: Path,
    settings: DocumentSettings,
    on_segments: SegmentCallback | None,
    options: dict[str, Any],
) -> None:
    """Translate the files that have a format, and copy the others. Other files in `destination` are kept."""
    check_inputs_outside_output(destination, [source])
    context = _create_context(translator, "", settings, options)
    destination = Path(os.path.realpath(destination))
    paths = list(list_files(source, destination))
    documents = {path: document for path in paths if (document := _parse_file(path, context))}
    if not documents:
        formats = settings.format or ", ".join(FORMATS)
        raise UserError(f"{source} has no file to translate. The formats that were searched for: {formats}.")
    staging_directory = get_sidecar_path(destination, "partial")
    with lock_output(destination), attribute_os_errors(destination):
        _translate_documents(translator, list(documents.values()), on_segments, options)
        remove_path(staging_directory)
        try:
            for path in paths:
                is_template = path in documents and path.suffix == ".pot" and not path.with_suffix(".po").exists()
                staged = staging_directory / (path.with_suffix(".po") if is_template else path).relative_to(source)
                staged.parent.mkdir(parents=True, exist_ok=True)
                if path in documents:
                    with open_output(staged) as output:
                        output.write(documents[path].render())
                else:
                    shutil.copy(path, staged, follow_symlinks=False)
            _merge_directory(staging_directory, destination)
        finally:
            remove_path(staging_directory)
    logger.info("Translated %d of the %d files in %s, and copied the others.", len(documents), len(paths), source)


def list_files(directory: Path, output_directory: Path | None = None) -> Iterator[Path]:
    """Yield the files and symbolic links under `directory`, except hidden ones, lock files and earlier output."""
    for path in sorted(directory.iterdir()):
        if is_hidden_name(path.name):
            continue
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir() and Path(os.path.realpath(path)) != output_directory:
            yield from list_files(path, output_directory)


def is_hidden_name(name: str) -> bool:
    """Return whether `name` is that of a hidden file, an Office lock file or a macOS archive's metadata."""
    return name.startswith((".", "~$")) or name == "__MACOSX"


def _parse_file(path: Path, context: DocumentContext) -> Document | None:
    """Parse a file of a directory, or return None if it is to be copied."""
    suffix = get_format_suffix(path)
    candidates = [context.settings.format] if context.settings.format else list(FORMATS)
    format_name = next((name for name in candidates if suffix in FORMATS[name].suffixes), None)
    if format_name is None or path.is_symlink():
        return None
    data, context = read_document_bytes(path), replace(context, name=str(path))
    try:
        return parse_document(data, "xml" if suffix == ".xml" and not context.settings.format else format_name, context)
    except UnsupportedDocumentError as error:
        logger.warning("Copied without translation: %s", error)
        return None


def _merge_directory(source: Path, destination: Path) -> None:
    """Move the entries of `source` into `destination`, each by one rename, after checking that all of them can be."""
    moves, pending = [], [(source, destination)]
    while pending:
        old, new = pending.pop()
        is_directory = old.is_dir() and not old.is_symlink()
        if is_directory and new.is_dir():
            pending += [(entry, new / entry.name) for entry in old.iterdir()]
        elif new.exists() and not new.is_symlink() and is_directory != new.is_dir():
            raise UserError(f"{new} is in the way of a {'directory' if is_directory else 'file'}. Move it.")
        else:
            moves.append((old, new))
    for old, new in moves:
        (os.replace if old.is_symlink() or new.is_symlink() else replace_path)(old, new)
