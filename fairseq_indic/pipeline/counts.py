"""Corpus statistics from which a pipeline is learned, and their weighting across languages."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import add

import numpy as np

from fairseq_indic.languages import Direction, find_language
from fairseq_indic.pipeline.settings import compute_default_vocab_size
from fairseq_indic.pipeline.text_pipeline import SourceTextProfile
from fairseq_indic.pipeline.word_index import IndexedWords
from fairseq_indic.text.scripts import OTHER_SCRIPT, get_script, get_transliterator
from fairseq_indic.text.sentences import CLOSING_PUNCTUATION, TERMINATORS

MAX_WORD_TYPES = 1_000_000
SAMPLE_SIZE = 10_000
# A language's total weight is proportional to its size to the power 0.3, as in XLM-R (Conneau et al., 2020).
_UPSAMPLING_EXPONENT = 0.7
_MAX_VOCAB_SIZE = 64_000


class TextCounts:
    """Statistics of one side of a corpus, collected in one pass and in bounded memory."""

    def __init__(self) -> None:
        self.word_counts: Counter[str] = Counter()  # exact up to MAX_WORD_TYPES; then the rarest are pruned
        self.sentence_count = 0
        self.running_word_count = 0
        self.sample: list[str] = []  # a uniform reservoir sample of the sentences
        self._rng = random.Random(0)

    @classmethod
    def from_parts(cls, parts: Sequence["TextCounts"]) -> "TextCounts":
        """Merge the counts of several texts. Do not add sentences to the result."""
        if len(parts) == 1:
            return parts[0]
        merged = cls()
        merged.sentence_count = sum(part.sentence_count for part in parts)
        for part in parts:
            merged.word_counts.update(part.word_counts)
            merged.running_word_count += part.running_word_count
            merged.sample += part.sample[: 1 + SAMPLE_SIZE * part.sentence_count // max(1, merged.sentence_count)]
        return merged

    def add_sentences(self, sentences: Sequence[str]) -> None:
        """Count a block of normalized training `sentences`."""
        words = IndexedWords.from_sentences(sentences)
        self.running_word_count += len(words.type_indices) - len(sentences)
        types, counts = words.types[1:], np.bincount(words.type_indices)[1:].tolist()
        totals = map(add, map(self.word_counts.get, types, repeat(0)), counts)
        dict.update(self.word_counts, zip(types, totals, strict=True))
        if len(self.word_counts) > MAX_WORD_TYPES:
            self.word_counts = Counter(dict(self.word_counts.most_common(MAX_WORD_TYPES // 2)))
        for sentence in sentences:
            self.sentence_count += 1
            if len(self.sample) < SAMPLE_SIZE:
                self.sample.append(sentence)
            elif (index := int(self._rng.random() * self.sentence_count)) < SAMPLE_SIZE:
                self.sample[index] = sentence

    def build_profile(self) -> SourceTextProfile:
        """Build the text's profile. The thresholds ignore rare capitals, and the period of a final "p. m."."""
        cased = [sentence for sentence in self.sample if sentence.lower() != sentence.upper()]
        has_capitals = sum(sentence != sentence.lower() for sentence in cased) > 0.01 * len(cased)
        stripped = (sentence.rstrip(CLOSING_PUNCTUATION + " ") for sentence in self.sample)
        is_punctuated = sum(sentence.endswith(tuple(TERMINATORS)) for sentence in stripped) > 0.05 * len(self.sample)
        characters = "".join(sorted(set("".join(self.word_counts))))
        abbreviations = "" if is_punctuated else self._find_abbreviations()
        return SourceTextProfile(has_capitals, is_punctuated, characters, abbreviations)

    def detect_script(self, language: str) -> str:
        """Return the script of `language` that is most frequent in this text."""
        script_counts = Counter(map(get_script, "".join(self.sample[:1000])))
        return max(find_language(language).scripts, key=script_counts.__getitem__, default=OTHER_SCRIPT)

    def _find_abbreviations(self) -> str:
        stems = {word.rstrip(".") for sentence in self.sample for word in sentence.split() if word.endswith(".")}
        counts = self.word_counts
        return " ".join(sorted(stem for stem in stems if stem and counts[stem + "."] > counts[stem]))


@dataclass(frozen=True)
class PartitionCounts:
    """Source and target statistics of one corpus partition."""

    direction: Direction
    synthetic: bool
    sides: tuple[TextCounts, TextCounts]


def merge_by_language(partitions: Sequence[PartitionCounts], side: int) -> dict[str, TextCounts]:
    """Merge the counts of `side` (0 is the source) for each language.

    Synthetic targets are real text. Synthetic sources are not, and count only for a language that has no real source.
    """
    merged = {}
    for language in dict.fromkeys(partition.direction[side] for partition in partitions):
        matching = [partition for partition in partitions if partition.direction[side] == language]
        real = [partition for partition in matching if side == 1 or not partition.synthetic]
        merged[language] = TextCounts.from_parts([partition.sides[side] for partition in real or matching])
    return merged


def compute_weighted_word_counts(
    partitions: Sequence[PartitionCounts], side: int, scripts: dict[str, str]
) -> Counter[str]:
    """Sum word counts, upweighting small languages. Synthetic sources are a separate group with weight 1.

    Args:
        partitions: The counts of the training partitions.
        side: 0 for the source, 1 for the target.
        scripts: The native script of each language whose words are transliterated to Devanagari.
    """
    if len(partitions) == 1 and not scripts:
        return partitions[0].sides[side].word_counts
    groups = [(partition.direction[side], partition.synthetic and side == 0) for partition in partitions]
    sizes: Counter[tuple[str, bool]] = Counter()
    for group, partition in zip(groups, partitions, strict=True):
        sizes[group] += partition.sides[side].running_word_count
    word_counts: Counter[str] = Counter()
    for (language, synthetic), partition in zip(groups, partitions, strict=True):
        weight = 1 if synthetic else (max(sizes.values()) / max(1, sizes[language, False])) ** _UPSAMPLING_EXPONENT
        transliterate = get_transliterator(language, scripts[language]).to_devanagari if language in scripts else str
        for word, count in partition.sides[side].word_counts.items():
            word_counts[transliterate(word)] += round(count * weight)
    return word_counts


def estimate_vocab_size(partitions: Sequence[PartitionCounts], side: int, units: str) -> int:
    """Sum each language's default size for its largest direction, discounted for the tokens that languages share."""
    word_counts: Counter[Direction] = Counter()
    for partition in partitions:
        word_counts[partition.direction] += max(counts.running_word_count for counts in partition.sides)
    ascending = word_counts.most_common()[::-1]
    sizes = {direction[side]: compute_default_vocab_size(count, units) for direction, count in ascending}
    discounted_size = 128 * round(sum(sizes.values()) / len(sizes) ** 0.5 / 128 - 0.5)
    return min(_MAX_VOCAB_SIZE, max(*sizes.values(), discounted_size))
