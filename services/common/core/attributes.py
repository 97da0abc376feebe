"""The stored form of an attribute's name."""

import unicodedata


def normalise_attribute(name: str) -> str:
    """Return `name` in NFC and lower case. It is displayed, so its case is not folded."""
    return " ".join(unicodedata.normalize("NFC", name).lower().split())
