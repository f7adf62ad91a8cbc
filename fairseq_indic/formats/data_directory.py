"""The DATA directory: its manifest, and the names of its text, dataset and dictionary files."""

from dataclasses import asdict, dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Self

from fairseq_indic.formats.manifest import DirectoryFormat
from fairseq_indic.io.files import StrPath
from fairseq_indic.languages import Direction

DATA_FORMAT = DirectoryFormat("DATA", "data.json", 2, "fairseq-indic prepare")  # version 1 has no "parts" key


def get_dictionary_path(directory: Path, language: str) -> Path:
    """Return the path of the fairseq dictionary for the side named `language`, in a DATA or MODEL `directory`."""
    return directory / f"dict.{language}.txt"


@dataclass(frozen=True)
class CorpusPartition:
    """A contiguous range of pairs in one direction, either all real or all synthetic. The field names are stored."""

    source_language: str
    target_language: str
    synthetic: bool
    pairs: int  # count

    @property
    def direction(self) -> Direction:
        return self.source_language, self.target_language


@dataclass(frozen=True)
class DataDirectory:
    """The layout of a DATA directory.

    Args:
        path: The directory.
        source_language: The source side's name in file names: a language code, or "mul" for several languages.
        target_language: Likewise, for the target side.
        splits: The number of pairs in each of train, valid and test that is present.
        partitions: Each split's partitions, in file order. By default a split is one partition of real pairs.
    """

    path: Path
    source_language: str
    target_language: str
    splits: dict[str, int] = field(default_factory=dict)
    partitions: dict[str, list[CorpusPartition]] = field(default_factory=dict)

    @classmethod
    def open(cls, path: StrPath) -> Self:
        """Read the manifest of the DATA directory `path`."""
        fields = DATA_FORMAT.read_manifest(Path(path))
        partitions = {
            split: [CorpusPartition(**entry) for entry in entries] for split, entries in fields.get("parts", {}).items()
        }
        return cls(Path(path), fields["source_language"], fields["target_language"], fields["splits"], partitions)

    def write_manifest(self) -> None:
        fields = {name: getattr(self, name) for name in ("source_language", "target_language", "splits")}
        partitions = {split: list(map(asdict, self.get_partitions(split))) for split in self.splits}
        DATA_FORMAT.write_manifest(self.path, {**fields, "parts": partitions})

    def get_partitions(self, split: str) -> list[CorpusPartition]:
        """Return the nonempty partitions of `split`, in file order."""
        if not (pair_count := self.splits.get(split)):
            return []
        default_partition = CorpusPartition(self.source_language, self.target_language, False, pair_count)
        return self.partitions.get(split) or [default_partition]

    def get_row_ranges(self, split: str) -> dict[CorpusPartition, range]:
        """Return each partition's row indices in the files of `split`."""
        partitions = self.get_partitions(split)
        offsets = accumulate((partition.pairs for partition in partitions), initial=0)
        return {partition: range(*bounds) for partition, bounds in zip(partitions, pairwise(offsets), strict=True)}

    def get_directions(self, split: str) -> list[Direction]:
        return list(dict.fromkeys(partition.direction for partition in self.get_partitions(split)))

    def get_text_path(self, split: str, language: str) -> Path:
        """Return the path of the cleaned text: one sentence per line, in dataset order and in its native script."""
        return self.path / f"{split}.{language}"

    def get_dataset_prefix(self, split: str, language: str) -> Path:
        """Return the path of the indexed dataset, without `.bin` and `.idx`."""
        return self.path / f"{split}.{self.source_language}-{self.target_language}.{language}"

    def get_lemmas_prefix(self, split: str) -> Path:
        """Return the prefix of the dataset that `--factors morphology` adds, parallel to the source dataset.

        It has a word's packed lemma form at its first subword, -1 at its other subwords, and 0 if there is no lemma.
        """
        return Path(f"{self.get_dataset_prefix(split, self.source_language)}.lemmas")
