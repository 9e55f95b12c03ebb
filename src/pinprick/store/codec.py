"""Arrays as bytes, without pickle."""

import io

import msgspec
import numpy as np

from pinprick.space import Array


def pack(array: Array) -> bytes:
    # Many times quicker than .npy for the small arrays that the journal is made of.
    kind = array.dtype.descr if array.dtype.names else array.dtype.str
    return msgspec.msgpack.encode((kind, array.shape, array.tobytes()))


def unpack(packed: bytes) -> Array:
    kind, shape, content = msgspec.msgpack.decode(packed)
    dtype = np.dtype(kind if isinstance(kind, str) else [tuple(field) for field in kind])
    return np.frombuffer(content, dtype).reshape(shape).copy()


def pack_named(arrays: dict[str, Array]) -> bytes:
    """An .npz file. Maps of labels are worth compressing; a lone picture is not."""
    save = np.savez_compressed if len(arrays) > 1 else np.savez
    save(buffer := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def unpack_named(packed: bytes) -> dict[str, Array]:
    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
        return dict(arrays)
