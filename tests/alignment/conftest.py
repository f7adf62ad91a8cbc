"""A synthetic language pair with gold links: subject-verb-object to subject-object-verb with postpositions."""

import random
from dataclasses import dataclass

import pytest

NOUNS = [f"{a}{b}" for a in "bdgklmnprs" for b in ("ana", "ilo", "ute")]
VERBS = [f"{a}{b}" for a in "bdgklmnp" for b in ("omit", "erat")]
_DEVANAGARI = str.maketrans("abdegiklmnoprstu", "अबदएगइकलमनओपरसतउ")


@dataclass(frozen=True)
class SyntheticCorpus:
    sources: list[str]
    targets: list[str]
    links: list[set[tuple[int, int]]]


def translate_word(word: str) -> str:
    return "में" if word == "in" else word.translate(_DEVANAGARI)


def generate_corpus(pair_count: int, seed: int = 0) -> SyntheticCorpus:
    rng = random.Random(seed)
    sources, targets, links = [], [], []
    for _ in range(pair_count):
        subject, direct_object, location = rng.sample(NOUNS, 3)
        words, order = [subject, rng.choice(VERBS), "the", direct_object], [0, 3, 1]
        if rng.random() < 0.5:
            words, order = [*words, "in", location], [0, 5, 4, 3, 1]
        sources.append(" ".join(words))
        targets.append(" ".join(translate_word(words[i]) for i in order))
        links.append({(i, j) for j, i in enumerate(order)})
    return SyntheticCorpus(sources, targets, links)


@pytest.fixture(scope="session")
def corpus():
    return generate_corpus(1200)


@pytest.fixture
def write_corpus(tmp_path):
    def write(name, sources, targets):
        for language, lines in (("en", sources), ("hi", targets)):
            (tmp_path / f"{name}.{language}").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return tmp_path / name

    return write
