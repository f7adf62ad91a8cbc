import json
import shutil

import pytest

from fairseq_indic import Searcher, UserError
from fairseq_indic.retrieval.dense import PassageEncoder

EMBEDDING_ROWS = {
    "[PAD]": 0,
    "[UNK]": 4,
    "[CLS]": 0,
    "[SEP]": 0,
    "tea": 1,
    "चाय": 1,
    "rice": 2,
    "चावल": 2,
    "पानी": 3,
    "।": 0,
}


@pytest.fixture(scope="module")
def encoder_directory(tmp_path_factory):
    """A zero-layer BERT with 12 positions, in which translations of a word share one embedding."""
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    directory = tmp_path_factory.mktemp("dense")
    sizes = {"hidden_size": 8, "num_hidden_layers": 0, "num_attention_heads": 1, "max_position_embeddings": 12}
    model = BertModel(BertConfig(vocab_size=len(EMBEDDING_ROWS), **sizes))
    with torch.no_grad():
        for weights in (model.embeddings.position_embeddings, model.embeddings.token_type_embeddings):
            weights.weight.zero_()
        model.embeddings.word_embeddings.weight.copy_(
            torch.eye(8).index_fill(0, torch.tensor(0), 0)[list(EMBEDDING_ROWS.values())]
        )
    model.save_pretrained(directory / "bert")
    BertTokenizer(
        {word: token_id for token_id, word in enumerate(EMBEDDING_ROWS)}, do_lower_case=False
    ).save_pretrained(directory / "bert")
    SentenceTransformer(str(directory / "bert"), device="cpu").save(str(directory / "model"), create_model_card=False)
    return directory / "model"


def test_dense_search_finds_last_passage_after_index_moves(encoder_directory, make_index, tmp_path):
    model_copy = shutil.copytree(encoder_directory, tmp_path / "copy")
    index = make_index({"a": "चावल 1947", "b": "पानी पानी। " * 200 + "चाय चाय।", "c": "चावल"}, dense=model_copy)
    shutil.rmtree(model_copy)
    assert not any(str(tmp_path.parent).encode() in path.read_bytes() for path in index.rglob("*") if path.is_file())
    searcher = Searcher.load(index.rename(tmp_path / "moved"))
    hit = searcher.search("tea").hits[0]
    assert hit.id == "b" and hit.snippet.endswith("चाय चाय।")
    assert [hit.id for hit in searcher.search("rice").hits] == ["c", "a", "b"]
    assert [hit.id for hit in searcher.search("rice 1947").hits] == ["a", "c", "b"]
    assert Searcher.load(tmp_path / "moved", dense_weight=0).search("tea").hits == []


@pytest.mark.parametrize("text", ["चाय " * 95, "चाय।" * 50, "चाय चावल। पानी।\n" * 20, ""])
def test_split_passages_covers_text_within_token_limit(encoder_directory, text):
    passages = [text[start:end] for start, end in PassageEncoder(str(encoder_directory)).split_passages(text)]
    assert "".join("".join(passages).split()) == "".join(text.split())
    assert all(len(passage.replace("।", " । ").split()) <= 10 for passage in passages)


def test_passage_encoder_rejects_custom_code(encoder_directory, tmp_path):
    model_copy = shutil.copytree(encoder_directory, tmp_path / "copy")
    (model_copy / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Module: ...")
    modules = json.loads((model_copy / "modules.json").read_text())
    (model_copy / "modules.json").write_text(json.dumps([{**modules[0], "type": "custom.Module"}]))
    with pytest.raises(UserError, match="no custom code"):
        PassageEncoder(str(model_copy))
    assert not (tmp_path / "ran").exists()
