import os
import shutil

import pytest

from tests.support.audio import synthesise_music, write_audio
from tests.support.catalogues import get_counts, write_manifest
from tests.support.errors import assert_raises_reason
from timbrel import Reason
from timbrel.v1.song_pb2 import Tagging


@pytest.fixture
def library(tmp_path):
    (tmp_path / "music").mkdir()
    for seed, name in enumerate("ab"):
        write_song(tmp_path / f"music/{name}.flac", seed, title=name.upper(), genre="Jazz")
    return tmp_path / "music"


def write_song(path, seed, **tags):
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_audio(path, synthesise_music(3, seed=seed), **tags)


def accept_tag(client, song, text):
    client.retag(str(song), add=[Tagging(text=text)])


def list_tags(client):
    return {os.path.basename(song.id): {tag.text for tag in song.tags} for song in client.songs()}


def swap_files(first, second):
    temporary = first.rename(first.with_name("temporary"))
    second.rename(first)
    temporary.rename(second)


@pytest.mark.parametrize("is_table_first", [True, False])
def test_add_gives_a_file_its_table_id_in_either_order(client, library, is_table_first):
    table = write_manifest(library, [{"id": "1", "path": "a.flac", "title": "One", "mood": "calm"}])
    first, second = (table, library) if is_table_first else (library, table)
    client.add(first)
    accept_tag(client, library / "a.flac", "mine")
    client.add(second)
    assert list_tags(client) == {"1": {"Jazz", "calm", "mine"}, "b.flac": {"Jazz"}}
    song = client.song(str(library / "a.flac"))
    assert (song.id, song.title) == ("1", "One")
    assert get_counts(client.add(table, library)) == (0, 0, 3, 0)


def test_add_keeps_an_explicit_id_when_a_scan_finds_its_file_elsewhere(client, library):
    client.add(
        write_manifest(library, [{"id": "1", "path": "a.flac"}, {"id": "2", "path": "a.flac"}])
    )
    accept_tag(client, "2", "mine")
    swap_files(library / "a.flac", library / "b.flac")
    client.add(library)
    assert list_tags(client) == {"1": {"Jazz"}, "2": {"Jazz", "mine"}, "a.flac": {"Jazz"}}
    with assert_raises_reason(Reason.BAD_REQUEST, "2 songs have the file.*'1', '2'"):
        client.song(str(library / "b.flac"))


@pytest.mark.parametrize("source", ["songs.csv", "."])
def test_add_keeps_the_decisions_of_an_explicit_id_for_a_remaster(client, library, source):
    client.add(write_manifest(library, [{"id": "1", "path": "a.flac"}]), library)
    accept_tag(client, "1", "mine")
    write_song(library / "a.flac", 7, genre="Soul")
    assert client.add(library / source).updated == 1
    assert list_tags(client) == {"1": {"Soul", "mine"}, "b.flac": {"Jazz"}}


def test_add_gives_other_audio_at_a_path_none_of_its_decisions(client, library, tmp_path):
    client.add(library)
    accept_tag(client, library / "a.flac", "mine")
    original = (library / "a.flac").rename(tmp_path / "original.flac")
    write_song(library / "a.flac", 7)
    client.add(library)
    assert list_tags(client) == {"a.flac": set(), "b.flac": {"Jazz"}}
    client.add(original)
    assert list_tags(client)["original.flac"] == {"Jazz", "mine"}


def test_add_follows_a_swap_with_a_file_outside_its_sources(client, library, tmp_path):
    outside = write_song(tmp_path / "other/c.flac", 2)
    client.add(library, outside)
    accept_tag(client, outside, "mine")
    swap_files(library / "a.flac", outside)
    client.add(library)
    assert list_tags(client)["a.flac"] == {"mine"}


@pytest.mark.parametrize("copy_function", [shutil.copyfile, shutil.copy2])
def test_add_tells_copies_apart_on_another_volume(client, library, tmp_path, copy_function):
    names = "x/a.flac", "y/a.flac", "z/a.flac"
    for name in names:
        (library / name).parent.mkdir()
        shutil.copy2(library / "a.flac", library / name)
    client.add(library)
    for name in names:
        accept_tag(client, library / name, name)
    moved = shutil.copytree(library, tmp_path / "volume/music", copy_function=copy_function)
    shutil.rmtree(library)
    assert get_counts(client.add(moved)) == (0, 5, 0, 0)
    for name in names:
        assert {tag.text for tag in client.song(str(moved / name)).tags} == {"Jazz", name}


def test_add_gives_a_copy_none_of_the_decisions_of_an_existing_file(client, library, tmp_path):
    original = (library / "a.flac").rename(library / os.fsdecode(b"caf\xe9.flac"))
    client.add(library)
    accept_tag(client, f"{library}/caf\\xe9.flac", "mine")
    client.add(shutil.copy2(original, tmp_path / "copy.flac"))
    assert list_tags(client) == {
        "caf\\xe9.flac": {"Jazz", "mine"},
        "copy.flac": {"Jazz"},
        "b.flac": {"Jazz"},
    }


def test_add_skips_a_removed_song_but_not_other_audio_at_its_path(client, library):
    client.add(library)
    client.remove(str(library / "a.flac"))
    swap_files(library / "a.flac", library / "b.flac")
    client.add(library)
    assert [(os.path.basename(song.id), song.title) for song in client.songs()] == [("a.flac", "B")]


def test_add_merges_a_song_that_a_table_named_before_it_had_audio(client, library):
    client.add(write_manifest(library, [{"id": library / "a.flac", "mood": "calm"}]))
    client.add(library)
    assert list_tags(client) == {"a.flac": {"Jazz", "calm"}, "b.flac": {"Jazz"}}


def test_add_publishes_a_move_to_the_index(client, library):
    client.add(library)
    client.train()
    swap_files(library / "a.flac", library / "b.flac")
    (library / "a.flac").rename(library / "c.flac")
    client.add(library)
    (similar,) = client.recommend_by_id(str(library / "b.flac"), similar=5).similar
    assert (similar.id, similar.title) == (str(library / "c.flac"), "B")


def test_prune_keeps_the_decisions_until_the_audio_returns(client, library, tmp_path):
    client.add(library)
    client.retag(str(library / "a.flac"), add=[Tagging(text="mine")], remove=[Tagging(text="jazz")])
    (library / "a.flac").rename(tmp_path / "a.flac")
    assert client.add(library, prune=True).pruned == [str(library / "a.flac")]
    assert [tag.name for tag in client.tags()] == ["Jazz"]
    (tmp_path / "a.flac").rename(library / "returned.flac")
    assert client.add(library).added == 1
    assert list_tags(client)["returned.flac"] == {"mine"}


@pytest.mark.parametrize("fault", ["broken link", "empty target", "hidden marker"])
def test_prune_keeps_songs_on_an_absent_drive(client, library, tmp_path, fault):
    write_song(tmp_path / "usb/album/c.flac", 2)
    (library / "usb").symlink_to(tmp_path / "usb")
    client.add(library)
    (tmp_path / "usb").rename(tmp_path / "unplugged")
    if fault != "broken link":
        (tmp_path / "usb").mkdir()
    if fault == "hidden marker":
        (tmp_path / "usb/.DS_Store").touch()
    report = client.add(library, prune=True)
    assert (report.pruned, report.missing) == ([], [str(library / "usb/album/c.flac")])
