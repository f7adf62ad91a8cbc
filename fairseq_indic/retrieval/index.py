"""Building an INDEX from a directory of documents, a JSON Lines file, or records in memory."""

__lazy_modules__ = ["fairseq_indic.translation.translator"]

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

from fairseq_indic.errors import UserError
from fairseq_indic.extras import require_extra
from fairseq_indic.io.atomic import check_inputs_outside_output
from fairseq_indic.io.files import split_into_blocks
from fairseq_indic.languages import filter_directions, find_language, format_directions
from fairseq_indic.retrieval.collection import Record, UnreadableRecordsError, read_records
from fairseq_indic.retrieval.dense import DenseIndexWriter, PassageEncoder
from fairseq_indic.retrieval.index_format import INDEX_FORMAT, StringTableWriter
from fairseq_indic.retrieval.inverted_index import InvertedIndexWriter
from fairseq_indic.text.normalization import normalize
from fairseq_indic.translation.translator import Translator, TranslatorOrPath, load_translator

logger = logging.getLogger(__name__)

_BLOCK_CHARACTERS = 500_000


def build_index(
    documents: Path | str | Iterable[Record],
    language: str,
    out: Path | str,
    *,
    dense: str | Path | None = None,
    translate_with: TranslatorOrPath | None = None,
    translate_into: str | None = None,
    encoding: str = "utf-8",
    skip_unreadable: bool = False,
    device: str = "cpu",
    force: bool = False,
) -> int:
    """Write an INDEX.

    Args:
        documents: A directory, a JSON Lines file, or records.
        language: The documents' language.
        out: The output directory.
        dense: The name or directory of a sentence-transformers model, for dense retrieval.
        translate_with: A model from `language`. Its translation of each document is also indexed.
        translate_into: The target language, if `translate_with` has several.
        encoding: The encoding of files that declare none.
        skip_unreadable: Skip unreadable documents with a warning, instead of failing.
        device: The device for both models.
        force: Overwrite an existing INDEX.

    Returns:
        The number of documents.
    """
    language, out = find_language(language).code, Path(out)
    INDEX_FORMAT.check_writable(out, force)
    if isinstance(documents, Path | str):
        path = Path(documents)
        if not path.exists():
            raise UserError(f"{path} does not exist. Specify a directory of documents, or a JSON Lines file.")
        check_inputs_outside_output(out, [path])
        documents = read_records(path, encoding, skip_unreadable)
    if translate_into and translate_with is None:
        raise UserError(f"--translate-into {translate_into} requires a model. Add --translate-with MODEL.")
    with require_extra("search"):
        import bm25s  # noqa: F401  # fail before the documents are read
    translator = None
    if translate_with is not None:
        translator = _select_direction(load_translator(translate_with, device), language, translate_into)
    encoder = PassageEncoder(str(dense), device) if dense else None

    with INDEX_FORMAT.create_directory(out, force) as directory:
        languages = [language, translator.target_language] if translator else [language]
        id_writer = StringTableWriter(directory, "ids")
        index_writers = [InvertedIndexWriter(directory, code) for code in languages]
        dense_writer = DenseIndexWriter(directory / "dense", encoder) if encoder else None
        document_count = empty_count = 0
        for block in split_into_blocks(_check_records(documents), _BLOCK_CHARACTERS, lambda record: len(record.text)):
            titles = [normalize(record.title) for record in block]
            texts = [_normalize_document(record.text) for record in block]
            id_writer.extend(record.id for record in block)
            index_writers[0].add_documents(titles, texts)
            if translator:
                translations = (list(map(_normalize_document, translator.translate(part))) for part in (titles, texts))
                index_writers[1].add_documents(*translations)
            if dense_writer:
                dense_writer.add_documents(titles, texts)
            document_count += len(block)
            empty_count += texts.count("")
        if not document_count:
            raise UserError("There are no documents to index. Specify a directory of text files, or JSON Lines.")
        _warn_on_wrong_script(index_writers[0].find_dominant_script(), language)
        id_writer.close()
        for writer in index_writers:
            writer.close()
        if dense_writer:
            dense_writer.close()
        manifest = {"languages": languages, "documents": document_count, "dense": bool(dense)}
        INDEX_FORMAT.write_manifest(directory, manifest)
    if empty_count:
        logger.warning("%s of the documents have no text.", f"{empty_count:,}")
    return document_count


def _select_direction(translator: Translator, source: str, target: str | None) -> Translator:
    """Return the translator for documents in `source`. `target` is required only if it is ambiguous."""
    targets = [code for _, code in filter_directions(translator.directions, source) if code != source]
    if not targets:
        raise UserError(
            f"The model translates {format_directions(translator.directions)}. "
            f"Specify a --translate-with model from {find_language(source).name}."
        )
    if target is None and len(targets) > 1:
        raise UserError(f"The model has several target languages. Set --translate-into to one of {', '.join(targets)}.")
    return translator.between(source, target or targets[0])


def _check_records(records: Iterable[Record]) -> Iterator[Record]:
    """Yield `records`, checking that their ids are unique."""
    seen_ids: set[str] = set()
    try:
        for record in records:
            if record.id in seen_ids:
                raise UserError(f"Two documents have the id {record.id!r}. Make the ids unique.")
            seen_ids.add(record.id)
            yield record
    except UnreadableRecordsError as error:
        raise UserError(f"{error}\nTo index only the other documents, add --skip-unreadable.") from error


def _normalize_document(text: str) -> str:
    """Normalize each line, which also removes control characters, and drop empty lines."""
    return "\n".join(filter(None, map(normalize, text.splitlines())))


def _warn_on_wrong_script(script: str | None, language_code: str) -> None:
    language = find_language(language_code)
    if script and language.scripts and script not in language.scripts:
        logger.warning("Most of the documents' words are not in a script of %s. Check -l.", language.name)
