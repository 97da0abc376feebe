"""Walk a directory for audio, without opening any file."""

import os
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from operator import attrgetter

from timbrel.common.api.signatures import format_file_signature
from timbrel.common.core.hidden_names import is_hidden_name, is_skipped_directory
from timbrel.tables.paths import has_audio_suffix

# Files that music directories hold besides music. Any other file is recognised by its content.
NON_AUDIO_SUFFIXES = frozenset(
    "7z accurip asd bak bmp csv cue dat db doc docx exe ffp gif gz heic htm html ico ini itc itdb "
    "itl jpeg jpg json jsonl lnk log lrc m3u m3u8 md md5 mid midi nfo npy ods part pdf plist pls "
    "png rar rtf sfk sfv sh sqlite srt svg tar tif tiff tmp toc torrent tsv txt url webp wpl xls "
    "xlsm xlsx xml xspf yaml yml zip".split()
)

type File = tuple[str, os.stat_result | OSError]


class DirectoryWalker:
    """Follows links, and walks each directory once over all calls."""

    def __init__(self) -> None:
        self.skipped_directories: list[str] = []
        self.skipped_files: list[str] = []
        self._visited: set[tuple[int, int]] = set()

    def iterate_files(self, root: str) -> Iterator[File]:
        """Yield each file's path and status, or the error for a file or a directory."""
        pending = [root]
        while pending:
            directory = pending.pop()
            try:
                descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
                try:
                    files = self._scan_directory(directory, descriptor, pending)
                finally:
                    os.close(descriptor)
            except OSError as error:
                files = [(directory, error)]
            yield from files

    def iterate_signatures(self, root: str) -> Iterator[tuple[str, str | OSError]]:
        """As `iterate_files`, with each status as a signature."""
        for path, status in self.iterate_files(root):
            yield path, status if isinstance(status, OSError) else format_file_signature(status)

    def _scan_directory(self, directory: str, descriptor: int, pending: list[str]) -> list[File]:
        """Return the files, and add the subdirectories to `pending`.

        A stat relative to `descriptor` avoids resolving the directory's path for each file.
        """
        status = os.fstat(descriptor)
        if (status.st_dev, status.st_ino) in self._visited:
            return []
        self._visited.add((status.st_dev, status.st_ino))
        files: list[File] = []
        prefix = directory.rstrip(os.sep) + os.sep
        for entry in sorted(os.scandir(descriptor), key=attrgetter("name")):
            name = entry.name
            path, is_hidden = prefix + name, name[0] == "." and is_hidden_name(name)
            try:
                if not entry.is_dir():
                    suffix = name.rpartition(".")[2].lower()
                    if not is_hidden and suffix not in NON_AUDIO_SUFFIXES:
                        files.append((path, entry.stat()))
                    # Most hidden files are not audio, and `._` files are macOS resource forks.
                    elif has_audio_suffix(name) and not name.startswith("._"):
                        self.skipped_files.append(path)
                elif is_skipped_directory(name):
                    self.skipped_directories.append(path)
                else:
                    # Real directories first, so that a song's id is not a path through a link.
                    pending.insert(0 if entry.is_symlink() else len(pending), path)
            except OSError as error:
                if not is_hidden:
                    files.append((path, error))
        return files


@dataclass(frozen=True)
class CompletedScan:
    """A walk that `add` reuses. It adds only the files of `selected_paths`."""

    walker: DirectoryWalker
    signatures: Mapping[str, Mapping[str, str | OSError]]  # By absolute directory, then by path.
    selected_paths: Container[str]
