"""`clean`, and the cleaning pipeline that it shares with `prepare`: scan, filter on arrays, then write."""

import tempfile
from collections import Counter, defaultdict
from dataclasses import asdict, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from fairseq_indic.corpus.deduplication import ExcludedSentenceIndex, SentenceIds
from fairseq_indic.corpus.filters import CorpusFilter, FilterReason, PairProvenance
from fairseq_indic.corpus.inputs import (
    CorpusInputs,
    CorpusPaths,
    DirectedCorpus,
    check_language_coverage,
    make_no_pairs_error,
)
from fairseq_indic.corpus.reading import shorten_paths
from fairseq_indic.corpus.report import CorpusReport
from fairseq_indic.corpus.scanning import CorpusScanner, PairSpool
from fairseq_indic.corpus.settings import CleanSettings, ReadSettings, SplitSettings
from fairseq_indic.corpus.splitting import SPLITS
from fairseq_indic.corpus.trained_sources import TrainedSources, hash_source_keys
from fairseq_indic.corpus.writing import TextOutput, write_training_pairs
from fairseq_indic.errors import UserError
from fairseq_indic.formats.data_directory import CorpusPartition
from fairseq_indic.formats.manifest import DirectoryFormat
from fairseq_indic.io.atomic import check_inputs_outside_output
from fairseq_indic.io.files import StrPath, StrPaths
from fairseq_indic.io.progress import track_progress
from fairseq_indic.languages import Direction, build_directions, parse_language_codes
from fairseq_indic.text.simplification import Simplification

CLEAN_FORMAT = DirectoryFormat("cleaned corpus", "report.json", 1, "fairseq-indic clean")


def clean(
    source: str,
    target: str,
    train: StrPaths,
    out: StrPath,
    *,
    synthetic: StrPaths = (),
    valid: StrPaths | None = None,
    test: StrPaths | None = None,
    exclude: StrPaths = (),
    reading: ReadSettings | None = None,
    cleaning: CleanSettings | None = None,
    simplification: Simplification | None = None,
    force: bool = False,
) -> CorpusReport:
    """Normalize, filter and deduplicate a parallel corpus.

    Args:
        source: The source language, or a comma-separated list such as "hi,te".
        target: Likewise, for the target. With several directions, each has separate files, such as train.en-te.te.
        train: One or more training corpora.
        out: The output directory, for train.SOURCE, train.TARGET, removed.tsv and report.json.
        synthetic: Model-generated corpora. They are written after the real pairs, at the offset that
            train.synthetic.json records.
        valid: Validation corpora. They are normalized but not filtered, and their sentences are removed from `train`.
        test: Test corpora, treated like `valid`.
        exclude: Text files or corpora whose sentences are removed from `train`.
        reading: The encoding and the column selection.
        cleaning: The filter and deduplication settings.
        simplification: Lossy text options, such as lowercasing.
        force: Whether to replace an earlier output at `out`.

    Returns:
        The counts that are written to report.json.
    """
    directions = build_directions(parse_language_codes(source), parse_language_codes(target))
    paths = CorpusPaths(train, synthetic, valid, test, exclude)
    inputs = CorpusInputs.from_paths(directions, paths, reading or ReadSettings(), language_names=(source, target))
    if not inputs.train:
        raise UserError("Give a corpus to clean with --train.")
    check_language_coverage(directions, [entry.direction for entry in inputs.train])
    check_inputs_outside_output(Path(out), inputs.files)
    with CLEAN_FORMAT.create_directory(Path(out), force) as directory:
        output = TextOutput(directory, directions[0] if len(directions) == 1 else None)
        cleaner = CorpusCleaner(inputs, cleaning or CleanSettings(), simplification or Simplification(), output)
        report = cleaner.write_splits(None)
        if len(directions) > 1:  # a file may have a column for a language, but no pairs in it
            check_language_coverage(directions, [partition.direction for partition in cleaner.partitions["train"]])
        CLEAN_FORMAT.write_manifest(directory, asdict(report))
    return report


class CorpusCleaner:
    """Writes the text of each split, and removed.tsv, to `output`."""

    def __init__(
        self,
        inputs: CorpusInputs,
        settings: CleanSettings,
        simplification: Simplification,
        output: TextOutput,
        trained_sources: TrainedSources | None = None,
    ) -> None:
        self._trained_sources = trained_sources  # of a base model; these are not held out
        self._inputs, self._settings, self._output = inputs, settings, output
        self._scanner = CorpusScanner(simplification, check_scripts="wrong-script" not in settings.keep)
        self._excluded = ExcludedSentenceIndex(inputs, self._scanner)
        self._pair_counts: dict[str, Counter[tuple[Direction, bool]]] = defaultdict(Counter)  # by split and partition
        self._side_counts: dict[str, int] = {}  # by evaluation split: 1 if it is source-only, else 2
        self._report = CorpusReport()

    @property
    def partitions(self) -> dict[str, list[CorpusPartition]]:
        """The nonempty partitions of each written split, in file order."""
        return {
            split: [
                CorpusPartition(*direction, is_synthetic, pair_count)
                for (direction, is_synthetic), pair_count in (+self._pair_counts[split]).items()
            ]
            for split in SPLITS
            if split in self._pair_counts
        }

    def write_splits(self, splitting: SplitSettings | None) -> CorpusReport:
        """Run the pipeline. If `splitting` is None, no pairs are held out."""
        for split, entries in self._inputs.evaluation.items():
            _check_corpora_have_pairs(entries, [self._copy_evaluation_set(split, entry) for entry in entries])
        if self._inputs.train:
            self._excluded.add_excluded_inputs()
            with tempfile.TemporaryFile(dir=self._output.directory) as file:
                self._clean_training_pairs(PairSpool(file), splitting)
        self._report.record_partitions(self.partitions, by_direction=len(self._inputs.directions) > 1)
        return self._report

    def _copy_evaluation_set(self, split: str, entry: DirectedCorpus) -> int:
        pair_count = 0
        for block in self._scanner.scan_corpus(entry.corpus, entry.context, strict=True):
            pair_count += len(block.line_numbers)
            self._excluded.add_block(block, entry.context)
            if self._side_counts.setdefault(split, len(block.sentences)) != len(block.sentences):
                raise UserError(f"Some {split} sets have references and some have none. Prepare them separately.")
            for path, sentences in zip(self._output.get_paths(split, entry.direction), block.sentences, strict=False):
                with path.open("ab") as file:
                    file.write("\n".join([*sentences, ""]).encode())
        self._pair_counts[split][entry.direction, False] += pair_count
        return pair_count

    def _clean_training_pairs(self, spool: PairSpool, splitting: SplitSettings | None) -> None:
        provenance, (source, target, malformed_mask, truncated_mask) = self._spool_training_pairs(spool)
        corpus_filter = CorpusFilter(spool, provenance, self._settings)
        corpus_filter.remove_pairs(FilterReason.MALFORMED, malformed_mask)
        corpus_filter.remove_pairs(FilterReason.OVERLONG, truncated_mask)
        corpus_filter.remove_shifted_ranges(source, target)
        corpus_filter.apply_feature_filters(source, target, self._excluded)
        source_codes, target_codes = map(set, zip(*provenance.directions, strict=True))
        ids = SentenceIds.from_keys(source["key"], target["key"], has_joint_ids=bool(source_codes & target_codes))
        trained_mask = np.zeros(spool.pair_count, bool)
        if self._trained_sources:
            for direction in provenance.directions:
                rows = provenance.get_direction_mask(direction)
                trained_mask[rows] = self._trained_sources.contains(hash_source_keys(source["key"][rows], direction))
        del source, target  # lowers peak memory
        for direction in provenance.directions:
            corpus_filter.deduplicate_pairs(ids, direction)
        splits = np.zeros(spool.pair_count, np.uint8)
        if splitting and corpus_filter.kept_mask.any():
            splits = corpus_filter.hold_out_pairs(ids, splitting, self._inputs.evaluation, trained_mask)

        self._report.record_filtering(corpus_filter, provenance, splits)
        if not self._report.kept:
            counts = ", ".join(f"{count:,} {reason}" for reason, count in self._report.reasons.items())
            raise UserError(f"Cleaning removed every training pair ({counts}). Check the corpus, or see --keep.")
        for split, partition in write_training_pairs(spool, provenance, corpus_filter.reasons, splits, self._output):
            self._pair_counts[split][partition.direction, partition.synthetic] = partition.pairs

    def _spool_training_pairs(self, spool: PairSpool) -> tuple[PairProvenance, list[np.ndarray]]:
        """Return the provenance, and [source features, target features, malformed mask, truncated mask]."""
        entries, directions = self._inputs.train, self._inputs.directions
        columns: list[list[np.ndarray]] = [[], [], [], [], []]
        offsets = [0]
        with track_progress("Reading", sum(entry.corpus.byte_count for entry in entries)) as advance:
            for corpus_index, entry in enumerate(entries):
                last_real_line = np.inf if entry.real_pair_count is None else entry.real_pair_count
                for block in self._scanner.scan_corpus(entry.corpus, replace(entry.context, on_progress=advance)):
                    spool.add_block(corpus_index, block)
                    synthetic_mask = block.line_numbers > last_real_line
                    arrays = (synthetic_mask, *block.features, block.malformed_mask, block.truncated_mask)
                    for column, array in zip(columns, arrays, strict=True):
                        column.append(array)
                offsets.append(spool.pair_count)
        pair_counts = np.diff(offsets)
        _check_corpora_have_pairs(entries, pair_counts.tolist())
        names = shorten_paths([entry.corpus.files[0] for entry in entries])
        if len(directions) > 1:
            names = [f"{name} ({'-'.join(entry.direction)})" for name, entry in zip(names, entries, strict=True)]
        corpus_rows = [slice(*bounds) for bounds in pairwise(offsets)]
        indices = np.array([directions.index(entry.direction) for entry in entries], np.uint16).repeat(pair_counts)
        synthetic_mask, *other_arrays = (np.concatenate(columns.pop(0)) for _ in range(5))
        return PairProvenance(names, corpus_rows, directions, indices, synthetic_mask), other_arrays


def _check_corpora_have_pairs(entries: list[DirectedCorpus], pair_counts: list[int]) -> None:
    """A multilingual file may lack some directions, but not all."""
    nonempty_names = {entry.corpus.name for entry, count in zip(entries, pair_counts, strict=True) if count}
    for entry in entries:
        if entry.corpus.name not in nonempty_names:
            raise make_no_pairs_error(entry.corpus.name)
