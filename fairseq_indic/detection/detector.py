"""Language identification for texts and for the words of code-mixed text."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from fairseq_indic.detection.features import compute_features
from fairseq_indic.detection.model import SHARED_SCRIPTS, compute_majority_vote, load_shipped_model
from fairseq_indic.detection.words import ALL_SCRIPTS, LATIN, WordTable, find_words
from fairseq_indic.errors import UserError
from fairseq_indic.languages import LANGUAGES, ROMANIZED_SUFFIX, UNDETERMINED, find_input_tag
from fairseq_indic.ragged import compute_offsets
from fairseq_indic.text.stop_words import get_stop_words

_SWITCH_COST = 8.0  # nats; usually more than the evidence of one atypical word or name
_MIN_ROMANIZED_CONFIDENCE = 0.6  # below it, the text is more often English with Indian names
_BLOCK_CHARACTERS = 2_000_000  # processed per batch
# A process switches to the numba kernels once NumPy has taken about as long on large batches as loading them does.
_KERNEL_START_CHARACTERS = 3_000_000
_MIN_KERNEL_CHARACTERS = 20_000  # in a batch
_MAX_TEXT_LENGTH = 1_000_000  # characters; a longer text is truncated
# Indic sentences often borrow English nouns and names, but rarely English function words.
_LATIN_CONTENT_WORD_WEIGHT = 0.25
_ENGLISH_FUNCTION_WORDS = frozenset(form for word in get_stop_words("en") for form in (word, word.title()))

type _CandidateCodes = frozenset[str] | None

_batched_character_count = 0


class Detection(NamedTuple):
    """The language of one text."""

    language: str  # an ISO 639 code, with "-Latn" for romanized text, or "und"
    confidence: float  # from 0 to 1; 0 for "und"


def detect(texts: Sequence[str], candidates: Collection[str] | None = None) -> list[Detection]:
    """Detect the dominant language of every text.

    Args:
        texts: Texts of any length. Only the first million characters of a text are used.
        candidates: Language names or codes to choose from. A text in a script that none of them uses is `und`.
            Romanized text is a candidate of its own, such as `hi-Latn`.

    Returns:
        One `Detection` per text.
    """
    if isinstance(texts, str):
        raise UserError("texts must be a list of texts, but is a string. Call detect([text]).")
    candidate_codes = _resolve_candidates(candidates)
    detections: list[Detection] = []
    for block, use_kernels in _split_texts(texts):
        detections += _detect_block(block, candidate_codes, use_kernels)
    return detections


def detect_words(text: str, candidates: Collection[str] | None = None) -> list[tuple[str, str]]:
    """Detect the language of every word in code-mixed text.

    Args:
        text: Up to a million characters. Words are separated by white space.
        candidates: As for `detect`.

    Returns:
        A (word, language code) pair per word.
    """
    return detect_words_batch([text], candidates)[0]


def detect_words_batch(texts: Sequence[str], candidates: Collection[str] | None = None) -> list[list[tuple[str, str]]]:
    """Apply `detect_words` to all `texts`, much faster than a loop."""
    if (length := max(map(len, texts), default=0)) > _MAX_TEXT_LENGTH:
        raise UserError(f"A line has {length:,} characters, but the limit is {_MAX_TEXT_LENGTH:,}. Split it.")
    candidate_codes = _resolve_candidates(candidates)
    return [
        labels
        for block, use_kernels in _split_texts(texts)
        for labels in _detect_words_in_block(block, candidate_codes, use_kernels)
    ]


def _detect_words_in_block(
    texts: list[str], candidate_codes: _CandidateCodes, use_kernels: bool
) -> list[list[tuple[str, str]]]:
    words, tokens = find_words(texts, use_kernels), list(re.finditer(r"\S+", " ".join(texts)))
    first_tokens = compute_offsets(np.array([len(text.split()) for text in texts]))
    token_indices = np.searchsorted([token.start() for token in tokens], words.starts - 1, "right") - 1
    scripts = _find_dominant_scripts(words, token_indices, len(tokens))
    languages = np.full(len(tokens), UNDETERMINED, object)
    for script_index in set(scripts.tolist()) - {-1}:
        script, selection = ALL_SCRIPTS[script_index], np.flatnonzero(scripts == script_index)
        options = _list_possible_languages(script, candidate_codes)
        if len(options) == 1:
            languages[selection] = options[0]
            continue
        evidence = _sum_evidence(words, token_indices, scripts, script_index, use_kernels)
        log_probs = evidence[:, -load_shipped_model(script).profiles.weights.shape[1] :]
        # No segment crosses a text boundary.
        bounds = pairwise(np.unique(selection.searchsorted(first_tokens)).tolist())
        starts = np.concatenate([first + _find_language_boundaries(log_probs[first:end]) for first, end in bounds])
        winners, _ = _classify_evidence(script, options, np.add.reduceat(evidence, starts), use_kernels)
        languages[selection] = np.repeat(winners, np.diff(starts, append=len(selection)))
    word_labels = [(token[0], language) for token, language in zip(tokens, languages, strict=True)]
    return [word_labels[first:end] for first, end in pairwise(first_tokens.tolist())]


def count_words(text: str) -> int:
    """Count the words of `text` that `detect` uses, which excludes numbers, addresses, markup and codes."""
    return len(find_words([text[:_MAX_TEXT_LENGTH]]).type_indices)


@cache
def detectable_languages() -> frozenset[str]:
    """Return the language codes that `detect` can return without `candidates`, except `und`."""
    languages = frozenset(language for script in ALL_SCRIPTS for language in _list_possible_languages(script, None))
    return languages - {UNDETERMINED}


def _resolve_candidates(candidates: Collection[str] | None) -> _CandidateCodes:
    if isinstance(candidates, str):
        raise UserError(f"candidates must be a list of languages, but is the string {candidates!r}.")
    return None if candidates is None else frozenset(map(find_input_tag, candidates))


def _split_texts(texts: Sequence[str]) -> Iterator[tuple[list[str], bool]]:
    """Yield blocks of truncated `texts`, each with whether to process it with the numba kernels."""
    global _batched_character_count
    texts = list(texts)
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    for index in np.flatnonzero(lengths > _MAX_TEXT_LENGTH):
        texts[index], lengths[index] = texts[index][:_MAX_TEXT_LENGTH], _MAX_TEXT_LENGTH
    offsets = compute_offsets(lengths + 1)
    use_kernels = False
    if offsets[-1] >= _MIN_KERNEL_CHARACTERS:
        _batched_character_count += int(offsets[-1])
        use_kernels = _batched_character_count >= _KERNEL_START_CHARACTERS
    start = 0
    while start < len(texts):
        end = int(offsets.searchsorted(offsets[start] + _BLOCK_CHARACTERS))
        yield texts[start:end], use_kernels
        start = end


def _detect_block(texts: list[str], candidate_codes: _CandidateCodes, use_kernels: bool) -> Iterator[Detection]:
    words = find_words(texts, use_kernels)
    scripts = _find_dominant_scripts(words, words.text_indices, len(texts))
    languages, confidences = np.full(len(texts), UNDETERMINED, object), np.ones(len(texts))
    for script_index in set(scripts.tolist()) - {-1}:
        script, selection = ALL_SCRIPTS[script_index], scripts == script_index
        options = _list_possible_languages(script, candidate_codes)
        if len(options) == 1:
            languages[selection] = options[0]
        else:
            evidence = _sum_evidence(words, words.text_indices, scripts, script_index, use_kernels)
            languages[selection], confidences[selection] = _classify_evidence(script, options, evidence, use_kernels)
    confidences[languages == UNDETERMINED] = 0
    fields = zip(languages.tolist(), confidences.tolist(), strict=True)
    return map(tuple.__new__, repeat(Detection), fields)  # twice as fast as calling Detection


def _find_dominant_scripts(words: WordTable, group_indices: np.ndarray, group_count: int) -> np.ndarray:
    """Return the index of the script with the most words in every group, or -1 for a group without words."""
    cells = group_indices * len(ALL_SCRIPTS) + words.script_indices
    counts = np.bincount(cells, minlength=group_count * len(ALL_SCRIPTS)).reshape(group_count, len(ALL_SCRIPTS))
    # The weight of Latin words decides only in a group that has another script too.
    latin_counts = counts[:, LATIN]
    is_mixed = (latin_counts > 0) & (latin_counts < np.bincount(group_indices, minlength=group_count))
    if is_mixed.any():
        word_indices = np.flatnonzero((words.script_indices == LATIN) & is_mixed.take(group_indices))
        is_function_word = list(map(_ENGLISH_FUNCTION_WORDS.__contains__, words.get_strings(word_indices)))
        weights = np.where(is_function_word, 1, _LATIN_CONTENT_WORD_WEIGHT)
        counts = counts.astype(np.float32)
        counts[is_mixed, LATIN] = np.bincount(group_indices[word_indices], weights, group_count)[is_mixed]
    return np.where(counts.any(axis=1), counts.argmax(axis=1), -1)


@lru_cache(1024)
def _list_possible_languages(script: str, candidate_codes: _CandidateCodes) -> list[str]:
    """Return the possible results for text in `script`. There are several only if the script has a model."""
    script_languages = [language for language in LANGUAGES.values() if script in language.scripts]
    script_languages.sort(key=lambda language: language.scripts.index(script))
    codes = [language.code for language in script_languages]
    modeled = list(load_shipped_model(script).languages) if script in SHARED_SCRIPTS else codes[:1]
    if candidate_codes is None:
        return modeled or [UNDETERMINED]
    if options := [code for code in modeled if code in candidate_codes]:
        return options
    # A candidate without training data is still the result if it is the only one whose primary script this is.
    unmodeled = [code for code in codes if code in candidate_codes and LANGUAGES[code].scripts[0] == script]
    return unmodeled if len(unmodeled) == 1 else [UNDETERMINED]


def _sum_evidence(
    words: WordTable, group_indices: np.ndarray, scripts: np.ndarray, script_index: int, use_kernels: bool
) -> np.ndarray:
    """Return one row per group whose dominant script is `script_index`, from its words in that script."""
    group_rows = np.where(scripts == script_index, (scripts == script_index).cumsum() - 1, -1)
    word_indices = np.flatnonzero(words.script_indices == script_index)
    rows = group_rows.take(group_indices.take(word_indices))
    word_indices, rows = word_indices[rows >= 0], rows[rows >= 0]
    return load_shipped_model(ALL_SCRIPTS[script_index]).profiles.sum_evidence(words, word_indices, rows, use_kernels)


def _classify_evidence(
    script: str, options: list[str], evidence: np.ndarray, use_kernels: bool
) -> tuple[np.ndarray, np.ndarray]:
    model = load_shipped_model(script)
    class_indices = [model.languages.index(code) for code in options]
    scores = model.ensemble.compute_scores(compute_features(evidence), use_kernels)[:, :, class_indices]
    winners, confidences = compute_majority_vote(scores)
    is_romanized = np.array([code.endswith(ROMANIZED_SUFFIX) for code in options])
    is_doubtful = is_romanized[winners] & (confidences < _MIN_ROMANIZED_CONFIDENCE)
    if is_doubtful.any() and not is_romanized.all():
        other_indices = np.flatnonzero(~is_romanized)
        other_winners, confidences[is_doubtful] = compute_majority_vote(scores[:, is_doubtful][:, :, other_indices])
        winners[is_doubtful] = other_indices[other_winners]
    return np.array(options, object)[winners], confidences


def _find_language_boundaries(scores: np.ndarray) -> np.ndarray:
    """Return the first word of every segment on the Viterbi path through [word, profile] log-probabilities."""
    if scores.max(1).sum() - scores.sum(0).max() <= _SWITCH_COST:  # no path can gain the cost of one switch
        return np.zeros(1, np.intp)
    totals = np.zeros(scores.shape[1])
    backpointers = np.empty(scores.shape, np.intp)
    profiles = np.arange(scores.shape[1])
    for word, row in enumerate(scores):
        best_profile = totals.argmax()
        switched = totals[best_profile] - _SWITCH_COST
        backpointers[word] = np.where(totals >= switched, profiles, best_profile)
        totals = np.maximum(totals, switched) + row
    starts, profile = [], totals.argmax()
    for word in range(len(scores) - 1, 0, -1):
        if backpointers[word, profile] != profile:
            starts.append(word)
            profile = backpointers[word, profile]
    return np.array([0, *reversed(starts)])
