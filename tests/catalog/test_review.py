import pytest

from tests.support.catalogues import add_songs
from tests.support.errors import assert_raises_reason
from timbrel import Reason
from timbrel.v1.review_pb2 import ReviewTagsRequest
from timbrel.v1.song_pb2 import Tagging


@pytest.fixture
def catalogue(client, tmp_path):
    add_songs(client, tmp_path, [{"id": "a", "genre": "jazz"}, {"id": "b", "genre": "folk"}])
    return client


def list_tags(client, song_id):
    song = client.song(song_id)
    return [tag.text for tag in song.tags], [tag.text for tag in song.rejected_tags]


def record_decision(client, decision, tag="rock", **options):
    return client.review_tags([("a", "genre", tag, decision)], **options)


def test_review_tags_records_a_batch_that_a_repeat_leaves_unchanged(catalogue):
    decisions = [("a", "genre", "Jazz", "reject"), ("b", "mood", "calm", "accept")]
    assert catalogue.review_tags(decisions, author="ann").changed == 2
    assert list_tags(catalogue, "a") == ([], ["Jazz"])
    assert list_tags(catalogue, "b") == (["folk", "calm"], [])

    songs = list(catalogue.songs())
    repeat = catalogue.review_tags([*decisions, ("b", "mood", "CALM", "accept")], author="bob")
    assert (repeat.batch_id, repeat.changed, repeat.unchanged) == (0, 0, 3)
    assert list(catalogue.songs()) == songs


def test_review_tags_applies_the_last_decision_on_a_tag(catalogue):
    catalogue.review_tags([("a", "genre", "rock", "accept"), ("a", "genre", "Rock", "reject")])
    assert list_tags(catalogue, "a") == (["jazz"], ["Rock"])
    assert record_decision(catalogue, "clear").changed == 1
    assert not catalogue.song("a").decisions


@pytest.mark.parametrize(
    ("invalid", "reason"),
    [
        (("absent", "genre", "rock", "accept"), Reason.SONG_NOT_FOUND),
        (("b", "colour", "red", "accept"), Reason.BAD_REQUEST),
        (("b", "genre", " ", "accept"), Reason.BAD_REQUEST),
        (("b", "genre", "x" * 257, "reject"), Reason.BAD_REQUEST),
        (("b", "genre", "rock", "maybe"), Reason.BAD_REQUEST),
    ],
)
def test_review_tags_records_nothing_unless_told_to_skip_invalid(catalogue, invalid, reason):
    decisions = [("a", "genre", "rock", "accept"), invalid]
    with assert_raises_reason(reason, r"decisions\[1\]"):
        catalogue.review_tags(decisions)
    assert list_tags(catalogue, "a") == (["jazz"], [])
    response = catalogue.review_tags(decisions, skip_invalid=True)
    assert [(failure.index, failure.reason) for failure in response.failures] == [(1, reason)]
    assert list_tags(catalogue, "a") == (["jazz", "rock"], [])


def test_review_tags_rolls_back_when_a_later_song_exceeds_the_tag_limit(catalogue):
    excess = [("b", "genre", f"style {number}", "accept") for number in range(2000)]
    with assert_raises_reason(Reason.BAD_SONG):
        catalogue.review_tags([("a", "genre", "rock", "accept"), *excess])
    assert list_tags(catalogue, "a") == (["jazz"], [])


def test_review_tags_retry_returns_the_first_response_and_keeps_later_decisions(catalogue):
    first = record_decision(catalogue, "accept", request_id="one")
    record_decision(catalogue, "reject")
    assert record_decision(catalogue, "accept", request_id="one") == first
    assert list_tags(catalogue, "a") == (["jazz"], ["rock"])
    with assert_raises_reason(Reason.REQUEST_ID_CONFLICT):
        record_decision(catalogue, "accept", tag="pop", request_id="one")


def test_undo_review_restores_each_earlier_state_in_turn(catalogue):
    states = []
    for decision in ("accept", "reject", "clear"):
        states.append(catalogue.song("a"))
        record_decision(catalogue, decision, tag="jazz", author=decision)
    for state in reversed(states):
        undone = catalogue.undo_review(request_id=str(state))
        assert catalogue.undo_review(request_id=str(state)) == undone
        assert catalogue.song("a") == state
    with assert_raises_reason(Reason.NOTHING_TO_UNDO):
        catalogue.undo_review()
    with assert_raises_reason(Reason.NOTHING_TO_UNDO, "undone already"):
        catalogue.undo_review(undone.batch_id)


def test_undo_review_keeps_later_decisions_even_if_they_are_equal(catalogue):
    batch = catalogue.review_tags([("a", "genre", tag, "accept") for tag in ("rock", "pop")])
    catalogue.retag("a", remove=[Tagging(text="ROCK")], add=[Tagging(text="calm")])
    catalogue.retag("a", clear=[Tagging(text="rock")])
    record_decision(catalogue, "accept")
    response = catalogue.undo_review(batch.batch_id)
    assert (response.changed, response.unchanged) == (1, 1)
    assert list_tags(catalogue, "a") == (["calm", "jazz", "rock"], [])


def test_undo_review_does_not_return_decisions_to_a_removed_song(catalogue, tmp_path):
    record_decision(catalogue, "accept")
    record_decision(catalogue, "clear")
    catalogue.remove("a")
    add_songs(catalogue, tmp_path, [{"id": "a", "genre": "jazz"}])
    assert catalogue.undo_review().changed == 0
    assert list_tags(catalogue, "a") == (["jazz"], [])


def test_review_tags_undoes_the_last_batch_of_an_author(catalogue):
    record_decision(catalogue, "accept", author="ann")
    record_decision(catalogue, "accept", tag="pop", author="bob")
    catalogue.services.catalog.review_tags(ReviewTagsRequest(undo=True, author="ann"))
    assert list_tags(catalogue, "a") == (["jazz", "pop"], [])
