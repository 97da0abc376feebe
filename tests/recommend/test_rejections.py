import shutil

import numpy as np
import pytest

from tests.support.catalogues import (
    FEATURE_ID,
    add_songs,
    list_tag_names,
    make_settings,
    make_toy_songs,
)
from timbrel import Client
from timbrel.catalog import rejections
from timbrel.common.core.arrays import encode_vector
from timbrel.model.rejections import RejectionIndex, build_song_rejections
from timbrel.v1.song_pb2 import Tagging

SONGS = make_toy_songs(40)


@pytest.mark.parametrize("preset", ["best", "paper"])
def test_recommend_omits_a_rejected_tag_until_it_is_cleared(client, tmp_path, preset):
    add_songs(client, tmp_path, SONGS)
    client.train(preset)
    options = {"top_n": 2, "neighbours": 20}

    def list_genres(**changes):
        responses = (
            client.recommend_by_id("song-000", **options, **changes),
            client.recommend_by_vector(SONGS[0]["vector"], FEATURE_ID, **options, **changes),
            client.recommend_by_vector(
                SONGS[0]["vector"] * (1 + 2e-7), FEATURE_ID, **options, **changes
            ),
        )
        return [list_tag_names(response, "genre") for response in responses]

    client.retag("song-000", remove=[Tagging(text="JAZZ")])
    assert [(len(names), "jazz" in names) for names in list_genres()] == [(2, False)] * 3
    assert not any("jazz" in names for names in list_genres(all=True))
    assert list_tag_names(client.recommend_by_id("song-004"), "genre")[0] == "jazz"

    client.retag("song-000", clear=[Tagging(text="jazz")])
    assert [names[0] for names in list_genres()] == ["jazz"] * 3


@pytest.mark.parametrize("is_trained", [False, True])
def test_recommend_omits_a_rejected_tag_for_the_songs_audio(tmp_path, music, is_trained):
    path, other_path = music.parent / "metal-1.wav", music.parent / "metal-2.wav"
    with Client(settings=make_settings(tmp_path)) as client:
        client.add(path, other_path)
        if is_trained:
            client.train()
        client.retag(str(path), remove=[Tagging(text="Hip_Hop")])
    copy = shutil.copy(path, tmp_path / "copy.wav")
    # The gateway needs only the blob store.
    (tmp_path / "home" / "catalog.sqlite").unlink()

    with Client(settings=client.settings) as client:
        other_names = set(list_tag_names(client.recommend(other_path, all=True), "genre"))
        segments = client.recommend(copy, all=True, segment_seconds=4).segments
        for result in (client.recommend(copy, all=True), *segments):
            assert other_names - set(list_tag_names(result, "genre")) == {"hip hop"}


def test_recommend_follows_rejections_across_merges_of_the_recent_list(
    client, tmp_path, monkeypatch
):
    monkeypatch.setattr(rejections, "MAX_RECENT_CHANGES", 2)
    add_songs(client, tmp_path, SONGS[:20])
    client.train()
    rng, songs, rejected_ids = np.random.default_rng(0), SONGS[:16:4], set()
    for step in range(16):
        song_id = songs[rng.integers(len(songs))]["id"]
        decision = "clear" if song_id in rejected_ids else "reject"
        rejected_ids ^= {song_id}
        if step == 8:  # The next publisher rebuilds it.
            (tmp_path / "home" / "blobs" / "rejections").write_bytes(b"damaged")
        with Client(settings=client.settings) as writer:
            writer.review_tags([(song_id, "genre", "jazz", decision)])
        for song in songs:
            for response in (
                client.recommend_by_id(song["id"]),
                client.recommend_by_vector(song["vector"], FEATURE_ID),
            ):
                is_omitted = "jazz" not in list_tag_names(response, "genre")
                assert is_omitted == (song["id"] in rejected_ids)


def test_find_by_features_splits_a_concatenation():
    first, second, tags = np.arange(3.0), np.arange(5.0), [Tagging(text="jazz")]
    vectors = {"a": encode_vector(first), "b": encode_vector(second)}
    index = RejectionIndex([build_song_rejections("song", tags, vectors)])

    assert index.find_by_features(["b", "a"], np.hstack([second, first])) == tags
    assert index.find_by_features(["a", "b"], np.hstack([first, second + 1])) == []
    assert index.find_by_features(["c"], first) == []
