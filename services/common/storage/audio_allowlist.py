"""The addresses from which a caller may have Timbrel read audio."""

import os
from collections.abc import Iterable
from typing import Self

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.settings import Settings
from timbrel.common.storage.blobs import S3_SCHEME
from timbrel.common.storage.keys import UPLOADS


class AudioAllowlist:
    """`roots` holds directories and s3:// prefixes. None, for a local user, allows any address."""

    def __init__(self, roots: Iterable[str] | None) -> None:
        self._roots = (
            None if roots is None else [_resolve_links(root).rstrip("/") for root in roots]
        )

    @classmethod
    def read_settings(cls, settings: Settings) -> Self:
        configured_roots = filter(None, map(str.strip, settings.audio_roots.split(",")))
        return cls([*configured_roots, f"{settings.blob_address.rstrip('/')}/{UPLOADS}"])

    def resolve_address(self, address: bytes) -> bytes:
        """Return the address to read, with links resolved, or raise ADDRESS_NOT_ALLOWED."""
        text = os.fsdecode(address)
        if "\0" in text:
            raise TimbrelError(Reason.AUDIO_UNREADABLE, "There is no such file.")
        if self._roots is None:
            return address
        resolved = _resolve_links(text)
        is_allowed = any(resolved.startswith(f"{root}/") for root in self._roots)
        if not is_allowed or ".." in resolved.split("/"):
            message = "The address is outside the server's TIMBREL_AUDIO_ROOTS. Upload the audio."
            raise TimbrelError(Reason.ADDRESS_NOT_ALLOWED, message)
        return os.fsencode(resolved)


def _resolve_links(address: str) -> str:
    return address if address.startswith(S3_SCHEME) else os.path.realpath(address)
