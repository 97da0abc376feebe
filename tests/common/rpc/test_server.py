import hashlib
import subprocess
import threading
import time
import wave
from contextlib import ExitStack
from threading import Event

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client import REGISTRY

from tests.support.catalogues import (
    add_songs,
    list_tag_names,
    make_settings,
    make_toy_songs,
    write_manifest,
)
from tests.support.errors import assert_raises_reason
from tests.support.load import BURST_SIZE, RECOMMEND_PATH, create_recommend_stub, send_burst
from tests.support.servers import HOST, find_free_ports, wait_until
from timbrel import Client, Reason
from timbrel.app.server import Ports, run_services
from timbrel.audio.synthetic import STYLES, synthesise_song
from timbrel.common.api.services import SERVICES
from timbrel.common.api.uploads import read_chunks
from timbrel.common.rpc import call_queue
from timbrel.common.rpc.call_queue import MAX_CALLS, MAX_QUEUED_CALLS
from timbrel.common.rpc.status import convert_rpc_error
from timbrel.feature import server as feature_server
from timbrel.recommend.server import RecommendService
from timbrel.v1.catalog_pb2 import AddSongsRequest, NewSong, Song, UploadAudioRequest
from timbrel.v1.recommend_pb2 import RecommendRequest, RecommendResponse, RecommendUploadRequest
from timbrel.v1.song_pb2 import FileChunk


@pytest.fixture
def start_server(tmp_path):
    """A function that starts a server with the given settings, and returns a client of it."""
    with ExitStack() as stack:

        def start_with_settings(**overrides):
            settings = make_settings(tmp_path, **overrides)
            running = stack.enter_context(run_services(SERVICES, settings, Ports()))
            running.ready.wait()
            return stack.enter_context(Client(f"{HOST}:{running.server.port}", settings=settings))

        yield start_with_settings


def sleep_indefinitely(*_):
    time.sleep(600)


def test_server_returns_a_canonical_code_and_a_reason(start_server):
    with grpc.insecure_channel(start_server().settings.server) as channel:
        for request, code, reason in [
            (RecommendRequest(), "INVALID_ARGUMENT", Reason.BAD_REQUEST),
            (RecommendRequest(audio=b""), "INVALID_ARGUMENT", Reason.AUDIO_EMPTY),
            (RecommendRequest(audio=b"words" * 99), "INVALID_ARGUMENT", Reason.NOT_AUDIO),
            (RecommendRequest(song_id="a"), "NOT_FOUND", Reason.SONG_NOT_FOUND),
            (
                RecommendRequest(song_id="a", attributes=["é" * 99_999]),
                "INVALID_ARGUMENT",
                Reason.BAD_REQUEST,
            ),
        ]:
            with pytest.raises(grpc.RpcError) as exception_info:
                create_recommend_stub(channel)(request)
            assert (
                exception_info.value.code().name,
                convert_rpc_error(exception_info.value, "").reason,
            ) == (
                code,
                reason,
            )


def test_server_hides_the_details_of_an_internal_error(start_server, monkeypatch, caplog):
    monkeypatch.setattr(RecommendService, "recommend", lambda *_: {}["/secret/path"])
    with assert_raises_reason(
        Reason.INTERNAL, "^Timbrel failed unexpectedly; its log has the details.$"
    ):
        start_server().recommend_by_id("a")
    assert "/secret/path" in caplog.text


def test_recommend_upload_streams_100_mb_with_default_channel_limits(start_server, tmp_path):
    path = tmp_path / "long.wav"
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(
            np.tile((synthesise_song(STYLES[0], seed=0) * 32767).astype("<i2"), 400).tobytes()
        )
    assert path.stat().st_size > 100e6
    with grpc.insecure_channel(start_server().settings.server) as channel, path.open("rb") as file:
        upload = channel.stream_unary(
            f"{RECOMMEND_PATH}Upload",
            RecommendUploadRequest.SerializeToString,
            RecommendResponse.FromString,
        )
        response = upload(RecommendUploadRequest(chunk=chunk) for chunk in read_chunks(file))
    assert response.attributes[0].tags


@pytest.mark.parametrize(
    ("size_error", "reason"),
    [(1, Reason.UPLOAD_INCOMPLETE), (-1, Reason.BAD_REQUEST), (5 << 30, Reason.AUDIO_TOO_LARGE)],
)
def test_server_rejects_an_upload_of_the_wrong_size(
    start_server, music, tmp_path, size_error, reason
):
    client, audio = start_server(), (music.parent / "metal-1.wav").read_bytes()
    chunk = FileChunk(file_size=len(audio) + size_error, data=audio)
    with assert_raises_reason(reason):
        client.services.recommend.recommend_upload(iter([RecommendUploadRequest(chunk=chunk)]))
    with assert_raises_reason(reason):
        request = UploadAudioRequest(sha256=hashlib.sha256(audio).hexdigest(), chunk=chunk)
        client.services.catalog.upload_audio(iter([request]))
    assert not (tmp_path / "home/blobs/uploads").exists()


def test_upload_audio_stores_nothing_if_cancelled(start_server, tmp_path, caplog):
    client, sent, cancelled = start_server(), Event(), Event()
    caplog.set_level("INFO", "timbrel")

    def generate_requests():
        # grpcio requests a third message only after it has sent the first.
        for _ in range(2):
            yield UploadAudioRequest(sha256="0" * 64, chunk=FileChunk(file_size=99, data=b"x"))
        sent.set()
        cancelled.wait()

    with grpc.insecure_channel(client.settings.server) as channel:
        upload = channel.stream_unary(
            "/timbrel.v1.CatalogService/UploadAudio", UploadAudioRequest.SerializeToString
        )
        call = upload.future(generate_requests())
        sent.wait()
        client.models()
        call.cancel()
        cancelled.set()
    records = wait_until(
        lambda: [record for record in caplog.records if "UploadAudio" in record.message]
    )
    assert records[0].fields["reason"] in (Reason.CANCELLED, Reason.UPLOAD_INCOMPLETE)
    assert not (tmp_path / "home/blobs/uploads").exists()


def test_server_reads_only_addresses_below_the_audio_roots(start_server, music, tmp_path):
    (tmp_path / "allowed").mkdir()
    (tmp_path / "allowed/link.wav").symlink_to(music.parent / "metal-1.wav")
    (tmp_path / "allowed/song.wav").write_bytes((music.parent / "metal-1.wav").read_bytes())
    client = start_server(audio_roots=str(tmp_path / "allowed"))
    recommend = client.services.recommend.recommend

    assert recommend(RecommendRequest(audio_address=str(tmp_path / "allowed/song.wav"))).attributes
    forbidden_addresses = [
        f"{tmp_path}/{name}"
        for name in ("allowed/link.wav", "allowed/../home/catalog.sqlite", "allowed-sibling/a")
    ]
    for address in forbidden_addresses:
        with assert_raises_reason(Reason.ADDRESS_NOT_ALLOWED):
            recommend(RecommendRequest(audio_address=address))
    songs = [
        NewSong(song=Song(id=address), address=address.encode()) for address in forbidden_addresses
    ]
    client.follow(
        client.services.catalog.add_songs(iter([AddSongsRequest(songs=songs, last=True)])).id
    )
    assert [failure.error.reason for failure in client.failures()] == ["ADDRESS_NOT_ALLOWED"] * 3


def test_add_uploads_local_audio_and_fails_only_the_missing_file(start_server, music, tmp_path):
    client = start_server()
    rows = [{"id": name, "path": music.parent / f"{name}.wav"} for name in ("metal-1", "absent")]
    report = client.add(write_manifest(tmp_path, rows))
    assert (report.added, [failure.id for failure in client.failures()]) == (1, ["absent"])
    client.prune_models(keep=0)
    assert len(list((tmp_path / "home/blobs/uploads").iterdir())) == 1
    client.remove("metal-1")
    client.prune_models(keep=0)
    assert not list((tmp_path / "home/blobs/uploads").iterdir())


def test_server_stops_extraction_at_the_deadline(start_server, monkeypatch, music):
    client, path = start_server(workers=1), music.parent / "metal-1.wav"
    with monkeypatch.context() as patch, grpc.insecure_channel(client.settings.server) as channel:
        patch.setattr(feature_server, "_extract_file", sleep_indefinitely)
        with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
            create_recommend_stub(channel)(RecommendRequest(audio=path.read_bytes()), timeout=1)
    # The only worker would otherwise be busy until the decoding timeout.
    with grpc.insecure_channel(client.settings.server) as channel:
        assert create_recommend_stub(channel)(
            RecommendRequest(audio=path.read_bytes()), timeout=60
        ).attributes


def test_server_answers_a_burst_of_calls_by_id(start_server, tmp_path):
    client = start_server()
    add_songs(client, tmp_path, make_toy_songs(24))
    client.train()
    responses = send_burst(client.settings.server, "song-001")
    assert [list_tag_names(response, "genre")[0] for response in responses] == [
        "metal"
    ] * BURST_SIZE


def test_server_queues_then_rejects_while_health_checks_pass(start_server, monkeypatch):
    active_requests, release = [], Event()

    def wait_for_release(self, request):
        active_requests.append(request)
        release.wait()
        return RecommendResponse()

    def get_rejection_count():
        labels = {"method": "RecommendService/Recommend", "reason": "OVERLOADED"}
        return REGISTRY.get_sample_value("timbrel_calls_total", labels) or 0

    monkeypatch.setattr(RecommendService, "recommend", wait_for_release)
    monkeypatch.setattr(call_queue, "MAX_QUEUE_SECONDS", 120)
    rejection_count = get_rejection_count()
    with grpc.insecure_channel(start_server().settings.server) as channel:
        stub, health = create_recommend_stub(channel), health_pb2_grpc.HealthStub(channel)
        try:
            admitted = [
                stub.future(RecommendRequest()) for _ in range(MAX_CALLS + MAX_QUEUED_CALLS)
            ]
            wait_until(lambda: REGISTRY.get_sample_value("timbrel_queue_depth") == MAX_QUEUED_CALLS)
            wait_until(lambda: len(active_requests) == MAX_CALLS)
            thread_count, rejected, checks = threading.active_count(), [], []
            for _ in range(10):
                rejected += [stub.future(RecommendRequest()) for _ in range(30)]
                checks.append(health.Check.future(health_pb2.HealthCheckRequest()))
            errors = [future.exception() for future in rejected]
            assert {
                (error.code().name, convert_rpc_error(error, "").reason) for error in errors
            } == {("RESOURCE_EXHAUSTED", Reason.OVERLOADED)}
            assert {check.result().status for check in checks} == {
                health_pb2.HealthCheckResponse.SERVING
            }
            assert get_rejection_count() == rejection_count + len(rejected)
            assert threading.active_count() <= thread_count + len(checks)
        finally:
            release.set()
        assert {future.code() for future in admitted} == {grpc.StatusCode.OK}


def test_errors_name_a_port_in_use_and_an_unreachable_server(start_server, tmp_path):
    client = start_server()
    port = int(client.settings.server.split(":")[1])
    with (
        assert_raises_reason(Reason.BAD_SETTING, "in use"),
        run_services(["concept"], client.settings, Ports(grpc=port)),
    ):
        pass
    address = f"{HOST}:{find_free_ports(1)[0]}"
    with assert_raises_reason(Reason.UNAVAILABLE, address), Client(address) as unreachable_client:
        unreachable_client.remove("a")


@pytest.mark.tools
def test_server_with_tls_rejects_plaintext_clients(start_server, tmp_path):
    key, cert = str(tmp_path / "key.pem"), str(tmp_path / "cert.pem")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=tests -addext".split()
    command += [f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    client = start_server(tls_key=key, tls_cert=cert, tls_ca=cert)
    assert client.models() == []
    with (
        assert_raises_reason(Reason.UNAVAILABLE),
        Client(client.settings.server) as plaintext_client,
    ):
        plaintext_client.remove("a")
