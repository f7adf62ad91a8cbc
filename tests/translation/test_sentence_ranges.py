"""The offsets of sentences and glossary terms in a text and in its translation."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_indic import Glossary, TranslationMemory, Translator
from tests.web.conftest import PhraseEngine

GLOSSARY = Glossary({"mosquito net": "मच्छरदानी", "net": "जाल"})


def translate(text, direction=("en", "hi"), **options):
    translator = Translator(PhraseEngine(), direction[0].removesuffix("-Latn"), direction[1]).between(*direction)
    (translation,) = translator.translate_with_details([text], sentences=True, **options)
    assert translation.text == translator.translate([text], **options)[0]
    return translation


def extract_pairs(text, translation, items):
    return [(text[slice(*item.source)], translation.text[slice(*item.target)]) for item in items]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("river", ["river"]),
        ('😀 "Go home."  Come at 5.\r\n\n- Stop!\n42\n', ['"Go home."', "Come at 5.", "Stop!"]),
        ("<p><b>Go</b> home.</p><p>Stop.</p>", ["<b>Go</b> home.", "Stop."]),
        ("Go ho\u200bme. Stop।Run away.", ["Go ho\u200bme.", "Stop।", "Run away."]),
    ],
)
def test_sentences_cover_source_and_translation(text, expected):
    translation = translate(text)
    pairs = extract_pairs(text, translation, translation.sentences)
    assert pairs == [(source, translate(source).text) for source in expected]


def test_terms_are_located_also_in_sentence_that_skips_engine():
    text = "Buy a net and two mosquito nets.\nnet"
    translation = translate(text, glossary=GLOSSARY)
    assert [extract_pairs(text, translation, sentence.terms) for sentence in translation.sentences] == [
        [("net", "जाल"), ("mosquito nets", "मच्छरदानी")],
        [("net", "जाल")],
    ]


def test_each_sentence_has_its_own_origin_and_warnings(tmp_path):
    (tmp_path / "memory.tsv").write_text("Use a net.\tजाल लगाएँ।\n", encoding="utf-8")
    text = "Use a net. Ok.\nஇது ஒரு புத்தகம்."
    translation = translate(text, memory=TranslationMemory.read(tmp_path / "memory.tsv"), glossary=GLOSSARY)
    first, second, third = translation.sentences
    assert extract_pairs(text, translation, [first, third]) == [("Use a net.", "जाल लगाएँ।"), ("இது ஒரு புத்தகம்.",) * 2]
    assert (first.origin, first.warnings, first.terms, second.origin) == ("memory", (), (), "model")
    assert "untranslated" in third.warnings


def test_source_offsets_refer_to_romanized_text():
    text = '"aaj ghar chalo." kal (paani) lao।ab chalo'
    translation = translate(text, ("hi-Latn", "en"), glossary=Glossary({"पानी": "water"}))
    sources = [source for source, _ in extract_pairs(text, translation, translation.sentences)]
    assert sources == ['"aaj ghar chalo."', "kal (paani) lao।", "ab chalo"]
    assert extract_pairs(text, translation, translation.sentences[1].terms) == [("paani", "water")]
    assert translation.sentences[0].native_source == '"आज घर चलो."'


PARTS = [
    "Go",
    "net",
    "घर",
    "5",
    "१२",
    " ",
    " ",
    ". ",
    "!",
    "\n",
    "\r",
    "\t",
    '"',
    "(",
    ")",
    "<b>",
    "</b>",
    "\u200b",
    "- ",
]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PARTS), max_size=14).map("".join), st.sampled_from([("en", "hi"), ("hi-Latn", "en")]))
def test_ranges_are_ordered_and_disjoint(text, direction):
    translation = translate(text, direction, glossary=GLOSSARY)
    for side, length in (("source", len(text)), ("target", len(translation.text))):
        offsets = [0, *(offset for sentence in translation.sentences for offset in getattr(sentence, side)), length]
        assert offsets == sorted(offsets)
    assert translation.confidence == min((sentence.confidence for sentence in translation.sentences), default=1)
