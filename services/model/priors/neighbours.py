"""Give an unknown word the profiles of the known terms that are nearest to it in meaning."""

import logging
from collections.abc import Sequence
from functools import cache

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.settings import Settings
from timbrel.model.priors.compounds import NEGATIONS
from timbrel.model.priors.embeddings import MAX_TEXT_BYTES, embed_texts
from timbrel.model.priors.profile import Profile, merge_profiles
from timbrel.model.priors.profile_files import load_profile_library
from timbrel.vocabulary.lexicon import parse_tag
from timbrel.vocabulary.spelling import split_tag_words
from timbrel.vocabulary.terms import DEFAULT_ATTRIBUTES

logger = logging.getLogger(__name__)

_NEIGHBOUR_COUNT = 6
_TEMPERATURE = 0.08
# Subtracted from the cosine similarity of a term that is listed under another attribute.
_OTHER_ATTRIBUTE_PENALTY = 0.25
# A tag whose nearest term is less similar than this has no profile. Moods are looser synonyms.
_MIN_SIMILARITY = 0.45
_MIN_MOOD_SIMILARITY = 0.35
# A word that MiniLM splits into fragments also resembles terms that are merely spelled alike.
_MIN_FRAGMENTED_SIMILARITY = 0.6
# Keeps a guess from outranking the terms that it is made of.
_RATE_FACTOR = 0.7


def interpolate_profiles(
    tags: Sequence[tuple[str, str]], settings: Settings
) -> list[Profile | None]:
    """Return the profile of each (attribute, name), or None if no known term is near enough."""
    profiles: list[Profile | None] = [None] * len(tags)
    texts = {index: text for index, (_, name) in enumerate(tags) if (text := _prepare_text(name))}
    if not texts:
        return profiles
    library = load_profile_library()
    terms = [
        (kind, name) for kind in library.names if kind != "axis" for name in library.names[kind]
    ]
    try:
        vectors, is_fragmented = embed_texts(
            [*(name for _, name in terms), *texts.values()], settings
        )
    except TimbrelError as error:
        if error.reason != Reason.ENCODER_UNAVAILABLE:
            raise
        log_warning_once(error.message)
        return profiles

    # Centring removes what all the terms share, which is mostly the suffix "music".
    vectors -= vectors[: len(terms)].mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    term_kinds = np.array([kind for kind, _ in terms])
    for row, index in enumerate(texts, start=len(terms)):
        attribute = tags[index][0]
        similarities = vectors[: len(terms)] @ vectors[row]
        if attribute in DEFAULT_ATTRIBUTES:
            similarities -= _OTHER_ATTRIBUTE_PENALTY * (term_kinds != attribute)
        threshold = _MIN_MOOD_SIMILARITY if attribute == "mood" else _MIN_SIMILARITY
        if similarities.max() >= (_MIN_FRAGMENTED_SIMILARITY if is_fragmented[row] else threshold):
            profiles[index] = _merge_nearest_terms(terms, similarities)
    return profiles


def _prepare_text(name: str) -> str:
    """Return the text to embed, or "" if `name` is junk, a place, a negation or not words."""
    words = split_tag_words(name)
    text = " ".join(words)
    is_meaningful = (
        text.replace(" ", "").isalpha()
        and len(text.encode()) <= MAX_TEXT_BYTES
        and NEGATIONS.isdisjoint(words)
        and parse_tag(name).kind not in ("junk", "filler", "place")
    )
    return text if is_meaningful else ""


def _merge_nearest_terms(terms: Sequence[tuple[str, str]], similarities: Array) -> Profile:
    nearest = np.argsort(-similarities, kind="stable")[:_NEIGHBOUR_COUNT]
    library = load_profile_library()
    profiles = [library.get_profile(terms[index][1], terms[index][0]) for index in nearest]
    shares = np.exp((similarities[nearest] - similarities.max()) / _TEMPERATURE)
    rate = np.exp(np.average(np.log([profile.rate for profile in profiles]), weights=shares))
    return merge_profiles(profiles, shares, _RATE_FACTOR * float(rate))


@cache
def log_warning_once(message: str) -> None:
    logger.warning("%s", message)
