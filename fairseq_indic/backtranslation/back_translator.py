"""Translating a chunk of monolingual lines, filtering the translations, and adding noise to them."""

__lazy_modules__ = ["fairseq_indic.evaluation.scores"]

import hashlib
from collections.abc import Callable, Collection

import numpy as np

from fairseq_indic.backtranslation.monolingual import Chunk
from fairseq_indic.backtranslation.settings import BacktranslationSettings
from fairseq_indic.corpus import filters
from fairseq_indic.corpus.features import compute_sentence_features, truncate_long_lines
from fairseq_indic.corpus.filters import FilterReason
from fairseq_indic.evaluation.scores import Scorer
from fairseq_indic.languages import find_language
from fairseq_indic.text.normalization import normalize_lines
from fairseq_indic.translation.result import WarningCode
from fairseq_indic.translation.translator import Translator
from fairseq_indic.translation.verification.checks import is_repetitive

BLANK_TOKEN = "_"
_DELETION_RATE, _BLANK_RATE = 0.1, 0.1
_MAX_SHUFFLE_DISTANCE = 3
_MAX_SAMPLING_RETRIES = 3


class BackTranslator:
    """Produces the synthetic source sentences. A chunk's result depends only on that chunk.

    With an imported model or on a GPU, a sentence's result may depend on its batch.

    Args:
        reverse: Translates from the language of the monolingual text.
        forward: Translates back for the round-trip filter. None disables that filter.
        settings: The decoding method and the filters.
        rejected_warnings: A line is removed if its translation has one of these.
    """

    def __init__(
        self,
        reverse: Translator,
        forward: Translator | None,
        settings: BacktranslationSettings,
        rejected_warnings: Collection[WarningCode] = (),
    ) -> None:
        self._rejected_warnings = frozenset(rejected_warnings)
        self._reverse, self._forward, self._settings = reverse, forward, settings
        self._languages = find_language(reverse.source_language), find_language(reverse.target_language)

    def translate_async(self, chunk: Chunk) -> Callable[[], list[str]]:
        """Submit the kept lines of `chunk` to the engine.

        Returns:
            A function that waits, updates `chunk.reasons`, and returns each line's translation ("" if skipped).
        """
        kept_indices = np.flatnonzero(chunk.reasons == FilterReason.NONE)
        lines = [chunk.lines[index] for index in kept_indices.tolist()]
        wait_for_engine = self._reverse.start_with_warnings(lines, **self._settings.to_generation_options())

        def get_translations() -> list[str]:
            translations = np.full(len(chunk.lines), "", object)
            if lines:
                texts, warnings = zip(*wait_for_engine(), strict=True)
                translations[kept_indices], reasons = self._postprocess(lines, normalize_lines(list(texts)))
                passes_checks = np.fromiter(map(self._rejected_warnings.isdisjoint, warnings), bool)
                reasons[~passes_checks & (reasons == FilterReason.NONE)] = FilterReason.FAILED_CHECK
                chunk.reasons[kept_indices] = reasons
            return translations.tolist()

        return get_translations

    def _postprocess(self, lines: list[str], translations: list[str]) -> tuple[list[str], np.ndarray]:
        """Return the final translations and their filter reasons."""
        settings = self._settings
        reasons = self._compute_filter_reasons(lines, translations)
        if settings.method == "sampling":
            # A filtered sample must not remove its line: sample again, and finally fall back to beam search.
            for options in [settings.to_generation_options()] * _MAX_SAMPLING_RETRIES + [{}]:
                if len(failed_indices := np.flatnonzero(reasons)):
                    retries = self._reverse.translate([lines[index] for index in failed_indices], **options)
                    for index, translation in zip(failed_indices.tolist(), normalize_lines(retries), strict=True):
                        translations[index] = translation
                    reasons[failed_indices] = self._compute_filter_reasons(lines, translations)[failed_indices]
        if self._forward and len(kept_indices := np.flatnonzero(reasons == FilterReason.NONE)):
            round_trips = self._forward.translate([translations[index] for index in kept_indices])
            scorer = Scorer([[lines[index] for index in kept_indices]], self._languages[0].code)
            scores = scorer.score(round_trips, ["chrf++"])["chrf++"].by_sentence()
            reasons[kept_indices[scores < settings.min_round_trip]] = FilterReason.ROUND_TRIP
        if settings.method == "noised-beam":
            seed = 1 if settings.seed is None else settings.seed
            for index in np.flatnonzero(reasons == FilterReason.NONE).tolist():
                translations[index] = add_noise(translations[index], lines[index], seed)
        return translations, reasons

    def _compute_filter_reasons(self, lines: list[str], translations: list[str]) -> np.ndarray:
        limits = self._settings.to_clean_settings()
        is_truncated = truncate_long_lines([translations])
        inputs, outputs = map(compute_sentence_features, (lines, translations), self._languages)
        is_empty = filters.is_empty(outputs)
        masks = {
            FilterReason.EMPTY_OUTPUT: is_empty,
            FilterReason.OVERLONG_OUTPUT: is_truncated | filters.is_overlong(outputs, limits),
            FilterReason.UNTRANSLATED: filters.is_untranslated(outputs, inputs),
            FilterReason.WRONG_SCRIPT_OUTPUT: outputs["wrong_script"],
            FilterReason.LENGTH_RATIO: filters.exceeds_length_ratio(outputs, inputs, ~is_empty, limits.max_ratio),
            FilterReason.REPETITION: np.fromiter(map(is_repetitive, translations, lines), bool),
        }
        return filters.select_filter_reasons(masks, self._settings.keep)


def add_noise(translation: str, source: str, seed: int) -> str:
    """Delete, blank and locally shuffle the words of `translation`, as in Edunov et al. (2018).

    The random numbers are a hash of `seed` and `source`, so they are identical in every run, shard and release.
    """
    words = translation.split()
    random_bytes = hashlib.shake_128(f"{seed} {source}".encode()).digest(4 * len(words))
    samples, shifts = (np.frombuffer(random_bytes, "<u2").reshape(2, -1) / 0x10000).tolist()
    shuffled_words = sorted(
        (position + (_MAX_SHUFFLE_DISTANCE + 1) * shift, BLANK_TOKEN if sample < _DELETION_RATE + _BLANK_RATE else word)
        for position, (word, sample, shift) in enumerate(zip(words, samples, shifts, strict=True))
        if sample >= _DELETION_RATE
    )
    text = " ".join([word for _, word in shuffled_words])
    return text if any(map(str.isalnum, text)) else translation
