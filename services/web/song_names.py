"""Remove directories from the groups' song ids, which would reveal login names in a shared page."""

import re
from collections import Counter
from pathlib import PureWindowsPath

from timbrel.v1.groups_pb2 import ListGroupsResponse

# The start of a POSIX, home-relative, UNC or Windows path, or of a URL.
_ABSOLUTE_PATTERN = re.compile(r"/|~[\w.-]*/|\\\\|[A-Za-z]:[\\/]|[A-Za-z][\w+.-]*://")


def strip_directories(response: ListGroupsResponse) -> ListGroupsResponse:
    """Return a copy with file names in place of absolute paths. Distinct ids remain distinct."""
    stripped = ListGroupsResponse()
    stripped.CopyFrom(response)
    members = [member for group in stripped.groups for member in (*group.songs, *group.users)]
    names = {member.name for member in members}.union(*(edge.songs for edge in stripped.edges))
    replacements = _build_replacements(names)
    for member in members:
        if replacement := replacements.get(member.name):
            member.label = member.label.replace(member.name, replacement)
            member.name = replacement
        # A label is "ARTIST - TITLE", and some programs give an untitled file's path as its title.
        member.label = " - ".join(map(_strip_directory, member.label.split(" - ", 1)))
    for edge in stripped.edges:
        edge.songs[:] = [replacements.get(song_id, song_id) for song_id in edge.songs]
    return stripped


def _build_replacements(names: set[str]) -> dict[str, str]:
    """Map each absolute path in `names` to its file name, with a number if that is in use."""
    replacements, used_names, counts = {}, set(names), Counter[str]()
    for path in sorted(filter(_ABSOLUTE_PATTERN.match, names)):
        name = file_name = _strip_directory(path)
        while name in used_names:
            counts[file_name] += 1
            name = f"{file_name} ({counts[file_name] + 1})"
        used_names.add(name)
        replacements[path] = name
    return replacements


def _strip_directory(text: str) -> str:
    # A Windows path accepts both separators.
    return (PureWindowsPath(text).name or text) if _ABSOLUTE_PATTERN.match(text) else text
