"""A triplet table: a row for each tag that a user gave to a song."""

from collections.abc import Iterator
from pathlib import Path

from timbrel.tables.columns import TRIPLET_COLUMNS
from timbrel.tables.header import normalise_heading
from timbrel.tables.lists import split_values
from timbrel.tables.source import make_table_error
from timbrel.tables.table import read_table

type Triplet = tuple[str, str, str, str]  # user, song, tag, artist


def read_triplets(path: Path, sheet: str = "") -> Iterator[tuple[int, Triplet]]:
    """Yield `(line, triplet)` for each tag. A row without one yields a triplet with the tag ''."""
    table = read_table(path, columns=TRIPLET_COLUMNS, required=("song", "tag"), sheet=sheet)
    # Under the singular heading `tag`, a comma or a `|` is part of the tag.
    has_lists = "tag" not in map(normalise_heading, table.headings)
    row = None
    for row in table.rows:
        user, song, tags, artist = map(row.get_text, TRIPLET_COLUMNS)
        for tag in (row.get_values("tag") if has_lists else split_values(tags)) or [""]:
            yield row.line, (user, song, tag, artist)
    if row is None:
        raise make_table_error(path, "the table has no rows")
