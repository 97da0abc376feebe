"""The interface that each tag format implements: a list of items that keep their bytes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import BinaryIO, NamedTuple

from timbrel.audio.field_names import find_field, normalise_key
from timbrel.audio.tags import MAX_BLOCK_BYTES, Priority
from timbrel.audio.writing.splices import Splice, read_range
from timbrel.common.core.errors import Reason, TimbrelError

VALUE_SEPARATOR = "; "
# The name of a field in the formats with free names, if it is not the field's in upper case.
FREE_NAMES = {"key": "INITIALKEY"}


class Item(NamedTuple):
    """A frame, comment or atom. One without a `field` is never decoded or changed."""

    content: bytes
    name: str = ""
    field: str | None = None
    texts: Sequence[str] = ()


class Block(ABC):
    priority = Priority.FULL
    is_id3 = False
    has_multiple_values = True  # Whether one field can hold several.

    def __init__(self, items: list[Item]) -> None:
        self.items = items
        self.is_modified = False

    def get_name(self, field: str) -> str | None:
        """Return the name under which `field` is written, or None if this format has none."""
        return get_free_name(field)

    def list_texts(self, field: str) -> list[str]:
        return [text for item in self.items if item.field == field for text in item.texts]

    def replace_item(self, item: Item, texts: Sequence[str]) -> None:
        """Give an item these values, or delete it if there are none. A new item comes first."""
        if texts and not self.has_multiple_values:
            texts = [VALUE_SEPARATOR.join(texts)]
        index = self.items.index(item) if item.content else 0
        new_items = (
            [item._replace(content=self.encode_item(item, texts), texts=texts)] if texts else []
        )
        self.items[index : index + bool(item.content)] = new_items
        self.is_modified = True

    @abstractmethod
    def encode_item(self, item: Item, texts: Sequence[str]) -> bytes:
        """Return `item` with the values `texts`. Its `content` is empty if it is new."""

    @abstractmethod
    def serialise(self) -> bytes: ...

    def join_items(self) -> bytes:
        return b"".join(item.content for item in self.items)


class Container(NamedTuple):
    """The tag blocks inside a container. The first `target_count` receive new values."""

    blocks: list[Block]
    build_splices: Callable[[], list[Splice]]
    target_count: int = 1


def get_free_name(field: str) -> str:
    return FREE_NAMES.get(field, field.upper())


def parse_item(content: bytes, name: str, decode_texts: Callable[[], Sequence[str]]) -> Item:
    """Return an item whose texts are decoded only if `name` is that of a known field."""
    field = find_field(normalise_key(name))
    return Item(content, name, field, decode_texts()) if field else Item(content)


def decode_utf8(content: bytes) -> str:
    """Other bytes become lone surrogates, which `encode_utf8` restores."""
    return content.decode(errors="surrogateescape")


def encode_utf8(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def read_block(file: BinaryIO, byte_range: range) -> bytes:
    if len(byte_range) > MAX_BLOCK_BYTES:
        raise make_format_error(f"a tag block is larger than {MAX_BLOCK_BYTES >> 20} MiB")
    return read_range(file, byte_range)


def make_format_error(cause: str) -> TimbrelError:
    return TimbrelError(Reason.TAG_FORMAT_UNSUPPORTED, f"Its tags cannot be written: {cause}.")
