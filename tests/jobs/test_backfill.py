"""`add` without an encoder, and after the encoder is installed."""

from dataclasses import replace
from unittest.mock import Mock

import pytest

from tests.support.audio import synthesise_music, write_audio
from tests.support.catalogues import get_counts, make_settings, write_manifest
from tests.support.encoders import remove_yamnet
from timbrel import Client
from timbrel.app.server import Ports, run_services
from timbrel.common.api.services import SERVICES
from timbrel.common.core.feature_ids import YAMNET_EMBEDDING
from timbrel.jobs import analysis

pytestmark = pytest.mark.usefixtures("yamnet_path")


@pytest.fixture
def settings(tmp_path):
    return make_settings(tmp_path, workers=1)


@pytest.fixture
def reduced_settings(tmp_path, settings):
    return remove_yamnet(settings, tmp_path)


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "music").mkdir()
    for seed in range(3):
        write_audio(tmp_path / f"music/{seed}.wav", synthesise_music(3, seed=seed))
    return tmp_path / "music"


def list_yamnet_flags(client):
    return [YAMNET_EMBEDDING in song.feature_ids for song in client.songs()]


def test_add_continues_without_an_encoder_and_completes_unchanged_files_later(
    tmp_path, directory, settings, reduced_settings, monkeypatch
):
    manifest = write_manifest(tmp_path, [{"path": "music/0.wav", "genre": "jazz"}])
    monkeypatch.setattr(analysis, "run_on_audio", spy := Mock(wraps=analysis.run_on_audio))

    def assert_rescan_reads_no_audio(client):
        spy.reset_mock()
        assert get_counts(client.add(directory)) == (0, 0, 3, 0)
        assert get_counts(client.add(manifest)) == (0, 0, 1, 0)
        assert not spy.called

    with Client(settings=reduced_settings) as client:
        report = client.add(directory)
        (warning,) = report.warnings
        assert "timbrel encoders install yamnet" in warning
        assert (get_counts(report), list_yamnet_flags(client)) == ((3, 0, 0, 0), [False] * 3)
        assert client.add(manifest).warnings == client.add().warnings == [warning]
        assert_rescan_reads_no_audio(client)
    with Client(settings=settings) as client:
        report = client.add(directory)
        assert (get_counts(report), report.warnings) == ((0, 3, 0, 0), [])
        assert list_yamnet_flags(client) == [True] * 3
        assert_rescan_reads_no_audio(client)
    with Client(settings=reduced_settings) as client:
        assert_rescan_reads_no_audio(client)
        assert not client.add().warnings
        assert list_yamnet_flags(client) == [True] * 3


def test_add_backfills_other_songs_and_reports_changed_or_missing_audio(
    tmp_path, directory, settings, reduced_settings
):
    with Client(settings=reduced_settings) as client:
        client.add(directory)
    (directory / "1.wav").rename(tmp_path / "1.wav")
    write_audio(directory / "2.wav", synthesise_music(3, seed=9))
    with Client(settings=settings) as client:
        report = client.add()
        assert (report.backfilled, list_yamnet_flags(client)) == (1, [True, False, False])
        (warning,) = report.warnings
        assert "2 of the stored songs" in warning
        assert "1.wav" in warning

        (tmp_path / "1.wav").rename(directory / "1.wav")
        assert not client.add(directory / "2.wav").warnings
        assert list_yamnet_flags(client) == [True] * 3


def test_add_backfills_uploads_whose_files_are_gone(directory, settings, reduced_settings):
    for server_settings, sources, expected in (
        (reduced_settings, [directory], False),
        (settings, [], True),
    ):
        with (
            run_services(SERVICES, server_settings, Ports()) as running,
            Client(settings=replace(settings, server=f"127.0.0.1:{running.server.port}")) as client,
        ):
            assert bool(client.add(*sources).warnings) != expected
            assert list_yamnet_flags(client) == [expected] * 3
        for path in directory.iterdir():
            path.unlink()
