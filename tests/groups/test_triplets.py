from tests.support.errors import assert_raises_reason
from timbrel.common.core.errors import Reason
from timbrel.groups import triplets
from timbrel.groups.triplets import SongMetadata, TripletCollector
from timbrel.vocabulary.vocabulary import Vocabulary


def collect_triplets(tags, vocabulary=None, songs=None, removed_songs=()):
    collector = TripletCollector()
    tags = [tag if isinstance(tag, tuple) else (tag, "") for tag in tags]
    collector.add_triplets(["u"] * len(tags), songs or ["s"] * len(tags), tags)
    return collector.build_triplets(
        vocabulary or Vocabulary(), {"s": SongMetadata("Daft Punk", "Voyager")}, removed_songs
    )


def test_triplet_collector_merges_spellings_and_drops_junk():
    result = collect_triplets(
        ["Hip-Hop", "hip hop", "hip hop", "seen live", "daft punk", "swedish"]
    )
    assert result.names.tags == ["hip hop", "swedish"]
    assert result.tensor.triplets.T.tolist() == [[0, 0, 0], [0, 0, 1]]
    assert (result.names.artists, result.names.titles) == (["Daft Punk"], ["Voyager"])


def test_triplet_collector_applies_the_vocabulary_and_declared_attributes():
    vocabulary = Vocabulary(aliases={"wub": "dubstep", "wob": "dubstep"}, blocked=("jazz",))
    tags = ["wub", "Jazz", ("awesome", "mood"), ("Dark", "genre"), ("dark", "mood")]
    names = collect_triplets(tags, vocabulary).names
    assert names.tags == ["Dark", "awesome", "dubstep"]
    assert names.tag_by_key["wob"] == "dubstep"


def test_triplet_collector_counts_malformed_triplets_and_skips_removed_songs():
    tags, songs = ["jazz", " ", "x" * 300, "jazz", "folk"], ["s", "s", "s", "", "gone"]
    result = collect_triplets(tags, songs=songs, removed_songs={"gone"})
    assert (result.malformed_count, result.names.songs, result.names.tags) == (3, ["s"], ["jazz"])


def test_triplet_collector_rejects_too_many_triplets(monkeypatch):
    monkeypatch.setattr(triplets, "MAX_TRIPLETS", 1)
    with assert_raises_reason(Reason.BAD_REQUEST, "at most 1 "):
        collect_triplets(["jazz", "folk"])


def test_triplet_collector_accepts_empty_input():
    assert collect_triplets([]).tensor.shape == (0, 0, 0)
