"""Finding one direction's files in a published directory or ZIP archive: FLORES, NTREX, BPCC, OPUS, shards."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import regex

from fairseq_indic.corpus.readers.base import ReadContext, is_role_word, parse_language_label
from fairseq_indic.errors import UserError
from fairseq_indic.io.archives import is_archive, list_archive_members
from fairseq_indic.io.files import get_format_suffix, get_uncompressed_name
from fairseq_indic.io.tables import WORKBOOK_SUFFIXES
from fairseq_indic.languages import AMBIGUOUS_CODES, LANGUAGES_BY_NAME, Language, find_script_subtag
from fairseq_indic.text.scripts import SCRIPTS

logger = logging.getLogger(__name__)

_SPLITS_BY_WORD = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "val", "valid", "validation"), "valid"),
    **dict.fromkeys(("test", "devtest"), "test"),
}
_METADATA_NAME = re.compile(
    r"(?i)(?:\.|~\$|__|readme).*|_SUCCESS|report\.json|removed\.tsv|.*\.(?:scores\.tsv|removed\.tsv|synthetic\.json)"
    r"|(?:licen[cs]es?|citation|changelog|_?metadata(?:_\w+)?|dataset_(?:infos?|dict))(?:\..*)?"
)
_WORD = regex.compile(r"[\p{L}\p{M}]+|\d+")
_SUBTAGS = regex.compile(rf"(?i)(?:[-_](?:{'|'.join(SCRIPTS)}|(?-i:[A-Z]{{2}})|in|us|gb|uk|pk|bd)(?![a-z]))+")
_TABLE_SUFFIXES = (".csv", ".tmx", *WORKBOOK_SUFFIXES)  # survey_en.csv is no side of a pair
_SIDE_MARKER = re.compile(r"[-_](?:src|ref)$")  # as in NTREX's newstest2019-src.eng.txt
_MAX_LOGGED_NAMES = 5
_UNSHARDED_SUFFIXES = (".txt", ".json")  # among other files, these are documentation and metadata


class FileGroup(NamedTuple):
    paths: tuple[Path, ...]
    is_bilingual: bool = False  # one file with both languages, instead of a file for each


def find_layout(name: Path, context: ReadContext, corpus_suffixes: Collection[str]) -> list[FileGroup]:
    """Return the parts of the corpus `name` for the direction and split of `context`, in order; possibly none.

    Args:
        name: A directory, a ZIP archive, or the common prefix of file names such as `train-00000-of-00002.parquet`.
        context: The languages, and the split to choose if there are several.
        corpus_suffixes: The suffixes of files that contain both languages.
    """
    root, paths = list_corpus_files(name)
    groups = _pair_files(root, paths, context, context.languages)
    shards = [
        path
        for path in paths
        if get_format_suffix(path) in corpus_suffixes and _has_only_direction(path.relative_to(root), context)
    ]
    main_shards = [path for path in shards if get_format_suffix(path) not in _UNSHARDED_SUFFIXES]
    if not groups and context.target_optional:
        line_paths = [path for path in paths if path not in main_shards]  # hi/train.parquet has English too
        groups = _pair_files(root, line_paths, context, (context.source,))
    if not groups:  # beside language files, a table is their metadata or a copy
        groups = [FileGroup((path,), is_bilingual=True) for path in main_shards or shards]
    if groups and context.split == "train":
        _log_unread_files(name, root, sorted(set(paths) - {path for group in groups for path in group.paths}), context)
    return _select_split(name, root, sorted(groups, key=lambda group: _get_natural_key(group.paths[0])), context.split)


def _log_unread_files(name: Path, root: Path, paths: list[Path], context: ReadContext) -> None:
    """Name the files that may be of the direction, such as one whose other side is missing."""
    relative_paths = (path.relative_to(root) for path in paths)
    if names := [str(path) for path in relative_paths if _has_only_direction(path, context)]:
        more = f" and {len(names) - _MAX_LOGGED_NAMES:,} more" * (len(names) > _MAX_LOGGED_NAMES)
        logger.warning("In %s, these files are not read: %s%s.", name, ", ".join(names[:_MAX_LOGGED_NAMES]), more)


def list_corpus_files(name: Path) -> tuple[Path, list[Path]]:
    """Return the root of the directory, archive or prefix `name`, and its files other than metadata."""
    if name.is_dir():
        root, paths = name, list(_walk_directory(name, set()))
    elif name.is_file():
        root, paths = name, list_archive_members(name) if is_archive(name) else []
    else:
        root = name.parent
        paths = [path for path in root.iterdir() if path.name.startswith(f"{name.name}-")] if root.is_dir() else []
        paths = [path for path in paths if path.is_file()]
    return root, sorted(path for path in paths if not any(map(_METADATA_NAME.fullmatch, path.relative_to(root).parts)))


def _walk_directory(directory: Path, visited: set[Path]) -> Iterator[Path]:
    """Follow symbolic links, but enter each directory once: a link may point to an ancestor."""
    visited.add(directory.resolve())
    for path in sorted(directory.iterdir(), key=Path.is_symlink):
        if not path.is_dir():
            yield path
        elif path.resolve() not in visited and not _METADATA_NAME.fullmatch(path.name):
            yield from _walk_directory(path, visited)


def _parse_path(path: Path, context: ReadContext) -> tuple[str, str, tuple[str, ...]] | None:
    """Return a relative path's language code, its label, and the other components, which its counterpart shares."""
    components = [*path.parts[:-1], *re.sub(r"(?i)\.txt$", "", get_uncompressed_name(path)).split(".")]
    for index in reversed(range(len(components))):
        if len(_find_language_codes(components[index])) > 1:
            continue
        for word in reversed(list(_WORD.finditer(components[index]))):
            before, label, after = _split_at_label(components[index], word)
            other_words = [text for text in _WORD.findall(f"{before} {after}") if not is_role_word(text)]
            if other_words and (label.lower() in AMBIGUOUS_CODES or get_format_suffix(path) in _TABLE_SUFFIXES):
                continue
            if (code := parse_language_label(label, context)) in context.direction:
                shared = [*components[:index], *other_words, *components[index + 1 :]]
                return code, label, tuple(_SIDE_MARKER.sub("", component) for component in shared)
    return None


def _split_at_label(component: str, word: "regex.Match[str]") -> tuple[str, str, str]:
    """Split `component` around `word` and any script or region subtags that follow it."""
    end = (_SUBTAGS.match(component, word.end()) or word).end()
    return component[: word.start()], component[word.start() : end], component[end:]


def _find_language_codes(text: str) -> set[str]:
    """Return the languages that `text` names. The "mar" of "mar-2024" is none, unlike those of "mar" and "eng-mar"."""
    words = re.findall(r"[a-z]+|\d+", text.lower())
    is_label = all(word in LANGUAGES_BY_NAME or word.title() in SCRIPTS for word in words)
    names = [word for word in words if word in LANGUAGES_BY_NAME and (is_label or word not in AMBIGUOUS_CODES)]
    return {LANGUAGES_BY_NAME[name].code for name in names}


def _pair_files(
    root: Path, paths: list[Path], context: ReadContext, languages: tuple[Language, ...]
) -> list[FileGroup]:
    labelled_paths: dict[tuple[str, ...], dict[str, list[tuple[str, Path]]]] = defaultdict(lambda: defaultdict(list))
    for path in paths:
        relative_path = path.relative_to(root)
        if (parsed := _parse_path(relative_path, context)) and _has_only_direction(relative_path, context):
            code, label, key = parsed
            labelled_paths[key][code].append((label, path))
    return [
        FileGroup(tuple(choose_language_file(candidates[language.code], language) for language in languages))
        for candidates in labelled_paths.values()
        if all(language.code in candidates for language in languages)
    ]


def choose_language_file(candidates: list[tuple[str, Path]], language: Language) -> Path:
    """Choose among the labels and paths of one side. `eng` is preferred to a regional variant such as `eng-GB`."""
    (label, path), *others = sorted(candidates, key=lambda candidate: len(candidate[0]))
    for other_label, other_path in others:
        if not other_label.startswith(f"{label}-") or find_script_subtag(other_label):
            scripts_differ = find_script_subtag(label) != find_script_subtag(other_label)
            fix = f"Name the script, as in {other_label}." if scripts_differ else "Move one of them."
            raise UserError(f"Both {path} and {other_path} could be the {language.name} side. {fix}")
    return path


def _has_only_direction(path: Path, context: ReadContext) -> bool:
    """Return False if a component of `path` is the label of another language, script or pair."""
    for component in (*path.parts[:-1], *path.name.split(".")):
        if component == "Mar":  # the month
            continue
        codes = _find_language_codes(component)
        for label in component.split("-"):
            language = LANGUAGES_BY_NAME.get(label.split("_")[0].lower())
            if not language or language.code not in codes or label.count("_") > 1:
                continue
            is_other_script = find_script_subtag(label) and parse_language_label(label, context) != language.code
            if language.code not in context.direction or (is_other_script and find_script_subtag(label) in SCRIPTS):
                return False
    return True


def _select_split(name: Path, root: Path, groups: list[FileGroup], split: str | None) -> list[FileGroup]:
    """Choose by path if `groups` have several splits, so that a test set is never read as training data."""
    splits = [_find_split(group.paths[0].relative_to(root)) for group in groups]
    if split is None or len(set(splits)) < 2:
        return groups
    accepted_splits = ("train", None) if split == "train" else (split,)
    if selected := [group for group, other in zip(groups, splits, strict=True) if other in accepted_splits]:
        return selected
    examples = " and ".join(
        str(path) for path in dict(zip(splits, (group.paths[0] for group in groups), strict=True)).values()
    )
    raise UserError(
        f"{name} has no {split} split, but several others: {examples}. Give the directory or prefix of one."
    )


def _find_split(path: Path) -> str | None:
    words = re.findall("[a-z]+", str(path).lower())
    return next((_SPLITS_BY_WORD[word] for word in reversed(words) if word in _SPLITS_BY_WORD), None)


def _get_natural_key(path: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(12), str(path))
