from itertools import groupby

import pytest

from tests.support.catalogues import add_songs, create_trained_home, make_toy_songs
from tests.support.errors import assert_raises_reason
from timbrel import Client, Reason
from timbrel.catalog import song_changes
from timbrel.recommend.review import queue, table
from timbrel.v1.review_pb2 import ListReviewQueueRequest

LABELLED_COUNT = 32


@pytest.fixture(scope="module")
def trained_home(tmp_path_factory):
    songs = make_toy_songs(44)
    for song in songs[LABELLED_COUNT:]:
        song.update(genre="", mood="", title="untagged")
    return create_trained_home(tmp_path_factory.mktemp("queue"), songs)


def get_key(item):
    return item.song_id, item.attribute, item.tag


@pytest.mark.parametrize("is_paper_preset", [False, True])
def test_list_review_queue_has_the_recommendations_that_songs_lack(trained, is_paper_preset):
    if is_paper_preset:
        trained.train("paper")
    expected = {
        (song.id, attribute.name, tag.name): (tag.score, list(tag.evidence), song.artist)
        for song in trained.songs()
        for attribute in trained.recommend_by_id(song.id).attributes
        for tag in attribute.tags
        if tag.name not in [given.text for given in song.tags]
    }
    items = list(trained.list_review_queue(page_size=17))
    assert len(items) == len(expected)
    for item in items:
        score, evidence, artist = expected[get_key(item)]
        assert item.score == pytest.approx(score, abs=1e-5)
        assert ([song.id for song in item.evidence], item.artist) == (evidence, artist)
    assert [item.score for item in items] == sorted((item.score for item in items), reverse=True)


def test_list_review_queue_drops_a_removed_song_from_the_evidence_of_later_pages(trained):
    items = trained.list_review_queue(page_size=100)
    first_page = [next(items) for _ in range(100)]
    removed_id = first_page[0].evidence[0].id
    trained.remove(removed_id)
    later_items = list(items)
    expected = {get_key(item): item for item in trained.list_review_queue()}
    assert later_items
    assert later_items == [expected[get_key(item)] for item in later_items]
    assert removed_id not in {song.id for item in later_items for song in item.evidence}


def test_list_review_queue_reports_progress_while_it_scores(trained, monkeypatch):
    monkeypatch.setattr(song_changes, "SONGS_PER_PAGE", 30)
    monkeypatch.setattr(table, "CHUNK_SONGS", 20)
    monkeypatch.setattr(queue, "PENDING_SECONDS", -1)
    reports = []
    items = list(trained.list_review_queue(progress=lambda *call: reports.append(call)))
    assert reports[:3] == [("read songs", 30, 0), ("score songs", 20, 44), ("score songs", 40, 44)]
    assert reports[-1] == ("list suggestions", len(items), len(items))
    with Client(settings=trained.settings) as other:
        page = other.services.recommend.list_review_queue(ListReviewQueueRequest())
    assert (page.HasField("pending"), list(page.items)) == (False, items[:50])


def test_list_review_queue_filters_and_summarises(trained):
    items = list(trained.list_review_queue())
    for filters, predicate in [
        ({"attributes": ["Mood"]}, lambda item: item.attribute == "mood"),
        ({"tags": ["JAZZ", "unknown"]}, lambda item: item.tag == "jazz"),
        ({"min_score": 0.25, "max_score": 0.75}, lambda item: 0.25 <= item.score <= 0.75),
        ({"song_id": "song-040"}, lambda item: item.song_id == "song-040"),
    ]:
        expected = list(filter(predicate, items))
        assert list(map(get_key, trained.list_review_queue(**filters))) == [*map(get_key, expected)]
        summary = trained.summarise_review_queue(**filters)
        assert summary.count == len(expected) == sum(tag.count for tag in summary.tags)
        assert summary.song_count == len({item.song_id for item in expected})
        mean_score = sum(item.score for item in expected) / len(expected)
        assert summary.expected_precision == pytest.approx(mean_score)


@pytest.mark.parametrize("order", ["confidence", "song", "teaching"])
def test_list_review_queue_yields_each_item_once_while_decisions_are_made(trained, order):
    filters = {"order": order, "attributes": ["genre"], "min_score": 0.1}
    expected, keys = list(map(get_key, trained.list_review_queue(**filters))), []
    for index, item in enumerate(trained.list_review_queue(page_size=4, **filters)):
        keys.append(get_key(item))
        if index % 3:
            trained.review_tags([(*keys[-1], "accept" if index % 3 == 1 else "reject")])
    assert keys == expected
    assert sorted(map(get_key, trained.list_review_queue(**filters))) == sorted(expected[::3])


def test_list_review_queue_in_teaching_order_starts_with_whole_unlabelled_songs(trained):
    items = trained.list_review_queue(order="teaching")
    songs = [key for key, _ in groupby(items, lambda item: (item.song_id, item.title))]
    assert len(songs) == len(set(songs))
    assert {title for _, title in songs[: 44 - LABELLED_COUNT]} == {"untagged"}


def test_list_review_queue_follows_additions_and_removals(trained, tmp_path):
    assert trained.summarise_review_queue(song_id="song-040").count
    trained.remove("song-040")
    add_songs(trained, tmp_path, [{"id": "new", "vector": make_toy_songs(1)[0]["vector"] + 0.1}])
    song_ids = {item.song_id for item in trained.list_review_queue()}
    assert "new" in song_ids
    assert "song-040" not in song_ids


def test_list_review_queue_refuses_bad_requests_and_outdated_tokens(trained, tmp_path):
    def list_page(**fields):
        return trained.services.recommend.list_review_queue(ListReviewQueueRequest(**fields))

    token = list_page().next_page_token
    for fields in [
        {"order": "random"},
        {"attributes": ["colour"]},
        {"min_score": 0.5, "max_score": 0.4},
        {"page_size": 1001},
        {"page_token": "zz"},
        {"page_token": "01"},
        {"page_token": token, "order": "song"},
    ]:
        with assert_raises_reason(Reason.BAD_REQUEST):
            list_page(**fields)
    (tmp_path / "tags.csv").write_text("tag,attribute\nbebop,genre\n")
    trained.set_vocabulary(tmp_path / "tags.csv")
    with assert_raises_reason(Reason.QUEUE_CHANGED):
        list_page(page_token=token)


def test_accept_suggestions_is_one_batch_that_can_be_retried_and_undone(trained):
    songs, items = list(trained.songs()), list(trained.list_review_queue(min_score=0.6))
    with assert_raises_reason(Reason.QUEUE_CHANGED):
        trained.accept_suggestions(len(items) + 1, min_score=0.6)
    with assert_raises_reason(Reason.BAD_REQUEST, "min_score"):
        trained.accept_suggestions(len(items))

    response = trained.accept_suggestions(len(items), min_score=0.6, request_id="bulk")
    assert response.changed == len(items) > 0
    assert trained.accept_suggestions(len(items), min_score=0.6, request_id="bulk") == response
    assert {
        (song.id, decision.tag.attribute, decision.tag.text)
        for song in trained.songs()
        for decision in song.decisions
    } == set(map(get_key, items))
    assert not trained.summarise_review_queue(min_score=0.6).count

    trained.undo_review()
    assert list(trained.songs()) == songs
    assert list(trained.list_review_queue(min_score=0.6)) == items


def test_list_review_queue_works_before_training(client, music):
    client.add(music.parent / "metal-1.wav", music.parent / "metal-2.wav")
    first, second = (song.id for song in client.songs())
    item = next(client.list_review_queue(song_id=first))
    assert (item.source, list(item.evidence)) == ("pretrained", [])
    client.review_tags([(second, item.attribute, item.tag, "accept")])
    assert [song.id for song in next(client.list_review_queue(song_id=first)).evidence] == [second]

    client.review_tags([(*get_key(item), "reject")])
    with Client(settings=client.settings) as other:
        assert list(other.list_review_queue()) == list(client.list_review_queue())
        assert get_key(item) not in map(get_key, other.list_review_queue())
