"""Reading the weights of an exported Transformer from CTranslate2's model.bin."""

import struct
from io import BytesIO
from typing import BinaryIO

import numpy as np

_BINARY_VERSION = 6
_DTYPES = ("<f4", "i1", "<i2", "<i4", "<f2")  # indexed by CTranslate2's type id


def read_ctranslate2_variables(data: bytes) -> dict[str, np.ndarray]:
    """Return the variables in `data`, a model.bin, with int8 weights dequantized. CTranslate2 has no API for this."""
    variables = {}
    with BytesIO(data) as file:
        if (version := _read_integer(file, "I")) != _BINARY_VERSION:
            raise ValueError(f"binary version {version}, not {_BINARY_VERSION}")
        _read_string(file), _read_integer(file, "I")  # the name and the revision of the specification
        for _ in range(_read_integer(file, "I")):
            name, shape = _read_string(file), [_read_integer(file, "I") for _ in range(_read_integer(file, "B"))]
            dtype = _DTYPES[_read_integer(file, "B")]
            variables[name] = np.frombuffer(file.read(_read_integer(file, "I")), dtype).reshape(shape)
        for _ in range(_read_integer(file, "I")):
            alias, name = _read_string(file), _read_string(file)
            variables[alias] = variables[name]
    # An alias of a quantized weight may have no scale of its own.
    scales = {id(variables[name]): variables.get(f"{name}_scale") for name in variables if f"{name}_scale" in variables}
    return {
        name: array
        if (scale := variables.get(f"{name}_scale", scales.get(id(array)))) is None
        else array / scale[:, None]
        for name, array in variables.items()
    }


def _read_integer(file: BinaryIO, code: str) -> int:
    return struct.unpack(f"<{code}", file.read(struct.calcsize(code)))[0]


def _read_string(file: BinaryIO) -> str:
    return file.read(_read_integer(file, "H"))[:-1].decode()
