"""Training an extractor on JSON Lines documents that have sentence labels or a reference summary.

The labels determine the HMM's states, so every parameter is a count or a mean.
"""

import json
import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from fairseq_indic.errors import UserError
from fairseq_indic.io.files import read_nonblank_lines
from fairseq_indic.languages import find_language
from fairseq_indic.summarization.extractor import Extractor, estimate_transitions
from fairseq_indic.summarization.features import FEATURE_NAMES, extract_bigrams, extract_features
from fairseq_indic.summarization.segmentation import Sentence, select_candidate_sentences, split_paragraphs
from fairseq_indic.text.terms import extract_terms

logger = logging.getLogger(__name__)

MIN_DOCUMENTS = 5
_FOLD_COUNT = 5
_MIN_CUE_COUNT = 10  # sentences that contain the cue; also the pseudo-count that smooths its rate towards the base rate
_MIN_CUE_Z_SCORE = 3  # of its count in summary sentences, against the base rate
_VARIANCE_FLOOR = 0.02  # keeps the covariance invertible if a feature is constant
_TEXT_KEYS = ("text", "sentences", "source")
_LABEL_KEYS = ("labels", "source_labels")
_SUMMARY_KEYS = ("summary", "target")


@dataclass(frozen=True)
class LabeledDocument:
    sentences: list[Sentence]
    labels: list[bool]  # whether each sentence is in the summary


def train_extractor(files: Iterable[Path | str], language: str, credit: str = "", encoding: str = "utf-8") -> Extractor:
    """Train a sentence extractor.

    Args:
        files: JSON Lines files of documents, each with sentence labels or a reference summary.
        language: The documents' language.
        credit: The data's source and licence, stored in the manifest.
        encoding: The encoding of files that declare none.
    """
    code = find_language(language).code
    documents = [document for file in files for document in read_labeled_documents(Path(file), code, encoding)]
    usable = [document for document in documents if any(document.labels) and not all(document.labels)]
    if len(usable) < MIN_DOCUMENTS:
        raise UserError(
            f"{len(usable)} of the {len(documents)} documents have both summary and non-summary sentences. "
            f"Provide at least {MIN_DOCUMENTS}, with summaries in the documents' language."
        )
    if skipped_count := len(documents) - len(usable):
        logger.info("Skipped %d of %d documents, whose labels are all 0 or all 1.", skipped_count, len(documents))
    return _estimate_parameters(usable, code, credit)


def read_labeled_documents(path: Path, language: str, encoding: str = "utf-8") -> Iterator[LabeledDocument]:
    """Yield the documents, in `language`, of the JSON Lines file `path`."""
    for line_number, line in read_nonblank_lines(path, encoding):
        try:
            record = json.loads(line, strict=False)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise UserError(f"{path}, line {line_number}, is not a JSON object. Write one document per line.")
        try:
            yield _parse_document({key.strip().lower(): value for key, value in record.items()}, language)
        except UserError as error:
            raise UserError(f"{path}, line {line_number}, {error}") from None


def _parse_document(record: dict[str, Any], language: str) -> LabeledDocument:
    text, labels, summary = (
        next((record[key] for key in keys if record.get(key) is not None), None)
        for keys in (_TEXT_KEYS, _LABEL_KEYS, _SUMMARY_KEYS)
    )
    if not _is_text(text):
        raise UserError('has no "text". Set it to the document as a string, or as a list of sentences.')
    paragraphs = split_paragraphs(text) if isinstance(text, str) else [text]
    sentences = select_candidate_sentences(paragraphs, language)
    if labels is not None:
        sentence_count = sum(map(len, paragraphs))
        is_binary_list = isinstance(labels, list) and all(label in (0, 1, "0", "1") for label in labels)
        if not is_binary_list or len(labels) != sentence_count:
            raise UserError(f'has {sentence_count} sentences. Set "labels" to a list with a 0 or a 1 for each.')
        return LabeledDocument(sentences, [int(labels[sentence.index]) == 1 for sentence in sentences])
    if not _is_text(summary):
        raise UserError('has neither "labels" nor "summary". Add a 0 or a 1 for each sentence, or a reference summary.')
    references = [summary] if isinstance(summary, str) else summary or [""]
    oracles = (_find_greedy_oracle(sentences, Counter(extract_terms(reference, language))) for reference in references)
    _, oracle_indices = max(oracles, key=lambda oracle: oracle[0])
    return LabeledDocument(sentences, [index in oracle_indices for index in range(len(sentences))])


def _is_text(value: Any) -> TypeGuard[str | list[str]]:
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(item, str) for item in value))


def _find_greedy_oracle(sentences: Sequence[Sentence], reference_terms: Counter[str]) -> tuple[float, set[int]]:
    """Add `sentences` while one raises the F-score against `reference_terms`. Return that score and their indices."""
    bags = {index: Counter(filter(None, sentence.terms)) for index, sentence in enumerate(sentences)}
    unmatched_terms, term_count, match_count = reference_terms, reference_terms.total(), 0
    best_score, selected_indices = 0.0, set()
    while gains := {index: gain for index, bag in bags.items() if (gain := (unmatched_terms & bag).total())}:
        scores = {index: 2 * (match_count + gain) / (term_count + bags[index].total()) for index, gain in gains.items()}
        index = max(scores, key=scores.__getitem__)
        if scores[index] <= best_score:
            break
        bag = bags.pop(index)
        best_score, unmatched_terms = scores[index], unmatched_terms - bag
        term_count, match_count = term_count + bag.total(), match_count + gains[index]
        selected_indices.add(index)
    return best_score, selected_indices


def _estimate_parameters(documents: Sequence[LabeledDocument], language: str, credit: str) -> Extractor:
    folds = [documents[index::_FOLD_COUNT] for index in range(_FOLD_COUNT)]
    counts_by_fold = [_count_bigrams(fold) for fold in folds]
    counts, summary_counts = (sum(counters, Counter[str]()) for counters in zip(*counts_by_fold, strict=True))
    labels = np.array([label for fold in folds for document in fold for label in document.labels])
    feature_blocks = []
    for fold, (fold_counts, fold_summary_counts) in zip(folds, counts_by_fold, strict=True):
        # Cross-validation: a fold's cue feature uses only cues selected on the other folds.
        cues = _select_cues(counts - fold_counts, summary_counts - fold_summary_counts, labels.mean())
        feature_blocks += [extract_features(document.sentences, language, cues) for document in fold]
    features = np.vstack(feature_blocks)
    inside, outside = features[labels].mean(axis=0), features[~labels].mean(axis=0)
    residuals = features - np.where(labels[:, None], inside, outside)
    covariance = np.cov(residuals.T) + _VARIANCE_FLOOR * np.eye(len(inside))
    initial_probability, transition_probabilities = estimate_transitions(document.labels for document in documents)
    return Extractor(
        credit=credit,
        documents=len(documents),
        mean_sentences=len(labels) / len(documents),
        initial_probability=initial_probability,
        transition_probabilities=transition_probabilities,
        observations=list(FEATURE_NAMES),
        mean_inside=inside.round(6).tolist(),
        mean_outside=outside.round(6).tolist(),
        covariance=covariance.round(6).tolist(),
        cues=_select_cues(counts, summary_counts, labels.mean()),
    )


def _count_bigrams(documents: Sequence[LabeledDocument]) -> tuple[Counter[str], Counter[str]]:
    """Return, by bigram, the number of sentences and the number of summary sentences that contain it."""
    counts, summary_counts = Counter[str](), Counter[str]()
    for document in documents:
        for sentence, label in zip(document.sentences, document.labels, strict=True):
            counts.update(bigrams := extract_bigrams(sentence))
            summary_counts.update(bigrams if label else ())
    return counts, summary_counts


def _select_cues(counts: Counter[str], summary_counts: Counter[str], base_rate: float) -> dict[str, float]:
    """Return the smoothed log-odds ratio of each bigram that is in summaries significantly more than `base_rate`."""
    cues = {}
    for bigram, summary_count in summary_counts.most_common():
        count = counts[bigram]
        standard_deviation = math.sqrt(count * base_rate * (1 - base_rate))
        if count >= _MIN_CUE_COUNT and summary_count - count * base_rate > _MIN_CUE_Z_SCORE * standard_deviation:
            rate = (summary_count + _MIN_CUE_COUNT * base_rate) / (count + _MIN_CUE_COUNT)
            cues[bigram] = round(math.log(rate / (1 - rate) * (1 - base_rate) / base_rate), 3)
    return cues
