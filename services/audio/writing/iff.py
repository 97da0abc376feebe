"""The ID3 chunks of WAV and AIFF, and WAV's INFO list."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import BinaryIO, Literal, NamedTuple

from timbrel.audio.field_names import PROVENANCE_FIELD
from timbrel.audio.tag_blocks import read_bytes
from timbrel.audio.tags import Priority
from timbrel.audio.writing.block import (
    Block,
    Container,
    Item,
    decode_utf8,
    encode_utf8,
    make_format_error,
    read_block,
)
from timbrel.audio.writing.id3v2 import Id3v2Block
from timbrel.audio.writing.splices import Splice

type ByteOrder = Literal["little", "big"]

HEADER_BYTES, FORM_HEADER_BYTES = 8, 12
UNKNOWN_SIZE = 0xFFFFFFFF
INFO = b"INFO"
INFO_IDS = {"genre": "IGNR", "bpm": "IBPM", PROVENANCE_FIELD: "ITMB"}

_INFO_FIELDS = {name.encode(): field for field, name in INFO_IDS.items()}


class Chunk(NamedTuple):
    id: bytes
    payload_range: range
    byte_range: range  # With the header and any pad byte.


class InfoBlock(Block):
    priority = Priority.FFMPEG
    has_multiple_values = False

    def __init__(self, content: bytes = INFO) -> None:
        def read_content(offset: int, size: int) -> bytes:
            return content[offset : offset + size]

        items, offset = [], len(INFO)
        for chunk_id, payload, whole in _iterate_chunks(
            read_content, range(offset, len(content)), "little"
        ):
            text = decode_utf8(read_content(payload.start, len(payload)).rstrip(b"\0"))
            item_content, field = read_content(whole.start, len(whole)), _INFO_FIELDS.get(chunk_id)
            items.append(Item(item_content, decode_utf8(chunk_id), field, [text]))
            offset = whole.stop
        self._tail = content[offset:]
        super().__init__(items)

    def get_name(self, field: str) -> str | None:
        return INFO_IDS.get(field)

    def encode_item(self, item: Item, texts: Sequence[str]) -> bytes:
        return _encode_chunk(item.name.encode(), encode_utf8(texts[0]) + b"\0", "little")

    def serialise(self) -> bytes:
        return INFO + self.join_items() + self._tail


def open_iff(file: BinaryIO, container_range: range) -> Container:
    """FFmpeg ignores a WAV's ID3 chunk if it has INFO or `bext`, so INFO then gets values too."""
    header = read_bytes(file, container_range.start, FORM_HEADER_BYTES)
    is_wav = header.startswith(b"RIFF")
    byte_order: ByteOrder = "little" if is_wav else "big"
    form_size = int.from_bytes(header[4:8], byte_order)
    form_start, chunks_range = container_range.start + HEADER_BYTES, container_range[12:]
    chunks = list(_iterate_chunks(partial(read_bytes, file), chunks_range, byte_order))
    offset = _find_insertion_offset(chunks, chunks_range, form_start + form_size)
    id3_chunks: list[tuple[Block, bytes, range]] = []
    info_chunks: list[tuple[Block, bytes, range]] = []
    for chunk_id, payload, whole in chunks:
        if chunk_id.upper() == b"ID3 ":
            block = Id3v2Block(read_block(file, payload)) if payload else Id3v2Block()
            id3_chunks.append((block, chunk_id, whole))
        elif is_wav and chunk_id == b"LIST" and read_bytes(file, payload.start, 4) == INFO:
            info_chunks.append((InfoBlock(read_block(file, payload)), chunk_id, whole))
    if not id3_chunks:
        id3_chunks.append((Id3v2Block(), b"id3 " if is_wav else b"ID3 ", range(offset, offset)))
    if is_wav and not info_chunks and any(chunk.id == b"bext" for chunk in chunks):
        info_chunks.append((InfoBlock(), b"LIST", range(offset, offset)))
    tag_chunks = id3_chunks[:1] + info_chunks[-1:] + id3_chunks[1:] + info_chunks[:-1]

    def build_splices() -> list[Splice]:
        splices = [
            Splice(whole, _encode_chunk(chunk_id, block.serialise(), byte_order))
            for block, chunk_id, whole in tag_chunks
            if block.is_modified
        ]
        if not splices:
            return []
        lacks_pad_byte = (offset - form_start) % 2 and chunks and len(chunks[-1].byte_range) % 2
        is_last_chunk_kept = all(not s.byte_range or s.byte_range.stop != offset for s in splices)
        if lacks_pad_byte and is_last_chunk_kept and any(not s.byte_range for s in splices):
            splices.insert(0, Splice(range(offset, offset), b"\0"))
        if form_size != UNKNOWN_SIZE:
            # Some programs append tags without updating the size.
            old_size = max(form_size, *(splice.byte_range.stop - form_start for splice in splices))
            new_size = old_size + sum(splice.size_change for splice in splices)
            if new_size >= UNKNOWN_SIZE:
                raise make_format_error("the file would exceed 4 GiB")
            splices.append(
                Splice(range(form_start - 4, form_start), new_size.to_bytes(4, byte_order))
            )
        return splices

    return Container([block for block, _, _ in tag_chunks], build_splices, 1 + bool(info_chunks))


def _find_insertion_offset(chunks: list[Chunk], chunks_range: range, form_end: int) -> int:
    """Return the end of the last chunk, or the audio chunk's start if its size is wrong."""
    end = chunks[-1].byte_range.stop if chunks else chunks_range.start
    audio = next((chunk for chunk in chunks if chunk.id in (b"data", b"SSND")), None)
    if audio and (not audio.payload_range or end < min(form_end, chunks_range.stop)):
        return audio.byte_range.start
    return end


def _iterate_chunks(
    read: Callable[[int, int], bytes], byte_range: range, byte_order: ByteOrder
) -> Iterator[Chunk]:
    """Stop at the first chunk that has no valid id, or does not fit."""
    offset = byte_range.start
    while offset + HEADER_BYTES <= byte_range.stop:
        header = read(offset, HEADER_BYTES)
        size = int.from_bytes(header[4:], byte_order)
        payload = range(offset + HEADER_BYTES, offset + HEADER_BYTES + size)
        if payload.stop > byte_range.stop or not all(32 <= byte < 127 for byte in header[:4]):
            return
        # Some programs omit the pad byte, so that the next id follows at once.
        has_pad = (
            size % 2 and payload.stop < byte_range.stop and not read(payload.stop, 1).isalpha()
        )
        yield Chunk(header[:4], payload, range(offset, payload.stop + has_pad))
        offset = payload.stop + has_pad


def _encode_chunk(chunk_id: bytes, payload: bytes, byte_order: ByteOrder) -> bytes:
    return chunk_id + len(payload).to_bytes(4, byte_order) + payload + bytes(len(payload) % 2)
