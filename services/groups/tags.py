"""Map each spelling to the name of its tag in the groups."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from timbrel.vocabulary.lexicon import compute_artist_keys, is_junk
from timbrel.vocabulary.merging import MergedTag, merge_spellings
from timbrel.vocabulary.spelling import Spelling, compute_tag_key
from timbrel.vocabulary.vocabulary import Vocabulary


@dataclass(frozen=True)
class TagNames:
    """Both mappings omit junk and blocked tags."""

    by_spelling: dict[Spelling, str]
    by_key: dict[str, str]  # For queries, whose spelling may not occur in the triplets.


def resolve_tag_names(
    counts: Mapping[Spelling, int], vocabulary: Vocabulary, artists: Collection[str]
) -> TagNames:
    artist_keys = compute_artist_keys(artists)
    declared_tags, free_tags = merge_spellings(counts, vocabulary, artist_keys)
    # Groups ignore attributes, so the genre `Dark` and the mood `dark` share one name.
    by_key: dict[str, str] = {}
    names: dict[MergedTag, str] = {}
    for tag in dict.fromkeys([*declared_tags.values(), *free_tags.values()]):
        # A tag that the user declared is never junk. A blocked one is declared as "".
        if tag.declared or (tag.declared is None and not is_junk(tag.name, artist_keys)):
            names[tag] = by_key.setdefault(compute_tag_key(tag.name), tag.name)
    by_spelling = {spelling: name for tag, name in names.items() for spelling in tag.spellings}
    by_key = {key: names[tag] for key, tag in free_tags.items() if tag in names} | by_key
    for alias, target in vocabulary.aliases.items():
        if compute_tag_key(target) in by_key:
            by_key[compute_tag_key(alias)] = by_key[compute_tag_key(target)]
    return TagNames(by_spelling, by_key)
