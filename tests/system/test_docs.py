"""The manual's links, paths and error reasons agree with the repository."""

import re
from pathlib import Path

from tests.support.servers import ROOT
from timbrel import Reason

DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS]


def list_anchors(page: Path) -> set[str]:
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_docs_links_name_existing_files_and_headings():
    broken_links = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / (path or page.name)
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken_links.append(f"{page.name}: {path}#{anchor}")
    assert broken_links == []


def test_docs_name_existing_modules():
    modules = [
        path.as_posix()
        for directory in ("services", "benchmarks")
        for path in (ROOT / directory).rglob("*.py")
    ]
    missing_modules = [
        f"{page.name}: {name}"
        for page in PAGES
        for name in re.findall(r"`([\w/]+\.py)`", page.read_text("utf-8"))
        if not (ROOT / name).exists() and not any(path.endswith(f"/{name}") for path in modules)
    ]
    assert missing_modules == []


def test_readme_links_every_page():
    linked_names = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text("utf-8")))
    assert linked_names == {page.name for page in DOCS}


def test_api_page_lists_every_reason():
    names = set(re.findall(r"`([A-Z_]+)`", (ROOT / "docs/api.md").read_text("utf-8")))
    assert set(Reason) <= names
