"""The routes that forward to RPCs, without a browser."""

from dataclasses import replace

import pytest
import requests

from tests.support.catalogues import make_settings
from tests.support.web import ADMIN_TOKEN, READ_TOKEN, serve_test_page
from timbrel.web.api import FORWARDED_METHODS, ROUTES

WRITING_ROUTES = (
    "accept_suggestions add_songs audio build_groups cancel_job evaluate review_tags train"
)


@pytest.fixture(scope="module")
def send_post(tmp_path_factory):
    settings = make_settings(tmp_path_factory.mktemp("api"), workers=1)
    settings = replace(settings, read_token=READ_TOKEN, admin_token=ADMIN_TOKEN)
    with serve_test_page(settings) as url, requests.Session() as session:
        session.trust_env = False

        def send_request(name, body="{}", token=ADMIN_TOKEN, **headers):
            """Return the reason of the response's error."""
            headers |= {"X-Timbrel-Page": "1", "Authorization": f"Bearer {token}"}
            response = session.post(f"{url}api/{name}", body, headers=headers, timeout=60)
            return response.json()["error"]["reason"]

        yield send_request


def test_routes_include_every_forwarded_method():
    assert all(
        ("POST", f"/api/{name}") in ROUTES for names in FORWARDED_METHODS.values() for name in names
    )


def test_routes_that_write_need_admin_token_and_same_origin(send_post):
    for name in [*WRITING_ROUTES.split(), "list_jobs", "list_failures"]:
        assert send_post(name, token=READ_TOKEN) == "ADMIN_ONLY", name
        assert send_post(name, Origin="http://elsewhere.example") == "ADDRESS_NOT_ALLOWED", name


@pytest.mark.parametrize(
    "body", [b"", b"[1", b"7", b"\xff", b'{"unknown": 1}', b'{"offset": "x"}', b'{"offset": 1e99}']
)
def test_parse_message_rejects_invalid_json(send_post, body):
    assert send_post("search_songs", body) == "BAD_REQUEST"


def test_download_playlist_reports_no_matches(send_post):
    assert send_post("playlist") == "NO_MATCHES"
