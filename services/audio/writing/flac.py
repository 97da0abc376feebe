"""The comment blocks of a FLAC file."""

from typing import BinaryIO

from timbrel.audio.tag_blocks import read_bytes
from timbrel.audio.writing.block import Container, make_format_error, read_block
from timbrel.audio.writing.splices import Splice
from timbrel.audio.writing.vorbis import VorbisBlock

MAGIC = b"fLaC"
HEADER_BYTES = 4
IS_LAST, COMMENT_TYPE = 0x80, 4


def open_flac(file: BinaryIO, container_range: range) -> Container:
    comments, type_byte = [], 0
    offset = start = container_range.start + len(MAGIC)
    while not type_byte & IS_LAST:
        header = read_bytes(file, offset, HEADER_BYTES)
        start, offset = offset, offset + HEADER_BYTES + int.from_bytes(header[1:])
        if offset > container_range.stop:
            raise make_format_error("its FLAC metadata blocks are damaged")
        type_byte = header[0]
        if type_byte & ~IS_LAST == COMMENT_TYPE:
            block = VorbisBlock(read_block(file, range(start + HEADER_BYTES, offset)))
            comments.append((block, type_byte, range(start, offset)))
    flag_splices = []
    if not comments:
        comments.append((VorbisBlock(), COMMENT_TYPE | IS_LAST, range(offset, offset)))
        flag_splices.append(Splice(range(start, start + 1), bytes([type_byte & ~IS_LAST])))

    def build_splices() -> list[Splice]:
        splices = [
            Splice(byte_range, encode_metadata_block(type_byte, block.serialise()))
            for block, type_byte, byte_range in comments
            if block.is_modified
        ]
        return splices and flag_splices + splices

    return Container([block for block, _, _ in comments], build_splices)


def encode_metadata_block(type_byte: int, content: bytes) -> bytes:
    if len(content) >> 24:
        raise make_format_error("its FLAC comments would exceed 16 MiB")
    return bytes([type_byte]) + len(content).to_bytes(3) + content
