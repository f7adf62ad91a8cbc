"""Properties of every format, checked by reading the output with another library."""

import random

import pytest

from fairseq_indic import DocumentSettings, UserError
from fairseq_indic.documents.api import read_segments
from tests.documents.conftest import make_translator, translate_document
from tests.documents.samples import SAMPLES

WORDS = ["stay", "at", "Home", "today.", "café", "नदी", "20", "it's", "a,b", "x;y"]
SYNTAX = [
    "<b>",
    "</i>",
    "<1>",
    "&",
    "&amp;",
    "<",
    "]]>",
    '"',
    "\\",
    "*x*",
    "_",
    "`x`",
    "[x](y)",
    "|",
    "#",
    "-->",
    "~~x~~",
]
LINE_STARTS = ["=1+1", "@x", "?", "#", "-", "+", "1.", ">", "```", "<script>", "'", '"', "[x]:", "![x](y)"]


def sample_texts(seed, first_words):
    rng = random.Random(seed)
    return [
        " ".join([rng.choice(first_words), *rng.choices(WORDS + SYNTAX, k=rng.randint(0, 6)), "end"]) for _ in range(60)
    ]


def translate_texts(name, texts, translate_sentence):
    write, read = SAMPLES[name]
    format_name = name if name == "paragraphs" else None
    return read(translate_document(name, write(texts), translate_sentence, format=format_name))


def remove_spaces(texts):
    return ["".join(text.split()) for text in texts]


@pytest.mark.parametrize("name", SAMPLES)
def test_identity_translator_returns_equivalent_document(name):
    texts = sample_texts(1, WORDS + LINE_STARTS)
    assert remove_spaces(translate_texts(name, texts, str)) == remove_spaces(texts)


@pytest.mark.parametrize("name", SAMPLES)
def test_rewritten_text_keeps_its_special_characters(name):
    texts = sample_texts(2, WORDS + LINE_STARTS)
    translations = translate_texts(name, texts, lambda sentence: sentence.replace("end", "अंत"))
    assert remove_spaces(translations) == remove_spaces(text.replace("end", "अंत") for text in texts)


@pytest.mark.parametrize("name", SAMPLES)
def test_translation_cannot_become_syntax(name):
    outputs = sample_texts(3, LINE_STARTS)
    texts = [f"sentence {'x' * index}y" for index in range(len(outputs))]
    translate_sentence = dict(zip(texts, outputs, strict=True)).get
    assert translate_texts(name, texts, translate_sentence) == make_translator(translate_sentence).translate(texts)


@pytest.mark.parametrize("name", SAMPLES)
def test_read_segments_returns_source_text(name, tmp_path):
    texts = ["Stay at home.", "Tea & toast"]
    (tmp_path / name).write_bytes(SAMPLES[name][0](texts))
    assert read_segments(tmp_path / name, "en", DocumentSettings(name if name == "paragraphs" else None)) == texts


@pytest.mark.parametrize("name", SAMPLES)
def test_corrupt_file_is_translated_or_refused_by_name(name):
    rng, data = random.Random(4), SAMPLES[name][0](["Stay at home.", "Tea & toast"])
    for _ in range(8 if name.endswith("docx") else 40):
        start = rng.randrange(len(data))
        corrupt = (
            data[:start] + rng.choice([b"", b"\n", b'"', b"<", b"\xff"]) + data[start + rng.choice([1, 9, 9999]) :]
        )
        try:
            translate_document(name, corrupt)
        except UserError as error:
            assert name in str(error)
