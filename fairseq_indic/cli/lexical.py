"""`align`, `lexicon` and `senses`."""

__lazy_modules__ = [
    "fairseq_indic.alignment.pharaoh",
    "fairseq_indic.alignment.tokenized_text",
    "fairseq_indic.corpus.readers.base",
    "fairseq_indic.corpus.reading",
    "fairseq_indic.corpus.settings",
    "fairseq_indic.formats.model_directory",
    "fairseq_indic.io.files",
    "fairseq_indic.languages",
    "fairseq_indic.lexical.lexicon",
    "fairseq_indic.lexical.senses",
    "fairseq_indic.pipeline.text_pipeline",
    "fairseq_indic.tagging.training",
]

import json
import logging
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from fairseq_indic.alignment.pharaoh import align_sentences
from fairseq_indic.alignment.tokenized_text import extract_lexicon_words
from fairseq_indic.cli import options
from fairseq_indic.corpus.readers.base import ReadContext
from fairseq_indic.corpus.reading import find_corpus, resolve_column_selection
from fairseq_indic.corpus.settings import ReadSettings
from fairseq_indic.errors import UserError
from fairseq_indic.formats.model_directory import MODEL_FORMAT, get_lexicon_directory
from fairseq_indic.io.files import read_blocks
from fairseq_indic.languages import find_language_in_script
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.lexical.senses import WordSenseDisambiguator, induce_senses, read_senses
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.tagging.training import resolve_tagger

logger = logging.getLogger(__name__)
app = Typer()


@app.command("align")
def run_align(
    corpus: Annotated[Path, Argument(metavar="CORPUS", help="The pairs to align: a prefix or a file, as for `clean`.")],
    source: Annotated[str, Option("--source", "-s", metavar="LANG", help="Source language.")],
    target: Annotated[str, Option("--target", "-t", metavar="LANG", help="Target language.")],
    train: Annotated[list[Path] | None, Option(metavar="CORPUS", help="Additional training pairs. Repeatable.")] = None,
    links: Annotated[
        str,
        Option(
            metavar="intersection|union|forward|reverse",
            help="Symmetrization. forward: each target word aligns to one source word. reverse: the opposite.",
        ),
    ] = "intersection",
    tagger_path: Annotated[
        Path | None, Option("--tagger", metavar="TAGGER", help="Source tagger. [default: the shipped one, if any]")
    ] = None,
    encoding: options.Encoding = "utf-8",
    columns: options.Columns = None,
) -> None:
    """Align the words of a parallel corpus. Prints one line per pair, in Pharaoh format: 0-0 1-2 2-1."""
    tagger = resolve_tagger(tagger_path, source)
    sources, targets = _read_parallel_text([corpus], source, target, encoding, columns)
    train_sources, train_targets = _read_parallel_text(train or [], source, target, encoding, columns)
    lines = align_sentences(sources + train_sources, targets + train_targets, links, tagger)
    sys.stdout.writelines(f"{line}\n" for line in islice(lines, len(sources)))


@app.command("lexicon")
def run_lexicon(
    model: options.ModelDirectory,
    words: Annotated[list[str] | None, Argument(metavar="WORD", help="[default: all, most frequent first]")] = None,
    source: options.ModelSource = None,
    target: options.ModelTarget = None,
    reverse: Annotated[bool, Option("--reverse", help="Look up target words.")] = False,
    top: Annotated[int, Option(min=1, metavar="N", help="Maximum number of translations per word.")] = 5,
) -> None:
    """Look up words in a model's lexicon. Prints word, translation, probability and link count, tab-separated."""
    MODEL_FORMAT.read_manifest(model)
    directory = get_lexicon_directory(model, TextPipeline.load(model).between(source, target))
    if not directory.exists():
        raise UserError(f"{model} has no lexicon. Create the model with a complete `fairseq-indic train` run.")
    forward = Lexicon.load(directory)
    lexicon, opposite_words = (forward.reverse, forward.source_counts) if reverse else (forward, forward.target_counts)
    for word in extract_lexicon_words(" ".join(words)) if words else lexicon.source_counts:
        translations = lexicon.translations(word)[:top]
        for translation, probability, link_count in translations:
            print(f"{word}\t{translation}\t{probability:.3f}\t{link_count}")
        if words and not translations:
            hint = f" {'Leave out' if reverse else 'Add'} --reverse." if word in opposite_words else ""
            logger.warning("The lexicon has no translation of %s.%s", word, hint)


@app.command("senses")
def run_senses(
    senses_path: Annotated[
        Path | None, Option("--senses", metavar="FILE", help="TSV or CSV with the columns word, sense and sentence.")
    ] = None,
    train: Annotated[list[Path] | None, Option(metavar="CORPUS", help="Induce senses from it. Repeatable.")] = None,
    source: Annotated[str | None, Option("--source", "-s", metavar="LANG", help="Source language of --train.")] = None,
    target: Annotated[str | None, Option("--target", "-t", metavar="LANG", help="Target language of --train.")] = None,
    words: Annotated[list[str] | None, Option("--word", metavar="WORD", help="Only this word. Repeatable.")] = None,
    input_path: options.InputPath = None,
    encoding: options.Encoding = "utf-8",
    columns: options.Columns = None,
) -> None:
    """Disambiguate word senses. Prints one JSON list per line."""
    requested_words = extract_lexicon_words(" ".join(words)) if words else None
    if senses_path and not train:
        usages = read_senses(senses_path, encoding)
        fix = f"Add them to {senses_path}"
    elif train and source and target and not senses_path:
        usages = induce_senses(*_read_parallel_text(train, source, target, encoding, columns), requested_words)
        fix = "A word needs two frequent translations: use a larger corpus, or --senses"
    else:
        raise UserError("Specify either --senses FILE, or --train CORPUS with -s and -t.")
    if (missing_words := [word for word in requested_words or () if word not in usages]) or not usages:
        raise UserError(f"There are no senses for {', '.join(missing_words) or 'any word'}. {fix}.")

    disambiguator = WordSenseDisambiguator(usages)
    for lines in read_blocks(input_path, encoding):
        records = ([sense._asdict() for sense in disambiguator.disambiguate(line, requested_words)] for line in lines)
        print("\n".join(json.dumps(senses, ensure_ascii=False) for senses in records), flush=True)


def _read_parallel_text(
    paths: Sequence[Path], source: str, target: str, encoding: str, columns: str | None
) -> tuple[list[str], list[str]]:
    """Read whole corpora into a list of source sentences and a list of target sentences."""
    context = ReadContext(
        find_language_in_script(source),
        find_language_in_script(target),
        ReadSettings(encoding, options.split_commas(columns)),
    )
    sources: list[str] = []
    targets: list[str] = []
    for corpus in resolve_column_selection([find_corpus(path, context) for path in paths], context):
        for block in corpus.read_pairs(context):
            for index, error in block.errors.items():
                raise UserError(
                    f"{corpus.name}, line {block.line_numbers[index]}, is not a pair ({error}). "
                    "Correct it, or run `fairseq-indic clean` first."
                )
            sources += block.sources
            targets += block.targets or []
    return sources, targets
