"""The file that a command writes its result to. Every such command opens it here."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.storage.atomic_file import write_atomically

SIGNATURE_BYTES = 256 * 1024


@dataclass(frozen=True)
class OutputKind:
    description: str  # Completes the sentence "The file is not ...".
    is_same_kind: Callable[[Path], bool]
    new_file_mode: int = 0o666


def build_signature_matcher(pattern: str) -> Callable[[Path], bool]:
    """Return a predicate for UTF-8 files whose start matches the regular expression `pattern`."""

    def has_signature(path: Path) -> bool:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return bool(re.match(pattern, file.read(SIGNATURE_BYTES)))

    return has_signature


def validate_no_decisions(name: str) -> None:
    from timbrel.tables.review import has_decisions

    if name != "-" and has_decisions(Path(name)):
        message = (
            f"{name} has decisions, so not even --force replaces it. Record them with "
            "`timbrel review import`, and export to another name."
        )
        raise TimbrelError(Reason.OUTPUT_EXISTS, message)


@contextmanager
def open_output_file(name: str, kind: OutputKind, *, force: bool) -> Iterator[BinaryIO]:
    """Open a file, or standard output for "-". A failure leaves an existing file unchanged.

    Without `force`, an existing file must be empty or of this `kind`.
    """
    path = Path(name)

    def validate_target() -> None:
        has_content = path.is_block_device() or (path.is_file() and path.stat().st_size)
        if has_content and not force and not kind.is_same_kind(path):
            message = f"{name} exists, and is not {kind.description}. --force replaces it."
            raise TimbrelError(Reason.OUTPUT_EXISTS, message)
        if force and path.is_file() and not kind.is_same_kind(path):
            validate_no_decisions(name)

    if name == "-":
        yield sys.stdout.buffer
        return
    validate_target()
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
        return
    if not path.resolve().parent.is_dir():
        message = f"Cannot write {name}: its directory does not exist."
        raise TimbrelError(Reason.BAD_REQUEST, message)
    with write_atomically(path.resolve(), new_file_mode=kind.new_file_mode) as file:
        yield file
        validate_target()  # Another file may have been saved there during a long command.
