"""The trained songs whose tags or names have changed, but not their features.

They keep their rows, and so their stored neighbours and their entries in the approximate indexes.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Self

from timbrel.index.spaces import IndexedSpace


@dataclass(frozen=True)
class RetaggedSongs:
    """By a space's name, `joined_rows` and `left_rows` have those whose membership has changed."""

    records: dict[int, bytes] = field(default_factory=dict)  # By row.
    joined_rows: dict[str, set[int]] = field(default_factory=dict)
    left_rows: dict[str, set[int]] = field(default_factory=dict)

    def copy(self) -> Self:
        return type(self)(
            self.records.copy(),
            {name: rows.copy() for name, rows in self.joined_rows.items()},
            {name: rows.copy() for name, rows in self.left_rows.items()},
        )

    def discard_row(self, row: int) -> None:
        if self.records.pop(row, None) is not None:
            for rows in (*self.joined_rows.values(), *self.left_rows.values()):
                rows.discard(row)

    def add_row(
        self,
        row: int,
        record: bytes,
        trained_tags: Collection[int],
        tags: Collection[int],
        spaces: Mapping[str, IndexedSpace],
    ) -> None:
        self.records[row] = record
        for name, indexed_space in spaces.items():
            is_member = indexed_space.space.is_member(tags)
            if is_member != indexed_space.space.is_member(trained_tags):
                (self.joined_rows if is_member else self.left_rows).setdefault(name, set()).add(row)
