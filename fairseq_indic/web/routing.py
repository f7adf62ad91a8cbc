"""Routing between language pairs: which loaded model, or pair of models, serves each."""

import logging
from collections.abc import Sequence

from fairseq_indic.detection.detector import detectable_languages
from fairseq_indic.errors import UserError
from fairseq_indic.languages import ROMANIZED_SUFFIX, Direction, filter_directions, find_language
from fairseq_indic.translation.glossary import Glossary
from fairseq_indic.translation.memory import TranslationMemory
from fairseq_indic.translation.translator import Translator

logger = logging.getLogger(__name__)


class DirectionRouter:
    """Selects the Translator for a language pair: the first of `models` that has it, or two of them via a pivot.

    Each Translator applies the entries of `glossary` and `memory` for its direction.
    """

    def __init__(
        self, models: Sequence[Translator], glossary: Glossary | None = None, memory: TranslationMemory | None = None
    ) -> None:
        self.models = models
        self._options = {"glossary": glossary, "memory": memory}
        self._translators: dict[Direction, Translator] = {}
        for number, model in enumerate(models, 1):
            new_directions = [direction for direction in model.directions if direction not in self._translators]
            if not new_directions:
                logger.warning("Model %d is not used: earlier models cover all of its directions.", number)
            for direction in new_directions:
                self._translators[direction] = model.between(*direction).with_defaults(**self._options)
        direct = list(self._translators)
        self.pivots: dict[Direction, str | None] = dict.fromkeys(direct)  # None for a direct model
        # English is the preferred pivot, because models are best at it.
        for source, pivot in sorted(direct, key=lambda direction: direction[1] != "en"):
            for _, target in filter_directions(direct, source=pivot):
                if target != source:
                    self.pivots.setdefault((source, target), pivot)
        self.languages = tuple(dict.fromkeys(language for direction in direct for language in direction))
        for resource in (glossary, memory):
            if resource:
                resource.load_directions(self.pivots)
        romanized_tags = (language + ROMANIZED_SUFFIX for language in self.languages)
        self.input_tags = (*self.languages, *filter(detectable_languages().__contains__, romanized_tags))

    def get_targets(self, source: str) -> list[str]:
        """Return the sorted codes of the languages that `source` can be translated into."""
        return sorted(target for _, target in filter_directions(self.pivots, source=source))

    def get_sources(self, target: str) -> list[str]:
        """Return the codes of the languages that can be translated into `target`, in the order of the models."""
        return [source for source, _ in filter_directions(self.pivots, target=target)]

    def can_convert(self, source: str, target: str) -> bool:
        """Return whether text in `source`, which may be romanized, can be translated or transliterated, or is kept."""
        language = source.removesuffix(ROMANIZED_SUFFIX)
        return (language, target) in self.pivots or (language == target and target in self.languages)

    def get_translator(self, source: str, target: str) -> Translator:
        """Return the Translator for two language codes, or raise UserError. `source` may be romanized: `hi-Latn`."""
        if source.endswith(ROMANIZED_SUFFIX):
            return self.get_translator(source.removesuffix(ROMANIZED_SUFFIX), target).between(source, None)
        if (source, target) not in self._translators:
            if not (pivot := self.pivots.get((source, target))):
                raise build_direction_error(source, target)
            translator = self._translators[source, pivot].via(self._translators[pivot, target])
            self._translators[source, target] = translator.with_defaults(**self._options)
        return self._translators[source, target]


def build_direction_error(source: str | None, target: str) -> UserError:
    """Return the error for a language pair that is not served. None stands for any source language."""
    origin = f" from {find_language(source).name}" if source else ""
    return UserError(f"This server has no model{origin} into {find_language(target).name}. Choose other languages.")
