"""The translation lexicon: the word pairs that the aligner linked, with their counts."""

__lazy_modules__ = ["fairseq_indic.alignment.aligner"]

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from fairseq_indic.alignment.aligner import Links, train_aligner
from fairseq_indic.alignment.tokenized_text import TokenizedText, tokenize_pairs
from fairseq_indic.errors import UserError
from fairseq_indic.formats.manifest import DirectoryFormat
from fairseq_indic.io.atomic import write_atomically
from fairseq_indic.ragged import select_most_frequent
from fairseq_indic.text.normalization import normalize

LEXICON_FORMAT = DirectoryFormat("lexicon", "lexicon.json", version=1, creator_command="fairseq-indic train")
_WORDS_FILE = "words.json"


class Translation(NamedTuple):
    word: str
    probability: float  # `links` divided by all links of the query word
    links: int


@dataclass(frozen=True)
class Lexicon:
    """Link counts between words, which are normalized and lower-cased as by `extract_lexicon_words`."""

    links: dict[str, dict[str, int]]  # source word -> target word -> link count, in descending order of count
    source_counts: dict[str, int]  # every word of the corpus, linked or not, in descending order of count
    target_counts: dict[str, int]

    @classmethod
    def learn(cls, sources: Iterable[str], targets: Iterable[str]) -> Self:
        """Align the raw sentences `sources` with their translations `targets`, and count the one-to-one links."""
        source, target = tokenize_pairs(sources, targets)
        return cls.from_links(source, target, train_aligner(source.sentences, target.sentences)[1].intersect_links())

    @classmethod
    def from_links(cls, source: TokenizedText, target: TokenizedText, token_links: Links) -> Self:
        """Count the `token_links` between the words of `source` and `target`, ignoring punctuation."""
        source_ids, target_ids = source.sentences.tokens[token_links[0]], target.sentences.tokens[token_links[1]]
        mask = source.word_mask[source_ids] & target.word_mask[target_ids]
        keys, counts = np.unique(source_ids[mask].astype(np.int64) << 32 | target_ids[mask], return_counts=True)
        order = np.argsort(-counts, kind="stable")
        links: dict[str, dict[str, int]] = {}
        for key, count in zip(keys[order].tolist(), counts[order].tolist(), strict=True):
            links.setdefault(source.vocabulary[key >> 32], {})[target.vocabulary[key & 0xFFFFFFFF]] = count
        return cls(links, _count_words(source), _count_words(target))

    def merge(self, other: Self) -> Self:
        """Return a lexicon with the sums of this one's counts and `other`'s."""

        def add_counts(first: dict[str, int], second: dict[str, int]) -> dict[str, int]:
            return dict((Counter(first) + Counter(second)).most_common())

        links = {
            word: add_counts(self.links.get(word, {}), other.links.get(word, {})) for word in self.links | other.links
        }
        source_counts = add_counts(self.source_counts, other.source_counts)
        return type(self)(links, source_counts, add_counts(self.target_counts, other.target_counts))

    def translations(self, word: str) -> list[Translation]:
        """Return the target words linked to the source `word`, most probable first. An unknown word has none."""
        links = self.links.get(normalize(word).lower(), {})
        total = sum(links.values())
        return [Translation(target, count / total, count) for target, count in links.items()]

    @cached_property
    def reverse(self) -> Self:
        """The lexicon of the opposite direction."""
        entries = [(count, source, target) for source, row in self.links.items() for target, count in row.items()]
        links: dict[str, dict[str, int]] = {}
        for count, source, target in sorted(entries, key=lambda entry: -entry[0]):
            links.setdefault(target, {})[source] = count
        return type(self)(links, self.target_counts, self.source_counts)

    def save(self, directory: Path) -> None:
        """Write the lexicon and its manifest into `directory`."""
        fields = {"links": self.links, "source_counts": self.source_counts, "target_counts": self.target_counts}
        with write_atomically(directory / _WORDS_FILE) as temporary_path:
            temporary_path.write_text(json.dumps(fields, ensure_ascii=False), encoding="utf-8")
        LEXICON_FORMAT.write_manifest(directory, {})

    @classmethod
    def load(cls, directory: Path | str) -> Self:
        """Read the lexicon in `directory`, such as `MODEL/lexicon`."""
        LEXICON_FORMAT.read_manifest(Path(directory))
        path = Path(directory) / _WORDS_FILE
        try:
            return cls(**json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise UserError(f"{path} is missing or corrupt ({error}). Restore it from a copy.") from error


def _count_words(text: TokenizedText) -> dict[str, int]:
    counts = np.bincount(text.sentences.tokens, minlength=len(text.vocabulary)) * text.word_mask
    ids = select_most_frequent(counts, len(counts))
    return {text.vocabulary[index]: count for index, count in zip(ids.tolist(), counts[ids].tolist(), strict=True)}
