"""Kept and invented negations, and the quality of the confidence, for any number of models and test sets.

python -m benchmarks.verification --run LABEL MODEL SOURCE_FILE REFERENCE_FILE [--run ...]

Negation is counted with a plain word list that is independent of the product's tables, on the lines where the source
and the reference agree. A translation is bad if its sentence chrF++ is under 30.
"""

import argparse
from pathlib import Path

import numpy as np
import regex

from benchmarks.harness import publish_results
from fairseq_indic import Translator
from fairseq_indic.evaluation.scores import Scorer
from fairseq_indic.io.files import read_lines
from fairseq_indic.translation.verification.confidence import MIN_USABLE_CHRF

NEGATION_PATTERNS = {
    "en": regex.compile(r"(?i)\b(?:not|no|never|cannot|none|nobody|nothing|neither|nor)\b|n['’]t\b"),
    "hi": regex.compile(r"\b(?:नहीं|न|ना|मत)\b"),
}


def compute_auroc(scores: np.ndarray, is_good: np.ndarray) -> float:
    """Return the probability that a good translation scores above a bad one. A tie counts as one half."""
    signs = np.sign(scores[is_good][:, None] - scores[~is_good])
    return round(float(signs.mean() + 1) / 2, 3)


def find_negations(texts: list[str], language: str) -> np.ndarray:
    return np.array([bool(NEGATION_PATTERNS[language].search(text)) for text in texts])


def measure_run(label: str, model: str, source_path: str, reference_path: str) -> dict:
    translator = Translator.load(model, threads=1)
    pairs = zip(read_lines(Path(source_path)), read_lines(Path(reference_path)), strict=True)
    sources, references = map(list, zip(*(pair for pair in pairs if all(pair)), strict=True))
    results = translator.translate_with_details(sources, scores=True)
    texts, language = [result.text for result in results], translator.target_language
    chrf = Scorer([references], language).score(texts, ["chrf++"])["chrf++"]
    is_good = chrf.by_sentence() >= MIN_USABLE_CHRF
    in_source = find_negations(sources, translator.source_language)
    in_reference, in_output = find_negations(references, language), find_negations(texts, language)
    negated, affirmative = in_source & in_reference, ~in_source & ~in_reference
    return {
        "Model and text": label,
        "Lines": len(sources),
        "chrF++": round(chrf.value, 1),
        "Negations kept": f"{in_output[negated].sum()} of {negated.sum()}",
        "Invented, %": round(100 * float(in_output[affirmative].mean()), 1),
        "AUROC, score": compute_auroc(np.array([result.score for result in results]), is_good),
        "AUROC, confidence": compute_auroc(np.array([result.confidence for result in results]), is_good),
        "Flagged, %": round(100 * float(np.mean([bool(result.warnings) for result in results])), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--run", nargs=4, action="append", required=True, metavar=("LABEL", "MODEL", "SRC", "REF"))
    publish_results("verification", [measure_run(*run) for run in parser.parse_args().run])


if __name__ == "__main__":
    main()
