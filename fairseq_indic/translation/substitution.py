"""Adapting a stored translation to a source that differs only in its numbers or placeholders."""

import re
from collections import Counter
from typing import NamedTuple
from unicodedata import decimal

from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.spans import find_spans

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_DIGIT = re.compile(r"\d")
_FOLLOWING_WORD = re.compile(r" [a-z]")
# From a digit, or a character of a variable, tag or address, to the end of its word. Digits are listed by script,
# because a plain character set is searched several times faster than \d.
_DIGITS = "".join(
    f"{chr(zero)}-{chr(zero + 9)}" for zero in (0x30, 0x660, 0x6F0, *range(0x966, 0xD70, 0x80), 0x1C50, 0xABF0)
)
_SLOT_WORD_END = re.compile(rf"[{_DIGITS}{{}}%$@#<>/_`]\S*")
_SLOT_WORD_START = re.compile(r"\0\S*")  # in reversed text


class _Slot(NamedTuple):
    start: int
    end: int
    kind: str  # "value", or the start and end of a tag: "<>", "</>" or "<.../>". Only equal kinds are interchangeable.
    text: str
    is_number: bool = False

    @property
    def identity(self) -> str:
        """Equal for spellings of one number in any script, with or without group separators."""
        return _convert_digits(self.text, "0").replace(",", "") if self.is_number else self.text


def compute_template_keys(texts: list[str]) -> list[str]:
    """Return a key for each normalized text that ignores words with a slot. `adapt_translation` has the exact test."""
    reversed_text = _SLOT_WORD_END.sub("\0", "\n".join(texts))[::-1]
    return _SLOT_WORD_START.sub("\0", reversed_text).split("\n")[::-1]


def adapt_translation(source: str, stored_source: str, stored_target: str, into_english: bool) -> str | None:
    """Return `stored_target` with the values of `source`, or None unless each replacement is certain.

    Args:
        source: The normalized text to translate.
        stored_source: A stored source text.
        stored_target: Its translation.
        into_english: Whether the word after a number must agree with it, though the source's need not.
    """
    stored_source = normalize(stored_source)
    old_slots, new_slots, target_slots = map(_find_slots, (stored_source, source, stored_target))
    if _build_template(stored_source, old_slots) != _build_template(source, new_slots):
        return None
    replacements: dict[str, _Slot] = {}
    for old, new in zip(old_slots, new_slots, strict=True):
        if replacements.setdefault(old.identity, new).identity != new.identity:
            return None  # the translation does not show which of two equal values is which
    replacements = {identity: new for identity, new in replacements.items() if identity != new.identity}
    source_counts, target_counts = (Counter(slot.identity for slot in slots) for slots in (old_slots, target_slots))
    if any(source_counts[identity] != target_counts[identity] for identity in replacements):
        return None  # the value was converted or written as a word
    parts, position = [], 0
    for slot in target_slots:
        if replacement := replacements.get(slot.identity):
            changes_agreement = "1" in (slot.identity, replacement.identity)
            if into_english and changes_agreement and _FOLLOWING_WORD.match(stored_target, slot.end):
                return None
            text = replacement.text
            if replacement.is_number:
                text = _convert_digits(text, slot.text[0] if slot.is_number else "0")
            parts += [stored_target[position : slot.start], text]
            position = slot.end
    return "".join([*parts, stored_target[position:]])


def _find_slots(text: str) -> list[_Slot]:
    """Only the digits of an amount are a slot, because a translation may write its unit as a word."""
    slots = []
    for span in find_spans(text):
        if span.kind in ("number", "code"):
            matches = _NUMBER.finditer(text, span.start, span.end)
            slots += [_Slot(*match.span(), "value", match[0], is_number=True) for match in matches]
        elif span.kind in ("variable", "address"):
            slots.append(_Slot(span.start, span.end, "value", span.text))
        elif span.kind == "tag" and span.text[0] == "<":
            kind = "</>" if span.text[1] == "/" else "<.../>" if span.text[-2] == "/" else "<>"
            slots.append(_Slot(span.start, span.end, kind, span.text))
    return slots


def _build_template(text: str, slots: list[_Slot]) -> list[str]:
    """Return the texts between `slots`, alternating with the slots' kinds."""
    template, position = [], 0
    for slot in slots:
        template += [text[position : slot.start], slot.kind]
        position = slot.end
    return [*template, text[position:]]


def _convert_digits(text: str, sample_digit: str) -> str:
    """Write the digits of `text` in the script of `sample_digit`."""
    zero = ord(sample_digit) - decimal(sample_digit)
    return _DIGIT.sub(lambda match: chr(zero + decimal(match[0])), text)
