"""The record, in a file's TIMBREL field, of the values that `timbrel write` added to the file."""

import json
from collections.abc import Hashable, Iterable
from contextlib import suppress

import msgspec

from timbrel.common.core.musical_keys import parse_key
from timbrel.tables.descriptors import parse_bpm
from timbrel.vocabulary.spelling import compute_tag_key


class Provenance(msgspec.Struct, omit_defaults=True):
    """Values by field name. The JSON names are a stored format."""

    # Suggestions and estimates. They are omitted whenever the file's tags are read.
    suggested: dict[str, list[str]] = msgspec.field(name="suggested", default_factory=dict)
    # Values that a person gave in the catalogue `catalogue_id`, which alone may withdraw them.
    copied: dict[str, list[str]] = msgspec.field(name="copied", default_factory=dict)
    catalogue_id: str = msgspec.field(name="catalogue", default="")

    def remove_suggestions(self, field: str, values: list[str]) -> list[str]:
        """Return `values` without those that were suggested, in any spelling or notation."""
        if not (suggestions := self.suggested.get(field)):
            return values
        keys = {compute_value_key(field, value) for value in suggestions}
        return [
            value
            for value in self.split_joined_suggestions(field, values)
            if compute_value_key(field, value) not in keys
        ]

    def split_joined_suggestions(self, field: str, values: list[str]) -> list[str]:
        """Separate the suggestions from a value such as `Jazz/bebop/swing`.

        Taggers that save ID3v2.3 join a field's values with `/`, which is not a separator here.
        """
        result: list[str] = []
        pending = [value for value in self.suggested.get(field, ()) if value not in values]
        for value in values:
            suffixes: list[str] = []
            for suggestion in reversed(pending):
                if value.endswith(f"/{suggestion}"):
                    value = value.removesuffix(f"/{suggestion}")
                    suffixes.insert(0, suggestion)
            result += value, *suffixes
        return result


def compute_value_key(field: str, value: str) -> Hashable:
    """Return a key that is equal for all spellings of a tag, a tempo or a key."""
    if field == "bpm":
        return parse_bpm(value)
    key_index = parse_key(value) if field == "key" else None
    return compute_tag_key(value) if key_index is None else key_index


def parse_provenance(texts: Iterable[str]) -> Provenance:
    """Return the first valid record in `texts`, with the suggestions of all the valid ones."""
    records = []
    for text in texts:
        with suppress(ValueError, RecursionError):
            records.append(msgspec.json.decode(text.strip("\0\ufeff"), type=Provenance))
    first, *others = records or [Provenance()]
    for record in others:
        for field, values in record.suggested.items():
            first.suggested[field] = list(dict.fromkeys(first.suggested.get(field, []) + values))
    return first


def format_provenance(provenance: Provenance) -> str:
    """Return ASCII, which no change of a tag's encoding alters."""
    return json.dumps(msgspec.to_builtins(provenance), sort_keys=True, separators=(",", ":"))
