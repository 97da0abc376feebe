"""Serve songs' audio by id. An <audio> element sends no token, so its addresses are signed."""

import hmac
import mimetypes
import os
import secrets
import time
from dataclasses import replace
from typing import BinaryIO
from urllib.parse import urlencode

from werkzeug.exceptions import RequestedRangeNotSatisfiable
from werkzeug.wrappers import Request, Response
from werkzeug.wsgi import wrap_file

from timbrel.common.api.protocols import PublicServices
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.settings import Settings
from timbrel.common.rpc.access import is_loopback
from timbrel.common.runtime.call_context import current_call
from timbrel.common.storage.audio_allowlist import AudioAllowlist
from timbrel.v1.catalog_pb2 import GetSongRequest, SongAudio
from timbrel.web.audio_files import AudioFiles

ORIGINAL_PATH, TRANSCODED_PATH = AUDIO_PATHS = "/audio/original", "/audio/transcoded"
ADDRESS_LIFETIME_SECONDS = 600
READ_BYTES = 1 << 16


class AudioServer:
    def __init__(self, services: PublicServices, settings: Settings, host: str) -> None:
        self._services, self._settings = services, settings
        # Replicas share the admin token, so each accepts the others' addresses.
        self._signing_key = settings.admin_token.encode() or secrets.token_bytes()
        # A signed address stands for a token that may listen.
        token = settings.admin_token or settings.read_token
        self.signed_call_headers = {"authorization": f"Bearer {token}"}
        self._allowlist = (
            AudioAllowlist(None) if is_loopback(host) else AudioAllowlist.read_settings(settings)
        )
        self._files = AudioFiles()

    def close(self) -> None:
        self._files.close()

    def can_listen(self) -> bool:
        return current_call.get().is_admin or self._settings.listen_access == "read"

    def sign_addresses(self, song_id: str) -> dict[str, str]:
        if not self.can_listen():
            message = "Listening needs the admin token, unless TIMBREL_LISTEN_ACCESS is `read`."
            raise TimbrelError(Reason.ADMIN_ONLY, message)
        self._find_audio(song_id)
        expiry = str(int(time.time()) + ADDRESS_LIFETIME_SECONDS)
        signature = self._compute_signature(song_id, expiry)
        query = urlencode({"id": song_id, "expires": expiry, "signature": signature})
        return {"url": f"{ORIGINAL_PATH}?{query}", "transcoded_url": f"{TRANSCODED_PATH}?{query}"}

    def validate_address(self, request: Request) -> None:
        song_id, expiry = request.args.get("id", ""), request.args.get("expires", "")
        expected = self._compute_signature(song_id, expiry).encode()
        is_signed = hmac.compare_digest(request.args.get("signature", "").encode(), expected)
        if not is_signed or int(expiry) < time.time():
            message = "The audio address has expired, or its signature is wrong."
            raise TimbrelError(Reason.ADDRESS_NOT_ALLOWED, message)

    def stream_audio(self, request: Request) -> Response:
        """Answer a request that passed `validate_address`."""
        audio = self._find_audio(request.args["id"])
        if request.path == TRANSCODED_PATH:
            file, media_type = self._files.open_transcoded(audio), "audio/flac"
        else:
            file, media_type = self._files.open_original(audio), _guess_media_type(audio.path)
        size = os.fstat(file.fileno()).st_size
        body = wrap_file(request.environ, file, READ_BYTES)
        response = Response(body, mimetype=media_type, direct_passthrough=True)
        response.content_length = size
        try:
            return response.make_conditional(request, accept_ranges=True, complete_length=size)
        except RequestedRangeNotSatisfiable:
            file.close()
            return Response(status=416, headers={"Content-Range": f"bytes */{size}"})

    def open_song_audio(self, song_id: str) -> BinaryIO:
        """Open the song's file for analysis. This does not check `can_listen`."""
        return self._files.open_original(self._find_audio(song_id))

    def _find_audio(self, song_id: str) -> SongAudio:
        # The caller may have no token, or only the read token, and never sees the result.
        with current_call.set(replace(current_call.get(), token=self._settings.admin_token)):
            audio = self._services.catalog.get_song_audio(GetSongRequest(id=song_id))
        audio.address = self._allowlist.resolve_address(audio.address)
        self._files.validate_file(audio)
        return audio

    def _compute_signature(self, song_id: str, expiry: str) -> str:
        message = repr(("audio", song_id, expiry)).encode()
        return hmac.new(self._signing_key, message, "sha256").hexdigest()


def _guess_media_type(path: str) -> str:
    """Never return a type that a browser would render as a document."""
    media_type = mimetypes.guess_file_type(path)[0] or ""
    return media_type if media_type.startswith("audio/") else "application/octet-stream"
