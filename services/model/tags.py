"""The tags that a model can recommend, with a contiguous range of codes for each attribute."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Self

from timbrel.common.core.arrays import Array
from timbrel.model.manifest import Model, ModelWriter
from timbrel.vocabulary.spelling import Spelling
from timbrel.vocabulary.tagset import TagSet

TAGS_FILE = "tags.json"


@dataclass(frozen=True)
class ModelTags:
    tagset: TagSet

    @classmethod
    def select(cls, all_tags: TagSet, song_counts: Array) -> tuple[Self, list[int]]:
        """Return the tags with an attribute and a song with features, and their old codes.

        `song_counts` has each tag's count of songs with features.
        """
        old_codes = [
            code
            for attribute in all_tags.attributes
            for code, tag in enumerate(all_tags.tags)
            if tag.attribute == attribute and song_counts[code]
        ]
        new_codes = {old: new for new, old in enumerate(old_codes)}

        def renumber_codes(codes: Iterable[tuple[str, int]]) -> dict[str, int]:
            return {key: new_codes[code] for key, code in codes if code in new_codes}

        tagset = TagSet(
            all_tags.vocabulary,
            [all_tags.tags[code] for code in old_codes],
            {name: renumber_codes(codes.items()) for name, codes in all_tags.declared.items()},
            renumber_codes(all_tags.free.items()),
        )
        return cls(tagset), old_codes

    @classmethod
    def read_tags(cls, model: Model) -> Self:
        with model.fetch_file(TAGS_FILE) as path:
            return cls(TagSet.from_json(path.read_text("utf-8")))

    def write_tags(self, writer: ModelWriter) -> None:
        with writer.create_file(TAGS_FILE) as path:
            path.write_text(self.tagset.to_json(), "utf-8")

    def __len__(self) -> int:
        return len(self.tagset.tags)

    @cached_property
    def spans(self) -> dict[str, slice]:
        """The codes of each attribute that has tags, most frequent tag first."""
        attributes = [tag.attribute for tag in self.tagset.tags]
        names = [name for name in self.tagset.attributes if name in attributes]
        bounds = pairwise(accumulate(map(attributes.count, names), initial=0))
        return {name: slice(*span) for name, span in zip(names, bounds, strict=True)}

    @cached_property
    def spellings(self) -> list[Spelling]:
        return [
            Spelling(tag.name, tag.attribute if self.tagset.is_declared(code) else None)
            for code, tag in enumerate(self.tagset.tags)
        ]

    def find_codes(self, spellings: Iterable[Spelling]) -> list[int]:
        """Return the distinct codes of the `spellings` that the model has, in order."""
        codes = map(self.tagset.find_code, spellings)
        return list(dict.fromkeys(code for code in codes if code is not None))
