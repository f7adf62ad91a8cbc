"""The training text of the shipped detector, and the held-out part of FLORES."""

import json
import random
import re
from functools import cache
from itertools import cycle
from pathlib import Path
from string import ascii_lowercase

from fairseq_indic.io.files import read_lines
from fairseq_indic.text.normalization import normalize
from fairseq_indic.transliteration.alphabets import find_words
from fairseq_indic.transliteration.transliterator import load_transliterator
from scripts.transliteration_rules import sample_romanization

EVERYDAY_SENTENCES_PATH = Path(__file__).with_name("everyday_sentences.txt")
_MAX_SOURCE_LINES = 4000  # of one source, so that none dominates

# FLORES takes up to five consecutive sentences from an article. Blocks of 50 are held out, and the four at each end
# are not scored, so no test sentence shares an article with a training sentence.
_TRAIN_INDICES = [index for index in range(997) if not 100 <= index % 250 < 150]
_TEST_INDICES = [index for index in range(997) if 104 <= index % 250 < 146]

_FILES = {
    "hi": ["massive/train.hi", "stories/mono.hi", "libreoffice/train.en-hi.hi", "joshua/dev.hi-en.hi", "bible/dev.hi"],
    "bn": ["massive/train.bn", "stories/mono.bn", "libreoffice/train.en-bn.bn", "bible/dev.bn"],
    "en": [
        "massive/train.en",
        "stories/pages.en-hi.en",
        "libreoffice/train.en-hi.en",
        "joshua/dev.hi-en.en.0",
        "joshua/dev.te-en.en.0",
    ],
    "su": ["sundanese/nusax-train.su", "sundanese/mozilla.su"],
}
_ROMANIZED_FILES = {
    "hi-Latn": ["massive/train.hi", "stories/mono.hi", "open/tatoeba.en-hi.hi", "joshua/dev.hi-en.hi"],
    **{f"{code}-Latn": [f"massive/train.{code}", f"stories/mono.{code}"] for code in ("bn", "ml", "ta", "te")},
    "und-romanised": ["flores/dev.gu", "flores/dev.kn", "flores/dev.or", "open/tatoeba.en-mr.mr"],
}
_WORD_LISTS = {
    **{language: [language] for language in ("bn", "en", "hi", "id", "ur")},
    "und-arabic": ["ar", "fa"],
    "und-romance": ["ca", "es", "fr", "it", "pt", "ro"],
    "und-germanic": ["da", "de", "nl", "sv"],
    "und-other": ["cs", "fi", "fil", "hu", "lt", "pl", "sh", "tr", "vi"],
}


def read_data_lines(data_directory: Path, name: str) -> list[str]:
    """Read the file `name` in `data_directory`, or its gzipped version."""
    path = data_directory / name
    return list(read_lines(path if path.exists() else data_directory / f"{name}.gz"))


def read_held_out_flores(data_directory: Path, language: str) -> list[str]:
    lines = read_data_lines(data_directory, f"flores/dev.{language}")
    return [lines[index] for index in _TEST_INDICES]


def read_xquad(data_directory: Path, name: str) -> list[str]:
    return [json.loads(line)["text"] for line in read_data_lines(data_directory, f"xquad/{name}.jsonl")]


def load_sources(data_directory: Path, profile: str) -> list[list[str]]:
    """Return the lines of every source for `profile`: a language code, or a group of other languages."""
    sources = [read_data_lines(data_directory, name)[:_MAX_SOURCE_LINES] for name in _FILES.get(profile, [])]
    if profile in _ROMANIZED_FILES:
        rng = random.Random(0)
        sources = [
            romanize_lines(read_data_lines(data_directory, name)[:1500], name.rpartition(".")[2], rng)
            for name in _ROMANIZED_FILES[profile]
        ]
        english = _sample_word_list("en", 1000)  # such text borrows freely from English
        nouns = cycle(word for line in english for word in line.split() if len(word) > 3)
        sources = [[f"{line} {next(nouns)}" for line in lines] for lines in sources]
    elif profile == "und-other":
        rng = random.Random(0)
        sources.append(["".join(rng.choices(f"{ascii_lowercase}   ", k=30)) for _ in range(150)])  # random keystrokes
    elif not profile.startswith("und"):
        lines = read_data_lines(data_directory, f"flores/dev.{profile}")
        sources.append([lines[index] for index in _TRAIN_INDICES])
    for language in _WORD_LISTS.get(profile, []):
        sources.append(_sample_word_list(language, 12_000 // len(_WORD_LISTS[profile])))
    if everyday := load_everyday_sentences().get(profile):
        sources.append(everyday)
    return sources


@cache
def load_everyday_sentences() -> dict[str, list[str]]:
    parts = re.split(r"(?m)^\[(.+)\]$", EVERYDAY_SENTENCES_PATH.read_text(encoding="utf-8"))
    return {
        name: [sentence.strip() for sentence in re.split(r"[|\n]", text) if sentence.strip()]
        for name, text in zip(parts[1::2], parts[2::2], strict=True)
    }


def _sample_word_list(language: str, line_count: int) -> list[str]:
    """Sample words by frequency. The detector ignores word order, so these lines are equivalent to sentences."""
    from wordfreq import get_frequency_dict

    frequencies = get_frequency_dict(language, "small")
    words = random.Random(0).choices(list(frequencies), list(frequencies.values()), k=16 * line_count)
    return [" ".join(words[start : start + 16]) for start in range(0, len(words), 16)]


def romanize_lines(lines: list[str], language: str, rng: random.Random) -> list[str]:
    """Approximate how `lines` are typed on a Latin keyboard: each word by the transliterator, or by rule."""
    transliterator = load_transliterator(language, f"{language}-Latn")
    sentences = [find_words(normalize(line), transliterator.source.script) for line in lines]
    spellings = iter(transliterator.transliterate_words([word for words in sentences for word in words]))
    return [
        " ".join(rng.choice([next(spellings), sample_romanization(word, language, rng)]) for word in words)
        for words in sentences
    ]
