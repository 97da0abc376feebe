"""The page's access control, tested through a browser."""

from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from tests.support.web import ADMIN_TOKEN, READ_TOKEN, serve_test_page

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def token_site_url(populated_settings):
    with serve_test_page(
        replace(populated_settings, read_token=READ_TOKEN, admin_token=ADMIN_TOKEN)
    ) as url:
        yield url


@pytest.fixture
def other_origin_url(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://localhost:{server.server_port}/"
        server.shutdown()


def submit_token(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def test_token_is_requested_and_stored_per_tab(page, token_site_url, song_path):
    page.goto(f"{token_site_url}#/")
    expect(page.get_by_label("Token")).to_be_focused()
    submit_token(page, "not the token")
    expect(page.get_by_role("alert")).to_have_text("That token was not accepted.")
    submit_token(page, READ_TOKEN)
    page.reload()
    page.locator("input[type=file]").set_input_files(song_path)
    expect(page.get_by_role("region", name="genre")).to_contain_text("metal")

    assert page.context.storage_state() == {"cookies": [], "origins": []}
    other_tab = page.context.new_page()
    other_tab.goto(token_site_url)
    expect(other_tab.get_by_label("Token")).to_be_visible()


@pytest.mark.parametrize(("token", "shows_user_names"), [(READ_TOKEN, False), (ADMIN_TOKEN, True)])
def test_group_view_shows_user_names_only_to_admin(page, token_site_url, token, shows_user_names):
    page.goto(f"{token_site_url}#/group?id=1")
    submit_token(page, token)
    user_link = page.locator(".cloud.user a").first
    assert ("-fan-" in user_link.inner_text()) == shows_user_names
    user_link.click()
    expect(page.get_by_role("heading", name="Its groups")).to_be_visible()


def test_api_rejects_calls_from_another_origin(page, empty_site_url, other_origin_url):
    page.goto(other_origin_url)
    fetch_script = """([address, options]) =>
        fetch(address, options).then(response => response.type, () => "blocked")"""
    header_options = {"headers": {"X-Timbrel-Page": "1"}}
    assert (
        page.evaluate(fetch_script, [f"{empty_site_url}api/overview", header_options]) == "blocked"
    )
    assert page.evaluate(fetch_script, [f"{empty_site_url}api/overview", {}]) == "blocked"

    # A form submission has no CORS preflight, so the server must reject it.
    page.set_content(
        f'<form method="post" enctype="multipart/form-data" action="{empty_site_url}api/recommend">'
        "<button>Send</button></form>"
    )
    page.get_by_role("button").click()
    expect(page.get_by_text("ADDRESS_NOT_ALLOWED")).to_be_visible()


def test_page_cannot_be_framed_by_another_origin(browser, empty_site_url, other_origin_url):
    with browser.new_page() as page:
        page.goto(other_origin_url)
        with page.expect_console_message(lambda message: "frame-ancestors" in message.text):
            page.set_content(f'<iframe src="{empty_site_url}"></iframe>')
        expect(page.frame_locator("iframe").locator(".site-header")).to_have_count(0)
