"""Rebuild the summarizer's word frequencies: `python -m scripts.build_common_words DATA_DIRECTORY`.

It needs wordfreq. The languages that wordfreq lacks are counted in DATA_DIRECTORY's flores/ and stories/.
"""

import gzip
import json
import sys
from collections import Counter
from pathlib import Path
from statistics import median

from wordfreq import available_languages, get_frequency_dict

from fairseq_indic.detection.detector import detectable_languages
from fairseq_indic.summarization.features import DEFAULT_FREQUENCY, WORD_FREQUENCY_DIRECTORY
from fairseq_indic.text.terms import extract_words
from scripts.detection_text import load_everyday_sentences, read_data_lines

PART_COUNT = 4  # the median over parts of the text discounts bursty words, such as one story's names


def compute_word_probabilities(data: Path, language: str) -> dict[str, float]:
    if language in available_languages():
        return {
            word: probability
            for word, probability in get_frequency_dict(language, "small").items()
            if extract_words(word) == [word]
        }
    lines = read_data_lines(data, f"flores/dev.{language}") + load_everyday_sentences().get(language, [])
    if (data / f"stories/mono.{language}.gz").exists():
        lines += read_data_lines(data, f"stories/mono.{language}")
    tokens = [word.lower() for line in lines for word in extract_words(line)]
    part_size = len(tokens) // PART_COUNT
    parts = [Counter(tokens[part * part_size : (part + 1) * part_size]) for part in range(PART_COUNT)]
    return {word: median(part[word] for part in parts) / part_size for word, _ in Counter(tokens).most_common()}


def main(data: Path) -> None:
    WORD_FREQUENCY_DIRECTORY.mkdir(exist_ok=True)
    for language in sorted(code for code in detectable_languages() if not code.endswith("-Latn")):
        frequencies = {
            word: round(probability * 1e6) for word, probability in compute_word_probabilities(data, language).items()
        }
        common = {
            word: frequency
            for word, frequency in frequencies.items()
            if frequency > 2 * DEFAULT_FREQUENCY and word[0].isalpha()
        }
        content = json.dumps(common, ensure_ascii=False).encode()
        (WORD_FREQUENCY_DIRECTORY / f"{language}.json.gz").write_bytes(gzip.compress(content, mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
