"""Page tokens that are a number."""

from timbrel.common.core.errors import Reason, TimbrelError


def parse_page_token(token: str, default: int = 0) -> int:
    if token and not (token.isascii() and token.isdigit() and len(token) < 19):
        raise make_page_token_error()
    return int(token) if token else default


def make_page_token_error() -> TimbrelError:
    message = "page_token must be empty, or a next_page_token of the same list."
    return TimbrelError(Reason.BAD_REQUEST, message)
