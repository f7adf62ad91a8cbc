"""The statistical translator's source tokenization, and its truecasing and detokenization of the target."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fairseq_indic.alignment.tokenized_text import TokenizedText, is_word
from fairseq_indic.text.sentences import TERMINATORS, ends_in_abbreviation
from fairseq_indic.text.spans import PLACEHOLDERS
from fairseq_indic.text.tokenization import tokenize_word

type Fragment = tuple[bool, str, bool]  # whether it attaches to the left, its text, whether it attaches to the right


@dataclass
class SourceToken:
    text: str
    word_id: int  # -1 for an unknown word, whose `text` is copied to the output
    prefix: str = ""  # unknown punctuation, which stays attached to its word
    suffix: str = ""


def tokenize_source(
    sentence: str, word_ids: Mapping[str, int], has_final_punctuation: bool
) -> tuple[list[SourceToken], str]:
    """Split a sentence into the tokens to translate or copy.

    Args:
        sentence: A normalized source sentence.
        word_ids: The ids of the translatable lower-case words.
        has_final_punctuation: Whether most training sources end in punctuation.

    Returns:
        The tokens, and the sentence-final punctuation if the model has not learned to keep it last.
    """
    body = sentence.rstrip(TERMINATORS + " ")
    terminator = sentence[len(body) :]
    if not body or (has_final_punctuation and terminator.strip() in word_ids) or ends_in_abbreviation(sentence):
        body, terminator = sentence, ""
    return [token for chunk in body.split() for token in _tokenize_chunk(chunk, word_ids)], terminator


def _tokenize_chunk(chunk: str, word_ids: Mapping[str, int]) -> list[SourceToken]:
    if (word_id := word_ids.get(chunk.lower(), -1)) >= 0:
        return [SourceToken(chunk, word_id)]
    parts = list(tokenize_word(chunk))
    content = [index for index, part in enumerate(parts) if _is_content(part)]
    if content and not any(parts[index].lower() in word_ids for index in content):  # such as Jean-Luc
        parts[content[0] : content[-1] + 1] = ["".join(parts[content[0] : content[-1] + 1])]
    tokens: list[SourceToken] = []
    prefix = ""
    for part in parts:
        word_id = word_ids.get(part.lower(), -1)
        if word_id >= 0 or _is_content(part):
            tokens.append(SourceToken(part, word_id, prefix))
            prefix = ""
        elif tokens:
            tokens[-1].suffix += part
        else:
            prefix += part
    return tokens or [SourceToken(prefix, -1)]


def _is_content(token: str) -> bool:
    return is_word(token) or token[0] in PLACEHOLDERS


@dataclass(frozen=True)
class Detokenizer:
    """Restores the training corpus's casing of target words, and its spacing around punctuation."""

    words: list[str]  # [target id] the most frequent surface form
    left_attaching_ids: list[int]  # such as the comma's
    right_attaching_ids: list[int]  # such as an opening bracket's
    capitalizes_sentences: bool

    @classmethod
    def learn(cls, text: TokenizedText) -> Self:
        """Estimate casing and spacing from the target side `text` of the training corpus."""
        tokens, forms, vocab_size = text.sentences.tokens, text.surface_forms, len(text.vocabulary)
        sentence_starts = text.sentences.offsets[:-1][text.sentences.sizes > 0]
        weights = np.ones(len(tokens))
        weights[sentence_starts] = 0.01  # the case of a sentence-initial word is weak evidence
        words = list(text.vocabulary)
        ids = {word: word_id for word_id, word in enumerate(words)}
        for surface_id in np.argsort(np.bincount(text.surface_ids, weights, len(forms)), kind="stable").tolist():
            words[ids[forms[surface_id].lower()]] = forms[surface_id]

        chunk_sizes = text.chunk_sizes.tokens[text.chunk_sizes.tokens > 0]
        chunk_ends, counts = np.cumsum(chunk_sizes), np.bincount(tokens, minlength=vocab_size)
        is_rarely_first = 2 * np.bincount(tokens[chunk_ends - chunk_sizes], minlength=vocab_size) < counts
        is_rarely_last = 2 * np.bincount(tokens[chunk_ends - 1], minlength=vocab_size) < counts
        is_clitic = np.array([word.startswith(("'", "’", "n't", "n’t")) for word in text.vocabulary], bool)
        capitalized_count = sum(forms[index][0].isupper() for index in text.surface_ids[sentence_starts].tolist())
        return cls(
            words,
            np.flatnonzero(is_rarely_first & (is_clitic | ~text.word_mask)).tolist(),
            np.flatnonzero(is_rarely_last & ~text.word_mask).tolist(),
            2 * capitalized_count > len(sentence_starts),
        )

    @cached_property
    def _attaching_ids(self) -> tuple[set[int], set[int]]:
        return set(self.left_attaching_ids), set(self.right_attaching_ids)

    def detokenize_phrase(self, phrase: list[int]) -> Fragment:
        """Convert `phrase`, a list of target ids padded with -1, to text."""
        left_ids, right_ids = self._attaching_ids
        fragments = [(word in left_ids, self.words[word], word in right_ids) for word in phrase if word >= 0]
        return fragments[0][0], join_fragments(fragments), fragments[-1][2]


def join_fragments(fragments: Iterable[Fragment]) -> str:
    """Join `fragments` with spaces, except where one attaches to its neighbour."""
    parts, previous_attaches = [], True
    for attaches_left, text, attaches_right in fragments:
        parts.append(text if previous_attaches or attaches_left else f" {text}")
        previous_attaches = attaches_right
    return "".join(parts)
