"""SearchSongs on songs that are vectors."""

import tarfile
from pathlib import Path

import pytest

from tests.support.catalogues import (
    CENTRES,
    add_songs,
    create_trained_home,
    make_settings,
    make_toy_songs,
)
from tests.support.errors import assert_raises_reason
from timbrel import Client, Reason
from timbrel.common.core.musical_keys import KEY_NAMES
from timbrel.index.search import library, ordering, reference
from timbrel.v1.search_pb2 import SearchSongsRequest, SongQuery
from timbrel.v1.song_pb2 import Tagging

SONGS = [
    song
    | {"title": "ab"[: index % 3], "bpm": 90 + index % 7 * 10 if index % 5 else ""}
    | {"key": KEY_NAMES[index % 24] if index % 6 else ""}
    for index, song in enumerate(make_toy_songs(60))
]
UNLABELLED = [
    {"id": "unlabelled-jazz", "vector": CENTRES[0]},
    {"id": "unlabelled-metal", "vector": CENTRES[1]},
]


def list_ids(client, text="", **options):
    return [hit.id for hit in client.search_songs(text, limit=None, **options).hits]


@pytest.fixture(scope="module")
def trained_home(tmp_path_factory):
    return create_trained_home(tmp_path_factory.mktemp("engine"), SONGS + UNLABELLED)


def test_search_songs_is_empty_for_an_empty_catalogue(client):
    assert client.search_songs("jazz by Anyone", facets=True, order="artist").total_count == 0
    assert client.build_playlist().songs == []


def test_search_songs_filters_by_tags_tempo_and_key(trained):
    expected = [
        song["id"]
        for song in SONGS
        if song["mood"] == "calm" and song["genre"] != "folk" and 100 <= (song["bpm"] or 0) <= 120
    ]
    hits = trained.search_songs("calm, not folk, 100-120 bpm", strict=True).hits
    assert sorted(hit.id for hit in hits) == expected
    assert list_ids(trained, keys=["8A"]) == ["song-021", "song-045"]


def test_search_songs_ranks_decisions_above_scores_and_follows_them(trained):
    given_ids = [song["id"] for song in SONGS if song["genre"] == "jazz"]
    ids = list_ids(trained, "jazz")
    assert ids[: len(given_ids)] == given_ids
    assert "unlabelled-jazz" in ids
    assert "unlabelled-metal" not in ids

    trained.retag("unlabelled-jazz", remove=[Tagging(text="JAZZ")])
    trained.retag("unlabelled-metal", add=[Tagging(text="jazz")])
    trained.remove("song-000")
    ids = list_ids(trained, "jazz")
    assert ids[: len(given_ids)] == [*given_ids[1:], "unlabelled-metal"]
    assert "unlabelled-jazz" not in ids
    assert list_ids(trained, excluded_tags=["jazz"])[0] == "unlabelled-jazz"


def test_search_songs_finds_fresh_songs_and_songs_without_features(trained, tmp_path):
    add_songs(trained, tmp_path, [{"id": "fresh", "vector": CENTRES[2]}])
    add_songs(trained, tmp_path, [{"id": "bare", "genre": "Irish folk", "year": 1987}])
    ids = list_ids(trained, "folk")
    assert ids.index("bare") < ids.index("fresh")
    assert list_ids(trained, "80s") == ["bare"]


def test_search_songs_follows_the_vocabulary(trained, tmp_path):
    assert list_ids(trained, tags=["G-07"]) == []
    (path := tmp_path / "vocabulary.csv").write_text("tag,aliases\njazz,G-07\n")
    trained.set_vocabulary(path)
    assert list_ids(trained, tags=["G-07"]) == list_ids(trained, "jazz") != []


def test_search_songs_marks_partial_matches_and_lists_them_last(trained):
    query = "jazz, 100-130 bpm"
    hits, strict_ids = trained.search_songs(query).hits, list_ids(trained, query, strict=True)
    assert len(strict_ids) < len(hits) < len(SONGS) / 2
    assert [hit.id for hit in hits[: len(strict_ids)]] == strict_ids
    assert [hit.partial for hit in hits] == [hit.id not in strict_ids for hit in hits]


@pytest.mark.parametrize("text", ["", "calm", "not jazz"])
def test_select_page_is_the_same_with_and_without_a_delta(trained, monkeypatch, text):
    monkeypatch.setattr(ordering, "_SAMPLE_SIZE", 2)
    for song in SONGS[::4]:
        trained.retag(song["id"], add=[Tagging(text="changed")])
    orders = [sign + name for name in ordering.ORDER_FIELDS for sign in ("", "-")]
    paged_ids = {}
    for order in orders:
        request = SearchSongsRequest(query=SongQuery(text=text), order=order, page_size=3)
        ids = paged_ids[order] = []
        while request.page_token or not ids:
            page = trained.services.recommend.search_songs(request)
            ids += [hit.id for hit in page.hits]
            request.page_token = page.next_page_token
        assert len(set(ids)) == len(ids) == page.total_count

    monkeypatch.setattr(library, "MIN_CHANGES_TO_REBUILD", 0)
    with Client(settings=trained.settings) as rebuilt:
        assert {order: list_ids(rebuilt, text, order=order) for order in orders} == paged_ids
    tempos = {song["id"]: song["bpm"] for song in SONGS if song["bpm"]}
    expected = sorted(paged_ids["tempo"], key=lambda song_id: (-tempos.get(song_id, 0), song_id))
    assert paged_ids["-tempo"] == expected


def test_count_facets_gives_the_size_of_each_narrower_search(trained):
    trained.retag("song-002", add=[Tagging(text="zorblat")], remove=[Tagging(text="folk")])
    facets = trained.search_songs("calm", facets=True).facets
    narrower_searches = [
        *(({"tags": [facet.name]}, facet.count) for facet in facets.tags),
        *(({"bpm": (facet.bpm.min, facet.bpm.max)}, facet.count) for facet in facets.tempos),
        *(({"keys": [facet.key]}, facet.count) for facet in facets.keys),
    ]
    assert {"jazz", "zorblat"} <= {facet.name for facet in facets.tags}
    assert (len(facets.tempos), len(facets.keys)) == (7, 8)
    for options, count in narrower_searches:
        assert trained.search_songs("calm", strict=True, **options).total_count == count


@pytest.mark.parametrize("max_measured_songs", [0, 2000])
def test_find_nearest_matches_agrees_with_similar(trained, monkeypatch, max_measured_songs):
    monkeypatch.setattr(reference, "MAX_MEASURED_SONGS", max_measured_songs)
    monkeypatch.setattr(reference, "MAX_NEIGHBOURS", 5)
    trained.retag("song-005", add=[Tagging(text="changed")])
    similar_ids = [song.id for song in trained.recommend_by_id("song-001", similar=99).similar]
    assert list_ids(trained, like_id="song-001") == similar_ids[:5]
    slow_ids = {song["id"] for song in SONGS if song["bpm"] and song["bpm"] <= 120}
    expected = [song_id for song_id in similar_ids if song_id in slow_ids][:5]
    assert list_ids(trained, like_id="song-001", bpm=(None, 120)) == expected


def test_search_songs_lists_given_and_recommended_tags(trained):
    (hit,) = trained.search_songs("metal", limit=1, top_n=1).hits
    assert {tag.text for tag in hit.tags} == {"metal", "angry"}
    assert {tag.name for attribute in hit.attributes for tag in attribute.tags} == {
        "metal",
        "angry",
    }


def test_search_songs_reports_a_damaged_log_until_training_rebuilds_it(client, tmp_path):
    add_songs(client, tmp_path, SONGS + UNLABELLED)
    next(Path(client.settings.blob_address).glob("songs/*/*")).write_bytes(b"damaged")
    with assert_raises_reason(Reason.CORRUPT_DATA, "timbrel train"):
        client.search_songs()
    client.train("paper")
    assert "unlabelled-jazz" in list_ids(client, "jazz")


def test_search_songs_reads_a_format_1_home(tmp_path):
    with tarfile.open(Path(__file__).parents[2] / "formats" / "home-1.tar.xz") as archive:
        archive.extractall(tmp_path)
    with Client(settings=make_settings(tmp_path)) as client:
        assert len(list_ids(client)) == len(list(client.songs()))
        for model in client.models():
            client.switch_model(model.version)
            assert list_ids(client, "metal")[0].startswith("metal")
            assert list_ids(client, like_id="metal-2")[0].startswith("metal")
