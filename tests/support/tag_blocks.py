"""Tag blocks as bytes, built from their specifications."""

import struct

APE_HAS_HEADER, APE_IS_HEADER = 1 << 31, 1 << 29


def encode_syncsafe(size):
    return bytes(size >> shift & 0x7F for shift in (21, 14, 7, 0))


def build_id3v2(version=4, *, has_footer=False, encoding=0, **frames):
    """Each frame's bytes follow the `encoding` byte: 0 is Latin-1, 1 UTF-16 and 3 UTF-8."""
    body = b""
    for frame_id, content in frames.items():
        size = len(content) + 1
        size_bytes = encode_syncsafe(size) if version == 4 else size.to_bytes(len(frame_id))
        flags = b"" if version == 2 else bytes(2)
        body += frame_id.encode() + size_bytes + flags + bytes([encoding]) + content
    header = bytes([version, 0, 0x10 * has_footer]) + encode_syncsafe(len(body))
    return b"ID3" + header + body + (b"3DI" + header) * has_footer


def build_id3v1(title=b"", artist=b"", album=b"", year=b"", genre=255):
    return struct.pack("3s30s30s30s4s30xB", b"TAG", title, artist, album, year, genre)


def build_ape(version=2000, *, has_header=True, **items):
    body = b"".join(
        struct.pack("<II", len(value), 0) + key.encode() + b"\0" + value
        for key, value in items.items()
    )
    layout = struct.Struct("<8sIIII8x")
    fields = b"APETAGEX", version, len(body) + layout.size, len(items)
    header = layout.pack(*fields, APE_HAS_HEADER | APE_IS_HEADER)
    return header * has_header + body + layout.pack(*fields, APE_HAS_HEADER * has_header)


def build_lyrics3v2(lyrics):
    body = b"LYRICSBEGIN" + b"IND0000210" + b"LYR%05d" % len(lyrics) + lyrics
    return body + b"%06dLYRICS200" % len(body)
