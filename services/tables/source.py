"""A table's file: its limits, its encoding and its lines."""

import re
import stat
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

from timbrel.common.core import limits
from timbrel.common.core.errors import Reason, TimbrelError

MAX_RECORD_LENGTH = 8_000_000  # Characters. This bounds the memory that a text table needs.
_BLOCK_BYTES = 1 << 16
# The shortest prefix that ends between characters in both UTF-8 and UTF-16.
_TO_CHARACTER_BOUNDARY = re.compile(rb"(?:..)*?[^\xd8-\xdb][\x00-\x7f]", re.S)
# Blank lines, rules such as `---`, code fences, totals and Mp3tag's footer, with a row's cells
# joined by spaces.
_DECORATION = re.compile(
    r"[-=_\s]*+|```\w*\s*|\s*\(\d+ rows?\)\s*|buil[dt] on .{0,40} with Mp3tag\b.*"
    r"|\s*(?:Grand [Tt]otal|Subtotal|Totals?|TOTALS?)\b[-\d\s.,:%]*+(?:songs|tracks|rows)?\s*"
)
_COMMENT = re.compile(r"(?:#|//) \D")


def is_filler(text: str, *, is_single_cell: bool = True) -> bool:
    """Return whether a line holds no data. A comment counts only if `is_single_cell`."""
    return bool(_DECORATION.fullmatch(text) or (is_single_cell and _COMMENT.match(text)))


def is_data_row(cells: list[str], headings: list[str]) -> bool:
    """Return whether `cells` are neither filler nor a repetition of the header."""
    if len(headings) == 1:
        return not is_filler(" ".join(cells), is_single_cell=False)
    return cells != headings and not is_filler(" ".join(cells), is_single_cell=not any(cells[1:]))


def make_table_error(path: Path, cause: str, line: int | None = None) -> TimbrelError:
    location = path if line is None else f"{path}, line {line}"
    return TimbrelError(Reason.BAD_TABLE, f"{location}: {cause}")


class TableSource:
    """A regular file within the size limit. `sheet` is the requested sheet's name, or ''."""

    def __init__(self, path: Path, sheet: str = "") -> None:
        self.path, self.sheet = path, sheet
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise make_table_error(path, "a table must be a file, not a directory or a pipe")
            if status.st_size > limits.MAX_TABLE_BYTES:
                cause = f"a table may have {limits.MAX_TABLE_BYTES:,} bytes; split it"
                raise make_table_error(path, cause)
            with path.open("rb") as file:
                self.signature = file.read(8)
        except OSError as error:
            raise make_table_error(path, error.strerror or str(error)) from error

    @cached_property
    def encoding(self) -> str:
        from charset_normalizer import from_bytes

        # With `chunk_size=1`, the first encoding that decodes every byte wins. A larger chunk
        # ranks them by how natural the text looks, and misreads valid UTF-8.
        match = from_bytes(
            self._read_sample(),
            cp_isolation=["utf_8", "utf_16", "cp1252"],
            steps=1,
            chunk_size=1,
            preemptive_behaviour=False,
        ).best()
        if match is None:
            raise make_table_error(self.path, "this is not text in UTF-8, UTF-16 or Windows-1252")
        return match.encoding

    def read_lines(self) -> Iterator[str]:
        """Yield the lines with their terminators, from the start of the file."""
        line = 0
        try:
            with self.path.open(encoding=self.encoding, newline="") as file:
                for line, text in enumerate(
                    iter(partial(file.readline, MAX_RECORD_LENGTH + 1), ""), 1
                ):
                    if len(text) > MAX_RECORD_LENGTH:
                        cause = f"a line may have {MAX_RECORD_LENGTH:,} characters"
                        raise make_table_error(self.path, cause, line)
                    # Concatenated files have a byte-order mark at the start of each part.
                    yield text.removeprefix("\ufeff")
        except UnicodeError as error:
            cause = f"the text after line {line} is not {self.encoding}; save the file as UTF-8"
            raise make_table_error(self.path, cause) from error
        except OSError as error:
            raise make_table_error(self.path, f"reading stopped: {error}") from error

    def _read_sample(self) -> bytes:
        """Return the first block that is not ASCII, extended to a character boundary."""
        with self.path.open("rb") as file:
            while (sample := file.read(_BLOCK_BYTES)) and sample.isascii():
                pass
            while len(sample) < MAX_RECORD_LENGTH and (block := file.read(_BLOCK_BYTES)):
                if match := _TO_CHARACTER_BOUNDARY.match(block):
                    return sample + match[0]
                sample += block
        return sample
