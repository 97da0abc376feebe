"""Remove duplicate and contradictory tags from a response."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache

from timbrel.vocabulary.lexicon import compute_canonical_key, parse_tag
from timbrel.vocabulary.spelling import Spelling, compute_tag_key
from timbrel.vocabulary.terms import Term, parse_years, read_data_rows


class ConflictGraph:
    """Links the tags that duplicate or contradict each other, by their indices in `spellings`.

    Set a spelling's attribute only for a declared term: those are duplicates only if attribute
    and key are equal, while a free or pretrained tag duplicates any of its aliases.
    """

    def __init__(self, spellings: Sequence[Spelling]) -> None:
        self._spellings = spellings
        self._by_blocking_key: dict[str, list[int]] = defaultdict(list)
        for index, tag in enumerate(spellings):
            for key in _get_conflict_keys(tag.text, tag.attribute)[0]:
                self._by_blocking_key[key].append(index)
        self._edges: dict[int, set[int]] = {}

    def find_conflicts(self, tag: Spelling) -> set[int]:
        """Return the indices of the tags that `tag` excludes."""
        reserved_keys = _get_conflict_keys(tag.text, tag.attribute)[1]
        return {index for key in reserved_keys for index in self._by_blocking_key.get(key, ())}

    def get_edges(self, index: int) -> set[int]:
        """Return the indices of the other tags that conflict with the tag at `index`."""
        if index not in self._edges:
            self._edges[index] = self.find_conflicts(self._spellings[index]) - {index}
        return self._edges[index]


class ConflictResolver:
    """Accepts a tag unless it conflicts with an accepted one of a higher score.

    Of equal scores, the lower index wins. The result is independent of the order of the queries.
    """

    def __init__(self, graph: ConflictGraph, scores: Sequence[float]) -> None:
        self._graph, self._scores = graph, scores
        self._accepted: set[int] = set()
        self._excluded: set[int] = set()

    def is_accepted(self, index: int) -> bool:
        if index in self._excluded:
            return False
        if (edges := self._graph.get_edges(index)) and index not in self._accepted:
            scores, score = self._scores, self._scores[index]
            conflicts = [
                (-scores[other], other)
                for other in edges
                if scores[other] > score or (scores[other] == score and other < index)
            ]
            # Best first, which keeps the recursion shallow.
            if any(self.is_accepted(other) for _, other in sorted(conflicts)):
                return False
            self._accepted.add(index)
            self._excluded |= edges
        return True


@lru_cache(maxsize=16384)
def _get_conflict_keys(text: str, attribute: str | None) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return `(blocking_keys, reserved_keys)`.

    The tag is rejected if a blocking key is already reserved; accepting it adds `reserved_keys`.
    """
    parsed = parse_tag(text)
    keys = {compute_tag_key(text), parsed.key}
    any_keys, free_keys = [f"any {key}" for key in keys], [f"free {key}" for key in keys]
    if attribute is None:
        blocking_keys, reserved_keys = any_keys, any_keys + free_keys
    else:
        declared_key = f"declared {attribute} {compute_tag_key(text)}"
        blocking_keys, reserved_keys = [*free_keys, declared_key], [*any_keys, declared_key]

    # A compound inherits its parts' conflicts: `instrumental rock` excludes vocals.
    sides = {side for part in parsed.parts for side in _get_conflict_sides(part)}
    sides.update(_load_contradictions().get(parsed.key, ()))
    for row_index, side in sides:
        if (row_index, not side) not in sides:
            blocking_keys.append(f"side {row_index} {not side}")
            reserved_keys.append(f"side {row_index} {side}")

    if years := parse_years(parsed.key):
        decade = years.start // 10
        blocking_keys.append(f"not {decade}0s")
        reserved_keys += [
            f"not {other_decade}0s" for other_decade in range(150, 210) if other_decade != decade
        ]
        if len(years) == 1:
            blocking_keys.append(f"not {years.start}")
            reserved_keys += [
                f"not {decade}{digit}" for digit in range(10) if digit != years.start % 10
            ]
    return tuple(blocking_keys), tuple(reserved_keys)


def _get_conflict_sides(term: Term) -> list[tuple[int, bool]]:
    """Return `(row index, side)` for each row of `contradictions.txt` that covers `term`."""
    contradictions = _load_contradictions()
    by_kind = dict(contradictions.get(f"<{term.kind}>", ()))
    return list((by_kind | dict(contradictions.get(term.key, ()))).items())


@cache
def _load_contradictions() -> dict[str, list[tuple[int, bool]]]:
    sides: dict[str, list[tuple[int, bool]]] = {}
    for row_index, row in enumerate(read_data_rows("contradictions")):
        for side, terms in zip((False, True), row, strict=True):
            for text in terms.split(","):
                sides.setdefault(compute_canonical_key(text), []).append((row_index, side))
    return sides
