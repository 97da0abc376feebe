import io
import sqlite3
import tarfile
from contextlib import closing

import pytest

from tests.support.errors import assert_raises_reason
from timbrel import Reason
from timbrel.catalog.archive import END_MARKER
from timbrel.catalog.backup import write_backup
from timbrel.catalog.db import migrations, songs
from timbrel.catalog.db.database import DATABASE_FILE
from timbrel.catalog.db.songs import SongRow
from timbrel.catalog.restore import restore_backup
from timbrel.catalog.store import CatalogStore
from timbrel.common.storage.blobs import open_blob_store
from timbrel.common.storage.keys import format_change_key

RELEASED_MIGRATIONS = migrations.MIGRATIONS
RELEASED_FORMAT = len(RELEASED_MIGRATIONS)


def add_slug_column(db):
    db.executescript("ALTER TABLE songs ADD slug TEXT; UPDATE songs SET title = title || '!';")


def fill_slug_column(db):
    for song_id, title in db.execute("SELECT id, title FROM songs").fetchall():
        db.execute("UPDATE songs SET slug = ? WHERE id = ?", (title.casefold(), song_id))


def raise_sql_error(db):
    db.executescript("DELETE FROM songs; DROP TABLE absent;")


def raise_python_error(db):
    db.execute("DELETE FROM songs")
    raise ValueError("absent")


def append_migrations(monkeypatch, *extra_migrations):
    monkeypatch.setattr(migrations, "MIGRATIONS", RELEASED_MIGRATIONS + extra_migrations)


def open_store(home):
    return closing(CatalogStore(home, open_blob_store(str(home / "blobs")), lambda: None))


def query_rows(home, query):
    with closing(sqlite3.connect(home / DATABASE_FILE)) as db:
        return db.execute(query).fetchall()


def dump_database(home):
    with closing(sqlite3.connect(home / DATABASE_FILE)) as db:
        return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())


def assert_migrated_once(home):
    assert query_rows(home, "SELECT title, slug FROM songs") == [("Straße!", "strasse!")]
    assert query_rows(home, "PRAGMA user_version") == [(RELEASED_FORMAT + 2,)]
    assert query_rows(home, "PRAGMA journal_mode") == [("wal",)]


@pytest.fixture
def home(tmp_path):
    with open_store(tmp_path / "home") as store, store.write_and_publish() as db:
        songs.save_song(db, SongRow(None, "a", title="Straße"))
    return tmp_path / "home"


@pytest.fixture
def backup(home):
    with open_store(home) as store:
        write_backup(home, store.blobs, output := io.BytesIO(), is_empty_allowed=lambda: False)
    return io.BytesIO(output.getvalue())


def test_database_applies_each_pending_migration_once(home, monkeypatch):
    append_migrations(monkeypatch, add_slug_column, fill_slug_column)
    for _ in range(2):
        with open_store(home):
            assert_migrated_once(home)


def test_database_rolls_back_all_pending_migrations_if_one_fails(home, monkeypatch):
    expected = dump_database(home)
    append_migrations(monkeypatch, add_slug_column, raise_sql_error)
    with assert_raises_reason(Reason.STORAGE_FAILED, "absent"):
        open_store(home)
    assert dump_database(home) == expected

    append_migrations(monkeypatch, add_slug_column, raise_python_error)
    with pytest.raises(ValueError, match="absent"):
        open_store(home)
    assert dump_database(home) == expected


def test_restore_backup_migrates_the_database(backup, tmp_path, monkeypatch):
    append_migrations(monkeypatch, add_slug_column, fill_slug_column)
    with open_store(tmp_path / "target") as store:
        restore_backup(store, backup)
        assert_migrated_once(tmp_path / "target")


def test_restore_backup_changes_nothing_if_a_migration_fails(backup, tmp_path, monkeypatch):
    target, key = tmp_path / "target", format_change_key(1)
    with open_store(target) as store:
        store.blobs.put(key, b"existing")
        expected = dump_database(target)
        append_migrations(monkeypatch, add_slug_column, raise_sql_error)
        with assert_raises_reason(Reason.STORAGE_FAILED, "absent"):
            restore_backup(store, backup)
        assert (dump_database(target), store.blobs.get(key)) == (expected, b"existing")


def test_restore_backup_rejects_a_newer_format(home, tmp_path, monkeypatch):
    append_migrations(monkeypatch, add_slug_column)
    with open_store(home) as store:
        write_backup(home, store.blobs, output := io.BytesIO(), is_empty_allowed=lambda: False)
    append_migrations(monkeypatch)
    with open_store(tmp_path / "target") as store, assert_raises_reason(Reason.FORMAT_TOO_NEW):
        restore_backup(store, io.BytesIO(output.getvalue()))


def test_restore_backup_rejects_a_database_without_a_schema(tmp_path):
    with tarfile.open(fileobj=(output := io.BytesIO()), mode="w") as archive:
        for name in (DATABASE_FILE, END_MARKER):
            archive.addfile(tarfile.TarInfo(name))
    with open_store(tmp_path) as store, assert_raises_reason(Reason.CORRUPT_DATA, "damaged"):
        restore_backup(store, io.BytesIO(output.getvalue()))
