"""The monolingual input, read in two passes: one to filter and deduplicate it, and one to yield a shard's chunks.

Every shard scans the whole input, so all shards agree on the duplicates and on the chunk boundaries.
"""

import hashlib
import math
import tempfile
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from fairseq_indic.backtranslation.settings import BacktranslationSettings, Shard
from fairseq_indic.corpus.deduplication import mark_duplicate_keys
from fairseq_indic.corpus.features import compute_sentence_features, is_mostly_wrong_script, truncate_long_lines
from fairseq_indic.corpus.filters import FilterReason, is_empty, is_overlong, select_filter_reasons
from fairseq_indic.errors import UserError
from fairseq_indic.io.files import ProgressCallback, read_blocks
from fairseq_indic.io.progress import track_progress
from fairseq_indic.languages import Language
from fairseq_indic.ragged import compute_offsets
from fairseq_indic.text.normalization import normalize_lines

CHUNK_CHARACTERS = 1 << 18  # enough sentences to batch by length, but only seconds of translation
BLOCK_LINES = 1 << 20  # bounds the size of temporary arrays


@dataclass(frozen=True)
class Chunk:
    """Consecutive input lines: the unit of translation and of resumption."""

    start: int  # the index of the first line, in all files concatenated
    lines: list[str]  # normalized
    reasons: np.ndarray  # [line] FilterReason


class MonolingualText:
    """The scanned input. It keeps one byte per line in memory, the line's `FilterReason`.

    Args:
        paths: Text files with one sentence per line.
        encoding: Their encoding.
        language: Their language.
        settings: The length limits and the disabled filters.
        temporary_directory: Where deduplication stores eight bytes per line.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        encoding: str,
        language: Language,
        settings: BacktranslationSettings,
        temporary_directory: Path,
    ) -> None:
        self._paths, self._encoding = paths, encoding
        self._digests: list[bytes] = []  # of the text up to the end of each block
        with tempfile.TemporaryFile(dir=temporary_directory) as key_file:
            self.reasons, mean_length, character_count = self._scan_lines(language, settings, key_file)
            mark_duplicate_keys(key_file, self.reasons, FilterReason.DUPLICATE, BLOCK_LINES)
        self.fingerprint = self._digests[-1].hex()
        self._kept_count = len(self.reasons) - int(np.count_nonzero(self.reasons))
        # Removed lines are not translated, but they still use a chunk's memory.
        cost = max(self._kept_count * mean_length, (character_count + 50 * len(self.reasons)) / 16)
        self._chunk_size = math.ceil(len(self.reasons) / math.ceil(cost / CHUNK_CHARACTERS))

    def locate_line(self, line_index: int) -> tuple[int, int]:
        """Return the file index and the 1-based line number of `line_index`."""
        file_index = bisect_right(self._file_offsets, line_index) - 1
        return file_index, line_index - self._file_offsets[file_index] + 1

    def get_shard_range(self, shard: Shard) -> range:
        """Return the line indices of `shard`. Shards are consecutive, with equal numbers of lines to translate."""
        start = self._find_prefix_length(self._kept_count * (shard.number - 1) // shard.count)
        stop = self._find_prefix_length(self._kept_count * shard.number // shard.count)
        return range(start, len(self.reasons) if shard.number == shard.count else stop)

    def read_chunks(self, line_range: range) -> Iterator[Chunk]:
        """Yield every chunk that overlaps `line_range`, including its lines outside the range."""
        if not line_range:
            return
        start = line_range.start - line_range.start % self._chunk_size
        read_count, buffer = 0, []
        for block_index, (_, block, digest) in enumerate(self._read_blocks()):
            if self._digests[block_index : block_index + 1] != [digest]:
                break
            buffer += block[max(0, start - read_count) :]
            read_count += len(block)
            while read_count >= (stop := min(start + self._chunk_size, len(self.reasons))):
                lines, buffer = buffer[: stop - start], buffer[stop - start :]
                truncate_long_lines([lines])
                yield Chunk(start, normalize_lines(lines), self.reasons[start:stop].copy())
                if (start := stop) >= line_range.stop:
                    return
        raise UserError("The input changed while it was being translated. Restore it, or add --force to restart.")

    def _read_blocks(self, on_progress: ProgressCallback | None = None) -> Iterator[tuple[int, list[str], bytes]]:
        """Yield each block's file index, its lines, and a digest of the text up to its end."""
        hasher = hashlib.sha256()
        for file_index, path in enumerate(self._paths):
            for block in read_blocks(path, self._encoding, on_progress):
                hasher.update("\n".join([*block, ""]).encode(errors="surrogatepass"))
                yield file_index, block, hasher.digest()[:16]

    def _scan_lines(
        self, language: Language, settings: BacktranslationSettings, key_file: IO[bytes]
    ) -> tuple[np.ndarray, float, int]:
        """Filter the lines, and write their deduplication keys to `key_file`.

        Returns:
            Each line's filter reason, the mean length of the kept lines, and the total length of all lines.
        """
        all_reasons = bytearray()
        counts = np.zeros((len(self._paths), len(FilterReason)), np.int64)
        kept_length = total_length = 0
        with track_progress("Reading", sum(path.stat().st_size for path in self._paths)) as advance:
            for file_index, block, digest in self._read_blocks(advance):
                is_truncated = truncate_long_lines([block])
                features = compute_sentence_features(normalize_lines(block), language)
                masks = {
                    FilterReason.EMPTY: is_empty(features),
                    FilterReason.OVERLONG: is_truncated | is_overlong(features, settings.to_clean_settings()),
                    FilterReason.WRONG_SCRIPT: features["wrong_script"],
                }
                reasons = select_filter_reasons(masks, settings.keep)
                key_file.write(np.where(reasons, 0, features["key"]).tobytes())
                all_reasons += reasons.tobytes()
                self._digests.append(digest)
                counts[file_index] += np.bincount(reasons, minlength=len(FilterReason))
                kept_length += int(features["characters"][reasons == FilterReason.NONE].sum())
                total_length += int(features["characters"].sum())
        for path, file_counts in zip(self._paths, counts, strict=True):
            _check_file_is_usable(path, file_counts, language)
        self._file_offsets: list[int] = compute_offsets(counts.sum(1)).tolist()
        return np.frombuffer(all_reasons, np.uint8), kept_length / counts[:, FilterReason.NONE].sum(), total_length

    def _find_prefix_length(self, kept_count: int) -> int:
        """Return the length of the shortest prefix of the input that contains `kept_count` kept lines."""
        start = 0
        while kept_count > len(indices := np.flatnonzero(self.reasons[start : start + BLOCK_LINES] == 0)):
            start, kept_count = start + BLOCK_LINES, kept_count - len(indices)
        return start + int(indices[kept_count - 1]) + 1 if kept_count else 0


def _check_file_is_usable(path: Path, reason_counts: np.ndarray, language: Language) -> None:
    kept_count, wrong_script_count = reason_counts[FilterReason.NONE], reason_counts[FilterReason.WRONG_SCRIPT]
    if is_mostly_wrong_script(wrong_script_count, wrong_script_count + kept_count):
        raise UserError(
            f"{path} does not look like {language.name}, the model's source language: {wrong_script_count:,} lines "
            "are not in its script. Use the reverse model, which translates from the language of this text. "
            "If the model is correct, check --encoding or add --keep wrong-script."
        )
    if not kept_count and reason_counts[FilterReason.OVERLONG]:
        raise UserError(f"Every line of {path} is too long. Put one sentence on each line, or raise --max-words.")
    if not kept_count:
        raise UserError(f"{path} is empty: it contains no sentences. Check the path.")
