"""The cause of a failed S3 request. obstore gives it only in its exceptions' text."""

import re
from dataclasses import dataclass
from typing import Self

_CREDENTIAL_CAUSES = {
    "InvalidAccessKeyId": "the access key is unknown; check AWS_ACCESS_KEY_ID",
    "SignatureDoesNotMatch": "the secret key is wrong; check AWS_SECRET_ACCESS_KEY",
    "ExpiredToken": "the session token has expired; check AWS_SESSION_TOKEN",
    "InvalidToken": "the session token is invalid; check AWS_SESSION_TOKEN",
    "RequestTimeTooSkewed": "this machine's clock is wrong",
}
_CAUSES = _CREDENTIAL_CAUSES | {
    "NoSuchBucket": "the bucket does not exist",
    "NoSuchKey": "there is no such file",
    "AccessDenied": "the credentials lack permission, or the key is missing and they lack "
    "s3:ListBucket",
    "AuthorizationHeaderMalformed": "the region may be wrong; check AWS_REGION",
    "InvalidObjectState": "the object is archived",
}
# For failures without an S3 error code, by a substring of the exception's text.
_TRANSPORT_CAUSES = {
    "BadScheme": "the endpoint is plain HTTP, which needs AWS_ALLOW_HTTP=true",
    "/latest/api/token": "there are no credentials; set AWS_ACCESS_KEY_ID and "
    "AWS_SECRET_ACCESS_KEY",
    "BareRedirect": "the bucket is in another region; check AWS_REGION",
    "InvalidCertificate": "the endpoint's TLS certificate is not trusted",
    "dns error": "the endpoint's name does not resolve; check AWS_ENDPOINT",
    "kind: Connect": "the connection failed; check AWS_ENDPOINT",
    "kind: Timeout": "the request timed out",
}


@dataclass(frozen=True)
class S3Failure:
    """`status` is the HTTP status or 0, and `code` is S3's error code or "".

    `cause` holds no credential, endpoint, key or timing, so it is safe to show and it repeats.
    """

    status: int
    code: str
    cause: str

    @classmethod
    def parse_exception(cls, error: Exception) -> Self:
        text = str(error)
        if response := re.search(r"(?s)status code: (\d{3})(?:.*?<Code>(\w+)</Code>)?", text):
            status, code = int(response[1]), response[2] or ""
            cause = _CAUSES.get(code, "the server refused the request")
            return cls(status, code, f"{cause} ({f'HTTP {status} {code}'.strip()})")
        causes = (cause for marker, cause in _TRANSPORT_CAUSES.items() if marker in text)
        return cls(0, "", next(causes, f"the request failed ({type(error).__name__})"))

    @property
    def is_specific_to_address(self) -> bool:
        """Whether requests for other buckets or keys may still succeed."""
        return self.status in (403, 404) and self.code not in _CREDENTIAL_CAUSES
