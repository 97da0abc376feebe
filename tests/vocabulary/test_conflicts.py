import pytest

from timbrel.vocabulary.conflicts import ConflictGraph, ConflictResolver
from timbrel.vocabulary.spelling import Spelling


def filter_conflicts(ranked):
    """Return whether each tag is accepted, which must not depend on the order of the queries."""
    graph, indices = ConflictGraph(ranked), range(len(ranked))
    scores = [1 / (1 + index) for index in indices]
    forward, backward = (
        list(map(ConflictResolver(graph, scores).is_accepted, order))
        for order in (indices, indices[::-1])
    )
    assert forward == backward[::-1]
    return forward


def make_free_tags(*texts):
    return [Spelling(text) for text in texts]


@pytest.mark.parametrize(
    "pair",
    [
        ("Hip-Hop", "hiphop"),
        ("female vocalists", "female vocals"),
        ("instrumental", "female vocals"),
        ("no vocals", "choir"),
        ("instrumental rock", "soft male vocals"),
        ("rock instrumental", "vocal jazz"),
        ("a cappella", "electric guitar"),
        ("fast", "slow"),
        ("80s", "1990s"),
        ("80s", "1994"),
        ("1984", "1985"),
    ],
)
def test_conflict_resolver_accepts_the_first_of_a_conflicting_pair(pair):
    assert filter_conflicts(make_free_tags(*pair)) == [True, False]
    assert filter_conflicts(make_free_tags(*pair[::-1])) == [True, False]


def test_conflict_resolver_accepts_compatible_tags():
    tags = make_free_tags(
        "male vocals", "female vocals", "80s", "1984", "oldies", "sad", "happy hardcore"
    )
    assert all(filter_conflicts(tags))


def test_conflict_resolver_ignores_rejected_tags():
    assert filter_conflicts(make_free_tags("choir", "instrumental", "soprano")) == [
        True,
        False,
        True,
    ]


def test_find_conflicts_returns_the_tags_that_a_known_tag_excludes():
    ranked = [Spelling("Rock", "genre"), Spelling("Female", "vocal"), Spelling("piano")]
    known_tags = make_free_tags("rock", "instrumental")
    assert list(map(ConflictGraph(ranked).find_conflicts, known_tags)) == [{0}, {1}]


def test_conflict_resolver_compares_declared_terms_by_attribute_and_key():
    ranked = [
        Spelling("Calm", "mood"),
        Spelling("Calming", "mood"),
        Spelling("Calm", "usage"),
        Spelling("calm", "mood"),
        Spelling("calm"),
    ]
    assert filter_conflicts(ranked) == [True, True, True, False, False]
