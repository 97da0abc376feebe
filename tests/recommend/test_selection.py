import numpy as np
import pytest

from timbrel.recommend.candidates import Candidates
from timbrel.recommend.options import Options
from timbrel.recommend.selection import select_top_tags_batch
from timbrel.vocabulary.conflicts import ConflictResolver
from timbrel.vocabulary.spelling import Spelling
from timbrel.vocabulary.vocabulary import Vocabulary


@pytest.mark.parametrize(
    "options",
    [
        Options(["vocal", "genre", "era"]),
        Options(["genre", "vocal"], top_n=2, min_score=0.5, known_tags=[Spelling("instrumental")]),
    ],
)
def test_select_top_tags_batch_equals_a_greedy_selection_for_each_song(options):
    candidates = Candidates(Vocabulary(), None, {}, includes_priors=True)
    # Rounding produces ties and zeros.
    scores = np.random.default_rng(0).random((30, len(candidates.spellings)), np.float32).round(1)
    requested = np.concatenate([candidates.indices[name] for name in options.attributes])
    requested_scores = scores * np.isin(range(scores.shape[1]), requested)
    for tag in options.known_tags:
        requested_scores[:, list(candidates.conflicts.find_conflicts(tag))] = 0

    top = select_top_tags_batch(candidates, scores, options)

    for row, values in enumerate(requested_scores.tolist()):
        resolver = ConflictResolver(candidates.conflicts, values)
        for name, span in top.spans.items():
            ranking = sorted(candidates.indices[name].tolist(), key=lambda index: -values[index])
            expected = [
                index
                for index in ranking
                if values[index] >= max(options.min_score, 0.01) and resolver.is_accepted(index)
            ]
            actual = top.indices[row, span][top.scores[row, span] > 0]
            assert actual.tolist() == expected[: options.top_n]
