"""BatchRecommend, ExportRecommendations and GetServerInfo, through a server."""

import shutil
from dataclasses import replace
from importlib.metadata import version

import pytest

from tests.support.catalogues import FEATURE_ID, add_songs, make_settings, make_toy_songs
from tests.support.errors import assert_raises_reason
from tests.support.responses import assert_responses_match
from tests.support.servers import HOST, find_free_ports
from timbrel import Client, Reason, TimbrelError
from timbrel.app.server import Ports, run_services
from timbrel.client import batches
from timbrel.client.export import TagColumns
from timbrel.common.api.services import SERVICES
from timbrel.common.core.limits import MAX_BATCH_SONGS, MAX_EXPORT_SONGS
from timbrel.recommend import server as gateway
from timbrel.v1.export_pb2 import ExportRecommendationsRequest
from timbrel.v1.recommend_pb2 import BatchRecommendRequest, RecommendRequest
from timbrel.v1.song_pb2 import Features, Tagging

SONGS = make_toy_songs(60)
SONG_IDS = ["absent", "no-audio", *(song["id"] for song in SONGS), "song-003"]


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    """A server without a feature service, whose catalogue has changed since training."""
    directory = tmp_path_factory.mktemp("batches")
    settings = make_settings(directory, feature_server=f"{HOST}:{find_free_ports(1)[0]}")
    with Client(settings=settings) as client:
        add_songs(client, directory, SONGS[:58])
        client.train()
        add_songs(client, directory, SONGS[58:])
        add_songs(client, directory, [{"id": "no-audio", "genre": "jazz"}])
        client.retag("song-000", remove=[Tagging(text="jazz")])
    with run_services(SERVICES.keys() - {"feature"}, settings, Ports()) as server:
        assert server.ready.wait(60)
        with Client(f"{HOST}:{server.server.port}", settings=settings) as client:
            yield client


def assert_results_match_calls(results, function, inputs):
    for result, item in zip(results, inputs, strict=True):
        if isinstance(result, TimbrelError):
            with assert_raises_reason(result.reason):
                function(item)
        else:
            assert_responses_match(result, function(item))


def test_recommend_batch_gives_each_request_the_result_of_recommend(remote, monkeypatch):
    monkeypatch.setattr(gateway, "CHUNK_SONGS", 25)
    vectors = [
        Features(feature_id=name, values=song["vector"])
        for name, song in zip([FEATURE_ID, "other", FEATURE_ID], SONGS, strict=False)
    ]
    requests = [RecommendRequest(song_id=song_id) for song_id in SONG_IDS]
    requests[5:5] = [
        RecommendRequest(),
        RecommendRequest(song_id="song-001", top_n=-1),
        RecommendRequest(song_id="song-001", known_tags=["angry"], similar=3, descriptors=True),
        *(RecommendRequest(features=features) for features in vectors),
    ]

    results = remote.recommend_batch(requests)

    assert [result.reason for result in results if isinstance(result, TimbrelError)] == [
        Reason.SONG_NOT_FOUND,
        Reason.BAD_REQUEST,
        Reason.BAD_REQUEST,
        Reason.WRONG_FEATURE_ID,
    ]
    assert_results_match_calls(results, remote.services.recommend.recommend, requests)


def test_batch_recommend_has_a_size_limit_that_the_client_splits_at(remote):
    song_ids = ["song-001"] * MAX_BATCH_SONGS + ["song-002"]
    service, requests = remote.services.recommend, [{"song_id": name} for name in song_ids]
    with assert_raises_reason(Reason.BATCH_TOO_LARGE, "256 songs; got 257"):
        service.batch_recommend(BatchRecommendRequest(requests=requests))
    assert not service.batch_recommend(BatchRecommendRequest()).results
    results = remote.recommend_batch(ids=song_ids, top_n=1)
    names = [result.attributes[0].tags[0].name for result in results]
    assert names == ["metal"] * MAX_BATCH_SONGS + ["folk"]


def test_batch_recommend_keeps_its_model_during_a_switch(client, tmp_path, monkeypatch):
    add_songs(client, tmp_path, SONGS[:12])
    old_version, new_version = client.train("paper")["version"], client.train("paper")["version"]
    recommend_group = gateway.RecommendService._recommend_group

    def switch_model_first(service, *arguments):
        client.switch_model(old_version)
        assert client.get_server_info().model == old_version
        return recommend_group(service, *arguments)

    monkeypatch.setattr(gateway.RecommendService, "_recommend_group", switch_model_first)
    results = client.recommend_batch(RecommendRequest(song_id="song-001", top_n=n) for n in (1, 2))
    assert [result.model for result in results] == [new_version] * 2


def test_recommend_batch_sends_files_inline_or_as_uploads(tmp_path, music, monkeypatch):
    small = shutil.copy(music.parent / "metal-1.wav", tmp_path)
    large = tmp_path / "large.wav"
    large.write_bytes((music.parent / "ambient-1.wav").read_bytes() + bytes(4096))
    (text := tmp_path / "text.mp3").write_text("Not audio.")
    monkeypatch.setattr(batches, "MAX_MESSAGE_BYTES", large.stat().st_size - 1)
    paths, settings = [small, text, large, tmp_path / "absent"], make_settings(tmp_path, workers=1)
    with run_services(SERVICES, settings, Ports()) as server:
        assert server.ready.wait(60)
        with Client(settings=replace(settings, server=f"{HOST}:{server.server.port}")) as client:
            results = client.recommend_batch(paths)
            assert [result.reason for result in results[1::2]] == ["NOT_AUDIO", "AUDIO_UNREADABLE"]
            assert_results_match_calls(results, client.recommend, paths)
            encoder = client.get_server_info().encoders[0]
    assert (encoder.name, encoder.state) == ("musicnn", "installed")


@pytest.mark.parametrize(
    "options", [{}, {"top_n": 1, "attributes": ["mood", "genre"]}, {"min_score": 0.3}]
)
def test_export_recommendations_gives_the_tags_of_a_batch(remote, options, monkeypatch):
    monkeypatch.setattr(gateway, "EXPORT_CHUNK_SONGS", 25)
    request = ExportRecommendationsRequest(song_ids=SONG_IDS, **options)
    columns = TagColumns(remote.services.recommend.export_recommendations(request), len(SONG_IDS))
    results = remote.recommend_batch(ids=SONG_IDS, **options)
    expected = [
        ((index, rank, attribute.name, tag.name, tag.source), tag.score)
        for index, result in enumerate(results[1:], 1)
        for attribute in result.attributes
        for rank, tag in enumerate(attribute.tags, 1)
    ]
    tags = [columns.tags[index] for index in columns.tag_indices]
    assert [
        (index, rank, tag.attribute, tag.name, tag.source)
        for index, rank, tag in zip(columns.song_indices, columns.ranks, tags, strict=True)
    ] == [row for row, _ in expected]
    assert columns.scores == pytest.approx([score for _, score in expected], abs=1e-5)
    assert columns.failed_indices == [0]


def test_export_recommendations_has_a_size_limit(remote):
    request = ExportRecommendationsRequest(song_ids=[""] * (MAX_EXPORT_SONGS + 1))
    with assert_raises_reason(Reason.BATCH_TOO_LARGE, "1,000 songs"):
        remote.services.recommend.export_recommendations(request)


def test_get_server_info_describes_the_model_while_the_feature_service_is_down(remote):
    info, response = remote.get_server_info(), remote.recommend_by_id("song-001")
    assert (info.version, info.model, info.preset) == (version("timbrel"), response.model, "best")
    assert (info.feature_id, info.dimensions) == (FEATURE_ID, 8)
    assert info.attributes == [attribute.name for attribute in response.attributes]
    assert (info.encoders[0].name, info.encoders[0].state) == ("musicnn", "unknown")
    assert (info.limits.max_batch_songs, info.limits.max_audio_bytes) == (256, 4 << 30)
