"""Queries on one build's groups: clouds, graph and memberships, excluding removed songs."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.groups.artifact import GroupsArtifact
from timbrel.groups.clouds import (
    WEIGHTING_BY_PRESET,
    Cloud,
    build_artist_cloud,
    generate_group_names,
    select_top_items,
)
from timbrel.groups.graph import build_edges
from timbrel.groups.pseudonyms import compute_pseudonym
from timbrel.v1 import groups_pb2 as pb
from timbrel.vocabulary.lexicon import compute_canonical_key
from timbrel.vocabulary.spelling import compute_tag_key

# A smaller membership is omitted, unless the group's cloud contains the item.
MIN_MEMBERSHIP = 0.05

type CloudGetter = Callable[[pb.Group], Iterable[pb.Member]]


@dataclass(frozen=True)
class Snapshot:
    """The state that depends on removed songs. It is replaced atomically."""

    removed_rows: frozenset[int]
    named_listing: pb.ListGroupsResponse
    pseudonymous_listing: pb.ListGroupsResponse


class GroupIndex:
    def __init__(self, artifact: GroupsArtifact) -> None:
        self._manifest = artifact.manifest
        self._names, self._scores = artifact.load_names(), artifact.load_scores()
        self._weight_clouds = WEIGHTING_BY_PRESET[artifact.manifest.preset]
        self._top_tags = select_top_items(self._scores.tags, self._names.tags)
        anonymous_rows = _find_rows(self._names.users, [""])
        self._user_clouds = self._weight_clouds(
            select_top_items(self._scores.users, self._names.users, anonymous_rows)
        )
        self.snapshot = self._build_snapshot(frozenset())

    def mark_removed(self, is_removed: dict[str, bool]) -> None:
        """Exclude the song ids that map to True, and restore those that map to False."""
        changed_rows = _find_rows(self._names.songs, is_removed)
        newly_removed = [row for row in changed_rows if is_removed[self._names.songs[row]]]
        removed_rows = self.snapshot.removed_rows.difference(changed_rows).union(newly_removed)
        if removed_rows != self.snapshot.removed_rows:
            self.snapshot = self._build_snapshot(removed_rows)

    def find_by_songs(self, song_ids: Sequence[str]) -> list[pb.Membership]:
        scores = self._get_song_scores(_find_rows(self._names.songs, song_ids))
        return self._compute_memberships(scores, lambda group: group.songs, set(song_ids))

    def find_by_artist(self, artist: str) -> list[pb.Membership]:
        rows = self._rows_by_artist_key.get(compute_tag_key(artist), [])
        scores, spellings = self._get_song_scores(rows), {self._names.artists[row] for row in rows}
        return self._compute_memberships(scores, lambda group: group.artists, spellings)

    def find_by_tag(self, text: str) -> list[pb.Membership]:
        by_key = self._names.tag_by_key
        name = by_key.get(compute_tag_key(text)) or by_key.get(compute_canonical_key(text), "")
        scores = self._scores.tags[_find_rows(self._names.tags, [name])]
        return self._compute_memberships(scores, lambda group: group.tags, {name})

    def find_by_user(self, text: str, *, allow_name: bool) -> list[pb.Membership]:
        """`text` is a pseudonym or, if `allow_name` is set, a user's name."""
        is_name = allow_name and _find_rows(self._names.users, [text])
        names = {text if is_name else self._user_by_pseudonym.get(text, "")} - {""}
        scores = self._scores.users[_find_rows(self._names.users, names)]
        return self._compute_memberships(scores, lambda group: group.users, names)

    def _get_song_scores(self, rows: list[int]) -> Array:
        return self._scores.songs[[row for row in rows if row not in self.snapshot.removed_rows]]

    def _compute_memberships(
        self, scores: Array, get_cloud: CloudGetter, names: set[str]
    ) -> list[pb.Membership]:
        """Return each group's mean fraction of a row of `scores`, (items, groups)."""
        weighted_scores = scores * self._scores.strength
        weighted_scores = weighted_scores[weighted_scores.any(axis=1)]
        if not len(weighted_scores):
            return []
        fractions = (weighted_scores / weighted_scores.sum(axis=1, keepdims=True)).mean(axis=0)
        threshold = min(MIN_MEMBERSHIP, fractions.max())
        groups = self.snapshot.named_listing.groups
        return [
            pb.Membership(id=groups[index].id, name=groups[index].name, weight=fractions[index])
            for index in np.argsort(-fractions, kind="stable").tolist()
            if fractions[index] >= threshold
            or names <= {member.name for member in get_cloud(groups[index])}
        ]

    @cached_property
    def _rows_by_artist_key(self) -> dict[str, list[int]]:
        keys = {artist: compute_tag_key(artist) for artist in set(self._names.artists)}
        rows = defaultdict(list)
        for row, artist in enumerate(self._names.artists):
            if artist:
                rows[keys[artist]].append(row)
        return rows

    @cached_property
    def _user_by_pseudonym(self) -> dict[str, str]:
        key = self._manifest.pseudonym_key
        return {compute_pseudonym(user, key): user for user in self._names.users}

    def _build_snapshot(self, removed_rows: frozenset[int]) -> Snapshot:
        named_listing = self._build_listing(removed_rows)
        pseudonymous_listing = pb.ListGroupsResponse()
        pseudonymous_listing.CopyFrom(named_listing)
        for group in pseudonymous_listing.groups:
            for user in group.users:
                user.name = compute_pseudonym(user.name, self._manifest.pseudonym_key)
        return Snapshot(removed_rows, named_listing, pseudonymous_listing)

    def _build_listing(self, removed_rows: frozenset[int]) -> pb.ListGroupsResponse:
        names, scores = self._names, self._scores
        top_songs = select_top_items(scores.songs, names.songs, removed_rows)
        rows = _find_rows(names.songs, {song for cloud in top_songs for song in cloud})
        artist_by_song = {names.songs[row]: names.artists[row] for row in rows}
        labels = {
            names.songs[row]: " - ".join(filter(None, (names.artists[row], names.titles[row])))
            for row in rows
        }
        tag_clouds = self._weight_clouds(self._top_tags)
        song_clouds = self._weight_clouds(top_songs)
        listing = pb.ListGroupsResponse(note=self._manifest.note)
        for index, name in enumerate(generate_group_names(tag_clouds)):
            group = listing.groups.add(
                id=index + 1,
                name=name,
                weight=scores.strength[index],
                stability=scores.stability[index],
                tags=_build_members(tag_clouds[index]),
                songs=_build_members(song_clouds[index]),
                artists=_build_members(build_artist_cloud(song_clouds[index], artist_by_song)),
                users=_build_members(self._user_clouds[index]),
            )
            for song in group.songs:
                song.label = labels[song.name]
        # Edges use the unweighted clouds, because weighting suppresses the items that groups share.
        top_artists = [build_artist_cloud(cloud, artist_by_song) for cloud in top_songs]
        for edge in build_edges(list(zip(self._top_tags, top_artists, top_songs, strict=True))):
            shared_names = dict(zip(("tags", "artists", "songs"), edge.shared_names, strict=True))
            group_ids = {"first": edge.first + 1, "second": edge.second + 1}
            listing.edges.add(**group_ids, **shared_names, weight=edge.weight)
        return listing


def _build_members(cloud: Cloud) -> list[pb.Member]:
    return [pb.Member(name=name, weight=weight) for name, weight in cloud.items()]


def _find_rows(sorted_names: Sequence[str], queries: Iterable[str]) -> list[int]:
    """Return the indices of `queries` in `sorted_names`, skipping those that are absent."""
    candidates = ((bisect_left(sorted_names, name), name) for name in queries)
    return [
        row for row, name in candidates if row < len(sorted_names) and sorted_names[row] == name
    ]
