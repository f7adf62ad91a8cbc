"""The pipeline that `prepare` learns: normalization, optional transliteration and factors, and a vocabulary a side."""

# A model without factors translates without importing these.
__lazy_modules__ = [
    "fairseq_indic.pipeline.factors",
    "fairseq_indic.pipeline.word_index",
    "fairseq_indic.ragged",
    "fairseq_indic.tagging.tagger",
]

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

from fairseq_indic.errors import UserError
from fairseq_indic.languages import Direction, choose_direction
from fairseq_indic.pipeline.factors import FactorEncoder, FactorInventory
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.pipeline.text_pipeline import SourceTextProfile, TextPipeline
from fairseq_indic.pipeline.vocabulary import (
    SYNTHETIC_TAG,
    Vocabulary,
    format_language_tag,
    read_dictionary,
    write_dictionary,
)
from fairseq_indic.pipeline.word_index import IndexedWords
from fairseq_indic.ragged import RaggedTokens
from fairseq_indic.tagging.tagger import Tagger
from fairseq_indic.text.scripts import DevanagariTransliterator, get_transliterator
from fairseq_indic.text.simplification import Simplifier
from fairseq_indic.text.tokenization import SubwordModel

_TAGGER_DIRECTORY = "tagger"


@dataclass(frozen=True)
class LanguageMetadata:
    """Per-language data, keyed by language code. The field names are stored in pipeline.json."""

    source_styles: dict[str, SourceTextProfile]
    # Each language's native script, on a side that is transliterated to Devanagari; otherwise empty.
    source_scripts: dict[str, str]
    target_scripts: dict[str, str]


class NativePipeline(TextPipeline):
    """Until a direction is selected, a side with several languages decodes to Devanagari."""

    kind = "native"
    source: Vocabulary
    target: Vocabulary

    def __init__(
        self,
        settings: PipelineSettings,
        source: Vocabulary,
        target: Vocabulary,
        directions: list[Direction],
        metadata: LanguageMetadata,
        factor_encoder: FactorEncoder | None = None,
    ) -> None:
        self._metadata = metadata
        self.factor_encoder = factor_encoder
        if factor_encoder:
            self.feature_names = factor_encoder.inventory.feature_names
            self.feature_bundles = factor_encoder.inventory.bundles
        super().__init__(settings, source, target, directions)

    @property
    def source_prefix_ids(self) -> list[int]:
        """The target's language tag, if the model has several targets."""
        _, target = choose_direction(self.directions, None, None)
        return [self.get_language_tag_id(target)] if len(self.settings.target_languages) > 1 else []

    def get_language_tag_id(self, language: str) -> int:
        """Return the source id that selects `language` as the target."""
        return self.source.ids[format_language_tag(language)]

    def clean_source(self, sentences: Iterable[str]) -> list[str]:
        """Normalize and simplify raw `sentences`, and match them to the source profile."""
        return self.source_profile.normalize_to_profile(self._source_simplifier.simplify_lines(sentences))

    def encode_source(self, sentences: Iterable[str]) -> list[list[int]]:
        prefix_ids, cleaned = self.source_prefix_ids, self.clean_source(sentences)
        if self.factor_encoder:
            encoded = self.factor_encoder.encode_for_translation(cleaned)
        else:
            encoded = list(map(self.source.encode, _transliterate_texts(self._source_transliterator, cleaned)))
        return [prefix_ids + ids for ids in encoded] if prefix_ids else encoded

    def encode_target(self, sentences: Iterable[str]) -> list[list[int]]:
        cleaned = self._target_simplifier.simplify_lines(sentences)
        return list(map(self.target.encode, _transliterate_texts(self._target_transliterator, cleaned)))

    def decode_source(self, ids: Iterable[int]) -> str:
        text = (self.factor_encoder or self.source).decode(ids)
        return self._source_transliterator.to_native_script(text) if self._source_transliterator else text

    def decode_target(self, ids: Iterable[int]) -> str:
        text = self.target.decode(ids)
        return self._target_transliterator.to_native_script(text) if self._target_transliterator else text

    def encode_source_block(
        self, sentences: Sequence[str], synthetic: bool = False
    ) -> tuple[RaggedTokens, RaggedTokens | None]:
        prefix_ids = self.source_prefix_ids + [self.source.ids[SYNTHETIC_TAG]] * synthetic
        sentences = self.source_profile.normalize_to_profile(list(sentences))
        if self.factor_encoder:
            token_ids, lemma_ids = self.factor_encoder.encode(sentences)
            tokens = RaggedTokens.from_terminated(token_ids, self.special_ids.eos)
            lemmas = None if lemma_ids is None else RaggedTokens(lemma_ids, tokens.sizes)
        else:
            tokens, lemmas = self._encode_block(self.source, self._source_transliterator, sentences), None
        if not prefix_ids:
            return tokens, lemmas
        return tokens.prepend(prefix_ids), None if lemmas is None else lemmas.prepend([0] * len(prefix_ids))

    def encode_target_block(self, sentences: Sequence[str]) -> RaggedTokens:
        return self._encode_block(self.target, self._target_transliterator, sentences)

    def get_source_word_indices(self, sentence: str) -> list[int]:
        words = sentence.split()
        [cleaned] = _transliterate_texts(self._source_transliterator, self.clean_source([sentence]))
        if self.factor_encoder:
            indices = self.factor_encoder.get_word_indices(cleaned)
        else:
            indices = [index for index, word in enumerate(cleaned.split()) for _ in self.source.encode(word)]
        # Cleaning drops, splits and joins words, so count the words that remain of each prefix. "0" replaces the rest.
        prefixes = self.clean_source(" ".join([*words[:end], "0"]) for end in range(1, len(words)))
        prefix_lengths = [prefix.count(" ") for prefix in prefixes]
        return [-1] * len(self.source_prefix_ids) + [bisect_right(prefix_lengths, index) for index in indices]

    def get_target_word_indices(self, ids: Sequence[int]) -> list[int]:
        indices = self.target.get_word_indices(ids)
        if not self._target_transliterator:
            return indices
        # Transliteration deletes a word that consists only of characters that the native script lacks.
        words = map(self._target_transliterator.to_native_script, self.target.decode(ids).split())
        new_indices = list(accumulate(map(bool, words), initial=0))
        return [min(new_indices[index], max(0, new_indices[-1] - 1)) for index in indices]

    def _encode_block(
        self, vocabulary: Vocabulary, transliterator: DevanagariTransliterator | None, sentences: Sequence[str]
    ) -> RaggedTokens:
        words, eos_id = IndexedWords.from_sentences(sentences), self.special_ids.eos
        packed_ids = vocabulary.encode_words(_transliterate_texts(transliterator, words.types[1:]))
        return RaggedTokens.from_terminated(words.gather_packed_ids(packed_ids, eos_id), eos_id)

    def _set_directions(self, directions: list[Direction]) -> None:
        super()._set_directions(directions)
        source, target = directions[0]
        self.source_profile = self._metadata.source_styles[source]
        self._source_simplifier = Simplifier(self.settings.simplification, source)
        self._target_simplifier = Simplifier(self.settings.simplification, target)
        source_script = self._metadata.source_scripts.get(self.source_language)
        target_script = self.target_script = self._metadata.target_scripts.get(self.target_language)
        self._source_transliterator = get_transliterator(source, source_script) if source_script else None
        self._target_transliterator = get_transliterator(target, target_script) if target_script else None

    @classmethod
    def _read_files(cls, directory: Path, settings: PipelineSettings, fields: dict[str, Any]) -> Self:
        languages = settings.source_language, settings.target_language
        if "source_style" in fields:  # version 1
            profile_fields = {"source_styles": {languages[0]: fields["source_style"]}}
            fields = fields | profile_fields | {"directions": [languages], "source_scripts": {}, "target_scripts": {}}
        profiles = {language: SourceTextProfile(**profile) for language, profile in fields["source_styles"].items()}
        metadata = LanguageMetadata(profiles, fields["source_scripts"], fields["target_scripts"])
        source, target = (
            _read_vocabulary(directory, language, settings.units, fields["symbols"][language]) for language in languages
        )
        encoder = None
        if settings.factors != "none":
            inventory = FactorInventory(
                **fields["factors"] | {"bundles": list(map(tuple, fields["factors"]["bundles"]))}
            )
            encoder = FactorEncoder(settings.factors, inventory, Tagger.load(directory / _TAGGER_DIRECTORY), source)
        return cls(settings, source, target, list(map(tuple, fields["directions"])), metadata, encoder)

    def _write_files(self, directory: Path) -> dict[str, Any]:
        vocab_sizes = {}
        for language, vocabulary in (
            (self.settings.source_language, self.source),
            (self.settings.target_language, self.target),
        ):
            vocab_sizes[language] = len(vocabulary.symbols)
            write_dictionary(directory / f"dict.{language}.txt", vocabulary.symbols)
            if vocabulary.subword_model:
                (directory / f"sentencepiece.{language}.model").write_bytes(vocabulary.subword_model.model)
        fields = {"symbols": vocab_sizes, **asdict(self._metadata)}
        if self.factor_encoder:
            self.factor_encoder.tagger.save(directory / _TAGGER_DIRECTORY)
            fields["factors"] = asdict(self.factor_encoder.inventory)
        return fields


def _transliterate_texts(transliterator: DevanagariTransliterator | None, texts: list[str]) -> list[str]:
    return list(map(transliterator.to_devanagari, texts)) if transliterator else texts


def _read_vocabulary(directory: Path, language: str, units: str, expected_size: int) -> Vocabulary:
    dictionary_path = directory / f"dict.{language}.txt"
    symbols = read_dictionary(dictionary_path)
    if len(symbols) != expected_size:
        raise UserError(
            f"{dictionary_path} has {len(symbols)} symbols, but `prepare` wrote {expected_size}: "
            "it was truncated or edited. Restore the original."
        )
    model_path = directory / f"sentencepiece.{language}.model"
    return Vocabulary(symbols, units, SubwordModel.read(model_path) if units == "subword" else None)
