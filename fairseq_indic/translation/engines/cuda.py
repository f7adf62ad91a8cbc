"""What CTranslate2 needs in order to decode on a GPU."""

import ctypes
import sys
from importlib import metadata

import ctranslate2

from fairseq_indic.errors import UserError

MAX_TOP_P_CANDIDATES = 8192  # CTranslate2's CUDA kernel for top-p raises an error for more
_CUBLAS_DISTRIBUTION, _CUBLAS_LIBRARY = "nvidia-cublas-cu12", "libcublas.so.12"


def initialize_cuda() -> None:
    """Raise UserError unless there is a CUDA device, and load cuBLAS for it."""
    if not ctranslate2.get_cuda_device_count():
        raise UserError("--device is cuda, but CTranslate2 finds no CUDA device. Use --device cpu.")
    if sys.platform == "linux":
        _load_cublas()


def select_cuda_compute_type(supports_float16: bool) -> str:
    """Return CTranslate2's `compute_type`: float16, its fastest on a GPU, if the device and the model support it."""
    is_supported = supports_float16 and "float16" in ctranslate2.get_supported_compute_types("cuda")
    return "float16" if is_supported else "float32"


def _load_cublas() -> None:
    """CTranslate2 opens CUDA 12's cuBLAS by name at its first matmul, and does not search site-packages.

    That finds a library that is already loaded. torch's own cuBLAS is CUDA 13's.
    """
    paths = [
        str(file.locate())
        for distribution in metadata.distributions(name=_CUBLAS_DISTRIBUTION)
        for file in distribution.files or ()
        if file.name == _CUBLAS_LIBRARY
    ]
    try:
        ctypes.CDLL(paths[0] if paths else _CUBLAS_LIBRARY)
    except OSError as error:
        raise UserError(
            f"--device cuda needs CUDA 12's cuBLAS: {error}. Run `pip install {_CUBLAS_DISTRIBUTION}`, or use "
            "--device cpu."
        ) from error
