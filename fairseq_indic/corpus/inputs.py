"""Resolving a run's corpus arguments to files and directions, before any output is written."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Self

from fairseq_indic.corpus.features import compute_sentence_features, truncate_long_lines
from fairseq_indic.corpus.readers.base import ColumnsError, ReadContext, parse_language_label
from fairseq_indic.corpus.reading import (
    Corpus,
    find_corpus,
    find_language_file,
    find_layout_corpus,
    find_line_files,
    is_single_file_corpus,
    read_real_pair_count,
    resolve_column_selection,
)
from fairseq_indic.corpus.settings import ReadSettings
from fairseq_indic.errors import UserError
from fairseq_indic.io.files import StrPaths, get_format_suffix, to_paths
from fairseq_indic.io.tables import WORKBOOK_SUFFIXES
from fairseq_indic.languages import (
    Direction,
    Language,
    find_language,
    find_language_in_script,
    find_script_subtag,
    format_language_names,
)


@dataclass(frozen=True)
class CorpusPaths:
    """The corpus arguments of `clean` and `prepare`."""

    train: StrPaths
    synthetic: StrPaths = ()
    valid: StrPaths | None = None
    test: StrPaths | None = None
    exclude: StrPaths = ()


@dataclass(frozen=True)
class DirectedCorpus:
    """A corpus, with the context for reading one direction from it."""

    corpus: Corpus
    context: ReadContext
    real_pair_count: int | None = None  # later lines are synthetic; None if all are real

    @property
    def direction(self) -> Direction:
        return self.context.direction


@dataclass(frozen=True)
class CorpusInputs:
    """The resolved inputs of a run. The training and evaluation corpora are sorted by direction."""

    contexts: list[ReadContext]  # one for each direction
    train: list[DirectedCorpus]
    evaluation: dict[str, list[DirectedCorpus]]  # "valid" and "test", if supplied
    excluded_corpora: list[DirectedCorpus]
    excluded_texts: list[Path]  # each line or cell is a sentence in any language

    @classmethod
    def from_paths(
        cls,
        directions: list[Direction],
        paths: CorpusPaths,
        settings: ReadSettings,
        test_target_optional: bool = False,
        language_names: Iterable[str] = (),
    ) -> Self:
        """Locate every corpus, or raise UserError.

        Args:
            directions: The directions to look for.
            paths: The corpus arguments.
            settings: The encoding and the column selection.
            test_target_optional: Whether the test corpora may be source-only.
            language_names: The -s and -t values, which may select scripts, as kas_Deva does.
        """
        languages = {code: find_language(code) for direction in directions for code in direction}
        languages |= _find_requested_scripts(language_names)
        contexts = [ReadContext(languages[source], languages[target], settings) for source, target in directions]

        def find_corpora(names: StrPaths | None, split: str, target_optional: bool = False) -> list[DirectedCorpus]:
            candidates = [replace(context, target_optional=target_optional, split=split) for context in contexts]
            return [entry for name in to_paths(names) for entry in _find_directions(name, candidates)]

        train = [
            replace(entry, real_pair_count=read_real_pair_count(entry.corpus.name))
            for entry in find_corpora(paths.train, "train")
        ]
        train += [replace(entry, real_pair_count=0) for entry in find_corpora(paths.synthetic, "train")]
        valid, test = find_corpora(paths.valid, "valid"), find_corpora(paths.test, "test", test_target_optional)
        excluded, excluded_texts = _find_excluded(to_paths(paths.exclude), contexts)
        if len(contexts) == 1:
            corpora = [entry.corpus for entry in (*train, *valid, *test, *excluded)]
            resolved = dict(zip(corpora, resolve_column_selection(corpora, contexts[0]), strict=True))
            for entries in (train, valid, test, excluded):
                entries[:] = [replace(entry, corpus=resolved[entry.corpus]) for entry in entries]
            excluded_texts += [
                entry.corpus.name for entry in excluded if entry.corpus.is_headerless_table(entry.context)
            ]
        for entries in (train, valid, test):
            entries.sort(key=lambda entry: directions.index(entry.direction))
        evaluation = {split: entries for split, entries in (("valid", valid), ("test", test)) if entries}
        excluded = [entry for entry in excluded if entry.corpus.name not in excluded_texts]
        return cls(contexts, train, evaluation, excluded, excluded_texts)

    @property
    def directions(self) -> list[Direction]:
        return [context.direction for context in self.contexts]

    @property
    def files(self) -> list[Path]:
        entries = chain(self.train, *self.evaluation.values(), self.excluded_corpora)
        return [*(path for entry in entries for path in entry.corpus.files), *self.excluded_texts]


def check_language_coverage(requested: list[Direction], available: list[Direction]) -> None:
    """Raise UserError if a language in the `requested` directions is on its side in none of the `available` ones."""
    for side, flag in enumerate(("-s", "-t")):
        available_codes = {direction[side] for direction in available}
        if missing_codes := [direction[side] for direction in requested if direction[side] not in available_codes]:
            raise UserError(
                f"There are no training pairs for {format_language_names(missing_codes)}. "
                f"Add some with --train, or shorten {flag}."
            )


def make_no_pairs_error(name: Path) -> UserError:
    return UserError(f"{name} has no pairs in the requested languages. Check -s and -t.")


def _find_requested_scripts(language_names: Iterable[str]) -> dict[str, Language]:
    languages: dict[str, Language] = {}
    for name in ",".join(language_names).split(","):
        if find_script_subtag(name):
            language = find_language_in_script(name)
            if languages.setdefault(language.code, language) != language:
                raise UserError(f"{language.name} is requested in two scripts. Prepare each of them separately.")
    return languages


def _find_directions(name: Path, contexts: list[ReadContext]) -> list[DirectedCorpus]:
    """Return an entry for each of `contexts` whose direction the corpus `name` contains; at least one."""
    if len(contexts) == 1:
        return [DirectedCorpus(find_corpus(name, contexts[0]), contexts[0])]
    find_entries = _find_single_file_directions if is_single_file_corpus(name) else _find_line_file_directions
    entries = find_entries(name, [replace(context, target_optional=False) for context in contexts])
    if not entries and contexts[0].target_optional:
        entries = find_entries(name, contexts)
    if not entries:
        layouts = [(find_layout_corpus(name, context), context) for context in contexts]
        entries = [DirectedCorpus(corpus, context) for corpus, context in layouts if corpus]
        for corpus in {entry.corpus for entry in entries if entry.corpus.parts[0].is_single_file}:
            shared_entries = [entry for entry in entries if entry.corpus == corpus]
            matches = _find_single_file_directions(corpus.files[0], [entry.context for entry in shared_entries])
            entries = [entry for entry in entries if entry not in shared_entries]
            entries += [DirectedCorpus(corpus, match.context) for match in matches]
    if not entries:
        partial_matches = (context for context in contexts if find_language_file(name, context.target, context))
        closest_context = next(partial_matches, contexts[0])
        next(find_corpus(name, closest_context).read_pairs(closest_context), None)  # raises a more specific error
        raise make_no_pairs_error(name)
    for entry in entries:
        _check_not_pipes(*entry.corpus.files)
    return entries


def _find_line_file_directions(prefix: Path, contexts: list[ReadContext]) -> list[DirectedCorpus]:
    if contexts[0].target_optional:
        sources = ((find_language_file(prefix, context.source, context), context) for context in contexts)
        return [DirectedCorpus(Corpus(prefix, (path,)), context) for path, context in sources if path]
    return [DirectedCorpus(corpus, context) for context in contexts if (corpus := find_line_files(prefix, context))]


def _find_single_file_directions(path: Path, contexts: list[ReadContext]) -> list[DirectedCorpus]:
    """Try the scripts of the --columns selection, then the column labels, then the scripts of the default columns."""
    _check_not_pipes(path)
    corpus = Corpus(path, (path,))
    if contexts[0].settings.columns and (matches := _match_by_script(corpus, contexts)):
        return matches
    contexts = [context.clear_columns() for context in contexts]
    multilingual_contexts = (replace(context, is_multilingual=True) for context in contexts)
    matches = [
        DirectedCorpus(corpus, context) for context in multilingual_contexts if not corpus.lacks_columns(context)
    ]
    return matches or _match_by_script(corpus, contexts)


def _match_by_script(corpus: Corpus, contexts: list[ReadContext]) -> list[DirectedCorpus]:
    """Select the direction whose scripts match. Languages in the file name break a tie."""
    matches = [DirectedCorpus(corpus, context) for context in contexts if _has_expected_scripts(corpus, context)]
    if len(matches) <= 1 or (contexts[0].target_optional and len({entry.context.source for entry in matches}) == 1):
        return matches
    codes = {parse_language_label(word, matches[0].context) for word in re.findall("[A-Za-z]+", corpus.name.name)}
    codes |= set.intersection(*(set(entry.direction) for entry in matches))
    if len(named_matches := [entry for entry in matches if set(entry.direction) <= codes]) == 1:
        return named_matches
    choices = " or ".join("-".join(entry.direction) for entry in matches)
    raise UserError(f"{corpus.name} could be {choices}. Name the languages in its header, or in its file name.")


def _has_expected_scripts(corpus: Corpus, context: ReadContext) -> bool:
    try:
        block = next(corpus.read_pairs(context), None)
    except ColumnsError:
        return False
    if block is None or block.is_all_malformed:
        return False
    truncate_long_lines(block.sides)
    return all(
        2 * features["wrong_script"].sum() < features["has_letters"].sum()
        for features in map(compute_sentence_features, block.sides, context.languages)
    )


def _check_not_pipes(*paths: Path) -> None:
    for path in paths:
        if not path.is_file():
            raise UserError(f"{path} is read once for each direction, so it cannot be a pipe. Save it as a file.")


def _find_excluded(names: list[Path], contexts: list[ReadContext]) -> tuple[list[DirectedCorpus], list[Path]]:
    """Resolve --exclude to corpora and text files. A benchmark may have any subset of the languages."""
    corpora, text_paths = [], []
    source_contexts = [replace(context, target_optional=True) for context in contexts]
    target_contexts = [context.reverse_direction() for context in source_contexts]
    for name in names:
        if layouts := [
            DirectedCorpus(corpus, context)
            for context in source_contexts + target_contexts
            if (corpus := find_layout_corpus(name, context))
        ]:
            for entry in layouts:  # each file alone, because a language may have sentences that the other lacks
                corpora += [
                    DirectedCorpus(part if part.is_single_file else replace(part, files=part.files[:1]), entry.context)
                    for part in entry.corpus.parts
                    if not part.is_single_file or entry.context in source_contexts
                ]
            if not any(
                find_language_file(name, context.source, context) for context in source_contexts + target_contexts
            ):
                continue
        if name.is_file() and (
            not is_single_file_corpus(name) or get_format_suffix(name) in (".txt", *WORKBOOK_SUFFIXES)
        ):
            text_paths.append(name)
        elif len(contexts) == 1:
            corpora.append(DirectedCorpus(find_corpus(name, source_contexts[0]), source_contexts[0]))
        elif not is_single_file_corpus(name):
            files = [find_language_file(name, context.source, context) for context in source_contexts + target_contexts]
            files += [path for context in contexts if (pair := find_line_files(name, context)) for path in pair.files]
            text_paths += list(dict.fromkeys(filter(None, files))) or find_corpus(name, source_contexts[0]).files
        elif (corpus := Corpus(name, (name,))).delimiters:
            text_paths.append(name)
        else:
            corpora += [DirectedCorpus(corpus, context) for context in source_contexts]
    return corpora, text_paths
