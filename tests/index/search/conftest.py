import shutil

import pytest

from tests.support.catalogues import make_settings
from timbrel import Client


@pytest.fixture(scope="session")
def audio_home(tmp_path_factory, music):
    """Two songs of each style, with no labels and no model. Tests must not change it."""
    settings = make_settings(tmp_path_factory.mktemp("search"))
    with Client(settings=settings) as client:
        client.add(*sorted(music.parent.glob("*-[12].wav")))
    return settings.home


@pytest.fixture
def audio_client(tmp_path, audio_home):
    shutil.copytree(audio_home, tmp_path / "home")
    with Client(settings=make_settings(tmp_path)) as client:
        yield client
