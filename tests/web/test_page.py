import re

import pytest
from playwright.sync_api import expect

from tests.support.catalogues import make_settings
from tests.support.web import MARKUP, TOPICS, serve_test_page
from timbrel.common.core.limits import MAX_AUDIO_BYTES

pytestmark = pytest.mark.browser


def upload_file(page, url, file):
    page.goto(f"{url}#/")
    page.locator("input[type=file]").set_input_files(file)


def locate_title(page):
    return page.get_by_role("heading", level=1)


def locate_card(page, name):
    return page.locator(".card").filter(has=page.get_by_role("heading", name=name, exact=True))


def test_upload_view_shows_player_tags_evidence_and_groups(page, site_url, song_path):
    upload_file(page, site_url, song_path)
    top_tag = locate_card(page, "genre").get_by_role("listitem").first
    expect(top_tag).to_contain_text(re.compile(r"^metal.*[01]\.\d\d$"))
    expect(locate_card(page, "genre").locator(".source")).to_have_text("catalogue")
    expect(locate_card(page, "vocal").locator(".source")).to_have_text("pretrained")
    expect(locate_card(page, "Its neighbours' groups").get_by_role("link").first).to_be_visible()
    page.get_by_role("button", name="Play new song.wav").click()
    expect(page.locator("audio")).to_have_js_property("duration", 8)

    top_tag.get_by_role("link", name="Evidence").first.click()
    expect(locate_title(page)).to_contain_text("<b>metal</b> study")
    expect(locate_card(page, "Evidence songs")).to_be_visible()

    methods = []
    page.on("request", lambda request: methods.append(request.method))
    page.go_back()
    expect(locate_title(page)).to_have_text("new song.wav")
    expect(top_tag).to_contain_text("metal")
    assert "POST" not in methods


def test_drop_returns_pretrained_tags_before_training(page, empty_site_url, song_path):
    page.goto(f"{empty_site_url}#/")
    expect(page.get_by_text("There is no model yet")).to_contain_text("timbrel train")
    files = page.evaluate_handle(
        """bytes => {
            const files = new DataTransfer();
            files.items.add(new File([Uint8Array.fromHex(bytes)], "dropped.wav"));
            return files;
        }""",
        song_path.read_bytes().hex(),
    )
    page.dispatch_event("main", "drop", {"dataTransfer": files})
    expect(locate_title(page)).to_have_text("dropped.wav")
    expect(locate_card(page, "genre").locator(".source")).to_have_text("pretrained")
    expect(locate_card(page, "Evidence songs")).to_have_count(0)


def test_groups_view_shows_build_command_without_groups(page, empty_site_url):
    page.goto(f"{empty_site_url}#/groups")
    expect(locate_title(page)).to_have_text("No groups yet")
    expect(page.locator("code")).to_have_text("timbrel groups build")


def test_upload_view_reports_non_audio_file(page, site_url):
    upload_file(
        page, site_url, {"name": "notes.mp3", "mimeType": "audio/mpeg", "buffer": b"words" * 99}
    )
    expect(page.get_by_role("alert")).to_contain_text("audio")
    page.get_by_role("button", name="Play notes.mp3").click()
    expect(page.get_by_text("This browser cannot play the file.")).to_be_visible()
    expect(page.get_by_role("button", name="Choose another")).to_be_visible()


def test_upload_view_rejects_oversized_file(page, site_url, tmp_path):
    with (tmp_path / "huge.wav").open("wb") as sparse_file:
        sparse_file.truncate(MAX_AUDIO_BYTES + 1)
    upload_file(page, site_url, sparse_file.name)
    expect(page.get_by_role("alert")).to_have_text("The file is larger than 4 GiB.")


def test_router_reports_invalid_urls(page, site_url):
    for route, expected_text in {
        "song?id=absent": "absent",
        "group?id=99": "no such group",
        "constructor": "nothing at this address",
        "member?kind=__proto__&name=x": "names nothing",
    }.items():
        page.goto(f"{site_url}#/{route}")
        expect(page.get_by_role("alert")).to_contain_text(expected_text)


def test_page_reports_stopped_server(page, tmp_path):
    with serve_test_page(make_settings(tmp_path, workers=1)) as url:
        page.goto(f"{url}#/")
        expect(page.get_by_text("Drop a song here")).to_be_visible()
    page.get_by_role("link", name="Groups", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("Timbrel did not answer")


def test_graph_navigates_to_group_and_member_views(page, site_url):
    page.goto(f"{site_url}#/groups")
    expect(page.locator(".node")).to_have_count(len(TOPICS))
    node = page.locator(".node", has_text="techno")
    node.locator("i").hover()
    expect(page.locator(".panel dd").first).to_contain_text("electronic")
    node.locator("i").click()
    for cloud, member in {"Tags": "rave", "Artists": "techno machine", "Songs": "techno"}.items():
        locate_card(page, cloud).get_by_role("link", name=member).first.click()
        expect(locate_card(page, "Its groups").get_by_role("link").first).to_contain_text("techno")
        page.go_back()
    expect(locate_card(page, "Users").get_by_role("link").first).to_contain_text("techno-fan")
    page.reload()
    expect(locate_title(page)).to_contain_text("techno")
    expect(page.locator(".statistics")).to_contain_text(re.compile(r"Stability>?\d+%"))


def test_file_chooser_is_keyboard_accessible(page, site_url, song_path):
    page.goto(f"{site_url}#/")
    button = page.get_by_role("button", name="Choose a file")
    expect(button).to_be_visible()
    with page.expect_file_chooser() as chooser:
        for _ in ["Timbrel", "Library", "Review", "Overview", "Groups", "Tag a song", "Choose"]:
            page.keyboard.press("Tab")
        expect(button).to_be_focused()
        page.keyboard.press("Enter")
    chooser.value.set_files(song_path)
    expect(page.get_by_role("heading", name="new song.wav")).to_be_focused()


def test_search_adds_one_history_entry(page, site_url):
    page.goto(f"{site_url}#/groups")
    expect(locate_title(page)).to_have_text("4 groups")
    page.keyboard.type("/FAN-11")
    expect(locate_title(page)).to_have_text("FAN-11")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(locate_card(page, "Its groups")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("FAN-11")
    page.go_back()
    expect(locate_title(page)).to_have_text("4 groups")


def test_search_reports_no_matches(page, site_url):
    page.goto(f"{site_url}#/search?q=polka")
    expect(page.get_by_text("Nothing in the clouds matches.")).to_be_visible()
    page.get_by_role("link", name="tag", exact=True).click()
    expect(page.get_by_text("This tag is in no group.")).to_be_visible()


def test_page_renders_markup_as_text(page, site_url):
    page.goto(f"{site_url}#/song?id=metal-1")
    locate_card(page, "mood").get_by_role("link", name=MARKUP).click()
    expect(locate_title(page)).to_have_text(MARKUP)
    locate_card(page, "Its groups").get_by_role("link").first.click()
    expect(locate_card(page, "Tags")).to_contain_text(MARKUP)
    expect(page.locator("main img, main script")).to_have_count(0)
