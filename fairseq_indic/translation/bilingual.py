"""What glossaries and translation memories share: matching their files to the directions of a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from threading import Lock

from fairseq_indic.corpus.readers.base import ColumnsError, ReadContext, is_in_script
from fairseq_indic.corpus.settings import ReadSettings
from fairseq_indic.errors import UserError
from fairseq_indic.languages import Direction, find_language

_SCRIPT_SAMPLE_PAIRS = 200


class BilingualResource[File, Entries, Index](ABC):
    """Builds an index of `files` for each direction on first use. Thread-safe.

    Args:
        files: The inputs. The string form of each is its name.
        settings: How they are parsed.
    """

    def __init__(self, files: Sequence[File], settings: ReadSettings) -> None:
        self._files, self._settings = files, settings
        self._indexes: dict[Direction, Index] = {}
        self._lock = Lock()

    def load_directions(self, directions: Iterable[Direction]) -> None:
        """Index `directions`, or raise UserError if a file has none of them. A direction may have no entries."""
        with self._lock:
            entries: dict[Direction, list[Entries]] = {key: [] for key in directions if key not in self._indexes}
            contexts = [
                ReadContext(find_language(source), find_language(target), self._settings) for source, target in entries
            ]
            for file in self._files if contexts else ():
                for context, file_entries in self._read_directions(file, contexts):
                    entries[context.direction].append(file_entries)
            self._indexes |= {direction: self._build_index(parts, direction) for direction, parts in entries.items()}

    def get_index(self, direction: Direction) -> Index:
        """Return the index for the language codes in `direction`."""
        if direction not in self._indexes:
            self.load_directions([direction])
        return self._indexes[direction]

    def _read_directions(self, file: File, contexts: list[ReadContext]) -> list[tuple[ReadContext, Entries]]:
        matches, errors = [], []
        for context in contexts:
            try:
                matches.append((context, self._read_entries(file, context)))
            except ColumnsError as error:
                errors.append(error)
        if not matches:
            raise errors[0]
        if len({frozenset(context.direction) for context, _ in matches}) == 1:
            return matches
        if certain_matches := [match for match in matches if self._identifies_languages(file, match[0])]:
            return certain_matches
        choices = " or ".join("-".join(context.direction) for context, _ in matches)
        raise UserError(f"{file} could be {choices}. Name the languages in its header.")

    @abstractmethod
    def _read_entries(self, file: File, context: ReadContext) -> Entries:
        """Read the direction of `context` from `file`. Raise ColumnsError if it lacks that direction."""

    @abstractmethod
    def _identifies_languages(self, file: File, context: ReadContext) -> bool:
        """Return whether `file` is for the direction of `context` on better evidence than its scripts."""

    @abstractmethod
    def _build_index(self, entries: list[Entries], direction: Direction) -> Index:
        """Index the `entries` of each file. A later file overrides an earlier one."""


def find_side_order(sides: Sequence[Sequence[str]], context: ReadContext) -> tuple[int, int] | None:
    """Return the indices of the source and the target among two `sides` by their scripts, or None if neither fits."""
    samples = [side[:: 1 + len(side) // _SCRIPT_SAMPLE_PAIRS] for side in sides]
    for source, target in ((0, 1), (1, 0)):
        if is_in_script(context.source, samples[source]) and is_in_script(context.target, samples[target]):
            return source, target
    return None
