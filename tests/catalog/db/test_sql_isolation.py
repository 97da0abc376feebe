"""All SQL is in `catalog/db/`."""

import ast
import re
from pathlib import Path

import pytest

import timbrel

PACKAGE_DIRECTORY = Path(timbrel.__file__).resolve().parent
DB_DIRECTORY = PACKAGE_DIRECTORY / "catalog" / "db"
SQL_PATTERN = re.compile(
    r"\b(SELECT|INSERT|UPDATE|PRAGMA|WHERE|(DELETE FROM|REPLACE INTO)"
    r"|(CREATE|ALTER|DROP) (TABLE|INDEX|VIEW))\s"
)
SQL_NAMES = {"sqlite3", "execute", "executemany", "executescript", "query_scalar"}


def find_sql_lines(source):
    """Return the numbers of the lines that contain SQL text or a means of running it."""
    line_numbers = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Constant(value=str(text)) if SQL_PATTERN.search(text):
                line_numbers.add(node.lineno)
            case ast.Attribute(attr=name) | ast.alias(name=name) | ast.ImportFrom(module=name):
                if name in SQL_NAMES:
                    line_numbers.add(node.lineno)
    return sorted(line_numbers)


@pytest.mark.parametrize(
    "source",
    [
        "db.execute(query)",
        "query = f'SELECT {columns} FROM songs'",
        "import sqlite3",
        "from sqlite3 import connect",
        "from timbrel.catalog.db.database import query_scalar",
    ],
)
def test_find_sql_lines_detects_each_form(source):
    assert find_sql_lines(source) == [1]


def test_db_package_contains_all_sql():
    paths = [
        path
        for path in PACKAGE_DIRECTORY.rglob("*")
        if path.suffix == ".sql" or (path.suffix == ".py" and find_sql_lines(path.read_bytes()))
    ]
    assert DB_DIRECTORY / "songs.py" in paths
    assert [path for path in paths if not path.is_relative_to(DB_DIRECTORY)] == []
