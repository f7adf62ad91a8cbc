"""The second pass: write each spooled pair to its split's text files or to removed.tsv."""

import string
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from itertools import compress, product, repeat
from pathlib import Path

import numpy as np

from fairseq_indic.corpus.filters import FilterReason, PairProvenance
from fairseq_indic.corpus.reading import write_synthetic_metadata
from fairseq_indic.corpus.scanning import PairSpool
from fairseq_indic.corpus.splitting import SPLITS
from fairseq_indic.formats.data_directory import CorpusPartition
from fairseq_indic.io.progress import track_progress
from fairseq_indic.io.tables import escape_formula
from fairseq_indic.languages import Direction

REMOVED_HEADER = b"file\tline\treason\tsource\ttarget\n"
_REASON_LABELS = [reason.label.encode() for reason in FilterReason]
# UTF-8 first bytes of cells that never need escaping: ASCII letters and digits, and U+0800-U+0FFF (Indic scripts).
_PLAIN_FIRST_BYTES = f"{string.ascii_letters}{string.digits}".encode() + b"\xe0"


def format_removed_rows(rows: Iterable[tuple[str, int, int, str, str]]) -> bytes:
    """Format `rows` of (file name, line number, FilterReason, source, target) for removed.tsv."""
    return _format_encoded_rows(
        (file_name, line_number, reason, source.encode(errors="replace"), target.encode(errors="replace"))
        for file_name, line_number, reason, source, target in rows
    )


def _format_encoded_rows(rows: Iterable[tuple[str, int, int, bytes, bytes]]) -> bytes:
    return b"".join(
        b"%b\t%d\t%b\t%b\t%b\n"
        % (_escape_file_name(name), line_number, _REASON_LABELS[reason], _escape_cell(source), _escape_cell(target))
        for name, line_number, reason, source, target in rows
    )


@cache
def _escape_file_name(file_name: str) -> bytes:
    return _escape_cell(" ".join(file_name.split()).encode(errors="replace"))


def _escape_cell(cell: bytes) -> bytes:
    """Keep a spreadsheet from evaluating `cell`, or from reading a leading quotation mark as a multi-row cell."""
    if not cell or cell[0] in _PLAIN_FIRST_BYTES:
        return cell
    return b'"%b"' % cell.replace(b'"', b'""') if cell.startswith(b'"') else escape_formula(cell.decode()).encode()


@dataclass(frozen=True)
class TextOutput:
    """The layout of the cleaned text files.

    Args:
        directory: The output directory.
        side_names: The suffixes of each split's two files. If None, each direction has separate files.
    """

    directory: Path
    side_names: tuple[str, str] | None

    def get_prefix(self, split: str, direction: Direction) -> Path:
        return self.directory / (split if self.side_names else f"{split}.{'-'.join(direction)}")

    def get_paths(self, split: str, direction: Direction) -> list[Path]:
        return [Path(f"{self.get_prefix(split, direction)}.{name}") for name in self.side_names or direction]


def write_training_pairs(
    spool: PairSpool, provenance: PairProvenance, reasons: np.ndarray, splits: np.ndarray, output: TextOutput
) -> list[tuple[str, CorpusPartition]]:
    """Write the pairs by direction, real before synthetic, and return each split's partitions, even empty ones.

    Args:
        spool: The pairs.
        provenance: Their origins.
        reasons: Each pair's FilterReason.
        splits: Each pair's index in SPLITS.
        output: The destination.
    """
    partitions, kept_mask = [], reasons == FilterReason.NONE
    with (
        track_progress("Writing", spool.pair_count) as advance,
        (output.directory / "removed.tsv").open("wb") as removed_file,
    ):
        removed_file.write(REMOVED_HEADER)
        for direction, is_synthetic in product(provenance.directions, (False, True)):
            mask = provenance.get_direction_mask(direction) & (provenance.synthetic_mask == is_synthetic)
            if not is_synthetic:
                real_pair_count = int((mask & kept_mask & (splits == 0)).sum())
            if not mask.any():
                continue
            split_sizes = np.bincount(splits[mask & kept_mask], minlength=1).tolist()
            with ExitStack() as stack:
                files = {}
                for index, (split, size) in enumerate(zip(SPLITS, split_sizes, strict=False)):
                    if size or split == "train":
                        partitions.append((split, CorpusPartition(*direction, is_synthetic, size)))
                        paths = output.get_paths(split, direction)
                        files[index] = [stack.enter_context(path.open("ab")) for path in paths]
                for block, sources, targets in spool.read_blocks(mask):
                    block_mask, block_reasons = mask[block.rows], reasons[block.rows]
                    for index, split_files in files.items():
                        selectors = (block_mask & kept_mask[block.rows] & (splits[block.rows] == index)).tolist()
                        for file, sentences in zip(split_files, (sources, targets), strict=True):
                            file.write(b"\n".join([*compress(sentences, selectors), b""]))
                    removed = np.flatnonzero(block_mask * block_reasons)
                    rows = zip(
                        repeat(provenance.corpus_names[block.corpus_index]),
                        block.line_numbers[removed].data,
                        block_reasons[removed].data,
                        map(sources.__getitem__, removed.data),
                        map(targets.__getitem__, removed.data),
                    )
                    removed_file.write(_format_encoded_rows(rows))
                    advance(int(block_mask.sum()))
            if is_synthetic and split_sizes[0] and output.side_names in (None, direction):
                write_synthetic_metadata(output.get_prefix("train", direction), {"real_pairs": real_pair_count})
    return partitions
