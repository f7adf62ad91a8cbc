"""The Translator, which translates raw text with any engine, and the loading of engines."""

__lazy_modules__ = [
    "fairseq_indic.lexical.lexicon",
    "fairseq_indic.translation.engines.neural",
    "fairseq_indic.translation.guidance.engine",
    "fairseq_indic.translation.guidance.transformer",
    "fairseq_indic.translation.romanized",
]

import pkgutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, cast

from fairseq_indic.errors import UserError
from fairseq_indic.formats.model_directory import CTRANSLATE2_DIRECTORY, ModelManifest, get_lexicon_directory
from fairseq_indic.languages import (
    ROMANIZED_SUFFIX,
    Direction,
    check_native_target,
    choose_direction,
    find_input_tag,
    find_language,
    format_language_names,
)
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.pipeline.settings import MULTILINGUAL_CODE
from fairseq_indic.pipeline.text_pipeline import PlaceholderStrategy, SourceTextProfile, TextPipeline
from fairseq_indic.root_logger import preserve_root_logger
from fairseq_indic.translation.engines.base import Engine, TimeSlicer
from fairseq_indic.translation.engines.neural import NeuralEngine
from fairseq_indic.translation.engines.wrappers import LexiconAlignmentEngine, PivotEngine, find_pivot_languages
from fairseq_indic.translation.guidance.engine import GuidedEngine
from fairseq_indic.translation.guidance.transformer import NumpyTransformer
from fairseq_indic.translation.memory_segmentation import MemorySegmenter
from fairseq_indic.translation.repair import SegmentRepairer
from fairseq_indic.translation.result import Translation, WarningCode
from fairseq_indic.translation.romanized import build_input_transliterator
from fairseq_indic.translation.scheduler import FIRST_WINDOW_CHARACTERS, TranslationScheduler
from fairseq_indic.translation.segmentation import (
    Segmenter,
    SourceScriptPatterns,
    TargetOrthography,
    detect_target_script,
)
from fairseq_indic.translation.settings import RuntimeConfig, TranslationOptions
from fairseq_indic.translation.verification.checks import DirectionChecks, load_checks
from fairseq_indic.translation.verification.engine import VerifyingEngine
from fairseq_indic.translation.verification.language import check_source_language

# The class for each value of `ModelManifest.engine`, imported on first use: importing fairseq takes seconds.
ENGINE_CLASSES = {
    "ctranslate2": "fairseq_indic.translation.engines.ctranslate2:CTranslate2Engine",
    "fairseq": "fairseq_indic.translation.engines.fairseq:FairseqEngine",
    "statistical": "fairseq_indic.translation.engines.statistical:StatisticalEngine",
}
_TEXT_ONLY = {"confidence": False}  # the options of a method that returns strings


def load_engine(
    model_directory: Path, manifest: ModelManifest, pipeline: TextPipeline, runtime: RuntimeConfig
) -> Engine:
    """Load the weights in `model_directory` into the engine that `manifest` names, on the device of `runtime`."""
    if manifest.engine not in ENGINE_CLASSES:
        raise UserError(f"{model_directory} needs the unsupported engine {manifest.engine!r}. Upgrade fairseq_indic.")
    with preserve_root_logger():
        engine_class: Callable[..., Engine] = pkgutil.resolve_name(ENGINE_CLASSES[manifest.engine])
    return engine_class(model_directory, pipeline, manifest, runtime)


class Translator:
    """Translates sentences, lines or whole documents. Thread-safe.

    The keyword arguments of `translate`, `alternatives`, `stream` and `start` are the fields of `TranslationOptions`.
    A side with several languages has the code "mul": select one with `between`, or with the language options.

    Args:
        engine: Translates single sentences.
        source_language: The source language code.
        target_language: The target language code.
        source_profile: The casing, punctuation and characters of the model's training text.
        target_script: The ISO 15924 code of the output. The default is the language's primary script.
        placeholder_strategy: Which spans are masked, and how many a sentence may have.
        checks: Verifies the results of `engine`. The default has no lexicon, so it treats no word as unseen.
    """

    def __init__(
        self,
        engine: Engine,
        source_language: str,
        target_language: str,
        source_profile: SourceTextProfile | None = None,
        target_script: str | None = None,
        placeholder_strategy: PlaceholderStrategy | None = None,
        checks: DirectionChecks | None = None,
    ) -> None:
        self.engine = engine
        self.source_language, self.target_language = source_language, target_language
        self._source_profile, self._target_script = source_profile or SourceTextProfile(), target_script
        self._placeholder_strategy = placeholder_strategy or PlaceholderStrategy()
        self._stored_checks = checks
        self._lexicon_engine = engine if isinstance(engine, LexiconAlignmentEngine) else None
        self._is_pivot = isinstance(engine, PivotEngine)
        self._first_view = self  # of a pivot translator, the one that reads the input
        self._transliterate: Callable[[Sequence[str]], list[str]] | None = None  # set for romanized input
        self._default_options: dict[str, Any] = {}
        self._view_factories: dict[Direction, Callable[[], Translator]] = {}  # memoized; empty for one direction

    @classmethod
    def load(
        cls, path: Path | str, device: str = "cpu", threads: int | None = None, seed: int | None = None
    ) -> "Translator":
        """Load a model.

        Args:
            path: A MODEL directory.
            device: "cpu" or "cuda".
            threads: Number of CPU threads. The default is one for each core.
            seed: Makes sampling reproducible for the same sequence of calls.
        """
        model_directory, runtime = Path(path), RuntimeConfig(device, threads, seed)
        manifest = ModelManifest.load_finished(model_directory)
        shared_pipeline = TextPipeline.load(model_directory)
        shared_engine = load_engine(model_directory, manifest, shared_pipeline, runtime)
        guided_model = None
        if manifest.engine == "ctranslate2" and shared_pipeline.kind == "native":
            guided_model = NumpyTransformer(model_directory / CTRANSLATE2_DIRECTORY / "model.bin")

        def build_view(direction: Direction) -> "Translator":
            pipeline, engine = shared_pipeline.between(*direction), shared_engine.select_direction(direction)
            lexicon = None
            if (lexicon_directory := get_lexicon_directory(model_directory, pipeline)).is_dir():
                lexicon = Lexicon.load(lexicon_directory)
                if guided_model:
                    engine = GuidedEngine(cast("NeuralEngine", engine), guided_model, manifest, lexicon)
                engine = LexiconAlignmentEngine(engine, lexicon)
            script = pipeline.target_script or detect_target_script(direction[1], pipeline.target_symbols)
            checks = load_checks(model_directory, manifest, pipeline, script, lexicon)
            return cls(engine, *direction, pipeline.source_profile, script, pipeline.placeholder_strategy, checks)

        return cls._from_views(shared_engine, shared_pipeline.directions, build_view)

    @classmethod
    def _from_views(
        cls, engine: Engine, directions: list[Direction], build_view: Callable[[Direction], "Translator"]
    ) -> "Translator":
        if len(directions) == 1:
            return build_view(directions[0])
        sides = zip(*directions, strict=True)
        source, target = (codes[0] if len(set(codes)) == 1 else MULTILINGUAL_CODE for codes in sides)
        translator = cls(engine, source, target)
        translator._view_factories = {direction: cache(partial(build_view, direction)) for direction in directions}
        return translator

    @property
    def directions(self) -> list[Direction]:
        """The supported (source, target) language pairs."""
        return list(self._view_factories) or [(self.source_language, self.target_language)]

    @property
    def target_script(self) -> str:
        """The ISO 15924 code of the output of the single direction."""
        view = self.between(None, None)
        return view._target_script or next(iter(find_language(view.target_language).scripts), "Latn")

    @property
    def lexicon(self) -> Lexicon | None:
        """The word lexicon of the single direction, in the languages' native scripts, if the model has one."""
        engine = self.between(None, None)._lexicon_engine
        return engine.lexicon if engine else None

    def between(self, source: str | None, target: str | None) -> "Translator":
        """Return a translator for one direction that shares the loaded model.

        Args:
            source: The source language; may be None if there is only one. With `hi-Latn`, it reads romanized Hindi.
            target: The target language; may be None if there is only one.
        """
        direction = choose_direction(self.directions, source, target)
        view = self._view_factories[direction]() if self._view_factories else self
        if target and view._target_script != "Latn":
            check_native_target(target)
        return view._romanized_view if source and find_input_tag(source).endswith(ROMANIZED_SUFFIX) else view

    def via(self, second: "Translator", pivot: str | None = None) -> "Translator":
        """Return a pivot translator, which passes this model's n-best list to `second` and multiplies their scores.

        Args:
            second: The model from the pivot language to the target.
            pivot: The pivot language, if the two models have several in common.
        """
        pivots_by_direction = find_pivot_languages(self.directions, second.directions, pivot)

        def build_view(direction: Direction) -> "Translator":
            if len(pivots := pivots_by_direction[direction]) > 1:
                raise UserError(f"The models have {format_language_names(pivots)} in common. Choose one with --pivot.")
            first, last = self.between(direction[0], pivots[0]), second.between(pivots[0], direction[1])
            profile = first._source_profile
            if not last._source_profile.has_final_punctuation:  # the second model would drop it
                profile = replace(profile, has_final_punctuation=False)
            strategies = first._placeholder_strategy, last._placeholder_strategy
            strategy = min(strategies, key=lambda strategy: len(strategy.surface_forms))
            unmasked_kinds = strategies[0].unmasked_kinds & strategies[1].unmasked_kinds
            strategy = replace(strategy, unmasked_kinds=unmasked_kinds, numeral_forms=())
            engine = PivotEngine(first.build_verifying_engine(), last.build_verifying_engine())
            view = Translator(engine, *direction, profile, last._target_script, strategy)
            view._first_view, view._transliterate = first._first_view, first._transliterate
            return view

        return self._from_views(PivotEngine(self.engine, second.engine), list(pivots_by_direction), build_view)

    def with_time_slicing(self, slicer: TimeSlicer) -> "Translator":
        """Return a translator for the single direction, with the same results, whose decoding `slicer` schedules."""
        translator = copy(self.between(None, None))
        translator.engine = translator.engine.with_time_slicing(slicer)
        return translator

    def with_defaults(self, **options: Any) -> "Translator":
        """Return a translator for the single direction whose calls have `options`, unless they override them."""
        translator = copy(self.between(None, None))
        vars(translator).pop("_romanized_view", None)  # it would lack the options
        translator._default_options = self._default_options | options
        return translator

    def translate(self, texts: Iterable[str], **options: Any) -> list[str]:
        """Return the best translation of each text, with the same lines and layout.

        Args:
            texts: Sentences or whole documents.
            **options: Fields of `TranslationOptions`.
        """
        return [translation.text for translation in self.translate_with_details(texts, **options | _TEXT_ONLY)]

    def translate_with_details(self, texts: Iterable[str], **options: Any) -> list[Translation]:
        """Return the best translation of each text, with its confidence, warnings and origin.

        Args:
            texts: Sentences or whole documents.
            **options: Fields of `TranslationOptions`.
        """
        windows = self._create_scheduler(options).translate_blocks([_check_texts(texts)])
        return [translations[0] for window in windows for translations in window]

    def alternatives(self, texts: Iterable[str], **options: Any) -> list[list[Translation]]:
        """Return up to `n_best` distinct scored translations of each text, best first, or `n_best` samples.

        Args:
            texts: Sentences or whole documents.
            **options: Fields of `TranslationOptions`.
        """
        windows = self._create_scheduler({"scores": True, **options}).translate_blocks([_check_texts(texts)])
        return [translations for window in windows for translations in window]

    def stream(self, blocks: Iterable[Sequence[str]], **options: Any) -> Iterator[list[list[Translation]]]:
        """Translate any number of texts in constant memory, yielding lists of their alternatives in order.

        Args:
            blocks: Lists of texts. All results of a block are yielded before the next is read. Larger is faster.
            **options: Fields of `TranslationOptions`.
        """
        return self._create_scheduler(options).translate_blocks(map(_check_texts, blocks), FIRST_WINDOW_CHARACTERS)

    def start(self, texts: Iterable[str], **options: Any) -> Callable[[], list[str]]:
        """Start translating asynchronously, and return a function that waits for the result of `translate`.

        Args:
            texts: Sentences or whole documents, which are all segmented at once.
            **options: Fields of `TranslationOptions`.
        """
        pending = self.start_with_warnings(texts, **options)
        return lambda: [text for text, _ in pending()]

    def start_with_warnings(
        self, texts: Iterable[str], **options: Any
    ) -> Callable[[], list[tuple[str, tuple[WarningCode, ...]]]]:
        """Like `start`, with each translation's warnings. Those that need a confidence are omitted.

        Args:
            texts: Sentences or whole documents, which are all segmented at once.
            **options: Fields of `TranslationOptions`.
        """
        pending = self._create_scheduler(options | _TEXT_ONLY).translate_window_async(_check_texts(texts))
        return lambda: [(translations[0].text, translations[0].warnings) for translations in pending()]

    def check_source_language(self, texts: Iterable[str], **options: Any) -> None:
        """Raise UserError, naming the language found, if nearly all of `texts` is not in the source language.

        Args:
            texts: Sentences or whole documents.
            **options: Fields of `TranslationOptions`, to select the direction.
        """
        view = self.between(options.get("source_language") or None, options.get("target_language") or None)
        if not view._transliterate:  # the detector cannot identify every romanized language
            direction = view.source_language, view.target_language
            check_source_language(_check_texts(texts), direction, view._first_view.checks.vocabulary)

    def build_verifying_engine(self) -> Engine:
        """Return `engine` with the checks, the repairs and the confidence of the single direction."""
        if self._is_pivot:  # it verifies each of its two steps
            return self.engine
        return VerifyingEngine(self.engine, self.checks, len(self._placeholder_strategy.surface_forms))

    @cached_property
    def checks(self) -> DirectionChecks:
        """The vocabulary, the negation rules and the calibration of the single direction."""
        return self._stored_checks or DirectionChecks(self.source_language, self.target_language, self._target_script)

    @cached_property
    def _script_patterns(self) -> SourceScriptPatterns:
        return SourceScriptPatterns(self.source_language, self._source_profile)

    @cached_property
    def _romanized_view(self) -> "Translator":
        if self._transliterate:
            return self
        view, first = copy(self), self._first_view
        transliterator = build_input_transliterator(
            (first.source_language, first.target_language), self._source_profile.characters, first.lexicon
        )
        view._transliterate = transliterator.transliterate if transliterator else None
        return view

    def _build_segmenter(self, orthography: TargetOrthography, options: TranslationOptions) -> Segmenter:
        options = replace(options, source_language=self.source_language, target_language=self.target_language)
        arguments = self._script_patterns, self._placeholder_strategy, orthography, options
        if not options.memory:
            return Segmenter(*arguments)
        memory = options.memory.get_index((self.source_language, self.target_language))
        return MemorySegmenter(
            *arguments, memory, self._lexicon_engine.reweight_attention if self._lexicon_engine else None
        )

    def _create_scheduler(self, option_fields: dict[str, Any]) -> TranslationScheduler:
        options = TranslationOptions(**self._default_options | option_fields)
        view = self.between(options.source_language or None, options.target_language or None)
        orthography = TargetOrthography.from_language(view.target_language, view._target_script, options.native_digits)
        segmenter = view._build_segmenter(orthography, options)
        engine, foreign_text = view.build_verifying_engine(), view._script_patterns.foreign_text
        repairer = SegmentRepairer(view.checks, orthography, len(view._placeholder_strategy.surface_forms))
        return TranslationScheduler(
            engine, segmenter, orthography, options, foreign_text, repairer, view._transliterate
        )


type TranslatorOrPath = Translator | Path | str


def load_translator(model: TranslatorOrPath, device: str = "cpu", threads: int | None = None) -> Translator:
    """Return `model` if it is a Translator, or else load it with `Translator.load(model, device, threads)`."""
    return model if isinstance(model, Translator) else Translator.load(model, device, threads)


def _check_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise UserError("`texts` must be a list of texts, but is one string. Call translate([text]).")
    return list(texts)
