"""Arrays and models' replies as bytes, without pickle."""

import io
from typing import Any

import imagecodecs
import msgspec
import numpy as np

from pinprick.core.space import Array

ARRAY_CODE = 1


def pack(value: Any) -> bytes:
    """Any nest of lists, dicts, text, numbers and arrays. Many times quicker than .npy."""
    return _ENCODER.encode(value)


def unpack(packed: bytes) -> Any:
    return _DECODER.decode(packed)


def pack_compressed(arrays: dict[str, Array]) -> bytes:
    """Zstandard shrinks maps of labels a hundredfold, and costs a picture almost no time."""
    return bytes(imagecodecs.zstd_encode(pack(arrays), level=1))


def unpack_compressed(packed: bytes) -> dict[str, Array]:
    return dict(unpack(imagecodecs.zstd_decode(packed)))


def pack_named(arrays: dict[str, Array]) -> bytes:
    """An .npz file."""
    np.savez_compressed(buffer := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def unpack_named(packed: bytes) -> dict[str, Array]:
    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
        return dict(arrays)


def _encode_array(array: Any) -> Any:
    if isinstance(array, np.generic):
        return array.item()
    kind = array.dtype.descr if array.dtype.names else array.dtype.str
    content = msgspec.msgpack.encode((kind, array.shape, array.tobytes()))
    return msgspec.msgpack.Ext(ARRAY_CODE, content)


def _decode_array(code: int, packed: memoryview) -> Array:
    kind, shape, content = msgspec.msgpack.decode(packed)
    dtype = np.dtype(kind if isinstance(kind, str) else [tuple(field) for field in kind])
    return np.frombuffer(content, dtype).reshape(shape).copy()


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_encode_array)
_DECODER = msgspec.msgpack.Decoder(ext_hook=_decode_array)
