"""Decide which values each tag block of a file loses and gains, in any format."""

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from timbrel.audio.field_names import PROVENANCE_FIELD
from timbrel.audio.provenance import Provenance, compute_value_key, format_provenance
from timbrel.audio.tag_fields import parse_values, read_provenance, select_richest
from timbrel.audio.tags import TagSet
from timbrel.audio.writing.block import VALUE_SEPARATOR, Block, Item
from timbrel.audio.writing.tag_file import TagFile
from timbrel.tables.lists import is_placeholder, split_tag_field, split_values
from timbrel.vocabulary.splitting import split_tags

# `add` reads these fields as one attribute. Values are only ever removed from the second.
FIELD_GROUPS = {"genre": ("genre", "style")}

_ZERO = re.compile(r"\s*0+([.,]0*)?\s*")


class FieldTags(NamedTuple):
    """What the catalogue has for one attribute of a song."""

    labels: Sequence[str] = ()
    rejected: Collection[str] = ()
    suggestions: Sequence[str] | None = None  # None keeps those that the file has.


class DescriptorValue(NamedTuple):
    text: str
    is_estimate: bool


@dataclass
class FieldChange:
    """The change to one field of a file."""

    added: list[str] = field(default_factory=list)  # Values that a person gave.
    suggested: list[str] = field(default_factory=list)  # New suggestions, or an estimate.
    confirmed: list[str] = field(default_factory=list)  # Suggestions that became labels.
    removed: list[str] = field(default_factory=list)
    is_joined: bool = False  # Whether several values that the file had became one.


class TagEditor:
    """Edits `tag_file` in memory. `identify_tag` gives a key that a tag's aliases share."""

    def __init__(
        self,
        tag_file: TagFile,
        catalogue_id: str,
        identify_tag: Callable[[str], str],
        *,
        join: bool,
    ) -> None:
        self._blocks, self._targets = tag_file.blocks, tag_file.targets
        self._identify, self._join = identify_tag, join
        self._old = read_provenance(map(_convert_to_tag_set, self._blocks))
        self._present_fields = {item.field for block in self._blocks for item in block.items}
        if self._old.catalogue_id != catalogue_id:
            self._old.copied = {}
        self.provenance = Provenance(
            dict(self._old.suggested), dict(self._old.copied), catalogue_id
        )
        self.changes: dict[str, FieldChange] = {}

    def update_tags(self, field: str, tags: FieldTags) -> None:
        group, change = FIELD_GROUPS.get(field, (field,)), FieldChange()
        if self._present_fields.isdisjoint(group) and not (tags.labels or tags.suggestions):
            return
        present = self._index_values(self._list_values(self._blocks, group))
        labels = self._index_values(self._select_writable(field, tags.labels))
        old_marks = self._old.suggested.get(field, [])
        old_suggested = self._index_values(old_marks)
        old_copied = self._index_values(self._old.copied.get(field, ()))
        own = present.keys() - old_suggested.keys() - old_copied.keys()
        rejected = set(map(self._identify, tags.rejected))
        if tags.suggestions is None:
            candidates = {key: text for key, text in old_suggested.items() if key in present}
        else:
            candidates = self._index_values(self._select_writable(field, tags.suggestions))
        # With `Soul` marked as a suggestion, `R&B/Soul` would look like two joined values.
        texts = [*labels.values(), *(present[key] for key in own)]
        suffixes = {self._identify(text.rpartition("/")[2]) for text in texts if "/" in text}
        excluded = labels.keys() | own | rejected | suffixes
        suggested = {
            key: old_suggested.get(key) or present.get(key, text)
            for key, text in candidates.items()
            if key not in excluded
        }
        withdrawn = (old_suggested.keys() | old_copied.keys()) - labels.keys() - suggested.keys()
        self._remove_values(group, withdrawn | rejected, change)

        # Styles, and the values of another block while the main one has none, are not repeated.
        visible = self._list_values(self._targets[:1], [field]) or self._select_own_values(field)
        styles = self._index_values(self._list_values(self._blocks, group[1:]))
        visible_keys = self._index_values(visible).keys() | styles.keys()
        change.added = [text for key, text in labels.items() if key not in visible_keys]
        change.suggested = [
            text
            for key, text in suggested.items()
            if key not in visible_keys or key not in old_suggested
        ]
        change.confirmed = [text for key, text in old_suggested.items() if key in labels]
        if change.added or change.suggested:
            # The values of the richest block come along, since the main one now outranks it.
            values = self._index_values(self._select_own_values(field)) | labels | suggested
            additions = {key: text for key, text in values.items() if key not in styles}
            for block in self._targets:
                self._add_values(block, field, additions, suggested.keys(), change)
        elif self._join and len(texts := self._list_target_texts(self._targets[0], field)) > 1:
            self._set_values(self._targets[0], field, texts)
            change.is_joined = True
        copied = [text for key, text in labels.items() if key not in own]
        # A new alias may have made one tag of two suggestions, and both must stay marked.
        marks = [text for text in old_marks if self._identify(text) in suggested]
        marks += [text for key, text in suggested.items() if key not in old_suggested]
        self._record_change(field, change, marks, copied)

    def update_descriptor(self, field: str, value: DescriptorValue) -> None:
        """Write the tempo or the key, unless the file has one that Timbrel did not write."""

        def compute_keys(texts: Iterable[str]) -> set[Hashable]:
            return {compute_value_key(field, text) for text in texts}

        texts = [text for block in self._blocks for text in block.list_texts(field)]
        texts = [text for text in texts if not is_placeholder(text) and not _ZERO.fullmatch(text)]
        estimates = self._old.suggested.get(field, [])
        if compute_keys(texts) - compute_keys(estimates + self._old.copied.get(field, [])):
            return
        change = FieldChange()
        if compute_keys(texts) != compute_keys([value.text]):
            change.removed = list(dict.fromkeys(texts))
            for block in self._blocks:
                for item in [item for item in block.items if item.field == field]:
                    block.replace_item(item, [])
            for block in self._targets:
                self._set_values(block, field, [value.text])
            (change.suggested if value.is_estimate else change.added).append(value.text)
        elif value.is_estimate != bool(estimates):
            (change.suggested if value.is_estimate else change.confirmed).append(value.text)
        marks = ([value.text], []) if value.is_estimate else ([], [value.text])
        self._record_change(field, change, *marks)

    def store_provenance(self) -> None:
        """Call this last, and only if there are `changes`."""
        for block in self._blocks:
            for item in [item for item in block.items if item.field == PROVENANCE_FIELD]:
                block.replace_item(item, [])
        if not self.provenance.copied:
            self.provenance.catalogue_id = ""
        if self.provenance != Provenance():
            for block in self._targets:
                self._set_values(block, PROVENANCE_FIELD, [format_provenance(self.provenance)])

    def _record_change(
        self, field: str, change: FieldChange, suggested: list[str], copied: list[str]
    ) -> None:
        if change != FieldChange():
            self.changes[field] = change
        for values_by_field, values in (
            (self.provenance.suggested, suggested),
            (self.provenance.copied, copied),
        ):
            values_by_field.pop(field, None)
            if values:
                values_by_field[field] = values

    def _index_values(self, values: Iterable[str]) -> dict[str, str]:
        """Return the first spelling of each tag, by its key."""
        spellings: dict[str, str] = {}
        for value in values:
            spellings.setdefault(self._identify(value), value)
        return spellings

    def _select_writable(self, field: str, tags: Iterable[str]) -> list[str]:
        """Return the values that `add` would read back. ID3 reads the genre `17` as `Rock`."""
        values = [value for tag in tags for value in parse_text(field, tag, False)]
        is_id3 = self._targets[0].is_id3
        return [value for value in values if parse_text(field, value, is_id3) == (value,)]

    def _list_values(self, blocks: Iterable[Block], fields: Sequence[str]) -> list[str]:
        return [
            value
            for block in blocks
            for field in fields
            for text in self._old.split_joined_suggestions(field, block.list_texts(field))
            for value in parse_text(field, text, block.is_id3)
        ]

    def _select_own_values(self, field: str) -> list[str]:
        """Return the values that `add` would read now."""
        return select_richest(list(map(_convert_to_tag_set, self._blocks)), field, self._old)

    def _remove_values(self, fields: Sequence[str], keys: set[str], change: FieldChange) -> None:
        for block in self._blocks if keys else ():
            for item in list(block.items):
                if item.field is None or item.field not in fields:
                    continue
                kept, removed = self._filter_texts(block, item.field, item.texts, keys)
                if removed:
                    block.replace_item(item, self._join_values(kept))
                    change.removed = list(self._index_values(change.removed + removed).values())

    def _filter_texts(
        self, block: Block, field: str, texts: Sequence[str], keys: set[str]
    ) -> tuple[list[str], list[str]]:
        """Return the texts to keep, and the values removed. A list is split only if needed."""
        kept, removed = [], []
        for text in self._split_texts(field, texts):
            if self._identify(text) in keys and not (block.is_id3 and text.isdecimal()):
                removed.append(text)
            elif keys.isdisjoint(map(self._identify, parse_text(field, text, block.is_id3))):
                kept.append(text)
            else:
                for part in split_tag_field(text, lambda name: split_tags(name) == [name]):
                    values = parse_text(field, part, block.is_id3)
                    matches = [value for value in values if self._identify(value) in keys]
                    removed += matches
                    kept += (
                        [value for value in values if value not in matches] if matches else [part]
                    )
        return kept, removed

    def _split_texts(self, field: str, texts: Iterable[str]) -> list[str]:
        values = [value for text in texts for value in split_values(text)]
        return self._old.split_joined_suggestions(field, values)

    def _add_values(
        self,
        block: Block,
        field: str,
        additions: Mapping[str, str],
        suggested_keys: Collection[str],
        change: FieldChange,
    ) -> None:
        """Suggestions come last, for players that show one value. Placeholders are removed."""
        texts, present_keys = list[str](), set[str]()
        for text in self._list_target_texts(block, field, split=True):
            values = parse_text(field, text, block.is_id3)
            present_keys.update(map(self._identify, values))
            if is_placeholder(text):
                change.removed = list(dict.fromkeys([*change.removed, text]))
            else:
                # An ID3 genre number is valid only alone, or at the start of the field.
                is_numbered = block.is_id3 and (text[0] == "(" or text.isdecimal())
                texts += values if is_numbered and values else [text]
        texts += [text for key, text in additions.items() if key not in present_keys]
        texts.sort(key=lambda text: self._identify(text) in suggested_keys)
        self._set_values(block, field, texts)

    def _list_target_texts(self, block: Block, field: str, *, split: bool = False) -> list[str]:
        texts = [text for item in _list_target_items(block, field) for text in item.texts]
        return self._split_texts(field, texts) if split else texts

    def _set_values(self, block: Block, field: str, texts: list[str]) -> None:
        if name := block.get_name(field):
            first, *duplicates = _list_target_items(block, field) or [Item(b"", name, field)]
            for item in duplicates:
                block.replace_item(item, [])
            block.replace_item(first, self._join_values(texts))

    def _join_values(self, texts: list[str]) -> list[str]:
        return [VALUE_SEPARATOR.join(texts)] if self._join and texts else texts


@lru_cache(maxsize=1024)  # Most files have the same few tags.
def parse_text(field: str, text: str, is_id3: bool) -> tuple[str, ...]:
    return tuple(parse_values(field, [text], is_id3=is_id3))


def _list_target_items(block: Block, field: str) -> list[Item]:
    """Return the items that have the name under which `field` is written."""
    name = (block.get_name(field) or "").lower()
    return [item for item in block.items if item.field == field and item.name.lower() == name]


def _convert_to_tag_set(block: Block) -> TagSet:
    fields: dict[str, list[str]] = {}
    for item in block.items:
        if item.field:
            fields.setdefault(item.field, []).extend(item.texts)
    return TagSet(block.priority, fields, block.is_id3)
