import csv
import json
from threading import Event

import pytest

from tests.support.catalogues import GENRES, add_songs, make_settings, make_toy_songs, make_vector
from tests.support.commands import invoke_timbrel
from tests.support.errors import assert_raises_reason
from timbrel import Client
from timbrel.common.core.errors import Reason
from timbrel.evaluation import audit as algorithm
from timbrel.jobs import audit, audit_report
from timbrel.v1.audit_pb2 import AuditTagsRequest
from timbrel.v1.song_pb2 import Tagging

WRONG_IDS = {"song-000", "song-013", "song-042"}


def make_noisy_songs(count=80):
    """The songs of WRONG_IDS have the next genre. song-005 has no mood."""
    songs = make_toy_songs(count)
    for number, song in enumerate(songs):
        song["vector"][number % 4] += 4
        if song["id"] in WRONG_IDS:
            song["genre"] = GENRES[(number + 1) % 4]
    songs[5]["mood"] = ""
    return songs


def list_ids(client, **options):
    return [tag.id for tag in client.audit_tags(**options)]


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    """A catalogue that tests must not change."""
    directory = tmp_path_factory.mktemp("noisy")
    with Client(settings=make_settings(directory)) as client:
        add_songs(client, directory, make_noisy_songs())
        yield client


@pytest.fixture
def computations(monkeypatch):
    """Has an item for each audit that was computed."""
    calls, find_suspect_tags = [], audit_report.find_suspect_tags

    def record_call(*arguments):
        calls.append(arguments)
        return find_suspect_tags(*arguments)

    monkeypatch.setattr(audit_report, "find_suspect_tags", record_call)
    return calls


def test_audit_tags_lists_the_wrong_tags_worst_first_without_a_model(noisy):
    suspects = list(noisy.audit_tags())
    assert {tag.id for tag in suspects} == WRONG_IDS
    assert [tag.score for tag in suspects] == sorted(tag.score for tag in suspects)
    (first,) = (tag for tag in suspects if tag.id == "song-000")
    assert (first.attribute, first.tag, first.alternative) == ("genre", "metal", "jazz")
    assert not list_ids(noisy, attributes=["Mood"])
    assert not noisy.models()


def test_audit_tags_lists_missing_tags_best_first(noisy):
    suspects = list(noisy.audit_tags(missing=True))
    expected = {"song-000": "jazz", "song-013": "metal", "song-042": "folk", "song-005": "angry"}
    assert {tag.id: tag.tag for tag in suspects} == expected
    assert [tag.score for tag in suspects] == sorted((tag.score for tag in suspects), reverse=True)


def test_audit_tags_continues_a_page_in_another_process(noisy):
    expected = list_ids(noisy)
    page = noisy.services.catalog.audit_tags(AuditTagsRequest(page_size=1))
    assert ([tag.id for tag in page.tags], page.song_count) == (expected[:1], 80)
    with Client(settings=noisy.settings) as other:
        request = AuditTagsRequest(page_token=page.next_page_token)
        while (page := other.services.catalog.audit_tags(request)).pending:
            request.page_token = page.next_page_token
    assert ([tag.id for tag in page.tags], page.next_page_token) == (expected[1:], "")


@pytest.mark.parametrize(
    "fields",
    [{"page_token": "x"}, {"page_token": "nan"}, {"page_size": 1001}, {"attributes": ["x"]}],
)
def test_audit_tags_rejects_a_bad_request(noisy, fields):
    with assert_raises_reason(Reason.BAD_REQUEST):
        noisy.services.catalog.audit_tags(AuditTagsRequest(**fields))


@pytest.mark.parametrize("max_training_songs", [60, 1000])
def test_audit_tags_is_not_misled_by_duplicates(client, tmp_path, monkeypatch, max_training_songs):
    monkeypatch.setattr(algorithm, "MAX_TRAINING_SONGS", max_training_songs)
    songs = make_noisy_songs()
    duplicates = [
        songs[0] | {"id": f"duplicate-{index}", "artist": f"other {index}"} for index in range(10)
    ]
    add_songs(client, tmp_path, songs + duplicates)
    scores = {tag.id: tag.score for tag in client.audit_tags(attributes=["genre"])}
    assert scores.keys() >= WRONG_IDS
    assert [scores[duplicate["id"]] for duplicate in duplicates] == pytest.approx(
        [scores["song-000"]] * 10, 1e-3
    )


def test_audit_tags_drops_decided_tags_and_recomputes_only_after_an_import(
    client, tmp_path, computations
):
    songs = make_noisy_songs()
    add_songs(client, tmp_path, songs)
    assert set(list_ids(client)) == WRONG_IDS
    client.retag("song-000", add=[Tagging(text="Metal")])
    client.retag("song-013", remove=[Tagging(text="FOLK"), Tagging(text="metal")])
    assert list_ids(client) == ["song-042"]
    assert "song-013" not in list_ids(client, missing=True)
    assert len(computations) == 1
    add_songs(client, tmp_path, [songs[20] | {"genre": "techno"}])
    assert set(list_ids(client)) == {"song-020", "song-042"}
    assert len(computations) == 2
    client.remove("song-042")
    assert list_ids(client) == ["song-020"]


def test_audit_tags_proposes_only_the_tags_of_a_closed_vocabulary(client, tmp_path):
    add_songs(client, tmp_path, make_noisy_songs())
    assert len(list_ids(client, missing=True)) > 1
    (tmp_path / "vocabulary.csv").write_text("tag,attribute\njazz,genre\n")
    client.set_vocabulary(tmp_path / "vocabulary.csv", closed=True)
    assert list_ids(client, missing=True) == ["song-000"]
    assert {tag.alternative for tag in client.audit_tags()} <= {"", "jazz"}


def test_audit_tags_reports_progress_while_it_computes(noisy, monkeypatch):
    may_finish, compute_report = Event(), audit_report.compute_report

    def compute_after_event(*arguments):
        assert may_finish.wait(60)
        return compute_report(*arguments)

    monkeypatch.setattr(audit, "WAIT_SECONDS", 0.01)
    monkeypatch.setattr(audit_report, "compute_report", compute_after_event)
    with Client(settings=noisy.settings) as client:
        assert set(list_ids(client, progress=lambda *_: may_finish.set())) == WRONG_IDS


@pytest.mark.parametrize("song_count", [1, 2, 5])
def test_audit_tags_needs_vectors_and_accepts_few_songs(client, tmp_path, song_count):
    add_songs(client, tmp_path, [{"id": "text", "genre": "jazz"}])
    with assert_raises_reason(Reason.NOT_ENOUGH_DATA, "No song has audio"):
        list_ids(client)
    add_songs(client, tmp_path, [{"id": "untagged", "vector": make_vector("jazz")}])
    assert not list_ids(client)
    add_songs(client, tmp_path, make_toy_songs(song_count))
    assert not list_ids(client)


def test_audit_command_prints_json_and_writes_a_review_table(noisy, tmp_path):
    def run_audit(*arguments):
        result = invoke_timbrel("audit", *arguments, home=noisy.settings.home)
        assert result.exit_code == 0, result.output
        return result.stdout

    expected = list_ids(noisy)
    lines = list(map(json.loads, run_audit("--json", "--limit", "2").splitlines()))
    assert [line["id"] for line in lines] == expected[:2]
    assert lines[0].keys() >= {"id", "attribute", "tag", "score"}
    run_audit("--output", str(tmp_path / "audit.csv"))
    rows = csv.DictReader((tmp_path / "audit.csv").read_text("utf-8-sig").splitlines())
    assert [(row["id"], row["decision"]) for row in rows] == [(name, "") for name in expected]
