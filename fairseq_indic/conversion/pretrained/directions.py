"""Matching the requested languages to a published model's language tags, prompts and scripts."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from fairseq_indic.conversion.pretrained.families import PublishedModel
from fairseq_indic.errors import UserError
from fairseq_indic.languages import LANGUAGES, Direction, find_language, format_language_names
from fairseq_indic.pipeline.pretrained import CONTROL_TOKEN, DirectionSettings
from fairseq_indic.pipeline.vocabulary import BYTE_TOKENS, format_language_tag
from fairseq_indic.text.scripts import SCRIPTS, get_script

NUMERAL_TEMPLATE = "1{}7"  # neither a year nor a round number, and too short for digit grouping

_FLORES_TAG = r"(?P<code>[a-z]{3})_(?P<script>[A-Z][a-z]{3})"
_TAG_PATTERNS = {
    "indictrans2": _FLORES_TAG,
    "nllb": _FLORES_TAG,
    "m2m100": r"__(?P<code>[a-z]{2,3})(?P<script>)__",
    "marian": r">>(?P<code>[a-z]{2,3})(?:_(?P<script>[A-Z][a-z]{3}))?<<",
    "t5": r"<2(?P<code>[a-z]{2,3})(?:_(?P<script>[A-Z][a-z]{3}))?>",  # MADLAD-400
}
_SCRIPT_SUBTAG = re.compile(r"[-_]([A-Za-z]{4})(?![A-Za-z])")
_LANGUAGE_GROUPS = ("mul", "inc", "iir", "ine", "dra", "sit", "aav", "src", "tgt")  # not single languages
_MIN_SCRIPT_TOKENS = 10  # for a vocabulary to count as covering a script


@dataclass
class DirectionResolver:
    """Builds the `DirectionSettings` of one import.

    Attributes:
        model: The published model.
        language_names: The languages as the user wrote them, possibly with a script, as in `ks-Deva`.
        related: For a language that the model lacks, the one whose tag it starts from.
        source_prefix: The user's prompt, or None for the family's own.
        new_tags: Filled with the tags that are added for `related`, and the published tags that they copy.
    """

    model: PublishedModel
    language_names: Iterable[str]
    related: Mapping[str, str]
    source_prefix: str | None
    new_tags: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        subtags = ((find_language(name).code, _SCRIPT_SUBTAG.search(name)) for name in self.language_names)
        self._requested_scripts = {code: match[1].title() for code, match in subtags if match}
        self._tags: dict[str, dict[str | None, str]] = {}  # by language, then by script
        pattern = re.compile(_TAG_PATTERNS.get(self.model.family, "(?!)"))
        for match in filter(None, map(pattern.fullmatch, self.model.vocabularies[0])):
            if code := _parse_language_code(match["code"]):
                self._tags.setdefault(code, {})[match["script"] or None] = match[0]
        if self.related and not self._tags:
            raise UserError("--related copies a language tag, but this model has none. Omit it.")
        self._script_counts = [
            Counter(get_script(token[-1]) for token in vocabulary if token and not CONTROL_TOKEN.fullmatch(token))
            for vocabulary in self.model.vocabularies
        ]

    def resolve_direction(self, direction: Direction) -> DirectionSettings:
        """Return the settings for `direction`, or raise UserError if the model cannot translate it."""
        family, (source, target) = self.model.family, direction
        source_prefix: list[str] = []
        target_prefix: list[str] = []
        scripts = [
            self._requested_scripts.get(code) or next(iter(find_language(code).scripts), None) for code in direction
        ]
        if family in ("indictrans2", "nllb", "m2m100"):
            if self.source_prefix is not None:
                raise UserError("This model selects languages by its own tags. Omit --source-prefix.")
            (source_tag, scripts[0]), (target_tag, scripts[1]) = self._find_tag(source), self._find_tag(target)
            source_prefix = [source_tag]
            (source_prefix if family == "indictrans2" else target_prefix).append(target_tag)
        elif self.source_prefix is not None:
            source_prefix = self._split_prompt(self.source_prefix.replace("{target}", target))
        elif self._tags:
            tag, scripts[1] = self._find_tag(target)
            source_prefix = [tag]
            if family == "t5":  # its tokenizer precedes the tag with a word-start piece
                source_prefix = [*self._split_prompt(self.new_tags.get(tag, tag))[:-1], tag]
        elif family == "t5":
            source_prefix = self._split_prompt(self._find_task_prompt(direction))
        for side, code in enumerate(direction):
            self._check_language(side, code, scripts[side])
        template = "<ID{}>" if family == "indictrans2" else DirectionSettings.placeholder_template
        return DirectionSettings(source_prefix, target_prefix, scripts, template, NUMERAL_TEMPLATE)

    def get_model_script(self, script: str | None) -> str | None:
        """Return the script in which the vocabulary represents text in `script`."""
        if self.model.family != "indictrans2":
            return script
        from fairseq_indic.pipeline.indictrans import UNCONVERTED_SCRIPTS  # needs the extra

        return script if script in UNCONVERTED_SCRIPTS else "Deva"

    def _find_tag(self, code: str) -> tuple[str, str | None]:
        """Return the tag of the language `code` and its script."""
        requested_script, language = self._requested_scripts.get(code), find_language(code)
        if code in self.related:
            tag, related_script = self._find_tag(self.related[code])
            self.new_tags[new_tag := format_language_tag(code)] = tag
            return new_tag, requested_script or next(iter(language.scripts), related_script)
        tags = self._tags.get(code, {})
        primary_script = next(iter(language.scripts), None)
        if None in tags:
            tags = {primary_script: tags[None]} | tags
        for script in [requested_script] if requested_script else [*language.scripts, *tags]:
            if script in tags:
                return tags[script], script
        if tags:
            raise UserError(f"This model has {language.name} only as {', '.join(tags.values())}. Omit the script.")
        if not self._tags:
            raise UserError("The model's tokenizer has no language tags. Import it with its own tokenizer files.")
        supported_codes = ", ".join(sorted(self._tags.keys() & LANGUAGES.keys() or self._tags))
        raise UserError(
            f"This model has no tag for {language.name}; its languages include {supported_codes}. To fine-tune it on "
            f"{language.name}, name a similar language, as in --related {code}=hi."
        )

    def _find_task_prompt(self, direction: Direction) -> str:
        tasks = self.model.config.get("task_specific_params") or {}
        if prompt := tasks.get("translation_{}_to_{}".format(*direction), {}).get("prefix"):
            return str(prompt)
        pairs = [name.removeprefix("translation_").replace("_", " ") for name in tasks if "translation_" in name]
        source_name, target_name = (find_language(code).name for code in direction)
        raise UserError(
            f"This model has no prompt for {source_name} to {target_name}"
            + (f", only for {', '.join(pairs)}" if pairs else "")
            + f". If it was trained on that direction, give its prompt, as in --source-prefix 'translate {source_name} "
            f"to {target_name}: ', or --source-prefix '' for none."
        )

    def _split_prompt(self, prompt: str) -> list[str]:
        vocabulary, tokenizer = self.model.vocabularies[0], self.model.tokenizers[0]
        if self.model.family != "t5" and all(
            word in vocabulary and CONTROL_TOKEN.match(word) for word in prompt.split()
        ):
            return prompt.split()
        [tokens] = tokenizer.split_sentences([prompt if tokenizer.library == "bytes" else prompt.strip()])
        if unknown_tokens := [token for token in tokens if token not in vocabulary]:
            raise UserError(f"The model's vocabulary lacks {unknown_tokens[0]!r} of {prompt!r}. Check --source-prefix.")
        return tokens

    def _check_language(self, side: int, code: str, script: str | None) -> None:
        """A model would translate from or into a language that it lacks without any error."""
        counts, preposition = self._script_counts[side], ("from", "into")[side]
        declared_code = _parse_language_code(self.model.config.get(("source_lang", "target_lang")[side]))
        is_supported = True
        if self.model.family in ("marian", "fairseq") and declared_code and not (side and self._tags):
            is_supported = declared_code == code
        if self.model.family == "indictrans2" and (script != "Latn" or code == "en"):
            is_supported = (code == "en") == (2 * counts["Latn"] > counts.total() - counts[None])
        if script in SCRIPTS and BYTE_TOKENS[-1] not in self.model.vocabularies[side]:
            is_supported &= counts[self.get_model_script(script)] >= _MIN_SCRIPT_TOKENS
        if not is_supported:
            raise UserError(
                f"This model does not translate {preposition} {format_language_names([code])}. "
                "Check -s and -t, or import the model for that direction."
            )


def _parse_language_code(name: object) -> str | None:
    """Return None unless `name` denotes a single language."""
    if not isinstance(name, str) or name.lower() in _LANGUAGE_GROUPS:
        return None
    try:
        return find_language(name).code
    except UserError:
        return None
