"""The tags that can be suggested, and what is known of each without counting co-occurrences."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from timbrel.common.core.arrays import Array
from timbrel.common.core.settings import Settings
from timbrel.common.numerics.binary_matrix import BinaryMatrix
from timbrel.model.priors.lookup import find_listed_profile, find_tag_profiles
from timbrel.model.priors.profile import Profile
from timbrel.model.priors.relatedness import TagDirections
from timbrel.model.priors.tag_priors import UNUSABLE_PROBABILITY
from timbrel.model.tags import ModelTags
from timbrel.model.vocabulary_tags import assign_tag_attributes
from timbrel.recommend.candidates import Candidates
from timbrel.recommend.suggestions.prefixes import PrefixIndex
from timbrel.recommend.suggestions.song_tags import SongSpellings
from timbrel.vocabulary.coding import encode_tags
from timbrel.vocabulary.spelling import Spelling
from timbrel.vocabulary.terms import DEFAULT_ATTRIBUTES, read_data_rows
from timbrel.vocabulary.vocabulary import Vocabulary

# A tag without an attribute is never suggested, but is evidence if it is on this many songs.
MIN_EVIDENCE_SONGS = 3
# Only this many of the catalogue's commonest tags are given a profile, which takes time.
MAX_PROFILED_TAGS = 2000


@dataclass(frozen=True)
class TagPool:
    """Tags to score. Each array is (tags,)."""

    codes: Array  # In the catalogue's tag set, or its length for a tag that no song has.
    attributes: Array  # Indices in the vocabulary's attributes.
    rates: Array  # The prior share of songs that have the tag.
    directions: TagDirections


class ProfileFinder:
    """Uses the text encoder only for the vocabulary's tags, since it takes seconds to load."""

    def __init__(self, vocabulary: Vocabulary, settings: Settings) -> None:
        attributes = assign_tag_attributes(vocabulary)
        tags = [(attribute, name) for name, attribute in attributes.items() if attribute]
        profiles = find_tag_profiles(tags, settings, vocabulary) if tags else []
        self._by_name = {name: profile for (_, name), profile in zip(tags, profiles, strict=True)}

    def find_profile(self, attribute: str, name: str) -> Profile | None:
        return self._by_name.get(name) or find_listed_profile(attribute, name)


class TagTable:
    """Stays valid while the vocabulary and the spellings in use are the same."""

    def __init__(
        self, songs: SongSpellings, vocabulary: Vocabulary, profiles: ProfileFinder
    ) -> None:
        self.vocabulary, self.profiles = vocabulary, profiles
        ones = songs.matrix.tocoo()
        matrix = BinaryMatrix.convert_coordinates(ones.row, ones.col, ones.shape)
        self.tagset, song_tags = encode_tags(songs.spellings, matrix, vocabulary, songs.artists)
        tags = self.tagset.tags
        self._used_spellings = np.flatnonzero(np.bincount(songs.matrix.indices))
        self._tag_codes = np.array(
            [self.find_code(songs.spellings[index]) for index in self._used_spellings], int
        )
        self._is_evidence = np.array(
            [*(bool(tag.attribute) or tag.songs >= MIN_EVIDENCE_SONGS for tag in tags), False]
        )
        attributes = np.array([*(tag.attribute for tag in tags), None], object)
        self._attribute_masks = attributes[:, None] == np.array(vocabulary.attributes, object)
        self._model_tags, self._model_codes = ModelTags.select(self.tagset, np.ones(len(tags)))
        self._labelled_counts = {
            name: int(song_tags.find_rows(np.isin(range(len(tags)), self._model_codes[span])).sum())
            for name, span in self._model_tags.spans.items()
        }
        self._last_pool: tuple[Sequence[tuple[str, str]], TagPool] | None = None

    def find_code(self, spelling: Spelling) -> int:
        """Return the tag's code, or the number of tags if no song has it."""
        code = self.tagset.find_code(spelling)
        return len(self.tagset.tags) if code is None else code

    def has_spellings_of(self, songs: SongSpellings) -> bool:
        return np.array_equal(
            self._used_spellings, np.flatnonzero(np.bincount(songs.matrix.indices))
        )

    def encode_songs(self, songs: SongSpellings) -> tuple[sparse.csr_array, Array]:
        """Return the evidence, (songs, tags + 1), and the label masks, (songs, attributes).

        The last tag column is empty. As in training, a free tag labels every attribute.
        """
        mask = self._is_evidence[self._tag_codes]
        membership = sparse.csr_array(
            (np.ones(mask.sum(), bool), (self._used_spellings[mask], self._tag_codes[mask])),
            (len(songs.spellings), len(self._is_evidence)),
        )
        song_tags = sparse.csr_array(songs.matrix @ membership)
        is_free = np.array([spelling.attribute is None for spelling in songs.spellings], bool)
        label_masks = song_tags @ self._attribute_masks | (songs.matrix @ is_free)[:, None]
        return song_tags, label_masks

    @cached_property
    def suggestions(self) -> tuple[Candidates, TagPool]:
        """The same candidates as a model of this catalogue would recommend."""
        return self._build_candidates(())

    @cached_property
    def completions(self) -> tuple[Candidates, TagPool]:
        """The candidates for a prefix, which include the lexicon's terms."""
        terms = [(kind, row[0]) for kind in DEFAULT_ATTRIBUTES for row in read_data_rows(kind)]
        return self._build_candidates(terms)

    @cached_property
    def prefix_index(self) -> PrefixIndex:
        return PrefixIndex(self.completions[0], self.vocabulary)

    def get_pool(self, tags: Sequence[tuple[str, str]]) -> TagPool:
        """Return the pool of `tags`, each (attribute, name). That of the last list is cached."""
        last_pool = self._last_pool
        if last_pool is None or last_pool[0] is not tags:
            self._last_pool = last_pool = tags, self._build_pool([], tags)
        return last_pool[1]

    def _build_candidates(
        self, extra_tags: Iterable[tuple[str, str]]
    ) -> tuple[Candidates, TagPool]:
        candidates = Candidates(
            self.vocabulary,
            self._model_tags,
            self._labelled_counts,
            includes_priors=True,
            extra_tags=extra_tags,
        )
        return candidates, self._build_pool(self._model_codes, candidates.prior_tags)

    def _build_pool(self, codes: Sequence[int], other_tags: Sequence[tuple[str, str]]) -> TagPool:
        tags, find_profile = self.tagset.tags, self.profiles.find_profile
        profiled_codes = set(sorted(codes)[:MAX_PROFILED_TAGS])
        profiles = [
            find_profile(tags[code].attribute or "", tags[code].name)
            if code in profiled_codes
            else None
            for code in codes
        ]
        profiles += [find_profile(*tag) for tag in other_tags]
        attributes = [tags[code].attribute for code in codes] + [tag[0] for tag in other_tags]
        return TagPool(
            np.array([*codes, *(self.find_code(Spelling(name)) for _, name in other_tags)], int),
            np.array(list(map(self.vocabulary.attributes.index, attributes)), int),
            np.array([profile.rate if profile else UNUSABLE_PROBABILITY for profile in profiles]),
            TagDirections.convert_profiles(profiles),
        )
