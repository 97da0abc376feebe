import pytest

from tests.support.catalogues import (
    FEATURE_ID,
    add_songs,
    list_tag_names,
    make_toy_songs,
    make_vector,
)
from tests.support.errors import assert_raises_reason
from timbrel import Client, Reason
from timbrel.common.runtime import metrics
from timbrel.v1.song_pb2 import Tagging

SONGS = make_toy_songs(40)
QUERY = make_vector("jazz")


@pytest.fixture(params=["best", "paper"])
def trained_client(request, client, tmp_path):
    add_songs(client, tmp_path, SONGS)
    client.train(request.param)
    return client


def list_similar_ids(client, count=500):
    return [
        song.id for song in client.recommend_by_vector(QUERY, FEATURE_ID, similar=count).similar
    ]


def test_live_index_serves_a_song_added_after_training(trained_client, tmp_path):
    add_songs(trained_client, tmp_path, [{"id": "new", "genre": "Jazz", "vector": QUERY + 0.01}])

    response = trained_client.recommend_by_vector(QUERY, FEATURE_ID, similar=1)
    assert response.similar[0].id == response.attributes[0].tags[0].evidence[0] == "new"
    by_id = trained_client.recommend_by_id("new", similar=500)
    assert list_tag_names(by_id, "genre")[0] == "jazz"
    assert {song.id for song in by_id.similar} == {song["id"] for song in SONGS}


def test_live_index_uses_the_new_tags_of_a_retagged_song(trained_client):
    nearest_id = (
        trained_client.recommend_by_vector(QUERY, FEATURE_ID).attributes[0].tags[0].evidence[0]
    )
    trained_client.retag(
        nearest_id, add=[Tagging(text="folk", attribute="genre")], remove=[Tagging(text="JAZZ")]
    )
    tags = {
        tag.name: tag
        for tag in trained_client.recommend_by_vector(QUERY, FEATURE_ID).attributes[0].tags
    }
    assert nearest_id in tags["folk"].evidence
    assert nearest_id not in tags["jazz"].evidence
    assert list_similar_ids(trained_client).count(nearest_id) == 1


def test_live_index_keeps_the_rows_of_songs_whose_tags_change(trained_client, tmp_path):
    def list_evidence(song_ids):
        responses = trained_client.recommend_batch(ids=song_ids, neighbours=3)
        return [{song.id for song in response.evidence} for response in responses]

    add_songs(trained_client, tmp_path, [{"id": "untagged", "vector": SONGS[0]["vector"] + 0.1}])
    trained_client.train(trained_client.models()[0].preset)
    song_ids = [song["id"] for song in SONGS]
    before = list_evidence(song_ids)
    leaver = min(before[0])
    trained_client.review_tags(
        [("untagged", "genre", "jazz", "accept")]
        + [(leaver, "", tag.text, "reject") for tag in trained_client.song(leaver).tags]
    )
    after = list_evidence(song_ids)
    assert "untagged" in after[0]
    assert leaver not in set().union(*after)
    assert after[:8] == [list_evidence([song_id])[0] for song_id in song_ids[:8]]
    assert metrics.INDEX_SONGS.labels("fresh").collect()[0].samples[0].value == 0
    trained_client.undo_review()
    assert list_evidence(song_ids) == before


def test_live_index_excludes_removed_songs_after_restart_rollback_and_prune(trained_client):
    first_version = trained_client.models()[0].version
    removed_ids = list_similar_ids(trained_client, 20)
    trained_client.remove(*removed_ids)
    assert len(list_similar_ids(trained_client, 15)) == 15
    trained_client.train()
    trained_client.switch_model(first_version)
    trained_client.prune_models(keep=0)

    with Client(settings=trained_client.settings) as restarted:
        for client in (trained_client, restarted):
            assert client.recommend_by_vector(QUERY, FEATURE_ID).model == first_version
            assert set(list_similar_ids(client)) == {song["id"] for song in SONGS}.difference(
                removed_ids
            )
            with assert_raises_reason(Reason.SONG_NOT_FOUND):
                client.recommend_by_id(removed_ids[0])


def test_live_index_responds_when_every_song_is_removed(trained_client):
    trained_client.remove(*(song["id"] for song in SONGS))
    response = trained_client.recommend_by_vector(QUERY, FEATURE_ID, similar=5)
    assert not response.similar
    assert not response.evidence


def test_live_index_excludes_the_query_song_from_its_neighbours(trained_client):
    by_id = trained_client.recommend_by_id("song-004", similar=500)
    assert len(by_id.similar) == len(SONGS) - 1
    assert by_id == trained_client.recommend_by_vector(SONGS[4]["vector"], FEATURE_ID, similar=500)


@pytest.mark.parametrize("preset", ["best", "paper"])
@pytest.mark.parametrize("is_retrained", [False, True])
def test_live_index_excludes_copies_of_the_query_song(client, tmp_path, preset, is_retrained):
    add_songs(client, tmp_path, SONGS)
    client.train(preset)
    # Only the points of `best` identify a user's vector to within rounding.
    error = 2e-7 if preset == "best" else 0
    copies = [
        SONGS[0] | {"id": f"copy-{index}", "vector": SONGS[0]["vector"] * (1 + index * error)}
        for index in range(6)
    ]
    add_songs(client, tmp_path, copies)
    if is_retrained:
        client.train(preset)

    copy_ids = {song["id"] for song in (SONGS[0], *copies)}
    for song_id in ("song-000", "copy-5"):
        response = client.recommend_by_id(song_id, similar=3, neighbours=3)
        assert len(response.similar) == 3
        assert copy_ids.isdisjoint(song.id for song in (*response.similar, *response.evidence))
    assert copy_ids <= {song.id for song in client.recommend_by_id("song-004", similar=500).similar}


@pytest.mark.parametrize("is_retrained", [False, True])
def test_live_index_excludes_a_song_whose_vector_differs_by_rounding(
    client, tmp_path, is_retrained
):
    add_songs(client, tmp_path, SONGS)
    client.train("best")
    add_songs(client, tmp_path, [{"id": "new", "genre": "Jazz", "vector": QUERY}])
    if is_retrained:
        client.train("best")

    response = client.recommend_by_vector(QUERY * (1 + 1e-6), FEATURE_ID, similar=500)
    assert {song.id for song in response.similar} == {song["id"] for song in SONGS}
    assert "new" not in {song.id for song in response.evidence}
