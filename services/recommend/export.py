"""Recommendations as columns, which cost no Python object for each tag."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from timbrel.common.core.arrays import Array, encode_vector
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.recommend.batches import Result
from timbrel.recommend.candidates import Candidates
from timbrel.recommend.selection import TopTags
from timbrel.v1.export_pb2 import ExportedTag, ExportRecommendationsResponse

# Any other error is the server's, and fails the call.
SONG_REASONS = Reason.SONG_NOT_FOUND, Reason.NO_MODEL, Reason.BAD_REQUEST


class TagRows(NamedTuple):
    """Each is (rows,), ordered by song, attribute and rank. Ranks start at 1."""

    song_indices: Array
    tag_indices: Array
    ranks: Array
    scores: Array


_NO_ROWS = TagRows(*np.empty((4, 0), np.int8))


def convert_top_tags(top: TopTags, song_indices: Sequence[int]) -> TagRows:
    """`song_indices` has an index for each row of `top`. The tag indices are the candidates'."""
    ranks = np.array(
        [rank for span in top.spans.values() for rank in range(span.stop - span.start)], int
    )
    rows, slots = cells = top.scores.nonzero()
    return TagRows(
        np.array(song_indices, int)[rows], top.indices[cells], ranks[slots] + 1, top.scores[cells]
    )


def build_export_response(
    candidates: Candidates, chunks: Sequence[TagRows], other_results: Mapping[int, Result]
) -> ExportRecommendationsResponse:
    """`other_results` has, by ascending song index, the songs that `chunks` lack."""
    response, rows = (
        ExportRecommendationsResponse(),
        TagRows(*map(np.concatenate, zip(_NO_ROWS, *chunks, strict=True))),
    )
    codes: dict[tuple[str, str, str], int] = {}  # By attribute, name and source.
    codes_by_index = np.bincount(rows.tag_indices, minlength=len(candidates.spellings))
    for attribute_name, indices in candidates.indices.items():
        for index in indices[codes_by_index[indices] > 0].tolist():
            key = attribute_name, *candidates.describe_tag(index)
            codes_by_index[index] = codes.setdefault(key, len(codes))
    rows = rows._replace(tag_indices=codes_by_index[rows.tag_indices])
    other_rows = []
    for song_index, result in other_results.items():
        if isinstance(result, TimbrelError):
            if result.reason not in SONG_REASONS:
                raise result
            response.failed_indices.append(song_index)
            continue
        for attribute in result.attributes:
            for rank, tag in enumerate(attribute.tags, 1):
                code = codes.setdefault((attribute.name, tag.name, tag.source), len(codes))
                other_rows.append((song_index, code, rank, tag.score))
    if other_rows:
        columns = list(map(np.append, rows, np.transpose(other_rows), strict=False))
        order = columns[0].argsort(kind="stable")
        rows = TagRows(*(column[order] for column in columns))
    response.tags.extend(
        ExportedTag(attribute=attribute, name=name, source=source)
        for attribute, name, source in codes
    )
    response.song_indices, response.tag_indices, response.ranks = (
        column.astype("<i4").tobytes() for column in rows[:3]
    )
    response.scores = encode_vector(rows.scores)
    return response
