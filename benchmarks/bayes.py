"""The statistical translator against word-for-word lookup: python -m benchmarks.bayes DATA_DIRECTORY"""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import publish_results
from benchmarks.parallel_data import read_split
from fairseq_indic.alignment.tokenized_text import extract_lexicon_words
from fairseq_indic.evaluation.scores import corpus_score
from fairseq_indic.formats.model_directory import LEXICON_DIRECTORY
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.statistical.training import train_bayes
from fairseq_indic.statistical.translator import BayesTranslator

TASKS = [
    *(("massive", "en", language) for language in ("te", "hi", "bn", "ta", "ml")),
    ("massive", "hi", "en"),
    ("massive", "hi", "ta"),
    ("bible", "en", "hi"),
]


def evaluate_task(
    data_directory: Path, corpus: str, source: str, target: str, model_directory: Path
) -> dict[str, object]:
    train, dev, (sentences, references) = (
        [read_split(data_directory, corpus, split, language) for language in (source, target)]
        for split in ("train", "dev", "test")
    )
    start = time.process_time()
    train_bayes(train[0], train[1], dev[0], dev[1], source, model_directory)
    training_end = time.process_time()
    translations = [n_best[0][0] for n_best in BayesTranslator.load(model_directory).translate(sentences)]
    translation_end = time.process_time()
    links = Lexicon.load(model_directory / LEXICON_DIRECTORY).links
    baseline = [
        " ".join(next(iter(links.get(word, [word]))) for word in extract_lexicon_words(line)) for line in sentences
    ]
    return {
        "Task": f"{corpus} {source}→{target}",
        "chrF++": round(corpus_score("chrf++", translations, [references], target), 1),
        "BLEU": round(corpus_score("bleu", translations, [references], target), 1),
        "Word-for-word chrF++": round(corpus_score("chrf++", baseline, [references], target), 1),
        "Training, CPU s": round(training_end - start, 1),
        "Sentences a CPU s": round(len(sentences) / (translation_end - training_end)),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        publish_results("bayes", [evaluate_task(Path(sys.argv[1]), *task, Path(temporary_directory)) for task in TASKS])
