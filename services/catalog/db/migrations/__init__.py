"""The numbered migrations. Migration N converts a database from format N - 1 to format N.

A migration is a file in this directory and a line in `MIGRATIONS`: either an SQL script, or a
module's function that takes the connection. It must not begin or end a transaction, and must not
call the table modules, which assume the latest schema. A released migration never changes.
"""

from collections.abc import Callable
from functools import partial
from importlib.resources import files
from sqlite3 import Connection


def _run_script(file_name: str, db: Connection) -> None:
    db.executescript(files(__name__).joinpath(file_name).read_text("utf-8"))


def _add_song_identity(db: Connection) -> None:
    db.create_function("decode_path", 1, lambda path: path.decode(errors="backslashreplace"))
    _run_script("0002_identity.sql", db)


MIGRATIONS: tuple[Callable[[Connection], None], ...] = (
    partial(_run_script, "0001_initial.sql"),
    _add_song_identity,
    partial(_run_script, "0003_review.sql"),
    partial(_run_script, "0004_descriptor_decisions.sql"),
    partial(_run_script, "0005_job_fingerprints.sql"),
)
