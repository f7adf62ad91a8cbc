"""`summarize`: a document's extractive summary and keywords, optionally translated."""

__lazy_modules__ = ["fairseq_indic.translation.translator"]

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairseq_indic.detection.detector import detect
from fairseq_indic.errors import UserError
from fairseq_indic.languages import ROMANIZED_SUFFIX, UNDETERMINED, find_language
from fairseq_indic.summarization.extractor import Extractor, load_shipped_extractor
from fairseq_indic.summarization.features import compute_term_weight, find_off_topic_sentences
from fairseq_indic.summarization.keywords import extract_keywords, translate_keywords
from fairseq_indic.summarization.segmentation import Sentence, select_candidate_sentences, split_paragraphs
from fairseq_indic.translation.translator import Translator

MAX_DOCUMENT_CHARACTERS = 50_000_000
_REDUNDANCY_THRESHOLD = 0.7  # weighted fraction of a sentence's terms that one selected sentence already contains


@dataclass(frozen=True)
class Summary:
    language: str
    sentences: list[str]  # in document order
    keywords: list[str]  # by descending score
    translated_language: str | None = None
    translated_sentences: list[str] | None = None
    translated_keywords: list[str] | None = None  # deduplicated, so possibly fewer than `keywords`


def detect_document_language(text: str) -> str:
    """Return the language code of `text`. Romanized text is `und`: stemmers and word lists need the native script."""
    code = detect([text])[0].language
    return UNDETERMINED if code.endswith(ROMANIZED_SUFFIX) else code


def summarize(
    text: str,
    language: str | None = None,
    sentences: int = 3,
    keywords: int = 10,
    translator: Translator | None = None,
    extractor: Extractor | None = None,
    target_language: str | None = None,
) -> Summary:
    """Extract a document's main sentences and keywords.

    Args:
        text: The document, as plain text.
        language: Its language. Detected if None.
        sentences: The maximum number of sentences.
        keywords: The maximum number of keywords.
        translator: Translates the sentences and keywords, if set.
        extractor: Scores the sentences. The default is the shipped one.
        target_language: The target language, if `translator` has several.
    """
    if sentences < 0 or keywords < 0:
        raise UserError(f"--sentences and --keywords must not be negative, but are {sentences} and {keywords}.")
    if len(text) > MAX_DOCUMENT_CHARACTERS:
        raise UserError(f"The document has {len(text):,} characters, over {MAX_DOCUMENT_CHARACTERS:,}. Split it.")
    if target_language and not translator:
        raise UserError(f"A summary in {target_language} requires a translation model. Add --model MODEL.")
    code = find_language(language).code if language else detect_document_language(text)
    if translator:
        if code == UNDETERMINED:
            raise UserError("Cannot detect the document's language, which translation requires. Specify it with -l.")
        translator = translator.between(code, target_language)

    top_sentences, top_keywords = [], []
    if candidates := select_candidate_sentences(split_paragraphs(text), code):
        scores = (extractor or load_shipped_extractor()).score_sentences(candidates, code)
        scores[find_off_topic_sentences(candidates, code)] -= 1  # rank them last, despite the HMM's lead bias
        top_sentences = _select_sentences(candidates, scores, code, sentences)
        top_keywords = extract_keywords(candidates, code, keywords)
    if not translator:
        return Summary(code, top_sentences, top_keywords)
    translations = translator.translate(top_sentences), translate_keywords(top_keywords, translator)
    return Summary(code, top_sentences, top_keywords, translator.target_language, *translations)


def _select_sentences(candidates: Sequence[Sentence], scores: np.ndarray, language: str, max_count: int) -> list[str]:
    """Greedily select up to `max_count` top-scoring `candidates`, skipping redundant ones. Keep document order."""
    selected_indices: list[int] = []
    ranks_by_term: dict[str, list[int]] = {}  # positions in `selected_indices` of the sentences with each term
    for index in np.argsort(-scores, kind="stable").tolist():
        if len(selected_indices) == max_count:
            break
        sentence = candidates[index]
        terms = list(filter(None, sentence.terms)) or [word.lower() for word in sentence.words]
        weights = {term: compute_term_weight(term, language) for term in terms}
        overlaps = np.zeros(len(selected_indices))
        for term, weight in weights.items():
            overlaps[ranks_by_term.get(term, [])] += weight
        if overlaps.max(initial=0) < _REDUNDANCY_THRESHOLD * sum(weights.values()):
            for term in weights:
                ranks_by_term.setdefault(term, []).append(len(selected_indices))
            selected_indices.append(index)
    return [candidates[index].text for index in sorted(selected_indices)]
