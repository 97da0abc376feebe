"""Convert songs' top tags to responses, with their evidence."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, repeat

from timbrel.recommend.candidates import Candidates
from timbrel.recommend.neighbours import NeighbourLists, Neighbours
from timbrel.recommend.selection import TopTags
from timbrel.v1.recommend_pb2 import RecommendResponse
from timbrel.v1.song_pb2 import Neighbour

MAX_EVIDENCE_SONGS = 3


def build_responses(
    candidates: Candidates,
    top: TopTags,
    neighbours: Mapping[str, NeighbourLists],
    attributes: Sequence[str],
) -> list[RecommendResponse]:
    """`neighbours` has each of the model's attributes that is in `attributes`."""
    # Attributes often share their neighbours.
    iterators = {lists: iter(lists) for lists in neighbours.values()}
    spans = [(name, top.spans.get(name, slice(0)), neighbours.get(name)) for name in attributes]
    responses = []
    for indices, scores in zip(top.indices.tolist(), top.scores.tolist(), strict=True):
        finders = {key: _EvidenceFinder(next(rows), indices) for key, rows in iterators.items()}
        response = RecommendResponse()
        for attribute, span, lists in spans:
            add_tag = response.attributes.add(name=attribute).tags.add
            for index, score in zip(indices[span], scores[span], strict=True):
                if not score:
                    break
                name, source = candidates.describe_tag(index)
                evidence = finders[lists].select_song_ids(index) if lists else None
                add_tag(name=name, score=score, source=source, evidence=evidence)
        songs = chain(*map(_EvidenceFinder.list_selected_songs, finders.values()))
        response.evidence.extend({song.id: song for song in songs}.values())
        responses.append(response)
    return responses


class _EvidenceFinder:
    """Finds the neighbours that have each of `codes`, and records those selected as evidence."""

    def __init__(self, neighbours: Neighbours, codes: Iterable[int]) -> None:
        self._neighbours = neighbours
        self._song_ids = [song.id for song in neighbours.songs]
        self._selected_indices: set[int] = set()
        by_code: dict[int, list[int]] = {code: [] for code in codes}
        self._indices_by_code = by_code
        indices = map(repeat, range(len(self._song_ids)), neighbours.tag_counts, strict=True)
        for code, index in zip(neighbours.tags, chain(*indices), strict=True):
            if code in by_code:
                by_code[code].append(index)

    def select_song_ids(self, code: int) -> list[str]:
        indices = self._indices_by_code[code][:MAX_EVIDENCE_SONGS]
        self._selected_indices.update(indices)
        return [self._song_ids[index] for index in indices]

    def list_selected_songs(self) -> list[Neighbour]:
        return self._neighbours.select_songs(sorted(self._selected_indices))
