"""Messages between a worker and its parent."""

import io
import pickle
from contextlib import suppress
from typing import IO, Any

import numpy as np


def widen(stream: Any) -> None:
    """Fewer, larger reads. Only Linux offers this, and it may refuse."""
    with suppress(ImportError, AttributeError, OSError):
        import fcntl

        fcntl.fcntl(stream, fcntl.F_SETPIPE_SZ, 1 << 20)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """numpy's own pickles name its private modules, which another version at the far end may lack."""
        if type(value) is not np.ndarray or value.dtype.kind not in "biuf":
            return NotImplemented
        buffer = pickle.PickleBuffer(np.ascontiguousarray(value).data) if value.size else None
        return np.ndarray, (value.shape, value.dtype.str, buffer)


def send(stream: IO[bytes], message: Any) -> None:
    """Arrays follow the pickle raw, which is several times quicker for large ones."""
    buffers: list[pickle.PickleBuffer] = []
    _Pickler(pickled := io.BytesIO(), protocol=5, buffer_callback=buffers.append).dump(message)
    pickle.dump((pickled.getvalue(), [buffer.raw().nbytes for buffer in buffers]), stream)
    for buffer in buffers:
        stream.write(buffer.raw())
    stream.flush()


def receive(stream: Any) -> Any:
    pickled, sizes = pickle.load(stream)
    buffers = [np.empty(size, np.uint8) for size in sizes]
    if [stream.readinto(buffer) for buffer in buffers] != sizes:
        raise EOFError
    return pickle.loads(pickled, buffers=buffers)
