"""The interface that every kind of text pipeline implements, and the data that describes a model's input."""

__lazy_modules__ = ["fairseq_indic.ragged"]

import hashlib
import json
import pkgutil
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from copy import copy
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import regex

from fairseq_indic.errors import UserError
from fairseq_indic.formats.manifest import DirectoryFormat
from fairseq_indic.languages import Direction, choose_direction
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.pipeline.vocabulary import FAIRSEQ_SPECIAL_IDS, PLACEHOLDER_TOKENS, SpecialIds, SymbolTable
from fairseq_indic.ragged import RaggedTokens
from fairseq_indic.text.sentences import CLOSING_PUNCTUATION, TERMINATORS
from fairseq_indic.text.spans import Span

# Version 2 added multilingual pipelines. Version 3 adds "kind", and uses the multilingual layout for every pipeline.
PIPELINE_FORMAT = DirectoryFormat("DATA or MODEL", "pipeline.json", 3, "fairseq-indic prepare")
# The class for each "kind", imported on first use.
PIPELINE_CLASSES = {
    "native": "fairseq_indic.pipeline.native:NativePipeline",
    "pretrained": "fairseq_indic.pipeline.pretrained:PretrainedPipeline",
    "indictrans": "fairseq_indic.pipeline.indictrans:IndicTransPipeline",
}

_NUMERAL_PLACEHOLDERS = PLACEHOLDER_TOKENS[len(PLACEHOLDER_TOKENS) // 2 :]

# Punctuation that speech transcripts lack. Symbols that are pronounced, such as % and &, are excluded.
_UNSPOKEN_PUNCTUATION = TERMINATORS + CLOSING_PUNCTUATION + ",;:“‘«([—–،؛"


@dataclass(frozen=True)
class SourceTextProfile:
    """Casing, punctuation and character set of the source training text. The field names are stored in manifests."""

    has_capitals: bool = True
    has_final_punctuation: bool = True
    characters: str = ""
    abbreviations: str = ""  # in unpunctuated text, the words that usually end in a period, such as the m of "p. m."
    unknown_letters: str = ""  # those that an imported vocabulary encodes as <unk>

    def normalize_to_profile(self, sentences: list[str]) -> list[str]:
        """Remove the casing and punctuation that the training text lacks. No sentence becomes empty."""
        if not self.has_capitals:
            sentences = [sentence.lower() for sentence in sentences]
        if not self.has_final_punctuation:
            sentences = [self._remove_punctuation(sentence) or sentence for sentence in sentences]
        return sentences

    def _remove_punctuation(self, sentence: str) -> str:
        if "'" in self.characters and "’" not in self.characters:
            sentence = sentence.replace("’", "'").replace("‘", "'").replace("ʼ", "'")
        if self._unseen_punctuation_pattern.search(sentence):
            sentence = " ".join(self._unseen_punctuation_pattern.sub(" ", sentence).split())
        sentence = sentence.rstrip(TERMINATORS + ",;: ")
        return sentence + "." if sentence.rpartition(" ")[2] in self._abbreviation_set else sentence

    @cached_property
    def _abbreviation_set(self) -> frozenset[str]:
        return frozenset(self.abbreviations.split())

    @cached_property
    def _unseen_punctuation_pattern(self) -> "regex.Pattern[str]":
        unseen = regex.escape("".join(sorted(set(_UNSPOKEN_PUNCTUATION) - set(self.characters))))
        # Punctuation inside a word or a number, as in don't and 6:30, is kept.
        return regex.compile(rf"[{unseen}](?!(?<=\d.)\d|(?<=\w['’.])\w)" if unseen else "(?!)")


@dataclass(frozen=True)
class PlaceholderStrategy:
    """How protected spans pass through a model.

    Outside an engine, span number i is always the character `PLACEHOLDER_TOKENS[i]`, so that masking, verification and
    pivoting are independent of the model. The engine converts to and from the model's surface forms.

    Attributes:
        surface_forms: The model's text for each placeholder, without white space, such as "<ID1>". A sentence with
            more spans than there are forms is split.
        unmasked_kinds: The values of `Span.kind` that the model reads as ordinary text.
        numeral_forms: Numerals for the spans that are numbers, so that the model builds the sentence around a quantity.
            They are the surface forms of the second half of the placeholders: see `select_numerals`.
    """

    surface_forms: tuple[str, ...] = PLACEHOLDER_TOKENS
    unmasked_kinds: frozenset[str] = frozenset()
    numeral_forms: tuple[str, ...] = ()

    def select_numerals(self, sentence: str, spans: Sequence[Span]) -> str:
        """Give each of the `spans` of `sentence` that starts with a digit the placeholder of its numeral form.

        The number 1 is excluded, because a numeral form would make its noun plural.
        """
        indices = [
            index
            for index, span in enumerate(spans)
            if (span.kind == "number" or span.text[:1].isdecimal())
            and not (len(span.text) == 1 and span.text.isdecimal() and int(span.text) == 1)
        ]
        return sentence.translate({ord(PLACEHOLDER_TOKENS[index]): _NUMERAL_PLACEHOLDERS[index] for index in indices})

    def revert_numerals(self, text: str) -> str:
        """Invert `select_numerals` in the translation `text`."""
        return text.translate(dict(zip(map(ord, _NUMERAL_PLACEHOLDERS), PLACEHOLDER_TOKENS, strict=False)))

    def encode(self, sentences: list[str]) -> list[str]:
        """Replace the placeholder characters in `sentences` with their surface forms."""
        table = self._encoding_table
        return [sentence.translate(table) for sentence in sentences] if table else sentences

    def decode(self, text: str) -> str:
        """Replace the surface forms in `text` with placeholder characters."""
        if not self._encoding_table:
            return text
        placeholders = {form: chr(code_point) for code_point, form in self._encoding_table.items()}
        return self._pattern.sub(lambda match: placeholders[match[0]], text)

    @cached_property
    def _encoding_table(self) -> dict[int, str]:
        pairs = [
            *zip(PLACEHOLDER_TOKENS, self.surface_forms, strict=False),
            *zip(_NUMERAL_PLACEHOLDERS, self.numeral_forms, strict=False),
        ]
        return {ord(token): form for token, form in pairs if token != form}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        forms = "|".join(map(re.escape, sorted(self._encoding_table.values(), key=len, reverse=True)))
        return re.compile(rf"(?!(?<=\d)\d)(?:{forms})(?!(?<=\d)\d)")  # not as part of a longer number


class TextPipeline(ABC):
    """Converts raw sentences to model input, and model output to detokenized text. Thread-safe.

    Data preparation, fairseq and every engine use the same pipeline, so training and inference cannot diverge. A
    multilingual pipeline encodes only after `between` has selected a direction. To add a kind, subclass this and
    register the subclass in `PIPELINE_CLASSES`.

    Args:
        settings: The languages, and the options of `prepare`.
        source: The source symbols.
        target: The target symbols.
        directions: The language pairs that the model supports.
    """

    kind: ClassVar[str]
    special_ids: SpecialIds = FAIRSEQ_SPECIAL_IDS
    placeholder_strategy = PlaceholderStrategy()
    source_profile = SourceTextProfile()
    target_script: str | None = None  # ISO 15924 code of the output, if the target symbols do not indicate it
    feature_names: Sequence[str] = ()
    feature_bundles: Sequence[tuple[int, ...]] = ((),)  # indices into feature_names; only the empty one if unfactored

    def __init__(
        self, settings: PipelineSettings, source: SymbolTable, target: SymbolTable, directions: list[Direction]
    ) -> None:
        self.settings = settings
        self.is_multilingual = settings.is_multilingual
        self.source, self.target = source, target
        self.source_symbols, self.target_symbols = source.symbols, target.symbols
        self._stored_directions = directions
        self._set_directions(directions)

    @staticmethod
    def load(folder: Path | str) -> "TextPipeline":
        """Load the pipeline of the DATA or MODEL directory `folder`, as the class of its stored kind."""
        directory = Path(folder)
        fields = PIPELINE_FORMAT.read_manifest(directory)
        manifest_path, kind = directory / PIPELINE_FORMAT.manifest_name, fields.get("kind", "native")
        try:
            if kind not in PIPELINE_CLASSES:
                raise UserError(f"{manifest_path} has the unsupported kind {kind!r}. Upgrade fairseq_indic.")
            pipeline_class: type[TextPipeline] = pkgutil.resolve_name(PIPELINE_CLASSES[kind])
            return pipeline_class._read_files(directory, PipelineSettings.from_fields(fields["settings"]), fields)
        except (KeyError, TypeError) as error:
            raise UserError(f"{manifest_path} is corrupt ({error}). Restore it from a backup.") from error

    def save(self, directory: Path | str) -> None:
        """Write the pipeline's files and manifest into `directory`, which is created if necessary."""
        directory = Path(directory)
        directory.mkdir(parents=True, exist_ok=True)
        fields = {"kind": self.kind, "settings": asdict(self.settings), "directions": self._stored_directions}
        PIPELINE_FORMAT.write_manifest(directory, fields | self._write_files(directory))

    def between(self, source: str | None, target: str | None) -> Self:
        """Return a view for one direction. `source` or `target` may be None if its side has one language."""
        return self.select_directions([choose_direction(self.directions, source, target)])

    def select_directions(self, directions: list[Direction]) -> Self:
        """Return a view for `directions`, with the same ids. Saving the view still stores every direction."""
        if directions == self.directions:
            return self
        view = copy(self)
        view._set_directions(directions)
        return view

    def drop_other_directions(self, directions: Collection[Direction]) -> Self:
        """Return a copy that is also saved with only `directions`, for a model that was trained on no others."""
        pipeline = copy(self)
        pipeline._stored_directions = [direction for direction in self.directions if direction in directions]
        pipeline._set_directions(pipeline._stored_directions)
        return pipeline

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is equal for pipelines whose ids are interchangeable."""
        tables = [self.source_symbols, self.target_symbols, self.feature_names, self.feature_bundles]
        return hashlib.sha256(json.dumps(tables).encode()).hexdigest()[:16]

    @property
    def source_prefix_ids(self) -> list[int]:
        """The ids, such as language tags, with which `encode_source` starts every sentence."""
        return []

    @property
    def target_prefix_ids(self) -> list[int]:
        """The ids that the decoder is forced to generate after its start token. `encode_target` omits them."""
        return []

    @abstractmethod
    def encode_source(self, sentences: Iterable[str]) -> list[list[int]]:
        """Return the ids of raw source `sentences`, with the source prefix and without EOS."""

    @abstractmethod
    def encode_target(self, sentences: Iterable[str]) -> list[list[int]]:
        """Return the ids of raw target `sentences`, without the target prefix or EOS."""

    @abstractmethod
    def decode_source(self, ids: Iterable[int]) -> str:
        """Return the detokenized text of source `ids`, without special tokens or tags."""

    @abstractmethod
    def decode_target(self, ids: Iterable[int]) -> str:
        """Return the detokenized text of target `ids`, without special tokens or tags."""

    @abstractmethod
    def encode_source_block(
        self, sentences: Sequence[str], synthetic: bool = False
    ) -> tuple[RaggedTokens, RaggedTokens | None]:
        """Encode a block of a corpus into the arrays that DATA stores.

        Args:
            sentences: Source sentences that are already normalized and simplified.
            synthetic: Whether they are back-translations.

        Returns:
            The tokens (int32, or packed int64 with factors), each row with the source prefix and EOS. With morphology
            factors, also a parallel array: the lemma id at a word's first piece, -1 at its others, 0 if it has none.
        """

    @abstractmethod
    def encode_target_block(self, sentences: Sequence[str]) -> RaggedTokens:
        """Encode normalized and simplified `sentences` for DATA, each row with the target prefix and EOS."""

    @abstractmethod
    def get_source_word_indices(self, sentence: str) -> list[int]:
        """Return the index in `sentence.split()` for each id that `encode_source` produces; -1 for the prefix."""

    @abstractmethod
    def get_target_word_indices(self, ids: Sequence[int]) -> list[int]:
        """Return the index in `decode_target(ids).split()` for each of `ids`."""

    @classmethod
    @abstractmethod
    def _read_files(cls, directory: Path, settings: PipelineSettings, fields: dict[str, Any]) -> Self:
        """Construct the pipeline from the files in `directory` and its manifest's `fields`."""

    @abstractmethod
    def _write_files(self, directory: Path) -> dict[str, Any]:
        """Write this kind's files into `directory`, and return its additional manifest fields."""

    def _set_directions(self, directions: list[Direction]) -> None:
        """Set the attributes that depend on the selected directions. Subclasses extend this."""
        self.directions = directions
        sources, targets = ({direction[side] for direction in directions} for side in (0, 1))
        self.source_language = sources.pop() if len(sources) == 1 else self.settings.source_language
        self.target_language = targets.pop() if len(targets) == 1 else self.settings.target_language
