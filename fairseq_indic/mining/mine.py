"""`mine`: from translated documents to a parallel corpus."""

__lazy_modules__ = ["fairseq_indic.translation.translator"]

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from fairseq_indic.documents.settings import DocumentSettings
from fairseq_indic.errors import UserError
from fairseq_indic.io.atomic import write_files_atomically
from fairseq_indic.io.files import StrPath
from fairseq_indic.io.filesystem import attribute_os_errors
from fairseq_indic.io.tables import escape_formula
from fairseq_indic.languages import find_language_in_script
from fairseq_indic.mining.collection import DocumentCollection, pair_documents
from fairseq_indic.mining.kernels import BEAD_SIZES
from fairseq_indic.mining.lexicon import TermCorpus, count_aligned_links, count_cognate_links, count_model_links
from fairseq_indic.mining.reading import LanguageDocuments, can_distinguish_languages, read_documents
from fairseq_indic.mining.sentence_alignment import BEAD_DTYPE, SentenceAligner, remove_chance_beads
from fairseq_indic.translation.translator import Translator, TranslatorOrPath, load_translator

logger = logging.getLogger(__name__)

MAX_PASS_COUNT = 8
MIN_TRAINING_PROBABILITY = 0.8
_MIN_GROWTH = 1.01  # of the number of confident pairs, for another pass
_SCORES_HEADER = "probability\tsource_document\tsource_sentences\ttarget_document\ttarget_sentences\n"


@dataclass(frozen=True)
class MiningReport:
    pair_count: int
    source_sentence_count: int
    target_sentence_count: int
    unpaired_documents: tuple[str, ...]  # the files that gave no pair
    skip_reasons: tuple[str, ...] = ()  # one sentence for each file that was not used, which names it


def mine(
    source_language: str,
    target_language: str,
    source: StrPath,
    target: StrPath | None,
    out: StrPath,
    *,
    model: "TranslatorOrPath | None" = None,
    settings: DocumentSettings | None = None,
    min_probability: float = 0.6,
    force: bool = False,
) -> MiningReport:
    """Align the sentences of translated documents, and write them as a corpus.

    Args:
        source_language: The language of `source`.
        target_language: The language of `target`.
        source: A document, or a directory or ZIP archive of documents.
        target: Likewise, their translations. None if `source` has both languages.
        out: The prefix of the three output files: one for each language, and `.scores.tsv`.
        model: A MODEL or Translator for either direction, whose translations are further evidence.
        settings: The documents' format and encoding.
        min_probability: The least posterior probability of a pair that is written.
        force: Whether to replace the output of an earlier run.
    """
    languages = find_language_in_script(source_language), find_language_in_script(target_language)
    inputs = Path(source), Path(source if target is None else target)
    if languages[0].code == languages[1].code:
        raise UserError(f"-s and -t are both {languages[0].code}. Give two languages.")
    if inputs[0].resolve() == inputs[1].resolve() and not can_distinguish_languages(*languages):
        raise UserError(f"{languages[0].name} cannot be told from {languages[1].name}. Give a path for each language.")
    if not 0.5 <= min_probability <= 1:
        raise UserError(f"--min-probability must be in [0.5, 1], but is {min_probability}.")
    paths = [Path(f"{out}.{suffix}") for suffix in (languages[0].code, languages[1].code, "scores.tsv")]
    _check_outputs(paths, inputs, force)
    translator = None if model is None else load_translator(model)
    with attribute_os_errors(Path(out)), write_files_atomically(paths) as staging_paths:
        documents = [
            read_documents(path, language, other, settings or DocumentSettings())
            for path, language, other in zip(inputs, languages, languages[::-1], strict=True)
        ]
        sides = list(map(_create_collection, documents))
        beads = align_collections(sides[0], sides[1], translator)
        beads = _remove_untranslated(beads[beads["probability"] >= min_probability], *sides)
        if not len(beads):
            fix = "Check the paths" + ", or add --model" * (model is None)
            raise UserError(f"No sentence of {inputs[0]} has a translation in {inputs[1]}. {fix}.")
        for path, lines in zip(staging_paths, _format_beads(beads, sides), strict=True):
            path.write_bytes("".join(lines).encode(errors="replace"))  # a file's name may not be UTF-8
    return MiningReport(
        len(beads),
        len(sides[0].sentences),
        len(sides[1].sentences),
        _list_unpaired_documents(documents, sides, beads),
        _list_skip_reasons(documents),
    )


def align_collections(
    source: DocumentCollection, target: DocumentCollection, translator: "Translator | None" = None
) -> np.ndarray:
    """Return the aligned beads. Each pass learns a lexicon from the one before."""
    prior_links = count_cognate_links(source.corpus, target.corpus)
    if translator is not None:
        prior_links = prior_links.maximum(_count_translation_links(source, target, translator))
    links, pairs = prior_links, np.empty((0, 2), np.int64)
    for index in range(MAX_PASS_COUNT):
        if index:
            links = prior_links.maximum(count_aligned_links(source.corpus, target.corpus, pairs))
        aligner = SentenceAligner.from_links(source.corpus, target.corpus, links, pairs)
        row_ranges = [(source.get_rows(i), target.get_rows(j)) for i, j in pair_documents(source, target, links)]
        parts = [aligner.align(*rows) for rows in row_ranges]
        # The lexicon learns from sparse regions too: without a lexicon, even a true translation aligns sparsely.
        beads = np.concatenate([np.empty(0, BEAD_DTYPE), *parts])
        confident = beads[(beads["kind"] == 0) & (beads["probability"] > MIN_TRAINING_PROBABILITY)]
        has_converged = index > 1 and len(confident) <= _MIN_GROWTH * len(pairs)
        pairs = np.stack([confident["source"], confident["target"]], axis=1)
        logger.info("Pass %d: %s confident sentence pairs.", index + 1, f"{len(pairs):,}")
        if has_converged:
            break
    parts = [remove_chance_beads(part, *rows) for part, rows in zip(parts, row_ranges, strict=True)]
    return np.concatenate([np.empty(0, BEAD_DTYPE), *parts])


def _remove_untranslated(beads: np.ndarray, source: DocumentCollection, target: DocumentCollection) -> np.ndarray:
    """Drop the pairs of identical sentences, such as a footer. They help alignment, but translate nothing."""
    is_translated = [kind > 0 or source.sentences[i] != target.sentences[j] for i, j, kind, _ in beads.tolist()]
    return beads[np.array(is_translated, bool)]


def _count_translation_links(
    source: DocumentCollection, target: DocumentCollection, translator: "Translator"
) -> sparse.csr_array:
    directions = translator.directions
    if (source.language, target.language) not in directions and (target.language, source.language) in directions:
        return sparse.csr_array(_count_translation_links(target, source, translator).T)
    texts = translator.between(source.language, target.language).translate(source.sentences, beam=1)
    return count_model_links(source.corpus, target.corpus, TermCorpus.from_sentences(texts, target.language))


def _check_outputs(paths: list[Path], inputs: Sequence[Path], force: bool) -> None:
    for path in paths:
        if any(path.resolve().is_relative_to(input_path.resolve()) for input_path in inputs):
            raise UserError(f"The output {path} would replace or be read as an input. Choose another --out.")
        if path.exists() and not paths[-1].exists():
            raise UserError(f"{path} exists, and was not written by `mine`. Choose another --out.")
        if path.exists() and not force:
            raise UserError(f"{path} exists. Choose another --out, or add --force to replace it.")


def _create_collection(documents: LanguageDocuments) -> DocumentCollection:
    sentences_by_name = {
        file.name if file == documents.path else file.relative_to(documents.path).as_posix(): sentences
        for file, sentences in documents.sentences_by_file.items()
    }
    return DocumentCollection.from_documents(sentences_by_name, documents.language.code)


def _list_unpaired_documents(
    documents: list[LanguageDocuments], sides: list[DocumentCollection], beads: np.ndarray
) -> tuple[str, ...]:
    is_paired: dict[Path, bool] = {}  # a bilingual file is on both sides
    for side_documents, side, field in zip(documents, sides, ("source", "target"), strict=True):
        counts = np.diff(np.sort(beads[field]).searchsorted(side.offsets))
        for file, count in zip(side_documents.sentences_by_file, counts, strict=True):
            is_paired[file] = is_paired.get(file, False) or count > 0
    return tuple(str(file) for file, paired in is_paired.items() if not paired)


def _list_skip_reasons(documents: list[LanguageDocuments]) -> tuple[str, ...]:
    """Return the reason for each file that is on neither side."""
    source, target = documents
    languages = f"{source.language.name} or {target.language.name}"
    reasons = {file: f"{file} has no text in {languages}." for file in (*source.other_files, *target.other_files)}
    reasons |= target.skip_reasons | source.skip_reasons
    used_files = {*source.sentences_by_file, *target.sentences_by_file}
    return tuple(reasons[file] for file in sorted(reasons) if file not in used_files)


def _format_beads(beads: np.ndarray, sides: list[DocumentCollection]) -> list[list[str]]:
    """Return the lines of the source file, the target file and the scores file."""
    texts, locations = [], []
    for index, (side, field) in enumerate(zip(sides, ("source", "target"), strict=True)):
        starts, sizes = beads[field], BEAD_SIZES[beads["kind"], index]
        documents = side.offsets.searchsorted(starts, "right") - 1
        names = [escape_formula(" ".join(name.split())) for name in side.names]
        texts.append([" ".join(side.sentences[start:stop]) + "\n" for start, stop in np.c_[starts, starts + sizes]])
        locations.append(
            [
                f"{names[document]}\t{' '.join(map(str, range(number, number + size)))}"
                for document, number, size in np.c_[documents, starts - side.offsets[documents] + 1, sizes].tolist()
            ]
        )
    rows = zip(beads["probability"].tolist(), *locations, strict=True)
    return [*texts, [_SCORES_HEADER, *("{:.3f}\t{}\t{}\n".format(*row) for row in rows)]]
