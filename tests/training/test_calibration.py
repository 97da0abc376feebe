import numpy as np

from tests.support.catalogues import add_songs, make_toy_songs
from tests.support.models import create_backends, open_current_model
from timbrel.common.core.progress import ignore_progress
from timbrel.concept.detector import load_detector
from timbrel.index.songs import SongTable
from timbrel.index.spaces import read_spaces
from timbrel.model.detector import compute_embeddings
from timbrel.model.search import TAGGED_SONGS
from timbrel.recommend.options import Options
from timbrel.recommend.rankers import blend
from timbrel.recommend.scoring import Scorer
from timbrel.training import build, calibration


def record_calls(monkeypatch, module, name):
    """Return a list to which each call of the function appends its arguments and result."""
    calls, function = [], getattr(module, name)

    def record_call(*arguments):
        calls.append((arguments, result := function(*arguments)))
        return result

    monkeypatch.setattr(module, name, record_call)
    return calls


def test_held_out_examples_have_the_ranking_features_of_serving(
    client, tmp_path, monkeypatch, runner
):
    """Hold out a fold, and serve it from a model of the remaining songs."""
    songs, training_count = make_toy_songs(80), 60
    add_songs(client, tmp_path, songs)
    build_calls = record_calls(monkeypatch, build, "_serialise_records")
    client.train()
    ((dataset,), _) = build_calls[0]
    client.remove(*(song["id"] for song in songs[training_count:]))
    client.train()
    model = open_current_model(client)
    scorer, detector = Scorer(model, create_backends(client)), load_detector(model)
    names = [spelling.text for spelling in dataset.tags.spellings]
    assert [spelling.text for spelling in scorer.tags.spellings] == names

    points = compute_embeddings(dataset.features, detector.embed_features)
    space = read_spaces(model, model.load_arrays("songs", SongTable).points)[TAGGED_SONGS].space
    rows = np.arange(len(songs))
    sampling_calls = record_calls(monkeypatch, calibration, "sample_known_tags")
    examples = list(
        calibration.iterate_held_out_examples(
            dataset,
            rows,
            space.select_columns(points),
            np.where(rows < training_count, -1, 0),
            detector.score_concepts(points[training_count:].astype(np.float32)),
            runner,
            ignore_progress,
        )
    )

    assert len(examples) == len(songs) - training_count
    serving_calls = record_calls(monkeypatch, blend, "compute_ranking_features")
    for row, (*_, expected), (_, codes) in zip(
        rows[training_count:], examples, sampling_calls, strict=True
    ):
        known_tags = [scorer.tags.spellings[code] for code in codes]
        options = Options(["genre", "mood"], known_tags=known_tags)
        scorer.score_features(dataset.features[[row]], options)
        _, features = serving_calls[-1]
        assert np.abs(expected).max(axis=1).min() > 0
        np.testing.assert_allclose(features[:, 0], expected, atol=1e-4)
