"""The rule for every RPC with a `request_id`: a retry must repeat the request exactly."""

from timbrel.common.core.errors import Reason, TimbrelError


def validate_retry(request_id: str, fingerprint: bytes, stored_fingerprint: bytes | None) -> None:
    """A fingerprint is the SHA-256 of the serialised request. Format 1 stored none for its jobs."""
    if stored_fingerprint not in (None, fingerprint):
        raise TimbrelError(
            Reason.REQUEST_ID_CONFLICT,
            f"request_id {request_id[:100]!r} was already used for a different request, so this "
            "one was not applied. Send it with a new request_id.",
        )
