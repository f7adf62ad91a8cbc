"""Tagger training: count the shards of a treebank in parallel, and add the forms of an inflection table."""

import logging
import multiprocessing
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_indic.errors import UserError
from fairseq_indic.io.files import StrPath, StrPaths, read_nonblank_lines, to_paths
from fairseq_indic.languages import find_language
from fairseq_indic.ragged import index_words
from fairseq_indic.tagging.counts import State, TaggerCounts
from fairseq_indic.tagging.tagger import Tagger
from fairseq_indic.tagging.treebank import Sentence, read_shards
from fairseq_indic.tagging.word_features import NEUTRAL, classify_cases, fold_word, has_letters

logger = logging.getLogger(__name__)

MAX_TAGS = 500
MAX_ANALYSES = 3000
_MIN_LEXICALIZED_COUNT = 20  # occurrences of a word with one analysis that earn a lexicalized state
_MAX_LEXICALIZED_STATES = 500

# UniMorph labels, mapped to their Universal Dependencies equivalents.
_UNIMORPH_TAGS = {"V": "VERB", "N": "NOUN", "PRO": "PRON", "ART": "DET", "CONJ": "CCONJ"}
_UNIMORPH_FEATURES = {
    label: f"{name}={value}"
    for name, values in {
        "Aspect": {"PFV": "Perf", "PRF": "Perf", "IPFV": "Imp", "HAB": "Hab", "PROG": "Prog"},
        "Case": {case.upper(): case for case in ("Nom", "Acc", "Dat", "Gen", "Abl", "Ins", "Loc", "Voc", "Erg")},
        "Degree": {"CMPR": "Cmp", "SPRL": "Sup"},
        "Gender": {"MASC": "Masc", "FEM": "Fem", "NEUT": "Neut"},
        "Mood": {"IND": "Ind", "IMP": "Imp", "SBJV": "Sub", "COND": "Cnd"},
        "Number": {"SG": "Sing", "PL": "Plur", "DU": "Dual"},
        "Person": {"1": "1", "2": "2", "3": "3"},
        "Polarity": {"NEG": "Neg"},
        "Polite": {"FORM": "Form", "INFM": "Infm"},
        "Tense": {"PST": "Past", "PRS": "Pres", "FUT": "Fut"},
        "VerbForm": {"NFIN": "Inf", "V.PTCP": "Part", "V.CVB": "Conv", "V.MSDR": "Vnoun"},
    }.items()
    for label, value in values.items()
}

type Entry = tuple[str, str, int, State]  # form, lemma or "", case, state
type Trigram = tuple[State | None, State | None, State | None]  # None is the sentence boundary
type Inflection = tuple[str, str, tuple[str, ...]]  # lemma, form, labels


def train_tagger(
    files: StrPaths,
    language: str,
    *,
    inflections: StrPath | None = None,
    credit: str = "",
    encoding: str = "utf-8",
    workers: int = 1,
) -> Tagger:
    """Train a tagger on annotated text.

    Args:
        files: One or more treebanks, in CoNLL-U or `word/TAG` format.
        language: Their language, by code or name.
        inflections: A table of additional forms, in UniMorph format.
        credit: The source and licence of the data, for the saved tagger's manifest.
        encoding: The encoding of `files` and `inflections`.
        workers: The maximum number of processes that count.
    """
    code = find_language(language).code
    shards = [shard for path in to_paths(files) for shard in read_shards(path, encoding)]
    counts = count_shards(shards, code, credit, workers)
    return Tagger(add_inflections(counts, Path(inflections), encoding) if inflections else counts)


def resolve_tagger(path: Path | None, language: str) -> Tagger | None:
    """Return a tagger for `language`, or None if `path` is None and none is shipped.

    Args:
        path: A TAGGER directory to load, a treebank file to train on, or None for the shipped tagger.
        language: A language code or name.
    """
    if path is None:
        return Tagger.shipped(language)
    return train_tagger(path, language) if path.is_file() else Tagger.load(path, language)


def count_shards(
    shards: Sequence[Iterable[Sentence]], language: str, credit: str = "", workers: int = 1
) -> TaggerCounts:
    """Count in two map-reduce passes: the first selects the lexicalized states, and the second counts with them.

    Args:
        shards: Picklable collections of sentences. Each is iterated twice.
        language: The language code to store.
        credit: The data's source and licence to store.
        workers: The maximum number of processes.
    """
    entries: Counter[Entry] = Counter()
    trigrams: Counter[Trigram] = Counter()
    with ExitStack() as stack:
        workers = min(workers, len(shards))
        map_shards: Callable[..., Any] = map
        if workers > 1:
            map_shards = stack.enter_context(ProcessPoolExecutor(workers, initializer=_exit_with_parent)).map
        lexicalized_states = _select_lexicalized_states(sum(map_shards(_count_words, shards), Counter()))
        for shard_entries, shard_trigrams in map_shards(partial(_count_states, lexicalized_states), shards):
            entries.update(shard_entries)
            trigrams.update(shard_trigrams)
    return _build_counts(entries, trigrams, language, credit)


def _exit_with_parent() -> None:
    """Exit when the parent process does. Otherwise the workers of a killed run block forever and keep their memory."""

    def wait_for_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait_for_parent, daemon=True).start()


def _count_words(shard: Iterable[Sentence]) -> Counter[State]:
    return Counter(State(word.upos, word.features, fold_word(word.form)) for words, _ in shard for word in words)


def _select_lexicalized_states(frequencies: Counter[State]) -> frozenset[State]:
    if not frequencies:
        raise UserError("There are no tagged sentences to train on. Pass CoNLL-U or word/TAG text.")
    tag_count, analysis_count = len({state.upos for state in frequencies}), len({state[:2] for state in frequencies})
    if tag_count > MAX_TAGS or analysis_count > MAX_ANALYSES:
        raise UserError(
            f"The training data has {tag_count:,} tags and {analysis_count:,} combinations of tag and features, "
            f"and the limits are {MAX_TAGS:,} and {MAX_ANALYSES:,}. "
            "Check that each word comes before its tag, or remove some features."
        )
    frequent = sorted((-count, state) for state, count in frequencies.items() if count >= _MIN_LEXICALIZED_COUNT)
    return frozenset(state for _, state in frequent[:_MAX_LEXICALIZED_STATES])


def _count_states(
    lexicalized_states: frozenset[State], shard: Iterable[Sentence]
) -> tuple[Counter[Entry], Counter[Trigram]]:
    sentences = list(shard)
    cases = iter(classify_cases(*index_words([[word.form for word in words] for words, _ in sentences])).tolist())
    state_by_word = {}
    for word in {word for sentence in sentences for word in sentence.words}:
        state = State(word.upos, word.features, fold_word(word.form))
        state_by_word[word] = state if state in lexicalized_states else State(word.upos, word.features)

    entries: Counter[Entry] = Counter()
    trigrams: Counter[Trigram] = Counter()
    for sentence in sentences:
        states = [state_by_word[word] for word in sentence.words]
        entries.update((word.form, word.lemma or "", next(cases), state_by_word[word]) for word in sentence.words)
        entries.update(_generate_tokenization_variants(sentence, states))
        padded = [None, None, *states, None]
        trigrams.update(zip(padded, padded[1:], padded[2:], strict=False))
        if len(states) > 1 and not has_letters(sentence.words[-1].form):
            trigrams[padded[-4], padded[-3], None] += 1  # a sentence may also end without its final punctuation
    return entries, trigrams


def _generate_tokenization_variants(sentence: Sentence, states: list[State]) -> Iterator[Entry]:
    """Yield entries for tokens such as "cannot" and "Mr", where the treebank has "can not" and "Mr."."""
    for form, start, _ in sentence.multiword_tokens:
        yield form, fold_word(form), NEUTRAL, states[start]  # the first word's lemma would lose the others' meaning
    for word, state in zip(sentence.words, states, strict=True):
        if word.form.endswith(".") and word.form[:-1].isalpha():
            yield word.form[:-1], (word.lemma or "").rstrip("."), NEUTRAL, state


def _build_counts(entries: Counter[Entry], trigrams: Counter[Trigram], language: str, credit: str) -> TaggerCounts:
    """Sort and number the states, entries and trigrams, so that the result is independent of the sharding."""
    states = sorted({state for *_, state in entries})
    ids = {state: state_id for state_id, state in enumerate([*states, None])}
    rows = sorted(entries.items())
    return TaggerCounts(
        language,
        credit,
        states,
        np.array(sorted((ids[a], ids[b], ids[c], count) for (a, b, c), count in trigrams.items())),
        [form for (form, *_), _ in rows],
        [lemma or None for (_, lemma, *_), _ in rows],
        np.array([(case, ids[state], count) for (*_, case, state), count in rows]),
    )


def add_inflections(counts: TaggerCounts, path: Path, encoding: str = "utf-8") -> TaggerCounts:
    """Add the one-word forms of an inflection table, with count 0, in the states that best match their labels.

    Args:
        counts: The counts to extend. They are not modified.
        path: The table, in UniMorph format: lemma, form and labels, separated by tabs.
        encoding: The encoding of the table.
    """
    rows = _read_inflections(path, encoding)
    tag_by_pos = _map_pos_to_tags(counts, rows)
    state_frequencies = np.bincount(counts.entries[:, 1], counts.entries[:, 2])

    @cache
    def find_state(labels: tuple[str, ...]) -> int:
        expected = {_UNIMORPH_FEATURES.get(label, label) for label in labels}
        names = {feature.partition("=")[0] for feature in expected}

        def score_agreement(state_id: int) -> tuple[bool, int, float]:
            _, features, word = counts.states[state_id]
            votes = (1 if feature in expected else -2 * (feature.partition("=")[0] in names) for feature in features)
            return not word, sum(votes), state_frequencies[state_id]

        tag = tag_by_pos[_get_pos(labels)]
        return max((index for index, state in enumerate(counts.states) if state.upos == tag), key=score_agreement)

    if not (usable := [row for row in rows if _get_pos(row[2]) in tag_by_pos]):
        raise UserError(
            f"{path} has no one-word form with a part of speech that the treebank has. "
            "Begin the third column with a UniMorph label, such as V or N, or with one of the treebank's tags."
        )
    known = {fold_word(form) for form, lemma in zip(counts.forms, counts.lemmas, strict=True) if lemma}
    new = sorted({(form, lemma, find_state(labels)) for lemma, form, labels in usable if fold_word(form) not in known})
    logger.info("%s adds %d forms to the lexicon.", path, len({form for form, _, _ in new}))
    return replace(
        counts,
        forms=counts.forms + [form for form, _, _ in new],
        lemmas=counts.lemmas + [lemma for _, lemma, _ in new],
        entries=np.array([*counts.entries, *((NEUTRAL, state, 0) for _, _, state in new)]),
    )


def _read_inflections(path: Path, encoding: str) -> list[Inflection]:
    rows = []
    for line_number, line in read_nonblank_lines(path, encoding):
        if line.startswith("#"):
            continue
        columns = [column.strip() for column in line.split("\t")]
        if len(columns) < 3 or not all(columns[:3]):
            raise UserError(f"{path}, line {line_number}, needs a tab-separated lemma, form and labels such as V;PST.")
        lemma, form, labels = columns[:3]
        if " " not in form:
            rows.append((lemma, form, tuple(labels.replace("|", ";").split(";"))))
    return rows


def _get_pos(labels: tuple[str, ...]) -> str:
    return "V" if labels[0].startswith("V.") else labels[0]


def _map_pos_to_tags(counts: TaggerCounts, rows: list[Inflection]) -> dict[str, str]:
    """Map the table's parts of speech to treebank tags: by name, or else by co-occurrence on shared forms."""
    tags = [counts.states[state].upos for state in counts.entries[:, 1].tolist()]
    pos_by_form = {fold_word(form): _get_pos(labels) for _, form, labels in rows}
    pairs = Counter((pos_by_form.get(fold_word(form)), tag) for form, tag in zip(counts.forms, tags, strict=True))
    inferred = {pos: tag for (pos, tag), _ in reversed(pairs.most_common()) if pos}
    return inferred | {pos: tag for pos, tag in _UNIMORPH_TAGS.items() if tag in tags} | {tag: tag for tag in tags}
