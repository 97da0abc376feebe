"""The template and static files, shared by the server and the standalone file."""

import base64
import hashlib
import json
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

STATIC_DIRECTORY = Path(__file__).with_name("static")
MEDIA_TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".svg": "image/svg+xml",
}
# The file of each bare module specifier. `scripts/page-tools vendor` copies them from npm.
LIBRARY_FILES = {
    "@preact/signals": "vendor/preact-signals/signals.mjs",
    "@preact/signals-core": "vendor/preact-signals-core/signals-core.mjs",
    "htm": "vendor/htm/htm.mjs",
    "preact": "vendor/preact/preact.mjs",
    "preact/hooks": "vendor/preact/hooks.mjs",
    "regexparam": "vendor/regexparam/index.mjs",
    "wouter-preact": "vendor/wouter-preact/index.js",
    "wouter-preact/use-hash-location": "vendor/wouter-preact/use-hash-location.js",
}
IMPORT_MAP = json.dumps(
    {"imports": {specifier: f"./static/{name}" for specifier, name in LIBRARY_FILES.items()}}
)


def read_static_file(name: str) -> str:
    return (STATIC_DIRECTORY / name).read_text(encoding="utf-8")


def compute_digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def format_hash_source(text: str) -> str:
    """Return the Content Security Policy source that allows the inline script or style `text`."""
    return f"'sha256-{compute_digest(text)}'"


def render_page(**context: Any) -> str:
    loader = PackageLoader("timbrel.web", ".")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    return templates.get_template("page.html").render(context)


def load_page_files() -> dict[str, tuple[str, str]]:
    """Return `(text, media_type)` by URL path."""
    media_types = {
        path.relative_to(STATIC_DIRECTORY).as_posix(): MEDIA_TYPES[path.suffix]
        for path in sorted(STATIC_DIRECTORY.rglob("*"))
        if path.suffix in MEDIA_TYPES
    }
    page = render_page(
        standalone=False,
        import_map=IMPORT_MAP,
        # base.css sorts before the style sheets that override it.
        sheets=[name for name in media_types if name.endswith(".css")],
        modules=[name for name in media_types if name.endswith("js")],
    )
    return {"/": (page, "text/html")} | {
        f"/static/{name}": (read_static_file(name), media_type)
        for name, media_type in media_types.items()
    }
