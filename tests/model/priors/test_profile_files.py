from collections import Counter

import numpy as np
import pytest

from timbrel.model.priors import list_encoder_tags
from timbrel.model.priors.compounds import resolve_profile
from timbrel.model.priors.outputs import load_output_table
from timbrel.model.priors.profile_files import (
    PROFILE_KINDS,
    list_output_names,
    load_profile_library,
    parse_formula,
)
from timbrel.vocabulary.lexicon import compute_canonical_key, parse_tag
from timbrel.vocabulary.terms import DEFAULT_ATTRIBUTES, read_data_rows


def test_parse_formula_reads_signs_and_factors():
    actual = parse_formula("hi-hat, -mtt:no vocals*.5, 2 tone*2")
    assert actual == [("hi-hat", 1), ("mtt:no vocals", -0.5), ("2 tone", 2)]


@pytest.mark.parametrize("kind", PROFILE_KINDS)
def test_profile_library_evaluates_each_definition(kind):
    library = load_profile_library()
    for name in library.names[kind]:
        profile = library.get_profile(name, kind)
        assert profile.kind == kind
        assert 0 < np.linalg.norm(profile.weights) <= 1, name
        assert kind == "axis" or 0 < profile.rate < 1, name


@pytest.mark.parametrize("attribute", DEFAULT_ATTRIBUTES)
def test_profile_library_defines_a_term_once_per_file(attribute):
    counts = Counter(map(compute_canonical_key, load_profile_library().names[attribute]))
    assert [key for key, count in counts.items() if count > 1] == []


@pytest.mark.parametrize("attribute", DEFAULT_ATTRIBUTES)
def test_resolve_profile_covers_every_lexicon_term_and_alias(attribute):
    rows = read_data_rows(attribute)
    assert [name for row in rows for name in row if not resolve_profile(name, attribute)] == []


def test_output_table_has_exactly_the_outputs_that_profiles_name():
    assert set(load_output_table().columns) == list_output_names()


def test_list_encoder_tags_returns_distinct_lexicon_terms():
    tags = list_encoder_tags()
    assert [tag for tag in tags if parse_tag(tag[1]).attribute is None] == []
    assert all(load_profile_library().find_profile(name, attribute) for attribute, name in tags)
    assert len({compute_canonical_key(name) for _, name in tags}) == len(tags)
    assert {("genre", "spoken word"), ("genre", "R&B"), ("instrument", "trumpet")} <= set(tags)
