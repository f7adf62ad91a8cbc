"""The languages of a text whose sentences may be in several: its runs of one language, and ranked candidates."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from fairseq_indic.detection.detector import Detection, count_words, detect, detectable_languages
from fairseq_indic.errors import UserError
from fairseq_indic.languages import ROMANIZED_SUFFIX, UNDETERMINED, find_language
from fairseq_indic.text.scripts import get_script
from fairseq_indic.text.sentences import find_sentence_ranges
from fairseq_indic.text.stop_words import get_stop_words

_MIN_SWITCH_CONFIDENCE = 0.9
_MIN_SWITCH_WORDS = 3  # without capitalized ones, which may be names
_MIN_WORDS_TO_REJECT = 12  # for a text in an unserved language that shares its script with a served one
_MIN_UNSERVED_CONFIDENCE, _MIN_UNSERVED_WORDS = 0.999, 6  # for one sentence in an unserved language
_MIN_ENGLISH_FUNCTION_WORDS = 3
_MAX_CANDIDATES_PER_SCRIPT = 3
_MIN_CANDIDATE_CONFIDENCE = 0.01
_MAX_RANKED_CHARACTERS = 20_000  # a longer text is sampled
_LOWERCASE_SENTENCE_GAP = re.compile(r"(?<=[a-z]{2}[.?!]) +(?=[a-z])")

NO_LANGUAGE = Detection(UNDETERMINED, 0.0)


class LanguageRun(NamedTuple):
    """Consecutive sentences in one language, and the layout after them."""

    text: str
    detection: Detection  # `und` for words in a script or a language that is not a candidate


def find_language_runs(
    documents: Sequence[Sequence[str]], candidates: Collection[str]
) -> list[list[list[LanguageRun]]]:
    """Split texts where their language changes.

    One short sentence is weak evidence, so it gets the language of all of its document's sentences in that script.

    Args:
        documents: For each document, its texts, such as paragraphs.
        candidates: The language tags to choose from.

    Returns:
        For each text of each document, runs that concatenate to it, or none if it has no words.
    """
    ranges = [list(map(_find_detection_ranges, texts)) for texts in documents]
    sentences = [
        (document_index, text[start:end])
        for document_index, texts in enumerate(documents)
        for text, text_ranges in zip(texts, ranges[document_index], strict=True)
        for start, end in text_ranges
    ]
    labels = iter(_label_sentences(sentences, candidates))
    return [
        [
            _merge_sentences(text, [(start, next(labels)) for start, _ in text_ranges])
            for text, text_ranges in zip(texts, document_ranges, strict=True)
        ]
        for texts, document_ranges in zip(documents, ranges, strict=True)
    ]


def _find_detection_ranges(text: str) -> list[tuple[int, int]]:
    """Return sentence ranges. In Latin script, a sentence may start in lower case, as romanized ones usually do."""
    ranges = []
    for start, end in find_sentence_ranges(text):
        gaps = list(_LOWERCASE_SENTENCE_GAP.finditer(text, start, end))
        if gaps and set(map(get_script, set(text[start:end]))) <= {"Latn", None}:
            for gap, next_end in zip(gaps, [*(gap.start() for gap in gaps[1:]), end], strict=True):
                parts = text[start : gap.start()], text[gap.end() : next_end]
                if all(len(part.split(maxsplit=_MIN_SWITCH_WORDS)) >= _MIN_SWITCH_WORDS for part in parts):
                    ranges.append((start, gap.start()))
                    start = gap.end()
        ranges.append((start, end))
    return ranges


def _label_sentences(sentences: list[tuple[int, str]], candidates: Collection[str]) -> list[Detection | None]:
    """Return the language of each (document index, sentence), or None if it has no words."""
    detections = detect([sentence for _, sentence in sentences], candidates)
    labels: list[Detection | None] = list(detections)
    pools = defaultdict(list)
    for index, ((document_index, sentence), (language, _)) in enumerate(zip(sentences, detections, strict=True)):
        if language != UNDETERMINED:
            pools[document_index, _get_script(language)].append(index)
        elif not (any(map(str.isalpha, sentence)) and count_words(sentence)):
            labels[index] = None
    groups = [indices for indices in pools.values() if len(indices) > 1]
    pooled_texts = ["\n".join(sentences[index][1] for index in indices) for indices in groups]
    native_groups = []  # romanized spelling varies too much to tell an unserved language from one sentence
    for indices, pooled in zip(groups, detect(pooled_texts, candidates) if groups else [], strict=True):
        if not pooled.language.endswith(ROMANIZED_SUFFIX):
            native_groups.append(indices)
        for index in indices:
            if not _is_evident_switch(sentences[index][1], detections[index], pooled.language):
                labels[index] = pooled
    for index in _find_unserved_sentences([sentence for _, sentence in sentences], native_groups, candidates):
        labels[index] = NO_LANGUAGE
    return labels


def _find_unserved_sentences(sentences: list[str], groups: list[list[int]], candidates: Collection[str]) -> list[int]:
    """Return the indices of sentences outside `candidates`, such as Marathi, where they are a minority of a group."""
    indices = [i for group in groups for i in group if _count_lowercase_words(sentences[i]) >= _MIN_UNSERVED_WORDS]
    if not indices or not detectable_languages().issuperset(candidates):
        return []
    unserved = {
        index
        for index, (language, confidence) in zip(indices, detect([sentences[i] for i in indices]), strict=True)
        if (language == UNDETERMINED and not _has_english_function_words(sentences[index]))
        or (language not in candidates and confidence >= _MIN_UNSERVED_CONFIDENCE)
    }
    minorities = []
    for group in groups:
        members = [index for index in group if index in unserved]
        if 2 * sum(len(sentences[i]) for i in members) < sum(len(sentences[i]) for i in group):
            minorities += members
    return minorities


def _has_english_function_words(sentence: str) -> bool:
    """The detector may return `und` for an English sentence with many foreign names."""
    stop_words = get_stop_words("en")
    return sum(word in stop_words for word in sentence.split()) >= _MIN_ENGLISH_FUNCTION_WORDS


def _count_lowercase_words(sentence: str) -> int:
    """Count the words that are not capitalized, including those of scripts without case."""
    return sum(word[0].isalpha() and not word[0].isupper() for word in sentence.split())


def _is_evident_switch(sentence: str, detection: Detection, pooled_language: str) -> bool:
    """Return whether `sentence` is not in `pooled_language`, that of its document's sentences in the same script."""
    if detection.language == pooled_language or detection.confidence < _MIN_SWITCH_CONFIDENCE:
        return False
    if pooled_language.endswith(ROMANIZED_SUFFIX) and detection.language == "en":  # short English phrases are usual
        return True
    return _count_lowercase_words(sentence) >= _MIN_SWITCH_WORDS


@cache
def _get_script(tag: str) -> str:
    return "Latn" if tag.endswith(ROMANIZED_SUFFIX) else next(iter(find_language(tag).scripts), "")


def _merge_sentences(text: str, labels: list[tuple[int, Detection | None]]) -> list[LanguageRun]:
    starts: list[int] = []
    detections: list[Detection] = []
    for start, detection in labels:
        if detection and (not detections or detection.language != detections[-1].language):
            starts.append(start if starts else 0)
            detections.append(detection)
    ends = [*starts[1:], len(text)]
    return [
        LanguageRun(text[start:end], detection) for start, end, detection in zip(starts, ends, detections, strict=False)
    ]


def rank_run_languages(runs: Sequence[LanguageRun]) -> list[Detection]:
    """Return each language of `runs` once, in descending order of its number of characters."""
    lengths, detections = Counter[str](), dict[str, Detection]()
    for text, detection in runs:
        lengths[detection.language] += len(text)
        detections.setdefault(detection.language, detection)
    return [detections[language] for language, _ in lengths.most_common()]


def rank_languages(texts: list[str]) -> list[list[Detection]]:
    """Return the candidate languages of each text, most probable first. There is at least one, which may be `und`.

    A candidate's confidence is its probability for the sentences in its script, times their share of the words.
    """
    pools = list(map(_pool_by_script, texts))
    detections = iter(detect([pool for text_pools in pools for pool in text_pools]))
    rankings = []
    for text_pools in pools:
        word_count = sum(len(pool.split()) for pool in text_pools)
        candidates = [
            Detection(language, confidence * len(pool.split()) / max(word_count, 1))
            for pool in text_pools
            for language, confidence in _list_candidates(pool, next(detections))
        ]
        first, *others = sorted(candidates, key=lambda candidate: -candidate.confidence)
        rankings.append([first, *(item for item in others if item.confidence >= _MIN_CANDIDATE_CONFIDENCE)])
    return rankings


def _pool_by_script(text: str) -> list[str]:
    """Return, for each script, the sentences of `text` that are mainly in it."""
    if text.isascii() or len(ranges := find_sentence_ranges(text)) < 2:
        return [text]
    sentences = [text[start:end] for start, end in ranges[:: 1 + len(text) // _MAX_RANKED_CHARACTERS]]
    pools = defaultdict(list)
    for sentence, (language, _) in zip(sentences, detect(sentences, detectable_languages()), strict=True):
        if language != UNDETERMINED:
            pools[_get_script(language)].append(sentence)
    return list(map("\n".join, pools.values())) if len(pools) > 1 else [text]


def _list_candidates(text: str, best: Detection) -> list[Detection]:
    """Detect again without the candidates so far: the result is a probability conditional on those being wrong."""
    candidates, remaining_probability = [best], 1 - best.confidence
    while (
        best.language != UNDETERMINED
        and len(candidates) < _MAX_CANDIDATES_PER_SCRIPT
        and remaining_probability >= _MIN_CANDIDATE_CONFIDENCE
    ):
        others = detectable_languages() - {candidate.language for candidate in candidates}
        language, confidence = detect([text[:_MAX_RANKED_CHARACTERS]], others)[0]
        if language == UNDETERMINED:
            break
        # The classifiers' vote can override the probabilities, and `best` stays first.
        candidates.append(Detection(language, min(remaining_probability * confidence, candidates[-1].confidence)))
        remaining_probability *= 1 - confidence
    return candidates


def check_language_served(text: str, served_tags: Collection[str]) -> None:
    """Reject unserved languages: detection among the served ones labels Marathi as Hindi, and French as English."""
    if (
        len(text.split(maxsplit=_MIN_WORDS_TO_REJECT)) >= _MIN_WORDS_TO_REJECT
        and detectable_languages().issuperset(served_tags)
        and (language := detect([text])[0].language) not in served_tags
        and count_words(text) >= _MIN_WORDS_TO_REJECT
    ):
        raise build_unserved_error(language)


def build_unserved_error(language: str) -> UserError:
    """Return the error for a text that was detected as `language`, which no model has."""
    name = "a language" if language == UNDETERMINED else f"{find_language(language).name}, a language"
    return UserError(f"The text seems to be in {name} that this server lacks. If it isn't, set the source language.")
