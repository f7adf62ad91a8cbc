"""Normalization and tokenization before scoring. Both are lossy, so only metrics use them."""

__lazy_modules__ = [
    "indicnlp.normalize.indic_normalize",
    "indicnlp.tokenize.indic_tokenize",
    "sacrebleu.tokenizers.tokenizer_13a",
]

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import regex
from indicnlp.normalize.indic_normalize import BaseNormalizer, IndicNormalizerFactory
from indicnlp.tokenize.indic_tokenize import trivial_tokenize
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from fairseq_indic.errors import UserError
from fairseq_indic.languages import Language, find_language

logger = logging.getLogger(__name__)

# The indic-nlp language code that IndicTrans2 uses for each script.
_INDIC_NLP_LANGUAGES = {
    "Arab": "ur",
    "Beng": "bn",
    "Deva": "hi",
    "Gujr": "gu",
    "Guru": "pa",
    "Knda": "kn",
    "Mlym": "ml",
    "Mtei": "hi",
    "Olck": "or",
    "Orya": "or",
    "Taml": "ta",
    "Telu": "te",
}
_SCRIPT_SAMPLE_LINES = 200
_WORD_CACHE_SIZE = 1 << 18
_DIGIT = re.compile("[0-9]")


@dataclass(frozen=True)
class MetricTokenizer:
    """The tokenization that a score's signature records."""

    language: str
    name: str  # the signature's `tok` field
    tokenize: Callable[[str], str]  # a sentence to its space-separated tokens
    # sacreBLEU's tokenizer does not apply to chrF and TER, whereas the Indic one precedes every metric.
    applies_to_all_metrics: bool = False


def build_metric_tokenizer(language: str, tokenize: str | None, references: Sequence[str]) -> MetricTokenizer:
    """Build the tokenizer for a target language.

    Args:
        language: The language of `references`.
        tokenize: `indic`, `13a` or `none`. None selects `indic` for Indic scripts and `13a` for all others.
        references: Sentences from which the script is detected.
    """
    target = find_language(language)
    if tokenize == "none":
        return MetricTokenizer(target.code, "none", str)
    if tokenize not in (None, "indic", "13a"):
        raise UserError(f"--tokenize must be indic, 13a or none, but is {tokenize!r}.")
    code = None if tokenize == "13a" else _INDIC_NLP_LANGUAGES.get(_detect_script(target, references))
    if code is None and tokenize != "indic":
        return MetricTokenizer(target.code, "13a", _memoize_per_word(Tokenizer13a()))
    name = "indic-arabic" if code == "ur" else f"indic-{code or 'generic'}"
    return MetricTokenizer(target.code, name, _build_indic_tokenizer(code or "en"), applies_to_all_metrics=True)


def _detect_script(language: Language, references: Sequence[str]) -> str:
    """Return the script of `language` that is most frequent in a sample of `references`."""
    sample = " ".join(line[:200] for line in references[:: len(references) // _SCRIPT_SAMPLE_LINES + 1])
    letter_counts = {
        script: sum(map(len, regex.findall(rf"\p{{Script={script}}}+", sample)))
        for script in language.scripts or ("Latn", *_INDIC_NLP_LANGUAGES)
    }
    script = max(letter_counts, key=letter_counts.__getitem__)
    if language.scripts and 10 * letter_counts[script] < sum(map(str.isalpha, sample)):
        logger.warning("The references are not in a script of %s. Check --target.", language.name)
    return script


def _memoize_per_word(tokenize: Callable[[str], str]) -> Callable[[str], str]:
    tokenize_word = lru_cache(_WORD_CACHE_SIZE)(tokenize)
    return lambda sentence: " ".join(map(tokenize_word, sentence.split()))


def _build_indic_tokenizer(code: str) -> Callable[[str], str]:
    # indic-nlp's Urdu normalizer depends on urduhack and TensorFlow, so the Arabic script uses the generic one.
    # That requires a Brahmic language code, which its default options ignore.
    normalizer = BaseNormalizer("hi") if code in ("ur", "en") else IndicNormalizerFactory().get_normalizer(code)

    def tokenize(text: str) -> str:
        return " ".join(trivial_tokenize(normalizer.normalize(text.strip()), code))

    tokenize_memoized = _memoize_per_word(tokenize)
    # Only numbers depend on context: trivial_tokenize joins "1, 2" across the space.
    return lambda sentence: tokenize(sentence) if _DIGIT.search(sentence) else tokenize_memoized(sentence)
