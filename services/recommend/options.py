"""A request's options, validated and with their defaults."""

from collections.abc import Sequence
from dataclasses import dataclass

from timbrel.common.core.arrays import Array
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.limits import MAX_NEIGHBOURS, MAX_TOP_N
from timbrel.common.core.validation import parse_attributes, validate_count, validate_tags
from timbrel.v1.recommend_pb2 import RecommendRequest
from timbrel.vocabulary.spelling import Spelling
from timbrel.vocabulary.vocabulary import Vocabulary

DEFAULT_TOP_N = 5
DEFAULT_NEIGHBOURS = 15


@dataclass(frozen=True, slots=True)
class Options:
    attributes: Sequence[str]
    top_n: int = DEFAULT_TOP_N
    neighbour_count: int = DEFAULT_NEIGHBOURS
    similar_count: int = 0
    min_score: float = 0
    known_tags: Sequence[Spelling] = ()
    is_unfiltered: bool = False
    includes_groups: bool = False
    includes_descriptors: bool = False
    # What `known_tags` add to the log odds of each prior-only candidate. None without any.
    prior_offsets: Array | None = None

    @property
    def similar_search_count(self) -> int:
        """The number of neighbours needed among all songs, for `similar` and for groups."""
        return max(self.similar_count, self.neighbour_count if self.includes_groups else 0)


def parse_options(
    request: RecommendRequest, valid_attributes: Sequence[str], vocabulary: Vocabulary
) -> Options:
    attributes = parse_attributes(request.attributes, valid_attributes)
    if not 0 <= request.min_score <= 1:
        message = f"min_score must be from 0 to 1; got {request.min_score:g}."
        raise TimbrelError(Reason.BAD_REQUEST, message)
    if request.segment_seconds and (request.similar or request.groups):
        option = f"similar={request.similar}" if request.similar else "groups"
        message = f"segment_seconds={request.segment_seconds:g} cannot be combined with {option}."
        raise TimbrelError(Reason.BAD_REQUEST, message)
    validate_tags(request.known_tags, Reason.BAD_REQUEST)
    known_tags = (Spelling(text.strip()) for text in request.known_tags)
    return Options(
        attributes,
        validate_count("top_n", request.top_n, default=DEFAULT_TOP_N, maximum=MAX_TOP_N),
        validate_count(
            "neighbours", request.neighbours, default=DEFAULT_NEIGHBOURS, maximum=MAX_NEIGHBOURS
        ),
        validate_count("similar", request.similar, default=0, maximum=MAX_NEIGHBOURS),
        request.min_score,
        [Spelling(vocabulary.apply_rules(tag).text) for tag in known_tags if tag.text],
        request.all,
        request.groups,
        request.descriptors,
    )
