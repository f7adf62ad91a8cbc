"""The first pass over a corpus: normalize it, compute features, validate its languages, and spool it to disk."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import IO

import numpy as np

from fairseq_indic.corpus.features import compute_sentence_features, is_mostly_wrong_script, truncate_long_lines
from fairseq_indic.corpus.readers.base import ReadContext, TextPairBlock, make_empty_file_error
from fairseq_indic.corpus.reading import Corpus
from fairseq_indic.corpus.settings import MAX_SENTENCE_CHARACTERS
from fairseq_indic.errors import UserError
from fairseq_indic.languages import Language
from fairseq_indic.text.simplification import Simplification, Simplifier

_MAX_MALFORMED_FRACTION = 0.1  # more than this indicates a badly exported file, which the user can fix
_SWAP_SAMPLE_PAIRS = 2000
_DETECTION_SAMPLE_PAIRS = 200
_MIN_DETECTION_PAIRS = 3
_SAMPLE_ROWS_PER_BLOCK = 50
_MAX_IDENTIFIER_FRACTION = 0.7
_IDENTIFIER = re.compile(r"(?=\D*\d)(?:[\W\d_]+|\S+)|\w+://\S+")  # a number, date, code or address
# Frequent in English, and rare in other Latin-script languages.
_ENGLISH_WORDS = frozenset(("the", "of", "and", "to", "is", "you", "that", "this", "with", "for", "what", "was", "not"))


@dataclass
class ScannedBlock:
    line_numbers: np.ndarray
    sentences: list[list[str]]  # normalized: the sources, then the targets if there are any
    features: list[np.ndarray]  # likewise
    malformed_mask: np.ndarray
    truncated_mask: np.ndarray


@dataclass(frozen=True)
class CorpusScanner:
    """Normalizes and validates corpora.

    Args:
        simplification: The lossy text options.
        check_scripts: Whether swapped sides, or a side mostly in another script, is an error.
    """

    simplification: Simplification
    check_scripts: bool

    def scan_corpus(self, corpus: Corpus, context: ReadContext, strict: bool = False) -> Iterator[ScannedBlock]:
        """Yield the blocks of `corpus`. With `strict`, a malformed or truncated row is an error instead of masked."""
        simplifiers = [Simplifier(self.simplification, code) for code in context.direction]
        validator = _LanguageValidator(corpus, context)
        row_count, malformed_count, first_error = 0, 0, ""
        allows_missing_pairs = context.is_multilingual and corpus.is_single_file
        for block in corpus.read_pairs(context):
            if allows_missing_pairs and not (block := _drop_incomplete_rows(block)).line_numbers:
                continue
            truncated_mask = truncate_long_lines(block.sides)
            if block.errors and not first_error:
                index, error = next(iter(block.errors.items()))
                first_error = f"{corpus.name}, line {block.line_numbers[index]}, {error}"
            if strict and first_error:
                raise UserError(f"{first_error}. Correct it: validation and test lines are never skipped.")
            if strict and truncated_mask.any():
                raise UserError(
                    f"{corpus.name}, line {block.line_numbers[int(truncated_mask.argmax())]}, has over "
                    f"{MAX_SENTENCE_CHARACTERS:,} characters. Put one sentence on each line."
                )
            sentences = list(map(Simplifier.simplify_lines, simplifiers, block.sides))
            features = list(map(compute_sentence_features, sentences, context.languages))
            malformed_mask = np.zeros(len(block.line_numbers), bool)
            malformed_mask[list(block.errors)] = True
            if self.check_scripts:
                validator.add_block(sentences, features, ~malformed_mask)
            row_count, malformed_count = row_count + len(malformed_mask), malformed_count + len(block.errors)
            line_numbers = np.array(block.line_numbers, np.uint32)
            yield ScannedBlock(line_numbers, sentences, features, malformed_mask, truncated_mask)

        if not row_count:
            if allows_missing_pairs:
                return
            raise make_empty_file_error(corpus.files[0])
        if malformed_count > max(1, _MAX_MALFORMED_FRACTION * row_count) or malformed_count == row_count:
            expected_format = (
                "with one pair per row and quotation marks around any cell that contains the delimiter"
                if corpus.delimiters
                else "as JSON Lines, with one whole object on each line"
            )
            raise UserError(
                f"{first_error}, and {malformed_count:,} of its {row_count:,} rows are unreadable. "
                f"Save the file again, {expected_format}."
            )
        validator.check_totals()


def _drop_incomplete_rows(block: TextPairBlock) -> TextPairBlock:
    """In a multilingual file, a row that lacks either language is not a pair in this direction."""
    rows = enumerate(zip(block.sources, block.targets or block.sources, strict=True))
    indices = [
        index for index, (source, target) in rows if index in block.errors or (source.strip() and target.strip())
    ]
    return TextPairBlock(
        [block.line_numbers[index] for index in indices],
        [block.sources[index] for index in indices],
        block.targets and [block.targets[index] for index in indices],
        {new_index: block.errors[index] for new_index, index in enumerate(indices) if index in block.errors},
    )


class _LanguageValidator:
    """Detects swapped sides in the first pairs, to fail early, and a wrong script over the whole corpus."""

    def __init__(self, corpus: Corpus, context: ReadContext) -> None:
        self._files, self._languages = corpus.files, context.languages
        self._sample: list[tuple[str, str]] = []
        self._alphabetic_counts, self._wrong_script_counts = [0, 0], [0, 0]
        self._identifier_counts, self._sampled_counts = [0, 0], [0, 0]

    def add_block(self, sentences: list[list[str]], features: list[np.ndarray], valid_mask: np.ndarray) -> None:
        for side, side_features in enumerate(features):
            self._alphabetic_counts[side] += int((side_features["has_letters"] & valid_mask).sum())
            self._wrong_script_counts[side] += int((side_features["wrong_script"] & valid_mask).sum())
            sample = list(filter(None, sentences[side][:: 1 + len(valid_mask) // _SAMPLE_ROWS_PER_BLOCK]))
            self._identifier_counts[side] += sum(bool(_IDENTIFIER.fullmatch(text[:200])) for text in sample)
            self._sampled_counts[side] += len(sample)
        if len(sentences) == 2 and (missing_count := _SWAP_SAMPLE_PAIRS - len(self._sample)):
            indices = np.flatnonzero(features[0]["has_letters"] & features[1]["has_letters"] & valid_mask)
            self._sample += [(sentences[0][index], sentences[1][index]) for index in indices[:missing_count]]
            if len(self._sample) == _SWAP_SAMPLE_PAIRS:
                self._check_not_swapped()

    def check_totals(self) -> None:
        if 0 < len(self._sample) < _SWAP_SAMPLE_PAIRS:
            self._check_not_swapped()
        counts = zip(self._identifier_counts, self._sampled_counts, strict=True)
        fractions = [identifier_count / max(count, 1) for identifier_count, count in counts]
        for side, language in enumerate(self._languages):
            if fractions[side] > _MAX_IDENTIFIER_FRACTION and fractions[1 - side] < 0.5:
                raise UserError(
                    f"{self._files[side % len(self._files)]} has numbers or identifiers where {language.name} "
                    "sentences are expected. Check that it has both languages, or choose its columns with --columns."
                )
            wrong_count, total_count = self._wrong_script_counts[side], self._alphabetic_counts[side]
            if is_mostly_wrong_script(wrong_count, total_count):
                raise UserError(
                    f"{self._files[side % len(self._files)]} does not look like {language.name}: "
                    f"{wrong_count:,} of {total_count:,} {('source', 'target')[side]} sentences are not "
                    f"in its script ({', '.join(language.scripts)}). Check -s, -t and --encoding. If the language is "
                    "meant to be in another script, add --keep wrong-script."
                )

    def _check_not_swapped(self) -> None:
        source, target = self._languages
        sources, targets = map(list, zip(*self._sample, strict=True))
        matches_declared = _matches_script(sources, source) & _matches_script(targets, target)
        matches_swapped = _matches_script(sources, target) & _matches_script(targets, source)
        is_swapped = (matches_swapped & ~matches_declared).mean() > 0.5
        if "en" in (source.code, target.code) and (matches_declared & matches_swapped).mean() > 0.5:
            english_side, other_side = (sources, targets) if source.code == "en" else (targets, sources)
            is_swapped = _count_english_sentences(other_side) > 5 * (_count_english_sentences(english_side) + 1)
        elif (matches_declared & matches_swapped).mean() > 0.5:
            is_swapped = _is_detected_as_swapped(sources, targets, source.code, target.code)
        if is_swapped:
            has_two_files = len(self._files) == 2
            fix = "Exchange the two files' names." if has_two_files else "Choose the columns with --columns, as in 2,1."
            raise UserError(
                f"The languages of {' and '.join(map(str, self._files))} look swapped: "
                f"the {source.name} side is in {target.name}, and the {target.name} side in {source.name}. {fix}"
            )


def _matches_script(sentences: list[str], language: Language) -> np.ndarray:
    return ~compute_sentence_features(sentences, language)["wrong_script"]


def _is_detected_as_swapped(sources: list[str], targets: list[str], source_code: str, target_code: str) -> bool:
    """For two languages of one script, return whether most of each side is detected as the other's language."""
    from fairseq_indic.detection.detector import detect, detectable_languages

    codes = source_code, target_code
    if len(sources) < _MIN_DETECTION_PAIRS or not detectable_languages().issuperset(codes):
        return False
    samples = (side[:: 1 + len(side) // _DETECTION_SAMPLE_PAIRS] for side in (targets, sources))
    return all(
        np.mean([detection.language == code for detection in detect(sample, codes)]) > 0.6
        for sample, code in zip(samples, codes, strict=True)
    )


def _count_english_sentences(sentences: list[str]) -> int:
    return sum(not _ENGLISH_WORDS.isdisjoint(sentence.lower().split()) for sentence in sentences)


@dataclass
class SpooledBlock:
    corpus_index: int  # among the training corpora
    file_offset: int
    rows: slice  # among all spooled pairs
    line_numbers: np.ndarray
    byte_counts: list[int]  # of each side


class PairSpool:
    """Stores normalized training pairs in a temporary `file` while the filters run."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._blocks: list[SpooledBlock] = []
        self.pair_count = 0

    def add_block(self, corpus_index: int, block: ScannedBlock) -> None:
        file_offset = self._file.tell()
        byte_counts = [self._file.write("\n".join(side).encode()) for side in block.sentences]
        rows = slice(self.pair_count, self.pair_count + len(block.line_numbers))
        self._blocks.append(SpooledBlock(corpus_index, file_offset, rows, block.line_numbers, byte_counts))
        self.pair_count = rows.stop

    def get_line_numbers(self) -> np.ndarray:
        return np.concatenate([block.line_numbers for block in self._blocks])

    def read_blocks(self, mask: np.ndarray) -> Iterator[tuple[SpooledBlock, list[bytes], list[bytes]]]:
        """Yield each block that has a pair in `mask`, with all of its sources and targets as UTF-8."""
        for block in self._blocks:
            if mask[block.rows].any():
                self._file.seek(block.file_offset)
                sources, targets = (self._file.read(byte_count).split(b"\n") for byte_count in block.byte_counts)
                yield block, sources, targets

    def read_sentences(self, mask: np.ndarray, min_pairs: int) -> Iterator[tuple[list[str], list[str]]]:
        """Yield the sources and targets in `mask`, in batches of at least `min_pairs` except for the last."""
        sources: list[str] = []
        targets: list[str] = []
        for block, block_sources, block_targets in self.read_blocks(mask):
            block_mask = mask[block.rows].tolist()
            sources += map(bytes.decode, compress(block_sources, block_mask))
            targets += map(bytes.decode, compress(block_targets, block_mask))
            if len(sources) >= min_pairs:
                yield sources, targets
                sources, targets = [], []
        if sources:
            yield sources, targets
