"""The encoders' weights for tests, and a local server for download tests."""

import os
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Thread

from werkzeug.serving import WSGIRequestHandler, make_server

from tests.support.catalogues import SHARED_DATA
from timbrel import TimbrelError
from timbrel.common.core.settings import Settings
from timbrel.model.encoders import download
from timbrel.model.encoders.files import install_encoder
from timbrel.model.encoders.registry import YAMNET

(YAMNET_FILE,) = YAMNET.files
SHARED_WEIGHTS = SHARED_DATA.parent / "weights"


def configure_weights():
    """Take YAMNet from ../shared/weights, install the other encoders, and then stay offline."""
    if SHARED_WEIGHTS.is_dir():
        os.environ.setdefault("TIMBREL_WEIGHTS", str(SHARED_WEIGHTS))
    settings = Settings.read_environment()
    for name in () if settings.offline else ("musicnn", "minilm"):
        with suppress(TimbrelError):  # The tests that need the encoder report the error.
            install_encoder(name, settings)
    os.environ["TIMBREL_OFFLINE"] = "1"


def guard_yamnet_address(monkeypatch):
    """Fail the download for a Settings object that is not read from the environment."""
    download_file = download.download_file

    def download_unless_yamnet(encoder, *arguments, mirror_url, **options):
        if encoder.name == YAMNET.name and not mirror_url:
            raise download.DownloadError("tests do not download YAMNet")
        download_file(encoder, *arguments, mirror_url=mirror_url, **options)

    monkeypatch.setattr(download, "download_file", download_unless_yamnet)


def remove_yamnet(settings, directory):
    """Return offline settings whose cache, below `directory`, has all but YAMNet's weights."""
    cache_directory = directory / "cache-without-yamnet"
    cache_directory.mkdir()
    for entry in os.scandir(settings.cache):
        if entry.name != YAMNET.name:
            (cache_directory / entry.name).symlink_to(entry.path)
    return replace(settings, cache=str(cache_directory), weights="", offline=True)


class _SilentHandler(WSGIRequestHandler):
    def log(self, *arguments):
        pass


@contextmanager
def serve_weights(build_response):
    """Yield a loopback URL and the requested paths. `build_response` takes a path."""
    paths = []

    def handle_request(environ, start_response):
        paths.append(environ["PATH_INFO"])
        return build_response(environ["PATH_INFO"])(environ, start_response)

    server = make_server(
        "127.0.0.1", 0, handle_request, threaded=True, request_handler=_SilentHandler
    )
    thread = Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.port}", paths
    finally:
        server.shutdown()
        thread.join()
