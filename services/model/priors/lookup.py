"""Find the profile of any tag: from the data files if possible, and otherwise by its meaning."""

from collections.abc import Sequence
from functools import lru_cache

from timbrel.common.core.settings import Settings
from timbrel.model.priors.compounds import resolve_profile, split_alternatives
from timbrel.model.priors.neighbours import interpolate_profiles
from timbrel.model.priors.profile import Profile, compute_union_profile
from timbrel.vocabulary.spelling import compute_tag_key
from timbrel.vocabulary.vocabulary import Vocabulary


def find_tag_profiles(
    tags: Sequence[tuple[str, str]], settings: Settings, vocabulary: Vocabulary
) -> list[Profile | None]:
    """Return the profile of each (attribute, name), or None if it has no usable one."""
    aliases_by_key: dict[str, list[str]] = {}
    for alias, name in vocabulary.aliases.items():
        aliases_by_key.setdefault(compute_tag_key(name), []).append(alias)

    profiles = []
    for attribute, name in tags:
        aliases = aliases_by_key.get(compute_tag_key(name), [])
        profiles.append(find_listed_profile(attribute, name) or _resolve_union(aliases, attribute))
    unknown_indices = [index for index, profile in enumerate(profiles) if profile is None]
    interpolated = interpolate_profiles([tags[index] for index in unknown_indices], settings)
    for index, profile in zip(unknown_indices, interpolated, strict=True):
        profiles[index] = profile
    return profiles


@lru_cache(maxsize=8192)
def find_listed_profile(attribute: str, name: str) -> Profile | None:
    """Return the profile that the data files give a tag, without the text encoder."""
    return _resolve_union(split_alternatives(name), attribute)


def _resolve_union(names: Sequence[str], attribute: str) -> Profile | None:
    """Return the union of those of `names` that have a profile in the data files."""
    profiles = [profile for name in names if (profile := resolve_profile(name, attribute))]
    return compute_union_profile(profiles) if profiles else None
