"""Recommend tags for songs, from the model's scores and the priors of the other candidates."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from timbrel.common.core.arrays import Array, decode_vector
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.feature_ids import TIMBRE
from timbrel.common.core.settings import Settings
from timbrel.common.core.validation import validate_vector
from timbrel.model.pretrained import PRETRAINED_SIZES, concatenate_pretrained_outputs
from timbrel.model.rejections import RejectionIndex
from timbrel.model.search import NO_MODEL_VERSION, make_song_not_found_error
from timbrel.model.song_log import SIMILARITY_FEATURE_ID
from timbrel.recommend.candidates import Candidates
from timbrel.recommend.export import TagRows, convert_top_tags
from timbrel.recommend.neighbours import Neighbours
from timbrel.recommend.options import Options, parse_options
from timbrel.recommend.prior_scoring import PriorScorer
from timbrel.recommend.response import build_responses
from timbrel.recommend.scoring import ScoredSongs, Scorer
from timbrel.recommend.selection import TopTags, select_top_tags_batch
from timbrel.recommend.suggestions.source import SuggesterSource
from timbrel.recommend.untrained import UntrainedScorer
from timbrel.v1.feature_pb2 import SegmentVectors
from timbrel.v1.groups_pb2 import FindGroupsRequest, FindGroupsResponse
from timbrel.v1.recommend_pb2 import RecommendRequest, RecommendResponse
from timbrel.v1.song_pb2 import Features, Tagging
from timbrel.vocabulary.vocabulary import Vocabulary

if TYPE_CHECKING:
    from timbrel.recommend.suggestions.suggester import Suggester

# The audio already holds some of what the known tags imply, so their evidence is discounted.
KNOWN_TAG_WEIGHT = 0.5

type FindGroups = Callable[[FindGroupsRequest], FindGroupsResponse]


class Recommender:
    """Serves one model, or none before the first training. A request uses one recommender."""

    def __init__(
        self,
        scorer: Scorer | UntrainedScorer,
        vocabulary: Vocabulary,
        settings: Settings,
        find_groups: FindGroups,
        suggesters: SuggesterSource | None = None,
    ) -> None:
        self._settings, self._suggesters = settings, suggesters
        self.scorer, self.vocabulary, self._find_groups = scorer, vocabulary, find_groups
        self.rejections = RejectionIndex()
        if isinstance(scorer, Scorer):
            manifest, model_attributes = scorer.manifest, list(scorer.tags.spans)
            self.version, self._stored_sizes = manifest.version, dict(manifest.pretrained_columns)
            includes_priors = scorer.ranker.allows_pretrained_tags and bool(self._stored_sizes)
            self.candidates = Candidates(
                vocabulary, scorer.tags, manifest.labelled_counts, includes_priors=includes_priors
            )
        else:
            self.version, self._stored_sizes = NO_MODEL_VERSION, PRETRAINED_SIZES
            model_attributes = []
            self.candidates = Candidates(vocabulary, None, {}, includes_priors=True)
        self._attributes = list(dict.fromkeys([*vocabulary.attributes, *model_attributes]))
        self._prior_scorer = None
        if prior_tags := self.candidates.prior_tags:
            self._prior_scorer = PriorScorer(prior_tags, self._stored_sizes, settings, vocabulary)

    def parse_options(self, request: RecommendRequest) -> Options:
        options = parse_options(request, self._attributes, self.vocabulary)
        if not (
            options.known_tags and self._prior_scorer and self._prior_scorer.is_needed(options)
        ):
            return options
        ratios = self._select_suggester().compute_log_odds_ratios(
            self.candidates.prior_tags, options.known_tags
        )
        return replace(options, prior_offsets=KNOWN_TAG_WEIGHT * ratios)

    def _select_suggester(self) -> Suggester:
        """A model already has the catalogue's tags, so its other candidates use only the priors."""
        if self._suggesters and self.version == NO_MODEL_VERSION:
            try:
                return self._suggesters.get_suggester()
            except TimbrelError as error:
                logging.getLogger(__name__).warning("Cannot read the songs' tags: %s", error)
        return self._prior_suggester

    @cached_property
    def _prior_suggester(self) -> Suggester:
        from timbrel.recommend.suggestions.suggester import create_empty_suggester

        return create_empty_suggester(self.vocabulary, self._settings)

    def list_feature_ids(self, options: Options) -> tuple[list[str], list[str]]:
        """Return the required and the optional features to extract from audio."""
        prior_ids = []
        if self._prior_scorer and self._prior_scorer.is_needed(options):
            prior_ids = self._prior_scorer.feature_ids
        if isinstance(self.scorer, Scorer):
            trained_ids = [name for name in prior_ids if name in self._stored_sizes]
            if self.scorer.ranker.uses_priors:
                trained_ids = list(self._stored_sizes)
            required_ids = [*self.scorer.manifest.feature_ids, *trained_ids]
        elif options.similar_search_count:
            required_ids = [SIMILARITY_FEATURE_ID]
        else:
            # Without any feature, the audio would not be decoded and validated.
            required_ids = [] if prior_ids else [TIMBRE]
        optional_ids = [name for name in prior_ids if name not in required_ids]
        return list(dict.fromkeys(required_ids)), optional_ids

    def recommend_by_ids(
        self, song_ids: Sequence[str], options: Options
    ) -> list[RecommendResponse | TimbrelError]:
        """Return a response for each id, or an error for a song that cannot be scored."""
        songs = self.scorer.score_ids(song_ids, options)
        indices = songs.list_found_indices()
        rejections = (self.rejections.get_by_id(song_ids[index]) for index in indices)
        results: dict[int, RecommendResponse | TimbrelError] = {}
        results.update(zip(indices, self._build_responses(songs, rejections, options), strict=True))
        for index in songs.missing_indices:
            results[index] = make_song_not_found_error(song_ids[index])
        for index in self._list_indices_without_audio(songs, options):
            results[index] = _make_no_model_error(f"The song {song_ids[index]!r} has no audio")
        return [results[index] for index in range(len(song_ids))]

    def export_by_ids(self, song_ids: Sequence[str], options: Options) -> tuple[TagRows, list[int]]:
        """Return the tags of `recommend_by_ids`, and the indices for which that gives an error."""
        songs = self.scorer.score_ids(song_ids, options)
        indices = songs.list_found_indices()
        rejections = (self.rejections.get_by_id(song_ids[index]) for index in indices)
        rows = convert_top_tags(self._select_tags(songs, rejections, options), indices)
        return rows, [*songs.missing_indices, *self._list_indices_without_audio(songs, options)]

    def select_top_tags(
        self, song_ids: Sequence[str], options: Options
    ) -> tuple[TopTags, list[int]]:
        """Return the top tags as if none were rejected, and the index in `song_ids` of each row."""
        songs = self.scorer.score_ids(song_ids, options)
        return self._select_tags(songs, (), options), songs.list_found_indices()

    def _list_indices_without_audio(self, songs: ScoredSongs, options: Options) -> list[int]:
        """Return the requested songs that have nothing to answer from before the first training."""
        if self.version != NO_MODEL_VERSION or options.similar_search_count:
            return []
        return list(compress(songs.list_found_indices(), ~songs.pretrained_outputs.any(axis=1)))

    def recommend_by_vectors(
        self, vectors: Sequence[Features], options: Options
    ) -> list[RecommendResponse | TimbrelError]:
        """Validate callers' vectors, and return a response or an error for each."""
        results: dict[int, RecommendResponse | TimbrelError] = {}
        rows = {}
        for index, features in enumerate(vectors):
            try:
                vector = self._validate_features(features, options)
                if isinstance(self.scorer, Scorer):
                    rows[index] = vector
                    continue
                songs = self.scorer.score_vector(features.feature_id, vector, options)
                feature_ids = features.feature_id.split("+")
                rejections = self.rejections.find_by_features(feature_ids, vector)
                (results[index],) = self._build_responses(songs, [rejections], options)
            except TimbrelError as error:
                results[index] = error
        if rows:
            responses = self.recommend_by_features(np.array(list(rows.values())), options)
            results.update(zip(rows, responses, strict=True))
        return [results[index] for index in range(len(vectors))]

    def _validate_features(self, features: Features, options: Options) -> Array:
        if not isinstance(self.scorer, Scorer):
            if not options.similar_search_count:
                raise _make_no_model_error("A vector has no pretrained tags")
            return validate_vector(features, None)
        manifest = self.scorer.manifest
        if features.feature_id != manifest.feature_id:
            message = f"The model takes {manifest.feature_id!r}, not {features.feature_id!r}."
            raise TimbrelError(Reason.WRONG_FEATURE_ID, message)
        return validate_vector(features, manifest.dimensions)

    def recommend_by_features(self, features: Array, options: Options) -> list[RecommendResponse]:
        """Return a response for each row of `features`, which are the model's."""
        if not isinstance(self.scorer, Scorer):
            raise _make_no_model_error("A vector has no pretrained tags")
        if not len(features):
            return []
        feature_ids = self.scorer.manifest.feature_ids
        rejections = map(partial(self.rejections.find_by_features, feature_ids), features)
        songs = self.scorer.score_features(features, options)
        return self._build_responses(songs, rejections, options)

    def recommend_segment(
        self, segment: SegmentVectors, file_vectors: Mapping[str, bytes], options: Options
    ) -> RecommendResponse:
        """Return the response for a segment or a whole file. `file_vectors` identify the song."""
        vectors = segment.vectors
        if isinstance(self.scorer, Scorer):
            blocks = (vectors[name] for name in self.scorer.manifest.feature_ids)
            features = decode_vector(b"".join(blocks))[None]
            outputs = concatenate_pretrained_outputs(vectors, self._stored_sizes)[None]
            songs = self.scorer.score_features(features, options, outputs)
        else:
            vector = decode_vector(vectors.get(SIMILARITY_FEATURE_ID, b""))
            songs = self.scorer.score_vector(SIMILARITY_FEATURE_ID, vector, options)
        if self._prior_scorer:
            sizes = self._prior_scorer.pretrained_sizes
            songs.pretrained_outputs = concatenate_pretrained_outputs(vectors, sizes)[None]
        rejections = self.rejections.find_by_vectors(
            {name: decode_vector(vector) for name, vector in file_vectors.items()}
        )
        return self._build_responses(songs, [rejections], options)[0]

    def _select_tags(
        self, songs: ScoredSongs, rejections: Iterable[Sequence[Tagging]], options: Options
    ) -> TopTags:
        candidates = self.candidates
        scores = np.empty((len(songs.scores), len(candidates.spellings)), np.float32)
        if len(scores):
            scores[:, : candidates.model_tag_count] = songs.scores
        if len(scores) and self._prior_scorer:
            prior_scores = self._prior_scorer.score_tags(songs.pretrained_outputs, options)
            scores[:, candidates.model_tag_count :] = prior_scores
        for row, song_rejections in enumerate(rejections):
            if song_rejections:
                scores[row, candidates.find_rejected_indices(song_rejections)] = 0
        return select_top_tags_batch(candidates, scores, options)

    def _build_responses(
        self, songs: ScoredSongs, rejections: Iterable[Sequence[Tagging]], options: Options
    ) -> list[RecommendResponse]:
        top = self._select_tags(songs, rejections, options)
        responses = build_responses(self.candidates, top, songs.neighbours, options.attributes)
        for response in responses:
            response.model = self.version
        if songs.similar:
            for response, similar in zip(responses, songs.similar, strict=True):
                self._add_similar_songs(response, similar, options)
        return responses

    def _add_similar_songs(
        self, response: RecommendResponse, similar: Neighbours, options: Options
    ) -> None:
        indices = range(min(options.similar_count, len(similar.songs)))
        response.similar.extend(similar.select_songs(indices))
        if options.includes_groups and similar.songs:
            ids = [neighbour.id for neighbour in similar.songs[: options.neighbour_count]]
            response.groups.extend(self._find_groups(FindGroupsRequest(song_ids=ids)).groups)


def _make_no_model_error(cause: str) -> TimbrelError:
    return TimbrelError(Reason.NO_MODEL, f"{cause}, and there is no model. Run `timbrel train`.")
