"""JSON that is validated against a msgspec schema.

The standard library parses and writes the text, because stored tags may contain lone surrogates,
which msgspec's own codec rejects.
"""

import json

import msgspec

from timbrel.common.core.errors import Reason, TimbrelError


def encode_json(value: msgspec.Struct, *, sort_keys: bool = False) -> str:
    return json.dumps(msgspec.to_builtins(value), sort_keys=sort_keys)


def decode_json[T](text: str, schema: type[T], subject: str, reason: Reason) -> T:
    """Return `text` as a `schema`, or raise `reason` with `subject` and the invalid key."""
    try:
        return msgspec.convert(json.loads(text), schema)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        cause = str(error).encode(errors="backslashreplace").decode()
        raise TimbrelError(reason, f"{subject} is not valid: {cause}.") from error
