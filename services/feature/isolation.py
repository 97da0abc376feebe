"""Read audio in a child process, so that a file that hangs or crashes the decoder fails alone."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.limits import MAX_DECODE_SECONDS
from timbrel.common.runtime.call_context import current_call
from timbrel.common.runtime.process_pool import ProcessPool, WorkerDiedError
from timbrel.common.storage.blobs import fetch_audio_file

log = logging.getLogger(__name__)


@contextmanager
def open_audio_address(address: bytes) -> Iterator[Path]:
    try:
        with fetch_audio_file(os.fsdecode(address)) as path:
            yield path
    except (FileNotFoundError, ValueError) as error:  # ValueError: a malformed address.
        raise TimbrelError(Reason.AUDIO_UNREADABLE, "There is no such file.") from error


def run_in_subprocess[Result](
    pool: ProcessPool,
    function: Callable[..., Result],
    *arguments: Any,
    timeout: float = MAX_DECODE_SECONDS,
) -> Result:
    try:
        return pool.call_function(
            function, *arguments, timeout=timeout, check=current_call.get().raise_if_abandoned
        )
    except WorkerDiedError as error:
        raise TimbrelError(Reason.DECODER_FAILED, f"Decoding the file {error}.") from error
    except TimbrelError:
        raise
    except Exception as error:
        log.exception("Unexpected failure in the decoder")
        raise TimbrelError(Reason.DECODER_FAILED, "Decoding the file failed.") from error
