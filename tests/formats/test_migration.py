"""Songs and decisions that format 1 stored keep their identity in the current format."""

import shutil
import signal
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.audio import synthesise_music, write_audio
from tests.support.catalogues import make_settings
from tests.support.tag_blocks import build_id3v1, build_lyrics3v2
from timbrel import Client
from timbrel.audio.metadata import read_metadata
from timbrel.audio.synthetic import write_catalogue
from timbrel.catalog.db.database import DATABASE_FILE
from timbrel.v1.song_pb2 import Tagging

# Sends itself SIGKILL after the last migration, with dirty pages written and before the commit.
KILLED_MIGRATION = """
import os, pathlib, signal, sys
from timbrel.catalog.db import database, migrations
def kill_process(db):
    db.execute("PRAGMA cache_size = 1")
    db.execute("CREATE TABLE padding AS SELECT zeroblob(1 << 20)")
    os.kill(os.getpid(), signal.SIGKILL)
migrations.MIGRATIONS += (kill_process,)
database.Database(pathlib.Path(sys.argv[1]))
"""


@pytest.fixture
def home(tmp_path):
    with tarfile.open(Path(__file__).parent / "home-1.tar.xz") as archive:
        archive.extractall(tmp_path / "released")
    return tmp_path / "released/home"


def open_database(home):
    return closing(sqlite3.connect(Path(home) / DATABASE_FILE, autocommit=True))


def dump_database(home):
    with open_database(home) as db:
        return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())


def get_tag_texts(client, song_id):
    return {tag.text for tag in client.song(str(song_id)).tags}


def test_migration_converts_retagged_tags_to_accepted_ones(home):
    with Client(settings=make_settings(home.parent)) as client:
        decisions = {
            (song.id, decision.tag.text, decision.tag.user, decision.accepted)
            for song in client.songs()
            for decision in song.decisions
        }
    assert decisions == {
        ("/music/techno-1.wav", "warehouse", "", True),
        ("techno-1", "late night", "", True),
        ("metal-1", "loud", "user-1", True),
        ("ambient-2", "piano", "", True),
    }


def test_migration_loses_nothing_when_killed(home):
    expected = dump_database(home)
    result = subprocess.run([sys.executable, "-c", KILLED_MIGRATION, home], check=False)
    assert result.returncode == -signal.SIGKILL
    assert dump_database(home) == expected
    with Client(settings=make_settings(home.parent)) as client:
        assert "late night" in get_tag_texts(client, "techno-1")


@pytest.mark.parametrize("source", ["songs.csv", "."])
def test_add_merges_a_file_that_format_1_stored_twice(home, tmp_path, source):
    music = tmp_path / "music"
    music.mkdir()
    write_catalogue(music, 3).rename(music / "songs.csv")
    with open_database(home) as db:
        db.execute(
            "UPDATE songs SET id = replace(id, '/music', ?1), "
            "address = CAST(replace(CAST(address AS TEXT), '/music', ?1) AS BLOB)",
            (str(music),),
        )
    with Client(settings=make_settings(home.parent)) as client:
        assert client.song(str(music / "techno-1.wav")).id != "techno-1"
        client.add(music / source)
        assert client.song(str(music / "techno-1.wav")).id == "techno-1"
        assert {"warehouse", "late night", "techno"} <= get_tag_texts(client, "techno-1")
        assert str(music / "techno-1.wav") not in {song.id for song in client.songs()}


def test_add_follows_a_moved_song_that_has_a_format_1_hash(client, tmp_path):
    (tmp_path / "music").mkdir()
    path = write_audio(tmp_path / "music/old.mp3", synthesise_music(3))
    path.write_bytes(path.read_bytes() + build_lyrics3v2(b"la " * 50) + build_id3v1(b"title"))
    client.add(path.parent)
    client.retag(str(path), add=[Tagging(text="mine")])
    with open_database(client.settings.home) as db:
        for table in ("songs", "features"):
            db.execute(f"UPDATE {table} SET audio = ?", (read_metadata(path).legacy_audio_hash,))

    new_path = shutil.copy(path, path.with_name("new.mp3"))
    path.unlink()
    client.add(path.parent)
    assert [song.id for song in client.songs()] == [str(new_path)]
    assert get_tag_texts(client, new_path) == {"mine"}
