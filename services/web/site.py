"""The page's WSGI application: routing, access control and security headers."""

import json
import re
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from werkzeug.wrappers import Request, Response

from timbrel.common.api.json_format import convert_error_to_dict
from timbrel.common.api.protocols import PublicServices
from timbrel.common.api.uploads import read_chunks
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.rpc.access import Permission, is_loopback
from timbrel.common.rpc.admission import AdmissionController
from timbrel.common.rpc.remote import STREAM_TIMEOUT_SECONDS, UNARY_TIMEOUT_SECONDS
from timbrel.common.runtime.call_context import current_call
from timbrel.web.api import ROUTES, Json, Route, recommend_file
from timbrel.web.assets import IMPORT_MAP, format_hash_source, load_page_files
from timbrel.web.audio import AUDIO_PATHS, AudioServer

# Another site cannot send this without a CORS preflight, which is never granted.
PAGE_HEADER = "X-Timbrel-Page"
CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; script-src 'self' {format_hash_source(IMPORT_MAP)}; "
    "style-src 'self'; img-src 'self'; connect-src 'self'; "
    "media-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
RESPONSE_HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
HTTP_STATUS = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ABORTED": 409,
    "ALREADY_EXISTS": 409,
    "RESOURCE_EXHAUSTED": 429,
    "CANCELLED": 499,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}


class WebApplication:
    """Static files contain no catalogue data, so only the API requires a token."""

    def __init__(
        self, services: PublicServices, admission: AdmissionController, audio: AudioServer
    ) -> None:
        self._services, self._admission, self._audio = services, admission, audio
        self._routes = ROUTES | {
            ("GET", "/api/access"): Route("Page/get_access", self._get_access),
            ("GET", "/api/audio-address"): Route("Page/sign_audio_address", self._sign_addresses),
            ("POST", "/api/segments"): Route("Page/recommend_segments", self._recommend_segments),
        }
        self._files = load_page_files()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        try:
            response = self._handle_request(Request(environ))
        except TimbrelError as error:
            response = _make_json_response(
                convert_error_to_dict(error), HTTP_STATUS.get(error.reason.status, 500)
            )
        response.headers.update(RESPONSE_HEADERS)
        return response(environ, start_response)

    def _handle_request(self, request: Request) -> Response:
        # Prevent DNS rebinding: any site can resolve its own host name to 127.0.0.1.
        host = re.sub(r":\d+$", "", request.host)
        if not self._admission.access.has_tokens and not is_loopback(host):
            message = "Without tokens, the Host header must be localhost or a loopback address."
            raise TimbrelError(Reason.ADDRESS_NOT_ALLOWED, message)
        if request.method in ("GET", "HEAD") and request.path in self._files:
            text, media_type = self._files[request.path]
            return Response(text, mimetype=media_type)
        if request.method in ("GET", "HEAD") and request.path in AUDIO_PATHS:
            self._audio.validate_address(request)
            with self._admission.admit_call(
                "Page/stream_audio",
                Permission.READ,
                self._audio.signed_call_headers,
                STREAM_TIMEOUT_SECONDS,
            ):
                return self._audio.stream_audio(request)
        route = self._routes.get((request.method, request.path))
        if route is None:
            return Response("No route matches this method and path.", 404)
        headers = {name.lower(): value for name, value in request.headers.items()}
        timeout = STREAM_TIMEOUT_SECONDS if request.method == "POST" else UNARY_TIMEOUT_SECONDS
        with self._admission.admit_call(route.label, route.permission, headers, timeout):
            if not _is_same_origin_call(request):
                message = f"API requests must be same-origin and have the {PAGE_HEADER} header."
                raise TimbrelError(Reason.ADDRESS_NOT_ALLOWED, message)
            result = route.handler(self._services, request)
            return result if isinstance(result, Response) else _make_json_response(result)

    def _get_access(self, services: PublicServices, request: Request) -> Json:
        return {"can_write": current_call.get().is_admin, "can_listen": self._audio.can_listen()}

    def _sign_addresses(self, services: PublicServices, request: Request) -> Json:
        return self._audio.sign_addresses(request.args.get("id", ""))

    def _recommend_segments(self, services: PublicServices, request: Request) -> Json:
        with self._audio.open_song_audio(request.args.get("song", "")) as file:
            return recommend_file(services, request, read_chunks(file))


def _is_same_origin_call(request: Request) -> bool:
    if PAGE_HEADER not in request.headers:
        return False
    # Sec-Fetch-Site takes precedence over Origin, since a proxy may have rewritten Host.
    if fetch_site := request.headers.get("Sec-Fetch-Site"):
        return fetch_site == "same-origin"
    return request.origin is None or request.origin.partition("://")[2] == request.host


def _make_json_response(body: dict[str, Any], status: int = 200) -> Response:
    return Response(json.dumps(body), status, mimetype="application/json")
