"""`import` runs no code from a model, and reports each failure without leaving output behind. The hub is a mock."""

import hashlib
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import httpx2
import huggingface_hub
import numpy as np
import pytest
import torch
from huggingface_hub.utils import _http
from safetensors.torch import load_file, save_file

from fairseq_indic import UserError, import_model
from fairseq_indic.formats.transformer_weights import TransformerWeights

COMMIT = "a" * 40


@pytest.fixture
def published(get_published, tmp_path):
    return shutil.copytree(get_published("t5")[0], tmp_path / "published")


@pytest.fixture
def hub(published, tmp_path, monkeypatch):
    """Serves `published` under any name, or else fails with `hub.failure`. It records the files that it sends."""
    state = SimpleNamespace(failure=None, downloads=[])

    def respond(request):
        if isinstance(state.failure, Exception):
            raise state.failure
        if state.failure:
            return httpx2.Response(state.failure[0], headers={"X-Error-Code": state.failure[1]})
        files = {path.name: path.read_bytes() for path in published.iterdir()}
        if "/tree/" in request.url.path:
            entries = [(name, len(data), hashlib.sha1(data).hexdigest()) for name, data in files.items()]
            return httpx2.Response(200, json=[{"type": "file", "path": n, "size": s, "oid": o} for n, s, o in entries])
        if request.url.path.startswith("/api/"):
            siblings = [{"rfilename": name, "size": len(data)} for name, data in files.items()]
            return httpx2.Response(200, json={"id": "owner/model", "sha": COMMIT, "siblings": siblings})
        data = files[name := Path(request.url.path).name]
        state.downloads += [name] * (request.method == "GET")
        headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(data).hexdigest()}
        return httpx2.Response(200, headers=headers, content=data)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    huggingface_hub.set_client_factory(lambda: httpx2.Client(transport=httpx2.MockTransport(respond)))
    yield state
    huggingface_hub.set_client_factory(_http.default_client_factory)


def check_refusal(name_or_path, tmp_path, message, **options):
    with pytest.raises(UserError, match=message):
        import_model(name_or_path, "en", "hi", tmp_path / "output", **options)
    assert not list(tmp_path.glob("*output*"))


def update_config(directory, **fields):
    path = directory / "config.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | fields))


def test_only_data_files_are_downloaded_and_cache_serves_offline(hub, published, tmp_path):
    for name in ("modeling.py", "pytorch_model.bin"):
        (published / name).write_text("never read")
    (published / "README.md").write_text("---\nlicense: mit\n---\n")
    import_model("owner/model", "en", "hi", tmp_path / "online")
    assert "model.safetensors" in hub.downloads
    assert not {"modeling.py", "pytorch_model.bin"} & set(hub.downloads)
    hub.failure = httpx2.ConnectError("no network")
    import_model("owner/model", "en", "hi", tmp_path / "offline")
    for name in ("online", "offline"):
        origin = TransformerWeights.load(tmp_path / name).origin
        assert origin == {"name": "owner/model", "revision": COMMIT, "license": "mit", "family": "t5"}


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ((403, "GatedRepo"), "is gated. Accept its terms at https://huggingface.co/owner/model"),
        ((404, "RepoNotFound"), "neither a local path nor a public model"),
        ((404, "RevisionNotFound"), "no such revision"),
        ((403, ""), "HTTP status 403"),
        (httpx2.ConnectError("no network"), "Cannot reach the Hugging Face hub"),
    ],
)
def test_hub_failure_is_reported(hub, tmp_path, failure, message):
    hub.failure = failure
    check_refusal("owner/model", tmp_path, message)


def test_unsupported_architecture_is_refused_before_download(hub, published, tmp_path):
    update_config(published, model_type="llama")
    check_refusal("owner/model", tmp_path, "unsupported architecture 'llama'")
    assert hub.downloads == ["config.json"]


def test_full_disk_is_reported_before_download_and_before_writing(hub, published, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10_000))
    check_refusal("owner/model", tmp_path, "MB free.*HF_HOME")
    assert "model.safetensors" not in hub.downloads
    check_refusal(published, tmp_path, "MB free.*--out")


class MarkerWriter:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickle_with_code_is_refused(published, tmp_path):
    tensors = load_file(published / "model.safetensors")
    torch.save(tensors | {"extra": MarkerWriter(tmp_path / "marker")}, published / "pytorch_model.bin")
    (published / "model.safetensors").unlink()
    check_refusal(published, tmp_path, "could run code")
    assert not (tmp_path / "marker").exists()


def test_sharded_bfloat16_pickles_are_read(published, tmp_path):
    tensors = {name: tensor.bfloat16() for name, tensor in load_file(published / "model.safetensors").items()}
    (published / "model.safetensors").unlink()
    for index in (0, 1):
        torch.save(dict(list(tensors.items())[index::2]), published / f"pytorch_model-0000{index + 1}-of-00002.bin")
    import_model(published, "en", "hi", tmp_path / "model")
    actual = TransformerWeights.load(tmp_path / "model").tensors["encoder.layer_norm.weight"]
    assert actual.tolist() == tensors["encoder.final_layer_norm.weight"].tolist()


def test_checkpoint_with_numpy_statistics_and_explicit_files_is_read(get_published, tmp_path):
    directory = get_published("fairseq")[0]
    checkpoint = torch.load(directory / "checkpoint_best.pt", weights_only=False)
    torch.save(checkpoint | {"extra_state": {"bleu": np.float64(3), "counts": np.ones(4)}}, path := tmp_path / "a.pt")
    dictionaries, subword_models = sorted(directory.glob("dict.*")), sorted(directory.glob("*.model"))
    check_refusal(path, tmp_path, "--dictionary")
    (tmp_path / "short.txt").write_text("a 1\n")
    check_refusal(
        path, tmp_path, "gives 5 symbols", dictionaries=tmp_path / "short.txt", sentencepiece_models=subword_models
    )
    import_model(path, "en", "hi", tmp_path / "model", dictionaries=dictionaries, sentencepiece_models=subword_models)
    assert TransformerWeights.load(tmp_path / "model").origin["name"] == "a.pt"


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "spiece.model", "tokenizer.json"])
def test_truncated_file_is_named(published, tmp_path, name):
    (published / name).write_bytes((published / name).read_bytes()[:200])
    check_refusal(published, tmp_path, name)


@pytest.mark.parametrize(
    ("name", "tensor", "message"),
    [
        ("encoder.block.0.adapter.weight", torch.ones(2), "unsupported variant.*adapter"),
        ("encoder.final_layer_norm.weight", torch.full([16], torch.nan), "NaN"),
        ("encoder.final_layer_norm.weight", torch.ones(16, dtype=torch.int8), "not quantized"),
    ],
)
def test_tensor_that_would_be_ignored_or_is_invalid_is_refused(published, tmp_path, name, tensor, message):
    tensors = {name: tensor.clone() for name, tensor in load_file(published / "model.safetensors").items()}
    save_file(tensors | {name: tensor}, published / "model.safetensors")
    check_refusal(published, tmp_path, message)
