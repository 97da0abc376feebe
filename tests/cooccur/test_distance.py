import numpy as np
import pytest

from timbrel.cooccur.distance import compute_google_distance


@pytest.mark.parametrize(
    ("cooccurrence_count", "tag_count", "anchor_count", "expected"),
    [
        pytest.param(8, 16, 32, 2 / 6, id="(5 - 3) / (10 - 4) in bits"),
        pytest.param(16, 16, 16, 0, id="always together"),
        pytest.param(256, 512, 512, 1, id="independent"),
        pytest.param(2, 512, 512, 1, id="less than chance"),
        pytest.param(0, 16, 32, 1, id="never together"),
        pytest.param(1, 1, 2, 1, id="one-off tag"),
        pytest.param(1024, 1024, 1024, 0, id="on every song"),
        pytest.param(0, 0, 4, 1, id="unused tag"),
    ],
)
def test_compute_google_distance_matches_a_manual_calculation(
    cooccurrence_count, tag_count, anchor_count, expected
):
    distance = compute_google_distance(
        np.array([[cooccurrence_count]]), np.array([tag_count]), np.array([anchor_count]), 1024
    )
    assert distance.item() == pytest.approx(expected)
