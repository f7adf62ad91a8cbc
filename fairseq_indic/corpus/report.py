"""The corpus report: counts of read, removed and written pairs, and vocabulary coverage of held-out text."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from fairseq_indic.corpus.filters import CorpusFilter, PairProvenance, count_filter_reasons
from fairseq_indic.corpus.splitting import SPLITS
from fairseq_indic.formats.data_directory import CorpusPartition, DataDirectory
from fairseq_indic.formats.indexed_dataset import read_indexed_dataset
from fairseq_indic.io.files import read_lines
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.text.tokenization import TOKEN_MASK

_MAX_COVERAGE_SENTENCES = 5000


@dataclass(frozen=True)
class Coverage:
    """The training vocabulary's coverage of one language's held-out text. Rates are in [0, 1]."""

    split: str
    word_coverage: float | None  # the fraction of word types seen in training; None for a reused vocabulary
    unknown_word_rate: float | None  # the fraction of word tokens not seen in training
    symbols: int  # the vocabulary size
    unknown_symbol_rate: float  # the fraction of ids that are <unk>
    symbols_per_word: float

    def __str__(self) -> str:
        encoding_summary = f"{self.symbols:,} symbols, {self.symbols_per_word:.2f} a word"
        if self.word_coverage is None:
            return f"unknown rate {self.unknown_symbol_rate:.1%} ({encoding_summary})."
        return (
            f"vocabulary coverage {self.word_coverage:.1%}; unknown-word rate {self.unknown_word_rate:.1%} "
            f"before encoding, {self.unknown_symbol_rate:.1%} after ({encoding_summary})."
        )


@dataclass
class CorpusReport:
    """The result of `clean` and `prepare`. The field names are the keys of report.json."""

    read: int = 0  # training pairs: always kept + removed
    kept: int = 0  # including the held-out pairs
    removed: int = 0
    reasons: dict[str, int] = field(default_factory=dict)  # removed pairs, by FilterReason label
    corpora: list[dict[str, str | int]] = field(default_factory=list)  # file, read, kept and removed, per corpus
    sources_with_several_translations: int = 0
    targets_with_several_translations: int = 0
    splits: dict[str, int] = field(default_factory=dict)  # written pairs
    held_out: dict[str, int] = field(default_factory=dict)  # the written pairs that came from the training corpora
    synthetic: dict[str, int] = field(default_factory=dict)  # read, kept and removed synthetic pairs
    directions: dict[str, dict[str, int]] = field(default_factory=dict)  # written pairs, if multilingual
    coverage: dict[str, Coverage] = field(default_factory=dict)  # by language

    def record_filtering(self, corpus_filter: CorpusFilter, provenance: PairProvenance, splits: np.ndarray) -> None:
        """Set the counts of read, removed and held-out pairs. `splits` has each pair's index in SPLITS."""
        reasons, synthetic_mask = corpus_filter.reasons, provenance.synthetic_mask
        self.read, self.kept, self.removed = _count_pairs(reasons).values()
        self.reasons = count_filter_reasons(reasons)
        corpora = zip(provenance.corpus_names, provenance.corpus_rows, strict=True)
        self.corpora = [{"file": name, **_count_pairs(reasons[rows])} for name, rows in corpora if len(reasons[rows])]
        self.synthetic = _count_pairs(reasons[synthetic_mask]) if synthetic_mask.any() else {}
        ambiguous_counts = corpus_filter.ambiguous_sentence_counts.tolist()
        self.sources_with_several_translations, self.targets_with_several_translations = ambiguous_counts
        split_sizes = zip(SPLITS, np.bincount(splits).tolist(), strict=False)
        self.held_out = {split: size for split, size in split_sizes if size and split != "train"}

    def record_partitions(self, partitions_by_split: dict[str, list[CorpusPartition]], by_direction: bool) -> None:
        """Set the counts of written pairs for each split and, if `by_direction`, for each direction."""
        for split, partitions in partitions_by_split.items():
            self.splits[split] = sum(partition.pairs for partition in partitions)
            for partition in partitions if by_direction else ():
                counts = self.directions.setdefault("-".join(partition.direction), {})
                counts["synthetic" if partition.synthetic else split] = partition.pairs

    def __str__(self) -> str:
        lines = []
        if self.read:
            details = f" ({self.removed / self.read:.1%}), listed in removed.tsv:" if self.removed else "."
            lines.append(f"Read {self.read:,} training pairs: kept {self.kept:,}, removed {self.removed:,}{details}")
            lines += [f"  {reason:<14}{count:>10,}" for reason, count in self.reasons.items()]
            if self.synthetic:
                lines.append(
                    "Synthetic among them: {read:,}, kept {kept:,}, removed {removed:,}.".format(**self.synthetic)
                )
            lines.append(
                f"Sentences with several translations: {self.sources_with_several_translations:,} sources, "
                f"{self.targets_with_several_translations:,} targets."
            )
        sizes = (f"{split} {size:,}{' (held out)' * (split in self.held_out)}" for split, size in self.splits.items())
        lines.append(f"Pairs written: {', '.join(sizes)}.")
        for direction, counts in self.directions.items():
            lines.append(f"  {direction}: {', '.join(f'{name} {count:,}' for name, count in counts.items())}")
        lines += [f"{language}, {coverage.split}: {coverage}" for language, coverage in self.coverage.items()]
        return "\n".join(lines)


def _count_pairs(reasons: np.ndarray) -> dict[str, int]:
    removed_count = int(np.count_nonzero(reasons))
    return {"read": len(reasons), "kept": len(reasons) - removed_count, "removed": removed_count}


class CoverageMeter:
    """Measures Coverage on the validation set, else on the test set. Words are delimited by white space.

    Args:
        data: A DATA directory whose text files are complete.
        side: 0 for source, 1 for target.
        language: The code of a language on that side.
    """

    def __init__(self, data: DataDirectory, side: int, language: str) -> None:
        self._data, self._side, self._side_name = data, side, (data.source_language, data.target_language)[side]
        self._split = "valid" if "valid" in data.splits else "test"
        row_ranges = data.get_row_ranges(self._split).items()
        language_rows = (rows for partition, rows in row_ranges if partition.direction[side] == language)
        self._rows = next(language_rows, range(0))[:_MAX_COVERAGE_SENTENCES]
        path = data.get_text_path(self._split, self._side_name)
        lines = islice(read_lines(path), self._rows.start, self._rows.stop) if path.exists() else ()
        self._word_counts = Counter(" ".join(lines).split())
        self._unseen_words = set(self._word_counts)

    def add_training_words(self, word_counts: Counter[str]) -> None:
        self._unseen_words = {word for word in self._unseen_words if word not in word_counts}

    def compute_coverage(self, pipeline: TextPipeline, has_training_words: bool) -> Coverage | None:
        """Return None if there is no text. The dataset must already be binarized with `pipeline`."""
        if not (word_count := self._word_counts.total()):
            return None
        tokens, sizes = read_indexed_dataset(self._data.get_dataset_prefix(self._split, self._side_name))
        tokens, sizes = tokens[sizes[: self._rows.start].sum() :], sizes[self._rows.start : self._rows.stop]
        has_language_tag = self._side == 0 and len(pipeline.settings.target_languages) > 1
        token_count = int(sizes.sum()) - (1 + has_language_tag) * len(sizes)  # without EOS and tags
        unknown_token_count = int((tokens[: sizes.sum()].astype("i8") & TOKEN_MASK == pipeline.special_ids.unk).sum())
        unknown_word_count = sum(self._word_counts[word] for word in self._unseen_words)
        return Coverage(
            split=self._split,
            word_coverage=1 - len(self._unseen_words) / len(self._word_counts) if has_training_words else None,
            unknown_word_rate=unknown_word_count / word_count if has_training_words else None,
            symbols=len((pipeline.source_symbols, pipeline.target_symbols)[self._side]),
            unknown_symbol_rate=unknown_token_count / max(1, token_count),
            symbols_per_word=token_count / word_count,
        )
