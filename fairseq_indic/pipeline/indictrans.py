"""IndicTrans2's text processing: punctuation, word tokenization, and Devanagari as the script of Indic languages."""

import re
import string
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Any

from fairseq_indic.extras import require_extra
from fairseq_indic.pipeline.pretrained import PretrainedPipeline, convert_digits_to_ascii

with require_extra("pretrained"):
    from sacremoses import MosesDetokenizer, MosesPunctNormalizer, MosesTokenizer

from indicnlp.normalize.indic_normalize import IndicNormalizerFactory
from indicnlp.tokenize.indic_detokenize import trivial_detokenize
from indicnlp.tokenize.indic_tokenize import trivial_tokenize
from indicnlp.transliterate.unicode_transliterate import UnicodeIndicTransliterator

UNCONVERTED_SCRIPTS = ("Arab", "Latn", "Mtei", "Olck")  # every other script is converted to Devanagari

# The language whose rules IndicTrans2 asks indic-nlp for: that of the script, with a few exceptions.
_RULES_BY_SCRIPT = {
    "Arab": "ur", "Beng": "bn", "Deva": "hi", "Gujr": "gu", "Guru": "pa", "Knda": "kn", "Latn": "en", "Mlym": "ml",
    "Mtei": "hi", "Olck": "or", "Orya": "or", "Taml": "ta", "Telu": "te",
}  # fmt: skip
_RULES_BY_LANGUAGE = {"as": "as", "kok": "kK", "mr": "mr", "ne": "ne"}

# IndicTrans2's variant of Moses's punctuation normalization. The order matters.
_PUNCTUATION_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        ("\r", ""), (r"\(", " ("), (r"\)", ") "), (r"\( ", "("), (r" \)", ")"), (" ([:;])", r"\1"), ("[`´‘‚’]", "'"),
        ("[„“”]|''", '"'), ("–", "-"), ("—", " - "), ("…", "..."), ("\xa0«\xa0", ' "'), ("«\xa0?", '"'),
        ("\xa0»\xa0", '" '), ("\xa0?»", '"'), ("\xa0([%:?!;])", r"\1"), ("(?<=nº)\xa0|\xa0(?=ºC|cm)|(?<=,)\xa0", " "),
        (" {2,}", " "), (r"\.{2,}", "."), (r"\) ([.!:?;,])", r")\1"), (r"(\d) %", r"\1%"), ('"([,.]+)', r'\1"'),
        ("(\\d)\xa0(\\d)", r"\1.\2"), (r"\s+", " "), (">/", ">"),
    )
]  # fmt: skip
# The model spaces a placeholder, and often transliterates its "ID", as in "< आईडी 1 >".
_PLACEHOLDER = re.compile(r"< ?[^<>\d]{1,16}?(\d) ?>")
_SPACED_ARABIC_PUNCTUATION = re.compile(" (?=[؟۔،])")

# Arabic letters become their Urdu equivalents. Short vowels, the tatweel and the byte-order mark are deleted.
_URDU_REPLACEMENTS = str.maketrans("كهةىي", "کہۃیی", "\u064b\u064d\u064e\u064f\u0650\u0670\u0640\ufeff")
_PRESENTATION_FORM = re.compile("[\ufb50-\ufbff\ufe80-\ufefc]")
_DECOMPOSED_URDU_LETTER = re.compile("\u0627[\u0653\u0654]|\u06d2\u0654")
_URDU_CHARACTER = (
    "[\u0600-\u0603\u060c-\u0615\u061b\u061f\u064b-\u0654\u0656-\u0658\u066a-\u066c\u06d4"
    "ءآأابپتٹثجچحخدڈذرڑزژسشصضطظعغفقکگلمنںوؤہۂۃھیئےۓ]"
)
_URDU_PUNCTUATION = re.escape("؛،٫؟۔٪" + string.punctuation)
_URDU_BOUNDARY = re.compile(
    rf"(?<={_URDU_CHARACTER})(?=[0-9A-Za-z{_URDU_PUNCTUATION}])|(?:(?<=[0-9])(?!ء)|(?<=[A-Za-z]))(?={_URDU_CHARACTER})"
    rf"|(?<=[{_URDU_PUNCTUATION}])(?=[^{_URDU_PUNCTUATION}0-9 ])"
)


@cache
def _load_moses() -> tuple[Any, Any, Any]:
    return MosesPunctNormalizer(), MosesTokenizer("en"), MosesDetokenizer("en")


@cache
def _load_normalizer(rules: str) -> Callable[[str], str]:
    return _normalize_urdu if rules == "ur" else IndicNormalizerFactory().get_normalizer(rules).normalize


def _normalize_urdu(sentence: str) -> str:
    """Apply the rules of indic-nlp's Urdu normalizer, which cannot be loaded without TensorFlow."""
    sentence = _PRESENTATION_FORM.sub(lambda form: unicodedata.normalize("NFKC", form[0]), sentence)
    sentence = _DECOMPOSED_URDU_LETTER.sub(
        lambda letter: unicodedata.normalize("NFC", letter[0]), sentence.translate(_URDU_REPLACEMENTS)
    )
    return _URDU_BOUNDARY.sub(" ", sentence)


class IndicTransPipeline(PretrainedPipeline):
    """Until a direction is selected, text is processed as in the first one."""

    kind = "indictrans"

    def _preprocess(self, sentence: str, side: int) -> str:
        _, script, rules = self._get_language_rules(side)
        for pattern, replacement in _PUNCTUATION_RULES:
            sentence = pattern.sub(replacement, sentence)
        # IndicTrans2 keeps the Telugu zero, which is often typed for the anusvara.
        sentence = "౦".join(map(convert_digits_to_ascii, sentence.strip().split("౦")))
        if rules == "en":
            normalizer, tokenizer, _ = _load_moses()
            return " ".join(tokenizer.tokenize(normalizer.normalize(sentence), escape=False))
        sentence = " ".join(trivial_tokenize(_load_normalizer(rules)(sentence), rules))
        if script in UNCONVERTED_SCRIPTS:
            return sentence
        return str(UnicodeIndicTransliterator.transliterate(sentence, rules, "hi")).replace(" ् ", "्")

    def _postprocess(self, text: str, side: int) -> str:
        language, script, rules = self._get_language_rules(side)
        text = _PLACEHOLDER.sub(r"<ID\1>", text)
        if language == "en":
            return str(_load_moses()[2].detokenize(text.split()))
        if script == "Arab":
            text = _SPACED_ARABIC_PUNCTUATION.sub("", text).replace("\u066e\u06ea", "\u0620")  # Kashmiri yeh
        text = trivial_detokenize(UnicodeIndicTransliterator.transliterate(text, "hi", rules), rules)
        return text.replace("\u0b2f\u0b3c", "\u0b5f") if language == "or" else text  # Odia yya

    def _get_language_rules(self, side: int) -> tuple[str, str, str]:
        """Return the language of `side`, its script, and its language code for indic-nlp."""
        direction = self.directions[0]
        language, script = direction[side], self.direction_settings[direction].scripts[side] or "Deva"
        return language, script, _RULES_BY_LANGUAGE.get(language) or _RULES_BY_SCRIPT.get(script, "hi")
