import random
import subprocess
import sys
from itertools import combinations

import pytest
from playwright.sync_api import expect

from tests.support.web import MARKUP
from timbrel.v1.groups_pb2 import Edge, Group, ListGroupsResponse, Member
from timbrel.web.standalone import render_groups

SPECIAL_CHARACTERS = f"<!--<script>{MARKUP} & #?=% \u2028 夜"
TWO_GROUPS = ListGroupsResponse(
    groups=[
        Group(
            id=1,
            name="jazz",
            weight=0.7,
            stability=0.91,
            tags=[Member(name="jazz", weight=1), Member(name=SPECIAL_CHARACTERS, weight=0.2)],
            songs=[Member(name="s1", weight=1, label="Café Study")],
        ),
        Group(id=2, name=MARKUP, weight=0.3, tags=[Member(name=SPECIAL_CHARACTERS, weight=1)]),
    ],
    edges=[Edge(first=1, second=2, weight=0.25, tags=[SPECIAL_CHARACTERS], songs=["s1"])],
    note="The taggings name no users.",
)


@pytest.fixture
def open_groups(page, tmp_path):
    def open_file(response):
        file = tmp_path / "groups.html"
        file.write_text(render_groups(response), encoding="utf-8")
        page.goto(file.as_uri())

    return open_file


@pytest.mark.browser
def test_render_groups_is_self_contained_and_escapes_markup(page, open_groups):
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    open_groups(TWO_GROUPS)
    expect(page.get_by_text("The taggings name no users.")).to_be_visible()
    page.locator(".node").first.press("Enter")
    expect(page.locator(".statistics")).to_contain_text("Stability91%")
    expect(page.get_by_text("The data names no users for this group.")).to_be_visible()
    heavy_tag, light_tag = page.locator(".cloud.tag a").all()
    font_size_script = "word => parseFloat(getComputedStyle(word).fontSize)"
    assert heavy_tag.evaluate(font_size_script) > 1.5 * light_tag.evaluate(font_size_script)

    light_tag.click()
    expect(page.locator(".scores li")).to_have_text([f"{MARKUP}100%", "jazz20%"])
    assert page.locator("h1").text_content() == SPECIAL_CHARACTERS
    page.get_by_role("searchbox").fill("cafe")
    expect(page.locator(".results a")).to_have_text(["Café Study"])
    assert len(requested_urls) == 1


@pytest.mark.browser
def test_graph_edge_shows_shared_members_on_hover(page, open_groups):
    open_groups(TWO_GROUPS)
    page.locator(".edge .hit-area[d]").hover(force=True)
    expect(page.locator(".panel")).to_contain_text("25% overlap")
    expect(page.locator(".panel dd").last).to_have_text("Café Study")


@pytest.mark.parametrize(("group_count", "width"), [(1, 1280), (20, 320), (200, 1280)])
@pytest.mark.browser
def test_graph_labels_do_not_overlap(page, open_groups, group_count, width):
    rng, ids = random.Random(0), range(1, group_count + 1)
    groups = [
        Group(id=group_id, name="long name " * rng.randint(1, 9), weight=1 / group_id)
        for group_id in ids
    ]
    pairs = [pair for pair in combinations(ids, 2) if rng.random() < 2 / group_count]
    edges = [Edge(first=first, second=second, weight=rng.random()) for first, second in pairs]
    page.set_viewport_size({"width": width, "height": 800})
    open_groups(ListGroupsResponse(groups=groups, edges=edges))
    expect(page.locator(".canvas[style]")).to_be_visible()
    boxes = page.locator(".node").evaluate_all(
        "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) == group_count
    assert all(box["left"] >= 0 and box["right"] <= width for box in boxes)
    for a, b in combinations(boxes, 2):
        is_horizontally_disjoint = a["right"] <= b["left"] or b["right"] <= a["left"]
        assert is_horizontally_disjoint or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


@pytest.mark.browser
def test_render_groups_shows_placeholder_without_groups(page, open_groups):
    open_groups(ListGroupsResponse())
    expect(page.get_by_role("heading", level=1)).to_have_text("No groups yet")


def test_standalone_imports_no_http_library():
    code = "import sys, timbrel.web.standalone; print({'cheroot', 'werkzeug'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
