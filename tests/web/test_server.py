import http.client
import json
import socket
import ssl
import subprocess
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from threading import Event
from urllib.parse import urlsplit

import pytest
from prometheus_client import REGISTRY

from tests.support.catalogues import make_settings
from tests.support.errors import assert_raises_reason
from tests.support.servers import wait_until
from tests.support.web import serve_test_page
from timbrel.app.server import Ports, run_services
from timbrel.common.api.services import SERVICES
from timbrel.common.core.errors import Reason
from timbrel.common.core.limits import MAX_AUDIO_BYTES
from timbrel.web.server import THREAD_COUNT

PAGE_HEADERS = {"X-Timbrel-Page": "1"}


def open_connection(url):
    return closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60))


def send_request(url, path, headers=PAGE_HEADERS, *, method="GET", body=None):
    with open_connection(url) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response, response.read()


def upload_audio(url, body, size):
    headers = PAGE_HEADERS | {"Content-Length": str(size)}
    return send_request(url, "/api/recommend", headers, method="POST", body=body)


def parse_error(result):
    response, body = result
    return response.status, json.loads(body)["error"]["reason"]


def get_upload_count(reason):
    labels = {"method": "Page/recommend_upload", "reason": reason}
    return REGISTRY.get_sample_value("timbrel_calls_total", labels) or 0


def test_page_has_strict_csp_and_no_cookies(empty_site_url):
    response, body = send_request(empty_site_url, "/", {})
    assert b"<title>Timbrel</title>" in body
    policy = response.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert "Set-Cookie" not in response.headers


@pytest.mark.parametrize("path", ["/nothing", "/static/../server.py", "/static/", "/api/"])
def test_server_returns_404_for_unknown_paths(empty_site_url, path):
    assert send_request(empty_site_url, path)[0].status == 404


@pytest.mark.parametrize(
    "headers",
    [
        {},
        PAGE_HEADERS | {"Host": "elsewhere.example"},
        PAGE_HEADERS | {"Host": "localhost.elsewhere.example"},
        PAGE_HEADERS | {"Host": "[:::]"},
        PAGE_HEADERS | {"Origin": "http://elsewhere.example"},
        PAGE_HEADERS | {"Origin": "null"},
        PAGE_HEADERS | {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_api_rejects_cross_origin_requests(empty_site_url, headers):
    result = send_request(empty_site_url, "/api/overview", headers)
    assert parse_error(result) == (403, "ADDRESS_NOT_ALLOWED")


@pytest.mark.parametrize("host", ["localhost:8051", "[::1]:8051", "127.0.0.1"])
def test_api_accepts_loopback_hosts(empty_site_url, host):
    headers = PAGE_HEADERS | {"Host": host, "Origin": f"http://{host}"}
    assert json.loads(send_request(empty_site_url, "/api/overview", headers)[1])["model"] is None


@pytest.mark.parametrize(
    ("path", "status", "reason"),
    [
        ("/api/song?song=absent", 404, "SONG_NOT_FOUND"),
        ("/api/recommend?song=absent", 404, "SONG_NOT_FOUND"),
        ("/api/recommend", 400, "BAD_REQUEST"),
        ("/api/groups", 400, "NO_GROUPS"),
    ],
)
def test_api_errors_include_their_reason(empty_site_url, path, status, reason):
    assert parse_error(send_request(empty_site_url, path)) == (status, reason)


@pytest.mark.parametrize("size", [MAX_AUDIO_BYTES + 1, 10**30])
def test_upload_rejects_oversized_file_before_reading_body(empty_site_url, size):
    assert parse_error(upload_audio(empty_site_url, None, size)) == (400, "AUDIO_TOO_LARGE")


def test_upload_is_not_buffered_in_memory(empty_site_url):
    megabyte = bytes(1 << 20)
    tracemalloc.start()
    result = upload_audio(empty_site_url, (megabyte for _ in range(64)), 64 << 20)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert parse_error(result) == (400, "NOT_AUDIO")
    assert peak_bytes < 24 << 20


def test_upload_is_counted_as_incomplete_after_disconnect(empty_site_url):
    initial_count = get_upload_count("UPLOAD_INCOMPLETE")
    with open_connection(empty_site_url) as connection:
        headers = PAGE_HEADERS | {"Content-Length": "1000"}
        connection.request("POST", "/api/recommend", b"RIFF", headers)
    assert wait_until(lambda: get_upload_count("UPLOAD_INCOMPLETE") - initial_count, 10) == 1


def test_shutdown_drains_in_flight_upload(tmp_path, song_path):
    audio, shutdown_requested = song_path.read_bytes(), Event()

    def iterate_chunks():
        yield audio[:1000]
        # Connections are accepted in order, so after this response the upload has a thread.
        send_request(url, "/")
        shutdown_requested.set()
        wait_until(lambda: not is_listening(url), 10)
        yield audio[1000:]

    with ThreadPoolExecutor(1) as executor:
        with serve_test_page(make_settings(tmp_path, workers=1)) as url:
            future = executor.submit(upload_audio, url, iterate_chunks(), len(audio))
            assert shutdown_requested.wait(10)
        assert json.loads(future.result()[1])["model"] == "pretrained"


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


def test_serve_page_rejects_port_in_use(empty_site_url, tmp_path):
    ports = Ports(page=urlsplit(empty_site_url).port)
    with (
        assert_raises_reason(Reason.BAD_SETTING, "port in use"),
        run_services(SERVICES, make_settings(tmp_path), ports),
    ):
        pass


@pytest.mark.tools
def test_https_responds_despite_idle_connections(tmp_path):
    key, cert = str(tmp_path / "key.pem"), str(tmp_path / "cert.pem")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=tests".split()
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    settings = make_settings(tmp_path, tls_cert=cert, tls_key=key, workers=1)
    with serve_test_page(settings) as url, ExitStack() as stack:
        target = "127.0.0.1", urlsplit(url).port
        for _ in range(THREAD_COUNT + 1):
            stack.enter_context(socket.create_connection(target))
        tls_context = ssl.create_default_context(cafile=cert)
        with closing(
            http.client.HTTPSConnection(*target, context=tls_context, timeout=5)
        ) as connection:
            connection.request("GET", "/api/overview", headers=PAGE_HEADERS)
            assert json.load(connection.getresponse())["examples"] == []


def test_gateway_streams_uploads_to_remote_feature_service(tmp_path, song_path):
    settings, audio = make_settings(tmp_path, workers=1), song_path.read_bytes()
    with run_services(["feature"], settings, Ports()) as feature:
        settings = replace(settings, feature_server=f"127.0.0.1:{feature.server.port}")
        with serve_test_page(settings, set(SERVICES) - {"feature"}) as url:
            assert json.loads(upload_audio(url, audio, len(audio))[1])["model"] == "pretrained"
            result = upload_audio(url, None, MAX_AUDIO_BYTES + 1)
            assert parse_error(result) == (400, "AUDIO_TOO_LARGE")


@pytest.mark.parametrize(
    ("method", "path", "label"),
    [
        ("GET", "/api/overview", "Page/overview"),
        ("GET", "/api/song", "Page/get_song"),
        ("GET", "/api/recommend", "Page/recommend"),
        ("POST", "/api/recommend", "Page/recommend_upload"),
        ("GET", "/api/groups", "Page/list_groups"),
        ("GET", "/api/memberships", "Page/find_groups"),
    ],
)
def test_routes_keep_their_released_metric_labels(empty_site_url, method, path, label):
    def get_call_count():
        return REGISTRY.get_sample_value("timbrel_call_seconds_count", {"method": label}) or 0

    initial_count = get_call_count()
    send_request(empty_site_url, path, method=method)
    assert get_call_count() == initial_count + 1
