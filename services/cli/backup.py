"""`timbrel backup` and `timbrel restore`."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from timbrel.cli.options import force_option, force_restore_option
from timbrel.cli.output import print_diagnostic, print_result, show_terminal_progress
from timbrel.cli.output_file import OutputKind, open_output_file
from timbrel.common.core.errors import Reason, TimbrelError

if TYPE_CHECKING:
    from timbrel.common.storage.blobs import BlobStore

# Standard input is discarded until it ends, or for at most a minute.
DISCARD_INPUT_SCRIPT = "import os, signal\nsignal.alarm(60)\nwhile os.read(0, 1 << 20): pass"


@click.command()
@click.argument("file", help="The tar file to write, or -.")
@force_option
def save_backup(file: str, force: bool) -> None:
    """Save the catalogue, its features and its models in one file."""
    from timbrel.catalog.archive import is_backup_file
    from timbrel.catalog.backup import is_empty_backup, write_backup
    from timbrel.catalog.db.database import DATABASE_FILE

    (home, blobs), path = open_local_stores(), Path(file)
    if not (home / DATABASE_FILE).exists():
        message = f"There is no catalogue in {home}. Check TIMBREL_HOME."
        raise TimbrelError(Reason.BAD_SETTING, message)
    required_bytes = 2 * (home / DATABASE_FILE).stat().st_size
    fallback_directories = [home] if file == "-" else [path.resolve().parent, home]

    def is_empty_allowed() -> bool:
        # Standard output may be redirected over a good backup.
        is_new = file != "-" and not (path.is_file() and path.stat().st_size)
        return force or is_new or (file != "-" and is_empty_backup(path))

    kind = OutputKind("a Timbrel backup", is_backup_file, new_file_mode=0o600)
    with (
        open_output_file(file, kind, force=force) as output,
        _use_temporary_directory(required_bytes, fallback_directories),
        show_terminal_progress() as progress,
    ):
        omitted_artifacts = write_backup(
            home, blobs, output, is_empty_allowed=is_empty_allowed, progress=progress
        )
    for artifact in omitted_artifacts:
        report_omission(artifact.description)
    if file != "-" and path.is_file() and path.stat().st_mode & ~home.stat().st_mode & stat.S_IROTH:
        print_diagnostic(f"Everyone may read {file}, unlike the catalogue. `chmod 600` fixes that.")


@click.command()
@click.argument("file", help="The tar file to read, or -.")
@force_restore_option
def load_backup(file: str, force: bool) -> None:
    """Fill an empty catalogue from a backup."""
    restore_file(file, force=force)


def restore_file(file: str, *, force: bool) -> None:
    from timbrel.catalog.restore import restore_backup
    from timbrel.catalog.store import CatalogStore

    try:
        with (
            sys.stdin.buffer if file == "-" else open(file, "rb") as source,
            closing(CatalogStore(*open_local_stores(), lambda: None)) as store,
            show_terminal_progress() as progress,
        ):
            lost_artifacts = restore_backup(store, source, force=force, progress=progress)
    except TimbrelError, OSError:
        if file == "-":
            _discard_standard_input()
        raise
    for artifact in lost_artifacts:
        report_omission(artifact.description)
    print_result("Restored.")


def report_omission(description: str) -> None:
    print_diagnostic(f"Left out {description}: its files are missing or damaged.")


def open_local_stores() -> tuple[Path, BlobStore]:
    """Return the home and the blob store."""
    from timbrel.common.core.settings import Settings
    from timbrel.common.storage.blobs import open_blob_store

    settings = Settings.read_environment()
    if settings.server:
        message = "Run this on the catalog's own machine, without TIMBREL_SERVER."
        raise TimbrelError(Reason.BAD_SETTING, message)
    return Path(settings.home), open_blob_store(settings.blob_address)


@contextmanager
def _use_temporary_directory(required_bytes: int, fallbacks: list[Path]) -> Iterator[None]:
    """If the system's temporary directory lacks space, use the first of `fallbacks` that has it."""
    previous, candidates = tempfile.tempdir, fallbacks
    with suppress(FileNotFoundError):
        candidates = [Path(tempfile.gettempdir()), *fallbacks]
    for directory in candidates:
        if os.access(directory, os.W_OK) and shutil.disk_usage(directory).free >= required_bytes:
            tempfile.tempdir = str(directory)
            break
    try:
        yield
    finally:
        tempfile.tempdir = previous


def _discard_standard_input() -> None:
    """Start a process that reads the rest of a pipe, so that this one can exit at once.

    `kubectl exec -i` does not return while its write to the pipe is blocked.
    """
    mode = os.fstat(0).st_mode
    if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
        arguments = [sys.executable, "-I", "-S", "-c", DISCARD_INPUT_SCRIPT]
        redirections = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
        os.posix_spawn(sys.executable, arguments, os.environ, file_actions=redirections)
