import pytest

from fairseq_indic import DocumentSettings, Translator
from fairseq_indic.documents.api import translate_bytes
from tests.translation.conftest import StubEngine


def make_translator(translate_sentence=str.upper, target="hi"):
    return Translator(StubEngine(translate_sentence, 200), "en", target)


def translate_document(name, content, translate_sentence=str.upper, target="hi", sources=None, **settings):
    """Translate text or bytes with a stub engine, and append the Translator's inputs to `sources`."""
    output = translate_bytes(
        make_translator(translate_sentence, target),
        content.encode() if isinstance(content, str) else content,
        name,
        DocumentSettings(check_language=False, **settings),
        on_segments=lambda segments, _: sources is None or sources.extend(segment.source for segment in segments),
    )
    return output.decode() if isinstance(content, str) else output


@pytest.fixture
def get_sources():
    def collect_sources(name, content, **settings):
        translate_document(name, content, sources=(sources := []), **settings)
        return sources

    return collect_sources
