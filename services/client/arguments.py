"""Validate the arguments of `Client` methods."""

from collections.abc import Mapping

_COLLECTION_NAMES = frozenset(
    {"attributes", "excluded_tags", "ids", "keys", "known_tags", "songs", "tags"}
)


def validate_collections(arguments: Mapping[str, object]) -> None:
    """Reject a string for a collection, which protobuf would read as a list of its characters."""
    for name in _COLLECTION_NAMES.intersection(arguments):
        if isinstance(arguments[name], str) and arguments[name]:
            raise TypeError(f"`{name}` must be a collection, not the string {arguments[name]!r}.")
