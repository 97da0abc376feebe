"""APEv1 and APEv2 tags."""

import struct
from collections.abc import Sequence

from timbrel.audio.tag_blocks import APE_FOOTER, APE_HAS_HEADER, APE_IS_HEADER, APE_MAGIC
from timbrel.audio.writing.block import Block, Item, decode_utf8, encode_utf8, parse_item

# A header or footer: magic, version, the size of the items and the footer, item count and flags.
BOUNDARY = struct.Struct("<8sIIII8x")
ITEM_HEADER = struct.Struct("<II")  # The value's size, and flags.
ITEM_TYPE_MASK = 0b110  # 0 is text.
NAMES = {"genre": "Genre", "mood": "Mood"}
EMPTY_TAG = b"".join(
    BOUNDARY.pack(APE_MAGIC, 2000, BOUNDARY.size, 0, APE_HAS_HEADER | flag)
    for flag in (APE_IS_HEADER, 0)
)


class ApeBlock(Block):
    def __init__(self, content: bytes = EMPTY_TAG) -> None:
        size = APE_FOOTER.size
        self._footer = content[-size:] if content[-size:].startswith(APE_MAGIC) else b""
        body = content.removesuffix(self._footer)
        self._header = body[:size] if body.startswith(APE_MAGIC) else b""
        body = body.removeprefix(self._header)
        _, version, _, item_count, _ = BOUNDARY.unpack(self._footer or self._header)
        self.has_multiple_values = version >= 2000
        items, offset = list[Item](), 0
        while len(items) < item_count and (item := _parse_item(body, offset)):
            items.append(item)
            offset += len(item.content)
        self._tail, self._tail_item_count = body[offset:], item_count - len(items)
        super().__init__(items)

    def get_name(self, field: str) -> str | None:
        return NAMES.get(field) or super().get_name(field)

    def encode_item(self, item: Item, texts: Sequence[str]) -> bytes:
        value = encode_utf8("\0".join(texts))
        return ITEM_HEADER.pack(len(value), 0) + encode_utf8(item.name) + b"\0" + value

    def serialise(self) -> bytes:
        body = self.join_items() + self._tail
        counts = struct.pack(
            "<II", len(body) + len(self._footer), len(self.items) + self._tail_item_count
        )
        header, footer = (
            old and old[:12] + counts + old[20:] for old in (self._header, self._footer)
        )
        return header + body + footer


def _parse_item(body: bytes, offset: int) -> Item | None:
    name_end = body.find(b"\0", offset + ITEM_HEADER.size)
    if name_end < 0:
        return None
    size, flags = ITEM_HEADER.unpack_from(body, offset)
    if (end := name_end + 1 + size) > len(body):
        return None
    name = "" if flags & ITEM_TYPE_MASK else decode_utf8(body[offset + ITEM_HEADER.size : name_end])
    return parse_item(
        body[offset:end], name, lambda: decode_utf8(body[name_end + 1 : end]).split("\0")
    )
