"""The tagger's accuracy and speed against NLTK's: `python -m benchmarks.tagging DATA_DIRECTORY`."""

import copy
import gc
import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from nltk.tag import PerceptronTagger, TnT

from benchmarks.harness import FAIRSEQ_INDIC, measure_command, publish_results
from fairseq_indic.io.files import read_lines
from fairseq_indic.ragged import index_words
from fairseq_indic.tagging.tagger import Tagger, evaluate_tagger
from fairseq_indic.tagging.training import count_shards
from fairseq_indic.tagging.treebank import Sentence, Word, read_shards
from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.tokenization import tokenize

FOLD_COUNT = 5
REPEATS = 3
Text = list[list[str]]


def read_treebank(data_directory: Path, name: str) -> list[Sentence]:
    return [sentence for shard in read_shards(data_directory / "ud" / f"{name}.conllu.gz") for sentence in shard]


def split_folds(sentences: list[Sentence]) -> list[tuple[list[Sentence], list[Sentence]]]:
    """Return contiguous (train, test) splits, because adjacent sentences share words."""
    boundaries = [len(sentences) * fold // FOLD_COUNT for fold in range(FOLD_COUNT + 1)]
    return [
        (sentences[: boundaries[k]] + sentences[boundaries[k + 1] :], sentences[boundaries[k] : boundaries[k + 1]])
        for k in range(FOLD_COUNT)
    ]


def train_baselines(sentences: list[Sentence]) -> dict:
    random.seed(1)
    baselines = {"TnT": TnT(), "TnT with case": TnT(C=True), "Perceptron": PerceptronTagger(load=False)}
    for baseline in baselines.values():
        baseline.train([[(word.form, word.upos) for word in sentence.words] for sentence in sentences])
    return baselines


def get_forms(sentences: list[list[Word]]) -> Text:
    return [[word.form for word in sentence] for sentence in sentences]


def strip_case_and_punctuation(sentences: list[list[Word]]) -> list[list[Word]]:
    stripped = [
        [word._replace(form=word.form.lower()) for word in words if word.upos != "PUNCT"] for words in sentences
    ]
    return [sentence for sentence in stripped if sentence]


def measure_accuracy(name: str, trials: list[tuple[Tagger, dict, list[list[Word]]]]) -> dict:
    totals: Counter[str] = Counter()
    for tagger, baselines, gold in trials:
        ours = evaluate_tagger(tagger, gold)
        totals.update(words=ours.words, upos=ours.upos * ours.words, feats=ours.feats * ours.words)
        totals.update(lemma=(ours.lemma or 0) * ours.words)
        for baseline_name, baseline in baselines.items():
            for sentence, tagged in zip(gold, baseline.tag_sents(get_forms(gold)), strict=True):
                totals[baseline_name] += 100 * sum(
                    word.upos == tag for word, (_, tag) in zip(sentence, tagged, strict=True)
                )
    percent = {key: round(total / totals["words"], 1) for key, total in totals.items()}
    return {
        "Treebank": name,
        "Words": totals["words"],
        "TnT": max(percent["TnT"], percent["TnT with case"]),
        "Perceptron": percent["Perceptron"],
        "Ours": percent["upos"],
        "Our features": percent["feats"],
        "Our lemmas": percent["lemma"] or "none given",
    }


def copy_without_cache(baseline: object) -> object:
    """Return a copy without TnT's per-word cache of candidate tags."""
    clone = copy.copy(baseline)
    clone._candidate_tags_cache = {}
    return clone


def measure_throughput(tagger: object, run: Callable, text: Text) -> float:
    """Return tokens per CPU-second, for a tagger that is loaded but has nothing of `text` cached."""
    run(tagger, [["Ready", "."]])
    gc.freeze()  # exclude the loaded treebanks from garbage collection
    start = time.process_time()
    run(tagger, text)
    seconds = time.process_time() - start
    gc.unfreeze()
    return sum(map(len, text)) / seconds


def run_unbatched(run: Callable, tagger: object, text: Text) -> None:
    for sentence in text:
        run(tagger, [sentence])


def round_significant(value: float) -> int:
    return int(float(f"{value:.3g}"))


def measure_speed(ours: Tagger, baselines: dict, dev: Text, bible: Path) -> list[dict]:
    verses = [tokenize(normalize(line)) for line in read_lines(bible)]
    create_ours = partial(Tagger, ours.counts)
    systems: dict[str, tuple[Callable, Callable]] = {
        **{
            name: (partial(copy_without_cache, baseline), type(baseline).tag_sents)
            for name, baseline in baselines.items()
        },
        "`tag_ids`: tags and features": (create_ours, lambda tagger, text: tagger.tag_ids(*index_words(text))),
        "`tag`: with lemmas": (create_ours, Tagger.tag),
    }
    best: dict[str, dict[str, int]] = {name: {} for name in systems}
    for repeat in range(REPEATS):  # interleaved, so that load spikes affect all systems
        for name, (create_tagger, run) in systems.items():
            trials = {
                "Bible, at once": (run, verses),
                "EWT dev, at once": (run, dev),
                "EWT dev, a call a sentence": (partial(run_unbatched, run), dev),
            }
            for column, (call, text) in trials.items():
                if not (repeat and name == "Perceptron" and text is verses):  # too slow to repeat
                    best[name][column] = max(
                        best[name].get(column, 0), round_significant(measure_throughput(create_tagger(), call, text))
                    )
    rows = [{"Tagger": name, **rates} for name, rates in best.items()]
    command = [*FAIRSEQ_INDIC, "tagger", "tag", "-l", "en", "-i", bible]
    end_to_end = round_significant(
        sum(map(len, verses)) / min(measure_command(command).cpu_seconds for _ in range(REPEATS))
    )
    return [
        *rows,
        {**dict.fromkeys(rows[0], ""), "Tagger": "`tagger tag`, start to exit", "Bible, at once": end_to_end},
    ]


def main(data_directory: Path) -> None:
    splits = {
        "English EWT": [
            (read_treebank(data_directory, "en_ewt-ud-train"), read_treebank(data_directory, "en_ewt-ud-dev"))
        ],
        "Hindi PUD": split_folds(read_treebank(data_directory, "hi_pud-ud-test")),
        "Tamil MWTT": split_folds(read_treebank(data_directory, "ta_mwtt-ud-test")),
        "Telugu MTG": [
            (read_treebank(data_directory, "te_mtg-ud-train"), read_treebank(data_directory, "te_mtg-ud-dev"))
        ],
    }
    trials = {
        name: [
            (Tagger(count_shards([train], "und")), train_baselines(train), [sentence.words for sentence in test])
            for train, test in pairs
        ]
        for name, pairs in splits.items()
    }
    rows = [measure_accuracy(name, runs) for name, runs in trials.items()]
    for name in ("English EWT", "Hindi PUD"):
        stripped_trials = [
            (tagger, baselines, strip_case_and_punctuation(gold)) for tagger, baselines, gold in trials[name]
        ]
        rows.append(measure_accuracy(f"{name}, lower case, no punctuation", stripped_trials))
    publish_results("tagging-accuracy", rows)
    ours, baselines, dev = trials["English EWT"][0]
    publish_results(
        "tagging-speed",
        measure_speed(ours, baselines, get_forms(dev), next((data_directory / "bible").glob("train.en*"))),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
