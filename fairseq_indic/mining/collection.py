"""The documents of one language, and pairing them with their translations."""

import re
from dataclasses import dataclass
from itertools import batched
from typing import Self

import numpy as np
import regex
from scipy import sparse

from fairseq_indic.alignment.aligner import count_tokens
from fairseq_indic.languages import LANGUAGES_BY_NAME, find_language
from fairseq_indic.mining.lexicon import TermCorpus
from fairseq_indic.ragged import RaggedTokens, compute_offsets

_MIN_SIMILARITY = 0.1
_SAME_NAME_BONUS = 0.15
_BLOCK_SIZE = 256  # source documents compared at once
_NAME_WORD = regex.compile(r"[\p{L}\p{M}]+|\d+")


@dataclass(frozen=True)
class DocumentCollection:
    """Documents as consecutive ranges of one list of sentences."""

    language: str
    names: list[str]
    offsets: np.ndarray  # [document + 1] indices into `sentences`
    sentences: list[str]
    corpus: TermCorpus

    @classmethod
    def from_documents(cls, documents: dict[str, list[str]], language: str) -> Self:
        """Index `documents`, each a name and its normalized sentences."""
        sentences = [sentence for document in documents.values() for sentence in document]
        offsets = compute_offsets(np.array(list(map(len, documents.values()))))
        return cls(language, list(documents), offsets, sentences, TermCorpus.from_sentences(sentences, language))

    def get_rows(self, document: int) -> range:
        """Return the sentence indices of `document`."""
        return range(self.offsets[document], self.offsets[document + 1])

    def get_name_keys(self) -> list[str]:
        """Return each document's name without its suffix and without any word that names the language."""
        language = find_language(self.language)
        ignored = {name for name, entry in LANGUAGES_BY_NAME.items() if entry == language} | {language.code}
        ignored.add(language.name[0].lower())  # as in circular_E and circular_H
        names = (_NAME_WORD.findall(re.sub(r"\.\w+$", "", name).casefold()) for name in self.names)
        return [" ".join(word for word in words if word not in ignored) for words in names]

    def compute_term_vectors(self) -> sparse.csr_array:
        """Return [document, term] TF-IDF weights."""
        sentences = self.corpus.sentences
        documents = RaggedTokens.from_offsets(sentences.tokens, sentences.offsets[self.offsets])
        counts = count_tokens(documents, len(self.corpus.terms))
        counts.data = np.sqrt(counts.data)
        document_counts = np.bincount(counts.indices, minlength=counts.shape[1])
        return sparse.csr_array(counts @ sparse.diags_array(np.log((len(self.names) + 1) / document_counts)))


def pair_documents(
    source: DocumentCollection, target: DocumentCollection, links: sparse.csr_array
) -> list[tuple[int, int]]:
    """Return the documents that are each other's best match, by name and by cosine similarity through `links`."""
    if len(source.names) == len(target.names) == 1:
        return [(0, 0)]
    dictionary = sparse.diags_array(source.corpus.counts**-0.5) @ links @ sparse.diags_array(target.corpus.counts**-0.5)
    source_vectors = _normalize_rows(source.compute_term_vectors() @ dictionary)
    target_vectors = _normalize_rows(target.compute_term_vectors() @ sparse.diags_array(np.sign(links.sum(0))))
    source_keys, target_keys = np.array(source.get_name_keys()), np.array(target.get_name_keys())
    pairs = _find_mutual_matches(source_vectors, target_vectors, source_keys, target_keys)
    # A long document can be the best match of several others, and hide their true translations.
    rows, columns = (
        np.setdiff1d(np.arange(len(keys)), [pair[side] for pair in pairs])
        for side, keys in enumerate((source_keys, target_keys))
    )
    if len(rows) and len(columns):
        rest = _find_mutual_matches(
            source_vectors[rows], target_vectors[columns], source_keys[rows], target_keys[columns]
        )
        pairs += [(int(rows[i]), int(columns[j])) for i, j in rest]
    return sorted(pairs)


def _find_mutual_matches(
    source_vectors: sparse.csr_array, target_vectors: sparse.csr_array, source_keys: np.ndarray, target_keys: np.ndarray
) -> list[tuple[int, int]]:
    best_targets, best_sources = [], np.zeros(len(target_keys), np.int64)
    best_similarities = np.full(len(target_keys), _MIN_SIMILARITY)
    for block in map(np.array, batched(range(len(source_keys)), _BLOCK_SIZE)):
        similarities = (source_vectors[block] @ target_vectors.T).toarray()
        similarities += _SAME_NAME_BONUS * (source_keys[block, None] == target_keys)
        best_targets += similarities.argmax(1).tolist()
        is_better = similarities.max(0) > best_similarities
        best_sources[is_better] = block[similarities.argmax(0)[is_better]]
        best_similarities = np.maximum(best_similarities, similarities.max(0))
    return [
        (source_index, target_index)
        for source_index, target_index in enumerate(best_targets)
        if best_sources[target_index] == source_index and best_similarities[target_index] > _MIN_SIMILARITY
    ]


def _normalize_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    norms = np.sqrt(matrix.power(2).sum(1))
    return sparse.csr_array(sparse.diags_array(1 / np.maximum(norms, 1e-9)) @ matrix)
