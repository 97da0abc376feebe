"""Find the audio file that a table's path refers to.

Paths are strings, because a `Path` for each row would take longer than reading the row.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.hidden_names import is_skipped_directory
from timbrel.tables.paths import (
    ParsedPath,
    expand_path,
    fold_name,
    has_audio_suffix,
    is_remote_address,
    parse_path,
    remove_audio_suffix,
)

# A foreign path may be here without its volume, or below the mount points of macOS and WSL.
_MOUNT_DIRECTORIES = ("/Volumes", "/mnt")

type _Match = tuple[list[str], int]  # The files, and how many leading parts did not match.


class AudioLocator:
    """Resolves paths relative to `directory`, the table's, or searches `audio_root`.

    `read_paths` yields every path in the table. It is called only if a path matches in part.
    """

    def __init__(
        self, directory: str, audio_root: str | None, read_paths: Callable[[], Iterable[str]]
    ) -> None:
        self._directory, self._root, self._read_paths = directory, audio_root, read_paths
        self._list_directory = lru_cache(256)(_list_directory)
        self._find_directories = lru_cache(4096)(self._search_directories)

    def locate_file(self, text: str) -> tuple[str, TimbrelError | None]:
        """Return the absolute path or remote address for `text`, and the error if there is one.

        Without `audio_root`, a missing file is not an error here: it fails when it is opened.
        """
        if not text or is_remote_address(text):
            return text, None
        files, unmatched_count = self._match_files(text)
        if len(files) == 1 and not (unmatched_count and self._has_competing_path(files[0], text)):
            return files[0], None
        error = None
        if len(files) > 1:
            examples = ", ".join(map(repr, sorted(files)[:3]))
            message = f"{text!r} is ambiguous: it matches {len(files):,} files, such as {examples}."
            error = TimbrelError(Reason.BAD_SONG, f"{message} Give its directory and extension.")
        elif files:
            message = (
                f"{text!r} is ambiguous: {files[0]!r} matches another row's path at least as well."
            )
            error = TimbrelError(Reason.BAD_SONG, message)
        elif self._root:
            error = TimbrelError(
                Reason.AUDIO_UNREADABLE, f"No file under {self._root} matches {text!r}."
            )
        path = expand_path(text).replace("\\", "/")
        return os.path.normpath(os.path.join(self._root or self._directory, path)), error

    def _match_files(self, text: str) -> _Match:
        text = expand_path(text)
        base = self._root or self._directory
        # A backslash is a separator, unless a local file has one in its name.
        literal_path = os.path.normpath(os.path.join(base, text))
        if os.path.isfile(literal_path):
            return [literal_path], 0
        paths = parse_path(text)
        for path in paths:
            if files := self._find_files(os.path.join(base, path.text)):
                return files, 0
        for path in paths:
            files, unmatched_count = self._search_root(path) if self._root else ([], 0)
            if not files and path.is_foreign:
                files, unmatched_count = self._search_foreign_path(path.parts)
            if files:
                return files, unmatched_count
        # With `audio_root`, a path may still be relative to the table.
        return self._find_files(
            os.path.join(self._directory, paths[0].text)
        ) if self._root else [], 0

    def _search_foreign_path(self, parts: Sequence[str]) -> _Match:
        """Try the path on this machine, and then its longest suffix below the table's directory."""
        if len(parts) > 1:
            volume_path = "/".join([parts[0].removesuffix(":"), *parts[1:]])
            volume_length = 2 if parts[0] == "Volumes" else 1
            candidates = [f"{mount}/{volume_path}" for mount in _MOUNT_DIRECTORIES]
            for candidate in ("/" + "/".join(parts[volume_length:]), *candidates):
                if files := self._find_files(candidate):
                    return files, 0
        for start in range(0 if self._root else len(parts)):
            if files := self._find_files("/".join([self._directory, *parts[start:]])):
                return files, len(parts) - _count_common_parts(parts, files[0])
        return [], 0

    def _search_root(self, path: ParsedPath) -> _Match:
        """Return the files with this name that share the most parent directories with `path`."""
        if not (parts := path.parts):
            return [], 0
        name = fold_name(parts[-1])
        # The second lookup finds a file that was converted to another format.
        files = self._root_index.get(name) or self._root_index.get(remove_audio_suffix(name), [])
        counts = [_count_common_parts(parts, file) for file in files]
        best_count = max(counts, default=0)
        return [
            file for file, count in zip(files, counts, strict=True) if count == best_count
        ], len(parts) - best_count

    def _has_competing_path(self, file: str, text: str) -> bool:
        return self._best_paths[file][1] != {_fold_path(text)}

    @cached_property
    def _best_paths(self) -> dict[str, tuple[int, set[str]]]:
        """For each file, the most parts that a row's path shares with it, and up to two such paths.

        If only `B/01.mp3` exists, this keeps the row for `A/01.mp3` from taking it.
        """
        best_paths: dict[str, tuple[int, set[str]]] = defaultdict(lambda: (0, set()))
        for text in self._read_paths():
            files = self._match_files(text)[0] if text and not is_remote_address(text) else []
            if len(files) == 1:
                count = max(
                    _count_common_parts(path.parts, files[0])
                    for path in parse_path(expand_path(text))
                )
                best_count, paths = best_paths[files[0]]
                if count > best_count:
                    best_paths[files[0]] = count, {_fold_path(text)}
                elif count == best_count and len(paths) < 2:
                    paths.add(_fold_path(text))
        return best_paths

    @cached_property
    def _root_index(self) -> dict[str, list[str]]:
        """The files below `audio_root`, by the keys of `_get_name_keys`."""
        index = defaultdict(list)
        visited = set()
        for directory, subdirectories, names in os.walk(self._root or "", followlinks=True):
            if (real_path := os.path.realpath(directory)) in visited:
                subdirectories.clear()
                continue
            visited.add(real_path)
            subdirectories[:] = sorted(
                name for name in subdirectories if not is_skipped_directory(name)
            )
            for name in names:
                for key in _get_name_keys(name):
                    index[key].append(os.path.join(directory, name))
        return index

    def _find_files(self, path: str) -> list[str]:
        """Return the files at `path`, ignoring case, Unicode form and a missing suffix."""
        directory, name = os.path.split(os.path.normpath(path))
        return self._find_entries(directory, name, os.path.isfile)

    def _search_directories(self, path: str) -> list[str]:
        parent, name = os.path.split(path)
        if os.path.isdir(path):
            return [path]
        return (
            self._find_entries(parent, name, os.path.isdir)
            if name and path.count("/") < 100
            else []
        )

    def _find_entries(
        self, directory: str, name: str, has_type: Callable[[str], bool]
    ) -> list[str]:
        paths = []
        for parent in self._find_directories(directory):
            names = self._list_directory(parent).get(fold_name(name), [])
            paths += [os.path.join(parent, entry) for entry in ([name] if name in names else names)]
        return list(filter(has_type, paths))


def _list_directory(directory: str) -> dict[str, list[str]]:
    """Return the entries by the keys of `_get_name_keys`; none if `directory` is unreadable."""
    entries = defaultdict(list)
    try:
        names = os.listdir(directory)
    except OSError:
        return {}
    for name in names:
        for key in _get_name_keys(name):
            entries[key].append(name)
    return entries


def _get_name_keys(name: str) -> list[str]:
    """Return the folded name and, for an audio file, the folded name without its extension."""
    key = fold_name(name)
    return [key, fold_name(remove_audio_suffix(key))] if has_audio_suffix(key) else [key]


def _fold_path(text: str) -> str:
    return fold_name(text.replace("\\", "/"))


def _count_common_parts(parts: Sequence[str], file: str) -> int:
    """Return how many trailing parts `parts` and `file` share, given that their names match."""
    count = 1
    for part, file_part in zip(parts[-2::-1], file.split("/")[-2::-1], strict=False):
        if fold_name(part) != fold_name(file_part):
            break
        count += 1
    return count
