"""Compose the profile of a tag from those of its words: `dark techno`, `no drums`, `pop/rock`."""

import re
from dataclasses import replace

import numpy as np

from timbrel.model.priors.profile import Profile, merge_profiles
from timbrel.model.priors.profile_files import load_profile_library
from timbrel.vocabulary.spelling import compute_tag_key, split_tag_words
from timbrel.vocabulary.terms import find_term

_MAX_TERM_WORDS = 4
_MAX_TAG_WORDS = 6
NEGATIONS = frozenset({"no", "non", "not", "without"})
_NEGATED_RATE = 0.2
_QUALIFIER_SHARE = 0.6  # relative to the head's
# The share of its head's songs that a compound has. A genre has many subgenres.
_COMPOUND_RATE_FACTOR = 0.4
_SUBGENRE_RATE_FACTOR = 0.1
_NOUN_KINDS = ("genre", "instrument", "vocal")
_CONJUNCTION = re.compile(r"[,;+]|\s(?:&|and|or)\s", re.IGNORECASE)


def split_alternatives(name: str) -> list[str]:
    """Split `pop/rock` and `jazz & blues`, but not a term such as `drum & bass`."""
    library = load_profile_library()
    alternatives: list[str] = []
    for part in name.split("/"):
        alternatives += [part] if library.find_profile(part, "") else _CONJUNCTION.split(part)
    return [text.strip() for text in alternatives if text.strip()]


def resolve_profile(name: str, attribute: str) -> Profile | None:
    """Return the profile of a term, or of a compound whose words the lexicon accounts for."""
    library = load_profile_library()
    if profile := library.find_profile(name, attribute):
        return profile
    words = split_tag_words(name)
    if len(words) == 1:
        # A text encoder would rate `joyless` as most similar to `joyful`.
        stem = library.find_profile(words[0].removeprefix("un").removesuffix("less"), "mood")
        return _invert_profile(stem) if stem and stem.kind == "mood" else None
    if not 1 < len(words) <= _MAX_TAG_WORDS:
        return None
    if words[0] in NEGATIONS:
        negated = resolve_profile(" ".join(words[1:]), attribute)
        return negated and _invert_profile(negated)

    profiles, other_kinds = _match_terms(words, attribute)
    heads = [profile for profile in profiles if profile.kind == attribute] or [
        profile for profile in profiles if profile.kind != "modifier"
    ]
    if not profiles or "junk" in other_kinds or not NEGATIONS.isdisjoint(words):
        return None
    if other_kinds <= {"filler"} and len(profiles) == 1:
        return profiles[0]
    if not heads:
        return None
    head = heads[-1]
    # An unknown word needs a head of the tag's attribute, or a following noun: `pirate metal`.
    has_unknown_word = not other_kinds.isdisjoint({"unknown", "topic"})
    if has_unknown_word and head.kind != attribute and not _has_final_noun(words, attribute):
        return None
    shares = np.array([1 if profile is head else _QUALIFIER_SHARE for profile in profiles])
    rate_factor = _SUBGENRE_RATE_FACTOR if head.kind == "genre" else _COMPOUND_RATE_FACTOR
    mixture = merge_profiles(profiles, shares, head.rate * rate_factor)
    return replace(mixture, speech_rate=head.speech_rate * _COMPOUND_RATE_FACTOR)


def _invert_profile(profile: Profile) -> Profile:
    """The opposite of a mood is another mood, but the absence of anything else is common."""
    rate = profile.rate if profile.kind == "mood" else _NEGATED_RATE
    return Profile(-profile.weights, profile.kind, rate)


def _match_terms(words: list[str], attribute: str) -> tuple[list[Profile], set[str]]:
    """Return the profiles of the longest terms, in order, and the kinds of the other words."""
    library = load_profile_library()
    profiles, other_kinds = [], set()
    end = len(words)
    while end:
        for start in range(max(0, end - _MAX_TERM_WORDS), end):
            if profile := library.find_profile(" ".join(words[start:end]), attribute):
                profiles.append(profile)
                break
        else:
            term = find_term(compute_tag_key(words[start]))
            other_kinds.add(term.kind if term else "unknown")
        end = start
    return profiles[::-1], other_kinds


def _has_final_noun(words: list[str], attribute: str) -> bool:
    library = load_profile_library()
    endings = (" ".join(words[start:]) for start in range(1, len(words)))
    profiles = (library.find_profile(ending, attribute) for ending in endings)
    return any(profile and profile.kind in _NOUN_KINDS for profile in profiles)
