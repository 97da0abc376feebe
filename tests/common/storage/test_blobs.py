import ipaddress
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from prometheus_client import REGISTRY

from tests.support.catalogues import get_counts, make_settings, write_manifest
from tests.support.errors import assert_raises_reason
from tests.support.fault_proxy import FaultProxy
from tests.support.servers import S3Server, wait_until
from timbrel import Client
from timbrel.common.core.errors import Reason
from timbrel.common.storage.blobs import fetch_audio_file, open_blob_store
from timbrel.common.storage.s3 import CLIENT_OPTIONS

READER_KEY = "a-reader-without-list-bucket"


@pytest.fixture(scope="module")
def s3_server(tmp_path_factory):
    server = S3Server(tmp_path_factory.mktemp("server"))
    config_path = server.directory / "s3.json"
    config = json.loads(config_path.read_text())
    keys = {"accessKey": READER_KEY, "secretKey": READER_KEY}
    actions = [f"Read:{server.BUCKET}/readable/*"]
    config["identities"].append({"name": "reader", "credentials": [keys], "actions": actions})
    config_path.write_text(json.dumps(config))
    with server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    return s3_server


@pytest.fixture(params=["directory", pytest.param("s3", marks=pytest.mark.s3)])
def blobs(request, tmp_path):
    if request.param == "directory":
        return open_blob_store(str(tmp_path / "blobs"))
    return open_blob_store(f"{request.getfixturevalue('s3').address}/{uuid.uuid4().hex}")


@pytest.mark.parametrize("content", [b"", b"sound"])
@pytest.mark.parametrize("key", ["song", "a/b/Für Elise #1 (100%)+?.mp3"])
def test_put_replaces_a_blob(blobs, tmp_path, key, content):
    blobs.put(key, b"replaced")
    blobs.put(key, content)
    assert blobs.get(key) == content
    assert blobs.fetch_file(key, tmp_path).read_bytes() == content
    assert blobs.list_keys("") == [key]
    with fetch_audio_file(f"{blobs.address}/{key}") as file:
        assert file.read_bytes() == content


def test_put_stores_a_multipart_file(blobs, tmp_path):
    content = bytes(range(251)) * 50_000
    (tmp_path / "large").write_bytes(content)
    blobs.put("large", tmp_path / "large")
    assert blobs.fetch_file("large", tmp_path).read_bytes() == content


def test_get_raises_for_a_missing_key(blobs, tmp_path):
    downloads = tmp_path / "downloads"
    downloads.mkdir()
    with pytest.raises(FileNotFoundError):
        blobs.get("missing")
    with pytest.raises(FileNotFoundError):
        blobs.fetch_file("missing", downloads)
    assert not list(downloads.iterdir())


def test_list_keys_returns_sorted_keys_below_a_prefix(blobs):
    for key in ("log/2", "log/1", "log/deep/3", "logs/4", "log.txt"):
        blobs.put(key, b"x")
    assert blobs.list_keys("log") == ["log/1", "log/2", "log/deep/3"]
    assert blobs.list_keys("log", after="log/1") == ["log/2", "log/deep/3"]
    assert blobs.list_keys("log", after="log/deep/3") == []
    assert blobs.list_keys("missing") == []


def test_delete_removes_one_blob_or_one_prefix(blobs):
    for key in ("a/1", "a/10", "a/deep/2", "ab/3"):
        blobs.put(key, b"x")
    blobs.delete("a/1")
    assert blobs.list_keys("") == ["a/10", "a/deep/2", "ab/3"]
    blobs.delete("a")
    blobs.delete("missing")
    assert blobs.list_keys("") == ["ab/3"]


@pytest.mark.s3
def test_list_keys_reads_every_page(s3):
    blobs = open_blob_store(f"{s3.address}/pages")
    keys = [f"many/{number:04}" for number in range(1010)]
    for key in keys:
        blobs.put(key, b"")
    assert blobs.list_keys("many") == keys
    blobs.delete("many")
    assert blobs.list_keys("many") == []


@pytest.mark.parametrize("method", ["get", "list_keys", "delete"])
@pytest.mark.parametrize("variable", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
@pytest.mark.s3
def test_s3_store_names_a_wrong_credential_without_printing_it(
    s3, monkeypatch, caplog, method, variable
):
    monkeypatch.setenv(variable, "not-the-credential")
    with assert_raises_reason(Reason.STORAGE_FAILED, f"check {variable}") as raised:
        getattr(open_blob_store(s3.address), method)("key")
    assert "not-the-credential" not in raised.value.message + caplog.text
    assert "The dependency blob_store failed" in caplog.text
    assert REGISTRY.get_sample_value("timbrel_dependency_up", {"dependency": "blob_store"}) == 0


@pytest.mark.s3
def test_s3_store_names_a_missing_bucket(s3, tmp_path):
    settings = make_settings(tmp_path, blobs="s3://absent/prefix")
    with (
        assert_raises_reason(Reason.STORAGE_FAILED, "s3://absent/prefix .* bucket does not exist"),
        Client(settings=settings) as client,
    ):
        client.recommend_by_id("a")


@pytest.mark.s3
def test_s3_store_names_a_forbidden_http_endpoint(s3, monkeypatch):
    monkeypatch.delenv("AWS_ALLOW_HTTP")
    with assert_raises_reason(Reason.STORAGE_FAILED, "AWS_ALLOW_HTTP"):
        open_blob_store(s3.address).get("key")


@pytest.mark.s3
def test_add_fails_only_the_songs_that_s3_refuses(s3, client, music, tmp_path, monkeypatch):
    for key in ("readable/a.wav", "forbidden/a.wav"):
        open_blob_store(s3.address).put(key, music.parent / "metal-1.wav")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", READER_KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", READER_KEY)
    keys = "forbidden/a.wav", "missing/a.wav", "readable/a.wav"
    rows = [{"id": key, "path": f"{s3.address}/{key}"} for key in keys]
    assert get_counts(client.add(write_manifest(tmp_path, rows))) == (1, 0, 0, 2)
    for failure in client.failures():
        assert failure.error.reason == Reason.AUDIO_UNREADABLE
        assert "403 AccessDenied" in failure.error.message


@pytest.mark.parametrize(
    ("bucket", "secret_key", "reason", "cause"),
    [
        ("absent", S3Server.SECRET_KEY, Reason.AUDIO_UNREADABLE, "bucket does not exist"),
        # STORAGE_FAILED stops a job, since every song would fail.
        (S3Server.BUCKET, "wrong", Reason.STORAGE_FAILED, "AWS_SECRET_ACCESS_KEY"),
    ],
)
@pytest.mark.s3
def test_fetch_audio_file_names_the_cause(s3, monkeypatch, bucket, secret_key, reason, cause):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret_key)
    with assert_raises_reason(reason, cause), fetch_audio_file(f"s3://{bucket}/a.wav"):
        pass


@pytest.mark.s3
def test_s3_download_continues_while_bytes_arrive_and_resumes_after_a_stall(s3, monkeypatch):
    content = bytes(range(250)) * 2000
    open_blob_store(s3.address).put("slow", content)
    monkeypatch.setitem(CLIENT_OPTIONS, "read_timeout", "2s")
    with (
        FaultProxy(s3.ports["s3.port"], response_bytes_per_second=len(content) / 5) as proxy,
        ThreadPoolExecutor() as executor,
    ):
        monkeypatch.setenv("AWS_ENDPOINT", f"http://{proxy.address}")
        blobs = open_blob_store(s3.address)
        assert blobs.get("slow") == content
        assert proxy.connection_count == 1

        future = executor.submit(open_blob_store(s3.address).get, "slow")
        wait_until(lambda: proxy.connection_count == 2)
        proxy.silence_connections()
        proxy.response_bytes_per_second = None
        assert future.result(20) == content


@pytest.mark.s3
def test_s3_server_listens_on_loopback_only(s3):
    connections = psutil.Process(s3.process.pid).net_connections()
    hosts = {
        end.ip.removeprefix("::ffff:") for c in connections for end in (c.laddr, c.raddr) if end
    }
    assert hosts
    assert all(ipaddress.ip_address(host).is_loopback for host in hosts)
