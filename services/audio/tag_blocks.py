"""Locate the tag blocks that precede and follow a container, in any order and number."""

import os
import re
import struct
from dataclasses import dataclass
from enum import Enum, auto
from typing import BinaryIO

# Magic, version, flags and a 28-bit size in 7-bit bytes. The footer's magic is "3DI".
ID3V2_HEADER = re.compile(rb"(ID3|3DI)([^\xff])[^\xff](.)([\0-\x7f]{4})", re.DOTALL)
ID3V2_HEADER_BYTES = 10
ID3V2_HAS_FOOTER = 0x10
ID3V1_BYTES = 128
# Magic, the size of the items and the footer, and flags. A header has the same layout.
APE_FOOTER = struct.Struct("<8s4xI4xI8x")
APE_MAGIC = b"APETAGEX"
APE_HAS_HEADER, APE_IS_HEADER = 1 << 31, 1 << 29
LYRICS3_MAGIC = b"LYRICSBEGIN"
LYRICS3_V1_MAX_BYTES = len(LYRICS3_MAGIC) + 5100 + len(b"LYRICSEND")
LYRICS3_V2_FOOTER = re.compile(rb"(\d{6})LYRICS200\Z")
# Zero bytes between two leading blocks are padding that the first one's size omits.
MAX_PADDING_BYTES = 1 << 16


class BlockKind(Enum):
    ID3V2 = auto()
    APE = auto()
    ID3V1 = auto()
    ID3V1_EXTENSION = auto()
    LYRICS3 = auto()


# Magic, size and kind. The extensions are "enhanced" ID3v1 and ID3v1.2.
FIXED_SIZE_BLOCKS = (
    (b"TAG+", 227, BlockKind.ID3V1_EXTENSION),
    (b"TAG", ID3V1_BYTES, BlockKind.ID3V1),
    (b"EXT", ID3V1_BYTES, BlockKind.ID3V1_EXTENSION),
)


@dataclass(frozen=True)
class TagBlock:
    kind: BlockKind
    byte_range: range


@dataclass(frozen=True)
class FileLayout:
    container_range: range
    leading_blocks: list[TagBlock]
    trailing_blocks: list[TagBlock]  # From the end of the file backwards.


def read_layout(file: BinaryIO) -> FileLayout:
    start, end = 0, file.seek(0, os.SEEK_END)
    leading_blocks, trailing_blocks = [], []
    while block := _find_leading_block(file, start, end):
        leading_blocks.append(block)
        start = block.byte_range.stop
    while block := _find_trailing_block(file, start, end):
        trailing_blocks.append(block)
        end = block.byte_range.start
    return FileLayout(range(start, end), leading_blocks, trailing_blocks)


def find_legacy_range(file: BinaryIO) -> range:
    """Return the bytes that format 1 demuxed: all but one trailing APE tag and one ID3v1 tag."""
    end = file.seek(0, os.SEEK_END)
    tail = read_bytes(file, end - ID3V1_BYTES, ID3V1_BYTES)
    if tail.startswith(b"TAG") and APE_MAGIC not in tail:
        end -= ID3V1_BYTES
    if footer := _read_ape_footer(file, end - APE_FOOTER.size):
        size, flags = footer
        start = end - size - (APE_FOOTER.size if flags & APE_HAS_HEADER else 0)
        if start > 0:
            end = start
    return range(end)


def read_bytes(file: BinaryIO, offset: int, size: int) -> bytes:
    """Return up to `size` bytes; none if `offset` is negative."""
    return os.pread(file.fileno(), size, offset) if offset >= 0 else b""


def decode_syncsafe(content: bytes) -> int:
    """Return an ID3v2 integer, which has 7 bits in each byte."""
    return sum(byte << 7 * index for index, byte in enumerate(reversed(content)))


def _find_leading_block(file: BinaryIO, start: int, end: int) -> TagBlock | None:
    if start:
        padding = read_bytes(file, start, MAX_PADDING_BYTES)
        start += len(padding) - len(padding.lstrip(b"\0"))
    if size := _read_id3v2_size(file, start, b"ID3"):
        kind = BlockKind.ID3V2
    elif header := _read_ape_footer(file, start):
        kind, size = BlockKind.APE, APE_FOOTER.size + header[0]
    else:
        return None
    return TagBlock(kind, range(start, start + size)) if start + size <= end else None


def _find_trailing_block(file: BinaryIO, start: int, end: int) -> TagBlock | None:
    # Blocks with a footer come first, since their content may imitate a fixed-size block.
    for kind, find_start in (
        (BlockKind.APE, _find_ape_start),
        (BlockKind.ID3V2, _find_id3v2_start),
        (BlockKind.LYRICS3, _find_lyrics3_start),
    ):
        if start <= (block_start := find_start(file, end)) < end:
            return TagBlock(kind, range(block_start, end))
    for magic, size, kind in FIXED_SIZE_BLOCKS:
        if end - size >= start and read_bytes(file, end - size, len(magic)) == magic:
            return TagBlock(kind, range(end - size, end))
    return None


def _find_ape_start(file: BinaryIO, end: int) -> int:
    """Return the offset of the block that ends at `end`, or -1, as the next two functions do."""
    footer = _read_ape_footer(file, end - APE_FOOTER.size)
    if not footer or footer[0] < APE_FOOTER.size:
        return -1
    size, flags = footer
    header = _read_ape_footer(file, end - size - APE_FOOTER.size)
    has_header = header and (flags & APE_HAS_HEADER or header[1] & APE_IS_HEADER)
    return end - size - (APE_FOOTER.size if has_header else 0)


def _find_id3v2_start(file: BinaryIO, end: int) -> int:
    size = _read_id3v2_size(file, end - ID3V2_HEADER_BYTES, b"3DI")
    return end - size if size and _read_id3v2_size(file, end - size, b"ID3") else -1


def _find_lyrics3_start(file: BinaryIO, end: int) -> int:
    tail_start = max(end - LYRICS3_V1_MAX_BYTES, 0)
    tail = read_bytes(file, tail_start, end - tail_start)
    if tail.endswith(b"LYRICSEND") and LYRICS3_MAGIC in tail:
        return tail_start + tail.rindex(LYRICS3_MAGIC)
    if tail.endswith(b"LYRICS200") and (footer := LYRICS3_V2_FOOTER.search(tail)):
        start = tail_start + footer.start() - int(footer[1])
        if read_bytes(file, start, len(LYRICS3_MAGIC)) == LYRICS3_MAGIC:
            return start
    return -1


def _read_id3v2_size(file: BinaryIO, offset: int, magic: bytes) -> int:
    """Return the whole block's size from the header or footer at `offset`, or 0 if none is."""
    match = ID3V2_HEADER.match(read_bytes(file, offset, ID3V2_HEADER_BYTES))
    if not match or match[1] != magic:
        return 0
    size = decode_syncsafe(match[4])
    has_footer = ord(match[2]) == 4 and ord(match[3]) & ID3V2_HAS_FOOTER
    return size + ID3V2_HEADER_BYTES * (2 if has_footer else 1)


def _read_ape_footer(file: BinaryIO, offset: int) -> tuple[int, int] | None:
    """Return the size and flags of the header or footer at `offset`, if there is one."""
    content = read_bytes(file, offset, APE_FOOTER.size)
    if len(content) < APE_FOOTER.size or not content.startswith(APE_MAGIC):
        return None
    _, size, flags = APE_FOOTER.unpack(content)
    return size, flags
