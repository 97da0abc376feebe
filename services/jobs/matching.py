"""Decide which of several copies of one recording each moved file is."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from timbrel.common.api.signatures import strip_ctime


class FileFacts(NamedTuple):
    """What is known of a file: as it is now, or as it was when its songs were stored."""

    path: str
    signature: str
    inode: str
    explicit_id: str


def match_files(new_files: Sequence[FileFacts], old_files: Sequence[FileFacts]) -> dict[int, int]:
    """Return the index in `old_files` for each index in `new_files` that has a match.

    Each criterion pairs the files for which it is unambiguous. The rest are paired in order.
    """
    new, old = dict(enumerate(new_files)), dict(enumerate(old_files))
    matches: dict[int, int] = {}
    for get_key in _iterate_criteria(max(file.path.count("/") for file in new_files)):
        if len(new) * len(old) <= 1:
            break
        old_indices = _group_indices(old, get_key)
        for key, new_indices in _group_indices(new, get_key).items():
            if key and len(new_indices) == len(old_indices[key]) == 1:
                matches[new_indices[0]] = old_indices[key][0]
                del new[new_indices[0]], old[old_indices[key][0]]
    return matches | dict(zip(new, old, strict=False))


def _iterate_criteria(max_depth: int) -> Iterator[Callable[[FileFacts], Hashable]]:
    """Yield key functions, the most reliable first. An empty key matches nothing."""
    yield lambda file: file.explicit_id
    # Renaming keeps all of these. An inode alone may have been reused by another copy.
    yield lambda file: file.inode and (file.inode, strip_ctime(file.signature))
    yield lambda file: file.path
    yield lambda file: strip_ctime(file.signature)
    for depth in range(max_depth, 0, -1):
        yield partial(_get_path_suffix, depth)
    yield lambda file: file.inode
    yield lambda file: file.path.rpartition("/")[0]


def _get_path_suffix(depth: int, file: FileFacts) -> str:
    return "/".join(file.path.split("/")[-depth:])


def _group_indices(
    files: dict[int, FileFacts], get_key: Callable[[FileFacts], Hashable]
) -> dict[Hashable, list[int]]:
    indices = defaultdict(list)
    for index, file in files.items():
        indices[get_key(file)].append(index)
    return indices
