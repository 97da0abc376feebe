"""Every tag block of a file, whose format is recognised by its content."""

import re
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

from timbrel.audio.container import open_audio
from timbrel.audio.tag_blocks import BlockKind, read_bytes, read_layout
from timbrel.audio.tags import Priority
from timbrel.audio.writing.ape import ApeBlock
from timbrel.audio.writing.block import Block, Container, make_format_error, read_block
from timbrel.audio.writing.flac import open_flac
from timbrel.audio.writing.id3v1 import Id3v1Block, Id3v1ExtensionBlock
from timbrel.audio.writing.id3v2 import Id3v2Block
from timbrel.audio.writing.iff import open_iff
from timbrel.audio.writing.mp4 import open_mp4
from timbrel.audio.writing.ogg import open_ogg
from timbrel.audio.writing.splices import Splice

SIGNATURE_BYTES = 12
CONTAINER_OPENERS: dict[bytes, Callable[[BinaryIO, range], Container]] = {
    rb"fLaC": open_flac,
    rb"OggS": open_ogg,
    rb"RIFF....WAVE|FORM....AIF[FC]": open_iff,
    rb"....(?:ftyp|moov)": open_mp4,
}
# Lyrics3 has no genre or other field that is written.
BLOCK_CLASSES: dict[BlockKind, Callable[[bytes], Block]] = {
    BlockKind.ID3V2: Id3v2Block,
    BlockKind.APE: ApeBlock,
    BlockKind.ID3V1: Id3v1Block,
    BlockKind.ID3V1_EXTENSION: Id3v1ExtensionBlock,
}
# By FFmpeg's name, the formats whose tags precede or follow the audio, and their kind of tag.
BARE_FORMATS = {
    "mp3": BlockKind.ID3V2,
    "aac": BlockKind.ID3V2,
    "wv": BlockKind.APE,
    "ape": BlockKind.APE,
    "mpc": BlockKind.APE,
    "mpc8": BlockKind.APE,
}
# Signatures that make FFmpeg's probing unnecessary. The first is that of an MPEG layer III frame.
BARE_SIGNATURES = {rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]": "mp3", rb"wvpk": "wv"}


class TagFile:
    """`targets` are the blocks that receive new values. The first is the format's main one."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path, layout = path, read_layout(file)
        self.container_range = byte_range = layout.container_range
        self._outer_blocks = [
            (BLOCK_CLASSES[block.kind](read_block(file, block.byte_range)), block.byte_range)
            for block in layout.leading_blocks + layout.trailing_blocks
            if block.kind in BLOCK_CLASSES
        ]
        signature = read_bytes(file, byte_range.start, SIGNATURE_BYTES)
        if open_container := _match_signature(CONTAINER_OPENERS, signature):
            self._container = open_container(file, byte_range)
            self.targets = self._container.blocks[: self._container.target_count]
        else:
            self._container = Container([], list)
            self.targets = [self._ensure_outer_block(_find_tag_kind(path, signature))]
        blocks = self.targets + self._container.blocks + [block for block, _ in self._outer_blocks]
        self.blocks = list(dict.fromkeys(blocks))
        self._was_main_block_empty = not self.targets[0].items

    def build_splices(self) -> list[Splice]:
        """Return the modified blocks' splices, in the order of their offsets. Call it once."""
        self._copy_id3v1_fields()
        splices = self._container.build_splices() + [
            Splice(byte_range, block.serialise())
            for block, byte_range in self._outer_blocks
            if block.is_modified
        ]
        splices.sort(key=lambda splice: (splice.byte_range.start, splice.byte_range.stop))
        if any(left.byte_range.stop > right.byte_range.start for left, right in pairwise(splices)):
            raise make_format_error("its tag blocks overlap")
        return splices

    def is_container_modified(self) -> bool:
        return any(block.is_modified for block in self._container.blocks)

    def _copy_id3v1_fields(self) -> None:
        """Players ignore ID3v1 once ID3v2 has a frame, so a new tag repeats its fields."""
        main_block = self.targets[0]
        old_blocks = [block for block in self.blocks if isinstance(block, Id3v1Block)]
        is_new_tag = self._was_main_block_empty and main_block.items
        if isinstance(main_block, Id3v2Block) and is_new_tag and old_blocks:
            full_blocks = [block for block in self.blocks if block.priority == Priority.FULL]
            present = {item.field for block in full_blocks for item in block.items}
            fields = old_blocks[0].read_fields().items()
            main_block.add_id3v1_fields(
                {name: text for name, text in fields if name not in present}
            )

    def _ensure_outer_block(self, kind: BlockKind) -> Block:
        """Return the first ID3v2 tag before the audio, or the last APE tag after it."""
        start, stop = self.container_range.start, self.container_range.stop
        block_class, offset = (Id3v2Block, 0) if kind == BlockKind.ID3V2 else (ApeBlock, stop)
        for block, byte_range in self._outer_blocks:
            if isinstance(block, block_class) and (byte_range.start < start) == (offset == 0):
                return block
        self._outer_blocks.append((block := block_class(), range(offset, offset)))
        return block


def _find_tag_kind(path: Path, signature: bytes) -> BlockKind:
    if not (format_name := _match_signature(BARE_SIGNATURES, signature)):
        with open_audio(path) as audio:
            format_name = audio.container.format.name
    if format_name not in BARE_FORMATS:
        raise make_format_error(f"this kind of {format_name!r} container is not supported")
    return BARE_FORMATS[format_name]


def _match_signature[Value](table: dict[bytes, Value], signature: bytes) -> Value | None:
    matches = (value for pattern, value in table.items() if re.match(pattern, signature, re.DOTALL))
    return next(matches, None)
