"""The comment packet of Ogg Vorbis, Opus and FLAC. It is the second packet of the stream."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import BinaryIO

from mutagen import MutagenError
from mutagen.ogg import OggPage

from timbrel.audio.tags import MAX_BLOCK_BYTES
from timbrel.audio.writing import flac
from timbrel.audio.writing.block import Container, make_format_error
from timbrel.audio.writing.splices import Splice
from timbrel.audio.writing.vorbis import VorbisBlock

MAGIC = b"OggS"
FLAC_MAGIC = b"\x7fFLAC"
# By the start of a stream's first packet, the bytes before the comments in its second.
PREFIX_SIZES = {b"\x01vorbis": 7, b"OpusHead": 8, FLAC_MAGIC: flac.HEADER_BYTES}
SEGMENT_BYTES = MAX_PAGE_SEGMENTS = 255
SEQUENCE_AND_CHECKSUM = slice(18, 26)


def open_ogg(file: BinaryIO, container_range: range) -> Container:
    first, pages = _read_header_pages(file, container_range)
    codec_packet = first.packets[0]
    packet = b"".join(page.packets[0] for page in pages)
    prefix_size = next(size for key, size in PREFIX_SIZES.items() if codec_packet.startswith(key))
    block = VorbisBlock(packet[prefix_size:])
    start = container_range.start + first.size
    byte_range = range(start, start + sum(page.size for page in pages))

    def build_splices() -> list[Splice]:
        if not block.is_modified:
            return []
        if codec_packet.startswith(FLAC_MAGIC):
            new_packet = flac.encode_metadata_block(packet[0], block.serialise())
        else:
            new_packet = packet[:prefix_size] + block.serialise()
        new_pages = _paginate_packet(new_packet, pages)
        splices = [Splice(byte_range, b"".join(page.write() for page in new_pages))]
        if shift := len(new_pages) - len(pages):
            audio_range = range(byte_range.stop, container_range.stop)
            splices += _renumber_pages(file, audio_range, pages[0].serial, shift)
        return splices

    return Container([block], build_splices)


def _read_header_pages(file: BinaryIO, container_range: range) -> tuple[OggPage, list[OggPage]]:
    """Return the page of the first packet, and the pages of the second."""
    first, pages = None, []
    for page in _iterate_pages(file, container_range[:MAX_BLOCK_BYTES]):
        if first is None:
            first = page
            if len(page.packets) != 1 or not page.packets[0].startswith(tuple(PREFIX_SIZES)):
                break
        elif page.serial != first.serial or not page.packets:
            break
        else:
            pages.append(page)
            if page.complete or len(page.packets) > 1:
                return first, pages
    raise make_format_error("it is not one Vorbis, Opus or FLAC stream with intact headers")


def _iterate_pages(file: BinaryIO, byte_range: range) -> Iterator[OggPage]:
    """Stop at the first damaged page."""
    file.seek(byte_range.start, os.SEEK_SET)
    with suppress(MutagenError, EOFError):
        while file.tell() < byte_range.stop:
            yield OggPage(file)


def _paginate_packet(packet: bytes, old_pages: list[OggPage]) -> list[OggPage]:
    """Keep the page count if that is possible, so that no later page changes."""
    first, last = old_pages[0], old_pages[-1]
    segments = _split_segments(packet)
    for other in last.packets[1:]:
        segments += _split_segments(other)
    if not last.complete:
        segments.pop()  # The empty segment that would end the last packet.
    page_count = max(min(len(old_pages), len(segments)), -(-len(segments) // MAX_PAGE_SEGMENTS))
    bounds = [len(segments) * index // page_count for index in range(page_count + 1)]
    pages = []
    for index, (start, stop) in enumerate(pairwise(bounds)):
        page = OggPage()
        page.serial, page.sequence = first.serial, first.sequence + index
        page.continued = start > 0 and len(segments[start - 1]) == SEGMENT_BYTES
        page.complete = len(segments[stop - 1]) < SEGMENT_BYTES
        packets = [bytearray()]
        for segment in segments[start:stop]:
            packets[-1] += segment
            if len(segment) < SEGMENT_BYTES:
                packets.append(bytearray())
        page.position = 0 if len(packets) > 1 else -1  # -1 means that no packet ends here.
        page.packets = list(map(bytes, packets[:-1] if page.complete else packets))
        pages.append(page)
    pages[-1].position, pages[-1].last = pages[-1].position or last.position, last.last
    return pages


def _split_segments(packet: bytes) -> list[bytes]:
    """The last segment is shorter than SEGMENT_BYTES, and may be empty."""
    offsets = range(0, len(packet) + 1, SEGMENT_BYTES)
    return [packet[offset : offset + SEGMENT_BYTES] for offset in offsets]


def _renumber_pages(file: BinaryIO, byte_range: range, serial: int, shift: int) -> Iterator[Splice]:
    span = SEQUENCE_AND_CHECKSUM
    for page in _iterate_pages(file, byte_range):
        if page.first:  # The next stream of a chain has its own numbers.
            return
        if page.serial == serial:
            page.sequence += shift
            start = file.tell() - page.size
            yield Splice(range(start + span.start, start + span.stop), page.write()[span])
