"""Arrays that are slow to build, stored once in the cache directory."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from timbrel.common.core.arrays import Arrays, pack_arrays, unpack_arrays
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.storage.blobs import LocalBlobStore


def load_cached_arrays(directory: str, name: str, build_arrays: Callable[[], Arrays]) -> Arrays:
    """Return the arrays called `name`. `directory` may be read-only if it has them."""
    path = Path(directory, name)
    try:
        if not path.exists():
            _write_once(path, build_arrays)
        return _read_arrays(path)
    except OSError as error:
        raise TimbrelError(
            Reason.ENCODER_UNAVAILABLE,
            f"The cache directory cannot be used ({error.strerror}). "
            "Set TIMBREL_CACHE to a writable directory.",
        ) from error


def _write_once(path: Path, build_arrays: Callable[[], Arrays]) -> None:
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if not path.exists():
            LocalBlobStore(str(path.parent)).put(path.name, pack_arrays(build_arrays()))


@cache
def _read_arrays(path: Path) -> Arrays:
    return unpack_arrays(path.read_bytes())
