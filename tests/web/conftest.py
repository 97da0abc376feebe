import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.catalogues import make_settings
from tests.support.web import MARKUP, SONGS_PER_STYLE, TOPICS, serve_test_page, write_triplets
from timbrel import Client
from timbrel.audio.synthetic import STYLES, write_catalogue, write_song

# The first upload loads the encoder.
expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def song_path(tmp_path_factory):
    """A metal song that is not in the catalogue."""
    return write_song(tmp_path_factory.mktemp("song") / "new song.wav", STYLES[2], seed=1000)


@pytest.fixture(scope="session")
def populated_settings(tmp_path_factory):
    """The settings of a home with songs, a model and groups, all with markup in their text."""
    directory = tmp_path_factory.mktemp("populated")
    manifest = write_catalogue(directory, SONGS_PER_STYLE)
    text = manifest.read_text().replace("aggressive", MARKUP)
    manifest.write_text(text.replace("metal study", "<b>metal</b> study"))
    settings = make_settings(directory, workers=1)
    with Client(settings=settings) as client:
        client.add(manifest)
        client.train()
        client.groups.build(write_triplets(directory / "triplets.csv"), rank=len(TOPICS))
    return settings


@pytest.fixture(scope="module")
def site_url(populated_settings):
    with serve_test_page(populated_settings) as url:
        yield url


@pytest.fixture(scope="module")
def empty_site_url(tmp_path_factory):
    with serve_test_page(make_settings(tmp_path_factory.mktemp("empty"), workers=1)) as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("google-chrome")
    if not executable:
        pytest.fail("The page's tests need chromium or google-chrome on PATH.", pytrace=False)
    offline_flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-quic",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=offline_flags)


@pytest.fixture
def page(browser):
    """A tab in which a script error, a dialog or a CSP violation fails the test."""
    errors = []
    with browser.new_context() as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: errors.append(error.message))
        tab.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        tab.on(
            "console",
            lambda message: "Security Policy" in message.text and errors.append(message.text),
        )
        yield tab
    assert not errors
