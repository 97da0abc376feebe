import os
import shutil
import sqlite3
from contextlib import closing

import mutagen
import pytest

from tests.support.audio import make_silence, synthesise_music, write_audio
from tests.support.catalogues import get_counts, write_manifest
from timbrel.common.core import feature_ids
from timbrel.common.mapreduce.pool import PoolRunner
from timbrel.feature.registry import list_obtainable_feature_ids
from timbrel.jobs import analysis, ingest
from timbrel.v1.catalog_pb2 import AddSongsRequest, NewSong, Song
from timbrel.v1.song_pb2 import Tagging


@pytest.fixture
def music_directory(tmp_path):
    (tmp_path / "Music/album").mkdir(parents=True)
    for index, genre in enumerate(["Jazz", "Folk; Rock"]):
        path = tmp_path / f"Music/album/{index}.flac"
        write_audio(
            path,
            synthesise_music(4, seed=index),
            artist="Sine",
            title=f"No. {index}",
            genre=genre,
        )
    (tmp_path / "Music/album/cover.jpg").write_bytes(b"picture")
    (tmp_path / "Music/album/._0.flac").write_bytes(b"resource fork")
    return tmp_path / "Music"


@pytest.fixture
def file_counts(monkeypatch):
    """The index of files passed to each MapReduce job, by job name."""
    counts, run = {}, PoolRunner.run

    def count_and_run(self, job, context, splits, progress):
        splits = list(splits)
        counts[job.name] = counts.get(job.name, 0) + sum(
            len(split["addresses"]) for split in splits
        )
        return run(self, job, context, splits, progress)

    monkeypatch.setattr(PoolRunner, "run", count_and_run)
    return counts


def get_tags_by_file(client):
    return {os.path.basename(song.id): {tag.text for tag in song.tags} for song in client.songs()}


def test_add_imports_embedded_tags_and_skips_unchanged_files(client, music_directory, file_counts):
    change_times = {path: path.stat().st_ctime_ns for path in music_directory.rglob("*")}
    assert get_counts(client.add(music_directory)) == (2, 0, 0, 0)
    assert get_tags_by_file(client) == {"0.flac": {"Jazz"}, "1.flac": {"Folk", "Rock"}}
    assert [(song.artist, song.title) for song in client.songs()] == [
        ("Sine", "No. 0"),
        ("Sine", "No. 1"),
    ]
    assert {path: path.stat().st_ctime_ns for path in music_directory.rglob("*")} == change_times
    file_counts.clear()
    assert get_counts(client.add(music_directory)) == (0, 0, 2, 0)
    assert file_counts == {}


def test_add_retains_features_and_retags_of_moved_or_edited_files(
    client, music_directory, file_counts
):
    client.add(music_directory)
    for song in client.songs():
        client.retag(song.id, add=[Tagging(text="mine")])
    (music_directory / "album/0.flac").rename(music_directory / "moved.flac")
    file = mutagen.File(music_directory / "album/1.flac")
    file["genre"] = "Polka"
    file.save()
    file_counts.clear()

    report = client.add(music_directory)
    assert (get_counts(report), report.missing, file_counts) == ((0, 2, 0, 0), [], {"identify": 2})
    assert get_tags_by_file(client) == {"moved.flac": {"Jazz", "mine"}, "1.flac": {"Polka", "mine"}}


def test_add_detects_a_moved_library(client, music_directory):
    client.add(music_directory)
    assert get_counts(client.add(music_directory.rename(music_directory.with_name("Tunes")))) == (
        0,
        2,
        0,
        0,
    )
    assert ["Tunes" in song.id for song in client.songs()] == [True, True]


def test_add_restores_a_removed_song_only_by_explicit_path(client, music_directory):
    client.add(music_directory)
    path = music_directory / "album/0.flac"
    client.remove(str(path))
    path.touch()
    client.add(music_directory)
    moved = path.rename(music_directory / "moved.flac")
    for _ in range(2):
        client.add(music_directory)
        assert list(get_tags_by_file(client)) == ["1.flac"]
    assert get_counts(client.add(moved)) == (1, 0, 0, 0)


def test_add_prunes_only_on_request_and_skips_unmounted_directories(
    client, music_directory, tmp_path
):
    write_audio(music_directory / "single.flac", synthesise_music(4, seed=5))
    write_audio(music_directory / "deleted.flac", synthesise_music(4, seed=6))
    client.add(music_directory)
    (music_directory / "deleted.flac").rename(tmp_path / "deleted.flac")
    (music_directory / "album").rename(tmp_path / "drive")
    (music_directory / "album").mkdir()

    assert (len(client.add(music_directory).missing), len(get_tags_by_file(client))) == (3, 4)
    assert client.add(music_directory, prune=True).pruned == [str(music_directory / "deleted.flac")]
    assert client.add(music_directory / "album", prune=True).failed == 1
    assert "mounted" in next(client.failures()).error.message
    assert len(get_tags_by_file(client)) == 3

    (tmp_path / "deleted.flac").rename(music_directory / "deleted.flac")
    assert client.add(music_directory).added == 1


def test_add_reports_each_invalid_file_with_its_reason(client, music_directory):
    (music_directory / "text.mp3").write_text("not audio")
    write_audio(music_directory / "silent.wav", make_silence(5))
    write_audio(music_directory / "blip.wav", synthesise_music(1))
    os.mkfifo(music_directory / "pipe.mp3")
    (music_directory / "broken link.mp3").symlink_to("nowhere")
    (music_directory / "loop").symlink_to(music_directory)

    assert get_counts(client.add(music_directory)) == (2, 0, 0, 5)
    assert {
        os.path.basename(failure.id): failure.error.reason for failure in client.failures()
    } == {
        "text.mp3": "NOT_AUDIO",
        "silent.wav": "AUDIO_SILENT",
        "blip.wav": "AUDIO_TOO_SHORT",
        "pipe.mp3": "AUDIO_UNREADABLE",
        "broken link.mp3": "AUDIO_UNREADABLE",
    }


def test_add_accepts_any_path_and_analyses_copies_once(client, music_directory, file_counts):
    paths = [
        music_directory / os.fsdecode(name)
        for name in (b"caf\xe9.flac", "日本\né".encode(), b"0.wav")
    ]
    for path in paths:
        shutil.copy(music_directory / "album/0.flac", path)
    assert get_counts(client.add(music_directory)) == (5, 0, 0, 0)
    assert file_counts["analyse"] == 2
    assert get_counts(client.add(music_directory)) == (0, 0, 5, 0)
    assert client.recommend(paths[0]) == client.recommend(paths[1])


def test_add_manifest_ignores_embedded_tags_and_skips_unchanged_files(
    client, music_directory, file_counts
):
    details = {"album": "Live", "year": "1999-03-01", "bpm": "90,5", "key": "Am"}
    manifest = write_manifest(
        music_directory, [{"path": "album/0.flac", "genre": "Swing", "owner": "Ann"} | details]
    )
    assert client.add(manifest).ignored_columns == ["owner"]
    (song,) = client.songs()
    assert (song.album, song.year) == ("Live", 1999)
    assert (song.descriptors.bpm, song.descriptors.key) == (90.5, "A minor")
    assert get_tags_by_file(client) == {"0.flac": {"Swing"}}
    file_counts.clear()
    assert (get_counts(client.add(manifest)), file_counts) == ((0, 0, 1, 0), {})


def test_add_computes_only_the_missing_features(client, music_directory, monkeypatch):
    write_audio(music_directory / "album/2.flac", synthesise_music(4, seed=2))
    client.add(music_directory)
    write_audio(music_directory / "album/3.flac", synthesise_music(4, seed=3))
    missing_ids = {"0.flac": feature_ids.TIMBRE, "1.flac": feature_ids.CHARACTER}
    database_path = os.path.join(client.settings.home, "catalog.sqlite")
    with closing(sqlite3.connect(database_path, autocommit=True)) as db:
        expected_rows = set(db.execute("SELECT * FROM features"))
        # Simulate songs that were added with different sets of extractors.
        db.execute("UPDATE songs SET analysis = 'outdated'")
        for name, feature_id in missing_ids.items():
            db.execute(
                "DELETE FROM features "
                "WHERE feature_id = ? AND audio = (SELECT audio FROM songs WHERE id = ?)",
                (feature_id, str(music_directory / "album" / name)),
            )
    computed_ids, run_on_audio = {}, analysis.run_on_audio

    def record_computed_ids(job, addresses, *arguments):
        for index, result in run_on_audio(job, addresses, *arguments):
            if job is analysis.ANALYSE:
                computed_ids[os.path.basename(addresses[index]).decode()] = set(result)
            yield index, result

    monkeypatch.setattr(analysis, "run_on_audio", record_computed_ids)
    assert get_counts(client.add(music_directory)) == (1, 3, 0, 0)
    assert computed_ids == {
        "0.flac": {feature_ids.TIMBRE},
        "1.flac": {feature_ids.CHARACTER},
        "3.flac": set(list_obtainable_feature_ids(client.settings)),
    }
    with closing(sqlite3.connect(database_path)) as db:
        assert expected_rows < set(db.execute("SELECT * FROM features"))


@pytest.mark.parametrize(("cached_count", "expected_parses"), [(3, "abc"), (1, "abcbc")])
def test_add_parses_again_only_the_input_beyond_the_cache(
    client, monkeypatch, cached_count, expected_parses
):
    requests = [AddSongsRequest(songs=[NewSong(song=Song(id=name))], last=True) for name in "abc"]
    parsed_ids = []

    class RecordingParser:
        @staticmethod
        def FromString(content):  # noqa: N802
            request = AddSongsRequest.FromString(content)
            parsed_ids.append(request.songs[0].song.id)
            return request

    monkeypatch.setattr(ingest, "AddSongsRequest", RecordingParser)
    monkeypatch.setattr(ingest, "MAX_CACHED_INPUT_BYTES", cached_count * requests[0].ByteSize())
    client.follow(client.services.catalog.add_songs(requests).id)
    assert "".join(parsed_ids) == expected_parses
    assert [song.id for song in client.songs()] == ["a", "b", "c"]
