"""The fields that are read from and written to files, and their keys in every tag format."""

import re
from urllib.parse import quote

from timbrel.vocabulary.terms import DEFAULT_ATTRIBUTES

# The release date and the original release date, which are used if the year is missing.
OTHER_DATE_KEYS = ("tdrl", "tdor", "tory", "originaldate", "originalyear")
# Each field's keys, in lower case and in order of preference.
FIELD_KEYS = {
    "artist": ("artist", "tpe1", "©art", "author"),
    "title": ("title", "tit2", "©nam"),
    "album": ("album", "talb", "©alb", "wm/albumtitle"),
    "genre": ("genre", "tcon", "©gen", "wm/genre"),
    "style": ("style",),
    "mood": ("mood", "tmoo", "wm/mood"),
    "year": ("date", "year", "tdrc", "tyer", "©day", "wm/year", "date_released", *OTHER_DATE_KEYS),
    "bpm": ("bpm", "tbpm", "tmpo", "wm/beatsperminute", "ibpm"),
    "key": ("initialkey", "key", "tkey", "wm/initialkey", "initial_key", "initial key"),
    "instrument": ("instrument",),
    "vocal": ("vocal",),
    "era": ("era",),
    "usage": ("usage",),
    "timbrel": ("timbrel", "itmb"),
}
PROVENANCE_FIELD = "timbrel"
# The field of an attribute that the user declared has this prefix, so that an attribute such as
# `comment` or `language` never shares a field with another program.
USER_FIELD_PREFIX = "timbrel_"

_FIELDS_BY_KEY = {key: field for field, keys in FIELD_KEYS.items() for key in keys}
_USER_KEY_PREFIX = re.compile(r"^(txxx|----:[^:]*):")


def get_attribute_field(attribute: str) -> str:
    """Return the name of the field that holds the attribute's tags. It is ASCII."""
    if attribute in DEFAULT_ATTRIBUTES:
        return attribute
    return USER_FIELD_PREFIX + quote(attribute, safe=" ").lower()


def normalise_key(key: str) -> str:
    """Return a tag's key in the form of FIELD_KEYS: `TXXX:Mood` becomes `mood`."""
    return _USER_KEY_PREFIX.sub("", key.lower())


def find_field(normalised_key: str) -> str | None:
    is_user_field = normalised_key.startswith(USER_FIELD_PREFIX)
    return normalised_key if is_user_field else _FIELDS_BY_KEY.get(normalised_key)
