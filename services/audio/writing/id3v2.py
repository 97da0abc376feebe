"""ID3v2.2, 2.3 and 2.4. A tag keeps its version, its padding and every frame's bytes."""

import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress

from timbrel.audio.field_names import find_field
from timbrel.audio.tag_blocks import (
    ID3V2_HAS_FOOTER,
    ID3V2_HEADER,
    ID3V2_HEADER_BYTES,
    decode_syncsafe,
)
from timbrel.audio.writing.block import Block, Item, get_free_name, make_format_error, parse_item

IS_UNSYNCHRONISED, HAS_EXTENDED_HEADER = 0x80, 0x40
LATIN1, UTF16, UTF16_BIG_ENDIAN, UTF8 = range(4)
CODECS = ("latin-1", "utf-16", "utf-16-be", "utf-8")
FRAME_IDS = {"genre": "TCON", "bpm": "TBPM", "key": "TKEY"}
ID3V1_FRAME_IDS = {
    "title": "TIT2",
    "artist": "TPE1",
    "album": "TALB",
    "comment": "COMM",
    "track": "TRCK",
    "genre": "TCON",
}
VERSION_2_IDS = {
    "TALB": "TAL",
    "TBPM": "TBP",
    "TCON": "TCO",
    "TIT2": "TT2",
    "TKEY": "TKE",
    "TPE1": "TP1",
    "TRCK": "TRK",
    "TXXX": "TXX",
    "TYER": "TYE",
    "COMM": "COM",
}
MAX_DECOMPRESSED_BYTES = 1 << 20
EMPTY_TAG = b"ID3\4\0\0\0\0\0\0"

_VERSION_3_IDS = {short: long for long, short in VERSION_2_IDS.items()}
_FALSE_SYNC = re.compile(rb"\xff[\xe0-\xff]")
_NEEDS_STUFFING = re.compile(rb"\xff(?=[\0\xe0-\xff]|\Z)")
_FRAME_ID = re.compile(rb"[A-Z0-9]{4}")


class Id3v2Block(Block):
    is_id3 = True

    def __init__(self, content: bytes = EMPTY_TAG) -> None:
        header = ID3V2_HEADER.match(content)
        if not header or content[3] not in (2, 3, 4):
            raise make_format_error("an ID3v2 tag has an invalid header or an unknown version")
        self._version, self._revision, self._flags = content[3:6]
        self.has_multiple_values = self._version == 4
        self._has_footer = self._version == 4 and bool(self._flags & ID3V2_HAS_FOOTER)
        end = ID3V2_HEADER_BYTES + decode_syncsafe(header[4])
        self._suffix = content[end + ID3V2_HEADER_BYTES * self._has_footer :]
        stored_body = body = content[ID3V2_HEADER_BYTES:end]
        # ID3v2.4 unsynchronises each frame by itself. Some programs set the flag in error.
        self._is_body_unsynchronised = bool(
            self._version < 4 and self._flags & IS_UNSYNCHRONISED and not _FALSE_SYNC.search(body)
        )
        if self._is_body_unsynchronised:
            body = _resynchronise(body)
        frames, self._tail = self._split_body(self._remove_extended_header(body))
        if self._is_body_unsynchronised and any(self._tail) and _unsynchronise(body) != stored_body:
            raise make_format_error("an unsynchronised ID3v2 tag is damaged")
        super().__init__(list(map(self._parse_frame, frames)))

    def get_name(self, field: str) -> str:
        if field == "mood" and self._version == 4:
            return "TMOO"
        return FRAME_IDS.get(field) or f"TXXX:{get_free_name(field)}"

    def encode_item(self, item: Item, texts: Sequence[str]) -> bytes:
        frame_id, is_user_frame, description = item.name.partition(":")
        strings = [description, *texts] if is_user_frame else texts
        # Latin-1 text may be in any legacy encoding, whose bytes only Latin-1 preserves.
        is_latin1 = item.content and self._read_payload(item.content)[0] == LATIN1
        encoding = UTF8 if self._version == 4 else UTF16
        highest = max("".join(strings))
        if highest < "\x80" or (is_latin1 and highest < "\xff"):
            encoding = LATIN1
        elif re.search("[\udc80-\udcff]", "".join(strings)):
            encoding = UTF8  # The frame declared UTF-8, and has other bytes.
        terminator = b"\0\0" if encoding == UTF16 else b"\0"
        payload = bytes([encoding]) + terminator.join(
            text.encode(CODECS[encoding], "surrogateescape") for text in strings
        )
        return self._encode_frame(frame_id, payload)

    def add_id3v1_fields(self, fields: Mapping[str, str]) -> None:
        """Append a frame for each of the fields of `Id3v1Block.read_fields`."""
        frame_ids = ID3V1_FRAME_IDS | {"year": "TDRC" if self._version == 4 else "TYER"}
        for name, text in fields.items():
            prefix = b"engID3v1 Comment\0" if name == "comment" else b""
            payload = bytes([LATIN1]) + prefix + text.encode("latin-1")
            self.items.append(Item(self._encode_frame(frame_ids[name], payload)))

    def serialise(self) -> bytes:
        """The extended header is omitted, since its checksum and padding size would be wrong."""
        body = self.join_items() + self._tail
        if self._is_body_unsynchronised:
            body = _unsynchronise(body)
        flags = self._flags & ~HAS_EXTENDED_HEADER
        header = bytes([self._version, self._revision, flags]) + _encode_syncsafe(len(body))
        return b"ID3" + header + body + (b"3DI" + header) * self._has_footer + self._suffix

    def _encode_frame(self, frame_id: str, payload: bytes) -> bytes:
        if self._version == 2:
            return VERSION_2_IDS[frame_id].encode() + len(payload).to_bytes(3) + payload
        size = _encode_syncsafe(len(payload)) if self._is_syncsafe else len(payload).to_bytes(4)
        return frame_id.encode() + size + b"\0\0" + payload

    def _remove_extended_header(self, body: bytes) -> bytes:
        if not self._flags & HAS_EXTENDED_HEADER:
            return body
        if self._version == 2:
            raise make_format_error("an ID3v2.2 tag is compressed")
        if _FRAME_ID.match(body):  # The flag is set in error.
            return body
        size = decode_syncsafe(body[:4]) if self._version == 4 else 4 + int.from_bytes(body[:4])
        if size > len(body):
            raise make_format_error("an ID3v2 tag has a damaged extended header")
        return body[size:]

    def _split_body(self, body: bytes) -> tuple[list[bytes], bytes]:
        """Return the frames, and the padding or unparsable bytes after them."""
        self._is_syncsafe = self._version == 4
        frames, tail = _split_frames(body, self._version, is_syncsafe=self._is_syncsafe)
        if self._is_syncsafe and any(tail):
            # iTunes once wrote ID3v2.4 with the frame sizes of ID3v2.3.
            other_frames, other_tail = _split_frames(body, self._version, is_syncsafe=False)
            if not any(other_tail) and len(other_frames) >= len(frames):
                self._is_syncsafe = False
                return other_frames, other_tail
        return frames, tail

    def _parse_frame(self, frame: bytes) -> Item:
        frame_id = frame[: 3 if self._version == 2 else 4].rstrip(b"\0").decode("latin-1")
        frame_id = _VERSION_3_IDS.get(frame_id, frame_id)
        if frame_id == "TXXX" or (frame_id[0] == "T" and find_field(frame_id.lower())):
            with suppress(ValueError, IndexError, zlib.error):
                texts = _decode_texts(self._read_payload(frame))
                name = f"TXXX:{texts.pop(0)}" if frame_id == "TXXX" else frame_id
                return parse_item(frame, name, lambda: texts)
        return Item(frame)

    def _read_payload(self, frame: bytes) -> bytes:
        """Raise ValueError if the frame is encrypted or too large."""
        if self._version == 2:
            return frame[6:]
        flags, payload = frame[9], frame[10:]
        if self._version == 3:
            is_compressed, is_encrypted = flags & 0x80, flags & 0x40
            prefix_size = 4 * bool(is_compressed) + bool(flags & 0x20)
        else:
            is_compressed, is_encrypted = flags & 0x08, flags & 0x04
            prefix_size = 4 * bool(flags & 0x01) + bool(flags & 0x40)
            if flags & 0x02 or self._flags & IS_UNSYNCHRONISED:
                payload = _resynchronise(payload)
        if is_encrypted:
            raise ValueError("The frame is encrypted.")
        if not is_compressed:
            return payload[prefix_size:]
        decompressor = zlib.decompressobj()
        payload = decompressor.decompress(payload[prefix_size:], MAX_DECOMPRESSED_BYTES)
        if not decompressor.eof:
            raise ValueError("The frame is truncated or too large.")
        return payload


def _split_frames(body: bytes, version: int, *, is_syncsafe: bool) -> tuple[list[bytes], bytes]:
    id_size, header_size = (3, 6) if version == 2 else (4, 10)
    frames, offset = [], 0
    while any(body[offset : offset + id_size]):
        size_bytes = body[offset + id_size : offset + 2 * id_size]
        size = decode_syncsafe(size_bytes) if is_syncsafe else int.from_bytes(size_bytes)
        end = offset + header_size + size
        if end > len(body) or (is_syncsafe and not size_bytes.isascii()):
            break
        frames.append(body[offset:end])
        offset = end
    return frames, body[offset:]


def _decode_texts(payload: bytes) -> list[str]:
    encoding, content = payload[0], payload[1:]
    if encoding in (UTF16, UTF16_BIG_ENDIAN):
        # Some programs end UTF-16 with one zero byte.
        content = content.removesuffix(b"\0") if len(content) % 2 else content
        text = content.decode(CODECS[encoding]).replace("\ufeff", "")
    else:
        text = content.decode(CODECS[encoding], "surrogateescape")
    return text.rstrip("\0").split("\0")


def _encode_syncsafe(size: int) -> bytes:
    if size >> 28:
        raise make_format_error("the ID3v2 tag would exceed 256 MiB")
    return bytes(size >> shift & 0x7F for shift in (21, 14, 7, 0))


def _unsynchronise(content: bytes) -> bytes:
    return _NEEDS_STUFFING.sub(b"\xff\0", content)


def _resynchronise(content: bytes) -> bytes:
    return content.replace(b"\xff\0", b"\xff")
