"""The user's rules for attributes and tags, which override the lexicon and the manifests."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import chain
from typing import Self

import msgspec

from timbrel.common.core.errors import Reason
from timbrel.vocabulary.json_codec import decode_json
from timbrel.vocabulary.lexicon import compute_canonical_key, parse_tag
from timbrel.vocabulary.spelling import Spelling, compute_tag_key
from timbrel.vocabulary.terms import DEFAULT_ATTRIBUTES

_BLOCKED = ""  # never the name of an attribute


class _VocabularyJson(msgspec.Struct, forbid_unknown_fields=True):
    """The stored and public JSON schema of a `Vocabulary`. Every key is optional."""

    attributes: tuple[str, ...] = msgspec.field(name="attributes", default=DEFAULT_ATTRIBUTES)
    concepts: dict[str, tuple[str, ...]] = msgspec.field(name="concepts", default_factory=dict)
    anchors: dict[str, tuple[str, ...]] = msgspec.field(name="anchors", default_factory=dict)
    aliases: dict[str, str] = msgspec.field(name="aliases", default_factory=dict)
    blocked: tuple[str, ...] = msgspec.field(name="blocked", default=())
    overrides: dict[str, str] = msgspec.field(name="overrides", default_factory=dict)
    tags: tuple[str, ...] = msgspec.field(name="tags", default=())
    is_closed: bool = msgspec.field(name="closed", default=False)


@dataclass(frozen=True)
class Vocabulary:
    """Tags keep the user's spelling, and match by key."""

    attributes: tuple[str, ...] = DEFAULT_ATTRIBUTES
    concepts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # attribute -> tags
    anchors: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # attribute -> tags
    aliases: Mapping[str, str] = field(default_factory=dict)  # alias -> tag
    blocked: tuple[str, ...] = ()
    overrides: Mapping[str, str] = field(default_factory=dict)  # tag -> attribute
    tags: tuple[str, ...] = ()  # those that no other field names
    is_closed: bool = False  # whether only the tags of `list_tags` are recommended

    def __post_init__(self) -> None:
        for role in ("concepts", "anchors"):
            tags_by_attribute = getattr(self, role)
            complete = {name: tuple(tags_by_attribute.get(name, ())) for name in self.attributes}
            object.__setattr__(self, role, complete)

    def apply_rules(self, spelling: Spelling) -> Spelling:
        """Apply the user's rules. A tag that they moved or blocked counts as declared there.

        A rule also applies to the lexicon's aliases of its tag, unless those are declared terms.
        """
        if not self._rules_by_key:
            return spelling
        rule = self._rules_by_key.get(compute_tag_key(spelling.text))
        if rule is None and spelling.attribute is None:
            rule = self._rules_by_canonical_key.get(compute_canonical_key(spelling.text))
        if rule is None:
            return spelling
        return Spelling(rule.text, spelling.attribute if rule.attribute is None else rule.attribute)

    def identify_tag(self, text: str) -> str:
        """Return a key that is equal for all spellings and aliases of one tag."""
        spelling = self.apply_rules(Spelling(text))
        # A rule with an attribute keeps a tag apart from its aliases in the lexicon.
        is_free = spelling.attribute is None
        return compute_canonical_key(spelling.text) if is_free else compute_tag_key(spelling.text)

    def find_attribute(self, text: str) -> str | None:
        """Return the attribute of a free or pretrained tag, from the rules and the lexicon."""
        spelling = self.apply_rules(Spelling(text))
        attribute = spelling.attribute
        if attribute is None:
            attribute = parse_tag(spelling.text).attribute
        return attribute if attribute in self.attributes else None

    def list_tags(self) -> list[str]:
        """Return the tags that the user named and did not block, in the user's spelling."""
        roles = chain(*self.concepts.values(), *self.anchors.values())
        names = chain(self.overrides, self.aliases.values(), self.tags, roles)
        spellings = (self.apply_rules(Spelling(name)) for name in names)
        return list(dict.fromkeys(tag.text for tag in spellings if tag.attribute != _BLOCKED))

    def to_json(self) -> str:
        fields = msgspec.to_builtins(_VocabularyJson(**asdict(self)))
        # Format 1 refuses these keys, so they are written only if they are set.
        return json.dumps(
            {key: value for key, value in fields.items() if value or key not in ("tags", "closed")}
        )

    @classmethod
    def from_json(cls, text: str, reason: Reason = Reason.CORRUPT_DATA) -> Self:
        """Parse the output of `to_json`, or '' as the default. Raise `reason` for other text."""
        fields = decode_json(text or "{}", _VocabularyJson, "The vocabulary", reason)
        return cls(**msgspec.structs.asdict(fields))

    @classmethod
    def parse_request_json(cls, text: str) -> Self:
        """Parse a caller's JSON. Raise BAD_REQUEST if it does not match the schema."""
        return cls.from_json(text, Reason.BAD_REQUEST)

    @cached_property
    def _rules(self) -> dict[str, Spelling]:
        """The replacement spelling for each tag and alias that a rule names."""
        rules = {tag: Spelling(tag) for tag in (*self.aliases.values(), *self.tags)}
        rules |= {tag: Spelling(tag, attribute) for tag, attribute in self.overrides.items()}
        rules |= {tag: Spelling(tag, _BLOCKED) for tag in self.blocked}
        by_key = {compute_tag_key(tag): rule for tag, rule in rules.items()}
        return rules | {alias: by_key[compute_tag_key(tag)] for alias, tag in self.aliases.items()}

    @cached_property
    def _rules_by_key(self) -> dict[str, Spelling]:
        return {compute_tag_key(text): rule for text, rule in self._rules.items()}

    @cached_property
    def _rules_by_canonical_key(self) -> dict[str, Spelling]:
        return {compute_canonical_key(text): rule for text, rule in self._rules.items()}
