"""The item list at moov/udta/meta/ilst, and the file offsets that change with its size."""

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import BinaryIO, NamedTuple

from mutagen.id3 import TCON

from timbrel.audio.tag_blocks import read_bytes
from timbrel.audio.writing.block import (
    Block,
    Container,
    Item,
    decode_utf8,
    encode_utf8,
    get_free_name,
    make_format_error,
    parse_item,
    read_block,
)
from timbrel.audio.writing.splices import Splice

HEADER_BYTES = 8
ITEM_LIST_PATH = (b"udta", b"meta", b"ilst")
FREEFORM_PREFIX = "----:com.apple.iTunes:"
NAMES = {"genre": "©gen", "bpm": "tmpo", "key": f"{FREEFORM_PREFIX}initialkey"}
# The types of a `data` atom.
IMPLICIT, TEXT, INTEGER = 0, 1, 21
VERSION_AND_FLAGS = bytes(4)
HANDLER = bytes(8) + b"mdirappl" + bytes(9)
# The atoms on the paths to those that hold file offsets.
OFFSET_PARENTS = {b"moov", b"trak", b"mdia", b"minf", b"stbl", b"moof", b"traf", b"mfra"}


class Atom(NamedTuple):
    name: bytes
    start: int
    payload_start: int
    stop: int


class ItemListBlock(Block):
    def __init__(self, content: bytes) -> None:
        atoms = _list_atoms(content)
        self._tail = content[atoms[-1].stop :] if atoms else content
        super().__init__([_parse_item(content, atom) for atom in atoms])

    def get_name(self, field: str) -> str:
        return NAMES.get(field) or FREEFORM_PREFIX + get_free_name(field)

    def encode_item(self, item: Item, texts: Sequence[str]) -> bytes:
        name, *freeform_names = item.name.split(":", 2)
        children = [
            _encode_atom(child, VERSION_AND_FLAGS + encode_utf8(text))
            for child, text in zip((b"mean", b"name"), freeform_names, strict=False)
        ]
        for text in texts:
            data_type, value = (
                (INTEGER, int(text).to_bytes(2)) if name == "tmpo" else (TEXT, encode_utf8(text))
            )
            children.append(_encode_atom(b"data", struct.pack(">I4x", data_type) + value))
        return _encode_atom(name.encode("latin-1"), b"".join(children))

    def serialise(self) -> bytes:
        return self.join_items() + self._tail


def open_mp4(file: BinaryIO, container_range: range) -> Container:
    atoms = list(_iterate_atoms(partial(read_bytes, file), container_range))
    if not (moov := next((atom for atom in atoms if atom.name == b"moov"), None)):
        raise make_format_error("it has no intact moov atom")
    old_payload = read_block(file, range(moov.payload_start, moov.stop))
    item_list, replace_item_list = _open_path(old_payload, ITEM_LIST_PATH)
    block = ItemListBlock(item_list)

    def build_splices() -> list[Splice]:
        if not block.is_modified:
            return []
        new_moov = _encode_atom(b"moov", replace_item_list(block.serialise()))
        shift = len(new_moov) - (moov.stop - moov.start)
        splices = []
        for atom in atoms:
            if atom.name in OFFSET_PARENTS:
                byte_range = range(atom.start, atom.stop)
                content = bytearray(new_moov if atom == moov else read_block(file, byte_range))
                _shift_offsets(
                    content, range(len(content)), moov.start - container_range.start, shift
                )
                splices.append(Splice(byte_range, bytes(content)))
        return splices

    return Container([block], build_splices)


def _open_path(content: bytes, path: Sequence[bytes]) -> tuple[bytes, Callable[[bytes], bytes]]:
    """Return the payload at `path`, and a function that returns `content` with another one.

    An atom that is missing is inserted after its siblings.
    """
    if not path:
        return content, lambda payload: payload
    name, atoms = path[0], _list_atoms(content)
    end = atoms[-1].stop if atoms else 0
    atom = next((atom for atom in atoms if atom.name == name), Atom(name, end, end, end))
    prefix, payload = b"", content[atom.payload_start : atom.stop]
    if name == b"meta":
        payload = payload or VERSION_AND_FLAGS + _encode_atom(b"hdlr", HANDLER)
        if payload.startswith(VERSION_AND_FLAGS):  # QuickTime omits these.
            prefix, payload = VERSION_AND_FLAGS, payload[4:]
    leaf, replace_leaf = _open_path(payload, path[1:])

    def replace_payload(new_leaf: bytes) -> bytes:
        new_atom = _encode_atom(name, prefix + replace_leaf(new_leaf))
        return content[: atom.start] + new_atom + content[atom.stop :]

    return leaf, replace_payload


def _shift_offsets(content: bytearray, byte_range: range, moov_offset: int, shift: int) -> None:
    """Add `shift` to each file offset in these atoms that is beyond `moov_offset`."""
    for atom in _list_atoms(content, byte_range):
        if atom.name in OFFSET_PARENTS:
            _shift_offsets(content, range(atom.payload_start, atom.stop), moov_offset, shift)
            continue
        indexes, size = _locate_offsets(content, atom)
        if indexes and indexes[-1] + size > atom.stop:
            raise make_format_error(f"its {atom.name.decode()} atom is damaged")
        for index in indexes:
            if (offset := int.from_bytes(content[index : index + size])) > moov_offset:
                content[index : index + size] = (offset + shift).to_bytes(size)


def _locate_offsets(content: bytearray, atom: Atom) -> tuple[range, int]:
    """Return the indexes in `content` of the atom's file offsets, and the size of one."""
    start = atom.payload_start

    def read_word(index: int) -> int:
        return int.from_bytes(content[start + 4 * index : start + 4 * index + 4])

    if atom.name in (b"stco", b"co64"):
        size = 4 if atom.name == b"stco" else 8
        return range(start + 8, start + 8 + size * read_word(1), size), size
    if atom.name == b"tfhd" and read_word(0) & 1:  # It has a base data offset.
        return range(start + 8, start + 9), 8
    if atom.name == b"tfra":
        # An entry has a time, an offset, and three numbers of 1 to 4 bytes each.
        size = 8 if read_word(0) >> 24 else 4
        stride = 2 * size + sum((read_word(2) >> bit & 3) + 1 for bit in (0, 2, 4))
        return range(start + 16 + size, start + 16 + stride * read_word(3), stride), size
    return range(0), 0


def _parse_item(content: bytes, atom: Atom) -> Item:
    item_content, name = content[atom.start : atom.stop], atom.name.decode("latin-1")
    texts = []
    for child in _list_atoms(content, range(atom.payload_start, atom.stop)):
        payload = content[child.payload_start : child.stop]
        data_type, value = int.from_bytes(payload[:4]), payload[8:]
        if child.name != b"data":
            name += f":{decode_utf8(payload[4:])}"
        elif atom.name == b"gnre":
            # An ID3v1 genre number plus 1. If it changes, it is written as text.
            name, number = NAMES["genre"], int.from_bytes(value)
            texts += TCON.GENRES[max(number - 1, 0) : number]
        elif atom.name == b"tmpo" and data_type != TEXT:
            texts.append(str(int.from_bytes(value[:8])))
        elif data_type in (IMPLICIT, TEXT):
            texts.append(decode_utf8(value))
        else:
            return Item(item_content)
    return parse_item(item_content, name, lambda: texts)


def _list_atoms(content: bytes | bytearray, byte_range: range | None = None) -> list[Atom]:
    def read_content(offset: int, size: int) -> bytes:
        return bytes(content[offset : offset + size])

    return list(
        _iterate_atoms(read_content, range(len(content)) if byte_range is None else byte_range)
    )


def _iterate_atoms(read: Callable[[int, int], bytes], byte_range: range) -> Iterator[Atom]:
    """Stop at the first atom that does not fit."""
    start = byte_range.start
    while start + HEADER_BYTES <= byte_range.stop:
        header = read(start, 2 * HEADER_BYTES)
        size, header_size = int.from_bytes(header[:4]), HEADER_BYTES
        if size == 1:
            size, header_size = int.from_bytes(header[HEADER_BYTES:]), 2 * HEADER_BYTES
        elif size == 0 and header[4:8] == b"moov":  # It extends to the end of the file.
            size = byte_range.stop - start
        if not header_size <= size <= byte_range.stop - start:
            return
        yield Atom(header[4:8], start, start + header_size, start + size)
        start += size


def _encode_atom(name: bytes, payload: bytes) -> bytes:
    return (HEADER_BYTES + len(payload)).to_bytes(4) + name + payload
