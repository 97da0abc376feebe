"""The genre in ID3v1 and its two extensions. It is only ever shortened or cleared."""

from collections.abc import Sequence

from mutagen.id3 import TCON

from timbrel.audio.tags import Priority
from timbrel.audio.writing.block import Block, Item

NO_GENRE = b"\xff"
TEXT_FIELDS = {
    "title": slice(3, 33),
    "artist": slice(33, 63),
    "album": slice(63, 93),
    "year": slice(93, 97),
    "comment": slice(97, 127),
}
TRACK_OFFSET = 126  # In ID3v1.1, after a zero byte that ends the comment.
# The bytes of the free-text genre, by an extension's magic.
EXTENSION_GENRES = {b"TAG+": slice(185, 215), b"EXT": slice(108, 128)}


class Id3v1Block(Block):
    priority = Priority.ID3V1

    def __init__(self, content: bytes) -> None:
        self._prefix, genre = content[:-1], content[-1:]
        super().__init__([Item(genre, "genre", "genre", TCON.GENRES[ord(genre) :][:1])])

    def read_fields(self) -> dict[str, str]:
        """Return the fields that are not empty. Latin-1 preserves the bytes of any encoding."""
        fields = {
            name: self._prefix[span].partition(b"\0")[0].strip().decode("latin-1")
            for name, span in TEXT_FIELDS.items()
        }
        if not self._prefix[TRACK_OFFSET - 1] and (track_number := self._prefix[TRACK_OFFSET]):
            fields["track"] = str(track_number)
        fields["genre"] = "".join(self.list_texts("genre"))
        return {name: text for name, text in fields.items() if text}

    def encode_item(self, item: Item, texts: Sequence[str]) -> bytes:
        return NO_GENRE

    def serialise(self) -> bytes:
        return self._prefix + (self.join_items() or NO_GENRE)


class Id3v1ExtensionBlock(Block):
    priority = Priority.ID3V1
    has_multiple_values = False

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._span = next(span for key, span in EXTENSION_GENRES.items() if content.startswith(key))
        genre = content[self._span]
        super().__init__([Item(genre, "genre", "genre", [genre.rstrip(b"\0").decode("latin-1")])])

    def encode_item(self, item: Item, texts: Sequence[str]) -> bytes:
        return texts[0].encode("latin-1", "replace")

    def serialise(self) -> bytes:
        start, stop = self._span.start, self._span.stop
        genre = self.join_items().ljust(stop - start, b"\0")[: stop - start]
        return self._content[:start] + genre + self._content[stop:]
