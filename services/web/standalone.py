"""The groups as one HTML file, which needs no server."""

import json
import posixpath
import re
from urllib.parse import quote

from timbrel.common.api.json_format import convert_message_to_dict
from timbrel.v1.groups_pb2 import ListGroupsResponse
from timbrel.web.assets import (
    LIBRARY_FILES,
    compute_digest,
    format_hash_source,
    read_static_file,
    render_page,
)
from timbrel.web.song_names import strip_directories

ENTRY_MODULE = "groups/standalone.js"
STYLE_SHEETS = ("base.css", "groups/graph.css", "groups/groups.css", "ui/components.css")
# The specifier of an import or a re-export. It does not match those in JSDoc's @import tags.
_SPECIFIER_PATTERN = re.compile(r'\bfrom ?"([\w@./-]+)"(?=;)')


def render_groups(response: ListGroupsResponse) -> str:
    """Return an HTML document with the styles, scripts and `response` inlined."""
    style = "".join(map(read_static_file, STYLE_SHEETS))
    import_map = json.dumps({"imports": _inline_modules(ENTRY_MODULE)})
    data = convert_message_to_dict(strip_directories(response))
    # Imported modules inherit a nonce, but not a hash. The data cannot contain its own digest.
    nonce = compute_digest(import_map + json.dumps(data))
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src {format_hash_source(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    return render_page(
        standalone=True,
        policy=policy,
        nonce=nonce,
        icon=_format_data_url("image/svg+xml", read_static_file("icon.svg")),
        style=style,
        import_map=import_map,
        entry_module=ENTRY_MODULE,
        data=data,
    )


def _inline_modules(entry_module: str) -> dict[str, str]:
    """Return a data URL for `entry_module` and each that it imports, by file name.

    A data URL cannot resolve a relative specifier, so every specifier becomes a file name.
    """
    urls: dict[str, str] = {}
    pending = [entry_module]

    def replace_specifier(match: re.Match[str]) -> str:
        relative_name = posixpath.join(posixpath.dirname(name), match[1])
        pending.append(LIBRARY_FILES.get(match[1]) or posixpath.normpath(relative_name))
        return f'from "{pending[-1]}"'

    while pending:
        if (name := pending.pop()) not in urls:
            source = _SPECIFIER_PATTERN.sub(replace_specifier, read_static_file(name))
            urls[name] = _format_data_url("text/javascript", source)
    return urls


def _format_data_url(media_type: str, text: str) -> str:
    return f"data:{media_type},{quote(text, safe=' /=:;,(){}[]$&|*+')}"
