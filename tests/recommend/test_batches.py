import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.support.catalogues import add_songs, make_settings, make_toy_songs, make_vector
from tests.support.errors import assert_raises_reason
from tests.support.models import create_backends, open_current_model
from tests.support.responses import assert_responses_match
from timbrel import Client, Reason
from timbrel.common.core.arrays import decode_vector, encode_vector
from timbrel.common.core.settings import Settings
from timbrel.recommend.neighbours import NeighbourLists
from timbrel.recommend.options import Options
from timbrel.recommend.recommender import Recommender
from timbrel.recommend.scoring import Scorer
from timbrel.v1.concept_pb2 import DetectRequest
from timbrel.v1.cooccur_pb2 import AssociateRequest
from timbrel.v1.index_pb2 import SearchRequest
from timbrel.vocabulary.spelling import Spelling
from timbrel.vocabulary.vocabulary import Vocabulary

SONGS = make_toy_songs(64)
# Trained songs, songs added after training, and vectors outside the catalogue.
FEATURES = np.array([song["vector"] for song in SONGS] + [make_vector("folk", n) for n in range(9)])
OPTIONS = Options(["genre", "mood"], similar_count=4)
ALL_OPTIONS = pytest.mark.parametrize(
    "options",
    [
        OPTIONS,
        replace(OPTIONS, known_tags=[Spelling("calm")], neighbour_count=100),
        replace(OPTIONS, attributes=["era"]),
    ],
)


@pytest.fixture(scope="module", params=["best", "paper"])
def served_model(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("batches")
    with Client(settings=make_settings(directory)) as client:
        add_songs(client, directory, SONGS[:60])
        client.train(request.param)
        add_songs(client, directory, SONGS[60:])
        client.remove("song-001")
        yield open_current_model(client), create_backends(client)


@pytest.fixture
def recommender(served_model):
    return Recommender(Scorer(*served_model), Vocabulary(), Settings(), find_groups=None)


@ALL_OPTIONS
def test_recommend_by_ids_gives_the_same_response_alone_and_in_a_batch(recommender, options):
    song_ids = [song["id"] for song in SONGS[2:]] + ["song-002"]
    responses = recommender.recommend_by_ids(song_ids, options)
    for song_id, response in zip(song_ids, responses, strict=True):
        assert len(response.similar) == 4
        assert [response] == recommender.recommend_by_ids([song_id], options)


@ALL_OPTIONS
def test_recommend_by_features_gives_the_same_response_alone_and_in_a_batch(recommender, options):
    responses = recommender.recommend_by_features(FEATURES, options)
    for vector, response in zip(FEATURES, responses, strict=True):
        assert_responses_match(response, *recommender.recommend_by_features(vector[None], options))


@pytest.mark.parametrize(
    "song_ids", [["unknown", "song-000", "song-001", "", "song-063", "x"], ["x", "y"], [""], []]
)
def test_recommend_by_ids_reports_an_unknown_id_for_that_song_alone(recommender, song_ids):
    results = recommender.recommend_by_ids(song_ids, OPTIONS)
    for song_id, result in zip(song_ids, results, strict=True):
        if song_id in ("song-000", "song-063"):
            assert_responses_match(result, *recommender.recommend_by_ids([song_id], OPTIONS))
        else:
            with assert_raises_reason(Reason.SONG_NOT_FOUND, repr(song_id)):
                raise result


def test_recommend_by_features_accepts_an_empty_batch(recommender):
    assert recommender.recommend_by_features(FEATURES[:0], OPTIONS) == []


def test_detect_gives_identical_points_alone_and_in_a_batch(served_model):
    model, backends = served_model

    def detect_points(features):
        request = DetectRequest(model=model.manifest.version, features=encode_vector(features))
        return backends.concept.detect(request).point

    features = np.random.default_rng(0).normal(size=(1000, 8))
    assert detect_points(features) == b"".join(map(detect_points, features))


@pytest.mark.parametrize("served_model", ["best"], indirect=True)
def test_blend_ranker_uses_each_songs_known_tags(served_model):
    model, backends = served_model
    ranker, known_tags = Scorer(model, backends).ranker, [[0, 4], [], [5]]
    request = SearchRequest(
        model=model.manifest.version, song_ids=["song-000"] * 3, counts={"#": 15}
    )
    response = backends.index.search(request)
    concept_scores = decode_vector(response.concepts).reshape(3, -1)
    neighbours = NeighbourLists.unpack_message(response.spaces["#"])
    first_neighbours = NeighbourLists.concatenate_songs(list(neighbours)[:1])

    scores = ranker.score_tags(concept_scores, {"#": neighbours}, known_tags)

    assert len(np.unique(scores.round(4), axis=0)) == 3
    for song_scores, codes in zip(scores, known_tags, strict=True):
        (expected,) = ranker.score_tags(concept_scores[:1], {"#": first_neighbours}, [codes])
        np.testing.assert_allclose(song_scores, expected, atol=1e-5)


@pytest.mark.parametrize("served_model", ["best"], indirect=True)
def test_messages_without_batch_fields_describe_one_song(served_model):
    model, backends = served_model
    version = model.manifest.version
    implied = [
        backends.cooccur.associate(
            AssociateRequest(model=version, known_tags=[0, 4], known_tag_counts=counts)
        ).implied
        for counts in ([], [2])
    ]
    assert implied[0] == implied[1]

    request = SearchRequest(model=version, song_id="song-000", counts={"#": 15})
    neighbourhood = backends.index.search(request).spaces["#"]
    neighbourhood.ClearField("neighbour_counts")
    (neighbours,) = NeighbourLists.unpack_message(neighbourhood)
    assert len(neighbours.songs) == len(neighbours.distances) == 15
    with assert_raises_reason(Reason.SONG_NOT_FOUND, "'unknown'"):
        backends.index.search(SearchRequest(model=version, song_id="unknown"))


def test_score_ids_pads_the_pretrained_columns_of_a_format_1_model(client, tmp_path):
    """Such a model of a user's vectors has pretrained columns only for songs added later."""
    add_songs(client, tmp_path, SONGS[:8])
    version = client.train()["version"]
    add_songs(client, tmp_path, SONGS[8:9])
    path = Path(client.settings.blob_address, "models", version, "manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 1}))

    scorer = Scorer(open_current_model(client), create_backends(client))
    songs = scorer.score_ids(["song-000", "song-008", "song-001"], OPTIONS)

    assert [song.pretrained_outputs.tolist() for song in songs] == [[0] * 100] * 3
