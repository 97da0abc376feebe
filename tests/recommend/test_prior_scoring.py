import numpy as np

from tests.support.catalogues import make_settings
from tests.support.encoders import remove_yamnet
from tests.support.processes import make_environment, run_timbrel
from timbrel import Client
from timbrel.common.core.feature_ids import MSD_TAGS, MTT_TAGS, YAMNET_TAGS
from timbrel.common.core.settings import Settings
from timbrel.recommend.options import Options
from timbrel.recommend.prior_scoring import PriorScorer
from timbrel.vocabulary.vocabulary import Vocabulary

TAGS = [("genre", "jazz"), ("instrument", "piano")]
OPTIONS = Options(["genre", "instrument"])


def build_scorer(stored_sizes):
    return PriorScorer(TAGS, stored_sizes, Settings(), Vocabulary())


def test_score_tags_follows_the_stored_column_layout():
    msd, mtt = np.random.default_rng(0).random((2, 50)) / 4
    forward = build_scorer({MSD_TAGS: 50, MTT_TAGS: 50})
    reverse = build_scorer({MTT_TAGS: 50, "other": 3, MSD_TAGS: 50})
    np.testing.assert_allclose(
        forward.score_tags(np.concatenate([msd, mtt])[None], OPTIONS),
        reverse.score_tags(np.concatenate([mtt, np.ones(3), msd])[None], OPTIONS),
        rtol=1e-4,
    )
    assert forward.feature_ids == [MSD_TAGS, MTT_TAGS, YAMNET_TAGS]


def test_score_tags_gives_zeros_to_a_song_without_outputs():
    outputs = np.array([np.zeros(50), np.full(50, 0.1)])
    scores = build_scorer({MSD_TAGS: 50}).score_tags(outputs, OPTIONS)
    assert (scores > 0).tolist() == [[False, False], [True, True]]
    assert not build_scorer({MSD_TAGS: 50}).score_tags(np.zeros((1, 0)), OPTIONS).any()


def test_recommend_uses_an_encoder_that_the_model_lacks_if_it_is_available(
    tmp_path, music, yamnet_path
):
    settings, path = make_settings(tmp_path, workers=1), music.parent / "metal-1.wav"
    reduced_settings = remove_yamnet(settings, tmp_path)
    with Client(settings=reduced_settings) as client:
        client.add(path, music.parent / "ambient-1.wav")
        client.train()
        without_yamnet = client.recommend(path, all=True)
    with Client(settings=settings) as client:
        with_yamnet = client.recommend(path, all=True)

    def collect_scores(response, source):
        tags = (tag for attribute in response.attributes for tag in attribute.tags)
        return {tag.name: tag.score for tag in tags if tag.source == source}

    assert (len(without_yamnet.warnings), len(with_yamnet.warnings)) == (1, 0)
    assert collect_scores(with_yamnet, "catalogue") == collect_scores(without_yamnet, "catalogue")
    assert collect_scores(with_yamnet, "pretrained") != collect_scores(without_yamnet, "pretrained")

    env = make_environment(home=settings.home, cache=reduced_settings.cache, weights="")
    result = run_timbrel("recommend", path, path, env=env)
    assert result.stderr.count("timbrel encoders install yamnet") == 1
