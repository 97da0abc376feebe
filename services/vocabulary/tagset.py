"""A catalogue's tags, and the lookup from a spelling to its code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import msgspec

from timbrel.common.core.errors import Reason
from timbrel.vocabulary.json_codec import decode_json, encode_json
from timbrel.vocabulary.lexicon import compute_canonical_key
from timbrel.vocabulary.spelling import Spelling, compute_tag_key
from timbrel.vocabulary.vocabulary import Vocabulary


@dataclass(frozen=True, slots=True)
class Tag:
    name: str
    attribute: str | None
    songs: int


class _TagSetJson(msgspec.Struct):
    """The schema of `tags.json`. The three lists are indexed by tag code."""

    vocabulary_json: str = msgspec.field(name="vocabulary")
    names: list[str] = msgspec.field(name="names")
    attributes: list[str | None] = msgspec.field(name="attributes")
    song_counts: list[int] = msgspec.field(name="songs")
    declared_codes: Mapping[str, Mapping[str, int]] = msgspec.field(name="declared")
    free_codes: Mapping[str, int] = msgspec.field(name="free")

    def __post_init__(self) -> None:
        if not len(self.names) == len(self.attributes) == len(self.song_counts):
            raise ValueError("`names`, `attributes` and `songs` differ in length")


@dataclass(frozen=True)
class TagSet:
    """Built by `encode_tags`. A tag's code is its index in `tags`, most frequent first."""

    vocabulary: Vocabulary
    tags: Sequence[Tag]
    declared: Mapping[str, Mapping[str, int]]  # attribute -> key -> code
    free: Mapping[str, int]  # key or canonical key -> code

    @property
    def attributes(self) -> tuple[str, ...]:
        return self.vocabulary.attributes

    def find_code(self, spelling: Spelling) -> int | None:
        """Return the code that `encode_tags` would assign to `spelling`, or None for a new tag."""
        spelling = self.vocabulary.apply_rules(spelling)
        key = compute_tag_key(spelling.text)
        if spelling.attribute is not None and key in self.declared.get(spelling.attribute, ()):
            return self.declared[spelling.attribute][key]
        code = self.free.get(key)
        if code is None:
            code = self.free.get(compute_canonical_key(spelling.text))
        # A new declared term merges with free tags, but never with another declared term.
        if spelling.attribute is not None and code in self._declared_codes:
            return None
        return code

    def is_declared(self, code: int) -> bool:
        """Return whether a manifest or the vocabulary assigned this tag's attribute."""
        return code in self._declared_codes

    def to_json(self) -> str:
        stored = _TagSetJson(
            vocabulary_json=self.vocabulary.to_json(),
            names=[tag.name for tag in self.tags],
            attributes=[tag.attribute for tag in self.tags],
            song_counts=[tag.songs for tag in self.tags],
            declared_codes=self.declared,
            free_codes=self.free,
        )
        return encode_json(stored, sort_keys=True)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Parse the output of `to_json`. Raise CORRUPT_DATA if it does not match the schema."""
        stored = decode_json(text, _TagSetJson, "The stored tag set", Reason.CORRUPT_DATA)
        tags = tuple(map(Tag, stored.names, stored.attributes, stored.song_counts, strict=False))
        vocabulary = Vocabulary.from_json(stored.vocabulary_json)
        return cls(vocabulary, tags, stored.declared_codes, stored.free_codes)

    @cached_property
    def _declared_codes(self) -> frozenset[int]:
        return frozenset(code for codes in self.declared.values() for code in codes.values())
