"""Word tokenization in any script, SentencePiece subword models, and the bit layout of factored token ids.

A word's tokens never depend on its neighbors, so they can be cached, and they concatenate to the word.
"""

__lazy_modules__ = ["fairseq_indic.io.files", "sentencepiece"]

import io
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Self

import regex
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from fairseq_indic.errors import UserError
from fairseq_indic.io.files import read_chunks
from fairseq_indic.text.word_cache import WordCache

# A factored id is `token | feature_bundle << BUNDLE_SHIFT`.
BUNDLE_SHIFT = 32
TOKEN_MASK = (1 << BUNDLE_SHIFT) - 1

# A noncharacter that is in no subword vocabulary. As a prefix, it absorbs the space that SentencePiece prepends.
_SENTINEL = "\ufdef"
_RESERVED_PIECE_COUNT = 257  # the byte pieces and <unk>

_PLAIN_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_TOKEN = regex.compile(
    r"""
    (?(DEFINE)
        (?P<letter> [\p{L}\p{M}\p{N}\u200c\u200d] )
        (?P<clitic> (?i: n['’ʼ]t | ['’ʼ](?:s|m|d|re|ve|ll) ) (?!(?&letter)) )
    )
    (?:
        (?i: https?:// | www\. ) [^<>"“”।]* [\w/=]                  # a URL
      | [A-Za-z0-9][\w.+-]{0,63}+ @ [A-Za-z0-9-]++ (?: \.[A-Za-z0-9-]++ )+
      | (?: [A-Za-z]\. ){2,8} (?!(?&letter))                        # U.S., p.m.
      | (?<=[\p{Latin}\ufdd0-\ufddf]) (?&clitic)                    # do n't, Ravi 's, as the treebanks split them
      | (?&letter) (?:
            (?! (?&clitic) | (?<=\p{Latin}) ʼ (?!\p{L}) )
            (?: (?&letter) | ['’] (?=\p{L}) )                       # o'clock; Bodo, Dogri and Assamese spell with it
          | (?<=\d) [.,:/٫٬] (?=\d)                                 # 2,45,000.50
        )*+
      | \.{2,} | -{2,}
      | [^\p{So}\p{Sk}] | \X                                        # an emoji is one token
    )
    """,
    regex.VERBOSE,
)


def tokenize_word(word: str) -> tuple[str, ...]:
    """Split `word`, which contains no white space, into words, numbers and punctuation."""
    if "ʼ" not in word and (word.isalpha() or _PLAIN_WORD.fullmatch(word)):  # Unicode classes ʼ as a letter
        return (word,)
    return tuple(match[0] for match in _TOKEN.finditer(word))


_WORD_TOKENS = WordCache(tokenize_word)


def tokenize(text: str) -> list[str]:
    """Split the normalized `text` into words, numbers and punctuation."""
    return list(chain.from_iterable(map(_WORD_TOKENS.__getitem__, text.split())))


class SubwordModel:
    """A SentencePiece model that is applied per word. `model` is the content of its file."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = SentencePieceProcessor(model_proto=model)
        self._sentinel_piece_count = len(self.split(_SENTINEL))

    @classmethod
    def read(cls, path: Path) -> Self:
        """Load the SentencePiece .model file at `path`."""
        model = b"".join(read_chunks(path))
        try:
            return cls(model)
        except (RuntimeError, ValueError, OSError) as error:
            raise UserError(f"{path} is not a SentencePiece model, or is corrupt. Pass an intact file.") from error

    def get_pieces(self) -> list[str]:
        """Return the vocabulary without its byte, control and unknown pieces."""
        model = self._processor
        checks = (model.is_byte, model.is_control, model.is_unknown)
        return [model.id_to_piece(index) for index in range(len(model)) if not any(check(index) for check in checks)]

    def split(self, text: str, attached: bool = False) -> list[str]:
        """Return the pieces of `text`. The first starts with a space, unless `text` is `attached` to a token."""
        pieces: list[str] = self._processor.encode_as_pieces(_SENTINEL + text if attached else text)
        if not attached:
            return pieces
        # A model without bytes merges into one piece the sentinel and any unknown characters after it.
        _, _, unknown = pieces[self._sentinel_piece_count - 1].partition(_SENTINEL)
        return [unknown] * bool(unknown) + pieces[self._sentinel_piece_count :]

    def split_words(self, words: list[str]) -> list[list[str]]:
        """Apply `split` to many `words`, none of them attached."""
        return self._processor.encode(words, out_type=str, num_threads=1) if words else []


def train_subword_model(word_counts: Mapping[str, int], size: int, model_type: str) -> SubwordModel:
    """Train a SentencePiece model.

    Args:
        word_counts: The frequency of every training word.
        size: The maximum number of text pieces. Every character gets a piece regardless.
        model_type: "bpe" or "unigram".
    """
    words = {word: count for word, count in word_counts.items() if _SENTINEL not in word} or {".": 1}
    text = "".join(words)
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=(f"{word}\t{count}" for word, count in words.items()),
        input_format="tsv",
        model_writer=model,
        model_type=model_type,
        vocab_size=max(min(size, 2 * len(text)), len(set(text)) + 2) + _RESERVED_PIECE_COUNT,
        hard_vocab_limit=False,
        character_coverage=1.0,
        byte_fallback=True,
        normalization_rule_name="identity",  # the default is NFKC, and turns joiners into spaces
        bos_id=-1,
        eos_id=-1,
        num_threads=1,  # unigram pieces depend on the number of threads
        minloglevel=2,
    )
    return SubwordModel(model.getvalue())
