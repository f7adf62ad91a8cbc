"""The pipeline of an imported model: its own subword tokenizer and language tags, with fairseq's special ids."""

__lazy_modules__ = ["fairseq_indic.ragged"]

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

from fairseq_indic.errors import UserError
from fairseq_indic.extras import require_extra
from fairseq_indic.languages import Direction, choose_direction
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.pipeline.text_pipeline import PlaceholderStrategy, SourceTextProfile, TextPipeline
from fairseq_indic.pipeline.vocabulary import BYTE_TOKENS, WORD_START, SymbolTable, read_dictionary, write_dictionary
from fairseq_indic.ragged import RaggedTokens
from fairseq_indic.text.tokenization import SubwordModel

# Special tokens, language tags and padding symbols of every family. They have no text.
CONTROL_TOKEN = re.compile(r"<(?!0x..>)[^<>\s]+>|__\w+__|>>\w+<<|[a-z]{3}_[A-Z][a-z]{3}|madeupword\d+")
ASCII_PUNCTUATION = dict(zip("‘’‚“”„«»‹›–—―‐‑…", [*"'''\"\"\"\"\"''-----", "..."], strict=True))
_PLACEHOLDER_COUNT = 8  # of each of the two forms
_TOKENIZER_FILES = {"sentencepiece": "sentencepiece.{}.model", "tokenizers": "tokenizer.{}.json"}
_NON_ASCII_DIGIT = re.compile(r"(?![0-9])\d")


@dataclass(frozen=True)
class SubwordTokenizer:
    """Splits sentences into the pieces that a published model was trained on.

    Attributes:
        library: "sentencepiece", "tokenizers", or "bytes" for a model that reads UTF-8.
        content: The content of the library's model file.
    """

    library: str
    content: bytes = field(default=b"", repr=False)

    @classmethod
    def read(cls, library: str, path: Path) -> Self:
        """Load the model file of `library` at `path`, or raise UserError."""
        tokenizer = cls(library, path.read_bytes())
        try:
            tokenizer.split_sentences(["."])
        except UserError:
            raise
        except Exception as error:  # tokenizers raises the base class
            raise UserError(f"{path} is not a {library} model, or is corrupt. Restore the original.") from error
        return tokenizer

    def split_sentences(self, sentences: list[str]) -> list[list[str]]:
        """Return the pieces of each sentence, without special tokens."""
        return self._split_function(sentences)

    @cached_property
    def _split_function(self) -> Callable[[list[str]], list[list[str]]]:
        if self.library == "bytes":
            return lambda sentences: [[BYTE_TOKENS[byte] for byte in sentence.encode()] for sentence in sentences]
        if self.library == "sentencepiece":
            return SubwordModel(self.content).split_words
        with require_extra("pretrained"):
            from tokenizers import Tokenizer
        tokenizer = Tokenizer.from_buffer(self.content)
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # "</s>" in a sentence is text
        return lambda sentences: [tokenizer.encode(sentence, add_special_tokens=False).tokens for sentence in sentences]


@dataclass(frozen=True)
class DirectionSettings:
    """How a published model is asked for one direction. The field names are stored in pipeline.json.

    Attributes:
        source_prefix: The tokens that precede every source sentence.
        target_prefix: The tokens that the decoder is forced to generate first.
        scripts: The ISO 15924 codes of the source and the target text, where known.
        placeholder_template: A placeholder's surface form, with `{}` for its number.
        numeral_template: Likewise for a span that is a number, or empty to use `placeholder_template`.
        source_characters: The characters that the source vocabulary can represent, in the source's script and Latin.
        unknown_characters: Those that it cannot.
    """

    source_prefix: Sequence[str]
    target_prefix: Sequence[str]
    scripts: Sequence[str | None]
    placeholder_template: str = "X{}"
    numeral_template: str = ""
    source_characters: str = ""
    unknown_characters: str = ""


@dataclass(frozen=True)
class _TextPlaceholderStrategy(PlaceholderStrategy):
    """Surface forms that are ordinary text to the model, which may write their digits in the target's script."""

    unknown_punctuation: str = ""  # replaced by its ASCII equivalent

    def encode(self, sentences: list[str]) -> list[str]:
        table = {ord(mark): ASCII_PUNCTUATION[mark] for mark in self.unknown_punctuation}
        return [sentence.translate(table) for sentence in super().encode(sentences)]

    def decode(self, text: str) -> str:
        return super().decode(convert_digits_to_ascii(text))


def convert_digits_to_ascii(text: str) -> str:
    """Replace the decimal digits of every script in `text` with 0 to 9."""
    return _NON_ASCII_DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0])), text)


class PretrainedPipeline(TextPipeline):
    """Applies nothing but the subword tokenizers, as NLLB, M2M100, Marian and T5 do.

    Args:
        settings: The languages.
        source: The source symbols.
        target: The target symbols.
        tokenizers: The source's and the target's.
        direction_settings: The tags and placeholders of each direction.
    """

    kind = "pretrained"

    def __init__(
        self,
        settings: PipelineSettings,
        source: SymbolTable,
        target: SymbolTable,
        tokenizers: Sequence[SubwordTokenizer],
        direction_settings: dict[Direction, DirectionSettings],
    ) -> None:
        self.tokenizers, self.direction_settings = tokenizers, direction_settings
        source.joiner_id = target.joiner_id = None
        super().__init__(settings, source, target, list(direction_settings))

    @property
    def source_prefix_ids(self) -> list[int]:
        return [self.source.ids[token] for token in self._get_direction_settings().source_prefix]

    @property
    def target_prefix_ids(self) -> list[int]:
        return [self.target.ids[token] for token in self._get_direction_settings().target_prefix]

    def update_direction(self, direction: Direction, settings: DirectionSettings) -> None:
        """Replace the settings of `direction`, while the model is being imported."""
        self.direction_settings[direction] = settings
        self._set_directions(self.directions)

    def encode_source(self, sentences: Iterable[str]) -> list[list[int]]:
        prefix_ids = self.source_prefix_ids
        return [prefix_ids + ids for ids in self._encode_side(sentences, 0)]

    def encode_target(self, sentences: Iterable[str]) -> list[list[int]]:
        return self._encode_side(sentences, 1)

    def decode_source(self, ids: Iterable[int]) -> str:
        ids = list(ids)
        prefixes = (settings.source_prefix for settings in self.direction_settings.values())
        tokens = [self.source_symbols[token_id] for token_id in ids]
        prefix_length = max(len(prefix) * (tokens[: len(prefix)] == list(prefix)) for prefix in prefixes)
        return self._decode_side(ids[prefix_length:], 0)

    def decode_target(self, ids: Iterable[int]) -> str:
        return self._decode_side(ids, 1)

    def encode_source_block(
        self, sentences: Sequence[str], synthetic: bool = False
    ) -> tuple[RaggedTokens, RaggedTokens | None]:
        """A published model has no tag for `synthetic` sentences."""
        rows = [[*ids, self.special_ids.eos] for ids in self.encode_source(sentences)]
        return RaggedTokens.from_sequences(rows), None

    def encode_target_block(self, sentences: Sequence[str]) -> RaggedTokens:
        prefix_ids, eos_id = self.target_prefix_ids, self.special_ids.eos
        return RaggedTokens.from_sequences([[*prefix_ids, *ids, eos_id] for ids in self.encode_target(sentences)])

    def get_source_word_indices(self, sentence: str) -> list[int]:
        [pieces] = self.tokenizers[0].split_sentences([self._preprocess(sentence, 0)])
        return [-1] * len(self.source_prefix_ids) + _map_pieces_to_words(map(_get_surface_form, pieces), sentence)

    def get_target_word_indices(self, ids: Sequence[int]) -> list[int]:
        forms = (_get_surface_form(self.target_symbols[token_id]) for token_id in ids)
        return _map_pieces_to_words(forms, self.decode_target(ids))

    def _preprocess(self, sentence: str, side: int) -> str:
        """Return the tokenizer's input for a raw source (`side` 0) or target (1) sentence."""
        return sentence

    def _postprocess(self, text: str, side: int) -> str:
        """Invert `_preprocess`."""
        return text

    def _encode_side(self, sentences: Iterable[str], side: int) -> list[list[int]]:
        ids, unk_id = (self.source, self.target)[side].ids, self.special_ids.unk
        rows = self.tokenizers[side].split_sentences([self._preprocess(sentence, side) for sentence in sentences])
        return [[ids.get(piece, unk_id) for piece in pieces] for pieces in rows]

    def _decode_side(self, ids: Iterable[int], side: int) -> str:
        symbols = (self.source_symbols, self.target_symbols)[side]
        text = b"".join([_get_surface_form(symbols[token_id]) for token_id in ids]).decode(errors="ignore")
        return self._postprocess(" ".join(text.split()), side)

    def _get_direction_settings(self) -> DirectionSettings:
        return self.direction_settings[choose_direction(self.directions, None, None)]

    def _set_directions(self, directions: list[Direction]) -> None:
        super()._set_directions(directions)
        settings = self.direction_settings[directions[0]]
        self.target_script = settings.scripts[1]
        unknown_letters = "".join(mark for mark in settings.unknown_characters if unicodedata.category(mark)[0] in "LM")
        self.source_profile = SourceTextProfile(characters=settings.source_characters, unknown_letters=unknown_letters)
        forms, numerals = (
            tuple(template.format(index + 1) for index in range(_PLACEHOLDER_COUNT) if template)
            for template in (settings.placeholder_template, settings.numeral_template)
        )
        unknown_punctuation = "".join(mark for mark in settings.unknown_characters if mark in ASCII_PUNCTUATION)
        self.placeholder_strategy = _TextPlaceholderStrategy(forms, frozenset(), numerals, unknown_punctuation)

    @classmethod
    def _read_files(cls, directory: Path, settings: PipelineSettings, fields: dict[str, Any]) -> Self:
        tables: list[SymbolTable] = []
        tokenizers: list[SubwordTokenizer] = []
        for name in (settings.source_language, settings.target_language):
            dictionary_path = directory / f"dict.{name}.txt"
            tables.append(SymbolTable(read_dictionary(dictionary_path)))
            if len(tables[-1].symbols) != fields["symbols"][name]:
                raise UserError(f"{dictionary_path} was truncated or edited. Restore the original.")
            library, file_name = fields["tokenizers"][name]
            if tokenizers and fields["tokenizers"][name] == fields["tokenizers"][settings.source_language]:
                tokenizers.append(tokenizers[0])
            elif file_name:
                tokenizers.append(SubwordTokenizer.read(library, directory / Path(file_name).name))
            else:
                tokenizers.append(SubwordTokenizer(library))
        direction_settings = {
            (source, target): DirectionSettings(**fields["direction_settings"][f"{source}-{target}"])
            for source, target in fields["directions"]
        }
        return cls(settings, tables[0], tables[1], tokenizers, direction_settings)

    def _write_files(self, directory: Path) -> dict[str, Any]:
        fields: dict[str, Any] = {"symbols": {}, "tokenizers": {}}
        file_names: dict[SubwordTokenizer, str] = {}  # a shared tokenizer is stored once
        names = self.settings.source_language, self.settings.target_language
        for name, table, tokenizer in zip(names, (self.source, self.target), self.tokenizers, strict=True):
            write_dictionary(directory / f"dict.{name}.txt", table.symbols)
            if file_name := file_names.setdefault(tokenizer, _TOKENIZER_FILES.get(tokenizer.library, "").format(name)):
                (directory / file_name).write_bytes(tokenizer.content)
            fields["symbols"][name], fields["tokenizers"][name] = len(table.symbols), [tokenizer.library, file_name]
        stored = {"-".join(pair): asdict(self.direction_settings[pair]) for pair in self._stored_directions}
        return fields | {"direction_settings": stored}


_BYTE_FORMS = {token: bytes([byte]) for byte, token in enumerate(BYTE_TOKENS)}


def _get_surface_form(piece: str) -> bytes:
    return _BYTE_FORMS.get(piece) or (
        b"" if CONTROL_TOKEN.fullmatch(piece) else piece.replace(WORD_START, " ").encode()
    )


def _map_pieces_to_words(surface_forms: Iterable[bytes], text: str) -> list[int]:
    """Return each piece's index in `text.split()`, by its offset in bytes other than white space.

    Preprocessing preserves these offsets, even across Indic scripts, unless it replaces punctuation. They are scaled to
    the length of `text` for that case.
    """
    word_ends = list(accumulate(len(word.encode()) for word in text.split())) or [0]
    *offsets, total = accumulate((len(form.strip()) for form in surface_forms), initial=0)
    scale = word_ends[-1] / max(total, 1)
    return [min(bisect_right(word_ends, (offset + 0.5) * scale), len(word_ends) - 1) for offset in offsets]
