import subprocess
import sys

import pytest

from fairseq_indic.errors import UserError
from fairseq_indic.formats.model_directory import ModelManifest
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from tests.alignment.conftest import translate_word

SMALL_LEXICON = Lexicon(
    {"light": {"बत्ती": 3, "हल्का": 1}, "lamp": {"बत्ती": 5}}, {"lamp": 6, "light": 4}, {"बत्ती": 8, "हल्का": 1}
)


def test_learn_links_every_word_and_no_punctuation(corpus):
    lexicon = Lexicon.learn([f"{line.title()}." for line in corpus.sources], [f"{line}।" for line in corpus.targets])
    counts = {word: count for word, count in lexicon.source_counts.items() if word != "the"}
    assert lexicon.links == {word: {translate_word(word): count} for word, count in counts.items()}
    assert next(iter(lexicon.source_counts.items())) == ("the", len(corpus.sources))


def test_translations_in_both_directions():
    assert SMALL_LEXICON.translations("Light") == [("बत्ती", 0.75, 3), ("हल्का", 0.25, 1)]
    assert SMALL_LEXICON.reverse.translations("बत्ती") == [("lamp", 0.625, 5), ("light", 0.375, 3)]
    assert SMALL_LEXICON.translations("dark") == []


def test_learn_without_pairs_returns_empty_lexicon():
    assert Lexicon.learn([], []) == Lexicon({}, {}, {})


def test_load_round_trips_without_numba_and_reports_corruption(tmp_path):
    SMALL_LEXICON.save(tmp_path)
    assert Lexicon.load(tmp_path) == SMALL_LEXICON
    code = (
        "import sys, fairseq_indic.statistical.training; from fairseq_indic.lexical.lexicon import Lexicon; "
        f"Lexicon.load({str(tmp_path)!r}).reverse.translations('lamp'); "
        "print({'numba', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    (tmp_path / "words.json").write_text('{"links": ')
    with pytest.raises(UserError, match=r"words\.json is missing or corrupt"):
        Lexicon.load(tmp_path)


def test_lexicon_command_prints_translations(cli, prepared, tmp_path):
    TextPipeline.load(prepared()).save(tmp_path)
    ModelManifest().save(tmp_path)
    assert "has no lexicon" in cli("lexicon", tmp_path, status=2).stderr
    SMALL_LEXICON.save(tmp_path / "lexicon")
    assert cli("lexicon", tmp_path, "--top", 1).stdout == "lamp\tबत्ती\t1.000\t5\nlight\tबत्ती\t0.750\t3\n"
    result = cli("lexicon", tmp_path, "हल्का", "Lamp", "--reverse")
    assert result.stdout == "हल्का\tlight\t1.000\t1\n"
    assert "no translation of lamp. Leave out --reverse" in result.stderr
