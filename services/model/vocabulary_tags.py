"""The attributes under which a vocabulary's tags are recommended while no song has them."""

from timbrel.model.priors import list_encoder_tags
from timbrel.vocabulary.spelling import Spelling
from timbrel.vocabulary.vocabulary import Vocabulary


def assign_tag_attributes(vocabulary: Vocabulary) -> dict[str, str | None]:
    """Return the attribute of each tag of `vocabulary.list_tags()`, or None if it has none."""
    # A tag that renames an encoder's stays in that one's attribute, unless a rule moves it.
    encoder_attributes = {
        vocabulary.apply_rules(Spelling(name)).text: attribute
        for attribute, name in (reversed(list_encoder_tags()) if vocabulary.aliases else ())
    }
    attributes = {}
    for name in vocabulary.list_tags():
        attribute = vocabulary.apply_rules(Spelling(name)).attribute or encoder_attributes.get(name)
        attribute = attribute or vocabulary.find_attribute(name)
        attributes[name] = attribute if attribute in vocabulary.attributes else None
    return attributes
