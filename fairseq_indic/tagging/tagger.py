"""The tagger, its CoNLL-U output, and its accuracy against a treebank."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import batched, chain, pairwise
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from fairseq_indic.errors import UserError
from fairseq_indic.languages import find_language
from fairseq_indic.ragged import RaggedTokens, find_unique, index_words
from fairseq_indic.tagging.counts import TAGGER_FORMAT, State, TaggerCounts
from fairseq_indic.tagging.emissions import EmissionModel
from fairseq_indic.tagging.lemmatizer import Lemmatizer
from fairseq_indic.tagging.treebank import Word
from fairseq_indic.tagging.viterbi import TransitionModel, decode_viterbi
from fairseq_indic.tagging.word_features import CASES, classify_cases
from fairseq_indic.text.normalization import normalize_lines
from fairseq_indic.text.tokenization import tokenize

SHIPPED_TAGGERS_DIRECTORY = Path(__file__).parent / "resources"
_ANALYSIS_CACHE_SIZE = 100_000
_EVALUATION_BATCH_SIZE = 10_000  # sentences
# The MISC column and line end of a token that ends: nothing, a whitespace-delimited chunk, a sentence.
_MISC_COLUMNS = np.array(["SpaceAfter=No\n", "_\n", "_\n\n"], object)


class Analysis(NamedTuple):
    upos: str
    features: tuple[str, ...]
    lemma: str


class Tagger:
    """A second-order hidden Markov model. Its probabilities are estimated from `counts` on first use."""

    def __init__(self, counts: TaggerCounts) -> None:
        self.counts = counts
        self.language: str = counts.language
        self.states: list[State] = counts.states
        self.get_analysis = lru_cache(_ANALYSIS_CACHE_SIZE)(self._analyze)

    def __reduce__(self) -> tuple[type[Self], tuple[TaggerCounts]]:
        return type(self), (self.counts,)  # another process needs only the counts

    @classmethod
    def load(cls, folder: Path | str, language: str | None = None) -> Self:
        """Load a saved tagger.

        Args:
            folder: The TAGGER directory.
            language: If set, a tagger for any other language raises `UserError`.
        """
        tagger = cls(TaggerCounts.load(Path(folder)))
        if language and (expected := find_language(language)).code != tagger.language:
            actual = find_language(tagger.language)
            raise UserError(f"{folder} tags {actual.name}. Give a tagger for {expected.name}.")
        return tagger

    @classmethod
    def shipped(cls, language: str) -> Self | None:
        """Load the package's tagger for `language`, or return None if it has none."""
        directory = SHIPPED_TAGGERS_DIRECTORY / find_language(language).code
        return cls.load(directory) if TAGGER_FORMAT.matches_directory(directory) else None

    def save(self, folder: Path | str) -> None:
        """Write the TAGGER directory `folder`, replacing any tagger in it."""
        self.counts.save(Path(folder))

    @cached_property
    def fingerprint(self) -> str:
        """The SHA-256 digest of the counts."""
        return hashlib.sha256(self.counts.serialize()).hexdigest()

    @cached_property
    def transitions(self) -> TransitionModel:
        return TransitionModel(self.counts)

    @cached_property
    def emissions(self) -> EmissionModel:
        return EmissionModel(self.counts)

    @cached_property
    def _lemmatizer(self) -> Lemmatizer:
        return Lemmatizer(self.counts)

    def tag(self, sentences: Sequence[Sequence[str]]) -> list[list[Analysis]]:
        """Return an analysis for each word of `sentences`, which are tokenized and in their original case."""
        if any(isinstance(sentence, str) for sentence in sentences):
            raise TypeError('Each of `sentences` must be a list of words, such as ["It", "works", "."], not a str.')
        words, tokens, offsets = index_words(sentences)
        _, analyses, rows = self.analyze_ids(words, tokens, offsets)
        token_analyses = np.fromiter(analyses, object, len(analyses)).take(rows).tolist()
        return [token_analyses[start:stop] for start, stop in pairwise(offsets.tolist())]

    def tag_ids(self, words: Sequence[str], tokens: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Return each token's index in `states`.

        Args:
            words: The word types.
            tokens: [token] indices into `words`.
            offsets: [sentence + 1] the sentence boundaries in `tokens`.
        """
        states, best_candidates = self._decode(words, tokens, offsets)
        return states.astype(np.int32).take(best_candidates)

    def analyze_ids(
        self, words: Sequence[str], tokens: np.ndarray, offsets: np.ndarray
    ) -> tuple[list[str], list[Analysis], np.ndarray]:
        """Tag and lemmatize. The arguments are those of `tag_ids`.

        Returns:
            Parallel lists of forms and analyses, far shorter than the text, and each token's index in them.
        """
        states, best_candidates = self._decode(words, tokens, offsets)
        unique_candidates, rows = find_unique(best_candidates, len(states))
        word_ids = np.empty(len(unique_candidates), np.int64)
        word_ids[rows] = tokens  # a candidate belongs to one word
        forms = list(map(words.__getitem__, word_ids.tolist()))
        return forms, list(map(self.get_analysis, forms, states[unique_candidates].tolist())), rows

    def lemma(self, word: str, state: int) -> str:
        """Return the lemma of `word` in `states[state]`."""
        return self._lemmatizer.lemmatize(word, state)

    def _analyze(self, word: str, state: int) -> Analysis:
        upos, features, _ = self.states[state]
        return Analysis(upos, features, self._lemmatizer.lemmatize(word, state))

    def _decode(self, words: Sequence[str], tokens: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the state of every candidate, and the index of each token's best candidate."""
        tokens, offsets = np.asarray(tokens, np.int64), np.asarray(offsets, np.int64)
        if not len(tokens):
            return tokens, tokens
        keys = tokens * len(CASES) + classify_cases(words, tokens, offsets)
        unique_keys, observations = find_unique(keys, len(words) * len(CASES))
        candidates = self.emissions.get_candidates(words, *np.divmod(unique_keys, len(CASES)))
        return candidates.states, decode_viterbi(self.transitions, candidates, observations, offsets)


def annotate_conllu(tagger: Tagger, lines: Sequence[str], first_line_number: int = 1, tokenized: bool = False) -> str:
    """Tag raw sentences, and format them as CoNLL-U.

    Args:
        tagger: The tagger for their language.
        lines: One sentence per line. Blank lines are skipped.
        first_line_number: The line number of `lines[0]`. A sentence's `sent_id` is its line number.
        tokenized: Split at white space only, instead of tokenizing as translation does.
    """
    texts = {line_number: text for line_number, text in enumerate(normalize_lines(lines), first_line_number) if text}
    # Each unique whitespace-delimited chunk is tokenized once, and each unique analysis is formatted once.
    chunks, chunk_ids, chunk_offsets = index_words([text.split() for text in texts.values()])
    words, *arrays = index_words([[chunk] if tokenized else tokenize(chunk) for chunk in chunks])
    by_chunk = RaggedTokens.from_offsets(*arrays).take(chunk_ids)
    sentences = RaggedTokens.from_offsets(by_chunk.tokens, by_chunk.offsets[chunk_offsets])
    forms, analyses, rows = tagger.analyze_ids(words, sentences.tokens, sentences.offsets)

    ids = np.array([f"{index + 1}\t" for index in range(sentences.sizes.max(initial=0))], object)
    ids = ids[sentences.get_positions()]
    ids[sentences.offsets[:-1]] = [f"# sent_id = {sent_id}\n# text = {text}\n1\t" for sent_id, text in texts.items()]
    columns = [
        f"{form}\t{lemma}\t{upos}\t_\t{'|'.join(features) or '_'}\t_\t_\t_\t"
        for form, (upos, features, lemma) in zip(forms, analyses, strict=True)
    ]
    misc = np.zeros(len(rows), np.int64)
    misc[by_chunk.offsets[1:] - 1] = 1
    misc[sentences.offsets[1:] - 1] = 2
    return "".join(np.stack([ids, np.array(columns, object)[rows], _MISC_COLUMNS[misc]], 1).ravel().tolist())


@dataclass(frozen=True)
class Accuracy:
    """Word counts, and accuracies in percent. An accuracy over zero words is None. The field names are JSON keys."""

    words: int
    upos: float
    feats: float  # exact match of the feature set
    lemma: float | None  # over the words that have a gold lemma
    unknown_words: int
    unknown_upos: float | None


def evaluate_tagger(tagger: Tagger, sentences: Iterable[Sequence[Word]]) -> Accuracy:
    """Compute the accuracy of `tagger` on the gold `sentences`, as `read_tagged_sentences` yields them."""
    pair_counts: Counter[tuple[Word, Analysis]] = Counter()
    for batch in batched(sentences, _EVALUATION_BATCH_SIZE):
        analyses = tagger.tag([[word.form for word in sentence] for sentence in batch])
        pair_counts.update(zip(chain.from_iterable(batch), chain.from_iterable(analyses), strict=True))
    if not pair_counts:
        raise UserError("There are no tagged sentences to evaluate on. Pass CoNLL-U or word/TAG text.")

    correct_upos = correct_feats = lemma_count = correct_lemmas = unknown_count = correct_unknown = 0
    for (gold, predicted), count in pair_counts.items():
        correct_upos += count * (gold.upos == predicted.upos)
        correct_feats += count * (gold.features == predicted.features)
        lemma_count += count * (gold.lemma is not None)
        correct_lemmas += count * (gold.lemma == predicted.lemma)
        if not tagger.emissions.is_known(gold.form):
            unknown_count += count
            correct_unknown += count * (gold.upos == predicted.upos)
    word_count = pair_counts.total()
    return Accuracy(
        word_count,
        100 * correct_upos / word_count,
        100 * correct_feats / word_count,
        100 * correct_lemmas / lemma_count if lemma_count else None,
        unknown_count,
        100 * correct_unknown / unknown_count if unknown_count else None,
    )
