import sqlite3
from contextlib import closing

import pytest
from filelock import FileLock, Timeout
from prometheus_client import REGISTRY

from tests.support.errors import assert_raises_reason
from timbrel import Reason
from timbrel.catalog.db import database as database_module
from timbrel.catalog.db.database import WRITE_LOCK_FILE, Database


def is_write_lock_held(home):
    try:
        with FileLock(home / WRITE_LOCK_FILE, blocking=False):
            return False
    except Timeout:
        return True


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path)) as database:
        yield database


def test_database_holds_the_write_lock_during_every_commit(tmp_path, monkeypatch):
    """A checkpoint runs inside COMMIT, so none can overlap a write: SQLite's WAL-reset race."""
    lock_states, connect = [], sqlite3.connect

    def record_lock_state(statement):
        if statement in ("BEGIN IMMEDIATE", "COMMIT"):
            lock_states.append(is_write_lock_held(tmp_path))

    def connect_with_trace(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_trace_callback(record_lock_state)
        return db

    monkeypatch.setattr(sqlite3, "connect", connect_with_trace)
    with closing(Database(tmp_path)) as database, database.write() as db:
        db.execute("UPDATE state SET revision = 1")
    assert lock_states == [True] * 4  # The migrations, and the update.
    assert not is_write_lock_held(tmp_path)


def test_database_lets_only_readers_pass_a_held_write_lock(database, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(database_module, "BUSY_TIMEOUT_SECONDS", 0.05)
    with FileLock(tmp_path / WRITE_LOCK_FILE), closing(sqlite3.connect(":memory:")) as source:
        with closing(Database(tmp_path)) as reader, reader.read() as db:
            assert db.execute("SELECT revision FROM state").fetchall() == [(0,)]
        with assert_raises_reason(Reason.STORAGE_FAILED, "locked"), database.write():
            pass
        with assert_raises_reason(Reason.STORAGE_FAILED, "locked"):
            database.replace_contents(source)
    assert "The dependency database failed: database is locked" in caplog.text
    assert REGISTRY.get_sample_value("timbrel_dependency_up", {"dependency": "database"}) == 0
