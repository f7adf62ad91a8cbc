from functools import cache

import pytest

from fairseq_indic import PipelineSettings, Record, Searcher, TrainSettings, Translator, build_index, prepare, train

DOCUMENTS = {
    "hi": {
        "books": "मौसम ठीक रहा। किसानों ने पुरानी किताबें खरीदीं।",
        "shirt": "लड़की ने लाल कमीज़ बेची।",
        "city": "वाशिंगटन में बीबीसी का दफ़्तर १९४७ में खुला।",
    },
    "en": {
        "books": "The farmers bought old books.",
        "shirt": "The girl sold a red shirt.",
        "city": "The BBC opened in Washington in 1947.",
    },
}


@pytest.fixture
def make_index(tmp_path):
    def build(texts, language="hi", **options):
        records = [Record(record_id, text) for record_id, text in texts.items()]
        build_index(records, language, tmp_path / "the index", force=True, **options)
        return tmp_path / "the index"

    return build


@pytest.fixture(scope="session")
def sample_index(tmp_path_factory):
    @cache
    def build(language):
        directory = tmp_path_factory.mktemp("index")
        build_index([Record(*item) for item in DOCUMENTS[language].items()], language, directory)
        return directory

    return build


@pytest.fixture(scope="session")
def bayes_model(phrasebook, tmp_path_factory):
    @cache
    def train_model(source, target):
        directory = tmp_path_factory.mktemp("bayes")
        prepare(PipelineSettings(source, target), phrasebook / "train", directory / "data")
        train(directory / "data", directory / "model", TrainSettings(preset="bayes"))
        return directory / "model"

    return train_model


@pytest.fixture(scope="session")
def searcher(sample_index, bayes_model):
    return Searcher.load(sample_index("hi"), Translator.load(bayes_model("en", "hi")))
