"""The server's glossary and translation memory."""

import pytest
from starlette.testclient import TestClient

from fairseq_indic import Glossary, TranslationMemory, Translator, UserError, create_app


def test_glossary_and_memory_apply_to_each_direction_that_they_have(engine, tmp_path):
    (tmp_path / "terms.csv").write_text("English,Hindi,Urdu\nvaccine,टीका,ٹیکہ\n", encoding="utf-8")
    (tmp_path / "memory.tsv").write_text("Wash 2 plates.\t<i onload=x> 2 थालियाँ धोएँ।\n", encoding="utf-8")
    resources = {
        "glossary": Glossary.read(tmp_path / "terms.csv"),
        "memory": TranslationMemory.read(tmp_path / "memory.tsv"),
    }
    models = [Translator(engine, *direction) for direction in (("en", "hi"), ("hi", "en"), ("en", "ur"))]
    client = TestClient(create_app(models, threads=1, **resources), base_url="http://localhost")

    def translate(text, source, target, **fields):
        response = client.post("/translate", json={"q": text, "source": source, "target": target, **fields})
        return response.json()["translatedText"]

    assert translate("new vaccines", "en", "hi") == "NEW टीका"
    assert translate("टीका", "hi", "ur") == "ٹیکہ"
    assert translate(["Wash 3 plates."] * 30, "en", "hi") == ["<i onload=x> 3 थालियाँ धोएँ।"] * 30
    assert translate("<p>Wash 3 plates.</p>", "en", "hi", format="html") == "<p>&lt;i onload=x&gt; 3 थालियाँ धोएँ।</p>"
    assert translate("Wash 3 plates.", "en", "ur") == "WASH 3 PLATES."


def test_memory_without_a_served_direction_is_rejected_at_start(engine, tmp_path):
    (tmp_path / "memory.tsv").write_text("come\tவா\n", encoding="utf-8")
    with pytest.raises(UserError, match="is not in English and Hindi"):
        create_app([Translator(engine, "en", "hi")], memory=TranslationMemory.read(tmp_path / "memory.tsv"))
