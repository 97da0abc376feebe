"""Read the user's vocabulary file: a table with a row for each tag or attribute to change."""

from dataclasses import replace
from pathlib import Path

from timbrel.common.core.attributes import normalise_attribute
from timbrel.common.core.errors import TimbrelError
from timbrel.common.core.limits import MAX_TAG_LENGTH
from timbrel.tables import Row, make_table_error, read_table
from timbrel.tables.columns import RESERVED_COLUMNS, VOCABULARY_COLUMNS
from timbrel.vocabulary.spelling import compute_tag_key
from timbrel.vocabulary.terms import DEFAULT_ATTRIBUTES
from timbrel.vocabulary.vocabulary import Vocabulary

_ROLES = ("concept", "anchor", "blocked")


def read_vocabulary(path: Path, *, sheet: str = "", is_closed: bool = False) -> Vocabulary:
    """Read the table that docs/vocabulary.md describes. Raise BAD_TABLE if it is invalid."""
    table = read_table(path, columns=VOCABULARY_COLUMNS, required=["tag"], sheet=sheet)
    if table.columns == ["tag"] and table.ignored:
        raise make_table_error(path, "no column named attribute, aliases or role")
    builder = _VocabularyBuilder(path)
    for row in table.rows:
        builder.add_row(row)
    vocabulary = replace(builder.build_vocabulary(), is_closed=is_closed)
    if is_closed and not vocabulary.list_tags():
        raise make_table_error(
            path, "a closed vocabulary needs at least one tag that is not blocked"
        )
    return vocabulary


class _VocabularyBuilder:
    """Accumulates and validates the rows of a vocabulary file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._attributes = {compute_tag_key(name): name for name in DEFAULT_ATTRIBUTES}
        self._blocked_attributes: set[str] = set()
        self._aliases: dict[str, str] = {}
        self._overrides: dict[str, str] = {}
        self._roles: dict[str, dict[str, int]] = {role: {} for role in _ROLES}  # tag -> line
        self._targets: dict[str, tuple[str, int]] = {}  # key -> (target tag, line)

    def add_row(self, row: Row) -> None:
        tag, aliases = row.get_text("tag"), row.get_values("aliases")
        attribute = self._parse_attribute(row)
        roles = " ".join(row.get_values("role")).replace(",", " ").casefold().split()
        if unknown_roles := [role for role in roles if role not in _ROLES]:
            raise self._make_error(
                row.line, f"the role {unknown_roles[0]!r} is none of {', '.join(_ROLES)}"
            )
        if attribute:
            attribute = self._attributes.setdefault(compute_tag_key(attribute), attribute)
        if not tag:
            if aliases or set(roles) - {"blocked"} or (roles and not attribute):
                raise self._make_error(row.line, "the tag is missing")
            if roles:
                self._blocked_attributes.add(attribute)
            return

        tag = self._register_name(tag, tag, row.line)
        for alias in aliases:
            self._aliases[alias] = self._register_name(alias, tag, row.line)
        if attribute and self._overrides.setdefault(tag, attribute) != attribute:
            raise self._make_error(row.line, f"{tag!r} is already under {self._overrides[tag]!r}")
        for role in roles:
            self._roles[role].setdefault(tag, row.line)

    def build_vocabulary(self) -> Vocabulary:
        attributes = tuple(
            name for name in self._attributes.values() if name not in self._blocked_attributes
        )
        if not attributes:
            raise make_table_error(self._path, "every attribute is blocked; keep at least one")
        named_tags = {*self._aliases.values(), *self._overrides}.union(*self._roles.values())
        tags = dict.fromkeys(tag for tag, _ in self._targets.values() if tag not in named_tags)
        rules = Vocabulary(
            attributes,
            aliases=self._aliases,
            blocked=tuple(self._roles["blocked"]),
            overrides=self._overrides,
            tags=tuple(tags),
        )
        return replace(
            rules,
            concepts=self._group_role_tags("concept", rules),
            anchors=self._group_role_tags("anchor", rules),
        )

    def _parse_attribute(self, row: Row) -> str:
        name = normalise_attribute(row.get_text("attribute"))
        if name in RESERVED_COLUMNS:
            raise self._make_error(
                row.line, f"{name!r} is a manifest's column; choose another name"
            )
        if len(name) > MAX_TAG_LENGTH or not name.isprintable() or set(name) & set(",;"):
            raise self._make_error(row.line, "an attribute is one short name, with no `,` or `;`")
        return name

    def _register_name(self, text: str, tag: str, line: int) -> str:
        """Register `text` as a name of `tag`, and return the first spelling of `tag`."""
        if len(text) > MAX_TAG_LENGTH or ";" in text:
            raise self._make_error(
                line, f"give one tag a row, of at most {MAX_TAG_LENGTH} characters"
            )
        target, first_line = self._targets.setdefault(compute_tag_key(text), (tag, line))
        if compute_tag_key(target) != compute_tag_key(tag):
            raise self._make_error(
                line, f"{text!r} already stands for {target!r}, on line {first_line}"
            )
        return target

    def _group_role_tags(self, role: str, rules: Vocabulary) -> dict[str, tuple[str, ...]]:
        tags_by_attribute: dict[str, list[str]] = {}
        for tag, line in self._roles[role].items():
            attribute = rules.find_attribute(tag)
            if attribute is None:
                raise self._make_error(line, f"the {role} {tag!r} is blocked or has no attribute")
            tags_by_attribute.setdefault(attribute, []).append(tag)
        return {attribute: tuple(tags) for attribute, tags in tags_by_attribute.items()}

    def _make_error(self, line: int, cause: str) -> TimbrelError:
        return make_table_error(self._path, cause, line)
