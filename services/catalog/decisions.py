"""How people's decisions determine a song's tags. They outrank every scan and manifest."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from timbrel.catalog.db.decisions import DecisionRow
from timbrel.catalog.db.taggings import Origin, TaggingRow
from timbrel.v1.song_pb2 import Tagging
from timbrel.vocabulary.vocabulary import Vocabulary

type Tag = DecisionRow | TaggingRow


class _RejectionSet:
    """Matches every spelling and alias of the rejected tags."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._identify_tag = vocabulary.identify_tag
        self._by_identity: dict[str, list[DecisionRow]] = defaultdict(list)

    def add_rejection(self, rejection: DecisionRow) -> None:
        self._by_identity[self._identify_tag(rejection.text)].append(rejection)

    def find_rejections(self, tag: Tag) -> list[DecisionRow]:
        if not self._by_identity:
            return []
        # A free tag joins the declared tag of the same name, so it matches any attribute.
        return [
            rejection
            for rejection in self._by_identity.get(self._identify_tag(tag.text), ())
            if rejection.user in ("", tag.user)
            and (not tag.attribute or rejection.attribute in ("", tag.attribute))
        ]


def apply_decisions(
    taggings: Iterable[TaggingRow], decisions: Sequence[DecisionRow], vocabulary: Vocabulary
) -> set[TaggingRow]:
    """Return the imported `taggings` and the accepted tags, each with `is_rejected` set.

    A rejection applies to all imported taggings, and to the acceptances before it.
    """
    rejections, result = _RejectionSet(vocabulary), set()
    for decision in reversed(decisions):
        if decision.is_accepted:
            is_rejected = bool(rejections.find_rejections(decision))
            text, attribute, user, *_ = decision
            result.add(TaggingRow(text, attribute, user, Origin.DECISION, is_rejected))
        else:
            rejections.add_rejection(decision)
    return result | {
        TaggingRow(*tagging[:4], bool(rejections.find_rejections(tagging)))
        for tagging in taggings
        if tagging.origin != Origin.DECISION
    }


def list_rejected_tags(
    taggings: Collection[TaggingRow], decisions: Sequence[DecisionRow], vocabulary: Vocabulary
) -> list[Tagging]:
    """Return the rejections for all users whose tag no later acceptance has put in effect."""
    candidates = [row for row in decisions if not row.is_accepted and not row.user]
    rejections = _RejectionSet(vocabulary)
    for rejection in candidates if taggings else ():
        rejections.add_rejection(rejection)
    overridden = {
        rejection
        for tagging in taggings
        if not tagging.is_rejected
        for rejection in rejections.find_rejections(tagging)
    }
    return [
        Tagging(text=row.text, attribute=row.attribute)
        for row in candidates
        if row not in overridden
    ]


def merge_decisions(first: list[DecisionRow], second: list[DecisionRow]) -> list[DecisionRow]:
    """Return the decisions of two songs that are merged, oldest first, without repeats."""
    rows = sorted([*first, *second], key=lambda row: row.created)
    return list({row[:4]: row for row in reversed(rows)}.values())[::-1]
