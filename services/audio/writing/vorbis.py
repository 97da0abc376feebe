"""Vorbis comments, which FLAC and every Ogg codec use."""

from collections.abc import Sequence

from timbrel.audio.writing.block import (
    Block,
    Item,
    decode_utf8,
    encode_utf8,
    make_format_error,
    parse_item,
)

EMPTY_COMMENTS = bytes(8)


class VorbisBlock(Block):
    """Each value is a comment of its own, so a new item may hold several comments."""

    def __init__(self, content: bytes = EMPTY_COMMENTS) -> None:
        self._vendor = _read_string(content, 0)
        offset = len(self._vendor) + 4
        items = []
        for _ in range(int.from_bytes(content[offset - 4 : offset], "little")):
            items.append(_parse_comment(_read_string(content, offset)))
            offset += len(items[-1].content)
        self._tail = content[offset:]  # A framing bit, padding or Opus's binary data.
        super().__init__(items)

    def encode_item(self, item: Item, texts: Sequence[str]) -> bytes:
        comments = (encode_utf8(f"{item.name}={text}") for text in texts)
        return b"".join(len(comment).to_bytes(4, "little") + comment for comment in comments)

    def serialise(self) -> bytes:
        comment_count = sum(len(item.texts) or 1 for item in self.items)
        return self._vendor + comment_count.to_bytes(4, "little") + self.join_items() + self._tail


def _read_string(content: bytes, offset: int) -> bytes:
    """Return the string at `offset`, with its length prefix."""
    end = offset + 4 + int.from_bytes(content[offset : offset + 4], "little")
    if end > len(content):
        raise make_format_error("its Vorbis comments are damaged")
    return content[offset:end]


def _parse_comment(comment: bytes) -> Item:
    name, separator, value = comment[4:].partition(b"=")
    return parse_item(comment, decode_utf8(name) if separator else "", lambda: [decode_utf8(value)])
