"""The catalog's SQLite file. Any number of threads and processes may use it concurrently."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from queue import Empty, LifoQueue
from typing import Any

from filelock import FileLock, Timeout

from timbrel.catalog.db import migrations
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.validation import validate_format
from timbrel.common.runtime import dependencies

DATABASE_FILE = "catalog.sqlite"
WRITE_LOCK_FILE = "write.lock"
BUSY_TIMEOUT_SECONDS = 600
WRITE_LOCK_POLL_SECONDS = 0.01
CATALOGUE_SUBJECT = "The catalogue"

Connection = sqlite3.Connection


class Database:
    """A connection pool. The constructor creates or migrates the database in `home`."""

    def __init__(self, home: Path) -> None:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.home = home
        self._idle_connections = LifoQueue[Connection]()
        try:
            # Unlike a transaction, enabling WAL does not wait for other processes.
            with FileLock(home / "catalog.lock"), self._acquire_connection() as db:
                if not _read_format(db):
                    db.execute("PRAGMA journal_mode = WAL")
                # Only a migration waits for a writer.
                if _read_format(db) != len(migrations.MIGRATIONS):
                    with self._exclude_writers():
                        _apply_migrations(db, CATALOGUE_SUBJECT)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Yield a connection in a read transaction, which sees one consistent snapshot."""
        with self._acquire_connection() as db, _run_transaction(db, "DEFERRED"):
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Yield a connection that holds the write lock. An exception rolls its changes back."""
        with (
            self._acquire_connection() as db,
            self._exclude_writers(),
            _run_transaction(db, "IMMEDIATE"),
        ):
            yield db

    def replace_contents(self, source: Connection) -> None:
        """Atomically replace the whole database with that of `source`."""
        with self._acquire_connection() as db, self._exclude_writers():
            source.backup(db)

    def close(self) -> None:
        while not self._idle_connections.empty():
            self._idle_connections.get().close()

    @contextmanager
    def _exclude_writers(self) -> Iterator[None]:
        """Serialise writes together with their automatic checkpoints, across processes.

        SQLite releases its write lock before a commit's checkpoint. Before 3.51.3, another
        connection's write can then reset the WAL during that checkpoint, and corrupt the database.
        """
        try:
            lock = FileLock(self.home / WRITE_LOCK_FILE).acquire(
                BUSY_TIMEOUT_SECONDS, WRITE_LOCK_POLL_SECONDS
            )
        except OSError as error:
            cause = "database is locked" if isinstance(error, Timeout) else error.strerror
            raise sqlite3.OperationalError(cause) from error
        with lock:
            yield

    @contextmanager
    def _acquire_connection(self) -> Iterator[Connection]:
        with _convert_sqlite_errors(), _report_health():
            try:
                db, is_new = self._idle_connections.get_nowait(), False
            except Empty:
                db, is_new = _open_connection(self.home / DATABASE_FILE), True
            try:
                if is_new:
                    db.executescript("PRAGMA synchronous = FULL; PRAGMA cache_size = -65536;")
                yield db
            finally:
                self._idle_connections.put(db)


def copy_database(home: Path, output_path: Path) -> None:
    """Write a consistent copy of the database in `home`, which may be full or read-only."""
    path = (home / DATABASE_FILE).absolute()
    with _convert_sqlite_errors(), ExitStack() as connections:
        try:
            uri = f"{path.as_uri()}?mode=rw"
            source = sqlite3.connect(uri, timeout=BUSY_TIMEOUT_SECONDS, uri=True)
            _read_format(connections.enter_context(closing(source)))
        except sqlite3.OperationalError:
            # SQLite cannot create its shared-memory file, so no process has the database open.
            _copy_database_files(path, output_path)
        else:
            source.backup(connections.enter_context(closing(_open_connection(output_path))))


def _copy_database_files(path: Path, output_path: Path) -> None:
    """Copy the database and the write-ahead log, which holds commits after a crash."""

    def read_signatures() -> dict[str, tuple[int, int]]:
        files = {suffix: Path(f"{path}{suffix}") for suffix in ("", "-wal")}
        statuses = {suffix: file.stat() for suffix, file in files.items() if file.exists()}
        return {suffix: (status.st_size, status.st_mtime_ns) for suffix, status in statuses.items()}

    signatures = read_signatures()
    for suffix in signatures:
        shutil.copyfile(f"{path}{suffix}", f"{output_path}{suffix}")
    if read_signatures() != signatures:
        message = "The catalogue changed while it was copied. Try again."
        raise TimbrelError(Reason.STORAGE_FAILED, message)


@contextmanager
def open_backup_database(path: Path, subject: str) -> Iterator[Connection]:
    """Verify and migrate a backup's database, and yield a connection. Errors name it `subject`."""
    with _convert_sqlite_errors(subject), closing(_open_connection(path)) as db:
        if not _read_format(db) or query_scalar(db, "PRAGMA quick_check") != "ok":
            raise sqlite3.DatabaseError("it fails SQLite's integrity check")
        _apply_migrations(db, subject)
        yield db


def query_scalar(db: Connection, query: str, *parameters: object) -> Any:
    """Return the first value of the first row, or None if there is no row."""
    row = db.execute(query, parameters).fetchone()
    return row[0] if row else None


def _open_connection(path: Path) -> Connection:
    # Without `autocommit`, `executescript` would commit the migrations' transaction.
    return sqlite3.connect(
        path, timeout=BUSY_TIMEOUT_SECONDS, autocommit=True, check_same_thread=False
    )


def _read_format(db: Connection) -> int:
    return int(query_scalar(db, "PRAGMA user_version"))


def _apply_migrations(db: Connection, subject: str) -> None:
    """Apply all pending migrations in one transaction. Errors name the database as `subject`."""
    current_format, latest_format = _read_format(db), len(migrations.MIGRATIONS)
    validate_format(subject, current_format, latest_format)
    if current_format < latest_format:
        with _run_transaction(db, "IMMEDIATE"):
            for migrate in migrations.MIGRATIONS[current_format:]:
                migrate(db)
            db.execute(f"PRAGMA user_version = {latest_format}")


@contextmanager
def _run_transaction(db: Connection, mode: str) -> Iterator[None]:
    try:
        db.execute(f"BEGIN {mode}")
        yield
        db.execute("COMMIT")
    finally:
        # SQLite has already rolled back after some errors, such as a full disk.
        if db.in_transaction:
            db.execute("ROLLBACK")


@contextmanager
def _report_health() -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if type(error) in (sqlite3.OperationalError, sqlite3.DatabaseError):
            dependencies.report_failure("database", error)
        raise
    dependencies.report_success("database")


@contextmanager
def _convert_sqlite_errors(subject: str = CATALOGUE_SUBJECT) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        message = f"{subject} could not be read or written: {error}."
        raise TimbrelError(Reason.STORAGE_FAILED, message) from error
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:
            raise
        message = f"{subject} is damaged: {error}."
        if subject == CATALOGUE_SUBJECT:
            message += f" Move {DATABASE_FILE}* out of TIMBREL_HOME, and restore a backup."
        raise TimbrelError(Reason.CORRUPT_DATA, message) from error
