"""The tagger's sufficient statistics, and the TAGGER directory that stores them."""

import gzip
import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from fairseq_indic.errors import UserError
from fairseq_indic.formats.manifest import DirectoryFormat
from fairseq_indic.io.atomic import write_atomically

TAGGER_FORMAT = DirectoryFormat("TAGGER", "tagger.json", 1, "fairseq-indic tagger train")
_COUNTS_FILE = "counts.json.gz"


class State(NamedTuple):
    """A hidden state. A frequent word has lexicalized states, whose `word` is its folded form."""

    upos: str
    features: tuple[str, ...] = ()
    word: str = ""


@dataclass(frozen=True, eq=False)
class TaggerCounts:
    language: str
    credit: str  # the source and licence of the training data
    states: list[State]  # sorted; the id `len(states)` is the sentence boundary
    trigrams: np.ndarray  # [trigram, (first state, second state, third state, count)]
    # One lexicon entry for each observed combination of form, lemma, case and state:
    forms: list[str]
    lemmas: list[str | None]
    entries: np.ndarray  # [entry, (case, state, count)]; the count is 0 for a form from an inflection table

    def compute_tag_ids(self) -> np.ndarray:
        """Return each state's tag id. The states are sorted, so the ids are non-decreasing."""
        return np.unique([state.upos for state in self.states], return_inverse=True)[1]

    def start_probability(self, upos: str) -> float:
        """Return the unsmoothed fraction of the training sentences whose first tag is `upos`."""
        initial_trigrams = self.trigrams[self.trigrams[:, 1] == len(self.states)]
        has_tag = np.array([state.upos == upos for state in self.states])
        return float(initial_trigrams[has_tag[initial_trigrams[:, 2]], 3].sum() / initial_trigrams[:, 3].sum())

    def serialize(self) -> bytes:
        """Return the counts as column-oriented JSON, without `language` and `credit`."""
        columns = {
            "states": self.states,
            "trigrams": self.trigrams.T.tolist(),
            "forms": self.forms,
            "lemmas": self.lemmas,
            "entries": self.entries.T.tolist(),
        }
        return json.dumps(columns, ensure_ascii=False, separators=(",", ":")).encode()

    def save(self, directory: Path) -> None:
        """Write the counts and the manifest into the TAGGER `directory`."""
        with write_atomically(directory / _COUNTS_FILE) as temporary_path:
            temporary_path.write_bytes(gzip.compress(self.serialize(), compresslevel=6, mtime=0))
        TAGGER_FORMAT.write_manifest(directory, {"language": self.language, "credit": self.credit})

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read the TAGGER `directory`."""
        manifest, path = TAGGER_FORMAT.read_manifest(directory), directory / _COUNTS_FILE
        try:
            columns = json.loads(gzip.decompress(path.read_bytes()))
            return cls(
                manifest["language"],
                manifest["credit"],
                [State(upos, tuple(features), word) for upos, features, word in columns["states"]],
                np.array(columns["trigrams"], np.int64).T,
                columns["forms"],
                columns["lemmas"],
                np.array(columns["entries"], np.int64).T,
            )
        except (OSError, EOFError, zlib.error, ValueError, LookupError) as error:
            command = TAGGER_FORMAT.creator_command
            raise UserError(f"{path} is corrupt ({error}). Copy it again, or recreate it with `{command}`.") from error
