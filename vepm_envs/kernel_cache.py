"""numba's disk cache, made safe for many workers and for a disk that fails.

numba lists a kernel's signatures in an index, and numbers their files. Two processes that compile
different signatures at once both take number 1, and the index can then name the other's code.
Here each signature has a file of its own name, so there is no index to agree on.
"""

import contextlib
import hashlib
import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile


class KernelCache(FunctionCache):
    """A file that cannot be read or written costs a compilation, and nothing else."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _FilePerSignature(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


class _FilePerSignature(IndexDataCacheFile):
    def save(self, key: Any, data: Any) -> None:
        with self._open_for_write(self._path(key)) as file:  # appears whole, by a rename
            file.write(zlib.compress(self._dump((key, data)), 1))  # for zlib's checksum

    def load(self, key: Any) -> Any:
        try:
            stored_key, data = pickle.loads(zlib.decompress(self._path(key).read_bytes()))
        except OSError, zlib.error, ImportError, AttributeError:  # The last two: a type has moved.
            return None
        return data if stored_key == key else None  # Different types can print alike.

    def _path(self, key: Any) -> Path:
        identity = repr((numba.__version__, self._source_stamp, key))
        digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
        return Path(self._index_path).with_suffix(f".{digest}.nbc")
