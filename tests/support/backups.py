"""Helpers for the tests of backups and of a lost volume."""

import hashlib

from tests.support.catalogues import add_songs, make_toy_songs
from tests.support.commands import invoke_timbrel


def run_command(home, *arguments, blobs=""):
    """Run a command in this process, and return its standard error. A TimbrelError propagates."""
    result = invoke_timbrel(*arguments, home=home, blobs=blobs)
    assert result.exit_code == 0, result.output
    return result.stderr


def add_trained_songs(client, directory):
    add_songs(client, directory, make_toy_songs(20))
    client.train("paper")


def hash_files(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}
