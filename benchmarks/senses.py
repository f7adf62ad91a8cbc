"""Word sense disambiguation against the most frequent sense: python -m benchmarks.senses DATA_DIRECTORY

Senses are induced on train. A test word counts where the reference translation contains exactly one of its senses.
"""

import sys
from collections import Counter
from pathlib import Path

from benchmarks.harness import publish_results
from benchmarks.parallel_data import read_split
from fairseq_indic.alignment.tokenized_text import extract_lexicon_words
from fairseq_indic.lexical.senses import WordSenseDisambiguator, has_same_stem, induce_senses


def evaluate_task(data_directory: Path, corpus: str, source: str, target: str) -> dict[str, object]:
    train, test = (
        [read_split(data_directory, corpus, split, side) for side in (source, target)] for split in ("train", "test")
    )
    usages = induce_senses(train[0], train[1])
    counts = {word: Counter(usage.sense for usage in word_usages) for word, word_usages in usages.items()}
    disambiguator, is_correct, is_baseline_correct = WordSenseDisambiguator(usages), [], []
    for sentence, translation in zip(*test, strict=True):
        words, reference = extract_lexicon_words(sentence), extract_lexicon_words(translation)
        for prediction in disambiguator.disambiguate(sentence):
            gold_senses = [
                sense for sense in counts[prediction.word] if any(has_same_stem(sense, word) for word in reference)
            ]
            if len(gold_senses) == 1 and words.count(prediction.word) == 1:
                is_correct.append(prediction.sense == gold_senses[0])
                is_baseline_correct.append(counts[prediction.word].most_common(1)[0][0] == gold_senses[0])
    return {
        "Corpus": f"{corpus} {source}→{target}",
        "Words with senses": len(usages),
        "Test cases": len(is_correct),
        "SVD and cosine, %": round(100 * sum(is_correct) / len(is_correct), 1),
        "Most frequent sense, %": round(100 * sum(is_baseline_correct) / len(is_baseline_correct), 1),
    }


if __name__ == "__main__":
    tasks = [("massive", "en", "hi"), ("massive", "en", "te"), ("massive", "hi", "ta"), ("bible", "en", "hi")]
    publish_results("senses", [evaluate_task(Path(sys.argv[1]), *task) for task in tasks])
