import random
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic.text.normalization import STANDARD_SPELLINGS, normalize, normalize_lines

# The characters that the rules act on, so that random text exercises them often.
RULE_TRIGGERS = [
    *"  \t\r\xa0\x85\u2028\0\u200b\u200c\u200d\ufeff\ud800ae\u0301\u0323.न\u093c\u094d\u0951\u095bয\u09bc\u09c7க\u0bcd",
    *"\u0bc6\u0bbe\u0cc6\u0cc2\u0cd5ا\u064e\u0653\ufb01\ufe8e\u1100\u1161🙂",
    *sorted({character for variant in STANDARD_SPELLINGS if len(variant) > 1 for character in variant}),
    *(" \u094d ", " \u0d4d ", " \u093c ", "ന\u0d4d", "ত\u09cd"),
]
trigger_texts = st.lists(st.sampled_from(RULE_TRIGGERS), max_size=8).map("".join)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("കണ\u0d4d\u200d അവള\u0d4d\u200d കാര\u0d4d\u200d പാല\u0d4d\u200d ഞാന\u0d4d\u200d", "കൺ അവൾ കാർ പാൽ ഞാൻ"),
        ("উত\u09cd\u200dসব", "উৎসব"),
        ("\u095eोन ব\u09dc \u0a36ੇਰ ବ\u0b5c", "फ\u093cोन বড\u09bc ਸ\u0a3cੇਰ ବଡ\u0b3c"),
        ("க\u0bc6\u0bbe ক\u09c7\u09be ക\u0d47\u0d3e ಕ\u0cc6\u0cc2\u0cd5", "க\u0bca ক\u09cb ക\u0d4b ಕ\u0ccb"),
        ("क\u0b47 କ\u0b47\u0b3e క\u0c46\u0c56 ا\u0653ج", "क\u0b47 କ\u0b4b క\u0c48 \u0622ج"),
        ("अ\u093eम अ\u093e\u0948र क\u093e\u0947", "आम और को"),
        ("অ\u09beম \u0a73\u0a41ਸ અ\u0abeજ \u0d46\u0d46", "আম ਉਸ આજ \u0d48"),
        ("ज\u094d\u093c", "ज\u093c\u094d"),
        ("\ufb01le \ufb90\ufe98\ufe8e\ufe8f", "file کتاب"),
        ("\ufeffa\u200bb c\xadd \u200e e\0", "ab cd e"),
        (" a\tb\u2029c\x0bd\x1ce\u3000 f\n", "a b c d e f"),
        ("bad \udc80", "bad \ufffd"),
    ],
)
def test_normalize_unifies_equivalent_spellings(text, expected):
    assert normalize(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "బస్\u200cలో ಕಾರ್\u200cಗೆ می\u200cخواهم",
        "वार्\u200dयावर क्\u200dष র\u200d্যাব",
        "नाम: दुःख | ॥ ० ४",
        "m³ ¼ ™ … “a” – ｆ ﷺ",
        "👩\u200d🌾 ❤\ufe0f",
        "அவன் வந்தான் श्रीमान् कहते",
        "سنڌي ڪتاب كتاب",
    ],
)
def test_normalize_preserves_visible_text(text):
    assert normalize(text) == text


@pytest.mark.parametrize(
    "text",
    [
        *("पत्र में स्त्री", "লক্ষ্য", "ਪ੍ਰੇਮ", "પ્રેમ", "ପ୍ରେମ", "ಅಮ್ಮ", "ఫోన్\u200cలో అమ్మ", "लड\u093cका बड\u093cा"),
        *("அம்மா வணக்கம் நன்றி அவன் வந்தான் .", "അത് നല്ല പുസ്തകം ആണ് അമ്മ", "अर्थात् एक", "वार्\u200dया"),
    ],
)
def test_normalize_repairs_moses_tokenization(text):
    def is_detached(character):
        return unicodedata.combining(character) or character in "\u200c\u200d"

    tokenized = "".join(f" {character} " if is_detached(character) else character for character in text)
    assert normalize(tokenized) == text


@settings(derandomize=True, max_examples=500, deadline=None)
@given(trigger_texts | st.text())
def test_normalize_is_idempotent(text):
    normalized = normalize(text)
    assert normalize(normalized) == normalized
    assert " ".join(normalized.split()) == normalized
    assert unicodedata.is_normalized("NFC", normalized)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(trigger_texts)
def test_normalize_unifies_canonical_equivalents(text):
    assert normalize(unicodedata.normalize("NFD", text)) == normalize(text)


def test_normalize_lines_prefilter_misses_no_line():
    rng = random.Random(0)
    lines = ["".join(rng.choices(RULE_TRIGGERS, k=rng.randrange(6))) for _ in range(40_000)]
    lines += [f"क{variant}" for variant in STANDARD_SPELLINGS] + [f"a{chr(code)}" for code in range(0x2200)]
    lines += ["ا\u064e\u0653", "a\u0323\u0301", "न\u094d\u093c", " a", "a ", "a  b", "", "a"]
    assert normalize_lines(lines) == list(map(normalize, lines))
