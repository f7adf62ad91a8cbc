"""Reserved tokens, fairseq dictionary files, and the conversion between words and token ids for one side."""

import re
from array import array
from collections.abc import Iterable, Sequence
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from fairseq_indic.errors import UserError
from fairseq_indic.io.files import read_lines
from fairseq_indic.text.spans import PLACEHOLDERS
from fairseq_indic.text.tokenization import TOKEN_MASK, SubwordModel, tokenize_word
from fairseq_indic.text.word_cache import WordCache


class SpecialIds(NamedTuple):
    """Ids of the special tokens, which differ between model families. Some families have no `bos`."""

    bos: int | None
    pad: int
    eos: int
    unk: int


SPECIAL_TOKENS = ("<s>", "<pad>", "</s>", "<unk>")
FAIRSEQ_SPECIAL_IDS = SpecialIds(bos=0, pad=1, eos=2, unk=3)
WORD_START = "▁"
JOINER_TOKEN = "<glue>"  # deletes the leading space of the next token
PLACEHOLDER_TOKENS = tuple(PLACEHOLDERS)
SYNTHETIC_TAG = "<synthetic>"
BYTE_TOKENS = tuple(f"<0x{byte:02X}>" for byte in range(256))
# SentencePiece's word-start character and CTranslate2's factor separator. In text, both are encoded as byte tokens.
_ESCAPED_CHARACTERS = WORD_START + "\uffe8"
RESERVED_CHARACTERS = frozenset(PLACEHOLDERS + _ESCAPED_CHARACTERS)  # never part of a learned token

_UNK_ID = FAIRSEQ_SPECIAL_IDS.unk
_RESERVED_CHARACTER = re.compile(f"([{PLACEHOLDERS}{_ESCAPED_CHARACTERS}])")
_RESERVED_TOKEN = re.compile("|".join([*SPECIAL_TOKENS, JOINER_TOKEN, SYNTHETIC_TAG, "<2[a-z]{2,3}>"]))


def format_language_tag(language: str) -> str:
    """Return the source token that selects `language` as the target."""
    return f"<2{language}>"


def select_fallback_bytes(symbols: set[str]) -> list[str]:
    """Return the byte tokens that normalized text can need besides `symbols`. Others would slow the output layer."""
    ascii_bytes = [byte for byte in range(0x21, 0x7F) if chr(byte) not in symbols]
    return [BYTE_TOKENS[byte] for byte in (*ascii_bytes, *range(0x80, 0xC0), *range(0xC2, 0xF5))]


def read_dictionary(path: Path) -> list[str]:
    """Return the symbols of the fairseq dictionary at `path`, indexed by id."""
    symbols = dict.fromkeys(SPECIAL_TOKENS)
    for line_number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        symbol, _, count = line.rstrip().rpartition(" ")
        if not symbol or not count.isdecimal():
            raise UserError(f"{path}, line {line_number}, is not `SYMBOL COUNT`. Use a dictionary in fairseq's format.")
        if symbol in symbols:
            raise UserError(f"{path}, line {line_number}, repeats the symbol {symbol}. Remove that line.")
        symbols[symbol] = None
    return list(symbols)


def write_dictionary(path: Path, symbols: Sequence[str]) -> None:
    """Write `symbols` as a fairseq dictionary. The format requires a count, which fairseq never uses."""
    path.write_bytes("".join(f"{symbol} 1\n" for symbol in symbols[len(SPECIAL_TOKENS) :]).encode())


def detokenize_text(joined_tokens: str) -> str:
    """Apply the joiners in the result of `Vocabulary.join_tokens`, and collapse white space."""
    return " ".join(joined_tokens.replace("\0 ", "").replace("\0", "").split())


class SymbolTable:
    """The symbols of one side, as every kind of pipeline exposes them.

    Args:
        symbols: Tokens, indexed by id.
        placeholder_tokens: The placeholders that are single tokens, in placeholder order.
    """

    def __init__(self, symbols: Sequence[str], placeholder_tokens: Sequence[str] = ()) -> None:
        self.symbols = list(symbols)
        self.ids = {symbol: index for index, symbol in enumerate(symbols)}
        self.placeholder_ids = [self.ids[token] for token in placeholder_tokens]
        self.joiner_id = self.ids.get(JOINER_TOKEN)


class Vocabulary(SymbolTable):
    """The native tokenizer. Decoding inverts encoding exactly, except that word units drop unknown words.

    Args:
        symbols: Tokens, indexed by id.
        units: "subword", "word" or "character".
        subword_model: The SentencePiece model, for subword units.
    """

    def __init__(self, symbols: Sequence[str], units: str, subword_model: SubwordModel | None = None) -> None:
        super().__init__(symbols, PLACEHOLDER_TOKENS)
        self.subword_model = subword_model
        self._units = units
        self._byte_ids = [self.ids.get(token, _UNK_ID) for token in BYTE_TOKENS]
        self._surface_forms = self._build_surface_forms()
        self._text_ids = {symbol: index for symbol, index in self.ids.items() if not _RESERVED_TOKEN.fullmatch(symbol)}
        self._word_cache = WordCache(lambda word: array("i", self.encode_word(word)).tobytes())

    def encode(self, sentence: str) -> list[int]:
        """Return the token ids of a normalized sentence."""
        return array("i", b"".join(map(self._word_cache.__getitem__, sentence.split()))).tolist()

    def encode_words(self, words: Sequence[str]) -> list[bytes]:
        """Return each word's ids as packed int32. SentencePiece is three times as fast on a batch of uncached words."""
        if self.subword_model:
            uncached = list(filterfalse(_RESERVED_CHARACTER.search, filterfalse(self._word_cache.__contains__, words)))
            encoded = map(self._encode_pieces, self.subword_model.split_words(uncached))
            entries = {word: array("i", ids).tobytes() for word, ids in zip(uncached, encoded, strict=True)}
            self._word_cache.update_cache(entries, retained_words=words)
        return list(map(self._word_cache.__getitem__, words))

    def encode_word(self, word: str, attached: bool = False) -> list[int]:
        """Return the token ids of `word`, which has no white space. A space precedes it unless `attached`."""
        if not _RESERVED_CHARACTER.search(word):
            return self._encode_text(word, attached)
        ids = []
        for part in filter(None, _RESERVED_CHARACTER.split(word)):
            if part in PLACEHOLDER_TOKENS:
                ids += [self.ids[JOINER_TOKEN]] * attached + [self.ids[part]]
            elif part not in _ESCAPED_CHARACTERS:
                ids += self._encode_text(part, attached)
            elif self._units == "word":
                ids.append(_UNK_ID)
            else:
                ids += [self.ids[WORD_START]] * (not attached) + self._encode_bytes(part)
            attached = True
        return ids

    def decode(self, ids: Iterable[int]) -> str:
        """Return the detokenized text of `ids`, without special tokens, tags or invalid UTF-8."""
        return detokenize_text(self.join_tokens(ids))

    def join_tokens(self, ids: Iterable[int]) -> str:
        """Concatenate the surface forms of `ids`, with their leading spaces and a NUL for each joiner."""
        return b"".join([self._surface_forms[token_id & TOKEN_MASK] for token_id in ids]).decode(errors="ignore")

    def get_word_indices(self, ids: Sequence[int]) -> list[int]:
        """Return each id's word index in `decode(ids).split()`. A bare WORD_START belongs to the next word."""
        last_index = max(0, len(self.decode(ids).split()) - 1)
        prefixes = (self.join_tokens(ids[: position + 1]) for position in range(len(ids)))
        return [min(last_index, detokenize_text(prefix + "x").count(" ")) for prefix in prefixes]

    def with_symbols(self, symbols: Iterable[str]) -> "Vocabulary":
        """Return a copy with the new ones among `symbols` appended."""
        return Vocabulary(list(dict.fromkeys([*self.symbols, *symbols])), self._units, self.subword_model)

    def _encode_text(self, text: str, attached: bool) -> list[int]:
        if self._units == "word":
            tokens = enumerate(tokenize_word(text))
            return [
                token_id for index, token in tokens for token_id in self._encode_token(token, attached or index > 0)
            ]
        if self.subword_model is None:
            return self._encode_characters(text if attached else WORD_START + text)
        return self._encode_pieces(self.subword_model.split(text, attached))

    def _encode_pieces(self, pieces: list[str]) -> list[int]:
        try:
            return list(map(self._text_ids.__getitem__, pieces))
        except KeyError:  # an external model has no byte fallback, or its dictionary lacks a piece
            return [token_id for piece in pieces for token_id in self._encode_piece(piece)]

    def _encode_piece(self, piece: str) -> list[int]:
        return [self._text_ids[piece]] if piece in self._text_ids else self._encode_characters(piece)

    def _encode_token(self, token: str, attached: bool) -> list[int]:
        if attached and token in self.ids:
            return [self.ids[token]]
        if WORD_START + token not in self.ids:
            return [_UNK_ID]
        return [self.ids[JOINER_TOKEN]] * attached + [self.ids[WORD_START + token]]

    def _encode_characters(self, text: str) -> list[int]:
        ids = []
        for character in text:
            ids += [self.ids[character]] if character in self.ids else self._encode_bytes(character)
        return ids

    def _encode_bytes(self, text: str) -> list[int]:
        return [self._byte_ids[byte] for byte in text.encode()]

    def _build_surface_forms(self) -> list[bytes]:
        forms = {token: bytes([byte]) for byte, token in enumerate(BYTE_TOKENS)}
        forms |= {token: f" {token}".encode() for token in PLACEHOLDER_TOKENS}
        forms |= {JOINER_TOKEN: b"\0", SPECIAL_TOKENS[_UNK_ID]: b" "}
        return [
            forms.get(symbol)
            or (b"" if _RESERVED_TOKEN.fullmatch(symbol) else symbol.replace(WORD_START, " ").encode())
            for symbol in self.symbols
        ]
