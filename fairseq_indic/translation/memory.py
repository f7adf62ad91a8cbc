"""Translation memories: approved translations, which are returned instead of the model's."""

import logging
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, compress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from rapidfuzz.distance import Levenshtein

from fairseq_indic.corpus.readers.base import ColumnsError, ReadContext, TextPairBlock
from fairseq_indic.corpus.reading import Corpus, find_corpus
from fairseq_indic.corpus.settings import MAX_SENTENCE_CHARACTERS, ReadSettings
from fairseq_indic.errors import UserError
from fairseq_indic.io.files import StrPaths, to_paths
from fairseq_indic.languages import Direction, find_language
from fairseq_indic.text.normalization import normalize, normalize_lines
from fairseq_indic.text.sentences import split_sentences
from fairseq_indic.translation.bilingual import BilingualResource, find_side_order
from fairseq_indic.translation.near_matches import BigramIndex
from fairseq_indic.translation.substitution import adapt_translation, compute_template_keys

logger = logging.getLogger(__name__)

MIN_SIMILARITY = 0.7
MAX_NEAR_MATCH_CHARACTERS = 5000  # edit distance takes quadratic time
_MAX_SIMILARITY = 0.99  # so that rounding never makes a near match look exact
_MAX_TEMPLATE_CANDIDATES = 8
_LINE_BREAK = re.compile(r"\s*[\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]\s*")


class NearMatch(NamedTuple):
    """A stored pair whose source resembles a text, or one of its sentences."""

    source: str
    translation: str
    similarity: float  # 1 minus the character edit distance over the longer length; in [0.7, 0.99]


class _PackedTexts:
    """Texts in one string, which takes a fraction of the memory of a list."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._joined = "".join(texts)
        self._offsets = np.fromiter(accumulate(map(len, texts), initial=0), np.int64, len(texts) + 1).data

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> str:
        return self._joined[self._offsets[index] : self._offsets[index + 1]]


class _PairBlock:
    """Stored pairs, with the hashes of their normalized sources and of their template keys."""

    def __init__(self, sources: list[str], targets: list[str]) -> None:
        self.sources, self.targets = _PackedTexts(sources), _PackedTexts(targets)
        normalized = normalize_lines(sources)
        self.hashes, self.template_hashes = (
            np.fromiter(map(hash, keys), np.int64, len(keys))
            for keys in (normalized, compute_template_keys(normalized))
        )


class _HashIndex:
    """A multimap from the hash of a key to pair indices, as sorted arrays."""

    def __init__(self, hash_blocks: list[np.ndarray]) -> None:
        hashes = np.concatenate([np.zeros(0, np.int64), *hash_blocks])
        order = hashes.argsort(kind="stable")
        self._hashes, self._indices = hashes[order].data, order.data

    def find_indices(self, key: str) -> Sequence[int]:
        """Return the indices for the hash of `key`, latest first."""
        key_hash = hash(key)
        end = bisect_right(self._hashes, key_hash)
        if not end or self._hashes[end - 1] != key_hash:
            return ()
        return self._indices[bisect_left(self._hashes, key_hash, 0, end) : end][::-1]


class MemoryIndex:
    """The pairs in `blocks`, for one `direction`. Of several pairs with one source, the last is used."""

    def __init__(self, blocks: list[_PairBlock], direction: Direction) -> None:
        self._blocks, self._into_english = blocks, direction[1] == "en"
        self._block_starts = list(accumulate((len(block.sources) for block in blocks), initial=0))
        self._exact_index = _HashIndex([block.hashes for block in blocks])
        self._template_index = _HashIndex([block.template_hashes for block in blocks])

    def find_translation(self, text: str) -> str | None:
        """Return the approved translation of `text`, with its numbers and placeholders replaced if they differ."""
        source = normalize(text)
        if not (translation := self._find_exact_translation(source) or self._find_adapted_translation(source)):
            return None
        if "\n" not in text:  # one input line must give one output line
            translation = _LINE_BREAK.sub(" ", translation)
        elif "\n" not in translation:
            return None
        return translation if text.count("\t") in (0, translation.count("\t")) else None

    def find_near_matches(self, texts: Sequence[str]) -> list[list[NearMatch]]:
        """Return the best near match of each text, or else one for each of its sentences that has no exact match."""
        matches = [[match] if match else [] for match in self._find_best_matches(texts)]
        sentences = [
            (index, sentence)
            for index, text in enumerate(texts)
            if not matches[index] and len(parts := split_sentences(text)) > 1 and not self.find_translation(text)
            for sentence in parts
        ]
        for (index, _), match in zip(sentences, self._find_best_matches([text for _, text in sentences]), strict=True):
            if match:
                matches[index].append(match)
        return matches

    @cached_property
    def _bigram_index(self) -> BigramIndex:
        """Built on first use, because plain output shows no near matches."""
        blocks = ([block.sources[index] for index in range(len(block.sources))] for block in self._blocks)
        return BigramIndex(map(normalize_lines, blocks), self._block_starts[-1])

    def _get_pair(self, index: int) -> tuple[str, str]:
        block_index = bisect_right(self._block_starts, index) - 1
        block, index = self._blocks[block_index], index - self._block_starts[block_index]
        return block.sources[index], block.targets[index]

    def _find_exact_translation(self, source: str) -> str | None:
        pairs = map(self._get_pair, self._exact_index.find_indices(source))
        return next((target for stored_source, target in pairs if normalize(stored_source) == source), None)

    def _find_adapted_translation(self, source: str) -> str | None:
        [key] = compute_template_keys([source])
        for index in self._template_index.find_indices(key)[:_MAX_TEMPLATE_CANDIDATES] if "\0" in key else ():
            if translation := adapt_translation(source, *self._get_pair(index), self._into_english):
                return translation
        return None

    def _find_best_matches(self, texts: Sequence[str]) -> list[NearMatch | None]:
        queries = normalize_lines(text if len(text) <= MAX_NEAR_MATCH_CHARACTERS else "" for text in texts)
        best: dict[int, tuple[float, str]] = {}
        for query_index, index in zip(*self._bigram_index.find_candidates(queries), strict=True):
            source = self._get_pair(index)[0]
            similarity = Levenshtein.normalized_similarity(queries[query_index], source, score_cutoff=MIN_SIMILARITY)
            if similarity > best.get(query_index, (0,))[0]:
                best[query_index] = similarity, source
        matches: list[NearMatch | None] = [None] * len(texts)
        for query_index, (similarity, source) in best.items():
            if not self.find_translation(texts[query_index]):
                translation = self._find_exact_translation(normalize(source)) or ""
                matches[query_index] = NearMatch(source, translation, min(round(similarity, 2), _MAX_SIMILARITY))
        return matches


class TranslationMemory(BilingualResource[Path, list[_PairBlock], MemoryIndex]):
    """Approved translations, from corpus files. They are read for the translator's direction on first use."""

    @classmethod
    def read(cls, path: StrPaths, encoding: str = "utf-8", columns: Sequence[str] = ()) -> Self:
        """Open a translation memory.

        Args:
            path: A corpus in any format, or several. A later pair overrides an earlier one with the same source.
            encoding: The encoding of text files.
            columns: The source and target columns of a table, if its header does not identify them.
        """
        return cls(to_paths(path), ReadSettings(encoding, tuple(columns)))

    def find_near_matches(self, texts: Sequence[str], source: str, target: str) -> list[list[NearMatch]]:
        """Return the stored pairs that resemble each text or its sentences, where there is no exact match.

        Args:
            texts: Sentences or paragraphs.
            source: Their language.
            target: The language of the translations.
        """
        return self.get_index((find_language(source).code, find_language(target).code)).find_near_matches(texts)

    def _read_entries(self, file: Path, context: ReadContext) -> list[_PairBlock]:
        if context.settings.columns and len(self._files) > 1 and _find_corpus(file, context).lacks_columns(context):
            context = context.clear_columns()
        blocks, order = [], None
        for sides in _read_complete_pairs(file, context):
            order = order or find_side_order(sides, context)
            if not order and not self._identifies_languages(file, context):
                raise ColumnsError(
                    f"{file} is not in {context.source.name} and {context.target.name}: its first pair is "
                    f"{sides[0][0][:40]!r}, {sides[1][0][:40]!r}. Pass a memory for those languages."
                )
            order = order or (0, 1)
            blocks.append(_PairBlock(sides[order[0]], sides[order[1]]))
        if not blocks:
            raise ColumnsError(
                f"{file} has no pairs in {context.source.name} and {context.target.name}. Check the path."
            )
        pair_count = sum(len(block.sources) for block in blocks)
        logger.info("%s: %s %s-%s pair%s.", file, f"{pair_count:,}", *context.direction, "s" * (pair_count != 1))
        return blocks

    def _identifies_languages(self, file: Path, context: ReadContext) -> bool:
        return not find_corpus(file, context).lacks_columns(replace(context, is_multilingual=True))

    def _build_index(self, entries: list[list[_PairBlock]], direction: Direction) -> MemoryIndex:
        return MemoryIndex([block for blocks in entries for block in blocks], direction)


def _find_corpus(path: Path, context: ReadContext) -> Corpus:
    try:
        return find_corpus(path, context)
    except UserError as error:  # a prefix may have the files of another direction
        raise ColumnsError(str(error)) from error


def _read_blocks(path: Path, context: ReadContext) -> Iterator[TextPairBlock]:
    try:
        yield from _find_corpus(path, context).read_pairs(replace(context, keeps_inline_codes=True))
    except UserError as error:  # the readers name the option of `prepare`
        raise type(error)(str(error).replace("--columns", "--memory-columns")) from error


def _read_complete_pairs(path: Path, context: ReadContext) -> Iterator[list[list[str]]]:
    """Yield blocks of sources and targets, without the pairs that have a blank or overlong side."""
    for block in _read_blocks(path, context):
        _check_not_malformed(block, path)
        sides = [
            [text.strip() if len(text) <= MAX_SENTENCE_CHARACTERS else "" for text in side] for side in block.sides
        ]
        if not all(map(all, sides)):
            is_complete = list(map(all, zip(*sides, strict=True)))
            sides = [list(compress(side, is_complete)) for side in sides]
        if sides[0]:
            yield sides


def _check_not_malformed(block: TextPairBlock, path: Path) -> None:
    for index, error in block.errors.items():
        error_class = ColumnsError if block.is_all_malformed else UserError
        raise error_class(f"{path}, line {block.line_numbers[index]}, {error}. Correct or delete that line.")
