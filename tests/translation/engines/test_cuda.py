"""The arguments that CTranslate2 would get on a GPU. A CPU translator stands in for the CUDA one."""

import ctypes
import sys
from unittest.mock import Mock

import ctranslate2
import pytest

from fairseq_indic import Translator, UserError
from fairseq_indic.translation.engines import ctranslate2 as engine_module
from fairseq_indic.translation.engines import cuda


@pytest.fixture
def gpu(monkeypatch):
    """Simulate a GPU with float16. The mock records the calls of `ctranslate2.Translator` and its instance."""
    translator_class, mock = ctranslate2.Translator, Mock()

    def load_on_cpu(path, *_, **__):
        mock.translate_batch.side_effect = translator_class(path).translate_batch
        return mock

    mock.side_effect = load_on_cpu
    monkeypatch.setattr(ctranslate2, "Translator", mock)
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    monkeypatch.setattr(ctranslate2, "get_supported_compute_types", lambda _: {"float32", "float16", "int8"})
    monkeypatch.setattr(ctypes, "CDLL", mock.load_library)
    return mock


def test_gpu_decodes_in_float16_if_supported(model, gpu, monkeypatch):
    Translator.load(model, device="cuda").translate(["turn off the light"])
    assert gpu.call_args.kwargs["compute_type"] == "float16"
    assert cuda.select_cuda_compute_type(supports_float16=False) == "float32"
    monkeypatch.setattr(ctranslate2, "get_supported_compute_types", lambda _: {"float32"})
    assert cuda.select_cuda_compute_type(supports_float16=True) == "float32"


@pytest.mark.parametrize(("top_k", "top_p", "expected"), [(0, 0.9, 20), (50, 0.9, 20), (5, 0.9, 5), (0, 1, 0)])
def test_top_p_on_gpu_limits_candidates(model, gpu, monkeypatch, top_k, top_p, expected):
    monkeypatch.setattr(engine_module, "MAX_TOP_P_CANDIDATES", 20)
    Translator.load(model, device="cuda").translate(["turn off the light"], sample=True, top_k=top_k, top_p=top_p)
    assert gpu.translate_batch.call_args_list[0].kwargs["sampling_topk"] == expected


@pytest.mark.skipif(sys.platform != "linux", reason="the library name is Linux's")
def test_cublas_is_loaded_from_its_wheel(gpu, tmp_path, monkeypatch):
    library, information = "nvidia/cublas/lib/libcublas.so.12", tmp_path / "nvidia_cublas_cu12-12.9.dist-info"
    (tmp_path / library).parent.mkdir(parents=True)
    (tmp_path / library).touch()
    information.mkdir()
    (information / "METADATA").write_text("Name: nvidia-cublas-cu12\n")
    (information / "RECORD").write_text(f"{library},,\n")
    monkeypatch.syspath_prepend(tmp_path)
    cuda.initialize_cuda()
    gpu.load_library.assert_called_once_with(str(tmp_path / library))
    gpu.load_library.side_effect = OSError("cannot open shared object file")
    with pytest.raises(UserError, match="pip install nvidia-cublas-cu12"):
        cuda.initialize_cuda()
