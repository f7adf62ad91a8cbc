"""Lexical coverage: which source words a translation accounts for, and the rewards for generating the others."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.ragged import RaggedTokens, select_most_frequent
from fairseq_indic.text.negation import Polarity, get_negation_detector
from fairseq_indic.text.tokenization import TOKEN_MASK
from fairseq_indic.text.word_cache import WordCache
from fairseq_indic.translation.verification.vocabulary import LexiconVocabulary

# A row is one token of a candidate translation. The rows of a source word form a trie.
TRIE_NODE = np.dtype(
    [
        ("token_id", np.int32),
        ("parent", np.int32),  # the previous token's row, or -1
        ("reward", np.float32),  # for generating the path up to this token
        ("word", np.int32),  # the source word's index
        ("previous_word", np.int32),  # the index of its previous occurrence, which must be translated first, or -1
    ]
)

_MAX_TRANSLATIONS = 8  # per source word
_STEM_LENGTH = 4  # code points that a target word must share with a translation to count as an inflection of it
# A translation's reward is the product of four powers. Chosen on the development sets of three corpora.
_PROBABILITY_EXPONENT = 0.25  # of its share of the source word's links
_LINK_RATE_EXPONENT = 0.5  # of the fraction of the source word's occurrences that have a link
_LENGTH_EXPONENT, _UNIT_LENGTH, _MAX_LENGTH = 0.5, 5, 10  # of its length: more subwords cost more log-probability
_PREFIX_EXPONENT = 1.25  # of the fraction of its characters that have been generated
_INFLECTION_LINK_RATE = 0.5  # for an unseen word, whose translations are those of its other inflections
_FUNCTION_TOKEN_FREQUENCY, _CONTENT_TOKEN_FREQUENCY = 1 / 30, 1 / 600
_PLACEHOLDER_REWARD = 1.5
_MAX_COUNTED_WORDS = 5000


class _Word(NamedTuple):
    link_rate: float  # near 0 for a word that is usually left untranslated, such as an article
    rewards: dict[str, float]  # of each translation
    stems: frozenset[str]  # of the translations


class LexicalCoverage:
    """Compares translations with the `lexicon` of the selected direction of `pipeline`. Thread-safe."""

    def __init__(self, lexicon: Lexicon, pipeline: TextPipeline) -> None:
        self._vocabulary, self._pipeline = LexiconVocabulary(lexicon, pipeline.source_language), pipeline
        self._placeholder_ids = dict(zip(pipeline.source.placeholder_ids, pipeline.target.placeholder_ids, strict=True))
        self._words, self._tries = WordCache(self._describe_word), WordCache(self._build_word_trie)

    def count_omitted_words(self, source: str, translation: str) -> float:
        """Return the number of words in `source` that have no translation in `translation`, weighted by link rate."""
        stems = {key[:_STEM_LENGTH] for key in self._vocabulary.find_target_keys(translation.split())}
        words = map(self._words.__getitem__, self._find_source_keys(source))
        return sum([word.link_rate for word in words if stems.isdisjoint(word.stems)])

    def build_trie(self, source: str, source_ids: Sequence[int]) -> np.ndarray:
        """Return the TRIE_NODE rows for the words of `source`, and for the placeholders among its `source_ids`."""
        keys: list[str | int] = [key for key in self._find_source_keys(source) if self._words[key].rewards]
        token_ids = (packed_id & TOKEN_MASK for packed_id in source_ids)
        keys += [self._placeholder_ids[token_id] for token_id in token_ids if token_id in self._placeholder_ids]
        tries, node_count, last_indices = [np.zeros(0, TRIE_NODE)], 0, dict[str | int, int]()
        for index, key in enumerate(keys):
            trie = (
                self._tries[key].copy()
                if isinstance(key, str)
                else np.array([(key, -1, _PLACEHOLDER_REWARD, 0, 0)], TRIE_NODE)
            )
            trie["parent"][trie["parent"] >= 0] += node_count
            trie["word"], trie["previous_word"] = index, last_indices.get(key, -1)
            last_indices[key], node_count = index, node_count + len(trie)
            tries.append(trie)
        return np.frombuffer(b"".join(tries), TRIE_NODE)  # np.concatenate is slow for structured arrays

    @cached_property
    def token_specificities(self) -> np.ndarray:
        """[target id] 0 for a token that any sentence may repeat, such as a postposition, and 1 for a rare one."""
        words, word_counts = list(self._vocabulary.target_counts), np.array([*self._vocabulary.target_counts.values()])
        indices = select_most_frequent(word_counts, _MAX_COUNTED_WORDS)
        encoded = RaggedTokens.from_sequences(self._pipeline.encode_target([words[index] for index in indices]))
        counts = np.bincount(
            encoded.tokens, word_counts[indices].repeat(encoded.sizes), len(self._pipeline.target_symbols)
        )
        ratios = _FUNCTION_TOKEN_FREQUENCY * (counts.sum() + 1) / (counts + 1)
        specificities = np.clip(np.log(ratios) / np.log(_FUNCTION_TOKEN_FREQUENCY / _CONTENT_TOKEN_FREQUENCY), 0, 1)
        specificities *= [any(map(str.isalpha, symbol)) for symbol in self._pipeline.target_symbols]
        return specificities.astype(np.float32)

    def _find_source_keys(self, source: str) -> list[str]:
        return list(chain.from_iterable(map(self._vocabulary.keys.__getitem__, source.split())))

    def _describe_word(self, key: str) -> _Word:
        links, count = self._vocabulary.get_translations(key), self._vocabulary.source_counts.get(key)
        link_count = sum(links.values())
        link_rate = link_count / (count + 0.5) if count else _INFLECTION_LINK_RATE * bool(links)
        may_negate = _is_negative(key, self._pipeline.source_language)  # "or" is linked to नहीं too
        rewards = {
            word: link_rate**_LINK_RATE_EXPONENT
            * (links[word] / link_count) ** _PROBABILITY_EXPONENT
            * (min(len(word), _MAX_LENGTH) / _UNIT_LENGTH) ** _LENGTH_EXPONENT
            for word in list(links)[:_MAX_TRANSLATIONS]
            if may_negate or not _is_negative(word, self._pipeline.target_language)
        }
        return _Word(link_rate, rewards, frozenset(word[:_STEM_LENGTH] for word in links))

    def _build_word_trie(self, key: str) -> np.ndarray:
        rewards = self._words[key].rewards
        rewards = rewards | {word.capitalize(): reward for word, reward in rewards.items()}  # the lexicon is lower-case
        symbols = self._pipeline.target_symbols
        path_rewards: dict[tuple[int, ...], float] = {}
        encoded = list(map(tuple, self._pipeline.encode_target(rewards)))
        for ids, reward in zip(encoded, rewards.values(), strict=True):
            if self._pipeline.special_ids.unk in ids:  # with word units; a reward would lift its suppression
                continue
            lengths = list(accumulate(len(symbols[token_id]) for token_id in ids))
            for token_count, length in enumerate(lengths, 1):
                path, partial_reward = ids[:token_count], reward * (length / lengths[-1]) ** _PREFIX_EXPONENT
                path_rewards[path] = max(path_rewards.get(path, 0), partial_reward)
        rows = {path: row for row, path in enumerate(path_rewards)}
        nodes = [(path[-1], rows.get(path[:-1], -1), reward, 0, 0) for path, reward in path_rewards.items()]
        return np.array(nodes, TRIE_NODE)


def _is_negative(word: str, language: str) -> bool:
    detector = get_negation_detector(language)
    return bool(detector and detector.polarities[word] >= Polarity.PRIVATIVE)
