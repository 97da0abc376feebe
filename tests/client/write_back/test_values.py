from tests.support.errors import assert_raises_reason
from timbrel import Reason
from timbrel.client.write_back.values import ValueSelector
from timbrel.vocabulary.vocabulary import Vocabulary


def test_value_selector_reads_attributes_in_any_case():
    assert ValueSelector(Vocabulary(), ["Mood", " BPM"]).attributes == ["mood"]
    with assert_raises_reason(Reason.BAD_REQUEST, "is not an attribute"):
        ValueSelector(Vocabulary(), [""])
