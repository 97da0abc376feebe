from timbrel.index.records import append_song_records, parse_song_id, serialise_song_record
from timbrel.v1.index_pb2 import Neighbourhood
from timbrel.v1.song_pb2 import Neighbour

SONGS = [Neighbour(id="a", artist="b", title="c"), Neighbour(id="ü"), Neighbour(id="z")]
TAGS = [[1, 300], [], [0]]


def test_serialise_song_record_keeps_the_stored_format():
    expected = b"\x0a\x09\x0a\x01a\x12\x01b\x1a\x01c" + b"\x12\x03\x01\xac\x02" + b"\x1a\x01\x02"
    assert serialise_song_record(SONGS[0], TAGS[0]) == expected
    assert parse_song_id(memoryview(expected)) == "a"


def test_append_song_records_keeps_the_order_and_the_untagged_songs():
    neighbourhood = Neighbourhood()
    append_song_records(neighbourhood, map(serialise_song_record, SONGS, TAGS, strict=False))
    assert neighbourhood == Neighbourhood(songs=SONGS, tags=[1, 300, 0], tag_counts=[2, 0, 1])
