"""A change to a file as a list of replaced byte ranges, and the patches that reverse it."""

from collections.abc import Iterator, Sequence
from compression import zstd
from typing import BinaryIO, NamedTuple

import xxhash

from timbrel.audio.tag_blocks import read_bytes

CHUNK_BYTES = 1 << 20
MIN_DICTIONARY_BYTES = 8
MIN_WINDOW_LOG, MAX_WINDOW_LOG = 10, 30


class Splice(NamedTuple):
    byte_range: range
    content: bytes

    @property
    def size_change(self) -> int:
        return len(self.content) - len(self.byte_range)


class ReversePatch(NamedTuple):
    """A range of the new file, and its old bytes, compressed with the new ones as a dictionary.

    Pictures and other unchanged items of a tag therefore take no space.
    """

    offset: int
    size: int
    delta: bytes


def read_range(file: BinaryIO, byte_range: range) -> bytes:
    return read_bytes(file, byte_range.start, len(byte_range))


def copy_with_splices(
    source: BinaryIO, size: int, splices: Sequence[Splice], target: BinaryIO
) -> tuple[str, str]:
    """Copy `size` bytes with the ordered `splices`. Return the source's and the target's hashes."""
    source_digest, target_digest = xxhash.xxh3_128(), xxhash.xxh3_128()
    position = 0
    for byte_range, content in (*splices, Splice(range(size, size), b"")):
        for chunk in _iterate_chunks(source, range(position, byte_range.start)):
            source_digest.update(chunk)
            target_digest.update(chunk)
            target.write(chunk)
        source_digest.update(read_range(source, byte_range))
        target_digest.update(content)
        target.write(content)
        position = byte_range.stop
    target.flush()
    return source_digest.hexdigest(), target_digest.hexdigest()


def compute_file_hash(file: BinaryIO, size: int) -> str:
    """Return the hash of every byte, as `copy_with_splices` does."""
    digest = xxhash.xxh3_128()
    for chunk in _iterate_chunks(file, range(size)):
        digest.update(chunk)
    return digest.hexdigest()


def build_reverse_patches(old_file: BinaryIO, splices: Sequence[Splice]) -> list[ReversePatch]:
    patches, shift = [], 0
    for splice in splices:
        window_log = (len(splice.byte_range) + len(splice.content)).bit_length()
        options: dict[int, int] = {
            zstd.CompressionParameter.window_log: max(window_log, MIN_WINDOW_LOG),
            zstd.CompressionParameter.enable_long_distance_matching: window_log > 16,
        }
        old_content = read_range(old_file, splice.byte_range)
        delta = zstd.compress(old_content, None, options, _build_dictionary(splice.content))
        patches.append(ReversePatch(splice.byte_range.start + shift, len(splice.content), delta))
        shift += splice.size_change
    return patches


def decode_reverse_patches(new_file: BinaryIO, patches: Sequence[ReversePatch]) -> list[Splice]:
    """Return the splices that turn `new_file` into the old one."""
    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: MAX_WINDOW_LOG}
    splices = []
    for offset, size, delta in patches:
        old_content = zstd.decompress(
            delta, _build_dictionary(read_bytes(new_file, offset, size)), options
        )
        splices.append(Splice(range(offset, offset + size), old_content))
    return splices


def _build_dictionary(content: bytes) -> tuple[zstd.ZstdDict, int]:
    return zstd.ZstdDict(content.ljust(MIN_DICTIONARY_BYTES), is_raw=True).as_prefix


def _iterate_chunks(file: BinaryIO, byte_range: range) -> Iterator[bytes]:
    for offset in byte_range[::CHUNK_BYTES]:
        yield read_bytes(file, offset, min(CHUNK_BYTES, byte_range.stop - offset))
