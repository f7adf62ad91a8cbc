import re
import shutil

import pytest

from fairseq_indic import TrainSettings, Translator, UserError, train
from fairseq_indic.formats.model_directory import ModelManifest
from fairseq_indic.text.simplification import Simplification

DOCUMENT = "Send 4.375 to asha@example.org.\n\n  Play <b>some music</b>!"


PROTECTED_TEXTS = ["4.375", "asha@example.org", "\n\n  ", "<b>", "</b>"]


def test_statistical_model_translates_documents(model, make_sentences, tmp_path):
    from fairseq_indic.statistical.training import train_bayes

    directory = shutil.copytree(model, tmp_path / "model")
    words = dict(zip(["play", "some", "music", "send", "to"], ["चलाओ", "कुछ", "संगीत", "भेजो", "को"], strict=True))
    sources = [" ".join(word for word in line.split() if word in words) or "play" for line in make_sentences(300)]
    targets = [" ".join(map(words.get, line.split())) for line in sources]
    train_bayes(sources, targets, sources[:5], targets[:5], "en", directory)
    ModelManifest("statistical").save(directory)
    translator = Translator.load(directory)
    (translation,) = translator.translate([DOCUMENT])
    assert [translation.count(protected) for protected in [*PROTECTED_TEXTS, *words.values()]] == [1] * 10
    assert translator.translate(["music, " * 300])[0].count("संगीत") > 250
    with pytest.raises(UserError, match="sampling"):
        translator.translate(["play"], sample=True)


def test_statistical_model_applies_simplification(prepared, tmp_path):
    data = prepared(simplification=Simplification(lowercase=True, remove_stop_words=True))
    train(data, tmp_path / "model", TrainSettings("bayes"))
    (translation,) = Translator.load(tmp_path / "model").translate(["She will dance in my garden in Zurich at 5."])
    assert sorted(re.findall("[A-Za-z0-9]+", translation)) == ["5"]
    assert re.search("ज.*र.*[चखक]", translation)  # Zurich, transliterated


def test_statistical_model_ends_sentence_with_target_terminator(model, tmp_path):
    from fairseq_indic.statistical.training import train_bayes

    directory = shutil.copytree(model, tmp_path / "model")
    sources, targets = ["play music", "send music", "play", "send"] * 20, ["संगीत चलाओ", "संगीत भेजो", "चलाओ", "भेजो"] * 20
    train_bayes(sources, targets, sources[:4], targets[:4], "en", directory)
    ModelManifest("statistical").save(directory)
    translator = Translator(Translator.load(directory).engine, "en", "hi")  # whose profile has final punctuation
    assert translator.translate(["play music.", "send music?"]) == ["संगीत चलाओ।", "संगीत भेजो?"]
