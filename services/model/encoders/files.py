"""Find an encoder's files in the weights directory or the cache, and download those missing."""

import hashlib
import os
import tempfile
import time
from contextlib import suppress
from enum import StrEnum
from functools import cache
from importlib import import_module
from pathlib import Path

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.progress import ProgressCallback, ignore_progress
from timbrel.common.core.settings import Settings
from timbrel.common.storage.atomic_file import write_atomically
from timbrel.model.encoders.registry import Encoder, EncoderFile, get_encoder

# After a failed download, only `timbrel encoders install` tries again within this interval.
RETRY_INTERVAL_SECONDS = 3600
# The file in an encoder's cache directory that holds the cause of the last failed download.
FAILURE_FILE_NAME = "download-failure"


class EncoderState(StrEnum):
    """The values are public: `timbrel encoders` prints them."""

    INSTALLED = "installed"
    NOT_INSTALLED = "not installed"  # It is downloaded on first use.
    UNAVAILABLE = "unavailable"


def fetch_encoder_files(
    name: str,
    settings: Settings,
    *,
    is_explicit: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> dict[str, Path]:
    """Return each file's verified path, by base name, or raise ENCODER_UNAVAILABLE.

    The error's message is one line, with the cause and the remedy. With `is_explicit`, the user
    asked for the download, so a recent failure is ignored and the timeout is longer.
    """
    encoder = get_encoder(name)
    _validate_runtime(encoder)
    paths = _find_files(encoder, settings)
    if len(paths) < len(encoder.files):
        _validate_download(encoder, settings, is_explicit=is_explicit)
        try:
            paths = _download_missing_files(encoder, settings, progress, is_explicit=is_explicit)
        except OSError as error:
            cause = f"the cache directory cannot be used ({error.strerror})"
            raise _build_error(
                encoder, cause, "Set TIMBREL_CACHE to a writable directory"
            ) from error
    return paths


def install_encoder(
    name: str, settings: Settings, progress: ProgressCallback = ignore_progress
) -> None:
    """Put the encoder's files in the cache, from the weights directory or by a download."""
    encoder = get_encoder(name)
    if _has_substitute(encoder, settings):
        return
    directory = Path(settings.cache, name)
    paths = fetch_encoder_files(name, settings, is_explicit=True, progress=progress)
    for file in encoder.files:
        if not _is_intact(directory / file.name, file):
            directory.mkdir(parents=True, exist_ok=True)
            with write_atomically(directory / file.name) as output:
                output.write(paths[file.name].read_bytes())


def read_encoder_state(name: str, settings: Settings) -> tuple[EncoderState, str]:
    """Return the state and, if that is UNAVAILABLE, the error's message. Nothing is downloaded."""
    encoder = get_encoder(name)
    try:
        _validate_runtime(encoder)
        file_count = len(encoder.files)
        if _has_substitute(encoder, settings) or len(_find_files(encoder, settings)) == file_count:
            return EncoderState.INSTALLED, ""
        _validate_download(encoder, settings, is_explicit=False)
    except TimbrelError as error:
        return EncoderState.UNAVAILABLE, error.message
    return EncoderState.NOT_INSTALLED, ""


def _validate_runtime(encoder: Encoder) -> None:
    for module in encoder.runtime_modules:
        try:
            import_module(module)
        except ImportError as error:
            raise TimbrelError(
                Reason.ENCODER_UNAVAILABLE,
                f"The encoder {encoder.name} is unavailable: its runtime, "
                f"{module.partition('.')[0]}, cannot be imported. "
                "To get it, use Python 3.14 and reinstall Timbrel.",
            ) from error


def _has_substitute(encoder: Encoder, settings: Settings) -> bool:
    return any(
        os.path.exists(Path(directory, path))
        for directory in filter(None, (settings.weights, settings.cache))
        for path in encoder.substitute_paths
    )


def _find_files(encoder: Encoder, settings: Settings) -> dict[str, Path]:
    """Return the first intact copy of each file that has one."""
    paths: dict[str, Path] = {}
    for file in encoder.files:
        cache_path = Path(settings.cache, encoder.name, file.name)
        candidates = [*_list_weights_paths(encoder, file, settings), cache_path]
        if path := next((path for path in candidates if _is_intact(path, file)), None):
            paths[file.name] = path
    return paths


def _list_weights_paths(encoder: Encoder, file: EncoderFile, settings: Settings) -> list[Path]:
    directories = (encoder.name, "") if settings.weights else ()
    return [Path(settings.weights, directory, file.name) for directory in directories]


def _is_intact(path: Path, file: EncoderFile) -> bool:
    try:
        status = path.stat()
        return status.st_size == file.byte_count and (
            _compute_sha256(path, status.st_ino, status.st_ctime_ns) == file.sha256
        )
    except OSError:
        return False


@cache
def _compute_sha256(path: Path, inode: int, ctime_ns: int) -> str:
    """`inode` and `ctime_ns` are in the cache key, so that a changed file is hashed again."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _validate_download(encoder: Encoder, settings: Settings, *, is_explicit: bool) -> None:
    """Raise ENCODER_UNAVAILABLE if no download may start."""
    if settings.offline:
        remedy = f"Run `timbrel encoders install {encoder.name}` without TIMBREL_OFFLINE"
        cause = f"{_describe_missing_files(encoder, settings)}, and TIMBREL_OFFLINE is set"
        raise _build_error(encoder, cause, remedy)
    failure_path = Path(settings.cache, encoder.name, FAILURE_FILE_NAME)
    with suppress(OSError):
        age_seconds = time.time() - failure_path.stat().st_mtime
        if not is_explicit and abs(age_seconds) < RETRY_INTERVAL_SECONDS:
            raise _build_download_error(encoder, settings, failure_path.read_text("utf-8"))


def _download_missing_files(
    encoder: Encoder, settings: Settings, progress: ProgressCallback, *, is_explicit: bool
) -> dict[str, Path]:
    from filelock import FileLock

    from timbrel.model.encoders.download import DownloadError, download_file

    directory = Path(settings.cache, encoder.name)
    directory.mkdir(parents=True, exist_ok=True)
    with FileLock(directory / "lock"):
        # The lock's previous holder may have succeeded or failed.
        paths = _find_files(encoder, settings)
        for file in (file for file in encoder.files if file.name not in paths):
            _validate_download(encoder, settings, is_explicit=is_explicit)
            with tempfile.TemporaryDirectory(dir=directory) as temporary_directory:
                path = Path(temporary_directory, file.name)
                try:
                    download_file(
                        encoder,
                        file,
                        path.parent,
                        mirror_url=settings.weights_url,
                        is_explicit=is_explicit,
                        progress=progress,
                    )
                    if not _is_intact(path, file):
                        raise DownloadError("wrong SHA-256 hash")
                except DownloadError as error:
                    with write_atomically(directory / FAILURE_FILE_NAME) as failure_file:
                        failure_file.write(str(error).encode())
                    raise _build_download_error(encoder, settings, str(error)) from error
                paths[file.name] = path.replace(directory / file.name)
            (directory / FAILURE_FILE_NAME).unlink(missing_ok=True)
    return paths


def _describe_missing_files(encoder: Encoder, settings: Settings) -> str:
    for file in encoder.files:
        for path in _list_weights_paths(encoder, file, settings):
            if os.path.exists(path) and not _is_intact(path, file):
                return f"{file.name} in TIMBREL_WEIGHTS is unreadable or has the wrong SHA-256 hash"
    return "its weights are not installed"


def _build_download_error(encoder: Encoder, settings: Settings, cause: str) -> TimbrelError:
    cause = f"{_describe_missing_files(encoder, settings)}, and the download failed ({cause})"
    return _build_error(encoder, cause, f"Run `timbrel encoders install {encoder.name}`")


def _build_error(encoder: Encoder, cause: str, remedy: str) -> TimbrelError:
    file_names = " and ".join(file.name for file in encoder.files)
    return TimbrelError(
        Reason.ENCODER_UNAVAILABLE,
        f"The encoder {encoder.name} is unavailable: {cause}. "
        f"{remedy}, or set TIMBREL_WEIGHTS to a directory with {file_names}.",
    )
