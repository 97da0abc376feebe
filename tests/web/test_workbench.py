"""The library, song, review and overview views, in one process and with the services apart."""

import csv
import re
import shutil
import subprocess
from contextlib import ExitStack
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.support.audio import synthesise_music, write_audio
from tests.support.catalogues import add_songs, make_settings, make_toy_songs
from tests.support.processes import ServiceProcesses
from tests.support.servers import HOST, ROOT, TOOLS, wait_until
from tests.support.web import ADMIN_TOKEN, MARKUP, READ_TOKEN, serve_test_page
from timbrel import Client
from timbrel.common.api.services import SERVICES
from timbrel.v1.song_pb2 import Tagging

pytestmark = pytest.mark.browser

VIEWS = [
    *["", "library", "library?q=metal xyzzy&bpm=1:400", "song?id=metal-1", "overview"],
    *[f"review?by={mode}" for mode in ("song", "tag", "suspect", "missing")],
    *["groups", "group?id=1", "search?q=e", "member?kind=tag&name=rave"],
]


@pytest.fixture(scope="module", params=["one process", "services apart"])
def site(request, populated_settings, tmp_path_factory):
    """The page's URL, and a client of its copy of the catalogue, which has one wrong genre."""
    directory = tmp_path_factory.mktemp("workbench")
    settings = replace(populated_settings, home=str(directory / "home"))
    shutil.copytree(populated_settings.home, settings.home)
    with ExitStack() as stack:
        client, services = stack.enter_context(Client(settings=settings)), set(SERVICES)
        song = write_audio(directory / "unplayable.wma", synthesise_music(6), bit_rate=48_000)
        wrong_song = {"id": "ambient-2", "genre": "metal"}
        add_songs(client, directory, [wrong_song, {"id": "wma", "path": song}])
        if request.param == "services apart":
            roles = services - {"recommend"}
            processes = stack.enter_context(ServiceProcesses(directory, roles, workers=1))
            addresses = {f"{role}_server": f"{HOST}:{processes.ports[role]}" for role in roles}
            settings, services = replace(settings, **addresses), {"recommend"}
        yield stack.enter_context(serve_test_page(settings, services)), client


def open_view(page, url, view):
    page.goto(f"{url}#/{view}")
    # The previous view remains until the next render.
    page.evaluate("new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)))")
    expect(page.get_by_role("heading", level=1)).to_be_visible()
    expect(page.locator(".loading, [aria-busy=true]")).to_have_count(0)
    # A short song must not end before a slow test observes it.
    page.locator("audio").evaluate("audio => { audio.loop = true; }")


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def list_decisions(client):
    return {
        (song.id, decision.tag.text, decision.accepted)
        for song in client.songs()
        for decision in song.decisions
    }


def wait_for_playback(page):
    audio = page.locator("audio")
    wait_until(lambda: audio.evaluate("audio => !audio.paused && audio.currentTime > 0"), 60)


def test_library_view_searches_filters_sorts_and_downloads(page, site, tmp_path):
    url, client = site
    open_view(page, url, "library")
    page.get_by_role("searchbox").fill("techno xqzvbn")
    expect(page.get_by_role("group", name="Read as")).to_contain_text("techno")
    expect(page.get_by_role("group", name="Ignored")).to_contain_text("xqzvbn")
    page.get_by_role("group", name="tempo").get_by_role("link").first.click()
    expect(page.get_by_role("link", name="Remove the filter")).to_contain_text("bpm")
    page.get_by_role("link", name="Remove the filter").click()
    expect(page).to_have_url(re.compile("xqzvbn$"))
    page.get_by_label("Sort by").select_option("-title")
    expect(page).to_have_url(re.compile(r"q=techno\+xqzvbn&order=-title$"))
    page.reload()
    expected = client.search_songs("techno xqzvbn", order="-title", limit=25).hits
    titles = [hit.title or hit.id for hit in expected]
    expect(page.locator(".songs .song-link b")).to_have_text(titles)

    contents = []
    for label in ("Playlist (.m3u8)", "CSV (.csv)"):
        click_button(page, "Download")
        with page.expect_download() as download:
            click_button(page, label)
        contents.append(download.value.path().read_text("utf-8-sig").splitlines())
    assert contents[0][0] == "#EXTM3U"
    assert any(line.endswith("techno-1.wav") for line in contents[0])
    rows = list(csv.DictReader(contents[1]))
    assert [row["id"] for row in rows] == [hit.id for hit in expected]
    assert all(row["suggested_bpm"] and not row["bpm"] for row in rows)

    page.get_by_role("link", name="More like").first.click()
    expect(page.get_by_role("link", name="Remove the filter like")).to_be_visible()
    expect(page.locator(".songs .song-link").first).to_contain_text("techno")


def test_player_transcodes_seeks_and_continues_between_views(page, site):
    open_view(page, site[0], "song?id=wma")
    page.locator(".song-header .play").click()
    wait_for_playback(page)
    assert "/audio/transcoded" in page.locator("audio").evaluate("audio => audio.src")
    page.locator(".neighbours .play").first.click()
    expect(page.locator("audio")).to_have_js_property("duration", 8)
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
    wait_for_playback(page)
    page.get_by_role("region", name="Player").get_by_role("button", name="Pause").click()
    page.get_by_label("Position").fill("6")
    expect(page.locator("audio")).to_have_js_property("currentTime", 6)


def test_song_view_records_decisions_and_shows_tags_over_time(page, site):
    url, client = site
    open_view(page, url, "song?id=techno-1")
    expect(page.locator(".statistics").first).to_contain_text("bpm")
    page.get_by_role("list", name="Given").get_by_role("button", name="Reject techno").click()
    expect(page.get_by_role("list", name="Rejected")).to_contain_text("techno")
    page.get_by_label("Add a tag").fill("saxo")
    page.get_by_role("option", name="saxophone").first.click()
    expect(page.get_by_role("list", name="Accepted")).to_contain_text("saxophone")
    decisions = {("techno-1", "techno", False), ("techno-1", "saxophone", True)}
    assert list_decisions(client) == decisions
    for name in ("techno", "saxophone"):
        click_button(page, f"Withdraw the decision on {name}")
    wait_until(lambda: not list_decisions(client))
    click_button(page, "Analyse over time")
    expect(page.locator(".timeline .run").first).to_be_visible()


def test_review_view_works_from_the_keyboard_and_retries_an_unsaved_decision(page, site):
    url, client = site
    open_view(page, url, "review?by=tag")
    page.keyboard.press("Space")
    wait_for_playback(page)
    page.keyboard.press("a")
    expect(page.locator("[aria-pressed=true]")).to_have_count(1)
    page.keyboard.press("r")
    wait_until(lambda: sorted(item[2] for item in list_decisions(client)) == [False, True])
    page.keyboard.press("u")
    wait_until(lambda: [item[2] for item in list_decisions(client)] == [True])

    page.route("**/api/review_tags*", lambda route: route.abort())
    page.keyboard.press("r")
    expect(page.get_by_role("alert")).to_contain_text("1 decision not saved")
    page.unroute("**/api/review_tags*")
    click_button(page, "Retry")
    expect(page.get_by_role("alert")).to_have_count(0)
    wait_until(lambda: len(list_decisions(client)) == 2)
    for count in (1, 0):
        click_button(page, "Undo")
        wait_until(lambda count=count: len(list_decisions(client)) == count)


def test_review_view_accepts_in_bulk_after_a_preview_and_lists_suspects(page, site):
    url, client = site
    open_view(page, url, "review")
    page.keyboard.press("b")
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("slider").fill("0.5")
    expect(dialog).to_contain_text(re.compile(r"0\.50.*Expected precision\d+%"))
    expect(dialog.locator("[aria-busy=true]")).to_have_count(0)
    button = dialog.get_by_role("button", name=re.compile(r"Accept [1-9]"))
    count = int(button.inner_text().split()[1])
    assert not list_decisions(client)
    button.click()
    expect(dialog).to_have_count(0)
    assert len(list_decisions(client)) == count
    click_button(page, "Undo")
    wait_until(lambda: not list_decisions(client))

    open_view(page, url, "review?by=suspect&attribute=genre")
    expect(page.locator(".review-row").first).to_contain_text("metal")
    expect(page.locator(".review .song-link").first).to_have_attribute(
        "href", "#/song?id=ambient-2"
    )


def test_overview_view_adds_songs_and_runs_jobs(page, site, song_path):
    url, client = site
    open_view(page, url, "overview")
    expect(page.get_by_role("region", name="Coverage")).to_contain_text("genre")
    latest_job = page.locator(".jobs > li").first
    page.locator("input[type=file]").set_input_files(song_path)
    expect(page.locator(".tiles")).to_contain_text("Songs26")
    assert any(song.id.endswith("/new song.wav") for song in client.songs())
    playlist = client.build_playlist(files_only=True, limit=99)
    assert not any(song.id.startswith("upload/") for song in playlist.songs)
    for label in ("Train", "Measure quality"):
        click_button(page, label)
        expect(latest_job).to_contain_text(re.compile(f"{label}.*succeeded"), timeout=120_000)
    expect(page.get_by_role("table", name="Quality")).to_contain_text("genre")
    click_button(page, "Build groups")
    expect(latest_job).to_contain_text(re.compile("Build groups.*succeeded"), timeout=120_000)


def test_library_view_holds_one_page_of_rows(page, tmp_path):
    settings = make_settings(tmp_path, workers=1)
    with Client(settings=settings) as client:
        add_songs(client, tmp_path, make_toy_songs(110))
    with serve_test_page(settings) as url:
        open_view(page, url, "library")
        for page_number in range(2, 6):
            expect(page.locator("tbody tr")).to_have_count(25)
            page.get_by_role("link", name="Next").click()
            expect(page.get_by_text(f"Page {page_number} of 5")).to_be_visible()
        expect(page.locator("tbody tr")).to_have_count(10)


@pytest.mark.parametrize("view", ["library", "overview"])
def test_view_shows_first_steps_for_an_empty_catalogue(page, empty_site_url, view):
    open_view(page, empty_site_url, view)
    expect(page.get_by_role("region", name="First steps")).to_contain_text("timbrel add")


def test_views_have_no_controls_and_accept_no_changes_with_a_read_token(page, populated_settings):
    settings = replace(populated_settings, read_token=READ_TOKEN, admin_token=ADMIN_TOKEN)
    with serve_test_page(settings) as url:
        page.goto(url)
        page.get_by_label("Token").fill(READ_TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator(".songs")).to_be_visible()
        for view in ("library", "song?id=metal-1", "review", "overview"):
            open_view(page, url, view)
            controls = re.compile("^(Play|Accept|Reject|Undo|Train|Add|Build)")
            expect(page.get_by_role("button", name=controls)).to_have_count(0)
        headers = {"X-Timbrel-Page": "1", "Authorization": f"Bearer {READ_TOKEN}"}
        for name in ("review_tags", "accept_suggestions", "add_songs", "train", "audio"):
            assert page.request.post(f"{url}api/{name}", headers=headers).status == 403


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (320, "dark")])
def test_every_view_is_accessible_fits_and_keeps_markup_as_text(
    page, populated_settings, tmp_path, width, scheme
):
    subprocess.run([ROOT / "scripts/page-tools", "install"], check=True)
    axe_source = (TOOLS / "page/node_modules/axe-core/axe.min.js").read_text("utf-8")
    settings = replace(populated_settings, home=str(tmp_path / "home"))
    shutil.copytree(populated_settings.home, settings.home)
    with Client(settings=settings) as client:
        client.retag("techno-2", add=[Tagging(text=MARKUP, attribute="mood")])
    requested_urls, violations = [], []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.set_viewport_size({"width": width, "height": 720})
    page.emulate_media(color_scheme=scheme)
    page.add_init_script(axe_source)
    with serve_test_page(settings) as url:
        for view in VIEWS:
            open_view(page, url, view)
            expect(page.get_by_role("alert")).to_have_count(0)
            expect(page.locator("main img, main script, main b b")).to_have_count(0)
            assert page.evaluate("document.documentElement.scrollWidth") == width, view
            report = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")
            violations += [
                (view, violation["id"], violation["nodes"][0]["html"])
                for violation in report["violations"]
                if violation["impact"] in ("serious", "critical")
            ]
    assert not violations
    assert all(address.startswith(url) for address in requested_urls)
