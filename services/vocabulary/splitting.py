"""Split the text of a tag field into tags."""

import re

from timbrel.tables.lists import is_placeholder, split_tag_field
from timbrel.vocabulary.spelling import compute_tag_key
from timbrel.vocabulary.terms import find_term

_COMMA_PHRASE = re.compile(r"[\w &'/-]+(?:,[\w &'/-]+)+")


def split_tags(text: str) -> list[str]:
    """Return the tags in one field, without placeholders. A lexicon term is not split."""
    return [tag for tag in split_tag_field(text, _is_term_with_commas) if not is_placeholder(tag)]


def _is_term_with_commas(text: str) -> bool:
    """Return whether `text` is one term, such as `Rhythm, & Blues`.

    Keys ignore punctuation, so `Pop, Rock` has the key of `pop rock`. Only a conjunction shows
    that the commas belong to the name.
    """
    if not (_COMMA_PHRASE.fullmatch(text) and re.search(r"&|\band\b", text, re.I)):
        return False
    return find_term(compute_tag_key(text)) is not None
