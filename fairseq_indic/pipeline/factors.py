"""Source factors: letter case, part of speech and morphological features packed into token ids, and lemma ids."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, count, groupby
from typing import Self

import numpy as np

from fairseq_indic.pipeline.vocabulary import (
    FAIRSEQ_SPECIAL_IDS,
    PLACEHOLDER_TOKENS,
    WORD_START,
    Vocabulary,
    detokenize_text,
)
from fairseq_indic.pipeline.word_index import SENTENCE_END, IndexedWords
from fairseq_indic.ragged import compute_offsets, expand_ranges
from fairseq_indic.tagging.counts import State
from fairseq_indic.tagging.tagger import Tagger
from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.tokenization import BUNDLE_SHIFT, tokenize_word
from fairseq_indic.text.word_cache import DEFAULT_CACHE_CAPACITY, WordCache

# Letter case is a feature, so that "The" and "the" share subwords. It is not named "Case", which treebanks use for
# grammatical case. Index 0 leaves a token unchanged.
CASE_FEATURES = ("", "Letters=Title", "Letters=Upper")
_CASE_FUNCTIONS: tuple[Callable[[str], str], ...] = (str, str.capitalize, str.upper)
_NO_FEATURES = len(CASE_FEATURES)  # the case index of EOS and placeholders
# Most protected spans are numbers, and their context is tagged more accurately if the tagger reads a number.
_TAGGER_SUBSTITUTES = dict.fromkeys(PLACEHOLDER_TOKENS, "10")


def split_case(token: str) -> tuple[str, int]:
    """Return `token` in lower case and its index in CASE_FEATURES. A mixed-case token ("iPhone") is unchanged."""
    lowercased = token.lower()
    if lowercased != token:
        for case, apply_case in enumerate(_CASE_FUNCTIONS):
            if apply_case(lowercased) == token:
                return lowercased, case
    return token, 0


def get_state_features(state: State, factors: str) -> list[str]:
    """Return the feature names of a tagger `state`, for `factors` "pos" or "morphology"."""
    return [f"POS={state.upos}", *(state.features if factors == "morphology" else ())]


def build_bundle(features: Iterable[str], feature_indices: dict[str, int]) -> tuple[int, ...]:
    """Return the sorted indices of `features`. A feature unseen in training has no embedding, and is omitted."""
    return tuple(sorted({feature_indices[feature] for feature in features if feature in feature_indices}))


def lemmatize_token(tagger: Tagger, token: str, state: int) -> str:
    """Return the lowercased, normalized lemma of `token` in `state`, or "" for a number or punctuation."""
    if not any(map(str.isalpha, token)):
        return ""
    lemma = tagger.lemma(token, state).lower()
    return lemma if lemma in token.lower() else normalize(lemma)  # a substring of the token is already normalized


def _tokenize_with_space(word: str) -> tuple[str, ...]:
    """Tokenize `word`, and prefix its first token with a space."""
    if word == SENTENCE_END:
        return (SENTENCE_END,)
    first_token, *attached_tokens = tokenize_word(word)
    return (" " + first_token, *attached_tokens)


_TOKEN_CACHE = WordCache(_tokenize_with_space)


@dataclass(frozen=True)
class TaggedTokens:
    """A tokenized and tagged block of sentences, as arrays over its token types."""

    types: list[str]  # SENTENCE_END first; a word-initial token has a leading space
    type_indices: np.ndarray  # [token] into `types`, with SENTENCE_END after each sentence
    states: np.ndarray  # [token] the tagger state; 0 at SENTENCE_END

    @classmethod
    def from_sentences(cls, sentences: Sequence[str], tagger: Tagger) -> Self:
        index_by_type: dict[str, int] = defaultdict(count(1).__next__, {SENTENCE_END: 0})
        words = IndexedWords.from_sentences(sentences)
        word_tokens = list(map(_TOKEN_CACHE.__getitem__, words.types))
        word_token_indices = np.fromiter(map(index_by_type.__getitem__, chain.from_iterable(word_tokens)), np.int64)
        type_indices = words.gather_values(word_token_indices, np.fromiter(map(len, word_tokens), np.int64))

        token_mask = type_indices > 0
        offsets = np.append(0, np.flatnonzero(~token_mask) - np.arange(len(sentences)))
        forms = [_TAGGER_SUBSTITUTES.get(form, form) for form in map(str.lstrip, index_by_type)]
        states = np.zeros_like(type_indices)
        states[token_mask] = tagger.tag_ids(forms, type_indices[token_mask], offsets)
        return cls(list(index_by_type), type_indices, states)

    def get_unique_analyses(self) -> tuple[list[tuple[str, int]], np.ndarray]:
        """Return the (token without its space, state) pairs that occur, and each token's index among them."""
        # Most types have a single state in a block, so only the tokens in another state are sorted.
        type_count = len(self.types)
        default_states = np.zeros(type_count, np.int64)
        default_states[self.type_indices] = self.states
        exceptions = np.flatnonzero(self.states != default_states[self.type_indices])
        keys = self.states[exceptions] * type_count + self.type_indices[exceptions]
        keys, inverse = np.unique(keys, return_inverse=True)
        analysis_indices = self.type_indices.copy()
        analysis_indices[exceptions] = type_count + inverse

        forms = list(map(str.lstrip, self.types))
        forms += [forms[index] for index in (keys % type_count).tolist()]
        return list(zip(forms, np.append(default_states, keys // type_count).tolist(), strict=True)), analysis_indices


@dataclass(frozen=True)
class FactorInventory:
    """The factor values that have embeddings. The field names are stored in pipeline.json."""

    feature_names: list[str]
    bundles: list[tuple[int, ...]]  # indices into feature_names; the first bundle is empty
    lemmas: list[str]  # those that are encoded as a single token


class FactorEncoder:
    """Encodes source sentences as `token_id | bundle_index << BUNDLE_SHIFT`.

    With `factors` "pos", every subword has its word's part of speech and letter case. With "morphology", subwords have
    only the letter case, and the lemma id has the part of speech, the letter case and the morphological features.
    """

    def __init__(self, factors: str, inventory: FactorInventory, tagger: Tagger, vocabulary: Vocabulary) -> None:
        self.inventory = inventory
        self.tagger = tagger
        self._vocabulary = vocabulary
        self._has_lemmas = factors == "morphology"
        self._lemma_ids = {lemma: vocabulary.ids[WORD_START + lemma] for lemma in inventory.lemmas}
        self._get_lemma_id = lru_cache(DEFAULT_CACHE_CAPACITY)(self._compute_lemma_id)
        self._type_cache = WordCache(self._encode_type)

        feature_indices = {name: index for index, name in enumerate(inventory.feature_names)}
        bundle_bits = {bundle: index << BUNDLE_SHIFT for index, bundle in enumerate(inventory.bundles)}

        def build_row(features: list[str]) -> list[int]:
            return [*(bundle_bits[build_bundle([*features, case], feature_indices)] for case in CASE_FEATURES), 0]

        # [state, case]
        self._state_bundles = np.array([build_row(get_state_features(state, factors)) for state in tagger.states])
        self._case_bundles = np.array(build_row([]))  # [case]

    def encode(self, sentences: Sequence[str]) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the concatenated subword ids, with EOS after each sentence, and the parallel lemma ids if any."""
        tagged = TaggedTokens.from_sentences(sentences, self.tagger)
        records = list(map(self._type_cache.__getitem__, tagged.types))
        table = np.frombuffer(b"".join(records), np.int32)  # for each type: its case index, then its subword ids
        offsets = compute_offsets(np.fromiter(map(len, records), np.int64, len(records)) // table.itemsize)

        cases = table[offsets[:-1]][tagged.type_indices]  # [token]
        lengths = (np.diff(offsets) - 1)[tagged.type_indices]  # [token]
        token_indices, table_indices = expand_ranges(offsets[tagged.type_indices] + 1, lengths)  # [subword]
        bundles = self._state_bundles[tagged.states, cases]  # [token]
        if not self._has_lemmas:
            return table[table_indices] | bundles[token_indices], None

        analyses, analysis_indices = tagged.get_unique_analyses()
        lemma_ids = np.array([self._get_lemma_id(*analysis) for analysis in analyses])[analysis_indices]  # [token]
        has_lemma = (lemma_ids > 0) & (lengths > 0)
        lemmas = -has_lemma.astype(np.int64)[token_indices]
        lemmas[compute_offsets(lengths)[:-1][has_lemma]] = (lemma_ids | bundles)[has_lemma]
        return table[table_indices] | self._case_bundles[cases][token_indices], lemmas

    def encode_for_translation(self, sentences: Sequence[str]) -> list[list[int]]:
        """Return each sentence's ids without EOS, using a word's lemma id instead of its subwords if it has one."""
        ids, lemmas = self.encode(sentences)
        if lemmas is not None:
            ids = np.where(lemmas > 0, lemmas, ids)[lemmas >= 0]
        ends, flat_ids = np.flatnonzero(ids == FAIRSEQ_SPECIAL_IDS.eos).tolist(), ids.tolist()
        return [flat_ids[previous_end + 1 : end] for previous_end, end in zip([-1, *ends], ends, strict=False)]

    def get_word_indices(self, sentence: str) -> list[int]:
        """Return the word index in `sentence` for each id that `encode_for_translation` produces."""
        indices = np.array(
            [
                index
                for index, word in enumerate(sentence.split())
                for token in _tokenize_with_space(word)
                for _ in array("i", self._type_cache[token])[1:]
            ]
        )
        _, lemmas = self.encode([sentence])
        return list(map(int, indices if lemmas is None else indices[lemmas[:-1] >= 0]))

    def decode(self, ids: Iterable[int]) -> str:
        """Return the text of `ids` with its letter case restored. A lemma id decodes to the lemma."""
        parts = []
        for bundle_index, group in groupby(ids, lambda packed_id: packed_id >> BUNDLE_SHIFT):
            names = {self.inventory.feature_names[index] for index in self.inventory.bundles[bundle_index]}
            apply_case = _CASE_FUNCTIONS[next((case for case, name in enumerate(CASE_FEATURES) if name in names), 0)]
            words = map(tokenize_word, self._vocabulary.join_tokens(group).split(" "))
            parts.append(" ".join("".join(map(apply_case, tokens)) for tokens in words))
        return detokenize_text("".join(parts))

    def _encode_type(self, token_type: str) -> bytes:
        if token_type == SENTENCE_END:
            return array("i", [_NO_FEATURES, FAIRSEQ_SPECIAL_IDS.eos]).tobytes()
        token, case = split_case(token_type.lstrip())
        ids = self._vocabulary.encode_word(token, attached=token_type[0] != " ")
        return array("i", [_NO_FEATURES if token in _TAGGER_SUBSTITUTES else case, *ids]).tobytes()

    def _compute_lemma_id(self, token: str, state: int) -> int:
        return self._lemma_ids.get(lemmatize_token(self.tagger, token, state), 0)
