"""An English-Hindi corpus of any size whose vocabulary keeps growing, as real text's does.

Each pair joins the first half of one Bible verse to the second half of another, with two synthetic names from a
power law. `python -m benchmarks.growing_corpus BIBLE_DIRECTORY PREFIX PAIRS`
"""

import sys
from pathlib import Path

import numpy as np

from fairseq_indic.io.files import read_lines

_CONSONANTS = dict(zip("kgjtdnpbmyrlvsh", "कगजतदनपबमयरलवसह", strict=True))
_VOWELS = {"a": "ा", "i": "ि", "u": "ु", "e": "े", "o": "ो"}
_SYLLABLES = {
    "en": [consonant + vowel for consonant in _CONSONANTS for vowel in _VOWELS],
    "hi": [consonant + vowel for consonant in _CONSONANTS.values() for vowel in _VOWELS.values()],
}
_DUPLICATE_FRACTION = 0.03
_BLOCK_PAIRS = 50_000


def write_growing_corpus(bible_directory: Path, prefix: Path, pair_count: int) -> None:
    """Write PREFIX.en and PREFIX.hi. A smaller corpus is a prefix of a larger one."""
    for language, syllables in _SYLLABLES.items():
        verses = [line.split() for line in read_lines(bible_directory / f"train.{language}.gz")]
        heads = [" ".join(words[: len(words) // 2]).encode() for words in verses]
        tails = [" ".join(words[len(words) // 2 :]).encode() for words in verses]
        stems = [(first + second).encode() for first in syllables for second in syllables]
        suffixes = [b"", *(syllable.encode() for syllable in syllables), *stems]
        random = np.random.RandomState(0)
        with Path(f"{prefix}.{language}").open("wb") as file:
            for start in range(0, pair_count, _BLOCK_PAIRS):
                ranks = np.minimum(5000 * random.pareto(0.4, (2, _BLOCK_PAIRS)), 1e18).astype(np.int64)
                rest, stem = np.divmod(ranks, len(stems))
                last, middle = np.divmod(rest, len(suffixes))
                choices = np.vstack(
                    [random.randint(len(verses), size=(2, _BLOCK_PAIRS)), stem, middle, last % len(suffixes)]
                )
                duplicates = np.flatnonzero(random.random_sample(_BLOCK_PAIRS) < _DUPLICATE_FRACTION)
                choices[:, duplicates] = choices[:, duplicates // 2]
                file.writelines(
                    b"%b%b%b %b %b%b%b %b\n"
                    % (stems[s], suffixes[m], suffixes[e], heads[head], stems[t], suffixes[n], suffixes[f], tails[tail])
                    for head, tail, s, t, m, n, e, f in choices.T[: pair_count - start].tolist()
                )


if __name__ == "__main__":
    write_growing_corpus(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
