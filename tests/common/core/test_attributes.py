import pytest

from tests.support.catalogues import add_songs, make_toy_songs
from tests.support.commands import invoke_timbrel


@pytest.mark.parametrize("name", ["Είδος", "Anlaß"])
def test_normalise_attribute_matches_the_stored_name_in_every_command(client, tmp_path, name):
    """Case folding would turn the final sigma and the sharp s into other letters."""
    vocabulary, review = tmp_path / "vocabulary.csv", tmp_path / "review.csv"
    vocabulary.write_text(f"tag,attribute\npiano,{name}\n", "utf-8")
    review.write_text(f"id,attribute,tag,decision\nsong-000,{name},piano,accept\n", "utf-8")
    client.set_vocabulary(vocabulary)
    add_songs(client, tmp_path, make_toy_songs(1))

    assert client.import_review(review).changed == 1
    arguments = "retag", "song-000", "--attribute", name, "--add", "harp"
    assert invoke_timbrel(*arguments, home=client.settings.home).exit_code == 0
    (attribute,) = client.suggest_tags(attributes=[name]).attributes
    assert {tag.name for tag in attribute.tags} == {"piano", "harp"}
