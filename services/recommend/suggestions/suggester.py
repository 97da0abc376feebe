"""Score tags from a song's known tags: by the catalogue, or the priors where it has few songs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.limits import MAX_TAG_LENGTH
from timbrel.common.core.settings import Settings
from timbrel.common.numerics.logistic import compute_sigmoid
from timbrel.model.priors.relatedness import TagDirections
from timbrel.recommend.candidates import Candidates
from timbrel.recommend.options import Options, parse_options
from timbrel.recommend.ranking_features import compute_logit
from timbrel.recommend.selection import select_top_tags
from timbrel.recommend.suggestions.relevance import RelevanceModel
from timbrel.recommend.suggestions.song_tags import SongSpellings, SongTagReader
from timbrel.recommend.suggestions.tag_table import ProfileFinder, TagPool, TagTable
from timbrel.v1.recommend_pb2 import RecommendRequest
from timbrel.v1.song_pb2 import Tagging
from timbrel.v1.suggest_pb2 import SuggestTagsRequest, SuggestTagsResponse
from timbrel.v1.tag_pb2 import Attribute
from timbrel.vocabulary.lexicon import parse_tag
from timbrel.vocabulary.spelling import Spelling
from timbrel.vocabulary.vocabulary import Vocabulary

# Pseudo-counts in songs: of a tag's prior rate in its frequency, and of that in its posterior.
RATE_SONGS = 10
FREQUENCY_SONGS = 5
# The change in a tag's log odds for a known tag that has the same profile, and is on no song.
RELATEDNESS_SLOPE = 4.0
# For a known tag on this many songs that are labelled in the tag's attribute, the slope is halved.
HALF_SLOPE_SONGS = 5
# Of the known tags, only this many of the rarest are compared by profile.
MAX_PROFILED_KNOWN_TAGS = 32


class Suggester:
    """Serves one state of the catalogue."""

    def __init__(self, table: TagTable, songs: SongSpellings) -> None:
        self.table, self._songs = table, songs
        self._model = RelevanceModel(*table.encode_songs(songs), songs.compute_priorities())

    def suggest_tags(self, request: SuggestTagsRequest) -> SuggestTagsResponse:
        if len(request.prefix) > MAX_TAG_LENGTH:
            message = f"prefix may have {MAX_TAG_LENGTH} characters; got {len(request.prefix):,}."
            raise TimbrelError(Reason.BAD_REQUEST, message)
        vocabulary, prefix = self.table.vocabulary, request.prefix.strip()
        common_fields = RecommendRequest(
            known_tags=request.known_tags, top_n=request.top_n, attributes=request.attributes
        )
        options = parse_options(common_fields, vocabulary.attributes, vocabulary)
        candidates, pool = self.table.completions if prefix else self.table.suggestions
        scores = compute_sigmoid(self._compute_logits(pool, options.known_tags))
        if prefix:
            indices = self.table.prefix_index.find_indices(prefix)
            scores *= np.isin(np.arange(len(scores)), indices)
        return SuggestTagsResponse(
            attributes=_build_attributes(candidates, scores, options),
            unknown_tags=self._list_unknown_tags(request.known_tags),
        )

    def suggest_song_tags(
        self, song_id: str, rejections: Sequence[Tagging], options: Options
    ) -> list[Attribute] | None:
        """Return the tags to add to a song, or None if it has audio, or no tag that is evidence."""
        row = self._songs.rows_by_id.get(song_id)
        if row is None or self._songs.has_audio[row]:
            return None
        own_tags = self._songs.get_spellings(row)
        if not self._model.tag_counts[list(map(self.table.find_code, own_tags))].any():
            return None
        options = replace(options, known_tags=[*own_tags, *options.known_tags])
        candidates, pool = self.table.suggestions
        scores = compute_sigmoid(self._compute_logits(pool, options.known_tags, row))
        scores[candidates.find_rejected_indices(rejections)] = 0
        return _build_attributes(candidates, scores, options)

    def compute_log_odds_ratios(
        self, tags: Sequence[tuple[str, str]], known_tags: Sequence[Spelling]
    ) -> Array:
        """Return how much `known_tags` change the log odds of each (attribute, name) of `tags`."""
        pool = self.table.get_pool(tags)
        ratios: Array = self._compute_logits(pool, known_tags) - self._compute_logits(pool, ())
        return ratios

    def _list_unknown_tags(self, texts: Iterable[str]) -> list[str]:
        """Return the `texts` that neither the catalogue, the vocabulary nor the lexicon has."""
        return [text for text in dict.fromkeys(texts) if text.strip() and not self._is_known(text)]

    def _is_known(self, text: str) -> bool:
        if self.table.tagset.find_code(Spelling(text)) is not None:
            return True
        if self.table.vocabulary.identify_tag(text) in self._vocabulary_identities:
            return True
        # A compound such as `pirate metal` has an attribute, although one of its words is unknown.
        parsed = parse_tag(text)
        return bool(parsed.attribute) and all(part.kind != "unknown" for part in parsed.parts)

    @cached_property
    def _vocabulary_identities(self) -> frozenset[str]:
        vocabulary = self.table.vocabulary
        return frozenset(map(vocabulary.identify_tag, vocabulary.list_tags()))

    def _compute_logits(
        self, pool: TagPool, known_tags: Sequence[Spelling], own_row: int = -1
    ) -> Array:
        """Return the log odds of each tag of `pool`. The song `own_row` is left out."""
        model, find_code = self._model, self.table.find_code
        counts = model.tag_counts.copy()
        if own_row >= 0:
            counts[list(set(map(find_code, self._songs.get_spellings(own_row))))] -= 1
        counts = counts.clip(0)
        labelled_counts = model.labelled_counts[pool.attributes]
        probabilities = (counts[pool.codes] + RATE_SONGS * pool.rates) / (
            labelled_counts + RATE_SONGS
        )
        # The share of the relevant songs that are labelled in each tag's attribute.
        coverages = np.ones(len(pool.codes))
        codes = {tag: find_code(tag) for tag in known_tags}
        if supported_codes := [code for code in set(codes.values()) if counts[code]]:
            posterior, coverages = model.estimate_probabilities(supported_codes, own_row)
            coverages, support = coverages[pool.attributes], counts[supported_codes].sum()
            probabilities = FREQUENCY_SONGS * probabilities + support * posterior[pool.codes]
            probabilities /= FREQUENCY_SONGS + support * coverages
        logits = compute_logit(probabilities.clip(1e-12, 1 - 1e-6))
        if codes:
            song_counts = {tag: counts[code] for tag, code in codes.items()}
            logits += self._compute_prior_offsets(pool, song_counts, coverages)
        return logits

    def _compute_prior_offsets(
        self, pool: TagPool, song_counts: Mapping[Spelling, int], coverages: Array
    ) -> Array:
        """`song_counts` has the number of songs with each known tag."""
        identify_tag = self.table.vocabulary.identify_tag
        distinct_tags = {identify_tag(tag.text): tag for tag in song_counts}
        tags = sorted(distinct_tags.values(), key=lambda tag: (song_counts[tag], tag.text))
        profiles = {
            tag: profile
            for tag in tags
            if (profile := self.table.profiles.find_profile(tag.attribute or "", tag.text))
        }
        tags = list(profiles)[:MAX_PROFILED_KNOWN_TAGS]
        directions = TagDirections.convert_profiles([profiles[tag] for tag in tags])
        example_counts = np.outer(coverages, [song_counts[tag] for tag in tags])
        weights = HALF_SLOPE_SONGS / (HALF_SLOPE_SONGS + example_counts)
        relatedness = (pool.directions.compute_relatedness(directions) * weights).sum(axis=1)
        offsets: Array = RELATEDNESS_SLOPE * (relatedness / max(len(tags), 1) ** 0.5).clip(-1, 1)
        return offsets


def create_empty_suggester(vocabulary: Vocabulary, settings: Settings) -> Suggester:
    """Return the suggester of a catalogue without songs, which uses only the priors."""
    songs = SongTagReader().build_snapshot()
    return Suggester(TagTable(songs, vocabulary, ProfileFinder(vocabulary, settings)), songs)


def _build_attributes(candidates: Candidates, scores: Array, options: Options) -> list[Attribute]:
    scores = scores.astype(np.float32)
    # Even an unfiltered answer omits the known tags, whose scores would be circular.
    known_tags = [Tagging(text=tag.text, attribute=tag.attribute) for tag in options.known_tags]
    scores[candidates.find_rejected_indices(known_tags)] = 0
    top_tags = select_top_tags(candidates, scores, options)
    attributes = [Attribute(name=name) for name in options.attributes]
    for attribute in attributes:
        for index in top_tags.get(attribute.name, ()):
            name, source = candidates.describe_tag(index)
            attribute.tags.add(name=name, score=scores[index], source=source)
    return attributes
