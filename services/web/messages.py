"""Read an RPC's request from the JSON body of an HTTP request."""

from google.protobuf.json_format import Parse, ParseError
from google.protobuf.message import Message
from werkzeug.exceptions import ClientDisconnected
from werkzeug.wrappers import Request

from timbrel.common.core.errors import Reason, TimbrelError

MAX_BODY_BYTES = 4 << 20


def parse_message[Parsed: Message](request: Request, message: Parsed) -> Parsed:
    """Fill `message` from the body of `request`, and return it."""
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise TimbrelError(Reason.BAD_REQUEST, f"The body may have {MAX_BODY_BYTES:,} bytes.")
    try:
        return Parse(request.stream.read(MAX_BODY_BYTES), message)
    except (ClientDisconnected, ParseError, UnicodeDecodeError) as error:
        text = f"The body is not a valid {message.DESCRIPTOR.name}: {error}"
        raise TimbrelError(Reason.BAD_REQUEST, text) from None
