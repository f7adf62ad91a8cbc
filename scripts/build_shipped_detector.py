"""Rebuild the shipped detector: `python -m scripts.build_shipped_detector DATA_DIRECTORY [SCRIPT...]`.

It needs scikit-learn and wordfreq. scripts/detection_text.py names the files in DATA_DIRECTORY.
"""

import random
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from fairseq_indic.detection.features import NgramProfiles, compute_features
from fairseq_indic.detection.model import SHIPPED_MODEL_DIRECTORY, ScriptModel, compute_majority_vote
from fairseq_indic.detection.training import convert_to_ensemble, estimate_profiles, fit_classifiers
from fairseq_indic.detection.words import ALL_SCRIPTS, find_words
from scripts.detection_text import load_sources

# Every profile's relative share of the classifiers' examples: the prior, which decides ambiguous words.
PROFILE_PRIORS = {
    "Arab": {"ks": 1, "sd": 1, "ur": 3, "und-arabic": 1},
    "Beng": {"as": 1.5, "bn": 5, "mni": 1},
    "Deva": {"hi": 10, "mai": 1, "mr": 2.5, "ne": 2, "sa": 1},
    "Latn": {
        **{"en": 10, "id": 1.2, "su": 1.5},
        **{"hi-Latn": 2, "bn-Latn": 0.5, "ml-Latn": 0.5, "ta-Latn": 0.5, "te-Latn": 0.5},
        **dict.fromkeys(["und-germanic", "und-other", "und-romance", "und-romanised"], 0.4),
    },
}
MAX_NGRAMS = {"Arab": 40_000, "Beng": 50_000, "Deva": 80_000, "Latn": 36_000}  # for each profile
EXAMPLE_COUNT = 60_000
FOLD_COUNT = 5
EXAMPLE_LENGTHS = (1, 2, 2, 3, 3, 4, 5, 7, 12, 60)  # words in an example
FREQUENCY_EXPONENT = 0.7  # dampens word counts, so that one source's frequent words don't dominate

type Source = list[list[str]]  # the words of each line


def extract_line_words(lines: list[str], script: str) -> Source:
    words = find_words(lines)
    types = words.get_strings(words.type_words)
    source: Source = [[] for _ in lines]
    in_script = words.script_indices == ALL_SCRIPTS.index(script)
    for line, type_index in zip(
        words.text_indices[in_script].tolist(), words.type_indices[in_script].tolist(), strict=True
    ):
        source[line].append(types[type_index].lower())
    return [line for line in source if line]


def split_fold(source: Source, fold: int) -> tuple[Source, Source]:
    """Return the training and held-out lines of `fold`. Folds are contiguous, to keep a document's lines together."""
    start, end = len(source) * fold // FOLD_COUNT, len(source) * (fold + 1) // FOLD_COUNT
    return source[:start] + source[end:], source[start:end]


def learn_profiles(corpora: list[list[Source]], script: str) -> NgramProfiles:
    tables = []
    for corpus in corpora:
        table: Counter[str] = Counter()
        for source in corpus:
            for word, count in Counter(word for line in source for word in line).items():
                table[word] += count**FREQUENCY_EXPONENT
        tables.append(table)
    return estimate_profiles(tables, MAX_NGRAMS[script])


def sample_fragments(corpus: list[Source], count: int, rng: random.Random) -> Source:
    fragments = []
    for source in rng.choices(corpus, [min(len(source), 150) for source in corpus], k=count):
        line, length = rng.choice(source), rng.choice(EXAMPLE_LENGTHS)
        start = rng.randint(0, max(0, len(line) - length))
        fragments.append(line[start : start + length])
    return fragments


def build_model(data_directory: Path, script: str) -> ScriptModel:
    priors, rng = PROFILE_PRIORS[script], random.Random(0)
    corpora = [
        [extract_line_words(lines, script) for lines in load_sources(data_directory, profile)] for profile in priors
    ]
    examples, labels, lengths = [], [], []
    for fold in range(FOLD_COUNT):  # cross-validation: the classifiers must train on scores of held-out text
        parts = [[split_fold(source, fold) for source in corpus] for corpus in corpora]
        profiles = learn_profiles([[training for training, _ in corpus] for corpus in parts], script)
        for (profile, prior), corpus in zip(priors.items(), parts, strict=True):
            count = round(EXAMPLE_COUNT / FOLD_COUNT * prior / sum(priors.values()))
            texts = sample_fragments([held_out for _, held_out in corpus], count, rng)
            evidence = profiles.compute_evidence([word for text in texts for word in text])
            examples.append(compute_features(np.add.reduceat(evidence, np.cumsum([0, *map(len, texts[:-1])]))))
            labels += ["und" if profile.startswith("und-") else profile] * count
            lengths += map(len, texts)
    languages, classes = np.unique(labels, return_inverse=True)
    ensemble = convert_to_ensemble(*fit_classifiers(np.vstack(examples), classes))

    is_correct = compute_majority_vote(ensemble.compute_scores(np.vstack(examples)))[0] == classes
    for class_index, language in enumerate(languages):
        buckets = [
            is_correct[(classes == class_index) & (np.digitize(lengths, (2, 4, 10)) == bucket)] for bucket in range(4)
        ]
        print(
            script, language, "accuracy at 1, 2-3, 4-9 and more words:", *(f"{bucket.mean():.1%}" for bucket in buckets)
        )
    return ScriptModel(tuple(languages.tolist()), learn_profiles(corpora, script), ensemble)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for name in sys.argv[2:] or PROFILE_PRIORS:
        build_model(Path(sys.argv[1]), name).save(SHIPPED_MODEL_DIRECTORY / f"{name}.npz")
