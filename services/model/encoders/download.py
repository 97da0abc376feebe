"""Download one file of an encoder, over HTTP or with pip."""

import os
import subprocess
import sys
from concurrent.futures import Future
from pathlib import Path
from threading import Thread

import requests

from timbrel.common.core.progress import ProgressCallback
from timbrel.model.encoders.registry import HUGGING_FACE_URL, Encoder, EncoderFile

# How long a command waits for a server's response, unless the user asked for the download.
RESPONSE_TIMEOUT_SECONDS = 5.0
# How long an explicit download waits for a response, and any download for its next bytes.
READ_TIMEOUT_SECONDS = 60.0
CHUNK_BYTES = 1 << 16


class DownloadError(Exception):
    """The message is the cause. It has no path or URL, so a remote caller may see it."""


def download_file(
    encoder: Encoder,
    file: EncoderFile,
    directory: Path,
    *,
    mirror_url: str,
    is_explicit: bool,
    progress: ProgressCallback,
) -> None:
    """Save `file` in `directory`, unverified. `mirror_url`, if set, replaces its source."""
    source = f"{mirror_url.rstrip('/')}/{encoder.name}/{file.name}" if mirror_url else file.source
    timeout = READ_TIMEOUT_SECONDS if is_explicit else RESPONSE_TIMEOUT_SECONDS
    if "://" not in source:
        _print_notice(encoder, file)
        _run_pip(file, directory, timeout, shows_output=is_explicit)
        return
    if source.startswith(HUGGING_FACE_URL) and "HF_HUB_DOWNLOAD_TIMEOUT" in os.environ:
        from huggingface_hub.constants import HF_HUB_DOWNLOAD_TIMEOUT

        timeout = HF_HUB_DOWNLOAD_TIMEOUT
    try:
        with _request_url(source, timeout) as response:
            if not response.ok:
                raise DownloadError(f"HTTP status {response.status_code}")
            _print_notice(encoder, file)
            with (directory / file.name).open("wb") as output:
                for chunk in response.iter_content(CHUNK_BYTES):
                    output.write(chunk)
                    progress(
                        f"download {file.name}, kB", output.tell() // 1000, file.byte_count // 1000
                    )
                    if output.tell() > file.byte_count:
                        raise DownloadError(f"more than {file.byte_count:,} bytes")
    except TimeoutError as error:
        raise DownloadError(f"no response in {timeout:g} s") from error
    except requests.RequestException as error:
        raise DownloadError(type(error).__name__) from error


def _request_url(url: str, timeout: float) -> requests.Response:
    """Return once the headers arrive, or raise TimeoutError.

    A socket's timeout excludes name resolution and restarts for each address, hence the thread.
    """
    future: Future[requests.Response] = Future()

    def send_request() -> None:
        try:
            socket_timeout = max(timeout, READ_TIMEOUT_SECONDS)
            future.set_result(requests.get(url, stream=True, timeout=socket_timeout))
        except Exception as error:
            future.set_exception(error)

    Thread(target=send_request, daemon=True).start()
    return future.result(timeout)


def _run_pip(file: EncoderFile, directory: Path, timeout: float, *, shows_output: bool) -> None:
    """pip uses the user's index and proxy."""
    requirements = directory / "requirements.txt"
    requirements.write_text(f"{file.source} --hash=sha256:{file.sha256}\n")
    command = [sys.executable, "-P", "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
    command += ["--no-input", "--disable-pip-version-check"]
    command += ["--requirement", str(requirements), "--dest", str(directory)]
    environment = {"PIP_RETRIES": "1", "PIP_TIMEOUT": f"{timeout:g}"} | os.environ
    # pip draws its progress bar on standard output, which is reserved for results.
    output = 2 if shows_output else subprocess.DEVNULL
    process = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment
    )
    if process.returncode:
        raise DownloadError(f"pip exited with status {process.returncode}")


def _print_notice(encoder: Encoder, file: EncoderFile) -> None:
    if file == encoder.files[0]:
        details = f"{encoder.format_size()}, by {encoder.author}, {encoder.licence} licence"
        print(f"Downloading the encoder {encoder.name} ({details}), once.", file=sys.stderr)
