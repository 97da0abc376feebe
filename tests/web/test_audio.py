"""The player's audio, over HTTP."""

import io
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from threading import Event, Semaphore

import av
import pytest
import requests

from tests.support.audio import synthesise_music, write_audio
from tests.support.catalogues import add_songs, make_settings
from tests.support.web import ADMIN_TOKEN, READ_TOKEN
from timbrel import Client
from timbrel.app.server import Ports, run_services
from timbrel.common.api.services import SERVICES
from timbrel.web import audio, audio_files

NAMES = ["a.mp3", "b.wma", "c.aiff", "d.wv"]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("player")
    (directory / "music").mkdir()
    for seed, name in enumerate(NAMES):
        write_audio(directory / "music" / name, synthesise_music(4, seed=seed), bit_rate=48_000)
    with Client(settings=make_settings(directory)) as client:
        assert client.add(directory / "music").added == len(NAMES)
        add_songs(client, directory, [{"id": "silent", "genre": "jazz"}])
    return directory / "music"


class Site:
    def __init__(self, port, library):
        self._origin, self._library = f"http://127.0.0.1:{port}", library

    def get(self, path, **headers):
        with requests.Session() as session:
            session.trust_env = False
            return session.get(self._origin + path, headers=headers, timeout=60)

    def call(self, path, token=ADMIN_TOKEN):
        return self.get(path, **{"X-Timbrel-Page": "1", "Authorization": f"Bearer {token}"}).json()

    def get_audio_urls(self, name, token=ADMIN_TOKEN):
        song_id = self._library / name if "." in name else name
        return self.call(f"/api/audio-address?id={song_id}", token)


@contextmanager
def serve_site(library, **changes):
    settings = make_settings(library.parent, admin_token=ADMIN_TOKEN, read_token=READ_TOKEN)
    with run_services(SERVICES, replace(settings, **changes), Ports(page=0)) as server:
        yield Site(server.page_port, library)


@pytest.fixture
def site(library):
    with serve_site(library) as site:
        yield site


def get_reason(answer):
    return answer["error"]["reason"]


def test_stream_audio_serves_ranges_of_the_original(site, library):
    url, content = site.get_audio_urls("a.mp3")["url"], (library / "a.mp3").read_bytes()
    response = site.get(url)
    assert (response.content, response.headers["Content-Type"]) == (content, "audio/mpeg")
    response = site.get(url, Range="bytes=100-199")
    assert (response.status_code, response.content) == (206, content[100:200])
    assert site.get(url, Range=f"bytes={len(content)}-").status_code == 416


def test_stream_audio_transcodes_every_format_with_a_bounded_cache(site, monkeypatch):
    monkeypatch.setattr(audio_files, "MAX_CACHE_BYTES", 1)
    for name in [*NAMES, NAMES[0]]:
        response = site.get(site.get_audio_urls(name)["transcoded_url"])
        with av.open(io.BytesIO(response.content)) as container:
            assert container.format.name == "flac"
            assert container.duration / av.time_base == pytest.approx(4, abs=0.3)


def test_stream_audio_bounds_concurrent_transcoding(site, monkeypatch):
    started, resume = Semaphore(0), Event()

    def block_transcoding(pool, function, source, target):
        started.release()
        assert resume.wait(60)
        target.write_bytes(b"flac")

    monkeypatch.setattr(audio_files, "run_in_subprocess", block_transcoding)
    monkeypatch.setattr(audio_files, "SLOT_TIMEOUT_SECONDS", 0)
    urls = [site.get_audio_urls(name)["transcoded_url"] for name in NAMES[1:]]
    with ThreadPoolExecutor() as executor:
        futures = [executor.submit(site.get, url) for url in (urls[0], urls[0], urls[1])]
        assert started.acquire(timeout=60)
        assert started.acquire(timeout=60)
        refusal = site.get(urls[2])
        resume.set()
    assert (refusal.status_code, get_reason(refusal.json())) == (429, "OVERLOADED")
    assert [future.result().content for future in futures] == [b"flac"] * 3
    assert not started.acquire(blocking=False)


def test_validate_address_refuses_altered_and_expired_addresses(site, monkeypatch):
    url = site.get_audio_urls("a.mp3")["url"]
    monkeypatch.setattr(audio, "ADDRESS_LIFETIME_SECONDS", -1)
    for address in (
        url.replace("a.mp3", "b.wma"),
        url.replace("expires=", "expires=9"),
        url.partition("&signature")[0],
        url + "é",
        site.get_audio_urls("a.mp3")["url"],
    ):
        assert site.get(address).status_code == 403


@pytest.mark.parametrize("listen_access", ["admin", "read"])
def test_sign_addresses_needs_the_admin_token_unless_allowed(library, listen_access):
    with serve_site(library, listen_access=listen_access) as site:
        is_allowed = listen_access == "read"
        assert site.call("/api/access", READ_TOKEN) == {
            "can_write": False,
            "can_listen": is_allowed,
        }
        answer = site.get_audio_urls("a.mp3", READ_TOKEN)
        assert site.get(answer["url"]).ok if is_allowed else get_reason(answer) == "ADMIN_ONLY"
        assert get_reason(site.get_audio_urls("a.mp3", "")) == "UNAUTHENTICATED"


def test_sign_addresses_reads_only_audio_roots_away_from_loopback(library, monkeypatch):
    monkeypatch.setattr(audio, "is_loopback", lambda host: False)
    with serve_site(library) as site:
        assert get_reason(site.get_audio_urls("a.mp3")) == "ADDRESS_NOT_ALLOWED"
    with serve_site(library, audio_roots=str(library)) as site:
        assert site.get(site.get_audio_urls("a.mp3")["url"]).ok


def test_sign_addresses_serves_only_the_audio_of_a_song(site, library, tmp_path):
    assert get_reason(site.get_audio_urls("../songs.csv")) == "SONG_NOT_FOUND"
    assert get_reason(site.get_audio_urls("silent")) == "AUDIO_UNREADABLE"
    path, url = library / "c.aiff", site.get_audio_urls("c.aiff")["url"]
    original = shutil.move(path, tmp_path)
    try:
        shutil.copyfile(library / "a.mp3", path)
        assert "other audio" in site.get(url).text
        path.write_text("not audio")
        assert get_reason(site.get(url).json()) == "NOT_AUDIO"
    finally:
        shutil.copyfile(original, path)
    assert site.get(url).ok
