"""The checks of one translation against its source, and the linguistic resources of a direction that they need."""

__lazy_modules__ = ["fairseq_indic.lexical.lexicon"]

from itertools import pairwise
from pathlib import Path

from fairseq_indic.formats.model_directory import ModelManifest
from fairseq_indic.languages import find_language
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.text.negation import get_negation_detector
from fairseq_indic.text.scripts import find_dominant_script
from fairseq_indic.text.word_cache import WordCache
from fairseq_indic.translation.verification.confidence import (
    CALIBRATION_FORMAT,
    NEURAL_CALIBRATION,
    PRETRAINED_CALIBRATION,
    STATISTICAL_CALIBRATION,
    Calibration,
)
from fairseq_indic.translation.verification.name_matching import has_unmatched_name
from fairseq_indic.translation.verification.names import NameHandler
from fairseq_indic.translation.verification.negation_repair import NegationChecker
from fairseq_indic.translation.verification.omissions import OmissionChecker
from fairseq_indic.translation.verification.vocabulary import LexiconVocabulary
from fairseq_indic.translation.verification.word_editing import WordPlacer

_MAX_EXCESS_REPETITION = 0.25  # a translation's fraction of repeated bigrams, minus its source's
_MIN_COPIED_WORDS = 2  # one word may be a name or an identifier

_find_script = WordCache(find_dominant_script).__getitem__


class DirectionChecks:
    """Everything that verification knows about one direction of a model. Thread-safe.

    Args:
        source_language: The source language code.
        target_language: The target language code.
        target_script: The ISO 15924 code of the output. The default is the language's primary script.
        lexicon: The lexicon of the model's whole training text. Without it, no word is known to be unseen.
        calibration: Converts the features of a translation to its confidence.
        is_pretrained: A published model paraphrases a negation, as in "unhurt", more often than it loses one. Inserting
            one would then reverse the meaning, so it is only reranked and flagged.
        is_word_based: A word-based model cannot paraphrase, so a negation that it invents is deleted.
    """

    def __init__(
        self,
        source_language: str,
        target_language: str,
        target_script: str | None = None,
        lexicon: Lexicon | None = None,
        calibration: Calibration = PRETRAINED_CALIBRATION,
        is_pretrained: bool = False,
        is_word_based: bool = False,
    ) -> None:
        self.is_word_based = is_word_based
        self.source_language, self.target_language, self.calibration = source_language, target_language, calibration
        script = target_script or next(iter(find_language(target_language).scripts), "Latn")
        self.vocabulary = LexiconVocabulary(lexicon, source_language) if lexicon else None
        self.names = self.omissions = self.negation = None
        if vocabulary := self.vocabulary:
            placer = WordPlacer(vocabulary, source_language, target_language)
            self.names = NameHandler(vocabulary, placer, source_language, target_language, script)
            self.omissions = OmissionChecker(vocabulary, self.names, placer, source_language, target_language)
        has_rules = script in find_language(target_language).scripts[:1]  # they are written in the primary script
        self.can_insert_negation = has_rules and not is_pretrained
        source, target = map(get_negation_detector, (source_language, target_language))
        if source and target:
            self.negation = NegationChecker(
                source, target, source_language, target_language, vocabulary, self.can_insert_negation, is_word_based
            )
        source_scripts = set(find_language(source_language).scripts) - {script}
        self._has_source_script = WordCache(lambda word: _find_script(word[:3]) in source_scripts)
        target_scripts = {script} - set(find_language(source_language).scripts)
        self._has_target_script = WordCache(lambda word: _find_script(word[:3]) in target_scripts)

    def has_wrong_name(self, words: list[str], target_words: list[str]) -> bool:
        """Return whether `target_words` invent a name or, without a lexicon to restore it by, lack one of `words`."""
        if self.names:
            return self.names.has_invented_name(words, target_words)
        if self.source_language == "en":
            return has_unmatched_name(words, target_words)
        return self.target_language == "en" and has_unmatched_name(target_words, words)

    def is_untranslated(self, words: list[str], target_words: list[str]) -> bool:
        """Return whether `target_words` are a copy of the source `words`, or mostly in the source's script."""
        if self._has_target_script[words[0]] and all(map(self._has_target_script.__getitem__, words)):
            return True  # the input is in the wrong direction
        copied_count = sum(map(self._has_source_script.__getitem__, target_words))
        if 2 * copied_count > len(target_words) and (copied_count >= _MIN_COPIED_WORDS or len(words) == 1):
            return True
        return (
            len(words) == len(target_words) >= _MIN_COPIED_WORDS
            and words[0].casefold() == target_words[0].casefold()
            and " ".join(words).casefold() == " ".join(target_words).casefold()
        )


def load_checks(
    model_directory: Path,
    manifest: ModelManifest,
    pipeline: TextPipeline,
    target_script: str | None,
    lexicon: Lexicon | None,
) -> DirectionChecks:
    """Return the checks for the selected direction of `pipeline`, with the model's calibration or a default one."""
    direction = pipeline.source_language, pipeline.target_language
    is_calibrated = (model_directory / CALIBRATION_FORMAT.manifest_name).exists()
    # The lexicon covers only the fine-tuning corpus in a pretrained model, and in one that predates calibration.
    if pipeline.kind != "native" or (not is_calibrated and manifest.training.get("request", {}).get("init")):
        lexicon = None
    default = STATISTICAL_CALIBRATION if manifest.engine == "statistical" else NEURAL_CALIBRATION
    calibration = Calibration.load(model_directory, direction) or (default if lexicon else PRETRAINED_CALIBRATION)
    return DirectionChecks(
        *direction, target_script, lexicon, calibration, pipeline.kind != "native", manifest.engine == "statistical"
    )


def is_repetitive(translation: str, source: str) -> bool:
    """Detect inexact repetition in `translation` that `source` lacks. The neural engines remove exact repeats."""
    words = translation.split()
    if len(set(words)) + 3 > len(words):
        return False
    return _compute_repetition_rate(words) > _compute_repetition_rate(source.split()) + _MAX_EXCESS_REPETITION


def _compute_repetition_rate(words: list[str]) -> float:
    """Return the fraction of bigrams that repeat an earlier one."""
    return 1 - len(set(pairwise(words))) / (len(words) - 1) if len(words) > 1 else 0
