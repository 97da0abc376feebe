"""Merge spellings into tags by their text, without co-occurrence."""

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass, field

from timbrel.vocabulary.lexicon import ParsedTag, parse_tag
from timbrel.vocabulary.spelling import Spelling, compute_tag_key
from timbrel.vocabulary.vocabulary import Vocabulary


@dataclass(eq=False, slots=True)
class MergedTag:
    """The spellings of one tag."""

    parsed: ParsedTag
    declared: str | None = None  # The attribute that the user assigned.
    spellings: list[Spelling] = field(default_factory=list)
    name_counts: dict[str, int] = field(default_factory=dict)  # candidate name -> song count

    @property
    def name(self) -> str:
        return min(self.name_counts, key=lambda text: (-self.name_counts[text], text))

    @property
    def attribute(self) -> str | None:
        return self.parsed.attribute if self.declared is None else self.declared


def merge_spellings(
    song_counts: Mapping[Spelling, int], vocabulary: Vocabulary, artists: Container[str]
) -> tuple[dict[tuple[str, str], MergedTag], dict[str, MergedTag]]:
    """Return the declared tags by `(attribute, key)`, and the tag for each free spelling's key."""
    declared_texts: dict[tuple[str, str], dict[Spelling, str]] = defaultdict(dict)
    free_texts: dict[str, dict[Spelling, str]] = defaultdict(dict)
    for spelling in song_counts:
        respelled = vocabulary.apply_rules(spelling)
        key = compute_tag_key(respelled.text)
        if respelled.attribute is None:
            free_texts[key][spelling] = respelled.text
        else:
            declared_texts[respelled.attribute, key][spelling] = respelled.text

    alias_targets = set(vocabulary.aliases.values())

    def add_spellings(tag: MergedTag, texts: dict[Spelling, str], *, may_set_name: bool) -> None:
        tag.spellings += texts
        if may_set_name:
            for spelling, text in texts.items():
                name = text if text in alias_targets else spelling.text
                tag.name_counts[name] = tag.name_counts.get(name, 0) + song_counts[spelling]

    declared: dict[tuple[str, str], MergedTag] = {}
    for (attribute, key), texts in sorted(declared_texts.items()):
        declared[attribute, key] = MergedTag(_parse_longest_spelling(texts, ()), attribute)
        add_spellings(declared[attribute, key], texts, may_set_name=True)

    free = _index_declared_tags(declared)
    for key, texts in sorted(free_texts.items()):
        if key not in free:
            parsed = _parse_longest_spelling(texts, artists)
            free[key] = free.setdefault(parsed.key, MergedTag(parsed))
        add_spellings(free[key], texts, may_set_name=free[key].declared is None)
    return declared, free


def _parse_longest_spelling(texts: dict[Spelling, str], artists: Container[str]) -> ParsedTag:
    """Parse the longest spelling, which has the most word boundaries: `dark folk`."""
    return parse_tag(max(texts.values(), key=lambda text: (len(text), text)), artists)


def _index_declared_tags(declared: dict[tuple[str, str], MergedTag]) -> dict[str, MergedTag]:
    """Map each key to the declared tag in the lexicon's attribute, else the most frequent."""
    ranked = sorted(
        declared.items(),
        key=lambda item: (
            item[1].declared == item[1].parsed.kind,
            sum(item[1].name_counts.values()),
        ),
    )
    return {tag.parsed.key: tag for _, tag in ranked} | {key: tag for (_, key), tag in ranked}
