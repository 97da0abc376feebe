"""Searches and playlists on audio with no labels."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tests.support.backups import run_command
from tests.support.commands import invoke_timbrel
from tests.support.errors import assert_raises_reason
from timbrel import Reason
from timbrel.common.core.feature_ids import TIMBRE, YAMNET_TAGS
from timbrel.common.core.settings import Settings
from timbrel.index.search.columns import build_columns
from timbrel.index.search.prior_columns import PriorColumns
from timbrel.model.pretrained import PRETRAINED_SIZES, concatenate_pretrained_outputs
from timbrel.model.priors import build_tag_priors
from timbrel.model.song_log import build_segment
from timbrel.v1.model_pb2 import Change
from timbrel.v1.search_pb2 import ReferenceSong, SearchSongsRequest, SongQuery
from timbrel.v1.song_pb2 import Neighbour, Tagging


def list_styles(hits):
    return [Path(hit.id).stem.partition("-")[0] for hit in hits]


def test_prior_columns_match_the_tag_priors():
    rng, changes = np.random.default_rng(0), []
    for index in range(30):
        vectors = {
            name: rng.beta(0.3, 8, size).astype("<f4").tobytes()
            for name, size in PRETRAINED_SIZES.items()
            if index and (index % 2 or name != YAMNET_TAGS)
        }
        changes.append(Change(song=Neighbour(id=f"{index:02}"), vectors=vectors))
    columns, _ = build_columns([build_segment(changes, (), start=0, end=1)])
    tags = [("genre", "jazz"), ("mood", "calm"), ("instrument", "flute"), ("genre", "spoken word")]
    priors = build_tag_priors(tags, PRETRAINED_SIZES, Settings())
    outputs = [concatenate_pretrained_outputs(item.vectors, PRETRAINED_SIZES) for item in changes]
    expected = priors.compute_probabilities(np.array(outputs))
    expected[0] = 0
    for index in range(len(tags)):
        actual = PriorColumns(columns.outputs).compute_probabilities(priors, index)
        # The outputs are rounded to a twentieth of a deviation, which a profile's sum magnifies.
        assert actual == pytest.approx(expected[:, index], rel=0.1, abs=1e-5)


def test_search_songs_ranks_by_priors_without_a_catalog(audio_client):
    for path in Path(audio_client.settings.home).glob("catalog.sqlite*"):
        path.unlink()
    assert list_styles(audio_client.search_songs("calm").hits)[0] in ("ambient", "classical")
    assert list_styles(audio_client.search_songs("energetic").hits)[0] in ("metal", "techno")


def test_search_songs_treats_a_reference_file_like_its_id(audio_client, music):
    path = music.parent / "metal-1.wav"
    by_id = audio_client.search_songs(like_id=str(path)).hits
    assert [hit.id for hit in audio_client.search_songs(like=path).hits] == [
        hit.id for hit in by_id
    ]
    assert (len(by_id), list_styles(by_id)[0]) == (7, "metal")

    query = SongQuery(text="calmer", like_audio=path.read_bytes())
    calmer = audio_client.services.recommend.search_songs(SearchSongsRequest(query=query))
    louder = audio_client.search_songs("less calm", like_id=str(path))
    assert "ambient" in list_styles(calmer.hits)
    assert {hit.id for hit in calmer.hits}.isdisjoint(hit.id for hit in louder.hits)


def test_live_index_keeps_a_song_with_imputed_features_after_a_retag(audio_client, music):
    song_id = str(music.parent / "metal-1.wav")
    with closing(sqlite3.connect(Path(audio_client.settings.home, "catalog.sqlite"))) as db, db:
        db.execute(
            "DELETE FROM features WHERE feature_id = ? "
            "AND audio = (SELECT audio FROM songs WHERE id = ?)",
            (TIMBRE, song_id),
        )
    assert audio_client.train()["songs"] == 8
    expected = [hit.id for hit in audio_client.search_songs(like_id=song_id).hits]
    audio_client.retag(song_id, add=[Tagging(text="loud")])
    assert [hit.id for hit in audio_client.search_songs(like_id=song_id).hits] == expected
    assert TIMBRE not in audio_client.song(song_id).feature_ids


def test_search_songs_refuses_a_forged_reference(audio_client):
    query = SongQuery(like_reference=ReferenceSong(vectors={YAMNET_TAGS: b"1234"}))
    with assert_raises_reason(Reason.BAD_VECTOR, YAMNET_TAGS):
        audio_client.services.recommend.search_songs(SearchSongsRequest(query=query))


def test_playlist_command_writes_each_recording_once(audio_client, music, tmp_path):
    content = (music.parent / "metal-1.wav").read_bytes()
    (tmp_path / "copy.wav").write_bytes(content)
    (tmp_path / "altered.wav").write_bytes(content[:-2] + bytes([content[-2] ^ 1, content[-1]]))
    audio_client.add(tmp_path / "copy.wav", tmp_path / "altered.wav")
    home, output = audio_client.settings.home, tmp_path / "all.m3u8"
    for _ in range(2):
        run_command(home, "playlist", "--output", output)
    locations = [line for line in output.read_text().splitlines() if not line.startswith("#")]
    assert len(locations) == 8
    assert all((tmp_path / line).is_file() and not line.startswith("/") for line in locations)

    output.write_text("#EXTM3U\nmine.mp3\n")
    with assert_raises_reason(Reason.OUTPUT_EXISTS):
        run_command(home, "playlist", "--output", output)
    with assert_raises_reason(Reason.NO_MATCHES):
        run_command(home, "playlist", "xqzvbn", "--output", output, "--force")
    assert output.read_text() == "#EXTM3U\nmine.mp3\n"


def test_search_command_gives_the_path_of_a_song_that_moved(client, music, tmp_path):
    for name in ("old", "new"):
        shutil.copy(music.parent / "metal-1.wav", tmp_path / f"{name}.wav")
        (tmp_path / "songs.csv").write_text(f"id,path,bpm\nx,{name}.wav,120.2\n")
        client.add(tmp_path / "songs.csv")
    result = invoke_timbrel("search", "--bpm", 120, "--json", home=client.settings.home)
    hit = json.loads(result.stdout)
    assert (hit["id"], hit["descriptors"]["bpm"]) == ("x", 120.2)
    assert hit["path"] == str(tmp_path / "new.wav")
