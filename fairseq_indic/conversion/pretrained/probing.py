"""Measuring what an imported model can carry: the characters that it reads, and the placeholders that it copies."""

import json
import logging
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path

import regex

from fairseq_indic.formats.model_directory import ModelManifest
from fairseq_indic.languages import Direction
from fairseq_indic.pipeline.pretrained import ASCII_PUNCTUATION, DirectionSettings, PretrainedPipeline
from fairseq_indic.pipeline.vocabulary import PLACEHOLDER_TOKENS
from fairseq_indic.text.scripts import SCRIPTS
from fairseq_indic.translation.engines.base import has_all_placeholders
from fairseq_indic.translation.settings import GenerationOptions, RuntimeConfig
from fairseq_indic.translation.translator import load_engine

logger = logging.getLogger(__name__)

# In order of preference. Each has a digit, so that the same text in a source sentence is itself masked.
PLACEHOLDER_TEMPLATES = ("X{}", "#{}", "[{}]", "<ID{}>")


@cache
def _list_letters(script: str) -> list[str]:
    return regex.findall(rf"(?V1)[\p{{Script={script}}}&&[\p{{L}}\p{{M}}]]", "".join(map(chr, range(0xD800))))


def probe_characters(pipeline: PretrainedPipeline, direction: Direction) -> DirectionSettings:
    """Return the settings of `direction` with the characters that the source vocabulary does and does not encode."""
    settings = pipeline.direction_settings[direction]
    scripts = [script for script in SCRIPTS if script in ("Latn", settings.scripts[0])]
    characters = [
        *"&\u200c\u200d",
        *ASCII_PUNCTUATION,
        *(letter for script in scripts for letter in _list_letters(script)),
    ]
    rows = pipeline.select_directions([direction]).encode_source(characters)
    unknown = {character for character, ids in zip(characters, rows, strict=True) if pipeline.special_ids.unk in ids}
    return replace(
        settings,
        source_characters="".join(character for character in characters if character not in unknown),
        unknown_characters="".join(sorted(unknown)),
    )


def choose_placeholder_templates(model_directory: Path, manifest: ModelManifest, pipeline: PretrainedPipeline) -> None:
    """Set each direction's placeholder templates in `pipeline` to those that most often survive translation.

    Numbers keep their numeral template only if it survives as often as the best of the others. A source language
    without probe sentences keeps the family's defaults.

    Args:
        model_directory: A MODEL whose engine files are complete.
        manifest: Its manifest.
        pipeline: Its pipeline, which is modified.
    """
    probes = json.loads((files(__package__) / "resources" / "probe_sentences.json").read_bytes())
    engine = load_engine(model_directory, manifest, pipeline, RuntimeConfig())

    def count_intact_sentences(direction: Direction, sentences: list[str], template: str) -> int:
        settings = pipeline.direction_settings[direction]
        pipeline.update_direction(direction, replace(settings, placeholder_template=template, numeral_template=""))
        results = engine.select_direction(direction).translate_async(sentences, GenerationOptions(beam=1))()
        return sum(map(has_all_placeholders, sentences, (nbest[0].text for nbest in results)))

    for direction, settings in pipeline.direction_settings.items():
        if not (sentences := [sentence.format(*PLACEHOLDER_TOKENS) for sentence in probes.get(direction[0], ())]):
            continue
        numeral_count = count_intact_sentences(direction, sentences, settings.numeral_template)
        intact_counts = {}
        for template in dict.fromkeys([settings.placeholder_template, *PLACEHOLDER_TEMPLATES]):
            intact_counts[template] = count_intact_sentences(direction, sentences, template)
            if intact_counts[template] == len(sentences):
                break
        intact_counts[settings.numeral_template] = numeral_count
        template = max(intact_counts, key=intact_counts.__getitem__)
        numeral_template = settings.numeral_template if numeral_count == intact_counts[template] else ""
        numeral_template = "" if template == numeral_template else numeral_template
        pipeline.update_direction(
            direction, replace(settings, placeholder_template=template, numeral_template=numeral_template)
        )
        logger.info(
            "%s to %s: protected spans are written %s, which survived in %d of %d test sentences.",
            *direction, template.format(1), intact_counts[template], len(sentences),
        )  # fmt: skip
