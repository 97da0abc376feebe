from copy import deepcopy

import numpy as np


def assert_responses_match(actual, expected):
    """Compare scores to float32 rounding, and everything else exactly."""
    actual, expected, scores = deepcopy(actual), deepcopy(expected), []
    for response in (actual, expected):
        tags = [tag for attribute in response.attributes for tag in attribute.tags]
        scores.append([tag.score for tag in tags])
        for tag in tags:
            tag.ClearField("score")
    assert actual == expected
    np.testing.assert_allclose(*scores, atol=1e-5)
