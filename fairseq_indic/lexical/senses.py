"""Word sense disambiguation by latent semantic analysis, with senses from a table or induced from a parallel corpus."""

__lazy_modules__ = ["fairseq_indic.alignment.aligner"]

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fairseq_indic.alignment.aligner import train_aligner
from fairseq_indic.alignment.tokenized_text import extract_lexicon_words, tokenize_pairs
from fairseq_indic.errors import UserError
from fairseq_indic.io.tables import read_table
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.ragged import select_evenly_spaced
from fairseq_indic.text.normalization import normalize

SVD_RANK = 100
MAX_USAGES = 600  # per word; more are subsampled evenly
PRIOR_WEIGHT = 0.12  # the logarithm of a sense's usage count is added to its cosine with this weight
CONTEXT_WINDOW = 30  # words on each side
STEM_LENGTH = 5  # characters of a context word

COLUMNS = ("word", "sense", "sentence")
MAX_SENSES = 500  # per word

MIN_SENSE_LINKS = 5
MIN_SENSE_FRACTION = 0.1
FUNCTION_WORD_COUNT = 50  # the translations of the most frequent words differ by grammar, not by sense


class Usage(NamedTuple):
    sense: str
    words: Sequence[str]  # a sentence, from `extract_lexicon_words`
    position: int | None  # of the ambiguous word; None in a definition that doesn't contain it


class SensePrediction(NamedTuple):
    """The sense of one word. The field names are JSON keys."""

    word: str
    position: int  # 0-based, among the sentence's words
    sense: str
    cosine: float  # 0 if the context shares no term with any usage; `sense` is then the most frequent one


class WordSenseDisambiguator:
    """Predicts senses from `usages`, which maps each ambiguous word to its examples. SVDs are computed on first use."""

    def __init__(self, usages: Mapping[str, Sequence[Usage]]) -> None:
        self.usages = usages
        self._classifiers: dict[str, _SenseClassifier] = {}

    def disambiguate(self, sentence: str, selected_words: Collection[str] | None = None) -> list[SensePrediction]:
        """Predict a sense for each ambiguous word of the raw `sentence`, or only for those in `selected_words`."""
        words, predictions = extract_lexicon_words(sentence), []
        for position, word in enumerate(words):
            if word in self.usages and (selected_words is None or word in selected_words):
                if word not in self._classifiers:
                    self._classifiers[word] = _SenseClassifier(self.usages[word])
                sense, cosine = self._classifiers[word].predict(_extract_terms(words, position))
                predictions.append(SensePrediction(word, position, sense, cosine))
        return predictions


class _SenseClassifier:
    """A nearest-centroid classifier over one word's senses, in the truncated SVD space of its usages."""

    def __init__(self, usages: Sequence[Usage]) -> None:
        senses, counts = zip(*Counter(usage.sense for usage in usages).most_common(), strict=True)
        self._senses, self._priors = senses, PRIOR_WEIGHT * np.log(counts)
        groups = [_subsample([usage for usage in usages if usage.sense == sense], len(usages)) for sense in senses]
        contexts = [_extract_terms(usage.words, usage.position) for group in groups for usage in group]
        document_frequencies = Counter(term for context in contexts for term in context)
        self._term_ids = {term: index for index, term in enumerate(document_frequencies)}
        self._idf = np.log1p(len(contexts) / np.fromiter(document_frequencies.values(), float))

        columns, values = zip(*map(self._vectorize, contexts), strict=True)
        rows = np.repeat(np.arange(len(contexts)), list(map(len, columns)))
        shape = len(contexts), len(self._term_ids)
        matrix = sparse.csr_array((np.concatenate(values), (rows, np.concatenate(columns))), shape)
        # The SVD, from the eigendecomposition of the small [context, context] Gram matrix.
        eigenvalues, vectors = np.linalg.eigh((matrix @ matrix.T).toarray())
        components = np.flatnonzero(eigenvalues > 1e-9)[-SVD_RANK:]
        singular_values, vectors = np.sqrt(eigenvalues[components]), vectors[:, components]
        self._term_vectors = (matrix.T @ (vectors / singular_values)).astype(np.float32)
        group_starts = np.cumsum([0, *map(len, groups[:-1])])
        self._centroids = _normalize_l2(np.add.reduceat(_normalize_l2(vectors * singular_values), group_starts))

    def _vectorize(self, terms: dict[str, float]) -> tuple[np.ndarray, np.ndarray]:
        known_terms = [term for term in terms if term in self._term_ids]
        columns = np.array([self._term_ids[term] for term in known_terms], np.int64)
        return columns, _normalize_l2(self._idf[columns] * [terms[term] for term in known_terms])

    def predict(self, terms: dict[str, float]) -> tuple[str, float]:
        columns, values = self._vectorize(terms)
        cosines = self._centroids @ _normalize_l2(values @ self._term_vectors[columns])
        best = int(np.argmax(cosines + self._priors))
        return self._senses[best], round(float(cosines[best]), 4) + 0.0  # adding 0.0 turns -0.0 into 0.0


def _subsample(group: list[Usage], total_count: int) -> list[Usage]:
    indices = select_evenly_spaced(len(group), math.ceil(MAX_USAGES * len(group) / total_count))
    return [group[index] for index in indices]


def _extract_terms(words: Sequence[str], position: int | None) -> dict[str, float]:
    """Return the context stems, weighted by distance from `position`, and a term for each adjacent word."""
    if position is None:
        return {word[:STEM_LENGTH]: 1 for word in words}
    terms: dict[str, float] = {}
    for distance in range(CONTEXT_WINDOW, 0, -1):
        for index, side in ((position - distance, "<"), (position + distance, ">")):
            if 0 <= index < len(words):
                terms[words[index][:STEM_LENGTH]] = distance**-0.3
                if distance == 1:
                    terms[side + words[index]] = 0.7
    return terms


def _normalize_l2(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def read_senses(path: Path, encoding: str = "utf-8") -> dict[str, list[Usage]]:
    """Read each word's usages from the TSV or CSV file `path`, whose header has `word`, `sense` and `sentence`."""
    table = read_table(path, encoding, is_header=lambda cells: {cell.strip().lower() for cell in cells} >= {*COLUMNS})
    if table.header is None:
        raise UserError(f"{path} has no header. Start it with a row that names the columns: {', '.join(COLUMNS)}.")
    usages: dict[str, list[Usage]] = {}
    for line_number, record in table.read_records():
        # A multi-line cell with as many delimiters as a row means that a stray quotation mark merged two rows.
        if any("\n" in cell and cell.count(table.delimiter) >= len(COLUMNS) - 1 for cell in record.values()):
            raise UserError(f"{path}, line {line_number}: a cell spans several rows. Check its quotation marks.")
        entry, sense, sentence = (normalize(record[column]) for column in COLUMNS)
        forms, words = extract_lexicon_words(entry), extract_lexicon_words(sentence)
        if not (forms and sense and words):
            raise UserError(f"{path}, line {line_number}, lacks its word, sense or sentence. Fill in all three.")
        if len(forms) > 1:
            raise UserError(f"{path}, line {line_number}: {entry!r} is {len(forms)} words. Use a single word.")
        position = words.index(forms[0]) if forms[0] in words and len(words) > 1 else None
        usages.setdefault(forms[0], []).append(Usage(sense, words, position))
    if not usages:
        raise UserError(f"{path} has no senses under its header. Add a row for each usage sentence.")
    for word, word_usages in usages.items():
        if len({usage.sense for usage in word_usages}) > MAX_SENSES:
            raise UserError(f"{path} has over {MAX_SENSES} senses for {word!r}. Check the order of the columns.")
    return usages


def induce_senses(
    sources: Iterable[str], targets: Iterable[str], words: Collection[str] | None = None
) -> dict[str, list[Usage]]:
    """Induce one sense for each distinct, frequent translation of a word. It is named by its most frequent form.

    Args:
        sources: Raw source sentences.
        targets: Their translations.
        words: The source words to consider. By default, all except the function words.

    Returns:
        The usages of each word that has at least two senses.
    """
    source, target = tokenize_pairs(sources, targets)
    source_indices, target_indices = links = train_aligner(source.sentences, target.sentences)[1].intersect_links()
    lexicon = Lexicon.from_links(source, target, links)
    if words is None:
        words = list(islice(lexicon.source_counts, min(FUNCTION_WORD_COUNT, len(lexicon.source_counts) // 10), None))
    senses = {word: groups for word in words if (groups := group_translations(lexicon.links.get(word, {})))}

    tokens, rows = source.sentences.tokens, source.sentences.get_row_indices()
    is_word = source.word_mask[tokens]
    contexts, word_indices = source.sentences.filter_tokens(is_word), np.cumsum(is_word) - 1
    context_words = np.array(source.vocabulary, object)[contexts.tokens]
    is_ambiguous = np.array([word in senses for word in source.vocabulary], bool)[tokens[source_indices]]
    target_ids = target.sentences.tokens[target_indices[is_ambiguous]]
    usages: dict[str, list[Usage]] = {word: [] for word in senses}
    for index, target_id in zip(source_indices[is_ambiguous], target_ids, strict=True):
        word = source.vocabulary[tokens[index]]
        if sense := senses[word].get(target.vocabulary[target_id]):
            start, end = contexts.offsets[rows[index] : rows[index] + 2]
            usages[word].append(Usage(sense, context_words[start:end].tolist(), int(word_indices[index] - start)))
    return usages


def group_translations(links: dict[str, int]) -> dict[str, str]:
    """Map each translation in the link counts `links` to its sense, or return {} if there are under two senses.

    The inflected forms of a stem are one sense, and rare senses are dropped.
    """
    senses: dict[str, str] = {}
    totals: dict[str, int] = {}
    if (total := sum(links.values())) < 2 * MIN_SENSE_LINKS:
        return {}
    for translation, count in links.items():
        sense = senses[translation] = next((name for name in totals if has_same_stem(name, translation)), translation)
        totals[sense] = totals.get(sense, 0) + count
    frequent = {sense for sense, count in totals.items() if count >= max(MIN_SENSE_LINKS, MIN_SENSE_FRACTION * total)}
    return {word: sense for word, sense in senses.items() if sense in frequent} if len(frequent) > 1 else {}


def has_same_stem(first: str, second: str) -> bool:
    """Compare the first four characters of two words, or fewer for a short word, whose suffix starts earlier."""
    length = max(2, min(4, len(first) - 2, len(second) - 2))
    return first[:length] == second[:length]
