import os
import shutil
from contextlib import closing

import pytest
from hypothesis import settings

from tests.support.catalogues import SHARED_DATA, make_settings
from tests.support.encoders import YAMNET_FILE, configure_weights, guard_yamnet_address
from tests.support.worker_reuse import reuse_workers
from timbrel import Client, TimbrelError
from timbrel.audio.synthetic import write_catalogue
from timbrel.common.core.settings import Settings
from timbrel.common.mapreduce.pool import PoolRunner
from timbrel.model.encoders import fetch_encoder_files

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")
# pytest's `filterwarnings` does not reach the commands, servers and workers that tests start.
os.environ["PYTHONWARNINGS"] = "error"
# Each worker of a command imports librosa and loads the encoders. In-process Clients use all cores.
os.environ["TIMBREL_WORKERS"] = "1"
# Before any test module reads the environment.
configure_weights()

# One worker runs each of these whole, to share its broker or browser.
SHARED_SERVER_DIRECTORIES = ("tests/common/mapreduce/kafka/", "tests/web/")
# The longest groups start first, so that none runs alone at the end.
LONGEST_PATHS = (*SHARED_SERVER_DIRECTORIES, "tests/system/", "tests/common/", "tests/cli/")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        directories = filter(item.nodeid.startswith, SHARED_SERVER_DIRECTORIES)
        item.add_marker(pytest.mark.xdist_group(next(directories, item.nodeid.partition("::")[0])))
    items.sort(key=lambda item: [not item.nodeid.startswith(path) for path in LONGEST_PATHS])


@pytest.fixture(scope="session", autouse=True)
def guarded_downloads():
    with pytest.MonkeyPatch.context() as monkeypatch:
        guard_yamnet_address(monkeypatch)
        yield


@pytest.fixture(scope="session", autouse=True)
def reused_workers():
    with reuse_workers():
        yield


@pytest.fixture(scope="session")
def yamnet_path():
    """The intact weights. A test that needs YAMNet requests this, and is skipped without it."""
    try:
        return fetch_encoder_files("yamnet", Settings.read_environment())[YAMNET_FILE.name]
    except TimbrelError as error:
        if os.environ.get("CI") and SHARED_DATA.parent.exists():
            pytest.fail(error.message)
        pytest.skip(error.message)


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        if os.environ.get("CI") and SHARED_DATA.parent.exists():
            pytest.fail("../shared exists, but has no data directory")
        pytest.skip("the real music in ../shared/data is absent")
    return SHARED_DATA


@pytest.fixture(scope="session")
def runner():
    with closing(PoolRunner(2)) as pool:
        yield pool


@pytest.fixture
def client(tmp_path):
    """An empty catalogue, in this process."""
    with Client(settings=make_settings(tmp_path)) as local:
        yield local


@pytest.fixture
def trained(trained_home, tmp_path):
    """A copy of the catalogue in `trained_home`, a fixture that the test's module defines."""
    shutil.copytree(trained_home, tmp_path / "home")
    with Client(settings=make_settings(tmp_path)) as local:
        yield local


@pytest.fixture(scope="session")
def music(tmp_path_factory):
    """The manifest of a directory of synthetic songs, which tests must not change."""
    return write_catalogue(tmp_path_factory.mktemp("music"), songs_per_style=5)
