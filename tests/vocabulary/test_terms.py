from collections import Counter

import pytest

from timbrel.vocabulary.spelling import compute_tag_key
from timbrel.vocabulary.terms import (
    DEFAULT_ATTRIBUTES,
    KINDS,
    find_term,
    parse_years,
    read_data_rows,
)


def test_lexicon_has_no_duplicate_keys():
    keys = Counter(
        compute_tag_key(text) for kind in KINDS for row in read_data_rows(kind) for text in row
    )
    assert [key for key, count in keys.items() if count > 1 or not key] == []


def test_lexicon_has_the_documented_size():
    assert sum(1 for kind in DEFAULT_ATTRIBUTES for _ in read_data_rows(kind)) > 1800


def test_lexicon_rules_reference_only_known_terms():
    texts = [text for term, _, *cues in read_data_rows("senses") for text in (term, *cues)]
    texts += [text for row in read_data_rows("contradictions") for text in ",".join(row).split(",")]
    assert [
        text for text in texts if "<" not in text and not find_term(compute_tag_key(text))
    ] == []
    assert {row[1] for row in read_data_rows("senses")} <= set(DEFAULT_ATTRIBUTES)


@pytest.mark.parametrize(
    ("key", "years"), [("1980s", range(1980, 1990)), ("2004", [2004]), ("rock", []), ("", [])]
)
def test_parse_years_expands_years_and_decades(key, years):
    assert list(parse_years(key)) == list(years)
